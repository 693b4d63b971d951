//! ElligatorSwift (BIP-324) and MuSig2 (BIP-327).

use anyhow::Result;
use koblitz::ellswift::{ElligatorSwift, Party};
use koblitz::musig::{self, AggregatedNonce, KeyAggCache, PublicNonce, Session, SessionSecretRand};
use koblitz::{Keypair, PublicKey};

use super::ops::signatures::verdict;
use crate::data::samples::{Sample, singles};
use crate::data::secret;
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Group, Race, Suite};
use crate::peers::libsecp::{self, ellswift, musig as theirs};
use crate::peers::{ours, secp};

pub const GROUP: Group = Group {
    name: "protocols",
    about: "ElligatorSwift and MuSig2",
    rows: |suite| {
        elligator_swift(suite)?;
        musig2(suite)
    },
};

fn elligator_swift(suite: &mut Suite) -> Result<()> {
    let encoding = |s: &Sample| ellswift::create(&s.secret, &s.other);
    suite.table("ElligatorSwift");
    suite.race("ElligatorSwift key creation", || {
        let ours = ours(Constant).each(
            singles(|s| (secret(&s.secret), s.other)),
            |(key, aux)| ElligatorSwift::from_seckey(key, Some(*aux)),
            ElligatorSwift::to_byte_array,
        );
        Ok(Race::new(ours).peer(secp(Constant).each(singles(|s| s), move |s| encoding(s), |e| *e)))
    })?;
    suite.race("ElligatorSwift decoding", || {
        let decode = |bytes: &_| ElligatorSwift::from_byte_array(*bytes).decode();
        Ok(Race::new(ours(Variable).each(singles(encoding), decode, PublicKey::serialize))
            .peer(secp(Variable).each(singles(encoding), ellswift::decode, libsecp::serialize)))
    })?;
    suite.race("ElligatorSwift shared secret", || {
        let pair = |s: &Sample| [encoding(s), s.schnorr];
        let ours = ours(Constant).each(
            singles(|s| (pair(s).map(ElligatorSwift::from_byte_array), secret(&s.secret))),
            |([a, b], key)| ElligatorSwift::shared_secret(*a, *b, key, Party::Initiator),
            |shared| shared.to_secret_bytes(),
        );
        let run = |([a, b], key): &([_; 2], _)| ellswift::shared_secret(a, b, key);
        Ok(Race::new(ours).peer(secp(Constant).each(singles(|s| (pair(s), s.secret)), run, |s| *s)))
    })
}

/// The first of two signers, with koblitz.
struct Ours {
    sample: &'static Sample,
    keypair: Keypair,
    signers: [PublicKey; 2],
    keys: KeyAggCache,
    secret_nonce: [u8; 97],
    nonces: [PublicNonce; 2],
}

impl Ours {
    fn new(sample: &'static Sample) -> Self {
        let signers = [sample.our_key(), secret(&sample.other).public_key()];
        let keys = KeyAggCache::new(&signers.each_ref()).expect("valid keys");
        let [first, second] = signers.map(|signer| Self::nonces(sample, &keys, signer));
        let keypair = secret(&sample.secret).keypair();
        let secret_nonce = first.0.dangerous_into_bytes();
        Self { sample, keypair, signers, keys, secret_nonce, nonces: [first.1, second.1] }
    }

    fn nonces(
        sample: &Sample,
        keys: &KeyAggCache,
        signer: PublicKey,
    ) -> (musig::SecretNonce, PublicNonce) {
        let random = SessionSecretRand::assume_uniformly_random(sample.other).expect("not zero");
        musig::new_nonce_pair(
            random,
            Some(keys.agg_pk()),
            None,
            signer,
            Some(&sample.message),
            None,
        )
    }

    fn session(&self) -> Session {
        Session::new(
            &self.keys,
            AggregatedNonce::new(&self.nonces.each_ref()),
            &self.sample.message,
        )
    }

