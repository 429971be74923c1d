//! VALUES.

use basalt_compute::expr::Expr;
use basalt_types::{Result, error};
use sqlparser::ast;

use super::frame::Clause;
use super::location::Locate;
use super::scope::Scope;
use super::typing::{cast_now, common_type, null};
use super::{Binder, Relation, counted};
use crate::logical::{Node, Plan};

pub fn is_default(syntax: &ast::Expr) -> bool {
    matches!(syntax, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

impl<'a> Binder<'a> {
    /// In an INSERT, `target` has each column's default, and a value goes straight to its type, whatever the other rows hold.
    pub(super) fn values(&mut self, values: &'a ast::Values, target: Option<&[Expr]>) -> Result<Relation> {
        let ast::Values { explicit_row: _, value_keyword: _, rows: written } = values;
        self.enter(Scope::default(), Clause::Plain("VALUES"));
        let mut rows = self.value_rows(written, target)?;
        let mut pending = self.leave().pending;
        let width = rows.first().map_or(0, Vec::len);
        let names: Vec<_> = (0..width).map(|index| format!("col{index}")).collect();
        let mut columns = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let data_type = match target {
                Some(defaults) => defaults[index].data_type.clone(),
                None => common_type(rows.iter().map(|row| &row[index]), "The rows of VALUES")
                    .at(&written[0].content[index])?,
            };
            for (row, syntax) in rows.iter_mut().zip(written) {
                let value = std::mem::replace(&mut row[index], null(&data_type));
                row[index] = cast_now(value, &data_type).at(&syntax.content[index])?;
            }
            columns.push(self.new_column(name, data_type)?);
        }
        let plan = if pending.is_empty() {
            Plan::new(Node::Values { columns, rows }, Vec::new())
        } else {
            let rows = rows.into_iter().map(|row| self.single_row(row, &mut pending));
            Plan::new(Node::UnionAll(columns), rows.collect::<Result<_>>()?)
        };
        Ok(Relation { plan, names })
    }

    fn value_rows(
        &mut self,
        written: &'a [ast::Parens<Vec<ast::Expr>>],
        target: Option<&[Expr]>,
    ) -> Result<Vec<Vec<Expr>>> {
        let width = target.map_or_else(|| written.first().map_or(0, |row| row.content.len()), <[_]>::len);
        let mut rows = Vec::with_capacity(written.len());
        for row in written {
            if row.content.len() != width || width == 0 {
                let (has, needs) = (counted(row.content.len(), "value"), counted(width.max(1), "column"));
                return Err(error!(InvalidQuery, "This row has {has} for {needs}")).at(row);
            }
            let mut exprs = Vec::with_capacity(width);
            for syntax in &row.content {
                exprs.push(match target {
                    Some(defaults) if is_default(syntax) => self.copy(&defaults[exprs.len()])?,
                    _ => self.expr(syntax)?,
                });
            }
            rows.push(exprs);
        }
        Ok(rows)
    }
}
