//! The state file: locked while in use, private to its owner, and replaced atomically.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use koblitz_chain::{Error, ErrorKind, Result};

use super::State;

/// Room for about a million coins.
const MAX_BYTES: u64 = 1 << 30;

pub(crate) struct StateFile {
    path: PathBuf,
    /// A file of its own, since a lock would not outlive the state's replacement.
    lock: File,
}

impl StateFile {
    /// Takes the lock, and reads the state unless the file is absent or empty.
    pub fn open(path: &Path) -> Result<(Self, Option<State>)> {
        Self::lock(path)
            .and_then(|file| read(&file.path).map(|state| (file, state)))
            .map_err(|error| error.in_file(path.display()))
    }

    pub fn name(&self) -> impl std::fmt::Display {
        self.path.display()
    }

    fn lock(path: &Path) -> Result<Self> {
        // All names of one file must share a lock, and a link must stay a link.
        let path = if path.is_symlink() { path.canonicalize()? } else { path.into() };
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(Error::new(ErrorKind::Mismatch, "a state is kept in a plain file"));
        }
        let lock = path.with_added_extension("lock");
        if !lock.exists() {
            // A file that was named by mistake gets no lock beside it.
            read(&path)?;
        }
        let lock = private().create(true).open(lock)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::new(ErrorKind::Unavailable, "another process is using this state")
            }
            TryLockError::Error(error) => error.into(),
        })?;
        Ok(Self { path, lock })
    }

    /// After a crash, the file holds this state or the one before.
    pub fn save(&self, state: &State) -> Result<()> {
        let mut json = serde_json::to_vec(state).expect("plain data");
        json.push(b'\n');
        let saved = match json.len() as u64 > MAX_BYTES {
            true => Err(too_large()),
            false => self.replace(&json).map_err(Error::from),
        };
        saved.map_err(|error| error.about("cannot save the state").in_file(self.name()))
    }

    fn replace(&self, content: &[u8]) -> io::Result<()> {
        let staged = self.path.with_added_extension("tmp");
        // What a crash has left may have any permissions by now.
        let _ = fs::remove_file(&staged);
        let mut file = private().create_new(true).open(&staged)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&staged, &self.path)?;
        // Windows cannot open a folder as a file.
        if cfg!(unix) {
            let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
            File::open(folder.unwrap_or(Path::new(".")))?.sync_all()?;
        }
        Ok(())
    }
}

impl Drop for StateFile {
    /// Closing the file is not enough while a freshly forked child still shares it.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

fn read(path: &Path) -> Result<Option<State>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    if file.metadata()?.len() > MAX_BYTES {
        return Err(too_large());
    }
    let mut json = vec![];
    file.take(MAX_BYTES).read_to_end(&mut json)?;
    (!json.is_empty()).then(|| State::parse(&json)).transpose()
}

fn private() -> OpenOptions {
    let mut options = File::options();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn too_large() -> Error {
    Error::new(ErrorKind::Limit, "a state file may have up to 1 GiB")
}
