//! The second round.

use std::ffi::c_int;

use koblitz::Parity;
use koblitz::hazmat::musig::{SessionParts, secret_nonce};
use koblitz::musig::{PartialSignature, Session};

use super::keys::MusigKeyaggCache;
use super::nonces::{MusigAggnonce, MusigPubnonce, MusigSecnonce};
use crate::context::Context;
use crate::extrakeys::Keypair;
use crate::keys::Pubkey;
use crate::layout::{Fields, after_magic, concat};
use crate::pointer::{In, Out, ensure, need, need_each, require, status};
use crate::stack::{DEEP, wiping};

/// The public values for signing one message with one aggregate key and nonce.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MusigSession {
    pub data: [u8; 133],
}

impl MusigSession {
    const MAGIC: [u8; 4] = [0x9d, 0xed, 0xe9, 0x17];

    fn new(session: &Session) -> Self {
        let parts = SessionParts::of(session);
        let data = concat(&[
            &Self::MAGIC,
            &[parts.nonce_parity.to_u8()],
            &parts.nonce_x,
            &parts.binding.to_be_bytes(),
            &parts.challenge.to_be_bytes(),
            &parts.tweak_term.to_be_bytes(),
        ]);
        Self { data }
    }

    fn load(&self, ctx: In<Context>) -> Option<SessionParts> {
        let mut fields = after_magic!(ctx, self.data, Self::MAGIC, "ptr", "musig_session_cache");
        Some(SessionParts {
            nonce_parity: if fields.byte() == 0 { Parity::Even } else { Parity::Odd },
            nonce_x: *fields.bytes(),
            binding: fields.scalar(),
            challenge: fields.scalar(),
            tweak_term: fields.scalar(),
        })
    }
}

/// One signer's share of the signature.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MusigPartialSig {
    pub data: [u8; 36],
}

impl MusigPartialSig {
    const MAGIC: [u8; 4] = [0xeb, 0xfb, 0x1a, 0x32];

    fn new(signature: &PartialSignature) -> Self {
        Self { data: concat(&[&Self::MAGIC, &signature.serialize()]) }
    }

    fn fields(&self, ctx: In<Context>) -> Option<Fields<'_>> {
        Some(after_magic!(ctx, self.data, Self::MAGIC, "&sig->data[0]", "musig_partial_sig"))
    }

    fn load(&self, ctx: In<Context>) -> Option<PartialSignature> {
        PartialSignature::from_byte_array(&self.fields(ctx)?.scalar().to_be_bytes()).ok()
    }
}

/// Parses a big-endian number. Fails unless it is below the group's order.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_partial_sig_parse(
    ctx: In<Context>,
    sig: Out<MusigPartialSig>,
    in32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, sig, in32);
        sig.clear();
        sig.write(MusigPartialSig::new(&PartialSignature::from_byte_array(in32.get()?).ok()?));
        Some(())
    })
}

/// Writes the big-endian number.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_partial_sig_serialize(
    ctx: In<Context>,
    out32: Out<[u8; 32]>,
    sig: In<MusigPartialSig>,
) -> c_int {
    status(|| {
        need!(ctx, out32, sig);
        out32.write(*sig.get()?.fields(ctx)?.bytes());
        Some(())
    })
}

/// Starts the second round. Apply all tweaks first.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_nonce_process(
    ctx: In<Context>,
    session: Out<MusigSession>,
    aggnonce: In<MusigAggnonce>,
    msg32: In<[u8; 32]>,
    keyagg_cache: In<MusigKeyaggCache>,
) -> c_int {
    status(|| {
        need!(ctx, session, aggnonce, msg32, keyagg_cache);
        let keys = keyagg_cache.get()?.load(ctx)?;
        let nonce = aggnonce.get()?.load(ctx)?;
        session.write(MusigSession::new(&Session::new(&keys, nonce, msg32.get()?)));
        Some(())
    })
}

/// Signs, and first of all wipes the nonce, so that a second use is illegal. So is a key pair other
/// than the nonce's. The result is not verified.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_partial_sign(
    ctx: In<Context>,
    partial_sig: Out<MusigPartialSig>,
    secnonce: Out<MusigSecnonce>,
    keypair: In<Keypair>,
    keyagg_cache: In<MusigKeyaggCache>,
    session: In<MusigSession>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, secnonce);
        let nonce = secnonce.input().get()?.load(ctx);
        secnonce.clear();
        let (scalars, signer) = nonce?;
        need!(ctx, partial_sig, keypair, keyagg_cache, session);
        let pair = keypair.get()?.load(ctx)?;
        require!(
            ctx,
            signer == pair.public_key(),
            "secp256k1_fe_equal(&pk.x, &keypair_pk.x) && secp256k1_fe_equal(&pk.y, &keypair_pk.y)"
        );
        let keys = keyagg_cache.get()?.load(ctx)?;
        let session = session.get()?.load(ctx)?.assemble(&keys);
        let signature = session.partial_sign(secret_nonce(scalars, signer), &pair).ok()?;
        partial_sig.write(MusigPartialSig::new(&signature));
        Some(())
    })
}

/// Checks one signer's share. The key and the nonce must be those that went into the aggregates.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_partial_sig_verify(
    ctx: In<Context>,
    partial_sig: In<MusigPartialSig>,
    pubnonce: In<MusigPubnonce>,
    pubkey: In<Pubkey>,
    keyagg_cache: In<MusigKeyaggCache>,
    session: In<MusigSession>,
) -> c_int {
    status(|| {
        need!(ctx, partial_sig, pubnonce, pubkey, keyagg_cache, session);
        let session = session.get()?.load(ctx)?;
        let nonce = pubnonce.get()?.load(ctx)?;
        let signer = pubkey.get()?.load(ctx)?;
        let keys = keyagg_cache.get()?.load(ctx)?;
        let signature = partial_sig.get()?.load(ctx)?;
        session.assemble(&keys).partial_verify(&signature, &nonce, signer).ok()
    })
}

/// Sums one share from each signer into a Schnorr signature. It is not verified.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_partial_sig_agg(
    ctx: In<Context>,
    sig64: Out<[u8; 64]>,
    session: In<MusigSession>,
    partial_sigs: In<In<MusigPartialSig>>,
    n_sigs: usize,
) -> c_int {
    status(|| {
        need!(ctx, sig64, session, partial_sigs);
        require!(ctx, n_sigs > 0, "n_sigs > 0");
        // SAFETY: this is its length.
        let partial_sigs = unsafe { partial_sigs.slice(n_sigs) };
        need_each!(ctx, partial_sigs);
        let session = session.get()?.load(ctx)?;
        let mut loaded = 0;
        let shares = partial_sigs.iter().map_while(|share| share.get()?.load(ctx));
        let signature = session.aggregate(shares.inspect(|_| loaded += 1));
        ensure(loaded == n_sigs)?;
        sig64.write(signature.to_byte_array());
        Some(())
    })
}
