//! The values in FILL, each checked against its aggregate.

use basalt_compute::cast::{cannot_fail, cast_value};
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_compute::text::excerpt;
use basalt_types::{DataType, Result, Value, bail, error};
use sqlparser::ast;

use super::expr::without_parentheses;
use super::frame::Clause;
use super::function::WrittenCall;
use super::location::Locate;
use super::time::is_time;
use super::typing::null;
use super::{Binder, counted};
use crate::logical::Filler;

/// For the aggregates of the select list, in their order.
pub struct Fillers {
    listed: Vec<Choice>,
    /// For those that only HAVING or ORDER BY have.
    others_keep_previous: bool,
}

enum Choice {
    Constant(Expr),
    /// Of the aggregate at this position.
    Previous(usize),
    Linear,
}

impl Fillers {
    /// `aggregates` pairs each filled column with the one that has its real values.
    pub fn of(self, aggregates: Vec<(ColumnId, Expr)>) -> Vec<((ColumnId, Expr), Filler)> {
        let filler = |index: usize| match self.listed.get(index) {
            Some(Choice::Constant(value)) => Filler::Constant(value.clone()),
            Some(Choice::Previous(source)) => Filler::Previous(aggregates[*source].1.clone()),
            Some(Choice::Linear) => Filler::Linear,
            None if self.others_keep_previous => Filler::Previous(aggregates[index].1.clone()),
            None => Filler::Constant(null(&aggregates[index].1.data_type)),
        };
        aggregates.iter().cloned().zip((0..).map(filler)).collect()
    }
}

fn is_word(syntax: &ast::Expr, wanted: &str) -> bool {
    matches!(without_parentheses(syntax), ast::Expr::Identifier(word) if word.value.eq_ignore_ascii_case(wanted))
}

impl<'a> Binder<'a> {
    /// To be called straight after the select list is bound. `None` if nothing is to be filled.
    pub(super) fn fillers(&mut self, written: &[&'a ast::Expr]) -> Result<Option<Fillers>> {
        let types = Vec::from_iter(self.frame().aggregates.iter().map(|(_, call)| call.data_type.clone()));
        match (written, written.iter().find(|syntax| is_word(syntax, "NONE"))) {
            ([], _) | ([_], Some(_)) => return Ok(None),
            (_, Some(none)) => {
                return Err(error!(InvalidQuery, "FILL(NONE) cannot be combined with other fill values")).at(*none);
            }
            ([first, _, ..], _) if written.len() != types.len() => {
                let fault = if written.len() < types.len() { "not enough" } else { "too many" };
                let (has, needs) = (counted(written.len(), "value"), counted(types.len(), "aggregate"));
                let error = error!(
                    InvalidQuery,
                    "{fault} fill values: FILL has {has} for {needs}. Give one for each aggregate, or one for all"
                );
                return Err(error).at(*written.get(types.len()).unwrap_or(first));
            }
            _ => {}
        }
        let mut listed = Vec::new();
        for (index, syntax) in (0..types.len()).zip(written.iter().cycle()) {
            listed.push(self.choice(without_parentheses(syntax), index, &types).at(without_parentheses(syntax))?);
        }
        Ok(Some(Fillers { listed, others_keep_previous: matches!(written, [only] if is_word(only, "PREV")) }))
    }

    fn choice(&mut self, syntax: &'a ast::Expr, index: usize, types: &[DataType]) -> Result<Choice> {
        let wanted = &types[index];
        if is_word(syntax, "PREV") {
            return Ok(Choice::Previous(index));
        }
        if is_word(syntax, "LINEAR") {
            if !wanted.is_numeric() && !is_time(wanted) {
                bail!(TypeMismatch, "Unsupported interpolation type: {wanted}. Fill it with PREV or NULL");
            }
            return Ok(Choice::Linear);
        }
        if let ast::Expr::Function(function) = syntax
            && let WrittenCall { name, arguments, .. } = WrittenCall::new(function)?
            && name == "prev"
        {
            let source = self.aggregate_named(&arguments)?;
            if types[source] != *wanted {
                bail!(TypeMismatch, "invalid fill value, cannot cast {} to {wanted}", types[source]);
            }
            return Ok(Choice::Previous(source));
        }
        self.frame().clause = Clause::Plain("FILL");
        let value = self.expr(syntax)?;
        if value.columns().next().is_some() || value.is_volatile() {
            bail!(InvalidQuery, "fill value must be a constant expression, or NONE, NULL, PREV or LINEAR");
        }
        self.widened(value, wanted).map(Choice::Constant)
    }

    fn aggregate_named(&mut self, arguments: &[&ast::Expr]) -> Result<usize> {
        let frame = self.frame();
        let aliased =
            frame.aliases.iter().rfind(|(alias, _)| matches!(arguments, [name] if is_word(name, &alias.text)));
        let found =
            aliased.and_then(|(_, expr)| frame.aggregates.iter().position(|(id, _)| expr.as_column() == Some(*id)));
        found.ok_or_else(|| error!(InvalidQuery, "PREV(…) takes the alias of an aggregate in the select list"))
    }

    /// The value as `wanted`, if that loses nothing.
    fn widened(&self, value: Expr, wanted: &DataType) -> Result<Expr> {
        let given = value.data_type.clone();
        let is_bare = matches!(value.operator, Operator::Literal(_) | Operator::Parameter(_));
        let fits = || value.as_literal().is_none_or(|literal| cast_value(literal, &given, wanted).is_ok());
        let widens = match &given {
            DataType::Null => true,
            DataType::Varchar if let Some(Value::Text(text)) = value.as_literal() => {
                let error = |_| error!(TypeMismatch, "invalid fill value: '{}' is no {wanted}", excerpt(text));
                return self.cast(value.clone(), wanted).map_err(error);
            }
            DataType::Varchar if is_bare => !wanted.is_numeric(),
            _ if given.is_integer() => wanted.is_numeric() && (cannot_fail(&given, wanted) || (is_bare && fits())),
            DataType::Decimal { scale, .. } => {
                wanted.is_float() || (matches!(wanted, DataType::Decimal { .. }) && *scale <= wanted.scale() && fits())
            }
            DataType::Float | DataType::Double => *wanted == DataType::Double || (wanted.is_float() && is_bare),
            DataType::Date | DataType::Timestamp if wanted.is_timestamp() => true,
            _ => given == *wanted,
        };
        if !widens {
            // To whoever writes it, 1.0 is a floating-point number.
            let is_fraction =
                is_bare && matches!(given, DataType::Decimal { .. }) && !matches!(wanted, DataType::Decimal { .. });
            let given = if is_fraction { DataType::Double } else { given };
            bail!(TypeMismatch, "invalid fill value, cannot cast {given} to {wanted}");
        }
        self.cast(value, wanted)
    }
}
