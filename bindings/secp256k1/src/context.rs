//! Contexts, flags and callbacks.

use std::alloc::{self, Layout};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::{array, process, ptr};

use koblitz::hash::{sha256, tagged_sha256};
use koblitz::zeroize::optimization_barrier;
use koblitz::{PublicKey, SecretKey, SigningContext};

use crate::pointer::{In, Out, need, require, status};
use crate::stack::{DEEP, wiping};

/// The parts of the flags below.
pub const SECP256K1_FLAGS_TYPE_MASK: c_uint = 0xff;
pub const SECP256K1_FLAGS_TYPE_CONTEXT: c_uint = 0x01;
pub const SECP256K1_FLAGS_TYPE_COMPRESSION: c_uint = 0x02;
pub const SECP256K1_FLAGS_BIT_CONTEXT_VERIFY: c_uint = 0x100;
pub const SECP256K1_FLAGS_BIT_CONTEXT_SIGN: c_uint = 0x200;
pub const SECP256K1_FLAGS_BIT_CONTEXT_DECLASSIFY: c_uint = 0x400;
pub const SECP256K1_FLAGS_BIT_COMPRESSION: c_uint = 0x100;

/// The flag for making a context.
pub const SECP256K1_CONTEXT_NONE: c_uint = 0x001;
/// Older flags, which mean the same.
pub const SECP256K1_CONTEXT_VERIFY: c_uint = 0x101;
pub const SECP256K1_CONTEXT_SIGN: c_uint = 0x201;
/// For libsecp256k1's own checks. It is always illegal here.
pub const SECP256K1_CONTEXT_DECLASSIFY: c_uint = 0x401;

/// Gets a message about an illegal argument or an internal error, and the data that was set with it.
pub type CallbackFunction = Option<extern "C" fn(message: In<c_char>, data: Out<c_void>)>;

/// Runs SHA-256's compression on the eight words of `state`, for `n_blocks` blocks of 64 bytes.
pub type Sha256CompressionFunction =
    Option<extern "C" fn(state: Out<[u32; 8]>, blocks64: In<u8>, n_blocks: usize)>;

#[derive(Clone, Copy)]
struct Callback {
    /// `None` prints and aborts.
    function: CallbackFunction,
    data: *mut c_void,
}

// SAFETY: the data is only handed back to its owner.
unsafe impl Sync for Callback {}

impl Callback {
    const DEFAULT: Self = Self { function: None, data: ptr::null_mut() };

    fn new(function: CallbackFunction, data: In<c_void>) -> Self {
        Self { function, data: data.as_raw().cast_mut() }
    }

    #[cold]
    fn call(self, kind: &str, message: &str) {
        let message = CStr::from_bytes_with_nul(message.as_bytes()).expect("it ends in a zero");
        let Some(function) = self.function else {
            let line = format!("[libsecp256k1] {kind}: {}\n", message.to_string_lossy());
            let _ = std::io::stderr().write_all(line.as_bytes());
            process::abort();
        };
        // SAFETY: a `c_char` is a byte, and we never touch the data.
        let (message, data) =
            unsafe { (In::to_slice(message.to_bytes_with_nul()).cast(), Out::from_raw(self.data)) };
        function(message, data);
    }
}

/// Holds two callbacks, and the blinding for multiplications by a secret.
///
/// Threads may share one for all calls that take it as const.
pub struct Context {
    state: State,
    /// Zeros unless the state is `Blinded`. An `Option` would leave these bytes uninitialised, and
    /// so copy whatever the stack held into the context.
    blinding: MaybeUninit<SigningContext>,
    illegal: Callback,
    error: Callback,
}

/// As wide as a pointer, so that a context has no padding.
#[derive(Clone, Copy, PartialEq)]
#[repr(usize)]
enum State {
    /// The static context, or a destroyed one.
    Improper,
    Plain,
    Blinded,
}

// Without its `std` feature, rust-secp256k1 has only this much room.
const _: () = assert!(size_of::<Context>() <= 256 && align_of::<Context>() <= 16);

static STATIC: Context = Context::new(State::Improper);

impl Clone for Context {
    fn clone(&self) -> Self {
        let blinding = self.blinding().cloned().map_or(MaybeUninit::zeroed(), MaybeUninit::new);
        Self { blinding, ..*self }
    }
}

impl Context {
    pub(crate) const PLAIN: Self = Self::new(State::Plain);

    const fn new(state: State) -> Self {
        let blinding = MaybeUninit::zeroed();
        Self { state, blinding, illegal: Callback::DEFAULT, error: Callback::DEFAULT }
    }

