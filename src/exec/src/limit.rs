//! LIMIT and OFFSET, of a whole input or of each group in it.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_compute::sort::changes;
use basalt_plan::logical::{Limit, Node, Plan, SortKey};
use basalt_types::task::{pause, work};
use basalt_types::{Result, Selection, bail};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::profile::Meter;
use crate::recursive::recursion_below;
use crate::stream::RowStream;

/// The row numbers to keep, and how many rows have gone by.
#[derive(Clone)]
pub(crate) struct Window {
    kept: Range<u64>,
    seen: u64,
}

impl Window {
    const EVERYTHING: Self = Self { kept: 0..u64::MAX, seen: 0 };

    pub fn is_past(&self) -> bool {
        self.seen >= self.kept.end || self.kept.is_empty()
    }

    /// How many more rows will be passed over before one is kept.
    pub fn still_to_skip(&self) -> u64 {
        self.kept.start.saturating_sub(self.seen)
    }

    pub fn taken(&self) -> u64 {
        self.seen.clamp(self.kept.start, self.kept.end) - self.kept.start
    }

    /// Which of the next `rows` rows are kept.
    pub fn advance(&mut self, rows: usize) -> Range<usize> {
        let [start, end] =
            [self.kept.start, self.kept.end].map(|bound| bound.saturating_sub(self.seen).min(rows as u64) as usize);
        self.seen += rows as u64;
        start..end
    }
}

/// The numbers of the rows that a limit keeps.
pub fn rows_kept(limit: &Limit, statement: &Arc<StatementContext>) -> Result<Range<u64>> {
    let number = |expr: &Option<Expr>, clause: &str| {
        let value = expr.as_ref().map(|expr| evaluate_constant(expr, statement)).transpose()?;
        match value.and_then(|value| value.stored_integer()) {
            Some(number) if number < 0 => bail!(InvalidArgument, "{clause} cannot be negative here, but is {number}"),
            number => Ok(number.map(|number| number as u64)),
        }
    };
    let start = number(&limit.offset, "OFFSET")?.unwrap_or(0);
    Ok(start..number(&limit.count, "LIMIT")?.map_or(u64::MAX, |count| start + count))
}

/// How many of the last rows a limit keeps, if its count is negative. That cannot go with an offset.
pub fn last_rows(limit: &Limit, statement: &Arc<StatementContext>) -> Result<Option<u64>> {
    let Limit { count: Some(count), offset: None } = limit else { return Ok(None) };
    let count = evaluate_constant(count, statement)?.stored_integer();
    Ok(count.filter(|count| *count < 0).map(|count| count.unsigned_abs() as u64))
}

impl Builder {
    fn window(&self, limit: &Limit) -> Result<Window> {
        Ok(Window { kept: rows_kept(limit, &self.environment.statement)?, seen: 0 })
    }

    /// The plan's rows as they come. A limit at its top stops the work below as soon as it is reached.
    pub async fn stream(&mut self, plan: &Plan, wanted: &[ColumnId]) -> Result<RowStream> {
        let (flow, window, meter) = match &plan.node {
            Node::Limit(limit) if let Some(count) = last_rows(limit, &self.environment.statement)? => {
                (work(self.tail(plan, wanted, count)).await?, Window::EVERYTHING, self.meter(plan))
            }
            Node::Limit(limit) => {
                let window = self.window(limit)?;
                (self.limited_flow(&plan.inputs[0], wanted, &window).await?, window, self.meter(plan))
            }
            _ => (self.flow(plan, wanted).await?, Window::EVERYTHING, Meter::default()),
        };
        let is_limit = matches!(plan.node, Node::Limit(_)) && window.kept != Window::EVERYTHING.kept;
        let filled_rows = if is_limit { &plan.inputs[0] } else { plan }.filled().map_or(0, |_| self.filled_rows);
        let expected_rows = filled_rows.min(window.kept.end).saturating_sub(window.kept.start);
        let mut stream = RowStream::new(&self.environment.task, flow, window, meter);
        stream.expected_rows = expected_rows;
        Ok(stream)
    }

    /// At least the rows up to the end of the window.
    async fn limited_flow(&mut self, mut input: &Plan, wanted: &[ColumnId], window: &Window) -> Result<Flow> {
        if window.is_past() {
            return Ok(Flow { pipelines: Vec::new(), columns: Vec::new() });
        }
        if self.is_in_order(input) {
            input = &input.inputs[0];
        }
        let comes_sorted = self.route_below_limit(input, window.kept.end)?;
        match &input.node {
            _ if comes_sorted => self.flow(&input.inputs[0], wanted).await,
            _ if recursion_below(input).is_some() => work(self.recurse(input, wanted, window.kept.end)).await,
            Node::Sort(keys) => {
                let mut flow = work(self.sort(input, keys, wanted, window.kept.clone())).await?;
                self.meter(input).count_rows(&mut flow);
                Ok(flow)
            }
            _ => self.flow(input, wanted).await,
        }
    }

    /// Sorts by group and then in `order`, and counts rows from the start of each group.
    pub async fn group_limit(
        &mut self,
        plan: &Plan,
        groups: &[Expr],
        order: &[SortKey],
        limit: &Limit,
        wanted: &[ColumnId],
    ) -> Result<Flow> {
        let (meter, window) = (self.meter(plan), self.window(limit)?);
        let by_group = groups.iter().map(|expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false });
        // DISTINCT ON repeats its keys in the order, where they decide nothing.
        let within_group = order.iter().filter(|key| !groups.contains(&key.expr)).cloned();
        let mut input = self.sort_input(plan, &Vec::from_iter(by_group.chain(within_group)), wanted).await?;
        let group_columns = Vec::from_iter(input.layout.columns_of_first_keys(groups.len()));
        self.drop_beaten_rows(&mut input, groups.len(), window.kept.end, &meter);
        let mut sorted = self.sort_all(input, u64::MAX, &meter).await?;

        let _timing = meter.start();
        let group_columns = Vec::from_iter(group_columns.iter().map(|&column| sorted.rows.column(column).clone()));
        let (mut last_row, mut place) = (None, 0);
        for piece in &mut sorted.order {
            let starts = changes(&group_columns, piece, last_row);
            last_row = piece.last().copied();
            let kept = piece.iter().zip(starts.iter()).filter(|(_, start)| {
                place = if **start == 1 { 1 } else { place + 1 };
                window.kept.contains(&(place - 1))
            });
            *piece = Selection::new(Vec::from_iter(kept.map(|(&row, _)| row)));
            pause().await;
        }
        let columns = sorted.columns.clone();
        Ok(self.replay(Arc::new(sorted.into_rows(&self.environment.task)), columns, &meter))
    }
}
