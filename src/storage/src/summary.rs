//! What is known about a run of values without reading them.

use std::cmp::Ordering;

use basalt_compute::kernels::bytes::bytes_compare;
use basalt_types::vector::{Code, Picks};
use basalt_types::{Data, DataType, Strings, Value, Vector, ranges, with_codes};

/// Text bounds are cut to about this length.
const BOUND_BYTES: usize = 64;

/// How values follow each other, from the weakest claim to the strongest. Values with a NULL among them are unsorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Unsorted,
    Ascending,
    StrictlyAscending,
}

/// `min` and `max` bound the values that are not NULL, in the order of [`Value::compare`], and are NULL if there are
/// none. They need not occur: long text is shortened, and a value may have been deleted or replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub min: Value,
    pub max: Value,
    pub null_count: u64,
    pub order: Order,
}

impl Order {
    fn of_step(step: Option<Ordering>) -> Self {
        match step {
            Some(Ordering::Less) => Self::StrictlyAscending,
            Some(Ordering::Equal) => Self::Ascending,
            _ => Self::Unsorted,
        }
    }

    /// Whole blocks are compared without a branch, which lets them be vectorized.
    fn of_codes<C: Code>(codes: &[C]) -> Self {
        let mut repeats = false;
        for block in ranges(1..codes.len(), 256) {
            let pairs = codes[block.start - 1..].iter().zip(&codes[block]);
            if pairs.clone().fold(false, |descends, (first, second)| descends | (first > second)) {
                return Self::Unsorted;
            }
            repeats = repeats || pairs.fold(false, |repeats, (first, second)| repeats | (first == second));
        }
        if repeats { Self::Ascending } else { Self::StrictlyAscending }
    }

    fn of(len: usize, compare: impl Fn(usize, usize) -> Ordering) -> Self {
        let mut order = Self::StrictlyAscending;
        for row in 1..len {
            order = order.min(Self::of_step(Some(compare(row - 1, row))));
            if order == Self::Unsorted {
                break;
            }
        }
        order
    }
}

impl Summary {
    pub fn of_nulls(null_count: usize) -> Self {
        let order = if null_count == 0 { Order::StrictlyAscending } else { Order::Unsorted };
        Self { min: Value::Null, max: Value::Null, null_count: null_count as u64, order }
    }

    /// Summarises at least one value, and no NULL. Integers must have tight bounds, and coded text must use every
    /// one of its strings.
    pub fn of_values(values: &Vector, data_type: &DataType) -> Self {
        let len = values.len();
        let by_row = |(order, min, max)| (order, values.value(min, data_type), values.value(max, data_type));
        let (order, min, max) = match values.data() {
            Data::Ints(ints) => {
                let order = with_codes!(ints.codes(), |codes| Order::of_codes(codes));
                let value = |stored: i64| Value::from_stored_integer(stored.into(), data_type);
                (order, value(ints.min()), value(ints.max()))
            }
            Data::Wides(wides) => by_row(extremes(len, |a, b| wides[a].cmp(&wides[b]))),
            Data::Intervals(spans) => {
                by_row(extremes(len, |a, b| spans[a].total_micros().cmp(&spans[b].total_micros())))
            }
            Data::Floats(floats) => {
                let (min, max) = float_bounds(floats);
                (Order::of(len, |a, b| compare_floats(floats[a], floats[b])), min.into(), max.into())
            }
            Data::Texts(texts) => {
                let order = Order::of(len, |a, b| bytes_compare(texts.get(a), texts.get(b)));
                let (min, max) = match texts.picks() {
                    Picks::Codes(_) if texts.strings().len() > len => text_bounds(texts.iter()),
                    _ => text_bounds(all_strings(texts.strings())),
                };
                (order, text_value(lower_bound(min), data_type), text_value(&upper_bound(max), data_type))
            }
        };
        Self { min, max, null_count: 0, order }
    }

    /// Takes in the summary of rows that follow these.
    pub fn extend(&mut self, next: &Summary) {
        self.order = self.order.min(next.order);
        if !self.max.is_null() {
            self.order = self.order.min(Order::of_step(self.max.compare(&next.min)));
        }
        self.null_count += next.null_count;
        if self.min.is_null() || next.min.compare(&self.min) == Some(Ordering::Less) {
            self.min = next.min.clone();
        }
        if self.max.is_null() || next.max.compare(&self.max) == Some(Ordering::Greater) {
            self.max = next.max.clone();
        }
    }
}

pub(crate) fn all_strings(strings: &Strings) -> impl Iterator<Item = &[u8]> {
    (0..strings.len()).map(|index| strings.get(index))
}

