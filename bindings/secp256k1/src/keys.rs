//! Secret and public keys.

use std::ffi::{c_int, c_uint};

use koblitz::hazmat::keys::{from_coordinates_unchecked, is_on_curve, sum_vartime, to_coordinates};
use koblitz::{Error, PublicKey, Scalar, SecretKey};

use crate::context::{
    Context, SECP256K1_FLAGS_BIT_COMPRESSION, SECP256K1_FLAGS_TYPE_COMPRESSION,
    SECP256K1_FLAGS_TYPE_MASK,
};
use crate::pointer::{In, Out, ensure, need, need_each, require, status};
use crate::stack::{DEEP, SHALLOW, TINY, wiping};

/// The flags for secp256k1_ec_pubkey_serialize.
pub const SECP256K1_EC_COMPRESSED: c_uint = 0x102;
pub const SECP256K1_EC_UNCOMPRESSED: c_uint = 0x002;

/// The first byte of a serialised public key.
pub const SECP256K1_TAG_PUBKEY_EVEN: u8 = 0x02;
pub const SECP256K1_TAG_PUBKEY_ODD: u8 = 0x03;
pub const SECP256K1_TAG_PUBKEY_UNCOMPRESSED: u8 = 0x04;
pub const SECP256K1_TAG_PUBKEY_HYBRID_EVEN: u8 = 0x06;
pub const SECP256K1_TAG_PUBKEY_HYBRID_ODD: u8 = 0x07;

/// A parsed public key. Failed calls leave one of all zeros, and using that is illegal.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pubkey {
    pub data: [u8; 64],
}

impl Pubkey {
    #[inline]
    pub(crate) fn new(key: PublicKey) -> Self {
        Self { data: to_coordinates(&key) }
    }

    #[inline]
    pub(crate) fn load(&self, ctx: In<Context>) -> Option<PublicKey> {
        require!(ctx, self.data[..32] != [0; 32], "!secp256k1_fe_is_zero(&ge->x)");
        Some(from_coordinates_unchecked(&self.data))
    }

    /// For a point that a secret will multiply. One off the curve would give the secret away.
    pub(crate) fn load_checked(&self, ctx: In<Context>) -> Option<PublicKey> {
        self.load(ctx).filter(is_on_curve)
    }
}

#[inline]
pub(crate) fn secret_key(bytes: In<[u8; 32]>) -> Option<SecretKey> {
    SecretKey::try_from(scalar(bytes)?).ok()
}

/// What callbacks see in place of an invalid key.
pub(crate) fn key_one() -> SecretKey {
    SecretKey::try_from(Scalar::ONE).expect("it is not zero")
}

#[inline]
pub(crate) fn scalar(bytes: In<[u8; 32]>) -> Option<Scalar> {
    Scalar::from_be_bytes(bytes.read()?).ok()
}

/// The difference of the first bytes that differ.
pub(crate) fn compare(first: &[u8], second: &[u8]) -> c_int {
    let mut differences = first.iter().zip(second).map(|(&a, &b)| c_int::from(a) - c_int::from(b));
    differences.find(|&difference| difference != 0).unwrap_or(0)
}

/// The compressed form, or zeros for an illegal key.
pub(crate) fn sort_key(ctx: In<Context>, pubkey: In<Pubkey>) -> [u8; 33] {
    let compressed = || {
        need!(ctx, pubkey);
        Some(pubkey.get()?.load(ctx)?.serialize())
    };
    compressed().unwrap_or([0; 33])
}

/// Parses a compressed (33 bytes), uncompressed or hybrid (65 bytes) key.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_parse(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    input: In<u8>,
    inputlen: usize,
) -> c_int {
    status(|| {
        need!(ctx, pubkey);
        pubkey.clear();
        need!(ctx, input);
        // SAFETY: this is its length.
        let key = PublicKey::from_slice(unsafe { input.slice(inputlen) }).ok()?;
        pubkey.write(Pubkey::new(key));
        Some(())
    })
}

/// Writes 33 bytes for SECP256K1_EC_COMPRESSED, or 65 for SECP256K1_EC_UNCOMPRESSED. `outputlen`
/// gives the room, and gets the length. Too little room is illegal.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_serialize(
    ctx: In<Context>,
    output: Out<u8>,
    outputlen: Out<usize>,
    pubkey: In<Pubkey>,
    flags: c_uint,
) -> c_int {
    status(|| {
        need!(ctx, outputlen);
        let room = outputlen.input().read()?;
        let is_compressed = flags & SECP256K1_FLAGS_BIT_COMPRESSION != 0;
        let len = if is_compressed { 33 } else { 65 };
        require!(
            ctx,
            room >= len,
            "*outputlen >= ((flags & SECP256K1_FLAGS_BIT_COMPRESSION) ? 33u : 65u)"
        );
        outputlen.write(0);
        need!(ctx, output);
        let load = || {
            need!(ctx, pubkey);
            require!(
                ctx,
                flags & SECP256K1_FLAGS_TYPE_MASK == SECP256K1_FLAGS_TYPE_COMPRESSION,
                "(flags & SECP256K1_FLAGS_TYPE_MASK) == SECP256K1_FLAGS_TYPE_COMPRESSION"
            );
            pubkey.get()?.load(ctx)
        };
        let key = load();
        // SAFETY: it has `room` bytes, which is at least `len`.
        unsafe {
            if key.is_none() || room > len {
                output.as_raw().write_bytes(0, room);
            }
            if is_compressed {
                output.cast().write(key?.serialize());
            } else {
                output.cast().write(key?.serialize_uncompressed());
            }
        }
        outputlen.write(len);
        Some(())
    })
}

