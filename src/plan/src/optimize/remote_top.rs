//! Repeats a top-N on the cluster, where a union or an outer join with local rows lies between the two.

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::Context;
use super::exprs::{Substitution, bigint, reads_only, substituted};
use crate::logical::{JoinKind, Limit, Node, Plan, SortKey};

pub fn copy_to_clusters(mut plan: Plan, _: &mut Context) -> Result<Plan> {
    plan.visit_mut(&mut |plan| {
        let (Node::Limit(Limit { count, offset }), [sort]) = (&plan.node, &mut plan.inputs[..]) else { return };
        let number = |expr: &Expr| i32::try_from(expr.as_literal()?.stored_integer()?).ok().filter(|rows| *rows >= 0);
        if let (Node::Sort(keys), [input]) = (&sort.node, &mut sort.inputs[..])
            && let (Some(count), Some(offset)) =
                (count.as_ref().and_then(number), offset.as_ref().map_or(Some(0), number))
            && input.remote_tables().next().is_some()
            && input.cluster().is_none()
        {
            keep_first(input, keys, i64::from(count) + i64::from(offset));
        }
    });
    Ok(plan)
}

fn keep_first(plan: &mut Plan, keys: &[SortKey], rows: i64) {
    if keys.iter().any(|key| key.expr.is_volatile() || !reads_only(&key.expr, &plan.column_set())) {
        return;
    }
    if plan.cluster().is_some() {
        let limit = Limit { count: Some(bigint(rows)), offset: None };
        *plan = plan.take().then(Node::Sort(keys.to_vec())).then(Node::Limit(limit));
        return;
    }
    for (index, input) in plan.inputs.iter_mut().enumerate() {
        let definitions: Substitution = match (&plan.node, index) {
            (Node::Project(outputs), _) => outputs.iter().cloned().collect(),
            (Node::UnionAll(columns), _) => {
                columns.iter().zip(input.columns()).map(|(all, own)| (all.id, own.to_expr())).collect()
            }
            // Each row of this side comes out at least once.
            (Node::Join(join), 0) if matches!(join.kind, JoinKind::Left | JoinKind::Single) => Substitution::new(),
            (Node::Join(join), 1) if join.kind == JoinKind::Right => Substitution::new(),
            _ => continue,
        };
        let own = keys.iter().map(|key| SortKey { expr: substituted(&key.expr, &definitions), ..*key });
        keep_first(input, &Vec::from_iter(own), rows);
    }
}
