//! UNNEST: in FROM, in the select list, and behind `ANY(list)`.
//!
//! In a select list it waits in the frame as a subquery does. The lists of one SELECT share one operator, which walks
//! them side by side.

use basalt_compute::expr::{Comparison, Expr};
use basalt_types::{DataType, Result, Value, bail};
use sqlparser::ast::{self, FunctionArg};

use super::frame::Clause;
use super::nested::{WrittenArgument, named_arguments, written_form};
use super::query::no_from;
use super::scope::{Name, Scope};
use super::select_list::Item;
use super::subquery::Pending;
use super::typing::literal;
use super::{Binder, Relation};
use crate::logical::{Column, JoinKind, Node, Plan, Unnest};
use crate::parse::unsupported;

/// Whether a lateral join with `right` only unnests lists of the left row, so that it needs no join at all.
pub fn only_unnests(right: &Plan, kind: JoinKind, condition: &[Expr]) -> bool {
    let is_always = condition.iter().all(|term| *term == Expr::boolean(true));
    matches!(&right.node, Node::Unnest(_) if right.inputs[0] == no_from())
        && (kind == JoinKind::Inner || (kind == JoinKind::Left && is_always))
}

/// Such a join.
pub fn unnest_beside(left: Plan, mut right: Plan, kind: JoinKind, condition: Vec<Expr>) -> Plan {
    if let Node::Unnest(unnest) = &mut right.node {
        unnest.keeps_empty = kind == JoinKind::Left;
    }
    let plan = left.then(right.node);
    if condition.is_empty() { plan } else { plan.then(Node::Filter(condition)) }
}

impl<'a> Binder<'a> {
    /// A list, and the type of its items.
    pub(super) fn list_argument(&mut self, syntax: &'a ast::Expr) -> Result<(Expr, DataType)> {
        let list = self.expr(syntax)?;
        self.as_list(list)
    }

    fn as_list(&self, list: Expr) -> Result<(Expr, DataType)> {
        let item = match &list.data_type {
            DataType::List(item) => DataType::clone(item),
            DataType::Null => DataType::Null,
            DataType::Json => bail!(TypeMismatch, "A list is needed here, not JSON. Cast a JSON array to JSON[]"),
            other => bail!(TypeMismatch, "A list is needed here, not {other}"),
        };
        Ok((self.cast(list, &DataType::list_of(item.clone()))?, item))
    }

