//! Aggregates and window functions.

use basalt_compute::aggregate::{AggregateFunction, Statistic};
use basalt_compute::expr::{Expr, Operator};
use basalt_compute::window::{Bound, Exclude, Frame, Units, WindowFunction};
use basalt_types::{DataType, Interval, Value};

use super::expr::{Ordered, Scope, order_by};
use super::values::{cast, is_shared, placeholder};
use super::{Sql, sql};
use crate::logical::{AggregateCall, PositionalCall, SortKey, Window, WindowCall, Windowed};

impl Scope<'_> {
    /// `over` is the clause of a window function, where Trino takes neither DISTINCT nor FILTER.
    pub fn aggregate(&self, call: &AggregateCall, over: Option<&Sql>) -> Option<Sql> {
        use AggregateFunction::*;
        let AggregateCall { function, arguments, distinct, order, filter, .. } = call;
        let suffix = match (over, filter) {
            (Some(over), None) if !distinct => over.clone(),
            (Some(_), _) => return None,
            (None, Some(filter)) => sql!(" FILTER (WHERE $0)", self.expr(filter)?),
            (None, None) => sql!(""),
        };
        let Some(argument) = arguments.first() else { return Some(sql!("count(*)$0", suffix)) };
        let (mut value, data_type) = (self.expr(argument)?, &argument.data_type);
        if matches!(function, First | Last) {
            // Within a frame, rows that tie come in the window's order.
            let key = self.rank(order, *function == Last).filter(|_| over.is_none())?;
            return Some(sql!(if key.1 { "max_by($0, $1)$2" } else { "min_by($0, $1)$2" }, value, key.0, suffix));
        }
        if !is_shared(data_type) && (*distinct || !matches!(function, Count | AnyValue)) {
            return None;
        }
        value = match (function, data_type) {
            // Trino's sums of integers have 64 bits.
            (Sum | Avg, DataType::BigInt) => sql!("CAST($0 AS decimal(19, 0))", value),
            (Sum | Avg | CountIf, DataType::Boolean) => sql!("CAST($0 AS integer)", value),
            _ => value,
        };
        let form = match function {
            Count => "count($0)$1",
            Sum | CountIf if call.data_type == DataType::HugeInt => "CAST(sum($0)$1 AS decimal(38, 0))",
            Sum => "sum($0)$1",
            // Trino's own mean of decimals is rounded to their scale.
            Avg if call.data_type == DataType::Double => "(CAST(sum($0)$1 AS double) / count($0)$1)",
            Max if data_type.is_float() => "IF(bool_or(is_nan($0))$1, nan(), max($0)$1)",
            Min => "min($0)$1",
            Max => "max($0)$1",
            AnyValue => "arbitrary($0)$1",
            BoolAnd => "bool_and($0)$1",
            BoolOr => "bool_or($0)$1",
            ApproxCountDistinct => "approx_distinct($0)$1",
            Statistic(self::Statistic::VarSamp) => "var_samp($0)$1",
            Statistic(self::Statistic::VarPop) => "var_pop($0)$1",
            Statistic(self::Statistic::StddevSamp) => "stddev_samp($0)$1",
            Statistic(self::Statistic::StddevPop) => "stddev_pop($0)$1",
            _ => return None,
        };
        let result = sql!(form, if *distinct { sql!("DISTINCT $0", value) } else { value }, suffix);
        if *function == Max && *data_type == DataType::Float { cast(&result, data_type) } else { Some(result) }
    }

    /// A value that is never NULL and orders rows as `keys` do, and whether the wanted end has its greatest.
    fn rank(&self, keys: &[SortKey], wants_last: bool) -> Option<(Sql, bool)> {
        let Some(first) = keys.first() else { return Some((sql!("0"), false)) };
        let mut fields = Vec::new();
        for SortKey { expr, descending, nulls_first } in keys {
            let (value, zero) =
                (self.operand(expr).filter(|_| *descending == first.descending)?, placeholder(&expr.data_type)?);
            let of_null = Sql::number(if nulls_first == descending { 2 } else { -1 });
            let form = match expr.data_type.is_float() {
                true => "IF($0 IS NULL, $1, IF(is_nan($0), 1, 0)), IF(NOT is_nan($0), $0 + $2, $2)",
                false => "IF($0 IS NULL, $1, 0), coalesce($0, $2)",
            };
            fields.push(sql!(form, value, of_null, zero));
        }
        Some((sql!("ROW($0)", Sql::list(fields)), wants_last != first.descending))
    }

    pub fn over(&self, partition: &[Expr], order: &[Ordered], frame: Sql) -> Option<Sql> {
        let partition = partition.iter().map(|key| self.operand(key)).collect::<Option<_>>()?;
        Some(sql!(" OVER ($0$1$2)", Sql::clause("PARTITION BY ", ", ", partition), order_by(order), frame))
    }

    pub fn window_call(&self, window: &Window, WindowCall { function, frame }: &WindowCall) -> Option<Sql> {
        use WindowFunction::*;
        let mut order = self.order(&window.order)?;
        if let Some(key) = &frame.key {
            let [Ordered { value, .. }] = &mut order[..] else { return None };
            *value = self.operand(key).filter(|_| key.data_type.is_exact() || key.data_type == DataType::Timestamp)?;
        }
        let framed = || self.over(&window.partition, &order, self.frame(frame, &order)?);
        let PositionalCall { function, arguments, ignores_nulls, .. } = match function {
            Windowed::Aggregate(call) => return self.aggregate(call, Some(&framed()?)),
            Windowed::Positional(call) => call,
        };
        let is_at_least = |at: usize, least| {
            arguments.get(at).is_none_or(|count| self.integer(count).is_some_and(|count| count >= least))
        };
        let over = match function {
            FirstValue | LastValue | NthValue if is_at_least(1, 1) => framed()?,
            Lag | Lead if is_at_least(1, i128::from(*ignores_nulls)) && !order.is_empty() => {
                self.over(&window.partition, &order, sql!(""))?
            }
            RowNumber | Rank | DenseRank | PercentRank | CumeDist | Ntile if is_at_least(0, 1) => {
                self.over(&window.partition, &order, sql!(""))?
            }
            _ => return None,
        };
        let (name, nulls) =
            (sql!(function.declaration().name()), sql!(if *ignores_nulls { " IGNORE NULLS" } else { "" }));
        Some(sql!("$0($1)$2$3", name, Sql::list(self.exprs(arguments)?), nulls, over))
    }

    fn frame(&self, Frame { units, bounds, exclude, .. }: &Frame<Expr>, order: &[Ordered]) -> Option<Sql> {
        let edge = |bound: &Bound<Expr>, unbounded| match bound {
            Bound::Unbounded => Some(sql!(unbounded)),
            Bound::CurrentRow => Some(sql!("CURRENT ROW")),
            Bound::Preceding(edge) => Some(sql!("$0 PRECEDING", self.distance(edge, *units)?)),
            Bound::Following(edge) => Some(sql!("$0 FOLLOWING", self.distance(edge, *units)?)),
        };
        let form = match units {
            _ if *exclude != Exclude::Nothing => return None,
            Units::Rows => " ROWS BETWEEN $0 AND $1",
            _ if order.is_empty() => return None,
            Units::Range => " RANGE BETWEEN $0 AND $1",
            Units::Groups => " GROUPS BETWEEN $0 AND $1",
        };
        Some(sql!(form, edge(&bounds[0], "UNBOUNDED PRECEDING")?, edge(&bounds[1], "UNBOUNDED FOLLOWING")?))
    }

    /// Under RANGE, the plan has the key plus or minus the distance.
    fn distance(&self, edge: &Expr, units: Units) -> Option<Sql> {
        let distance = match &edge.operator {
            _ if units != Units::Range => edge,
            Operator::Cast { .. } => return self.distance(&edge.arguments[0], units),
            Operator::Call(function) if matches!(function.name, "+" | "-") => edge.arguments.get(1)?,
            _ => return None,
        };
        match self.constant(distance)? {
            Value::Interval(length @ Interval { months: 0, .. })
                if length.total_micros() >= 0 && length.micros % 1000 == 0 =>
            {
                Some(sql!("INTERVAL '0.001' SECOND * $0", Sql::number(length.total_micros() / 1000)))
            }
            value => self.expr(distance).filter(|_| value.stored_integer().is_some_and(|stored| stored >= 0)),
        }
    }
}
