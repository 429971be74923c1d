//! Building, taking apart and questioning expressions.

use std::collections::{HashMap, HashSet};

use basalt_compute::cast::cannot_fail;
use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_types::{DataType, Value};

pub type ColumnSet = HashSet<ColumnId>;
pub type Substitution = HashMap<ColumnId, Expr>;

/// Inlining stops at this many nodes, or a chain of `x + x` would double in size at each step.
const LARGEST_INLINED: usize = 200;

pub fn null(data_type: &DataType) -> Expr {
    Expr::literal(Value::Null, data_type.clone())
}

pub fn bigint(value: i64) -> Expr {
    Expr::literal(value.into(), DataType::BigInt)
}

pub fn not(expr: Expr) -> Expr {
    Expr::predicate(Operator::Not, vec![expr])
}

pub fn is_null(expr: Expr) -> Expr {
    Expr::predicate(Operator::IsNull, vec![expr])
}

pub fn coalesce(first: Expr, second: Expr) -> Expr {
    let data_type = first.data_type.clone();
    Expr::new(Operator::Coalesce, vec![first, second], data_type)
}

pub fn and(terms: Vec<Expr>) -> Expr {
    connect(Operator::And, terms)
}

pub fn or(terms: Vec<Expr>) -> Expr {
    connect(Operator::Or, terms)
}

/// The AND or OR of any number of terms.
pub fn connect(operator: Operator, mut terms: Vec<Expr>) -> Expr {
    match terms.len() {
        0 => Expr::boolean(operator == Operator::And),
        1 => terms.remove(0),
        _ => Expr::predicate(operator, terms),
    }
}

pub fn conjuncts(expr: &Expr) -> &[Expr] {
    if expr.operator == Operator::And { &expr.arguments } else { std::slice::from_ref(expr) }
}

pub fn is_boolean(expr: &Expr, value: bool) -> bool {
    expr.as_literal() == Some(&Value::Boolean(value))
}

/// Keeps the first of each set of equal expressions.
pub fn remove_repeats(exprs: &mut Vec<Expr>) {
    if exprs.len() > 1 {
        let mut seen = HashSet::new();
        let keep = Vec::from_iter(exprs.iter().map(|expr| seen.insert(expr) || expr.is_volatile()));
        let mut keep = keep.into_iter();
        exprs.retain(|_| keep.next() == Some(true));
    }
}

/// Removes and returns the expressions that pass `test`.
pub fn take_where(exprs: &mut Vec<Expr>, test: &dyn Fn(&Expr) -> bool) -> Vec<Expr> {
    exprs.extract_if(.., |expr| test(expr)).collect()
}

pub fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.columns().any(|id| columns.contains(&id))
}

pub fn reads_only(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.columns().all(|id| columns.contains(&id))
}

/// The column, if the expression reads exactly one.
pub fn sole_column(expr: &Expr) -> Option<ColumnId> {
    let mut columns = expr.columns();
    columns.next().filter(|&first| columns.all(|id| id == first))
}

pub fn substitute(expr: &mut Expr, substitution: &Substitution) {
    match expr.as_column().and_then(|id| substitution.get(&id)) {
        Some(replacement) => *expr = replacement.clone(),
        None => expr.arguments.iter_mut().for_each(|argument| substitute(argument, substitution)),
    }
}

pub fn substituted(expr: &Expr, substitution: &Substitution) -> Expr {
    let mut copy = expr.clone();
    substitute(&mut copy, substitution);
    copy
}

/// Whether the definitions of the columns that `expr` reads can be written in their place.
pub fn can_inline(expr: &Expr, definitions: &Substitution) -> bool {
    let mut growth = 0;
    for definition in expr.columns().filter_map(|id| definitions.get(&id)) {
        growth += definition.walk().count() - 1;
        if growth > LARGEST_INLINED || definition.is_volatile() {
            return false;
        }
    }
    growth == 0 || growth + expr.walk().count() <= LARGEST_INLINED
}

pub fn can_fail(expr: &Expr) -> bool {
    expr.walk().any(|expr| match expr.operator {
        Operator::Call(function) => function.can_fail,
        Operator::Transform(ref body) => can_fail(body),
        Operator::Cast { or_null } => !or_null && !cannot_fail(&expr.arguments[0].data_type, &expr.data_type),
        _ => false,
    })
}

/// Whether nothing can tell two equal values of this type apart, as it can `0.0` and `-0.0`.
pub fn equal_means_same(data_type: &DataType) -> bool {
    !data_type.is_float() && *data_type != DataType::Interval
}

/// Whether the operator gives NULL as soon as one argument is NULL.
pub fn is_strict(operator: &Operator) -> bool {
    match operator {
        Operator::Compare(comparison) => !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct),
        Operator::Call(function) => function.strict,
        Operator::Cast { .. } | Operator::Not => true,
        _ => false,
    }
}

/// Whether the expression is sure to be NULL when all of `columns` are.
pub fn is_null_with(expr: &Expr, columns: &ColumnSet) -> bool {
    let mut arguments = expr.arguments.iter().map(|argument| is_null_with(argument, columns));
    match &expr.operator {
        Operator::Column(id) => columns.contains(id),
        Operator::And | Operator::Or | Operator::Coalesce => arguments.all(|is_null| is_null),
        // `NULL IN ?` is false when the list turns out to be empty.
        Operator::In => {
            expr.arguments[1..].iter().any(|item| !matches!(item.operator, Operator::Parameter(_)))
                && arguments.next() == Some(true)
        }
        operator => is_strict(operator) && arguments.any(|is_null| is_null),
    }
}

/// Whether the predicate cannot be true when all of `columns` are NULL.
pub fn rejects_nulls(predicate: &Expr, columns: &ColumnSet) -> bool {
    match (&predicate.operator, predicate.arguments.as_slice()) {
        (Operator::And, terms) => terms.iter().any(|term| rejects_nulls(term, columns)),
        (Operator::Or, terms) => terms.iter().all(|term| rejects_nulls(term, columns)),
        (Operator::Not, [test]) if test.operator == Operator::IsNull => is_null_with(&test.arguments[0], columns),
        _ => is_null_with(predicate, columns),
    }
}

/// `left = right`, or `left IS NOT DISTINCT FROM right`.
#[derive(Clone, Copy)]
pub struct Equality<'a> {
    pub left: &'a Expr,
    pub right: &'a Expr,
    pub nulls_match: bool,
}

impl<'a> Equality<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Operator::Compare(comparison @ (Comparison::Equal | Comparison::NotDistinct)) = expr.operator else {
            return None;
        };
        let nulls_match = comparison == Comparison::NotDistinct;
        (!expr.is_volatile()).then(|| Self { left: &expr.arguments[0], right: &expr.arguments[1], nulls_match })
    }

    /// The equality, turned so that `right` reads some of `columns` and nothing else, and `left` none of them.
    pub fn across(expr: &'a Expr, columns: &ColumnSet) -> Option<Self> {
        let equality = Self::of(expr)?;
        [equality, Self { left: equality.right, right: equality.left, ..equality }].into_iter().find(|turned| {
            reads_any(turned.right, columns) && reads_only(turned.right, columns) && !reads_any(turned.left, columns)
        })
    }
}

pub fn equate(left: Expr, right: Expr, nulls_match: bool) -> Expr {
    Expr::compare(left, if nulls_match { Comparison::NotDistinct } else { Comparison::Equal }, right)
}