    /// The value to unnest, with lists of lists flattened as deep as is asked, and how many levels are left for structs.
    fn unnest_argument(&mut self, arguments: &[WrittenArgument<'a>]) -> Result<(Expr, usize)> {
        let [(None, value), options @ ..] = arguments else { bail!(TypeMismatch, "unnest takes a list or a struct") };
        let mut levels = 1;
        for (name, setting) in options {
            let name = name.map(|name| name.value.to_ascii_lowercase());
            levels = match (name.as_deref(), self.expr(setting)?.as_literal()) {
                (Some("recursive"), Some(&Value::Boolean(recursive))) => {
                    if recursive {
                        usize::MAX
                    } else {
                        1
                    }
                }
                (Some("max_depth"), Some(&Value::Integer(depth @ 1..))) => depth.try_into().unwrap_or(usize::MAX),
                _ => bail!(TypeMismatch, "unnest takes one list, and then only recursive := true or max_depth := n"),
            };
        }
        let mut value = self.expr(value)?;
        while levels > 1 && value.data_type.item().and_then(DataType::item).is_some() {
            (value, levels) = (self.call("flatten", vec![value])?, levels - 1);
        }
        let is_struct = matches!(value.data_type, DataType::Struct(_));
        Ok((value, levels - usize::from(!is_struct)))
    }

    /// An operator for one list, and the column of its items.
    fn new_unnest(&mut self, list: Expr) -> Result<(Unnest, Column)> {
        let (list, item_type) = self.as_list(list)?;
        let (items, position) =
            (self.new_column("unnest", item_type)?, self.new_column("ordinality", DataType::BigInt)?);
        Ok((Unnest { lists: vec![(items.id, list)], position: position.id, keeps_empty: false }, items))
    }

    /// The items of a list that `bind` gives, and then their positions.
    pub(super) fn unnest_alone(&mut self, bind: &mut dyn FnMut(&mut Self) -> Result<Expr>) -> Result<Plan> {
        self.enter(Scope::default(), Clause::Plain("the argument of UNNEST"));
        let list = bind(self)?;
        let mut pending = self.leave().pending;
        let input = self.attach(no_from(), &mut pending, &[&list])?;
        Ok(input.then(Node::Unnest(self.new_unnest(list)?.0)))
    }

    /// The plan has more columns than names: those named are its last two, or the one before the last.
    pub(super) fn unnest_table(
        &mut self,
        arguments: &'a [FunctionArg],
        with_ordinality: bool,
    ) -> Result<(Relation, Vec<Expr>)> {
        let arguments = named_arguments(arguments)?;
        let plan = self.unnest_alone(&mut |binder| match binder.unnest_argument(&arguments)? {
            (list, 1..) if list.data_type.item().is_some_and(DataType::is_nested) => {
                Err(unsupported("In FROM, unnesting structs recursively"))
            }
            (list, _) => Ok(list),
        })?;
        let names = Vec::from_iter(
            ["unnest", "ordinality"].into_iter().take(1 + usize::from(with_ordinality)).map(String::from),
        );
        let columns = plan.columns();
        let exprs = columns[columns.len() - 2..][..names.len()].iter().map(Column::to_expr).collect();
        Ok((Relation { plan, names }, exprs))
    }

    /// `left = ANY(list)` is a subquery over the items.
    pub(super) fn any_item(
        &mut self,
        left: &'a ast::Expr,
        comparison: Comparison,
        list: &'a ast::Expr,
    ) -> Result<Expr> {
        let left = self.expr(left).and_then(|left| self.repeatable(left))?;
        let list = self.expr(list)?;
        let plan = self.unnest_alone(&mut |_| Ok(list.clone()))?;
        let test = self.compare(left, comparison, plan.columns()[0].to_expr())?;
        self.any_of(plan, test)
    }

    /// Adds a list to those that the current SELECT unnests, and gives the column of its items.
    fn unnest_in_frame(&mut self, list: Expr) -> Result<Expr> {
        if let Clause::Plain(place) = self.frame().clause
            && place != "GROUP BY"
        {
            bail!(InvalidQuery, "UNNEST cannot be used in {place}. Put it in FROM");
        }
        let (mut own, items) = self.new_unnest(list)?;
        let pending = &mut self.frame().pending;
        let place = pending.iter().position(|pending| matches!(pending.step.node, Node::Unnest(_)));
        let Some((earlier, later)) = place.and_then(|place| pending[place..].split_first_mut()) else {
            pending.push(Pending { gives: vec![items.id], step: Plan::new(Node::Unnest(own), Vec::new()) });
            return Ok(items.to_expr());
        };
        let (Node::Unnest(shared), (_, list)) = (&mut earlier.step.node, own.lists.remove(0)) else { unreachable!() };
        if let Some((same, _)) = shared.lists.iter().find(|(_, known)| *known == list) {
            return Ok(Expr::column(*same, items.data_type));
        }
        if list.columns().any(|column| earlier.gives.contains(&column)) {
            bail!(InvalidQuery, "UNNEST cannot be nested. Write unnest(list, recursive := true), or put it in FROM");
        }
        // Subqueries that were met since must now run first, which they can unless they read the items.
        let mut read = std::collections::BTreeSet::new();
        let must_move =
            later.iter().flat_map(|pending| &pending.gives).any(|given| list.columns().any(|column| column == *given));
        later.iter_mut().for_each(|pending| pending.add_reads(&mut read));
        if must_move && earlier.gives.iter().any(|given| read.contains(given)) {
            return Err(unsupported("UNNEST of a subquery, after a subquery that reads another UNNEST,"));
        }
        shared.lists.push((items.id, list));
        earlier.gives.push(items.id);
        if let Some(place) = place.filter(|_| must_move) {
            pending[place..].rotate_left(1);
        }
        Ok(items.to_expr())
    }

    pub(super) fn unnest_value(&mut self, arguments: &[WrittenArgument<'a>]) -> Result<Expr> {
        let mut columns = self.unnest_columns(arguments)?;
        match columns.pop() {
            Some((name, value)) if name.is_empty() => Ok(value),
            _ => bail!(
                InvalidQuery,
                "UNNEST of a struct gives several columns, so it must stand alone in the select list"
            ),
        }
    }

    /// One column without a name for a list; for a struct, its fields.
    fn unnest_columns(&mut self, arguments: &[WrittenArgument<'a>]) -> Result<Vec<(String, Expr)>> {
        let (value, levels) = self.unnest_argument(arguments)?;
        let value = if value.data_type.fields().is_empty() { self.unnest_in_frame(value)? } else { value };
        self.spread(String::new(), value, levels)
    }

    fn spread(&mut self, name: String, value: Expr, levels: usize) -> Result<Vec<(String, Expr)>> {
        if levels == 0 || value.data_type.fields().is_empty() {
            return Ok(vec![(name, value)]);
        }
        let mut columns = Vec::new();
        for (name, field) in self.fields_of(value)? {
            columns.extend(self.spread(name, field, levels - 1)?);
        }
        Ok(columns)
    }

    /// The items for an entry of the select list that is a call of `unnest`. `None` for any other.
    pub(super) fn unnest_items(&mut self, entry: &'a ast::SelectItem) -> Result<Option<Vec<Item>>> {
        let (syntax, alias) = match entry {
            ast::SelectItem::UnnamedExpr(syntax) => (syntax, None),
            ast::SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            _ => return Ok(None),
        };
        let ast::Expr::Function(function) = syntax else { return Ok(None) };
        let Ok(Some(("unnest", arguments))) = written_form(function) else { return Ok(None) };
        let mut items = Vec::new();
        for (name, expr) in super::location::Locate::at(self.unnest_columns(&arguments), syntax)? {
            let has_alias = !name.is_empty() || alias.is_some();
            let name = Name::new(&match alias {
                _ if !name.is_empty() => name,
                Some(alias) => alias.value.clone(),
                None => self.spell(syntax),
            });
            self.frame().aliases.extend(has_alias.then(|| (name.clone(), expr.clone())));
            items.push(Item { name, expr, has_alias });
        }
        Ok(Some(items))
    }

    /// `generate_subscripts(list, 1)` unnests the list's positions.
    pub(super) fn subscripts(&mut self, list: &'a ast::Expr, dimension: &'a ast::Expr) -> Result<Expr> {
        if self.expr(dimension)? != literal(1.into()) {
            return Err(unsupported("generate_subscripts for a dimension other than 1"));
        }
        let list = self.expr(list)?;
        let positions =
            self.call("generate_series", vec![literal(1.into()), self.call("array_length", vec![list])?])?;
        self.unnest_in_frame(positions)
    }
}
