//! The second round: partial signatures and their sum.

use core::str::FromStr;

use zeroize::Zeroizing;

use super::key_agg::signed;
use super::{AggregatedNonce, KeyAggCache, PublicNonce, SecretNonce};
use crate::arith::{Affine, sum_on_stack};
use crate::hash::TaggedHash;
use crate::hex::{self, compare_as_bytes, display_as_hex};
use crate::{Error, Keypair, Parity, Point, PublicKey, Scalar, XOnlyPublicKey, bytes, ct, schnorr};

const NONCE_COEFFICIENT: TaggedHash = TaggedHash::new(b"MuSig/noncecoef");

/// One signer's second-round message.
#[derive(Clone, Copy)]
pub struct PartialSignature(Scalar);

impl PartialSignature {
    /// Parses a big-endian number below n.
    pub fn from_byte_array(bytes: &[u8; 32]) -> Result<Self, Error> {
        Scalar::from_be_bytes(*bytes).map(Self).map_err(|_| Error::InvalidSignature)
    }

    /// The big-endian encoding.
    pub fn serialize(&self) -> [u8; 32] {
        self.0.to_be_bytes()
    }
}

/// Parses 64 hex digits.
impl FromStr for PartialSignature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_byte_array(&*hex::decode(text)?)
    }
}

display_as_hex!(PartialSignature, serialize);
compare_as_bytes!(PartialSignature, serialize);

/// The sum of partial signatures, which is valid only if each of them is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AggregatedSignature(schnorr::Signature);

impl AggregatedSignature {
    /// The signature, if it verifies. If not, [`Session::partial_verify`] finds who is at fault.
    pub fn verify(self, key: &XOnlyPublicKey, message: &[u8]) -> Result<schnorr::Signature, Error> {
        self.0.verify(message, key).map(|()| self.0)
    }

    /// The signature, unchecked: for when every partial signature has been verified.
    pub fn assume_valid(self) -> schnorr::Signature {
        self.0
    }
}

/// The public values for signing one message under one aggregate key and nonce.
#[derive(Clone, Copy, Debug)]
pub struct Session {
    pub(crate) keys: KeyAggCache,
    /// The BIP's b, which binds each signer's second nonce to this session.
    pub(crate) binding: Scalar,
    pub(crate) nonce_x: [u8; 32],
    pub(crate) nonce_parity: Parity,
    pub(crate) challenge: Scalar,
}

impl Session {
    /// Starts the second round. The session keeps a copy of `keys`, so apply any tweaks first.
    pub fn new(keys: &KeyAggCache, nonce: AggregatedNonce, message: &[u8]) -> Self {
        let key_x = keys.agg_pk_full().0.x;
        let binding = NONCE_COEFFICIENT.hash(&[&nonce.serialize(), &key_x.to_bytes(), message]);
        let binding = Scalar::from_be_bytes_reduced(binding);

        let [first, second] = nonce.0.map(|half| half.map_or(Point::INFINITY, Point::from));
        // Only a dishonest signer can cause infinity. Carrying on with G lets the others find them.
        let point = second.mul_vartime(&binding).add_vartime(&first).to_affine_vartime();
        let point = PublicKey(point.unwrap_or(Affine::GENERATOR));

        let nonce_x = point.0.x.to_bytes();
        let challenge = schnorr::challenge(&nonce_x, &key_x, message);
        Self { keys: *keys, binding, nonce_x, nonce_parity: point.parity(), challenge }
    }

    /// Signs, consuming the nonce. Fails if the nonce was made for another key.
    ///
    /// As in libsecp256k1, it does not check that the signer is among the aggregated keys.
    pub fn partial_sign(
        &self,
        nonce: SecretNonce,
        keypair: &Keypair,
    ) -> Result<PartialSignature, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        if nonce.signer != keypair.public {
            return Err(Error::WrongSigner);
        }
        let [first, second] = &nonce.scalars;
        let k = Zeroizing::new(signed(first.0 + self.binding * second.0, self.nonce_parity));
        let s = *k + self.challenge * self.keys.weight(&keypair.public) * keypair.secret.0;
        // Public: the finished partial signature.
        Ok(PartialSignature(ct::declassify(s)))
    }

    /// Checks one signer's partial signature against their public nonce and key.
    ///
    /// As in libsecp256k1, the caller must check that the signer is among the aggregated keys.
    pub fn partial_verify(
        &self,
        signature: &PartialSignature,
        nonce: &PublicNonce,
        signer: PublicKey,
    ) -> Result<(), Error> {
        // ±(s·G − e·weight·signer) must equal first + b·second.
        let [first, second] = nonce.0;
        let factor = self.challenge * self.keys.weight(&signer);
        let terms = [
            (signed(factor, self.nonce_parity), Point::from(signer)),
            (self.binding, Point::from(second)),
        ];
        let difference = sum_on_stack(terms.into_iter())
            .add_vartime(&Point::mul_generator_vartime(&-signed(signature.0, self.nonce_parity)))
            .add_affine_vartime(&first.0);
        difference.is_infinity().then_some(()).ok_or(Error::IncorrectSignature)
    }

    /// Sums the partial signatures. The result is valid only with exactly one from each signer.
    pub fn partial_sig_agg(&self, signatures: &[&PartialSignature]) -> AggregatedSignature {
        let signatures = signatures.iter().map(|signature| **signature);
        AggregatedSignature(aggregate(&self.nonce_x, self.tweak_term(), signatures))
    }

    /// What the tweaks add to the sum of the partial signatures.
    pub(crate) fn tweak_term(&self) -> Scalar {
        self.challenge * self.keys.offset()
    }
}

pub(crate) fn aggregate(
    nonce_x: &[u8; 32],
    tweak_term: Scalar,
    signatures: impl Iterator<Item = PartialSignature>,
) -> schnorr::Signature {
    let s = signatures.fold(tweak_term, |s, part| s + part.0);
    schnorr::Signature::from_byte_array(bytes::concat(&[nonce_x, &s.to_be_bytes()]))
}
