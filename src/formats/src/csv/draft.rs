//! A pack whose rows are all parsed, but whose columns may still change type.

use basalt_storage::{EncodedColumn, Pacer};
use basalt_types::{Budget, DataType, Result, Vector, error};

use super::layout::Layout;
use super::parse::{HeldPart, Parser};
use crate::PURPOSE;
use crate::infer::{Part, Style};

/// Rows converted between pauses.
const STEP_ROWS: usize = 8192;
/// The most that a row of a compact part takes in any type, exceptions aside.
const CONVERTED_BYTES_PER_ROW: u64 = 40;

enum Column {
    /// In its declared type, or as text.
    Encoded(Box<EncodedColumn>),
    Waiting(Vec<HeldPart>),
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
    /// Takes the parts of each chunk, in order. Text is encoded at once, which shrinks it if it repeats.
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
            let plain =
                |held: &HeldPart| if let Part::Plain(values) = &held.part { Some(values.clone()) } else { None };
            let data_type = column.data_type.as_ref().unwrap_or(&DataType::Varchar);
            let encoded = match Option::<Vec<_>>::from_iter(parts.iter().map(plain)) {
                Some(vectors) => EncodedColumn::new(&vectors, data_type, budget, &mut parser.pacer).await?,
                None if evidence.is_text() => encode(parts, data_type, column.style, budget, &mut parser.pacer).await?,
                None => {
                    columns.push(Some(Column::Waiting(parts)));
                    continue;
                }
            };
            columns.push(Some(Column::Encoded(Box::new(encoded))));
        }
        Ok(Self { rows, columns })
    }

    pub fn is_all_null(&self, column: usize) -> bool {
        matches!(&self.columns[column], Some(Column::Encoded(encoded)) if encoded.values().is_all_null())
    }

    pub async fn finish(mut self, outputs: &[Output], budget: &Budget) -> Result<Vec<EncodedColumn>> {
        let mut pacer = Pacer::default();
        let mut columns = Vec::with_capacity(outputs.len());
        for Output { source, data_type, style } in outputs {
            let held = |values| HeldPart { part: Part::Plain(values), reservation: budget.reservation(PURPOSE) };
            columns.push(match source.and_then(|source| self.columns[source].take()) {
                Some(Column::Encoded(encoded)) if encoded.data_type() == data_type => *encoded,
                Some(Column::Encoded(text)) => {
                    let step = |start| held(text.values().slice(start..self.rows.min(start + STEP_ROWS)));
                    encode((0..self.rows).step_by(STEP_ROWS).map(step).collect(), data_type, *style, budget, &mut pacer)
                        .await?
                }
                Some(Column::Waiting(parts)) => encode(parts, data_type, *style, budget, &mut pacer).await?,
                None => {
                    EncodedColumn::new(&[Vector::nulls(data_type, self.rows)], data_type, budget, &mut pacer).await?
                }
            });
        }
        Ok(columns)
    }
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
