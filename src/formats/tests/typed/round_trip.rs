//! Random tables come back from each format as they went in.

use basalt_types::{Batch, DataType, ErrorCode, Field, Interval, Value, Vector};
use fastrand::Rng;

use crate::support::{Table, check_summaries, read, tiny, usual};

pub const FORMATS: [&str; 7] = ["arrow", "arrow-file", "none", "snappy", "gzip", "zstd", "lz4"];

fn random_type(rng: &mut Rng, depth: usize) -> DataType {
    use DataType::*;
    let precision = rng.u8(1..=38);
    let scalars = [
        Null,
        Boolean,
        TinyInt,
        SmallInt,
        Integer,
        BigInt,
        HugeInt,
        UTinyInt,
        USmallInt,
        UInteger,
        UBigInt,
        Float,
        Double,
        Varchar,
        Blob,
        Date,
        Timestamp,
        TimestampTz,
        TimestampNs,
        Time,
        Interval,
        Uuid,
        Json,
    ];
    match rng.u8(..if depth < 3 { 10 } else { 6 }) {
        0 => Decimal { precision, scale: rng.u8(..=precision) },
        1..6 => rng.choice(scalars).unwrap(),
        6..8 => DataType::list_of(random_type(rng, depth + 1)),
        kind => {
            let name = |at| if kind == 8 { format!("f{at}") } else { String::new() };
            Struct(
                (0..rng.u8(1..4)).map(|at| Field { name: name(at), data_type: random_type(rng, depth + 1) }).collect(),
            )
        }
    }
}

fn random_value(rng: &mut Rng, data_type: &DataType) -> Value {
    if rng.u8(..5) == 0 || *data_type == DataType::Null {
        return Value::Null;
    }
    let text =
        |rng: &mut Rng| String::from_iter((0..rng.u8(..3) * rng.u8(..50)).map(|_| ['a', 'é', '\0'][rng.usize(..3)]));
    match data_type {
        DataType::Float | DataType::Double => {
            Value::Double(rng.choice([0.0, -0.0, f64::NAN, f64::NEG_INFINITY, 0.5, -3.0, 1e10]).unwrap())
        }
        DataType::Varchar | DataType::Blob => Value::from_stored_bytes(text(rng).as_bytes(), data_type),
        DataType::Json => Value::from_stored_bytes(format!("[{}]", rng.u8(..4)).as_bytes(), data_type),
        DataType::Interval => {
            Value::Interval(Interval { months: rng.i32(0..), days: rng.i32(0..), micros: 1000 * rng.i64(0..9) })
        }
        DataType::List(item) => Value::List((0..rng.u8(..4)).map(|_| random_value(rng, item)).collect()),
        DataType::Struct(fields) => Value::Struct(
            fields.iter().map(|field| (field.name.clone(), random_value(rng, &field.data_type))).collect(),
        ),
        _ => {
            let (min, max) = data_type.integer_range().unwrap();
            let stored = [min, max, 0, 1, rng.i128(min..=max)][rng.usize(..5)];
            Value::from_stored_integer(stored, data_type)
        }
    }
}

pub fn table_of(columns: Vec<(DataType, Vec<Value>)>) -> Table {
    let field =
        |(at, (data_type, _)): (usize, &(DataType, _))| Field { name: format!("c{at}"), data_type: data_type.clone() };
    let vectors = columns.iter().map(|(data_type, values)| Vector::from_values(values, data_type));
    Table {
        fields: columns.iter().enumerate().map(field).collect(),
        batches: vec![Batch::new(vectors, columns[0].1.len())],
    }
}

pub fn random_table(rng: &mut Rng) -> Table {
    let rows = rng.usize(..3) * rng.usize(..40);
    let column = |_| {
        let data_type = random_type(rng, 0);
        // Few distinct values make dictionaries and long runs.
        let pool = Vec::from_iter((0..rng.usize(1..4).pow(4)).map(|_| random_value(rng, &data_type)));
        (data_type, (0..rows).map(|_| pool[rng.usize(..pool.len())].clone()).collect())
    };
    table_of((0..5).map(column).collect())
}

#[test]
fn random_tables() {
    let mut summaries = 0;
    for seed in 0..350 {
        let mut rng = Rng::with_seed(seed);
        let (table, format) = (random_table(&mut rng), FORMATS[seed as usize % FORMATS.len()]);
        let [writing, reading] = [(); 2].map(|()| if rng.bool() { tiny() } else { usual() });
        let bytes = table.write(format, &writing).unwrap();
        let again = read(&bytes, &reading).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(again.columns(), table.columns(), "seed {seed}");
        assert_eq!(writing.budget.used() + reading.budget.used(), 0);
        summaries += if bytes.starts_with(b"PAR1") { check_summaries(&bytes) } else { 0 };
    }
    assert!(summaries > 300);
}

#[test]
fn intervals_that_parquet_cannot_hold_become_text_or_an_error() {
    let interval = |days, micros| Value::Interval(Interval { months: 1, days, micros });
    for (days, micros) in [(0, 1), (0, -1000), (0, 5_000_000_000_000), (-1, 0)] {
        let mut values = vec![interval(2, 0); 20];
        values.extend([Value::Null, interval(days, micros)]);
        let table = table_of(vec![(DataType::Interval, values)]);
        assert_eq!(read(&table.write("none", &usual()).unwrap(), &usual()).unwrap().columns(), table.columns());
        assert_eq!(table.write("none", &tiny()).unwrap_err().code, ErrorCode::Conversion);
    }
}

#[test]
fn the_deepest_type_survives() {
    let (mut data_type, mut value) = (DataType::Integer, Value::Integer(7));
    for _ in 0..basalt_types::MAX_NESTING {
        (data_type, value) = (DataType::list_of(data_type), Value::List([value, Value::Null].into()));
    }
    let table = table_of(vec![(data_type, vec![value, Value::Null])]);
    for format in ["arrow", "none"] {
        assert_eq!(read(&table.write(format, &usual()).unwrap(), &usual()).unwrap().columns(), table.columns());
    }
}
