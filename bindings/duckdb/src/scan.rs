//! `koblitz_scan` and `koblitz_matches`: scanning with the text of a wallet file.

use koblitz::PublicKey;
use koblitz::silent_payments::{Outputs, Payment, Rows, Scanner, Tweaks, Wallet};
use koblitz_walletfile::WalletFile;

use crate::engine::Engine;
use crate::ffi::Type::{self, BigInt, Blob, Boolean, Integer, Varchar};
use crate::ffi::{Blobs, DataChunk, Integers, List, Lists, ScalarFunction, Values};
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
    ScalarFunction::new(c"koblitz_birth_height", &[&[Varchar]], BigInt, birth_height),
];

fn birth_height(chunk: &DataChunk) -> Result<Values> {
    let files: Blobs = chunk.column(0)?;
    let mut heights = vec![None; chunk.len()];
    for (text, rows) in group_rows(chunk, |row| Some((Secret(files.get(row)?), ()))) {
        let height = parse(text)?.birth_height().unwrap_or(0);
        rows.into_iter().for_each(|(row, ())| heights[row] = Some(height.into()));
    }
    Ok(Values::BigInts(heights))
}

fn matches(chunk: &DataChunk) -> Result<Values> {
    let outputs: Lists<Integers> = chunk.column(2)?;
    let mut results = vec![None; chunk.len()];
    let prefixes =
        |row| Some(Ok(outputs.get(row)?.iter().flatten().map(i64::cast_unsigned).collect()));
    let report = |found: Outcome<_>| results[found.row] = Some(found.hit);
    first_stage(chunk, prefixes, |prefixes| Outputs::Prefixes(prefixes), report)?;
    Ok(Values::Booleans(results))
}

fn scan(chunk: &DataChunk) -> Result<Values> {
    let outputs: Lists<Blobs> = chunk.column(2)?;
    let mut results = vec![None; chunk.len()];
    let key = |key: Option<&[u8]>| {
        let key = key.ok_or("an output key is NULL")?;
        key.try_into()
            .map_err(|_| format!("an output key has {} bytes, and must have 32", key.len()))
    };
    let keys = |row| Some(outputs.get(row)?.iter().map(key).collect());
    let report = |found: Outcome<_>| {
        results[found.row] = Some(if found.hit { payments(&found) } else { Vec::new() });
    };
    // With whole keys, many labels cost no more than a few.
    first_stage(chunk, keys, |keys| Outputs::Keys(keys), report)?;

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
fn payments(found: &Outcome<[u8; 32]>) -> Vec<(Payment, [u8; 32])> {
    let keys = found.outputs;
    let payments = found.wallet.payments(&Scanner::default(), &found.tweak, keys);
    payments.into_iter().map(|payment| (payment, keys[payment.output])).collect()
}

struct Outcome<'a, O> {
    row: usize,
    wallet: &'a Wallet,
    tweak: PublicKey,
    outputs: &'a [O],
    /// Whether an output matches at k = 0.
    hit: bool,
}

/// Reports on every row that has no NULL argument.
fn first_stage<O>(
    chunk: &DataChunk,
    outputs: impl Fn(usize) -> Option<Result<Vec<O>>>,
    form: fn(&[O]) -> Outputs,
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
    for ((descriptor, labels, backend), rows) in group_rows(chunk, read) {
        let wallet = &wallet(descriptor, labels)?;
        let engine = Engine::cpu_by_default(backend)?;
        let parsed = points::parse(rows.iter().map(|&(_, (tweak, _))| tweak));
        let mut points = Vec::with_capacity(rows.len());
        let mut offsets = vec![0];
        let mut all = vec![];
        for ((row, (encoding, outputs)), tweak) in rows.into_iter().zip(parsed) {
            points.push((row, tweak.ok_or_else(|| describe_tweak(encoding))?));
            all.extend(outputs?);
            offsets.push(u32::try_from(all.len()).map_err(|_| "a chunk has 2^32 outputs")?);
        }
        let raw: Vec<_> = points.iter().map(|(_, tweak)| Tweaks::raw(tweak)).collect();
        let hits = Rows::new(Tweaks::Raw(&raw), &offsets, form(&all))
            .and_then(|rows| engine.matcher().find(&[wallet.keys()], &rows))
            .map_err(|error| error.to_string())?;
        for (index, (row, tweak)) in points.into_iter().enumerate() {
            let outputs = &all[offsets[index] as usize..offsets[index + 1] as usize];
            let hit = hits.binary_search_by_key(&index, |hit| hit.row).is_ok();
            report(Outcome { row, wallet, tweak, outputs, hit });
        }
    }
    Ok(())
}

fn describe_tweak(encoding: &[u8]) -> String {
    match encoding.len() {
        33 | 64 => "a tweak is not a point of the curve".into(),
        len => format!("a tweak has {len} bytes, and must have 33 or 64"),
    }
}

fn parse(text: Secret) -> Result<WalletFile> {
    WalletFile::parse(text.0).map_err(|error| error.to_string())
}

fn wallet(text: Secret, labels: Option<List<Integers>>) -> Result<Wallet> {
    let file = parse(text)?;
    let listed = labels.into_iter().flat_map(List::iter).map(|label| u32::try_from(label?).ok());
    let listed: Vec<_> =
        listed.collect::<Option<_>>().ok_or("a label is NULL, or not from 0 to 4294967295")?;
    file.wallet(listed).map_err(|error| error.to_string())
}
