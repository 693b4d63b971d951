//! An owned batch of tweak rows, in the columns that a matcher takes.

use alloc::vec;
use alloc::vec::Vec;

use super::ScanError;
use super::rows::{Outputs, Rows, Tweaks, prefix};
use crate::Backend;

/// No point has x = 0, so this stands for any tweak that is invalid.
const INVALID_TWEAK: [u8; 33] = [0; 33];

/// The owned form of [`Tweaks`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TweaksBuf {
    /// As [`Tweaks::Compressed`].
    Compressed(Vec<[u8; 33]>),
    /// As [`Tweaks::Raw`].
    Raw(Vec<[u8; 64]>),
}

impl TweaksBuf {
    fn as_tweaks(&self) -> Tweaks<'_> {
        match self {
            Self::Compressed(tweaks) => Tweaks::Compressed(tweaks),
            Self::Raw(tweaks) => Tweaks::Raw(tweaks),
        }
    }

    fn extend(&mut self, more: Tweaks<'_>) {
        match (&mut *self, more) {
            (Self::Compressed(held), Tweaks::Compressed(more)) => held.extend_from_slice(more),
            (Self::Raw(held), Tweaks::Raw(more)) => held.extend_from_slice(more),
            (Self::Compressed(held), Tweaks::Raw(more)) if held.is_empty() => {
                *self = Self::Raw(more.to_vec());
            }
            (Self::Compressed(held), Tweaks::Raw(more)) => held.extend(compress(more)),
            (Self::Raw(held), Tweaks::Compressed(more)) => {
                *self = Self::Compressed(compress(held).chain(more.iter().copied()).collect());
            }
        }
    }
}

/// Dropping a wrong y would make its tweak valid, so each is checked first.
fn compress(tweaks: &[[u8; 64]]) -> impl Iterator<Item = [u8; 33]> + use<> {
    let points = Tweaks::Raw(tweaks).parse(Backend::portable());
    points.into_iter().map(|point| point.map_or(INVALID_TWEAK, |point| point.serialize()))
}

/// The owned form of [`Outputs`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputsBuf {
    /// As [`Outputs::Keys`].
    Keys(Vec<[u8; 32]>),
    /// As [`Outputs::Prefixes`].
    Prefixes(Vec<u64>),
}

impl OutputsBuf {
    fn as_outputs(&self) -> Outputs<'_> {
        match self {
            Self::Keys(keys) => Outputs::Keys(keys),
            Self::Prefixes(prefixes) => Outputs::Prefixes(prefixes),
        }
    }

    fn extend(&mut self, more: Outputs<'_>) {
        match (&mut *self, more) {
            (Self::Keys(held), Outputs::Keys(more)) => held.extend_from_slice(more),
            (Self::Prefixes(held), Outputs::Prefixes(more)) => held.extend_from_slice(more),
            (Self::Prefixes(held), Outputs::Keys(more)) if held.is_empty() => {
                *self = Self::Keys(more.to_vec());
            }
            (Self::Prefixes(held), Outputs::Keys(more)) => held.extend(more.iter().map(prefix)),
            (Self::Keys(held), Outputs::Prefixes(more)) => {
                let all = held.iter().map(prefix).chain(more.iter().copied());
                *self = Self::Prefixes(all.collect());
            }
        }
    }
}

/// The owned form of [`Rows`].
///
/// It takes the forms of the first rows that it gets. Once forms are mixed, all tweaks become
/// compressed, or all outputs become prefixes. Both are slower to scan.
///
/// ```
/// use koblitz::SecretKey;
/// use koblitz::silent_payments::{Outputs, RowsBuf};
///
/// let tweak = SecretKey::from_secret_bytes([3; 32])?.public_key();
/// let mut rows = RowsBuf::new();
/// rows.push(&tweak.serialize(), Outputs::Keys(&[[7; 32], [8; 32]]));
/// assert_eq!(rows.as_rows().tweak(0)?, tweak);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowsBuf {
    tweaks: TweaksBuf,
    /// They ascend from zero to the number of outputs.
    offsets: Vec<u32>,
    outputs: OutputsBuf,
}

impl Default for RowsBuf {
    fn default() -> Self {
        let tweaks = TweaksBuf::Compressed(vec![]);
        Self { tweaks, offsets: vec![0], outputs: OutputsBuf::Keys(vec![]) }
    }
}

impl RowsBuf {
    /// No rows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes whole columns, without copying them.
    ///
    /// # Errors
    /// [`ScanError::InvalidOffsets`] unless there is one offset more than tweaks, and they ascend
    /// from zero to the number of outputs.
    pub fn from_columns(
        tweaks: TweaksBuf,
        offsets: Vec<u32>,
        outputs: OutputsBuf,
    ) -> Result<Self, ScanError> {
        let rows = Rows::new(tweaks.as_tweaks(), &offsets, outputs.as_outputs())?;
        if rows.span(0..rows.len()) != (0..rows.outputs.len()) {
            return Err(ScanError::InvalidOffsets);
        }
        Ok(Self { tweaks, offsets, outputs })
    }

    /// The columns, as [`from_columns`](Self::from_columns) takes them.
    pub fn into_columns(self) -> (TweaksBuf, Vec<u32>, OutputsBuf) {
        (self.tweaks, self.offsets, self.outputs)
    }

