//! ASOF joins. The right rows are arranged by key and time; the left ones stream past them, in any order.

use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_compute::group::Grouper;
use basalt_compute::kernels::mask;
use basalt_compute::series::{Cursors, Timelines};
use basalt_compute::sort::{SortWord, ascends, leading_keys, sort, steps};
use basalt_plan::logical::{AsOfJoin, Plan};
use basalt_types::task::pause;
use basalt_types::{Batch, Buffer, DataType, Ints, Reservation, Result, Selection, TaskContext, Vector};

use crate::aggregate::number_keys;
use crate::builder::{Builder, columns_of};
use crate::flow::{Flow, ids_of};
use crate::pipeline::Step;
use crate::rows::Rows;

const PURPOSE: &str = "keeping one side of an ASOF join";

struct RightSide {
    /// In an outer join, a row of NULLs follows the real ones.
    rows: Batch,
    /// As [`leading_keys`], turned so that the match is always the last that is not above the left one.
    times: Buffer<i64>,
    keys: Batch,
    key_types: Vec<DataType>,
    timelines: Timelines,
    _memory: Reservation,
}

struct Probe {
    right: Arc<RightSide>,
    join: Arc<AsOfJoin>,
    /// The positions of the left keys, and then of the time.
    columns: Vec<usize>,
    state: Option<ProbeState>,
    context: TaskContext,
}

struct ProbeState {
    /// Starts with the right keys, so that a left key gets the number of its match, or a higher one.
    grouper: Grouper,
    cursors: Cursors,
    memory: Reservation,
}

impl Builder {
    pub async fn as_of_join(&mut self, plan: &Plan, join: &AsOfJoin, wanted: &[ColumnId]) -> Result<Flow> {
        let meter = self.meter(plan);
        let exprs = |side: usize| Vec::from_iter(join.keys.iter().chain([&join.times]).map(|pair| &pair[side]));
        let [left_wanted, right_wanted] = [0, 1].map(|side| columns_of(&plan.inputs[side], wanted));
        let (right, compared) = self.flow_with(&plan.inputs[1], &ids_of(&right_wanted), &exprs(1), &meter).await?;
        let (context, types) = (self.environment.task.clone(), right.types());
        let rows = Rows::collect(&context, right, PURPOSE, &meter).await?;
        let timing = meter.start();
        let right = Arc::new(RightSide::new(&context, rows, &types[..right_wanted.len()], &compared, join).await?);
        drop(timing);

        let (mut flow, columns) = self.flow_with(&plan.inputs[0], &ids_of(&left_wanted), &exprs(0), &meter).await?;
        flow.then(Box::new(Probe { right, join: Arc::new(join.clone()), columns, state: None, context }), &meter);
        flow.columns.extend(right_wanted);
        Ok(flow)
    }
}

impl RightSide {
    /// The first columns of `rows` are kept, and have `types`. `compared` has the positions of the keys and the time.
    async fn new(
        context: &TaskContext,
        mut rows: Rows,
        types: &[DataType],
        compared: &[usize],
        join: &AsOfJoin,
    ) -> Result<Self> {
        let (key_columns, time) = (&compared[..join.keys.len()], compared[join.keys.len()]);
        let key_types = Vec::from_iter(join.keys.iter().map(|[key, _]| key.data_type.clone()));
        let (numbers, keys, mut memory) = number_keys(context, &rows, key_columns, &key_types, PURPOSE).await?;
        memory.absorb(context.budget.reserve_buffer(PURPOSE, 8 * rows.len())?);
        let mut times = Vec::with_capacity(numbers.len());
        for batch in &mut rows.batches {
            times.extend(leading_keys(batch.column(time), join.looks_ahead, false));
            *batch = batch.project(0..types.len());
            pause().await;
        }
        let times = Buffer::from(times);
        let word = Ints::from_codes(times.clone(), i64::MIN, i64::MAX);
        let mut order = None;
        for step in steps(context, 0..times.len()) {
            if !ascends(&word.slice(step.start.saturating_sub(1)..step.end)) {
                let word = SortWord { values: word.tighten().into(), descending: false, nulls_first: false };
                memory.grow(12 * times.len() as u64)?;
                order = Some(sort(context, vec![word], times.len(), times.len()).await?);
                break;
            }
        }
        let timelines = Timelines::build(context, (&numbers, keys.len()), &times, order.as_deref()).await?;
        if join.outer {
            rows.push(&Batch::new(types.iter().map(|data_type| Vector::nulls(data_type, 1)), 1))?;
        }
        let (rows, held) = rows.concat(context, types).await?;
        memory.absorb(held);
        Ok(Self { rows, times, keys, key_types, timelines, _memory: memory })
    }
}

