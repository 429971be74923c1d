//! SHOW, DESCRIBE and SUMMARIZE.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_storage::{Catalog, ColumnDefinition, Index, IndexKind, TEMP_SCHEMA, Table, is_in_schema, split_name};
use basalt_types::{Arrange, DataType, Result, Value, bail};
use sqlparser::ast::{self, FunctionArg};

use super::function::plain_arguments;
use super::information::place_of;
use super::names::DATABASE;
use super::query::column_exprs;
use super::typing::literal;
use super::{Binder, Relation};
use crate::logical::{Node, Plan, Scan};
use crate::remote::RemoteScan;

/// The table and position of the column that a query passes on unchanged.
pub fn origin<'c>(plan: &Plan, id: ColumnId, catalog: &'c Catalog) -> Option<(&'c Table, usize)> {
    let (Node::Scan(scan), position) = scanned(plan, id)? else { return None };
    Some((catalog.table_by_id(scan.table)?, position))
}

fn scanned(mut plan: &Plan, mut id: ColumnId) -> Option<(&Node, usize)> {
    loop {
        match &plan.node {
            Node::Scan(Scan { columns, .. }) | Node::RemoteScan(RemoteScan { columns, .. }) => {
                return Some((&plan.node, columns.iter().find(|(column, _)| column.id == id)?.1));
            }
            Node::Project(columns) => id = columns.iter().find(|(known, _)| *known == id)?.1.as_column()?,
            Node::Filter(_) | Node::Sort { .. } | Node::Limit(_) => {}
            _ => return None,
        }
        plan = &plan.inputs[0];
    }
}

fn key_kind(table: &Table, position: usize) -> Option<&'static str> {
    let mut keys = table.schema.indexes.iter().filter(|key| key.has_any(&[position]));
    match keys.clone().any(|key| key.kind == IndexKind::Primary) {
        true => Some("PRI"),
        false => keys.any(Index::is_unique).then_some("UNI"),
    }
}

fn extra((table, position): (&Table, usize)) -> Option<&'static str> {
    let column = &table.columns[position];
    let notes = [
        (table.schema.timestamp == Some(position), "designated timestamp"),
        (column.auto_increment, "auto_increment"),
        (column.now_on_update, "on update CURRENT_TIMESTAMP"),
        (column.not_secondary, "NOT SECONDARY"),
    ];
    notes.into_iter().find_map(|(applies, note)| applies.then_some(note))
}

fn is_this_database(name: &ast::Ident) -> bool {
    name.value.eq_ignore_ascii_case(DATABASE)
}

pub fn yes_or_no(condition: bool) -> Value {
    if condition { "YES" } else { "NO" }.into()
}

pub fn quoted_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The columns of SUMMARIZE, with the expression for the input column `#` of a type, if it has one.
type Figure = (&'static str, &'static str, fn(&DataType) -> Option<String>);

fn is_time(data_type: &DataType) -> bool {
    data_type.is_timestamp() || matches!(data_type, DataType::Date | DataType::Time)
}

fn quartile(data_type: &DataType, fraction: &str) -> Option<String> {
    match data_type {
        DataType::Time => Some(format!("quantile_disc(#, {fraction})")),
        _ => (data_type.is_numeric() || is_time(data_type)).then(|| match data_type.is_integer() {
            // A DOUBLE between two of the greatest values may be past the type's range.
            true => format!("coalesce(try_cast(quantile_cont(#, {fraction}) AS {data_type}), max(#))"),
            false => format!("quantile_cont(#, {fraction})::{data_type}"),
        }),
    }
}

