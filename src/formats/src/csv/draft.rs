//! A pack whose rows are all parsed, but whose columns may still change type.

use basalt_storage::{EncodedColumn, Pacer};
use basalt_types::{Budget, DataType, Result, Vector, error};

use super::layout::{FileColumn, Layout};
use super::parse::{HeldPart, Parser};
use crate::PURPOSE;
use crate::infer::{Form, Part, Style};

/// Rows converted between pauses.
const STEP_ROWS: usize = 8192;
/// The most that a row of a compact part takes in any type, exceptions aside.
const CONVERTED_BYTES_PER_ROW: u64 = 40;

enum Column {
    /// In its declared type, in the type of its one form, or as text.
    Encoded(Box<EncodedColumn>, Option<Form>),
    Waiting(Vec<HeldPart>),
}

impl Column {
    /// Encodes at once where that keeps the spelling. Most columns then need no more work, and repeated text shrinks.
    async fn new(
        parts: Vec<HeldPart>,
        column: &FileColumn,
        is_text: bool,
        budget: &Budget,
        pacer: &mut Pacer,
    ) -> Result<Self> {
        let plain_type = column.data_type.clone().unwrap_or(DataType::Varchar);
        let (encoded, form) = match common_form(&parts) {
            Some((None, vectors)) => (EncodedColumn::new(&vectors, &plain_type, budget, pacer).await?, None),
            _ if is_text => (encode(parts, &plain_type, column.style, budget, pacer).await?, None),
            Some((Some(form), vectors)) => {
                (EncodedColumn::new(&vectors, &form.data_type(), budget, pacer).await?, Some(form))
            }
            None => return Ok(Self::Waiting(parts)),
        };
        Ok(Self::Encoded(Box::new(encoded), form))
    }
}

/// What one column of the table is made from.
pub struct Output {
    /// `None` if the file does not have the column.
    pub source: Option<usize>,
    pub data_type: DataType,
    pub style: Style,
}

pub struct Draft {
    pub rows: usize,
    columns: Vec<Option<Column>>,
}

impl Draft {
    /// Takes the parts of each chunk, in order.
    pub async fn new(
        chunks: Vec<Vec<HeldPart>>,
        layout: &Layout,
        parser: &mut Parser,
        budget: &Budget,
    ) -> Result<Self> {
        let rows = chunks.iter().flat_map(|parts| parts.first()).map(|held| held.part.len()).sum();
        let mut chunks = Vec::from_iter(chunks.into_iter().map(Vec::into_iter));
        let mut columns = Vec::new();
        for (column, evidence) in layout.columns.iter().zip(&parser.evidence).filter(|_| rows > 0) {
            let parts = Vec::from_iter(chunks.iter_mut().flat_map(Iterator::next));
            columns.push(Some(Column::new(parts, column, evidence.is_text(), budget, &mut parser.pacer).await?));
        }
        Ok(Self { rows, columns })
    }

    pub fn is_all_null(&self, column: usize) -> bool {
        matches!(&self.columns[column], Some(Column::Encoded(encoded, _)) if encoded.values().is_all_null())
    }

    pub async fn finish(mut self, outputs: &[Output], budget: &Budget) -> Result<Vec<EncodedColumn>> {
        let mut pacer = Pacer::default();
        let mut columns = Vec::with_capacity(outputs.len());
        for Output { source, data_type, style } in outputs {
            let parts = match source.and_then(|source| self.columns[source].take()) {
                Some(Column::Encoded(encoded, form))
                    if encoded.data_type() == data_type && form.is_none_or(|form| form.suits(*style)) =>
                {
                    columns.push(*encoded);
                    continue;
                }
                Some(Column::Encoded(encoded, form)) => reopen(&encoded, form, budget)?,
                Some(Column::Waiting(parts)) => parts,
                None => {
                    columns.push(
                        EncodedColumn::new(&[Vector::nulls(data_type, self.rows)], data_type, budget, &mut pacer)
                            .await?,
                    );
                    continue;
                }
            };
            columns.push(encode(parts, data_type, *style, budget, &mut pacer).await?);
        }
        Ok(columns)
    }
}

/// The parts' values, if all have the same form or all are plain.
fn common_form(parts: &[HeldPart]) -> Option<(Option<Form>, Vec<Vector>)> {
    let split = |held: &HeldPart| match &held.part {
        Part::Plain(values) => Some((None, values.clone())),
        Part::Compact(compact) => compact.uniform().map(|(form, values)| (Some(form), values)),
    };
    let (forms, vectors): (Vec<_>, Vec<_>) = parts.iter().map(split).collect::<Option<_>>()?;
    forms.iter().all(|form| *form == forms[0]).then(|| (forms[0], vectors))
}

/// Cuts a column that was encoded in the wrong type back into parts.
fn reopen(encoded: &EncodedColumn, form: Option<Form>, budget: &Budget) -> Result<Vec<HeldPart>> {
    let values = encoded.values();
    let step = |start| {
        let values = values.slice(start..values.len().min(start + STEP_ROWS));
        let reservation = budget.reserve_buffer(PURPOSE, values.bytes())?;
        let part = form.map(|form| Part::Compact(form.restore(&values))).unwrap_or(Part::Plain(values));
        Ok(HeldPart { part, reservation })
    };
    (0..values.len()).step_by(STEP_ROWS).map(step).collect()
}

async fn encode(
    mut parts: Vec<HeldPart>,
    data_type: &DataType,
    style: Style,
    budget: &Budget,
    pacer: &mut Pacer,
) -> Result<EncodedColumn> {
    let mut vectors = Vec::with_capacity(parts.len());
    for HeldPart { part, reservation } in &mut parts {
        let (held, rows) = (reservation.bytes(), part.len());
        reservation.grow(part.bytes() + CONVERTED_BYTES_PER_ROW * rows as u64)?;
        let values = part.convert(data_type, style);
        let values =
            values.map_err(|_| error!(Internal, "a value does not fit its inferred type; this is a bug in Basalt"))?;
        reservation.resize(held + values.bytes())?;
        vectors.push(values);
        pacer.advance(8 * rows).await;
    }
    EncodedColumn::new(&vectors, data_type, budget, pacer).await
}
