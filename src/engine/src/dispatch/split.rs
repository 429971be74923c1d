//! Tells a client where the statements of a script are, and what kind each is.

use basalt_plan::ParsedStatement;
use basalt_types::{DataType, Position, Result, Value};

use crate::task::without_panic;

/// The columns of a row for each statement.
pub fn split(script: &str) -> Result<[(&'static str, DataType, Vec<Value>); 4]> {
    let statements = without_panic(|| basalt_plan::parse(script))?;
    let column = |name, data_type, value: &dyn Fn(&ParsedStatement) -> Value| {
        (name, data_type, statements.iter().map(value).collect())
    };
    let start = |statement: &ParsedStatement| statement.position().unwrap_or(Position { line: 1, column: 1 });
    Ok([
        column("text", DataType::Varchar, &|statement| Value::Text(statement.text().into())),
        column("kind", DataType::Varchar, &|statement| Value::Text(kind(statement).into())),
        column("line", DataType::Integer, &|statement| Value::Integer(start(statement).line.into())),
        column("column", DataType::Integer, &|statement| Value::Integer(start(statement).column.into())),
    ])
}

fn kind(statement: &ParsedStatement) -> &'static str {
    if statement.is_query() {
        "query"
    } else if statement.is_explain() {
        "explain"
    } else {
        "other"
    }
}
