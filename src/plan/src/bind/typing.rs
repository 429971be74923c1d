//! Applies the type rules: puts casts where values of different types meet.

use basalt_compute::cast::{cast_value, cast_value_in};
use basalt_compute::coercion::{can_cast, common_type_of, natural_type};
use basalt_compute::expr::{Expr, Operator};
use basalt_compute::scalar::Argument;
use basalt_types::{DataType, Result, Value, bail, error};

use super::Binder;
use super::zone::{has_instants, parameter_in_utc};

pub fn argument(expr: &Expr) -> Argument {
    Argument { data_type: expr.data_type.clone(), literal: expr.as_literal().cloned() }
}

/// Like [`argument`], but a text parameter gives way to other types as a string literal does.
pub fn flexible_argument(expr: &Expr) -> Argument {
    match (&expr.operator, &expr.data_type) {
        (Operator::Parameter(_), DataType::Varchar) => {
            Argument { data_type: DataType::Varchar, literal: Some("".into()) }
        }
        _ => argument(expr),
    }
}

pub fn null(data_type: &DataType) -> Expr {
    Expr::literal(Value::Null, data_type.clone())
}

pub fn literal(value: Value) -> Expr {
    let data_type = natural_type(&value);
    Expr::literal(value, data_type)
}

/// "INTEGER, VARCHAR"
pub fn type_list(exprs: &[Expr]) -> String {
    Vec::from_iter(exprs.iter().map(|expr| expr.data_type.to_string())).join(", ")
}

/// Casts a literal at once, and fails if its value does not convert.
pub fn cast_now(expr: Expr, to: &DataType) -> Result<Expr> {
    check_cast(&expr.data_type, to)?;
    let folded = expr.as_literal().map(|value| cast_value(value, &expr.data_type, to)).transpose()?;
    // Only the run knows the session's time zone.
    match folded.filter(|_| !has_instants(&expr.data_type) && !has_instants(to)) {
        Some(value) => Ok(Expr::literal(value, to.clone())),
        None => Ok(parameter_in_utc(expr, to).cast(to)),
    }
}

fn check_cast(from: &DataType, to: &DataType) -> Result<()> {
    if from != to && !can_cast(from, to) {
        bail!(TypeMismatch, "{from} cannot be cast to {to}");
    }
    Ok(())
}

/// The type that holds all of `exprs`, which are the `parts` of something.
pub fn common_type<'a>(exprs: impl Iterator<Item = &'a Expr>, parts: &str) -> Result<DataType> {
    let mut arguments: Vec<_> = exprs.map(flexible_argument).collect();
    let is_bare = |argument: &Argument| match &argument.literal {
        Some(value @ (Value::Null | Value::Integer(_))) => argument.data_type == natural_type(value),
        _ => false,
    };
    // DuckDB takes them in pairs from the left, and what two integer literals make is no longer a literal.
    if let [first, second, ..] = &mut arguments[..]
        && is_bare(first)
        && is_bare(second)
    {
        (first.literal, second.literal) = (None, None);
    }
    common_type_of(&arguments).ok_or_else(|| {
        let mut types: Vec<String> = Vec::new();
        for name in arguments.iter().map(|argument| argument.data_type.to_string()) {
            if name != "NULL" && !types.contains(&name) {
                types.push(name);
            }
        }
        error!(TypeMismatch, "{parts} mix {}. Cast them to one type", types.join(" and "))
    })
}

impl Binder<'_> {
    /// Misspelt text is reported now, with its position. Any other cast fails only if a row reaches it.
    pub(super) fn cast(&self, expr: Expr, to: &DataType) -> Result<Expr> {
        check_cast(&expr.data_type, to)?;
        let fold = |value| {
            cast_value_in(&self.settings.time_zone, value, &expr.data_type, to)
                .map(|value| Expr::literal(value, to.clone()))
        };
        match expr.as_literal() {
            _ if expr.data_type == *to => Ok(expr),
            Some(text @ Value::Text(_)) if !self.in_branch => fold(text),
            Some(value) => Ok(fold(value).unwrap_or_else(|_| expr.clone().cast(to))),
            None => Ok(parameter_in_utc(expr, to).cast(to)),
        }
    }

    pub(super) fn explicit_cast(&self, expr: Expr, to: DataType, or_null: bool) -> Result<Expr> {
        if or_null && !can_cast(&expr.data_type, &to) {
            return Ok(null(&to));
        }
        let cast = if or_null { expr } else { self.cast(expr, &to)? };
        // Left as a literal, `1::INTEGER` would take the type of whatever it meets.
        let gives_way = matches!(cast.as_literal(), Some(value @ (Value::Integer(_) | Value::Text(_))) if natural_type(value) == to);
        Ok(if or_null || gives_way { Expr::new(Operator::Cast { or_null }, vec![cast], to) } else { cast })
    }

    pub(super) fn cast_each(&self, exprs: Vec<Expr>, types: &[DataType]) -> Result<Vec<Expr>> {
        exprs.into_iter().zip(types).map(|(expr, data_type)| self.cast(expr, data_type)).collect()
    }

    pub(super) fn as_condition(&self, expr: Expr) -> Result<Expr> {
        if !can_cast(&expr.data_type, &DataType::Boolean) {
            bail!(TypeMismatch, "A condition must be BOOLEAN, not {}", expr.data_type);
        }
        self.cast(expr, &DataType::Boolean)
    }

    pub(super) fn coalesce(&self, arguments: Vec<Expr>) -> Result<Expr> {
        let data_type = common_type(arguments.iter(), "The arguments of coalesce")?;
        let types = vec![data_type.clone(); arguments.len()];
        Ok(Expr::new(Operator::Coalesce, self.cast_each(arguments, &types)?, data_type))
    }

    /// `arguments` are `[when, then, …, else]`, with BOOLEAN conditions.
    pub(super) fn choose(&self, arguments: Vec<Expr>) -> Result<Expr> {
        let is_result = |index: usize| index % 2 == 1 || index + 1 == arguments.len();
        let results = arguments.last().into_iter().chain(arguments.iter().skip(1).step_by(2));
        let data_type = common_type(results, "The branches")?;
        let types: Vec<_> = (0..arguments.len())
            .map(|index| if is_result(index) { data_type.clone() } else { DataType::Boolean })
            .collect();
        Ok(Expr::new(Operator::Case, self.cast_each(arguments, &types)?, data_type))
    }
}
