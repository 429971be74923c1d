//! Predicates that follow from others, and that can be tested earlier than those.

use std::collections::HashMap;

use basalt_compute::expr::{ColumnId, Expr, Operator};

use super::exprs::{
    ColumnSet, Equality, Substitution, and, can_fail, conjuncts, equal_means_same, or, reads_any, reads_only,
    sole_column, substituted,
};
use super::simplify::conditions;

/// What `known` and `equalities` imply about the columns of `side` alone.
pub fn implied(known: &[Expr], equalities: &[Expr], side: &ColumnSet) -> Vec<Expr> {
    let equal = equal_columns(equalities, side);
    let mut found = Vec::new();
    for predicate in known.iter().filter(|predicate| !reads_only(predicate, side) && !predicate.is_volatile()) {
        match sole_column(predicate) {
            Some(column) => {
                let twins = equal.get(&column).into_iter().flatten();
                found.extend(twins.filter_map(|twin| restated(predicate, column, twin)));
            }
            None => found.extend(from_alternatives(predicate, side)),
        }
    }
    conditions(found)
}

/// For each column outside `side`, the columns of `side` that a chain of equalities ties to it.
fn equal_columns<'a>(equalities: &'a [Expr], side: &ColumnSet) -> HashMap<ColumnId, Vec<&'a Expr>> {
    let mut classes: Vec<Vec<&Expr>> = Vec::new();
    for Equality { left, right, .. } in equalities.iter().filter_map(Equality::of) {
        if left.as_column().is_some() && right.as_column().is_some() && equal_means_same(&left.data_type) {
            merge_classes(&mut classes, left, right);
        }
    }
    let mut equal = HashMap::new();
    for class in classes {
        let (inside, outside): (Vec<_>, Vec<_>) = class.into_iter().partition(|column| reads_any(column, side));
        equal.extend(outside.iter().filter_map(|column| Some((column.as_column()?, inside.clone()))));
    }
    equal
}

/// Puts two expressions into one class of equal values.
pub fn merge_classes<'a>(classes: &mut Vec<Vec<&'a Expr>>, left: &'a Expr, right: &'a Expr) {
    let touched = classes.extract_if(.., |class| class.contains(&left) || class.contains(&right));
    let mut merged = Vec::from_iter(touched.flatten());
    for member in [left, right] {
        if !merged.contains(&member) {
            merged.push(member);
        }
    }
    classes.push(merged);
}

/// A predicate on `column`, as one on a column that equals it.
fn restated(predicate: &Expr, column: ColumnId, twin: &Expr) -> Option<Expr> {
    let mut uses = predicate.walk().filter(|expr| expr.as_column() == Some(column));
    // Integers of different widths compare as they are, but functions take exactly one type.
    let only_compares = |expr: &Expr| {
        matches!(expr.operator, Operator::Compare(_) | Operator::In | Operator::IsNull)
            || expr.arguments.iter().all(|argument| argument.as_column().is_none())
    };
    let fits = uses.next()?.data_type == twin.data_type || predicate.walk().all(only_compares);
    (fits && !can_fail(predicate)).then(|| substituted(predicate, &Substitution::from([(column, twin.clone())])))
}

/// `(a = 1 AND b = 2) OR (a = 3 AND b = 4)` implies `a = 1 OR a = 3`.
fn from_alternatives(predicate: &Expr, side: &ColumnSet) -> Option<Expr> {
    if predicate.operator != Operator::Or {
        return None;
    }
    let within = |alternative| {
        let terms = conjuncts(alternative).iter().filter_map(|term| {
            if reads_only(term, side) { (!can_fail(term)).then(|| term.clone()) } else { from_alternatives(term, side) }
        });
        Some(Vec::from_iter(terms)).filter(|terms| !terms.is_empty()).map(and)
    };
    let weaker = or(predicate.arguments.iter().map(within).collect::<Option<_>>()?);
    reads_any(&weaker, side).then_some(weaker)
}
