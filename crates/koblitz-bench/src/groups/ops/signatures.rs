//! ECDSA and Schnorr signatures.

use anyhow::Result;
use k256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use koblitz::{PublicKey, SigningContext, ecdsa, schnorr};

use crate::data::samples::{Sample, singles};
use crate::data::secret;
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Race, Side, Suite};
use crate::peers::{self, libsecp, ours, secp};

/// Any run of samples. The batch rows use libsecp256k1's sides too.
pub trait Samples: Iterator<Item = &'static Sample> {}

impl<T: Iterator<Item = &'static Sample>> Samples for T {}

pub fn verdict(is_valid: &bool) -> [u8; 1] {
    [u8::from(*is_valid)]
}

pub fn recoverable_bytes(signature: &ecdsa::RecoverableSignature) -> Vec<u8> {
    let (id, compact) = signature.serialize_compact();
    [&compact[..], &[id.to_u8()]].concat()
}

pub fn their_ecdsa_sign(samples: impl Samples) -> Side<'static> {
    secp(Constant).each(samples, |s| libsecp::sign(&s.message, &s.secret), libsecp::compact)
}

pub fn their_sign_recoverable(samples: impl Samples) -> Side<'static> {
    let sign = |s: &&Sample| libsecp::sign_recoverable(&s.message, &s.secret);
    secp(Constant).each(samples, sign, libsecp::recoverable_bytes)
}

pub fn their_ecdsa_verify(samples: impl Samples) -> Side<'static> {
    let inputs = samples.map(|s| (libsecp::from_compact(&s.ecdsa), s.claimed, s.their_key()));
    secp(Variable).each(inputs, |(sig, message, key)| libsecp::verify(sig, message, key), verdict)
}

pub fn their_recover(samples: impl Samples) -> Side<'static> {
    let inputs = samples.map(|s| (libsecp::sign_recoverable(&s.message, &s.secret), s.message));
    secp(Variable).each(inputs, |(sig, message)| libsecp::recover(sig, message), libsecp::serialize)
}

pub fn their_schnorr_sign(samples: impl Samples) -> Side<'static> {
    let inputs = samples.map(|s| (s, libsecp::keypair(&s.secret)));
    secp(Constant).each(
        inputs,
        |(s, pair)| libsecp::sign_schnorr(&s.message, pair, &s.other),
        |s| *s,
    )
}

pub fn their_schnorr_verify(samples: impl Samples) -> Side<'static> {
    let inputs = samples.map(|s| (s, libsecp::parse_x_only(&s.x())));
    secp(Variable).each(
        inputs,
        |(s, key)| libsecp::verify_schnorr(&s.schnorr, &s.claimed, key),
        verdict,
    )
}

fn all() -> impl Samples {
    singles(|sample| sample)
}

fn k256_verifier(sample: &Sample) -> k256::ecdsa::VerifyingKey {
    k256::ecdsa::VerifyingKey::from_sec1_bytes(&sample.key).expect("a valid key")
}

fn k256_signature(compact: &[u8; 64]) -> k256::ecdsa::Signature {
    k256::ecdsa::Signature::from_slice(compact).expect("a valid signature")
}

fn ecdsa_sign() -> Race<'static> {
    let inputs = singles(|s| (s.message, secret(&s.secret)));
    let ours =
        ours(Constant).each(inputs, |(m, key)| ecdsa::sign(*m, key), |s| s.serialize_compact());

    let signer = |s: &Sample| k256::ecdsa::SigningKey::from_slice(&s.secret).expect("a valid key");
    let k256 = peers::k256(Constant).each(
        singles(|s| (s.message, signer(s))),
        |(message, key)| key.sign_prehash(message).expect("a hash"),
        k256::ecdsa::Signature::to_bytes,
    );
    // crrl derives other nonces and leaves s high, so its signatures are verified instead.
    let crrl = peers::crrl(Constant).each(
        singles(|s| (s, crrl::secp256k1::PrivateKey::decode(&s.secret).expect("a valid key"))),
        |(s, key)| (*s, key.sign_hash(&s.message, &[])),
        |(s, compact)| {
            let low = k256_signature(compact).normalize_s().to_bytes().into();
            verdict(&libsecp::verify(&libsecp::from_compact(&low), &s.message, &s.their_key()))
        },
    );
    Race::new(ours)
        .peer(their_ecdsa_sign(all()))
        .peer(k256)
        .peer(crrl.expects(all().map(|_| 1).collect()))
}

