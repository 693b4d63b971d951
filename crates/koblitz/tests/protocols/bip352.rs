//! BIP-352's sending and receiving vectors, with every expected field.

use std::collections::BTreeSet;

use koblitz::hash::sha256;
use koblitz::silent_payments::{
    self as sp, Address, Eligibility, Input, Network, Outputs, Rows, Scanner, SendError,
    SenderInput, TweakBatch, Tweaks, Wallet,
};
use koblitz::{PublicKey, Scalar, SecretKey, schnorr};
use serde_json::Value;

use crate::support::*;

const FILE: &str = "bip352/send_and_receive_test_vectors.json";

fn outpoint(input: &Value) -> [u8; 36] {
    let txid = bytes(&input["txid"]).into_iter().rev();
    txid.chain((number(&input["vout"]) as u32).to_le_bytes())
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

fn spent_script(input: &Value) -> Vec<u8> {
    bytes(&input["prevout"]["scriptPubKey"]["hex"])
}

/// Splits a serialised witness whose items are shorter than 253 bytes.
fn witness_items(witness: &[u8]) -> Vec<&[u8]> {
    let Some((&count, mut rest)) = witness.split_first() else { return Vec::new() };
    let items = (0..count).map(|_| {
        let length = *rest.split_off_first().unwrap();
        rest.split_off(..usize::from(length)).unwrap()
    });
    let items = items.collect();
    assert!(rest.is_empty());
    items
}

/// The root of a script-path spend's tree, which in these vectors has one leaf.
fn merkle_root(input: &Value) -> [u8; 32] {
    let witness = bytes(&input["txinwitness"]);
    let items = witness_items(&witness);
    let script = items[items.iter().rposition(|item| item.len() == 33).unwrap() - 1];
    koblitz::hash::tagged_sha256(b"TapLeaf", &[&[0xc0, script.len() as u8], script].concat())
}

/// Each input's eligible key, and the transaction's tweak, on which every back end must agree.
fn keys_and_tweak(vin: &[Value]) -> (Vec<Option<PublicKey>>, Option<PublicKey>) {
    let raw: Vec<_> = vin
        .iter()
        .map(|v| [spent_script(v), bytes(&v["scriptSig"]), bytes(&v["txinwitness"])])
        .collect();
    let witnesses: Vec<_> = raw.iter().map(|[.., witness]| witness_items(witness)).collect();
    let inputs: Vec<_> = (0..vin.len())
        .map(|i| Input::new(outpoint(&vin[i]), &raw[i][0], &raw[i][1], &witnesses[i]))
        .collect();
    let tweak = sp::tweak(&inputs).ok();
    for backend in backends() {
        let mut batch = TweakBatch::new();
        batch.push(&inputs);
        assert_eq!(batch.compute(backend).pop().unwrap().ok(), tweak, "{backend}");
    }
    let key = |input: &Input| match input.eligibility() {
        Eligibility::Key(key) => Some(key),
        _ => None,
    };
    (inputs.iter().map(key).collect(), tweak)
}

fn optional_key(value: &Value) -> Option<PublicKey> {
    (!value.is_null()).then(|| parse(value))
}

fn sum(keys: &[Option<PublicKey>]) -> Option<PublicKey> {
    PublicKey::combine_keys(&keys.iter().flatten().collect::<Vec<_>>()).ok()
}

fn check_sending(given: &Value, expected: &Value) {
    let vin = cases(&given["vin"]);
    let (keys, tweak) = keys_and_tweak(vin);
    assert!(
        keys.iter()
            .flatten()
            .copied()
            .eq(list(&expected["input_pub_keys"]).iter().map(parse::<PublicKey>))
    );
    let secret_sum = expected.get("input_private_key_sum").map(parse::<SecretKey>);
    assert_eq!(sum(&keys), secret_sum.as_ref().map(SecretKey::public_key));

    let mut recipients = Vec::new();
    for recipient in cases(&given["recipients"]) {
        let address: Address = parse(&recipient["address"]);
        assert_eq!(address.scan_key(), parse(&recipient["scan_pub_key"]));
        assert_eq!(address.spend_key(), parse(&recipient["spend_pub_key"]));
        recipients.extend(vec![address; recipient.get("count").map_or(1, number)]);
    }
    let secrets: Vec<SecretKey> = vin.iter().map(|v| parse(&v["private_key"])).collect();
    let owned: Vec<_> =
        vin.iter().zip(&secrets).map(|(v, key)| (spent_script(v), key.public_key())).collect();
    let inputs = vin.iter().zip(&owned).enumerate().map(|(i, (input, (script, public)))| {
        let at = outpoint(input);
        match (keys[i], script[0]) {
            (Some(_), _) => SenderInput::with_key(at, script, &secrets[i]),
            (None, 0x51) => SenderInput::unspendable_taproot(at, script, merkle_root(input)),
            (None, 0xa9) => SenderInput::ineligible(at, script),
            (None, _) => SenderInput::uncompressed(at, script, public),
        }
    });
    let sent = sp::send(&inputs.collect::<Vec<_>>(), &recipients);

    let shared_secrets = cases(&expected["shared_secrets"]);
    match sent {
        Ok(outputs) => {
            let found: BTreeSet<_> = outputs.iter().copied().collect();
            assert!(
                cases(&expected["outputs"])
                    .iter()
                    .any(|set| found == list(set).iter().map(parse).collect())
            );
            // Each output follows from its listed shared secret, with k in the order given.
            for (i, address) in recipients.iter().enumerate() {
                let k = recipients[..i]
                    .iter()
                    .filter(|other| other.scan_key() == address.scan_key())
                    .count();
                let data = [&bytes(&shared_secrets[i])[..], &(k as u32).to_be_bytes()].concat();
                let t = Scalar::from_be_bytes(koblitz::hash::tagged_sha256(
                    b"BIP0352/SharedSecret",
                    &data,
                ))
                .unwrap();
                assert_eq!(outputs[i], address.spend_key().add_exp_tweak(&t).unwrap().into());
            }
        }
        Err(error) => {
            assert!(
                list(&expected["outputs"][0]).is_empty() && shared_secrets[0].is_null(),
                "{error}"
            );
            let cause = match tweak {
                Some(_) => SendError::TooManyOutputs { recipient: 2323 },
                None if keys.iter().any(Option::is_some) => SendError::KeysCancel,
                None => SendError::NoEligibleInput,
            };
            assert_eq!(error, cause);
        }
    }
}

fn check_receiving(given: &Value, expected: &Value) {
    let scan: SecretKey = parse(&given["key_material"]["scan_priv_key"]);
    let spend: SecretKey = parse(&given["key_material"]["spend_priv_key"]);
    let labels = list(&given["labels"]).iter().map(|label| number(label) as u32);
    let wallet = Wallet::new(scan.clone(), spend.public_key(), labels.clone()).unwrap();
    let labelled = labels.map(|label| wallet.labelled_address(Network::Mainnet, label).unwrap());
    let addresses = [wallet.address(Network::Mainnet)].into_iter().chain(labelled);
    assert!(
        addresses
            .map(|address| address.to_string())
            .eq(cases(&expected["addresses"]).iter().map(text))
    );

    let (keys, tweak) = keys_and_tweak(cases(&given["vin"]));
    assert_eq!(tweak, optional_key(&expected["tweak"]));
    assert_eq!(sum(&keys), optional_key(&expected["input_pub_key_sum"]));
    let shared = tweak.map(|tweak| tweak.mul_tweak(&scan.to_scalar()).unwrap());
    assert_eq!(shared, optional_key(&expected["shared_secret"]));
    let Some(tweak) = tweak else { return assert!(list(&expected["outputs"]).is_empty()) };

    let outputs: Vec<[u8; 32]> = cases(&given["outputs"]).iter().map(text).map(array).collect();
    let tweaks = [tweak.serialize()];
    let offsets = [0, outputs.len() as u32];
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs)).unwrap();
    for backend in backends() {
        let payments = wallet.scan(&Scanner::new(backend), &rows).unwrap();
        if let Some(count) = expected.get("n_outputs") {
            assert_eq!(payments.len(), number(count), "{backend}");
            continue;
        }
        let found = payments.iter().map(|(_, payment)| {
            let pair = payment.spending_key(&spend).unwrap().keypair();
            let signature = schnorr::sign_with_aux_rand(
                &sha256(b"message"),
                &pair,
                &sha256(b"random auxiliary data"),
            );
            [
                &outputs[payment.output][..],
                &payment.priv_key_tweak.to_be_bytes(),
                signature.as_byte_array(),
            ]
            .map(hex::encode)
        });
        let fields = |output: &Value| {
            ["pub_key", "priv_key_tweak", "signature"].map(|name| text(&output[name]).to_owned())
        };
        assert_eq!(
            found.collect::<BTreeSet<_>>(),
            list(&expected["outputs"]).iter().map(fields).collect(),
            "{backend}"
        );
    }
}

fn check_all(side: &str, check: fn(&Value, &Value)) {
    let file = json(FILE);
    assert_eq!(list(&file).len(), 28);
    for case in list(&file) {
        println!("{}", case["comment"]);
        cases(&case[side]).iter().for_each(|test| check(&test["given"], &test["expected"]));
    }
}

#[test]
#[ignore = "needs the BIP-352 vectors in $KOBLITZ_TEST_DATA"]
fn sending_vectors() {
    check_all("sending", check_sending);
}

#[test]
#[ignore = "needs the BIP-352 vectors in $KOBLITZ_TEST_DATA"]
fn receiving_vectors() {
    check_all("receiving", check_receiving);
}
