//! Scans a table once where the same few join keys pick rows from it in several places.
//!
//! That is the usual outcome of comparing rows with an aggregate over their own table:
//! `… FROM sale s JOIN item … WHERE s.amount > (SELECT avg(amount) FROM sale WHERE item = s.item)`.
//! The keys are kept, then the rows that have them, and both scans read those rows.

use std::collections::BTreeMap;

use basalt_compute::expr::ColumnId;
use basalt_types::Result;

use super::estimate::Estimator;
use super::exprs::ColumnSet;
use super::join_filters::reached_scans;
use super::{Context, share};
use crate::logical::{Column, Ids, Join, JoinKey, JoinKind, Node, Plan, Scan};

/// Keeping more of a table than this costs more than testing its keys again.
const MOST_KEPT_SHARE: f64 = 0.02;

pub fn share_scans(plan: Plan, context: &mut Context) -> Result<Plan> {
    let mut changed = false;
    let mut plan = plan.rewrite(&mut |plan| {
        let Node::Join(join) = &plan.node else { return plan };
        let Some(repeat) = join.keys.iter().find_map(|key| Repeat::find(&plan, key, &context.estimator)) else {
            return plan;
        };
        changed = true;
        repeat.share(plan, context.ids)
    });
    if changed {
        context.estimator.refresh(&mut plan);
    }
    Ok(plan)
}

/// Scans of one table, below one join, of which only the rows whose column is among some keys matter.
struct Repeat {
    /// The way down from the join to the input that gives the keys.
    path: Vec<usize>,
    key: JoinKey,
    /// Each with the column that is tested.
    scans: Vec<(Scan, ColumnId)>,
}

impl Repeat {
    fn find<'a>(mut plan: &'a Plan, mut key: &'a JoinKey, estimator: &Estimator) -> Option<Self> {
        let (mut path, mut scans) = (Vec::new(), Vec::new());
        if !matches!(&plan.node, Node::Join(join) if join.kind.ignores_unmatched_left()) || key.nulls_match {
            return None;
        }
        // Keys that come out of an inner join on them are among the keys of that join's right input.
        loop {
            scans.extend(reached_scans(&plan.inputs[0], key.left.as_column()?));
            path.push(1);
            plan = &plan.inputs[1];
            let Node::Join(Join { kind: JoinKind::Inner, keys, .. }) = &plan.node else { break };
            let is_source = |inner: &&JoinKey| !inner.nulls_match && [&inner.left, &inner.right].contains(&&key.right);
            let Some(inner) = keys.iter().find(is_source) else { break };
            key = inner;
        }
        let mut by_column = BTreeMap::<_, Vec<_>>::new();
        for (scanned, column) in scans {
            if let Node::Scan(scan) = &scanned.node
                && plan.rows() <= MOST_KEPT_SHARE * estimator.values(&key.left).distinct
                && scan.filters.is_empty()
            {
                by_column.entry((scan.table, scan.position_of(column))).or_default().push((scan.clone(), column));
            }
        }
        let scans = by_column.into_values().find(|scans| scans.len() > 1)?;
        Some(Self { path, key: key.clone(), scans })
    }

    fn share(self, mut plan: Plan, ids: &mut Ids) -> Plan {
        let (keys_id, rows_id) = (ids.shared(), ids.shared());
        let source = self.path.iter().fold(&mut plan, |plan, &side| &mut plan.inputs[side]);
        let reader = Plan { estimated_rows: source.estimated_rows, ..share::scan(keys_id, source.columns()) };
        let (second_reader, renamed) = share::copy(&reader, ids);
        let keys = std::mem::replace(source, reader);

        let mut kept = BTreeMap::<usize, Column>::new();
        for (column, position) in self.scans.iter().flat_map(|(scan, _)| &scan.columns) {
            kept.entry(*position).or_insert_with(|| ids.copy_of(column));
        }
        let tested: ColumnSet = self.scans.iter().map(|(_, column)| *column).collect();
        let plan = plan.rewrite(&mut |plan| match &plan.node {
            Node::Scan(scan) if scan.columns.iter().any(|(column, _)| tested.contains(&column.id)) => {
                let columns = scan.columns.iter().map(|(column, at)| (column.clone(), kept.range(..at).count()));
                Plan { node: Node::SharedScan { id: rows_id, columns: columns.collect() }, ..plan }
            }
            _ => plan,
        });

        let (first, column) = &self.scans[0];
        let left = kept[&first.position_of(*column)].to_expr();
        let key = JoinKey { left, right: super::exprs::substituted(&self.key.right, &renamed), ..self.key };
        let columns = kept.into_iter().map(|(position, column)| (column, position)).collect();
        let scan = Plan::new(Node::Scan(Scan { columns, ..first.clone() }), Vec::new());
        let join = Join { kind: JoinKind::Semi, keys: vec![key], residual: Vec::new() };
        let rows = Plan::new(Node::Join(join), vec![scan, second_reader]);
        share::with_definitions(plan, vec![(keys_id, keys), (rows_id, rows)])
    }
}
