//! What libsecp256k1 has removed, for programs that were built against its older versions.

use std::ffi::c_int;

use crate::context::{Context, secp256k1_context_static};
use crate::keys::{
    secp256k1_ec_seckey_negate, secp256k1_ec_seckey_tweak_add, secp256k1_ec_seckey_tweak_mul,
};
use crate::pointer::{In, Out};

/// Until 0.5, programs could make this, though no function used it.
pub struct ScratchSpace {
    magic: [u8; 8],
}

const MAGIC: [u8; 8] = *b"scratch\0";

/// An older name of secp256k1_context_static.
#[unsafe(no_mangle)]
pub static secp256k1_context_no_precomp: In<'static, Context> = secp256k1_context_static;

/// Makes a scratch space. Nothing uses it, so it takes a few bytes whatever the size.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_scratch_space_create(
    ctx: In<Context>,
    _size: usize,
) -> Out<'static, ScratchSpace> {
    ctx.allocate(ScratchSpace { magic: MAGIC })
}

/// Frees a scratch space, which may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_scratch_space_destroy(ctx: In<Context>, scratch: Out<ScratchSpace>) {
    match scratch.input().get().map(|space| space.magic) {
        None => {}
        // SAFETY: it came from `allocate`.
        Some(MAGIC) => drop(unsafe { Box::from_raw(scratch.as_raw()) }),
        Some(_) => ctx.report_error("invalid scratch space\0"),
    }
}

/// An older name of secp256k1_ec_seckey_negate.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_privkey_negate(ctx: In<Context>, seckey: Out<[u8; 32]>) -> c_int {
    secp256k1_ec_seckey_negate(ctx, seckey)
}

/// An older name of secp256k1_ec_seckey_tweak_add.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_privkey_tweak_add(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    secp256k1_ec_seckey_tweak_add(ctx, seckey, tweak32)
}

/// An older name of secp256k1_ec_seckey_tweak_mul.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_privkey_tweak_mul(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    secp256k1_ec_seckey_tweak_mul(ctx, seckey, tweak32)
}
