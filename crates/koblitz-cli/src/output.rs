//! Rows on standard output as an aligned table, CSV or JSON, written as they come.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};

use koblitz_chain::internals::printable;
use koblitz_chain::{Error, ErrorKind, Result, Row};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading
    #[default]
    Table,
    /// Every column, with a header
    Csv,
    /// Every column, as an array of objects
    Json,
}

/// Writes to standard output and flushes.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(|error| {
        Error::new(ErrorKind::Io(error.kind()), format!("cannot write the output: {error}"))
    })
}

/// A name, and the column's width in a table. A table leaves out those of width 0.
pub type Column = (&'static str, usize);

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Unknown,
    Number(u64),
    Flag(bool),
    Hex(&'a [u8]),
    /// A user's text, which must stay text wherever it is opened.
    Text(&'a str),
    /// A row's taproot outputs.
    Outputs(Row<'a>),
}

impl Cell<'_> {
    pub fn number(n: Option<impl Into<u64>>) -> Self {
        n.map_or(Self::Unknown, |n| Self::Number(n.into()))
    }

    fn write(self, out: &mut String, format: Format) -> fmt::Result {
        match (self, format) {
            (Self::Unknown, Format::Table) => out.write_char('-'),
            (Self::Unknown, Format::Csv) => Ok(()),
            (Self::Unknown, Format::Json) => out.write_str("null"),
            (Self::Number(n), _) => write!(out, "{n}"),
            (Self::Flag(flag), _) => write!(out, "{flag}"),
            (Self::Hex(bytes), Format::Json) => write!(out, "\"{}\"", const_hex::encode(bytes)),
            (Self::Hex(bytes), _) => out.write_str(&const_hex::encode(bytes)),
            (Self::Text(text), Format::Table) => out.write_str(&printable(text)),
            (Self::Text(text), Format::Csv) => out.write_str(&csv_text(text)),
            (Self::Text(text), Format::Json) => {
                write!(out, "{}", serde_json::Value::from(printable(text)))
            }
            (Self::Outputs(row), Format::Json) => write_json_outputs(out, row),
            (Self::Outputs(row), _) => write_outputs(out, row),
        }
    }
}

/// Quoted where needed, and never the start of a spreadsheet formula.
fn csv_text(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let text = format!("{guard}{}", printable(text));
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}

/// `vout:key:value`, or prefixes, with spaces between them.
fn write_outputs(out: &mut String, row: Row) -> fmt::Result {
    let Some(outputs) = row.outputs() else {
        let prefixes: Vec<_> = row.prefixes().map(|prefix| format!("{prefix:016x}")).collect();
        return out.write_str(&prefixes.join(" "));
    };
    for (index, output) in outputs.enumerate() {
        let cells = [Cell::number(output.vout), Cell::Hex(&output.key), Cell::number(output.value)];
        for (before, cell) in [if index == 0 { "" } else { " " }, ":", ":"].iter().zip(cells) {
            out.push_str(before);
            cell.write(out, Format::Csv)?;
        }
    }
    Ok(())
}

fn write_json_outputs(out: &mut String, row: Row) -> fmt::Result {
    let mut outputs = row.outputs();
    out.push('[');
    for (index, prefix) in row.prefixes().enumerate() {
        out.push_str(if index == 0 { "" } else { "," });
        match outputs.as_mut().and_then(Iterator::next) {
            Some(output) => {
                let cells =
                    [Cell::number(output.vout), Cell::Hex(&output.key), Cell::number(output.value)];
                write_object(out, ["vout", "output_key", "value"].into_iter().zip(cells))?;
            }
            None => write_object(out, [("prefix", Cell::Hex(&prefix.to_be_bytes()))].into_iter())?,
        }
    }
    out.write_char(']')
}

fn write_object<'a>(
    out: &mut String,
    members: impl Iterator<Item = (&'a str, Cell<'a>)>,
) -> fmt::Result {
    for (index, (name, cell)) in members.enumerate() {
        write!(out, "{}\"{name}\":", if index == 0 { '{' } else { ',' })?;
        cell.write(out, Format::Json)?;
    }
    out.write_char('}')
}

/// Prints nothing before the first row or [`finish`](Self::finish), and closes JSON only there,
/// so that a failed run does not look like an empty or a complete one.
pub struct Printer {
    format: Format,
    columns: Vec<Column>,
    pending: String,
    is_started: bool,
}

impl Printer {
    pub fn new(format: Format, columns: &[Column]) -> Self {
        Self { format, columns: columns.into(), pending: String::new(), is_started: false }
    }

    /// Adds a row. Cells beyond the columns are ignored.
    pub fn push(&mut self, cells: &[Cell]) {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let written = if self.format == Format::Json {
            self.pending.push_str(if is_first { "[\n" } else { ",\n" });
            let names = self.columns.iter().map(|column| column.0);
            write_object(&mut self.pending, names.zip(cells.iter().copied()))
        } else {
            if is_first {
                self.write_header();
            }
            self.write_line(cells)
        };
        written.expect("a String takes any text");
    }

    fn write_header(&mut self) {
        let names: Vec<_> = self.columns.iter().map(|column| Cell::Text(column.0)).collect();
        self.write_line(&names).expect("a String takes any text");
    }

    fn write_line(&mut self, cells: &[Cell]) -> fmt::Result {
        let out = &mut self.pending;
        let is_table = self.format == Format::Table;
        let mut separator = String::new();
        for (&(_, width), cell) in self.columns.iter().zip(cells) {
            if is_table && width == 0 {
                continue;
            }
            out.push_str(&separator);
            let start = out.len();
            cell.write(out, self.format)?;
            separator.clear();
            match is_table {
                true => {
                    write!(separator, "{:1$}", "", 2 + width.saturating_sub(out.len() - start))?
                }
                false => separator.push(','),
            }
        }
        out.write_char('\n')
    }

    pub fn flush(&mut self) -> Result<()> {
        print(&self.pending)?;
        self.pending.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        match (self.format, self.is_started) {
            (Format::Json, true) => self.pending.push_str("\n]\n"),
            (Format::Json, false) => self.pending.push_str("[]\n"),
            (Format::Csv, false) => self.write_header(),
            _ => {}
        }
        self.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_text_stays_text() {
        assert_eq!(csv_text("=1+1"), "'=1+1");
        assert_eq!(csv_text("a,\"b\"\n\u{1b}"), r#""a,""b""\n\u{1b}""#);
    }
}
