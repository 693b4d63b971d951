//! The constants, tables and key forms that the GPU kernels share with the CPU. Not stable.

use alloc::vec::Vec;

use zeroize::Zeroizing;

use crate::arith::{Fe, Recoded, curve, digits, eisenstein, generator, ladder, scalar, windows};
use crate::backend::limbs::{self, U256};
use crate::backend::{lanes, portable};
use crate::hash::{ROUND_CONSTANTS, midstate};
use crate::silent_payments::ScanKeys;
use crate::{Keypair, PublicKey, Scalar, SecretKey};

/// The words that hold a scalar's digits, four to a word.
pub const DIGIT_WORDS: usize = eisenstein::DIGITS.div_ceil(4);

/// Single numbers, by their names in the kernels.
pub fn values() -> [(&'static str, usize); 7] {
    [
        ("FOLD", lanes::FOLD as u32 as usize),
        ("DIGIT_COUNT", eisenstein::DIGITS),
        ("ENTRY_COUNT", eisenstein::ENTRIES.len()),
        ("SECRET_BITS", windows::SECRET_BITS),
        ("SECRET_WINDOWS", windows::window_count(windows::SECRET_BITS)),
        ("PUBLIC_BITS", windows::PUBLIC_BITS),
        ("PUBLIC_WINDOWS", generator::PUBLIC_WINDOWS),
    ]
}

/// Lists of words, by their names in the kernels. A number or a hash state has its lowest first.
pub fn lists() -> Vec<(&'static str, Vec<u32>)> {
    let number = |a: U256| a.iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]).collect();
    let state = |words: [u32; 8]| words.into_iter().rev().collect();
    let scalar = |a: Scalar| number(limbs::from_be_bytes(&a.to_be_bytes()));
    let radix = Scalar::from_be_bytes_reduced([0xff; 32]) + Scalar::ONE;
    let root = |prime: u128| (prime << 64).isqrt() as u32;
    let cell = |cell: usize| {
        let [entry, unit] = digits::RECODING[cell / 10].map(|row| row >> (6 * (cell % 10)));
        (entry & 15 | (unit & 7) << 4 | (entry >> 4 & 3) << 8) as u32
    };
    alloc::vec![
        ("FIELD_P", number(portable::P)),
        ("GENERATOR_X", number(curve::GENERATOR[0])),
        ("GENERATOR_Y", number(curve::GENERATOR[1])),
        ("BETA", number(eisenstein::BETA_POWERS[1])),
        ("BETA_SQUARED", number(eisenstein::BETA_POWERS[2])),
        ("ORDER", number(scalar::N)),
        ("ORDER_R", scalar(radix)),
        ("ORDER_RR", scalar(radix * radix)),
        ("ORDER_INVERSE", number(negated_inverse(&scalar::N))),
        ("BASIS_A", number(digits::A)),
        ("BASIS_B", number(digits::B)),
        ("BASIS_A_OVER_N", number(digits::A_OVER_N)),
        ("BASIS_B_OVER_N", number(digits::B_OVER_N)),
        ("DIGIT_SPAN", number(digits::SPAN)),
        ("DIGIT_RECODING", (0..100).map(cell).collect()),
        ("ENTRY_TURNS", ladder::TURNS.iter().map(|&turn| turn as u32).collect()),
        ("SHA256_INITIAL", state([2, 3, 5, 7, 11, 13, 17, 19].map(root))),
        ("SHA256_ROUNDS", ROUND_CONSTANTS.to_vec()),
        ("TAG_SHARED_SECRET", state(midstate(b"BIP0352/SharedSecret"))),
        ("TAG_AUX", state(midstate(b"BIP0340/aux"))),
        ("TAG_NONCE", state(midstate(b"BIP0340/nonce"))),
        ("TAG_CHALLENGE", state(midstate(b"BIP0340/challenge"))),
    ]
}

/// -1/odd modulo 2^256. Each round of Newton's iteration doubles the correct bits.
fn negated_inverse(odd: &U256) -> U256 {
    (0..8).fold([1, 0, 0, 0], |x: U256, _| {
        let factor: U256 = limbs::mul_add(odd, &x, &[2]);
        limbs::mul_add(&x, &factor, &[])
    })
}

/// The generator's tables for secret and for public scalars.
pub fn generator_tables() -> [&'static [u8]; 2] {
    [&generator::SECRET_TABLE.0, generator::public_table().as_flattened()]
}

/// The scan key's digits, lowest first, one in each byte. They are as secret as the key.
pub fn scan_digits(keys: &ScanKeys) -> Zeroizing<[u32; DIGIT_WORDS]> {
    let recoded = Zeroizing::new(Recoded::new(&keys.scan_key().0));
    let digits = Zeroizing::new(digits::digits::<u64>(|_| &recoded).map(|digit| digit.0));
    let mut words = Zeroizing::new([0; DIGIT_WORDS]);
    for (i, &digit) in digits.iter().enumerate() {
        words[i / 4] |= (digit as u32) << (i % 4 * 8);
    }
    words
}

/// A wallet's label points, in order.
pub fn label_points(keys: &ScanKeys) -> impl DoubleEndedIterator<Item = PublicKey> {
    keys.labels.points.iter().map(|&point| PublicKey(point))
}

/// The secret key of a pair's x-only public key.
pub fn even_secret(keypair: &Keypair) -> SecretKey {
    keypair.even_secret()
}

/// The product, the first's square, the sum, the difference and eight times the first, modulo p.
pub fn field_results(a: &[u8; 32], b: &[u8; 32]) -> [[u8; 32]; 5] {
    let a = Fe::from_bytes_reduced(a);
    let b = Fe::from_bytes_reduced(b);
    [a * b, a.square(), a + b, a - b, a * Fe::from_u64(8)].map(Fe::to_bytes)
}
