//! Schnorr signatures (BIP-340).

use std::ffi::{c_int, c_void};

use koblitz::hazmat::schnorr::{even_secret, nonce_hash, sign_with_nonce};
use koblitz::schnorr::Signature;
use koblitz::zeroize::Zeroizing;
use koblitz::{Scalar, SecretKey};

use crate::context::Context;
use crate::extrakeys::{Keypair, XonlyPubkey};
use crate::keys::key_one;
use crate::layout::Fields;
use crate::pointer::{In, Out, ensure, need, require, status};
use crate::stack::{DEEP, wiping};

const ALGORITHM: &[u8] = b"BIP0340/nonce";

/// Writes a nonce, and returns 1; or returns 0 to fail the signing. `key32` is the secret key of
/// `xonly_pk32`. Signing passes "BIP0340/nonce" for `algo`.
pub type NonceFunctionHardened = Option<
    extern "C" fn(
        nonce32: Out<[u8; 32]>,
        msg: In<u8>,
        msglen: usize,
        key32: In<[u8; 32]>,
        xonly_pk32: In<[u8; 32]>,
        algo: In<u8>,
        algolen: usize,
        data: Out<c_void>,
    ) -> c_int,
>;

/// The options of secp256k1_schnorrsig_sign_custom. Start from SECP256K1_SCHNORRSIG_EXTRAPARAMS_INIT.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SchnorrsigExtraparams<'a> {
    pub magic: [u8; 4],
    /// NULL for secp256k1_nonce_function_bip340.
    pub noncefp: NonceFunctionHardened,
    /// The nonce function's data.
    pub ndata: Out<'a, c_void>,
}

pub const SECP256K1_SCHNORRSIG_EXTRAPARAMS_MAGIC: [u8; 4] = [0xda, 0x6f, 0xb3, 0x8c];

extern "C" fn bip340(
    nonce32: Out<[u8; 32]>,
    msg: In<u8>,
    msglen: usize,
    key32: In<[u8; 32]>,
    xonly_pk32: In<[u8; 32]>,
    algo: In<u8>,
    algolen: usize,
    data: Out<c_void>,
) -> c_int {
    status(|| {
        ensure(!algo.is_null())?;
        // SAFETY: these are their lengths, and this function's data is 32 bytes.
        let (message, tag, aux_rand) =
            unsafe { (msg.slice(msglen), algo.slice(algolen), data.input().cast().get()) };
        let tag = Some(tag).filter(|&tag| tag != ALGORITHM);
        let aux_rand = aux_rand.unwrap_or(&[0; 32]);
        nonce32.write(*nonce_hash(tag, key32.get()?, xonly_pk32.get()?, message, aux_rand));
        Some(())
    })
}

/// BIP-340's nonce, with `algo` as its tag. Its data is 32 random bytes, or NULL for zeros.
#[unsafe(no_mangle)]
pub static secp256k1_nonce_function_bip340: NonceFunctionHardened = Some(bip340);

/// The nonce function runs even for an illegal key pair.
fn sign(
    ctx: In<Context>,
    sig64: Out<[u8; 64]>,
    msg: In<u8>,
    msglen: usize,
    keypair: In<Keypair>,
    noncefp: NonceFunctionHardened,
    ndata: Out<c_void>,
) -> Option<()> {
    let signer = ctx.signer()?;
    need!(ctx, sig64);
    require!(ctx, !msg.is_null() || msglen == 0, "msg != NULL || msglen == 0");
    need!(ctx, keypair);
    let pair = keypair.get()?.load(ctx);
    let is_legal = pair.is_some();
    let pair = pair.unwrap_or_else(|| key_one().keypair());

    let secret = Zeroizing::new(even_secret(&pair).to_secret_bytes());
    let public = pair.x_only_public_key().0.to_byte_array();
    let mut nonce = Zeroizing::new([0; 32]);
    let is_drawn = noncefp.unwrap_or(bip340)(
        Out::new(&mut nonce),
        msg,
        msglen,
        In::new(&secret),
        In::new(&public),
        In::to_slice(ALGORITHM),
        ALGORITHM.len(),
        ndata,
    ) != 0;

    let nonce = SecretKey::try_from(Scalar::from_be_bytes_reduced(*nonce)).ok();
    let signature = nonce.filter(|_| is_legal && is_drawn).map(|nonce| {
        // SAFETY: this is its length.
        sign_with_nonce(signer.0, unsafe { msg.slice(msglen) }, &pair, &nonce)
    });
    sig64.write(signature.map_or([0; 64], Signature::to_byte_array));
    signature.map(drop)
}

