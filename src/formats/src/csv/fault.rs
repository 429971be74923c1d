//! Errors that name a place in the file.

use basalt_types::{DataType, Error, ErrorCode, Failure};

use super::layout::FileColumn;
use super::records::Records;
use crate::RejectedRow;
use crate::infer::Evidence;

pub enum Problem {
    InvalidText,
    OpenQuote,
    TextAfterQuote,
    /// The row does not have one field for each column.
    Width,
    Missing,
    /// The value, and the type that does not take it.
    Unfit(Vec<u8>, DataType),
}

/// An error, with the line and column by which the first in the file is chosen.
pub struct Fault {
    pub place: (u64, usize),
    pub error: Error,
    pub row: RejectedRow,
}

impl Fault {
    /// `position` is any byte of the field at fault, and `line` the one that its record starts on.
    #[cold]
    pub fn new(problem: Problem, position: usize, records: &Records, line: u64, columns: &[FileColumn]) -> Self {
        let (record, field) = records.locate(position);
        let fields = records.fields(record);
        let (first_line, span) = (line, records.span(record));
        let (line, column) = (line + records.lines_in(span.start..position), field - fields.start);
        let mut place = format!("line {line}, column {}", column + 1);
        if let Some(FileColumn { name, .. }) = columns.get(column) {
            place += &format!(" ({})", shown(name.as_bytes()));
        }
        let value = shown(records.raw(field));
        let name = columns.get(column).filter(|_| !matches!(problem, Problem::Width)).map(|column| column.name.clone());
        let (code, message) = match problem {
            Problem::InvalidText => (
                ErrorCode::InvalidFile,
                format!(
                    "{value} is not valid UTF-8. Save the file as UTF-8, or set encoding, such as \"windows-1252\""
                ),
            ),
            Problem::OpenQuote => (ErrorCode::InvalidFile, format!("the quote that opens {value} is never closed")),
            Problem::TextAfterQuote => (
                ErrorCode::InvalidFile,
                format!(
                    "{value} goes on after its closing quote. Double each quote inside a quoted value, or set quote or escape"
                ),
            ),
            Problem::Width => {
                let (found, expected) = (fields.len(), columns.len());
                let fix = if found > expected {
                    "Quote values that hold the delimiter"
                } else {
                    "Add the missing fields, set nullPadding"
                };
                let message = format!(
                    "expected {expected} fields but found {found}, at {value}. {fix}, or set delimiter or skip"
                );
                (ErrorCode::InvalidFile, message)
            }
            Problem::Missing => {
                (ErrorCode::Constraint, "the column is NOT NULL, but the row has no value for it".into())
            }
            Problem::Unfit(value, data_type) => (
                ErrorCode::Conversion,
                format!("{} does not fit {data_type}. {}", shown(&value), advice(&value, &data_type)),
            ),
        };
        let error = Failure::formatted(code, format_args!("{place}: {message}"));
        let text = String::from_utf8_lossy(&records.text()[span]).trim_end_matches(['\r', '\n']).into();
        let row = RejectedRow { line: first_line, column: name, text, message: error.message.clone() };
        Self { place: (line, column), error, row }
    }
}

fn advice(value: &[u8], data_type: &DataType) -> &'static str {
    let is_typed = Evidence::of(value).is_typed();
    match data_type {
        DataType::Date if is_typed && value.contains(&b':') => "Use TIMESTAMP to keep the time of day",
        DataType::Timestamp if Evidence::of(value).has_nanos => {
            "Use TIMESTAMP_NS to keep the digits below the microsecond"
        }
        DataType::Date | DataType::Timestamp if is_typed => {
            "Write it as YYYY-MM-DD, or set dateOrder to \"DMY\" or \"MDY\""
        }
        _ if is_typed && data_type.is_numeric() => "Use a type that holds all of its digits, or set decimalMark",
        _ => "Correct the value, change the column's type, or set nullText if it stands for NULL",
    }
}

/// The start of some text, in quotes, on one line.
pub fn shown(text: &[u8]) -> String {
    const LONGEST: usize = 60;
    let whole = String::from_utf8_lossy(&text[..text.len().min(4 * LONGEST + 4)]);
    let start = String::from_iter(whole.chars().take(LONGEST));
    let ellipsis = if start.len() < whole.len() { "…" } else { "" };
    format!("\"{}{ellipsis}\"", start.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r"))
}