const FIGURES: [Figure; 10] = [
    ("min", "VARCHAR", |_| Some("min(#)".into())),
    ("max", "VARCHAR", |_| Some("max(#)".into())),
    ("approx_unique", "BIGINT", |_| Some("approx_count_distinct(#)".into())),
    ("avg", "VARCHAR", |data_type| match data_type {
        DataType::Time => Some("make_timestamp(avg(epoch_us(DATE '1970-01-01' + #))::BIGINT)::TIME".into()),
        DataType::TimestampTz => Some("to_timestamp(avg(epoch_us(#)) / 1e6)".into()),
        _ if is_time(data_type) => Some("make_timestamp(avg(epoch_us(#))::BIGINT)".into()),
        _ => data_type.is_numeric().then(|| "avg(#)".into()),
    }),
    ("std", "VARCHAR", |data_type| data_type.is_numeric().then(|| "stddev(#)".into())),
    ("q25", "VARCHAR", |data_type| quartile(data_type, "0.25")),
    ("q50", "VARCHAR", |data_type| quartile(data_type, "0.5")),
    ("q75", "VARCHAR", |data_type| quartile(data_type, "0.75")),
    ("count", "BIGINT", |_| Some("count(*)".into())),
    ("null_percentage", "DECIMAL(9,2)", |_| Some("1e2 * (count(*) - count(#)) / nullif(count(*), 0)".into())),
];

impl<'a> Binder<'a> {
    /// The parser restates these statements as table functions.
    pub(super) fn inspect(&mut self, kind: &str, arguments: &'a [FunctionArg]) -> Result<Relation> {
        let arguments = plain_arguments(arguments)?;
        match (kind, &arguments[..]) {
            ("tables" | "schemas", _) if let Some(remote) = self.show_remote(kind, &arguments)? => Ok(remote),
            ("statistics", [ast::Expr::Subquery(query)]) => {
                self.query(query).and_then(|input| self.show_statistics(input))
            }
            ("describe", [ast::Expr::Subquery(query)]) => self.query(query).and_then(|input| self.describe(input)),
            ("summarize", [ast::Expr::Subquery(query)]) => self.query(query).and_then(|input| self.summarize(input)),
            ("tables", []) => self.show_tables(&[TEMP_SCHEMA, self.catalog.schema(self.current_schema())?]),
            ("tables", [ast::Expr::Identifier(schema)]) => self.show_tables(&[self.catalog.schema(&schema.value)?]),
            ("tables", [ast::Expr::CompoundIdentifier(words)]) if is_this_database(&words[0]) => {
                self.show_tables(&[self.catalog.schema(&words[1].value)?])
            }
            ("all", []) => self.show_all_tables().and_then(|local| self.with_attached(local, kind)),
            ("databases", []) => {
                let names = [DATABASE].into_iter().chain(self.settings.attached.iter().map(|one| one.name.as_str()));
                self.listing("database_name", names.map(|name| vec![name.into()]).collect())
            }
            ("schemas", []) => self.show_schemas().and_then(|local| self.with_attached(local, kind)),
            ("schemas", [ast::Expr::Identifier(database)]) if is_this_database(database) => self.show_schemas(),
            ("tables" | "schemas", _) => bail!(UnknownTable, "There is no such database. SHOW DATABASES lists them"),
            _ => bail!(Syntax, "Syntax error: expected one name or one query"),
        }
    }

    fn show_schemas(&mut self) -> Result<Relation> {
        let current = self.catalog.schema(self.current_schema()).ok();
        let row = |name: &str| vec![DATABASE.into(), name.into(), (Some(name) == current).into()];
        self.listing("database_name schema_name current:BOOLEAN", self.catalog.schemas().map(row).collect())
    }

    fn show_tables(&mut self, schemas: &[&str]) -> Result<Relation> {
        let names = self.catalog.names().filter(|name| schemas.iter().any(|schema| is_in_schema(name, schema)));
        let mut names = Vec::from_iter(names.map(|name| split_name(name).1));
        names.arrange();
        self.listing("name", names.into_iter().map(|name| vec![name.as_ref().into()]).collect())
    }

