//! Compiled OpenCL and Metal programs on disk. They hold no secret, and any may be deleted. A cache
//! that cannot be read or written only costs a compilation.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io, process};

use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
use koblitz::hash::sha256;

/// Names the folder. If it is empty, nothing is cached.
const FOLDER_VARIABLE: &str = "KOBLITZ_GPU_CACHE";

/// One program's file. Its digest lies beside it, since a driver may crash on a damaged program.
pub struct Entry {
    pub path: PathBuf,
}

impl Entry {
    /// `inputs` are all that the program depends on: its source, options, device and driver.
    pub fn find(inputs: &[&str]) -> Option<Self> {
        let folder = match env::var_os(FOLDER_VARIABLE) {
            Some(folder) => (!folder.is_empty()).then_some(folder)?.into(),
            None => choose_native_strategy().ok()?.cache_dir().join("koblitz"),
        };
        Some(Self::within(&folder, inputs))
    }

    fn within(folder: &Path, inputs: &[&str]) -> Self {
        let name = const_hex::encode(sha256(inputs.join("\0").as_bytes()));
        Self { path: folder.join(name).with_extension("bin") }
    }

    fn digest_path(&self) -> PathBuf {
        self.path.with_extension("sha256")
    }

    /// A program gets to see keys, so nobody else may be able to write one.
    fn is_private(&self) -> bool {
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            // SAFETY: it takes nothing and cannot fail.
            let user = unsafe { libc::geteuid() };
            let folder = self.path.parent().and_then(|folder| folder.metadata().ok());
            folder.is_some_and(|folder| folder.uid() == user && folder.mode() & 0o022 == 0)
        }
        #[cfg(not(unix))]
        true
    }

    /// The program, if it is there and whole.
    pub fn read(&self) -> Option<Vec<u8>> {
        let program = self.is_private().then(|| fs::read(&self.path))?.ok()?;
        (fs::read(self.digest_path()).ok()? == sha256(&program)).then_some(program)
    }

    /// Has `write` make the file under a passing name, and then puts it in place.
    pub fn store(&self, write: impl FnOnce(&Path) -> io::Result<()>) {
        static DRAFTS: AtomicU32 = AtomicU32::new(0);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let draft = self.path.with_extension(format!("{}-{number}.tmp", process::id()));
        let store = || {
            let mut folder = fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            folder.recursive(true).create(self.path.parent().expect("it is within a folder"))?;
            if !self.is_private() {
                return Ok(());
            }
            write(&draft)?;
            fs::write(self.digest_path(), sha256(&fs::read(&draft)?))?;
            fs::rename(&draft, &self.path)
        };
        if store().is_err() {
            let _ = fs::remove_file(&draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_program_of_the_same_inputs_is_read() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("new");
        let entry = Entry::within(&folder, &["source", "driver 1"]);
        entry.store(|path| fs::write(path, "half").and(Err(io::Error::other("the disk is full"))));
        assert_eq!((entry.read(), fs::read_dir(&folder).unwrap().count()), (None, 0));

        entry.store(|path| fs::write(path, "program"));
        assert_eq!(entry.read().unwrap(), b"program");
        assert_eq!(Entry::within(&folder, &["source", "driver 2"]).read(), None);
        fs::write(&entry.path, "progra").unwrap();
        assert_eq!(entry.read(), None);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o77, 0);
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_may_write_is_not_used() {
        use std::os::unix::fs::PermissionsExt;

        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("new");
        let entry = Entry::within(&folder, &[]);
        entry.store(|path| fs::write(path, "program"));
        assert!(entry.read().is_some());
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(entry.read(), None);
        entry.store(|_| unreachable!());
    }
}
