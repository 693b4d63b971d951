//! The manifest: which files make up the index, and what they hold.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Hash256, Network, Result};

pub(super) const VERSION: u32 = 1;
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
}

impl FileKind {
    pub const ALL: [Self; 2] = [Self::Rows, Self::Headers];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Headers => "headers",
        }
    }

    pub fn path(self, first: u32, last: u32, serial: u64) -> String {
        let extension = if self == Self::Rows { "parquet" } else { "bin" };
        format!("{}/{first:07}-{last:07}-{serial}.{extension}", self.folder())
    }

    /// The serial number in `path`, if [`Self::path`] could have made it.
    pub fn serial(self, path: &str) -> Option<u64> {
        let mut parts = path.split(['/', '-', '.']).skip(1);
        let (first, last) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let serial = parts.next()?.parse().ok()?;
        (path == self.path(first, last, serial)).then_some(serial)
    }
}

impl Manifest {
    pub fn empty() -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            network: None,
            next_serial: 1,
            segments: vec![],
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

        let json = json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json);
        let damaged = |error| Error::malformed(error).about("not a sound index manifest");
        let Preamble { format, version } = serde_json::from_slice(json).map_err(damaged)?;
        if format != FORMAT {
            return Err(Error::malformed("not the manifest of a koblitz index"));
        }
        if version != VERSION {
            return Err(Error::mismatch(format!(
                "the index has format version {version}, and this release reads only version \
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
        let sealed = Self { sha256: self.checksum(), ..self.clone() };
        serde_json::to_string_pretty(&sealed).expect("plain data") + "\n"
    }

    fn checksum(&self) -> String {
        sha256(&serde_json::to_vec(self).expect("plain data"))
    }

    /// Establishes what the other methods and the readers rely on.
    fn check(&self) -> Result<()> {
        self.network.as_deref().map(str::parse::<Network>).transpose()?;
        let mut next = self.segments.first().map_or(0, |segment| segment.first);
        for segment in &self.segments {
            let is_ours = |kind: FileKind, file: &Stored| {
                kind.serial(&file.path).is_some_and(|serial| serial < self.next_serial)
            };
            let sound = segment.first == next
                && (segment.first..=MAX_HEIGHT).contains(&segment.last)
                && (segment.prefix_rows..=u32::MAX.into()).contains(&segment.rows)
                && is_ours(FileKind::Rows, &segment.file)
                && segment.anchor.as_ref().is_none_or(|anchor| {
                    is_ours(FileKind::Headers, &anchor.file)
                        && anchor.file.bytes == 80 * segment.blocks()
                        && anchor.last_hash.parse::<Hash256>().is_ok()
                });
            if !sound {
                return Err(Error::malformed(format!("the segment at height {next} is not valid")));
            }
            next = segment.last + 1;
        }
        Ok(())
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
        self.segments.iter().flat_map(Segment::files)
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
        [&self.file].into_iter().chain(self.anchor.as_ref().map(|anchor| &anchor.file))
    }
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

/// The error for a file of the index that is not as the manifest says.
pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::malformed(format!("damaged: {cause}"))
}
