//! Loads a folder of CSV files and times queries on them. Run it without arguments for its usage.

mod arguments;
mod published;

use std::fs::File;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use basalt::{Connection, Database, LoadOptions, Options, RayonPool, Rows, ThreadCachingAllocator, Value};
use serde_json::{Value as Json, json};

use crate::arguments::{Arguments, Query, read};

/// The allocator of the WebAssembly build.
#[global_allocator]
static ALLOCATOR: ThreadCachingAllocator = ThreadCachingAllocator;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let outcome = Arguments::parse(std::env::args().skip(1)).and_then(|arguments| run(&arguments));
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments) -> Outcome<()> {
    let pool = Arc::new(RayonPool::with_threads(arguments.threads)?);
    let connection = Database::open(Options { pool, ..Options::default() }).connect();
    let (loaded, load_ms) = timed(|| load(&connection, arguments));
    loaded?;
    let table_bytes = connection.database().memory_used();
    if arguments.json {
        let queries =
            Vec::from_iter(arguments.queries.iter().map(|query| as_json(&connection, query, arguments.repeats)));
        println!("{}", json!({ "loadMs": load_ms, "tableBytes": table_bytes, "queries": queries }));
        return Ok(());
    }
    println!("loaded {:.1} MB of tables in {load_ms:.0} ms", table_bytes as f64 / 1e6);
    println!("query   first ms  median ms    best ms     rows");
    let mut medians = Vec::new();
    for query in &arguments.queries {
        match report(&connection, query, arguments) {
            Ok(median) => medians.push(median),
            Err(error) => println!("{:<5} FAILED: {error}", query.label),
        }
    }
    if medians.len() < arguments.queries.len() {
        return Err(format!("{} queries failed", arguments.queries.len() - medians.len()).into());
    }
    let mean = (medians.iter().map(|median| median.ln()).sum::<f64>() / medians.len() as f64).exp();
    println!("geometric mean of the medians: {mean:.2} ms");
    Ok(())
}

fn load(connection: &Connection, arguments: &Arguments) -> Outcome<()> {
    connection.execute_script(&read(&arguments.folder.join("schema.sql"))?)?;
    let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
    for table in connection.query("SHOW TABLES", &[])?.column::<String>(0)? {
        let mut words = arguments.queries.iter().flat_map(|query| query.sql.split(is_separator));
        if words.any(|word| word.eq_ignore_ascii_case(&table)) {
            let path = arguments.folder.join(format!("{table}.csv"));
            let file = File::open(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
            connection.load_csv_from(&table, file, LoadOptions::default())?;
        }
    }
    Ok(())
}

fn timed<T>(action: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (action(), start.elapsed().as_secs_f64() * 1e3)
}

/// The milliseconds of the first run and of each repeat. `inspect` sees every result, outside the time.
fn measure(
    connection: &Connection,
    query: &Query,
    repeats: usize,
    mut inspect: impl FnMut(&Rows) -> Outcome<()>,
) -> Outcome<Vec<f64>> {
    let run = |_| {
        let (rows, milliseconds) = timed(|| connection.query(&query.sql, &[]));
        inspect(&rows?)?;
        Ok(milliseconds)
    };
    (0..=repeats).map(run).collect()
}

/// Prints a line of the table, and gives the median time.
fn report(connection: &Connection, query: &Query, arguments: &Arguments) -> Outcome<f64> {
    let mut row_count = 0;
    let times = measure(connection, query, arguments.repeats, |rows| {
        row_count = rows.len();
        let difference = query.published.as_ref().and_then(|answer| published::difference(rows, answer));
        difference.map_or(Ok(()), |difference| Err(difference.into()))
    })?;
    let mut warm = times[arguments.repeats.min(1)..].to_vec();
    warm.sort_by(f64::total_cmp);
    let (label, first, median, best) = (&query.label, times[0], warm[warm.len() / 2], warm[0]);
    let checked = if query.published.is_some() { "  as published" } else { "" };
    println!("{label:<5} {first:>10.2} {median:>10.2} {best:>10.2} {row_count:>8}{checked}");
    for prefix in &arguments.shown {
        println!("{}", connection.query(format!("{prefix}{}", query.sql), &[])?);
    }
    Ok(median)
}

/// `answers` has each different result once, as JSON text. A cell is null, a number for a float, or exact text.
fn as_json(connection: &Connection, query: &Query, repeats: usize) -> Json {
    let cell = |(value, text)| if let Value::Double(number) = value { json!(number) } else { json!(text) };
    let mut answers = Vec::new();
    let times = measure(connection, query, repeats, |rows| {
        let answer = Json::from_iter(rows.iter().map(|row| Json::from_iter(row.values().zip(row.texts()).map(cell))));
        let answer = answer.to_string();
        if !answers.contains(&answer) {
            answers.push(answer);
        }
        Ok(())
    });
    times.map_or_else(
        |error| json!({ "error": error.to_string() }),
        |times| json!({ "times": times, "answers": answers }),
    )
}
