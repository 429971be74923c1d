//! Apache's test files, from the folder that `BASALT_TEST_DATA` names. tests/node/parquet.test.mjs compares their
//! values with DuckDB's.

use std::io::Write;
use std::path::PathBuf;

use basalt_types::Value;

use crate::support::{check_summaries, read, usual};

/// Each with its name.
pub fn public_files() -> Vec<(String, Vec<u8>)> {
    let data = PathBuf::from(std::env::var_os("BASALT_TEST_DATA").unwrap_or_default());
    let entries = ["parquet", "parquet-brotli"].map(|folder| std::fs::read_dir(data.join(folder)));
    let mut paths = Vec::from_iter(entries.into_iter().flatten().flatten().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    paths.sort();
    if paths.is_empty() {
        // Written past the harness, which hides the output of tests that pass.
        std::io::stderr().write_all(b"skipped the public Parquet files: BASALT_TEST_DATA has none\n").unwrap();
    }
    paths.iter().map(|path| (path.file_stem().unwrap().display().to_string(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn each_is_read_and_survives_our_writers() {
    for (name, bytes) in public_files() {
        let table = read(&bytes, &usual()).unwrap_or_else(|error| panic!("{name}: {error}"));
        check_summaries(&bytes);
        for format in ["snappy", "arrow"] {
            let again = read(&table.write(format, &usual()).unwrap(), &usual()).unwrap();
            assert_eq!(again.fields, table.fields, "{name} as {format}");
            assert!((0..table.fields.len()).all(|at| again.values(at) == table.values(at)), "{name} as {format}");
        }
        if name == "int96_from_spark" {
            let micros = Vec::from_iter(table.values(0).iter().map(Value::stored_integer));
            let known = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000].map(Some);
            assert_eq!(micros, [&known[..], &[None, Some(9089380393200000000)]].concat());
        }
    }
}
