//! `range()` and `generate_series()`, over integers and over times.

use basalt_compute::calendar::MICROS_PER_DAY;
use basalt_compute::expr::{Comparison, Expr, Operator};
use basalt_types::{DataType, Result, Value, bail, error};
use sqlparser::ast::FunctionArg;

use super::expr::{connect, not_if};
use super::frame::Clause;
use super::function::plain_arguments;
use super::location::Locate;
use super::scope::Scope;
use super::typing::{cast_now, literal};
use super::{Binder, refuse};
use crate::logical::{Column, Node, Plan};

/// Every month has this day, so a series that starts on or before it never has to move a day back.
const LAST_COMMON_DAY: i128 = 28;

fn integer(value: i128) -> Expr {
    Expr::literal(Value::Integer(value), DataType::BigInt)
}

impl<'a> Binder<'a> {
    pub(super) fn series(&mut self, name: &str, arguments: &'a [FunctionArg]) -> Result<Plan> {
        use DataType::{BigInt, Date, Interval, Timestamp, TimestampTz};
        let written = plain_arguments(arguments)?;
        let place = "the arguments of a table function";
        self.enter(Scope::default(), Clause::Plain(place));
        let given = self.exprs(&written)?;
        let mut pending = self.leave().pending;
        if given.iter().any(|bound| bound.columns().next().is_some()) {
            refuse(&[(
                given.iter().any(|bound| bound.data_type == Interval),
                "In a series of times, a column or subquery",
            )])?;
            let plan = self.unnest_alone(&mut |binder| {
                binder.frame().pending.append(&mut pending);
                binder.call(name, given.clone())
            })?;
            let item = plan.columns().iter().rev().nth(1).map(Column::to_expr);
            return self.project(plan, Vec::from_iter(item), &[name.to_owned()]);
        }
        let is_time = given.iter().any(|bound| matches!(bound.data_type, Date | Timestamp | Interval));
        let time = if given.iter().any(|bound| bound.data_type == TimestampTz) { TimestampTz } else { Timestamp };
        let types = if is_time { [time.clone(), time, Interval] } else { [BigInt, BigInt, BigInt] };
        let mut bounds = Vec::new();
        for ((bound, syntax), data_type) in given.into_iter().zip(&written).zip(types.iter().cycle()) {
            if bound.as_literal().is_some() && bound.data_type.is_numeric() && !bound.data_type.is_integer() {
                return Err(error!(TypeMismatch, "{name} takes integers, not {}", bound.data_type)).at(*syntax);
            }
            bounds.push(cast_now(bound, data_type).at(*syntax)?);
        }
        let inclusive = name != "range";
        let bounds = match &bounds[..] {
            [start, stop, step] if is_time => return self.times(name, start, stop, step, inclusive),
            _ if is_time => bail!(TypeMismatch, "Over times, {name} takes (start, stop, interval)"),
            [_, _, step] if *step == integer(0) => bail!(InvalidArgument, "The step of {name} cannot be 0"),
            [start, stop, step] => [start.clone(), stop.clone(), step.clone()],
            [start, stop] => [start.clone(), stop.clone(), integer(1)],
            [stop] => [integer(0), stop.clone(), integer(1)],
            _ => bail!(TypeMismatch, "{name} takes (stop), (start, stop) or (start, stop, step)"),
        };
        Ok(self.integers(name, bounds, inclusive)?.0)
    }

    fn integers(&mut self, name: &str, [start, stop, step]: [Expr; 3], inclusive: bool) -> Result<(Plan, Expr)> {
        let column = self.new_column(name, DataType::BigInt)?;
        let node = Node::Range { column: column.id, start, stop, step, inclusive };
        Ok((Plan::new(node, Vec::new()), column.to_expr()))
    }

    /// `start + n * step` for each whole `n` that stays within `stop`.
    fn times(&mut self, name: &str, start: &Expr, stop: &Expr, step: &Expr, inclusive: bool) -> Result<Plan> {
        let shortest = self.shortest_step(name, start, step)?;
        let last = self.call("//", vec![self.micros_between(start, stop)?, shortest.clone()])?;
        // Changes of the clocks can make room for more days than their usual length allows.
        let last =
            if start.data_type == DataType::TimestampTz { self.call("+", vec![last, integer(2)])? } else { last };
        let (plan, n) = self.integers("step", [integer(0), last, integer(1)], true)?;
        let time = self.call("+", vec![start.clone(), self.call("*", vec![step.clone(), n])?])?;
        let ahead = self.call("*", vec![self.micros_between(&time, stop)?, self.call("sign", vec![shortest])?])?;
        let within = if inclusive { Comparison::GreaterOrEqual } else { Comparison::Greater };
        let plan = plan.then(Node::Filter(vec![self.compare(ahead, within, integer(0))?]));
        self.project(plan, vec![time], &[name.to_owned()])
    }

    fn micros_between(&self, from: &Expr, to: &Expr) -> Result<Expr> {
        self.call("-", vec![self.call("epoch_us", vec![to.clone()])?, self.call("epoch_us", vec![from.clone()])?])
    }

    /// The least length of a step in microseconds, which bounds their number. The step may be a parameter, so this is
    /// an expression. It fails where adding the step `n` times would differ from adding `n` times the step.
    fn shortest_step(&self, name: &str, start: &Expr, step: &Expr) -> Result<Expr> {
        let of = |function: &str, argument: &Expr| self.call(function, vec![argument.clone()]);
        let with_zero = |expr: &Expr, comparison| self.compare(expr.clone(), comparison, integer(0));
        let fail = |message: String| of("error", &literal(message.into()));
        let months = self.call("+", vec![self.call("*", vec![of("year", step)?, integer(12)])?, of("month", step)?])?;
        let rest = of("epoch_us", &self.call("-", vec![step.clone(), of("to_months", &months)?])?)?;
        let is_early = self.compare(of("day", start)?, Comparison::LessOrEqual, integer(LAST_COMMON_DAY))?;
        let is_ambiguous = vec![with_zero(&rest, Comparison::NotEqual)?, not_if(true, is_early)];
        let shortest = self.choose(vec![
            connect(
                Operator::And,
                vec![with_zero(&months, Comparison::NotEqual)?, connect(Operator::Or, is_ambiguous)],
            ),
            fail(format!(
                "With months in its step, {name} takes no smaller unit and no start after day {LAST_COMMON_DAY}"
            ))?,
            with_zero(&months, Comparison::NotEqual)?,
            self.call("*", vec![months, integer(LAST_COMMON_DAY * i128::from(MICROS_PER_DAY))])?,
            with_zero(&rest, Comparison::Equal)?,
            fail(format!("The step of {name} cannot be 0"))?,
            rest,
        ]);
        cast_now(shortest?, &DataType::BigInt)
    }
}
