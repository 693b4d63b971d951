use koblitz::dleq::{self, Proof};
use koblitz::{Error, PublicKey, SecretKey};

use crate::support::*;

#[test]
fn a_proof_binds_every_input() {
    let mut random = Random::new(1);
    for key in random.keys(5) {
        let [b, other] = [random.key().public_key(), random.key().public_key()];
        let a = key.public_key();
        let message = random.array();
        let (c, proof) = dleq::prove(&key, &b, &random.array(), Some(&message));
        assert_eq!(Ok(c), b.mul_tweak(&key.to_scalar()));
        assert_eq!(dleq::verify(&proof, &a, &b, &c, Some(&message)), Ok(()));

        let mut flipped = proof.to_byte_array();
        random.flip_bit(&mut flipped);
        for verdict in [
            dleq::verify(&Proof::from_byte_array(flipped), &a, &b, &c, Some(&message)),
            dleq::verify(&proof, &other, &b, &c, Some(&message)),
            dleq::verify(&proof, &a, &other, &c, Some(&message)),
            dleq::verify(&proof, &a, &b, &c.negate(), Some(&message)),
            dleq::verify(&proof, &a, &b, &c, None),
            dleq::verify_with_generator(&other, &proof, &a, &b, &c, Some(&message)),
        ] {
            assert_eq!(verdict, Err(Error::IncorrectProof));
        }
        // With e = 1, s = key puts both nonce points at infinity.
        for s in [key.to_secret_bytes(), small(0), array(N), array(N_PLUS_1)] {
            let proof = Proof::from_byte_array([small(1), s].concat().try_into().unwrap());
            assert_eq!(dleq::verify(&proof, &a, &b, &c, None), Err(Error::IncorrectProof));
        }
    }
}

#[test]
#[ignore = "needs the BIP-374 vectors in $KOBLITZ_TEST_DATA"]
fn bip374_vectors() {
    let message = |text: &str| (!text.is_empty()).then(|| array(text));
    for row in csv("bip374/test_vectors_generate_proof.csv", 11) {
        let inputs = row["scalar_a"].parse::<SecretKey>().ok().zip(row["point_B"].parse().ok());
        let proof = inputs.map(|(secret, b)| {
            let generator = row["point_G"].parse().unwrap();
            let aux = array(&row["auxrand_r"]);
            dleq::prove_with_generator(
                &generator,
                &secret,
                &b,
                &aux,
                message(&row["message"]).as_ref(),
            )
            .1
        });
        assert_eq!(proof.map_or("INVALID".into(), |proof| proof.to_string()), row["result_proof"]);
    }
    for row in csv("bip374/test_vectors_verify_proof.csv", 15) {
        let point = |name: &str| row[name].parse::<PublicKey>().unwrap();
        let [g, a, b, c] = ["point_G", "point_A", "point_B", "point_C"].map(point);
        let proof = row["proof"].parse().unwrap();
        let verdict =
            dleq::verify_with_generator(&g, &proof, &a, &b, &c, message(&row["message"]).as_ref());
        assert_eq!(verdict.is_ok(), row["result_success"] == "TRUE", "{}", row["comment"]);
    }
}
