//! Window functions. Aggregates of whole partitions need no sort: each row looks up its group's results. For other
//! calls the rows are sorted once, and results are computed as morsels of them are read.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::window::{Frames, Layout, WindowColumn, aggregate, positional};
use basalt_plan::logical::{AggregateCall, Column, Plan, SortKey, Window, WindowCall, Windowed};
use basalt_types::{Batch, Result, Selection, Vector};

use crate::builder::{Builder, columns_of};
use crate::flow::{Flow, ids_of, with_inputs_of};
use crate::pipeline::{Source, map};
use crate::rows::Rows;
use crate::whole::{WholeColumns, inputs_of};

impl Builder {
    pub async fn windows(&mut self, plan: &Plan, window: &Window, wanted: &[ColumnId]) -> Result<Flow> {
        let passed = ids_of(&columns_of(&plan.inputs[0], wanted));
        let results = window.calls.iter().map(|(id, call)| Column { id: *id, data_type: call.data_type().clone() });
        let columns = columns_of(plan, &passed).into_iter().chain(results).collect();
        let flow = match Option::<Vec<_>>::from_iter(window.calls.iter().map(|(_, call)| call.of_whole_partition())) {
            Some(calls) if window.order.is_empty() => self.by_partition(plan, window, &calls, &passed).await?,
            _ => self.in_order(plan, window, &passed).await?,
        };
        Ok(Flow { columns, ..flow })
    }

    async fn by_partition(
        &mut self,
        plan: &Plan,
        window: &Window,
        calls: &[&AggregateCall],
        passed: &[ColumnId],
    ) -> Result<Flow> {
        let (meter, kept) = (self.meter(plan), with_inputs_of(passed, calls.iter().flat_map(|call| call.exprs())));
        meter.note("grouped, not sorted");
        let numbered = self.number_groups(&plan.inputs[0], &kept, &Vec::from_iter(&window.partition), &meter).await?;
        let (results, width) = (self.by_number(&numbered, calls, &meter).await?, passed.len());
        let look_up = move |batch: Batch| {
            let (numbers, (results, _held)) = (batch.column(batch.width() - 1).ints().offsets_from(0), &results);
            Ok(batch.project(0..width).beside(results.select(&Selection::new(numbers))))
        };
        let mut flow = self.replay(numbered.rows, Vec::new(), &meter);
        flow.then(map(look_up), &meter);
        Ok(flow)
    }

    async fn in_order(&mut self, plan: &Plan, window: &Window, passed: &[ColumnId]) -> Result<Flow> {
        let (meter, context) = (self.meter(plan), self.environment.task.clone());
        let ascending = |expr: &Expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false };
        let keys = Vec::from_iter(window.partition.iter().map(ascending).chain(window.order.iter().cloned()));
        let input = self.sort_input(plan, &keys, &with_inputs_of(passed, window.exprs())).await?;
        let sorted = self.sort_all(input, u64::MAX, &meter).await?;
        let (columns, len) = (sorted.columns.clone(), sorted.rows.len());
        if len == 0 {
            return Ok(Flow { pipelines: Vec::new(), columns });
        }
        let rows = Arc::new(sorted.into_rows(&context));

        let needs_peers = window.calls.iter().any(|(_, call)| call.needs_peers());
        let order = Vec::from_iter(window.order.iter().map(|key| &key.expr).filter(|_| needs_peers));
        let mut exprs = Vec::from_iter(window.partition.iter().chain(order.iter().copied()));
        for (_, WindowCall { function, frame }) in &window.calls {
            exprs.extend(frame.values());
            match function {
                Windowed::Aggregate(call) => exprs.extend(inputs_of(call)),
                Windowed::Positional(call) => exprs.extend(&call.arguments),
            }
        }
        let (input, _timing) = (self.whole_columns(&rows, &columns, exprs, &meter).await?, meter.start());
        let partition = Vec::from_iter(window.partition.iter().map(|key| input.get(key)));
        let order = Vec::from_iter(order.iter().map(|key| input.get(key)));
        let layout = Arc::new(Layout::new(&context, len, &partition, needs_peers.then_some(&order)).await?);
        let mut results = Vec::new();
        for (_, call) in &window.calls {
            results.push(self.prepare(call, window.order.first(), &layout, &input).await?);
        }
        let gathered = columns[..passed.len()].iter().map(|column| input.find(&column.to_expr()).cloned()).collect();
        let starts = rows.batches.iter().scan(0, |end, batch| Some(std::mem::replace(end, *end + batch.len())));
        let windowed = Prepared { starts: starts.collect(), rows, gathered, results, _input: input };
        Ok(Flow::new(Arc::new(windowed), Vec::new(), &meter))
    }

    async fn prepare(
        &self,
        call: &WindowCall,
        key: Option<&SortKey>,
        layout: &Arc<Layout>,
        input: &WholeColumns,
    ) -> Result<WindowColumn> {
        let (descending, nulls_first) = key.map_or((false, false), |key| (key.descending, key.nulls_first));
        let frames =
            Frames { layout: layout.clone(), frame: call.frame.map(|expr| input.get(expr)), descending, nulls_first };
        let context = &self.environment.task;
        match &call.function {
            Windowed::Aggregate(call) => aggregate(context, self.aggregation(call, input)?, frames).await,
            Windowed::Positional(call) => {
                let arguments = call.arguments.iter().map(|argument| input.get(argument)).collect();
                positional(context, call.function, arguments, call.ignores_nulls, frames).await
            }
        }
    }
}

/// The sorted rows, a batch to a morsel, and what gives the results beside them.
struct Prepared {
    rows: Arc<Rows>,
    /// The first row of each batch.
    starts: Vec<usize>,
    /// For each column that is passed on, its values in order if a call has needed them.
    gathered: Vec<Option<Vector>>,
    results: Vec<WindowColumn>,
    _input: WholeColumns,
}

impl Source for Arc<Prepared> {
    fn morsels(&self) -> u64 {
        self.starts.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let (rows, start) = (&self.rows.batches[morsel as usize], self.starts[morsel as usize]);
        let (mut output, range) = (Batch::with_len(rows.len()), start..start + rows.len());
        for (column, gathered) in self.gathered.iter().enumerate() {
            match gathered {
                Some(values) => output.push(values.slice(range.clone())),
                None => output.push_from(rows, column),
            }
        }
        for result in &self.results {
            output.push(result(range.clone())?);
        }
        Ok(output)
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}
