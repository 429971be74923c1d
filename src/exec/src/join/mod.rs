//! Joins. The right input is collected and indexed, its keys are offered to the scans of the left input, and the
//! left input streams past the index.

mod probe;
mod ranges;
mod table;

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Filter};
use basalt_compute::join::{JoinIndex, KeySet};
use basalt_plan::logical::{Column, Join, JoinKind, Node, Plan};
use basalt_types::{Batch, Data, DataType, Result, Vector};

use crate::builder::{Builder, OfferedKeys, columns_of};
use crate::flow::{Flow, ids_of, with_inputs_of};
use crate::pipeline::{Sink, map, run};
use crate::profile::Meter;
use crate::rows::Rows;
use probe::Probe;
use ranges::Inequalities;
use table::{JoinTable, Marks, RightRows};

impl Builder {
    pub async fn join(&mut self, plan: &Plan, join: &Join, wanted: &[ColumnId]) -> Result<Flow> {
        let (meter, [left_plan, right_plan]) = (self.meter(plan), [&plan.inputs[0], &plan.inputs[1]]);
        let read = with_inputs_of(wanted, &join.residual);
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.keys.iter().map(|key| (&key.left, &key.right)).unzip();

        let right_wanted = ids_of(&columns_of(right_plan, &read));
        let inequalities = Inequalities::of(join, &right_wanted);
        let (left_keys, right_keys) =
            ([&left_keys[..], &inequalities.left].concat(), [&right_keys[..], &inequalities.right].concat());
        let (right, mut right_keys) = self.flow_with(right_plan, &right_wanted, &right_keys, &meter).await?;
        let sorted_by = right_keys.split_off(join.keys.len());
        let right_columns = right.columns.clone();
        let table = self.index(right, &right_keys, join, self.largest_input(left_plan), &meter).await?;
        if table.len == 0 && needs_right_rows(join.kind) {
            return Ok(Flow { pipelines: Vec::new(), columns: columns_of(plan, wanted) });
        }

        let offered_before = self.join_filters.len();
        self.offer_keys(join, &table, &right_keys, self.largest_input(left_plan), &meter).await?;
        let left_wanted = ids_of(&columns_of(left_plan, &read));
        let (mut flow, mut left_keys) = self.flow_with(left_plan, &left_wanted, &left_keys, &meter).await?;
        self.join_filters.truncate(offered_before);
        let bounds = left_keys.split_off(join.keys.len());
        let ranges = inequalities.index(&self.environment.task, &table, &sorted_by, bounds).await?;
        ranges.iter().for_each(|_| meter.note("range index"));

        let left_columns = flow.columns.clone();
        let mut conditions = Vec::new();
        if !table.index.keys().is_exact() {
            // Rows in one slot of a hashed index may have different keys.
            conditions.extend(join.keys.iter().zip(left_keys.iter().zip(&right_keys)).map(|(key, (&left, &right))| {
                let comparison = if key.nulls_match { Comparison::NotDistinct } else { Comparison::Equal };
                Expr::compare(left_columns[left].to_expr(), comparison, right_columns[right].to_expr())
            }));
        }
        conditions.extend(join.residual.iter().cloned());
        let paired = [&left_columns[..], &right_columns].concat();
        let residual = Filter::new(&conditions, &ids_of(&paired), self.environment.statement.clone());
        flow.then(
            Box::new(Probe::new(table.clone(), left_keys, ranges, residual, self.environment.task.tuning.batch_rows)),
            &meter,
        );

        let marked = |columns: Vec<Column>, id| [columns, vec![Column { id, data_type: DataType::Boolean }]].concat();
        flow.columns = match join.kind {
            JoinKind::Semi | JoinKind::Anti => left_columns.clone(),
            JoinKind::Mark(id) => marked(left_columns.clone(), id),
            JoinKind::RightSemi | JoinKind::RightAnti => right_columns,
            JoinKind::RightMark(id) => marked(right_columns, id),
            _ => paired,
        };
        self.add_right_rows(flow, table, left_columns, &meter).await
    }

