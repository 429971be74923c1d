//! What SQL files cannot say: the positions of errors, parameters, and statements too long to write out.

use basalt::{Connection, ErrorCode, Position, Tuning, Value};

use crate::support::{connect, lines};

/// With helper threads that get work, so that their stacks are tried too.
fn connection() -> Connection {
    let connection = connect(3, Tuning::tiny());
    let created = connection.execute_script(
        "CREATE TABLE t (a INTEGER, b VARCHAR, d DATE);
         INSERT INTO t VALUES (1, 'x', '2024-01-01'), (2, 'y', '2024-06-01');
         CREATE TABLE gone (a INTEGER); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone",
    );
    created.map(|_| connection).unwrap()
}

fn joined(count: usize, separator: &str, item: &dyn Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

fn nested(depth: usize, open: &str, core: &str, close: &str) -> String {
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn an_error_points_at_its_cause() {
    let connection = connection();
    for marked in [
        "SELECT a,\n  'é', ^c FROM t",
        "SELECT t.^c FROM t",
        "SELECT ^u.a FROM t",
        "SELECT a FROM t JOIN ^missing ON true",
        "SELECT a FROM ^broken",
        "SELECT 1 + ^nothing(a) FROM t",
        "SELECT a::^INTEGR FROM t",
        "SELECT a FROM t WHERE d > ^'2024-13-01'",
        "SELECT a FROM t WHERE d IN ('2024-01-01', ^'soon')",
        "SELECT sum(a), ^a FROM t WHERE a > 0",
        "SELECT b FROM t GROUP BY b HAVING ^a > 1",
        "SELECT a FROM t WHERE a > ^max(a)",
        "SELECT a FROM t ORDER BY a, ^2",
        "SELECT a, ^rank() FROM t",
        "SELECT 1 UNION ^SELECT 1, 2",
        "SELECT (SELECT a FROM t WHERE a = ^) FROM t",
        "SELECT a FROM t WHERE^",
        "SELECT ^'open",
        "INSERT INTO t (a) VALUES (1), (^'two')",
        "INSERT INTO t (a) VALUES (1), ^(2, 3)",
        "CREATE TABLE ^t (a INTEGER)",
    ] {
        let before = Vec::from_iter(marked.split('^').next().unwrap().split('\n'));
        let column = before[before.len() - 1].chars().count() as u32 + 1;
        let error = connection.query(marked.replace('^', ""), &[]).unwrap_err();
        assert_eq!(error.position, Some(Position { line: before.len() as u32, column }), "{marked}: {error}");
    }
}

#[test]
fn parameters_work_in_every_clause() {
    let connection = connection();
    let first = |sql: &str, parameters: &[Value]| {
        let rows = connection.query(sql, parameters).unwrap_or_else(|error| panic!("{error}\n{sql}"));
        rows.iter().next().and_then(|row| row.texts().next().flatten()).unwrap_or_default()
    };
    let list = |items: &[Value]| Value::List(items.into());
    assert_eq!(first("SELECT ? || b FROM t WHERE a > ? ORDER BY a LIMIT ?", &["-".into(), 1.into(), 1.into()]), "-y");
    assert_eq!(first("SELECT $2 - $1 * $2", &[2.into(), 5.into()]), "-5");
    assert_eq!(first("SELECT a FROM t WHERE d BETWEEN ? AND ?", &["2024-02-01".into(), "2025-01-01".into()]), "2");
    assert_eq!(first("SELECT DATE '2024-01-01' + INTERVAL ? DAY", &[2.into()]), "2024-01-03 00:00:00");
    assert_eq!(first("SELECT date_part(?, d) FROM t WHERE a = 2", &["month".into()]), "6.0");
    assert_eq!(first("SELECT sum(range) FROM range(?)", &[4.into()]), "6");
    assert_eq!(first("SELECT coalesce(?, a) FROM t ORDER BY a", &[Value::Null]), "1");
    assert_eq!(first("SELECT a FROM t WHERE d IN ?", &[list(&["2024-06-01".into()])]), "2");
    assert_eq!(first("SELECT a FROM t WHERE a = ANY(?)", &[list(&[2.5.into(), 2.into()])]), "2");
    assert_eq!(first("SELECT count(*) FROM t WHERE b NOT IN ?", &[list(&[])]), "2");
    assert_eq!(connection.query("SELECT 1 + ?", &[list(&[])]).unwrap_err().code, ErrorCode::TypeMismatch);
    assert_eq!(connection.query("SELECT ?, $1", &[1.into()]).unwrap_err().code, ErrorCode::Syntax);
}

#[test]
fn long_lists_work() {
    let connection = connection();
    let count_where = |condition: String| format!("SELECT count(*) FROM t WHERE {condition}");
    let count_from = |rows: String| format!("SELECT count(*) FROM ({rows})");
    for (sql, expected) in [
        (count_where(joined(5_000, " OR ", &|n| format!("a = {}", n + 2))), "1"),
        (count_where(joined(5_000, " AND ", &|n| format!("a <> {}", n + 2))), "1"),
        (count_where(format!("a IN ({})", joined(20_000, ", ", &|n| n.to_string()))), "2"),
        (count_where(format!("CASE a {} END", joined(3_000, " ", &|n| format!("WHEN {n} THEN {}", n == 2)))), "1"),
        (count_from(format!("VALUES {}", joined(20_000, ", ", &|n| format!("({n}, -1)")))), "20000"),
        (count_from(joined(1_500, " UNION ALL ", &|n| format!("SELECT {n}"))), "1500"),
        (count_from(joined(1_500, " UNION ", &|n| format!("SELECT {}", n % 7))), "7"),
        (count_from(format!("SELECT {} FROM t", joined(3_000, ", ", &|n| format!("a + {n}")))), "2"),
    ] {
        assert_eq!(lines(&connection, &sql), [expected]);
    }
}

/// A statement of some size, whose one value is 1.
type Shape = fn(usize) -> String;

/// Each with a size that must work.
const DEEP_SHAPES: &[(usize, Shape)] = &[
    (100, |n| format!("SELECT {}", nested(n, "(", "1", ")"))),
    (100, |n| format!("SELECT {} FROM t WHERE a = 1", nested(n, "abs(", "a", ")"))),
    (100, |n| format!("SELECT {} FROM t WHERE a = 1", nested(n, "CASE WHEN a > 0 THEN ", "a", " END"))),
    (200, |n| format!("SELECT a{} FROM t WHERE a = 1", "::BIGINT".repeat(n))),
    (400, |n| format!("SELECT a{} FROM t WHERE a = 1", " * a".repeat(n))),
    (30, |n| nested(n, "SELECT (", "SELECT 1", ")")),
    (30, |n| nested(n, "SELECT * FROM (", "SELECT 1", ")")),
    (30, |n| nested(n, "SELECT a FROM t u WHERE a IN (", "SELECT min(a) FROM t WHERE a <= u.a", ")")),
    (100, |n| format!("SELECT 1 {}", "EXCEPT SELECT 2 ".repeat(n))),
    (300, |n| format!("SELECT min(a) FROM t {}", joined(n, " ", &|n| format!("LEFT JOIN t t{n} USING (a)")))),
    (100, |n| format!("WITH c0 AS (SELECT 1){} FROM c{n}", joined(n, "", &|n| format!(", c{} AS (FROM c{n})", n + 1)))),
    (10, |n| {
        let aliases = joined(n, "", &|n| format!(", x{n} * x{n} AS x{}", n + 1));
        format!("SELECT x{n} FROM (SELECT a AS x0{aliases} FROM t WHERE a = 1)")
    }),
];

/// The greatest size that is accepted must also get through the optimizer and the executor.
#[test]
fn depth_works_up_to_a_limit_and_is_an_error_past_it() {
    let connection = connection();
    for (promised, shape) in DEEP_SHAPES {
        // DESCRIBE binds a query and does no more.
        let is_accepted = |size: usize| {
            let outcome = connection.query(format!("DESCRIBE {}", shape(size)), &[]);
            outcome.inspect_err(|error| assert_eq!(error.code, ErrorCode::LimitExceeded, "{}", shape(2))).is_ok()
        };
        assert!(is_accepted(*promised) && !is_accepted(3_000), "{}", shape(2));
        let sizes = Vec::from_iter(*promised..promised * 3);
        let greatest = sizes[sizes.partition_point(|size| is_accepted(*size)) - 1];
        assert!(!is_accepted(greatest + 1), "{}", shape(2));
        assert_eq!(lines(&connection, &shape(greatest)), ["1"], "{}", shape(2));
    }
}
