//! Descriptors and bare `spscan` keys: perhaps quoted or wrapped, among blank lines and comments.

use koblitz::silent_payments::{Address, Descriptor};
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::facts::Facts;

/// Each may take thousands of derivation steps.
const MAX_DESCRIPTORS: usize = 64;
const WHAT_IS_READ: &str = "expected an sp(...) descriptor, an spscan key, or a wallet's JSON or \
    TOML, with # before any comment";

pub(crate) fn gather(text: &str) -> Result<Facts> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let lines = (1..).zip(text.split(line_end).map(content));
    let mut lines = lines.filter(|(_, line)| !line.is_empty()).peekable();
    let mut facts = Facts::default();
    let mut joined = Zeroizing::new(String::with_capacity(text.len()));
    let mut count = 0;
    while let Some((number, first)) = lines.next() {
        count += 1;
        if count > MAX_DESCRIPTORS {
            return Err(Error::new(format!("a file may hold {MAX_DESCRIPTORS} descriptors")));
        }
        joined.clear();
        joined.extend(first.split(is_blank));
        let mut previous = first;
        while let Some((_, line)) = lines.next_if(|(_, line)| !starts_anew(previous, line)) {
            joined.extend(line.split(is_blank));
            previous = line;
        }
        let added = parse(&joined).and_then(|descriptor| facts.add_descriptor(&descriptor));
        added.map_err(|error| error.at_line(number))?;
    }
    if count == 0 {
        return Err(Error::new(format!("it is empty: {WHAT_IS_READ}")));
    }
    Ok(facts)
}

/// Parses one descriptor or bare key.
pub(crate) fn parse(text: &str) -> Result<Descriptor> {
    let text = text.trim_matches(is_wrapping);
    if text.starts_with("sp(") {
        return text.parse().map_err(Error::new);
    }
    if !is_bare_key(text) {
        return Err(Error::new(format!("{}: {WHAT_IS_READ}", describe(text))));
    }
    let (key, annotations) = text.split_at(text.find('?').unwrap_or(text.len()));
    let descriptor = Zeroizing::new(["sp(", key, ")", annotations].concat());
    descriptor.parse::<Descriptor>().map_err(|error| {
        // Its position would count characters that the file does not have.
        let message = error.to_string();
        Error::new(message.split_once(": ").map_or(&*message, |(_, cause)| cause))
    })
}

/// A line without its comment, its padding and a caption such as `Descriptor:`.
fn content(line: &str) -> &str {
    let bare = line.trim_start_matches(is_wrapping);
    if bare.is_empty() || bare.starts_with('#') {
        return "";
    }
    // A checksum has no space after its `#`.
    let line = line.split_once("# ").map_or(line, |(before, _)| before);
    let after_caption = line.split_once(':').map(|(_, rest)| rest.trim_start_matches(is_wrapping));
    let after_caption = after_caption.filter(|rest| rest.starts_with("sp(") || is_bare_key(rest));
    after_caption.unwrap_or(line).trim_matches(is_blank)
}

/// Whether `line` starts a descriptor or a key, and does not go on with a wrapped one.
fn starts_anew(previous: &str, line: &str) -> bool {
    let is_key = is_bare_key(line.trim_start_matches(is_wrapping));
    line.contains("sp(") || is_key && !previous.ends_with(['(', ']'])
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}

/// What editors and spreadsheets put around a value.
fn is_wrapping(c: char) -> bool {
    is_blank(c) || matches!(c, '"' | '\'' | '`' | '“' | '”' | '‘' | '’' | ',' | ';' | '\u{1a}')
}

fn without_origin(text: &str) -> &str {
    text.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(text, |(_, key)| key)
}

fn has_prefix(text: &str, prefixes: &[&str]) -> bool {
    let starts =
        |prefix: &&str| text.get(..prefix.len()).is_some_and(|s| s.eq_ignore_ascii_case(prefix));
    prefixes.iter().any(starts)
}

fn is_bare_key(text: &str) -> bool {
    let key = without_origin(text).trim_start();
    has_prefix(key, &["spscan1", "tspscan1", "spspend1", "tspspend1"])
}

/// Names what people give in place of a wallet.
fn describe(text: &str) -> &'static str {
    let key = without_origin(text);
    let is_word = key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if text.parse::<Address>().is_ok() {
        "found an address, which lacks the secret scan key"
    } else if has_prefix(text, &["pkh(", "wpkh(", "sh(", "wsh(", "tr(", "rawtr(", "combo("]) {
        "found the descriptor of a wallet without silent payments"
    } else if has_prefix(key, &["xpub", "ypub", "zpub", "tpub", "upub", "vpub", "xprv", "tprv"]) {
        "found an extended key on its own"
    } else if is_word && matches!(key.len(), 51 | 52 | 64 | 66) {
        "found one key, where a wallet has a scan key and a spend key"
    } else if text.contains(['\0', '\u{fffd}']) {
        "found binary or encrypted data, or UTF-16 without a byte-order mark"
    } else if has_prefix(text, &["//", "/*"]) {
        "found a comment, which JSON does not allow"
    } else if has_prefix(text, &["json", "toml"]) {
        "found the ``` lines of Markdown, which have to go"
    } else if text.starts_with("[{") {
        "found a JSON list, where a file holds one wallet"
    } else {
        "found other text"
    }
}
