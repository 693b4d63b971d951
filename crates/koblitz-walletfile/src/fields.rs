//! The fields of a JSON or TOML file, as one list.
//!
//! Values stay slices of the text, so that no key is copied, or quoted by a parser in an error.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Result};

/// The objects and tables whose fields count as the file's own.
const SECTIONS: [&str; 3] = ["wallet", "bip352", "network"];
/// TOML is parsed into a tree, at a hundred bytes or more for each value.
const MAX_TOML: usize = 1 << 20;

pub(crate) struct Field<'a> {
    /// As written. It could be anything, even a key.
    pub name: String,
    /// As written, quotes included.
    pub value: &'a str,
    pub is_in_section: bool,
}

impl Field<'_> {
    /// Whether it has this name, in any spelling: `scanPrivKey` is `scan_priv_key`.
    pub fn is(&self, name: &str) -> bool {
        is_same_name(&self.name, name)
    }
}

fn is_same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

fn is_section(name: &str) -> bool {
    SECTIONS.iter().any(|section| is_same_name(name, section))
}

/// `None` if the text is neither JSON nor TOML.
pub(crate) fn read(text: &str) -> Result<Option<Vec<Field<'_>>>> {
    let mut lines = text.split(['\n', '\r']).map(str::trim);
    match lines.find(|line| !line.is_empty() && !line.starts_with('#')) {
        Some(line) if line.starts_with('{') => json(text).map(Some),
        Some(line) if starts_toml(line) => toml(text).map(Some),
        _ => Ok(None),
    }
}

/// `[table]` or `name =`. A key's origin has brackets too, but with digits in them.
fn starts_toml(line: &str) -> bool {
    let is_name = |name: &str| {
        let name = name.trim().trim_matches('"');
        !name.is_empty() && name.bytes().all(|c| c.is_ascii_alphabetic() || b"_-.".contains(&c))
    };
    let table = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let is_table =
        table.is_some_and(|(name, rest)| is_name(name) && !rest.starts_with(char::is_alphabetic));
    is_table || line.split_once('=').is_some_and(|(name, _)| is_name(name))
}

fn json(text: &str) -> Result<Vec<Field<'_>>> {
    let mut fields = vec![];
    // Old Windows programs end a text file with Ctrl-Z.
    for field in members(text.trim_end().trim_end_matches('\u{1a}'))? {
        if is_section(&field.name) && field.value.starts_with('{') {
            let inner = members(field.value)?.into_iter();
            fields.extend(inner.map(|field| Field { is_in_section: true, ..field }));
        } else {
            fields.push(field);
        }
    }
    Ok(fields)
}

/// The members of a JSON object, repeated ones included.
pub(crate) fn members(object: &str) -> Result<Vec<Field<'_>>> {
    let mut parser = serde_json::Deserializer::from_str(object);
    let members = parser.deserialize_map(Members).and_then(|found| parser.end().map(|()| found));
    members.map_err(|error| {
        let message = error.to_string();
        let cause = match message.rsplit_once(" at line ") {
            Some((cause, _)) if !error.is_data() => cause,
            // This kind of message quotes the value.
            _ => "expected an object",
        };
        Error::new(format!("bad JSON at column {}: {cause}", error.column()))
            .at_line(error.line() as u64)
    })
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<Field<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = vec![];
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            fields.push(Field { name, value: value.get(), is_in_section: false });
        }
        Ok(fields)
    }
}

fn toml(text: &str) -> Result<Vec<Field<'_>>> {
    if text.len() > MAX_TOML {
        return Err(Error::new("a wallet file in TOML may have up to 1 MiB"));
    }
    // `parse` would put an unwiped copy of the text into its error.
    let (root, errors) = DeTable::parse_recoverable(text);
    if let Some(error) = errors.first() {
        let start = error.span().map_or(0, |span| text.floor_char_boundary(span.start));
        return Err(Error::new(format!("bad TOML: {}", error.message())).at(text, &text[start..]));
    }
    let mut fields = vec![];
    let mut add = |name: &str, span, is_in_section| {
        fields.push(Field { name: name.into(), value: &text[span], is_in_section });
    };
    for (name, value) in root.get_ref() {
        match value.get_ref() {
            DeValue::Table(section) if is_section(name.get_ref()) => {
                section.iter().for_each(|(name, value)| add(name.get_ref(), value.span(), true));
            }
            _ => add(name.get_ref(), value.span(), false),
        }
    }
    Ok(fields)
}
