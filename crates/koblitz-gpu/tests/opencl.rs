//! The published vectors, through the real OpenCL host.

use std::path::PathBuf;
use std::sync::LazyLock;

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Matcher, Outputs, Rows, Tweaks, Wallet};
use koblitz::{Keypair, Message, SecretKey, XOnlyPublicKey, schnorr};
use koblitz_gpu::{Api, Error, Gpu, Options, Selection, devices};
use serde_json::Value;

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open(Selection::Only(Api::OpenCl)).unwrap());

fn vectors(name: &str) -> String {
    let default = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into();
    let data: PathBuf = std::env::var_os("KOBLITZ_TEST_DATA").map_or_else(default, Into::into);
    std::fs::read_to_string(data.join("vectors").join(name)).unwrap()
}

fn bytes<const N: usize>(text: &str) -> [u8; N] {
    hex::decode(text).unwrap().try_into().unwrap()
}

fn field<const N: usize>(value: &Value) -> [u8; N] {
    bytes(value.as_str().unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn assert_no_fallback() {
    let stats = GPU.stats();
    assert!(stats.device_batches > 0 && stats.fallback_batches + stats.small_batches == 0);
}

#[test]
#[ignore = "needs OpenCL and outside data"]
fn bip352_vectors() {
    let cases: Value =
        serde_json::from_str(&vectors("bip352/send_and_receive_test_vectors.json")).unwrap();
    let mut counts = [0, 0];
    for case in list(&cases).iter().flat_map(|case| list(&case["receiving"])) {
        let given = &case["given"];
        let expected = &case["expected"];
        if !expected["tweak"].is_string() {
            continue;
        }
        let key = |name| SecretKey::from_secret_bytes(field(&given["key_material"][name])).unwrap();
        let labels = list(&given["labels"]).iter().map(|label| label.as_u64().unwrap() as u32);
        let spend = key("spend_priv_key").public_key();
        let wallet = Wallet::new(key("scan_priv_key"), spend, labels).unwrap();
        let outputs: Vec<_> = list(&given["outputs"]).iter().map(field).collect();
        let tweaks = [field(&expected["tweak"])];
        let offsets = [0, outputs.len() as u32];
        let rows = Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs));

        let pays = expected["outputs"].as_array().is_none_or(|outputs| !outputs.is_empty());
        assert_eq!(GPU.find(&[wallet.keys()], &rows.unwrap()).unwrap().len(), usize::from(pays));
        counts[usize::from(pays)] += 1;
    }
    assert!(counts[0] > 0 && counts[1] > 20, "{counts:?}");
    assert_no_fallback();
}

#[test]
#[ignore = "needs OpenCL and outside data"]
fn bip340_vectors() {
    let text = vectors("bip340/test-vectors.csv");
    let mut counts = [0, 0];
    for line in text.lines().skip(1) {
        let cells: Vec<_> = line.split(',').collect();
        let message = hex::decode(cells[4]).unwrap();
        let valid = cells[6] == "TRUE";
        let signature = schnorr::Signature::from_byte_array(bytes(cells[5]));
        if !cells[1].is_empty() {
            let pair = Keypair::from_secret_bytes(bytes(cells[1])).unwrap();
            assert_eq!(GPU.sign_schnorr(&[(&message, &pair, bytes(cells[3]))]), [signature]);
            counts[0] += 1;
        }
        if let Ok(key) = XOnlyPublicKey::from_byte_array(bytes(cells[2])) {
            assert_eq!(
                GPU.verify_schnorr(&[(signature, &message, key)])[0].is_ok(),
                valid,
                "{line}"
            );
            counts[1] += 1;
        }
    }
    assert_eq!(counts, [8, 17]);
    assert_no_fallback();
}

#[test]
#[ignore = "needs OpenCL and outside data"]
fn rfc6979_vectors() {
    let file: Value = serde_json::from_str(&vectors("ecdsa/rfc6979.json")).unwrap();
    let case = |case: &Value| {
        let signature = ecdsa::Signature::from_compact(&field::<64>(&case["signature"])).unwrap();
        let pair = Keypair::from_secret_bytes(field(&case["d"])).unwrap();
        (signature, Message::from(field::<32>(&case["m"])), pair)
    };
    let cases: Vec<_> = list(&file["valid"]).iter().map(case).collect();
    assert_eq!(cases.len(), 520);
    let items: Vec<_> = cases.iter().map(|(_, message, pair)| (*message, pair)).collect();
    assert!(GPU.sign_ecdsa(&items).into_iter().eq(cases.iter().map(|case| case.0)));
    let claims: Vec<_> = cases.iter().map(|(s, m, pair)| (*s, *m, pair.public_key())).collect();
    assert_eq!(GPU.verify_ecdsa(&claims, HighS::Reject), vec![Ok(()); 520]);
    assert_no_fallback();
}

#[test]
fn names_parse_and_print() {
    for name in Selection::NAMES {
        assert_eq!(name.parse::<Selection>().unwrap().to_string(), *name);
    }
    let error = "CUDA\n".parse::<Selection>().unwrap_err().to_string();
    assert!(error.contains(r#""CUDA\n""#) && error.contains("gpu, cuda, opencl, metal"), "{error}");
}

#[test]
fn a_missing_back_end_is_an_error_and_the_verifier_still_works() {
    let devices = devices();
    let has_gpu = devices.iter().any(|device| device.is_gpu());
    let lacks = |api| devices.iter().all(|device| device.api() != api);
    let missing = [Api::Cuda, Api::Metal, Api::OpenCl].into_iter().filter(|&api| lacks(api));
    for selection in missing.map(Selection::Only).chain((!has_gpu).then_some(Selection::Best)) {
        let error = Gpu::open(selection).unwrap_err();
        assert!(matches!(error, Error::Missing { .. }));
        assert!(error.to_string().contains(&format!("{selection} is not available: ")), "{error}");
    }

    let verifier = Options::new().verifier();
    let pair = Keypair::from_secret_bytes([1; 32]).unwrap();
    assert_eq!(verifier.devices().is_empty(), !has_gpu);
    let signature = schnorr::sign_no_aux_rand(b"a", &pair);
    let key = pair.x_only_public_key().0;
    let verdicts = verifier.verify_schnorr(&[(signature, b"a", key), (signature, b"b", key)]);
    assert!(verdicts.iter().map(Result::is_ok).eq([true, false]));
    let signature = ecdsa::sign([1; 32], &pair.secret_key());
    let claims = [[1; 32], [2; 32]].map(|digest| (signature, digest.into(), pair.public_key()));
    assert!(
        verifier.verify_ecdsa(&claims, HighS::Reject).iter().map(Result::is_ok).eq([true, false])
    );
}
