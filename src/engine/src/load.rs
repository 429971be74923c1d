//! Loads rows into a table.
//!
//! Parsing and encoding, which take nearly all the time, hold no lock. Only then does the load queue as a writer, and
//! add its packs to whatever the table has become. If the table has keys, defaults or checks, the packs are instead
//! the source of an INSERT.

use std::mem::take;
use std::sync::Arc;

use basalt_formats::{
    CsvOptions, Dialect, Feed, FileOptions, Format, Host, Loaded, ReadOptions, Reading, RejectedRow, open_all,
};
use basalt_plan::{Action, Definition, Settings};
use basalt_storage::{Catalog, ColumnDefinition, Schema, Store, Table, TableId, full_name, split_name};
use basalt_types::task::{Work, lock, work};
use basalt_types::{Field, Result, TaskContext, bail};

use crate::change::create_table;
use crate::insert::takes_packs;
use crate::run::Run;
use crate::session::{Destination, Session};
use crate::task::Output;
use crate::{Connection, Engine, Summary, Task};

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub if_exists: IfExists,
    pub on_conflict: OnConflict,
    pub files: FileOptions,
    /// `types` hold for every format, and `max_rejected` for JSON too.
    pub csv: CsvOptions,
}

impl LoadOptions {
    pub(crate) fn for_csv(mut self) -> Self {
        self.files.format = Some(Format::Csv);
        self
    }
}

/// What a load does with a row whose key is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    #[default]
    Error,
    /// Gives the row that has the key the values that the source has.
    Replace,
    Ignore,
}

impl OnConflict {
    /// As clients spell it.
    pub(crate) fn named(name: &str) -> Self {
        match name {
            "replace" => Self::Replace,
            "ignore" => Self::Ignore,
            _ => Self::Error,
        }
    }
}

/// Reads a source, for the table that it is added to if that exists.
pub(crate) type Reader = Box<dyn FnOnce(Feed, Option<Arc<Table>>, TaskContext) -> Work<'static, Loaded> + Send>;

/// Reads the files that the host has under a name or a pattern, or else the feed.
pub(crate) fn file_reader(options: &LoadOptions, host: Arc<dyn Host>, name: Option<String>) -> Reader {
    let options = ReadOptions { files: options.files.clone(), csv: options.csv.clone() };
    Box::new(|feed, table, context| {
        work(async move {
            let reading = Reading { options: &options, table: table.as_deref(), host: &*host, context: &context };
            match name {
                Some(name) => reading.load_files(&open_all(&*host, &[name]).await?).await,
                None => reading.load_feed(feed).await,
            }
        })
    })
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
    /// Present if the source was CSV.
    pub dialect: Option<Dialect>,
    /// What was left out or left as text, with the option that changes it.
    pub notes: Vec<String>,
    pub rejected: Vec<RejectedRow>,
}

impl Connection {
    /// Starts a load whose bytes arrive through the [`Feed`]. The table appears or changes only when the task is done.
    pub fn start_load(&self, table: &str, options: LoadOptions) -> (Task, Feed) {
        self.load(table, &options, file_reader(&options, self.database().host(), None))
    }

    /// [`Connection::start_load`] for bytes that must be CSV.
    pub fn load_csv(&self, table: &str, options: LoadOptions) -> (Task, Feed) {
        self.start_load(table, options.for_csv())
    }

    /// The full name for `name`, which is taken as it is unless it starts with a schema and a period.
    pub(crate) fn loaded_name(&self, name: &str) -> String {
        let (catalog, settings) =
            (self.session.destination().snapshot(), lock(&self.session.configuration).settings.clone());
        let in_schema = |(schema, name)| Some(full_name(catalog.schema(schema).ok()?, name));
        let known = || catalog.search(&settings.schema, name, Catalog::contains);
        name.split_once('.').and_then(in_schema).or_else(known).unwrap_or_else(|| full_name(&settings.schema, name))
    }

    pub(crate) fn load(&self, table: &str, options: &LoadOptions, reader: Reader) -> (Task, Feed) {
        let (context, feed) = (self.database().task_context(), Feed::new());
        let load = Load {
            session: self.session.clone(),
            destination: self.session.destination(),
            context: context.clone(),
            name: self.loaded_name(table),
            if_exists: options.if_exists,
            on_conflict: options.on_conflict,
        };
        let (target, input) = (load.target(&load.destination.snapshot()), feed.clone());
        let output = Arc::<Output>::default();
        let committed = output.clone();
        let loading = work(async move {
            let target = target?;
            let appends = target.is_some();
            let staged = reader(input, target, load.context.clone()).await?;
            load.commit(staged, appends, &committed).await
        });
        (Task::new(&context, output, loading), feed)
    }
}

struct Load {
    session: Arc<Session>,
    destination: Destination,
    context: TaskContext,
    name: String,
    if_exists: IfExists,
    on_conflict: OnConflict,
}

impl Load {
    /// The table to append to, if there is one.
    fn target(&self, catalog: &Catalog) -> Result<Option<Arc<Table>>> {
        let name = &self.name;
        match (writable_table(catalog, name)?, self.if_exists) {
            (None, _) | (_, IfExists::Replace) => Ok(None),
            (Some(table), IfExists::Append) => Ok(Some(table.clone())),
            (Some(_), IfExists::Error) => {
                bail!(AlreadyExists, "table \"{name}\" already exists. Append to it, replace it or choose another name")
            }
        }
    }

