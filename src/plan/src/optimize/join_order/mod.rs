//! Chooses the order of joins, and for each which side is indexed.
//!
//! Adjacent joins are taken apart into a [`Graph`] of relations and conditions. [`search`] finds the tree that the
//! [`cost`] model likes best, and the joins are put together again in that shape.

pub mod cost;
mod graph;
mod parts;
mod search;

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::Context;
use super::estimate::Estimator;
use super::exprs::ColumnSet;
use super::joins::swap_sides;
use crate::logical::{JoinKind, Node, Plan};
use graph::{Graph, Set};
use parts::{Parts, can_reorder};

pub fn order_joins(plan: Plan, context: &mut Context) -> Result<Plan> {
    if !plan.walk().any(|plan| matches!(plan.node, Node::Join(_))) {
        return Ok(plan);
    }
    let readers = plan.walk().filter(|plan| !matches!(plan.node, Node::Scan(_) | Node::Join(_)));
    let carried = readers.flat_map(|plan| plan.node.exprs()).flat_map(Expr::columns).chain(plan.column_set()).collect();
    Ok(order(plan, &mut context.estimator, &carried))
}

/// `carried` holds the columns that are still needed after the joins.
fn order(mut plan: Plan, estimator: &mut Estimator, carried: &ColumnSet) -> Plan {
    if can_reorder(&plan) {
        let columns = plan.columns();
        let mut parts = Parts::of(plan);
        for relation in &mut parts.relations {
            relation.plan = order(relation.plan.take(), estimator, carried);
        }
        parts.reduce_to(Set::BITS as usize, estimator);
        let mut graph = Graph::new(parts, estimator, carried);
        let tree = search::best_tree(&graph);
        plan = graph.assemble(&tree).exactly(&columns);
        estimator.refresh(&mut plan);
        return plan;
    }
    for index in 0..plan.inputs.len() {
        plan.inputs[index] = order(plan.inputs[index].take(), estimator, carried);
        estimator.note_input(&plan, index);
    }
    estimator.estimate(&mut plan);
    if matches!(&plan.node, Node::Join(join) if join.kind == JoinKind::Full)
        && plan.inputs[0].rows() < plan.inputs[1].rows()
    {
        plan = swap_sides(plan);
        estimator.refresh(&mut plan);
    }
    plan
}