/// Signs 32 bytes. `aux_rand32` should be fresh randomness, and may be NULL for zeros. The signature
/// is not verified. Needs a created context.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_schnorrsig_sign32(
    ctx: In<Context>,
    sig64: Out<[u8; 64]>,
    msg32: In<u8>,
    keypair: In<Keypair>,
    aux_rand32: In<[u8; 32]>,
) -> c_int {
    // SAFETY: the default nonce function only reads its data.
    let data = unsafe { Out::from_raw(aux_rand32.as_raw().cast_mut().cast()) };
    wiping::<DEEP>(|| sign(ctx, sig64, msg32, 32, keypair, None, data))
}

/// An older name of secp256k1_schnorrsig_sign32.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_schnorrsig_sign(
    ctx: In<Context>,
    sig64: Out<[u8; 64]>,
    msg32: In<u8>,
    keypair: In<Keypair>,
    aux_rand32: In<[u8; 32]>,
) -> c_int {
    secp256k1_schnorrsig_sign32(ctx, sig64, msg32, keypair, aux_rand32)
}

/// Signs a message of any length; an empty one may be NULL, and so may `extraparams`. Fails if the
/// nonce function does. Needs a created context.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_schnorrsig_sign_custom(
    ctx: In<Context>,
    sig64: Out<[u8; 64]>,
    msg: In<u8>,
    msglen: usize,
    keypair: In<Keypair>,
    extraparams: Out<SchnorrsigExtraparams>,
) -> c_int {
    wiping::<DEEP>(|| {
        let Some(options) = extraparams.input().read() else {
            return sign(ctx, sig64, msg, msglen, keypair, None, Out::NULL);
        };
        require!(
            ctx,
            options.magic == SECP256K1_SCHNORRSIG_EXTRAPARAMS_MAGIC,
            "secp256k1_memcmp_var(extraparams->magic, schnorrsig_extraparams_magic, ",
            "sizeof(extraparams->magic)) == 0"
        );
        sign(ctx, sig64, msg, msglen, keypair, options.noncefp, options.ndata)
    })
}

/// Whether r is below the field's size, and s below the group's order.
fn is_in_range(signature: &[u8; 64]) -> bool {
    const FIELD_SIZE: (u128, u128) = (u128::MAX, u128::MAX - 0x1_0000_03d0);
    let mut fields = Fields(signature);
    let r = (u128::from_be_bytes(*fields.bytes()), u128::from_be_bytes(*fields.bytes()));
    r < FIELD_SIZE && Scalar::from_be_bytes(*fields.bytes()).is_ok()
}

/// Verifies a signature of a message of any length. An empty one may be NULL.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_schnorrsig_verify(
    ctx: In<Context>,
    sig64: In<[u8; 64]>,
    msg: In<u8>,
    msglen: usize,
    pubkey: In<XonlyPubkey>,
) -> c_int {
    status(|| {
        need!(ctx, sig64);
        require!(ctx, !msg.is_null() || msglen == 0, "msg != NULL || msglen == 0");
        need!(ctx, pubkey);
        // Such a signature fails before an illegal key can abort the program.
        ensure(is_in_range(sig64.get()?))?;
        let key = pubkey.get()?.load(ctx)?;
        // SAFETY: this is its length.
        Signature::from_byte_array(sig64.read()?).verify(unsafe { msg.slice(msglen) }, &key).ok()
    })
}