impl Probe {
    fn new_state(&self) -> Result<ProbeState> {
        let RightSide { keys, key_types, timelines, .. } = &*self.right;
        let mut memory = self.context.budget.reservation(PURPOSE);
        memory.grow(Cursors::BYTES_PER_KEY * keys.len() as u64 + 2 * keys.bytes())?;
        let mut grouper = Grouper::new(key_types);
        for chunk in keys.chunks(self.context.tuning.morsel_rows) {
            grouper.assign(&Vec::from_iter(chunk.columns().cloned()), chunk.len());
        }
        Ok(ProbeState { grouper, cursors: Cursors::new(timelines), memory })
    }

    /// The right row for each left one, or else the number after the last.
    fn matches(&mut self, input: &Batch) -> Result<Vec<u32>> {
        // Left keys without a match are forgotten before they outnumber the others by much.
        let most_keys = 2 * self.right.keys.len() + self.context.tuning.partition_rows;
        let state = self.state.take().filter(|state| state.grouper.len() <= most_keys);
        let state = state.map_or_else(|| self.new_state(), Ok)?;
        let (ProbeState { grouper, cursors, memory }, right) = (self.state.insert(state), &*self.right);
        let mut keys = Vec::from_iter(self.columns.iter().map(|&column| input.column(column).clone()));
        let time = keys.pop().expect("the time follows the keys");
        let numbers = grouper.assign(&keys, input.len()).into_numbers();
        memory.resize(Cursors::BYTES_PER_KEY * right.keys.len() as u64 + 2 * grouper.bytes())?;

        let (no_row, strict) = (right.timelines.no_row(), i64::from(self.join.strict));
        let mut times = leading_keys(&time, self.join.looks_ahead, false);
        let can_match = (self.join.strict && times.contains(&i64::MIN))
            .then(|| Buffer::from_iter(times.iter().map(|&time| u8::from(time != i64::MIN))));
        if self.join.strict {
            times.iter_mut().for_each(|time| *time = time.saturating_sub(1));
        }
        let mut rows = right.timelines.last_until(&numbers, &times, cursors);
        for valid in time.validity().into_iter().chain(&can_match) {
            rows.iter_mut().zip(valid.iter()).for_each(|(row, &valid)| *row = if valid != 0 { *row } else { no_row });
        }
        if let Some(tolerance) = self.join.tolerance {
            for (row, time) in rows.iter_mut().zip(&times) {
                let distance = right.times.get(*row as usize).map(|known| (time + strict).abs_diff(*known));
                *row = if distance > Some(tolerance as u64) { no_row } else { *row };
            }
        }
        Ok(rows)
    }
}

impl Step for Probe {
    fn start(&mut self, mut input: Batch) -> Result<Batch> {
        let (mut rows, no_row) = (Selection::new(self.matches(&input)?), self.right.timelines.no_row());
        if !self.join.outer && rows.contains(&no_row) {
            let matched = mask::positions(&Vec::from_iter(rows.iter().map(|&row| u8::from(row != no_row))));
            (input, rows) = (input.select(&matched), Selection::new(matched.gather(&rows)));
        }
        Ok(input.beside(self.right.rows.select(&rows)))
    }

    fn fork(&self) -> Box<dyn Step> {
        let (right, join, columns) = (self.right.clone(), self.join.clone(), self.columns.clone());
        Box::new(Self { right, join, columns, state: None, context: self.context.clone() })
    }
}
