//! t_k, the hash of a shared secret and a counter. As in libsecp256k1, it is public from here on.

use alloc::vec::Vec;

use zeroize::Zeroizing;

use crate::arith::Affine;
use crate::hash::{self, TaggedHash, midstate};
use crate::{Backend, Scalar, ct};

const TAG: &[u8] = b"BIP0352/SharedSecret";

fn hash(shared_secret: &[u8; 33], k: u32) -> [u8; 32] {
    const SHARED_SECRET: TaggedHash = TaggedHash::new(TAG);
    // Public: t_k indexes the generator table. It tells nothing of the scan key.
    ct::declassify(SHARED_SECRET.hash(&[shared_secret, &k.to_be_bytes()]))
}

/// t_k, or `None` if it is not a valid secret key.
pub(crate) fn output_tweak(shared_secret: &[u8; 33], k: u32) -> Option<Scalar> {
    Scalar::from_be_bytes(hash(shared_secret, k)).ok().filter(|tweak| *tweak != Scalar::ZERO)
}

/// t_0 modulo n for each shared secret.
pub(super) fn first_tweaks(backend: Backend, secrets: &[Affine]) -> Vec<Scalar> {
    let lanes_win = backend.hashes_in_lanes() && secrets.len() >= hash::lanes::WIDTH / 2;
    if lanes_win { in_lanes(backend, secrets) } else { one_by_one(secrets) }
}

fn one_by_one(secrets: &[Affine]) -> Vec<Scalar> {
    let mut bytes = Zeroizing::new([0; 33]);
    let tweak = |secret: &Affine| {
        *bytes = secret.to_compressed();
        Scalar::from_be_bytes_reduced(hash(&bytes, 0))
    };
    secrets.iter().map(tweak).collect()
}

fn in_lanes(backend: Backend, secrets: &[Affine]) -> Vec<Scalar> {
    const STATE: [u32; 8] = midstate(TAG);
    /// The tag's block, the point and the counter.
    const MESSAGE_BITS: u32 = 8 * (64 + 33 + 4);

    let mut tweaks = Vec::with_capacity(secrets.len());
    let mut block = Zeroizing::new([[0; hash::lanes::WIDTH]; 16]);
    (block[9], block[15]) = ([0x80 << 16; _], [MESSAGE_BITS; _]);
    for secrets in secrets.chunks(hash::lanes::WIDTH) {
        for (lane, secret) in secrets.iter().enumerate() {
            // The parity byte comes first, so x sits one byte off the word boundaries.
            let mut previous = 2 | secret.y.to_limbs()[0] & 1;
            for (i, limb) in secret.x.to_limbs().into_iter().rev().enumerate() {
                let shifted = previous << 56 | limb >> 8;
                (block[2 * i][lane], block[2 * i + 1][lane]) =
                    ((shifted >> 32) as u32, shifted as u32);
                previous = limb;
            }
            block[8][lane] = (previous as u32) << 24;
        }
        // Public: as in `hash`.
        let words = ct::declassify(hash::lanes::compress(backend, &STATE, &block));
        tweaks.extend((0..secrets.len()).map(|lane| {
            let limb = |i: usize| {
                u64::from(words[6 - 2 * i][lane]) << 32 | u64::from(words[7 - 2 * i][lane])
            };
            Scalar::from_limbs_reduced(&core::array::from_fn(limb))
        }));
    }
    tweaks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arith::Fe;
    use crate::backend::tests::{backends, samples};

    #[test]
    fn both_ways_to_hash_agree() {
        let values = samples(30, 34);
        let secrets: Vec<_> =
            values.windows(2).map(|v| Affine { x: Fe(v[0]), y: Fe(v[1]) }).collect();
        for backend in backends() {
            for len in [0, 1, 15, 16, 17, 33] {
                assert_eq!(in_lanes(backend, &secrets[..len]), one_by_one(&secrets[..len]));
            }
        }
    }
}
