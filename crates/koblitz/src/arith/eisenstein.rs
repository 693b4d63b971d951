//! The digits: Eisenstein integers a + bω, where ω acts on points as (x, y) → (βx, y).
//!
//! A digit is the shortest member of its class modulo 9: zero, or one of 14 entries times one of
//! the six units.

use crate::backend::lanes::Word;
use crate::backend::limbs::{U256, from_hex};

/// The cube roots of one: ω^i multiplies x by the i-th.
pub const BETA_POWERS: [U256; 3] = [
    [1, 0, 0, 0],
    from_hex("7ae96a2b657c07106e64479eac3434e99cf0497512f58995c1396c28719501ee"),
    from_hex("851695d49a83f8ef919bb86153cbcb16630fb68aed0a766a3ec693d68e6afa40"),
];

pub const DIGITS: usize = 41;

/// The entries a + bω. Each is the one before it plus a unit.
#[rustfmt::skip]
pub const ENTRIES: [[i8; 2]; 14] = [
    [1, 0], [2, 1], [2, 0], [3, 0], [3, 1], [3, 2], [4, 3],
    [4, 2], [4, 1], [4, 0], [5, 1], [5, 2], [5, 3], [6, 3],
];

/// Multiplies by the unit ω^(unit & 3), negated if `unit & 4` is set.
pub const fn times_unit([a, b]: [i8; 2], unit: u64) -> [i8; 2] {
    let [a, b] = match unit & 3 {
        0 => [a, b],
        1 => [-b, a - b],
        _ => [b - a, -a],
    };
    if unit & 4 == 0 { [a, b] } else { [-a, -b] }
}

/// One digit in each lane: the entry in bits 0 to 3, and the unit in bits 4 to 6.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Digit<W>(pub W);

impl<W: Word> Digit<W> {
    /// The position in [`ENTRIES`] plus one, or zero for the zero digit.
    #[inline(always)]
    pub fn entry(self) -> W {
        self.0.low_bits(4)
    }

    /// The position in [`ENTRIES`]. The zero digit takes the first, for the caller to discard:
    /// arithmetic on zeros would draw less power, which can show in the clock speed.
    #[inline(always)]
    pub fn index(self) -> W {
        self.entry().sub(W::splat(1)).sub(self.is_zero())
    }

    #[inline(always)]
    pub fn is_zero(self) -> W {
        self.entry().equals(0)
    }

    /// The power of ω.
    #[inline(always)]
    pub fn rotation(self) -> W {
        self.0.shr(4).low_bits(2)
    }

    #[inline(always)]
    pub fn is_negative(self) -> W {
        self.0.shr(6).equals(1)
    }
}

pub type Digits<W> = [Digit<W>; DIGITS];