    async fn index(
        &self,
        right: Flow,
        keys: &[usize],
        join: &Join,
        probe_rows: u64,
        meter: &Meter,
    ) -> Result<Arc<JoinTable>> {
        let (context, types) = (&self.environment.task, right.types());
        let mut rows = Rows::collect(context, right, "keeping one side of a join", meter).await?;
        let (len, _timing) = (rows.len() as usize, meter.start());
        let always_matches = len == 1 && join.keys.is_empty() && join.residual.is_empty();
        let kind = if always_matches && matches!(join.kind, JoinKind::Single | JoinKind::Left) {
            JoinKind::Inner
        } else {
            join.kind
        };
        if matches!(kind, JoinKind::Left | JoinKind::Full | JoinKind::Single) {
            rows.push(&Batch::new(types.iter().map(|data_type| Vector::nulls(data_type, 1)), 1))?;
        }
        let (mut rows, mut memory) = rows.concat(context, &types).await?;
        if rows.len() == 1 {
            // Whatever is selected from a constant is known to be constant.
            rows = Batch::new(rows.columns().map(|column| column.repeat_row(0, 1)), 1);
        }
        let nulls_match = Vec::from_iter(join.keys.iter().map(|key| key.nulls_match));
        let keys = keys.iter().map(|&key| key_column(&rows, key, len)).collect();
        let index = JoinIndex::build(context, keys, &nulls_match, len, probe_rows).await?;
        if !join.keys.is_empty() {
            meter.note(if index.keys().is_exact() { "array index" } else { "hash index" });
        }
        let marks = keeps_right_rows(kind).then(|| Marks::new(len, &index, &mut memory)).transpose()?;
        Ok(Arc::new(JoinTable { kind, rows, len, index, marks, _memory: memory }))
    }

    async fn offer_keys(
        &mut self,
        join: &Join,
        table: &JoinTable,
        columns: &[usize],
        probe_rows: u64,
        meter: &Meter,
    ) -> Result<()> {
        let _timing = meter.start();
        for (key, &column) in join.keys.iter().zip(columns) {
            let Some(id) = key.filter else { continue };
            let values = key_column(&table.rows, column, table.len);
            if join.keys.len() == 1 {
                self.join_filters.push(OfferedKeys { id, keys: table.index.keys().clone(), values });
            } else if matches!(values.data(), Data::Ints(_)) || self.environment.router.remote.is_some() {
                let keys = Arc::new(KeySet::build(&self.environment.task, &values, probe_rows).await?);
                self.join_filters.push(OfferedKeys { id, keys, values });
            }
        }
        Ok(())
    }

    /// Adds the right rows that are known only once every left row has been seen.
    async fn add_right_rows(
        &self,
        mut flow: Flow,
        table: Arc<JoinTable>,
        left: Vec<Column>,
        meter: &Meter,
    ) -> Result<Flow> {
        let (context, kind) = (&self.environment.task, table.kind);
        if !keeps_right_rows(kind) {
            return Ok(flow);
        }
        let mut rest = Flow::new(RightRows::new(table, context), flow.columns.clone(), meter);
        if !matches!(kind, JoinKind::Right | JoinKind::Full) {
            run(context, flow.pipelines, || Discard).await?;
            return Ok(rest);
        }
        let pad = move |right: Batch| {
            Ok(Batch::new(left.iter().map(|column| Vector::nulls(&column.data_type, right.len())), right.len())
                .beside(right))
        };
        rest.then(map(pad), meter);
        flow.pipelines.extend(rest.pipelines);
        Ok(flow)
    }

    /// About how many rows a join's keys will be tested against.
    fn largest_input(&self, plan: &Plan) -> u64 {
        let rows = plan.walk().map(|plan| match &plan.node {
            Node::Scan(scan) => self.environment.catalog.table_by_id(scan.table).map_or(0, |table| table.rows()),
            Node::Range { .. } | Node::FileScan(_) => plan.estimated_rows.unwrap_or(0.0) as u64,
            _ => 0,
        });
        rows.max().unwrap_or(0)
    }
}

/// The column without the row of NULLs that may follow the `len` real ones.
fn key_column(rows: &Batch, column: usize, len: usize) -> Vector {
    let values = rows.column(column).slice(0..len);
    let validity = values.validity().cloned();
    values.with_validity(validity)
}

fn needs_right_rows(kind: JoinKind) -> bool {
    !matches!(kind, JoinKind::Left | JoinKind::Full | JoinKind::Single | JoinKind::Anti | JoinKind::Mark(_))
}

fn keeps_right_rows(kind: JoinKind) -> bool {
    use JoinKind::*;
    matches!(kind, Right | Full | RightSemi | RightAnti | RightMark(_))
}

struct Discard;

impl Sink for Discard {
    async fn push(&mut self, _: Batch, _: u64) -> Result<()> {
        Ok(())
    }
}
