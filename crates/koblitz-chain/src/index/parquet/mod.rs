//! Tweak rows in Parquet: the files of an index, and lone files such as an export from Frigate.

mod column;
mod file;
mod group;
mod lone;
pub mod memory;
mod units;
mod write;

pub(super) use file::RowFile;
pub(crate) use lone::LoneFile;
pub(super) use units::Units;
pub(super) use write::{RowFileWriter, with_raw_tweaks};

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Batch;
use crate::batch::{OutputColumn, TweakColumn};

/// The first four columns are Frigate's. Fixed lengths save 4 bytes a value, but pandas cannot read
/// lists of them, so `output_keys` gets the same saving from its encoding.
const SCHEMA: &str = "message tweak {
    required fixed_len_byte_array(32) txid;
    required int32 height;
    required fixed_len_byte_array(64) tweak_key;
    required group outputs (LIST) { repeated group list { required int64 element; } }
    optional group output_keys (LIST) { repeated group list { required binary element; } }
    optional group output_indexes (LIST) { repeated group list { optional int32 element; } }
    optional group output_values (LIST) { repeated group list { optional int64 element; } }
}";

const CREATED_BY: &str = "koblitz version 1";

/// The key in the footer's metadata under which [`Checksums`] are kept, as JSON.
const CHECKSUMS_KEY: &str = "koblitz.crc32";

/// The CRC-32 of each column chunk of each row group, so that a scan can check just what it reads.
#[derive(Default, Serialize, Deserialize)]
struct Checksums(Vec<Vec<u32>>);

/// The columns, in the order of [`SCHEMA`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Txid,
    Height,
    Tweak,
    Prefixes,
    Keys,
    Indexes,
    Values,
}

impl Field {
    const ALL: [Self; 7] = {
        use Field::*;
        [Txid, Height, Tweak, Prefixes, Keys, Indexes, Values]
    };

    fn name(self) -> &'static str {
        match self {
            Self::Txid => "txid",
            Self::Height => "height",
            Self::Tweak => "tweak_key",
            Self::Prefixes => "outputs",
            Self::Keys => "output_keys",
            Self::Indexes => "output_indexes",
            Self::Values => "output_values",
        }
    }
}

fn has_keys(batch: &Batch) -> bool {
    matches!(batch.outputs, OutputColumn::Keys(_))
}

/// Copies `rows` of `from`, lean or not, to the end of `to`, which is empty or has the same form.
fn append(to: &mut Batch, from: &Batch, rows: Range<usize>) {
    use OutputColumn::{Keys, Prefixes};
    use TweakColumn::{Compressed, Raw};

    let outputs = from.offsets[rows.start] as usize..from.offsets[rows.end] as usize;
    let (old_start, new_start) = (from.offsets[rows.start], to.offsets[to.len()]);
    let was_empty = to.is_empty();
    match (&mut to.tweaks, &from.tweaks) {
        (Raw(to), Raw(from)) => to.extend_from_slice(&from[rows.clone()]),
        (Compressed(to), Compressed(from)) => to.extend_from_slice(&from[rows.clone()]),
        _ if !was_empty => unreachable!("two forms of tweak in one batch"),
        (to, Raw(from)) => *to = Raw(from[rows.clone()].to_vec()),
        (to, Compressed(from)) => *to = Compressed(from[rows.clone()].to_vec()),
    }
    match (&mut to.outputs, &from.outputs) {
        (Keys(to), Keys(from)) => to.extend_from_slice(&from[outputs.clone()]),
        (Prefixes(to), Prefixes(from)) => to.extend_from_slice(&from[outputs.clone()]),
        // Parquet does not tell the form of a row group without outputs.
        _ if outputs.is_empty() && !was_empty => {}
        _ if new_start > 0 => unreachable!("two forms of output in one batch"),
        (to, Keys(from)) => *to = Keys(from[outputs.clone()].to_vec()),
        (to, Prefixes(from)) => *to = Prefixes(from[outputs.clone()].to_vec()),
    }
    let ends = &from.offsets[rows.start + 1..=rows.end];
    to.offsets.extend(ends.iter().map(|end| end - old_start + new_start));
    to.heights.extend_from_slice(from.heights.get(rows.clone()).unwrap_or_default());
    if !from.is_lean() {
        to.txids.extend_from_slice(&from.txids[rows]);
        if has_keys(from) {
            to.vouts.extend_from_slice(&from.vouts[outputs.clone()]);
            to.values.extend_from_slice(&from.values[outputs]);
        }
    }
}
