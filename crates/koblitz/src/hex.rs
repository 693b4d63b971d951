//! Hexadecimal text for fixed-size values. No digit decides a branch or an address.

use core::fmt;

use zeroize::Zeroizing;

use crate::{Error, ascii, ct};

/// A digit's value, and a mask that is all ones if it is a digit.
#[inline(always)]
fn digit(byte: u8) -> (u8, u8) {
    let letter = ascii::within(byte | 0x20, b'a', b'f');
    ((byte & 15) + (letter & 9), ascii::within(byte, b'0', b'9') | letter)
}

/// Whether `text` holds nothing but hex digits.
pub(crate) fn is_hex(text: &[u8]) -> bool {
    // Public: whether the text is refused, which the caller sees.
    ct::reveal(ascii::is_set(text.iter().fold(u8::MAX, |all, &byte| all & digit(byte).1)))
}

/// Decodes exactly `N` bytes, in either case.
pub(crate) fn decode<const N: usize>(text: impl AsRef<[u8]>) -> Result<Zeroizing<[u8; N]>, Error> {
    let text = text.as_ref();
    if text.len() != 2 * N || !is_hex(text) {
        return Err(Error::InvalidHex { digits: 2 * N });
    }
    let mut bytes = Zeroizing::new([0; N]);
    for (byte, &[high, low]) in bytes.iter_mut().zip(text.as_chunks().0) {
        *byte = digit(high).0 << 4 | digit(low).0;
    }
    Ok(bytes)
}

pub(crate) fn write(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    write!(f, "{:x}", base16ct::HexDisplay(bytes))
}

/// Implements `LowerHex`, `Display` and `Debug` for a public value, from its `$bytes` method.
macro_rules! display_as_hex {
    ($type:ident, $bytes:ident) => {
        impl core::fmt::LowerHex for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                $crate::hex::write(f, &self.$bytes()[..])
            }
        }

        impl core::fmt::Display for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::LowerHex::fmt(self, f)
            }
        }

        impl core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, "{}({self:x})", stringify!($type))
            }
        }
    };
}

/// Implements equality, order and hashing for a public value, from its `$bytes` method.
macro_rules! compare_as_bytes {
    ($type:ident, $bytes:ident) => {
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.$bytes() == other.$bytes()
            }
        }

        impl Eq for $type {}

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Ord for $type {
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                self.$bytes().cmp(&other.$bytes())
            }
        }

        impl core::hash::Hash for $type {
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                self.$bytes().hash(state);
            }
        }
    };
}

/// Implements a `Debug` that prints the type's name alone.
macro_rules! redact_debug {
    ($type:ident) => {
        impl core::fmt::Debug for $type {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.write_str(concat!(stringify!($type), "(..)"))
            }
        }
    };
}

pub(crate) use {compare_as_bytes, display_as_hex, redact_debug};
