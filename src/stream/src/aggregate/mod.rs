//! GROUP BY, DISTINCT and aggregates.
//!
//! Each group has a state for each call, from which a row can be taken out again. When a step first touches a group,
//! its row in the result is noted; at the step's end that row is replaced, if it has changed.

mod exact;
mod pick;
mod sums;

use std::ops::Range;

use basalt_compute::aggregate::AggregateFunction::*;
use basalt_compute::expr::{ColumnId, Evaluator, Expr};
use basalt_compute::kernels::mask;
use basalt_plan::logical::AggregateCall;
use basalt_types::task::{Work, work};
use basalt_types::{Batch, DataType, Ints, Reservation, Result, Selection, Vector};

use crate::compile::{Layout, Setup};
use crate::encoded::{Decoder, Encoder};
use crate::groups::Groups;
use crate::{Delta, Downstream, Operator};
use pick::Picks;
use sums::{Spreads, Sums};

/// The rows that count for a call: each one's place in the batch, its group and its weight.
type Members = [(u32, u32, i64)];

/// One call's state in every group. That of a group whose rows have all been taken out is as good as new.
trait State: Send {
    fn grow(&mut self, groups: usize);
    fn update(&mut self, inputs: &Batch, members: &Members) -> Result<()>;
    fn results(&self, groups: &[u32]) -> Result<Vector>;
    fn bytes(&self) -> u64;
}

/// Whether a row can be taken out of the call's state.
pub(crate) fn is_maintained(call: &AggregateCall) -> bool {
    match call.function {
        Count | CountIf | Sum | Avg | Min | Max | BoolAnd | BoolOr | AnyValue | First | Last => true,
        Statistic(statistic) => statistic.is_of_second_order(),
        _ => false,
    }
}

/// Whether the order of its input can choose the call's result.
pub(crate) fn reads_order(call: &AggregateCall) -> bool {
    matches!(call.function, AnyValue | First | Last)
}

struct Call {
    state: Box<dyn State>,
    /// The computed columns that it reads.
    inputs: Vec<usize>,
    /// How many of the first of them must not be NULL.
    gates: usize,
    filter: Option<usize>,
    /// For DISTINCT: how often each group has each value.
    seen: Option<Groups>,
}

impl Call {
    /// `exprs` are the places of the call's expressions, and `order` those of the input's order.
    fn new(call: &AggregateCall, mut exprs: Range<usize>, order: Range<usize>, input: &Layout, setup: &Setup) -> Self {
        let state: Box<dyn State> = match call.function {
            Count | CountIf | Sum | Avg => Box::new(Sums::new(call)),
            Statistic(statistic) => Box::new(Spreads::new(statistic, call.signature())),
            _ => Box::new(Picks::new(call, &input.order, setup)),
        };
        let filter = call.filter.as_ref().and_then(|_| exprs.next_back());
        let seen = call.distinct.then(|| Groups::new(call.signature().arguments.into_iter().chain([DataType::BigInt])));
        let gates = if call.function.keeps_nulls() { 0 } else { call.arguments.len() };
        Self { state, inputs: exprs.chain(order.filter(|_| reads_order(call))).collect(), gates, filter, seen }
    }

    fn update(&mut self, computed: &Batch, groups: &[u32], weights: &[i64]) -> Result<()> {
        let inputs = computed.project(self.inputs.iter().copied());
        let mut members =
            Vec::from_iter((0..).zip(groups).zip(weights).map(|((row, &group), &weight)| (row, group, weight)));
        let passed = self.filter.map(|filter| mask::is_true(computed.column(filter)));
        for counts in mask::joint_validity(inputs.columns().take(self.gates)).into_iter().chain(passed) {
            members.retain(|&(row, ..)| counts[row as usize] != 0);
        }
        if let Some(seen) = &mut self.seen {
            let mut keys = inputs.project(0..self.gates);
            keys.push(Ints::from_values(&Vec::from_iter(groups.iter().map(|&group| i64::from(group)))).into());
            let (values, distinct) = seen.find(&keys, 0..keys.width());
            members.retain_mut(|(row, _, weight)| {
                let value = values[*row as usize];
                let was_there = seen.has_rows(value);
                seen.add_rows(value, *weight);
                *weight = i64::from(seen.has_rows(value)) - i64::from(was_there);
                *weight != 0
            });
            seen.forget_empty(&distinct);
        }
        self.state.update(&inputs, &members)
    }
}

pub(crate) struct Aggregate {
    /// The keys, and then the expressions of each call.
    evaluator: Evaluator,
    /// The columns of the input's order.
    order: Range<usize>,
    keys: Decoder,
    groups: Groups,
    calls: Vec<Call>,
    /// The groups that this step has touched, a batch at a time, with their results before it. New groups had none.
    touched: Vec<(Vec<u32>, Option<Batch>)>,
    is_touched: Vec<bool>,
    touched_bytes: u64,
    memory: Reservation,
}

