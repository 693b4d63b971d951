//! Wallet files. No error from here quotes a file's content.

mod json;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use koblitz::silent_payments::{Descriptor, Network, Wallet};
use koblitz::{PublicKey, SecretKey};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// Room for a million listed labels.
const MAX_FILE: usize = 16 << 20;

/// A wallet, with what its file says about it.
pub struct NamedWallet {
    name: String,
    wallet: Wallet,
    network: Option<Network>,
    birth_height: Option<u32>,
    has_added_labels: bool,
    signing: Signing,
}

/// What a file says that only a signer needs.
#[derive(Default)]
struct Signing {
    secret: Option<SecretKey>,
    origin: Option<([u8; 4], Vec<u32>)>,
}

/// What either form of file holds.
struct Content {
    scan: SecretKey,
    spend: PublicKey,
    /// Sorted.
    labels: Vec<u32>,
    max_label: u32,
    network: Option<Network>,
    birth_height: Option<u32>,
    signing: Signing,
}

impl NamedWallet {
    /// A wallet for any network, with no birth height.
    pub fn new(name: impl Into<String>, wallet: Wallet) -> Self {
        Self {
            name: name.into(),
            wallet,
            network: None,
            birth_height: None,
            has_added_labels: false,
            signing: Signing::default(),
        }
    }

    /// Reads an `sp(...)` descriptor or wallet JSON, and adds `labels` to its own.
    pub fn parse(
        name: impl Into<String>,
        text: &str,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let name = name.into();
        let text = text.trim_start_matches('\u{feff}');
        let is_json = text.trim_start().starts_with('{');
        let content = if is_json { json::parse(text) } else { descriptor(text) };
        let content = content.map_err(|error| error.in_file(&name))?;
        let Content { scan, spend, labels: listed, max_label, network, birth_height, signing } =
            content;
        let is_new = |label: &u32| *label > max_label && listed.binary_search(label).is_err();
        let mut added = labels.into_iter().filter(is_new).peekable();
        let has_added_labels = added.peek().is_some();
        let labels =
            (0..=max_label).chain(listed.iter().copied().filter(|&m| m > max_label)).chain(added);
        let wallet =
            Wallet::new(scan, spend, labels).map_err(|error| Error::limit(error).in_file(&name))?;
        Ok(Self { name, wallet, network, birth_height, has_added_labels, signing })
    }

    /// As [`parse`](Self::parse), from a file. The path becomes the name.
    pub fn from_file(
        path: impl AsRef<Path>,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let text = File::open(path).map_err(Error::from).and_then(read_text).map_err(|error| {
            // Someone who gave a key in place of a path should not find it in a log as well.
            let is_key = name.contains("sp(")
                || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word.len() >= 50);
            match is_key {
                true => error.about("a wallet is given as the path of a file, never as a key"),
                false => error.in_file(&name),
            }
        })?;
        Self::parse(name, &text, labels)
    }

    /// The wallet files in a folder, sorted: every entry but hidden ones and subfolders.
    pub fn files_in(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let folder = folder.as_ref();
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| Error::from(error).in_file(folder.display()))?;
        let shown = entries.iter().filter(|e| !e.file_name().as_encoded_bytes().starts_with(b"."));
        let mut paths: Vec<_> =
            shown.map(fs::DirEntry::path).filter(|path| !path.is_dir()).collect();
        if paths.is_empty() {
            return Err(
                Error::malformed("the folder holds no wallet files").in_file(folder.display())
            );
        }
        paths.sort();
        Ok(paths)
    }

    /// The name, which may hold any characters.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The keys and labels.
    pub fn wallet(&self) -> &Wallet {
        &self.wallet
    }

    /// The network that the file is for, if it says.
    pub fn network(&self) -> Option<Network> {
        self.network
    }

    /// Whether the wallet has labels that its file lacks.
    #[doc(hidden)]
    pub fn has_added_labels(&self) -> bool {
        self.has_added_labels
    }

    /// The height below which the wallet was never paid, if the file says.
    pub fn birth_height(&self) -> Option<u32> {
        self.birth_height
    }

    /// The secret spend key, unless the file is watch-only.
    pub fn spend_secret(&self) -> Option<&SecretKey> {
        self.signing.secret.as_ref()
    }

    /// The master key's fingerprint and the path to the spend key, if the file says.
    pub fn spend_origin(&self) -> Option<([u8; 4], &[u32])> {
        self.signing.origin.as_ref().map(|(fingerprint, path)| (*fingerprint, &path[..]))
    }
}

impl fmt::Debug for NamedWallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NamedWallet").field(&self.name).finish()
    }
}

/// Reads UTF-8 or UTF-16. No buffer grows in place, which would leave copies of the keys behind.
pub fn read_text(mut file: impl Read) -> Result<Zeroizing<String>> {
    let (mut bytes, mut len) = (Zeroizing::new(vec![0; 4096]), 0);
    loop {
        if len > MAX_FILE {
            return Err(Error::limit("a wallet file may have up to 16 MiB"));
        }
        if len == bytes.len() {
            let mut larger = Zeroizing::new(vec![0; (2 * len).min(MAX_FILE + 1)]);
            larger[..len].copy_from_slice(&bytes);
            bytes = larger;
        }
        match file.read(&mut bytes[len..]) {
            Ok(0) => break,
            Ok(read) => len += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }

    let mut text = Zeroizing::new(String::with_capacity(3 * len));
    match &bytes[..len] {
        [0xff, 0xfe, pairs @ ..] | [0xfe, 0xff, pairs @ ..] => {
            let unit = if bytes[0] == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
            let chars = char::decode_utf16(pairs.as_chunks().0.iter().copied().map(unit));
            text.extend(chars.map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        }
        // Only comments can be in another encoding.
        utf8 => utf8.utf8_chunks().for_each(|chunk| {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().first().map(|_| char::REPLACEMENT_CHARACTER));
        }),
    }
    Ok(text)
}

/// One descriptor, perhaps quoted or wrapped, among blank lines and `#` comments.
fn descriptor(text: &str) -> Result<Content> {
    let (mut joined, mut first_line) = (Zeroizing::new(String::with_capacity(text.len())), None);
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (number, line) in (1..).zip(text.split(line_end).map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if first_line.is_some() && line.contains("sp(") {
            let cause = "a wallet file holds one descriptor and nothing else but # comments";
            return Err(Error::malformed(cause).at_line(number));
        }
        first_line.get_or_insert(number);
        joined.extend(line.split_whitespace());
    }
    let joined = joined.trim_matches(['"', '\'', '\u{1a}']);
    let Some(line) = first_line.filter(|_| joined.contains('(')) else {
        return Err(Error::malformed("expected an sp(...) descriptor, or JSON with scan_priv_key"));
    };
    let descriptor: Descriptor = joined.parse().map_err(|e| Error::malformed(e).at_line(line))?;
    Ok(Content {
        scan: descriptor.scan_key().clone(),
        spend: descriptor.spend_key(),
        labels: vec![],
        max_label: descriptor.max_label().unwrap_or(0),
        network: Some(descriptor.network()),
        birth_height: descriptor.birth_height(),
        signing: Signing {
            secret: descriptor.spend_secret().cloned(),
            origin: descriptor.spend_origin().map(|(fingerprint, path)| (fingerprint, path.into())),
        },
    })
}
