//! Writes CSV as RFC 4180 has it, with each value as CAST spells it.
//!
//! A value is quoted wherever a reader that detects the dialect could take it for anything else. For a spreadsheet
//! the file has a byte-order mark and CRLF, and text that would run as a formula starts with an apostrophe.

use basalt_compute::cast::Caster;
use basalt_compute::zone::Zone;
use basalt_storage::Pacer;
use basalt_types::task::{Work, work};
use basalt_types::{Batch, Budget, DataType, Field, Result, TaskContext, Vector};

use super::CsvOptions;
use super::sniff::{DELIMITERS, could_be_value};
use crate::{BatchWriter, ExportOptions, Format};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const FORMULA_STARTS: [&str; 10] = ["=", "+", "-", "@", "\t", "\r", "\u{ff1d}", "\u{ff0b}", "\u{ff0d}", "\u{ff20}"];
const PURPOSE: &str = "writing CSV";

pub struct CsvWriter {
    types: Vec<DataType>,
    style: Style,
    /// What is still to be written before the first row.
    heading: Vec<u8>,
    budget: Budget,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Name,
    Number,
    Other,
}

struct Style {
    delimiter: u8,
    quote: u8,
    null_text: Vec<u8>,
    is_for_spreadsheet: bool,
    /// For each byte, whether a value that has it is quoted.
    forces_quotes: [bool; 256],
}

impl CsvWriter {
    pub fn new(fields: &[Field], options: &ExportOptions, context: &TaskContext) -> Result<Self> {
        let (delimiter, quote) = (options.delimiter.unwrap_or(b','), options.quote.unwrap_or(b'"'));
        CsvOptions { delimiter: Some(delimiter), quote: Some(quote), ..CsvOptions::default() }.check()?;
        let mut style = Style {
            delimiter,
            quote,
            null_text: options.null_text.clone().unwrap_or_default().into(),
            is_for_spreadsheet: options.format == Format::CsvSpreadsheet,
            forces_quotes: [false; 256],
        };
        for byte in DELIMITERS.into_iter().chain([delimiter, quote, b'\r', b'\n']) {
            style.forces_quotes[usize::from(byte)] = true;
        }
        let mut heading = if style.is_for_spreadsheet { BYTE_ORDER_MARK.to_vec() } else { Vec::new() };
        if options.header != Some(false) {
            for field in fields {
                style.write_value(field.name.as_bytes(), Role::Name, &mut heading);
                heading.push(delimiter);
            }
            style.end_row(&mut heading);
        }
        let types = fields.iter().map(|field| field.data_type.clone()).collect();
        Ok(Self { types, style, heading, budget: context.budget.clone() })
    }

    async fn write_rows(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        out.append(&mut self.heading);
        let (style, mut pacer) = (&self.style, Pacer::default());
        let caster = Caster { or_null: false, zone: &Zone::UTC, budget: &self.budget };
        let (mut memory, mut columns) = (self.budget.reservation(PURPOSE), Vec::<Vector>::new());
        for (values, data_type) in batch.columns().zip(&self.types) {
            let texts = caster.cast(values, data_type, &DataType::Varchar)?;
            // The text, and then the file's copy of it, in which each byte may be a doubled quote.
            memory.grow(3 * texts.texts().text_bytes() + (8 + style.null_text.len() as u64) * batch.len() as u64)?;
            columns.push(texts);
            pacer.advance(4 * batch.len()).await;
        }
        self.budget.reserve_buffer(PURPOSE, memory.bytes())?;
        // Readers pass over a line of nothing but delimiters, and take `""` for NULL where it cannot be text.
        let blank_marker =
            self.types.iter().position(|data_type| !matches!(data_type, DataType::Varchar | DataType::Blob));
        let blank_marker = blank_marker.filter(|_| style.null_text.is_empty() && columns.len() > 1);
        for row in 0..batch.len() {
            let is_blank = columns.iter().all(|column| !column.is_valid(row));
            for (index, (column, data_type)) in columns.iter().zip(&self.types).enumerate() {
                if column.is_valid(row) {
                    let role = if data_type.is_numeric() { Role::Number } else { Role::Other };
                    style.write_value(column.texts().get(row), role, out);
                } else if is_blank && blank_marker == Some(index) {
                    out.extend([style.quote; 2]);
                } else {
                    out.extend_from_slice(&style.null_text);
                }
                out.push(style.delimiter);
            }
            style.end_row(out);
            pacer.advance(2 * columns.len()).await;
        }
        Ok(())
    }
}

impl Style {
    fn write_value(&self, text: &[u8], role: Role, out: &mut Vec<u8>) {
        let is_formula = self.is_for_spreadsheet && is_formula(text, role == Role::Number);
        let could_mislead = match text {
            [] | [b' ' | b'#' | b'{' | b'[', ..] | [.., b' '] => true,
            _ if role == Role::Name && could_be_value(text) => true,
            _ => text.starts_with(BYTE_ORDER_MARK) || text.starts_with(b"sep=") || text == self.null_text,
        };
        if !is_formula && !could_mislead && !text.iter().any(|&byte| self.forces_quotes[usize::from(byte)]) {
            return out.extend_from_slice(text);
        }
        out.push(self.quote);
        for byte in is_formula.then_some(b'\'').iter().chain(text) {
            out.extend(std::iter::repeat_n(*byte, 1 + usize::from(*byte == self.quote)));
        }
        out.push(self.quote);
    }

    /// Replaces the last delimiter.
    fn end_row(&self, out: &mut Vec<u8>) {
        out.pop();
        out.extend_from_slice(if self.is_for_spreadsheet { b"\r\n" } else { b"\n" });
    }
}

/// Some spreadsheets trim a value before they look at it. A number stays one, but `-inf` is no number to them.
fn is_formula(text: &[u8], is_number: bool) -> bool {
    let starts_one = |text: &[u8]| FORMULA_STARTS.iter().any(|start| text.starts_with(start.as_bytes()));
    (starts_one(text) || starts_one(text.trim_ascii_start()))
        && !(is_number && text.last().is_some_and(u8::is_ascii_digit))
}

impl BatchWriter for CsvWriter {
    fn write<'a>(&'a mut self, batch: &'a Batch, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(self.write_rows(batch, out))
    }

    fn finish<'a>(&'a mut self, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        out.append(&mut self.heading);
        work(async { Ok(()) })
    }
}
