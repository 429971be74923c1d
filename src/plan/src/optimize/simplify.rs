//! Folds constants and brings expressions into the simple forms that later passes and the scans look for.

use std::collections::HashSet;
use std::sync::Arc;

use basalt_compute::cast::cannot_fail;
use basalt_compute::expr::{Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::{StatementContext, Volatility};
use basalt_types::{DataType, Interval, Result, Value, power_of_ten};

use super::Context;
use super::exprs::{and, conjuncts, connect, is_boolean, is_strict, not, null, or, remove_repeats};
use crate::bind::has_instants;
use crate::logical::Plan;

pub fn simplify(mut plan: Plan, context: &mut Context) -> Result<Plan> {
    plan.visit_mut(&mut |plan| {
        for expr in plan.node.exprs_mut() {
            *expr = simplified(std::mem::replace(expr, Expr::boolean(true)), &context.constants);
        }
    });
    Ok(plan)
}

pub fn simplified(mut expr: Expr, constants: &Arc<StatementContext>) -> Expr {
    expr.arguments = expr.arguments.into_iter().map(|argument| simplified(argument, constants)).collect();
    // An expression that fails is left for the run, which may never reach it.
    if is_foldable(&expr)
        && let Ok(value) = evaluate_constant(&expr, constants)
    {
        return Expr::literal(value, expr.data_type);
    }
    match expr.operator {
        _ if is_strict(&expr.operator) && expr.arguments.iter().any(is_null_literal) => null(&expr.data_type),
        Operator::And | Operator::Or => connective(expr.operator, expr.arguments),
        Operator::Not => negation(expr.arguments.remove(0)),
        Operator::Compare(comparison) => compare(expr.arguments.remove(0), comparison, expr.arguments.remove(0)),
        Operator::In if expr.arguments.len() == 2 && expr.arguments[1].as_literal().is_some() => {
            compare(expr.arguments.remove(0), Comparison::Equal, expr.arguments.remove(0))
        }
        Operator::Case => case(expr),
        Operator::Coalesce => coalesce(expr),
        _ => expr,
    }
}

/// Splits predicates into terms that must all be true. Where only truth counts, NULL is as good as false.
pub fn conditions(predicates: Vec<Expr>) -> Vec<Expr> {
    fn null_as_false(expr: Expr) -> Expr {
        match expr.operator {
            Operator::And | Operator::Or => {
                connective(expr.operator, expr.arguments.into_iter().map(null_as_false).collect())
            }
            Operator::Literal(Value::Null) => Expr::boolean(false),
            _ => expr,
        }
    }
    match null_as_false(and(predicates)) {
        all if is_boolean(&all, true) => Vec::new(),
        Expr { operator: Operator::And, arguments, .. } => arguments,
        only => vec![only],
    }
}

fn is_null_literal(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

fn is_foldable(expr: &Expr) -> bool {
    match expr.operator {
        Operator::Column(_) | Operator::Literal(_) | Operator::Parameter(_) | Operator::Transform(_) => false,
        // Only the run knows the session's time zone.
        _ if expr.arguments.iter().chain([expr]).any(|expr| has_instants(&expr.data_type)) => false,
        Operator::Call(function) if function.volatility != Volatility::Never => false,
        _ => expr.arguments.iter().all(|argument| argument.as_literal().is_some()),
    }
}

fn connective(operator: Operator, arguments: Vec<Expr>) -> Expr {
    let decisive = operator == Operator::Or;
    let mut terms = Vec::new();
    for argument in arguments {
        match argument {
            _ if is_boolean(&argument, decisive) => return argument,
            _ if is_boolean(&argument, !decisive) => {}
            _ if argument.operator == operator => terms.extend(argument.arguments),
            _ => terms.push(argument),
        }
    }
    remove_repeats(&mut terms);
    if decisive && terms.len() > 1 { factor(terms) } else { connect(operator, terms) }
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`, which frees `a` to be a join's key or a scan's filter.
fn factor(alternatives: Vec<Expr>) -> Expr {
    let mut common = Vec::from_iter(conjuncts(&alternatives[0]).iter().filter(|term| !term.is_volatile()));
    for alternative in &alternatives[1..] {
        let terms: HashSet<&Expr> = conjuncts(alternative).iter().collect();
        common.retain(|term| terms.contains(term));
    }
    if common.is_empty() {
        return as_in_list(&alternatives).unwrap_or_else(|| or(alternatives));
    }
    let factored: HashSet<&Expr> = common.iter().copied().collect();
    let rest =
        |alternative| and(conjuncts(alternative).iter().filter(|term| !factored.contains(term)).cloned().collect());
    let remainder = connective(Operator::Or, alternatives.iter().map(rest).collect());
    connective(Operator::And, common.into_iter().cloned().chain([remainder]).collect())
}

/// `x = 1 OR x = 2 OR x = 3` is `x IN (1, 2, 3)`.
fn as_in_list(alternatives: &[Expr]) -> Option<Expr> {
    let subject = alternatives[0].arguments.first().filter(|subject| !subject.is_volatile())?;
    let mut arguments = vec![subject.clone()];
    for alternative in alternatives {
        let (tested, items) = alternative.arguments.split_first()?;
        let is_membership = matches!(alternative.operator, Operator::Compare(Comparison::Equal) | Operator::In);
        if !is_membership || tested != subject || items.iter().any(|item| item.as_literal().is_none()) {
            return None;
        }
        arguments.extend_from_slice(items);
    }
    Some(Expr::predicate(Operator::In, arguments))
}

fn negation(mut expr: Expr) -> Expr {
    match expr.operator {
        Operator::Not => expr.arguments.remove(0),
        Operator::Literal(Value::Null) => expr,
        Operator::Compare(comparison) => Expr::predicate(Operator::Compare(comparison.negate()), expr.arguments),
        Operator::And => connective(Operator::Or, expr.arguments.into_iter().map(negation).collect()),
        Operator::Or => connective(Operator::And, expr.arguments.into_iter().map(negation).collect()),
        _ => not(expr),
    }
}

fn compare(left: Expr, comparison: Comparison, right: Expr) -> Expr {
    if left.columns().next().is_none() && right.columns().next().is_some() {
        return compare(right, comparison.flip(), left);
    }
    let (left, right) = (without_widening(left), without_widening(right));
    on_uncast_value(&left, comparison, &right).unwrap_or_else(|| Expr::compare(left, comparison, right))
}

/// For a cast that only multiplies the stored integer, that factor.
fn cast_factor(expr: &Expr) -> Option<i128> {
    let (Operator::Cast { .. }, [source]) = (&expr.operator, expr.arguments.as_slice()) else { return None };
    match (&source.data_type, &expr.data_type) {
        (DataType::Date, DataType::Timestamp) => Some(Interval::MICROS_PER_DAY.into()),
        (from, to) if from.is_exact() && to.is_exact() && cannot_fail(from, to) => {
            to.scale().checked_sub(from.scale()).map(power_of_ten)
        }
        _ => None,
    }
}

/// Exact numbers of one scale compare as they are.
fn without_widening(mut expr: Expr) -> Expr {
    if cast_factor(&expr) == Some(1) { without_widening(expr.arguments.remove(0)) } else { expr }
}

/// `CAST(whole AS DECIMAL) < 2.5` is `whole <= 2`, which runs on the column as it is stored.
fn on_uncast_value(left: &Expr, comparison: Comparison, right: &Expr) -> Option<Expr> {
    let factor = cast_factor(left)?;
    // The ends of the 64-bit range are left alone, as they may stand for infinite timestamps.
    let bound = right.as_literal()?.stored_integer().filter(|bound| bound.unsigned_abs() < i64::MAX as u128)?;
    let comparison = match comparison {
        _ if bound % factor == 0 => comparison,
        Comparison::Less | Comparison::LessOrEqual => Comparison::LessOrEqual,
        Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
        _ => return None,
    };
    let (source, floor) = (&left.arguments[0], bound.div_euclid(factor));
    let (min, max) = source.data_type.integer_range()?;
    let literal = || Expr::literal(Value::from_stored_integer(floor, &source.data_type), source.data_type.clone());
    (min..=max).contains(&floor).then(|| compare(source.clone(), comparison, literal()))
}

fn case(expr: Expr) -> Expr {
    let mut kept = Vec::new();
    let mut arguments = expr.arguments.into_iter();
    while let Some(when) = arguments.next() {
        match arguments.next() {
            None => kept.push(when),
            Some(then) if is_boolean(&when, true) => {
                kept.push(then);
                break;
            }
            Some(_) if when.as_literal().is_some() => {}
            Some(then) => kept.extend([when, then]),
        }
    }
    if kept.len() == 1 { kept.remove(0).cast(&expr.data_type) } else { Expr { arguments: kept, ..expr } }
}

fn coalesce(mut expr: Expr) -> Expr {
    expr.arguments.retain(|argument| !is_null_literal(argument));
    if let Some(last) = expr.arguments.iter().position(|argument| argument.as_literal().is_some()) {
        expr.arguments.truncate(last + 1);
    }
    match expr.arguments.len() {
        0 => null(&expr.data_type),
        1 => expr.arguments.remove(0).cast(&expr.data_type),
        _ => expr,
    }
}
