//! SHOW and DESCRIBE, as rows of text made from the catalog, and the system tables.

use basalt_compute::expr::Expr;
use basalt_storage::{ColumnDefinition, Index, IndexKind, Table};
use basalt_types::{DataType, Result, Value};
use sqlparser::ast::{self, ObjectName};

use super::query::column_exprs;
use super::scope::{distinct_names, unqualified};
use super::typing::literal;
use super::{Binder, Relation};
use crate::logical::{Node, Plan};

const DESCRIPTION: [&str; 6] = ["column_name", "column_type", "null", "key", "default", "extra"];

/// The `name` of `system.name`.
pub fn system_name(written: &ObjectName) -> Option<&str> {
    let [schema, name] = &written.0[..] else { return None };
    schema.as_ident()?.value.eq_ignore_ascii_case("system").then_some(&name.as_ident()?.value)
}

impl<'a> Binder<'a> {
    pub(super) fn show_tables(&mut self) -> Result<Relation> {
        let mut names: Vec<_> = self.catalog.names().collect();
        names.sort_unstable();
        self.text_rows(&["name"], names.into_iter().map(|name| vec![name.into()]).collect())
    }

    pub(super) fn describe_table(&mut self, name: &ObjectName) -> Result<Relation> {
        let Relation { plan, names } = self.named_relation(name)?;
        let table = unqualified(name).ok().and_then(|name| self.catalog.table(&name.value));
        self.describe(Relation { plan, names: distinct_names(names) }, table.map(|table| &**table))
    }

    pub(super) fn describe_query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        let relation = self.query(query)?;
        self.describe(relation, None)
    }

    fn describe(&mut self, Relation { plan, names }: Relation, table: Option<&Table>) -> Result<Relation> {
        let rows = names.into_iter().zip(plan.columns()).enumerate().map(|(index, (name, column))| {
            let plain = ColumnDefinition::new(name, column.data_type);
            let column = table.map_or(&plain, |table| &table.columns[index]);
            let mut keys = table.iter().flat_map(|table| &table.schema.indexes).filter(|key| key.has_any(&[index]));
            let key = match keys.clone().any(|key| key.kind == IndexKind::Primary) {
                true => Some("PRI"),
                false => keys.any(Index::is_unique).then_some("UNI"),
            };
            let extra =
                column.auto_increment.then_some("auto_increment").or(column.not_secondary.then_some("NOT SECONDARY"));
            let nullable = if column.nullable { "YES" } else { "NO" };
            let (name, data_type) = (plain.name.as_str(), plain.data_type.to_string());
            vec![
                name.into(),
                data_type.into(),
                nullable.into(),
                key.into(),
                column.default.clone().into(),
                extra.into(),
            ]
        });
        self.text_rows(&DESCRIPTION, rows.collect())
    }

    /// The engine adds the system tables to a statement's snapshot once it has failed without them.
    pub(super) fn system_table(&mut self, name: &str) -> Result<Relation> {
        let name = format!("system.{name}");
        self.scan(self.catalog.table(&name).ok_or_else(|| self.catalog.unknown_table(&name))?)
    }

    pub(super) fn show_values(&mut self, table: &str, pattern: &str) -> Result<Relation> {
        let plan = self.system_table(table)?.plan;
        let (columns, names) = (column_exprs(&plan), vec!["Variable_name".to_owned(), "Value".to_owned()]);
        // MySQL's patterns escape with a backslash.
        let pattern = literal(pattern.replace("\\_", "_").into());
        let plan = plan.then(Node::Filter(vec![self.call("ilike", vec![columns[0].clone(), pattern])?]));
        Ok(Relation { plan: self.project(plan, columns, &names)?, names })
    }

    fn text_rows(&mut self, names: &[&str], rows: Vec<Vec<Value>>) -> Result<Relation> {
        let columns = names.iter().map(|name| self.new_column(name, DataType::Varchar)).collect::<Result<_>>()?;
        let text = |value| Expr::literal(value, DataType::Varchar);
        let rows = rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect();
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        Ok(Relation { plan: Plan::new(Node::Values { columns, rows }, Vec::new()), names })
    }
}
