//! Expresses `IN`, `ANY` and `ALL`, whose answer may be NULL, by subqueries whose answers are plain.
//!
//! `x IN (SELECT y …)` is true if a row with `x = y` exists. Otherwise it is NULL if there are rows and `x` or some
//! `y` is NULL, which two counts tell. `x < ANY (SELECT y …)` needs no search at all: it compares `x` with `max(y)`.

use std::collections::HashMap;

use basalt_compute::aggregate::AggregateFunction::{Count, Max, Min};
use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_types::{DataType, Result, bail};

use super::exprs::{
    ColumnSet, Substitution, and, bigint, coalesce, conjuncts, is_null, is_strict, null, or, reads_any, reads_only,
    substituted,
};
use super::{Context, share};
use crate::logical::{DependentJoin, Ids, Node, Plan};

/// A correlated subquery is copied, so each level of nesting doubles what is inside it.
const MOST_COPIED_OPERATORS: usize = 2_000;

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
        let (own, outer, inner) = (subquery.column_set(), &test.arguments[0], &test.arguments[1]);
        let is_split = is_strict(&test.operator) && !reads_any(outer, &own) && reads_only(inner, &own);
        is_split.then(|| Self { outer: outer.clone(), comparison, inner: inner.clone() })
    }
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
        let mut of_inner = |function| self.ids.aggregate(&mut aggregates, function, Some(test.inner.clone()));
        let has_null = Expr::compare(of_inner(Count), Comparison::Less, rows.clone());
        let has_rows = Expr::compare(rows, Comparison::Greater, bigint(0));
        let mut terms = vec![null_if(or(vec![has_null, and(vec![has_rows, is_null(test.outer.clone())])]))];
        let extremes: &[_] = match test.comparison {
            Comparison::Less | Comparison::LessOrEqual => &[Max],
            Comparison::Greater | Comparison::GreaterOrEqual => &[Min],
            Comparison::NotEqual => &[Min, Max],
            _ => &[],
        };
        terms.extend(extremes.iter().map(|&extreme| {
            coalesce(Expr::compare(test.outer.clone(), test.comparison, of_inner(extreme)), Expr::boolean(false))
        }));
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
