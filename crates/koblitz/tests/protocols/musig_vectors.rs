//! BIP-327's eight vector files.

use std::str::FromStr;

use koblitz::musig::{
    self, AggregatedNonce, KeyAggCache, PartialSignature, PublicNonce, SecretNonce, Session,
    SessionSecretRand, Tweak,
};
use koblitz::{Error, PublicKey, Scalar};
use serde_json::Value;

use crate::support::*;

/// Parses the entries of `pool` that `indices` names.
fn pick<T: FromStr<Err = Error>>(pool: &Value, indices: &Value) -> Result<Vec<T>, Error> {
    list(indices).iter().map(|index| text(&pool[number(index)]).parse()).collect()
}

fn tweaks(file: &Value, case: &Value) -> Result<Vec<Tweak>, Error> {
    let tweak = |(i, x_only): (usize, &Value)| {
        let value = match case["tweak_indices"][i].as_u64() {
            Some(index) => &file["tweaks"][index as usize],
            None => &case["tweaks"][i],
        };
        let scalar = Scalar::from_be_bytes(array(text(value)))?;
        Ok(if *x_only == true { Tweak::XOnly(scalar) } else { Tweak::Plain(scalar) })
    };
    case["is_xonly"].as_array().into_iter().flatten().enumerate().map(tweak).collect()
}

fn keys(file: &Value, case: &Value) -> Result<Vec<PublicKey>, Error> {
    pick(&file["pubkeys"], &case["key_indices"])
}

fn cache(file: &Value, case: &Value) -> Result<KeyAggCache, Error> {
    let mut cache = KeyAggCache::new(&keys(file, case)?.iter().collect::<Vec<_>>())?;
    for tweak in tweaks(file, case)? {
        match tweak {
            Tweak::Plain(tweak) => cache.pubkey_ec_tweak_add(&tweak)?,
            Tweak::XOnly(tweak) => cache.pubkey_xonly_tweak_add(&tweak)?,
        };
    }
    Ok(cache)
}

fn nonce_sum(file: &Value, indices: &Value) -> Result<AggregatedNonce, Error> {
    let nonces: Vec<PublicNonce> = pick(&file["pnonces"], indices)?;
    Ok(AggregatedNonce::new(&nonces.iter().collect::<Vec<_>>()))
}

/// The entry of the file's list `name`s that the case selects, or the file's only `name`.
fn selected<'a>(file: &'a Value, case: &Value, name: &str) -> &'a Value {
    let index = case[format!("{name}_index")].as_u64().unwrap_or(0) as usize;
    file.get(name).unwrap_or(&file[format!("{name}s")][index])
}

/// Runs every case of both lists. A valid one must give `expected`, and a bad one its error.
fn run(file: &Value, errors: &str, operation: impl Fn(&Value) -> Result<String, Error>) {
    for case in cases(&file["valid_test_cases"]) {
        let expected = match &case["expected"] {
            Value::Array(parts) => parts.iter().map(text).collect(),
            value => text(value).to_owned(),
        };
        assert_eq!(operation(case), Ok(expected.to_lowercase()), "{case}");
    }
    for case in cases(&file[errors]) {
        // Like libsecp256k1's, a session does not keep the list of keys. The BIP allows that.
        if !text(&case["comment"]).contains("This test case is optional") {
            assert_eq!(operation(case), Err(expected_error(case)), "{case}");
        }
    }
}

fn expected_error(case: &Value) -> Error {
    match text(case["error"].get("contrib").unwrap_or(&case["error"]["message"])) {
        "pubkey" => Error::InvalidPublicKey,
        "psig" => Error::InvalidSignature,
        cause if cause.contains("nonce") => Error::InvalidNonce,
        cause if cause.contains("less than n") => Error::InvalidScalar,
        cause if cause.contains("infinity") => Error::InvalidTweak,
        cause if cause.contains("must be included") => Error::WrongSigner,
        cause => panic!("unknown cause: {cause}"),
    }
}

fn sign(file: &Value, case: &Value) -> Result<String, Error> {
    let nonce = text(selected(file, case, "aggnonce")).parse()?;
    let session = Session::new(&cache(file, case)?, nonce, &bytes(selected(file, case, "msg")));
    let secret = SecretNonce::dangerous_from_bytes(&array(text(selected(file, case, "secnonce"))))?;
    Ok(session.partial_sign(secret, &parse(&file["sk"]))?.to_string())
}

