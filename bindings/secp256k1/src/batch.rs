//! Batch calls, which libsecp256k1 lacks.
//!
//! Each returns 1 if every item passes. `results` may be NULL; otherwise it gets one byte for each
//! item, which is exactly what the single call returns, whatever the other items hold. The zeroed key
//! of a failed parse is not illegal here: it fails its item. An empty array or input may be NULL, and
//! no output may overlap an input. Give each thread its own batch, of a
//! thousand items or more. The calls allocate, and abort if memory runs out.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use koblitz::batch::{self, TaprootCommitment};
use koblitz::ecdsa::{self, HighS};
use koblitz::hazmat::keys::{from_coordinates_unchecked, is_on_curve, x_only_unchecked};
use koblitz::{
    Backend, Error, Message, Parity, PublicKey, Scalar, XOnlyPublicKey, hazmat, schnorr,
};

use crate::context::Context;
use crate::ecdsa::{EcdsaSignature, secp256k1_ecdsa_verify};
use crate::extrakeys::{XonlyPubkey, secp256k1_xonly_pubkey_tweak_add_check};
use crate::keys::Pubkey;
use crate::pointer::{In, Out, ensure, require, status};
use crate::schnorrsig::secp256k1_schnorrsig_verify;

/// The arguments of secp256k1_ecdsa_verify.
#[repr(C)]
pub struct KoblitzEcdsaItem {
    pub sig: EcdsaSignature,
    pub msghash32: [u8; 32],
    pub pubkey: Pubkey,
}

/// The arguments of secp256k1_schnorrsig_verify.
#[repr(C)]
pub struct KoblitzSchnorrsigItem<'a> {
    pub sig64: [u8; 64],
    pub msg: In<'a, u8>,
    pub msglen: usize,
    pub pubkey: XonlyPubkey,
}

/// The arguments of secp256k1_xonly_pubkey_tweak_add_check: a taproot commitment.
#[repr(C)]
pub struct KoblitzTweakItem {
    pub tweaked_pubkey32: [u8; 32],
    pub tweaked_pk_parity: c_int,
    pub internal_pubkey: XonlyPubkey,
    pub tweak32: [u8; 32],
}

trait Item {
    type Loaded;

    /// `None` for an item that the core's types cannot hold. The single call then decides.
    fn load(&self) -> Option<Self::Loaded>;

    fn key(&self) -> &[u8; 64];

    fn verify_alone(&self, ctx: In<Context>) -> c_int;
}

/// A point off the curve could spoil the other items.
fn point(bytes: &[u8; 64]) -> Option<PublicKey> {
    Some(from_coordinates_unchecked(bytes)).filter(is_on_curve)
}

fn even_point(key: &XonlyPubkey) -> Option<XOnlyPublicKey> {
    point(&key.data).filter(|point| point.serialize()[0] == 2).map(x_only_unchecked)
}

impl Item for KoblitzEcdsaItem {
    type Loaded = (ecdsa::Signature, Message, PublicKey);

    fn load(&self) -> Option<Self::Loaded> {
        Some((self.sig.load()?, Message::from_digest(self.msghash32), point(&self.pubkey.data)?))
    }

    fn key(&self) -> &[u8; 64] {
        &self.pubkey.data
    }

    fn verify_alone(&self, ctx: In<Context>) -> c_int {
        let Self { sig, msghash32, pubkey } = self;
        secp256k1_ecdsa_verify(ctx, In::new(sig), In::new(msghash32), In::new(pubkey))
    }
}

impl<'a> Item for KoblitzSchnorrsigItem<'a> {
    type Loaded = (schnorr::Signature, &'a [u8], XOnlyPublicKey);

    fn load(&self) -> Option<Self::Loaded> {
        ensure(!self.msg.is_null() || self.msglen == 0)?;
        // SAFETY: this is its length.
        let message = unsafe { self.msg.slice(self.msglen) };
        Some((schnorr::Signature::from_byte_array(self.sig64), message, even_point(&self.pubkey)?))
    }

    fn key(&self) -> &[u8; 64] {
        &self.pubkey.data
    }

    fn verify_alone(&self, ctx: In<Context>) -> c_int {
        let Self { sig64, msg, msglen, pubkey } = self;
        secp256k1_schnorrsig_verify(ctx, In::new(sig64), *msg, *msglen, In::new(pubkey))
    }
}

impl Item for KoblitzTweakItem {
    type Loaded = TaprootCommitment;

