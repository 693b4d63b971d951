//! X-only public keys (BIP-340), and key pairs.

use std::ffi::c_int;

use koblitz::hazmat::keys::{keypair_unchecked, to_coordinates, x_only_unchecked};
use koblitz::hazmat::schnorr::even_secret;
use koblitz::{Parity, PublicKey, SecretKey, XOnlyPublicKey};

use crate::context::Context;
use crate::keys::{Pubkey, compare, scalar, secret_key};
use crate::layout::{Fields, concat};
use crate::pointer::{In, Out, ensure, need, require, status};
use crate::stack::{DEEP, SHALLOW, wiping};

/// A parsed public key with an even y.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct XonlyPubkey {
    pub data: [u8; 64],
}

impl XonlyPubkey {
    pub(crate) fn new(key: XOnlyPublicKey) -> Self {
        Self { data: to_coordinates(&key.public_key(Parity::Even)) }
    }

    pub(crate) fn load_point(&self, ctx: In<Context>) -> Option<PublicKey> {
        Pubkey { data: self.data }.load(ctx)
    }

    pub(crate) fn load(&self, ctx: In<Context>) -> Option<XOnlyPublicKey> {
        self.load_point(ctx).map(x_only_unchecked)
    }
}

/// A secret key with its public key. Wipe it after use.
#[repr(C)]
pub struct Keypair {
    pub data: [u8; 96],
}

impl Keypair {
    fn new(secret: &SecretKey, public: PublicKey) -> Self {
        Self { data: concat(&[&secret.to_secret_bytes(), &to_coordinates(&public)]) }
    }

    pub(crate) fn halves(&self) -> (&[u8; 32], Pubkey) {
        let mut fields = Fields(&self.data);
        (fields.bytes(), Pubkey { data: *fields.bytes() })
    }

    pub(crate) fn load(&self, ctx: In<Context>) -> Option<koblitz::Keypair> {
        let (secret, public) = self.halves();
        let public = public.load(ctx)?;
        let secret = secret_key(In::new(secret));
        require!(ctx, secret.is_some(), "ret");
        Some(keypair_unchecked(secret?, public))
    }
}

fn store_x_only(out: Out<XonlyPubkey>, parity_out: Out<c_int>, key: PublicKey) {
    let (key, parity) = key.x_only_public_key();
    parity_out.write(parity.to_u8().into());
    out.write(XonlyPubkey::new(key));
}

/// Parses a big-endian x. Fails unless it is on the curve.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_parse(
    ctx: In<Context>,
    pubkey: Out<XonlyPubkey>,
    input32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, pubkey);
        pubkey.clear();
        need!(ctx, input32);
        pubkey.write(XonlyPubkey::new(XOnlyPublicKey::from_byte_array(input32.read()?).ok()?));
        Some(())
    })
}

/// Writes the big-endian x.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_serialize(
    ctx: In<Context>,
    output32: Out<[u8; 32]>,
    pubkey: In<XonlyPubkey>,
) -> c_int {
    status(|| {
        need!(ctx, output32);
        output32.clear();
        need!(ctx, pubkey);
        output32.write(pubkey.get()?.load(ctx)?.to_byte_array());
        Some(())
    })
}

/// Compares two keys by their x. The result is below, at or above 0.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_cmp(
    ctx: In<Context>,
    pk1: In<XonlyPubkey>,
    pk2: In<XonlyPubkey>,
) -> c_int {
    let x = |key| {
        let mut x = [0; 32];
        secp256k1_xonly_pubkey_serialize(ctx, Out::new(&mut x), key);
        x
    };
    compare(&x(pk1), &x(pk2))
}

/// Drops a key's parity. `pk_parity` may be NULL, and gets 1 if y was odd.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_from_pubkey(
    ctx: In<Context>,
    xonly_pubkey: Out<XonlyPubkey>,
    pk_parity: Out<c_int>,
    pubkey: In<Pubkey>,
) -> c_int {
    status(|| {
        need!(ctx, xonly_pubkey, pubkey);
        store_x_only(xonly_pubkey, pk_parity, pubkey.get()?.load(ctx)?);
        Some(())
    })
}

