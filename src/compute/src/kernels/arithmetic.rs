//! Exact addition, subtraction and multiplication.
//!
//! The operands' bounds give the result's. If those fit the result type, no row can overflow and none is checked; if
//! they also span less than 32 bits, the work is done modulo 2³² in four lanes, whatever the values' magnitude. Only
//! otherwise does it fall back to checked 128-bit numbers.

use basalt_types::{Data, DataType, Ints, Result, Vector, error, vector::Code, with_codes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExactOperator {
    Add,
    Subtract,
    Multiply,
}

impl ExactOperator {
    fn checked(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            // Checking a 128-bit product is several times slower than taking it.
            Self::Multiply if i64::try_from(left).is_ok() && i64::try_from(right).is_ok() => {
                Some(left.wrapping_mul(right))
            }
            Self::Multiply => left.checked_mul(right),
        }
    }
}

/// Works on the stored integers, whatever their scale and validity.
pub fn exact(operator: ExactOperator, left: &Vector, right: &Vector, result: &DataType) -> Result<Vector> {
    let (least, greatest) = result.integer_range().expect("exact arithmetic gives a type stored as integers");
    if let (Data::Ints(left), Data::Ints(right)) = (left.data(), right.data()) {
        let attempt = |left: &Ints, right: &Ints| {
            let (min, max) = result_bounds(operator, left, right)?;
            (least <= min.into() && greatest >= max.into()).then(|| unchecked(operator, left, right, min, max))
        };
        if let Some(ints) = attempt(left, right).or_else(|| attempt(&left.tighten(), &right.tighten())) {
            return Ok(ints.into());
        }
    }
    let (left, right) = (left.wides(), right.wides());
    let values = left.iter().zip(right.iter()).map(|(&left, &right)| {
        let value = operator.checked(left, right).filter(|value| (least..=greatest).contains(value));
        value.ok_or_else(|| overflow(operator, left, right, result))
    });
    Ok(Vector::from_wides(values.collect::<Result<_>>()?))
}

fn overflow(operator: ExactOperator, left: i128, right: i128, result: &DataType) -> basalt_types::Error {
    let (name, sign) = match operator {
        ExactOperator::Add => ("addition", '+'),
        ExactOperator::Subtract => ("subtraction", '-'),
        ExactOperator::Multiply => ("multiplication", '*'),
    };
    let operands = if result.is_integer() { format!(" ({left} {sign} {right})") } else { String::new() };
    let fix = if result.is_exact() { ". Cast an operand to a wider type, or to DOUBLE" } else { "" };
    error!(Overflow, "overflow in {name}{operands}: the result does not fit {result}{fix}")
}

fn result_bounds(operator: ExactOperator, left: &Ints, right: &Ints) -> Option<(i64, i64)> {
    let mut bounds = (i64::MAX, i64::MIN);
    for left in [left.min(), left.max()] {
        for right in [right.min(), right.max()] {
            let corner = i64::try_from(operator.checked(left.into(), right.into())?).ok()?;
            bounds = (bounds.0.min(corner), bounds.1.max(corner));
        }
    }
    Some(bounds)
}

/// Every result lies from `min` to `max`.
fn unchecked(operator: ExactOperator, left: &Ints, right: &Ints, min: i64, max: i64) -> Ints {
    use ExactOperator::*;
    let narrow = max.abs_diff(min) <= u32::MAX.into();
    let linear = |ints: &Ints, factor: i64, addend: i64| match factor {
        _ if min == max => Ints::repeat(min, ints.len()),
        1 if ints.min().checked_add(addend) == Some(min) => ints.shift(addend),
        _ if narrow => scale::<u32>(ints, factor, addend, min, max),
        _ => scale::<i64>(ints, factor, addend, min, max),
    };
    match (operator, left.span(), right.span()) {
        (Add, _, 0) => linear(left, 1, right.min()),
        (Add, 0, _) => linear(right, 1, left.min()),
        (Subtract, _, 0) => linear(left, 1, right.min().wrapping_neg()),
        (Subtract, 0, _) => linear(right, -1, left.min()),
        (Multiply, _, 0) => linear(left, right.min(), 0),
        (Multiply, 0, _) => linear(right, left.min(), 0),
        _ if narrow => {
            let (a, b) = (left.offsets_from(left.min()), right.offsets_from(right.min()));
            let (a_base, b_base, origin) = (left.min() as u32, right.min() as u32, min as u32);
            // A sum's minimum is that of the bases; a difference's is one span of `right` below that of the bases.
            let lift = right.span() as u32;
            let codes = match operator {
                Add => combine(&a, &b, u32::wrapping_add),
                Subtract => combine(&a, &b, |a, b| a.wrapping_sub(b).wrapping_add(lift)),
                Multiply => combine(&a, &b, |a, b| {
                    a.wrapping_add(a_base).wrapping_mul(b.wrapping_add(b_base)).wrapping_sub(origin)
                }),
            };
            Ints::from_codes(codes, min, max)
        }
        (Multiply, ..) if [left, right].iter().all(|ints| ints.min() >= 0 && ints.max() <= u32::MAX.into()) => {
            let (a, b) = (left.offsets_from(left.min()), right.offsets_from(right.min()));
            let (a_base, b_base) = (left.min() as u32, right.min() as u32);
            Ints::from_codes(combine(&a, &b, |a, b| (u64::from(a + a_base) * u64::from(b + b_base)) as i64), min, max)
        }
        _ => {
            let (a, b) = (left.values(), right.values());
            let values = match operator {
                Add => combine(&a, &b, i64::wrapping_add),
                Subtract => combine(&a, &b, i64::wrapping_sub),
                Multiply => combine(&a, &b, i64::wrapping_mul),
            };
            Ints::from_codes(values, min, max)
        }
    }
}

/// `value * factor + addend`, as codes of type `Out`.
fn scale<Out: Code>(ints: &Ints, factor: i64, addend: i64, min: i64, max: i64) -> Ints {
    let addend = ints.base().wrapping_mul(factor).wrapping_add(addend).wrapping_sub(Out::base(min));
    Ints::from_codes(with_codes!(ints.codes(), |codes| scale_codes::<_, Out>(codes, factor, addend)), min, max)
}

#[inline(never)]
fn scale_codes<In: Code, Out: Code>(codes: &[In], factor: i64, addend: i64) -> Vec<Out> {
    let wrapped = |code: &In| match Out::NARROW {
        true => (code.widen() as u32).wrapping_mul(factor as u32).wrapping_add(addend as u32).into(),
        false => code.widen().wrapping_mul(factor).wrapping_add(addend),
    };
    codes.iter().map(|code| Out::from_low_bits(wrapped(code))).collect()
}

#[inline(never)]
fn combine<In: Copy, Out>(left: &[In], right: &[In], operation: impl Fn(In, In) -> Out) -> Vec<Out> {
    left.iter().zip(right).map(|(&left, &right)| operation(left, right)).collect()
}
