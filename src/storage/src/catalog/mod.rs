//! The tables and views of a database at one moment. Every name here is a [full name](crate::full_name).

mod schemas;
mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use basalt_types::{Error, Result, bail, error};

use crate::{ColumnDefinition, ForeignKey, MAX_COLUMNS, Schema, Table, TableId, fold_name, is_temporary};
pub use schemas::Macro;

/// Whom temporary objects belong to. The default owns all other objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner(u64);

impl Owner {
    pub fn unique() -> Self {
        Self(new_schema_version())
    }
}

/// An object's owner and its folded name.
type NameKey = (Owner, String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub name: String,
    /// Replace the first names that the query gives; may be empty.
    pub column_names: Vec<String>,
    /// The query, bound anew at each use.
    pub sql: String,
}

#[derive(Clone, Debug)]
enum Named {
    Table(TableId),
    View(Arc<View>),
}

/// A snapshot. Changing a clone leaves the original as it was. Tables and views share one set of names.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    names: Arc<BTreeMap<NameKey, Named>>,
    macros: Arc<BTreeMap<NameKey, Arc<Macro>>>,
    /// By their folded names.
    schemas: Arc<BTreeMap<String, String>>,
    viewer: Owner,
    /// In order of id.
    tables: Arc<Vec<Arc<Table>>>,
    tables_created: u64,
    schema_version: u64,
}

impl Catalog {
    /// Changes when a table or view is created, altered or dropped, but not when rows change. No two schemas share a
    /// version, not even when one of them was rolled back.
    pub fn schema_version(&self) -> u64 {
        self.schema_version
    }

    pub fn table(&self, name: &str) -> Option<&Arc<Table>> {
        match self.names.get(&self.key(name))? {
            Named::Table(id) => self.table_by_id(*id),
            Named::View(_) => None,
        }
    }

    pub fn table_by_id(&self, id: TableId) -> Option<&Arc<Table>> {
        Some(&self.tables[self.position(id)?])
    }

    pub fn view(&self, name: &str) -> Option<&Arc<View>> {
        self.names.get(&self.key(name))?.view()
    }

    /// Whether a table or a view has this name.
    pub fn contains(&self, name: &str) -> bool {
        self.names.contains_key(&self.key(name))
    }

