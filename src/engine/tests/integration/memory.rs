//! Passing the memory limit is an ordinary error.

use basalt::{Connection, Database, ErrorCode, LoadOptions, Options, Tuning};

use crate::support::{assert_memory_returns_to, lines, options};

const LIMIT: u64 = 4 << 20;
/// Scattered 64-bit keys, which no encoding shrinks. Far more of them than fit, and than a test could wait for.
const ENDLESS: &str = "(SELECT i * 2654435761 % 1000000000039 AS k FROM range(2000000000) r(i))";

fn small_database(threads: usize) -> Connection {
    let connection = Database::open(Options { memory_limit: LIMIT, ..options(threads, Tuning::default()) }).connect();
    connection.execute_script("CREATE TABLE kept AS SELECT i AS k FROM range(1000) r(i)").unwrap();
    connection
}

#[test]
fn every_kind_of_growth_stops_at_the_limit_and_is_given_back() {
    let statements = [
        format!("SELECT * FROM {ENDLESS}"),
        format!("SELECT * FROM {ENDLESS} ORDER BY k"),
        format!("SELECT * FROM {ENDLESS} ORDER BY k LIMIT 1000000000"),
        format!("SELECT count(*) FROM (SELECT k, count(*) FROM {ENDLESS} GROUP BY k)"),
        format!("SELECT count(DISTINCT k::VARCHAR) FROM {ENDLESS}"),
        format!("SELECT count(*) FROM {ENDLESS} a JOIN {ENDLESS} b USING (k)"),
        format!("CREATE TABLE big AS SELECT * FROM {ENDLESS}"),
        format!("CREATE TABLE big AS SELECT k::VARCHAR AS word FROM {ENDLESS}"),
        format!("INSERT INTO kept SELECT * FROM {ENDLESS}"),
    ];
    for threads in [1, 3] {
        let connection = small_database(threads);
        let at_rest = connection.database().memory_used();
        for sql in &statements {
            let error = connection.query(sql, &[]).unwrap_err();
            assert_eq!(error.code, ErrorCode::OutOfMemory, "{sql}: {error}");
            assert_memory_returns_to(&connection, at_rest);
            assert_eq!(lines(&connection, "SELECT count(*), sum(k) FROM kept"), ["1000 499500"]);
            assert_eq!(lines(&connection, "SHOW TABLES"), ["kept"]);
        }
    }
}

#[test]
fn a_load_past_the_limit_leaves_nothing() {
    let connection = small_database(3);
    let at_rest = connection.database().memory_used();
    let lines_of_csv = (0..300_000_u64).map(|i| format!("{i} and some text to go with it\n"));
    let csv = String::from_iter(std::iter::once("note\n".to_owned()).chain(lines_of_csv));
    let error = connection.load_csv_from("notes", csv.as_bytes(), LoadOptions::default()).unwrap_err();
    assert_eq!(error.code, ErrorCode::OutOfMemory);
    assert_memory_returns_to(&connection, at_rest);
    assert_eq!(lines(&connection, "SHOW TABLES"), ["kept"]);
}

#[test]
fn a_stream_may_be_larger_than_the_limit() {
    let connection = small_database(3);
    let stream = connection.stream("SELECT i * 2654435761 FROM range(2000000) r(i)", &[]).unwrap();
    assert_eq!(stream.map(|rows| rows.unwrap().len()).sum::<usize>(), 2_000_000);
}

#[test]
fn a_dropped_table_is_freed_when_its_last_reader_ends() {
    let connection = small_database(1);
    let reader = connection.stream("SELECT * FROM kept, range(100000)", &[]).unwrap();
    connection.execute_script("DROP TABLE kept").unwrap();
    assert!(connection.database().memory_used() > 0);
    drop(reader);
    assert_eq!(connection.database().memory_used(), 0);
}

#[test]
fn long_text_that_a_join_repeats_is_not_copied_for_each_row() {
    let connection = Database::open(Options { memory_limit: 64 << 20, ..options(1, Tuning::default()) }).connect();
    // A copy for each row of a batch would be more than one vector can hold.
    connection
        .execute_script("CREATE TABLE notes AS SELECT repeat('x', 5000000) || i AS s FROM range(2) r(i)")
        .unwrap();
    let rows = "FROM notes, range(4096) r(i)";
    let either = format!("SELECT count(CASE WHEN i % 64 > 0 THEN s WHEN i > 0 THEN i::VARCHAR END) {rows}");
    assert_eq!(lines(&connection, &either), ["8190"]);
    let greatest = format!("SELECT count(m) FROM (SELECT max(s) AS m {rows} WHERE s LIKE '%0' GROUP BY i)");
    assert_eq!(connection.query(&greatest, &[]).unwrap_err().code, ErrorCode::OutOfMemory);
    let picked = "SELECT right(CASE WHEN i > 1 THEN s WHEN i > 0 THEN i::VARCHAR END, 2) AS e, count(*)
        FROM (SELECT right(s, 1000) AS s FROM notes), range(100) r(i) GROUP BY e ORDER BY e";
    assert_eq!(lines(&connection, picked), ["1 2", "x0 98", "x1 98", "NULL 2"]);
}

#[test]
fn a_write_whose_returned_rows_do_not_fit_has_changed_nothing() {
    let connection = small_database(1);
    let mut outcomes = Vec::new();
    for length in [1000, 2500, 3000, 5000] {
        let sql = format!("UPDATE kept SET k = k + 1 RETURNING k || repeat('x', {length})");
        outcomes.push(connection.query(&sql, &[]).is_ok());
        let updates = outcomes.iter().filter(|succeeded| **succeeded).count();
        assert_eq!(lines(&connection, "SELECT min(k) FROM kept"), [updates.to_string()]);
    }
    assert_eq!((outcomes[0], outcomes[3]), (true, false));
}
