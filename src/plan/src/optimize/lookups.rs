//! Lets the keys of local rows reach a cluster's table that is looked up for each of them.
//!
//! A scalar subquery and an ASOF join read their right input first and whole, so they offer no keys. Here that input
//! is first reduced by a semi join with a copy of the left one, which does.

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::exprs::{Equality, equate, substituted};
use super::{Context, share};
use crate::logical::{JoinKind, Node, Plan};

pub fn reduce_remote_sides(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    plan.visit_mut(&mut |plan| {
        let [left, right] = &mut plan.inputs[..] else { return };
        if right.remote_tables().next().is_none() || left.remote_tables().next().is_some() {
            return;
        }
        let own = right.column_set();
        let keys: Vec<[&Expr; 2]> = match &plan.node {
            Node::AsOfJoin(join) => join.keys.iter().map(<[Expr; 2]>::each_ref).collect(),
            Node::Join(join) if join.kind == JoinKind::Single => {
                let pairs = join.residual.iter().filter_map(|condition| Equality::across(condition, &own));
                pairs.filter(|pair| !pair.nulls_match).map(|pair| [pair.left, pair.right]).collect()
            }
            _ => return,
        };
        if keys.is_empty()
            || keys.iter().flatten().any(|key| key.is_volatile())
            || !left.walk().all(share::is_repeatable)
        {
            return;
        }
        let (copy, renamed) = share::copy(left, context.ids);
        let conditions = keys.iter().map(|[left, right]| equate(substituted(left, &renamed), (*right).clone(), false));
        *right = Plan::join(JoinKind::Semi, right.take(), copy, conditions.collect());
    });
    Ok(plan)
}