    async fn commit(self, mut staged: Loaded, appends: bool, output: &Output) -> Result<Summary> {
        let Self { name, context, destination, .. } = &self;
        let settings = lock(&self.session.configuration).settings.clone();
        let mut writer = destination.turn(destination.queue(), &*context.clock, &settings).await?;
        let catalog = &mut writer.catalog;
        let id = match self.target(catalog)? {
            Some(table) => table.id,
            None if appends => {
                bail!(UnknownTable, "table \"{name}\" was dropped while it was being loaded. Load it again")
            }
            None => {
                if catalog.contains(name) {
                    catalog.drop_table(name)?;
                }
                create_loaded_table(name, staged.columns.clone(), &settings, catalog)?
            }
        };
        let table = catalog.table_mut(id)?;
        let fields = Vec::from_iter(table.columns.iter().map(field));
        let engine = if table.schema.store == Store::Row { Engine::Row } else { Engine::Column };
        let (dialect, notes, rejected) = (staged.dialect.take(), take(&mut staged.notes), take(&mut staged.rejected));
        let addition = Addition { session: &self.session, context, on_conflict: self.on_conflict };
        let rows = addition.apply(staged, id, catalog).await?;
        self.session.database.commit(writer, context, output).await?;
        let load = LoadSummary { rows, fields, dialect, notes, rejected };
        Ok(Summary { affected_rows: rows, engine, load: Some(load) })
    }
}

/// The table of this full name, or none if it can be created.
pub(crate) fn writable_table<'a>(catalog: &'a Catalog, name: &str) -> Result<Option<&'a Arc<Table>>> {
    let (schema, bare_name) = split_name(name);
    catalog.schema(&schema)?;
    if bare_name.is_empty() {
        bail!(InvalidArgument, "a load needs the name of a table");
    }
    if catalog.view(name).is_some() || catalog.table(name).is_some_and(|table| table.schema.view.is_some()) {
        bail!(InvalidArgument, "\"{name}\" is a view, and only tables can be loaded. Choose another name");
    }
    Ok(catalog.table(name))
}

pub(crate) fn create_loaded_table(
    name: &str,
    columns: Vec<ColumnDefinition>,
    settings: &Settings,
    catalog: &mut Catalog,
) -> Result<TableId> {
    let (store, is_store_chosen) = (settings.default_store.unwrap_or_default(), settings.default_store.is_some());
    let schema = Schema { store, is_store_chosen, ..Schema::default() };
    create_table(&Definition { name: name.into(), columns, schema, next_auto_value: None }, catalog)
}

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn quoted_table(full_name: &str) -> String {
    let (schema, table) = split_name(full_name);
    format!("{}.{}", quoted(&schema), quoted(&table))
}

fn field(column: &ColumnDefinition) -> Field {
    Field { name: column.name.clone(), data_type: column.data_type.clone() }
}

/// Adds encoded rows to a table, for a writer that has the lock.
pub(crate) struct Addition<'a> {
    pub session: &'a Arc<Session>,
    pub context: &'a TaskContext,
    pub on_conflict: OnConflict,
}

impl Addition<'_> {
    /// Gives the number of rows that were added or replaced.
    pub async fn apply(&self, staged: Loaded, id: TableId, catalog: &mut Catalog) -> Result<u64> {
        let table = catalog.table_mut(id)?;
        let has = |wanted: &ColumnDefinition| {
            table.column_index(&wanted.name).is_some_and(|at| table.columns[at].data_type == wanted.data_type)
        };
        let is_in_order = staged.columns.iter().map(field).eq(table.columns.iter().map(field));
        if !is_in_order && !staged.given.iter().all(|&at| has(&staged.columns[at])) {
            bail!(TypeMismatch, "table \"{}\" got other columns while it was being loaded. Load it again", table.name);
        }
        let needs_defaults =
            staged.given.len() < table.columns.len() && table.columns.iter().any(|column| column.default.is_some());
        let rows = staged.packs.rows();
        if is_in_order
            && takes_packs(table)
            && !needs_defaults
            && self.on_conflict == OnConflict::Error
            && staged.packs.fit(&table.columns)
        {
            *table = table.append(staged.packs, self.context).await?;
        } else if rows > 0 {
            return self.insert(staged, &table.name.clone(), catalog).await;
        }
        Ok(rows)
    }

    async fn insert(
        &self,
        Loaded { columns, given, packs, .. }: Loaded,
        name: &str,
        catalog: &mut Catalog,
    ) -> Result<u64> {
        let names = Vec::from_iter(given.iter().map(|&at| quoted(&columns[at].name))).join(", ");
        let verb = match self.on_conflict {
            OnConflict::Error => "INSERT",
            OnConflict::Replace => "INSERT OR REPLACE",
            OnConflict::Ignore => "INSERT OR IGNORE",
        };
        let sql = format!("{verb} INTO {} ({names}) SELECT {names} FROM system.load", quoted_table(name));
        let mut source = catalog.clone();
        let columns = columns.into_iter().map(|column| ColumnDefinition::new(column.name, column.data_type));
        let staging = source.create_table("system.load", columns.collect())?;
        source.replace_table(staging.append(packs, self.context).await?)?;

        let statement = self.session.database.planner().as_written(&sql)?;
        let context = TaskContext { progress: Arc::default(), ..self.context.clone() };
        let mut run = Run::new(self.session.clone(), context, statement, Vec::new());
        let prepared = run.prepare(&source).map_err(|error| error.without_position())?;
        let Action::Write(write) = &prepared.planned.statement.action else { unreachable!("it is an INSERT") };
        let input = run.input(&prepared, &write.query, &source).await?;
        Ok(run.write_rows(&prepared, write, input, catalog).await?.rows)
    }
}
