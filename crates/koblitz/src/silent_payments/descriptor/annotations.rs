//! BIP-393's annotations.

use alloc::collections::BTreeSet;

use super::{Flaw, Kind};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Annotations {
    pub birth_height: Option<u32>,
    pub max_label: Option<u32>,
}

impl Annotations {
    /// Parses the text after `?`. Unknown names are ignored, as the BIP requires.
    pub fn parse(text: &str) -> Result<Self, Flaw<'_>> {
        let fault = |place, cause| Kind::Annotation.at(place, cause);
        let mut annotations = Self::default();
        let mut seen = BTreeSet::new();
        for pair in text.split('&') {
            let (name, value) =
                pair.split_once('=').ok_or(fault(pair, "expected `name=number`"))?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
                return Err(fault(name, "an annotation's name must be lower-case letters"));
            }
            if !seen.insert(name) {
                return Err(fault(name, "this annotation appears twice"));
            }
            let padded = matches!(value.as_bytes(), [] | [b'0', _, ..]);
            if padded || !value.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(fault(value, "expected a whole number without leading zeros"));
            }
            let slot = match name {
                "bh" => &mut annotations.birth_height,
                "ml" => &mut annotations.max_label,
                _ => continue,
            };
            *slot = Some(value.parse().map_err(|_| fault(value, "the number exceeds 4294967295"))?);
        }
        Ok(annotations)
    }
}
