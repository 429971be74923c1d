//! Comparisons of values and of rows: `=`, `<`, BETWEEN and IN with a list.

use basalt_compute::coercion::comparison_types;
use basalt_compute::expr::{Comparison, Expr, Operator};
use basalt_compute::scalar::Argument;
use basalt_types::{DataType, Error, Result, bail, error};
use sqlparser::ast::{self, BinaryOperator, InTarget};

use super::expr::{connect, not_if, without_parentheses};
use super::location::Locate;
use super::nested::row;
use super::typing::flexible_argument;
use super::{Binder, counted};
use crate::parse::unsupported;

pub fn comparison_of(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::LessOrEqual,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::GreaterOrEqual,
        BinaryOperator::Spaceship => Comparison::NotDistinct,
        _ => return None,
    })
}

/// The items of `(a, b)`. Anything else is a row of one.
pub fn row_of(syntax: &ast::Expr) -> Vec<&ast::Expr> {
    if let ast::Expr::Tuple(items) = without_parentheses(syntax) { items.iter().collect() } else { vec![syntax] }
}

fn incomparable(left: &Argument, right: &Argument) -> Error {
    error!(TypeMismatch, "{} cannot be compared with {}. Cast one of them", left.data_type, right.data_type)
}

fn types_for(left: &Argument, right: &Argument) -> Result<(DataType, DataType)> {
    comparison_types(left, right).ok_or_else(|| incomparable(left, right))
}

/// Whether computed text would be ordered as another type, which is more often a mistake than meant.
fn reorders_text(side: &Argument, compared_as: &DataType) -> bool {
    side.data_type == DataType::Varchar && side.literal.is_none() && *compared_as != DataType::Varchar
}

impl<'a> Binder<'a> {
    pub(super) fn compare(&self, left: Expr, comparison: Comparison, right: Expr) -> Result<Expr> {
        use Comparison::*;
        let left = self.for_comparing_with(left, &right)?;
        let right = self.for_comparing_with(right, &left)?;
        let sides = (flexible_argument(&left), flexible_argument(&right));
        let (left_type, right_type) = types_for(&sides.0, &sides.1)?;
        if matches!(comparison, Less | LessOrEqual | Greater | GreaterOrEqual)
            && (reorders_text(&sides.0, &left_type) || reorders_text(&sides.1, &right_type))
        {
            return Err(incomparable(&sides.0, &sides.1));
        }
        Ok(Expr::compare(self.cast(left, &left_type)?, comparison, self.cast(right, &right_type)?))
    }

    /// Rows are equal if all their fields are, and are ordered by the first field that differs.
    pub(super) fn compare_rows(&mut self, left: Vec<Expr>, comparison: Comparison, right: Vec<Expr>) -> Result<Expr> {
        use Comparison::*;
        match (&left[..], &right[..]) {
            ([record], [_, _, ..]) if record.data_type.is_nested() => {
                return self.compare(record.clone(), comparison, row(right)?);
            }
            ([_, _, ..], [record]) if record.data_type.is_nested() => {
                return self.compare(row(left)?, comparison, record.clone());
            }
            _ => {}
        }
        if left.len() != right.len() {
            let (left, right) = (counted(left.len(), "value"), counted(right.len(), "value"));
            bail!(InvalidQuery, "The comparison has {left} on its left and {right} on its right");
        }
        let strict = match comparison {
            Less | LessOrEqual => Some(Less),
            Greater | GreaterOrEqual => Some(Greater),
            _ => None,
        };
        let fields = left.len();
        let (mut terms, mut equal_so_far) = (Vec::new(), Vec::new());
        for (index, (left, right)) in left.into_iter().zip(right).enumerate() {
            let mut term = equal_so_far.iter().map(|equal| self.copy(equal)).collect::<Result<Vec<_>>>()?;
            let earlier = strict.filter(|_| index + 1 < fields);
            if earlier.is_some() {
                let (left, right) = (self.copy(&left)?, self.copy(&right)?);
                equal_so_far.push(self.compare(left, Equal, right)?);
            }
            term.push(self.compare(left, earlier.unwrap_or(comparison), right)?);
            terms.push(connect(Operator::And, term));
        }
        Ok(connect(if matches!(comparison, Equal | NotDistinct) { Operator::And } else { Operator::Or }, terms))
    }

    pub(super) fn compare_with_copy(
        &mut self,
        left: &[Expr],
        comparison: Comparison,
        right: Vec<Expr>,
    ) -> Result<Expr> {
        let left = left.iter().map(|field| self.copy(field)).collect::<Result<_>>()?;
        self.compare_rows(left, comparison, right)
    }

