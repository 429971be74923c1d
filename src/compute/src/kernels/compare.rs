//! Comparisons of two vectors of one type.

use std::cmp::Ordering;
use std::sync::Arc;

use basalt_types::{Buffer, Data, Ints, Texts, Vector, vector::Code, with_codes, with_narrowest_code};
use wide::{f64x2, i16x8, i32x4, i32x8, i64x2, u8x16};

use super::bytes::{bytes_compare, bytes_equal};
use super::mask;
use super::order::float_keys;
use crate::expr::Comparison;

pub fn compare(left: &Vector, comparison: Comparison, right: &Vector) -> Vector {
    let outcome = if left.is_constant() && !right.is_constant() {
        compare_slots(right, comparison.flip(), left)
    } else {
        compare_slots(left, comparison, right)
    };
    let Some(both_valid) = mask::joint_validity([left, right]) else { return outcome };
    if !matches!(comparison, Comparison::Distinct | Comparison::NotDistinct) {
        return outcome.with_validity(Some(both_valid));
    }
    let (outcome, distinct) = (outcome.mask(), comparison == Comparison::Distinct);
    let decide = |row: usize| match both_valid[row] {
        0 => u8::from((left.is_valid(row) != right.is_valid(row)) == distinct),
        _ => outcome[row],
    };
    Vector::from_mask(Vec::from_iter((0..left.len()).map(decide)))
}

/// The three tests that all comparisons come down to, each perhaps negated.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Equal,
    Less,
    LessOrEqual,
}

fn reduce(comparison: Comparison) -> (Test, bool) {
    match comparison {
        Comparison::Equal | Comparison::NotDistinct => (Test::Equal, false),
        Comparison::NotEqual | Comparison::Distinct => (Test::Equal, true),
        Comparison::Less => (Test::Less, false),
        Comparison::GreaterOrEqual => (Test::Less, true),
        Comparison::LessOrEqual => (Test::LessOrEqual, false),
        Comparison::Greater => (Test::LessOrEqual, true),
    }
}

fn compare_slots(left: &Vector, comparison: Comparison, right: &Vector) -> Vector {
    let (test, negate) = reduce(comparison);
    let by_order = |order: &mut dyn Iterator<Item = Ordering>| {
        Vector::from_mask(Vec::from_iter(order.map(|ordering| u8::from(comparison.holds(ordering)))))
    };
    match (left.data(), right.data()) {
        (Data::Ints(ints), Data::Ints(constant)) if right.is_constant() => match (test, constant.get(0)) {
            (Test::Equal, value) => within(ints, value, value, negate),
            (Test::Less, value) => within(ints, value, i64::MAX, !negate),
            (Test::LessOrEqual, value) => within(ints, i64::MIN, value, negate),
        },
        (Data::Ints(left), Data::Ints(right)) => compare_ints(left, test, negate, right),
        (Data::Floats(values), Data::Floats(constant)) if right.is_constant() && !constant[0].is_nan() => {
            // NaN fails all three tests, so it counts as above the constant, which is SQL's order.
            let constant = f64x2::splat(constant[0]);
            Vector::from_mask(match test {
                Test::Equal => test_twos(values, negate, |two| f64x2::from(two).simd_eq(constant)),
                Test::Less => test_twos(values, negate, |two| f64x2::from(two).simd_lt(constant)),
                Test::LessOrEqual => test_twos(values, negate, |two| f64x2::from(two).simd_le(constant)),
            })
        }
        (Data::Floats(left), Data::Floats(right)) => compare_ints(&float_keys(left), test, negate, &float_keys(right)),
        (Data::Texts(left), Data::Texts(other)) if test == Test::Equal => {
            texts_equal(left, other, right.is_constant(), negate)
        }
        (Data::Texts(left), Data::Texts(other)) => order_texts(left, comparison, other, right.is_constant()),
        (Data::Intervals(left), Data::Intervals(right)) => {
            by_order(&mut left.iter().zip(right.iter()).map(|(a, b)| a.total_micros().cmp(&b.total_micros())))
        }
        _ => by_order(&mut left.wides().iter().zip(right.wides().iter()).map(|(a, b)| a.cmp(b))),
    }
}

fn constant(outcome: bool, len: usize) -> Vector {
    Ints::repeat(outcome.into(), len).into()
}

