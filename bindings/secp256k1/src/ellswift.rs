//! ElligatorSwift: public keys as 64 bytes that look random, and key exchange on them (BIP-324).

use std::ffi::{c_int, c_void};

use koblitz::ellswift::ElligatorSwift;
use koblitz::hash::{Sha256, TaggedHash};
use koblitz::hazmat::keys::ellswift_from_seckey;
use koblitz::zeroize::Zeroizing;

use crate::context::Context;
use crate::keys::{Pubkey, key_one, secret_key};
use crate::pointer::{In, Out, ensure, need, require, status};
use crate::stack::{DEEP, wiping};

/// Turns the shared x and both encodings into an output of any length, and returns 1; or returns 0
/// to fail.
pub type EllswiftXdhHashFunction = Option<
    extern "C" fn(
        output: Out<u8>,
        x32: In<[u8; 32]>,
        ell_a64: In<[u8; 64]>,
        ell_b64: In<[u8; 64]>,
        data: Out<c_void>,
    ) -> c_int,
>;

fn finish_hash(
    mut hasher: Sha256,
    output: Out<u8>,
    x32: In<[u8; 32]>,
    encodings: [In<[u8; 64]>; 2],
) -> Option<()> {
    for encoding in encodings {
        hasher.update(encoding.get()?);
    }
    hasher.update(x32.get()?);
    // SAFETY: the output of both hash functions is 32 bytes.
    unsafe { output.cast() }.write(hasher.finalize());
    Some(())
}

extern "C" fn hash_with_prefix(
    output: Out<u8>,
    x32: In<[u8; 32]>,
    ell_a64: In<[u8; 64]>,
    ell_b64: In<[u8; 64]>,
    data: Out<c_void>,
) -> c_int {
    status(|| {
        let mut hasher = Sha256::new();
        // SAFETY: this function's data is 64 bytes.
        hasher.update(unsafe { data.input().cast::<[u8; 64]>() }.get()?);
        finish_hash(hasher, output, x32, [ell_a64, ell_b64])
    })
}

extern "C" fn hash_bip324(
    output: Out<u8>,
    x32: In<[u8; 32]>,
    ell_a64: In<[u8; 64]>,
    ell_b64: In<[u8; 64]>,
    _data: Out<c_void>,
) -> c_int {
    const EXCHANGE: TaggedHash = TaggedHash::new(b"bip324_ellswift_xonly_ecdh");
    status(|| finish_hash(EXCHANGE.hasher(), output, x32, [ell_a64, ell_b64]))
}

/// Writes SHA256(data || ell_a64 || ell_b64 || x32), where the data is 64 bytes.
#[unsafe(no_mangle)]
pub static secp256k1_ellswift_xdh_hash_function_prefix: EllswiftXdhHashFunction =
    Some(hash_with_prefix);

/// Writes BIP-324's shared secret: 32 bytes.
#[unsafe(no_mangle)]
pub static secp256k1_ellswift_xdh_hash_function_bip324: EllswiftXdhHashFunction = Some(hash_bip324);

/// Encodes a public key. The result looks random only to those who cannot guess `rnd32`.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ellswift_encode(
    ctx: In<Context>,
    ell64: Out<[u8; 64]>,
    pubkey: In<Pubkey>,
    rnd32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, ell64, pubkey, rnd32);
        // The search for an encoding need not end for a point off the curve.
        let key = pubkey.get()?.load_checked(ctx);
        let random = rnd32.read()?;
        ell64.clear();
        ell64.write(ElligatorSwift::from_pubkey_with_rnd(key?, random).to_byte_array());
        Some(())
    })
}

/// Decodes a public key. Any 64 bytes give one.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ellswift_decode(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    ell64: In<[u8; 64]>,
) -> c_int {
    status(|| {
        need!(ctx, pubkey, ell64);
        pubkey.write(Pubkey::new(ElligatorSwift::from_byte_array(ell64.read()?).decode()));
        Some(())
    })
}

/// Encodes the public key of a secret key. `auxrnd32` may be NULL. Fails for an invalid key. Needs a
/// created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ellswift_create(
    ctx: In<Context>,
    ell64: Out<[u8; 64]>,
    seckey32: In<[u8; 32]>,
    auxrnd32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, ell64);
        ell64.clear();
        let signer = ctx.signer()?;
        need!(ctx, seckey32);
        let key = secret_key(seckey32)?;
        ell64.write(ellswift_from_seckey(signer.0, &key, auxrnd32.read()).to_byte_array());
        Some(())
    })
}

/// Hashes the shared x of two encodings. `seckey32` belongs to A's if `party` is 0, and else to B's.
/// `hashfp` gets `data`. Fails for an invalid key, and the output is then no secret.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ellswift_xdh(
    ctx: In<Context>,
    output: Out<u8>,
    ell_a64: In<[u8; 64]>,
    ell_b64: In<[u8; 64]>,
    seckey32: In<[u8; 32]>,
    party: c_int,
    hashfp: EllswiftXdhHashFunction,
    data: Out<c_void>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, output, ell_a64, ell_b64, seckey32);
        require!(ctx, hashfp.is_some(), "hashfp != NULL");
        let theirs = if party == 0 { ell_b64 } else { ell_a64 };
        let theirs = ElligatorSwift::from_byte_array(theirs.read()?);
        let key = secret_key(seckey32);
        let is_valid = key.is_some();
        let x = Zeroizing::new(theirs.shared_x(&key.unwrap_or_else(key_one)));
        ensure(hashfp?(output, In::new(&x), ell_a64, ell_b64, data) != 0 && is_valid)
    })
}
