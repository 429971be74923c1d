//! Operators on the bits of integers, in two's complement.

use basalt_types::{Data, DataType, Ints, Result, Vector, bail};

use super::arithmetic::common_number;
use super::function::scalar;
use super::overloads::uniform;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::kernels::arithmetic::{ExactOperator, exact};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("a & b", integers::<2>, |call| bitwise(call, |a, b| a & b)).named("&").about("Bitwise AND.", "12 & 10"),
    scalar("a | b", integers::<2>, |call| bitwise(call, |a, b| a | b)).named("|").about("Bitwise OR.", "12 | 10"),
    scalar("xor(a, b)", integers::<2>, |call| bitwise(call, |a, b| a ^ b)).about("Bitwise XOR.", "xor(12, 10)"),
    scalar("~a", integers::<1>, complement).named("~").about("Flips every bit.", "~12"),
    scalar("a << bits", integers::<2>, |call| pairwise(call, shift_left))
        .named("<<")
        .fallible()
        .about("Shifts left. Neither side may be negative.", "3 << 4"),
    scalar("a >> bits", integers::<2>, |call| pairwise(call, shift_right))
        .named(">>")
        .about("Shifts right.", "48 >> 4"),
    scalar("bit_count(a)", |given| Some(Signature { result: DataType::TinyInt, ..integers::<1>(given)? }), bit_count)
        .fallible()
        .about("The number of bits that are set.", "bit_count(7)"),
];

pub(super) fn integers<const COUNT: usize>(given: &[Argument]) -> Option<Signature> {
    common_number(given)
        .filter(|common| common.is_integer() && given.len() == COUNT)
        .map(|common| uniform(common, COUNT))
}

fn range(data_type: &DataType) -> (i128, i128) {
    data_type.integer_range().expect("the type is an integer")
}

fn width(data_type: &DataType) -> u32 {
    let (least, greatest) = range(data_type);
    greatest.abs_diff(least).count_ones()
}

fn bitwise(call: &Call, operation: impl Fn(i128, i128) -> i128) -> Result<Vector> {
    if let (Data::Ints(left), Data::Ints(right)) = (call.arguments[0].data(), call.arguments[1].data()) {
        let (left, right) = (left.values(), right.values());
        let values = left.iter().zip(right.iter()).map(|(&left, &right)| operation(left.into(), right.into()) as i64);
        return Ok(Ints::from_values(&Vec::from_iter(values)).into());
    }
    pairwise_with(call, &|left, right| Ok(operation(left, right)))
}

/// Applies an operation on two integers of the result's type to every row.
pub(super) fn pairwise(call: &Call, operation: fn(i128, i128, &DataType) -> Result<i128>) -> Result<Vector> {
    pairwise_with(call, &|left, right| operation(left, right, &call.signature.result))
}

fn pairwise_with(call: &Call, operation: &dyn Fn(i128, i128) -> Result<i128>) -> Result<Vector> {
    let (left, right) = (call.arguments[0].wides(), call.arguments[1].wides());
    let values = left.iter().zip(right.iter()).map(|(&left, &right)| operation(left, right));
    Ok(Vector::from_wides(values.collect::<Result<_>>()?))
}

fn complement(call: &Call) -> Result<Vector> {
    let (least, greatest) = range(&call.signature.result);
    let all_set = Vector::from_wides(vec![least + greatest]).repeat_row(0, call.rows);
    exact(ExactOperator::Subtract, &all_set, &call.arguments[0], &call.signature.result)
}

fn shift_left(value: i128, bits: i128, result: &DataType) -> Result<i128> {
    if value < 0 || bits < 0 {
        bail!(InvalidArgument, "cannot shift with a negative number ({value} << {bits})");
    }
    let bits_moved = bits.min(127);
    if value > range(result).1 >> bits_moved {
        bail!(
            Overflow,
            "overflow in shift ({value} << {bits}): the result does not fit {result}. Cast to a wider type"
        );
    }
    Ok(value << bits_moved)
}

fn shift_right(value: i128, bits: i128, result: &DataType) -> Result<i128> {
    Ok(if (0..width(result).into()).contains(&bits) { value >> bits } else { 0 })
}

fn bit_count(call: &Call) -> Result<Vector> {
    let (values, unused) = (call.arguments[0].wides(), 128 - width(&call.signature.arguments[0]));
    call.integers(&mut |row| match (values[row.index] << unused).count_ones() {
        128 => bail!(Overflow, "overflow in bit_count: 128 does not fit TINYINT"),
        count => Ok(count.into()),
    })
}
