//! ORDER BY: collects the rows beside the words of their keys, finds their order, and reads them in it.

use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_compute::kernels::order::{key_words, word_count};
use basalt_compute::sort::{SortWord, sort};
use basalt_plan::logical::{Column, Plan, SortKey};
use basalt_types::{Batch, DataType, Reservation, Result, Selection, TaskContext};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::map;
use crate::profile::Meter;
use crate::rows::Rows;
use crate::top;

/// A column to sort by, which holds integers or text.
#[derive(Clone)]
pub(crate) struct WordColumn {
    /// The sort key that it is part of.
    pub key: usize,
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Layout(pub Vec<WordColumn>);

impl Layout {
    pub fn words(&self, rows: &Batch) -> Vec<SortWord> {
        let word = |&WordColumn { column, descending, nulls_first, .. }| SortWord {
            values: rows.column(column).clone(),
            descending,
            nulls_first,
        };
        self.0.iter().map(word).collect()
    }

    pub fn columns_of_first_keys(&self, keys: usize) -> impl Iterator<Item = usize> {
        self.0.iter().filter(move |word| word.key < keys).map(|word| word.column)
    }
}

pub(crate) struct SortInput {
    /// The columns that are wanted afterwards come first.
    pub flow: Flow,
    wanted: usize,
    pub layout: Layout,
}

pub(crate) struct Sorted {
    pub rows: Batch,
    /// The first columns of `rows`.
    pub columns: Vec<Column>,
    pub order: Vec<Selection>,
    memory: Reservation,
}

impl Sorted {
    /// The rows are gathered by whoever reads them.
    pub fn into_rows(self, context: &TaskContext) -> Rows {
        let (wanted, mut rows) = (self.rows.project(0..self.columns.len()), Rows::new(&context.budget, "sorting"));
        rows.batches.extend(self.order.iter().map(|piece| wanted.select(piece)));
        rows.memory.absorb(self.memory);
        rows
    }
}

impl Builder {
    /// At least the first `limit` rows in order.
    pub async fn sort(&mut self, plan: &Plan, keys: &[SortKey], wanted: &[ColumnId], limit: u64) -> Result<Flow> {
        let meter = self.meter(plan);
        let input = self.sort_input(plan, keys, wanted).await?;
        let context = &self.environment.task;
        let sorted = if limit <= top::most_rows(context) {
            meter.note(format_args!("top {limit}"));
            let types = [input.flow.types(), vec![DataType::BigInt]].concat();
            let columns = input.flow.columns[..input.wanted].to_vec();
            let (rows, layout) = top::candidates(context, input.flow, input.layout, limit as usize, &meter).await?;
            self.order(rows, &types, columns, &layout, limit, &meter).await?
        } else {
            self.sort_all(input, limit, &meter).await?
        };
        let columns = sorted.columns.clone();
        Ok(self.replay(Arc::new(sorted.into_rows(context)), columns, &meter))
    }

    pub async fn sort_input(&mut self, plan: &Plan, keys: &[SortKey], wanted: &[ColumnId]) -> Result<SortInput> {
        let (meter, exprs) = (self.meter(plan), Vec::from_iter(keys.iter().map(|key| &key.expr)));
        let (mut flow, positions) = self.flow_with(&plan.inputs[0], wanted, &exprs, &meter).await?;
        let (mut layout, mut to_split) = (Layout::default(), Vec::new());
        for (key, (&SortKey { ref expr, descending, nulls_first }, position)) in keys.iter().zip(positions).enumerate()
        {
            let mut columns = position..position + 1;
            if let Some(words) = word_count(&expr.data_type) {
                to_split.push((position, expr.data_type.clone()));
                columns = flow.columns.len()..flow.columns.len() + words;
                flow.columns.extend(columns.clone().map(|_| self.new_column(DataType::BigInt)));
            }
            layout.0.extend(columns.map(|column| WordColumn { key, column, descending, nulls_first }));
        }
        let add_words = move |mut batch: Batch| {
            for (position, data_type) in &to_split {
                let key = batch.column(*position).clone();
                for word in key_words(&key, data_type) {
                    batch.push(word.with_validity(key.validity().cloned()));
                }
            }
            Ok(batch)
        };
        flow.then(map(add_words), &meter);
        Ok(SortInput { flow, wanted: wanted.len(), layout })
    }

    pub async fn sort_all(&self, input: SortInput, limit: u64, meter: &Meter) -> Result<Sorted> {
        let (types, columns) = (input.flow.types(), input.flow.columns[..input.wanted].to_vec());
        let rows = Rows::collect(&self.environment.task, input.flow, "sorting", meter).await?;
        self.order(rows, &types, columns, &input.layout, limit, meter).await
    }

    async fn order(
        &self,
        rows: Rows,
        types: &[DataType],
        columns: Vec<Column>,
        layout: &Layout,
        limit: u64,
        meter: &Meter,
    ) -> Result<Sorted> {
        let (context, _timing) = (&self.environment.task, meter.start());
        let (rows, mut memory) = rows.concat(context, types).await?;
        let order = sort(context, layout.words(&rows), rows.len(), limit.min(rows.len() as u64) as usize).await?;
        memory.grow(4 * rows.len() as u64)?;
        Ok(Sorted { rows, columns, order, memory })
    }
}
