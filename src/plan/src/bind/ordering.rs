//! The last steps of a query: DISTINCT, ORDER BY and LIMIT.

use basalt_compute::expr::Expr;
use basalt_types::{DataType, Result, Value, error};
use sqlparser::ast::{self, LimitClause, OrderByKind, OrderByOptions, OrderBySort};

use super::expr::without_parentheses;
use super::frame::Clause;
use super::location::Locate;
use super::query::column_exprs;
use super::scope::{Name, Scope};
use super::select_list::Item;
use super::subquery::Pending;
use super::{Binder, Relation, counted, refuse};
use crate::logical::{Limit, Node, Plan, SortKey};
use crate::parse::unsupported;

/// ORDER BY and LIMIT as written.
#[derive(Default)]
pub struct Ordering<'a> {
    order_by: Option<&'a OrderByKind>,
    count: Option<&'a ast::Expr>,
    offset: Option<&'a ast::Expr>,
    /// `FETCH FIRST ROW ONLY`
    only_first: bool,
}

impl<'a> Ordering<'a> {
    pub fn new(
        order_by: Option<&'a ast::OrderBy>,
        limit: Option<&'a LimitClause>,
        fetch: Option<&'a ast::Fetch>,
    ) -> Result<Self> {
        let mut ordering = Self::default();
        if let Some(ast::OrderBy { kind, interpolate }) = order_by {
            refuse(&[(interpolate.is_some(), "INTERPOLATE")])?;
            ordering.order_by = Some(kind);
        }
        (ordering.count, ordering.offset) = match limit {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse(&[(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            None => (None, None),
        };
        if let Some(ast::Fetch { with_ties, percent, quantity }) = fetch {
            refuse(&[
                (*with_ties, "WITH TIES"),
                (*percent, "PERCENT"),
                (ordering.count.is_some(), "FETCH after LIMIT"),
            ])?;
            (ordering.count, ordering.only_first) = (quantity.as_ref(), quantity.is_none());
        }
        Ok(ordering)
    }

    pub fn is_empty(&self) -> bool {
        self.order_by.is_none() && self.count.is_none() && self.offset.is_none() && !self.only_first
    }
}

/// What a query gives, and in what order.
pub struct Output {
    /// The result's columns, then those that are only sorted or made distinct by.
    pub exprs: Vec<Expr>,
    names: Vec<String>,
    /// Positions in `exprs`.
    distinct_on: Option<Vec<usize>>,
    order: Vec<(usize, Direction)>,
    limit: Limit,
    limit_subqueries: Vec<Pending>,
}

impl Output {
    pub fn has_limit(&self) -> bool {
        self.limit.count.is_some() || self.limit.offset.is_some()
    }

    pub fn is_distinct(&self) -> bool {
        self.distinct_on.is_some()
    }

    /// Orders by `key`, if there is no ORDER BY and DISTINCT leaves that key its meaning.
    pub fn order_by_default(&mut self, key: &Expr) {
        let known = self.exprs.iter().position(|expr| expr == key);
        if self.order.is_empty() && (known.is_some() || !self.is_distinct()) {
            self.order.push((known.unwrap_or(self.exprs.len()), Direction { descending: false, nulls_first: false }));
            self.exprs.extend(known.is_none().then(|| key.clone()));
        }
    }

    /// Drops an ORDER BY that rows in the order of `keys` satisfy, and says whether there was one.
    pub fn take_order(&mut self, keys: &[Expr], descending: bool) -> bool {
        let agrees = |(&(index, direction), key): (&(usize, Direction), &Expr)| {
            self.exprs[index] == *key && direction.descending == descending && !direction.nulls_first
        };
        let is_given = (1..=keys.len()).contains(&self.order.len()) && self.order.iter().zip(keys).all(agrees);
        if is_given && self.limit_subqueries.is_empty() {
            self.order.clear();
        }
        is_given
    }
}

#[derive(Clone, Copy)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub fn new(OrderByOptions { sort, nulls_first }: &OrderByOptions) -> Result<Self> {
        refuse(&[(matches!(sort, Some(OrderBySort::Using(_))), "ORDER BY … USING")])?;
        Ok(Self { descending: matches!(sort, Some(OrderBySort::Desc)), nulls_first: *nulls_first == Some(true) })
    }
}

fn one_row() -> Option<Expr> {
    Some(Expr::literal(Value::Integer(1), DataType::BigInt))
}

/// The index of the item that an integer in `clause` stands for.
pub fn item_at_position(syntax: &ast::Expr, items: usize, clause: &str) -> Result<Option<usize>> {
    let (sign, number) = match without_parentheses(syntax) {
        ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } if clause == "ORDER BY" => ("-", &**expr),
        other => ("", other),
    };
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = number else {
        return Ok(None);
    };
    match digits.parse::<usize>() {
        _ if !digits.bytes().all(|byte| byte.is_ascii_digit()) => Ok(None),
        Ok(position) if sign.is_empty() && (1..=items).contains(&position) => Ok(Some(position - 1)),
        _ => {
            let has = counted(items, "column");
            Err(error!(InvalidQuery, "{clause} {sign}{digits} is out of range: the query has {has}")).at(syntax)
        }
    }
}

