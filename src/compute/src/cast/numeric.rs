//! Casts among booleans, integers, decimals and floats. Where a vector's bounds show that every value fits, no row
//! is checked, and nothing is done at all if the scale stays the same.

use std::ops::{Add, Div, Mul, Neg, Sub};

use basalt_types::vector::Code;
use basalt_types::{Data, DataType, Ints, Vector, power_of_ten, with_narrowest_code};

use super::{Rejects, in_precision_of};
use crate::kernels::order::whole_numbers;
use crate::text::{parse_decimal, parse_double};

/// Doubles hold every integer up to this one.
const LARGEST_EXACT_DOUBLE: u64 = 1 << f64::MANTISSA_DIGITS;
/// And every power of ten up to this one.
const LARGEST_EXACT_SCALE: u8 = 22;
/// Below this, a double's decimal digits survive one multiplication.
const FAITHFUL_DIGITS: f64 = 1e15;

pub(super) fn convert(vector: &Vector, from: &DataType, to: &DataType, rejects: &mut Rejects) -> Vector {
    match (from.is_float(), to) {
        (true, DataType::Boolean) => {
            Vector::from_mask(Vec::from_iter(vector.floats().iter().map(|&value| u8::from(value != 0.0))))
        }
        (true, DataType::Double) => vector.clone(),
        (true, DataType::Float) => {
            let narrow =
                |&value: &f64| Some(f64::from(value as f32)).filter(|float| float.is_finite() == value.is_finite());
            rejects.collect(vector.floats().iter().map(narrow)).into()
        }
        (true, _) => floats_to_exact(vector.floats(), to, rejects),
        (false, DataType::Boolean) => {
            Vector::from_mask(Vec::from_iter(vector.wides().iter().map(|&value| u8::from(value != 0))))
        }
        (false, DataType::Float | DataType::Double) => in_precision_of(exact_to_floats(vector, from.scale()), to),
        (false, _) if to.scale() >= from.scale() => {
            multiply(vector, power_of_ten(to.scale() - from.scale()), to, rejects)
        }
        (false, _) => {
            let rounded = divide(vector, power_of_ten(from.scale() - to.scale()), Rounding::Nearest);
            multiply(&rounded, 1, to, rejects)
        }
    }
}

fn floats_to_exact(values: &[f64], to: &DataType, rejects: &mut Rejects) -> Vector {
    let (factor, to_even) = (power_of_ten(to.scale()) as f64, to.is_integer());
    let rounded = match to_even {
        true => Vec::from_iter(values.iter().map(|value| value.round_ties_even())),
        false => values.iter().map(|value| round_half_away(value * factor)).collect(),
    };
    if let Some(ints) = whole_numbers(&rounded) {
        return multiply(&ints.into(), 1, to, rejects);
    }
    let mut outcomes = values.iter().zip(rounded).map(|(value, rounded)| {
        if !to_even && rounded.abs() >= FAITHFUL_DIGITS {
            // The product's last digits are noise, and a number that was read from a decimal must go back unchanged.
            return parse_decimal(format!("{value:e}").as_bytes(), to.scale());
        }
        if rounded.abs() < i64::MAX as f64 {
            return Some((rounded as i64).into());
        }
        (rounded.abs() < i128::MAX as f64).then_some(rounded as i128)
    });
    rejects.collect_stored(&mut outcomes, to)
}

/// Unlike `f64::round`, this is made of instructions that WebAssembly has.
#[inline(always)]
pub fn round_half_away(value: f64) -> f64 {
    (value + 0.5f64.next_down().copysign(value)).trunc()
}

