//! Looking for a key among a row's output prefixes.

use koblitz::silent_payments::{ScanKeys, Scanner, Tweaks};
use koblitz::{Backend, SecretKey, batch};

use crate::batch::CopiedRows;
use crate::ffi::{Blobs, DataChunk, Integers, List, Lists, Values};
use crate::groups::{Secret, group_rows};
use crate::{Result, points};

fn is_listed(outputs: List<Integers>, compressed: &[u8]) -> bool {
    let prefix = points::prefix(compressed, 1);
    outputs.iter().flatten().any(|output| Some(output) == prefix)
}

pub fn key_match(chunk: &DataChunk) -> Result<Values> {
    let (outputs, keys): (Lists<Integers>, Blobs) = (chunk.column(0)?, chunk.column(1)?);
    let labels: Lists<Blobs> = chunk.column(2)?;
    let read = |row| {
        let key = keys.get(row).filter(|key| key.len() == 33)?;
        Some((labels.get(row)?, (outputs.get(row)?, key)))
    };
    let mut results = vec![None; chunk.len()];
    for (labels, mut rows) in group_rows(chunk, read) {
        rows.retain(|&(row, (outputs, key))| {
            let listed = is_listed(outputs, key);
            results[row] = Some(listed);
            !listed && labels.len() > 0
        });
        let keys = points::parse(rows.iter().map(|&(_, (_, key))| key));
        let mut pending = Vec::with_capacity(rows.len());
        for ((row, (outputs, _)), key) in rows.into_iter().zip(keys) {
            results[row] = key.map(|_| false);
            pending.extend(key.map(|key| (row, outputs, key)));
        }
        for label in points::parse_compressed(labels.iter()).into_iter().flatten() {
            let pairs: Vec<_> = pending.iter().map(|&(.., key)| (key, label)).collect();
            let sums = batch::combine(Backend::best(), &pairs);
            for (&(row, outputs, _), sum) in pending.iter().zip(sums) {
                if sum.is_ok_and(|sum| is_listed(outputs, &sum.serialize())) {
                    results[row] = Some(true);
                }
            }
        }
    }
    Ok(Values::Booleans(results))
}

pub fn scan(chunk: &DataChunk) -> Result<Values> {
    let outputs: Lists<Integers> = chunk.column(0)?;
    let (keys, labels): (Lists<Blobs>, Lists<Blobs>) = (chunk.column(1)?, chunk.column(2)?);
    let read = |row| {
        let mut keys = keys.get(row).filter(|keys| keys.len() == 3)?.iter();
        let scan = keys.next()??;
        let spend = keys.next()??;
        let tweak = keys.next()??;
        Some(((Secret(scan), spend, labels.get(row)?), (tweak, outputs.get(row)?)))
    };
    let mut results = vec![None; chunk.len()];
    let mut batch = CopiedRows::default();
    for ((scan, spend, labels), rows) in group_rows(chunk, read) {
        let Some(keys) = prepare(scan, spend, labels) else { continue };
        let tweaks = points::parse(rows.iter().map(|&(_, (tweak, _))| tweak));
        for ((row, (_, outputs)), tweak) in rows.into_iter().zip(tweaks) {
            let Some(tweak) = tweak else { continue };
            results[row] = Some(false);
            batch.push(row, &Tweaks::raw(&tweak), outputs.iter().flatten())?;
        }
        for row in batch.find(&Scanner::default(), &keys)? {
            results[row] = Some(true);
        }
    }
    Ok(Values::Booleans(results))
}

fn prepare(scan: Secret, spend: &[u8], labels: List<Blobs>) -> Option<ScanKeys> {
    let scan = SecretKey::from_slice(scan.0).ok()?;
    let mut points = points::parse([spend].into_iter().chain(labels.iter().flatten())).into_iter();
    let spend = points.next()??;
    Some(ScanKeys::new(&scan, &spend, &points.flatten().collect::<Vec<_>>()))
}