fn ecdsa_verify() -> Race<'static> {
    let ours = ours(Variable).each(
        singles(|s| (s, s.our_key())),
        |(s, key)| s.our_ecdsa().verify(s.claimed, key).is_ok(),
        verdict,
    );
    let theirs = secp(Variable).each(
        singles(|s| (s, s.their_key())),
        |(s, key)| libsecp::verify(&libsecp::from_compact(&s.ecdsa), &s.claimed, key),
        verdict,
    );
    let k256 = peers::k256(Variable).each(
        singles(|s| (s, k256_verifier(s))),
        |(s, key)| key.verify_prehash(&s.claimed, &k256_signature(&s.ecdsa)).is_ok(),
        verdict,
    );
    let crrl = peers::crrl(Variable).each(
        singles(|s| (s, crrl::secp256k1::PublicKey::decode(&s.key).expect("a valid key"))),
        |(s, key)| key.verify_hash(&s.ecdsa, &s.claimed),
        verdict,
    );
    Race::new(ours).peer(theirs).peer(k256).peer(crrl)
}

/// As a node does it: both the signature and the key come as bytes.
fn ecdsa_verify_der() -> Race<'static> {
    let inputs = || singles(|s| (s, s.our_ecdsa().serialize_der().to_vec()));
    let verify = |(s, der): &(&Sample, Vec<u8>)| {
        ecdsa::Signature::from_der(der).and_then(|sig| sig.verify(s.claimed, &s.our_key())).is_ok()
    };
    let theirs = secp(Variable).each(
        inputs(),
        |(s, der)| libsecp::verify(&libsecp::from_der(der), &s.claimed, &s.their_key()),
        verdict,
    );
    let with_k256 = |(s, der): &(&Sample, Vec<u8>)| {
        let signature = k256::ecdsa::Signature::from_der(der);
        signature.and_then(|sig| k256_verifier(s).verify_prehash(&s.claimed, &sig)).is_ok()
    };
    Race::new(ours(Variable).each(inputs(), verify, verdict))
        .peer(theirs)
        .peer(peers::k256(Variable).each(inputs(), with_k256, verdict))
}

fn recover() -> Race<'static> {
    let ours = ours(Variable).each(
        singles(Sample::our_recoverable),
        |(signature, message)| signature.recover(*message).expect("a valid signature"),
        PublicKey::serialize,
    );
    let id = |s: &Sample| k256::ecdsa::RecoveryId::from_byte(s.recovery_id).expect("below 4");
    let k256 = peers::k256(Variable).each(
        singles(|s| (s.message, k256_signature(&s.ecdsa), id(s))),
        |(message, signature, id)| {
            k256::ecdsa::VerifyingKey::recover_from_prehash(message, signature, *id).expect("valid")
        },
        |key| peers::k256_bytes(key.as_affine()),
    );
    Race::new(ours).peer(their_recover(all())).peer(k256)
}

fn schnorr_sign() -> Race<'static> {
    let ours = ours(Constant).each(
        singles(|s| (s, secret(&s.secret).keypair())),
        |(s, keypair)| schnorr::sign_with_aux_rand(&s.message, keypair, &s.other),
        |signature| signature.to_byte_array(),
    );
    let k256 = peers::k256(Constant).each(
        singles(|s| (s, k256::schnorr::SigningKey::from_slice(&s.secret).expect("a valid key"))),
        |(s, key)| key.sign_raw(&s.message, &s.other).expect("a valid nonce"),
        k256::schnorr::Signature::to_bytes,
    );
    Race::new(ours).peer(their_schnorr_sign(all())).peer(k256)
}

