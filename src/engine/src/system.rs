//! The `system.*` tables, made afresh for each statement that names one, and the record of recent statements.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use basalt_exec::Usage;
use basalt_plan::Settings;
use basalt_storage::{Catalog, ColumnDefinition, CopyPolicy, IndexKind, PackBuilder, Table};
use basalt_types::task::{lock, run_to_end, work};
use basalt_types::{Batch, Budget, DataType, Error, ErrorCode, Result, TaskContext, Value, Vector};

use crate::{Database, Engine, Statement};

const KEPT_STATEMENTS: usize = 1000;
/// Bytes of a statement's text.
const LONGEST_KEPT: usize = 512;

pub(crate) struct Entry<Text = Statement> {
    pub statement: Text,
    pub usage: Usage,
    pub elapsed: Duration,
    /// The rows given or written.
    pub outcome: Result<u64, ErrorCode>,
}

#[derive(Default)]
pub(crate) struct History(Mutex<Log>);

#[derive(Default)]
struct Log {
    recent: VecDeque<Entry<String>>,
    statements: u64,
    offloaded: u64,
    last_cost: f64,
}

impl History {
    pub fn record(&self, Entry { statement, usage, elapsed, outcome }: Entry) {
        let mut log = lock(&self.0);
        let is_full = log.recent.len() == KEPT_STATEMENTS;
        let mut text = log.recent.pop_front_if(|_| is_full).map(|oldest| oldest.statement).unwrap_or_default();
        text.clear();
        // Its address may hold a password, for which it was refused.
        let whole = if statement.shape.parsed.is_attach() { "ATTACH" } else { statement.text() };
        text.push_str(&whole[..whole.floor_char_boundary(LONGEST_KEPT)]);
        log.recent.push_back(Entry { statement: text, usage, elapsed, outcome });
        log.statements += 1;
        log.offloaded += u64::from(usage.copy);
        log.last_cost = usage.cost;
    }
}

pub(crate) fn is_wanted_by(error: &Error) -> bool {
    error.code == ErrorCode::UnknownTable && error.message.contains("\"system.")
}

pub(crate) type Rows = Vec<Vec<Value>>;

/// `catalog` with the system tables in it. They are outside the budget, so that they can be read when it is spent.
pub(crate) fn add_tables(catalog: &Catalog, database: &Database, settings: &Settings) -> Result<Catalog> {
    let tables = || catalog.visible_tables().map(|table| &**table);
    let all: [(&str, &str, Rows); 7] = [
        (
            "tables",
            "name engine rows:n data_bytes:n index_bytes:n secondary_engine load_state pending_changes:n copy_bytes:n",
            tables().map(table_row).collect(),
        ),
        ("columns", "table_name name type in_columns:b encoding bytes:n", tables().flat_map(column_rows).collect()),
        ("indexes", "table_name name kind columns bytes:n", tables().flat_map(index_rows).collect()),
        ("queries", "id:n sql engine rows:n milliseconds:f cost:f error", query_rows(database)),
        ("pipelines", crate::pipeline::COLUMNS, database.pipelines().rows()),
        ("status", "name value", status_rows(catalog, database)),
        ("settings", "name value", settings.list().map(|(name, value)| vec![name.into(), value.into()]).collect()),
    ];
    let context = TaskContext { budget: Budget::unlimited(), ..database.task_context() };
    let mut extended = catalog.clone();
    for (name, columns, rows) in all.into_iter().chain(crate::streams::system_tables(catalog, database)) {
        let table = extended.create_table(&format!("system.{name}"), columns.split(' ').map(column).collect())?;
        let values = |(at, column): (usize, &ColumnDefinition)| {
            Vector::from_values(&Vec::from_iter(rows.iter().map(|row| row[at].clone())), &column.data_type)
        };
        let batch = Batch::new(table.columns.iter().enumerate().map(values), rows.len());
        extended.replace_table(run_to_end(work(async {
            let mut builder = PackBuilder::new(table.columns.clone(), &context);
            builder.push(&batch).await?;
            table.append(builder.finish().await?, &context).await
        }))?)?;
    }
    Ok(extended)
}

