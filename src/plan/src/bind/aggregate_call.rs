//! One call of an aggregate, brought into the few forms that the executor knows.

use basalt_compute::aggregate::AggregateFunction::{self, *};
use basalt_compute::expr::{Expr, Operator};
use basalt_types::{DataType, Result, bail};
use sqlparser::ast;

use super::expr::{connect, not_if};
use super::function::{WrittenCall, no_signature_of, unknown_function};
use super::location::Locate;
use super::ordering::Direction;
use super::typing::null;
use super::{Binder, refuse};
use crate::logical::{AggregateCall, SortKey};

/// Also knows the standard's names, which are used with WITHIN GROUP.
pub fn find_aggregate(name: &str) -> Option<AggregateFunction> {
    match name {
        "percentile_cont" => Some(QuantileCont),
        "percentile_disc" => Some(QuantileDisc),
        _ => AggregateFunction::find(name),
    }
}

pub fn has_value(expr: &Expr) -> Expr {
    not_if(true, Expr::predicate(Operator::IsNull, vec![expr.clone()]))
}

/// `value` where the condition is true, and NULL elsewhere.
fn only_if(condition: Expr, value: Expr) -> Expr {
    let data_type = value.data_type.clone();
    Expr::new(Operator::Case, vec![condition, value, null(&data_type)], data_type)
}

impl AggregateCall {
    /// Leaves out the rows for which `condition` is not true.
    pub(super) fn restrict(&mut self, condition: Expr) {
        if self.function.keeps_nulls() {
            self.filter = Some(connect(Operator::And, self.filter.take().into_iter().chain([condition]).collect()));
        } else if self.arguments.is_empty() {
            self.arguments.push(only_if(condition, Expr::boolean(true)));
        } else {
            self.arguments[0] = only_if(condition, self.arguments[0].clone());
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn sort_keys(&mut self, keys: &'a [ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let mut bound = Vec::new();
        for ast::OrderByExpr { expr, options, with_fill } in keys {
            refuse(&[(with_fill.is_some(), "WITH FILL")]).at(expr)?;
            let Direction { descending, nulls_first } = Direction::new(options).at(expr)?;
            bound.push(SortKey { expr: self.expr(expr)?, descending, nulls_first });
        }
        Ok(bound)
    }

    /// An aggregate or a window function. A quantile with a list of fractions is a list of quantiles.
    pub(super) fn call_on_rows(&mut self, written: &WrittenCall<'a>) -> Result<Expr> {
        let is_quantile = matches!(find_aggregate(&written.name), Some(QuantileCont | QuantileDisc));
        let (Some((ast::Expr::Array(fractions), values)), true) = (written.arguments.split_last(), is_quantile) else {
            return match written.over {
                Some(over) => self.window_call(written, over),
                None => self.aggregate(written),
            };
        };
        let mut quantiles = Vec::new();
        for fraction in &fractions.elem {
            let (name, arguments) = (written.name.clone(), [values, &[fraction]].concat());
            quantiles.push(self.call_on_rows(&WrittenCall { name, arguments, ..*written })?);
        }
        let Some(has_rows) = quantiles.first().map(has_value) else {
            bail!(InvalidArgument, "The list of fractions of a quantile cannot be empty")
        };
        Ok(only_if(has_rows, self.call("list_value", quantiles)?))
    }

    pub(super) fn aggregate_call(&mut self, written: &WrittenCall<'a>) -> Result<AggregateCall> {
        let name = written.name.as_str();
        let function = match find_aggregate(name) {
            Some(function) => function,
            None if basalt_compute::scalar::find(name).is_some() => {
                bail!(InvalidQuery, "{name} is neither an aggregate nor a window function")
            }
            None => return Err(unknown_function(name)),
        };
        if written.ignores_nulls.is_some() {
            bail!(
                InvalidQuery,
                "IGNORE NULLS and RESPECT NULLS are for lag, lead and first, last and nth value, with OVER"
            );
        }
        let (mut arguments, mut order) = (self.exprs(&written.arguments)?, self.sort_keys(written.order)?);
        if written.within_group && matches!(function, QuantileCont | QuantileDisc | Mode) {
            arguments = self.ordered_set_arguments(arguments, &order)?;
        }
        let signature = function.resolve(&Vec::from_iter(arguments.iter().map(|argument| argument.data_type.clone())));
        let signature = signature.ok_or_else(|| no_signature_of(name, &arguments, function.declaration().usage))?;
        if written.distinct && function.minds_order() && order.iter().any(|key| !arguments.contains(&key.expr)) {
            bail!(InvalidQuery, "With DISTINCT, an aggregate can only be ordered by its argument");
        }
        let mut call = AggregateCall::new(function, self.cast_each(arguments, &signature.arguments)?, signature.result);
        if function.takes_constant()
            && call.arguments[1..].iter().any(|constant| constant.columns().next().is_some() || constant.is_volatile())
        {
            bail!(InvalidQuery, "The second argument of {name} must be a constant");
        }
        let skips_null_values = match function {
            ArgExtreme { greatest, keeps_nulls } => {
                let key = self.repeatable(call.arguments.remove(1))?;
                call.function = First;
                call.restrict(has_value(&self.copy(&key)?));
                order.insert(0, SortKey { expr: key, descending: greatest, nulls_first: false });
                !keeps_nulls
            }
            NotNull { last } => {
                call.function = if last { Last } else { First };
                true
            }
            AnyValue if !order.is_empty() => {
                call.function = First;
                true
            }
            _ => false,
        };
        if skips_null_values {
            call.arguments[0] = self.repeatable(call.arguments[0].clone())?;
            call.restrict(has_value(&self.copy(&call.arguments[0])?));
        }
        call.distinct = written.distinct && call.function.counts_repeats();
        call.order = if call.function.minds_order() { order } else { Vec::new() };
        if let Some(filter) = written.filter {
            call.restrict(self.condition(filter)?);
        }
        Ok(call)
    }

    /// `percentile_cont(f) WITHIN GROUP (ORDER BY x DESC)` is `quantile_cont(x, -f)`.
    fn ordered_set_arguments(&mut self, mut arguments: Vec<Expr>, order: &[SortKey]) -> Result<Vec<Expr>> {
        let [key] = order else { bail!(InvalidQuery, "WITHIN GROUP takes exactly one ORDER BY key here") };
        if key.descending
            && let Some(fraction) = arguments.pop()
        {
            arguments.push(self.call("-", vec![self.cast(fraction, &DataType::Double)?])?);
        }
        arguments.insert(0, self.copy(&key.expr)?);
        Ok(arguments)
    }
}
