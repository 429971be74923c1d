//! CREATE and DROP MATERIALIZED VIEW. Such a view is a table that only its query fills.

use basalt_storage::{Catalog, ColumnDefinition, Materialized, Owner, Schema, Table, View, is_temporary, split_name};
use basalt_types::{Field, Result, bail, error};
use sqlparser::ast::{self, Ident};

use super::location::Locate;
use super::scope::{distinct_names, rename};
use super::statement::storable;
use super::{Action, Binder, Definition, IfExists, Progress, Settings};
use crate::parse::{Create, unsupported};

/// The columns of the view `name`, whose query gives `fields`.
pub fn view_columns(name: &str, fields: &[Field], column_names: &[String]) -> Result<Vec<ColumnDefinition>> {
    let mut names = Vec::from_iter(fields.iter().map(|field| field.name.clone()));
    rename(&mut names, column_names.iter(), name)?;
    let named = distinct_names(names).into_iter().zip(fields);
    Ok(named.map(|(name, field)| ColumnDefinition::new(name, storable(&field.data_type))).collect())
}

/// The settings under which a view was created, and so is always computed.
pub fn view_settings(view: &Materialized) -> Result<Settings> {
    let mut settings = Settings::default();
    view.settings.iter().try_for_each(|(name, value)| settings.set(name, Some(value)))?;
    Ok(settings)
}

impl<'a> Binder<'a> {
    pub(super) fn create_materialized_view(
        &mut self,
        (create, options): (&Create, &[(Ident, String)]),
        column_names: &[Ident],
        query: &'a ast::Query,
        sql: &str,
    ) -> Result<Action> {
        let Action::CreateView { name, column_names, sql, if_exists } =
            self.create_view(create, column_names, query, sql)?
        else {
            unreachable!("that is what it gives")
        };
        if is_temporary(&name) {
            return Err(unsupported("A temporary materialized view")).at(&create.name);
        }
        let is_materialized = self.catalog.table(&name).is_some_and(|table| table.schema.view.is_some());
        if if_exists == IfExists::Replace && self.catalog.contains(&name) && !is_materialized {
            return Err(error!(AlreadyExists, "\"{name}\" is not a materialized view. Drop it first")).at(&create.name);
        }
        let shared = self.catalog.clone().seen_by(Owner::default());
        let columns = self
            .columns_in(&shared, &View { name: name.clone(), column_names: column_names.clone(), sql: sql.clone() });
        let columns = columns.map_err(|mut error| {
            error.message = format!(
                "{}. A materialized view outlasts temporary objects, files and attachments, so it cannot use them",
                error.message
            );
            error
        })?;
        let mut own = Settings { schema: split_name(&name).0.into_owned(), ..self.settings.clone() };
        let mut kept = Vec::new();
        for (option, value) in options {
            match option.value.to_lowercase() {
                name if name == "retention" => kept.push((name, value.clone())),
                name if name == "state_limit" || name.starts_with("join_") => own.set(&name, Some(value)).at(option)?,
                name => {
                    let error = error!(InvalidArgument, "A materialized view has no option \"{}\"", option.value);
                    return Err(error.suggest(&name, ["retention", "state_limit"])).at(option);
                }
            }
        }
        own.read_stopped_views = false;
        let defaults = Settings::default();
        let changed = own.list().zip(defaults.list()).filter(|(own, default)| own != default);
        let settings = changed.map(|((name, value), _)| (name.to_owned(), value)).collect();
        let view = Some(Materialized { sql, column_names, settings, options: kept, rerun_reason: None });
        let definition =
            Definition { name, columns, schema: Schema { view, ..Schema::default() }, next_auto_value: None };
        Ok(Action::CreateTable { definition, if_exists, query: None })
    }

    fn columns_in(&self, catalog: &Catalog, view: &View) -> Result<Vec<ColumnDefinition>> {
        let progress = Progress { size_left: super::MAX_EXPANSION + view.sql.len(), ..Progress::default() };
        let mut binder = Binder::new(self.source, catalog, self.settings, progress);
        let relation = binder.view(view)?;
        view_columns(&view.name, &binder.finish(relation).fields, &[])
    }

    /// For CASCADE: drops the materialized views whose queries can no longer be bound.
    pub(super) fn drop_broken_views(&self, catalog: &mut Catalog) -> Result<()> {
        loop {
            let shared = catalog.clone().seen_by(Owner::default());
            let is_broken = |table: &&std::sync::Arc<Table>| {
                let as_view = |view: &Materialized| View {
                    name: table.name.clone(),
                    column_names: Vec::new(),
                    sql: view.sql.clone(),
                };
                table.schema.view.as_ref().is_some_and(|view| self.columns_in(&shared, &as_view(view)).is_err())
            };
            let Some(broken) = shared.tables().find(is_broken) else { return Ok(()) };
            catalog.drop_table(&broken.name)?;
        }
    }
}

/// For a statement that only an ordinary table takes.
pub fn refuse_materialized(table: &Table) -> Result<()> {
    if table.schema.view.is_some() {
        bail!(
            InvalidQuery,
            "\"{}\" is a materialized view, which only its query changes. Write to its tables, or use DROP MATERIALIZED VIEW",
            table.name
        );
    }
    Ok(())
}
