//! Gets projections out of the way: merges them into what reads them, and lifts them out from between joins.

use basalt_types::Result;

use super::Context;
use super::exprs::{Substitution, can_inline};
use crate::logical::{JoinKind, Node, Plan};

/// Lets the joins of a view or subquery be ordered together with those around it.
pub fn lift_above_joins(plan: Plan, _: &mut Context) -> Result<Plan> {
    Ok(plan.rewrite(&mut |mut plan| {
        let sides = match &plan.node {
            Node::Join(join) if join.kind == JoinKind::Inner => 2,
            Node::Join(join) if join.kind != JoinKind::Full => 1,
            Node::Filter(_) => 1,
            _ => return merge_with_input(plan),
        };
        let columns = plan.columns();
        let mut lifted = None;
        for side in 0..sides {
            if plan.inputs[side].inputs.first().is_some_and(is_join)
                && !plan.inputs[side].node.exprs().iter().any(|expr| expr.is_volatile())
                && let Some(definitions) = inline_input(&mut plan, side)
            {
                lifted.get_or_insert_with(Substitution::new).extend(definitions);
            }
        }
        match lifted {
            Some(definitions) => plan.giving(&columns, &definitions),
            None => plan,
        }
    }))
}

fn is_join(plan: &Plan) -> bool {
    match plan.node {
        Node::Filter(_) => is_join(&plan.inputs[0]),
        _ => matches!(plan.node, Node::Join(_)),
    }
}

/// Lets a projection or aggregate compute for itself what a projection below it would.
pub fn merge_with_input(mut plan: Plan) -> Plan {
    if matches!(plan.node, Node::Project(_) | Node::Aggregate { .. }) {
        while inline_input(&mut plan, 0).is_some() {}
    }
    plan
}

/// If that input is a projection, writes its definitions into the operator, removes it and returns them.
fn inline_input(plan: &mut Plan, side: usize) -> Option<Substitution> {
    let Node::Project(outputs) = &plan.inputs[side].node else { return None };
    let definitions = Substitution::from_iter(outputs.iter().cloned());
    plan.node.exprs().iter().all(|expr| can_inline(expr, &definitions)).then(|| {
        plan.node.substitute(&definitions);
        plan.inputs[side] = plan.inputs[side].take().into_input();
        definitions
    })
}