/// A name, with `:n` for a count, `:f` for a DOUBLE or `:b` for a BOOLEAN. Others are text.
fn column(written: &str) -> ColumnDefinition {
    let (name, kind) = written.split_once(':').unwrap_or((written, ""));
    let data_type = match kind {
        "n" => DataType::BigInt,
        "f" => DataType::Double,
        "b" => DataType::Boolean,
        _ => DataType::Varchar,
    };
    ColumnDefinition::new(name, data_type)
}

pub(crate) fn count(number: u64) -> Value {
    Value::Integer(number.into())
}

fn table_row(table: &Table) -> Vec<Value> {
    let copy = table.latest_copy();
    let state = match (&copy, table.schema.copy_policy) {
        _ if table.packs().is_some() => "primary",
        (None, _) if table.is_copy_being_made() => "loading",
        (None, CopyPolicy::Unloaded) => "unloaded",
        (None, _) => "not loaded",
        (Some(_), CopyPolicy::Loaded) => "loaded",
        (Some(_), _) => "automatic",
    };
    vec![
        table.name.as_str().into(),
        table.schema.store.name().into(),
        count(table.rows()),
        count(table.data_bytes()),
        count((0..table.schema.indexes.len()).map(|index| table.index_bytes(index)).sum()),
        table.schema.secondary_engine.clone().into(),
        state.into(),
        count(copy.as_ref().map_or(0, |copy| copy.pending(table))),
        count(copy.map_or(0, |copy| copy.store.bytes())),
    ]
}

fn column_rows(table: &Table) -> Rows {
    let copy = table.latest_copy();
    let row = |(position, column): (usize, &ColumnDefinition)| {
        let in_copy = copy.as_ref().and_then(|copy| Some((&copy.store, copy.columns.binary_search(&position).ok()?)));
        let stored = table.packs().map(|store| (store, position)).or(in_copy);
        vec![
            table.name.as_str().into(),
            column.name.as_str().into(),
            column.data_type.to_string().into(),
            stored.is_some().into(),
            stored.map(|(store, at)| store.encodings(at).join(", ")).into(),
            count(stored.map_or(0, |(store, at)| store.column_bytes(at))),
        ]
    };
    table.columns.iter().enumerate().map(row).collect()
}

fn index_rows(table: &Table) -> Rows {
    let row = |(at, index): (usize, &basalt_storage::Index)| {
        let kind = match index.kind {
            IndexKind::Primary => "primary key",
            IndexKind::Unique => "unique",
            IndexKind::Plain => "index",
        };
        let columns =
            Vec::from_iter(index.columns.iter().map(|&column| table.columns[column].name.as_str())).join(", ");
        vec![
            table.name.as_str().into(),
            index.name.as_str().into(),
            kind.into(),
            columns.into(),
            count(table.index_bytes(at)),
        ]
    };
    table.schema.indexes.iter().enumerate().map(row).collect()
}

fn query_rows(database: &Database) -> Rows {
    let log = lock(&database.history().0);
    let row = |(id, entry): (u64, &Entry<String>)| {
        vec![
            count(id),
            entry.statement.as_str().into(),
            Engine::of(entry.usage).name().into(),
            entry.outcome.ok().map(count).into(),
            (entry.elapsed.as_secs_f64() * 1e3).into(),
            entry.usage.cost.round().into(),
            entry.outcome.err().map(ErrorCode::name).into(),
        ]
    };
    (log.statements + 1 - log.recent.len() as u64..).zip(&log.recent).map(row).collect()
}

fn status_rows(catalog: &Catalog, database: &Database) -> Rows {
    let copies = || catalog.tables().filter_map(|table| Some((table, table.latest_copy()?)));
    let log = lock(&database.history().0);
    let figures = [
        ("Queries", log.statements),
        ("Secondary_engine_execution_count", log.offloaded),
        ("Last_query_cost", log.last_cost.round() as u64),
        ("Column_copies", copies().count() as u64),
        ("Column_copy_bytes", copies().map(|(_, copy)| copy.store.bytes()).sum()),
        ("Pending_changes", copies().map(|(table, copy)| copy.pending(table)).sum()),
        ("Memory_used", database.budget().used()),
        ("Memory_limit", database.budget().limit()),
    ];
    figures.into_iter().map(|(name, value)| vec![name.into(), value.to_string().into()]).collect()
}