    fn is_proper(&self) -> bool {
        self.state != State::Improper
    }

    fn blinding(&self) -> Option<&SigningContext> {
        // SAFETY: in this state it holds a value.
        (self.state == State::Blinded).then(|| unsafe { self.blinding.assume_init_ref() })
    }

    /// Wipes the old blinding, which owns nothing but its bytes.
    fn set_blinding(&mut self, new: Option<SigningContext>) {
        self.state = if new.is_some() { State::Blinded } else { State::Plain };
        self.blinding = new.map_or(MaybeUninit::zeroed(), MaybeUninit::new);
        optimization_barrier(&self.blinding);
    }

    /// A new context, if the flags are legal.
    pub(crate) fn with_flags(flags: c_uint) -> Option<Self> {
        let ctx = secp256k1_context_static;
        let kind = flags & SECP256K1_FLAGS_TYPE_MASK;
        require!(ctx, kind == SECP256K1_FLAGS_TYPE_CONTEXT, "Invalid flags");
        let is_plain = flags & SECP256K1_FLAGS_BIT_CONTEXT_DECLASSIFY == 0;
        require!(ctx, is_plain, "Declassify flag requires running with memory checking");
        Some(Self::PLAIN)
    }

    /// Wipes the blinding, and leaves the callbacks to report any further use.
    pub(crate) fn destroy(ctx: Out<Self>) -> Option<()> {
        let is_proper = ctx.input().get()?.is_proper();
        require!(ctx.input(), is_proper, "ctx == NULL || secp256k1_context_is_proper(ctx)");
        Self::change(ctx, |context| {
            context.set_blinding(None);
            context.state = State::Improper;
        })
    }

    /// `ctx` must not be the static context.
    fn change(ctx: Out<Self>, change: impl FnOnce(&mut Self)) -> Option<()> {
        // SAFETY: a call that takes a context without const has it to itself.
        unsafe { ctx.as_raw().as_mut() }.map(change)
    }

    fn set_callback(ctx: Out<Self>, set: impl FnOnce(&mut Self)) -> Option<()> {
        require!(ctx.input(), !ctx.input().is_static(), "ctx != secp256k1_context_static");
        Self::change(ctx, set)
    }
}

impl<'a> In<'a, Context> {
    /// libsecp256k1 reads the context only to report a fault, so some programs pass null.
    fn context(self) -> &'a Context {
        self.get().unwrap_or(&STATIC)
    }

    pub(crate) fn is_static(self) -> bool {
        ptr::eq(self.context(), &STATIC)
    }

    /// Reports an illegal argument unless `is_legal`. The message ends in a zero byte.
    #[inline(always)]
    pub(crate) fn check(self, is_legal: bool, message: &str) -> Option<()> {
        if !is_legal {
            self.context().illegal.call("illegal argument", message);
        }
        is_legal.then_some(())
    }

    /// Reports an internal error. The message ends in a zero byte.
    pub(crate) fn report_error(self, message: &str) {
        self.context().error.call("internal consistency check failed", message);
    }

    /// The context, unless it is static or destroyed.
    pub(crate) fn proper(self) -> Option<&'a Context> {
        require!(self, self.context().is_proper(), "secp256k1_context_is_proper(ctx)");
        Some(self.context())
    }

    /// The right to multiply the generator by a secret, which the static context lacks.
    pub(crate) fn signer(self) -> Option<Signer<'a>> {
        let is_proper = self.context().is_proper();
        require!(self, is_proper, "secp256k1_ecmult_gen_context_is_built(&ctx->ecmult_gen_ctx)");
        Some(Signer(self.context().blinding()))
    }

    /// Moves `value` to the heap. If that is full, it reports an error and gives null.
    pub(crate) fn allocate<T>(self, value: T) -> Out<'static, T> {
        const { assert!(size_of::<T>() > 0) };
        // SAFETY: the size is not zero, and the result is null or has room for a `T`.
        let place = unsafe { Out::from_raw(alloc::alloc(Layout::new::<T>()).cast()) };
        if place.is_null() {
            self.report_error("Out of memory\0");
        }
        place.write(value);
        place
    }
}

/// A context's blinding, if it has been randomised.
#[derive(Clone, Copy)]
pub(crate) struct Signer<'a>(pub(crate) Option<&'a SigningContext>);

impl Signer<'_> {
    pub(crate) fn public_key(self, key: &SecretKey) -> PublicKey {
        self.0.map_or_else(|| key.public_key(), |blinding| blinding.public_key(key))
    }
}

