//! The files of an index. Everything that changes them is here.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::manifest::{FileKind, Manifest, Stored, damaged, sha256};
use crate::{Error, ErrorKind, Result};

pub(super) const MANIFEST: &str = "manifest.json";
const LOCK: &str = "lock";
const STAGING: &str = "staging";
const RETIRED: &str = "retired";
/// How long a reader may go on using a manifest that has been replaced.
pub(super) const RETENTION: Duration = Duration::from_secs(24 * 3600);
/// Room for about 100,000 segments.
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct Folder(Arc<Path>);

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self(path.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn has_manifest(&self) -> bool {
        self.path(MANIFEST).symlink_metadata().is_ok()
    }

    pub fn read_manifest(&self) -> Result<Manifest> {
        self.0.metadata().map_err(at(&self.0))?;
        if !self.has_manifest() {
            let cause = format!("not an index: it has no {MANIFEST}");
            return Err(Error::mismatch(cause).in_file(self.0.display()));
        }
        let path = self.path(MANIFEST);
        let mut json = Vec::new();
        let read = |file: File| file.take(MAX_MANIFEST_BYTES + 1).read_to_end(&mut json);
        if File::open(&path).and_then(read).map_err(at(&path))? as u64 > MAX_MANIFEST_BYTES {
            let cause = format!("larger than {MAX_MANIFEST_BYTES} bytes");
            return Err(Error::limit(cause).in_file(path.display()));
        }
        Manifest::parse(&json).map_err(|error| error.in_file(path.display()))
    }

    /// Opens a file that a manifest lists, even if it has been retired since.
    pub fn open(&self, stored: &Stored) -> Result<File> {
        let path = self.path(&stored.path);
        // Files move only one way, so looking in this order cannot miss one.
        let opened = match File::open(&path) {
            Err(error) if is_absent(&error) => File::open(self.retired_path(&stored.path)),
            opened => opened,
        };
        match opened.and_then(|file| Ok((file.metadata()?.len(), file))) {
            Ok((bytes, file)) if bytes == stored.bytes => Ok(file),
            Ok((bytes, _)) => Err(damaged(format!("{bytes} bytes in place of {}", stored.bytes))),
            Err(error) if !is_absent(&error) => Err(error.into()),
            Err(_) if self.read_manifest()?.files().any(|file| file == stored) => {
                Err(damaged("the file is missing"))
            }
            Err(_) => Err(Error::new(
                ErrorKind::Unavailable,
                "this snapshot of the index has expired: open the index again",
            )),
        }
        .map_err(|error| error.in_file(path.display()))
    }

    /// The whole of a listed file, checked.
    pub fn read(&self, stored: &Stored) -> Result<Vec<u8>> {
        let path = self.path(&stored.path);
        let mut bytes = vec![];
        self.open(stored)?.read_to_end(&mut bytes).map_err(at(&path))?;
        if sha256(&bytes) != stored.sha256 {
            return Err(damaged("its checksum does not match").in_file(path.display()));
        }
        Ok(bytes)
    }

    /// Takes the writer's lock, and makes an index if the folder is new or empty. The operating
    /// system releases the lock when the file is closed, so a crash leaves none behind.
    pub fn lock(&self) -> Result<Lock> {
        if self.has_manifest() {
            self.read_manifest()?;
        } else {
            change(&self.0, || fs::create_dir_all(&self.0))?;
            let ours = [LOCK, STAGING, "lost+found", ".DS_Store"];
            // Another writer may have made the index in the meantime.
            if names_in(&self.0)?.iter().any(|name| !ours.contains(&name.as_str()))
                && !self.has_manifest()
            {
                let cause = format!("neither empty nor an index: it has no {MANIFEST}");
                return Err(Error::mismatch(cause).in_file(self.0.display()));
            }
        }
        let path = self.path(LOCK);
        let lock = change(&path, || File::options().create(true).append(true).open(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                Error::new(ErrorKind::Unavailable, "another writer is at work on this index")
                    .in_file(self.0.display())
            }
            TryLockError::Error(error) => at(&path)(error),
        })?;
        let lock = Lock(lock);
        self.make_folder(STAGING)?;
        if !self.has_manifest() {
            self.replace_manifest(&Manifest::empty())?;
        }
        for name in FileKind::FOLDERS.into_iter().chain([RETIRED]) {
            self.make_folder(name)?;
        }
        Ok(lock)
    }

    fn make_folder(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        if path.is_dir() { Ok(()) } else { change(&path, || fs::create_dir(&path)) }
    }

    /// Starts a file that stays out of sight until a commit lists it.
    fn stage(&self, kind: FileKind, serial: u64) -> Result<Staged> {
        let path = self.staged_path(serial);
        let file = change(&path, || File::create(&path))?;
        Ok(Staged { kind, serial, path, file, hasher: Sha256::new(), bytes: 0 })
    }

    /// Makes `new` the index. The files that it adds to `old` must be staged.
    pub fn commit(&self, old: &Manifest, new: &Manifest) -> Result<()> {
        let mut changed = BTreeSet::new();
        for file in new.files() {
            if let Some((kind, serial)) = FileKind::of(&file.path)
                && serial >= old.next_serial
            {
                let path = self.path(&file.path);
                change(&path, || fs::rename(self.staged_path(serial), &path))?;
                changed.insert(kind.folder());
            }
        }
        changed.into_iter().try_for_each(|folder| sync_folder(&self.path(folder)))?;
        self.replace_manifest(new)?;
        self.tidy(new)
    }

    fn replace_manifest(&self, manifest: &Manifest) -> Result<()> {
        let staged = self.staged_path(0);
        let path = self.path(MANIFEST);
        let mut file = change(&staged, || File::create(&staged))?;
        change(&staged, || file.write_all(manifest.to_json().as_bytes()))?;
        change(&staged, || file.sync_all())?;
        change(&path, || fs::rename(&staged, &path))?;
        sync_folder(&self.0)
    }

    /// Leaves in sight exactly the files that `manifest` lists. Touches no file but our own.
    pub fn tidy(&self, manifest: &Manifest) -> Result<()> {
        for name in names_in(&self.path(STAGING))? {
            let path = self.path(STAGING).join(&name);
            if name.strip_suffix(".tmp").is_some_and(|serial| serial.parse::<u64>().is_ok()) {
                change(&path, || fs::remove_file(&path))?;
            }
        }
        let listed: HashSet<&str> = manifest.files().map(|file| file.path.as_str()).collect();
        for folder in FileKind::FOLDERS {
            for name in names_in(&self.path(folder))? {
                let name = format!("{folder}/{name}");
                match FileKind::of(&name).filter(|_| !listed.contains(name.as_str())) {
                    // Only the writer needs these.
                    Some((FileKind::Lookup, _)) => {
                        let path = self.path(&name);
                        change(&path, || fs::remove_file(&path))?;
                    }
                    Some(_) => self.retire(&name)?,
                    None => {}
                }
            }
        }
        for name in names_in(&self.path(RETIRED))? {
            let path = self.path(RETIRED).join(&name);
            let retired = path.metadata().and_then(|file| file.modified()).map_err(at(&path))?;
            if name.ends_with(".old") && retired.elapsed().is_ok_and(|age| age > RETENTION) {
                change(&path, || fs::remove_file(&path))?;
            }
        }
        Ok(())
    }

    /// A retired file's time of modification says when it was retired.
    fn retire(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        change(&path, || File::options().write(true).open(&path)?.set_modified(SystemTime::now()))?;
        change(&path, || fs::rename(&path, self.retired_path(name)))
    }

    /// The bytes that retired files take.
    pub fn retired_bytes(&self) -> u64 {
        let entries = fs::read_dir(self.path(RETIRED)).into_iter().flatten();
        entries.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
    }

    fn staged_path(&self, serial: u64) -> PathBuf {
        self.path(STAGING).join(format!("{serial}.tmp"))
    }

    fn retired_path(&self, name: &str) -> PathBuf {
        let name = name.rsplit('/').next().unwrap_or(name);
        self.path(RETIRED).join(format!("{name}.old"))
    }
}