/// The item that a bare name stands for: the last with that alias, or else the only column of that name.
fn item_named(name: &ast::Ident, items: &[Item]) -> Option<usize> {
    let key = Name::new(&name.value).key;
    let mut named = (0..items.len()).filter(|index| items[*index].name.key == key);
    named.clone().rfind(|index| items[*index].has_alias).or_else(|| {
        let first = named.next()?;
        named.all(|other| items[other].expr == items[first].expr).then_some(first)
    })
}

impl<'a> Binder<'a> {
    /// Orders the result of anything but a SELECT, which has only its own columns to go by.
    pub(super) fn order_relation(&mut self, relation: Relation, ordering: &Ordering<'a>) -> Result<Relation> {
        if ordering.is_empty() {
            return Ok(relation);
        }
        let scope = Scope::of_table("", &relation.names, column_exprs(&relation.plan));
        let items = scope.columns().iter().map(|column| Item {
            name: column.name.clone(),
            expr: column.expr.clone(),
            has_alias: false,
        });
        let items = items.collect();
        self.enter(scope, Clause::Plain("this ORDER BY"));
        let output = self.output(items, None, ordering)?;
        let mut pending = self.leave().pending;
        self.finish_output(relation.plan, output, &mut pending)
    }

    pub(super) fn output(
        &mut self,
        items: Vec<Item>,
        distinct: Option<&'a ast::Distinct>,
        ordering: &Ordering<'a>,
    ) -> Result<Output> {
        let mut extra = Vec::new();
        let mut order = Vec::new();
        match ordering.order_by {
            Some(OrderByKind::All(options)) => {
                let direction = Direction::new(options)?;
                order.extend((0..items.len()).map(|index| (index, direction)));
            }
            Some(OrderByKind::Expressions(keys)) => {
                for ast::OrderByExpr { expr, options, with_fill } in keys {
                    refuse(&[(with_fill.is_some(), "WITH FILL")]).at(expr)?;
                    let index = self.output_column(expr, &items, &mut extra, "ORDER BY")?;
                    order.push((index, Direction::new(options).at(expr)?));
                }
            }
            None => {}
        }
        let distinct_on = match distinct {
            Some(ast::Distinct::Distinct) => Some((0..items.len()).collect()),
            Some(ast::Distinct::On(keys)) => {
                let keys = keys.iter().map(|key| self.output_column(key, &items, &mut extra, "DISTINCT ON"));
                Some(keys.collect::<Result<_>>()?)
            }
            Some(ast::Distinct::All) | None => None,
        };
        let mut limit_subqueries = Vec::new();
        let count = if ordering.only_first {
            one_row()
        } else {
            self.row_count(ordering.count, "LIMIT", &mut limit_subqueries)?
        };
        let limit = Limit { count, offset: self.row_count(ordering.offset, "OFFSET", &mut limit_subqueries)? };
        let (names, mut exprs): (_, Vec<_>) = items.into_iter().map(|item| (item.name.text, item.expr)).unzip();
        exprs.append(&mut extra);
        Ok(Output { exprs, names, distinct_on, order, limit, limit_subqueries })
    }

