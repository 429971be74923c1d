//! Snapshots, the order of writers, and cancellation.

use std::time::Duration;

use basalt::{DataType, Step, Task, Tuning};

use crate::support::{advance, assert_memory_returns_to, connect, finish, lines, prepared_with, start};

const ENDLESS: &str = "range(1000000000000000) r(i)";

fn work_a_little(task: &mut Task) {
    for _ in 0..20 {
        assert!(matches!(task.step(Duration::ZERO), Ok(Step::Working)));
    }
}

#[test]
fn a_read_sees_the_moment_it_was_started() {
    let connection = prepared_with("CREATE TABLE t AS SELECT * FROM range(10)");
    let mut read = start(&connection, "SELECT count(*) FROM t");
    connection.execute_script("INSERT INTO t VALUES (10); DROP TABLE t; CREATE TABLE t (other DATE)").unwrap();
    let Ok(Step::Rows(batch)) = advance(&mut read) else { panic!("expected rows") };
    assert_eq!(batch.column(0).value(0, &DataType::BigInt), 10.into());
}

#[test]
fn an_open_stream_is_not_changed_by_writes_and_does_not_block_them() {
    let connection = connect(3, Tuning::tiny());
    connection.execute_script("CREATE TABLE t AS SELECT 'w' || i AS word FROM range(200) r(i)").unwrap();
    let mut words = Vec::new();
    for rows in connection.stream("SELECT word FROM t", &[]).unwrap() {
        words.extend(rows.unwrap().column::<String>(0).unwrap());
        connection.execute("INSERT INTO t VALUES (?)", &[format!("new{}", words.len()).into()]).unwrap();
    }
    assert_eq!(words, Vec::from_iter((0..200).map(|i| format!("w{i}"))));
}

#[test]
fn writers_take_turns_in_the_order_they_were_started() {
    let connection = prepared_with("CREATE TABLE t (n BIGINT)");
    let [first, abandoned, mut last] = [(); 3].map(|()| start(&connection, "INSERT INTO t SELECT count(*) FROM t"));
    assert!(matches!(advance(&mut last), Ok(Step::Waiting)));
    assert_eq!(lines(&connection, "SELECT count(*) FROM t"), ["0"]);
    assert_eq!(finish(first).unwrap().affected_rows, 1);
    assert!(matches!(advance(&mut last), Ok(Step::Waiting)));
    drop(abandoned);
    finish(last).unwrap();
    assert_eq!(lines(&connection, "SELECT n FROM t"), ["0", "1"]);
}

#[test]
fn a_failed_writer_frees_the_lock_before_it_is_dropped() {
    let connection = prepared_with("CREATE TABLE t (n INT)");
    let mut failed = start(&connection, "INSERT INTO t VALUES ('many')");
    assert!(advance(&mut failed).is_err());
    finish(start(&connection, "INSERT INTO t VALUES (1)")).unwrap();
}

#[test]
fn a_cancelled_statement_leaves_no_rows_no_lock_and_no_memory() {
    let statements = [
        format!("SELECT sum(i) FROM {ENDLESS}"),
        format!("SELECT i, count(*) FROM {ENDLESS} GROUP BY i"),
        format!("SELECT i FROM {ENDLESS} ORDER BY -i"),
        format!("SELECT * FROM {ENDLESS} WHERE i % 2 = 2"),
        "SELECT count(*) FROM range(100000) a(i), range(100000) b(i) WHERE a.i + b.i < 0".to_owned(),
        format!("EXPLAIN ANALYZE SELECT * FROM {ENDLESS}"),
        format!("INSERT INTO t SELECT * FROM {ENDLESS}"),
        format!("CREATE OR REPLACE TABLE t AS SELECT * FROM {ENDLESS}"),
    ];
    for (threads, tuning) in [(1, Tuning::default()), (3, Tuning::default()), (3, Tuning::tiny())] {
        let connection = connect(threads, tuning);
        connection.execute_script("CREATE TABLE t AS SELECT 1::BIGINT AS n").unwrap();
        let at_rest = connection.database().memory_used();
        for sql in &statements {
            let mut task = start(&connection, sql);
            work_a_little(&mut task);
            assert_eq!(lines(&connection, "SELECT * FROM t"), ["1"], "during {sql}");
            drop(task);
            assert_memory_returns_to(&connection, at_rest);
            assert_eq!(lines(&connection, "SELECT * FROM t"), ["1"], "after {sql}");
            finish(start(&connection, "DROP TABLE IF EXISTS other")).unwrap();
        }
    }
}

#[test]
fn progress_rises_to_its_total() {
    let connection = connect(1, Tuning::tiny());
    connection.execute_script("CREATE TABLE t AS SELECT * FROM range(100)").unwrap();
    let mut task = start(&connection, "SELECT sum(range) FROM t");
    let mut seen = Vec::new();
    while !matches!(task.step(Duration::ZERO).unwrap(), Step::Done(_)) {
        seen.push(task.progress().done());
    }
    assert!(seen.is_sorted() && seen.iter().any(|done| (1..100).contains(done)), "{seen:?}");
    assert_eq!((task.progress().done(), task.progress().total()), (100, 100));
}

/// Each insert adds rows that sum to zero and numbers them by what it read, so a torn or lost write would show.
#[test]
fn threads_see_whole_commits_only() {
    const WRITES: i64 = 20;
    let connection = connect(3, Tuning::tiny());
    connection.execute_script("CREATE TABLE ledger (entry BIGINT, amount BIGINT)").unwrap();
    let database = connection.database();
    let insert = "INSERT INTO ledger SELECT (SELECT count(*) // 11 FROM ledger), i FROM range(-5, 6) r(i)";
    let check = "SELECT count(*) = 11 * count(DISTINCT entry) AND coalesce(sum(amount), 0) = 0 FROM ledger";
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let connection = database.connect();
                for _ in 0..WRITES {
                    assert_eq!(connection.execute(insert, &[]), Ok(11));
                    assert_eq!(lines(&connection, check), ["true"]);
                }
            });
        }
    });
    assert_eq!(lines(&connection, "SELECT max(entry) + 1 FROM ledger"), [(3 * WRITES).to_string()]);
}
