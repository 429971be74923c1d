//! A key that rounds a time down is grouped as the number of its bucket.

use basalt_compute::expr::{Expr, Operator, evaluate_constant};
use basalt_compute::scalar::grid_of;
use basalt_compute::series::Grid;
use basalt_types::{Batch, DataType, Ints, Result, Vector};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::map;
use crate::profile::Meter;

impl Builder {
    /// The grid and the time, if the key is a call of `timestamp_floor`, `time_bucket` or `date_trunc` on a column.
    pub(super) fn buckets_of<'a>(&self, key: &'a Expr) -> Option<(Grid, &'a Expr)> {
        let (Operator::Call(function), [first, time, rest @ ..]) = (&key.operator, &key.arguments[..]) else {
            return None;
        };
        let (statement, others) = (&self.environment.statement, || [first].into_iter().chain(rest));
        let is_constant = |expr: &Expr| expr.columns().next().is_none() && !expr.is_volatile();
        if time.as_column().is_none() || time.data_type != key.data_type || !others().all(is_constant) {
            return None;
        }
        let constants = others().map(|expr| evaluate_constant(expr, statement).ok()).collect::<Option<Vec<_>>>()?;
        Some((grid_of(function, &constants, &time.data_type, &statement.zone)?, time))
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
