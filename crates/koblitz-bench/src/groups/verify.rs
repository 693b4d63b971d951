//! Verification as a node needs it: one verdict for a batch, taproot commitments, a real block,
//! and items that are made to be slow.

use std::cell::LazyCell;

use anyhow::Result;
use koblitz::batch::{self, TaprootCommitment};
use koblitz::ecdsa::{self, HighS};
use koblitz::hash::tagged_sha256;
use koblitz::{Backend, Message, Point, PublicKey, XOnlyPublicKey, hazmat, schnorr};

use crate::data::block::{self, Block};
use crate::data::samples::{self, BATCH, Sample};
use crate::data::spends::{Check, Checks};
use crate::data::{scalar, secret};
use crate::harness::Timing::Variable;
use crate::harness::{Group, Race, Side, Suite};
use crate::peers::{libsecp, ours, secp};
use crate::text::count;

pub const GROUP: Group =
    Group { name: "verify", about: "one verdict for a batch, commitments and a real block", rows };

const ALL_GOALS: &[(&str, f64)] = &[("ifma512", 15.0), ("avx2", 7.0)];

/// A side that gives one verdict on `size` items, which counts as the verdict of each.
fn one_verdict<'a>(size: usize, verdict: impl Fn() -> bool + 'a) -> Side<'a> {
    let for_each = move |verdicts: &[bool]| Ok(vec![u8::from(verdicts[0]); size]);
    ours(Variable).batch().chunks(size, size, move |_| Ok(verdict()), for_each)
}

fn verdict_byte(verdict: &bool) -> [u8; 1] {
    [u8::from(*verdict)]
}

fn all_signatures(size: usize) -> Race<'static> {
    let all = || samples::first(size);
    let items: Vec<_> = all().map(|s| (s.our_schnorr(), &s.message[..], s.our_x_only())).collect();
    let theirs = secp(Variable).each(
        all().map(|s| (s, libsecp::parse_x_only(&s.x()))),
        |(s, key)| libsecp::verify_schnorr(&s.schnorr, &s.message, key),
        verdict_byte,
    );
    let side = |backend| {
        let items = items.clone();
        one_verdict(size, move || batch::verify_all(backend, &items, &[]).is_ok())
    };
    Race::per_backend(side).peer(theirs)
}

fn commitments(size: usize, valid: fn(Backend, &[TaprootCommitment]) -> bool) -> Race<'static> {
    let output = |s: &Sample| s.our_x_only().add_tweak(&scalar(&s.other)).expect("not infinity");
    let claims: Vec<_> = samples::first(size).map(|s| (s, output(s))).collect();
    let items: Vec<_> = (claims.iter())
        .map(|(s, (key, parity))| {
            TaprootCommitment::new(s.our_x_only(), scalar(&s.other), key.to_byte_array(), *parity)
        })
        .collect();
    let theirs = secp(Variable).each(
        claims.iter().map(|(s, (key, parity))| {
            (key.to_byte_array(), parity.to_u8(), libsecp::parse_x_only(&s.x()), s.other)
        }),
        |(output, parity, internal, tweak)| libsecp::check_tweak(output, *parity, internal, tweak),
        verdict_byte,
    );
    let side = |backend| {
        let items = items.clone();
        one_verdict(size, move || valid(backend, &items))
    };
    Race::per_backend(side).peer(theirs)
}

/// Crafted items beside valid ones, on one back end. `accepted` counts the items that pass.
fn worst_case<T: 'static>(
    crafted: Vec<T>,
    valid: Vec<T>,
    accepted: impl Fn(&[T]) -> usize + Copy + 'static,
) -> Race<'static> {
    let size = valid.len();
    let crafted = one_verdict(size, move || accepted(&crafted) == 0);
    let valid = ours(Variable).batch().qualified("valid items").chunks(
        size,
        size,
        move |_| Ok(accepted(&valid)),
        move |counts| Ok(vec![u8::from(counts[0] == size); size]),
    );
    Race::new(crafted.expects(vec![1; size]))
        .peer(valid.expects(vec![1; size]))
        .then(|row, _| _ = row.goal_cost("koblitz, valid items", 1.5))
}