    /// The view that a [`Matcher`](super::Matcher) takes.
    #[inline]
    pub fn as_rows(&self) -> Rows<'_> {
        Rows::trusted(self.tweaks.as_tweaks(), &self.offsets, self.outputs.as_outputs())
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Removes all rows, and keeps their memory for the next.
    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        match &mut self.tweaks {
            TweaksBuf::Compressed(tweaks) => tweaks.clear(),
            TweaksBuf::Raw(tweaks) => tweaks.clear(),
        }
        match &mut self.outputs {
            OutputsBuf::Keys(keys) => keys.clear(),
            OutputsBuf::Prefixes(prefixes) => prefixes.clear(),
        }
    }

    /// Adds a row. A tweak of 33 bytes is compressed, one of 64 is raw, and any other is invalid.
    ///
    /// # Panics
    /// If the rows would have 2^32 outputs or more.
    pub fn push(&mut self, tweak: &[u8], outputs: Outputs<'_>) {
        let tweaks = match tweak.len() {
            33 => Tweaks::Compressed(tweak.as_chunks().0),
            64 => Tweaks::Raw(tweak.as_chunks().0),
            _ => Tweaks::Compressed(&[INVALID_TWEAK]),
        };
        let end = self.append_columns(tweaks, outputs);
        self.offsets.push(end);
    }

    /// Copies rows to the end.
    ///
    /// # Panics
    /// If the rows would have 2^32 outputs or more.
    pub fn extend(&mut self, rows: &Rows<'_>) {
        if rows.is_empty() {
            return;
        }
        let (tweaks, offsets, outputs) = rows.columns();
        let start = self.offsets[self.len()];
        self.append_columns(tweaks, outputs.slice(rows.span(0..rows.len())));
        let first = offsets[0];
        self.offsets.extend(offsets[1..].iter().map(|end| end - first + start));
    }

    /// Returns the new number of outputs.
    fn append_columns(&mut self, tweaks: Tweaks<'_>, outputs: Outputs<'_>) -> u32 {
        let total = self.offsets[self.len()] as usize + outputs.len();
        let total = u32::try_from(total).expect("under 2^32 outputs in a batch");
        // Rows without outputs have no form of them that could count against the others'.
        if outputs.len() > 0 || self.is_empty() {
            self.outputs.extend(outputs);
        }
        self.tweaks.extend(tweaks);
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PublicKey, SecretKey};

    fn point(byte: u8) -> PublicKey {
        SecretKey::from_secret_bytes([byte; 32]).unwrap().public_key()
    }

    #[test]
    fn parts_of_rows_keep_their_forms_and_outputs() {
        let tweaks = [1, 2, 3].map(|byte| Tweaks::raw(&point(byte)));
        let rows = Rows::new(Tweaks::Raw(&tweaks), &[1, 3, 3, 4], Outputs::Prefixes(&[9, 1, 2, 3]));
        let rows = rows.unwrap().skip_invalid_tweaks();
        assert!(rows.slice(1..2).skips_invalid_tweaks());

        let mut buffer = RowsBuf::new();
        buffer.push(&[], Outputs::Keys(&[[0; 32]]));
        buffer.clear();
        for part in [2..3, 1..1, 0..2] {
            buffer.extend(&rows.slice(part));
        }
        let tweaks = TweaksBuf::Raw(vec![tweaks[2], tweaks[0], tweaks[1]]);
        let expected = (tweaks, vec![0, 1, 3, 3], OutputsBuf::Prefixes(vec![3, 1, 2]));
        assert_eq!(buffer.into_columns(), expected);
    }

    #[test]
    fn mixed_forms_lose_no_row_and_make_no_tweak_valid() {
        let mut wrong_y = Tweaks::raw(&point(1));
        wrong_y[40] ^= 1;
        let raw = Tweaks::raw(&point(2));
        let compressed = point(3).serialize();
        let mut buffer = RowsBuf::new();
        buffer.push(&wrong_y, Outputs::Keys(&[[1; 32]]));
        buffer.push(&raw, Outputs::Prefixes(&[]));
        assert_eq!(buffer.as_rows().keys(0), Some(&[[1; 32]][..]));
        buffer.push(&compressed, Outputs::Prefixes(&[5]));
        buffer.push(&raw, Outputs::Keys(&[[2; 32]]));
        buffer.push(&raw[1..], Outputs::Keys(&[]));

        let rows = buffer.as_rows();
        let points = [None, Some(point(2)), Some(point(3)), Some(point(2)), None];
        assert!((0..5).map(|row| rows.tweak(row).ok()).eq(points));
        let (_, offsets, outputs) = buffer.into_columns();
        assert_eq!(offsets, [0, 1, 1, 2, 3, 3]);
        assert_eq!(outputs, OutputsBuf::Prefixes(vec![prefix(&[1; 32]), 5, prefix(&[2; 32])]));
    }

    #[test]
    fn whole_columns_must_fit_exactly() {
        let build = |offsets: &[u32]| {
            let tweaks = TweaksBuf::Raw(vec![[0; 64]; 2]);
            RowsBuf::from_columns(tweaks, offsets.to_vec(), OutputsBuf::Prefixes(vec![0; 3]))
        };
        assert_eq!(build(&[0, 1, 3]).unwrap().len(), 2);
        for offsets in [&[0, 3][..], &[1, 1, 3], &[0, 1, 2], &[0, 1, 4], &[0, 4, 3], &[]] {
            assert_eq!(build(offsets), Err(ScanError::InvalidOffsets));
        }
    }
}
