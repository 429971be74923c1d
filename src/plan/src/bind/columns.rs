//! `COLUMNS(…)`. The item or condition that holds one is bound once for each column that it picks.

use std::sync::Arc;

use basalt_compute::expr::{Expr, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_types::{Budget, DataType, Result, Value, bail, error};
use sqlparser::ast::{self, SelectItem, SetExpr};

use super::Binder;
use super::function::WrittenCall;
use super::scope::{Name, Scope};
use super::select_list::Item;
use super::typing::{cast_now, literal};

/// What the expressions that pick columns by name may use.
const PICKING_BYTES: u64 = 64 << 20;

/// The columns that the expression being bound is repeated for.
#[derive(Default)]
pub struct Repetition<'a> {
    level: usize,
    round: usize,
    /// The argument of COLUMNS, once it has been met.
    picker: Option<&'a ast::Expr>,
    pattern: Option<Expr>,
    picked: Vec<(Name, Expr)>,
}

fn value_now(expr: &Expr) -> Result<Value> {
    if expr.walk().any(|part| matches!(part.operator, basalt_compute::expr::Operator::Parameter(_))) {
        return Err(crate::parse::unsupported("A parameter in COLUMNS"));
    }
    evaluate_constant(expr, &Arc::new(StatementContext::for_constants(Budget::new(PICKING_BYTES))))
}

impl<'a> Binder<'a> {
    /// Binds an expression once, or if it holds COLUMNS, once for each column. Those come with their names, or with
    /// `alias`, in which `\0` stands for the name, and `\1` to `\9` for the groups of the pattern.
    pub(super) fn repeated(&mut self, syntax: &'a ast::Expr, alias: Option<&str>) -> Result<Vec<(Option<Name>, Expr)>> {
        let outer = self.repetition.replace(Repetition { level: self.frames.len(), ..Repetition::default() });
        let mut bound = Vec::new();
        loop {
            let expr = self.expr(syntax)?;
            let Some(repetition) = &mut self.repetition else { bail!(Internal, "A repetition was lost") };
            let name = repetition.picked.get(repetition.round).map(|(name, _)| name.clone());
            repetition.round += 1;
            let (is_last, pattern) = (repetition.round >= repetition.picked.len(), repetition.pattern.clone());
            let name = match (name, alias) {
                (Some(name), Some(alias)) => Some(self.filled_alias(alias, &name.text, pattern)?),
                (name, _) => name,
            };
            bound.push((name, expr));
            if is_last {
                self.repetition = outer;
                return Ok(bound);
            }
        }
    }

    fn filled_alias(&self, alias: &str, name: &str, pattern: Option<Expr>) -> Result<Name> {
        let mut filled = alias.replace("\\0", name);
        for (group, pattern) in (1..=9_i128).zip(pattern.iter().cycle()) {
            let mark = format!("\\{group}");
            if alias.contains(&mark) {
                let found =
                    self.call("regexp_extract", vec![literal(name.into()), pattern.clone(), literal(group.into())])?;
                filled = filled.replace(&mark, &basalt_compute::text::display(&value_now(&found)?, &DataType::Varchar));
            }
        }
        Ok(Name::new(&filled))
    }

    /// The column whose turn it is.
    pub(super) fn current_of_columns(&mut self, call: &WrittenCall<'a>) -> Result<Expr> {
        let ([picker], None, None) = (&call.arguments[..], call.over, call.filter) else {
            bail!(TypeMismatch, "COLUMNS takes *, a pattern, a list of names or a lambda function");
        };
        let Some(mut repetition) = self.repetition.take().filter(|repetition| repetition.level == self.frames.len())
        else {
            return Err(crate::parse::unsupported("Outside the select list, conditions and UNPIVOT, COLUMNS"));
        };
        let mark = self.reads.len();
        if !repetition.picker.is_some_and(|known| std::ptr::eq(known, *picker)) {
            let picked = self.picked_columns(picker, &mut repetition.pattern)?;
            if picked.is_empty() {
                bail!(UnknownColumn, "COLUMNS matches no column");
            } else if repetition.picker.is_none() {
                (repetition.picker, repetition.picked) = (Some(*picker), picked);
            } else if !picked.iter().map(|(_, expr)| expr).eq(repetition.picked.iter().map(|(_, expr)| expr)) {
                bail!(InvalidQuery, "All uses of COLUMNS in one expression must pick the same columns");
            }
        }
        self.reads.truncate(mark);
        let expr = self.copy(&repetition.picked[repetition.round].1)?;
        self.note_read(self.frames.len() - 1, &expr, super::location::Located::start(*picker));
        self.repetition = Some(repetition);
        Ok(expr)
    }

    fn picked_columns(&mut self, picker: &'a ast::Expr, pattern: &mut Option<Expr>) -> Result<Vec<(Name, Expr)>> {
        // The parser restates `COLUMNS(* …)` as `COLUMNS((SELECT * …))`.
        if let ast::Expr::Subquery(query) = picker
            && let SetExpr::Select(select) = &*query.body
            && let [SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)] = select.projection[..]
            && select.from.is_empty()
        {
            return Ok(self
                .select_list(&select.projection)?
                .into_iter()
                .map(|Item { name, expr, .. }| (name, expr))
                .collect());
        }
        let all =
            Vec::from_iter(self.frame().scope.star(None).map(|column| (column.name.clone(), column.expr.clone())));
        if !matches!(picker, ast::Expr::Lambda(_)) {
            let given = self.constant(picker, "COLUMNS")?;
            if given.data_type.item().is_some() {
                let Value::List(names) = value_now(&cast_now(given, &DataType::list_of(DataType::Varchar))?)? else {
                    return Ok(Vec::new());
                };
                let keys = Vec::from_iter(
                    names.iter().map(|name| Name::new(&basalt_compute::text::display(name, &DataType::Varchar))),
                );
                if let Some(missing) = keys.iter().find(|wanted| all.iter().all(|(name, _)| name.key != wanted.key)) {
                    let error = error!(UnknownColumn, "Column \"{}\" does not exist", missing.text);
                    return Err(error.suggest(&missing.text, all.iter().map(|(name, _)| name.text.as_str())));
                }
                return Ok(all
                    .into_iter()
                    .filter(|(name, _)| keys.iter().any(|wanted| wanted.key == name.key))
                    .collect());
            }
            *pattern = Some(given);
        }
        let mut picked = Vec::new();
        for (name, expr) in all {
            let text = literal(name.text.as_str().into());
            let test = match (picker, &*pattern) {
                (ast::Expr::Lambda(lambda), _) => {
                    let names = Vec::from_iter(lambda.params.iter().map(|parameter| parameter.name.value.clone()));
                    self.enter(Scope::of_table("", &names, vec![text]), super::frame::Clause::Plain("COLUMNS"));
                    let test = self.constant(&lambda.body, "COLUMNS")?;
                    self.leave();
                    self.as_condition(test)?
                }
                (_, pattern) => self.call("regexp_matches", [text].into_iter().chain(pattern.clone()).collect())?,
            };
            if value_now(&test)? == Value::Boolean(true) {
                picked.push((name, expr));
            }
        }
        Ok(picked)
    }
}
