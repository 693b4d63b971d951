//! SHA-256 and what is built on it.

use anyhow::Result;
use koblitz::ecdsa::Rfc6979;
use koblitz::hash::{TaggedHash, hmac_sha256, sha256, tagged_sha256};
use sha2::{Digest, Sha256};

use crate::data::samples::singles;
use crate::data::secret;
use crate::harness::Timing::Constant;
use crate::harness::{Label, Race, Suite};
use crate::peers::{libsecp, ours, secp};
use crate::text::counted;

const TAG: &[u8] = b"BIP0340/challenge";
const NOT_EXPORTED: &str = "libsecp256k1 does not export it";

/// RFC 2104, for a key shorter than a block.
fn reference_hmac(key: &[u8; 32], data: &[u8]) -> [u8; 32] {
    let keyed =
        |pad: u8| Sha256::new().chain_update(key.map(|byte| byte ^ pad)).chain_update([pad; 32]);
    keyed(0x5c).chain_update(keyed(0x36).chain_update(data).finalize()).finalize().into()
}

pub fn rows(suite: &mut Suite) -> Result<()> {
    let all = || singles(|s| s);
    let hash = |hash: &[u8; 32]| *hash;
    let sha2 = || Label::new("sha2", Constant);
    suite.table("Hashes");
    for len in [32, 1024] {
        suite.race(&format!("SHA-256 of {}", counted(len, "byte")), || {
            let inputs = || singles(|s| s.message.repeat(len / 32));
            Ok(Race::new(ours(Constant).each(inputs(), |data| sha256(data), hash))
                .peer(sha2().each(inputs(), |data| Sha256::digest(data).into(), hash))
                .note(NOT_EXPORTED))
        })?;
    }
    suite.race("HMAC-SHA-256 of 32 bytes", || {
        Ok(Race::new(ours(Constant).each(all(), |s| hmac_sha256(&s.secret, &s.message), hash))
            .checked_by(sha2().each(all(), |s| reference_hmac(&s.secret, &s.message), hash))?
            .note(NOT_EXPORTED))
    })?;
    suite.race("RFC 6979 nonce", || {
        let ours = ours(Constant).each(
            singles(|s| (s.message, secret(&s.secret))),
            |(message, key)| Rfc6979::new((*message).into(), key, None).next_nonce(),
            |nonce| nonce.to_secret_bytes(),
        );
        Ok(Race::new(ours).peer(secp(Constant).each(
            all(),
            |s| libsecp::rfc6979(&s.message, &s.secret),
            hash,
        )))
    })?;
    let theirs = || secp(Constant).each(all(), |s| libsecp::tagged_hash(TAG, &s.message), hash);
    suite.race("tagged hash of 32 bytes", || {
        Ok(Race::new(ours(Constant).each(all(), |s| tagged_sha256(TAG, &s.message), hash))
            .peer(theirs()))
    })?;
    suite.race("tagged hash of 32 bytes, cached tag", || {
        const CACHED: TaggedHash = TaggedHash::new(TAG);
        Ok(Race::new(ours(Constant).each(all(), |s| CACHED.hash(&[&s.message]), hash))
            .peer(theirs())
            .note("libsecp256k1's public call hashes the tag each time"))
    })
}
