//! Rounding. Integers and decimals stay exact, and keep their precision.

use basalt_types::{DataType, MAX_DECIMAL_PRECISION, Result, Value, Vector, error, power_of_ten};

use super::arithmetic::common_number;
use super::function::scalar;
use super::overloads::{converts, uniform};
use super::{Argument, Call, ScalarFunction, Signature};
use crate::cast::{Rounding, divide, in_precision_of, round_half_away};
use crate::kernels::arithmetic::{ExactOperator, exact};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("round(x[, digits])", to_digits, |call| round(call, Rounding::Nearest))
        .fallible()
        .about("Rounds halves away from zero. Negative digits round before the point.", "round(2.345, 2)"),
    scalar("round_even(x[, digits])", to_digits, |call| round(call, Rounding::NearestEven))
        .or(&["roundbankers"])
        .fallible()
        .about("Rounds halves to the even neighbour.", "round_even(2.345, 2)"),
    scalar("trunc(x[, digits])", to_digits, |call| round(call, Rounding::TowardZero))
        .or(&["truncate"])
        .about("Rounds toward zero.", "trunc(-2.7)"),
    scalar("floor(x)", to_whole, |call| round(call, Rounding::Down)).about("Rounds down.", "floor(-2.1)"),
    scalar("ceil(x)", to_whole, |call| round(call, Rounding::Up)).or(&["ceiling"]).about("Rounds up.", "ceil(2.1)"),
];

fn to_digits(given: &[Argument]) -> Option<Signature> {
    let digits = match given {
        [_] => Some(0),
        [_, digits] if converts(digits, &DataType::BigInt) => digits.literal.as_ref().and_then(Value::stored_integer),
        _ => return None,
    };
    let (number, result) = match (common_number(&given[..1])?, digits) {
        (number @ DataType::Decimal { precision, scale }, Some(digits)) => {
            (number, DataType::Decimal { precision, scale: digits.clamp(0, scale.into()) as u8 })
        }
        // A decimal's scale cannot change from row to row.
        (DataType::Decimal { .. }, None) => (DataType::Double, DataType::Double),
        (number, _) => (number.clone(), number),
    };
    Some(Signature { arguments: [number, DataType::BigInt][..given.len()].to_vec(), result })
}

fn to_whole(given: &[Argument]) -> Option<Signature> {
    let signature = to_digits(given).filter(|_| given.len() == 1)?;
    Some(if signature.result.is_integer() { uniform(DataType::Double, 1) } else { signature })
}

fn round(call: &Call, rounding: Rounding) -> Result<Vector> {
    call.with_constant(&[1], &|call| {
        let digits = call.arguments.get(1).map_or(0, |digits| digits.ints().get(0).clamp(-400, 400));
        let result = &call.signature.result;
        if result.is_float() {
            return Ok(in_precision_of(round_floats(call.arguments[0].floats(), digits as i32, rounding), result));
        }
        round_exact(call, digits, rounding).map_err(|_| error!(Overflow, "the rounded number does not fit {result}"))
    })
}

fn round_exact(call: &Call, digits: i64, rounding: Rounding) -> Result<Vector> {
    let dropped = (i64::from(call.signature.arguments[0].scale()) - digits).max(0);
    if dropped > MAX_DECIMAL_PRECISION.into() {
        return Ok(Vector::from_wides(vec![0; call.rows]));
    }
    let rounded = divide(&call.arguments[0], power_of_ten(dropped as u8), rounding);
    if digits >= 0 {
        return Ok(rounded);
    }
    let unit = Vector::from_wides(vec![power_of_ten(-digits as u8)]).repeat_row(0, call.rows);
    exact(ExactOperator::Multiply, &rounded, &unit, &call.signature.result)
}

fn round_floats(values: &[f64], digits: i32, rounding: Rounding) -> Vec<f64> {
    let unit = 10f64.powf(digits.abs().into());
    let scaled = |value: f64| if digits < 0 { value / unit } else { value * unit };
    let mut rounded = Vec::from_iter(values.iter().map(|&value| scaled(value)));
    match rounding {
        Rounding::Nearest => each(&mut rounded, round_half_away),
        Rounding::NearestEven => each(&mut rounded, f64::round_ties_even),
        Rounding::TowardZero => each(&mut rounded, f64::trunc),
        Rounding::Down => each(&mut rounded, f64::floor),
        Rounding::Up => each(&mut rounded, f64::ceil),
    }
    if digits != 0 {
        for (rounded, &value) in rounded.iter_mut().zip(values) {
            let back = if digits < 0 { *rounded * unit } else { *rounded / unit };
            let if_out_of_range = if digits < 0 && value.is_finite() { 0.0 } else { value };
            *rounded = if back.is_finite() { back } else { if_out_of_range };
        }
    }
    rounded
}

#[inline(never)]
fn each(values: &mut [f64], change: impl Fn(f64) -> f64) {
    values.iter_mut().for_each(|value| *value = change(*value));
}
