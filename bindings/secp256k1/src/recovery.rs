//! ECDSA signatures from which the public key can be recovered.

use std::ffi::{c_int, c_void};

use koblitz::Message;
use koblitz::ecdsa::{RecoverableSignature, RecoveryId};

use crate::context::Context;
use crate::ecdsa::{EcdsaSignature, NonceFunction, sign};
use crate::keys::Pubkey;
use crate::layout::{Fields, concat};
use crate::pointer::{In, Out, need, require, status};
use crate::stack::{DEEP, wiping};

/// A parsed signature, with its recovery id.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EcdsaRecoverableSignature {
    pub data: [u8; 65],
}

impl EcdsaRecoverableSignature {
    /// Writes the parts, or zeros.
    fn store(out: Out<Self>, parts: Option<(EcdsaSignature, u8)>) -> Option<()> {
        out.clear();
        parts.map(|(signature, id)| out.write(Self { data: concat(&[&signature.data, &[id]]) }))
    }

    fn parts(&self) -> (EcdsaSignature, u8) {
        let mut fields = Fields(&self.data);
        (EcdsaSignature { data: *fields.bytes() }, fields.byte())
    }
}

/// As secp256k1_ecdsa_signature_parse_compact. A `recid` outside 0 to 3 is illegal.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_recoverable_signature_parse_compact(
    ctx: In<Context>,
    sig: Out<EcdsaRecoverableSignature>,
    input64: In<[u8; 64]>,
    recid: c_int,
) -> c_int {
    status(|| {
        need!(ctx, sig, input64);
        require!(ctx, (0..=3).contains(&recid), "recid >= 0 && recid <= 3");
        let parsed = EcdsaSignature::parse_compact(input64.get()?);
        EcdsaRecoverableSignature::store(sig, parsed.zip(Some(recid as u8)))
    })
}

/// Writes r and s, each as 32 big-endian bytes, and the recovery id.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_recoverable_signature_serialize_compact(
    ctx: In<Context>,
    output64: Out<[u8; 64]>,
    recid: Out<c_int>,
    sig: In<EcdsaRecoverableSignature>,
) -> c_int {
    status(|| {
        need!(ctx, output64, sig, recid);
        let (signature, id) = sig.get()?.parts();
        recid.write(id.into());
        output64.write(signature.compact());
        Some(())
    })
}

/// Drops the recovery id.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_recoverable_signature_convert(
    ctx: In<Context>,
    sig: Out<EcdsaSignature>,
    sigin: In<EcdsaRecoverableSignature>,
) -> c_int {
    status(|| {
        need!(ctx, sig, sigin);
        sig.write(sigin.get()?.parts().0);
        Some(())
    })
}

/// As secp256k1_ecdsa_sign, with a recovery id. Needs a created context.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_sign_recoverable(
    ctx: In<Context>,
    signature: Out<EcdsaRecoverableSignature>,
    msghash32: In<[u8; 32]>,
    seckey: In<[u8; 32]>,
    noncefp: NonceFunction,
    ndata: In<c_void>,
) -> c_int {
    wiping::<DEEP>(|| {
        let signer = ctx.signer()?;
        need!(ctx, msghash32, signature, seckey);
        let parts = sign(signer, msghash32, seckey, noncefp, ndata).map(|signed| {
            let (id, compact) = signed.serialize_compact();
            (EcdsaSignature::from_compact(&compact), id.to_u8())
        });
        EcdsaRecoverableSignature::store(signature, parts)
    })
}

/// Computes the key under which the signature, with s made low, is valid. Almost any signature
/// gives some key.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_recover(
    ctx: In<Context>,
    pubkey: Out<Pubkey>,
    signature: In<EcdsaRecoverableSignature>,
    msghash32: In<[u8; 32]>,
) -> c_int {
    status(|| {
        need!(ctx, msghash32, signature, pubkey);
        let (signature, id) = signature.get()?.parts();
        let message = Message::from_digest(msghash32.read()?);
        pubkey.clear();
        let id = RecoveryId::from_u8_masked(id);
        let signature = RecoverableSignature::from_compact(&signature.compact(), id).ok()?;
        pubkey.write(Pubkey::new(signature.recover(message).ok()?));
        Some(())
    })
}
