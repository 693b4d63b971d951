//! The manifest: which files make up the index, and what they hold.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Hash256, Network, Result};

/// The newest format. An index without any spends is still written as version 1.
const VERSION: u32 = 2;
/// Parquet's `INT32` holds the heights.
pub(super) const MAX_HEIGHT: u32 = i32::MAX as u32;
const FORMAT: &str = "koblitz-index";

/// The fields are in the order in which they are written and summed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    format: String,
    version: u32,
    /// Unknown while all rows have come from tables.
    network: Option<String>,
    /// No listed file has this serial number or a higher one.
    pub next_serial: u64,
    /// Ascending, without gaps.
    pub segments: Vec<Segment>,
    /// Ascending. Together they list the outputs of all rows of the segments with a ledger.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookup: Vec<Run>,
    /// The SHA-256 of the other fields as compact JSON. Empty in memory.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    sha256: String,
}

/// A range of heights, indexed in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Segment {
    pub first: u32,
    pub last: u32,
    pub rows: u64,
    /// Rows without whole output keys.
    pub prefix_rows: u64,
    pub file: Stored,
    /// Covers the Parquet footer, which in turn has a checksum for each column chunk.
    pub footer_crc32: u32,
    /// `None` marks the range as unanchored.
    pub anchor: Option<Anchor>,
    /// A segment has one only if all below it have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
}

/// What a segment's blocks change beside adding rows. A file that would be empty is left out.
///
/// The outputs of rows are numbered from 0 through the whole index, in the order of the rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ledger {
    /// The number of the segment's first output.
    pub first_output: u32,
    /// The number after its last.
    pub end_output: u32,
    pub others: Option<Table>,
    pub spends: Option<Table>,
    /// Present with `spends`.
    pub spent: Option<SpentFile>,
}

/// A Parquet file of spends or of other outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    pub rows: u64,
    pub file: Stored,
    pub footer_crc32: u32,
}

/// The numbers of the outputs that a segment spends: as a bitmap, then one for each spend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SpentFile {
    pub file: Stored,
    pub bitmap_bytes: u64,
    pub bitmap_crc32: u32,
}

/// A sorted file that gives the numbers of the outputs from `first_output` up to `end_output`.
/// After a reorg it may also hold higher numbers, which are void.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Run {
    pub first_output: u32,
    pub end_output: u32,
    /// Void ones included.
    pub entries: u32,
    pub file: Stored,
}

/// The block headers of a segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Anchor {
    pub last_hash: String,
    pub last_time: u32,
    pub file: Stored,
}

/// A file that never changes once it is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stored {
    /// From the index's folder.
    pub path: String,
    pub bytes: u64,
    pub sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    Rows,
    Headers,
    Others,
    Spends,
    Spent,
    Lookup,
}

impl FileKind {
    const ALL: [Self; 6] =
        [Self::Rows, Self::Headers, Self::Others, Self::Spends, Self::Spent, Self::Lookup];
    pub const FOLDERS: [&str; 3] = ["rows", "headers", "ledger"];

    /// The kind and the serial number of a file, if its path is one of ours.
    pub fn of(path: &str) -> Option<(Self, u64)> {
        Self::ALL.into_iter().find_map(|kind| Some((kind, kind.serial(path)?)))
    }

    pub fn folder(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Headers => "headers",
            _ => "ledger",
        }
    }

    pub fn path(self, first: u32, last: u32, serial: u64) -> String {
        let extension = match self {
            Self::Rows => "parquet",
            Self::Headers => "bin",
            // Only tweak rows may match `**/*.parquet`.
            Self::Others => "others.parq",
            Self::Spends => "spends.parq",
            Self::Spent => "spent.bin",
            Self::Lookup => "lookup.bin",
        };
        format!("{}/{first:07}-{last:07}-{serial}.{extension}", self.folder())
    }

    /// The serial number in `path`, if [`Self::path`] could have made it.
    pub fn serial(self, path: &str) -> Option<u64> {
        let mut parts = path.split(['/', '-', '.']).skip(1);
        let first = parts.next()?.parse().ok()?;
        let last = parts.next()?.parse().ok()?;
        let serial = parts.next()?.parse().ok()?;
        (path == self.path(first, last, serial)).then_some(serial)
    }
}

