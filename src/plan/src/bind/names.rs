//! From the name of a table, view or macro as it is written to its full name in the catalog.

use basalt_storage::{Catalog, MAIN_SCHEMA, TEMP_SCHEMA, full_name};
use basalt_types::{Result, error};
use sqlparser::ast::{Ident, ObjectName};

use super::Binder;
use super::location::Locate;
use crate::parse::Create;

/// DuckDB's name for a database in memory.
pub const DATABASE: &str = "memory";

fn is(part: &Ident, name: &str) -> bool {
    part.value.eq_ignore_ascii_case(name)
}

/// The schema, if one is given, and the last part of `[database.][schema.]name`.
pub fn parts(written: &ObjectName) -> Result<(Option<&str>, &Ident)> {
    match Vec::from_iter(written.0.iter().filter_map(|part| part.as_ident()))[..] {
        [name] => Ok((None, name)),
        [database, name] if is(database, DATABASE) => Ok((Some(MAIN_SCHEMA), name)),
        [schema, name] => Ok((Some(schema.value.as_str()), name)),
        [database, schema, name] if is(database, TEMP_SCHEMA) && is(schema, MAIN_SCHEMA) => {
            Ok((Some(TEMP_SCHEMA), name))
        }
        [database, schema, name] if is(database, DATABASE) => Ok((Some(schema.value.as_str()), name)),
        [database, schema, name] if is(database, "system") && is(schema, "information_schema") => {
            Ok((Some(schema.value.as_str()), name))
        }
        [database, _, _] => Err(error!(
            UnknownTable,
            "The database \"{}\" does not exist. This one is named \"{DATABASE}\", and ATTACH adds others",
            database.value
        )),
        _ => Err(error!(Syntax, "Syntax error: a name has at most three parts: database, schema and object")),
    }
    .at(written)
}

/// The name in `[database.]schema`.
pub fn schema_part(written: &ObjectName) -> Result<&str> {
    match parts(written)? {
        (_, name) if is(name, DATABASE) => Ok(MAIN_SCHEMA),
        (None | Some(MAIN_SCHEMA), name) if !name.value.is_empty() => Ok(&name.value),
        _ => Err(error!(Syntax, "Syntax error: this is not the name of a schema")).at(written),
    }
}

impl Binder<'_> {
    /// That of the view being expanded, or else the connection's.
    pub(super) fn current_schema(&self) -> &str {
        self.progress.home.as_deref().unwrap_or(&self.settings.schema)
    }

    /// Makes names mean what they do beside this object, and gives the schema that was left.
    pub(super) fn move_to_schema_of(&mut self, object: &str) -> Option<String> {
        let home = (!basalt_storage::is_temporary(object)).then(|| basalt_storage::split_name(object).0.into_owned());
        std::mem::replace(&mut self.progress.home, home)
    }

    fn local_parts<'n>(&self, written: &'n ObjectName) -> Result<(Option<&'n str>, &'n Ident)> {
        if self.remote_name(written)?.is_some() {
            let error = error!(Unsupported, "A table on a cluster can only be read, created, inserted into or dropped");
            return Err(error).at(written);
        }
        parts(written)
    }

    /// Where no such object `exists`, the name that a new one would have.
    pub(super) fn resolve_among(&self, written: &ObjectName, exists: fn(&Catalog, &str) -> bool) -> Result<String> {
        let (schema, Ident { value: name, .. }) = self.local_parts(written)?;
        let current = self.current_schema();
        Ok(match schema {
            Some(schema) => full_name(schema, name),
            None => self.catalog.search(current, name, exists).unwrap_or_else(|| full_name(current, name)),
        })
    }

    /// The full name of a table or view.
    pub(super) fn resolve(&self, written: &ObjectName) -> Result<String> {
        self.resolve_among(written, Catalog::contains)
    }

    /// The full name of a new object, which is in `usual` unless a schema is written.
    pub(super) fn place(&self, written: &ObjectName, usual: &str) -> Result<String> {
        let (schema, name) = self.local_parts(written)?;
        if name.value.is_empty() {
            return Err(error!(Syntax, "Syntax error: a name cannot be empty")).at(written);
        }
        self.catalog.schema(schema.unwrap_or(usual)).map(|schema| full_name(schema, &name.value)).at(written)
    }

    pub(super) fn created_name(&self, Create { name, is_temporary, .. }: &Create) -> Result<String> {
        let placed = self.place(name, if *is_temporary { TEMP_SCHEMA } else { self.current_schema() })?;
        if *is_temporary && !basalt_storage::is_temporary(&placed) {
            return Err(error!(InvalidQuery, "A temporary object is in the schema \"temp\". Leave out its schema"))
                .at(name);
        }
        Ok(placed)
    }
}
