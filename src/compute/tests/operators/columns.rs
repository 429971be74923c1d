//! Random columns in every layout, with values that collide, drift and reach the extremes.

use std::cmp::Ordering;
use std::sync::Arc;

use basalt_types::task::{NoHelpers, SystemClock};
use basalt_types::{Budget, DataType, Interval, Ints, StringsBuilder, TaskContext, Texts, Tuning, Value, Vector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
pub struct Column {
    pub data_type: DataType,
    pub values: Vec<Value>,
    /// Whether text comes as codes into a dictionary.
    pub coded: bool,
}

pub fn config() -> ProptestConfig {
    ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn context() -> TaskContext {
    TaskContext {
        clock: Arc::new(SystemClock),
        pool: Arc::new(NoHelpers),
        budget: Budget::unlimited(),
        tuning: Tuning { partition_rows: 16, ..Tuning::tiny() },
        progress: Arc::default(),
    }
}

/// SQL's order, with NULL last.
pub fn order(left: &Value, right: &Value) -> Ordering {
    left.compare(right).unwrap_or_else(|| left.is_null().cmp(&right.is_null()))
}

fn kinds() -> impl Strategy<Value = (DataType, BoxedStrategy<Value>)> {
    let near = |centre: i128| (-3..4i128).prop_map(move |step| centre + step);
    let wide = prop_oneof![near(0), near(i64::MAX.into()), near(i64::MIN.into()), near(1 << 100), near(-1 << 100)];
    let extreme = prop_oneof![-2..3i64, i64::MIN..i64::MIN + 2, i64::MAX - 1..=i64::MAX, any::<i64>()];
    let floats = proptest::sample::select(vec![0.0, -0.0, 1.5, -1.5, 1.5000000001, f64::NAN, f64::INFINITY, -1e300]);
    let intervals =
        (0..2, 0..2, 0..2i64).prop_map(|(months, days, micros)| Interval { months, days: 30 * days, micros });
    proptest::sample::select(vec![
        (DataType::Integer, (0..3).prop_map(Value::from).boxed()),
        (DataType::Integer, (-300..70_000).prop_map(Value::from).boxed()),
        (DataType::BigInt, extreme.prop_map(Value::from).boxed()),
        (DataType::HugeInt, wide.prop_map(Value::from).boxed()),
        (DataType::Double, floats.prop_map(Value::from).boxed()),
        (DataType::Interval, intervals.prop_map(Value::from).boxed()),
        (DataType::Varchar, "(common prefix )?[ab\\x00é]{0,3}(a{6})?b?".prop_map(Value::from).boxed()),
    ])
}

/// Columns of one type, with these numbers of rows.
pub fn columns_alike(lens: Vec<usize>) -> impl Strategy<Value = Vec<Column>> {
    (kinds(), prop_oneof![Just(0.0), Just(0.3)], any::<[bool; 2]>()).prop_flat_map(
        move |((data_type, value), nulls, [sorted, coded])| {
            let cell = (value, proptest::bool::weighted(nulls))
                .prop_map(|(value, null)| if null { Value::Null } else { value });
            Vec::from_iter(lens.iter().map(|&len| {
                let data_type = data_type.clone();
                proptest::collection::vec(cell.clone(), len).prop_map(move |mut values| {
                    if sorted {
                        values.sort_by(order);
                    }
                    Column { data_type: data_type.clone(), values, coded }
                })
            }))
        },
    )
}

/// Between one and `most` columns of the same length.
pub fn table(most: usize) -> impl Strategy<Value = Vec<Column>> {
    (1..120usize).prop_flat_map(move |len| {
        proptest::collection::vec(columns_alike(vec![len]).prop_map(|mut columns| columns.remove(0)), 1..=most)
    })
}

impl Column {
    pub fn vector(&self) -> Vector {
        let plain = Vector::from_values(&self.values, &self.data_type);
        if !self.coded || self.data_type != DataType::Varchar {
            return plain;
        }
        let mut entries = Vec::from_iter(plain.texts().iter());
        entries.sort_by_key(|text| (text.len(), std::cmp::Reverse(*text)));
        entries.dedup();
        let codes = plain.texts().iter().map(|text| entries.iter().position(|entry| *entry == text).unwrap() as i64);
        let mut dictionary = StringsBuilder::default();
        entries.iter().for_each(|entry| dictionary.push(entry));
        let texts = Texts::coded(dictionary.finish_dictionary(), Ints::from_values(&Vec::from_iter(codes)));
        Vector::from(texts).with_validity(plain.validity().cloned())
    }

    /// Some rows, with bounds and a dictionary of their own.
    pub fn part(&self, rows: std::ops::Range<usize>) -> Vector {
        Self { values: self.values[rows].to_vec(), ..self.clone() }.vector()
    }
}
