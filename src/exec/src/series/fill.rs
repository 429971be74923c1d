//! FILL. The real buckets are kept; the others are made a morsel at a time, in any order and on any thread.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr, evaluate_constant};
use basalt_compute::series::{Grid, interpolate};
use basalt_plan::logical::{Fill, Filler, Plan};
use basalt_types::{Batch, DataType, Ints, Result, Selection, Value, Vector, error};

use super::real_rows::{PURPOSE, RealRows, Stretch};
use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Source;
use crate::rows::Rows;

/// How an output column is made of the real rows' values.
enum Column {
    /// Of values that have the constant for no row.
    Constant(usize),
    /// Of values, whose second half are those to carry on if they are another aggregate's.
    Previous {
        values: usize,
        of_other: bool,
    },
    Linear(usize, DataType),
}

struct Filling {
    grid: Grid,
    real: RealRows,
    columns: Vec<Column>,
    first_bucket: i64,
    buckets: u64,
    /// A morsel has several buckets with all keys, or one with some of them.
    buckets_per_morsel: u64,
    keys_per_morsel: usize,
    descending: bool,
}

impl Builder {
    pub async fn fill(&mut self, plan: &Plan, fill: &Fill, wanted: &[ColumnId]) -> Result<Flow> {
        let (meter, statement) = (self.meter(plan), self.environment.statement.clone());
        let constant = |expr: &Expr| evaluate_constant(expr, &statement);
        let values = Vec::from_iter(fill.values.iter().filter(|((id, _), _)| wanted.contains(id)));
        let sources = values.iter().flat_map(|((_, value), filler)| match filler {
            Filler::Previous(other) if other != value => vec![value, other],
            _ => vec![value],
        });
        let exprs = Vec::from_iter([&fill.time].into_iter().chain(&fill.keys).map(|(_, expr)| expr).chain(sources));
        let (input, positions) = self.flow_with(&plan.inputs[0], &[], &exprs, &meter).await?;
        self.filled_rows = 0;
        let context = &self.environment.task;
        let mut rows = Rows::collect(context, input, PURPOSE, &meter).await?;
        rows.batches.iter_mut().for_each(|batch| *batch = batch.project(positions.iter().copied()));

        let _timing = meter.start();
        let mut outputs = plan.columns();
        let time_of = |batch: &Batch, row: usize| batch.column(0).ints().get(row);
        let reach = rows.batches.first().zip(rows.batches.last());
        let reach = reach.map(|(first, last)| (time_of(first, 0), time_of(last, last.len() - 1)));
        let mut arguments = fill.grid.iter().map(constant).collect::<Result<Vec<_>>>()?;
        if let Some((first, _)) = reach.filter(|_| fill.starts_at_first_row) {
            arguments.insert(1, Value::Integer(first.into()));
        }
        let [from, to] = [&fill.from, &fill.to].map(|bound| bound.as_ref().map(constant).transpose());
        let (from, to) = (from?, to?);
        let nothing = || Ok(Flow { pipelines: Vec::new(), columns: plan.columns() });
        if arguments.iter().chain(&from).chain(&to).any(Value::is_null) {
            return nothing();
        }
        let grid = Grid::new(&arguments, &fill.time.1.data_type)?;
        let [from, to] = [from, to].map(|bound| Some(bound?.stored_integer()? as i64));
        let span = bucket_span(&grid, from, to, reach)?.filter(|_| reach.is_some() || fill.keys.is_empty());
        let Some((first_bucket, buckets)) = span else { return nothing() };

        let (mut columns, mut kept) = (Vec::new(), Vec::new());
        let mut next = 1 + fill.keys.len();
        for ((_, value), filler) in &values {
            let of_other = matches!(filler, Filler::Previous(other) if other != value);
            let (column, for_no_row) = match filler {
                Filler::Constant(expr) => (Column::Constant(kept.len()), constant(expr)?),
                Filler::Previous(_) => (Column::Previous { values: kept.len(), of_other }, Value::Null),
                Filler::Linear => (Column::Linear(kept.len(), value.data_type.clone()), Value::Null),
            };
            columns.push(column);
            kept.push((next..next + 1 + usize::from(of_other), Vector::from_values(&[for_no_row], &value.data_type)));
            next += 1 + usize::from(of_other);
        }
        let key_types = Vec::from_iter(fill.keys.iter().map(|(_, key)| key.data_type.clone()));
        let real = RealRows::new(context, rows, &key_types, kept, &grid).await?;

        let keys = real.key_count();
        let total = buckets.checked_mul(keys as u64).ok_or_else(too_many_rows)?;
        let morsel_rows = crate::source::morsel_rows(context, total);
        let (buckets_per_morsel, keys_per_morsel) = ((morsel_rows / keys).max(1) as u64, keys.min(morsel_rows));
        let descending = fill.descending;
        let filling =
            Filling { grid, real, columns, first_bucket, buckets, buckets_per_morsel, keys_per_morsel, descending };
        self.filled_rows = total;
        outputs.truncate(1 + fill.keys.len());
        outputs.extend(crate::builder::columns_of(plan, &Vec::from_iter(values.iter().map(|((id, _), _)| *id))));
        Ok(Flow::new(Arc::new(filling), outputs, &meter))
    }
}

