//! `list_transform(list, lambda x, i: …)` and `list_filter`.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{self, LambdaFunction};

use super::frame::Clause;
use super::scope::Scope;
use super::{Binder, refuse};

/// Makes `body` read each column by its place among `columns`, to which it adds those that are new.
fn close(body: &mut Expr, columns: &mut Vec<Expr>) {
    if body.as_column().is_none() {
        return body.arguments.iter_mut().for_each(|argument| close(argument, columns));
    }
    let place = columns.iter().position(|known| known == body).unwrap_or_else(|| {
        columns.push(body.clone());
        columns.len() - 1
    });
    body.operator = Operator::Column(ColumnId(place as u32));
}

impl<'a> Binder<'a> {
    pub(super) fn with_lambda(
        &mut self,
        list: &'a ast::Expr,
        lambda: &'a LambdaFunction,
        filters: bool,
    ) -> Result<Expr> {
        let LambdaFunction { params, body, syntax: _ } = lambda;
        refuse(&[(params.iter().any(|parameter| parameter.data_type.is_some()), "A type for a lambda's parameter")])?;
        if params.len() > 2 {
            bail!(InvalidQuery, "A lambda function takes the item and perhaps its position, but no third parameter");
        }
        let (list, item_type) = self.list_argument(list)?;
        let list = if filters { self.repeatable(list)? } else { list };
        let mut columns = vec![
            self.new_column("item", item_type)?.to_expr(),
            self.new_column("position", DataType::BigInt)?.to_expr(),
        ];
        let names = Vec::from_iter(params.iter().map(|parameter| parameter.name.value.clone()));
        self.enter(Scope::of_table("", &names, columns.clone()), Clause::Plain("a lambda function"));
        let mut body = if filters { self.condition(body) } else { self.expr(body) }?;
        refuse(&[(!self.leave().pending.is_empty(), "A subquery or an aggregate of a list in a lambda function")])?;
        close(&mut body, &mut columns);
        let data_type = DataType::list_of(body.data_type.clone());
        columns.splice(..2, [if filters { self.copy(&list)? } else { list.clone() }]);
        let results = Expr::new(Operator::Transform(Arc::new(body)), columns, data_type);
        if filters { self.call("list_where", vec![list, results]) } else { Ok(results) }
    }
}
