//! Which inputs count, and the tweak that they give.

use koblitz::silent_payments::{Eligibility, Input, NoTweak, SkipReason, TweakBatch, tweak};
use secp256k1::PublicKey;

use crate::backends::backends;
use crate::model::{ours, points, tagged, times, x_only};

fn outpoint(index: u32) -> [u8; 36] {
    [&[1; 32][..], &index.to_le_bytes()].concat().try_into().unwrap()
}

fn script(start: &[u8], len: usize) -> Vec<u8> {
    [start, &vec![9; len]].concat()
}

/// The tweak of P2WPKH inputs with these keys, followed by inputs that spend `others`.
fn tweak_of(keys: &[PublicKey], others: &[Vec<u8>]) -> Result<koblitz::PublicKey, NoTweak> {
    let keys: Vec<_> = keys.iter().map(PublicKey::serialize).collect();
    let witnesses: Vec<[&[u8]; 2]> = keys.iter().map(|key| [&b"signature"[..], key]).collect();
    let p2wpkh = script(&[0, 20], 20);
    let own = witnesses.iter().map(|witness| Input::new(outpoint(1), &p2wpkh, &[], witness));
    let others = others.iter().map(|spent| Input::new(outpoint(256), spent, &[], &witnesses[0]));
    let inputs: Vec<_> = own.chain(others).collect();

    let single = tweak(&inputs);
    let mut batch = TweakBatch::new();
    for inputs in [&inputs[..], &[], &inputs] {
        batch.push(inputs);
    }
    for backend in backends() {
        assert_eq!(batch.clone().compute(backend), [single, Err(NoTweak::NoEligibleInput), single]);
    }
    single
}

fn expected(sum: &PublicKey, index: u32) -> Result<koblitz::PublicKey, NoTweak> {
    Ok(ours(&times(sum, tagged("BIP0352/Inputs", &[&outpoint(index), &sum.serialize()]))))
}

#[test]
fn only_the_total_must_be_finite() {
    let a = points("sum", 1)[0];
    assert_eq!(tweak_of(&[a, a.negate(), a], &[]), expected(&a, 1));
    assert_eq!(tweak_of(&[a, a, a.negate()], &[]), expected(&a, 1));
    assert_eq!(tweak_of(&[a, a.negate()], &[]), Err(NoTweak::KeysCancel));
}

#[test]
fn an_ineligible_input_gives_its_outpoint_and_a_future_one_forbids_the_tweak() {
    let a = points("others", 1)[0];
    // P2WSH, pay-to-anchor, and three scripts that only resemble version 2. Index 256 sorts first.
    for spent in [
        script(&[0, 32], 32),
        vec![0x51, 2, 0x4e, 0x73],
        script(&[0x52, 1], 1),
        script(&[0x52, 41], 41),
        script(&[0x52, 32], 33),
    ] {
        assert_eq!(tweak_of(&[a], &[spent]), expected(&a, 256));
    }
    for spent in [script(&[0x52, 32], 32), script(&[0x60, 2], 2), script(&[0x60, 40], 40)] {
        assert_eq!(tweak_of(&[a], &[spent]), Err(NoTweak::FutureSegwit));
    }
}

#[test]
fn taproot_witnesses_are_read_past_the_annex() {
    let key = points("taproot", 1)[0];
    let spent = [&[0x51, 32][..], &x_only(&key)].concat();
    let nums =
        hex::decode("c050929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0").unwrap();
    let even = PublicKey::from_slice(&[&[2][..], &x_only(&key)].concat()).unwrap();
    let counts = Eligibility::Key(ours(&even));
    let unspendable = Eligibility::Skipped(SkipReason::UnspendableInternalKey);
    let cases: [(&[&[u8]], _); 7] = [
        (&[b"\x50signature"], counts),
        (&[&nums, b"\x50annex"], counts),
        (&[b"script", &nums[..32]], counts),
        (&[b"script", b""], counts),
        (&[b"script", &nums], unspendable),
        (&[b"script", &nums, b"\x50annex"], unspendable),
        (&[], Eligibility::Skipped(SkipReason::NoCompressedKey)),
    ];
    for (witness, eligibility) in cases {
        assert_eq!(Input::new(outpoint(0), &spent, &[], witness).eligibility(), eligibility);
    }
}