/// The nearest double to each number.
fn exact_to_floats(vector: &Vector, scale: u8) -> Vec<f64> {
    let divisor = power_of_ten(scale) as f64;
    let rounds_once = |size: u128| scale == 0 || (scale <= LARGEST_EXACT_SCALE && size <= LARGEST_EXACT_DOUBLE.into());
    match vector.data() {
        Data::Ints(ints) if rounds_once(ints.min().unsigned_abs().max(ints.max().unsigned_abs()).into()) => {
            // SIMD128 converts 32-bit integers, but not 64-bit ones.
            if ints.span() <= i32::MAX as u64 && ints.min().unsigned_abs() <= LARGEST_EXACT_DOUBLE {
                let base = ints.min() as f64;
                return ints
                    .offsets_from(ints.min())
                    .iter()
                    .map(|&offset| (f64::from(offset as i32) + base) / divisor)
                    .collect();
            }
            ints.values().iter().map(|&value| value as f64 / divisor).collect()
        }
        _ => {
            let convert = |&value: &i128| match rounds_once(value.unsigned_abs()) {
                true => i64::try_from(value).map_or_else(|_| value as f64, |narrow| narrow as f64) / divisor,
                false => parse_double(format!("{value}e-{scale}").as_bytes()).expect("digits are a number"),
            };
            vector.wides().iter().map(convert).collect()
        }
    }
}

/// Multiplies stored integers by a positive factor, and rejects the products that `to` cannot hold.
pub(super) fn multiply(vector: &Vector, factor: i128, to: &DataType, rejects: &mut Rejects) -> Vector {
    if let Data::Ints(ints) = vector.data()
        && let Some(products) =
            multiply_within(ints, factor, to).or_else(|| multiply_within(&ints.tighten(), factor, to))
    {
        return products.into();
    }
    rejects.collect_stored(&mut vector.wides().iter().map(|value| value.checked_mul(factor)), to)
}

/// `None` unless the bounds show that every product fits both `to` and 64 bits.
fn multiply_within(ints: &Ints, factor: i128, to: &DataType) -> Option<Ints> {
    let factor = i64::try_from(factor).ok()?;
    let (min, max) = (ints.min().checked_mul(factor)?, ints.max().checked_mul(factor)?);
    to.integer_range().filter(|&(least, greatest)| least <= min.into() && greatest >= max.into())?;
    if factor == 1 {
        return Some(ints.clone());
    }
    Some(with_narrowest_code!(min, max, |C| {
        let mut codes: Vec<C> = Vec::new();
        ints.append_to(&mut codes, C::base(ints.min()));
        codes.iter_mut().for_each(|code| *code = C::from_low_bits(code.widen().wrapping_mul(factor)));
        Ints::from_codes(codes, min, max)
    }))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Halves go away from zero.
    Nearest,
    /// Halves go to the even neighbour.
    NearestEven,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    #[inline]
    fn divide<T>(self, value: T, divisor: T) -> T
    where
        T: Copy
            + Ord
            + From<i8>
            + Add<Output = T>
            + Sub<Output = T>
            + Mul<Output = T>
            + Div<Output = T>
            + Neg<Output = T>,
    {
        let quotient = value / divisor;
        let (rest, zero) = (value - quotient * divisor, T::from(0));
        let (up, down) = match self {
            Self::NearestEven if quotient / T::from(2) * T::from(2) == quotient => {
                (rest > zero && rest > divisor - rest, rest < zero && -rest > divisor + rest)
            }
            Self::Nearest | Self::NearestEven => {
                (rest > zero && rest >= divisor - rest, rest < zero && -rest >= divisor + rest)
            }
            Self::TowardZero => (false, false),
            Self::Down => (false, rest < zero),
            Self::Up => (rest > zero, false),
        };
        quotient + T::from(i8::from(up) - i8::from(down))
    }
}

/// Divides stored integers by a positive divisor, ignoring validity.
pub fn divide(vector: &Vector, divisor: i128, rounding: Rounding) -> Vector {
    match (vector.data(), i64::try_from(divisor)) {
        (data, Ok(1)) => Vector::new(data.clone()),
        (Data::Ints(ints), Ok(divisor))
            if ints.min() >= 0 && ints.max() <= i64::MAX - divisor && rounding != Rounding::NearestEven =>
        {
            let lift = match rounding {
                Rounding::Nearest => divisor / 2,
                Rounding::Up => divisor - 1,
                _ => 0,
            };
            crate::scalar::floor_divide(&ints.shift(lift), divisor).into()
        }
        (Data::Ints(ints), Ok(divisor)) => {
            Ints::from_values(&Vec::from_iter(ints.values().iter().map(|&value| rounding.divide(value, divisor))))
                .into()
        }
        _ => Vector::from_wides(vector.wides().iter().map(|&value| rounding.divide(value, divisor)).collect()),
    }
}
