//! Finds the time bound of an interval join among its conditions.
//!
//! Each comparison is read as `right time - left time`, compared with a constant. The constant may be known only
//! roughly, as a month is. The bound then takes the wider end, and the condition is still tested on each pair.

use std::ops::RangeInclusive;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Column, Join};
use basalt_plan::time_unit as unit;
use basalt_types::{DataType, Value};

use super::shape::LEFT;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;
/// Beyond any difference of two times.
const UNBOUNDED: i128 = 1 << 65;

/// How far from a row's time its partners' times may be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    pub least: i128,
    pub most: i128,
}

pub(crate) fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Reach {
    pub const ANY: Self = Self { least: -UNBOUNDED, most: UNBOUNDED };

    #[inline]
    pub fn from(self, time: i64) -> RangeInclusive<i64> {
        let (least, most) = (i128::from(time) + self.least, i128::from(time) + self.most);
        if least > i64::MAX.into() || most < i64::MIN.into() {
            return RangeInclusive::new(1, 0);
        }
        saturate(least)..=saturate(most)
    }

    /// How much later a partner may be, if there is a limit.
    pub fn ahead(self) -> Option<i128> {
        (self.most < UNBOUNDED).then_some(self.most)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    /// The time of each input.
    pub columns: [ColumnId; 2],
    /// From a left row.
    reach: Reach,
    /// The places of the residual conditions that say no more than this.
    pub implied: Vec<usize>,
}

impl Bounds {
    pub fn reach(&self, side: usize) -> Reach {
        let Reach { least, most } = self.reach;
        if side == LEFT { self.reach } else { Reach { least: -most, most: -least } }
    }

    /// Prefers times with a watermark, and then a bound in both directions.
    pub fn find(
        join: &Join,
        inputs: [&[Column]; 2],
        has_watermark: &dyn Fn(ColumnId) -> bool,
        statement: &Arc<StatementContext>,
    ) -> Option<Self> {
        let residual = join.residual.iter().enumerate().filter_map(|(place, condition)| match condition.operator {
            Operator::Compare(comparison) => {
                Some((Some(place), &condition.arguments[0], comparison, &condition.arguments[1]))
            }
            _ => None,
        });
        let keys = join.keys.iter().filter(|key| !key.nulls_match && key.left.columns().any(has_watermark));
        let mut found: Vec<Self> = Vec::new();
        for (place, left, comparison, right) in
            residual.chain(keys.map(|key| (None, &key.left, Comparison::Equal, &key.right)))
        {
            let Some((columns, reach, is_exact)) = bound(left, comparison, right, inputs, statement) else { continue };
            let known = found.iter().position(|known| known.columns == columns).unwrap_or_else(|| {
                found.push(Self { columns, reach: Reach::ANY, implied: Vec::new() });
                found.len() - 1
            });
            let known = &mut found[known];
            known.reach = Reach { least: known.reach.least.max(reach.least), most: known.reach.most.min(reach.most) };
            known.implied.extend(place.filter(|_| is_exact));
        }
        found.into_iter().max_by_key(|bounds| {
            let limits = [0, 1].into_iter().filter(|&side| bounds.reach(side).ahead().is_some());
            limits.map(|side| if has_watermark(bounds.columns[1 - side]) { 3 } else { 1 }).sum::<u32>()
        })
    }
}

/// Columns, each added or subtracted, plus something from `least` to `most`.
#[derive(Default)]
struct Sum {
    columns: Vec<(ColumnId, i128)>,
    least: i128,
    most: i128,
}

impl Sum {
    fn shift(&mut self, amount: i128, doubt: i128) {
        (self.least, self.most) = (self.least + amount - doubt, self.most + amount + doubt);
    }

    /// Adds `scale` times `expr`. Gives `None` if that is no such sum.
    fn add(&mut self, expr: &Expr, scale: i128, statement: &Arc<StatementContext>) -> Option<()> {
        if expr.columns().next().is_none() && !expr.is_volatile() {
            match evaluate_constant(expr, statement).ok()? {
                Value::Interval(interval) => {
                    let doubt = 2 * i128::from(interval.months).abs() * NANOS_PER_DAY;
                    self.shift(scale * 1000 * interval.total_micros(), doubt);
                }
                value => self.shift(scale * unit(&expr.data_type)? * value.stored_integer()?, 0),
            }
            return Some(());
        }
        match (&expr.operator, &expr.arguments[..]) {
            (Operator::Column(id), _) => self.columns.push((*id, scale * unit(&expr.data_type)?)),
            (Operator::Cast { .. }, [inner]) => {
                let (from, to) = (&inner.data_type, &expr.data_type);
                let is_zoned = [from, to].contains(&&DataType::TimestampTz) && !statement.zone.is_utc();
                if from.is_integer() != to.is_integer()
                    || is_zoned
                    || expr.operator != (Operator::Cast { or_null: false })
                {
                    return None;
                }
                if !to.is_integer() && unit(to)? > unit(from)? {
                    self.shift(0, unit(to)?);
                }
                self.add(inner, scale, statement)?;
            }
            (Operator::Call(function), [first, second]) if matches!(function.name, "+" | "-") => {
                self.add_operands(
                    expr,
                    [(first, scale), (second, if function.name == "-" { -scale } else { scale })],
                    statement,
                )?;
            }
            _ => return None,
        }
        Some(())
    }

    fn add_operands(
        &mut self,
        sum: &Expr,
        operands: [(&Expr, i128); 2],
        statement: &Arc<StatementContext>,
    ) -> Option<()> {
        let has = |wanted: DataType| operands.iter().any(|(operand, _)| operand.data_type == wanted);
        let is_plain = |(operand, _): &(&Expr, i128)| matches!(operand.as_literal(), Some(Value::Interval(interval)) if interval.months == 0 && interval.days == 0);
        if has(DataType::TimestampTz) && !statement.zone.is_utc() && !operands.iter().any(is_plain) {
            // A zone's days differ in length, and some zones have skipped one.
            self.shift(0, 2 * NANOS_PER_DAY);
        }
        if has(DataType::Date) && sum.data_type.is_integer() {
            return None;
        }
        for (operand, scale) in operands {
            let counts_days = sum.data_type == DataType::Date && operand.data_type.is_integer();
            if counts_days && (operand.columns().next().is_some() || scale.abs() != 1) {
                return None;
            }
            self.add(operand, if counts_days { scale * NANOS_PER_DAY } else { scale }, statement)?;
        }
        Some(())
    }
}

/// The two times that a comparison ties together, the reach from the left one, and whether that is all it says.
fn bound(
    left: &Expr,
    comparison: Comparison,
    right: &Expr,
    inputs: [&[Column]; 2],
    statement: &Arc<StatementContext>,
) -> Option<([ColumnId; 2], Reach, bool)> {
    let mut sum = Sum::default();
    sum.add(left, 1, statement)?;
    sum.add(right, -1, statement)?;
    let of = |side: usize| sum.columns.iter().find(|(id, _)| inputs[side].iter().any(|column| column.id == *id));
    let (&(left_time, left_scale), &(right_time, scale)) = (of(0)?, of(1)?);
    if sum.columns.len() != 2 || left_scale != -scale {
        return None;
    }
    // Now `unit * (right time - left time)` compares so with something from `least` to `most`.
    let (comparison, least, most) =
        if scale > 0 { (comparison, -sum.most, -sum.least) } else { (comparison.flip(), sum.least, sum.most) };
    let (floor, ceiling) =
        (|nanos: i128| nanos.div_euclid(scale.abs()), |nanos: i128| -(-nanos).div_euclid(scale.abs()));
    let reach = match comparison {
        Comparison::Less => Reach { most: floor(most - 1), ..Reach::ANY },
        Comparison::LessOrEqual => Reach { most: floor(most), ..Reach::ANY },
        Comparison::Greater => Reach { least: ceiling(least + 1), ..Reach::ANY },
        Comparison::GreaterOrEqual => Reach { least: ceiling(least), ..Reach::ANY },
        Comparison::Equal => Reach { least: ceiling(least), most: floor(most) },
        _ => return None,
    };
    Some(([left_time, right_time], reach, least == most))
}
