//! Schemas and macros, and the temporary objects of each connection.

use std::sync::Arc;

use basalt_types::{Result, bail, error};

use super::{Catalog, Named, Owner, new_schema_version};
use crate::{MAIN_SCHEMA, TEMP_SCHEMA, fold_name, is_in_schema};

const BUILT_IN_SCHEMAS: [&str; 4] = [MAIN_SCHEMA, TEMP_SCHEMA, "system", "information_schema"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Macro {
    pub name: String,
    /// The statement that created it, parsed anew at each use.
    pub sql: String,
}

impl Catalog {
    /// The same state, with this owner's temporary objects in sight.
    pub fn seen_by(self, viewer: Owner) -> Self {
        Self { viewer, ..self }
    }

    pub fn viewer(&self) -> Owner {
        self.viewer
    }

    /// Whether the viewer sees anything that others do not.
    pub fn has_temporary_objects(&self) -> bool {
        let first = (self.viewer, String::new());
        let keys = [
            self.names.range(&first..).next().map(|(key, _)| key),
            self.macros.range(&first..).next().map(|(key, _)| key),
        ];
        self.viewer != Owner::default() && keys.iter().flatten().any(|(owner, _)| *owner == self.viewer)
    }

    /// Drops all the viewer's temporary objects.
    pub fn drop_temporary_objects(&mut self) {
        if !self.has_temporary_objects() {
            return;
        }
        let (viewer, tables) = (self.viewer, Arc::make_mut(&mut self.tables));
        Arc::make_mut(&mut self.names).retain(|(owner, _), named| {
            if let (true, Named::Table(id)) = (*owner == viewer, named) {
                tables.retain(|table| table.id != *id);
            }
            *owner != viewer
        });
        Arc::make_mut(&mut self.macros).retain(|(owner, _), _| *owner != viewer);
        self.schema_version = new_schema_version();
    }

    /// `main` and those that were created.
    pub fn schemas(&self) -> impl Iterator<Item = &str> {
        [MAIN_SCHEMA].into_iter().chain(self.schemas.values().map(String::as_str))
    }

    /// The name of a schema that can hold objects, as it was first written.
    pub fn schema(&self, name: &str) -> Result<&str> {
        let key = fold_name(name);
        match BUILT_IN_SCHEMAS.into_iter().find(|built_in| *built_in == key) {
            Some(schema @ (MAIN_SCHEMA | TEMP_SCHEMA)) => Ok(schema),
            Some(schema) => bail!(InvalidQuery, "the schema \"{schema}\" is built in, and can only be read"),
            None => self.schemas.get(&key).map(String::as_str).ok_or_else(|| {
                let known = self.schemas().chain(BUILT_IN_SCHEMAS);
                error!(UnknownTable, "schema \"{name}\" does not exist").suggest(name, known)
            }),
        }
    }

    pub fn has_schema(&self, name: &str) -> bool {
        let key = fold_name(name);
        BUILT_IN_SCHEMAS.contains(&key.as_str()) || self.schemas.contains_key(&key)
    }

    pub fn create_schema(&mut self, name: &str) -> Result<()> {
        if self.has_schema(name) {
            bail!(AlreadyExists, "a schema named \"{name}\" already exists. Use IF NOT EXISTS, or another name");
        }
        Arc::make_mut(&mut self.schemas).insert(fold_name(name), name.to_owned());
        self.schema_version = new_schema_version();
        Ok(())
    }

    /// With `cascade`, all that it holds goes too.
    pub fn drop_schema(&mut self, name: &str, cascade: bool) -> Result<()> {
        if matches!(self.schema(name)?, MAIN_SCHEMA | TEMP_SCHEMA) {
            bail!(InvalidQuery, "the schema \"{name}\" is built in, and cannot be dropped");
        }
        let before = self.clone();
        let mut objects = before.names().chain(before.macros().map(|one| one.name.as_str()));
        if let Some(object) = objects.find(|object| !cascade && is_in_schema(object, name)) {
            bail!(Constraint, "schema \"{name}\" holds \"{object}\". Add CASCADE to drop all that it holds");
        }
        let tables = before.visible_tables().map(|table| table.name.as_str());
        self.drop_tables(&Vec::from_iter(tables.filter(|table| is_in_schema(table, name))))?;
        Arc::make_mut(&mut self.names).retain(|(_, object), _| !is_in_schema(object, name));
        Arc::make_mut(&mut self.macros).retain(|(_, object), _| !is_in_schema(object, name));
        Arc::make_mut(&mut self.schemas).remove(&fold_name(name));
        self.schema_version = new_schema_version();
        Ok(())
    }

    /// The full name that `name` has in the first place where it `exists`: among the temporary objects, in the
    /// `current` schema, or in `main`.
    pub fn search(&self, current: &str, name: &str, exists: fn(&Self, &str) -> bool) -> Option<String> {
        let schemas = [TEMP_SCHEMA, current, MAIN_SCHEMA].into_iter().skip(usize::from(!self.has_temporary_objects()));
        schemas.map(|schema| crate::full_name(schema, name)).find(|name| exists(self, name))
    }

    pub fn macros(&self) -> impl Iterator<Item = &Arc<Macro>> {
        self.macros.iter().filter(|(key, _)| self.can_see(key)).map(|(_, one)| one)
    }

    pub fn macro_named(&self, name: &str) -> Option<&Arc<Macro>> {
        self.macros.get(&self.key(name))
    }

    pub fn has_macro(&self, name: &str) -> bool {
        self.macro_named(name).is_some()
    }

    /// Takes the place of one with the same name.
    pub fn put_macro(&mut self, new: Macro) {
        let key = self.key(&new.name);
        Arc::make_mut(&mut self.macros).insert(key, Arc::new(new));
        self.schema_version = new_schema_version();
    }

    pub fn drop_macro(&mut self, name: &str) -> Result<()> {
        let key = self.key(name);
        if Arc::make_mut(&mut self.macros).remove(&key).is_none() {
            let known = self.macros().map(|one| one.name.as_str());
            return Err(error!(UnknownFunction, "macro \"{name}\" does not exist").suggest(name, known));
        }
        self.schema_version = new_schema_version();
        Ok(())
    }
}