/// Compares two keys by their compressed form. The result is below, at or above 0.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_cmp(
    ctx: In<Context>,
    pubkey1: In<Pubkey>,
    pubkey2: In<Pubkey>,
) -> c_int {
    compare(&sort_key(ctx, pubkey1), &sort_key(ctx, pubkey2))
}

/// Sorts the pointers in the order of secp256k1_ec_pubkey_cmp.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_sort(
    ctx: In<Context>,
    pubkeys: Out<In<Pubkey>>,
    n_pubkeys: usize,
) -> c_int {
    status(|| {
        need!(ctx, pubkeys);
        // SAFETY: this is its length.
        let pubkeys = unsafe { pubkeys.slice(n_pubkeys) };
        need_each!(ctx, pubkeys);
        pubkeys.sort_unstable_by_key(|&pubkey| sort_key(ctx, pubkey));
        Some(())
    })
}

/// Whether the big-endian number lies between 1 and the group's order minus 1.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_seckey_verify(ctx: In<Context>, seckey: In<[u8; 32]>) -> c_int {
    status(|| {
        need!(ctx, seckey);
        secret_key(seckey).map(drop)
    })
}

/// Computes a public key. Fails for an invalid secret key. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_create(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    seckey: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, pubkey);
        pubkey.clear();
        let signer = ctx.signer()?;
        need!(ctx, seckey);
        pubkey.write(Pubkey::new(signer.public_key(&secret_key(seckey)?)));
        Some(())
    })
}

/// Replaces a secret key, with zeros if it is invalid or `change` fails.
#[inline(always)]
pub(crate) fn change_secret(
    seckey: Out<[u8; 32]>,
    change: impl FnOnce(&SecretKey) -> Option<SecretKey>,
) -> Option<()> {
    let Some(changed) = secret_key(seckey.input()).and_then(|key| change(&key)) else {
        seckey.clear();
        return None;
    };
    seckey.write(changed.to_secret_bytes());
    Some(())
}

#[inline(always)]
fn tweak_secret(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    tweak32: In<[u8; 32]>,
    apply: impl FnOnce(&SecretKey, &Scalar) -> Result<SecretKey, Error>,
) -> c_int {
    wiping::<SHALLOW>(|| {
        need!(ctx, seckey, tweak32);
        change_secret(seckey, |key| apply(key, &scalar(tweak32)?).ok())
    })
}

/// Replaces a public key, with zeros if `change` fails.
#[inline(always)]
fn change_public(
    pubkey: Out<Pubkey>,
    change: impl FnOnce(Pubkey) -> Option<PublicKey>,
) -> Option<()> {
    let changed = change(pubkey.input().read()?);
    pubkey.clear();
    changed.map(|key| pubkey.write(Pubkey::new(key)))
}

/// Negates a secret key. An invalid one fails, and becomes zeros.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_seckey_negate(ctx: In<Context>, seckey: Out<[u8; 32]>) -> c_int {
    wiping::<TINY>(|| {
        need!(ctx, seckey);
        change_secret(seckey, |key| Some(key.negate()))
    })
}

/// Adds a tweak to a secret key. If the key or the sum is invalid, or the tweak is not below the
/// group's order, it fails and the key becomes zeros.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_seckey_tweak_add(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    tweak_secret(ctx, seckey, tweak32, SecretKey::add_tweak)
}

/// Multiplies a secret key by a tweak. It fails as secp256k1_ec_seckey_tweak_add does.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_seckey_tweak_mul(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    tweak_secret(ctx, seckey, tweak32, SecretKey::mul_tweak)
}

/// Negates a public key.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_negate(ctx: In<Context>, pubkey: Out<Pubkey>) -> c_int {
    status(|| {
        need!(ctx, pubkey);
        change_public(pubkey, |key| Some(key.load(ctx)?.negate()))
    })
}

/// Adds a public tweak times the generator. If the sum is infinity, or the tweak is not below the
/// group's order, it fails and the key becomes zeros.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_tweak_add(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, pubkey, tweak32);
        change_public(pubkey, |key| key.load(ctx)?.add_exp_tweak(&scalar(tweak32)?).ok())
    })
}

/// Multiplies a public key by a tweak, in constant time. If the tweak is no valid secret key, it
/// fails and the key becomes zeros.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_tweak_mul(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, pubkey, tweak32);
        change_public(pubkey, |key| {
            let tweak = scalar(tweak32)?;
            key.load_checked(ctx)?.mul_tweak(&tweak).ok()
        })
    })
}

/// Sums `n` keys, at least one, into `pubnonce`. Fails if the sum is infinity. The time taken
/// depends on the keys.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ec_pubkey_combine(
    ctx: In<Context>,
    pubnonce: Out<Pubkey>,
    pubnonces: In<In<Pubkey>>,
    n: usize,
) -> c_int {
    status(|| {
        need!(ctx, pubnonce);
        pubnonce.clear();
        require!(ctx, n >= 1, "n >= 1");
        need!(ctx, pubnonces);
        // SAFETY: this is its length.
        let pubnonces = unsafe { pubnonces.slice(n) };
        need_each!(ctx, pubnonces);
        let mut loaded = 0;
        let keys = pubnonces.iter().filter_map(|key| key.get()?.load(ctx));
        let sum = sum_vartime(keys.inspect(|_| loaded += 1));
        ensure(loaded == n)?;
        pubnonce.write(Pubkey::new(sum?));
        Some(())
    })
}
