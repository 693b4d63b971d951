//! Diffie-Hellman key exchange.

use std::ffi::{c_int, c_void};

use koblitz::ecdh::shared_secret_point;
use koblitz::hash::sha256;
use koblitz::zeroize::Zeroizing;

use crate::context::Context;
use crate::keys::{Pubkey, key_one, secret_key};
use crate::layout::{Fields, concat};
use crate::pointer::{In, Out, ensure, need, status};
use crate::stack::{DEEP, wiping};

/// Turns the shared point into an output of any length, and returns 1; or returns 0 to fail.
pub type EcdhHashFunction = Option<
    extern "C" fn(
        output: Out<u8>,
        x32: In<[u8; 32]>,
        y32: In<[u8; 32]>,
        data: Out<c_void>,
    ) -> c_int,
>;

extern "C" fn hash_compressed(
    output: Out<u8>,
    x32: In<[u8; 32]>,
    y32: In<[u8; 32]>,
    _data: Out<c_void>,
) -> c_int {
    status(|| {
        let point = Zeroizing::new(concat::<33>(&[&[2 | y32.get()?[31] & 1], x32.get()?]));
        // SAFETY: this function's output is 32 bytes.
        unsafe { output.cast() }.write(sha256(&*point));
        Some(())
    })
}

/// Writes the SHA-256 of the compressed point: 32 bytes.
#[unsafe(no_mangle)]
pub static secp256k1_ecdh_hash_function_sha256: EcdhHashFunction = Some(hash_compressed);

/// The same function.
#[unsafe(no_mangle)]
pub static secp256k1_ecdh_hash_function_default: EcdhHashFunction = Some(hash_compressed);

/// Hashes `scalar` times `point`, in constant time. `hashfp` may be NULL for the default, and gets
/// `data`. Fails if `scalar` is no valid secret key, and the output is then no secret.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdh(
    ctx: In<Context>,
    output: Out<u8>,
    point: In<Pubkey>,
    scalar: In<[u8; 32]>,
    hashfp: EcdhHashFunction,
    data: Out<c_void>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, output, point, scalar);
        let point = point.get()?.load_checked(ctx)?;
        let key = secret_key(scalar);
        let is_valid = key.is_some();
        let shared = Zeroizing::new(shared_secret_point(&point, &key.unwrap_or_else(key_one)));
        let mut fields = Fields(&*shared);
        let hash = hashfp.unwrap_or(hash_compressed);
        ensure(
            hash(output, In::new(fields.bytes()), In::new(fields.bytes()), data) != 0 && is_valid,
        )
    })
}