impl Aggregate {
    pub fn new(keys: &[(ColumnId, Expr)], calls: &[(ColumnId, AggregateCall)], input: &Layout, setup: &Setup) -> Self {
        let keys = || keys.iter().map(|(_, key)| key);
        let exprs = Vec::from_iter(keys().chain(calls.iter().flat_map(|(_, call)| call.exprs())));
        let (mut next, order) = (keys().len(), exprs.len()..exprs.len() + input.order.len());
        let calls = calls.iter().map(|(_, call)| {
            let start = next;
            next = start + call.exprs().count();
            Call::new(call, start..next, order.clone(), input, setup)
        });
        let mut aggregate = Self {
            calls: calls.collect(),
            evaluator: Evaluator::new(exprs, &input.ids(), setup.statement.clone()),
            order: input.order_columns(),
            keys: Decoder::new(keys().map(|key| &key.data_type), &setup.context.budget),
            groups: Groups::new(keys().map(|key| key.data_type.clone())),
            touched: Vec::new(),
            is_touched: Vec::new(),
            touched_bytes: 0,
            memory: setup.context.budget.reservation("keeping the groups of a maintained result"),
        };
        // Without keys there is one group even of no rows, which a row that is never removed keeps alive.
        if keys().len() == 0 {
            let (_, only) = aggregate.groups.find(&Batch::with_len(1), 0..0);
            aggregate.touch(only).expect("a new group has no results to compute");
            aggregate.groups.add_rows(0, 1);
        }
        aggregate
    }

    fn results(&self, groups: &[u32]) -> Result<Batch> {
        let columns = self.calls.iter().map(|call| call.state.results(groups));
        Ok(Batch::new(columns.collect::<Result<Vec<_>>>()?, groups.len()))
    }

    fn touch(&mut self, mut groups: Vec<u32>) -> Result<()> {
        self.calls.iter_mut().for_each(|call| call.state.grow(self.groups.limit()));
        self.is_touched.resize(self.groups.limit(), false);
        groups.retain(|&group| !std::mem::replace(&mut self.is_touched[group as usize], true));
        let (known, new): (Vec<_>, Vec<_>) = groups.into_iter().partition(|&group| self.groups.has_rows(group));
        if !known.is_empty() {
            let results = self.results(&known)?;
            self.touched_bytes += results.bytes();
            self.touched.push((known, Some(results)));
        }
        self.touched.extend((!new.is_empty()).then_some((new, None)));
        Ok(())
    }

    fn take(&mut self, Delta { rows, weights }: Delta) -> Result<()> {
        let computed = self.evaluator.evaluate(&rows)?.beside(rows.project(self.order.clone()));
        let (groups, distinct) = self.groups.find(&computed, 0..self.keys.width());
        self.touch(distinct)?;
        groups.iter().zip(weights.iter()).for_each(|(&group, &weight)| self.groups.add_rows(group, weight));
        self.calls.iter_mut().try_for_each(|call| call.update(&computed, &groups, &weights))?;
        let states = self.calls.iter().map(|call| call.state.bytes() + call.seen.as_ref().map_or(0, Groups::bytes));
        self.memory.resize(self.groups.bytes() + self.touched_bytes + states.sum::<u64>())
    }

    /// The rows that leave the result and those that join it, for some of the touched groups.
    fn changes(&self, groups: &[u32], old: Option<Batch>) -> Result<Vec<Delta>> {
        let (keys, new) =
            (self.keys.rows(groups.iter().map(|&group| self.groups.key(group)).collect())?, self.results(groups)?);
        let mut versions = old.as_ref().map(|old| [old, &new].map(|results| Encoder::new(results, 0..results.width())));
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for (row, &group) in groups.iter().enumerate() {
            let has_rows = self.groups.has_rows(group);
            if !(has_rows && versions.as_mut().is_some_and(|[old, new]| old.row(row) == new.row(row))) {
                removed.push(row as u32);
                added.extend(has_rows.then_some(row as u32));
            }
        }
        let delta =
            |results, rows, weight| Delta::uniform(keys.clone().beside(results).select(&Selection::new(rows)), weight);
        Ok(old.map(|old| delta(old, removed, -1)).into_iter().chain([delta(new, added, 1)]).collect())
    }
}

impl Operator for Aggregate {
    fn push<'a>(&'a mut self, _: usize, delta: Delta, _: Downstream<'a>) -> Work<'a, ()> {
        work(async move { self.take(delta) })
    }

    fn flush<'a>(&'a mut self, mut output: Downstream<'a>) -> Work<'a, ()> {
        work(async move {
            for (groups, old) in std::mem::take(&mut self.touched) {
                for delta in self.changes(&groups, old)? {
                    output.send(delta).await?;
                }
                groups.iter().for_each(|&group| self.is_touched[group as usize] = false);
                self.groups.forget_empty(&groups);
            }
            self.touched_bytes = 0;
            Ok(())
        })
    }
}
