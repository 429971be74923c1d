//! Expresses `IN`, `ANY` and `ALL`, whose answer may be NULL, by subqueries whose answers are plain.
//!
//! `x IN (SELECT y …)` is true if a row with `x = y` exists. Otherwise it is NULL if there are rows and `x` or some
//! `y` is NULL, which two counts tell. `x < ANY (SELECT y …)` needs no search at all: it compares `x` with `max(y)`.

use std::collections::HashMap;

use basalt_compute::aggregate::AggregateFunction::{Count, Max, Min};
use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_types::{DataType, Result, bail};

use super::exprs::{
    ColumnSet, Equality, Substitution, and, bigint, coalesce, conjuncts, equate, is_null, is_strict, null, or,
    reads_any, reads_only, substituted,
};
use super::{Context, share};
use crate::logical::{AggregateCall, DependentJoin, Ids, Join, JoinKind, Node, Plan};

/// A correlated subquery is copied, so each level of nesting doubles what is inside it.
const MOST_COPIED_OPERATORS: usize = 2_000;
/// With fewer, comparing the pairs is cheaper than grouping.
const LEAST_ROWS_PER_KEY: f64 = 2.0;

pub fn lower_any(plan: Plan, context: &mut Context) -> Result<Plan> {
    let mut lowering =
        Lowering { ids: context.ids, only_truth_counts: used_only_as_conditions(&plan), too_large: false };
    let plan = plan.rewrite(&mut |plan| match &plan.node {
        Node::DependentJoin(DependentJoin::Any { column, test }) => {
            let (column, test) = (*column, test.clone());
            lowering.lower(plan, column, test)
        }
        _ => plan,
    });
    if lowering.too_large {
        bail!(LimitExceeded, "correlated NOT IN and ALL subqueries are nested too deeply. Use NOT EXISTS");
    }
    Ok(plan)
}

/// The columns whose every use is as a whole condition of a filter.
fn used_only_as_conditions(plan: &Plan) -> ColumnSet {
    let mut other_uses: HashMap<ColumnId, i64> = HashMap::new();
    for plan in plan.walk() {
        if let Node::Filter(predicates) = &plan.node {
            let mut pending = Vec::from_iter(predicates);
            while let Some(predicate) = pending.pop() {
                match predicate.operator {
                    Operator::And | Operator::Or => pending.extend(&predicate.arguments),
                    Operator::Column(id) => *other_uses.entry(id).or_default() -= 1,
                    _ => {}
                }
            }
        }
    }
    for id in plan.columns_read().chain(plan.column_set()) {
        other_uses.entry(id).and_modify(|uses| *uses += 1);
    }
    other_uses.into_iter().filter(|(_, uses)| *uses == 0).map(|(id, _)| id).collect()
}

struct Lowering<'a> {
    ids: &'a mut Ids,
    only_truth_counts: ColumnSet,
    too_large: bool,
}

/// `outer comparison inner`, where only `inner` reads the subquery.
struct Test {
    outer: Expr,
    comparison: Comparison,
    inner: Expr,
}

impl Test {
    fn of(test: &Expr, subquery: &Plan) -> Option<Self> {
        let Operator::Compare(comparison) = test.operator else { return None };
        let (own, left, right) = (subquery.column_set(), &test.arguments[0], &test.arguments[1]);
        let (outer, comparison, inner) = [(left, comparison, right), (right, comparison.flip(), left)]
            .into_iter()
            .find(|(outer, _, inner)| !reads_any(outer, &own) && reads_only(inner, &own))?;
        is_strict(&test.operator).then(|| Self { outer: outer.clone(), comparison, inner: inner.clone() })
    }

    /// Comparisons with aggregates, of which one is true if the test is for some row. None for `=`.
    fn on_extremes(&self, aggregates: &mut Vec<(ColumnId, AggregateCall)>, ids: &mut Ids) -> Vec<Expr> {
        let extremes: &[_] = match self.comparison {
            Comparison::Less | Comparison::LessOrEqual => &[Max],
            Comparison::Greater | Comparison::GreaterOrEqual => &[Min],
            Comparison::NotEqual => &[Min, Max],
            _ => &[],
        };
        let columns = extremes.iter().map(|&extreme| ids.aggregate(aggregates, extreme, Some(self.inner.clone())));
        columns.map(|extreme| Expr::compare(self.outer.clone(), self.comparison, extreme)).collect()
    }
}

