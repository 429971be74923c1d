//! SHOW TABLES and DESCRIBE, as rows of text made from the catalog.

use basalt_compute::expr::Expr;
use basalt_types::{DataType, Result, Value};
use sqlparser::ast::{self, ObjectName};

use super::scope::{distinct_names, unqualified};
use super::{Binder, Relation};
use crate::logical::{Node, Plan};

const DESCRIPTION: [&str; 6] = ["column_name", "column_type", "null", "key", "default", "extra"];

impl<'a> Binder<'a> {
    pub(super) fn show_tables(&mut self) -> Result<Relation> {
        let mut names: Vec<_> = self.catalog.names().collect();
        names.sort_unstable();
        self.text_rows(&["name"], names.into_iter().map(|name| vec![name.into()]).collect())
    }

    pub(super) fn describe_table(&mut self, name: &ObjectName) -> Result<Relation> {
        let Relation { plan, names } = self.named_relation(name)?;
        let table = self.catalog.table(&unqualified(name)?.value);
        let relation = Relation { plan, names: distinct_names(names) };
        self.describe(relation, &|index| table.is_none_or(|table| table.columns[index].nullable))
    }

    pub(super) fn describe_query(&mut self, query: &'a ast::Query) -> Result<Relation> {
        let relation = self.query(query)?;
        self.describe(relation, &|_| true)
    }

    fn describe(
        &mut self,
        Relation { plan, names }: Relation,
        is_nullable: &dyn Fn(usize) -> bool,
    ) -> Result<Relation> {
        let rows = names.into_iter().zip(plan.columns()).enumerate().map(|(index, (name, column))| {
            let nullable = if is_nullable(index) { "YES" } else { "NO" };
            vec![
                name.into(),
                column.data_type.to_string().into(),
                nullable.into(),
                Value::Null,
                Value::Null,
                Value::Null,
            ]
        });
        self.text_rows(&DESCRIPTION, rows.collect())
    }

    fn text_rows(&mut self, names: &[&str], rows: Vec<Vec<Value>>) -> Result<Relation> {
        let columns = names.iter().map(|name| self.new_column(name, DataType::Varchar)).collect::<Result<_>>()?;
        let text = |value| Expr::literal(value, DataType::Varchar);
        let rows = rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect();
        let names = names.iter().map(|name| (*name).to_owned()).collect();
        Ok(Relation { plan: Plan::new(Node::Values { columns, rows }, Vec::new()), names })
    }
}
