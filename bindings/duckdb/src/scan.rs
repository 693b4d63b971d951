//! `koblitz_scan` and `koblitz_matches`: scanning with a descriptor.

use koblitz::PublicKey;
use koblitz::silent_payments::{Descriptor, Payment, Scanner, Tweaks, Wallet};

use crate::batch::Batch;
use crate::engine::Engine;
use crate::ffi::Type::{self, BigInt, Blob, Boolean, Integer, Varchar};
use crate::ffi::{Blobs, Chunk, Integers, List, Lists, ScalarFunction, Values};
use crate::groups::{Secret, group_rows};
use crate::{Result, points};

const PAYMENT: Type = Type::Struct(&[
    (c"output", Integer),
    (c"output_key", Blob),
    (c"k", Integer),
    (c"label", BigInt),
    (c"priv_key_tweak", Blob),
]);

/// The labels, the back end, or both may follow the outputs.
macro_rules! overloads {
    ($outputs:expr) => {
        &[
            &[Varchar, Blob, $outputs],
            &[Varchar, Blob, $outputs, Type::BIGINTS],
            &[Varchar, Blob, $outputs, Varchar],
            &[Varchar, Blob, $outputs, Type::BIGINTS, Varchar],
        ]
    };
}

pub const FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction::new(c"koblitz_scan", overloads!(Type::BLOBS), Type::List(&PAYMENT), scan),
    ScalarFunction::new(c"koblitz_matches", overloads!(Type::BIGINTS), Boolean, matches),
];

fn matches(chunk: &Chunk) -> Result<Values> {
    let outputs: Lists<Integers> = chunk.column(2)?;
    let mut results = vec![None; chunk.len()];
    let prefixes = |outputs: List<Integers>| Ok(outputs.iter().flatten().collect());
    let report = |found: Outcome<_>| results[found.row] = Some(found.hit);
    first_stage(chunk, |row| outputs.get(row), prefixes, report)?;
    Ok(Values::Booleans(results))
}

fn scan(chunk: &Chunk) -> Result<Values> {
    let outputs: Lists<Blobs> = chunk.column(2)?;
    let mut results = vec![None; chunk.len()];
    let prefixes = |outputs: List<Blobs>| {
        let prefix = |key: Option<&[u8]>| match key {
            Some(key) if key.len() == 32 => Ok(points::prefix(key, 0).unwrap_or_default()),
            Some(key) => Err(format!("an output key has {} bytes, and must have 32", key.len())),
            None => Err("an output key is NULL".into()),
        };
        outputs.iter().map(prefix).collect()
    };
    let report = |found: Outcome<_>| {
        results[found.row] = Some(if found.hit { payments(&found) } else { Vec::new() });
    };
    first_stage(chunk, |row| outputs.get(row), prefixes, report)?;

    let lengths = results.iter().map(|list| list.as_ref().map(Vec::len)).collect();
    let all = || results.iter().flatten().flatten();
    let fields = vec![
        Values::Integers(all().map(|(payment, _)| Some(payment.output as i32 + 1)).collect()),
        Values::blobs(all().map(|(_, key)| Some(key))),
        Values::Integers(all().map(|(payment, _)| Some(payment.k as i32)).collect()),
        Values::BigInts(all().map(|(payment, _)| payment.label.map(i64::from)).collect()),
        Values::blobs(all().map(|(payment, _)| Some(payment.priv_key_tweak.to_be_bytes()))),
    ];
    Ok(Values::Lists(lengths, Box::new(Values::Structs(fields))))
}

/// The payments of a hit, each with its key.
fn payments(found: &Outcome<List<Blobs>>) -> Vec<(Payment, [u8; 32])> {
    let keys: Vec<_> = found.outputs.iter().filter_map(|key| key?.try_into().ok()).collect();
    let payments = found.wallet.payments(&Scanner::default(), &found.tweak, &keys);
    payments.into_iter().map(|payment| (payment, keys[payment.output])).collect()
}

struct Outcome<'a, O> {
    row: usize,
    wallet: &'a Wallet,
    tweak: PublicKey,
    outputs: O,
    /// Whether a prefix matches at k = 0.
    hit: bool,
}

/// Reports on every row that has no NULL argument.
fn first_stage<O: Copy>(
    chunk: &Chunk,
    outputs: impl Fn(usize) -> Option<O>,
    prefixes: impl Fn(O) -> Result<Vec<i64>>,
    mut report: impl FnMut(Outcome<O>),
) -> Result<()> {
    let (descriptors, tweaks): (Blobs, Blobs) = (chunk.column(0)?, chunk.column(1)?);
    let labels: Option<Lists<Integers>> = chunk.optional(3);
    let backends: Option<Blobs> = chunk.optional(3 + usize::from(labels.is_some()));
    let read = |row| {
        let labels = labels.map_or(Some(None), |labels| labels.get(row).map(Some))?;
        let backend = backends.map_or(Some(&b"auto"[..]), |backends| backends.get(row))?;
        Some(((Secret(descriptors.get(row)?), labels, backend), (tweaks.get(row)?, outputs(row)?)))
    };
    let mut batch = Batch::default();
    for ((descriptor, labels, backend), rows) in group_rows(chunk, read) {
        let (wallet, engine) = (&wallet(descriptor, labels)?, Engine::cpu_by_default(backend)?);
        let parsed = points::parse(rows.iter().map(|&(_, (tweak, _))| tweak));
        let mut outcomes = Vec::with_capacity(rows.len());
        for ((row, (encoding, outputs)), tweak) in rows.into_iter().zip(parsed) {
            let tweak = tweak.ok_or_else(|| describe_tweak(encoding))?;
            batch.push(outcomes.len(), &Tweaks::raw(&tweak), prefixes(outputs)?.into_iter());
            outcomes.push(Outcome { row, wallet, tweak, outputs, hit: false });
        }
        for index in batch.find(engine.matcher(), wallet.keys())? {
            outcomes[index].hit = true;
        }
        outcomes.into_iter().for_each(&mut report);
    }
    Ok(())
}

fn describe_tweak(encoding: &[u8]) -> String {
    match encoding.len() {
        33 | 64 => "a tweak is not a point of the curve".into(),
        len => format!("a tweak has {len} bytes, and must have 33 or 64"),
    }
}

fn wallet(descriptor: Secret, labels: Option<List<Integers>>) -> Result<Wallet> {
    let text = str::from_utf8(descriptor.0).map_err(|_| "the descriptor is not text")?;
    let descriptor = text.parse::<Descriptor>().map_err(|error| error.to_string())?;
    let listed = labels.into_iter().flat_map(List::iter).map(|label| u32::try_from(label?).ok());
    let listed: Vec<_> =
        listed.collect::<Option<_>>().ok_or("a label is NULL, or not from 0 to 4294967295")?;
    let labels = (1..=descriptor.max_label().unwrap_or(0)).chain(listed);
    Wallet::new(descriptor.scan_key().clone(), descriptor.spend_key(), labels)
        .map_err(|error| error.to_string())
}
