//! CREATE, INSERT and DROP on a cluster.

use basalt_compute::calendar::Part;
use basalt_storage::{ColumnDefinition, Schema, fold_name};
use basalt_types::{DataType, Field, Result, bail, error};
use sqlparser::ast::{self, FunctionArguments, Ident, ObjectName};

use super::expr::without_parentheses;
use super::function::plain_arguments;
use super::location::Locate;
use super::query::column_exprs;
use super::remote::words;
use super::{Action, Binder, IfExists, ObjectKind, Relation, refuse};
use crate::parse::{Alteration, Create, Distribution, unsupported};
use crate::remote::{Partition, Publish, RemoteName, sql, stored_type};

const USUAL_BUCKETS: u64 = 16;
const PERIODS: [&str; 4] = ["year", "month", "day", "hour"];

fn action(publish: Publish) -> Action {
    Action::Publish(Box::new(publish))
}

fn partitions(options: &[Alteration], fields: &[Field]) -> Result<Vec<Partition>> {
    let column = |name: &Ident| {
        let field = fields.iter().find(|field| fold_name(&field.name) == fold_name(&name.value));
        let unknown = error!(UnknownColumn, "The new table has no column \"{}\" to be distributed by", name.value);
        field.map(|field| field.name.clone()).ok_or(unknown).at(name)
    };
    let partition = |transform, name: &Ident, number: Option<u64>| -> Result<Partition> {
        let fitting = number.map(|number| i32::try_from(number).ok().filter(|number| *number > 0));
        let unfit = error!(InvalidArgument, "A number of buckets or a width must be from 1 to {}", i32::MAX);
        Ok(Partition {
            transform,
            column: column(name)?,
            number: fitting.map(|number| number.ok_or(unfit)).transpose()?.map(|number| number as u32),
        })
    };
    let mut partitions = Vec::new();
    for option in options {
        match option {
            Alteration::Distributed(Distribution::Hash { keys, buckets }) => {
                let [key] = &keys[..] else {
                    bail!(
                        Unsupported,
                        "Iceberg hashes one column at a time. Write DISTRIBUTED BY (bucket(a, 4), bucket(b, 4))"
                    );
                };
                partitions.push(partition(Some("bucket"), key, buckets.or(Some(USUAL_BUCKETS)))?);
            }
            Alteration::Distributed(Distribution::By(exprs)) => {
                for expr in exprs {
                    let unknown = error!(
                        Unsupported,
                        "Iceberg distributes by a column, its year, month, day or hour, bucket(column, n) or truncate(column, width)"
                    );
                    let (transform, name, number) = transform_of(expr).ok_or(unknown).at(expr)?;
                    partitions.push(partition(transform, name, number)?);
                }
            }
            Alteration::AddColumn { .. } => {}
            _ => return Err(unsupported("On a cluster, a constraint or an option other than DISTRIBUTED")),
        }
    }
    Ok(partitions)
}

fn transform_of(syntax: &ast::Expr) -> Option<(Option<&'static str>, &Ident, Option<u64>)> {
    use ast::Expr::{Cast, Function, Identifier, Value};
    let period = |name: &str| {
        PERIODS.into_iter().find(|period| Part::find(name.as_bytes()).is_some_and(|part| part.name() == *period))
    };
    let (name, arguments) = match without_parentheses(syntax) {
        Identifier(column) => return Some((None, column, None)),
        Cast { expr, data_type: ast::DataType::Date, .. } => ("day".into(), vec![&**expr]),
        Function(ast::Function { name, args: FunctionArguments::List(list), .. }) => {
            (fold_name(&words(name).last()?.value), plain_arguments(&list.args).ok()?)
        }
        _ => return None,
    };
    match (name.as_str(), &arguments[..]) {
        (name, [Identifier(column)]) => Some((Some(period(name)?), column, None)),
        ("date_trunc", [Value(part), Identifier(column)]) => {
            Some((Some(period(&part.value.clone().into_string()?)?), column, None))
        }
        (
            name @ ("bucket" | "truncate" | "left"),
            [Identifier(column), Value(number)] | [Value(number), Identifier(column)],
        ) => {
            let ast::Value::Number(digits, _) = &number.value else { return None };
            Some((Some(if name == "bucket" { "bucket" } else { "truncate" }), column, Some(digits.parse().ok()?)))
        }
        _ => None,
    }
}