fn passed(verdicts: Vec<Result<(), koblitz::Error>>) -> usize {
    verdicts.iter().flatten().count()
}

/// With the key -(message / r)·G, the nonce point is infinity.
fn crafted_ecdsa(backend: Backend, size: usize) -> Race<'static> {
    let item = |s: &Sample, key| (s.our_ecdsa(), Message::from_digest(s.message), key);
    let crafted = |s: &Sample| {
        let r = scalar(s.ecdsa.first_chunk().expect("64 bytes"));
        let key = Point::mul_generator(&-(scalar(&s.message) * r.invert()));
        item(s, key.try_into().expect("not infinity"))
    };
    worst_case(
        samples::first(size).map(crafted).collect(),
        samples::first(size).map(|s| item(s, s.our_key())).collect(),
        move |items| passed(batch::verify_ecdsa(backend, items, HighS::Reject)),
    )
}

/// With s = challenge · secret key, the nonce point is infinity.
fn crafted_schnorr(backend: Backend, size: usize) -> Race<'static> {
    let item = |s: &'static Sample, signature| (signature, &s.message[..], s.our_x_only());
    let crafted = |s: &'static Sample| {
        let r = &s.schnorr[..32];
        let challenge = tagged_sha256(b"BIP0340/challenge", &[r, &s.x(), &s.message].concat());
        let key = hazmat::schnorr::even_secret(&secret(&s.secret).keypair());
        let product = (scalar(&challenge) * key.to_scalar()).to_be_bytes();
        item(s, schnorr::Signature::from_slice(&[r, &product].concat()).expect("64 bytes"))
    };
    worst_case(
        samples::first(size).map(crafted).collect(),
        samples::first(size).map(|s| item(s, s.our_schnorr())).collect(),
        move |items| passed(batch::verify_schnorr(backend, items)),
    )
}

/// One bad signature many times over, so that equal and opposite points meet in every bucket.
fn crafted_all(backend: Backend, size: usize) -> Race<'static> {
    let item = |s: &'static Sample| (s.our_schnorr(), &s.message[..], s.our_x_only());
    let valid: Vec<_> = samples::first(size).map(item).collect();
    let crafted = vec![(valid[0].0, valid[1].1, valid[0].2); size];
    worst_case(crafted, valid, move |items| {
        batch::verify_all(backend, items, &[]).map_or(0, |()| items.len())
    })
}

/// `None` if anything does not parse.
fn block_in_batches(backend: Backend, checks: &Checks) -> Option<bool> {
    let keys: Vec<_> = checks.ecdsa.iter().map(|check| &check.key).collect();
    let items =
        checks.ecdsa.iter().zip(batch::parse_public_keys(backend, &keys)).map(|(check, key)| {
            let signature = ecdsa::Signature::from_der_lax(&check.signature).ok()?;
            Some((signature, Message::from_digest(check.hash), key.ok()?))
        });
    let verdicts = batch::verify_ecdsa(backend, &items.collect::<Option<Vec<_>>>()?, HighS::Accept);

    let keys = checks.schnorr.iter().map(|check| check.key[..].try_into().ok());
    let keys = batch::parse_x_only_public_keys(backend, &keys.collect::<Option<Vec<_>>>()?);
    let items = checks.schnorr.iter().zip(keys).map(|(check, key)| {
        Some((schnorr::Signature::from_slice(&check.signature).ok()?, &check.hash[..], key.ok()?))
    });
    let all = batch::verify_all(backend, &items.collect::<Option<Vec<_>>>()?, &[]);
    Some(all.is_ok() && verdicts.iter().all(Result::is_ok))
}

fn our_single(Check { signature, hash, key }: &Check) -> Result<(), koblitz::Error> {
    if key.len() == 32 {
        schnorr::Signature::from_slice(signature)?.verify(hash, &XOnlyPublicKey::from_slice(key)?)
    } else {
        let signature = ecdsa::Signature::from_der_lax(signature)?;
        ecdsa::verify_with_policy(&signature, *hash, &PublicKey::from_slice(key)?, HighS::Accept)
    }
}

