//! The buckets that have rows, kept so that those around any part of the grid are quickly found.

use std::ops::Range;

use basalt_compute::series::{Grid, Timelines};
use basalt_compute::sort::{SortColumn, concat, order_of, steps};
use basalt_types::task::pause;
use basalt_types::{Batch, DataType, Ints, Reservation, Result, Selection, TaskContext, Vector};

use crate::aggregate::number_keys;
use crate::rows::Rows;

pub(super) const PURPOSE: &str = "keeping the buckets to fill between";

/// Some columns, whose rows are to be joined end to end with this one value after each.
pub(super) type Values = (Range<usize>, Vector);

/// Real rows, by key and bucket. Each vector has one more row, which stands for no row.
pub(super) struct Stretch {
    pub timelines: Timelines,
    pub times: Vector,
    pub values: Vec<Vector>,
}

pub(super) enum RealRows {
    /// The neighbours of a bucket are beside it in the input, which so need not be copied as a whole.
    Unkeyed { rows: Rows, values: Vec<Values> },
    /// The keys are in order.
    Keyed { keys: Batch, all: Stretch, _memory: Reservation },
}

fn parts(batches: &[Batch], (columns, for_no_row): &Values) -> Vec<Vector> {
    let of_column = |column| batches.iter().map(move |batch| batch.column(column).clone()).chain([for_no_row.clone()]);
    columns.clone().flat_map(of_column).collect()
}

fn times() -> Values {
    (0..1, Vector::nulls(&DataType::BigInt, 1))
}

impl RealRows {
    /// `rows` are in order of their first column, the bucket's start. The keys follow it; if there are any, so are rows.
    pub async fn new(
        context: &TaskContext,
        rows: Rows,
        key_types: &[DataType],
        values: Vec<Values>,
        grid: &Grid,
    ) -> Result<Self> {
        if key_types.is_empty() {
            return Ok(Self::Unkeyed { rows, values });
        }
        let key_columns = Vec::from_iter(1..=key_types.len());
        let (mut numbers, keys, mut memory) = number_keys(context, &rows, &key_columns, key_types, PURPOSE).await?;
        let by_value = keys.columns().zip(key_types).map(|(key, data_type)| SortColumn::ascending(key, data_type));
        let order = order_of(context, &Vec::from_iter(by_value)).await?;
        let order = Selection::new(Vec::from_iter(order.iter().flat_map(|piece| piece.iter().copied())));
        memory.grow(8 * keys.len() as u64 + keys.bytes())?;
        let mut ranks = vec![0; keys.len()];
        order.iter().zip(0..).for_each(|(&key, rank)| ranks[key as usize] = rank);

        let mut whole = Vec::new();
        for values in [times()].iter().chain(&values) {
            let (column, held) = concat(&parts(&rows.batches, values), &context.budget, PURPOSE).await?;
            whole.push(column);
            memory.absorb(held);
        }
        drop(rows);
        let (times, _scratch) = (whole.remove(0), context.budget.reserve_buffer(PURPOSE, 8 * numbers.len() as u64)?);
        let mut buckets = Vec::with_capacity(numbers.len());
        for step in steps(context, 0..numbers.len()) {
            grid.numbers(&times.ints().slice(step.clone()))?.append_to(&mut buckets, 0);
            numbers[step].iter_mut().for_each(|number| *number = ranks[*number as usize]);
            pause().await;
        }
        let timelines = Timelines::build(context, (&numbers, keys.len()), &buckets, None).await?;
        let keys = Batch::new(keys.select(&order).columns().cloned(), keys.len());
        Ok(Self::Keyed { keys, all: Stretch { timelines, times, values: whole }, _memory: memory })
    }

    pub fn keys(&self) -> Option<&Batch> {
        if let Self::Keyed { keys, .. } = self { Some(keys) } else { None }
    }

    pub fn key_count(&self) -> usize {
        self.keys().map_or(1, Batch::len)
    }

    /// At least the rows in these consecutive buckets, and each key's nearest on either side. `own` may come to hold them.
    pub fn around<'a>(&'a self, grid: &Grid, numbers: &Ints, own: &'a mut Option<Stretch>) -> Result<&'a Stretch> {
        let (batches, values) = match self {
            Self::Keyed { all, .. } => return Ok(all),
            Self::Unkeyed { rows, values } => (&rows.batches[..], values),
        };
        let (from, to) = (grid.start(numbers.min())?, grid.start(numbers.max())?);
        let time = |batch: &Batch, row: usize| batch.column(0).ints().get(row);
        let first = batches.partition_point(|batch| time(batch, 0) < from).saturating_sub(1);
        let last = batches.partition_point(|batch| time(batch, batch.len() - 1) <= to);
        let near = batches[first..batches.len().min(last + 1)].iter().map(|batch| {
            let times = batch.column(0).ints();
            let [start, end] = [from, to.saturating_add(1)].map(|edge| times.count_below(edge));
            batch.slice(start.saturating_sub(1)..batch.len().min(end + 1))
        });
        let (near, mut buckets) = (Vec::from_iter(near), Vec::new());
        for batch in &near {
            grid.numbers(batch.column(0).ints())?.append_to(&mut buckets, 0);
        }
        let joined = |values: &Values| Vector::concat(&parts(&near, values));
        let (times, values) = (joined(&times()), values.iter().map(joined).collect());
        Ok(own.insert(Stretch { timelines: Timelines::single(buckets), times, values }))
    }
}
