//! Bitcoin's primitive encodings.

use crate::{Error, Result};

/// A position in serialized data. No length in the data is trusted.
pub(crate) struct Cursor<'a> {
    data: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, at: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.data[self.at..]
    }

    /// What has been read since `start`.
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.data[start..self.at]
    }

    #[cold]
    pub fn fault(&self, cause: &str) -> Error {
        Error::malformed(format!("{cause} (at byte {} of {})", self.at, self.data.len()))
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let bytes = self.rest().get(..len).ok_or_else(|| self.fault("the data ends too soon"))?;
        self.at += len;
        Ok(bytes)
    }

    pub fn array<const N: usize>(&mut self) -> Result<&'a [u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes"))
    }

    pub fn compact_size(&mut self) -> Result<u64> {
        Ok(match self.array::<1>()?[0] {
            0xfd => u16::from_le_bytes(*self.array()?).into(),
            0xfe => u32::from_le_bytes(*self.array()?).into(),
            0xff => u64::from_le_bytes(*self.array()?),
            small => small.into(),
        })
    }

    /// A CompactSize that counts things of at least one byte each.
    pub fn count(&mut self) -> Result<usize> {
        let count = usize::try_from(self.compact_size()?).ok();
        count
            .filter(|&count| count <= self.rest().len())
            .ok_or_else(|| self.fault("a length reaches past the end of the data"))
    }

    /// A length, then that many bytes.
    pub fn counted(&mut self) -> Result<&'a [u8]> {
        let len = self.count()?;
        self.take(len)
    }

    /// The base-128 VARINT of Bitcoin Core's own files.
    pub fn varint(&mut self) -> Result<u64> {
        let mut n = 0u128;
        loop {
            let byte = self.array::<1>()?[0];
            n = n << 7 | u128::from(byte & 0x7f);
            let value = u64::try_from(n).map_err(|_| self.fault("a number is too large"))?;
            if byte < 0x80 {
                return Ok(value);
            }
            n += 1;
        }
    }

    pub fn finish(self) -> Result<()> {
        if self.rest().is_empty() { Ok(()) } else { Err(self.fault("there is data left over")) }
    }
}

/// `n` as Bitcoin writes a count or a length.
pub fn compact_size(n: usize) -> Vec<u8> {
    let mut bytes = vec![];
    put_compact_size(&mut bytes, n);
    bytes
}

pub(super) fn put_compact_size(out: &mut Vec<u8>, n: usize) {
    let bytes = (n as u64).to_le_bytes();
    let (tag, len) = match n as u64 {
        0..0xfd => (bytes[0], 0),
        0xfd..=0xffff => (0xfd, 2),
        0x1_0000..=0xffff_ffff => (0xfe, 4),
        _ => (0xff, 8),
    };
    out.push(tag);
    out.extend(&bytes[..len]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varint_is_not_compact_size() {
        for (bytes, n) in [(&[0x7f][..], 127), (&[0x80, 0], 128), (&[0x82, 0xfe, 0x7f], 65_535)] {
            assert_eq!(Cursor::new(bytes).varint().unwrap(), n);
        }
        assert!(Cursor::new(&[0xff; 40]).varint().is_err());
    }

    #[test]
    fn compact_sizes_round_trip_at_each_boundary() {
        for (n, len) in [(252, 1), (253, 3), (0xffff, 3), (0x1_0000, 5)] {
            let bytes = compact_size(n);
            assert_eq!((bytes.len(), Cursor::new(&bytes).compact_size().unwrap()), (len, n as u64));
        }
    }
}