fn schnorr_verify() -> Race<'static> {
    let ours = ours(Variable).each(
        singles(|s| (s, s.our_x_only())),
        |(s, key)| schnorr::verify(&s.our_schnorr(), &s.claimed, key).is_ok(),
        verdict,
    );
    let with_k256 = |(s, key): &(&Sample, k256::schnorr::VerifyingKey)| {
        let signature = k256::schnorr::Signature::try_from(&s.schnorr[..]);
        signature.and_then(|signature| key.verify_raw(&s.claimed, &signature)).is_ok()
    };
    let inputs =
        singles(|s| (s, k256::schnorr::VerifyingKey::from_slice(&s.x()).expect("a valid key")));
    Race::new(ours)
        .peer(their_schnorr_verify(all()))
        .peer(peers::k256(Variable).each(inputs, with_k256, verdict))
}

pub fn rows(suite: &mut Suite) -> Result<()> {
    let signers = || singles(|s| (s.message, secret(&s.secret)));
    suite.table("Signatures");
    suite.race("ECDSA sign, compact", || Ok(ecdsa_sign().chart("ECDSA signing")))?;
    suite.race("ECDSA sign, DER", || {
        let sign = |(message, key): &([u8; 32], _)| ecdsa::sign(*message, key).serialize_der();
        let theirs = secp(Constant).each(
            all(),
            |s| libsecp::der(&libsecp::sign(&s.message, &s.secret)),
            |(buffer, len)| buffer[..*len].to_vec(),
        );
        Ok(Race::new(ours(Constant).each(signers(), sign, |der| der.to_vec())).peer(theirs))
    })?;
    suite.race("ECDSA sign, with a blinding context", || {
        let context = SigningContext::from_seed(&[1; 32]);
        let sign = move |(message, key): &([u8; 32], _)| context.sign_ecdsa(*message, key);
        let ours = ours(Constant).each(signers(), sign, |s| s.serialize_compact());
        Ok(Race::new(ours).peer(their_ecdsa_sign(all())))
    })?;
    suite.race("ECDSA sign, recoverable", || {
        let sign = |(message, key): &([u8; 32], _)| ecdsa::sign_recoverable(*message, key);
        let ours = ours(Constant).each(signers(), sign, recoverable_bytes);
        Ok(Race::new(ours).peer(their_sign_recoverable(all())))
    })?;
    suite.race("ECDSA verify, compact", || Ok(ecdsa_verify().chart("ECDSA verification")))?;
    suite.race("ECDSA verify, DER, with key parsing", || Ok(ecdsa_verify_der()))?;
    suite.race("ECDSA recover", || Ok(recover()))?;
    suite.race("Schnorr sign", || Ok(schnorr_sign().chart("Schnorr signing")))?;
    suite.race("Schnorr verify", || Ok(schnorr_verify().chart("Schnorr verification")))?;
    suite.race("DER parsing", || {
        let inputs = || singles(|s| s.our_ecdsa().serialize_der().to_vec());
        let parse = |der: &Vec<u8>| ecdsa::Signature::from_der(der).expect("a valid signature");
        Ok(Race::new(ours(Variable).each(inputs(), parse, |s| s.serialize_compact()))
            .peer(secp(Variable).each(inputs(), |der| libsecp::from_der(der), libsecp::compact)))
    })?;
    suite.race("DER serialisation", || {
        let ours =
            ours(Variable).each(singles(Sample::our_ecdsa), |s| s.serialize_der(), |d| d.to_vec());
        let inputs = singles(|s| libsecp::from_compact(&s.ecdsa));
        Ok(Race::new(ours)
            .peer(secp(Variable).each(inputs, libsecp::der, |(d, len)| d[..*len].to_vec())))
    })
}
