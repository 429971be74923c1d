//! Mathematical functions. Outside its domain, a function of doubles gives NaN or an infinity.

use std::f64::consts::PI;
use std::sync::atomic::Ordering::Relaxed;

use basalt_types::{Data, DataType, Ints, Result, Vector, bail, error};

use super::arithmetic::{combine_floats, common_number};
use super::bits::{integers, pairwise};
use super::function::scalar;
use super::overloads::{Resolve, takes, uniform};
use super::{Argument, Call, ScalarFunction, Signature, Volatility};

macro_rules! of_double {
    ($name:literal, $function:expr, $description:literal, $example:literal) => {
        scalar(concat!($name, "(x)"), UNARY, |call| apply(call, $function))
            .about($description, concat!($name, "(", $example, ")"))
    };
}

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("abs(x)", same_number, abs).or(&["@"]).fallible().about("The absolute value.", "abs(-1.5)"),
    scalar("sign(x)", |given| Some(Signature { result: DataType::TinyInt, ..same_number(given)? }), sign)
        .about("-1, 0 or 1.", "sign(-1.5)"),
    scalar("pow(base, exponent)", BINARY, pow)
        .or(&["power", "**", "^"])
        .about("The base raised to the exponent.", "pow(2, 10)"),
    scalar("sqrt(x)", UNARY, |call| Ok(Vec::from_iter(call.arguments[0].floats().iter().map(|x| x.sqrt())).into()))
        .about("The square root.", "sqrt(2.25)"),
    of_double!("cbrt", f64::cbrt, "The cube root.", "8"),
    of_double!("exp", f64::exp, "e raised to x.", "0"),
    of_double!("ln", f64::ln, "The natural logarithm.", "1"),
    scalar("log([base, ]x)", takes!(Double => Double; Double, Double => Double), log)
        .about("The logarithm, to base 10 by default.", "log(100)"),
    of_double!("log10", f64::log10, "The logarithm to base 10.", "1000"),
    of_double!("log2", f64::log2, "The logarithm to base 2.", "8"),
    scalar("pi()", takes!(=> Double), |call| Ok(vec![PI; call.rows].into())).about("π.", "pi()"),
    of_double!("degrees", f64::to_degrees, "Radians as degrees.", "pi()"),
    of_double!("radians", f64::to_radians, "Degrees as radians.", "180"),
    of_double!("sin", f64::sin, "The sine of radians.", "0"),
    of_double!("cos", f64::cos, "The cosine.", "0"),
    of_double!("tan", f64::tan, "The tangent.", "0"),
    of_double!("cot", |x| x.tan().recip(), "The cotangent.", "0"),
    of_double!("asin", f64::asin, "The inverse sine.", "1"),
    of_double!("acos", f64::acos, "The inverse cosine.", "1"),
    of_double!("atan", f64::atan, "The inverse tangent.", "1"),
    scalar("atan2(y, x)", BINARY, |call| call.doubles(&mut |row| Ok(row.double(0).atan2(row.double(1)))))
        .about("The angle of the point (x, y).", "atan2(0, -1)"),
    of_double!("sinh", f64::sinh, "The hyperbolic sine.", "0"),
    of_double!("cosh", f64::cosh, "The hyperbolic cosine.", "0"),
    of_double!("tanh", f64::tanh, "The hyperbolic tangent.", "0"),
    of_double!("asinh", f64::asinh, "The inverse hyperbolic sine.", "0"),
    of_double!("acosh", f64::acosh, "The inverse hyperbolic cosine.", "1"),
    of_double!("atanh", f64::atanh, "The inverse hyperbolic tangent.", "0"),
    of_double!("even", |x| ((x.abs() / 2.0).ceil() * 2.0).copysign(x), "The next even number, away from zero.", "2.1"),
    scalar("fdiv(a, b)", BINARY, |call| call.doubles(&mut |row| Ok((row.double(0) / row.double(1)).floor())))
        .about("Divides, rounding down.", "fdiv(-7, 2)"),
    scalar("fmod(a, b)", BINARY, |call| Ok(combine_floats(call, |a, b| a - b * (a / b).floor())))
        .about("The remainder, with the sign of `b`.", "fmod(-7, 2)"),
    scalar("isnan(x)", TEST, |call| test(call, f64::is_nan)).about("Whether x is NaN.", "isnan(sqrt(-1))"),
    scalar("isinf(x)", TEST, |call| test(call, f64::is_infinite)).about("Whether x is infinite.", "isinf(1 / 0)"),
    scalar("isfinite(x)", TEST, |call| test(call, f64::is_finite))
        .about("Whether x is neither infinite nor NaN.", "isfinite(1)"),
    scalar("signbit(x)", TEST, |call| test(call, f64::is_sign_negative))
        .about("Whether x has a minus sign.", "signbit(-1)"),
    scalar("gcd(a, b)", long_integers, |call| pairwise(call, gcd))
        .or(&["greatest_common_divisor"])
        .fallible()
        .about("The greatest common divisor.", "gcd(12, 18)"),
    scalar("lcm(a, b)", long_integers, |call| pairwise(call, lcm))
        .or(&["least_common_multiple"])
        .fallible()
        .about("The least common multiple.", "lcm(4, 6)"),
    scalar("factorial(n)", takes!(BigInt => HugeInt), factorial)
        .fallible()
        .about("The product of 1 to n.", "factorial(5)"),
    scalar("random()", takes!(=> Double), random)
        .or(&["rand"])
        .changes_per(Volatility::Row)
        .about("A number from 0 up to 1. Not for secrets.", "random() < 1"),
];

