//! `serde` support. Text formats get hex; binary ones get the same layout as in rust-secp256k1.

use core::fmt;
use core::marker::PhantomData;
use core::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::ser::{self, Serialize, SerializeTuple, Serializer};
use zeroize::Zeroizing;

use crate::ecdh::SharedSecret;
use crate::musig::{AggregatedNonce, PartialSignature, PublicNonce};
use crate::silent_payments::Address;
use crate::{Error, Keypair, Parity, PublicKey, Scalar, SecretKey, XOnlyPublicKey, ecdsa, schnorr};

/// A DER signature, the longest encoding.
const MAX_BYTES: usize = 72;

/// Writes hex, or else a tuple of bytes if `tuple` is set, or else a byte string.
fn write<S: Serializer>(serializer: S, bytes: &[u8], tuple: bool) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        let mut buffer = Zeroizing::new([0; 2 * MAX_BYTES]);
        let text = base16ct::lower::encode_str(bytes, &mut *buffer).map_err(ser::Error::custom)?;
        serializer.serialize_str(text)
    } else if tuple {
        let mut tuple = serializer.serialize_tuple(bytes.len())?;
        bytes.iter().try_for_each(|byte| tuple.serialize_element(byte))?;
        tuple.end()
    } else {
        serializer.serialize_bytes(bytes)
    }
}

struct TextVisitor<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

struct BytesVisitor<T>(fn(&[u8]) -> Result<T, Error>);

impl<'de, T> Visitor<'de> for BytesVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bytes of a key, nonce or signature")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        self.0(bytes).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<T, A::Error> {
        let mut buffer = Zeroizing::new([0; MAX_BYTES + 1]);
        for length in 0..buffer.len() {
            match sequence.next_element()? {
                Some(byte) => buffer[length] = byte,
                None => return self.visit_bytes(&buffer[..length]),
            }
        }
        Err(de::Error::invalid_length(buffer.len(), &self))
    }
}

/// `$tuple` is the length of a type that binary formats hold as a tuple.
macro_rules! hex_or_bytes {
    ($type:ty, $tuple:expr, $to_bytes:ident, $from_bytes:expr) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let tuple: Option<usize> = $tuple;
                write(serializer, &self.$to_bytes()[..], tuple.is_some())
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    return deserializer.deserialize_str(TextVisitor(PhantomData));
                }
                match $tuple {
                    Some(length) => {
                        deserializer.deserialize_tuple(length, BytesVisitor($from_bytes))
                    }
                    None => deserializer.deserialize_bytes(BytesVisitor($from_bytes)),
                }
            }
        }
    };
}

fn array<const N: usize>(bytes: &[u8], error: Error) -> Result<&[u8; N], Error> {
    bytes.try_into().map_err(|_| error)
}

hex_or_bytes!(SecretKey, Some(32), to_secret_bytes, Self::from_slice);
hex_or_bytes!(Keypair, Some(32), to_secret_bytes, |b| Ok(SecretKey::from_slice(b)?.keypair()));
hex_or_bytes!(Scalar, Some(32), to_be_bytes, |bytes| {
    Self::from_be_bytes(*array(bytes, Error::InvalidScalar)?)
});
hex_or_bytes!(PublicKey, Some(33), serialize, Self::from_slice);
hex_or_bytes!(XOnlyPublicKey, Some(32), to_byte_array, Self::from_slice);
hex_or_bytes!(ecdsa::Signature, None, serialize_der, Self::from_der);
hex_or_bytes!(schnorr::Signature, None, as_byte_array, Self::from_slice);
hex_or_bytes!(SharedSecret, None, as_secret_bytes, |bytes| {
    Ok(Self::from_secret_bytes(*array(bytes, Error::InvalidSharedSecret)?))
});
hex_or_bytes!(PublicNonce, None, serialize, |bytes| {
    Self::from_byte_array(array(bytes, Error::InvalidNonce)?)
});
hex_or_bytes!(AggregatedNonce, None, serialize, |bytes| {
    Self::from_byte_array(array(bytes, Error::InvalidNonce)?)
});
hex_or_bytes!(PartialSignature, None, serialize, |bytes| {
    Self::from_byte_array(array(bytes, Error::InvalidSignature)?)
});

impl Serialize for Parity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(self.to_u8())
    }
}

impl<'de> Deserialize<'de> for Parity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_u8(u8::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor(PhantomData))
    }
}
