//! `koblitz_verify_ecdsa` and `koblitz_verify_schnorr`. A malformed signature is simply invalid.

use koblitz::ecdsa::{self, HighS};
use koblitz::{Backend, Message, batch, schnorr};

use crate::Result;
use crate::engine::Engine;
use crate::ffi::Type::{Blob, Boolean, Varchar};
use crate::ffi::{Blobs, Booleans, DataChunk, ScalarFunction, Values};
use crate::groups::group_rows;

pub const FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction::new(
        c"koblitz_verify_ecdsa",
        &[
            &[Blob, Blob, Blob],
            &[Blob, Blob, Blob, Boolean],
            &[Blob, Blob, Blob, Varchar],
            &[Blob, Blob, Blob, Boolean, Varchar],
        ],
        Boolean,
        |chunk| verify(chunk, verify_ecdsa),
    ),
    ScalarFunction::new(
        c"koblitz_verify_schnorr",
        &[&[Blob, Blob, Blob], &[Blob, Blob, Blob, Varchar]],
        Boolean,
        |chunk| verify(chunk, |engine, _, claims| verify_schnorr(engine, claims)),
    ),
];

struct Claim<'a> {
    signature: &'a [u8],
    message: &'a [u8],
    key: &'a [u8],
}

fn verify(
    chunk: &DataChunk,
    scheme: fn(&Engine, HighS, &[Claim]) -> Result<Vec<bool>>,
) -> Result<Values> {
    let (signatures, messages, keys): (Blobs, Blobs, Blobs) =
        (chunk.column(0)?, chunk.column(1)?, chunk.column(2)?);
    let accept: Option<Booleans> = chunk.optional(3);
    let backends: Option<Blobs> = chunk.optional(3 + usize::from(accept.is_some()));
    let read = |row| {
        let accept = accept.map_or(Some(false), |accept| accept.get(row))?;
        let backend = backends.map_or(Some(&b"auto"[..]), |backends| backends.get(row))?;
        let signature = signatures.get(row)?;
        let message = messages.get(row)?;
        let key = keys.get(row)?;
        Some(((accept, backend), Claim { signature, message, key }))
    };
    let mut results = vec![None; chunk.len()];
    for ((accept, backend), members) in group_rows(chunk, read) {
        let (rows, claims): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let high_s = if accept { HighS::Accept } else { HighS::Reject };
        let verdicts = scheme(&Engine::gpu_by_default(backend)?, high_s, &claims)?;
        rows.into_iter().zip(verdicts).for_each(|(row, valid)| results[row] = Some(valid));
    }
    Ok(Values::Booleans(results))
}

fn verify_ecdsa(engine: &Engine, high_s: HighS, claims: &[Claim]) -> Result<Vec<bool>> {
    let encodings: Vec<_> = claims.iter().map(|claim| claim.key).collect();
    let mut items = Vec::with_capacity(claims.len());
    for (claim, key) in claims.iter().zip(batch::parse_public_keys(Backend::best(), &encodings)) {
        let key = key.map_err(|_| match claim.key.len() {
            33 | 65 => OFF_CURVE.into(),
            _ => wrong_size("key", claim.key, "33 or 65"),
        })?;
        let message = Message::from_digest_slice(claim.message)
            .map_err(|_| wrong_size("message hash", claim.message, "32"))?;
        let signature = match claim.signature.len() {
            64 => ecdsa::Signature::from_compact(claim.signature),
            _ => ecdsa::Signature::from_der(claim.signature),
        };
        items.push(signature.ok().map(|signature| (signature, message, key)));
    }
    Ok(verdicts(&items, |items| engine.verify_ecdsa(items, high_s)))
}

fn verify_schnorr(engine: &Engine, claims: &[Claim]) -> Result<Vec<bool>> {
    let sized =
        |claim: &Claim| claim.key.try_into().map_err(|_| wrong_size("key", claim.key, "32"));
    let encodings: Vec<_> = claims.iter().map(sized).collect::<Result<_>>()?;
    let keys = batch::parse_x_only_public_keys(Backend::best(), &encodings);
    let mut items = Vec::with_capacity(claims.len());
    for (claim, key) in claims.iter().zip(keys) {
        let key = key.map_err(|_| OFF_CURVE)?;
        let signature = schnorr::Signature::from_slice(claim.signature);
        items.push(signature.ok().map(|signature| (signature, claim.message, key)));
    }
    Ok(verdicts(&items, |items| engine.verify_schnorr(items)))
}

const OFF_CURVE: &str = "a key is not a point of the curve";

fn wrong_size(what: &str, bytes: &[u8], wanted: &str) -> String {
    format!("a {what} has {} bytes, and must have {wanted}", bytes.len())
}

/// `false` for a missing item, and what `verify` says for the others.
fn verdicts<T: Copy, E>(
    items: &[Option<T>],
    verify: impl FnOnce(&[T]) -> Vec<std::result::Result<(), E>>,
) -> Vec<bool> {
    let mut results = verify(&items.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
    items.iter().map(|item| item.is_some() && matches!(results.next(), Some(Ok(())))).collect()
}
