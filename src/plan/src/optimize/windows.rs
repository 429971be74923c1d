//! Where a filter keeps only the first few row numbers of each partition, only those rows reach the window.

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_types::Result;

use super::Context;
use super::exprs::bigint;
use crate::logical::{Limit, Node, Plan, WindowCall};

pub fn limit_groups(mut plan: Plan, _: &mut Context) -> Result<Plan> {
    plan.visit_mut(&mut |plan| {
        let (Node::Filter(predicates), [Plan { node: Node::Window(window), inputs, .. }]) =
            (&plan.node, &mut plan.inputs[..])
        else {
            return;
        };
        let [(number, call)] = &window.calls[..] else { return };
        let most = predicates.iter().filter_map(|predicate| highest_allowed(predicate, *number)).min();
        let Some(most) = most.filter(|_| *call == WindowCall::row_number()) else { return };
        let (groups, order) = (window.partition.clone(), window.order.clone());
        let (input, limit) = (inputs[0].take(), Limit { count: Some(bigint(most.max(0))), offset: None });
        inputs[0] = match (groups.is_empty(), order.is_empty()) {
            (true, true) => input.then(Node::Limit(limit)),
            (true, false) => input.then(Node::Sort(order)).then(Node::Limit(limit)),
            (false, _) => input.then(Node::GroupLimit { groups, order, limit }),
        };
    });
    Ok(plan)
}

fn highest_allowed(predicate: &Expr, column: ColumnId) -> Option<i64> {
    let (Operator::Compare(comparison), [left, right]) = (&predicate.operator, &predicate.arguments[..]) else {
        return None;
    };
    let sides = [(left, *comparison, right), (right, comparison.flip(), left)];
    let (_, comparison, bound) = sides.into_iter().find(|(own, ..)| own.as_column() == Some(column))?;
    let bound = i64::try_from(bound.as_literal()?.stored_integer()?).ok()?;
    match comparison {
        Comparison::Equal | Comparison::LessOrEqual => Some(bound),
        Comparison::Less => bound.checked_sub(1),
        _ => None,
    }
}
