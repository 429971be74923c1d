//! What a reader fetches, and what it makes of it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use basalt_formats::{ByteSource, Bytes};
use basalt_types::task::Work;
use basalt_types::{Batch, Budget, DataType, Field, Ints, Texts, Tuning, Value};

use crate::round_trip::table_of;
use crate::support::{Table, context, open, read, sample, source, usual};

struct Counted(Bytes, Arc<AtomicU64>);

impl ByteSource for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn fetch(&self, range: Range<u64>) -> Work<'_, Bytes> {
        self.1.fetch_add(range.end - range.start, Relaxed);
        self.0.fetch(range)
    }
}

/// The column `c` of row `r` holds `c + r`.
fn numbers(columns: usize, rows: usize) -> Table {
    let fields = (0..columns).map(|at| Field { name: format!("c{at}"), data_type: DataType::BigInt }).collect();
    Table { fields, batches: vec![Batch::new((0..columns).map(|at| Ints::sequence(at as i64, rows).into()), rows)] }
}

/// Checks the fourth of ten columns, and gives the number of parts.
fn read_one_column(bytes: &[u8], rows: usize) -> usize {
    let fetched = Arc::new(AtomicU64::new(0));
    let file = open(Counted(source(bytes), fetched.clone()), bytes.starts_with(b"ARROW"), &usual()).unwrap();
    let mut table = Table { fields: vec![file.fields()[3].clone()], batches: Vec::new() };
    (0..file.parts()).for_each(|part| table.add(file.read(part, &[3], &usual()), &usual()).unwrap());
    assert!(
        table
            .values(0)
            .into_iter()
            .eq((3..3 + rows as i128).map(|value| Value::from_stored_integer(value, &DataType::BigInt)))
    );
    assert!(fetched.load(Relaxed) < bytes.len() as u64 * 12 / 100, "{fetched:?} of {}", bytes.len());
    file.parts()
}

#[test]
fn one_column_costs_its_own_bytes() {
    for format in ["none", "arrow-file"] {
        read_one_column(&numbers(10, 30_000).write(format, &usual()).unwrap(), 30_000);
    }
}

#[test]
fn a_large_record_batch_is_divided() {
    let mut writing = usual();
    writing.tuning.pack_rows = 1 << 20;
    assert_eq!(read_one_column(&numbers(10, 220_000).write("arrow-file", &writing).unwrap(), 220_000), 4);
}

#[test]
fn dictionaries_stay_dictionaries() {
    let words = Texts::from_iter((0..1000).map(|row| ["north", "south"][row % 2]));
    let fields = vec![Field { name: "word".into(), data_type: DataType::Varchar }];
    let parquet = Table { fields, batches: vec![Batch::new([words.into()], 1000)] }.write("snappy", &usual()).unwrap();
    for bytes in [parquet, sample("dictionaries.arrows")] {
        let table = read(&bytes, &usual()).unwrap();
        let strings = table.batches[0].column(0).texts().strings();
        assert!(strings.is_dictionary() && strings.len() == 2);
    }
}

#[test]
fn a_stream_may_follow_another_of_the_same_columns() {
    let stream =
        |data_type: DataType| table_of(vec![(data_type, vec![Value::Integer(1)])]).write("arrow", &usual()).unwrap();
    let (first, other) = (stream(DataType::Integer), stream(DataType::BigInt));
    assert_eq!(read(&first.repeat(2), &usual()).unwrap().columns(), ["c0 INTEGER: 1 | 1"]);
    assert!(read(&[first, other].concat(), &usual()).unwrap_err().message.contains("other columns"));
}

#[test]
fn a_wide_table_needs_little_more_memory_than_its_values() {
    let fields = (0..100).map(|at| Field { name: format!("c{at}"), data_type: DataType::Boolean }).collect();
    let table = Table { fields, batches: vec![Batch::new(vec![Ints::repeat(1, 10_000).into(); 100], 10_000)] };
    let short = context(Tuning::default(), Budget::new(6 << 20));
    for format in ["snappy", "arrow"] {
        for writing in [&usual(), &short] {
            let again = read(&table.write(format, writing).unwrap(), &short).unwrap();
            assert_eq!(again.values(99), table.values(99));
        }
    }
}
