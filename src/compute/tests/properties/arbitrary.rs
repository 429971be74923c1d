//! Random types, values and layouts, rich in extremes, repeats and NULLs.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use basalt_types::{Data, DataType, Field, Interval, Ints, StringsBuilder, Texts, Value, Vector, vector::bounds};
use fastrand::Rng;

/// Runs a property once per seed. `BASALT_EFFORT=100` runs a hundred times as many.
pub fn for_seeds(count: u64, property: impl Fn(&mut Rng)) {
    let effort = std::env::var("BASALT_EFFORT").map_or(1, |effort| effort.parse().expect("a number"));
    for seed in 0..count * effort {
        assert!(catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(seed)))).is_ok(), "with seed {seed}");
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Around the sizes of the blocks in which kernels work.
pub fn length(rng: &mut Rng) -> usize {
    pick(rng, &[0, 1, 2, 3, 7, 15, 16, 17, 40, 63, 64, 65, 130])
}

pub fn exact_type(rng: &mut Rng) -> DataType {
    use DataType::*;
    let precision = pick(rng, &[1, 4, 9, 15, 18, 19, 30, 38]);
    let decimal = Decimal { precision, scale: pick(rng, &[0, 1, 2, 10, 38]).min(precision) };
    let integer = pick(rng, &[TinyInt, SmallInt, Integer, BigInt, HugeInt, UTinyInt, USmallInt, UInteger, UBigInt]);
    pick(rng, &[decimal, integer, BigInt])
}

pub fn data_type(rng: &mut Rng) -> DataType {
    use DataType::*;
    match rng.u8(..3) {
        0 => exact_type(rng),
        _ => pick(rng, &[Boolean, Float, Double, Varchar, Varchar, Varchar, Blob, Date, Timestamp, Interval]),
    }
}

/// Also the types that only some functions take.
pub fn any_type(rng: &mut Rng) -> DataType {
    use DataType::*;
    match rng.u8(..6) {
        0 => pick(rng, &[Time, TimestampTz, TimestampNs, Uuid, Json]),
        1 => DataType::list_of(pick(rng, &[BigInt, Varchar, Boolean, Double])),
        2 => nested_type(rng),
        _ => data_type(rng),
    }
}

pub fn nested_type(rng: &mut Rng) -> DataType {
    nested_around(rng, &mut data_type)
}

/// A list or struct, at most three deep, of the types that `leaf` gives.
pub fn nested_around(rng: &mut Rng, leaf: &mut dyn FnMut(&mut Rng) -> DataType) -> DataType {
    (0..rng.u8(1..=3)).fold(leaf(rng), |inner, _| {
        if rng.bool() {
            return DataType::list_of(inner);
        }
        let fields =
            [("a", inner), ("it's: \"b\"", leaf(rng))].map(|(name, data_type)| Field { name: name.into(), data_type });
        DataType::Struct(fields.into())
    })
}

/// Some of a type's stored integers, spanning about as much as one of the code widths holds.
fn some_range(rng: &mut Rng, least: i128, greatest: i128) -> RangeInclusive<i128> {
    let span: i128 =
        pick(rng, &[0, 1, 5, 20, 255, 256, 65_535, 65_536, (1 << 31) - 1, (1 << 32) - 1, 1 << 32, 1 << 45, i128::MAX]);
    let anywhere = rng.i128(least..=greatest) >> rng.u32(..100);
    let near_edges = [least, greatest.saturating_sub(span), i128::from(i64::MAX) - span / 2, i64::MIN.into(), anywhere];
    let low = if rng.bool() { pick(rng, &[0, 1, -span / 2]) } else { pick(rng, &near_edges) }.clamp(least, greatest);
    low..=low.saturating_add(span).min(greatest)
}

pub fn text(rng: &mut Rng, alphabet: &[&str]) -> String {
    let longest = pick(rng, &[1, 3, 3, 9, 20, 45]);
    (0..rng.usize(..=longest)).map(|_| pick(rng, alphabet)).collect()
}

fn double(rng: &mut Rng) -> f64 {
    match rng.u8(..4) {
        0 => pick(
            rng,
            &[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324, 1e15, 1e16, 1e-4],
        ),
        1 => f64::from_bits(rng.u64(..)),
        _ => f64::from(rng.i8(..)) / 4.0,
    }
}

