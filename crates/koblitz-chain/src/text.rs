//! Reading and showing other people's text safely.

use std::borrow::Cow;

/// UTF-8 or UTF-16, without its byte-order mark. For text that holds no secret.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Escapes control characters, so that `text` cannot drive a terminal or forge a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if unsafe_char(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// A column's or field's name without its spelling: `Taproot Outputs` is `taproot_outputs`.
pub(crate) fn field_name(text: &[u8]) -> String {
    let kept = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
    kept.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}
