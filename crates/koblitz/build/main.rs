//! Derives the generator tables and the kernels' assembly from the crate's own source, so that
//! nothing generated is committed and nothing is computed at start-up.
#![allow(dead_code, unsafe_code)]

extern crate alloc;

mod assembly;

#[path = "../src/backend"]
mod backend {
    #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(koblitz_no_asm)))]
    pub mod adx;
    #[cfg(all(target_arch = "aarch64", not(koblitz_no_asm)))]
    pub mod carry_chains;
    pub mod element;
    pub mod ifma;
    pub mod kernel;
    pub mod lanes;
    pub mod limbs;
    pub mod narrow;
    pub mod portable;
    pub mod radix;
}

#[path = "../src/arith"]
mod arith {
    pub mod curve;
    pub mod eisenstein;
    pub mod generator_table;
    pub mod inverse;
    pub mod ladder;
    pub mod pending;
    pub mod table;
    pub mod windows;
}

use std::path::PathBuf;
use std::{env, fs, io};

use arith::generator_table;
use arith::windows::{PUBLIC_BITS, SECRET_BITS};

/// Set this variable while building to run every kernel as plain Rust.
const PLAIN: &str = "KOBLITZ_PLAIN_KERNELS";

fn main() -> io::Result<()> {
    // Cargo also runs this script again whenever one of its modules changes.
    println!("cargo::rerun-if-env-changed={PLAIN}");
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::Error::other("no OUT_DIR"))?);
    fs::write(folder.join("secret.table"), generator_table::compute(SECRET_BITS).as_flattened())?;
    fs::write(folder.join("public.table"), generator_table::compute(PUBLIC_BITS).as_flattened())?;

    println!("cargo::rustc-check-cfg=cfg(koblitz_unoptimised)");
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=koblitz_unoptimised");
    }

    let wanted = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64")
        && env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|bits| bits == "64")
        && env::var_os("CARGO_CFG_KOBLITZ_NO_ASM").is_none()
        && env::var_os(PLAIN).is_none();
    assembly::write(&folder, wanted)
}