fn too_many_rows() -> basalt_types::Error {
    error!(LimitExceeded, "FILL would make more than 2^64 rows. Use a longer stride, or FROM and TO")
}

/// The first bucket and the number of buckets. `reach` has the first and last real one's start.
fn bucket_span(
    grid: &Grid,
    from: Option<i64>,
    to: Option<i64>,
    reach: Option<(i64, i64)>,
) -> Result<Option<(i64, u64)>> {
    match from.zip(to) {
        Some((from, to)) if to < from => return Err(Fill::backward_range()),
        Some((from, to)) if to == from => return Ok(None),
        _ => {}
    }
    let first = from.or(reach.map(|(first, _)| first));
    let last = to.map(|to| to.saturating_sub(1)).max(reach.map(|(_, last)| last));
    let Some((first, last)) = first.zip(last) else { return Ok(None) };
    let (first, last) = (grid.number(first)?, grid.number_around(last)?);
    let count = last.abs_diff(first).checked_add(1).ok_or_else(too_many_rows)?;
    Ok((first <= last).then_some((first, count)))
}

impl Filling {
    fn morsels_per_bucket(&self) -> u64 {
        self.real.key_count().div_ceil(self.keys_per_morsel) as u64
    }

    /// The rows for some keys in the buckets that have `numbers`.
    fn rows(&self, numbers: &Ints, keys: Range<usize>) -> Result<Batch> {
        let (starts, width, len) = (self.grid.starts(numbers)?, keys.len(), numbers.len() * keys.len());
        let mut batch = match self.real.keys() {
            None => Batch::new([starts.into()], len),
            Some(all) => {
                let (mut bucket_of, of_bucket) = (Vec::with_capacity(len), Selection::range(keys.clone()));
                (0..numbers.len()).for_each(|bucket| bucket_of.resize((bucket + 1) * width, bucket as u32));
                let times = Batch::new([starts.into()], numbers.len()).select(&Selection::new(bucket_of));
                times.beside(all.select(&Selection::new(of_bucket.repeat(numbers.len()))))
            }
        };
        if self.columns.is_empty() {
            return Ok(batch);
        }
        let mut own = None;
        let Stretch { timelines, times, values } = self.real.around(&self.grid, numbers, &mut own)?;
        let wants_after = self.columns.iter().any(|column| matches!(column, Column::Linear(..)));
        let neighbours = timelines.neighbours(numbers.min(), numbers.len(), keys, wants_after);
        let (no_row, mut real_rows) = (timelines.no_row(), None);
        for column in &self.columns {
            let filled = match column {
                Column::Constant(index) => {
                    values[*index].gather(real_rows.get_or_insert_with(|| neighbours.real_or(|_| no_row)))
                }
                Column::Previous { values: index, of_other: false } => values[*index].gather(&neighbours.before),
                Column::Previous { values: index, .. } => {
                    values[*index].gather(&neighbours.real_or(|row| no_row + 1 + row))
                }
                Column::Linear(index, data_type) => {
                    interpolate((&values[*index], data_type), times, &neighbours, batch.column(0).ints())?
                }
            };
            batch.push(filled);
        }
        Ok(batch)
    }
}

impl Source for Arc<Filling> {
    fn morsels(&self) -> u64 {
        self.buckets.div_ceil(self.buckets_per_morsel) * self.morsels_per_bucket()
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let morsel = if self.descending { self.morsels() - 1 - morsel } else { morsel };
        let skipped = morsel / self.morsels_per_bucket() * self.buckets_per_morsel;
        let (first, count) = (self.first_bucket.wrapping_add_unsigned(skipped), self.buckets - skipped);
        let numbers = Ints::sequence(first, count.min(self.buckets_per_morsel) as usize);
        let first_key = (morsel % self.morsels_per_bucket()) as usize * self.keys_per_morsel;
        let keys = first_key..self.real.key_count().min(first_key + self.keys_per_morsel);
        let mut batch = self.rows(&numbers, keys.clone())?;
        if self.grid.may_skip() {
            let (starts, ends) = (self.grid.starts(&numbers)?.values(), self.grid.starts(&numbers.shift(1))?.values());
            let lasts = |row: &u32| starts[*row as usize / keys.len()] < ends[*row as usize / keys.len()];
            batch = batch.select(&Selection::new(Vec::from_iter((0..batch.len() as u32).filter(lasts))));
        }
        if self.descending {
            batch = batch.reversed();
        }
        Ok(batch)
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}
