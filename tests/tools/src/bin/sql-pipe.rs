//! `sql-pipe THREADS [tiny]` lets the differential tester drive a native database.
//!
//! Each line of input is a statement as a JSON string. Each line of output is `{"types", "rows"}`, with cells as text
//! or null, or `{"code", "message"}`.

use std::error::Error;
use std::sync::Arc;

use basalt::{Database, Options, RayonPool, Tuning};
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let pool = Arc::new(RayonPool::with_threads(arguments.next().ok_or("usage: sql-pipe THREADS [tiny]")?.parse()?)?);
    let tuning = if arguments.next().as_deref() == Some("tiny") { Tuning::tiny() } else { Tuning::default() };
    let connection = Database::open(Options { pool, tuning, ..Options::default() }).connect();
    for line in std::io::stdin().lines() {
        let answer = match connection.query(serde_json::from_str::<String>(&line?)?, &[]) {
            Ok(rows) => json!({
                "types": Vec::from_iter(rows.fields().iter().map(|field| field.data_type.to_string())),
                "rows": Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.texts()))),
            }),
            Err(error) => json!({ "code": error.code.name(), "message": error.message }),
        };
        println!("{answer}");
    }
    Ok(())
}
