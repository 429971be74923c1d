//! UNPIVOT: each row is joined with a list of the columns' names, and keeps the values that go with its name.

use basalt_compute::expr::{Comparison, Expr, Operator};
use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{self, ExprWithAlias};

use super::comparison::row_of;
use super::expr::{not_if, without_parentheses};
use super::frame::Clause;
use super::location::Locate;
use super::scope::Name;
use super::typing::{common_type, literal};
use super::{Binder, Relation, refuse};
use crate::logical::{Join, JoinKind, Node, Plan};

pub struct Unpivot<'a> {
    pub table: &'a ast::TableFactor,
    /// The names of the new columns.
    pub values: &'a ast::Expr,
    pub name: &'a ast::Ident,
    pub columns: &'a [ExprWithAlias],
    pub keeps_nulls: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn unpivot(&mut self, unpivot: Unpivot<'a>) -> Result<Relation> {
        let source = self.table_factor(unpivot.table)?;
        self.enter(source.scope, Clause::Plain("UNPIVOT"));
        let entries = self.unpivoted(unpivot.columns)?;
        let frame = self.leave();
        refuse(&[(!frame.pending.is_empty(), "A subquery in UNPIVOT")])?;
        let read = Vec::from_iter(entries.iter().flat_map(|(_, values)| values).flat_map(Expr::columns));
        let kept = frame.scope.star(None).filter(|column| !column.expr.columns().any(|id| read.contains(&id)));
        let (mut names, mut outputs): (Vec<_>, Vec<_>) =
            kept.map(|kept| (kept.name.text.clone(), kept.expr.clone())).unzip();

        let (number, name) =
            (self.new_column("entry", DataType::Integer)?, self.new_column("name", DataType::Varchar)?);
        let row = |(index, (name, _)): (i32, &(String, _))| vec![literal(index.into()), literal(name.as_str().into())];
        let list =
            Node::Values { columns: vec![number.clone(), name.clone()], rows: (0..).zip(&entries).map(row).collect() };
        let join = Node::Join(Join { kind: JoinKind::Inner, keys: Vec::new(), residual: Vec::new() });
        let plan = Plan::new(join, vec![source.plan, Plan::new(list, Vec::new())]);
        names.push(unpivot.name.value.clone());
        outputs.push(name.to_expr());

        let (first_value, written) = (outputs.len(), row_of(unpivot.values));
        if entries.is_empty() || entries.iter().any(|(_, values)| values.len() != written.len()) {
            bail!(InvalidQuery, "UNPIVOT needs columns, as many in each entry as it has names for values");
        }
        for (place, syntax) in written.into_iter().enumerate() {
            let ast::Expr::Identifier(name) = without_parentheses(syntax) else {
                bail!(Syntax, "Syntax error: UNPIVOT starts with a name for the values")
            };
            let data_type = common_type(entries.iter().map(|(_, values)| &values[place]), "The columns of UNPIVOT")?;
            let mut branches = Vec::new();
            for (index, (_, values)) in (0i32..).zip(&entries) {
                branches.push(Expr::compare(number.to_expr(), Comparison::Equal, literal(index.into())));
                branches.push(self.cast(values[place].clone(), &data_type)?);
            }
            branches.remove(branches.len() - 2);
            names.push(name.value.clone());
            outputs.push(if entries.len() == 1 {
                branches.remove(0)
            } else {
                Expr::new(Operator::Case, branches, data_type)
            });
        }
        let plan = self.project(plan, outputs, &names)?;
        let has_value = |value| not_if(true, Expr::predicate(Operator::IsNull, vec![value]));
        let filter =
            Node::Filter(plan.columns()[first_value..].iter().map(|value| has_value(value.to_expr())).collect());
        Ok(Relation { plan: if unpivot.keeps_nulls { plan } else { plan.then(filter) }, names })
    }

    /// The name and the values of each row that one input row becomes.
    fn unpivoted(&mut self, written: &'a [ExprWithAlias]) -> Result<Vec<(String, Vec<Expr>)>> {
        let mut entries = Vec::new();
        for ExprWithAlias { expr, alias } in written {
            let (row, alias) = (row_of(expr), alias.as_ref().map(|alias| alias.value.as_str()));
            let name = Vec::from_iter(row.iter().map(|column| self.default_name(column).text)).join("_");
            let name = alias.map_or(name, str::to_owned);
            if let [single] = row[..] {
                let entry = |(picked, value): (Option<Name>, _)| {
                    (picked.map_or(name.clone(), |picked| picked.text), vec![value])
                };
                entries.extend(self.repeated(single, alias)?.into_iter().map(entry));
            } else {
                entries.push((name, self.exprs(&row).at(expr)?));
            }
        }
        Ok(entries)
    }
}
