//! The files in `tests/dumps` are unedited output of mysqldump 9.6.

use basalt::{Connection, ErrorCode};

use crate::support::{lines, prepared_with};

const PLAIN: &str = include_str!("../../../../tests/dumps/shop.sql");
/// With `--compact --hex-blob --complete-insert --add-drop-database --databases`.
const BYTES: &str = include_str!("../../../../tests/dumps/bytes.sql");

fn assert_holds_the_shop(connection: &Connection) {
    assert_eq!(
        lines(connection, "FROM people"),
        [
            "1 O'Brien a\\b 3 1 2024-02-29 10:00:00 line\none\r\n\ttab \"q\" \0 \u{1a} 50\\% \\_ ; -- /* x */ \\",
            "2 Zoë 日本 🙂 NULL NULL 0 2001-01-01 00:00:00 ",
            "3 NULL ? NULL 1 2038-01-01 00:00:00 NULL"
        ]
    );
    assert_eq!(
        lines(connection, "SELECT * REPLACE (hex(raw) AS raw, hex(big) AS big) FROM `odd values`"),
        [
            r#"42 18446744073709551615 -8388608 1.25 1e-300 2024 23:59:59 9999-12-31 1 2087 a,b {"k": "a\"b\\", "n": [1, null]} 00275C0A22 41C3A9"#,
            "NULL 0 NULL NULL -1.7976931348623157e+308 NULL NULL NULL 0 NULL  NULL  NULL"
        ]
    );
    assert_eq!(lines(connection, "FROM orders LIMIT 1"), ["7 1 it's paid 1234567890.12 2024-01-02 03:04:05.678 NULL"]);
    assert_eq!(lines(connection, "FROM spending ORDER BY name"), ["O'Brien 1234567890.12", "Zoë 日本 🙂 0.00"]);
}

#[test]
fn a_dump_loads_also_as_windows_saves_it() {
    for dump in [PLAIN, &format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"))] {
        assert_holds_the_shop(&prepared_with(dump));
    }
}

#[test]
fn a_dump_replaces_its_tables() {
    let connection = prepared_with(PLAIN);
    connection.execute_script("DELETE FROM orders").unwrap();
    connection.execute_script(PLAIN).unwrap();
    assert_holds_the_shop(&connection);
}

#[test]
fn a_database_becomes_a_schema() {
    let connection = prepared_with(BYTES);
    connection.execute_script(BYTES).unwrap();
    assert_eq!(lines(&connection, "SELECT hex(x), y, current_schema() FROM extra.b"), ["FF0080 255 extra"]);
}

#[test]
fn the_tables_keep_their_rules() {
    let connection = prepared_with(PLAIN);
    assert_eq!(
        lines(&connection, r"INSERT INTO people (name) VALUES ('a\n') RETURNING id, name, email"),
        [r"4 a\n n\a"]
    );
    assert_eq!(lines(&connection, "UPDATE orders SET total = 1 WHERE id = 9 RETURNING changed > placed"), ["true"]);
    for broken in [
        "INSERT INTO orders (person) VALUES (99)",
        "UPDATE people SET name = '' WHERE id = 1",
        "DELETE FROM people WHERE id = 3",
    ] {
        assert_eq!(connection.execute_script(broken).unwrap_err().code, ErrorCode::Constraint, "{broken}");
    }
}

#[test]
fn a_fault_is_reported_at_its_line() {
    let cases = [
        ("'9999-12-31'", "'0000-00-00'", ErrorCode::Conversion, "0000-00-00"),
        ("'Aé'", "'A\u{fffd}'", ErrorCode::InvalidFile, "--hex-blob"),
        ("`doc` json", "`doc` geometry", ErrorCode::TypeMismatch, "geometry"),
        ("SET @@SESSION.SQL_LOG_BIN = @", "DELIMITER ;;", ErrorCode::Unsupported, "--skip-triggers"),
    ];
    for (good, bad, code, cause) in cases {
        let error = prepared_with("").execute_script(&PLAIN.replace(good, bad)).unwrap_err();
        let line = PLAIN.lines().position(|line| line.contains(good)).unwrap() as u32 + 1;
        assert_eq!((error.code, error.position.unwrap().line), (code, line), "{error}");
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_dump_that_is_cut_short_is_no_bug() {
    let connection = prepared_with("");
    for (end, _) in PLAIN.char_indices().filter(|(_, character)| matches!(character, '(' | ')' | ',' | '\\')) {
        if let Err(error) = connection.prepare_script(&PLAIN[..end]) {
            assert_ne!(error.code, ErrorCode::Internal, "{}", &PLAIN[..end]);
        }
    }
}
