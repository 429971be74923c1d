use std::sync::Arc;
use std::time::{Duration, Instant};

use basalt::{Connection, Database, Options, RayonPool, Result, Step, Summary, Task, Tuning};

pub fn options(threads: usize, tuning: Tuning) -> Options {
    Options { pool: Arc::new(RayonPool::with_threads(threads).unwrap()), tuning, ..Options::default() }
}

pub fn connect(threads: usize, tuning: Tuning) -> Connection {
    Database::open(options(threads, tuning)).connect()
}

/// A connection on one thread, after `script`.
pub fn prepared_with(script: &str) -> Connection {
    let connection = connect(1, Tuning::default());
    connection.execute_script(script).unwrap();
    connection
}

/// Each row as its values joined by spaces.
pub fn lines(connection: &Connection, sql: &str) -> Vec<String> {
    let rows = connection.query(sql, &[]).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    let line = |row: basalt::Row| Vec::from_iter(row.texts().map(|text| text.unwrap_or("NULL".into()))).join(" ");
    rows.iter().map(line).collect()
}

pub fn start(connection: &Connection, sql: &str) -> Task {
    connection.start(&connection.prepare(sql).unwrap(), Vec::new())
}

/// Steps a task until it gives rows, waits or ends.
pub fn advance(task: &mut Task) -> Result<Step> {
    loop {
        match task.step(Duration::from_millis(1))? {
            Step::Working => {}
            step => return Ok(step),
        }
    }
}

/// Steps a task that has no rows and nothing to wait for to its end.
pub fn finish(mut task: Task) -> Result<Summary> {
    match advance(&mut task)? {
        Step::Done(summary) => Ok(summary),
        step => panic!("expected the task to end, not {step:?}"),
    }
}

/// Helper threads let go of a task's memory a moment after it has ended.
#[track_caller]
pub fn assert_memory_returns_to(connection: &Connection, bytes: u64) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while connection.database().memory_used() != bytes && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(connection.database().memory_used(), bytes);
}