    fn show_all_tables(&mut self) -> Result<Relation> {
        let mut rows = Vec::new();
        for (name, columns) in self.all_columns()? {
            let list = |text: fn(&ColumnDefinition) -> String| {
                Value::List(columns.iter().map(|column| text(column).into()).collect())
            };
            let lists = [list(|column| column.name.clone()), list(|column| column.data_type.to_string())];
            rows.push([&place_of(name)[..], &lists, &[basalt_storage::is_temporary(name).into()]].concat());
        }
        self.listing("database schema name column_names:VARCHAR[] column_types:VARCHAR[] temporary:BOOLEAN", rows)
    }

    fn describe(&mut self, Relation { plan, names }: Relation) -> Result<Relation> {
        self.need_statistics(&plan, true)?;
        let rows = names.into_iter().zip(plan.columns()).map(|(name, column)| {
            let origin = origin(&plan, column.id, self.catalog);
            let definition = origin.map(|(table, position)| &table.columns[position]);
            vec![
                name.into(),
                column.data_type.to_string().into(),
                yes_or_no(definition.is_none_or(|column| column.nullable)),
                origin.and_then(|(table, position)| key_kind(table, position)).into(),
                definition.and_then(|column| column.default.clone()).into(),
                match scanned(&plan, column.id) {
                    Some((Node::RemoteScan(scan), position)) => super::remote::summary(scan, position).into(),
                    _ => origin.and_then(extra).into(),
                },
            ]
        });
        self.listing("column_name column_type null key default extra", rows.collect())
    }

    /// One pass computes every figure. Each figure's values make a list, and the lists are unnested side by side.
    fn summarize(&mut self, Relation { plan, names }: Relation) -> Result<Relation> {
        let types = Vec::from_iter(plan.columns().into_iter().map(|column| column.data_type));
        let item = |name: &str, values: Vec<String>| format!("unnest([{}]) AS \"{name}\"", values.join(", "));
        let mut items = vec![
            item("column_name", names.iter().map(|name| quoted_text(name)).collect()),
            item("column_type", types.iter().map(|data_type| quoted_text(&data_type.to_string())).collect()),
        ];
        let names = Vec::from_iter((0..types.len()).map(|index| format!("c{index}")));
        for (name, result, figure) in FIGURES {
            let value = |(data_type, column): (_, &String)| {
                format!("({})::{result}", figure(data_type).map_or("NULL".into(), |sql| sql.replace('#', column)))
            };
            items.push(item(name, types.iter().zip(&names).map(value).collect()));
        }
        self.stored_query(&format!("SELECT {} FROM input", items.join(", ")), Some(Relation { plan, names }))
    }

    /// The engine adds the system tables to a statement's snapshot once it has failed without them.
    pub(super) fn system_table(&mut self, name: &str) -> Result<Relation> {
        if name.eq_ignore_ascii_case("functions") {
            return self.functions_table();
        }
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

    /// Rows that are known at binding. `layout` has the columns, separated by spaces, as `name[:type][=text]`. One with
    /// `=` is not in the rows: it has that text in all of them, or NULL if there is none.
    pub(super) fn listing(&mut self, layout: &str, rows: Vec<Vec<Value>>) -> Result<Relation> {
        let (mut names, mut exprs, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for column in layout.split_whitespace() {
            let (column, constant) =
                column.split_once('=').map_or((column, None), |(column, text)| (column, Some(text)));
            let (name, data_type) = match column.split_once(':') {
                Some((name, data_type)) => (name, super::parse_type(data_type)?),
                None => (column, DataType::Varchar),
            };
            names.push(name.to_owned());
            exprs.push(match constant {
                Some(text) => Expr::literal((!text.is_empty()).then_some(text).into(), data_type),
                None => {
                    let column = self.new_column(name, data_type)?;
                    columns.push(column.clone());
                    column.to_expr()
                }
            });
        }
        let typed = |row: Vec<Value>| {
            row.into_iter()
                .zip(&columns)
                .map(|(value, column)| Expr::literal(value, column.data_type.clone()))
                .collect()
        };
        let rows = rows.into_iter().map(typed).collect();
        let plan = self.project(Plan::new(Node::Values { columns, rows }, Vec::new()), exprs, &names)?;
        Ok(Relation { plan, names })
    }
}
