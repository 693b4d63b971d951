//! Rows gathered into the scanner's columns.

use koblitz::silent_payments::{Matcher, Outputs, Rows, ScanKeys, Tweaks};

use crate::Result;

/// Each row goes by a number of the caller's choosing.
#[derive(Default)]
pub struct Batch {
    compressed: Columns<33>,
    raw: Columns<64>,
}

impl Batch {
    /// Adds a row. One with an invalid tweak matches nothing.
    pub fn push(&mut self, id: usize, tweak: &[u8], prefixes: impl Iterator<Item = i64>) {
        if let Ok(tweak) = tweak.try_into() {
            self.raw.push(id, tweak, prefixes);
        } else if let Ok(tweak) = tweak.try_into() {
            self.compressed.push(id, tweak, prefixes);
        }
    }

    /// The rows that pay `keys` at k = 0, in ascending order. It leaves the batch empty.
    pub fn find(&mut self, matcher: &dyn Matcher, keys: &ScanKeys) -> Result<Vec<usize>> {
        let mut ids = self.raw.find(matcher, keys, |tweaks| Tweaks::Raw(tweaks))?;
        ids.extend(self.compressed.find(matcher, keys, |tweaks| Tweaks::Compressed(tweaks))?);
        ids.sort_unstable();
        Ok(ids)
    }
}

#[derive(Default)]
struct Columns<const N: usize> {
    ids: Vec<usize>,
    tweaks: Vec<[u8; N]>,
    /// Where each row's prefixes end.
    ends: Vec<usize>,
    prefixes: Vec<u64>,
}

impl<const N: usize> Columns<N> {
    fn push(&mut self, id: usize, tweak: [u8; N], prefixes: impl Iterator<Item = i64>) {
        self.ids.push(id);
        self.tweaks.push(tweak);
        self.prefixes.extend(prefixes.map(i64::cast_unsigned));
        self.ends.push(self.prefixes.len());
    }

    fn find(
        &mut self,
        matcher: &dyn Matcher,
        keys: &ScanKeys,
        form: fn(&[[u8; N]]) -> Tweaks,
    ) -> Result<Vec<usize>> {
        if self.ids.is_empty() {
            return Ok(Vec::new());
        }
        let offsets = [0].iter().chain(&self.ends).map(|&end| u32::try_from(end).ok());
        let offsets: Vec<_> = offsets.collect::<Option<_>>().ok_or("a batch has 2^32 outputs")?;
        let hits = Rows::new(form(&self.tweaks), &offsets, Outputs::Prefixes(&self.prefixes))
            .and_then(|rows| matcher.find(&[keys], &rows.skip_invalid_tweaks()))
            .map_err(|error| error.to_string())?;
        let ids = hits.iter().map(|hit| self.ids[hit.row]).collect();
        self.ids.clear();
        self.tweaks.clear();
        self.ends.clear();
        self.prefixes.clear();
        Ok(ids)
    }
}

#[cfg(test)]
mod tests {
    use koblitz::SecretKey;
    use koblitz::silent_payments::{Hit, ScanError};

    use super::*;

    struct Broken;

    impl Matcher for Broken {
        fn find(&self, _: &[&ScanKeys], _: &Rows) -> std::result::Result<Vec<Hit>, ScanError> {
            Err(ScanError::Failed("the device is gone".into()))
        }
    }

    #[test]
    fn a_failed_batch_is_an_error() {
        let secret = SecretKey::from_secret_bytes([7; 32]).unwrap();
        let point = secret.public_key();
        for tweak in [&point.serialize()[..], &Tweaks::raw(&point)] {
            let mut batch = Batch::default();
            batch.push(0, tweak, [1].into_iter());
            let result = batch.find(&Broken, &ScanKeys::new(&secret, &point, &[]));
            assert_eq!(result.unwrap_err(), "the scan failed: the device is gone");
        }
    }
}
