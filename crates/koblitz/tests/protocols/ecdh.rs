use koblitz::ecdh::{self, SharedSecret};
use koblitz::{Error, XOnlyPublicKey};
use num_bigint::BigUint;

use crate::support::*;

fn multiply(a: &[u8; 32], b: &[u8; 32]) -> [u8; 32] {
    let [a, b, p] = [a, b, &array(P)].map(|bytes| BigUint::from_bytes_be(bytes));
    array(&format!("{:064x}", a * b % p))
}

#[test]
fn every_form_matches_libsecp256k1() {
    let mut random = Random::new(1);
    for key in random.keys(30) {
        for point in [key.public_key(), random.key().public_key()] {
            let their_point = their_public(&point);
            let their_key = their_secret(&key);
            let hashed = secp256k1::ecdh::SharedSecret::new(&their_point, &their_key);
            assert_eq!(SharedSecret::new(&point, &key).to_secret_bytes(), hashed.to_secret_bytes());
            let raw = secp256k1::ecdh::shared_secret_point(&their_point, &their_key);
            assert_eq!(ecdh::shared_secret_point(&point, &key), raw);

            let x_only = XOnlyPublicKey::from(point);
            let expected = raw.as_chunks().0[0];
            let x = x_only.to_byte_array();
            let d = random.array();
            assert_eq!(ecdh::shared_x(&x_only, &key), expected);
            assert_eq!(ecdh::shared_x_from_bytes(&x, &key), Ok(expected));
            assert_eq!(ecdh::shared_x_from_fraction(&multiply(&x, &d), &d, &key), Ok(expected));
        }
    }
}

/// Multiplying a point on the twist would leak the key.
#[test]
fn an_x_off_the_curve_is_refused() {
    let mut random = Random::new(2);
    let key = random.key();
    let xs: Vec<_> = edge_bytes().into_iter().chain((0..60).map(|_| random.array())).collect();
    for x in xs {
        let expected = XOnlyPublicKey::from_byte_array(x).map(|point| ecdh::shared_x(&point, &key));
        assert_eq!(ecdh::shared_x_from_bytes(&x, &key), expected);
        assert_eq!(ecdh::shared_x_from_fraction(&x, &small(1), &key), expected);
        if x < array(P) {
            let d = random.array();
            assert_eq!(ecdh::shared_x_from_fraction(&multiply(&x, &d), &d, &key), expected);
        }
        for zero in [small(0), array(P)] {
            assert_eq!(ecdh::shared_x_from_fraction(&x, &zero, &key), Err(Error::InvalidPublicKey));
        }
    }
}
