//! Batch verification.

use koblitz::{Backend, Error, Message, batch, ecdsa, schnorr};

use crate::pointer::{Out, bytes, many};
use crate::signatures::high_s;
use crate::status::{Result, Status, guard};

/// Items verified at a time, so that memory does not grow with the batch.
const CHUNK: usize = 4096;

/// The arguments of one `koblitz_ecdsa_verify`.
#[repr(C)]
pub struct EcdsaItem {
    /// 64 bytes.
    pub signature: *const u8,
    /// 32 bytes.
    pub digest: *const u8,
    /// Compressed, uncompressed or hybrid.
    pub public_key: *const u8,
    /// 33 or 65.
    pub public_key_size: usize,
}

/// The arguments of one `koblitz_schnorr_verify`.
#[repr(C)]
pub struct SchnorrItem {
    /// 64 bytes.
    pub signature: *const u8,
    /// Of any length.
    pub message: *const u8,
    /// In bytes.
    pub message_size: usize,
    /// 32 bytes.
    pub x_only: *const u8,
}

/// Verifies the items that parse, and writes a verdict for every item.
fn verify_all<I, T>(
    verdicts: Out<Status>,
    items: Result<&[I]>,
    count: usize,
    parse: impl Fn(&[I]) -> Result<Vec<Result<T>>>,
    verify: impl Fn(&[T]) -> Vec<std::result::Result<(), Error>>,
) -> Result {
    // A call that stops early must leave no verdict that reads as valid, or as invalid.
    (0..count).try_for_each(|at| verdicts.write_at(at, &[Status::InternalError]))?;
    let mut outcome = Ok(());
    for (nth, chunk) in items?.chunks(CHUNK).enumerate() {
        let mut sound = Vec::with_capacity(chunk.len());
        let parsed = parse(chunk)?.into_iter().map(|item| item.map(|item| sound.push(item)));
        let mut results: Vec<_> = parsed.collect();
        for (result, verdict) in results.iter_mut().filter(|r| r.is_ok()).zip(verify(&sound)) {
            *result = verdict.map_err(Status::from);
        }
        for (at, result) in (nth * CHUNK..).zip(results) {
            verdicts.write_at(at, &[result.err().unwrap_or(Status::Ok)])?;
            outcome = outcome.and(result.or(Err(Status::IncorrectSignature)));
        }
    }
    outcome
}

/// Verifies `count` signatures on the SIMD lanes, and stores for each what the single call would
/// return. Returns `KOBLITZ_OK` if all are valid, and `KOBLITZ_INCORRECT_SIGNATURE` if not.
/// After any other result the verdicts are incomplete. `flags` is 0 or `KOBLITZ_ACCEPT_HIGH_S`.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdsa_verify_batch(
    verdicts: *mut Status,
    items: *const EcdsaItem,
    count: usize,
    flags: u32,
) -> Status {
    // SAFETY: the crate's contract, which covers the pointers in the items.
    guard(|| unsafe {
        let backend = Backend::best();
        let high_s = high_s(flags);
        let parse = |items: &[EcdsaItem]| {
            let keys = items.iter().map(|item| many(item.public_key, item.public_key_size));
            let keys = batch::parse_public_keys(backend, &keys.collect::<Result<Vec<_>>>()?);
            let parse_one = |(item, key): (&EcdsaItem, std::result::Result<_, Error>)| {
                let signature = ecdsa::Signature::from_compact(many(item.signature, 64)?);
                let digest = Message::from_digest(bytes(item.digest)?);
                Ok(key.and_then(|key| Ok((signature?, digest, key))).map_err(Status::from))
            };
            items.iter().zip(keys).map(parse_one).collect()
        };
        let verify = |items: &[_]| batch::verify_ecdsa(backend, items, high_s.unwrap_or_default());
        verify_all(Out::new(verdicts, count)?, high_s.and(many(items, count)), count, parse, verify)
    })
}

/// As `koblitz_ecdsa_verify_batch`, for Schnorr signatures. Each verdict is exact: nothing is
/// random or probabilistic.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_schnorr_verify_batch(
    verdicts: *mut Status,
    items: *const SchnorrItem,
    count: usize,
) -> Status {
    // SAFETY: the crate's contract, which covers the pointers in the items.
    guard(|| unsafe {
        let backend = Backend::best();
        let parse = |items: &[SchnorrItem]| {
            let keys = items.iter().map(|item| bytes(item.x_only)).collect::<Result<Vec<_>>>()?;
            let keys = batch::parse_x_only_public_keys(backend, &keys);
            let parse_one = |(item, key): (&SchnorrItem, std::result::Result<_, Error>)| {
                let signature = schnorr::Signature::from_byte_array(bytes(item.signature)?);
                let message = many(item.message, item.message_size)?;
                Ok(key.map(|key| (signature, message, key)).map_err(Status::from))
            };
            items.iter().zip(keys).map(parse_one).collect()
        };
        let verify = |items: &[_]| batch::verify_schnorr(backend, items);
        verify_all(Out::new(verdicts, count)?, many(items, count), count, parse, verify)
    })
}
