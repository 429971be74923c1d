//! CSV that arrives a few records at a time, as a feed of events does.

use basalt_storage::Pacer;
use basalt_types::task::{run_to_end, work};
use basalt_types::{Budget, Result, Texts, Vector, bail, error};

use super::records::{FieldFormat, Records};
use super::scan::{Scanner, Syntax, set_bits};
use super::sniff::DELIMITERS;
use crate::PURPOSE;
use crate::text_source::INVALID_BYTE;

fn syntax(delimiter: u8) -> Syntax {
    Syntax { delimiter, quote: b'"', escape: INVALID_BYTE, comment: INVALID_BYTE, line_end: b'\n' }
}

/// The usual delimiter that the first line of `text` has most often.
pub fn likely_delimiter(text: &[u8]) -> u8 {
    let line = text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let count = |delimiter: &u8| (line.iter().filter(|byte| *byte == delimiter).count(), *delimiter == b',');
    DELIMITERS.into_iter().max_by_key(count).unwrap_or(b',')
}

/// The positions of the line feeds that end records. `text` starts with a record.
pub fn record_ends(text: &[u8], delimiter: u8) -> impl Iterator<Item = usize> {
    let mut scanner = Scanner::new(syntax(delimiter));
    std::iter::from_fn(move || scanner.next(text))
        .flat_map(|marks| set_bits(marks.record_ends).map(move |bit| marks.start + bit))
}

/// The fields of one or more records as columns of text. Without a `width`, that of the first record holds.
pub fn split_records(texts: &Texts, delimiter: u8, width: Option<usize>, budget: &Budget) -> Result<Vec<Vector>> {
    let mut room = budget.reserve_buffer(PURPOSE, 2 * texts.text_bytes())?;
    let mut text = Vec::with_capacity(texts.text_bytes() as usize + texts.len());
    for record in texts.iter() {
        text.extend_from_slice(record);
        text.push(b'\n');
    }
    let syntax = syntax(delimiter);
    let mut records = run_to_end(work(Records::split(text, syntax, &mut room, &mut Pacer::default())))?;
    if records.len() != texts.len() {
        bail!(Conversion, "a quote is not closed");
    }
    let width = width.unwrap_or(records.fields(0).len());
    if let Some(fields) = (0..records.len()).map(|record| records.fields(record).len()).find(|&fields| fields != width)
    {
        bail!(Conversion, "the row has {fields} fields, but there are {width} columns");
    }
    let rows = Vec::from_iter((0..records.len()).map(|record| records.fields(record).start as u32));
    let format = FieldFormat { syntax, null_texts: vec![Vec::new()], is_padded: false, quotes_everything: false };
    let column = |column| match records.take_column(&rows, column, &format) {
        (fields, malformed) if malformed.is_empty() => Ok(fields.to_vector()),
        _ => Err(error!(Conversion, "field {} goes on after its closing quote", column + 1)),
    };
    (0..width).map(column).collect()
}
