//! Loads CSV into a table.
//!
//! Parsing and encoding, which take nearly all the time, hold no lock. Only then does the load queue as a writer, and
//! add its packs to whatever the table has become.

use std::sync::Arc;

use basalt_formats::{CsvOptions, Dialect, Feed, LoadedCsv};
use basalt_storage::{Catalog, Table};
use basalt_types::task::work;
use basalt_types::{Field, Result, TaskContext, bail};

use crate::{Connection, Database, Summary, Task};

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub if_exists: IfExists,
    pub csv: CsvOptions,
}

/// What a load does with a table that is already there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfExists {
    #[default]
    Append,
    Replace,
    Error,
}

#[derive(Clone, Debug)]
pub struct LoadSummary {
    pub rows: u64,
    /// The table's columns.
    pub fields: Vec<Field>,
    pub dialect: Dialect,
}

impl Connection {
    /// Starts a load whose bytes arrive through the [`Feed`]. The table appears or changes only when the task is done.
    pub fn load_csv(&self, table: &str, options: LoadOptions) -> (Task, Feed) {
        let context = self.database().task_context();
        let feed = Feed::new();
        let load = Load {
            database: self.database().clone(),
            context: context.clone(),
            name: table.into(),
            if_exists: options.if_exists,
        };
        let target = load.target(&self.database().state().snapshot());
        let input = feed.clone();
        (Task::new(&context, Arc::default(), work(async move { load.run(target?, input, options.csv).await })), feed)
    }
}

struct Load {
    database: Database,
    context: TaskContext,
    name: String,
    if_exists: IfExists,
}

impl Load {
    /// The table to append to, if there is one.
    fn target(&self, catalog: &Catalog) -> Result<Option<Arc<Table>>> {
        let name = &self.name;
        if name.is_empty() {
            bail!(InvalidArgument, "a load needs the name of a table");
        }
        if catalog.view(name).is_some() {
            bail!(InvalidArgument, "\"{name}\" is a view, and only tables can be loaded. Choose another name");
        }
        match (catalog.table(name), self.if_exists) {
            (None, _) | (_, IfExists::Replace) => Ok(None),
            (Some(table), IfExists::Append) => Ok(Some(table.clone())),
            (Some(_), IfExists::Error) => {
                bail!(AlreadyExists, "table \"{name}\" already exists. Append to it, replace it or choose another name")
            }
        }
    }

    async fn run(self, target: Option<Arc<Table>>, feed: Feed, options: CsvOptions) -> Result<Summary> {
        let Self { name, context, .. } = &self;
        let LoadedCsv { columns, packs, dialect } =
            basalt_formats::load_csv(context.clone(), feed, options, target.as_deref()).await?;

        let mut writer = self.database.state().queue_to_write().turn().await;
        let catalog = &mut writer.catalog;
        let table = match self.target(catalog)? {
            Some(table) if *table.columns == columns => table,
            None if target.is_none() => {
                if catalog.contains(name) {
                    catalog.drop_table(name)?;
                }
                catalog.create_table(name, columns)?
            }
            Some(_) => {
                bail!(TypeMismatch, "table \"{name}\" got other columns while it was being loaded. Load it again")
            }
            None => bail!(UnknownTable, "table \"{name}\" was dropped while it was being loaded. Load it again"),
        };
        let rows = packs.rows();
        catalog.replace_table(table.append(packs, context).await?)?;
        writer.commit();

        let fields =
            table.columns.iter().map(|column| Field { name: column.name.clone(), data_type: column.data_type.clone() });
        let load = LoadSummary { rows, fields: fields.collect(), dialect };
        Ok(Summary { affected_rows: rows, load: Some(load), ..Summary::default() })
    }
}
