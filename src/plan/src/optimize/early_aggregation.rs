//! Sums rows up before they are joined, where that leaves the join and the final grouping much less to do.
//!
//! ```text
//! SELECT name, count(o.id) FROM customer c LEFT JOIN orders o ON o.customer = c.id GROUP BY name
//! ```
//!
//! counts the orders of each `o.customer` first, joins one row per customer, and adds up the counts. The final
//! aggregate stays, so nothing depends on a key being unique.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::cast::cannot_fail;
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_types::{DataType, Result};

use super::estimate::Estimator;
use super::exprs::{ColumnSet, Substitution, bigint, can_fail, coalesce, equal_means_same, is_null_with, reads_only};
use super::join_order::{cost, order_joins};
use super::projections::merge_with_input;
use super::{Context, joins, share};
use crate::logical::{AggregateCall, Column, Ids, JoinKind, Node, Plan};

type Calls = Vec<(ColumnId, AggregateCall)>;

/// The saving must beat the cost by this factor, because both are estimates.
const MARGIN: f64 = 1.3;

pub fn aggregate_before_joins(plan: Plan, context: &mut Context) -> Result<Plan> {
    let mut changed = false;
    let plan = plan.rewrite(&mut |plan| {
        let plan = merge_with_input(plan);
        if is_over_mixed_union(&plan) {
            changed = true;
            return split_among_branches(plan, context.ids);
        }
        let Some(place) = best_place(&plan, &context.estimator) else { return plan };
        changed = true;
        split(plan, &place, context.ids)
    });
    if changed { order_joins(joins::normalize(plan, context)?, context) } else { Ok(plan) }
}

/// An input of one of the joins below an aggregate.
#[derive(Clone, Default)]
struct Place {
    /// The way down from the aggregate.
    path: Vec<usize>,
    /// The columns that the joins on the way, and the aggregate's keys, read.
    read: ColumnSet,
    /// Whether a join on the way may put NULLs in place of its rows.
    padded: bool,
}

impl Place {
    fn keys(&self, input: &Plan) -> Vec<Column> {
        input.columns().into_iter().filter(|column| self.read.contains(&column.id)).collect()
    }

    /// The places within `join`, which is at this place.
    fn within<'a>(&self, join: &'a Plan) -> Vec<(Place, &'a Plan)> {
        let Node::Join(details) = &join.node else { return Vec::new() };
        let sides: &[(usize, bool)] = match details.kind {
            _ if details.residual.iter().any(Expr::is_volatile) => &[],
            JoinKind::Inner => &[(0, false), (1, false)],
            JoinKind::Left => &[(0, false), (1, true)],
            JoinKind::Right => &[(0, true), (1, false)],
            JoinKind::Semi | JoinKind::Anti if join.inputs[0].remote_tables().next().is_some() => &[(0, false)],
            _ => &[],
        };
        let below = |&(side, padded): &(usize, bool)| {
            let mut place = self.clone();
            place.path.push(side);
            place.read.extend(details.residual.iter().flat_map(Expr::columns));
            place.padded |= padded;
            (place, &join.inputs[side])
        };
        sides.iter().map(below).collect()
    }
}

fn best_place(plan: &Plan, estimator: &Estimator) -> Option<Place> {
    let Node::Aggregate { keys, aggregates } = &plan.node else { return None };
    let joined = &plan.inputs[0];
    let is_mixed = joined.remote_tables().next().is_some();
    // A cluster chooses its own plan.
    if joined.cluster().is_some()
        || !aggregates.iter().all(|(_, call)| can_split(call, is_mixed))
        || plan.node.exprs().into_iter().any(Expr::is_volatile)
    {
        return None;
    }
    let final_cost = cost::grouping(&mut keys.iter().map(|(_, key)| key), estimator);
    let top = Place { path: vec![0], read: keys.iter().flat_map(|(_, key)| key.columns()).collect(), padded: false };
    let (mut pending, mut best, mut best_gain) = (top.within(joined), None, 0.0);
    while let Some((place, input)) = pending.pop() {
        let own = input.column_set();
        let fits = |argument: &Expr| reads_only(argument, &own) && (!place.padded || is_null_with(argument, &own));
        if !aggregates.iter().flat_map(|(_, call)| &call.arguments).all(fits) {
            continue;
        }
        pending.extend(place.within(input));
        let keys = Vec::from_iter(place.keys(input).iter().map(Column::to_expr));
        if keys.is_empty() || !keys.iter().all(|key| equal_means_same(&key.data_type)) {
            continue;
        }
        let kept = estimator.groups_among_some(&keys, input.rows()) / input.rows();
        // Join filters keep most of the rows that have no partner from being read at all.
        let rows = input.rows().min(joined.rows());
        let fetching = if input.cluster().is_some() { cost::FETCH } else { 0.0 };
        let saving = (1.0 - kept) * (joined.rows() * final_cost + rows * (cost::JOINING + fetching));
        let early_cost = match keys.as_slice() {
            [key] if estimator.is_sorted_by(input, key) => cost::GROUP_IN_ORDER,
            _ => cost::grouping(&mut keys.iter(), estimator),
        };
        let gain = saving - MARGIN * rows * (early_cost + kept * cost::NEW_GROUP);
        if gain > best_gain {
            (best, best_gain) = (Some(place), gain);
        }
    }
    best
}

