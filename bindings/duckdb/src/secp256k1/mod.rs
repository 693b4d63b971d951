//! The functions of Frigate's `secp256k1` extension. Bad data gives NULL, never an error.

mod bytes;
mod curve;
mod matching;

use crate::ffi::ScalarFunction as Function;
use crate::ffi::Type::{self, BigInt, Blob, Boolean, Integer, UInteger};

pub const FUNCTIONS: &[Function] = &[
    Function::new(c"secp256k1_ec_pubkey_create", &[&[Blob]], Blob, curve::create),
    Function::new(c"secp256k1_ec_pubkey_tweak_mul", &[&[Blob, Blob]], Blob, curve::multiply),
    Function::new(c"secp256k1_ec_pubkey_combine", &[&[Type::BLOBS]], Blob, curve::combine),
    Function::new(c"secp256k1_tagged_sha256", &[&[Blob, Blob]], Blob, bytes::tagged_hash),
    Function::new(c"create_outpoint", &[&[Blob, Integer]], Blob, bytes::outpoint),
    Function::new(c"min_outpoint", &[&[Type::BLOBS]], Blob, bytes::min_outpoint),
    Function::new(c"hash_prefix_to_int", &[&[Blob, UInteger]], BigInt, bytes::prefix),
    Function::new(c"int_to_big_endian", &[&[Integer]], Blob, bytes::big_endian),
    Function::new(
        c"secp256k1_xonly_key_match",
        &[&[Type::BIGINTS, Blob, Type::BLOBS]],
        Boolean,
        matching::key_match,
    ),
    Function::new(
        c"scan_silent_payments",
        &[&[Type::BIGINTS, Type::BLOBS, Type::BLOBS]],
        Boolean,
        matching::scan,
    ),
];