fn their_single(Check { signature, hash, key }: &Check) -> bool {
    match (signature[..].try_into(), key[..].try_into()) {
        (Ok(signature), Ok(x)) => {
            libsecp::verify_schnorr(signature, hash, &libsecp::parse_x_only(x))
        }
        _ => libsecp::parse(key).is_some_and(|key| libsecp::verify_lax(signature, hash, &key)),
    }
}

fn block_rows(suite: &mut Suite) -> Result<()> {
    const BATCHES: &str = "block 866342, in batches";
    const SINGLES: &str = "block 866342, in single calls";
    if !Block::is_there() {
        suite.skip(BATCHES, block::MISSING);
        suite.skip(SINGLES, block::MISSING);
        return Ok(());
    }
    let limit = suite.size(usize::MAX, 200);
    let checks = LazyCell::new(|| {
        let mut checks = Checks::of(&Block::load()?)?;
        checks.ecdsa.truncate(limit);
        checks.schnorr.truncate(limit);
        anyhow::Ok(checks)
    });
    let race = |ours: &dyn Fn(&Checks) -> Race<'static>| {
        let checks = checks.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?;
        let all = checks.ecdsa.iter().chain(&checks.schnorr).cloned();
        // Every signature of a block is valid, so a wrong hash cannot pass as agreement.
        let theirs = secp(Variable).each(all, their_single, verdict_byte);
        let ecdsa = count(checks.ecdsa.len());
        let schnorr = count(checks.schnorr.len());
        let note = format!("{ecdsa} ECDSA and {schnorr} Schnorr, with parsing of keys and DER");
        let race = ours(checks).peer(theirs.expects(vec![1; checks.len()]));
        anyhow::Ok(race.then(move |record, _| _ = record.note(&note)))
    };
    suite.race(BATCHES, || {
        race(&|checks| {
            Race::per_backend(|backend| {
                let (checks, size) = (checks.clone(), checks.len());
                one_verdict(size, move || block_in_batches(backend, &checks) == Some(true))
                    .expects(vec![1; size])
            })
        })
    })?;
    suite.race(SINGLES, || {
        race(&|checks| {
            let all = checks.ecdsa.iter().chain(&checks.schnorr).cloned();
            let side = ours(Variable).each(all, |check| our_single(check).is_ok(), verdict_byte);
            Race::new(side.expects(vec![1; checks.len()]))
        })
    })
}

fn rows(suite: &mut Suite) -> Result<()> {
    let size = suite.size(BATCH, 128);
    let name = |operation: &str, size| format!("{operation}, {} at once", count(size));

    suite.table("One valid item; all keys are distinct");
    suite.race(&name("Schnorr, one verdict", size), || {
        Ok(all_signatures(size).goals(ALL_GOALS).chart("Schnorr batch with one verdict"))
    })?;
    for size in [size / 4, size / 32] {
        suite.race(&name("Schnorr, one verdict", size), || Ok(all_signatures(size)))?;
    }
    suite.race(&name("taproot commitments, a verdict each", size), || {
        let each = |backend, items: &[_]| {
            batch::verify_commitments(backend, items).iter().all(Result::is_ok)
        };
        Ok(commitments(size, each))
    })?;
    suite.race(&name("taproot commitments, one verdict", size), || {
        Ok(commitments(size, |backend, items| batch::verify_all(backend, &[], items).is_ok()))
    })?;

    suite.table("One item of a batch that is crafted to be slow");
    for backend in Backend::available() {
        suite.race(&format!("crafted ECDSA, {backend}"), || Ok(crafted_ecdsa(backend, size)))?;
        suite
            .race(&format!("crafted Schnorr, {backend}"), || Ok(crafted_schnorr(backend, size)))?;
        let name = format!("crafted Schnorr, one verdict, {backend}");
        suite.race(&name, || Ok(crafted_all(backend, size)))?;
    }

    suite.table("One single-key signature of a real block, from bytes");
    block_rows(suite)?;
    suite.skip_absent_backends("every row");
    Ok(())
}
