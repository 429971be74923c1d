//! Keeps the input, with a number for each row's group, so that results can be arrays indexed by that number.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::group::Grouper;
use basalt_plan::logical::{AggregateCall, Column, Plan};
use basalt_types::task::pause;
use basalt_types::{Batch, Buffer, DataType, Ints, Reservation, Result, Selection, TaskContext, bail};

use super::is_mergeable;
use crate::builder::Builder;
use crate::profile::Meter;
use crate::rows::Rows;
use crate::whole::inputs_of;

const PURPOSE: &str = "keeping the rows of groups";

pub(crate) struct Numbered {
    /// In the order of the input. The last column is the group's number.
    pub rows: Arc<Rows>,
    pub columns: Vec<Column>,
    numbers: Buffer<u32>,
    /// One batch, with a row for each group.
    pub(super) keys: Rows,
}

/// A number for each row's key, the keys in the order of those, and the memory of both.
pub(crate) async fn number_keys(
    context: &TaskContext,
    rows: &Rows,
    columns: &[usize],
    types: &[DataType],
    purpose: &'static str,
) -> Result<(Vec<u32>, Batch, Reservation)> {
    if rows.len() >= i32::MAX as u64 {
        bail!(LimitExceeded, "too many rows while {purpose}: the limit is 2,147,483,646. Filter them first");
    }
    let (mut memory, mut of_keys) =
        (context.budget.reserve_buffer(purpose, 4 * rows.len())?, context.budget.reservation(purpose));
    let (mut numbers, mut grouper) = (Vec::with_capacity(rows.len() as usize), Grouper::new(types));
    grouper.expect_rows(rows.len());
    for batch in &rows.batches {
        let keys = Vec::from_iter(columns.iter().map(|&column| batch.column(column).clone()));
        numbers.extend(grouper.assign(&keys, batch.len()).into_numbers());
        of_keys.resize(2 * grouper.bytes())?;
        pause().await;
    }
    memory.absorb(of_keys);
    let len = grouper.len();
    Ok((numbers, Batch::new(grouper.finish(), len), memory))
}

impl Builder {
    /// The `kept` columns of a plan, numbered by `keys`. Without keys there is one group, even of no rows.
    pub async fn number_groups(
        &mut self,
        plan: &Plan,
        kept: &[ColumnId],
        keys: &[&Expr],
        meter: &Meter,
    ) -> Result<Numbered> {
        let (flow, positions) = self.flow_with(plan, kept, keys, meter).await?;
        let columns = [&flow.columns[..kept.len()], &[self.new_column(DataType::UInteger)]].concat();
        let context = &self.environment.task;
        let (mut rows, _timing) = (Rows::collect(context, flow, PURPOSE, meter).await?, meter.start());
        let types = Vec::from_iter(keys.iter().map(|key| key.data_type.clone()));
        let (numbers, keys, memory) = number_keys(context, &rows, &positions, &types, PURPOSE).await?;
        let (numbers, len, mut start) = (Buffer::from(numbers), keys.len(), 0);
        for batch in &mut rows.batches {
            *batch = batch.project(0..kept.len());
            batch.push(Ints::from_codes(numbers.slice(start..start + batch.len()), 0, len as i64 - 1).into());
            start += batch.len();
        }
        let mut groups = Rows::new(&context.budget, PURPOSE);
        groups.adopt((keys, memory));
        Ok(Numbered { rows: Arc::new(rows), columns, numbers, keys: groups })
    }

    /// A column for each call, with a row for each group's number.
    pub async fn by_number(
        &mut self,
        numbered: &Numbered,
        calls: &[&AggregateCall],
        meter: &Meter,
    ) -> Result<(Batch, Reservation)> {
        let (context, groups) = (self.environment.task.clone(), numbered.keys.len() as usize);
        let mergeable = Vec::from_iter(calls.iter().copied().filter(|call| is_mergeable(call)));
        let (merged, mut memory) = self.merged_by_number(numbered, &mergeable, meter).await?;
        let (mut results, mut next_merged) = (Batch::with_len(groups), 0..);
        for call in calls {
            if is_mergeable(call) {
                results.push_from(&merged, next_merged.next().expect("the range has no end"));
                continue;
            }
            let input = self.whole_columns(&numbered.rows, &numbered.columns, inputs_of(call), meter).await?;
            let (aggregation, _timing) = (self.aggregation(call, &input)?, meter.start());
            let (values, held) = aggregation.by_group(&context, &numbered.numbers, groups).await?;
            results.push(values);
            memory.absorb(held);
        }
        Ok((results, memory))
    }

    async fn merged_by_number(
        &mut self,
        numbered: &Numbered,
        calls: &[&AggregateCall],
        meter: &Meter,
    ) -> Result<(Batch, Reservation)> {
        let context = self.environment.task.clone();
        if calls.is_empty() {
            return Ok((Batch::default(), context.budget.reservation(PURPOSE)));
        }
        let number = numbered.columns.last().filter(|_| numbered.keys.batches[0].width() > 0).map(Column::to_expr);
        let keys = Vec::from_iter(&number);
        let input = self.replay(numbered.rows.clone(), numbered.columns.clone(), meter);
        let flow = self.reduce(input, &keys, calls, meter).await?;
        let types = keys.iter().map(|key| &key.data_type).chain(calls.iter().map(|call| &call.data_type));
        let types = Vec::from_iter(types.cloned());
        let (rows, mut memory) = Rows::collect(&context, flow, PURPOSE, meter).await?.concat(&context, &types).await?;
        if keys.is_empty() {
            return Ok((rows, memory));
        }
        memory.grow(4 * rows.len() as u64 + rows.bytes())?;
        let mut places = vec![0; rows.len()];
        for step in basalt_compute::sort::steps(&context, 0..rows.len()) {
            let numbers = rows.column(0).slice(step.clone()).ints().offsets_from(0);
            numbers.iter().zip(step).for_each(|(&number, place)| places[number as usize] = place as u32);
            pause().await;
        }
        Ok((rows.project(1..rows.width()).select(&Selection::new(places)), memory))
    }
}
