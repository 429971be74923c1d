//! Expressions, comparisons and sort keys.
//!
//! Here NaN equals itself and is the greatest number. There it is unordered, so every use of a float's order says so.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_types::{DataType, Value};

use super::sql::LONGEST_STATEMENT;
use super::values::{cast, is_shared, literal, placeholder};
use super::{Sql, sql};
use crate::logical::{JoinKey, SortKey};

/// Trino compiles a CASE into one Java method, whose size is limited.
const MOST_BRANCHES: usize = 250;

/// The columns that expressions can read, and the run whose parameters, clock and zone they use.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub columns: &'a [(ColumnId, Sql)],
    pub statement: &'a Arc<StatementContext>,
}

/// One key of an ORDER BY.
#[derive(Clone)]
pub struct Ordered {
    pub value: Sql,
    pub descending: bool,
    pub nulls_first: bool,
}

pub fn order_by(keys: &[Ordered]) -> Sql {
    let key = |key: &Ordered| {
        let forms = ["$0 NULLS LAST", "$0 NULLS FIRST", "$0 DESC NULLS LAST", "$0 DESC NULLS FIRST"];
        sql!(forms[2 * usize::from(key.descending) + usize::from(key.nulls_first)], key.value)
    };
    Sql::clause(" ORDER BY ", ", ", keys.iter().map(key).collect())
}

