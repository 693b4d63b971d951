//! Signatures and MuSig2 messages, against libsecp256k1.
#![no_main]

use koblitz::Error;
use koblitz::ecdsa::{RecoverableSignature, RecoveryId, Signature};
use koblitz::musig::{AggregatedNonce, PartialSignature, PublicNonce};
use secp256k1 as peer;

/// libsecp256k1 parses an r or s that is zero or out of range into a signature that never
/// verifies, and shows it as zero. We refuse it as incorrect.
fn same(ours: Result<Signature, Error>, theirs: Option<peer::ecdsa::Signature>) {
    let expected = match theirs.map(|signature| signature.serialize_compact()) {
        None => Err(Error::InvalidSignature),
        Some(bytes) if bytes.as_chunks().0.contains(&[0; 32]) => Err(Error::IncorrectSignature),
        Some(bytes) => Ok(bytes),
    };
    assert_eq!(ours.map(|signature| signature.serialize_compact()), expected);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    same(Signature::from_compact(data), peer::ecdsa::Signature::from_compact(data).ok());
    same(Signature::from_der(data), peer::ecdsa::Signature::from_der(data).ok());
    same(Signature::from_der_lax(data), peer::ecdsa::Signature::from_der_lax(data).ok());
    if let Ok(signature) = Signature::from_der(data) {
        assert_eq!(*signature.serialize_der(), *data);
    }
    if let Ok(text) = str::from_utf8(data) {
        same(text.parse(), text.parse().ok());
    }
    if let Some((&id, compact)) = data.split_first() {
        let ours = RecoverableSignature::from_compact(compact, RecoveryId::from_u8_masked(id));
        let id = peer::ecdsa::RecoveryId::from_u8_masked(id);
        let theirs = peer::ecdsa::RecoverableSignature::from_compact(compact, id);
        let digest = peer::Message::from_digest([7; 32]);
        assert_eq!(
            ours.and_then(|signature| signature.recover([7; 32])).ok().map(|key| key.serialize()),
            theirs.and_then(|signature| signature.recover(digest)).ok().map(|key| key.serialize()),
        );
    }

    macro_rules! same_musig {
        ($($name:ident),*) => {$(if let Ok(bytes) = data.try_into() {
            assert_eq!(
                $name::from_byte_array(bytes).ok().map(|value| value.serialize()),
                peer::musig::$name::from_byte_array(bytes).ok().map(|value| value.serialize()),
            );
        })*};
    }
    same_musig!(PublicNonce, AggregatedNonce, PartialSignature);
});
