//! Records the compilers, flags and peer versions of this build, for the reports.

use std::env;
use std::process::Command;

fn version_of(program: &str) -> String {
    let output = Command::new(program).arg("--version").output();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
    text.unwrap_or_default().lines().next().unwrap_or("an unknown compiler").into()
}

fn locked<'a>(lock: &'a str, package: &str) -> &'a str {
    let mut lines = lock.lines().skip_while(|line| *line != format!("name = \"{package}\""));
    lines.nth(1).and_then(|line| line.split('"').nth(1)).unwrap_or("unknown")
}

fn main() {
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
    let sys = locked(&lock, "secp256k1-sys");
    let bundled = if sys.starts_with("0.14.") { "0.8.0 " } else { "" };
    println!(
        "cargo::rustc-env=BENCH_PEERS=libsecp256k1 {bundled}(secp256k1-sys {sys}), k256 {}, crrl {}",
        locked(&lock, "k256"),
        locked(&lock, "crrl"),
    );
}
