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
/// These count at any depth, since a line that is appended to TOML lands in its last table.
const ANYWHERE: [&str; 3] = ["labels", "label_count", "max_label"];
const MAX_DEPTH: usize = 8;
/// TOML is parsed into a tree, at a hundred bytes or more for each value.
const MAX_TOML: usize = 1 << 20;

pub(crate) struct Field<'a> {
    /// As written. It could be anything, even a key.
    pub name: String,
    /// As written, quotes included.
    pub value: &'a str,
    pub level: Level,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Top,
    /// In one of [`SECTIONS`].
    Section,
    /// One of [`ANYWHERE`], in another object or table.
    Elsewhere,
}

impl Level {
    /// The level of the fields in an object with this name.
    fn within(self, name: &str) -> Self {
        let is_section = SECTIONS.iter().any(|section| is_same_name(name, section));
        if self == Self::Top && is_section { Self::Section } else { Self::Elsewhere }
    }

    fn admits(self, name: &str) -> bool {
        self != Self::Elsewhere || ANYWHERE.iter().any(|known| is_same_name(name, known))
    }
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

/// `None` if the text is neither JSON nor TOML.
pub(crate) fn read(text: &str) -> Result<Option<Vec<Field<'_>>>> {
    let mut lines = text.split(['\n', '\r']).map(str::trim);
    match lines.find(|line| !line.is_empty() && !line.starts_with('#')) {
        Some(line) if line.starts_with('{') => json(text).map(Some),
        Some(line) if starts_toml(line) => toml(text).map(Some),
        _ => Ok(None),
    }
}

/// `[table]` or `name =`. A key's origin has brackets too.
fn starts_toml(line: &str) -> bool {
    let is_name = |name: &str| {
        let name = name.trim().trim_matches('"');
        let is_fingerprint = name.len() == 8 && name.bytes().all(|c| c.is_ascii_hexdigit());
        let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-.".contains(&c));
        (1..=32).contains(&name.len()) && is_plain && !is_fingerprint
    };
    let table = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let is_table =
        table.is_some_and(|(name, rest)| is_name(name) && !rest.starts_with(char::is_alphabetic));
    is_table || line.split_once('=').is_some_and(|(name, _)| is_name(name))
}

fn json(text: &str) -> Result<Vec<Field<'_>>> {
    let mut fields = vec![];
    // Old Windows programs end a text file with Ctrl-Z.
    add_json(text.trim_end().trim_end_matches('\u{1a}'), Level::Top, MAX_DEPTH, &mut fields)?;
    Ok(fields)
}

fn add_json<'a>(
    object: &'a str,
    level: Level,
    depth: usize,
    all: &mut Vec<Field<'a>>,
) -> Result<()> {
    for field in members(object)? {
        let inner = level.within(&field.name);
        let is_object = field.value.starts_with('{');
        if is_object && depth > 0 && !field.is("labels") {
            add_json(field.value, inner, depth - 1, all)?;
        }
        if level.admits(&field.name) && !(is_object && inner == Level::Section) {
            all.push(Field { level, ..field });
        }
    }
    Ok(())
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
            fields.push(Field { name, value: value.get(), level: Level::Top });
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
    add_toml(text, root.get_ref(), Level::Top, &mut fields);
    Ok(fields)
}

/// The parser limits the depth.
fn add_toml<'a>(text: &'a str, table: &DeTable, level: Level, all: &mut Vec<Field<'a>>) {
    for (name, value) in table {
        let name = name.get_ref();
        let mut is_section = false;
        if let DeValue::Table(table) = value.get_ref() {
            is_section = level.within(name) == Level::Section;
            add_toml(text, table, level.within(name), all);
        }
        if level.admits(name) && !is_section {
            all.push(Field { name: name.to_string(), value: &text[value.span()], level });
        }
    }
}
