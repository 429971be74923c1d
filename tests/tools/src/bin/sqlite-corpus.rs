//! `sqlite-corpus [PATH…]` runs files of SQLite's sqllogictest corpus, or the folders that hold them, taking the
//! records meant for PostgreSQL. The default is `$BASALT_TEST_DATA/sqllogictest`.
//!
//! Each file runs on both stores.

use std::error::Error;
use std::path::{Path, PathBuf};

use basalt::{Connection, Database, Options, Row, Value};
use md5::{Digest, Md5};
use sqllogictest::{Condition, DefaultColumnType, QueryExpect, Record, SortMode};

const STORES: [(&str, &str); 2] = [("column", "ON"), ("row", "OFF")];
const FAILURES_SHOWN_PER_FILE: usize = 10;

fn main() -> Result<(), Box<dyn Error>> {
    let mut pending = Vec::from_iter(std::env::args().skip(1).map(PathBuf::from));
    if pending.is_empty() {
        let data = std::env::var("BASALT_TEST_DATA").map_err(|_| "name the files, or set BASALT_TEST_DATA")?;
        pending.push(Path::new(&data).join("sqllogictest"));
    }
    let mut failures = 0;
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending
                .extend(path.read_dir()?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?);
        } else if path.extension().is_some_and(|extension| extension == "test") {
            for (store, offload) in STORES {
                failures += run_file(&path, store, offload)?;
            }
        }
    }
    if failures > 0 { Err(format!("{failures} queries failed").into()) } else { Ok(()) }
}

/// Gives the number of failures.
fn run_file(path: &Path, store: &str, offload: &str) -> Result<usize, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    // The parser does not know the comments that follow conditions.
    let lines = Vec::from_iter(text.lines().map(|line| line.split_once(" # ").map_or(line, |(before, _)| before)));
    let connection = Database::open(Options::default()).connect();
    connection.execute("SET integer_division = true", &[])?;
    connection.execute(format!("SET default_storage_engine = {store}"), &[])?;
    connection.execute(format!("SET use_secondary_engine = {offload}"), &[])?;
    let (mut passed, mut failures) = (0, Vec::new());
    for record in sqllogictest::parse::<DefaultColumnType>(&lines.join("\n"))? {
        match record {
            Record::Statement { conditions, sql, .. } if applies(&conditions) => {
                connection.execute(&sql, &[]).map_err(|error| format!("{sql}: {error}"))?;
            }
            Record::Query { conditions, sql, expected, loc, .. } if applies(&conditions) => {
                match check(&connection, &sql, &expected) {
                    Ok(()) => passed += 1,
                    Err(failure) => failures.push(format!("  line {}: {sql}\n    {failure}", loc.line())),
                }
            }
            _ => {}
        }
    }
    println!("{}, {store} store: {passed} passed, {} failed", path.display(), failures.len());
    failures.sort_by_key(String::len);
    failures.iter().take(FAILURES_SHOWN_PER_FILE).for_each(|failure| println!("{failure}"));
    Ok(failures.len())
}

fn applies(conditions: &[Condition]) -> bool {
    conditions.iter().all(|condition| match condition {
        Condition::OnlyIf { label } => label == "postgresql",
        Condition::SkipIf { label } => label != "postgresql",
    })
}

fn check(connection: &Connection, sql: &str, expected: &QueryExpect<DefaultColumnType>) -> Result<(), String> {
    let QueryExpect::Results { types, sort_mode, results, .. } = expected else {
        return Err("expects an error".into());
    };
    let rows = connection.query(sql, &[]).map_err(|error| format!("{}: {error}", error.code.name()))?;
    let mut rows = Vec::from_iter(rows.iter().map(|row| cells(&row, types)));
    if *sort_mode == Some(SortMode::RowSort) {
        rows.sort();
    }
    let mut values = rows.concat();
    if *sort_mode == Some(SortMode::ValueSort) {
        values.sort();
    }
    if results.first().is_some_and(|line| line.contains(" values hashing to ")) {
        let hash = Md5::digest(String::from_iter(values.iter().map(|value| format!("{value}\n"))));
        values = vec![format!("{} values hashing to {hash:x}", values.len())];
    }
    if values == *results { Ok(()) } else { Err(format!("gave {values:?} instead of {results:?}")) }
}

/// The corpus spells a value by the type that its record names, not by the value's own.
fn cells(row: &Row, types: &[DefaultColumnType]) -> Vec<String> {
    let cell = |(index, text): (usize, Option<String>)| match (types.get(index), row.get(index), row.get::<f64>(index))
    {
        (_, Ok(Value::Null), _) => "NULL".to_owned(),
        (Some(DefaultColumnType::FloatingPoint), _, Ok(number)) => format!("{number:.3}"),
        (Some(DefaultColumnType::Integer), Ok(Value::Double(_) | Value::Decimal { .. }), Ok(number)) => {
            (number as i64).to_string()
        }
        _ => text.filter(|text| !text.is_empty()).unwrap_or("(empty)".into()),
    };
    row.texts().enumerate().map(cell).collect()
}
