//! TPC-H at a small scale. The benchmark checks the published answers, which exist only for scale factor 1.

use basalt::{Connection, LoadOptions, Rows, Tuning, Value};
use basalt_tpch::{Generator, Parameters, QUERY_NUMBERS, SCHEMA, TABLES, query};

use crate::optimizer::outline;
use crate::support::connect;

const SCALE: f64 = 0.01;

fn files() -> [Vec<u8>; TABLES.len()] {
    let generator = Generator::for_tests(SCALE);
    TABLES.map(|table| {
        let mut csv = Vec::new();
        generator.write_csv(table, &mut csv).unwrap();
        csv
    })
}

fn loaded(files: &[Vec<u8>], threads: usize, tuning: Tuning) -> Connection {
    let connection = connect(threads, tuning);
    connection.execute_script(SCHEMA).unwrap();
    for (table, csv) in TABLES.iter().zip(files) {
        connection.load_csv_from(table, csv.as_slice(), LoadOptions::default()).unwrap();
    }
    connection
}

/// Sorted, because some queries leave ties open, and with floats rounded, because their sums depend on order.
fn answer(rows: &Rows) -> Vec<String> {
    let cell =
        |value: Value| if let Value::Double(number) = value { format!("{number:.9e}") } else { format!("{value:?}") };
    let mut lines = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.values().map(cell)).join(" ")));
    lines.sort();
    lines
}

#[test]
fn all_configurations_agree() {
    let files = files();
    let small = Tuning {
        batch_rows: 200,
        morsel_rows: 700,
        pack_rows: 1500,
        dictionary_entries: 30,
        local_groups: 100,
        partition_rows: 500,
        file_chunk_bytes: 50_000,
        ..Tuning::default()
    };
    let reference = loaded(&files, 1, Tuning::default());
    let others = [loaded(&files, 3, Tuning::default()), loaded(&files, 3, small)];
    for number in QUERY_NUMBERS {
        let mut rows_seen = 0;
        for parameters in [Parameters::Validation, Parameters::Other] {
            let sql = query(number, parameters, SCALE);
            let run = |connection: &Connection| {
                answer(&connection.query(&sql, &[]).unwrap_or_else(|error| panic!("Q{number}: {error}")))
            };
            let expected = run(&reference);
            others
                .iter()
                .for_each(|other| assert_eq!(run(other), expected, "Q{number} with {parameters:?} parameters"));
            rows_seen += expected.len();
        }
        assert!(rows_seen > 0, "Q{number} has no rows to compare");
    }
}

/// After a change that is meant to alter plans, run with `INSTA_UPDATE=always` and read the difference.
#[test]
fn plans_keep_their_shape() {
    let connection = loaded(&files(), 1, Tuning::default());
    let plan = |number| format!("Q{number}\n{}", outline(&connection, &query(number, Parameters::Validation, SCALE)));
    insta::assert_snapshot!(Vec::from_iter(QUERY_NUMBERS.map(plan)).join("\n\n"));
}
