//! Records the compilers, flags and peer versions of this build, for the reports, and compiles
//! libsecp256k1's private functions.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn version_of(program: &str) -> String {
    let output = Command::new(program).arg("--version").output();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    text.unwrap_or_default().lines().next().unwrap_or("an unknown compiler").into()
}

/// The version at the end of a chain of dependencies. A lock file may hold others of that name.
fn locked<'a>(lock: &'a str, chain: &[&str]) -> Option<&'a str> {
    let quoted = |line: &'a str| line.split('"').nth(1);
    let package = |entry: &str| {
        // An entry has a version only where the name alone would be ambiguous.
        let (name, version) = entry.split_once(' ').unwrap_or((entry, ""));
        let head = ["name", "version"].iter().zip([name, version]);
        lock.split("[[package]]").find(|text| {
            let has = |(key, value)| text.contains(&format!("\n{key} = \"{value}\""));
            head.clone().filter(|field| !field.1.is_empty()).all(has)
        })
    };
    let mut text = package("koblitz-bench")?;
    for name in chain {
        let mut entries = text.split_once("dependencies")?.1.lines().filter_map(quoted);
        text = package(entries.find(|entry| entry.split(' ').next() == Some(name))?)?;
    }
    text.lines().find(|line| line.starts_with("version")).and_then(quoted)
}

/// The folder of libsecp256k1's source, inside the `secp256k1-sys` crate that we link.
fn libsecp256k1_source() -> Option<PathBuf> {
    let output = Command::new(env::var_os("CARGO")?)
        .args(["metadata", "--locked", "--format-version", "1", "--filter-platform"])
        .arg(env::var_os("TARGET")?)
        .stderr(std::process::Stdio::inherit())
        .output();
    let metadata: serde_json::Value = serde_json::from_slice(&output.ok()?.stdout).ok()?;
    let mut packages = metadata["packages"].as_array()?.iter();
    let sys = packages.find(|package| package["links"] == "rustsecp256k1_v0_14")?;
    Some(Path::new(sys["manifest_path"].as_str()?).with_file_name("depend/secp256k1/src"))
}

/// With the table sizes and the compiler's flags that `secp256k1-sys` uses.
fn compile_private_functions() {
    const FILE: &str = "src/peers/private.c";
    println!("cargo::rerun-if-changed={FILE}");
    cc::Build::new()
        .include(libsecp256k1_source().expect("`cargo metadata` lists secp256k1-sys 0.14"))
        .define("ECMULT_WINDOW_SIZE", "15")
        .define("COMB_BLOCKS", "43")
        .define("COMB_TEETH", "6")
        .warnings(false)
        .file(FILE)
        .compile("private");
}

fn main() {
    compile_private_functions();

    let variable = |name: &str| {
        println!("cargo::rerun-if-env-changed={name}");
        env::var(name).ok().filter(|value| !value.is_empty())
    };
    let rust_flags = variable("CARGO_ENCODED_RUSTFLAGS").map(|flags| flags.replace('\x1f', " "));
    let flags = |flags: Option<String>| flags.map_or("no flags".into(), |f| format!("`{f}`"));
    println!(
        "cargo::rustc-env=BENCH_BUILD={} with {}; {} with {}; Cargo's {} profile",
        version_of(&variable("RUSTC").unwrap_or("rustc".into())),
        flags(rust_flags),
        version_of(&variable("CC").unwrap_or("cc".into())),
        flags(variable("CFLAGS")),
        env::var("PROFILE").unwrap_or_default(),
    );

    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let lock = std::fs::read_to_string("../../Cargo.lock").unwrap_or_default();
    let version = |chain| locked(&lock, chain).unwrap_or("of unknown version");
    let sys = version(&["secp256k1", "secp256k1-sys"]);
    let bundled = if sys.starts_with("0.14.") { "0.8.0 " } else { "" };
    println!(
        "cargo::rustc-env=BENCH_PEERS=libsecp256k1 {bundled}(secp256k1-sys {sys}), k256 {}, crrl {}",
        version(&["k256"]),
        version(&["crrl"]),
    );
}
