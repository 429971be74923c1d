//! How a load meets the catalog and other writers. The CSV format has its own tests.

use std::io::{self, Read};

use basalt::{Connection, ErrorCode, Feed, IfExists, LoadOptions, Result, Step, Task, Tuning};

use crate::support::{advance, connect, finish, lines, prepared_with};

fn load(connection: &Connection, csv: &str, if_exists: IfExists) -> Result<u64> {
    Ok(connection.load_csv_from("t", csv.as_bytes(), LoadOptions { if_exists, ..LoadOptions::default() })?.rows)
}

/// A load into `t` that has been given `csv` and waits for more.
fn half_loaded(connection: &Connection, csv: &str) -> (Task, Feed) {
    let (mut task, feed) = connection.load_csv("t", LoadOptions::default());
    feed.push(csv.into());
    assert!(matches!(advance(&mut task), Ok(Step::Waiting)));
    (task, feed)
}

#[test]
fn if_exists_decides_what_happens_to_the_table() {
    let connection = prepared_with("");
    assert_eq!(load(&connection, "a,b\n1,x\n", IfExists::Error), Ok(1));
    assert_eq!(load(&connection, "a,b\n2,y\n", IfExists::Error).unwrap_err().code, ErrorCode::AlreadyExists);
    assert_eq!(load(&connection, "a,b\n3,z\n4,z\n", IfExists::Append), Ok(2));
    assert_eq!(lines(&connection, "SELECT * FROM t"), ["1 x", "3 z", "4 z"]);
    assert_eq!(load(&connection, "day\n2024-01-31\n", IfExists::Replace), Ok(1));
    assert_eq!(lines(&connection, "SELECT * FROM t"), ["2024-01-31"]);
}

#[test]
fn a_view_cannot_be_loaded_into() {
    let connection = prepared_with("CREATE VIEW t AS SELECT 1 AS a");
    for if_exists in [IfExists::Append, IfExists::Replace, IfExists::Error] {
        assert!(load(&connection, "a\n2\n", if_exists).unwrap_err().message.contains("view"));
    }
}

#[test]
fn a_failed_load_changes_nothing() {
    let connection = prepared_with("CREATE TABLE t AS SELECT 1 AS a, 2 AS b");
    assert!(load(&connection, "a,b\n3,4\n5,six\n", IfExists::Append).unwrap_err().message.contains("line 3"));
    assert!(load(&connection, "a,b\n3,4\n5,6,7\n", IfExists::Replace).is_err());
    assert_eq!(lines(&connection, "SELECT * FROM t"), ["1 2"]);
}

#[test]
fn a_failing_reader_fails_the_load() {
    struct Unplugged;
    impl Read for Unplugged {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("unplugged"))
        }
    }
    let connection = prepared_with("");
    let error = connection.load_csv_from("t", b"a\n1\n".chain(Unplugged), LoadOptions::default()).unwrap_err();
    assert!(error.message.contains("unplugged"));
    assert!(lines(&connection, "SHOW TABLES").is_empty());
}

#[test]
fn a_cancelled_load_leaves_nothing() {
    let connection = connect(1, Tuning::tiny());
    drop(half_loaded(&connection, &"word\n".repeat(100)));
    assert_eq!(connection.database().memory_used(), 0);
    assert!(lines(&connection, "SHOW TABLES").is_empty());
}

#[test]
fn writes_go_on_during_a_load_which_takes_its_place_when_it_commits() {
    let connection = connect(3, Tuning::tiny());
    connection.execute_script("CREATE TABLE t (word VARCHAR)").unwrap();
    let (task, feed) = half_loaded(&connection, &format!("word\n{}", "red\ngreen\n".repeat(20)));
    connection.execute_script("INSERT INTO t VALUES ('blue'), ('red')").unwrap();
    assert_eq!(lines(&connection, "SELECT count(*) FROM t"), ["2"]);
    feed.finish();
    assert_eq!(finish(task).unwrap().affected_rows, 40);
    assert_eq!(lines(&connection, "SELECT * FROM t LIMIT 4"), ["blue", "red", "red", "green"]);
    assert_eq!(
        lines(&connection, "SELECT word, count(*) FROM t GROUP BY 1 ORDER BY 1"),
        ["blue 1", "green 20", "red 21"]
    );
}

#[test]
fn a_load_fails_if_its_table_changed_meanwhile() {
    for change in ["DROP TABLE t", "CREATE OR REPLACE TABLE t (a DATE)"] {
        let connection = prepared_with("CREATE TABLE t (a INT)");
        let (task, feed) = half_loaded(&connection, "a\n1\n");
        connection.execute_script(change).unwrap();
        feed.finish();
        assert!(finish(task).unwrap_err().message.contains("while it was being loaded"), "{change}");
    }
}

#[test]
fn two_loads_may_create_the_same_table() {
    let connection = prepared_with("");
    let loads = ["a,b\n1,x\n", "a,b\n2,y\n", "other\nz\n"].map(|csv| half_loaded(&connection, csv));
    let outcomes = loads.map(|(task, feed)| {
        feed.finish();
        finish(task).is_ok()
    });
    assert_eq!(outcomes, [true, true, false]);
    assert_eq!(lines(&connection, "SELECT * FROM t"), ["1 x", "2 y"]);
}
