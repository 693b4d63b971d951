//! libsecp256k1's private multiplications, which `private.c` compiles from its source.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::Once;

use super::libsecp::PublicKey;

/// A point and its scalar.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Term(pub PublicKey, pub [u8; 32]);

/// Room for a point in the library's Jacobian form.
#[repr(C)]
pub struct Jacobian([u64; 16]);

type Bytes = [u8; 32];

// SAFETY: these match `private.c`, and each reference has the size that its function uses.
unsafe extern "C" {
    fn private_start();
    safe fn private_ecmult_gen(out: &mut [u8; 64], k: &Bytes);
    safe fn private_ecmult_const(out: &mut [u8; 64], term: &Term);
    safe fn private_ecmult_const_xonly(
        out: &mut Bytes,
        numerator: &Bytes,
        denominator: Option<&Bytes>,
        k: &Bytes,
        known_on_curve: c_int,
    ) -> c_int;
    safe fn private_ecmult(out: &mut Jacobian, term: &Term, b: &Bytes);
    fn private_ecmult_multi(
        out: &mut Jacobian,
        terms: *const Term,
        count: usize,
        space: *mut u128,
        size: usize,
    ) -> c_int;
    safe fn private_to_affine(out: &mut [u8; 64], point: &Jacobian);
}

fn public_key(fill: impl FnOnce(&mut [u8; 64])) -> PublicKey {
    let mut bytes = [0; 64];
    fill(&mut bytes);
    // SAFETY: the library wrote the bytes, in the form that it keeps keys in.
    unsafe { PublicKey::from_array_unchecked(bytes) }
}

/// k·G, made affine in constant time.
pub fn ecmult_gen(k: &Bytes) -> PublicKey {
    static START: Once = Once::new();
    // SAFETY: it runs once, before anything reads what it writes.
    START.call_once(|| unsafe { private_start() });
    public_key(|out| private_ecmult_gen(out, k))
}

/// k·P, made affine in constant time.
pub fn ecmult_const(term: &Term) -> PublicKey {
    public_key(|out| private_ecmult_const(out, term))
}

/// The x of k·P, where P has the x `numerator / denominator`.
pub fn ecmult_const_xonly(
    numerator: &Bytes,
    denominator: Option<&Bytes>,
    k: &Bytes,
    known_on_curve: bool,
) -> Bytes {
    let mut x = [0; 32];
    let status =
        private_ecmult_const_xonly(&mut x, numerator, denominator, k, known_on_curve.into());
    assert_eq!(status, 1, "a valid x");
    x
}

/// The term plus b·G.
pub fn ecmult(term: &Term, b: &Bytes) -> Jacobian {
    let mut sum = Jacobian([0; 16]);
    private_ecmult(&mut sum, term, b);
    sum
}

/// Scratch space that is large enough for `ecmult_multi` to take its best method, in one pass.
pub struct Scratch(Vec<u128>);

impl Scratch {
    pub fn new(terms: usize) -> Self {
        Self(vec![0; ((4 << 20) + 1024 * terms) / size_of::<u128>()])
    }

    pub fn ecmult_multi(&mut self, terms: &[Term]) -> Jacobian {
        let mut sum = Jacobian([0; 16]);
        let size = size_of_val(&self.0[..]);
        // SAFETY: each pointer comes with its length, and the space is aligned for any type.
        let status = unsafe {
            private_ecmult_multi(&mut sum, terms.as_ptr(), terms.len(), self.0.as_mut_ptr(), size)
        };
        assert_eq!(status, 1, "the scratch space is large enough");
        sum
    }
}

impl Jacobian {
    /// The compressed encoding. The point must not be infinity.
    pub fn serialize(&self) -> [u8; 33] {
        super::libsecp::serialize(&public_key(|out| private_to_affine(out, self)))
    }
}
