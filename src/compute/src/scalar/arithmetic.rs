//! The arithmetic operators and the types of their results.

use basalt_types::{DataType, Ints, MAX_DECIMAL_PRECISION, Result, Vector, error};

use super::function::scalar;
use super::overloads::{Resolve, takes, uniform};
use super::{Argument, Call, ScalarFunction, Signature, date_arithmetic, division};
use crate::cast::in_precision_of;
use crate::coercion::{common_type_of, decimal, whole_digits, with_scale};
use crate::kernels::arithmetic::{ExactOperator, exact};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("a + b", resolve_add, |call| calculate(call, ExactOperator::Add))
        .named("+")
        .or(&["add", "date_add"])
        .fallible()
        .about("Adds numbers, days to a date, or an interval to a date, timestamp or interval.", "1.5 + 2"),
    scalar("a - b", resolve_subtract, |call| calculate(call, ExactOperator::Subtract))
        .named("-")
        .or(&["subtract"])
        .fallible()
        .about(
            "Subtracts or negates. Two dates give days; two timestamps give an interval.",
            "DATE '2024-03-01' - DATE '2024-02-01'",
        ),
    scalar("a * b", resolve_multiply, |call| calculate(call, ExactOperator::Multiply))
        .named("*")
        .or(&["multiply"])
        .fallible()
        .about("Multiplies numbers, or an interval by a number.", "1.5 * 0.25"),
    scalar("a / b", resolve_divide, divide)
        .named("/")
        .fallible()
        .about("Divides in floating point, or an interval by a number.", "7 / 2"),
    scalar("a // b", resolve_quotient, division::quotient)
        .named("//")
        .or(&["divide"])
        .fallible()
        .about("Divides integers, rounding toward zero. Other numbers divide as with `/`.", "7 // 2"),
    scalar("a % b", resolve_remainder, division::remainder)
        .named("%")
        .or(&["mod"])
        .fallible()
        .about("The remainder, with the sign of `a`.", "-7 % 2"),
];

/// The numeric type in which the arguments meet.
pub(super) fn common_number(given: &[Argument]) -> Option<DataType> {
    if given.iter().any(|argument| argument.data_type == DataType::Boolean) {
        return None;
    }
    match common_type_of(given)? {
        DataType::Null => Some(DataType::BigInt),
        // Signed and unsigned, neither of which holds the other.
        mixed @ (DataType::SmallInt | DataType::Integer) if given.iter().all(|side| side.data_type != mixed) => {
            Some(DataType::BigInt)
        }
        common => common.is_numeric().then_some(common),
    }
}

/// Resolves a binary operator on numbers. `decimals` gets the operands' types if they meet as decimals.
fn on_numbers(given: &[Argument], decimals: fn([DataType; 2]) -> Signature) -> Option<Signature> {
    let [left, right] = given else { return None };
    Some(match common_number(given)? {
        common @ DataType::Decimal { .. } => decimals(
            [left, right].map(|side| if side.data_type.is_exact() { &side.data_type } else { &common }.clone()),
        ),
        common => uniform(common, 2),
    })
}

/// Brings both sides to one scale, with `carry` more digits in the result.
fn aligned([left, right]: [DataType; 2], carry: u8) -> Signature {
    let scale = left.scale().max(right.scale());
    let result = decimal(whole_digits(&left).max(whole_digits(&right)) + carry, scale);
    Signature { arguments: vec![with_scale(&left, scale), with_scale(&right, scale)], result }
}

fn decimal_product(sides: [DataType; 2]) -> Signature {
    /// As in DuckDB, a product of decimals that fit 64 bits stays within them.
    const SHORT_PRECISION: u8 = 18;
    let scale = sides[0].scale() + sides[1].scale();
    if scale > MAX_DECIMAL_PRECISION {
        return uniform(DataType::Double, 2);
    }
    let [left, right] = sides.each_ref().map(|side| whole_digits(side) + side.scale());
    let is_short = left.max(right) <= SHORT_PRECISION && scale < SHORT_PRECISION;
    let precision = (left + right).min(if is_short { SHORT_PRECISION } else { MAX_DECIMAL_PRECISION });
    Signature { arguments: sides.into(), result: DataType::Decimal { precision, scale } }
}

