//! The blocking API.

use basalt::{ErrorCode, Interval, Position, Tuning, Value};

use crate::support::{connect, lines, prepared_with};

#[test]
fn values_are_read_by_position_and_by_name() {
    let sql =
        "SELECT 1 AS id, 'a' AS Label, 2.50 AS price, NULL::INT AS missing, true AS ok, INTERVAL '14 months' AS gap";
    let rows = prepared_with("").query(sql, &[]).unwrap();
    let row = rows.row(0).unwrap();
    assert_eq!(row.get::<u8>(0), Ok(1));
    assert_eq!(row.get::<String>("label"), Ok("a".into()));
    assert_eq!(row.get::<f64>("price"), Ok(2.5));
    assert_eq!(row.get::<Value>("price"), Ok(Value::Decimal { unscaled: 250, scale: 2 }));
    assert_eq!(row.get::<Option<i32>>("missing"), Ok(None));
    assert_eq!(row.get::<bool>("ok"), Ok(true));
    assert_eq!(row.get::<Interval>("gap"), Ok(Interval { months: 14, days: 0, micros: 0 }));
    assert_eq!(
        rows.to_string(),
        "id | Label | price | missing | ok | gap\n1 | a | 2.50 | NULL | true | 1 year 2 months\n"
    );
}

#[test]
fn a_wrong_read_says_why() {
    let rows = prepared_with("").query("SELECT 300 AS amount, NULL::INT AS missing", &[]).unwrap();
    let row = rows.row(0).unwrap();
    assert_eq!(row.get::<u8>("amount").unwrap_err().code, ErrorCode::Conversion);
    assert!(row.get::<i32>("missing").unwrap_err().message.contains("Read an Option"));
    assert!(row.get::<i32>("amuont").unwrap_err().message.contains("Did you mean \"amount\""));
    assert_eq!(row.get::<i32>(2).unwrap_err().code, ErrorCode::UnknownColumn);
    assert_eq!(rows.row(1).unwrap_err().code, ErrorCode::InvalidArgument);
}

#[test]
fn rows_are_found_across_batches() {
    let rows = connect(3, Tuning::tiny()).query("SELECT * FROM range(100)", &[]).unwrap();
    assert!(rows.batches().count() > 1);
    assert_eq!(rows.column::<usize>(0).unwrap(), Vec::from_iter(0..100));
    assert!((0..100).all(|index| rows.row(index).unwrap().get(0) == Ok(index)));
}

#[test]
fn an_empty_result_has_its_fields() {
    let rows = prepared_with("CREATE TABLE t (a INT, b DATE)").query("SELECT * FROM t", &[]).unwrap();
    assert!(rows.is_empty());
    assert_eq!(Vec::from_iter(rows.fields().iter().map(|field| field.data_type.to_string())), ["INTEGER", "DATE"]);
}

#[test]
fn parameters_keep_all_their_digits() {
    let connection = prepared_with("CREATE TABLE t AS SELECT 9007199254740992 + i AS id FROM range(2) r(i)");
    let found = connection.query("SELECT id FROM t WHERE id = ?", &[9_007_199_254_740_993_i64.into()]).unwrap();
    assert_eq!(found.column::<i64>(0).unwrap(), [9_007_199_254_740_993]);
}

#[test]
fn parameters_are_cast_to_what_their_place_needs() {
    let connection = prepared_with("CREATE TABLE t (day DATE, price DECIMAL(6,2), n SMALLINT)");
    let insert = connection.prepare("INSERT INTO t VALUES (?, ?, ?)").unwrap();
    connection.execute(&insert, &["2024-02-29".into(), 1.5.into(), 7.into()]).unwrap();
    connection.execute(&insert, &[Value::Null, 2.into(), Value::Null]).unwrap();
    assert!(connection.execute(&insert, &[Value::Null, Value::Null, 70_000.into()]).is_err());
    assert_eq!(lines(&connection, "SELECT * FROM t"), ["2024-02-29 1.50 7", "NULL 2.00 NULL"]);
}

#[test]
fn a_list_binds_to_in() {
    let connection = prepared_with("");
    let among = |items: &[Value]| {
        let rows = connection.query("SELECT i FROM range(5) t(i) WHERE i IN ?", &[Value::List(items.into())]);
        rows.unwrap().column::<i64>(0).unwrap()
    };
    assert_eq!(among(&[1.into(), 3.into(), Value::Null]), [1, 3]);
    assert_eq!(among(&[4.into()]), [4]);
    assert!(among(&[]).is_empty());
}

#[test]
fn the_number_of_parameters_must_match() {
    let connection = prepared_with("");
    for parameters in [&[][..], &[1.into(), 2.into()]] {
        assert_eq!(connection.query("SELECT ?", parameters).unwrap_err().code, ErrorCode::InvalidArgument);
    }
}

#[test]
fn one_statement_is_not_a_script() {
    let connection = prepared_with("");
    assert!(connection.query("SELECT 1; SELECT 2", &[]).unwrap_err().message.contains("2 statements"));
    assert_eq!(connection.query(" -- nothing", &[]).unwrap_err().code, ErrorCode::Syntax);
    assert_eq!(connection.query("SELECT 1;", &[]).unwrap().len(), 1);
}

#[test]
fn a_script_stops_at_its_first_failure_and_gives_its_position() {
    let connection = prepared_with("");
    let error = connection.execute_script("CREATE TABLE a (x INT);\nSELECT y FROM a;\nCREATE TABLE b (x INT)");
    assert_eq!(error.unwrap_err().position, Some(Position { line: 2, column: 8 }));
    assert_eq!(lines(&connection, "SHOW TABLES"), ["a"]);
}

#[test]
fn settings_belong_to_one_connection() {
    let first = prepared_with("SET integer_division = true");
    let second = first.database().connect();
    assert_eq!(lines(&first, "SELECT 7 / 2"), ["3"]);
    assert_eq!(lines(&second, "SELECT 7 / 2"), ["3.5"]);
}
