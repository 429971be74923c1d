//! Hands each kind of statement to its binder, and binds CREATE and DROP.

use basalt_storage::{Catalog, ColumnDefinition, CopyPolicy, Schema, fold_name};
use basalt_types::{DataType, Field, Result, bail, error};
use sqlparser::ast::{self, Ident, ObjectName};

use super::location::Locate;
use super::names::schema_part;
use super::query::{column_exprs, no_from};
use super::scope::{distinct_names, rename};
use super::{Action, Binder, IfExists, ObjectKind, Query, Relation, refuse_materialized};
use crate::parse::{Alteration, Create, Statement, StreamClause, is_write, unsupported};

fn values_of(names: &[Ident]) -> Vec<String> {
    names.iter().map(|name| name.value.clone()).collect()
}

/// A column that has only NULLs or empty lists still needs a type that later rows can have.
pub(super) fn storable(data_type: &DataType) -> DataType {
    let field = |field: &Field| Field { name: field.name.clone(), data_type: storable(&field.data_type) };
    match data_type {
        DataType::Null => DataType::Integer,
        DataType::List(item) => DataType::list_of(storable(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement) -> Result<Action> {
        let relation = match statement {
            Statement::Query(query) => self.query(query)?,
            Statement::Use(name) => return self.use_schema(schema_part(name)?).at(name),
            Statement::Attach(attach) => return self.attach_cluster(attach),
            Statement::Detach { name, if_exists } => return self.detach(name, *if_exists),
            Statement::CreateSchema(create) if let Some(action) = self.create_remote_schema(create)? => {
                return Ok(action);
            }
            Statement::CreateSchema(create) => return self.create_schema(create).at(&create.name),
            Statement::CreateMacro(create, definition) => return self.create_macro(create, definition),
            Statement::ShowValues { table, pattern } => self.show_values(table, pattern)?,
            Statement::Explain { analyze, query } => return self.explain(*analyze, query),
            Statement::Write(query) => return self.write(query),
            Statement::CopyFrom(copy) => return self.copy_from(copy),
            Statement::CopyTo(copy) => return self.copy_to(copy),
            Statement::Truncate(name) => {
                let table = self.written_table(name)?;
                super::stream::refuse_stream(table, "TRUNCATE").at(name)?;
                return Ok(Action::Truncate { table: table.id, restarts: true });
            }
            Statement::Control(_) => return Ok(Action::Nothing),
            Statement::AlterTable { name, if_exists: true, .. } if !self.catalog.contains(&self.resolve(name)?) => {
                return Ok(Action::Nothing);
            }
            Statement::AlterTable { name, alterations, .. } => {
                return self.alter(self.written_table(name)?, alterations);
            }
            Statement::DropIndex { name, table, if_exists, alterations } => {
                return self.drop_index((name, table.as_ref()), *if_exists, alterations);
            }
            Statement::CreateTable { create, like, alterations } => {
                return self.create_table(create, like.as_ref(), alterations);
            }
            Statement::CreateTableAs { create, options, column_names, query } => {
                return self.create_table_as((create, options), column_names, query);
            }
            Statement::CreateView { create, column_names, query, sql, materialized: Some(options) } => {
                return self.create_materialized_view((create, options), column_names, query, sql);
            }
            Statement::CreateView { create, column_names, query, sql, .. } => {
                return self.create_view(create, column_names, query, sql);
            }
            Statement::Drop { kind, names, if_exists, cascade } => {
                let remote = self.drop_remote(*kind, names, *if_exists, *cascade)?;
                return remote.map_or_else(|| self.drop(*kind, names, *if_exists, *cascade), Ok);
            }
            Statement::Set { name, value } => return self.set(name, value.as_deref()),
        };
        Ok(Action::Query(self.finish(relation)))
    }

    pub(super) fn finish(&mut self, Relation { plan, names }: Relation) -> Query {
        let typed = names.into_iter().zip(plan.columns());
        let fields = typed.map(|(name, column)| Field { name, data_type: column.data_type }).collect();
        Query { plan, fields, ids: std::mem::take(&mut self.progress.ids) }
    }

    /// Reports a name that is taken while its position is known.
    fn new_name(&self, create: &Create) -> Result<String> {
        let (Create { name, if_exists, .. }, value) = (create, self.created_name(create)?);
        if *if_exists == IfExists::Fail && self.catalog.contains(&value) {
            let kind = if self.catalog.view(&value).is_some() { "view" } else { "table" };
            let error =
                error!(AlreadyExists, "A {kind} named \"{value}\" already exists. Use OR REPLACE, or another name");
            return Err(error).at(name);
        }
        Ok(value)
    }

    fn create_table(
        &mut self,
        create: &Create,
        like: Option<&ObjectName>,
        alterations: &'a [Alteration],
    ) -> Result<Action> {
        let mut start = (Vec::new(), Schema::default());
        if let Some(model) = like.map(|name| self.written_table(name)).transpose()? {
            let schema =
                Schema { foreign_keys: Vec::new(), copy_policy: CopyPolicy::Automatic, ..Schema::clone(&model.schema) };
            // A table keeps its rows, whatever it is modelled on.
            let is_stream = alterations.iter().any(|one| matches!(one, Alteration::Stream(StreamClause::Forgets)));
            let stream = schema.stream.clone().filter(|stream| is_stream || !stream.forgets);
            start = (model.columns.to_vec(), Schema { stream, ..schema });
        }
        if let Some(target) = self.published_name(create)? {
            return self.publish_empty((target, create.if_exists), start.0, alterations);
        }
        let definition = self.new_table(self.new_name(create)?, start, alterations)?;
        Ok(Action::CreateTable { definition, if_exists: create.if_exists, query: None })
    }

    fn explain(&mut self, analyze: bool, query: &'a ast::Query) -> Result<Action> {
        let relation = match is_write(query) {
            true if analyze => return Err(unsupported("EXPLAIN ANALYZE of a write")),
            true => match self.write(query)? {
                Action::Write(write) => return Ok(Action::Explain { analyze, query: write.query }),
                Action::Publish(publish) if let Some(query) = publish.query.clone() => {
                    return Ok(Action::Explain { analyze, query });
                }
                _ => Relation { plan: no_from(), names: Vec::new() },
            },
            false => self.query(query)?,
        };
        Ok(Action::Explain { analyze, query: self.finish(relation) })
    }

    fn create_table_as(
        &mut self,
        (create, options): (&Create, &'a [Alteration]),
        column_names: &[Ident],
        query: &'a ast::Query,
    ) -> Result<Action> {
        let target = self.published_name(create)?;
        let name = target.as_ref().map_or_else(|| self.new_name(create), |target| Ok(target.table.clone()))?;
        let Relation { plan, mut names } = self.query(query)?;
        rename(&mut names, values_of(column_names).iter(), &name).at(&create.name)?;
        let (names, exprs) = (distinct_names(names), column_exprs(&plan));
        if let Some(target) = target {
            return self.publish_as((target, create.if_exists), options, Relation { plan, names });
        }
        let types: Vec<_> = exprs.iter().map(|expr| storable(&expr.data_type)).collect();
        let plan = self.project(plan, self.cast_each(exprs, &types)?, &names)?;
        let columns = names.iter().zip(types).map(|(name, data_type)| ColumnDefinition::new(name, data_type)).collect();
        let definition = self.new_table(name, (columns, Schema::default()), options)?;
        let query = Some(self.finish(Relation { plan, names }));
        Ok(Action::CreateTable { definition, if_exists: create.if_exists, query })
    }

    pub(super) fn create_view(
        &mut self,
        create: &Create,
        column_names: &[Ident],
        query: &'a ast::Query,
        sql: &str,
    ) -> Result<Action> {
        let (name, column_names) = (self.new_name(create)?, values_of(column_names));
        if self.source.parameter_count() > 0 {
            bail!(InvalidQuery, "A view cannot have parameters");
        }
        if create.if_exists == IfExists::Replace {
            self.progress.open_views.push(fold_name(&name));
        }
        self.move_to_schema_of(&name);
        rename(&mut self.query(query)?.names, column_names.iter(), &name).at(&create.name)?;
        Ok(Action::CreateView { name, sql: sql.to_owned(), column_names, if_exists: create.if_exists })
    }

    /// As in DuckDB, only an empty schema can be replaced.
    fn create_schema(&self, Create { name, if_exists, .. }: &Create) -> Result<Action> {
        let (name, mut catalog) = (schema_part(name)?, self.catalog.clone());
        match if_exists {
            IfExists::Keep if catalog.has_schema(name) => return Ok(Action::Nothing),
            IfExists::Replace if catalog.has_schema(name) => catalog.drop_schema(name, false)?,
            _ => {}
        }
        catalog.create_schema(name).map(|()| Action::Redefine(catalog))
    }

    fn drop(&self, kind: ObjectKind, names: &[ObjectName], if_exists: bool, cascade: bool) -> Result<Action> {
        let (mut catalog, mut tables) = (self.catalog.clone(), Vec::new());
        for written in names {
            let (name, exists): (_, fn(&Catalog, &str) -> bool) = match kind {
                ObjectKind::Table | ObjectKind::View | ObjectKind::MaterializedView => {
                    (self.resolve(written)?, Catalog::contains)
                }
                ObjectKind::Macro => (self.resolve_among(written, Catalog::has_macro)?, Catalog::has_macro),
                ObjectKind::Schema => (schema_part(written)?.to_owned(), Catalog::has_schema),
            };
            let materialized = catalog.table(&name).filter(|table| table.schema.view.is_some());
            match kind {
                _ if if_exists && !exists(&catalog, &name) => {}
                ObjectKind::MaterializedView | ObjectKind::View if materialized.is_some() => tables.push(name),
                ObjectKind::MaterializedView if catalog.contains(&name) => {
                    return Err(error!(InvalidQuery, "\"{name}\" is not a materialized view")).at(written);
                }
                ObjectKind::MaterializedView => return Err(catalog.unknown_table(&name)).at(written),
                ObjectKind::Table if let Some(view) = materialized => refuse_materialized(view).at(written)?,
                ObjectKind::Table if catalog.table(&name).is_some() => tables.push(name),
                ObjectKind::Table => catalog.drop_table(&name).at(written)?,
                ObjectKind::View => catalog.drop_view(&name).at(written)?,
                ObjectKind::Macro => catalog.drop_macro(&name).at(written)?,
                ObjectKind::Schema => catalog.drop_schema(&name, cascade).at(written)?,
            }
        }
        catalog.drop_tables(&Vec::from_iter(tables.iter().map(String::as_str))).at(&names[0])?;
        if cascade {
            self.drop_broken_views(&mut catalog)?;
        }
        Ok(Action::Redefine(catalog))
    }
}
