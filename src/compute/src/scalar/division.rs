//! Integer division. SIMD has none, so a constant divisor becomes a multiplication where the bounds allow it.

use basalt_types::{Data, Error, Ints, Result, Vector, error, vector::Code, with_codes};

use super::Call;
use super::arithmetic::combine_floats;

/// Below this, `(n + 0.5) * (1 / d)` in doubles is off by less than `0.5 / d`, so its whole part is exactly `n / d`.
const RECIPROCAL_LIMIT: u64 = 1 << 50;

/// Divides by a positive number, rounding down.
pub fn floor_divide(ints: &Ints, divisor: i64) -> Ints {
    let (min, max) = (ints.min().div_euclid(divisor), ints.max().div_euclid(divisor));
    if min == max {
        return Ints::repeat(min, ints.len());
    }
    if divisor == 1 {
        return ints.clone();
    }
    // Units of time are rich in factors of two. Shifting those out first brings more values into the fast range.
    let twos = divisor.trailing_zeros();
    let rest = ints.min().rem_euclid(divisor);
    if ints.span().checked_add(rest as u64).is_none_or(|reach| reach >> twos >= RECIPROCAL_LIMIT) {
        return Ints::from_codes(Vec::from_iter(ints.values().iter().map(|value| value.div_euclid(divisor))), min, max);
    }
    let (lift, reciprocal) = (ints.base().wrapping_sub(ints.min()).wrapping_add(rest), 1.0 / (divisor >> twos) as f64);
    with_codes!(ints.codes(), |codes| match max.abs_diff(min) <= u32::MAX.into() {
        true => Ints::from_codes(divide_codes::<_, u32>(codes, lift, twos, reciprocal, 0), min, max),
        false => Ints::from_codes(divide_codes::<_, i64>(codes, lift, twos, reciprocal, min), min, max),
    })
}

#[inline(never)]
fn divide_codes<In: Code, Out: Code>(codes: &[In], lift: i64, twos: u32, reciprocal: f64, addend: i64) -> Vec<Out> {
    // From 2⁵² on, a double's low bits are an integer. That converts both ways, which SIMD128 cannot for 64 bits.
    const OFFSET: f64 = (1u64 << 52) as f64;
    let addend = addend.wrapping_sub(OFFSET.to_bits() as i64);
    let divide = |code: &In| {
        let value = f64::from_bits((code.widen().wrapping_add(lift) as u64 >> twos) | OFFSET.to_bits());
        // Adding the offset rounds to the nearest integer; taking off a half first makes that the one below.
        let quotient = (value - (OFFSET - 0.5)) * reciprocal - 0.5 + 1.5 * OFFSET;
        Out::from_low_bits((quotient.to_bits() as i64).wrapping_add(addend).wrapping_sub(1 << 51))
    };
    codes.iter().map(divide).collect()
}

/// What [`floor_divide`] leaves: from zero up to the divisor.
pub(super) fn floor_remainder(ints: &Ints, divisor: i64) -> Ints {
    let Ok(narrow) = u32::try_from(divisor) else {
        return Ints::from_values(&Vec::from_iter(ints.values().iter().map(|value| value.rem_euclid(divisor))));
    };
    // The remainder fits 32 bits, so the low 32 bits of value and quotient decide it.
    let (values, quotients) = (ints.offsets_from(0), floor_divide(ints, divisor).offsets_from(0));
    let rests =
        values.iter().zip(quotients.iter()).map(|(value, whole)| value.wrapping_sub(whole.wrapping_mul(narrow)));
    Ints::from_codes(Vec::from_iter(rests), 0, divisor - 1).tighten()
}

pub(super) fn division_by_zero() -> Error {
    error!(DivisionByZero, "division by zero. Divide by nullif(divisor, 0) to get NULL instead")
}

pub(super) fn quotient(call: &Call) -> Result<Vector> {
    if !call.signature.result.is_float() {
        return divide_exact(call, floor_divide, i64::checked_div, i128::checked_div);
    }
    if call.arguments[1].floats().contains(&0.0) {
        return Err(division_by_zero());
    }
    Ok(combine_floats(call, |left, right| left / right))
}

pub(super) fn remainder(call: &Call) -> Result<Vector> {
    if call.signature.result.is_float() {
        return Ok(combine_floats(call, |left, right| left % right));
    }
    divide_exact(call, floor_remainder, i64::checked_rem, |left, right| (right != 0).then(|| left.wrapping_rem(right)))
}

/// Tries the three forms of one operation, fastest first.
#[inline(always)]
fn divide_exact(
    call: &Call,
    by_constant: fn(&Ints, i64) -> Ints,
    narrow: fn(i64, i64) -> Option<i64>,
    wide: fn(i128, i128) -> Option<i128>,
) -> Result<Vector> {
    let (left, right, result) = (&call.arguments[0], &call.arguments[1], &call.signature.result);
    let (least, greatest) = result.integer_range().expect("the operands are exact");
    if let (Data::Ints(left), Data::Ints(right)) = (left.data(), right.data()) {
        if right.span() == 0 && right.min() > 0 && left.min() >= 0 {
            return Ok(by_constant(left, right.min()).into());
        }
        let (left, right) = (left.values(), right.values());
        let values: Option<Vec<_>> = left.iter().zip(right.iter()).map(|(&left, &right)| narrow(left, right)).collect();
        if let Some(ints) = values.map(|values| Ints::from_values(&values)).filter(|ints| greatest >= ints.max().into())
        {
            return Ok(ints.into());
        }
    }
    let (left, right) = (left.wides(), right.wides());
    let values = left.iter().zip(right.iter()).map(|(&left, &right)| {
        wide(left, right).filter(|value| (least..=greatest).contains(value)).ok_or_else(|| match right {
            0 => division_by_zero(),
            _ => error!(Overflow, "overflow in division ({left} // {right}): the result does not fit {result}"),
        })
    });
    Ok(Vector::from_wides(values.collect::<Result<_>>()?))
}
