//! Turns any value but text into 64-bit words that compare as the value does, so that sorting and grouping need to
//! know integers and text only.

use basalt_types::{Data, DataType, Ints, Vector};

/// Flips a negative float's other bits, so that bit patterns order like numbers. It is its own inverse.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Orders floats as SQL does: both zeros are equal, and NaN equals itself and is above everything.
#[inline(always)]
pub fn float_key(value: f64) -> i64 {
    flip_negative(if value.is_nan() { f64::NAN } else { value + 0.0 }.to_bits() as i64)
}

#[inline(never)]
pub fn float_keys(values: &[f64]) -> Ints {
    Ints::from_codes(Vec::from_iter(values.iter().map(|&value| float_key(value))), i64::MIN, i64::MAX)
}

/// The values as integers, if all are whole and fit 32 bits.
#[inline(never)]
pub fn whole_numbers(values: &[f64]) -> Option<Ints> {
    // Adding this leaves a whole number in a double's low bits, which SIMD128 gets at faster than it converts.
    const OFFSET: f64 = (3u64 << 51) as f64;
    let code = |value: f64| (value + OFFSET).to_bits().wrapping_sub(OFFSET.to_bits() - (1 << 31));
    let flaw = |value: f64| code(value) >> 32 | (((value + OFFSET) - OFFSET).to_bits() ^ (value + 0.0).to_bits());
    if values.iter().fold(0, |flaws, &value| flaws | flaw(value)) != 0 {
        return None;
    }
    let codes = Vec::from_iter(values.iter().map(|&value| code(value) as u32));
    Some(Ints::from_codes(codes, i32::MIN.into(), i32::MAX.into()).tighten())
}

pub fn floats_from_keys(keys: &[i64]) -> Vec<f64> {
    keys.iter().map(|&key| f64::from_bits(flip_negative(key) as u64)).collect()
}

/// How many vectors [`key_words`] gives, or `None` if the values are their own only word.
pub fn word_count(data_type: &DataType) -> Option<usize> {
    if data_type.may_be_wide() || *data_type == DataType::Interval {
        return Some(3);
    }
    data_type.is_float().then_some(1)
}

/// The slots as vectors of integers or text that compare, one after the other, as the values do. Their number
/// depends on the type alone. Validity is left out.
pub fn key_words(vector: &Vector, data_type: &DataType) -> Vec<Vector> {
    match vector.data() {
        Data::Ints(ints) if data_type.may_be_wide() => {
            let zeros = Ints::repeat(0, ints.len());
            vec![zeros.clone().into(), zeros.into(), ints.clone().into()]
        }
        Data::Ints(_) | Data::Texts(_) => vec![Vector::new(vector.data().clone())],
        Data::Floats(values) => vec![float_keys(values).into()],
        Data::Wides(values) => wide_words(values),
        Data::Intervals(values) => wide_words(&Vec::from_iter(values.iter().map(|value| value.total_micros()))),
    }
}

/// Whether the value is below, within or above 64 bits; then its high half, if outside; then its low half. Numbers
/// that fit 64 bits thus differ in the last word only.
fn wide_words(values: &[i128]) -> Vec<Vector> {
    let split = |value: i128| match i64::try_from(value) {
        Ok(narrow) => [0, 0, narrow],
        Err(_) => [value.signum() as i64, (value >> 64) as i64, value as i64 ^ i64::MIN],
    };
    let word =
        |index: usize| Ints::from_values(&Vec::from_iter(values.iter().map(|&value| split(value)[index]))).into();
    (0..3).map(word).collect()
}

/// The inverse of [`key_words`] for a type that may be wide.
pub fn wides_from_words(class: &Ints, high: &Ints, low: &Ints) -> Vector {
    if (class.min(), class.max()) == (0, 0) {
        return low.clone().into();
    }
    let join = |row| match class.get(row) {
        0 => i128::from(low.get(row)),
        _ => i128::from(high.get(row)) << 64 | i128::from((low.get(row) ^ i64::MIN) as u64),
    };
    Vector::from_wides((0..low.len()).map(join).collect())
}
