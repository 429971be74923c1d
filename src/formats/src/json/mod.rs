//! Loads JSON as it streams in: one array of rows, or rows one after another.
//!
//! `cutter` cuts the text into chunks, which `lanes` parse on all threads: `rows` lists a chunk's values on a `tape`,
//! and `piece` sorts them by key. Once the last row is in, each key's `shape` gives its type, and `draft`s become packs.

mod cells;
mod cutter;
mod draft;
mod events;
mod lanes;
mod piece;
mod rows;
mod shape;
mod tape;
mod values;
mod write;

use std::sync::Arc;

use basalt_compute::text::excerpt;
use basalt_storage::{ColumnDefinition, NewPacks, Table};
use basalt_types::task::{wait_for, work};
use basalt_types::{DataType, Result, TaskContext, bail, error};

use self::cutter::Cutter;
pub use self::events::{Objects, convert_json, split_objects};
use self::lanes::Gathered;
use self::piece::Target;
pub use self::write::json_writer;
use crate::feed::Supply;
use crate::names::unique_names;
use crate::text_source::TextSource;
use crate::{DateOrder, Feed, Loaded};

const MOST_NOTES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonLayout {
    /// One array, whose items are the rows.
    Array,
    /// Values one after another, on one line each or on several.
    Lines,
}

#[derive(Clone, Debug, Default)]
pub struct JsonOptions {
    /// Found from the file if unset.
    pub layout: Option<JsonLayout>,
    /// Types for some columns of a new table, by name.
    pub types: Vec<(String, DataType)>,
    /// Leaves out the keys that `types` does not name.
    pub only_typed_columns: bool,
    /// For strings such as `01/02/2024` in a column that is declared as dates.
    pub date_order: Option<DateOrder>,
    /// How many bad rows are set aside. One more fails the load.
    pub max_rejected: u64,
}

/// Reads all of `feed` into packs for `table`, or for a new table if there is none.
pub async fn load_json(
    context: TaskContext,
    feed: Feed,
    options: JsonOptions,
    table: Option<&Table>,
) -> Result<Loaded> {
    let mut cutter = Cutter::new(TextSource::new(feed, context.progress.clone()), &context);
    let (layout, has_objects) = loop {
        let attempt = || Some(cutter.open(options.layout)).filter(|supply| !matches!(supply, Ok(Supply::Starved)));
        if let Supply::Ready(Some(found)) = wait_for(attempt).await? {
            break found;
        }
    };
    let target = Arc::new(Target::new(layout, has_objects, options, table)?);
    let gathered = lanes::parse_all(cutter, target.clone(), &context).await?;

    let mut notes = Vec::new();
    let (columns, sources) = match table.is_some() || target.options.only_typed_columns || gathered.keys.is_empty() {
        true => declared_columns(&target, &gathered)?,
        false => found_columns(&target, &gathered, &mut notes)?,
    };
    let outputs: Arc<[_]> =
        sources.iter().zip(&columns).map(|(source, column)| (*source, column.data_type.clone())).collect();
    let lanes = Vec::from_iter(gathered.drafts.into_iter().flatten().map(|draft| {
        let (outputs, budget) = (outputs.clone(), context.budget.clone());
        work(async move { draft.finish(&outputs, &budget).await })
    }));
    let (mut packs, count) = (NewPacks::default(), lanes.len());
    (1..).zip(context.parallel(lanes).await?).for_each(|(number, columns)| packs.push(columns, number < count));
    let given = (0..columns.len()).filter(|&column| sources[column].is_some() || table.is_none()).collect();
    Ok(Loaded { columns, given, packs, notes, rejected: gathered.rejected, dialect: None })
}

/// Columns, and the position of each among the file's keys.
type Columns = (Vec<ColumnDefinition>, Vec<Option<usize>>);

fn declared_columns(target: &Target, gathered: &Gathered) -> Result<Columns> {
    if target.declared.is_empty() {
        bail!(
            InvalidFile,
            "the file has no row with a key, so its columns are unknown. Create the table first, or set types"
        );
    }
    let source =
        |column: &ColumnDefinition| gathered.keys.find(column.name.as_bytes()).map(|position| position as usize);
    Ok((target.declared.clone(), target.declared.iter().map(source).collect()))
}

fn found_columns(target: &Target, gathered: &Gathered, notes: &mut Vec<String>) -> Result<Columns> {
    let keys = Vec::from_iter(
        (0..gathered.keys.len()).map(|at| String::from_utf8_lossy(gathered.keys.get(at as u32)).into_owned()),
    );
    if let Some(absent) = target.declared.iter().find(|column| !keys.contains(&column.name)) {
        let error = error!(UnknownColumn, "a type is set for column \"{}\", which the file does not have", absent.name);
        return Err(error.suggest(&absent.name, keys.iter().map(String::as_str)));
    }
    let mut columns = Vec::new();
    for ((name, key), shape) in unique_names(&keys).into_iter().zip(&keys).zip(&gathered.shapes) {
        let declared = target.position(key).map(|position| target.declared[position].data_type.clone());
        notes.extend(shape.note().map(|note| format!("Column \"{}\" {note}.", excerpt(&name))));
        if name != *key {
            notes.push(format!("The key \"{}\" is loaded as column \"{}\".", excerpt(key), excerpt(&name)));
        }
        columns.push(ColumnDefinition::new(name, declared.unwrap_or_else(|| shape.data_type())));
    }
    notes.truncate(MOST_NOTES);
    Ok((columns, (0..keys.len()).map(Some).collect()))
}
