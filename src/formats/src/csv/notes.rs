//! Points out what loaded without an error, but perhaps not as the file's author meant it.

use basalt_storage::{EncodedColumn, Pacer};
use basalt_types::{DataType, Value};

use super::fault::shown;
use super::sniff::{DELIMITERS, Sniffed, is_code};
use crate::infer::Evidence;
use crate::text_source::INVALID_BYTE;

/// The first values of a column, by which it is judged to be mostly typed.
const JUDGED_VALUES: usize = 20;
const LONGEST_NEAR_MISS: usize = 40;
const MOST_NOTES: usize = 100;

/// What was made of the first lines.
pub fn on_dialect(Sniffed { sample, title_rows, .. }: &Sniffed, skip: u64) -> Option<String> {
    if *title_rows > 0 {
        return Some(format!("What is above line {} was left out as a title. Set skip to 0 to read it.", skip + 1));
    }
    let rows_with =
        |delimiter| sample.rows.iter().filter(|row| sample.values(row).any(|value| value.contains(&delimiter))).count();
    let is_common = |&delimiter: &u8| {
        sample.syntax.delimiter == INVALID_BYTE && 2 * rows_with(delimiter) >= sample.rows.len().max(3)
    };
    let delimiter = shown(&[DELIMITERS.into_iter().find(is_common)?]);
    Some(format!(
        "The file was read as one column, since its first line has no {delimiter}. Set skip if that line is a title."
    ))
}

/// Names the value that keeps a text column from the type that most of its first values have.
pub async fn on_text_column(
    packs: &[Vec<EncodedColumn>],
    column: usize,
    name: &str,
    pacer: &mut Pacer,
) -> Option<String> {
    let values = || {
        packs.iter().flat_map(move |pack| {
            let values = pack[column].values();
            (0..values.len()).map(move |row| if values.is_valid(row) { values.texts().get(row) } else { &[] })
        })
    };
    let (mut judged, mut typed) = (Vec::new(), 0);
    for value in values().take(10 * JUDGED_VALUES).filter(|value| !value.is_empty()).take(JUDGED_VALUES) {
        typed += usize::from(Evidence::of(value).is_typed());
        judged.push(value);
        pacer.advance(0).await;
    }
    if 2 * typed <= judged.len() {
        let reason = near_miss(&judged)?;
        return Some(format!(
            "Column {} stays text: values such as {} {reason}.",
            shown(name.as_bytes()),
            shown(judged[0])
        ));
    }
    let mut evidence = Evidence::default();
    for (row, value) in (1u64..).zip(values()) {
        evidence.observe(value);
        if evidence.is_text() {
            let note = format!("Column {} is text because row {row} has {}.", shown(name.as_bytes()), shown(value));
            return (!is_code(value)).then(|| note + " If that stands for NULL, set nullText.");
        }
        pacer.advance(0).await;
    }
    None
}

/// Why values that people read as numbers or dates are neither.
fn near_miss(values: &[&[u8]]) -> Option<&'static str> {
    let is_amount = |value: &&[u8]| {
        let bare = String::from_utf8_lossy(value).replace(['$', '€', '£', '¥', '₹', '%', '(', ')', '\u{a0}'], " ");
        Evidence::of(bare.replace("- ", "-").as_bytes()).is_typed()
    };
    let has_short_year = |value: &&[u8]| {
        let date = value.split(|&byte| byte == b' ').next().unwrap_or_default();
        let (start, year) = date.split_at(date.len().saturating_sub(2));
        let is_padded = || !start.ends_with(b".") || start.len() == "31.01.".len();
        let has_three_parts = start.iter().filter(|byte| b"/-.".contains(byte)).count() == 2;
        has_three_parts && is_padded() && Evidence::of(&[start, b"20", year].concat()).is_typed()
    };
    if values.is_empty() || values.iter().any(|value| value.len() > LONGEST_NEAR_MISS) {
        None
    } else if values.iter().all(has_short_year) {
        Some("have years of two digits. Set dateFormat, such as \"%d/%m/%y\"")
    } else {
        values
            .iter()
            .all(is_amount)
            .then_some("have a sign of currency or percent, or brackets. Remove those with replace()")
    }
}

/// A spreadsheet's row of totals would count everything twice.
pub fn on_last_row(packs: &[Vec<EncodedColumn>]) -> Option<String> {
    let first_text = packs.last()?.iter().find(|column| *column.data_type() == DataType::Varchar)?.values();
    let Value::Text(label) = first_text.value(first_text.len() - 1, &DataType::Varchar) else { return None };
    let word = label.trim().trim_end_matches(':');
    let is_total = ["total", "totals", "grand total", "sum"].iter().any(|total| word.eq_ignore_ascii_case(total));
    is_total.then(|| format!("The last row is labelled {}, and was loaded like any other.", shown(word.as_bytes())))
}

pub fn shorten(notes: &mut Vec<String>) {
    if notes.len() > MOST_NOTES {
        let more = notes.split_off(MOST_NOTES - 1).len();
        notes.push(format!("There are {more} more notes."));
    }
}
