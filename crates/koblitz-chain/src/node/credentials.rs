//! RPC credentials. They appear in no error and no `Debug` print.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use zeroize::Zeroizing;

use crate::{Error, Result};

const MAX_FILE_BYTES: usize = 4096;

#[derive(Clone)]
pub(super) enum Credentials {
    /// Holds `user:password`. Bitcoin Core replaces its cookie at each start.
    File(PathBuf),
    Fixed(Zeroizing<String>),
}

impl Credentials {
    pub fn fixed(user: &str, password: &str) -> Self {
        Self::Fixed(Zeroizing::new([user, password].join(":")))
    }

    /// The value of the `Authorization` header.
    pub fn header(&self) -> Result<Zeroizing<String>> {
        match self {
            Self::Fixed(pair) => Ok(basic(pair.as_bytes())),
            Self::File(path) => from_file(path).map_err(|error| error.in_file(path.display())),
        }
    }
}

fn from_file(path: &Path) -> Result<Zeroizing<String>> {
    // Both buffers are sized in advance, since growing would leave an unwiped copy behind.
    let mut content = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE_BYTES));
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content)?;
    let text = koblitz_walletfile::decode(&content);
    let line = text.as_bytes().trim_ascii();
    let sound = line.contains(&b':') && !line.iter().any(u8::is_ascii_control);
    if content.len() > MAX_FILE_BYTES || !sound {
        return Err(Error::malformed("expected one line of text in the form user:password"));
    }
    Ok(basic(line))
}

fn basic(pair: &[u8]) -> Zeroizing<String> {
    let mut header = Zeroizing::new(String::with_capacity(2 * pair.len() + 16));
    header.push_str("Basic ");
    BASE64_STANDARD.encode_string(pair, &mut header);
    header
}
