//! Batch operations on each back end. libsecp256k1 has none, so it makes single calls.

use anyhow::Result;
use koblitz::ecdsa::HighS;
use koblitz::{Backend, Keypair, Message, PublicKey, batch};

use super::ops::signatures as single;
use crate::data::samples::{self, BATCH, Sample};
use crate::data::secret;
use crate::harness::Timing::{self, Constant, Variable};
use crate::harness::{Group, Race, Side, Suite};
use crate::peers::{libsecp, ours, secp};
use crate::text::count;

pub const GROUP: Group =
    Group { name: "batch", about: "every batch operation, on each back end", rows };

const VERIFY_GOALS: &[(&str, f64)] = &[("ifma512", 9.0), ("avx2", 2.0)];
const SIGN_GOALS: &[(&str, f64)] = &[("ifma512", 4.0)];
const ECDH_GOALS: &[(&str, f64)] = &[("ifma512", 9.0)];

/// One call on all the items, on each back end, beside libsecp256k1.
fn race<'a, I: Clone + 'a, O: 'a, B: AsRef<[u8]> + 'a>(
    timing: Timing,
    items: impl Iterator<Item = I>,
    run: fn(Backend, &[I]) -> Vec<O>,
    bytes: fn(&O) -> B,
    theirs: Side<'a>,
) -> Race<'a> {
    let items: Vec<_> = items.collect();
    let side = |backend| {
        let (items, size) = (items.clone(), items.len());
        let encode = move |all: &[Vec<O>]| {
            Ok(all[0].iter().flat_map(|o| bytes(o).as_ref().to_vec()).collect())
        };
        ours(timing).batch().chunks(size, size, move |_| Ok(run(backend, &items)), encode)
    };
    Race::per_backend(side).peer(theirs)
}

fn rows(suite: &mut Suite) -> Result<()> {
    let size = suite.size(BATCH, 128);
    let all = || samples::first(size);
    let secrets = std::cell::LazyCell::new(|| all().map(|s| secret(&s.secret)).collect::<Vec<_>>());
    let keypairs = std::cell::LazyCell::new(|| {
        secrets.iter().map(Keypair::from_secret_key).collect::<Vec<_>>()
    });
    let verdict = |verdict: &Result<(), koblitz::Error>| [u8::from(verdict.is_ok())];
    let key = |key: &Result<PublicKey, koblitz::Error>| key.map_or([0; 33], |key| key.serialize());
    let messages = || all().map(|s| Message::from(s.message)).zip(secrets.iter());
    // Each key is multiplied by its neighbour's secret.
    let pairs = || all().map(Sample::our_key).zip(secrets.iter().cycle().skip(1));
    let their_pairs = || all().map(Sample::their_key).zip(all().cycle().skip(1).map(|s| s.secret));
    let name = |operation: &str| format!("{operation}, {} at once", count(size));

    suite.table("One item; all keys are distinct");
    suite.race(&name("ECDSA verify"), || {
        let items = all().map(|s| (s.our_ecdsa(), s.claimed.into(), s.our_key()));
        let run = |backend, items: &[_]| batch::verify_ecdsa(backend, items, HighS::Reject);
        let race = race(Variable, items, run, verdict, single::their_ecdsa_verify(all()));
        Ok(race.goals(VERIFY_GOALS).chart("Batch ECDSA verification"))
    })?;
    suite.race(&name("Schnorr verify"), || {
        let items = all().map(|s| (s.our_schnorr(), &s.claimed[..], s.our_x_only()));
        let theirs = single::their_schnorr_verify(all());
        let race = race(Variable, items, batch::verify_schnorr, verdict, theirs);
        Ok(race.goals(VERIFY_GOALS).chart("Batch Schnorr verification"))
    })?;
    suite.race(&name("ECDSA recover"), || {
        let items = all().map(Sample::our_recoverable);
        Ok(race(Variable, items, batch::recover, key, single::their_recover(all())))
    })?;
    suite.race(&name("ECDSA sign"), || {
        let theirs = single::their_ecdsa_sign(all());
        let race = race(Constant, messages(), batch::sign_ecdsa, |s| s.serialize_compact(), theirs);
        Ok(race.goals(SIGN_GOALS).chart("Batch ECDSA signing"))
    })?;
    suite.race(&name("ECDSA sign, recoverable"), || {
        let run = batch::sign_ecdsa_recoverable;
        let theirs = single::their_sign_recoverable(all());
        Ok(race(Constant, messages(), run, single::recoverable_bytes, theirs).goals(SIGN_GOALS))
    })?;
    suite.race(&name("Schnorr sign"), || {
        let items = all().zip(keypairs.iter()).map(|(s, pair)| (&s.message[..], pair, s.other));
        let theirs = single::their_schnorr_sign(all());
        let race = race(Constant, items, batch::sign_schnorr, |s| s.to_byte_array(), theirs);
        Ok(race.goals(SIGN_GOALS))
    })?;
    suite.race(&name("public-key creation"), || {
        let theirs =
            secp(Constant).each(all(), |s| libsecp::public_key(&s.secret), libsecp::serialize);
        let items = secrets.iter().cloned();
        Ok(race(Constant, items, batch::public_keys, PublicKey::serialize, theirs)
            .goals(SIGN_GOALS))
    })?;
    suite.race(&name("public-key parsing"), || {
        let parse = |s: &&Sample| libsecp::parse(&s.key).expect("a valid key");
        let theirs = secp(Variable).each(all(), parse, libsecp::serialize);
        Ok(race(Variable, all().map(|s| s.key), batch::parse_public_keys, key, theirs))
    })?;
    suite.race(&name("x-only key parsing"), || {
        let xs = || all().map(Sample::x);
        let theirs = secp(Variable).each(xs(), libsecp::parse_x_only, libsecp::serialize_x_only);
        let run = batch::parse_x_only_public_keys;
        Ok(race(Variable, xs(), run, |key| key.map_or([0; 32], |key| key.to_byte_array()), theirs))
    })?;
    suite.race(&name("sum of two public keys"), || {
        let neighbours = || all().zip(all().cycle().skip(1));
        let theirs = neighbours().map(|(a, b)| (a.their_key(), b.their_key()));
        let theirs = secp(Constant).each(theirs, |(a, b)| libsecp::add(a, b), libsecp::serialize);
        let items = neighbours().map(|(a, b)| (a.our_key(), b.our_key()));
        Ok(race(Variable, items, batch::combine, key, theirs))
    })?;
    suite.race(&name("ECDH"), || {
        let theirs = secp(Constant).each(their_pairs(), |(p, k)| libsecp::ecdh(p, k), |hash| *hash);
        let race = race(Constant, pairs(), batch::shared_secrets, |s| s.to_secret_bytes(), theirs);
        Ok(race.goals(ECDH_GOALS).chart("Batch ECDH"))
    })?;
    suite.race(&name("ECDH, unhashed"), || {
        let theirs = secp(Constant).each(their_pairs(), |(p, k)| libsecp::ecdh_point(p, k), |p| *p);
        let run = |backend, items: &[_]| {
            std::mem::take(&mut *batch::shared_secret_points(backend, items))
        };
        Ok(race(Constant, pairs(), run, super::ecmult::compressed, theirs).goals(ECDH_GOALS))
    })?;
    suite.skip_absent_backends("every operation");
    Ok(())
}
