//! Cached plans, and what EXPLAIN says.

use basalt::{ErrorCode, Tuning, Value};

use crate::support::{connect, lines, prepared_with};

#[test]
fn a_statement_follows_the_schema() {
    let connection = prepared_with("");
    let statement = connection.prepare("SELECT * FROM t").unwrap();
    let run = || connection.query(&statement, &[]).map(|rows| rows.to_string()).map_err(|error| error.code);
    assert_eq!(run(), Err(ErrorCode::UnknownTable));
    connection.execute_script("CREATE TABLE t AS SELECT 1 AS a").unwrap();
    assert_eq!(run(), Ok("a\n1\n".into()));
    connection.execute_script("CREATE OR REPLACE TABLE t AS SELECT 'x' AS b, 2 AS c").unwrap();
    assert_eq!(run(), Ok("b | c\nx | 2\n".into()));
    connection.execute_script("DROP TABLE t; CREATE VIEW t AS SELECT 3 AS d").unwrap();
    assert_eq!(run(), Ok("d\n3\n".into()));
    connection.execute_script("DROP VIEW t").unwrap();
    assert_eq!(run(), Err(ErrorCode::UnknownTable));
}

#[test]
fn a_cached_plan_assumes_nothing_about_the_data() {
    let connection = connect(1, Tuning::tiny());
    connection.execute_script("CREATE TABLE t AS SELECT i AS k, i AS v FROM range(100) r(i)").unwrap();
    let sql = "SELECT count(*), count(DISTINCT a.k), max(a.v * 2) FROM t a JOIN t b USING (k) WHERE b.k > 97";
    assert_eq!(lines(&connection, sql), ["2 2 198"]);
    connection.execute_script("INSERT INTO t VALUES (99, 4000000000000), (NULL, 1), (5000000000, NULL)").unwrap();
    assert_eq!(lines(&connection, sql), ["6 3 8000000000000"]);
}

#[test]
fn parameters_of_another_type_get_another_plan() {
    let connection = prepared_with("");
    let cases = [
        Value::from(1),
        Value::from(1_i64 << 40),
        Value::from("text"),
        Value::Null,
        Value::from(0.5),
        Value::Decimal { unscaled: 15, scale: 1 },
        Value::Decimal { unscaled: 123_456_789, scale: 4 },
        Value::Date(19_000),
    ];
    for value in cases.iter().chain(&cases) {
        let rows = connection.query("SELECT ?", std::slice::from_ref(value)).unwrap();
        assert_eq!(&rows.row(0).unwrap().get::<Value>(0).unwrap(), value);
    }
}

#[test]
fn a_cached_plan_gives_fresh_values() {
    let connection = prepared_with("");
    for sql in ["SELECT random()", "SELECT now()"] {
        let first = lines(&connection, sql);
        std::thread::sleep(std::time::Duration::from_millis(2));
        assert_ne!(first, lines(&connection, sql));
    }
}

#[test]
fn a_join_is_planned_again_when_a_table_has_grown() {
    let connection =
        prepared_with("CREATE TABLE ants AS SELECT * FROM range(10); CREATE TABLE bees AS SELECT * FROM range(1000)");
    let ants_are_indexed = || {
        let plan = lines(&connection, "EXPLAIN SELECT count(*) FROM ants JOIN bees USING (range)").remove(0);
        plan.rfind("ants").unwrap() > plan.rfind("bees").unwrap()
    };
    assert!(ants_are_indexed());
    connection.execute_script("INSERT INTO ants SELECT * FROM range(100000)").unwrap();
    assert!(!ants_are_indexed());
}

#[test]
fn only_explain_analyze_runs_the_query() {
    let connection = prepared_with("CREATE TABLE t AS SELECT i, 'x' || i AS word FROM range(1000) r(i)");
    let failing = "SELECT word::INT FROM t";
    assert_eq!(connection.query(format!("EXPLAIN {failing}"), &[]).unwrap().fields()[0].name, "plan");
    assert_eq!(connection.query(format!("EXPLAIN ANALYZE {failing}"), &[]).unwrap_err().code, ErrorCode::Conversion);
    let plan = lines(&connection, "EXPLAIN ANALYZE SELECT i FROM t WHERE i % 7 = 3").remove(0);
    assert!(plan.contains("143") && plan.contains("ms"), "{plan}");
}
