//! An index with damage. Whatever is read from it must be what the sound one gives.
#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use koblitz_chain::{IndexWriter, Job, NamedWallet, Result, Source};
use koblitz_fuzz::{INDEX, REGTEST, check_error, damage};
use koblitz_wallet::{Coin, CoinScan};

/// Each file's path within the index, and its bytes.
static FILES: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let list = |folder| fs::read_dir(Path::new(INDEX).join(folder)).unwrap();
    let paths = ["", "headers", "ledger", "rows"].into_iter().flat_map(list);
    let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let read = |path: PathBuf| (path.strip_prefix(INDEX).unwrap().into(), fs::read(path).unwrap());
    let mut files: Vec<_> = paths.map(read).collect();
    files.sort();
    files
});

static SOUND: LazyLock<[Vec<Coin>; 3]> = LazyLock::new(|| read(&[]).map(Result::unwrap));

/// Its coins, its unspent coins as the bitmaps give them, and those again after an update.
fn read(edits: &[u8]) -> [Result<Vec<Coin>>; 3] {
    let mut contents: Vec<_> = FILES.iter().map(|(_, bytes)| bytes.clone()).collect();
    damage(&mut contents, edits);
    let folder = tempfile::tempdir().unwrap();
    for ((name, _), bytes) in FILES.iter().zip(contents) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    let job = Job::new().threads(1);
    let coins = |is_quick| {
        let wallet = NamedWallet::from_file(Path::new(REGTEST).join("wallet.json"), [])?;
        let scan = CoinScan::new(job.clone(), [wallet]).quick(is_quick);
        Ok(scan.run(&mut Source::open(folder.path())?, |_| {})?.all)
    };
    // Only a writer reads the lookup files.
    let update = || {
        let mut blocks = Source::open(Path::new(REGTEST).join("blocks"))?;
        IndexWriter::open(folder.path())?.update(&mut blocks, &job, |_| {})?;
        coins(true)
    };
    [coins(false), coins(true), update()]
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (found, sound) in read(data).into_iter().zip(&*SOUND) {
        match found {
            Ok(found) => assert_eq!(found, *sound),
            Err(error) => check_error(error),
        }
    }
});