/// `EXISTS (… WHERE y.k = x.k AND y.v > x.v)` needs only the greatest `v` of each `k`, instead of every pair of rows.
pub fn compare_with_extremes(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    if plan.walk().all(|plan| sole_inequality(plan).is_none()) {
        return Ok(plan);
    }
    context.estimator.refresh(&mut plan);
    plan.visit_mut(&mut |plan| {
        let (Some(test), Node::Join(join)) = (sole_inequality(plan), &mut plan.node) else { return };
        let (right, own) = (plan.inputs[1].rows(), plan.inputs[1].column_set());
        let equalities = Vec::from_iter(join.residual.iter().filter_map(|condition| Equality::across(condition, &own)));
        if right < LEAST_ROWS_PER_KEY * context.estimator.groups(&mut equalities.iter().map(|pair| pair.right), right) {
            return;
        }
        let (mut keys, mut aggregates, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        for Equality { left, right, nulls_match } in equalities {
            let key = context.ids.holding(right);
            keys.push((key.id, right.clone()));
            conditions.push(equate(left.clone(), key.to_expr(), nulls_match));
        }
        conditions.push(or(test.on_extremes(&mut aggregates, context.ids)));
        join.residual = conditions;
        plan.inputs[1] = plan.inputs[1].take().then(Node::Aggregate { keys, aggregates });
    });
    Ok(plan)
}

/// For a join that only asks whether there is a match, the one condition that is not a key.
fn sole_inequality(plan: &Plan) -> Option<Test> {
    let Node::Join(Join { kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), residual, .. }) = &plan.node
    else {
        return None;
    };
    let own = plan.inputs[1].column_set();
    let others = Vec::from_iter(residual.iter().filter(|condition| Equality::across(condition, &own).is_none()));
    let [only] = others[..] else { return None };
    Test::of(only, &plan.inputs[1]).filter(|test| test.comparison != Comparison::Equal && !only.is_volatile())
}

impl Lowering<'_> {
    fn lower(&mut self, plan: Plan, column: ColumnId, test: Expr) -> Plan {
        let columns = plan.columns();
        let (mut outer, mut subquery) = plan.into_sides();
        let mut shared = None;
        let answer = match Test::of(&test, &subquery) {
            Some(parts) if parts.comparison != Comparison::Equal => self.summarize(&mut outer, subquery, parts),
            _ if self.only_truth_counts.contains(&column) => self.exists(&mut outer, subquery, test),
            parts => {
                if !is_correlated(&subquery) {
                    let id = self.ids.shared();
                    let reader = share::scan(id, subquery.columns());
                    shared = Some((id, std::mem::replace(&mut subquery, reader)));
                }
                self.too_large |= subquery.walk().count() > MOST_COPIED_OPERATORS;
                if self.too_large {
                    return Plan::no_rows(columns);
                }
                let (copy, renamed) = share::copy(&subquery, self.ids);
                let unknown = match parts {
                    Some(parts) => {
                        self.summarize(&mut outer, copy, Test { inner: substituted(&parts.inner, &renamed), ..parts })
                    }
                    None => null_if(self.exists(&mut outer, copy, is_null(substituted(&test, &renamed)))),
                };
                or(vec![self.exists(&mut outer, subquery, test), unknown])
            }
        };
        share::with_definitions(outer.giving(&columns, &Substitution::from([(column, answer)])), Vec::from_iter(shared))
    }

    fn exists(&mut self, outer: &mut Plan, subquery: Plan, test: Expr) -> Expr {
        let mark = self.ids.column("found");
        attach(outer, DependentJoin::Exists(mark), subquery.filtered(conjuncts(&test).to_vec()));
        Expr::column(mark, DataType::Boolean)
    }

    /// The answer as far as counts and extremes tell it. For `=`, it is right wherever no row is equal.
    fn summarize(&mut self, outer: &mut Plan, subquery: Plan, test: Test) -> Expr {
        let mut aggregates = Vec::new();
        let rows = self.ids.aggregate(&mut aggregates, Count, None);
        let values = self.ids.aggregate(&mut aggregates, Count, Some(test.inner.clone()));
        let has_null = Expr::compare(values, Comparison::Less, rows.clone());
        let has_rows = Expr::compare(rows, Comparison::Greater, bigint(0));
        let mut terms = vec![null_if(or(vec![has_null, and(vec![has_rows, is_null(test.outer.clone())])]))];
        let extremes = test.on_extremes(&mut aggregates, self.ids);
        terms.extend(extremes.into_iter().map(|holds| coalesce(holds, Expr::boolean(false))));
        attach(outer, DependentJoin::Scalar, subquery.then(Node::Aggregate { keys: Vec::new(), aggregates }));
        or(terms)
    }
}

/// NULL if `condition` holds, and otherwise false.
fn null_if(condition: Expr) -> Expr {
    and(vec![null(&DataType::Boolean), condition])
}

fn attach(outer: &mut Plan, join: DependentJoin, subquery: Plan) {
    *outer = Plan::new(Node::DependentJoin(join), vec![outer.take(), subquery]);
}

fn is_correlated(subquery: &Plan) -> bool {
    let defined: ColumnSet = subquery.walk().flat_map(Plan::columns).map(|column| column.id).collect();
    subquery.columns_read().any(|id| !defined.contains(&id))
}
