//! Small helpers for byte arrays.

/// Joins `parts`, whose lengths must add up to `N`.
#[inline(always)]
pub(crate) fn concat<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut bytes = [0; N];
    let mut used = 0;
    for part in parts {
        bytes[used..][..part.len()].copy_from_slice(part);
        used += part.len();
    }
    debug_assert_eq!(used, N);
    bytes
}

/// Cuts `bytes` into two arrays, whose lengths must add up to `N`.
#[inline(always)]
pub(crate) fn split<const N: usize, const A: usize, const B: usize>(
    bytes: &[u8; N],
) -> (&[u8; A], &[u8; B]) {
    const { assert!(A + B == N) };
    (bytes.first_chunk().expect("A <= N"), bytes.last_chunk().expect("B <= N"))
}

/// Wipes `words` with wide stores. `Zeroize` writes one element at a time, which costs as much as
/// half a SHA-256 block.
#[inline(always)]
pub(crate) fn wipe<T: Copy + Default>(words: &mut [T]) {
    words.fill(T::default());
    zeroize::optimization_barrier(words);
}

/// 32 random bytes, wiped on drop.
pub(crate) fn random<R: rand_core::CryptoRng + ?Sized>(
    rng: &mut R,
) -> zeroize::Zeroizing<[u8; 32]> {
    let mut bytes = zeroize::Zeroizing::new([0; 32]);
    rng.fill_bytes(&mut *bytes);
    bytes
}
