//! Integer division. SIMD has none, so a constant divisor becomes a multiplication where the bounds allow it.

use basalt_types::{Data, Error, Ints, Result, Vector, error, vector::Code, with_codes};

use super::Call;
use super::arithmetic::combine_floats;

/// Divides numbers below 2³¹ by multiplying with a reciprocal that is rounded up, which is exact in that range.
#[derive(Clone, Copy)]
struct Reciprocal {
    factor: u32,
    shift: u32,
}

impl Reciprocal {
    const LIMIT: u64 = 1 << 31;

    fn new(divisor: u64) -> Option<Self> {
        let shift = 31 + divisor.next_power_of_two().ilog2();
        (divisor <= Self::LIMIT).then(|| Self { factor: (1u64 << shift).div_ceil(divisor) as u32, shift })
    }

    #[inline(always)]
    fn divide(self, value: u32) -> u32 {
        ((u64::from(value) * u64::from(self.factor)) >> self.shift) as u32
    }
}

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
    let in_range = ints.span().checked_add(rest as u64).is_some_and(|reach| reach >> twos < Reciprocal::LIMIT);
    match Reciprocal::new(divisor as u64 >> twos).filter(|_| in_range) {
        Some(reciprocal) => {
            let lift = ints.base().wrapping_sub(ints.min()).wrapping_add(rest);
            Ints::from_codes(with_codes!(ints.codes(), |codes| divide_codes(codes, lift, twos, reciprocal)), min, max)
        }
        None => Ints::from_codes(Vec::from_iter(ints.values().iter().map(|value| value.div_euclid(divisor))), min, max),
    }
}

#[inline(never)]
fn divide_codes<C: Code>(codes: &[C], lift: i64, twos: u32, reciprocal: Reciprocal) -> Vec<u32> {
    codes.iter().map(|code| reciprocal.divide((code.widen().wrapping_add(lift) as u64 >> twos) as u32)).collect()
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