    /// The position of a key among the items followed by `extra`, to which it is added if it is new.
    fn output_column(
        &mut self,
        syntax: &'a ast::Expr,
        items: &[Item],
        extra: &mut Vec<Expr>,
        clause: &str,
    ) -> Result<usize> {
        let is_combined = matches!(self.frame().clause, Clause::Plain(_));
        let named = match without_parentheses(syntax) {
            ast::Expr::Identifier(name) => item_named(name, items),
            // The tables of a UNION's queries are out of sight, but the column has kept its name.
            ast::Expr::CompoundIdentifier(parts) if is_combined => {
                parts.last().and_then(|name| item_named(name, items))
            }
            ast::Expr::Value(_) | ast::Expr::UnaryOp { .. } => item_at_position(syntax, items.len(), clause)?,
            other if is_combined => item_named(&ast::Ident::new(self.spell(other)), items),
            _ => None,
        };
        if let Some(index) = named {
            return Ok(index);
        }
        let expr = self.expr(syntax)?;
        if matches!(syntax, ast::Expr::Value(_)) && clause == "ORDER BY" && expr.data_type != DataType::Null {
            return Err(error!(
                InvalidQuery,
                "ORDER BY a constant has no effect. Write a column's name without quotes"
            ))
            .at(syntax);
        }
        let known = items.iter().map(|item| &item.expr).chain(&*extra).position(|known| *known == expr);
        Ok(known.unwrap_or_else(|| {
            extra.push(expr);
            items.len() + extra.len() - 1
        }))
    }

    /// An expression that must be known before any row is read.
    pub(super) fn constant(&mut self, syntax: &'a ast::Expr, place: &'static str) -> Result<Expr> {
        self.enter(Scope::default(), Clause::Plain(place));
        let expr = self.expr(syntax)?;
        self.leave();
        if expr.columns().next().is_some() {
            return Err(unsupported(&format!("A column or subquery in {place}"))).at(syntax);
        }
        Ok(expr)
    }

    pub(super) fn finish_output(&mut self, plan: Plan, output: Output, pending: &mut Vec<Pending>) -> Result<Relation> {
        let Output { exprs, names, distinct_on, order, limit, limit_subqueries } = output;
        let has_extra = exprs.len() > names.len();
        let plan = self.attach(plan, pending, &Vec::from_iter(&exprs))?;
        let mut plan = self.project(plan, exprs, &names)?;
        let sort_keys = |columns: &[Expr]| {
            let key = |&(index, Direction { descending, nulls_first }): &(usize, _)| SortKey {
                expr: columns[index].clone(),
                descending,
                nulls_first,
            };
            order.iter().map(key).collect()
        };
        match distinct_on {
            Some(keys) if !has_extra && keys.iter().copied().eq(0..names.len()) => plan = self.distinct(plan)?,
            Some(keys) => {
                let columns = column_exprs(&plan);
                let groups = keys.iter().map(|index| columns[*index].clone()).collect();
                let limit = Limit { count: one_row(), offset: None };
                plan = plan.then(Node::GroupLimit { groups, order: sort_keys(&columns), limit });
            }
            None => {}
        }
        if limit.count.iter().chain(&limit.offset).any(|count| count.columns().next().is_some()) {
            plan = self.limit_by_numbering(plan, &order, (limit, limit_subqueries))?;
        } else {
            if !order.is_empty() {
                let keys = sort_keys(&column_exprs(&plan));
                plan = plan.then(Node::Sort(keys));
            }
            if limit.count.is_some() || limit.offset.is_some() {
                plan = plan.then(Node::Limit(limit));
            }
        }
        let mut columns = column_exprs(&plan);
        if columns.len() > names.len() {
            columns.truncate(names.len());
            plan = self.project(plan, columns, &names)?;
        }
        Ok(Relation { plan, names })
    }
}
