//! The rows of one pack, whose columns may still change type, and to which later rows may add columns.

use std::collections::BTreeMap;

use basalt_compute::cast::Caster;
use basalt_compute::zone::Zone;
use basalt_storage::{EncodedColumn, Pacer};
use basalt_types::{Budget, DataType, Reservation, Result, Vector, error, ranges};

use super::events::convert_json;
use super::piece::Held;
use super::values::STYLE;
use crate::PURPOSE;
use crate::infer::Part;

/// Rows of an encoded column that are converted between pauses.
const STEP_ROWS: usize = 2048;

enum Column {
    Held {
        runs: Vec<Held>,
        rows: usize,
        room: Reservation,
    },
    /// In its declared type, or as text.
    Encoded(Box<EncodedColumn>),
}

#[derive(Default)]
pub struct Draft {
    pub rows: usize,
    pub text_bytes: usize,
    /// By position among the file's keys.
    columns: BTreeMap<usize, Column>,
}

impl Draft {
    /// Adds values for the rows that come after `self.rows`.
    pub fn add(&mut self, position: usize, values: Held, count: usize, mut paid: Reservation, budget: &Budget) {
        let fresh = || Column::Held { runs: Vec::new(), rows: 0, room: budget.reservation(PURPOSE) };
        if let Column::Held { runs, rows, room } = self.columns.entry(position).or_insert_with(fresh) {
            runs.extend((*rows < self.rows).then(|| Held::Nulls(self.rows - *rows)));
            runs.push(values);
            *rows = self.rows + count;
            std::mem::swap(room, &mut paid);
            room.absorb(paid);
        }
    }

    /// Encodes the columns that are unlikely to change, which shrinks repeated text. `declared` gives a column's type.
    pub async fn settle(&mut self, declared: &[Option<DataType>], budget: &Budget, pacer: &mut Pacer) -> Result<()> {
        for (&position, column) in &mut self.columns {
            let Column::Held { runs, rows, .. } = column else { continue };
            runs.extend((*rows < self.rows).then(|| Held::Nulls(self.rows - *rows)));
            if runs.iter().all(|run| matches!(run, Held::Nulls(_) | Held::Typed(_) | Held::Strings(Part::Plain(_)))) {
                let data_type = declared[position].as_ref().unwrap_or(&DataType::Varchar);
                *column = Column::Encoded(Box::new(encode(std::mem::take(runs), data_type, budget, pacer).await?));
            }
        }
        Ok(())
    }

    /// Each output is a position among the file's keys, if the file has that column, and a type.
    pub async fn finish(
        mut self,
        outputs: &[(Option<usize>, DataType)],
        budget: &Budget,
    ) -> Result<Vec<EncodedColumn>> {
        let (mut columns, mut pacer) = (Vec::with_capacity(outputs.len()), Pacer::default());
        for (source, data_type) in outputs {
            let mut column = source.and_then(|source| self.columns.remove(&source));
            let runs = match &mut column {
                Some(Column::Held { runs, .. }) => std::mem::take(runs),
                Some(Column::Encoded(encoded)) if encoded.data_type() != data_type => {
                    let reopened = |range| Held::Strings(Part::Plain(encoded.values().slice(range)));
                    ranges(0..self.rows, STEP_ROWS).map(reopened).collect()
                }
                Some(Column::Encoded(_)) => Vec::new(),
                None => vec![Held::Nulls(self.rows)],
            };
            columns.push(match column {
                Some(Column::Encoded(encoded)) if runs.is_empty() => *encoded,
                _ => encode(runs, data_type, budget, &mut pacer).await?,
            });
        }
        Ok(columns)
    }
}

async fn encode(runs: Vec<Held>, data_type: &DataType, budget: &Budget, pacer: &mut Pacer) -> Result<EncodedColumn> {
    let (mut vectors, mut room) = (Vec::with_capacity(runs.len()), budget.reservation(PURPOSE));
    for run in runs {
        let values = convert(run, data_type, budget)?;
        room.grow(values.bytes())?;
        pacer.advance(4 * values.len() + values.bytes() as usize / 2).await;
        vectors.push(values);
    }
    EncodedColumn::new(&vectors, data_type, budget, pacer).await
}

/// `data_type` is the one that was declared, or one that was inferred from these values among others.
fn convert(values: Held, data_type: &DataType, budget: &Budget) -> Result<Vector> {
    let misfit = || error!(Internal, "a value does not fit its inferred type; this is a bug in Basalt");
    let parse = |part: &Part, data_type| part.convert(data_type, STYLE).map_err(|_| misfit());
    let caster = Caster { or_null: false, zone: &Zone::UTC, budget };
    match (values, data_type) {
        (Held::Nulls(rows), _) => Ok(Vector::nulls(data_type, rows)),
        (Held::Strings(Part::Plain(values)), _) if values.is_all_null() => Ok(Vector::nulls(data_type, values.len())),
        (Held::Booleans(values), DataType::Json) => caster.to_json(&values, &DataType::Boolean),
        (Held::Booleans(values), DataType::Varchar) => caster.cast(&values, &DataType::Boolean, data_type),
        (Held::Typed(values) | Held::Booleans(values), _) | (Held::Json(values), DataType::Json) => Ok(values),
        (Held::Numbers(part), DataType::Json) => parse(&part, &DataType::Varchar),
        (Held::Strings(part), DataType::Json) => caster.to_json(&parse(&part, &DataType::Varchar)?, &DataType::Varchar),
        (Held::Numbers(part) | Held::Strings(part), _) => parse(&part, data_type),
        (Held::Json(values), _) => convert_json(&values, data_type, budget),
    }
}