fn interval(rng: &mut Rng) -> Interval {
    let mut count = || pick(rng, &[0, 0, 0, 0, 1, 1, -1, 30, 14, i32::MAX, -i32::MAX]);
    let (months, days) = (count(), count());
    Interval { months, days, micros: pick(rng, &[0, 0, 1, -1_500_000, Interval::MICROS_PER_DAY, i64::MAX, -i64::MAX]) }
}

/// Never NULL.
pub fn present_values(rng: &mut Rng, data_type: &DataType, len: usize) -> Vec<Value> {
    const ALPHABETS: [&[&str]; 3] =
        [&["a", "b"], &["a", "B", " ", "1", "%", "_", "\\"], &["a", "é", "ß", "😀", "\0", "İ", "\u{301}"]];
    let range = data_type.integer_range().map(|(least, greatest)| some_range(rng, least, greatest));
    let (alphabet, distinct) = (pick(rng, &ALPHABETS), pick(rng, &[1, 3, len.max(1), len.max(1)]));
    let pool = Vec::from_iter((0..distinct).map(|_| match (data_type, &range) {
        (_, Some(range)) => {
            let within = rng.i128(range.clone());
            Value::from_stored_integer(pick(rng, &[*range.start(), *range.end(), within, within]), data_type)
        }
        (DataType::Float, _) => f64::from(double(rng) as f32).into(),
        (DataType::Double, _) => double(rng).into(),
        (DataType::Varchar, _) => text(rng, alphabet).into(),
        (DataType::Blob, _) => Vec::from_iter((0..rng.usize(..12)).map(|_| pick(rng, b"a\\'\0\xff"))).into(),
        (DataType::Json, _) => {
            pick(rng, &["null", " 1e2", r#""\u00e9""#, r#"{"a": [1, {"b": null}], "61": ""}"#, "[[], 2]"]).into()
        }
        (DataType::List(item), _) => {
            let len = rng.usize(..4);
            Value::List(values(rng, item, len).into())
        }
        (DataType::Struct(fields), _) => Value::Struct(
            fields.iter().map(|field| (field.name.clone(), values(rng, &field.data_type, 1).remove(0))).collect(),
        ),
        _ => interval(rng).into(),
    }));
    (0..len).map(|_| pick(rng, &pool)).collect()
}

pub fn values(rng: &mut Rng, data_type: &DataType, len: usize) -> Vec<Value> {
    let nulls = pick(rng, &[0.0, 0.0, 0.0, 0.1, 0.1, 0.6, 1.0]);
    present_values(rng, data_type, len)
        .into_iter()
        .map(|value| if rng.f64() < nulls { Value::Null } else { value })
        .collect()
}

/// With bounds that may be loose, but stay within `limits`, and codes that may be wider than needed.
pub fn ints(rng: &mut Rng, values: &[i64], limits: (i128, i128)) -> Ints {
    let (min, max) = bounds(values);
    let mut slack = || pick(rng, &[0, 0, 0, 1, 300, 1 << 33, 1 << 64]);
    let min = (i128::from(min) - slack()).max(limits.0).max(i64::MIN.into()) as i64;
    let max = (i128::from(max) + slack()).min(limits.1).min(i64::MAX.into()) as i64;
    let offsets = values.iter().map(|value| value.wrapping_sub(min));
    match max.abs_diff(min).max(pick(rng, &[0, 0, 0, 1 << 8, 1 << 16, 1 << 32])) {
        0..0x100 => Ints::from_codes(Vec::from_iter(offsets.map(|offset| offset as u8)), min, max),
        0x100..0x1_0000 => Ints::from_codes(Vec::from_iter(offsets.map(|offset| offset as u16)), min, max),
        0x1_0000..0x1_0000_0000 => Ints::from_codes(Vec::from_iter(offsets.map(|offset| offset as u32)), min, max),
        _ => Ints::from_codes(values.to_vec(), min, max),
    }
}

/// A run within other strings, or codes of entries that may or may not be a dictionary.
fn texts(rng: &mut Rng, rows: &Texts, data_type: &DataType) -> Texts {
    let unused: [&[u8]; 2] = if data_type.is_nested() { [b"", b"\xff"] } else { [b"unused", "é".as_bytes()] };
    let mut entries = Vec::from_iter(rows.iter().chain(unused));
    if rng.u8(..3) == 0 {
        entries.rotate_right(1);
        return Texts::from_iter(entries).slice(1..rows.len() + 1);
    }
    let is_dictionary = rng.bool();
    if is_dictionary {
        entries.sort();
        entries.dedup();
    }
    rng.shuffle(&mut entries);
    let mut strings = StringsBuilder::default();
    entries.iter().for_each(|entry| strings.push(entry));
    let mut code = |row| {
        if rng.bool() {
            entries.iter().position(|entry| *entry == row)
        } else {
            entries.iter().rposition(|entry| *entry == row)
        }
    };
    let codes = Vec::from_iter(rows.iter().map(|row| code(row).unwrap() as i64));
    let strings = if is_dictionary { strings.finish_dictionary() } else { strings.finish() };
    Texts::coded(strings, ints(rng, &codes, (0, entries.len() as i128 - 1)))
}

/// These values in some layout, with other values in the slots of the NULLs.
pub fn vector(rng: &mut Rng, values: &[Value], data_type: &DataType) -> Vector {
    if !values.is_empty() && values.iter().all(|value| *value == values[0]) && rng.bool() {
        return Vector::repeat(&values[0], data_type, values.len());
    }
    let neighbour = values.iter().find(|value| !value.is_null()).filter(|_| rng.bool());
    let fillers = present_values(rng, data_type, values.len());
    let slots = values
        .iter()
        .zip(&fillers)
        .map(|(value, filler)| if value.is_null() { neighbour.unwrap_or(filler) } else { value });
    let plain = Vector::from_values(&Vec::from_iter(slots.cloned()), data_type);
    let laid_out = match plain.data() {
        Data::Ints(_) if data_type.may_be_wide() && rng.u8(..4) == 0 => Vector::new(Data::Wides(plain.wides())),
        Data::Ints(tight) => ints(rng, &tight.values(), data_type.integer_range().unwrap()).into(),
        Data::Texts(rows) => texts(rng, rows, data_type).into(),
        _ => plain,
    };
    laid_out.with_validity(Some(values.iter().map(|value| u8::from(!value.is_null())).collect()))
}

pub fn column(rng: &mut Rng, data_type: &DataType, len: usize) -> (Vec<Value>, Vector) {
    let values = values(rng, data_type, len);
    let vector = vector(rng, &values, data_type);
    (values, vector)
}

/// Two columns that share many values.
pub fn related_columns(rng: &mut Rng, data_type: &DataType, len: usize) -> [(Vec<Value>, Vector); 2] {
    let (first, mut second) = (column(rng, data_type, len), values(rng, data_type, len));
    match rng.u8(..4) {
        0 if len > 0 => second.fill(pick(rng, &first.0)),
        1 => {
            second =
                Vec::from_iter(first.0.iter().map(|same| if rng.bool() { same.clone() } else { pick(rng, &first.0) }))
        }
        _ => {}
    }
    let laid_out = vector(rng, &second, data_type);
    let mut both = [first, (second, laid_out)];
    rng.shuffle(&mut both);
    both
}

/// A vector's values, after checking what every vector promises about its slots. All NaNs are made the same.
pub fn read(vector: &Vector, data_type: &DataType) -> Vec<Value> {
    match vector.data() {
        Data::Ints(ints) => assert!(ints.values().iter().all(|value| (ints.min()..=ints.max()).contains(value))),
        Data::Wides(_) => assert!(data_type.may_be_wide()),
        Data::Texts(texts) => {
            assert!(!data_type.is_text() || texts.iter().all(|text| str::from_utf8(text).is_ok()))
        }
        _ => {}
    }
    if let Some((least, greatest)) = data_type.integer_range() {
        assert!(vector.wides().iter().all(|value| (least..=greatest).contains(value)), "{vector:?} is not {data_type}");
    }
    let values = Vec::from_iter((0..vector.len()).map(|row| match vector.value(row, data_type) {
        Value::Double(value) if value.is_nan() => f64::NAN.into(),
        value => value,
    }));
    assert!(!vector.is_constant() || values.iter().all(|value| *value == values[0]));
    values
}

/// The plainest vector of one value.
pub fn single(value: &Value, data_type: &DataType) -> Vector {
    Vector::from_values(std::slice::from_ref(value), data_type)
}
