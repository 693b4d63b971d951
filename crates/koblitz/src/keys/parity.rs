//! The bit that tells a point from its negation.

use core::ops::BitXor;

use crate::Error;

/// Whether a point's y is even or odd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Parity {
    /// An even y.
    Even = 0,
    /// An odd y.
    Odd = 1,
}

impl Parity {
    /// Parses 0 (even) or 1 (odd).
    pub fn from_u8(parity: u8) -> Result<Self, Error> {
        match parity {
            0 => Ok(Self::Even),
            1 => Ok(Self::Odd),
            _ => Err(Error::InvalidParityValue),
        }
    }

    /// 0 for even, 1 for odd.
    pub fn to_u8(self) -> u8 {
        self as u8
    }
}

impl BitXor for Parity {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        if self == other { Self::Even } else { Self::Odd }
    }
}
