//! Running the binary, and the expected results.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

pub const PAYMENT_COLUMNS: &str = "height,txid,vout,output_key,value,priv_key_tweak";
pub const TWEAK_COLUMNS: &str = "height,txid,tweak,taproot_outputs";

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A file of the bundled chain.
pub fn regtest(name: &str) -> PathBuf {
    workspace().join("examples/regtest").join(name)
}

/// A file of `tests/cases`.
pub fn awkward(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)
}

/// A file of the outside test data.
pub fn outside(name: &str) -> PathBuf {
    let root = env::var_os("KOBLITZ_TEST_DATA").map(PathBuf::from);
    root.unwrap_or_else(|| workspace().join("../shared/data")).join(name)
}

pub fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn unzstd(path: impl AsRef<Path>) -> Vec<u8> {
    zstd::decode_all(fs::File::open(path).unwrap()).unwrap()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The rows of a plain CSV text.
pub fn records(csv: &str) -> Vec<HashMap<&str, &str>> {
    let mut lines = csv.lines().map(|line| line.split(','));
    let header = lines.next().expect("a header");
    lines.map(|cells| header.clone().zip(cells).collect()).collect()
}

/// The named columns of each row that is not on a stale branch.
pub fn select(csv: &str, columns: &str) -> Vec<String> {
    let rows = records(csv).into_iter().filter(|row| row.get("branch") != Some(&"stale"));
    rows.map(|row| columns.split(',').map(|name| row[name]).collect::<Vec<_>>().join(",")).collect()
}

/// The 37 payments on the bundled main chain, in `PAYMENT_COLUMNS`.
pub fn expected_payments() -> Vec<String> {
    let mut payments = select(&text(regtest("matches.csv")), PAYMENT_COLUMNS);
    // The file lists a transaction's payments by k, and we by vout.
    let cell = |row: &str, at| row.split(',').nth(at).unwrap().to_owned();
    for transaction in payments.chunk_by_mut(|a, b| cell(a, 1) == cell(b, 1)) {
        transaction.sort_by_key(|row| cell(row, 2).parse::<u32>().unwrap());
    }
    assert_eq!(payments.len(), 37);
    payments
}

pub fn expected_within(from: u32, to: u32) -> Vec<String> {
    let height = |row: &String| row.split(',').next().unwrap().parse().unwrap();
    expected_payments().into_iter().filter(|row| (from..=to).contains(&height(row))).collect()
}

/// The bundled main chain's tweak rows, as a clean table.
pub fn table() -> String {
    let rows = select(&text(regtest("tweaks.csv")), TWEAK_COLUMNS);
    format!("{TWEAK_COLUMNS}\n{}\n", rows.join("\n"))
}

/// A folder that is removed when dropped.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

pub struct Call {
    pub command: Command,
    input: Vec<u8>,
}

/// The binary with these space-separated words.
pub fn koblitz(words: &str) -> Call {
    Call { command: Command::new(env!("CARGO_BIN_EXE_koblitz")), input: vec![] }.words(words)
}

/// A scan for the bundled wallet, printing CSV.
pub fn scan(source: impl AsRef<OsStr>) -> Call {
    scan_for(regtest("wallet.json"), source)
}

pub fn scan_for(wallet: impl AsRef<OsStr>, source: impl AsRef<OsStr>) -> Call {
    koblitz("scan --format csv --wallet").arg(wallet).arg(source)
}

pub fn tweaks(source: impl AsRef<OsStr>) -> Call {
    koblitz("tweaks --format csv").arg(source)
}

impl Call {
    pub fn words(mut self, words: &str) -> Self {
        self.command.args(words.split_whitespace());
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    pub fn run(mut self) -> Run {
        let piped =
            self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // A failing child need not read it all.
        let writer = thread::spawn(move || drop(stdin.write_all(&self.input)));
        let output = child.wait_with_output().unwrap();
        writer.join().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Run { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn ok(self) -> Run {
        let run = self.run();
        assert_eq!(run.code, Some(0), "{}", run.err);
        run
    }

    /// Expects a clean failure whose message has all of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Run {
        let run = self.run();
        assert_eq!(run.code, Some(1), "{}", run.err);
        assert!(!run.err.contains("Found") && !run.err.contains("Scanned"), "{}", run.err);
        run.says(parts)
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn payments(&self) -> Vec<String> {
        select(&self.out, PAYMENT_COLUMNS)
    }

    /// Checks standard error.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.err.contains(part), "no {part:?} in {}", self.err);
        }
        self
    }

    /// Checks standard output.
    #[track_caller]
    pub fn prints(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.out.contains(part), "no {part:?} in {}", self.out);
        }
        self
    }
}
