//! Wallet files. No error from here quotes a file's content.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use koblitz::SecretKey;
use koblitz::silent_payments::{MAX_LABELS, Network, Wallet};
use koblitz_walletfile::{MAX_FILE, WalletFile};
use zeroize::Zeroizing;

use crate::secret::may_be_secret;
use crate::{Error, Result};

/// About what a prepared label takes.
const BYTES_PER_LABEL: usize = 90;

/// A wallet, with what its file says about it.
pub struct NamedWallet {
    name: String,
    wallet: Wallet,
    file: Option<WalletFile>,
}

impl NamedWallet {
    /// The most labels that [`from_files`](Self::from_files) takes for all its wallets together.
    #[doc(hidden)]
    pub const MAX_TOTAL_LABELS: usize = 1 << 24;

    /// A wallet for any network, with no birth height.
    pub fn new(name: impl Into<String>, wallet: Wallet) -> Self {
        Self { name: name.into(), wallet, file: None }
    }

    /// Reads the text of a wallet file in any of its forms, and adds `labels` to its own.
    pub fn parse(
        name: impl Into<String>,
        text: &str,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let name = name.into();
        let file = parse(text.as_bytes()).map_err(|error| error.in_file(&name))?;
        Self::prepare(name, file, labels)
    }

    /// As [`parse`](Self::parse), from a file. The path becomes the name.
    pub fn from_file(
        path: impl AsRef<Path>,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let path = path.as_ref();
        Self::prepare(path.display().to_string(), load(path)?, labels)
    }

    /// As [`from_file`](Self::from_file) for each path. Labels take memory and time, so it first
    /// counts them, and fails if there are over [`MAX_TOTAL_LABELS`](Self::MAX_TOTAL_LABELS).
    pub fn from_files(
        paths: &[impl AsRef<Path>],
        labels: impl IntoIterator<Item = u32> + Clone,
    ) -> Result<Vec<Self>> {
        let mut files = vec![];
        let mut total = 0;
        for path in paths.iter().map(AsRef::as_ref) {
            let file = load(path)?;
            total += file.labels(labels.clone()).take(MAX_LABELS).count();
            files.push((path.display().to_string(), file));
            if total > Self::MAX_TOTAL_LABELS {
                return Err(Error::limit(format!(
                    "the first {} of these {} wallets have {total} labels, which would take about \
                     {} MB. The limit is {} labels: scan fewer wallets at a time, or fewer labels",
                    files.len(),
                    paths.len(),
                    total * BYTES_PER_LABEL / 1_000_000,
                    Self::MAX_TOTAL_LABELS,
                )));
            }
        }
        files.into_iter().map(|(name, file)| Self::prepare(name, file, labels.clone())).collect()
    }

    fn prepare(
        name: String,
        file: WalletFile,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let wallet = file.wallet(labels).map_err(|error| Error::limit(error).in_file(&name))?;
        Ok(Self { name, wallet, file: Some(file) })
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
        self.file.as_ref()?.network()
    }

    /// Whether the wallet has labels that its file lacks.
    #[doc(hidden)]
    pub fn has_added_labels(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.labels([]).count() < self.wallet.labels().len())
    }

    /// The height below which the wallet was never paid, if the file says.
    pub fn birth_height(&self) -> Option<u32> {
        self.file.as_ref()?.birth_height()
    }

    /// The secret spend key, unless the file is watch-only.
    pub fn spend_secret(&self) -> Option<&SecretKey> {
        self.file.as_ref()?.spend_secret()
    }

    /// The master key's fingerprint and the path to the spend key, if the file says.
    pub fn spend_origin(&self) -> Option<([u8; 4], &[u32])> {
        self.file.as_ref()?.spend_origin()
    }

    /// Whether its file holds the secret spend key or seed words, which no scan needs.
    pub fn can_spend(&self) -> bool {
        self.file.as_ref().is_some_and(WalletFile::can_spend)
    }
}

impl fmt::Debug for NamedWallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NamedWallet").field(&self.name).finish()
    }
}

fn parse(bytes: &[u8]) -> Result<WalletFile> {
    WalletFile::parse(bytes).map_err(|error| {
        let cause = Error::malformed(error.cause());
        error.line().into_iter().fold(cause, Error::at_line)
    })
}

fn load(path: &Path) -> Result<WalletFile> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| match may_be_secret(&name) {
        true => Error::from(error).about("a wallet is given as the path of a file, never as a key"),
        false => error.into(),
    });
    file.and_then(read_bytes).and_then(|bytes| parse(&bytes)).map_err(|error| error.in_file(name))
}

/// Reads UTF-8 or UTF-16 that may hold keys.
pub fn read_text(file: impl Read) -> Result<Zeroizing<String>> {
    Ok(koblitz_walletfile::decode(&read_bytes(file)?))
}

/// A pipe tells no size, and a buffer that grew in place would leave copies of the keys behind.
fn read_bytes(mut file: impl Read) -> Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(vec![0; 4096]);
    let mut len = 0;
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
    bytes.truncate(len);
    Ok(bytes)
}
