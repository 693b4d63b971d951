//! Tweak rows in Parquet: the files of an index, and lone files such as an export from Frigate.

mod column;
mod container;
mod decoder;
mod encoder;
mod file;
mod flat;
mod group;
mod lone;
pub mod memory;
mod units;
mod whole;
mod write;

pub(super) use container::read_at;
pub(super) use file::RowFile;
pub(super) use flat::{FlatFile, FlatWriter, Record};
pub(crate) use lone::LoneFile;
pub(super) use units::Units;
pub(super) use write::{RowFileWriter, with_raw_tweaks};

use serde::{Deserialize, Serialize};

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