const UNARY: Resolve = takes!(Double => Double);
const BINARY: Resolve = takes!(Double, Double => Double);
const TEST: Resolve = takes!(Double => Boolean);

fn same_number(given: &[Argument]) -> Option<Signature> {
    common_number(given).filter(|_| given.len() == 1).map(|number| uniform(number, 1))
}

fn long_integers(given: &[Argument]) -> Option<Signature> {
    Some(uniform(if integers::<2>(given)?.result.may_be_wide() { DataType::HugeInt } else { DataType::BigInt }, 2))
}

#[inline(never)]
fn apply(call: &Call, function: fn(f64) -> f64) -> Result<Vector> {
    Ok(Vec::from_iter(call.arguments[0].floats().iter().map(|&x| function(x))).into())
}

fn test(call: &Call, holds: fn(f64) -> bool) -> Result<Vector> {
    call.booleans(&mut |row| Ok(holds(row.double(0))))
}

fn pow(call: &Call) -> Result<Vector> {
    Ok(combine_floats(call, |base, exponent| if exponent == 2.0 { base * base } else { base.powf(exponent) }))
}

fn log(call: &Call) -> Result<Vector> {
    call.doubles(&mut |row| {
        Ok(if row.has(1) { row.double(1).log10() / row.double(0).log10() } else { row.double(0).log10() })
    })
}

fn abs(call: &Call) -> Result<Vector> {
    let (numbers, result) = (&call.arguments[0], &call.signature.result);
    let greatest = result.integer_range().unwrap_or_default().1;
    match numbers.data() {
        Data::Floats(values) => Ok(Vec::from_iter(values.iter().map(|value| value.abs())).into()),
        Data::Ints(ints) if ints.min() >= 0 => Ok(ints.clone().into()),
        Data::Ints(ints) if ints.min().checked_abs().is_some_and(|largest| greatest >= largest.into()) => {
            Ok(Ints::from_values(&Vec::from_iter(ints.values().iter().map(|value| value.abs()))).into())
        }
        _ => {
            let values = numbers.wides();
            let values = values.iter().map(|value| fitting(value.checked_abs(), result));
            Ok(Vector::from_wides(values.collect::<Result<_>>()?))
        }
    }
}

fn sign(call: &Call) -> Result<Vector> {
    let signs: Vec<i64> = match call.arguments[0].data() {
        Data::Floats(values) => values.iter().map(|&value| i64::from(value > 0.0) - i64::from(value < 0.0)).collect(),
        _ => call.arguments[0].wides().iter().map(|value| value.signum() as i64).collect(),
    };
    Ok(Ints::from_values(&signs).into())
}

/// A result that is not negative, unless it has overflowed.
fn fitting(value: Option<i128>, result: &DataType) -> Result<i128> {
    let fits = |value: &i128| result.integer_range().is_some_and(|(_, greatest)| *value <= greatest);
    value.filter(fits).ok_or_else(|| error!(Overflow, "overflow: the result does not fit {result}"))
}

fn common_divisor(left: i128, right: i128) -> u128 {
    let (mut left, mut right) = (left.unsigned_abs(), right.unsigned_abs());
    while right != 0 {
        (left, right) = (right, left % right);
    }
    left
}

fn gcd(left: i128, right: i128, result: &DataType) -> Result<i128> {
    fitting(common_divisor(left, right).try_into().ok(), result)
}

fn lcm(left: i128, right: i128, result: &DataType) -> Result<i128> {
    let multiple = (left.unsigned_abs() / common_divisor(left, right).max(1)).checked_mul(right.unsigned_abs());
    fitting(multiple.and_then(|multiple| multiple.try_into().ok()), result)
}

fn factorial(call: &Call) -> Result<Vector> {
    let values = (0..call.rows).map(|row| match call.row(row).integer(0) {
        ..0 => bail!(InvalidArgument, "a negative number has no factorial"),
        last => fitting((1..=last.into()).try_fold(1, i128::checked_mul), &DataType::HugeInt),
    });
    Ok(Vector::from_wides(values.collect::<Result<_>>()?))
}

/// SplitMix64, whose state is a counter: threads claim a stretch of it with one addition.
/// 64 bits for each row.
pub(super) fn random_bits(call: &Call) -> impl Iterator<Item = u64> {
    const STEP: u64 = 0x9e37_79b9_7f4a_7c15;
    let first = call.statement.random.fetch_add(STEP.wrapping_mul(call.rows as u64), Relaxed);
    (1..=call.rows as u64).map(move |row| {
        let bits = first.wrapping_add(STEP.wrapping_mul(row));
        let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
    })
}

fn random(call: &Call) -> Result<Vector> {
    Ok(Vec::from_iter(random_bits(call).map(|bits| (bits >> 11) as i64 as f64 / (1u64 << 53) as f64)).into())
}