    fn load(&self) -> Option<Self::Loaded> {
        Some(TaprootCommitment::new(
            even_point(&self.internal_pubkey)?,
            Scalar::from_be_bytes(self.tweak32).ok()?,
            self.tweaked_pubkey32,
            Parity::from_u8(self.tweaked_pk_parity.try_into().ok()?).ok()?,
        ))
    }

    fn key(&self) -> &[u8; 64] {
        &self.internal_pubkey.data
    }

    fn verify_alone(&self, ctx: In<Context>) -> c_int {
        secp256k1_xonly_pubkey_tweak_add_check(
            ctx,
            In::new(&self.tweaked_pubkey32),
            self.tweaked_pk_parity,
            In::new(&self.internal_pubkey),
            In::new(&self.tweak32),
        )
    }
}

/// Every batch gets its back end here, so none can tune the allocator.
fn backend() -> Backend {
    hazmat::leave_allocator_alone();
    Backend::best()
}

/// The array as a slice, or an illegal argument if it is null but not empty.
macro_rules! array {
    ($ctx:expr, $array:ident, $len:ident) => {{
        let is_legal = !$array.is_null() || $len == 0;
        require!($ctx, is_legal, stringify!($array), " != NULL || ", stringify!($len), " == 0");
        // SAFETY: this is its length.
        unsafe { $array.slice($len) }
    }};
}

/// Zeroes an output array, which is what an illegal argument leaves.
fn clear_all<T>(array: Out<T>, n: usize) {
    // SAFETY: it has room for `n` elements.
    (0..n).for_each(|i| unsafe { array.at(i) }.clear());
}

/// The items that go to the core, and for each of the others its verdict.
fn sort_out<T: Item>(ctx: In<Context>, items: &[T]) -> (Vec<T::Loaded>, Vec<Option<bool>>) {
    let mut loaded = Vec::with_capacity(items.len());
    let verdict = |item: &T| match item.load() {
        Some(item) => {
            loaded.push(item);
            None
        }
        None => Some(item.key()[..32] != [0; 32] && item.verify_alone(ctx) == 1),
    };
    let verdicts = items.iter().map(verdict).collect();
    (loaded, verdicts)
}

fn verify_each<T: Item>(
    ctx: In<Context>,
    results: Out<u8>,
    items: In<T>,
    n: usize,
    verify: impl FnOnce(Backend, &[T::Loaded]) -> Vec<Result<(), Error>>,
) -> c_int {
    status(|| {
        clear_all(results, n);
        let (loaded, verdicts) = sort_out(ctx, array!(ctx, items, n));
        let mut batched = verify(backend(), &loaded).into_iter();
        let mut all = true;
        for (i, verdict) in verdicts.into_iter().enumerate() {
            let is_valid = verdict.unwrap_or_else(|| batched.next() == Some(Ok(())));
            // SAFETY: it has room for `n` results.
            unsafe { results.at(i) }.write(is_valid.into());
            all &= is_valid;
        }
        ensure(all)
    })
}

/// Writes the keys that parsed, and zeros for the others.
fn store_each<T>(
    results: Out<u8>,
    pubkeys: Out<T>,
    parsed: impl Iterator<Item = Option<T>>,
) -> Option<()> {
    let mut all = true;
    for (i, key) in parsed.enumerate() {
        // SAFETY: both have room for each input.
        let (result, pubkey) = unsafe { (results.at(i), pubkeys.at(i)) };
        result.write(key.is_some().into());
        all &= key.is_some();
        key.map_or_else(|| pubkey.clear(), |key| pubkey.write(key));
    }
    ensure(all)
}

/// The back end that batches use on this CPU, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_backend() -> In<'static, c_char> {
    static NAME: LazyLock<CString> =
        LazyLock::new(|| CString::new(Backend::best().name()).unwrap_or_default());
    // SAFETY: a `c_char` is a byte.
    unsafe { In::to_slice(NAME.as_bytes_with_nul()).cast() }
}