fn verify(file: &Value, case: &Value, signature: &Value) -> Result<(), Error> {
    let nonce = nonce_sum(file, &case["nonce_indices"])?;
    let session = Session::new(&cache(file, case)?, nonce, &bytes(selected(file, case, "msg")));
    let signer = number(&case["signer_index"]);
    let nonce = pick(&file["pnonces"], &case["nonce_indices"])?[signer];
    session.partial_verify(&text(signature).parse()?, &nonce, keys(file, case)?[signer])
}

#[test]
#[ignore = "needs the BIP-327 vectors in $KOBLITZ_TEST_DATA"]
fn key_sorting_and_aggregation() {
    let file = json("bip327/key_sort_vectors.json");
    let mut keys: Vec<PublicKey> = cases(&file["pubkeys"]).iter().map(parse).collect();
    koblitz::sort_pubkeys(&mut keys);
    assert!(keys.into_iter().eq(cases(&file["sorted_pubkeys"]).iter().map(parse::<PublicKey>)));

    let file = json("bip327/key_agg_vectors.json");
    run(&file, "error_test_cases", |case| Ok(cache(&file, case)?.agg_pk().to_string()));
}

#[test]
#[ignore = "needs the BIP-327 vectors in $KOBLITZ_TEST_DATA"]
fn nonce_generation_and_aggregation() {
    for case in cases(&json("bip327/nonce_gen_vectors.json")["test_cases"]) {
        let given = |name: &str| Some(&case[name]).filter(|value| !value.is_null());
        let (secret, public) = musig::new_nonce_pair(
            SessionSecretRand::assume_uniformly_random(array(text(&case["rand_"]))).unwrap(),
            given("aggpk").map(parse),
            given("sk").map(parse).as_ref(),
            parse(&case["pk"]),
            given("msg").map(bytes).as_deref(),
            given("extra_in").map(text).map(array),
        );
        assert_eq!(secret.dangerous_into_bytes(), array(text(&case["expected_secnonce"])));
        assert_eq!(public, parse(&case["expected_pubnonce"]));
    }
    let file = json("bip327/nonce_agg_vectors.json");
    run(&file, "error_test_cases", |case| {
        Ok(nonce_sum(&file, &case["pnonce_indices"])?.to_string())
    });
}

#[test]
#[ignore = "needs the BIP-327 vectors in $KOBLITZ_TEST_DATA"]
fn signing_and_verification() {
    let file = json("bip327/sign_verify_vectors.json");
    let tweaked = json("bip327/tweak_vectors.json");
    for (file, errors) in [(&file, "sign_error_test_cases"), (&tweaked, "error_test_cases")] {
        run(file, errors, |case| sign(file, case));
        for case in cases(&file["valid_test_cases"]) {
            assert_eq!(verify(file, case, &case["expected"]), Ok(()), "{case}");
        }
    }
    for case in cases(&file["verify_fail_test_cases"]) {
        let verdict = verify(&file, case, &case["sig"]);
        assert!(
            matches!(verdict, Err(Error::IncorrectSignature | Error::InvalidSignature)),
            "{case}"
        );
    }
    for case in cases(&file["verify_error_test_cases"]) {
        assert_eq!(verify(&file, case, &case["sig"]), Err(expected_error(case)), "{case}");
    }
}

#[test]
#[ignore = "needs the BIP-327 vectors in $KOBLITZ_TEST_DATA"]
fn deterministic_signing() {
    let file = json("bip327/det_sign_vectors.json");
    run(&file, "error_test_cases", |case| {
        let (nonce, signature) = musig::deterministic_sign(
            &parse(&file["sk"]),
            &text(&case["aggothernonce"]).parse()?,
            &keys(&file, case)?.iter().collect::<Vec<_>>(),
            &tweaks(&file, case)?,
            &bytes(selected(&file, case, "msg")),
            case["rand"].as_str().map(array).as_ref(),
        )?;
        Ok(format!("{nonce}{signature}"))
    });
}

#[test]
#[ignore = "needs the BIP-327 vectors in $KOBLITZ_TEST_DATA"]
fn signature_aggregation() {
    let file = json("bip327/sig_agg_vectors.json");
    run(&file, "error_test_cases", |case| {
        let cache = cache(&file, case)?;
        let message = bytes(&file["msg"]);
        let nonce = nonce_sum(&file, &case["nonce_indices"])?;
        assert_eq!(nonce, parse(&case["aggnonce"]));
        let parts: Vec<PartialSignature> = pick(&file["psigs"], &case["psig_indices"])?;
        let sum = Session::new(&cache, nonce, &message)
            .partial_sig_agg(&parts.iter().collect::<Vec<_>>());
        Ok(sum.verify(&cache.agg_pk(), &message)?.to_string())
    });
}