impl Manifest {
    pub fn empty() -> Self {
        Self {
            format: FORMAT.into(),
            version: 1,
            network: None,
            next_serial: 1,
            segments: vec![],
            lookup: vec![],
            sha256: String::new(),
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        /// What every version of the format will have.
        #[derive(Deserialize)]
        struct Preamble {
            format: String,
            version: u32,
        }

        let text = crate::text::decode_text(json);
        let json = text.as_bytes();
        let damaged = |error| Error::malformed(error).about("not a sound index manifest");
        let Preamble { format, version } = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT {
            return Err(Error::malformed("not the manifest of a koblitz index"));
        }
        if !(1..=VERSION).contains(&version) {
            return Err(Error::mismatch(format!(
                "the index has format version {version}, and this release reads only up to \
                 {VERSION}: upgrade koblitz"
            )));
        }
        let mut manifest: Self = serde_json::from_slice(json).map_err(damaged)?;
        if std::mem::take(&mut manifest.sha256) != manifest.checksum() {
            return Err(Error::malformed("damaged: its checksum does not match"));
        }
        manifest.check()?;
        Ok(manifest)
    }

    pub fn to_json(&self) -> String {
        let mut sealed = Self { version: self.version(), ..self.clone() };
        sealed.sha256 = sealed.checksum();
        serde_json::to_string_pretty(&sealed).expect("plain data") + "\n"
    }

    fn checksum(&self) -> String {
        sha256(&serde_json::to_vec(self).expect("plain data"))
    }

    /// Establishes what the other methods and the readers rely on.
    fn check(&self) -> Result<()> {
        self.network.as_deref().map(str::parse::<Network>).transpose()?;
        let mut next = self.segments.first().map_or(0, |segment| segment.first);
        let is_ours = |kind: FileKind, file: &Stored| {
            kind.serial(&file.path).is_some_and(|serial| serial < self.next_serial)
        };
        let mut next_output = Some(0);
        for segment in &self.segments {
            let sound = segment.first == next
                && (segment.first..=MAX_HEIGHT).contains(&segment.last)
                && (segment.prefix_rows..=u32::MAX.into()).contains(&segment.rows)
                && is_ours(FileKind::Rows, &segment.file)
                && segment.anchor.as_ref().is_none_or(|anchor| {
                    is_ours(FileKind::Headers, &anchor.file)
                        && anchor.file.bytes == 80 * segment.blocks()
                        && anchor.last_hash.parse::<Hash256>().is_ok()
                })
                && segment.ledger.as_ref().is_none_or(|ledger| {
                    let is_table = |kind, table: &Table| is_ours(kind, &table.file);
                    segment.anchor.is_some()
                        && segment.prefix_rows == 0
                        && next_output == Some(ledger.first_output)
                        && ledger.first_output <= ledger.end_output
                        && ledger.others.iter().all(|table| is_table(FileKind::Others, table))
                        && ledger.spends.iter().all(|table| is_table(FileKind::Spends, table))
                        && ledger.spends.is_some() == ledger.spent.is_some()
                        && ledger.spent.iter().all(|spent| is_ours(FileKind::Spent, &spent.file))
                });
            if !sound {
                return Err(Error::malformed(format!("the segment at height {next} is not valid")));
            }
            next = segment.last + 1;
            next_output = segment.ledger.as_ref().map(|ledger| ledger.end_output);
        }
        let covered = self.lookup.iter().try_fold(0, |next, run| {
            let is_sound = run.first_output == next && next < run.end_output;
            (is_sound && is_ours(FileKind::Lookup, &run.file)).then_some(run.end_output)
        });
        if covered != Some(self.outputs()) {
            return Err(Error::malformed("the list of lookup files is not valid"));
        }
        Ok(())
    }

    /// The oldest format that can describe it, so that earlier releases read what they can.
    pub fn version(&self) -> u32 {
        if self.with_ledger().is_empty() { 1 } else { VERSION }
    }

    /// The lowest segments, as far as they have ledgers.
    pub fn with_ledger(&self) -> &[Segment] {
        &self.segments[..self.segments.partition_point(|segment| segment.ledger.is_some())]
    }

    /// Whether no segment lacks a ledger.
    pub fn is_upgraded(&self) -> bool {
        self.segments.last().is_none_or(|segment| segment.ledger.is_some())
    }

    /// How many outputs have numbers.
    pub fn outputs(&self) -> u32 {
        let last = self.with_ledger().last().and_then(|segment| segment.ledger.as_ref());
        last.map_or(0, |ledger| ledger.end_output)
    }

    pub fn network(&self) -> Option<Network> {
        self.network.as_ref()?.parse().ok()
    }

    pub fn set_network(&mut self, network: Network) {
        self.network = Some(network.name().into());
    }

    pub fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(self.segments.first()?.first..=self.segments.last()?.last)
    }

    /// The hash of the last block, if it is known.
    pub fn tip(&self) -> Option<Hash256> {
        self.segments.last()?.last_hash()
    }

    pub fn overlapping(&self, heights: &RangeInclusive<u32>) -> &[Segment] {
        let end = self.segments.partition_point(|segment| segment.first <= *heights.end());
        let start = self.segments[..end].partition_point(|segment| segment.last < *heights.start());
        &self.segments[start..end]
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        self.segments.iter().flat_map(Segment::files).chain(self.lookup.iter().map(|run| &run.file))
    }
}

impl Segment {
    pub fn heights(&self) -> RangeInclusive<u32> {
        self.first..=self.last
    }

    pub fn blocks(&self) -> u64 {
        u64::from(self.last - self.first) + 1
    }

    pub fn last_hash(&self) -> Option<Hash256> {
        self.anchor.as_ref()?.last_hash.parse().ok()
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        let headers = self.anchor.as_ref().map(|anchor| &anchor.file);
        [&self.file].into_iter().chain(headers).chain(self.ledger.iter().flat_map(Ledger::files))
    }
}

impl Ledger {
    /// The number of spends and other outputs.
    pub fn records(&self) -> u64 {
        self.others.iter().chain(&self.spends).map(|table| table.rows).sum()
    }

    pub fn files(&self) -> impl Iterator<Item = &Stored> {
        let tables = self.others.iter().chain(&self.spends).map(|table| &table.file);
        tables.chain(self.spent.iter().map(|spent| &spent.file))
    }
}

impl Stored {
    /// The first and the last height in its name.
    pub fn heights(&self) -> (u32, u32) {
        let mut numbers = self.path.split(['/', '-']).filter_map(|part| part.parse().ok());
        numbers.next().zip(numbers.next()).expect("a checked path")
    }
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

/// The error for a file of the index that is not as the manifest says.
pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format!("damaged: {cause}"))
}
