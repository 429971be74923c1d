//! Computes an aggregate once if the query asks for it twice, as it does by reading a view in two places.

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::Context;
use super::share::{self, Definitions};
use crate::logical::{Ids, Node, Plan};

/// Candidates are compared in pairs.
const MOST_CANDIDATES: usize = 64;

pub fn share_aggregates(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    let mut definitions = Definitions::new();
    while let Some(repeated) = find_repeat(&plan) {
        let id = context.ids.shared();
        definitions.push((id, share::copy(&repeated, context.ids).0));
        plan = plan.rewrite(&mut |plan| {
            if is_candidate(&plan) && shape(&plan) == shape(&repeated) { share::scan(id, plan.columns()) } else { plan }
        });
    }
    Ok(share::with_definitions(plan, definitions))
}

/// Its definition will come before all others, so it cannot read one.
fn is_candidate(plan: &Plan) -> bool {
    let is_movable = |plan: &Plan| {
        !matches!(plan.node, Node::SharedScan { .. }) && !plan.node.exprs().into_iter().any(Expr::is_volatile)
    };
    matches!(plan.node, Node::Aggregate { .. }) && plan.walk().all(is_movable)
}

fn find_repeat(plan: &Plan) -> Option<Plan> {
    let candidates = Vec::from_iter(plan.walk().filter(|plan| is_candidate(plan)).take(MOST_CANDIDATES));
    if candidates.len() < 2 {
        return None;
    }
    let shapes = Vec::from_iter(candidates.iter().map(|plan| shape(plan)));
    (0..shapes.len()).find(|&index| shapes[index + 1..].contains(&shapes[index])).map(|index| candidates[index].clone())
}

/// The plan with its columns numbered from zero, so that two that differ only in ids are equal.
fn shape(plan: &Plan) -> Plan {
    let mut numbers = Ids::default();
    share::renamed(plan, &mut |_| numbers.column("")).0
}
