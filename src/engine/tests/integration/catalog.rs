//! What of the catalog belongs to one connection.

use basalt::{ErrorCode, LoadOptions};

use crate::support::{assert_memory_returns_to, finish, lines, prepared_with};

#[test]
fn temporary_objects_are_private() {
    let plain = prepared_with("CREATE TABLE t AS SELECT 0 AS n");
    let [first, second] = [1, 2].map(|n| {
        let connection = plain.database().connect();
        connection
            .execute_script(&format!("CREATE TEMP TABLE t AS SELECT {n} AS n; CREATE TEMP MACRO m() AS {n}"))
            .unwrap();
        connection
    });
    for (connection, n, tables) in
        [(&first, "1", "2 2"), (&plain, "0", "1 1"), (&second, "2", "2 2"), (&first, "1", "2 2")]
    {
        assert_eq!(lines(connection, "SELECT n FROM t"), [n]);
        let counts = "SELECT count(*), (SELECT count(*) FROM system.tables) FROM information_schema.tables";
        assert_eq!(lines(connection, counts), [tables]);
    }
    assert_eq!(lines(&second, "SELECT m()"), ["2"]);
    assert_eq!(plain.query("SELECT m()", &[]).unwrap_err().code, ErrorCode::UnknownFunction);
}

#[test]
fn temporary_tables_go_with_their_connection_even_during_a_transaction() {
    let staying = prepared_with("");
    let (before, leaving) = (staying.database().memory_used(), staying.database().connect());
    leaving.execute_script("CREATE TEMP TABLE t AS FROM range(10000)").unwrap();
    assert!(staying.database().memory_used() > before);
    staying.execute_script("BEGIN").unwrap();
    drop(leaving);
    staying.execute_script("CREATE SCHEMA s; COMMIT").unwrap();
    assert_memory_returns_to(&staying, before);
}

#[test]
fn a_load_finds_its_table_as_sql_does() {
    let connection =
        prepared_with("CREATE SCHEMA s; CREATE TABLE s.keyed (n INT PRIMARY KEY); CREATE TEMP TABLE own (n INT)");
    for name in ["s.keyed", "own", "data.csv"] {
        let (task, feed) = connection.load_csv(name, LoadOptions::default());
        feed.push(b"n\n1\n".to_vec());
        feed.finish();
        finish(task).unwrap();
    }
    assert_eq!(lines(&connection, r#"FROM s.keyed, temp.own, "data.csv""#), ["1 1 1"]);
}

#[test]
fn joins_that_wait_for_their_conditions_are_bounded() {
    let sql = format!("FROM t{}", " JOIN t".repeat(50_000));
    assert_eq!(prepared_with("").prepare(&sql).unwrap_err().code, ErrorCode::LimitExceeded);
}