/// secp256k1_ec_pubkey_parse for `n` inputs, each with its length.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_ec_pubkey_parse_batch(
    ctx: In<Context>,
    results: Out<u8>,
    pubkeys: Out<Pubkey>,
    inputs: In<In<u8>>,
    inputlens: In<usize>,
    n: usize,
) -> c_int {
    status(|| {
        clear_all(results, n);
        clear_all(pubkeys, n);
        require!(ctx, !pubkeys.is_null() || n == 0, "pubkeys != NULL || n == 0");
        let inputs = array!(ctx, inputs, n);
        let inputs = inputs.iter().zip(array!(ctx, inputlens, n));
        let is_legal = inputs.clone().all(|(input, &len)| !input.is_null() || len == 0);
        require!(ctx, is_legal, "inputs[i] != NULL || inputlens[i] == 0");
        let encodings: Vec<_> = inputs
            // SAFETY: this is its length.
            .map(|(input, &len)| unsafe { input.slice(len) })
            .collect();
        let parsed = batch::parse_public_keys(backend(), &encodings).into_iter();
        store_each(results, pubkeys, parsed.map(|key| key.ok().map(Pubkey::new)))
    })
}

/// secp256k1_xonly_pubkey_parse for `n` inputs of 32 bytes, end to end.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_xonly_pubkey_parse_batch(
    ctx: In<Context>,
    results: Out<u8>,
    pubkeys: Out<XonlyPubkey>,
    inputs32: In<[u8; 32]>,
    n: usize,
) -> c_int {
    status(|| {
        clear_all(results, n);
        clear_all(pubkeys, n);
        require!(ctx, !pubkeys.is_null() || n == 0, "pubkeys != NULL || n == 0");
        let parsed = batch::parse_x_only_public_keys(backend(), array!(ctx, inputs32, n));
        store_each(results, pubkeys, parsed.into_iter().map(|key| key.ok().map(XonlyPubkey::new)))
    })
}

/// secp256k1_ecdsa_verify for `n` items. So a high s is refused, unless you normalise it first.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_ecdsa_verify_batch(
    ctx: In<Context>,
    results: Out<u8>,
    items: In<KoblitzEcdsaItem>,
    n: usize,
) -> c_int {
    verify_each(ctx, results, items, n, |backend, items| {
        batch::verify_ecdsa(backend, items, HighS::Reject)
    })
}

/// secp256k1_schnorrsig_verify for `n` items.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_schnorrsig_verify_batch(
    ctx: In<Context>,
    results: Out<u8>,
    items: In<KoblitzSchnorrsigItem>,
    n: usize,
) -> c_int {
    verify_each(ctx, results, items, n, batch::verify_schnorr)
}

/// secp256k1_xonly_pubkey_tweak_add_check for `n` items.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_tweak_add_check_batch(
    ctx: In<Context>,
    results: Out<u8>,
    items: In<KoblitzTweakItem>,
    n: usize,
) -> c_int {
    verify_each(ctx, results, items, n, batch::verify_commitments)
}

/// One verdict for Schnorr signatures and taproot commitments, and the fastest way to check
/// signatures.
///
/// It never refuses valid items. It checks a random combination, whose coefficients are hashed from
/// all items, so it always gives the same answer. A bad batch that passes takes about 2^128 attempts
/// to find.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_koblitz_verify_all(
    ctx: In<Context>,
    sigs: In<KoblitzSchnorrsigItem>,
    n_sigs: usize,
    tweaks: In<KoblitzTweakItem>,
    n_tweaks: usize,
) -> c_int {
    status(|| {
        let (sigs, sig_verdicts) = sort_out(ctx, array!(ctx, sigs, n_sigs));
        let (tweaks, tweak_verdicts) = sort_out(ctx, array!(ctx, tweaks, n_tweaks));
        ensure(!sig_verdicts.contains(&Some(false)) && !tweak_verdicts.contains(&Some(false)))?;
        batch::verify_all(backend(), &sigs, &tweaks).ok()
    })
}
