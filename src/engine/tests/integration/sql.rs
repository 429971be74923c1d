//! Replays every file under `tests/sql` on each store, thread count and tuning. `BASALT_SQL` picks the files whose path contains it.

use std::path::{Path, PathBuf};

use basalt::{Connection, Tuning};
use sqllogictest::{AsyncDB, DB, DBOutput, DefaultColumnType, MakeConnection, Normalizer, Runner};

use crate::stored::reopening::Reopening;
use crate::support::{assert_memory_returns_to, connect};

#[test]
fn default_one_thread() {
    replay_all(1, Tuning::default(), "");
}

#[test]
fn default_three_threads() {
    replay_all(3, Tuning::default(), "");
}

#[test]
fn tiny_one_thread() {
    replay_all(1, Tuning::tiny(), "SET default_storage_engine = column");
}

#[test]
fn tiny_three_threads() {
    replay_all(3, Tuning::tiny(), "");
}

#[test]
fn rows_alone() {
    replay_all(1, Tuning::tiny(), "SET default_storage_engine = row; SET use_secondary_engine = OFF");
}

#[test]
fn column_copies_of_rows() {
    replay_all(3, Tuning::tiny(), "SET default_storage_engine = row; SET use_secondary_engine = FORCED");
}

#[test]
fn reopened_after_each_write() {
    replay_files(|file| {
        let mut runner = Runner::new(|| async { Ok(Reopening::new()) });
        runner.add_label("reopened");
        run_file(file, &mut runner)
    });
}

fn replay_all(threads: usize, tuning: Tuning, settings: &str) {
    replay_files(|file| replay(file, connect(threads, tuning.clone()), settings));
}

/// `replay` describes each record that fails.
fn replay_files(replay: impl Fn(&Path) -> Vec<String>) {
    let wanted = std::env::var("BASALT_SQL").unwrap_or_default();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/sql").canonicalize().unwrap();
    let mut files = test_files(&root);
    files.retain(|file| file.strip_prefix(&root).unwrap().to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no path under tests/sql contains {wanted:?}");
    files.sort();
    let failures = Vec::from_iter(files.iter().flat_map(|file| replay(file)));
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}

fn test_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| test_files(&entry.unwrap().path())).collect();
    }
    Vec::from_iter(path.extension().is_some_and(|extension| extension == "slt").then(|| path.to_owned()))
}

fn run_file<D: AsyncDB>(file: &Path, runner: &mut Runner<D, impl MakeConnection<Conn = D>>) -> Vec<String> {
    let records = match sqllogictest::parse_file(file) {
        Ok(records) => records,
        Err(error) => return vec![error.to_string()],
    };
    runner.with_validator(same_lines);
    let failures = records.into_iter().filter_map(|record| runner.run(record).err());
    failures.map(|error| error.display(false).to_string()).collect()
}

fn replay(file: &Path, connection: Connection, settings: &str) -> Vec<String> {
    let mut runner = Runner::new(|| async {
        let session = connection.database().connect();
        session.execute_script(settings)?;
        Ok(Session(session))
    });
    let failures = run_file(file, &mut runner);
    assert_no_leak(&connection);
    failures
}

/// With every table dropped, whatever the file's statements reserved must be back in the budget.
fn assert_no_leak(connection: &Connection) {
    for name in connection.query("SHOW TABLES", &[]).unwrap().column::<String>(0).unwrap() {
        let drop = |kind: &str| connection.execute(format!("DROP {kind} \"{}\"", name.replace('"', "\"\"")), &[]);
        drop("TABLE").or_else(|_| drop("VIEW")).unwrap();
    }
    assert_memory_returns_to(connection, 0);
}

/// A value with line breaks, such as a plan, spans several expected lines.
fn same_lines(normalize: Normalizer, actual: &[Vec<String>], expected: &[String]) -> bool {
    let rows = Vec::from_iter(actual.iter().map(|row| row.join(" ")));
    let lines = rows.iter().flat_map(|row| row.lines()).map(|line| normalize(&line.to_owned()));
    lines.eq(expected.iter().map(normalize))
}

pub struct Session(pub Connection);

#[derive(Debug, thiserror::Error)]
#[error("{}: {}", .0.code.name(), .0.message)]
pub struct CodedError(#[from] basalt::Error);

impl DB for Session {
    type Error = CodedError;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, CodedError> {
        let cell = |text: Option<String>| match text {
            None => "NULL".to_owned(),
            Some(text) if text.is_empty() => "(empty)".to_owned(),
            Some(text) => text,
        };
        let mut stream = self.0.stream(sql, &[])?;
        let mut rows = Vec::new();
        for batch in &mut stream {
            rows.extend(batch?.iter().map(|row| row.texts().map(cell).collect()));
        }
        Ok(match stream.fields().len() {
            0 => DBOutput::StatementComplete(stream.summary().unwrap().affected_rows),
            columns => DBOutput::Rows { types: vec![DefaultColumnType::Any; columns], rows },
        })
    }
}
