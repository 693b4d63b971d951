use hmac::{Hmac, KeyInit, Mac};
use koblitz::ecdsa::Rfc6979;
use koblitz::hash::{Sha256, TaggedHash, hmac_sha256, sha256, tagged_sha256};
use sha2::Digest;

use crate::support::{Random, array};

#[test]
fn every_length_and_split_matches_sha2() {
    let data = Random::new(1).bytes(200);
    for length in 0..data.len() {
        let expected: [u8; 32] = sha2::Sha256::digest(&data[..length]).into();
        assert_eq!(sha256(&data[..length]), expected);
        for split in 0..=length {
            let mut hasher = Sha256::new();
            hasher.update(&data[..split]);
            hasher.update(&data[split..length]);
            assert_eq!(hasher.finalize(), expected, "{length} bytes split at {split}");
        }
    }
}

#[test]
fn midstates_are_right_for_tags_of_any_length() {
    let data = Random::new(2).bytes(200);
    for length in 0..data.len() {
        let (tag, message) = data.split_at(length);
        let tag_hash = sha2::Sha256::digest(tag);
        let expected: [u8; 32] =
            sha2::Sha256::digest([&tag_hash, &tag_hash, message].concat()).into();
        assert_eq!(TaggedHash::new(tag).hash(&[message]), expected);
        assert_eq!(tagged_sha256(tag, message), expected);
    }
}

#[test]
fn hmac_matches_rfc4231() {
    let expected = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    assert_eq!(hmac_sha256(b"Jefe", b"what do ya want for nothing?"), array(expected));
}

/// No signature ever needs a second nonce, so only this test reaches the retry step.
#[test]
fn later_nonces_follow_rfc6979() {
    let mac = |key: &[u8], parts: &[&[u8]]| -> [u8; 32] {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(key).unwrap();
        mac.chain_update(parts.concat()).finalize().into_bytes().into()
    };
    let mut random = Random::new(3);
    let key = random.key();
    let digest = random.array::<32>();
    let seed = [key.to_secret_bytes(), digest].concat();
    let mut k = [0; 32];
    let mut v = [1; 32];
    for separator in [0, 1] {
        k = mac(&k, &[&v, &[separator], &seed]);
        v = mac(&k, &[&v]);
    }
    let mut nonces = Rfc6979::new(digest.into(), &key, None);
    for _ in 0..4 {
        v = mac(&k, &[&v]);
        assert_eq!(nonces.next_nonce().to_secret_bytes(), v);
        k = mac(&k, &[&v, &[0]]);
        v = mac(&k, &[&v]);
    }
}