fn stored_fields(names: &[String], types: &mut dyn Iterator<Item = DataType>) -> Result<Vec<Field>> {
    let field = |(name, data_type): (&String, _)| {
        let field = Field { name: name.clone(), data_type };
        Ok(Field { data_type: stored_type(&field)?, ..field })
    };
    names.iter().zip(types).map(field).collect()
}

impl<'a> Binder<'a> {
    /// The name of a new table, if it is to be on a cluster.
    pub(super) fn published_name(&self, create: &Create) -> Result<Option<RemoteName>> {
        let name = self.remote_name(&create.name)?;
        refuse(&[(name.is_some() && create.is_temporary, "On a cluster, a temporary table")])?;
        Ok(name)
    }

    pub(super) fn publish_as(
        &mut self,
        (target, if_exists): (RemoteName, IfExists),
        options: &[Alteration],
        Relation { plan, names }: Relation,
    ) -> Result<Action> {
        let fields = stored_fields(&names, &mut plan.columns().into_iter().map(|column| column.data_type))?;
        let types = Vec::from_iter(fields.iter().map(|field| field.data_type.clone()));
        let exprs = self.cast_each(column_exprs(&plan), &types)?;
        let plan = self.project(plan, exprs, &names)?;
        let query = Some(self.finish(Relation { plan, names }));
        Ok(action(Publish::create_table(target, if_exists, (&fields, &[]), &partitions(options, &fields)?, query)))
    }

    pub(super) fn publish_empty(
        &mut self,
        (target, if_exists): (RemoteName, IfExists),
        columns: Vec<ColumnDefinition>,
        alterations: &'a [Alteration],
    ) -> Result<Action> {
        let declared = alterations.iter().take_while(|one| !matches!(one, Alteration::Distributed(_))).count();
        let table = self.new_table(target.table.clone(), (columns, Schema::default()), &alterations[..declared])?;
        let Schema { indexes, checks, foreign_keys, .. } = &table.schema;
        let has_default = table.columns.iter().any(|column| column.default.is_some() || column.auto_increment);
        let has_constraint = indexes.len() + checks.len() + foreign_keys.len() > 0;
        refuse(&[(has_default || has_constraint, "On a cluster, a key, a check or a default")])?;
        let (names, required): (Vec<_>, Vec<_>) =
            table.columns.iter().map(|one| (one.name.clone(), !one.nullable)).unzip();
        let fields = stored_fields(&names, &mut table.columns.into_iter().map(|column| column.data_type))?;
        Ok(action(Publish::create_table(
            target,
            if_exists,
            (&fields, &required),
            &partitions(alterations, &fields)?,
            None,
        )))
    }

    pub(super) fn create_remote_schema(&self, Create { name, if_exists, .. }: &Create) -> Result<Option<Action>> {
        if matches!(words(name)[..], [only] if self.attachment(only).is_some()) {
            return Err(error!(AlreadyExists, "\"{name}\" is an attached database. Choose another name")).at(name);
        }
        let Some(target) = self.remote_schema(&words(name)) else { return Ok(None) };
        refuse(&[(*if_exists == IfExists::Replace, "On a cluster, CREATE OR REPLACE SCHEMA")])?;
        let form = if *if_exists == IfExists::Keep { "CREATE SCHEMA IF NOT EXISTS $0" } else { "CREATE SCHEMA $0" };
        Ok(Some(action(Publish { head: sql!(form, target.schema_sql()), target, query: None })))
    }

    pub(super) fn drop_remote(
        &self,
        kind: ObjectKind,
        names: &[ObjectName],
        if_exists: bool,
        cascade: bool,
    ) -> Result<Option<Action>> {
        for written in names {
            let (target, form) = match kind {
                ObjectKind::Schema => (
                    self.remote_schema(&words(written)),
                    if cascade { "DROP SCHEMA $0$1 CASCADE" } else { "DROP SCHEMA $0$1" },
                ),
                ObjectKind::Table => (self.remote_name(written)?, "DROP TABLE $0$1"),
                _ => break,
            };
            let Some(target) = target else { continue };
            refuse(&[(names.len() > 1, "On a cluster, dropping several objects at once")])?;
            let name = if kind == ObjectKind::Schema { target.schema_sql() } else { target.sql() };
            let head = sql!(form, sql!(if if_exists { "IF EXISTS " } else { "" }), name);
            return Ok(Some(action(Publish { head, target, query: None })));
        }
        Ok(None)
    }
}