fn resolve_sum(given: &[Argument]) -> Option<Signature> {
    match given {
        [only] if only.data_type == DataType::Interval => Some(uniform(DataType::Interval, 1)),
        [_] => Some(uniform(common_number(given)?, 1)),
        _ => on_numbers(given, |sides| aligned(sides, 1)),
    }
}

fn resolve_add(given: &[Argument]) -> Option<Signature> {
    const TEMPORAL: Resolve = takes!(
        Timestamp, Interval => Timestamp; Interval, Timestamp => Timestamp; Interval, Interval => Interval;
        Date, BigInt => Date; BigInt, Date => Date;
        TimestampTz, Interval => TimestampTz; Interval, TimestampTz => TimestampTz;
        Time, Interval => Time; Interval, Time => Time; Date, Time => Timestamp; Time, Date => Timestamp
    );
    resolve_sum(given).or_else(|| TEMPORAL(given))
}

fn resolve_subtract(given: &[Argument]) -> Option<Signature> {
    const TEMPORAL: Resolve = takes!(
        Timestamp, Timestamp => Interval; Timestamp, Interval => Timestamp; Interval, Interval => Interval;
        Date, Date => BigInt; Date, BigInt => Date;
        TimestampTz, TimestampTz => Interval; TimestampTz, Interval => TimestampTz; Time, Interval => Time
    );
    resolve_sum(given).or_else(|| TEMPORAL(given))
}

fn resolve_multiply(given: &[Argument]) -> Option<Signature> {
    const TEMPORAL: Resolve = takes!(
        Interval, BigInt => Interval; BigInt, Interval => Interval;
        Interval, Double => Interval; Double, Interval => Interval
    );
    on_numbers(given, decimal_product).or_else(|| TEMPORAL(given))
}

fn resolve_divide(given: &[Argument]) -> Option<Signature> {
    const INEXACT: Resolve = takes!(Double, Double => Double; Interval, Double => Interval);
    resolve_quotient(given).filter(|signature| signature.result == DataType::Float).or_else(|| INEXACT(given))
}

fn resolve_quotient(given: &[Argument]) -> Option<Signature> {
    on_numbers(given, |_| uniform(DataType::Double, 2))
}

fn resolve_remainder(given: &[Argument]) -> Option<Signature> {
    on_numbers(given, |sides| {
        let digits = whole_digits(&sides[0]).max(whole_digits(&sides[1])) + sides[0].scale().max(sides[1].scale());
        if digits > MAX_DECIMAL_PRECISION { uniform(DataType::Double, 2) } else { aligned(sides, 0) }
    })
}

fn calculate(call: &Call, operator: ExactOperator) -> Result<Vector> {
    let Signature { arguments: types, result } = call.signature;
    match (call.arguments, operator) {
        ([only], ExactOperator::Add) => Ok(only.clone()),
        _ if *result == DataType::Interval
            || types.iter().any(|side| matches!(side, DataType::Interval | DataType::Time)) =>
        {
            date_arithmetic::calculate(call, operator)
        }
        ([only], _) if result.is_float() => Ok(Vec::from_iter(only.floats().iter().map(|value| -value)).into()),
        ([only], _) => exact(operator, &Ints::repeat(0, call.rows).into(), only, result).map_err(|_| {
            error!(Overflow, "overflow in negation: the result does not fit {result}. Cast to a wider type")
        }),
        _ if !result.is_float() => exact(operator, &call.arguments[0], &call.arguments[1], result),
        (_, ExactOperator::Add) => Ok(combine_floats(call, |left, right| left + right)),
        (_, ExactOperator::Subtract) => Ok(combine_floats(call, |left, right| left - right)),
        (_, ExactOperator::Multiply) => Ok(combine_floats(call, |left, right| left * right)),
    }
}

fn divide(call: &Call) -> Result<Vector> {
    match call.signature.result {
        DataType::Interval => date_arithmetic::divide(call),
        _ => Ok(combine_floats(call, |left, right| left / right)),
    }
}

#[inline(never)]
pub(super) fn combine_floats(call: &Call, operation: impl Fn(f64, f64) -> f64) -> Vector {
    let pairs = call.arguments[0].floats().iter().zip(call.arguments[1].floats().iter());
    in_precision_of(pairs.map(|(&left, &right)| operation(left, right)).collect(), &call.signature.result)
}