    pub(super) fn comparison(
        &mut self,
        left: &'a ast::Expr,
        comparison: Comparison,
        right: &'a ast::Expr,
    ) -> Result<Expr> {
        let (left, fields) = (self.exprs(&row_of(left))?, row_of(right));
        let fields = match fields[..] {
            [ast::Expr::Subquery(query)] if left.len() > 1 => self.row_subquery(query)?,
            _ => self.exprs(&fields)?,
        };
        let has_literal = fields.iter().any(|field| field.as_literal().is_some());
        let compared = self.compare_rows(left, comparison, fields);
        if has_literal { compared.at(right) } else { compared }
    }

    /// A value or row that gives the same result each time it is copied.
    pub(super) fn repeatable_row(&mut self, syntax: &'a ast::Expr) -> Result<Vec<Expr>> {
        self.exprs(&row_of(syntax))?.into_iter().map(|field| self.repeatable(field)).collect()
    }

    pub(super) fn between(
        &mut self,
        operand: &'a ast::Expr,
        low: &'a ast::Expr,
        high: &'a ast::Expr,
        negated: bool,
    ) -> Result<Expr> {
        let operand = self.repeatable_row(operand)?;
        let mut terms = Vec::new();
        for (comparison, syntax) in [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)] {
            let bound = self.exprs(&row_of(syntax))?;
            terms.push(self.compare_with_copy(&operand, comparison, bound).at(syntax)?);
        }
        Ok(not_if(negated, connect(Operator::And, terms)))
    }

    pub(super) fn membership(&mut self, needle: &'a ast::Expr, target: &'a InTarget, negated: bool) -> Result<Expr> {
        let found = match target {
            InTarget::Subquery(query) => self.any_row(needle, Comparison::Equal, query),
            InTarget::List(items) => self.in_list(needle, items),
            InTarget::Unnest(_) => Err(unsupported("IN UNNEST")),
            InTarget::Table { .. } => Err(unsupported("IN without parentheses")),
        };
        Ok(not_if(negated, found?))
    }

    pub(super) fn in_list(&mut self, needle: &'a ast::Expr, items: &'a [ast::Expr]) -> Result<Expr> {
        if items.is_empty() {
            return self.exprs(&row_of(needle)).map(|_| Expr::boolean(false));
        }
        if row_of(needle).len() > 1 {
            return self.in_rows(needle, items);
        }
        let mut arguments = vec![self.expr(needle)?];
        let is_list = arguments[0].data_type.item().is_some();
        for item in items {
            arguments.push(match item {
                ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) if !is_list => {
                    self.progress.parameters.get(name, true).at(item)?
                }
                _ => self.expr(item)?,
            });
        }
        let depth = |expr: &Expr| std::iter::successors(expr.data_type.item(), |item| item.item()).count();
        if let [needle, list] = &arguments[..]
            && depth(list) > depth(needle)
            && needle.data_type != DataType::Null
        {
            return self.call("list_contains", vec![list.clone(), needle.clone()]);
        }
        self.type_in_list(arguments, items)
    }

    /// The needle widens until it suits every item, and then each item is cast to suit it.
    fn type_in_list(&mut self, arguments: Vec<Expr>, items: &[ast::Expr]) -> Result<Expr> {
        let mut needle = Argument { data_type: arguments[0].data_type.clone(), literal: None };
        for (item, syntax) in arguments[1..].iter().zip(items) {
            needle.data_type = types_for(&needle, &flexible_argument(item)).at(syntax)?.0;
        }
        let mut typed = Vec::with_capacity(arguments.len());
        let mut arguments = arguments.into_iter();
        typed.extend(arguments.next().map(|first| self.cast(first, &needle.data_type)).transpose()?);
        for (item, syntax) in arguments.zip(items) {
            let (_, data_type) = types_for(&needle, &flexible_argument(&item))?;
            let item = match item.operator {
                Operator::Parameter(index) if self.progress.parameters.is_list(index) && data_type.item().is_none() => {
                    self.progress.parameters.list_as(index, &data_type)
                }
                _ => self.cast(item, &data_type),
            };
            typed.push(item.at(syntax)?);
        }
        Ok(Expr::predicate(Operator::In, typed))
    }

    fn in_rows(&mut self, needle: &'a ast::Expr, items: &'a [ast::Expr]) -> Result<Expr> {
        let needle = self.repeatable_row(needle)?;
        let mut terms = Vec::new();
        for item in items {
            let row = self.exprs(&row_of(item))?;
            terms.push(self.compare_with_copy(&needle, Comparison::Equal, row).at(item)?);
        }
        Ok(connect(Operator::Or, terms))
    }
}
