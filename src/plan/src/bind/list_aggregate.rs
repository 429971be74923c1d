//! An aggregate of a list's items is a subquery over them, so that every aggregate exists once.

use std::sync::LazyLock;

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{Expr, Operator};
use basalt_types::{Result, Value, bail, error};
use sqlparser::ast::{self, Ident};

use super::Binder;
use super::frame::Clause;
use super::function::WrittenCall;
use super::scope::Scope;
use super::typing::null;

const GENERAL_NAMES: [&str; 5] = ["list_aggregate", "list_aggr", "array_aggregate", "array_aggr", "aggregate"];
/// A name that no column of a query can have.
const ITEM_NAME: &str = "";
static ITEM: LazyLock<ast::Expr> = LazyLock::new(|| ast::Expr::Identifier(Ident::new(ITEM_NAME)));

fn is_aggregate(name: &str) -> bool {
    AggregateFunction::names().any(|known| known == name)
}

/// `list_aggregate(list, 'sum')` and its kin, or `list_sum(list)` for any aggregate.
pub fn aggregates_list(name: &str) -> bool {
    GENERAL_NAMES.contains(&name) || name.strip_prefix("list_").is_some_and(is_aggregate)
}

impl<'a> Binder<'a> {
    pub(super) fn list_aggregate(&mut self, written: &WrittenCall<'a>) -> Result<Expr> {
        let (list, name, rest) = match (GENERAL_NAMES.contains(&written.name.as_str()), &written.arguments[..]) {
            (false, [list, rest @ ..]) => (list, written.name["list_".len()..].to_owned(), rest),
            (true, [list, name, rest @ ..]) if let Some(Value::Text(name)) = self.expr(name)?.as_literal() => {
                (list, name.to_lowercase(), rest)
            }
            _ => bail!(TypeMismatch, "Call list_sum(list), or list_aggregate(list, 'sum') with the name in quotes"),
        };
        if !is_aggregate(&name) {
            let error = error!(UnknownFunction, "The aggregate {name} does not exist");
            return Err(error.suggest(&name, Vec::from_iter(AggregateFunction::names())));
        }
        let list = self.expr(list).and_then(|list| self.repeatable(list))?;
        let items = self.unnest_alone(&mut |binder| binder.copy(&list))?;
        self.enter(Scope::of_table("", &[ITEM_NAME.into()], vec![items.columns()[0].to_expr()]), Clause::Select);
        let arguments = [&[&*ITEM], rest].concat();
        let mut result = self.aggregate(&WrittenCall { name, arguments, ..*written })?;
        let mut frame = self.leave();
        let plan = self.group(items, &mut frame, vec![&mut result])?;
        let value = self.one_row_of(plan).remove(0);
        self.choose(vec![Expr::predicate(Operator::IsNull, vec![list]), null(&value.data_type), value])
    }
}
