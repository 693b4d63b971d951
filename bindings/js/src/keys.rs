//! Keys and signatures.

use koblitz::ecdh::SharedSecret;
use koblitz::ecdsa::{self, HighS};
use koblitz::{Error, Message, Scalar, SecretKey, XOnlyPublicKey, schnorr};

use crate::host::{self, Result, give};

/// Computes the large table, by using it.
pub fn start() -> Result {
    let key = SecretKey::try_from(Scalar::ONE)?.public_key();
    give(key.add_exp_tweak(&Scalar::ONE)?.serialize());
    Ok(())
}

pub fn public_key() -> Result {
    give(host::secret_key()?.public_key().serialize());
    Ok(())
}

pub fn taproot_secret_key() -> Result {
    let pair = host::secret_key()?.keypair();
    let root = host::flag().then(|| host::array("a merkle root")).transpose()?;
    give(pair.tap_tweak(root.as_ref())?.to_secret_bytes());
    Ok(())
}

pub fn spending_key() -> Result {
    let tweak = Scalar::from_be_bytes(host::array("privKeyTweak")?)?;
    let output_key = host::array("outputKey")?;
    let key = host::secret_key()?.add_tweak(&tweak)?;
    if key.x_only_public_key().0.to_byte_array() != output_key {
        return Err("the secret spend key does not belong to this payment".into());
    }
    give(key.to_secret_bytes());
    Ok(())
}

pub fn ecdh() -> Result {
    let key = host::secret_key()?;
    give(SharedSecret::new(&host::public_key()?, &key).as_secret_bytes());
    Ok(())
}

fn digest() -> Result<Message> {
    Ok(Message::from_digest_slice(&host::bytes())?)
}

fn compact_signature() -> Result<ecdsa::Signature> {
    let bytes = host::bytes();
    if bytes.len() != 64 && ecdsa::Signature::from_der_lax(&bytes).is_ok() {
        return Err("the signature is in DER, and the compact form is expected: \
                    drop any sighash byte, and convert it with signatureFromDer"
            .into());
    }
    Ok(ecdsa::Signature::from_compact(&bytes)?)
}

fn give_verdict(verdict: std::result::Result<(), Error>) -> Result {
    give([u8::from(verdict.is_ok())]);
    Ok(())
}

pub fn sign_ecdsa() -> Result {
    let digest = digest()?;
    let key = host::secret_key()?;
    let sign = if host::flag() { ecdsa::sign_low_r } else { ecdsa::sign };
    give(sign(digest, &key).serialize_compact());
    Ok(())
}

pub fn verify_ecdsa() -> Result {
    let signature = compact_signature()?;
    let digest = digest()?;
    let key = host::public_key()?;
    let policy = if host::flag() { HighS::Accept } else { HighS::Reject };
    give_verdict(ecdsa::verify_with_policy(&signature, digest, &key, policy))
}

pub fn signature_to_der() -> Result {
    give(&*compact_signature()?.serialize_der());
    Ok(())
}

pub fn signature_from_der() -> Result {
    give(ecdsa::Signature::from_der(&host::bytes())?.serialize_compact());
    Ok(())
}

pub fn sign_schnorr() -> Result {
    let message = host::bytes();
    let pair = host::secret_key()?.keypair();
    give(schnorr::sign_with_aux_rand(&message, &pair, &host::array("auxRand")?).as_byte_array());
    Ok(())
}

pub fn verify_schnorr() -> Result {
    let signature = schnorr::Signature::from_byte_array(host::array("a Schnorr signature")?);
    let message = host::bytes();
    let key = XOnlyPublicKey::from_byte_array(host::array("an x-only key")?)?;
    give_verdict(schnorr::verify(&signature, &message, &key))
}
