//! Rows gathered into the scanner's columns.

use koblitz::silent_payments::{Matcher, Outputs, RowsBuf, ScanKeys};

use crate::Result;

/// Each row goes by a number of the caller's choosing.
#[derive(Default)]
pub struct CopiedRows {
    /// The two forms stay apart, since compressed tweaks are slower to scan.
    compressed: Numbered,
    raw: Numbered,
    /// The outputs of the row that is being added.
    prefixes: Vec<u64>,
}

#[derive(Default)]
struct Numbered {
    rows: RowsBuf,
    ids: Vec<usize>,
}

impl CopiedRows {
    /// Adds a row. One with an invalid tweak matches nothing.
    pub fn push(
        &mut self,
        id: usize,
        tweak: &[u8],
        prefixes: impl Iterator<Item = i64>,
    ) -> Result<()> {
        self.prefixes.clear();
        self.prefixes.extend(prefixes.map(i64::cast_unsigned));
        let form = if tweak.len() == 64 { &mut self.raw } else { &mut self.compressed };
        let (_, offsets, _) = form.rows.as_rows().columns();
        let outputs = offsets[form.rows.len()] as usize + self.prefixes.len();
        u32::try_from(outputs).map_err(|_| "a batch has 2^32 outputs")?;
        form.rows.push(tweak, Outputs::Prefixes(&self.prefixes));
        form.ids.push(id);
        Ok(())
    }

    /// The rows that pay `keys` at k = 0, in ascending order. It leaves the batch empty.
    pub fn find(&mut self, matcher: &dyn Matcher, keys: &ScanKeys) -> Result<Vec<usize>> {
        let mut found = vec![];
        for Numbered { rows, ids } in [&mut self.raw, &mut self.compressed] {
            if rows.is_empty() {
                continue;
            }
            let hits = matcher.find(&[keys], &rows.as_rows().skip_invalid_tweaks());
            found.extend(hits.map_err(|error| error.to_string())?.iter().map(|hit| ids[hit.row]));
            rows.clear();
            ids.clear();
        }
        found.sort_unstable();
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use koblitz::SecretKey;
    use koblitz::silent_payments::{Hit, Rows, ScanError, Tweaks};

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
            let mut batch = CopiedRows::default();
            batch.push(0, tweak, [1].into_iter()).unwrap();
            let result = batch.find(&Broken, &ScanKeys::new(&secret, &point, &[]));
            assert_eq!(result.unwrap_err(), "the scan failed: the device is gone");
        }
    }
}
