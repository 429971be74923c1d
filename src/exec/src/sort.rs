//! ORDER BY: collects the rows beside the words of their keys, finds their order, and reads them in it.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_compute::kernels::order::{key_words, word_count};
use basalt_compute::sort::{SortWord, ascends, sort};
use basalt_plan::logical::{Column, Node, Plan, SortKey};
use basalt_storage::ROW_ID;
use basalt_types::task::pause;
use basalt_types::{Batch, Data, DataType, Reservation, Result, Selection, TaskContext, Vector, ranges};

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

    /// Whether there is one key, of integers, and the rows ascend by it.
    async fn holds_for(&self, rows: &Rows) -> bool {
        const BATCHES_PER_PAUSE: usize = 64;
        let [WordColumn { column, descending: false, .. }] = self.0[..] else { return false };
        let mut last = i64::MIN;
        for batches in rows.batches.chunks(BATCHES_PER_PAUSE) {
            for key in batches.iter().map(|batch| batch.column(column)) {
                match (key.data(), key.validity()) {
                    (Data::Ints(ints), None) if last <= ints.get(0) && ascends(ints) => last = ints.get(ints.len() - 1),
                    _ => return false,
                }
            }
            pause().await;
        }
        true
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
    /// Rows of which those at the places `kept` are the right ones, in order.
    pub async fn sort(&mut self, plan: &Plan, keys: &[SortKey], wanted: &[ColumnId], kept: Range<u64>) -> Result<Flow> {
        let (meter, limit) = (self.meter(plan), kept.end);
        let input = self.sort_input(plan, keys, wanted).await?;
        let (context, columns) = (&self.environment.task, input.flow.columns[..input.wanted].to_vec());
        let sorted = if limit <= top::most_rows(context) {
            self.top(input, limit, &meter).await?
        } else {
            let types = input.flow.types();
            let mut rows = Rows::collect(context, input.flow, "sorting", &meter).await?;
            if input.layout.holds_for(&rows).await {
                meter.note("in order already");
                rows.batches.iter_mut().for_each(|batch| *batch = batch.project(0..columns.len()));
                return Ok(self.drain(rows, columns, &meter));
            }
            if kept.end - kept.start <= context.tuning.batch_rows as u64 {
                let page = self.page(rows, (&types, columns.len()), &input.layout, kept, &meter).await?;
                return Ok(self.replay(Arc::new(page), columns, &meter));
            }
            self.order(rows, &types, columns.clone(), &input.layout, limit, &meter).await?
        };
        Ok(self.replay(Arc::new(sorted.into_rows(context)), columns, &meter))
    }

    /// A few rows from deep in the order, after NULLs in place of those that an offset skips. Only the keys are
    /// copied, so wide rows need no room for a second time. The first `width` columns are wanted.
    async fn page(
        &self,
        rows: Rows,
        (types, width): (&[DataType], usize),
        layout: &Layout,
        kept: Range<u64>,
        meter: &Meter,
    ) -> Result<Rows> {
        let (context, key_columns) = (&self.environment.task, || layout.0.iter().map(|word| word.column));
        let (mut keys, mut page) = (Rows::new(&context.budget, "sorting"), Rows::new(&context.budget, "sorting"));
        let mut starts = vec![0];
        for batch in &rows.batches {
            keys.batches.push(Batch::new(key_columns().map(|column| batch.column(column).clone()), batch.len()));
            starts.push(starts[starts.len() - 1] + batch.len());
        }
        let key_types = Vec::from_iter(key_columns().map(|column| types[column].clone()));
        let words = layout.0.iter().enumerate().map(|(column, word)| WordColumn { column, ..word.clone() });
        let sorted = self.order(keys, &key_types, Vec::new(), &Layout(words.collect()), kept.end, meter).await?;

        let [start, end] = [kept.start, kept.end].map(|place| place.min(rows.len()) as usize);
        let step = context.tuning.batch_rows;
        let blank = Batch::new(types[..width].iter().map(|data_type| Vector::nulls(data_type, step)), step);
        page.batches.extend(ranges(0..start, step).map(|skipped| blank.slice(0..skipped.len())));
        for &row in sorted.order.iter().flat_map(|piece| piece.iter()).take(end).skip(start) {
            let batch = starts.partition_point(|&first| first <= row as usize) - 1;
            let row = row as usize - starts[batch];
            page.push(&rows.batches[batch].project(0..width).slice(row..row + 1))?;
        }
        Ok(page)
    }

    async fn top(&self, input: SortInput, limit: u64, meter: &Meter) -> Result<Sorted> {
        meter.note(format_args!("top {limit}"));
        let types = [input.flow.types(), vec![DataType::BigInt]].concat();
        let columns = input.flow.columns[..input.wanted].to_vec();
        let context = &self.environment.task;
        let (rows, layout) = top::candidates(context, input.flow, input.layout, limit as usize, meter).await?;
        self.order(rows, &types, columns, &layout, limit, meter).await
    }

    /// At least the last `limit` rows in order, of which there are few: the first of the opposite order, turned round.
    pub async fn sort_last(&mut self, plan: &Plan, keys: &[SortKey], wanted: &[ColumnId], limit: u64) -> Result<Flow> {
        let (meter, mut input) = (self.meter(plan), self.sort_input(plan, keys, wanted).await?);
        let column = self.number_rows(&mut input.flow);
        input.layout.0.push(WordColumn { key: keys.len(), column, descending: false, nulls_first: false });
        for word in &mut input.layout.0 {
            (word.descending, word.nulls_first) = (!word.descending, !word.nulls_first);
        }
        let sorted = self.top(input, limit, &meter).await?;
        let (columns, mut rows) = (sorted.columns.clone(), sorted.into_rows(&self.environment.task));
        rows.batches = rows.batches.iter().rev().map(Batch::reversed).collect();
        Ok(self.replay(Arc::new(rows), columns, &meter))
    }

    /// Whether a sort has nothing to do in this snapshot, because its key is a column that a table holds in order.
    pub fn is_in_order(&self, sort: &Plan) -> bool {
        let Node::Sort(keys) = &sort.node else { return false };
        let [SortKey { expr, descending: false, .. }] = &keys[..] else { return false };
        let (mut plan, mut column) = (&sort.inputs[0], expr.as_column());
        while let Some(id) = column.filter(|id| plan.columns().iter().any(|own| own.id == *id)) {
            match &plan.node {
                Node::Project(outputs) => {
                    column = outputs.iter().find(|(own, _)| *own == id).and_then(|(_, expr)| expr.as_column());
                }
                Node::Filter(_) | Node::AsOfJoin(_) => {}
                Node::Scan(scan) => {
                    // An index would give the rows in its own order.
                    let table = self.environment.catalog.table_by_id(scan.table);
                    let store = table.filter(|table| table.schema.indexes.is_empty()).and_then(|table| table.packs());
                    let position = scan.position_of(id);
                    let is_sorted = position != ROW_ID && store.is_some_and(|store| store.statistics(position).sorted);
                    is_sorted.then(|| self.meter(sort).note("in order already"));
                    return is_sorted;
                }
                _ => break,
            }
            plan = &plan.inputs[0];
        }
        false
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
