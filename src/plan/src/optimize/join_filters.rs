//! Offers the keys of each join's right input to the scans of its left input.
//!
//! A row whose column is NULL or not among the keys will be dropped by the join, so it does not matter whether such
//! rows exist. That carries down through every operator in which they affect only rows of the same value: projections,
//! filters, aggregates on their keys, and joins. At a join it also crosses to the column that is equal on the other
//! side. All of these scans start after the keys are known, because a join's right input runs before its left one.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::Result;

use super::Context;
use super::estimate::Estimator;
use super::exprs::Equality;
use super::join_order::cost::IDLE_SHARE;
use crate::logical::{JoinFilterId, JoinKind, Node, Plan, Scan};
use crate::remote::{MOST_KEYS, RemoteScan};

pub fn push_into_scans(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    offer(&mut plan, &context.estimator, &mut 0);
    Ok(plan)
}

fn offer(plan: &mut Plan, estimator: &Estimator, last_id: &mut u32) {
    if let (Node::Join(join), [left, right]) = (&mut plan.node, plan.inputs.as_mut_slice())
        && join.kind.ignores_unmatched_left()
    {
        // Estimates may miss what filters take from the keys, and a scan soon stops testing keys that drop little.
        let is_reduced = right.walk().any(|plan| match &plan.node {
            Node::Scan(scan) => !(scan.join_filters.is_empty() && scan.filters.is_empty()),
            Node::Join(join) => !(join.kind == JoinKind::Inner && join.residual.is_empty()),
            node => !matches!(node, Node::Project(_) | Node::Aggregate { .. }),
        });
        let is_dear = left.remote_tables().next().is_some();
        for key in join.keys.iter_mut().filter(|key| !key.nulls_match) {
            let offered = estimator.values(&key.right).distinct.min(right.rows());
            let share = offered / estimator.joint_domain(&[(&key.left, &key.right)]);
            let is_useful = is_reduced || is_dear || share < IDLE_SHARE;
            let fetched = if is_dear && offered <= MOST_KEYS as f64 && right.cluster().is_none() { share } else { 1.0 };
            let id = JoinFilterId(*last_id + 1);
            if is_useful && key.left.as_column().is_some_and(|column| attach(left, column, id, fetched)) {
                key.filter = Some(id);
                *last_id = id.0;
            }
        }
    }
    plan.inputs.iter_mut().for_each(|input| offer(input, estimator, last_id));
}

/// Returns whether a scan was reached. The rows that are expected from a cluster fall to the share that is `fetched`.
fn attach(plan: &mut Plan, column: ColumnId, id: JoinFilterId, fetched: f64) -> bool {
    if fetched < 1.0 && plan.cluster().is_some() && !reached_scans(plan, column).is_empty() {
        plan.estimated_rows = Some((plan.rows() * fetched).max(1.0));
    }
    if let Node::Scan(Scan { join_filters, .. }) | Node::RemoteScan(RemoteScan { join_filters, .. }) = &mut plan.node {
        if !join_filters.contains(&(id, column)) {
            join_filters.push((id, column));
        }
        return true;
    }
    let mut reached = false;
    for (input, column) in routes(plan, column) {
        reached |= attach(&mut plan.inputs[input], column, id, fetched);
    }
    reached
}

/// The scans that a filter on `column` would reach, each with the column that it would test.
pub fn reached_scans(plan: &Plan, column: ColumnId) -> Vec<(&Plan, ColumnId)> {
    if matches!(plan.node, Node::Scan(_) | Node::RemoteScan(_)) {
        return vec![(plan, column)];
    }
    routes(plan, column).into_iter().flat_map(|(input, column)| reached_scans(&plan.inputs[input], column)).collect()
}

/// The inputs, each with one of its columns, that a filter on an output column can be handed to.
fn routes(plan: &Plan, column: ColumnId) -> Vec<(usize, ColumnId)> {
    match &plan.node {
        Node::Filter(_) | Node::Sort(_) => vec![(0, column)],
        Node::Share(_) => vec![(1, column)],
        Node::GroupLimit { groups, .. } if groups.iter().any(|group| group.as_column() == Some(column)) => {
            vec![(0, column)]
        }
        Node::Project(outputs) | Node::Aggregate { keys: outputs, .. } => {
            let source = outputs.iter().find(|(id, _)| *id == column).and_then(|(_, expr)| expr.as_column());
            Vec::from_iter(source.map(|source| (0, source)))
        }
        Node::UnionAll(columns) => {
            let Some(position) = columns.iter().position(|known| known.id == column) else { return Vec::new() };
            plan.inputs.iter().map(|branch| branch.columns()[position].id).enumerate().collect()
        }
        Node::Join(join) => {
            let sides = [plan.inputs[0].column_set(), plan.inputs[1].column_set()];
            let Some(own) = sides.iter().position(|side| side.contains(&column)) else { return Vec::new() };
            let conditions = join.conditions();
            let equalities = conditions.iter().filter_map(|condition| Equality::across(condition, &sides[own]));
            let twin = equalities.filter(|pair| pair.right.as_column() == Some(column)).map(|pair| pair.left);
            [(own, column)]
                .into_iter()
                .chain(twin.filter_map(Expr::as_column).take(1).map(|twin| (1 - own, twin)))
                .collect()
        }
        _ => Vec::new(),
    }
}