impl Scope<'_> {
    /// The value of an expression that reads no column. It is computed here, whatever its functions are.
    pub fn constant(&self, expr: &Expr) -> Option<Value> {
        if expr.columns().next().is_some() || expr.is_volatile() {
            None
        } else {
            evaluate_constant(expr, self.statement).ok()
        }
    }

    pub fn integer(&self, expr: &Expr) -> Option<i128> {
        self.constant(expr)?.stored_integer()
    }

    pub fn text(&self, expr: &Expr) -> Option<String> {
        if let Value::Text(text) = self.constant(expr)? { Some(text.to_string()) } else { None }
    }

    pub fn exprs(&self, exprs: &[Expr]) -> Option<Vec<Sql>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// For an expression that is compared or calculated with.
    pub fn operand(&self, expr: &Expr) -> Option<Sql> {
        self.expr(expr).filter(|_| is_shared(&expr.data_type))
    }

    pub fn expr(&self, expr: &Expr) -> Option<Sql> {
        let Expr { operator, arguments, data_type } = expr;
        if expr.columns().next().is_none() {
            return literal(&self.constant(expr)?, data_type);
        }
        let joined = |separator| Some(sql!("($0)", Sql::clause("", separator, self.exprs(arguments)?)));
        let translated = match operator {
            Operator::Column(id) => self.columns.iter().find(|(known, _)| known == id)?.1.clone(),
            Operator::And => joined(" AND ")?,
            Operator::Or => joined(" OR ")?,
            Operator::Not => sql!("(NOT $0)", self.expr(&arguments[0])?),
            Operator::IsNull => sql!("($0 IS NULL)", self.expr(&arguments[0])?),
            _ if !is_shared(data_type) && !matches!(operator, Operator::Call(_)) => return None,
            Operator::Compare(comparison) => self.compare(&arguments[0], *comparison, &arguments[1])?,
            Operator::In => self.is_in(&arguments[0], &arguments[1..])?,
            Operator::Case if arguments.len() < 2 * MOST_BRANCHES => {
                let branch = |parts: &[Sql]| match parts {
                    [when, then] => sql!("WHEN $0 THEN $1", when, then),
                    _ => sql!("ELSE $0", parts[0]),
                };
                sql!("CASE $0 END", Sql::clause("", " ", self.exprs(arguments)?.chunks(2).map(branch).collect()))
            }
            Operator::Coalesce if arguments.len() > 1 => sql!("coalesce($0)", Sql::list(self.exprs(arguments)?)),
            Operator::Cast { or_null: false } => self.cast(&arguments[0], data_type)?,
            Operator::Call(function) => self.call(function, arguments, data_type)?,
            _ => return None,
        };
        Some(translated).filter(|translated| translated.size < LONGEST_STATEMENT / 2)
    }

    /// A float that is known not to be NaN or NULL.
    fn is_number(&self, expr: &Expr) -> bool {
        matches!(self.constant(expr), Some(Value::Double(number)) if !number.is_nan())
    }

    fn compare(&self, left: &Expr, comparison: Comparison, right: &Expr) -> Option<Sql> {
        use Comparison::*;
        let is_float = left.data_type.is_float();
        let may_be_nan = |side| is_float && !self.is_number(side);
        let form = match comparison {
            Greater | GreaterOrEqual if is_float => return self.compare(right, comparison.flip(), left),
            Distinct => "($0 IS DISTINCT FROM $1)",
            NotDistinct => "($0 IS NOT DISTINCT FROM $1)",
            Equal if may_be_nan(left) && may_be_nan(right) => "IF(is_nan($0) AND is_nan($1), true, $0 = $1)",
            NotEqual if may_be_nan(left) && may_be_nan(right) => "IF(is_nan($0) AND is_nan($1), false, $0 <> $1)",
            Less if may_be_nan(right) => "IF(is_nan($1), NOT is_nan($0), $0 < $1)",
            LessOrEqual if may_be_nan(right) => "IF(is_nan($1) AND $0 IS NOT NULL, true, $0 <= $1)",
            Equal => "($0 = $1)",
            NotEqual => "($0 <> $1)",
            Less => "($0 < $1)",
            LessOrEqual => "($0 <= $1)",
            Greater => "($0 > $1)",
            GreaterOrEqual => "($0 >= $1)",
        };
        Some(sql!(form, self.operand(left)?, self.operand(right)?))
    }

    fn is_in(&self, value: &Expr, candidates: &[Expr]) -> Option<Sql> {
        let mut items = Vec::new();
        for candidate in candidates {
            let listed = match self.constant(candidate) {
                Some(Value::List(values)) => values.to_vec(),
                Some(value) => vec![value],
                None => {
                    items.push(self.operand(candidate).filter(|_| !value.data_type.is_float())?);
                    continue;
                }
            };
            for item in listed {
                let is_nan = matches!(item, Value::Double(number) if number.is_nan());
                items.push(literal(&item, &candidate.data_type).filter(|_| !is_nan)?);
            }
        }
        let value = self.operand(value).filter(|_| !items.is_empty())?;
        Some(sql!("($0 IN ($1))", value, Sql::list(items)))
    }

    /// Trino reads text by other rules, prints floats and times otherwise, and rounds a float's halves otherwise.
    fn cast(&self, value: &Expr, to: &DataType) -> Option<Sql> {
        use DataType::*;
        let (from, given) = (&value.data_type, self.operand(value)?);
        match (from, to) {
            (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) => self.cast_time(given, from, to),
            (Null, _) | (Float, Double) | (Boolean | Uuid, Varchar) => cast(&given, to),
            (Date, Varchar) => Some(sql!(
                "IF(year($0) NOT BETWEEN 1 AND 9999, fail('the cluster writes only the years 1 to 9999 as text'), CAST($0 AS varchar))",
                given
            )),
            _ if *to == Varchar && from.is_integer() => cast(&given, to),
            _ if (from.is_exact() || *from == Boolean) && (to.is_numeric() || *to == Boolean) => cast(&given, to),
            _ => None,
        }
    }

    /// Trino joins by hashing only on `=`, so NULL and NaN are turned into values that equal themselves.
    pub fn join_key(&self, JoinKey { left, right, nulls_match, .. }: &JoinKey) -> Option<Sql> {
        let (mut sides, mut data_type) = ([self.operand(left)?, self.operand(right)?], &left.data_type);
        if data_type.is_float() {
            (sides, data_type) = (sides.map(|side| sql!("to_ieee754_64($0 + 0e0)", side)), &DataType::Blob);
        }
        Some(match nulls_match {
            true => sql!(
                "($0 IS NULL) = ($1 IS NULL) AND coalesce($0, $2) = coalesce($1, $2)",
                sides[0],
                sides[1],
                placeholder(data_type)?
            ),
            false => sql!("$0 = $1", sides[0], sides[1]),
        })
    }

    pub fn order(&self, keys: &[SortKey]) -> Option<Vec<Ordered>> {
        let mut order = Vec::new();
        // A number by itself would be read as a column's position.
        for SortKey { expr, descending, nulls_first } in keys.iter().filter(|key| self.constant(&key.expr).is_none()) {
            let (value, descending, nulls_first) = (self.operand(expr)?, *descending, *nulls_first);
            let mut push = |value| order.push(Ordered { value, descending, nulls_first });
            if expr.data_type.is_float() {
                push(sql!("is_nan($0)", value));
                push(sql!("($0 + 0e0)", value));
            } else {
                push(value);
            }
        }
        Some(order)
    }
}
