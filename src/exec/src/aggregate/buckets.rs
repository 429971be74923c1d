//! A key that rounds a time down is grouped as the number of its bucket.

use basalt_compute::expr::Expr;
use basalt_compute::scalar::buckets_of;
use basalt_compute::series::Grid;
use basalt_types::{Batch, DataType, Ints, Result, Vector};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::map;
use crate::profile::Meter;

impl Builder {
    pub(super) fn buckets_of<'a>(&self, key: &'a Expr) -> Option<(Grid, &'a Expr)> {
        buckets_of(key, &self.environment.statement)
    }

    /// Adds a column with the bucket of each time, and gives its position.
    pub(super) fn number_buckets(&mut self, flow: &mut Flow, time: usize, grid: Grid, meter: &Meter) -> usize {
        let add = move |mut batch: Batch| {
            batch.push(map_valid(batch.column(time), &|times| grid.numbers(times))?);
            Ok(batch)
        };
        flow.then(map(add), meter);
        flow.columns.push(self.new_column(DataType::BigInt));
        flow.columns.len() - 1
    }
}

pub(super) fn map_valid(column: &Vector, convert: &dyn Fn(&Ints) -> Result<Ints>) -> Result<Vector> {
    Ok(Vector::from(convert(column.ints())?).with_validity(column.validity().cloned()))
}