    /// Uses the same nonce each time, which only a benchmark with throwaway keys may do.
    fn sign(&self, session: &Session) -> musig::PartialSignature {
        let nonce = musig::SecretNonce::dangerous_from_bytes(&self.secret_nonce).expect("a nonce");
        session.partial_sign(nonce, &self.keypair).expect("the signer's own nonce")
    }
}

/// The same signer with libsecp256k1.
struct Theirs {
    sample: &'static Sample,
    keypair: libsecp::Keypair,
    signers: [libsecp::PublicKey; 2],
    keys: theirs::Keys,
    secret_nonce: theirs::SecretNonce,
    nonces: [theirs::PublicNonce; 2],
}

impl Theirs {
    fn new(sample: &'static Sample) -> Self {
        let signers = [sample.their_key(), libsecp::public_key(&sample.other)];
        let keys = theirs::aggregate(&signers.each_ref());
        let [first, second] =
            signers.map(|key| theirs::nonces(&keys, sample.other, &key, &sample.message));
        let keypair = libsecp::keypair(&sample.secret);
        Self { sample, keypair, signers, keys, secret_nonce: first.0, nonces: [first.1, second.1] }
    }

    fn session(&self) -> theirs::Session {
        theirs::session(&self.keys, &self.nonces.each_ref(), &self.sample.message)
    }

    fn sign(&self, session: &theirs::Session) -> theirs::Partial {
        theirs::sign(session, &self.keys, self.secret_nonce, &self.keypair)
    }
}

fn musig2(suite: &mut Suite) -> Result<()> {
    let we = || singles(Ours::new).take(64);
    let they = || singles(Theirs::new).take(64);
    suite.table("MuSig2 with two signers");
    suite.race("MuSig2 key aggregation", || {
        let run = |we: &Ours| KeyAggCache::new(&we.signers.each_ref()).expect("valid keys");
        let their_run = |they: &Theirs| theirs::aggregate(&they.signers.each_ref());
        Ok(Race::new(ours(Variable).each(we(), run, |keys| keys.agg_pk_full().serialize())).peer(
            secp(Variable).each(they(), their_run, |keys| libsecp::serialize(&theirs::key(keys))),
        ))
    })?;
    suite.race("MuSig2 nonce generation", || {
        let run = |we: &Ours| Ours::nonces(we.sample, &we.keys, we.signers[0]).1;
        let their_run = |t: &Theirs| {
            theirs::nonces(&t.keys, t.sample.other, &t.signers[0], &t.sample.message).1
        };
        Ok(Race::new(ours(Constant).each(we(), run, PublicNonce::serialize))
            .peer(secp(Constant).each(they(), their_run, theirs::nonce_bytes)))
    })?;
    suite.race("MuSig2 nonce aggregation, session and partial signature", || {
        Ok(Race::new(ours(Constant).each(we(), |we| we.sign(&we.session()), |p| p.serialize()))
            .peer(secp(Constant).each(
                they(),
                |they| they.sign(&they.session()),
                theirs::partial_bytes,
            )))
    })?;
    // One sample in 16 claims the other signer's nonce.
    let claimed = |s: &Sample| usize::from(s.claimed != s.message);
    suite.race("MuSig2 partial verification", || {
        let ours = ours(Variable).each(
            we().map(|we| (we.session(), we.sign(&we.session()), we)),
            move |(session, partial, we)| {
                session
                    .partial_verify(partial, &we.nonces[claimed(we.sample)], we.signers[0])
                    .is_ok()
            },
            verdict,
        );
        let theirs = secp(Variable).each(
            they().map(|they| (they.session(), they.sign(&they.session()), they)),
            move |(session, partial, t)| {
                theirs::verify(
                    (session, &t.keys),
                    partial,
                    &t.nonces[claimed(t.sample)],
                    &t.signers[0],
                )
            },
            verdict,
        );
        Ok(Race::new(ours).peer(theirs))
    })
}