/// A context that needs no creation. It cannot be changed, cloned or destroyed, and is illegal for
/// the functions marked "Needs a created context".
#[unsafe(no_mangle)]
pub static secp256k1_context_static: In<'static, Context> = In::new(&STATIC);

/// Checks that the library can hash on this CPU, and aborts if not. Creating a context does so too.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_selftest() {
    if !sha256(b"abc").starts_with(&0xba7816bf_8f01cfea_414140de_5dae2223_u128.to_be_bytes()) {
        secp256k1_context_static.report_error("self test failed\0");
    }
}

/// Makes a context, with one allocation. Pass SECP256K1_CONTEXT_NONE.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_create(flags: c_uint) -> Out<'static, Context> {
    secp256k1_selftest();
    Context::with_flags(flags).map_or(Out::NULL, |new| secp256k1_context_static.allocate(new))
}

/// Copies a context, with its callbacks and its blinding.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_clone(ctx: In<Context>) -> Out<'static, Context> {
    clone(ctx)
}

pub(crate) fn clone(ctx: In<Context>) -> Out<'static, Context> {
    let mut copy = Out::NULL;
    wiping::<DEEP>(|| ctx.proper().map(|context| copy = ctx.allocate(context.clone())));
    copy
}

/// Wipes and frees what secp256k1_context_create or secp256k1_context_clone made. `ctx` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_destroy(ctx: Out<Context>) {
    if Context::destroy(ctx).is_some() {
        // SAFETY: it came from `allocate`.
        drop(unsafe { Box::from_raw(ctx.as_raw()) });
    }
}

/// Sets what runs on an illegal argument. If it returns, the call fails. NULL restores the default,
/// which prints the message and aborts.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_set_illegal_callback(
    ctx: Out<Context>,
    fun: CallbackFunction,
    data: In<c_void>,
) {
    Context::set_callback(ctx, |context| context.illegal = Callback::new(fun, data));
}

/// The same for internal errors, such as a failure to allocate a context.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_set_error_callback(
    ctx: Out<Context>,
    fun: CallbackFunction,
    data: In<c_void>,
) {
    Context::set_callback(ctx, |context| context.error = Callback::new(fun, data));
}

/// Whether it is right for 1 to 9 blocks, at every alignment.
fn compresses_correctly(compress: extern "C" fn(Out<[u32; 8]>, In<u8>, usize)) -> bool {
    let bytes: [u8; 640] = array::from_fn(|i| (i * i / 7) as u8);
    let mut expected = array::from_fn(|i| i as u32);
    (0..64).all(|start| {
        (1..=9).all(|count| {
            let blocks = &bytes[start..][..64 * count];
            let mut state = expected;
            compress(Out::new(&mut state), In::to_slice(blocks), count);
            sha2::block_api::compress256(&mut expected, blocks.as_chunks().0);
            state == expected
        })
    })
}

/// Tests the function, which may be NULL. A wrong one is illegal. The library then keeps to its own,
/// which uses the CPU's SHA instructions.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_set_sha256_compression(
    ctx: Out<Context>,
    fn_compression: Sha256CompressionFunction,
) {
    status(|| {
        ctx.input().proper()?;
        let is_right = compresses_correctly(fn_compression?);
        require!(ctx.input(), is_right, "secp256k1_selftest_sha256(fn_compression)");
        Some(())
    });
}

/// Mixes 32 random bytes into the blinding, which hardens signing and key creation against power
/// analysis. NULL removes the blinding. No result changes.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_context_randomize(ctx: Out<Context>, seed32: In<[u8; 32]>) -> c_int {
    randomize(ctx, seed32)
}

pub(crate) fn randomize(ctx: Out<Context>, seed32: In<[u8; 32]>) -> c_int {
    wiping::<DEEP>(|| {
        ctx.input().proper()?;
        let new = seed32.get().map(|seed| match ctx.input().context().blinding().cloned() {
            Some(mut blinding) => {
                blinding.seeded_randomize(seed);
                blinding
            }
            None => SigningContext::from_seed(seed),
        });
        Context::change(ctx, |context| context.set_blinding(new))
    })
}

/// BIP-340's tagged hash: SHA256(SHA256(tag) || SHA256(tag) || msg).
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_tagged_sha256(
    ctx: In<Context>,
    hash32: Out<[u8; 32]>,
    tag: In<u8>,
    taglen: usize,
    msg: In<u8>,
    msglen: usize,
) -> c_int {
    status(|| {
        need!(ctx, hash32, tag, msg);
        // SAFETY: these are their lengths.
        hash32.write(unsafe { tagged_sha256(tag.slice(taglen), msg.slice(msglen)) });
        Some(())
    })
}
