use koblitz::ellswift::{ElligatorSwift, Party};
use koblitz::{SecretKey, XOnlyPublicKey};
use secp256k1::ellswift::{ElligatorSwift as Theirs, Party as TheirParty};

use crate::support::*;

#[test]
fn encodings_equal_libsecp256k1s() {
    let mut random = Random::new(1);
    for key in random.keys(100) {
        let public = key.public_key();
        let entropy = random.array();
        for aux in [None, Some(entropy)] {
            let ours = ElligatorSwift::from_seckey(&key, aux);
            assert_eq!(
                ours.to_byte_array(),
                Theirs::from_seckey(their_secret(&key), aux).to_byte_array()
            );
            assert_eq!(ours.decode(), public);
        }
        let ours = ElligatorSwift::from_pubkey_with_rnd(public, entropy);
        assert_eq!(
            ours.to_string(),
            Theirs::from_pubkey_with_rnd(their_public(&public), entropy).to_string()
        );
        assert_eq!(ours.decode(), public);
    }
}

#[test]
fn decoding_and_key_exchange_match_libsecp256k1() {
    let mut random = Random::new(2);
    let halves: Vec<_> = edge_bytes().into_iter().chain((0..5).map(|_| random.array())).collect();
    for bytes in halves.iter().flat_map(|u| halves.iter().map(|t| [*u, *t].concat())) {
        let peer = bytes.try_into().unwrap();
        let other = random.array();
        let key = random.key();
        let [a, b] = [peer, other].map(ElligatorSwift::from_byte_array);
        let [their_a, their_b] = [peer, other].map(Theirs::from_byte_array);
        assert_eq!(their_public(&a.decode()), secp256k1::PublicKey::from_ellswift(their_a));
        for (party, their_party) in
            [(Party::Initiator, TheirParty::Initiator), (Party::Responder, TheirParty::Responder)]
        {
            assert_eq!(
                ElligatorSwift::shared_secret(a, b, &key, party).to_secret_bytes(),
                Theirs::shared_secret(their_a, their_b, their_secret(&key), their_party)
                    .to_secret_bytes(),
            );
        }
    }
}

/// The vectors for the inverse map are run by a unit test, since the map is private.
#[test]
#[ignore = "needs the BIP-324 vectors in $KOBLITZ_TEST_DATA"]
fn bip324_vectors() {
    let x = |encoding: ElligatorSwift| XOnlyPublicKey::from(encoding.decode()).to_string();
    for row in csv("bip324/ellswift_decode_test_vectors.csv", 76) {
        assert_eq!(x(row["ellswift"].parse().unwrap()), row["x"]);
    }
    for row in csv("bip324/packet_encoding_test_vectors.csv", 7) {
        let key: SecretKey = row["in_priv_ours"].parse().unwrap();
        let ours: ElligatorSwift = row["in_ellswift_ours"].parse().unwrap();
        let theirs: ElligatorSwift = row["in_ellswift_theirs"].parse().unwrap();
        assert_eq!(key.x_only_public_key().0.to_string(), row["mid_x_ours"]);
        assert_eq!(x(ours), row["mid_x_ours"]);
        assert_eq!(x(theirs), row["mid_x_theirs"]);
        assert_eq!(theirs.shared_x(&key), array(&row["mid_x_shared"]));
        let secret = match &*row["in_initiating"] {
            "1" => ElligatorSwift::shared_secret(ours, theirs, &key, Party::Initiator),
            _ => ElligatorSwift::shared_secret(theirs, ours, &key, Party::Responder),
        };
        assert_eq!(secret.to_secret_bytes(), array(&row["mid_shared_secret"]));
    }
}
