//! Brings joins into the one form that the passes work on, and at the end into the form that runs.

use basalt_compute::expr::Expr;
use basalt_types::Result;

use super::Context;
use super::exprs::{Equality, equate};
use crate::logical::{Join, JoinKey, JoinKind, Node, Plan};

impl JoinKind {
    /// The kind that gives the same rows with the inputs exchanged, if there is one.
    pub(crate) fn swapped(self) -> Option<Self> {
        Some(match self {
            Self::Inner | Self::Full => self,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
            Self::Semi => Self::RightSemi,
            Self::RightSemi => Self::Semi,
            Self::Anti => Self::RightAnti,
            Self::RightAnti => Self::Anti,
            Self::Mark(mark) => Self::RightMark(mark),
            Self::RightMark(mark) => Self::Mark(mark),
            Self::Single => return None,
        })
    }

    pub(crate) fn is_right_handed(self) -> bool {
        matches!(self, Self::Right | Self::RightSemi | Self::RightAnti | Self::RightMark(_))
    }

    /// Whether a left row without a match has no effect on the result.
    pub(crate) fn ignores_unmatched_left(self) -> bool {
        matches!(self, Self::Inner | Self::Semi) || self.is_right_handed()
    }
}

impl Join {
    /// The keys, as equalities, and the residual.
    pub(crate) fn conditions(&self) -> Vec<Expr> {
        let keys = self.keys.iter().map(|key| equate(key.left.clone(), key.right.clone(), key.nulls_match));
        keys.chain(self.residual.iter().cloned()).collect()
    }
}

/// Leaves no keys and no right-handed kinds.
pub fn normalize(plan: Plan, _: &mut Context) -> Result<Plan> {
    Ok(plan.rewrite(&mut |mut plan| {
        let Node::Join(join) = &mut plan.node else { return plan };
        join.residual = join.conditions();
        join.keys.clear();
        if join.kind.is_right_handed() { swap_sides(plan) } else { plan }
    }))
}

/// The same columns from a join, still without keys, whose inputs have changed places.
pub fn swap_sides(mut plan: Plan) -> Plan {
    let columns = plan.columns();
    if let Node::Join(join) = &mut plan.node
        && let Some(kind) = join.kind.swapped()
    {
        join.kind = kind;
        plan.inputs.swap(0, 1);
    }
    plan.exactly(&columns)
}

/// Turns each equality between the two sides of a join into a key.
pub fn extract_keys(mut plan: Plan, _: &mut Context) -> Result<Plan> {
    plan.visit_mut(&mut |plan| {
        let Node::Join(Join { keys, residual, .. }) = &mut plan.node else { return };
        let right = plan.inputs[1].column_set();
        residual.retain(|condition| {
            let Some(Equality { left, right, nulls_match }) = Equality::across(condition, &right) else { return true };
            keys.push(JoinKey { left: left.clone(), right: right.clone(), nulls_match, filter: None });
            false
        });
    });
    Ok(plan)
}