/// Arguments will be computed for rows that the join would have dropped, so they must not be able to refuse one.
/// Fetching a cluster's rows one by one costs so much more that an overflow is risked, and a mean is taken apart too.
fn can_split(call: &AggregateCall, is_mixed: bool) -> bool {
    fn only_overflows(expr: &Expr) -> bool {
        match &expr.operator {
            Operator::Call(function) if matches!(function.name, "+" | "-" | "*" | "/") => {}
            Operator::Case | Operator::Coalesce => {}
            Operator::Cast { .. } if cannot_fail(&expr.arguments[0].data_type, &expr.data_type) => {}
            _ => return !can_fail(expr),
        }
        expr.arguments.iter().all(only_overflows)
    }
    match is_mixed {
        true => (call.adds_up() || is_mean(call)) && call.arguments.iter().all(only_overflows),
        false => call.adds_up() && !call.arguments.iter().any(can_fail),
    }
}

fn is_mean(call: &AggregateCall) -> bool {
    call.function == AggregateFunction::Avg && call.data_type == DataType::Double && !call.distinct
}

/// Leaves the calls that finish `aggregates`. Gives those that begin them, and how the old results follow.
fn split_calls(aggregates: &mut Calls, padded: bool, ids: &mut Ids) -> (Calls, Substitution) {
    let (mut partials, mut results) = (Vec::new(), Substitution::new());
    for (id, call) in std::mem::take(aggregates) {
        if call.function == AggregateFunction::Avg {
            let totals = [AggregateFunction::Sum, AggregateFunction::Count].map(|function| {
                let partial = ids.aggregate(&mut partials, function, call.arguments.first().cloned());
                ids.aggregate(aggregates, AggregateFunction::Sum, Some(partial)).cast(&DataType::Double)
            });
            let divide = basalt_compute::scalar::find("/").expect("there is such an operator");
            results.insert(id, Expr::new(Operator::Call(divide), totals.into(), DataType::Double));
            continue;
        }
        let mut partial = ids.aggregate(&mut partials, call.function, call.arguments.first().cloned());
        let result = if call.function == AggregateFunction::Count {
            if padded && call.arguments.is_empty() {
                partial = coalesce(partial, bigint(1));
            }
            let total = ids.aggregate(aggregates, AggregateFunction::Sum, Some(partial));
            coalesce(total.cast(&call.data_type), bigint(0))
        } else {
            ids.aggregate(aggregates, call.function, Some(partial))
        };
        results.insert(id, result);
    }
    (partials, results)
}

fn split(mut plan: Plan, place: &Place, ids: &mut Ids) -> Plan {
    let columns = plan.columns();
    let Node::Aggregate { aggregates, .. } = &mut plan.node else { return plan };
    let (partials, results) = split_calls(aggregates, place.padded, ids);
    let input = place.path.iter().fold(&mut plan, |plan, &side| &mut plan.inputs[side]);
    let keys: Vec<(ColumnId, Expr)> = place.keys(input).iter().map(|key| (key.id, key.to_expr())).collect();
    *input = input.take().then(Node::Aggregate { keys, aggregates: partials });
    plan.giving(&columns, &results)
}

/// Such as old rows on a cluster and recent ones here. Every row is aggregated, so no argument fails that would not have.
fn is_over_mixed_union(plan: &Plan) -> bool {
    let (Node::Aggregate { aggregates, .. }, [input]) = (&plan.node, &plan.inputs[..]) else { return false };
    let union = if matches!(input.node, Node::Project(_)) { &input.inputs[0] } else { input };
    matches!(union.node, Node::UnionAll(_))
        && union.cluster().is_none()
        && union.inputs.iter().any(|branch| branch.cluster().is_some())
        && aggregates.iter().all(|(_, call)| call.adds_up() || is_mean(call))
}

/// Each branch is summed up by itself.
fn split_among_branches(mut plan: Plan, ids: &mut Ids) -> Plan {
    let (columns, mut input) = (plan.columns(), plan.inputs[0].take());
    let Node::Aggregate { keys, aggregates } = &mut plan.node else { return plan };
    let (partials, results) = split_calls(aggregates, false, ids);
    let union = if matches!(input.node, Node::Project(_)) { &mut input.inputs[0] } else { &mut input };
    let (united, branches) = (union.columns(), std::mem::take(&mut union.inputs));
    let mut first_keys = Vec::new();
    for (_, key) in keys {
        let column = ids.holding(key);
        first_keys.push((column.id, std::mem::replace(key, column.to_expr())));
    }
    let first = input.then(Node::Aggregate { keys: first_keys, aggregates: partials });
    let summed = branches.into_iter().map(|branch| {
        let own = united.iter().zip(branch.columns()).map(|(all, own)| (all.id, own.to_expr())).collect();
        let (mut first, mut renamed) = (first.clone(), Some(branch.then(Node::Project(own))));
        first.visit_mut(&mut |plan| {
            if let Some(renamed) = renamed.take() {
                *plan = renamed;
            }
        });
        share::copy(&first, ids).0
    });
    let summed = summed.collect();
    plan.inputs[0] = Plan::new(Node::UnionAll(first.columns()), summed);
    plan.giving(&columns, &results)
}