/// Whether each value is from `low` to `high`, or with `negate` outside. If the bounds decide, no row is read.
pub fn within(ints: &Ints, low: i64, high: i64, negate: bool) -> Vector {
    let (low, high) = (low.max(ints.min()), high.min(ints.max()));
    if low > high || (low, high) == (ints.min(), ints.max()) {
        return constant((low <= high) != negate, ints.len());
    }
    let (low, span) = (low - ints.base(), high.wrapping_sub(low));
    // Subtracting the low end wraps the values below it round to the top, so one comparison tests both ends.
    macro_rules! test_codes {
        ($codes:expr, $unsigned:ty) => {
            test_each($codes, negate, |code| (code as $unsigned).wrapping_sub(low as $unsigned) <= span as $unsigned)
        };
    }
    Vector::from_mask(match ints.codes() {
        basalt_types::Codes::U8(codes) => test_codes!(codes, u8),
        basalt_types::Codes::U16(codes) => test_codes!(codes, u16),
        basalt_types::Codes::U32(codes) => test_codes!(codes, u32),
        basalt_types::Codes::I64(codes) => {
            // SIMD128 compares 64-bit lanes only with a sign, so both sides are moved by half the range.
            let (low, span) = (i64x2::splat(low ^ i64::MIN), i64x2::splat(span ^ i64::MIN));
            test_twos(codes, !negate, |two| (i64x2::from(two) - low).simd_gt(span))
        }
    })
}

#[inline(never)]
fn test_each<T: Copy>(values: &[T], negate: bool, test: impl Fn(T) -> bool) -> Vec<u8> {
    values.iter().map(|&value| u8::from(test(value) != negate)).collect()
}

/// [`test_each`] for 64-bit values, whose lanes the compiler would narrow to bytes one by one.
#[inline(never)]
fn test_twos<T: Copy + Default, Lanes: bytemuck::Pod>(
    values: &[T],
    negate: bool,
    test: impl Fn([T; 2]) -> Lanes,
) -> Vec<u8> {
    let halve = |two: [i32x4; 2]| i16x8::from_i32x8_saturate(bytemuck::cast::<_, i32x8>(two));
    let test_block = |block: &[T; 16]| {
        let two = |at: usize| bytemuck::cast(test([block[at], block[at + 1]]));
        let four = |at: usize| bytemuck::cast(halve([two(at), two(at + 2)]));
        let eight = |at: usize| halve([four(at), four(at + 4)]) & i16x8::splat(1);
        (u8x16::narrow_i16x8(eight(0), eight(8)) ^ u8x16::splat(negate.into())).to_array()
    };
    let (blocks, rest) = values.as_chunks::<16>();
    let mut last = [T::default(); 16];
    last[..rest.len()].copy_from_slice(rest);
    let mut mask = Vec::with_capacity(blocks.len() + 1);
    for blocks in [blocks, &[last]] {
        mask.extend(blocks.iter().map(test_block));
    }
    let mut mask = mask.into_flattened();
    mask.truncate(values.len());
    mask
}

fn order_texts(left: &Texts, comparison: Comparison, right: &Texts, right_is_constant: bool) -> Vector {
    let outcomes = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| u8::from(comparison.holds(order)));
    test_texts(left, right, right_is_constant, |left, right| outcomes[(bytes_compare(left, right) as i8 + 1) as usize])
}

fn compare_ints(left: &Ints, test: Test, negate: bool, right: &Ints) -> Vector {
    if left.max() < right.min() || left.min() > right.max() {
        return constant((test != Test::Equal && left.max() < right.min()) != negate, left.len());
    }
    let (min, max) = (left.min().min(right.min()), left.max().max(right.max()));
    Vector::from_mask(with_narrowest_code!(min, max, |C| {
        let (left, right) = (recode::<C>(left, min), recode::<C>(right, min));
        match test {
            Test::Equal => test_pairs(&left, &right, negate, C::eq),
            Test::Less => test_pairs(&left, &right, negate, C::lt),
            Test::LessOrEqual => test_pairs(&right, &left, !negate, C::lt),
        }
    }))
}

/// The values as codes of a vector whose minimum is `min`.
pub(super) fn recode<C: Code>(ints: &Ints, min: i64) -> Buffer<C> {
    let same = with_codes!(ints.codes(), |codes| (codes as &dyn std::any::Any).downcast_ref::<Buffer<C>>());
    match same {
        Some(codes) if ints.base() == C::base(min) => codes.clone(),
        _ => {
            let mut codes = Vec::new();
            ints.append_to(&mut codes, C::base(min));
            codes.into()
        }
    }
}

#[inline(never)]
fn test_pairs<C>(left: &[C], right: &[C], negate: bool, test: impl Fn(&C, &C) -> bool) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| u8::from(test(left, right) != negate)).collect()
}

fn texts_equal(left: &Texts, right: &Texts, right_is_constant: bool, negate: bool) -> Vector {
    if left.strings().is_dictionary() && Arc::ptr_eq(left.strings(), right.strings()) {
        return compare_ints(&left.codes(), Test::Equal, negate, &right.codes());
    }
    test_texts(left, right, right_is_constant, |left, right| u8::from(bytes_equal(left, right) != negate))
}

#[inline(never)]
fn test_texts(left: &Texts, right: &Texts, right_is_constant: bool, outcome: impl Fn(&[u8], &[u8]) -> u8) -> Vector {
    Vector::from_mask(if right_is_constant {
        let constant = right.get(0);
        Vec::from_iter(left.iter().map(|left| outcome(left, constant)))
    } else {
        left.iter().zip(right.iter()).map(|(left, right)| outcome(left, right)).collect()
    })
}
