//! The start of a file, split into rows under one guess at its syntax.

use basalt_storage::Pacer;
use basalt_types::{Budget, Reservation, Result};

use super::records::{FieldFormat, Records};
use super::scan::Syntax;
use super::sniff::could_be_value;
use crate::PURPOSE;
use crate::infer::Evidence;

/// Enough to see past any title.
const MOST_ROWS: usize = 1000;
/// Bounds the work on a wide file.
const MOST_OBSERVED_FIELDS: usize = 100_000;

/// A record that is not blank.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub record: usize,
    pub width: usize,
    /// Fields that are not blank.
    pub filled: usize,
    pub follows_blank: bool,
}

pub struct Sample {
    pub syntax: Syntax,
    pub records: Records,
    pub rows: Vec<Row>,
    _reservation: Reservation,
}

impl Sample {
    pub async fn new(text: &[u8], syntax: Syntax, budget: &Budget) -> Result<Self> {
        let mut reservation = budget.reserve_buffer(PURPOSE, text.len() as u64)?;
        let mut pacer = Pacer::default();
        let records = Records::split(text.to_vec(), syntax, &mut reservation, &mut pacer).await?;
        let mut rows: Vec<Row> = Vec::new();
        for record in 0..records.len() {
            let fields = records.fields(record);
            let filled = fields.clone().filter(|&field| !records.raw(field).is_empty()).count();
            pacer.advance(fields.len()).await;
            if filled > 0 && !records.is_comment(fields.start) {
                let follows_blank = rows.last().is_some_and(|last| last.record + 1 < record);
                rows.push(Row { record, width: fields.len(), filled, follows_blank });
            }
            if rows.len() == MOST_ROWS {
                break;
            }
        }
        Ok(Self { syntax, records, rows, _reservation: reservation })
    }

    /// Where a record starts in the text.
    pub fn start(&self, record: usize) -> usize {
        self.records.span(record).start
    }

    /// A row's fields without spaces or quotes around them.
    pub fn values(&self, row: &Row) -> impl Iterator<Item = &[u8]> {
        self.records.fields(row.record).map(|field| match self.records.raw(field) {
            [first, value @ .., last] if *first == self.syntax.quote && last == first => value,
            value => value,
        })
    }

    /// Whether the first row has a space after each delimiter, and so has the rest wherever no quote follows.
    pub fn is_padded(&self) -> bool {
        let later_fields = |row: &Row| self.records.fields(row.record).skip(1);
        let first_byte = |field| self.records.text()[self.records.start(field)];
        let allows_padding =
            |field| [b' ', self.syntax.quote].contains(&first_byte(field)) || self.records.raw(field).is_empty();
        let [first, rest @ ..] = &self.rows[..] else { return false };
        first.filled > 1
            && !rest.is_empty()
            && later_fields(first).all(|field| first_byte(field) == b' ')
            && rest.iter().flat_map(later_fields).all(allows_padding)
    }

    pub fn quotes_everything(&self) -> bool {
        let mut fields = self.rows.iter().flat_map(|row| self.records.fields(row.record));
        fields.all(|field| self.records.raw(field).first() == Some(&self.syntax.quote))
            && self.rows.iter().take(2).flat_map(|row| self.values(row)).any(|value| Evidence::of(value).is_typed())
    }

    /// Whether the first row has something like a number in quotes that it has no need for, and that its column has
    /// nowhere else. That is how a writer marks `2024` as a name.
    pub fn marks_a_name(&self) -> bool {
        let [first, body @ ..] = &self.rows[..] else { return false };
        let is_marked = |text: &[u8]| matches!(text, [quote, value @ .., _] if *quote == self.syntax.quote && !value.contains(&self.syntax.delimiter) && could_be_value(value));
        let mut marked =
            self.records.fields(first.record).enumerate().filter(|(_, field)| is_marked(self.records.raw(*field)));
        marked.next().is_some_and(|(column, _)| {
            let below = || {
                body.iter()
                    .filter_map(|row| self.records.fields(row.record).nth(column))
                    .map(|field| self.records.raw(field))
            };
            !below().any(is_marked) && below().any(|text| text.first().is_some_and(|&start| start != self.syntax.quote))
        })
    }

    /// What `rows` say about the types of their first `width` columns.
    pub async fn evidence(&self, rows: &[Row], width: usize, format: &FieldFormat) -> Vec<Evidence> {
        let mut columns = vec![Evidence::default(); width];
        let mut pacer = Pacer::default();
        for row in rows.iter().take(MOST_OBSERVED_FIELDS / width + 2) {
            for (evidence, value) in columns.iter_mut().zip(self.values(row)) {
                if !format.is_null(value) {
                    evidence.observe(value);
                }
                pacer.advance(0).await;
            }
        }
        columns
    }
}
