//! Computes the generator tables with the crate's own arithmetic, so that no binary blob is
//! committed and nothing is computed at start-up.
#![allow(dead_code, unsafe_code)]

use std::path::Path;
use std::{env, fs, io};

#[path = "src/backend"]
mod backend {
    #[cfg(all(target_arch = "x86_64", not(koblitz_no_asm)))]
    pub mod adx;
    pub mod element;
    pub mod lanes;
    pub mod limbs;
    pub mod portable;
}

#[path = "src/arith"]
mod arith {
    pub mod curve;
    pub mod inverse;
    pub mod windows;
}

use arith::curve::{Xy, Xyz};
use arith::windows::{PUBLIC_BITS, SECRET_BITS, window_count, window_len};
use backend::portable::{P, Portable};

fn to_affine(points: &[Xyz<Portable>]) -> Vec<Xy<Portable>> {
    let values: Vec<_> = points.iter().map(|point| point.z).collect();
    let mut inverses = values.clone();
    arith::inverse::invert_all(&values, &mut inverses);
    points.iter().zip(&inverses).map(|(point, inverse)| point.xy.scale(inverse)).collect()
}

fn table(bits: usize) -> Vec<u8> {
    let mut base = Xy::generator().with_unit_z();
    let mut multiples = Vec::new();
    for _ in 0..window_count(bits) {
        let (mut multiple, step) = (base, to_affine(&[base.double()])[0]);
        for _ in 0..window_len(bits) {
            multiples.push(multiple);
            multiple = multiple.add_distinct(&step).0;
        }
        base = (0..bits).fold(base, |base, _| base.double());
    }
    let points = to_affine(&multiples);
    assert!(points.iter().all(|point| point.y.to_words()[0] <= P[0]), "negating an entry borrows");
    let words = points.into_iter().flat_map(|point| [point.x.to_words(), point.y.to_words()]);
    words.flatten().flat_map(u64::to_le_bytes).collect()
}

fn main() -> io::Result<()> {
    // Cargo also runs this script again whenever one of its modules changes.
    println!("cargo::rerun-if-changed=build.rs");
    let folder = env::var_os("OUT_DIR").ok_or(io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&folder).join("secret.table"), table(SECRET_BITS))?;
    fs::write(Path::new(&folder).join("public.table"), table(PUBLIC_BITS))
}
