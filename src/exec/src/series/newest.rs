//! An aggregate that wants only each key's newest row, as LATEST ON does, reads a table from its newest pack
//! backwards. A morsel is aggregated only if it brings a new key or could beat a known one, and the search ends when
//! every key that the table can hold has been met.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_compute::group::Grouper;
use basalt_plan::logical::{AggregateCall, Node, Plan, Scan, SortKey};
use basalt_types::task::pause;
use basalt_types::{Arrange, DataType, Result};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::profile::Meter;

/// The time column by which every call takes its last row.
fn time_of<'a>(calls: &[&'a AggregateCall]) -> Option<&'a Expr> {
    let [key @ SortKey { expr, descending: false, nulls_first: false }] = &calls.first()?.order[..] else {
        return None;
    };
    let takes_last = |call: &&AggregateCall| {
        call.function == AggregateFunction::Last && call.filter.is_none() && call.order == std::slice::from_ref(key)
    };
    (calls.iter().all(takes_last) && (expr.data_type.is_timestamp() || expr.data_type == DataType::Date))
        .then_some(expr)
}

/// How many values the scan's filters leave a column at most.
fn values_allowed(scan: &Scan, column: ColumnId) -> u64 {
    let count = |filter: &Expr| {
        let (tested, items) = filter.arguments.split_first()?;
        let is_one_value = |item: &Expr| match filter.operator {
            Operator::Compare(Comparison::Equal) => item.columns().next().is_none(),
            Operator::In => item.as_literal().is_some(),
            _ => false,
        };
        (tested.as_column() == Some(column) && !items.is_empty() && items.iter().all(is_one_value))
            .then_some(items.len())
    };
    scan.filters.iter().filter_map(count).min().map_or(u64::MAX, |count| count as u64)
}

impl Builder {
    /// Leaves out the morsels of `flow`, the rows of `input`, that cannot change the aggregate.
    pub async fn keep_newest(
        &self,
        flow: &mut Flow,
        input: &Plan,
        (keys, calls): (&[&Expr], &[&AggregateCall]),
        meter: &Meter,
    ) -> Result<()> {
        let (Node::Scan(scan), Some(time)) = (&input.node, time_of(calls).and_then(Expr::as_column)) else {
            return Ok(());
        };
        let Some(ids) = Option::<Vec<_>>::from_iter(keys.iter().map(|key| key.as_column())) else { return Ok(()) };
        let (time, columns) = (flow.position(time), Vec::from_iter(ids.iter().map(|&id| flow.position(id))));
        let [pipeline] = &mut flow.pipelines[..] else { return Ok(()) };
        let Some(outline) = pipeline.source.outline(time) else { return Ok(()) };
        let possible = |(&id, &column): (&ColumnId, &usize)| {
            values_allowed(scan, id).min(pipeline.source.outline(column).map_or(u64::MAX, |outline| outline.values))
        };
        let possible_keys = ids.iter().zip(&columns).map(possible).fold(1, u64::saturating_mul);

        let (context, _timing) = (&self.environment.task, meter.start());
        let mut newest_first = Vec::from_iter(outline.greatest.iter().copied().zip(0u64..));
        newest_first.sort_unstable_by(|one, other| other.cmp(one));
        let mut grouper = Grouper::new(&Vec::from_iter(keys.iter().map(|key| key.data_type.clone())));
        let mut memory = context.budget.reservation("finding the newest rows");
        // Every key met so far has a row that is at least this new.
        let (mut floor, mut needed) = (None, Vec::new());
        for (greatest, morsel) in newest_first {
            if floor.is_some_and(|floor| greatest >= floor) || grouper.len() > context.tuning.local_groups / 2 {
                needed.push(morsel);
                continue;
            }
            if floor.is_some() && grouper.len() as u64 >= possible_keys {
                break;
            }
            let rows = pipeline.source.read(morsel)?;
            if !rows.is_empty() {
                let keys = Vec::from_iter(columns.iter().map(|&column| rows.column(column).clone()));
                let (_, new_rows) = grouper.number(&keys, rows.len());
                let times = || rows.column(time).ints();
                let oldest = new_rows.iter().map(|&row| times().get(row as usize)).min();
                if let Some(oldest) = oldest.or_else(|| floor.is_none().then(|| times().get(0))) {
                    floor = Some(floor.map_or(oldest, |floor| oldest.min(floor)));
                    needed.push(morsel);
                }
                memory.resize(2 * grouper.bytes())?;
            }
            pause().await;
        }
        meter.note(format_args!("newest first: {} of {} morsels", needed.len(), outline.greatest.len()));
        needed.arrange();
        *pipeline = pipeline.only(needed);
        Ok(())
    }
}
