//! The values in a table's cells, as programs and spreadsheets write them.

use crate::{Error, Output, Result, hex};

const PREFIX: usize = 8;
const MAX_MONEY: u64 = 21_000_000 * 100_000_000;

/// Strips padding (no-break and zero-width spaces too), quotes, and the marks with which
/// spreadsheets force a cell to be text.
#[inline]
pub(super) fn trim(mut cell: &[u8]) -> &[u8] {
    while let [b'\t'..=b'\r' | b' ' | b'"' | b'\'' | b'=' | 0x1a | 0xa0, rest @ ..]
    | [0xc2, 0xa0, rest @ ..]
    | [0xef, 0xbb, 0xbf, rest @ ..]
    | [0xe2, 0x80, 0x8b, rest @ ..] = cell
    {
        cell = rest;
    }
    while let [rest @ .., 0xe2, 0x80, 0x8b]
    | [rest @ .., b'\t'..=b'\r' | b' ' | b'"' | b'\'' | 0x1a | 0xc2 | 0xa0] = cell
    {
        cell = rest;
    }
    cell
}

#[inline]
pub(super) fn tweak(cell: &[u8]) -> Result<[u8; 33]> {
    match hex::array::<33>(cell)? {
        tweak @ [2 | 3, ..] => Ok(tweak),
        _ => Err(Error::malformed("a compressed point starts with 02 or 03")),
    }
}

/// Plain decimal digits.
#[inline]
fn number(text: &[u8]) -> Option<u64> {
    let digit = |n: u64, c: &u8| c.is_ascii_digit().then(|| 10 * n + u64::from(c - b'0'));
    if (1..=19).contains(&text.len()) { text.iter().try_fold(0, digit) } else { None }
}

#[inline]
pub(super) fn height(cell: &[u8]) -> Result<Option<u32>> {
    let unknown = ["", "null", "none", "na", "n/a", "nan", "\\n"];
    match number(cell).or_else(|| formatted_number(cell)) {
        Some(height @ ..=0x7fff_ffff) => Ok(Some(height as u32)),
        None if unknown.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes())) => Ok(None),
        _ => Err(Error::malformed(format!(
            "height: `{:.24}` is not a block height; write it as plain digits",
            String::from_utf8_lossy(cell)
        ))),
    }
}

/// A whole number with grouped digits or a zero fraction: `866,342`, `866 342`, `866342.0`.
#[cold]
fn formatted_number(cell: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(cell).ok()?;
    if let Some((mantissa, exponent)) = text.split_once(['e', 'E']) {
        // Only with every digit there: `8.66E+05` has been rounded.
        let (first, others) = mantissa.split_once(['.', ','])?;
        let (digits, zeros) = others.split_at_checked(exponent.parse().ok()?)?;
        let is_whole = zeros.bytes().all(|digit| digit == b'0');
        return number([first, digits].concat().as_bytes()).filter(|_| is_whole);
    }
    // This could be 866 or 866,000.
    if text.len() <= 7 && text.ends_with(".000") {
        return None;
    }
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| text.strip_suffix(zeros));
    let mut groups = whole.unwrap_or(text).split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    groups.try_fold(number(first.as_bytes())?, |n, group| {
        let fits = first.len() <= 3 && !first.starts_with('0') && group.len() == 3;
        n.checked_mul(1000)?.checked_add(number(group.as_bytes()).filter(|_| fits)?)
    })
}

/// A space-separated list of `vout:key:value`, `vout:key` or `key`, or else of 8-byte prefixes,
/// which are padded to keys. Returns whether the keys are whole.
#[inline]
pub(super) fn outputs(mut cell: &[u8], outputs: &mut Vec<Output>) -> Result<bool> {
    outputs.clear();
    let mut has_keys = None;
    while !cell.is_empty() {
        let (item, rest) =
            cell.split_at(memchr::memchr3(b' ', b'\n', 0xa0, cell).unwrap_or(cell.len()));
        let item = trim(item);
        let is_key = *has_keys.get_or_insert(hex::digits(item).len() != 2 * PREFIX);
        let about = |error: Error| error.about(format!("entry {}", outputs.len() + 1));
        outputs.push(if is_key { output(item) } else { prefix(item) }.map_err(about)?);
        cell = trim(rest);
    }
    has_keys.ok_or_else(|| Error::malformed("the cell is empty"))
}

fn prefix(item: &[u8]) -> Result<Output> {
    let mut key = [0; 32];
    key[..PREFIX].copy_from_slice(&hex::array::<PREFIX>(item).map_err(|e| e.about("prefix"))?);
    Ok(Output::new(key, None, None))
}

#[inline]
fn output(item: &[u8]) -> Result<Output> {
    let split = |text| memchr::memchr(b':', text).map(|at| (&text[..at], &text[at + 1..]));
    let (vout, rest) = split(item).unwrap_or((&[], item));
    let (key, value) = split(rest).unwrap_or((rest, &[]));
    let optional = |text: &[u8], most: u64, name: &str| match number(text) {
        None if text.is_empty() => Ok(None),
        Some(n) if n <= most => Ok(Some(n)),
        _ => Err(Error::malformed(format!(
            "expected vout:key:value, where the {name} is a whole number up to {most}"
        ))),
    };
    Ok(Output {
        vout: optional(vout, u32::MAX.into(), "vout")?.map(|vout| vout as u32),
        key: hex::array(key).map_err(|error| error.about("key"))?,
        value: optional(value, MAX_MONEY, "value in satoshis")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn heights_are_read_as_spreadsheets_format_them() {
        for text in
            ["866342", "866,342", "866.342", "866 342", "866342.0", "866,342.00", "8.66342E+05"]
        {
            assert_eq!(height(text.as_bytes()).unwrap(), Some(866_342), "{text}");
        }
        assert_eq!(height(b"NULL").unwrap(), None);
        for text in ["866.000", "-1", "86,63", "8.66E+05", "0.500", "866342.5", "2147483648"] {
            assert!(height(text.as_bytes()).is_err(), "{text}");
        }
    }
}
