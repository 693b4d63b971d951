//! Contexts in the caller's memory, which must be aligned for any type and outlive them.

use std::ffi::{c_uint, c_void};

use crate::context::{Context, secp256k1_selftest};
use crate::pointer::{In, Out, need};
use crate::stack::{DEEP, wiping};

fn place(prealloc: Out<c_void>, context: Option<Context>) -> Out<Context> {
    context.map_or(Out::NULL, |context| {
        // SAFETY: the caller made the room that the size functions asked for.
        let place = unsafe { prealloc.cast() };
        place.write(context);
        place
    })
}

/// The bytes that a context needs: at most 256.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_preallocated_size(flags: c_uint) -> usize {
    Context::with_flags(flags).map_or(0, |_| size_of::<Context>())
}

/// As secp256k1_context_create, in `prealloc`.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_preallocated_create(
    prealloc: Out<c_void>,
    flags: c_uint,
) -> Out<Context> {
    secp256k1_selftest();
    place(prealloc, Context::with_flags(flags))
}

/// The bytes that a copy of `ctx` needs.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_preallocated_clone_size(ctx: In<Context>) -> usize {
    ctx.proper().map_or(0, size_of_val)
}

/// As secp256k1_context_clone, in `prealloc`.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_preallocated_clone<'a>(
    ctx: In<Context>,
    prealloc: Out<'a, c_void>,
) -> Out<'a, Context> {
    clone_into(ctx, prealloc)
}

pub(crate) fn clone_into<'a>(ctx: In<Context>, prealloc: Out<'a, c_void>) -> Out<'a, Context> {
    let mut copy = Out::NULL;
    wiping::<DEEP>(|| {
        need!(ctx, prealloc);
        copy = place(prealloc, ctx.proper().cloned());
        Some(())
    });
    copy
}

/// Wipes a context from this header, and frees nothing. `ctx` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_preallocated_destroy(ctx: Out<Context>) {
    Context::destroy(ctx);
}
