//! What one commit adds: the rows of some parcels for each table, their dead letters, and where they end.

use std::ops::Range;
use std::sync::Arc;

use basalt_storage::{ColumnDefinition, EncodedColumn, NewPacks, Pacer};
use basalt_types::{DataType, Result, TaskContext, Value, Vector, ranges};

use crate::parcel::{Parcel, Position};

/// Encoded rows for one table.
pub struct Consignment {
    pub columns: Arc<[ColumnDefinition]>,
    pub packs: NewPacks,
}

#[derive(Default)]
pub struct Shipment {
    pub(crate) parcels: Vec<Parcel>,
    pub(crate) rows: usize,
    pub(crate) bytes: u64,
    /// Whether it has as much as a pack should.
    pub(crate) is_full: bool,
    /// For each table, once encoded.
    pub consignments: Vec<Consignment>,
}

pub fn dead_letter_columns() -> Vec<ColumnDefinition> {
    use DataType::{BigInt, Timestamp, Varchar};
    let (names, types) = (
        ["text", "station", "reason", "pipeline", "input", "line", "time"],
        [Varchar, Varchar, Varchar, Varchar, Varchar, BigInt, Timestamp],
    );
    names.into_iter().zip(types).map(|(name, data_type)| ColumnDefinition::new(name, data_type)).collect()
}

impl Shipment {
    pub(crate) async fn encode(&mut self, context: &TaskContext) -> Result<()> {
        for table in 0..self.parcels[0].fitted.len() {
            let columns = self.parcels[0].fitted[table].columns.clone();
            let mut parts = vec![Vec::new(); columns.len()];
            for fitted in
                self.parcels.iter_mut().map(|parcel| &mut parcel.fitted[table]).filter(|fitted| fitted.len > 0)
            {
                parts.iter_mut().zip(fitted.values.drain(..)).for_each(|(parts, values)| parts.push(values));
            }
            self.consignments.push(encode(columns, parts, self.is_full, context).await?);
        }
        self.parcels.iter_mut().try_for_each(Parcel::account)
    }

    /// For each parcel: its input, its numbers there, and its end.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = (usize, Range<u64>, &Position)> {
        self.parcels.iter().map(|parcel| (parcel.input, parcel.span.clone(), &parcel.end))
    }

    /// Where its rows from an input end, if order is kept and it has any.
    pub fn end_of(&self, input: usize) -> Option<&Position> {
        self.parcels.iter().rfind(|parcel| parcel.input == input).map(|parcel| &parcel.end)
    }

    /// How many rows have failed.
    pub fn failures(&self) -> u64 {
        self.parcels.iter().map(|parcel| parcel.letters.len() as u64 + parcel.lost_letters).sum()
    }

    /// As many dead letters as there is room for.
    pub async fn dead_letters(
        &self,
        (rows, mut bytes): (u64, u64),
        pipeline: &str,
        inputs: &[String],
        context: &TaskContext,
    ) -> Result<Consignment> {
        let columns: Arc<[ColumnDefinition]> = dead_letter_columns().into();
        let (mut values, now) = (vec![Vec::new(); columns.len()], context.clock.unix_micros());
        for letter in self.parcels.iter().flat_map(|parcel| &parcel.letters).take(rows.try_into().unwrap_or(usize::MAX))
        {
            let Some(left) = bytes.checked_sub(letter.text.len() as u64) else { break };
            let texts =
                [&*letter.text, &letter.station, &letter.reason, pipeline, &inputs[letter.input]].map(Value::from);
            let line = if letter.line == 0 { Value::Null } else { Value::Integer(letter.line.into()) };
            values
                .iter_mut()
                .zip(texts.into_iter().chain([line, Value::Timestamp(now)]))
                .for_each(|(values, value)| values.push(value));
            bytes = left;
        }
        let vector = |(values, column): (&Vec<Value>, &ColumnDefinition)| {
            Vec::from_iter((!values.is_empty()).then(|| Vector::from_values(values, &column.data_type)))
        };
        let parts = values.iter().zip(columns.iter()).map(vector).collect();
        encode(columns, parts, false, context).await
    }
}

/// `parts` has vectors for each column, none of them empty.
async fn encode(
    columns: Arc<[ColumnDefinition]>,
    parts: Vec<Vec<Vector>>,
    is_full: bool,
    context: &TaskContext,
) -> Result<Consignment> {
    let (rows, mut packs, mut pacer) =
        (parts.iter().take(1).flatten().map(Vector::len).sum(), NewPacks::default(), Pacer::default());
    for pack in ranges(0..rows, context.tuning.pack_rows) {
        let mut encoded = Vec::with_capacity(columns.len());
        for (parts, column) in parts.iter().zip(columns.iter()) {
            // Only a single parcel can have more rows than a pack.
            let parts = if pack.len() == rows { parts } else { &vec![parts[0].slice(pack.clone())] };
            encoded.push(EncodedColumn::new(parts, &column.data_type, &context.budget, &mut pacer).await?);
        }
        packs.push(encoded, is_full && pack.len() > context.tuning.pack_rows / 2);
    }
    Ok(Consignment { columns, packs })
}