    /// Without the temporary tables of others, and those that the engine keeps for itself.
    pub fn visible_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        let is_own = |table: &Table| self.table(&table.name).is_some_and(|own| own.id == table.id);
        self.tables()
            .filter(|table| !table.name.starts_with(crate::INTERNAL_PREFIX))
            .filter(move |table| !is_temporary(&table.name) || is_own(table))
    }

    /// In order of creation, with the temporary tables of all owners.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.iter()
    }

    /// In order of name.
    pub fn views(&self) -> impl Iterator<Item = &Arc<View>> {
        self.names.iter().filter(|(key, _)| self.can_see(key)).filter_map(|(_, named)| named.view())
    }

    /// The names of all tables and views, as they were written.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.visible_tables().map(|table| table.name.as_str()).chain(self.views().map(|view| view.name.as_str()))
    }

    /// The error for a name that is not here, with the nearest one that is.
    pub fn unknown_table(&self, name: &str) -> Error {
        error!(UnknownTable, "table \"{name}\" does not exist").suggest(name, self.names())
    }

    /// The id that the next table will get.
    pub fn next_table_id(&self) -> TableId {
        TableId(self.tables_created)
    }

    /// Adds an empty column table without constraints.
    pub fn create_table(&mut self, name: &str, columns: Vec<ColumnDefinition>) -> Result<Arc<Table>> {
        self.create_table_with(name, columns, Schema::default())
    }

    pub fn create_table_with(
        &mut self,
        name: &str,
        columns: Vec<ColumnDefinition>,
        schema: Schema,
    ) -> Result<Arc<Table>> {
        check_columns(name, &columns)?;
        let id = self.next_table_id();
        self.add_name(name, Named::Table(id))?;
        self.tables_created += 1;
        let table = Arc::new(Table::new(id, name.to_owned(), columns.into(), Arc::new(schema)));
        Arc::make_mut(&mut self.tables).push(table.clone());
        Ok(table)
    }

    /// With tables that have no name and are in no other snapshot. Their ids ascend, and are above all others.
    pub fn with_unnamed(mut self, tables: &[Arc<Table>]) -> Self {
        Arc::make_mut(&mut self.tables).extend_from_slice(tables);
        self
    }

    /// Puts a later version of a table in its place.
    pub fn replace_table(&mut self, table: Table) -> Result<()> {
        let position = self.position(table.id).ok_or_else(|| self.unknown_table(&table.name))?;
        Arc::make_mut(&mut self.tables)[position] = Arc::new(table);
        Ok(())
    }

    /// Like [`Catalog::replace_table`], for a version with another name or definition.
    pub fn alter_table(&mut self, table: Table) -> Result<()> {
        check_columns(&table.name, &table.columns)?;
        let old_name = self.table_by_id(table.id).ok_or_else(|| self.unknown_table(&table.name))?.name.clone();
        self.remove_name(&old_name);
        self.add_name(&table.name, Named::Table(table.id))?;
        self.replace_table(table)
    }

    /// A table to write to. Other snapshots keep the version that they have.
    pub fn table_mut(&mut self, id: TableId) -> Result<&mut Table> {
        let position = self.position(id).ok_or_else(|| error!(InvalidQuery, "this table cannot be written to"))?;
        Ok(Arc::make_mut(&mut Arc::make_mut(&mut self.tables)[position]))
    }

    /// The foreign keys that refer to a table, each with the table that has it.
    pub fn references_to(&self, id: TableId) -> impl Iterator<Item = (&Arc<Table>, &ForeignKey)> {
        let all = self.tables().flat_map(|table| table.schema.foreign_keys.iter().map(move |key| (table, key)));
        all.filter(move |(_, key)| key.parent == id)
    }

    pub fn drop_table(&mut self, name: &str) -> Result<()> {
        self.drop_tables(&[name])
    }

    /// They may refer to one another, but no other table may refer to them.
    pub fn drop_tables(&mut self, names: &[&str]) -> Result<()> {
        let mut dropped = BTreeMap::new();
        for &name in names {
            if self.view(name).is_some() {
                bail!(InvalidQuery, "\"{name}\" is a view, not a table. Use DROP VIEW");
            }
            dropped.insert(self.table(name).ok_or_else(|| self.unknown_table(name))?.id, name);
        }
        for child in self.tables().filter(|child| !dropped.contains_key(&child.id)) {
            if let Some((name, key)) =
                child.schema.foreign_keys.iter().find_map(|key| Some((dropped.get(&key.parent)?, key)))
            {
                let (child, key) = (&child.name, &key.name);
                bail!(
                    Constraint,
                    "table \"{child}\" refers to \"{name}\". Drop it, or its constraint \"{key}\", first"
                );
            }
        }
        Arc::make_mut(&mut self.tables).retain(|table| !dropped.contains_key(&table.id));
        names.iter().for_each(|name| self.remove_name(name));
        Ok(())
    }

    pub fn create_view(&mut self, view: View) -> Result<()> {
        self.add_name(&view.name.clone(), Named::View(Arc::new(view)))
    }

    pub fn drop_view(&mut self, name: &str) -> Result<()> {
        if self.table(name).is_some() {
            bail!(InvalidQuery, "\"{name}\" is a table, not a view. Use DROP TABLE");
        }
        if self.view(name).is_none() {
            return Err(error!(UnknownTable, "view \"{name}\" does not exist").suggest(name, self.names()));
        }
        self.remove_name(name);
        Ok(())
    }

    fn key(&self, name: &str) -> NameKey {
        (if is_temporary(name) { self.viewer } else { Owner::default() }, fold_name(name))
    }

    fn can_see(&self, (owner, _): &NameKey) -> bool {
        [Owner::default(), self.viewer].contains(owner)
    }

    fn position(&self, id: TableId) -> Option<usize> {
        self.tables.binary_search_by_key(&id, |table| table.id).ok()
    }

    fn add_name(&mut self, name: &str, named: Named) -> Result<()> {
        if self.contains(name) {
            let kind = if self.view(name).is_some() { "view" } else { "table" };
            bail!(AlreadyExists, "a {kind} named \"{name}\" already exists. Drop it first, or choose another name");
        }
        let key = self.key(name);
        Arc::make_mut(&mut self.names).insert(key, named);
        self.schema_version = new_schema_version();
        Ok(())
    }

    fn remove_name(&mut self, name: &str) {
        let key = self.key(name);
        Arc::make_mut(&mut self.names).remove(&key);
        self.schema_version = new_schema_version();
    }
}

impl Named {
    fn view(&self) -> Option<&Arc<View>> {
        if let Self::View(view) = self { Some(view) } else { None }
    }
}

fn new_schema_version() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

fn check_columns(table: &str, columns: &[ColumnDefinition]) -> Result<()> {
    if columns.is_empty() {
        bail!(InvalidQuery, "table \"{table}\" needs at least one column");
    }
    if columns.len() > MAX_COLUMNS {
        bail!(LimitExceeded, "table \"{table}\" has {} columns; the limit is {MAX_COLUMNS}", columns.len());
    }
    let mut seen = BTreeSet::new();
    if let Some(repeated) = columns.iter().find(|column| !seen.insert(fold_name(&column.name))) {
        bail!(AlreadyExists, "table \"{table}\" has two columns named \"{}\". Rename one", repeated.name);
    }
    Ok(())
}
