//! The fields of the opaque structs. Programs rely on these layouts, though they should not.

use koblitz::hazmat::keys::{from_coordinates_unchecked, to_coordinates};
use koblitz::{PublicKey, Scalar};

/// The parts end to end. They must fill `N` bytes.
#[inline(always)]
pub fn concat<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut bytes = [0; N];
    let mut at = 0;
    for part in parts {
        bytes[at..at + part.len()].copy_from_slice(part);
        at += part.len();
    }
    debug_assert_eq!(at, N);
    bytes
}

/// A point that may be infinity, which is all zeros.
pub fn optional_point(point: Option<PublicKey>) -> [u8; 64] {
    point.map_or([0; 64], |point| to_coordinates(&point))
}

/// Reads a struct's fields in order.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self) -> &'a [u8; N] {
        let (field, rest) = self.0.split_first_chunk().expect("the struct has this field");
        self.0 = rest;
        field
    }

    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        self.bytes::<1>()[0]
    }

    #[inline(always)]
    pub fn scalar(&mut self) -> Scalar {
        Scalar::from_be_bytes_reduced(*self.bytes())
    }

    #[inline(always)]
    pub fn point(&mut self) -> PublicKey {
        from_coordinates_unchecked(self.bytes())
    }

    #[inline(always)]
    pub fn optional_point(&mut self) -> Option<PublicKey> {
        let bytes = self.bytes();
        (*bytes != [0; 64]).then(|| from_coordinates_unchecked(bytes))
    }
}

/// The fields after a struct's magic, or an illegal argument. The other arguments are the names that
/// libsecp256k1's message has for the struct's bytes and for the magic.
macro_rules! after_magic {
    ($ctx:expr, $data:expr, $magic:expr, $place:literal, $name:literal) => {{
        let mut fields = $crate::layout::Fields(&$data);
        let is_right = *fields.bytes() == $magic;
        $crate::pointer::require!(
            $ctx,
            is_right,
            concat!("secp256k1_memcmp_var(", $place, ", secp256k1_", $name, "_magic, 4) == 0")
        );
        fields
    }};
}

pub(crate) use after_magic;