#[derive(Debug)]
pub(super) struct Lock(File);

impl Drop for Lock {
    /// Closing the file is not enough while a freshly forked child still shares it.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// A serial number for a file that may turn out not to be needed.
pub(super) struct Reserved {
    pub folder: Folder,
    pub kind: FileKind,
    pub serial: u64,
}

impl Reserved {
    pub fn stage(&self) -> Result<Staged> {
        self.folder.stage(self.kind, self.serial)
    }
}

/// A file being written.
pub(super) struct Staged {
    kind: FileKind,
    serial: u64,
    path: PathBuf,
    file: File,
    hasher: Sha256,
    bytes: u64,
}

impl Staged {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.bytes += bytes.len() as u64;
        change(&self.path, || self.file.write_all(bytes))
    }

    /// Makes the file durable, and names it after the heights that it covers.
    pub fn finish(self, first: u32, last: u32) -> Result<Stored> {
        change(&self.path, || self.file.sync_all())?;
        Ok(Stored {
            path: self.kind.path(first, last, self.serial),
            bytes: self.bytes,
            sha256: const_hex::encode(self.hasher.finalize()),
        })
    }
}

/// Every change on disk passes through here, where the unit tests make it fail or never happen.
fn change<T>(path: &Path, action: impl FnOnce() -> io::Result<T>) -> Result<T> {
    #[cfg(test)]
    super::tests::fault::step().map_err(at(path))?;
    action().map_err(at(path))
}

/// Makes renames durable. Windows cannot open a folder as a file.
fn sync_folder(path: &Path) -> Result<()> {
    if cfg!(unix) { change(path, || File::open(path)?.sync_all()) } else { Ok(()) }
}

pub(super) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    fs::read_dir(folder).and_then(|entries| entries.map(name).collect()).map_err(at(folder))
}

fn is_absent(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

pub(super) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::from(error).in_file(path.display())
}