/// The order of the rows, and the rows of the least and greatest value.
fn extremes(len: usize, compare: impl Fn(usize, usize) -> Ordering) -> (Order, usize, usize) {
    let min = (0..len).min_by(|&a, &b| compare(a, b)).unwrap_or(0);
    let max = (0..len).max_by(|&a, &b| compare(a, b)).unwrap_or(0);
    (Order::of(len, compare), min, max)
}

fn compare_floats(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

/// NaN is above every number.
fn float_bounds(floats: &[f64]) -> (f64, f64) {
    const LANES: usize = 8;
    let lower = |min: f64, value: f64| if value < min { value } else { min };
    let higher = |max: f64, value: f64| if value > max { value } else { max };
    // Separate lanes spare each comparison the wait for the one before it.
    let (mut mins, mut maxes) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let (blocks, rest) = floats.as_chunks::<LANES>();
    for block in blocks {
        mins = std::array::from_fn(|lane| lower(mins[lane], block[lane]));
        maxes = std::array::from_fn(|lane| higher(maxes[lane], block[lane]));
    }
    let min = mins.iter().chain(rest).copied().fold(f64::INFINITY, lower);
    let max = maxes.iter().chain(rest).copied().fold(f64::NEG_INFINITY, higher);
    let has_nan = floats.iter().fold(false, |has_nan, value| has_nan | value.is_nan());
    (if min > max { f64::NAN } else { min }, if has_nan { f64::NAN } else { max })
}

fn text_bounds<'a>(mut strings: impl Iterator<Item = &'a [u8]>) -> (&'a [u8], &'a [u8]) {
    // The first eight bytes settle nearly every string, without a branch that depends on where they differ.
    let prefix = |string: &[u8]| match string.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => string.iter().rev().fold(0, |prefix, &byte| prefix >> 8 | u64::from(byte) << 56),
    };
    let first = strings.next().unwrap_or_default();
    let (mut min, mut max, mut between) = (first, first, 0..0);
    for string in strings {
        if between.contains(&prefix(string)) {
            continue;
        } else if bytes_compare(string, max).is_gt() {
            max = string;
        } else if bytes_compare(string, min).is_lt() {
            min = string;
        } else {
            continue;
        }
        between = prefix(min).saturating_add(1)..prefix(max);
    }
    (min, max)
}

/// A prefix that ends between two characters.
fn lower_bound(text: &[u8]) -> &[u8] {
    if text.len() <= BOUND_BYTES {
        return text;
    }
    let starts_character = |byte: &u8| byte & 0xc0 != 0x80;
    &text[..text[..=BOUND_BYTES].iter().rposition(starts_character).unwrap_or(0)]
}

/// A prefix whose last byte is raised by one, where that keeps UTF-8 valid.
fn upper_bound(text: &[u8]) -> Vec<u8> {
    if text.len() <= BOUND_BYTES {
        return text.to_vec();
    }
    let prefix = lower_bound(text);
    (1..=prefix.len())
        .rev()
        .filter(|&end| prefix[end - 1] < u8::MAX)
        .map(|end| [&prefix[..end - 1], &[prefix[end - 1] + 1]].concat())
        .find(|bound| str::from_utf8(bound).is_ok() || str::from_utf8(prefix).is_err())
        .unwrap_or_else(|| text.to_vec())
}

pub(crate) fn text_value(bytes: &[u8], data_type: &DataType) -> Value {
    // A bound of lists or structs may be cut anywhere, so it stays bytes, which compare with them just as well.
    Value::from_stored_bytes(bytes, if data_type.is_nested() { &DataType::Blob } else { data_type })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_bounds_tell_apart_strings_with_one_prefix() {
        let strings: [&[u8]; 8] = [b"b", b"a\0", b"zzzzzzzzb", b"m", b"a", b"zzzzzzzzc", b"zzzzzzzz", b"a\0\0"];
        for start in 0..strings.len() {
            let rotated = strings.iter().cycle().skip(start).take(strings.len()).copied();
            assert_eq!(text_bounds(rotated), (strings[4], strings[5]));
        }
    }

    #[test]
    fn one_value_anywhere_changes_the_order_and_the_bounds() {
        for at in 1..600 {
            let with = |value| Vec::from_iter((1..=600).map(|code: u32| if code == at + 1 { value } else { code }));
            let orders = [at + 1, at, at - 1].map(|value| Order::of_codes(&with(value)));
            assert_eq!(orders, [Order::StrictlyAscending, Order::Ascending, Order::Unsorted]);
            let bounds = |value| float_bounds(&Vec::from_iter(with(value).into_iter().skip(1).map(f64::from)));
            assert_eq!((bounds(0).0, bounds(999).1), (0.0, 999.0));
        }
    }
}
