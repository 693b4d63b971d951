//! Until 0.3.0, the static context could be cloned and randomised. In `libsecp256k1.so.1`, the
//! Makefile puts these functions in place of those of the same name. So they must not call those.

use std::ffi::{c_int, c_void};

use crate::context::{Context, clone, randomize};
use crate::pointer::{In, Out};
use crate::preallocated::clone_into;

fn clonable(ctx: In<Context>) -> In<Context> {
    static PLAIN: Context = Context::PLAIN;
    if ctx.is_static() { In::new(&PLAIN) } else { ctx }
}

#[unsafe(no_mangle)]
extern "C" fn koblitz_0_2_context_randomize(ctx: Out<Context>, seed32: In<[u8; 32]>) -> c_int {
    if ctx.input().is_static() { 1 } else { randomize(ctx, seed32) }
}

#[unsafe(no_mangle)]
extern "C" fn koblitz_0_2_context_clone(ctx: In<Context>) -> Out<'static, Context> {
    clone(clonable(ctx))
}

#[unsafe(no_mangle)]
extern "C" fn koblitz_0_2_context_preallocated_clone_size(ctx: In<Context>) -> usize {
    clonable(ctx).proper().map_or(0, size_of_val)
}

#[unsafe(no_mangle)]
extern "C" fn koblitz_0_2_context_preallocated_clone<'a>(
    ctx: In<Context>,
    prealloc: Out<'a, c_void>,
) -> Out<'a, Context> {
    clone_into(clonable(ctx), prealloc)
}