/// Adds a public tweak times the generator. Fails if the sum is infinity, or the tweak is not below
/// the group's order.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_tweak_add(
    ctx: In<Context>,
    output_pubkey: Out<Pubkey>,
    internal_pubkey: In<XonlyPubkey>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, output_pubkey);
        output_pubkey.clear();
        need!(ctx, internal_pubkey, tweak32);
        let key = internal_pubkey.get()?.load_point(ctx)?;
        output_pubkey.write(Pubkey::new(key.add_exp_tweak(&scalar(tweak32)?).ok()?));
        Some(())
    })
}

/// Whether secp256k1_xonly_pubkey_tweak_add gives this x and this parity, 0 or 1.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_xonly_pubkey_tweak_add_check(
    ctx: In<Context>,
    tweaked_pubkey32: In<[u8; 32]>,
    tweaked_pk_parity: c_int,
    internal_pubkey: In<XonlyPubkey>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, internal_pubkey, tweaked_pubkey32, tweak32);
        let key = internal_pubkey.get()?.load(ctx)?;
        let (sum, parity) = key.add_tweak(&scalar(tweak32)?).ok()?;
        ensure(sum.to_byte_array() == tweaked_pubkey32.read()?)?;
        ensure(c_int::from(parity.to_u8()) == tweaked_pk_parity)
    })
}

/// Makes a key pair. Fails for an invalid secret key. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_keypair_create(
    ctx: In<Context>,
    keypair: Out<Keypair>,
    seckey32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, keypair);
        keypair.clear();
        let signer = ctx.signer()?;
        need!(ctx, seckey32);
        let key = secret_key(seckey32)?;
        keypair.write(Keypair::new(&key, signer.public_key(&key)));
        Some(())
    })
}

/// Writes the secret half.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_keypair_sec(
    ctx: In<Context>,
    seckey: Out<[u8; 32]>,
    keypair: In<Keypair>,
) -> c_int {
    wiping::<SHALLOW>(|| {
        need!(ctx, seckey);
        seckey.clear();
        need!(ctx, keypair);
        seckey.write(*keypair.get()?.halves().0);
        Some(())
    })
}

/// Writes the public half.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_keypair_pub(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    keypair: In<Keypair>,
) -> c_int {
    status(|| {
        need!(ctx, pubkey);
        pubkey.clear();
        need!(ctx, keypair);
        pubkey.write(keypair.get()?.halves().1);
        Some(())
    })
}

/// As secp256k1_xonly_pubkey_from_pubkey, for the public half.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_keypair_xonly_pub(
    ctx: In<Context>,
    pubkey: Out<XonlyPubkey>,
    pk_parity: Out<c_int>,
    keypair: In<Keypair>,
) -> c_int {
    status(|| {
        need!(ctx, pubkey);
        pubkey.clear();
        need!(ctx, keypair);
        store_x_only(pubkey, pk_parity, keypair.get()?.halves().1.load(ctx)?);
        Some(())
    })
}

/// Makes the pair sign for the key that secp256k1_xonly_pubkey_tweak_add gives. The tweak is public.
/// On failure the pair becomes zeros.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_keypair_xonly_tweak_add(
    ctx: In<Context>,
    keypair: Out<Keypair>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, keypair, tweak32);
        let pair = keypair.input().get()?.load(ctx);
        keypair.clear();
        let pair = pair?;
        let tweak = scalar(tweak32)?;
        let secret = even_secret(&pair).add_tweak(&tweak).ok()?;
        let public = pair.x_only_public_key().0.public_key(Parity::Even);
        keypair.write(Keypair::new(&secret, public.add_exp_tweak(&tweak).ok()?));
        Some(())
    })
}
