//! Times batch verification through the C interface beside the Rust one, and prints Markdown.
//!
//! Both sides start from the same bytes, so both parse each key and signature.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::time::Instant;

use koblitz::ecdsa::HighS;
use koblitz::hash::sha256;
use koblitz::{Backend, Error, Keypair, Message, batch, ecdsa, schnorr};
use koblitz_c::batch::{
    EcdsaItem, SchnorrItem, koblitz_ecdsa_verify_batch, koblitz_schnorr_verify_batch,
};
use koblitz_c::status::Status;

const ITEMS: usize = 4096;
const ROUNDS: usize = 21;
/// One signature in this many is for another digest.
const FORGED: usize = 100;

fn main() -> Result<(), Error> {
    let mut digests = vec![];
    let mut keys = vec![];
    let mut ecdsas = vec![];
    let mut schnorrs = vec![];
    for i in 0..ITEMS {
        let pair = Keypair::from_secret_bytes(sha256(&i.to_le_bytes()))?;
        let digest = sha256(&i.to_be_bytes());
        digests.push(if i.is_multiple_of(FORGED) { [1; 32] } else { digest });
        keys.push(pair.public_key().serialize());
        ecdsas.push(ecdsa::sign(Message::from(digest), &pair.secret_key()).serialize_compact());
        schnorrs.push(schnorr::sign_no_aux_rand(&digest, &pair).to_byte_array());
    }
    let x_only: Vec<_> = keys.iter().filter_map(|key| key.last_chunk().copied()).collect();
    let backend = Backend::best();
    println!("| {ITEMS} at once, {backend} | Rust, µs each | C, µs each | C's time over Rust's |");
    println!("|---|--:|--:|--:|");

    let rust = || {
        let parse = |(i, key): (usize, Result<_, _>)| {
            Ok((ecdsa::Signature::from_compact(&ecdsas[i])?, digests[i].into(), key?))
        };
        let items = batch::parse_public_keys(backend, &keys).into_iter().enumerate().map(parse);
        Ok(batch::verify_ecdsa(backend, &items.collect::<Result<Vec<_>, _>>()?, HighS::Reject))
    };
    let item = |i: usize| EcdsaItem {
        signature: ecdsas[i].as_ptr(),
        digest: digests[i].as_ptr(),
        public_key: keys[i].as_ptr(),
        public_key_size: 33,
    };
    let items: Vec<_> = (0..ITEMS).map(item).collect();
    let verify = black_box(koblitz_ecdsa_verify_batch as unsafe extern "C" fn(_, _, _, u32) -> _);
    // SAFETY: the items point into live vectors, and there is a verdict for each.
    race("ECDSA", rust, |out| unsafe { verify(out.as_mut_ptr(), items.as_ptr(), ITEMS, 0) })?;

    let rust = || {
        let parse = |(i, key): (usize, Result<_, _>)| {
            Ok((schnorr::Signature::from_byte_array(schnorrs[i]), &digests[i][..], key?))
        };
        let keys = batch::parse_x_only_public_keys(backend, &x_only).into_iter().enumerate();
        Ok(batch::verify_schnorr(backend, &keys.map(parse).collect::<Result<Vec<_>, _>>()?))
    };
    let item = |i: usize| SchnorrItem {
        signature: schnorrs[i].as_ptr(),
        message: digests[i].as_ptr(),
        message_size: 32,
        x_only: x_only[i].as_ptr(),
    };
    let items: Vec<_> = (0..ITEMS).map(item).collect();
    let verify = black_box(koblitz_schnorr_verify_batch as unsafe extern "C" fn(_, _, _) -> _);
    // SAFETY: as above.
    race("Schnorr", rust, |out| unsafe { verify(out.as_mut_ptr(), items.as_ptr(), ITEMS) })
}

/// The sides take turns, and each is given its median.
fn race(
    name: &str,
    rust: impl Fn() -> Result<Vec<Result<(), Error>>, Error>,
    c: impl Fn(&mut [Status; ITEMS]) -> Status,
) -> Result<(), Error> {
    let mut times = [vec![], vec![]];
    let mut verdicts = [Status::Ok; ITEMS];
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let results = rust()?;
        let middle = Instant::now();
        let status = c(&mut verdicts);
        times[1].push(middle.elapsed());
        times[0].push(middle - start);

        let valid = (0..ITEMS).map(|i| !i.is_multiple_of(FORGED));
        assert!(results.iter().map(Result::is_ok).eq(valid.clone()));
        assert!(verdicts.iter().map(|&verdict| verdict == Status::Ok).eq(valid));
        assert_eq!(status, Status::IncorrectSignature);
    }
    let [rust, c] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1e6 / ITEMS as f64
    });
    println!("| {name}, with parsing | {rust:.2} | {c:.2} | {:.3} |", c / rust);
    Ok(())
}
