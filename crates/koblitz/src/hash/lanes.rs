//! SHA-256's compression function on several independent blocks at once.
//!
//! Each step is a loop over plain arrays, which the compiler turns into the back end's vectors.

use super::constant::ROUND_CONSTANTS;
use crate::backend::lanes::Field;
use crate::backend::{Backend, LaneWork};

pub const WIDTH: usize = 16;

/// One 32-bit word of each block.
pub type Words = [u32; WIDTH];

struct Compress<'a> {
    state: &'a [u32; 8],
    block: &'a [Words; 16],
}

impl LaneWork for Compress<'_> {
    type Output = [Words; 8];

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "a lane indexes many arrays")]
    fn run<F: Field>(self) -> [Words; 8] {
        let mut w = [[0; WIDTH]; 64];
        w[..16].copy_from_slice(self.block);
        for i in 16..64 {
            // Keeps the compiler from vectorising across rounds, with gathers.
            core::hint::black_box(&mut w);
            for lane in 0..WIDTH {
                let x: u32 = w[i - 15][lane];
                let y: u32 = w[i - 2][lane];
                w[i][lane] = (x.rotate_right(7) ^ x.rotate_right(18) ^ x >> 3)
                    .wrapping_add(y.rotate_right(17) ^ y.rotate_right(19) ^ y >> 10)
                    .wrapping_add(w[i - 16][lane])
                    .wrapping_add(w[i - 7][lane]);
            }
        }
        // The history of the words a and e: the other six are their earlier values.
        let mut a = [[0; WIDTH]; 68];
        let mut e = [[0; WIDTH]; 68];
        for i in 0..4 {
            (a[3 - i], e[3 - i]) = ([self.state[i]; WIDTH], [self.state[4 + i]; WIDTH]);
        }
        for i in 0..64 {
            for lane in 0..WIDTH {
                let x = a[i + 3][lane];
                let b = a[i + 2][lane];
                let c = a[i + 1][lane];
                let y = e[i + 3][lane];
                let f = e[i + 2][lane];
                let g = e[i + 1][lane];
                let t = (y.rotate_right(6) ^ y.rotate_right(11) ^ y.rotate_right(25))
                    .wrapping_add(g ^ y & (f ^ g))
                    .wrapping_add(
                        e[i][lane].wrapping_add(w[i][lane]).wrapping_add(ROUND_CONSTANTS[i]),
                    );
                e[i + 4][lane] = t.wrapping_add(a[i][lane]);
                a[i + 4][lane] = (x.rotate_right(2) ^ x.rotate_right(13) ^ x.rotate_right(22))
                    .wrapping_add(x & b | c & (x | b))
                    .wrapping_add(t);
            }
        }
        let mut digest = [a[67], a[66], a[65], a[64], e[67], e[66], e[65], e[64]];
        for (words, state) in digest.iter_mut().zip(self.state) {
            // As above.
            for word in core::hint::black_box(words) {
                *word = word.wrapping_add(*state);
            }
        }
        digest
    }
}

/// The state after each lane's block, from one common state.
pub fn compress(backend: Backend, state: &[u32; 8], block: &[Words; 16]) -> [Words; 8] {
    backend.run(Compress { state, block })
}
