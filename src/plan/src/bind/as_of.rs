//! ASOF and LT joins. With an inequality in ON, or with USING, they are DuckDB's; otherwise each side's designated
//! timestamp is compared, and left rows without a match are kept, as in QuestDB.

use std::collections::BTreeSet;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_compute::series::Stride;
use basalt_compute::sort::fits_one_word;
use basalt_types::{DataType, Result, Value, bail, error, inserted};
use sqlparser::ast::{self, JoinConstraint};

use super::comparison::row_of;
use super::expr::{conjuncts, without_parentheses};
use super::frame::Clause;
use super::from::Source;
use super::join::{shared_columns, using_column};
use super::location::Locate;
use super::scope::{Name, Scope, Visibility};
use super::time::ascending;
use super::typing::common_type;
use super::{Binder, check_height, refuse};
use crate::logical::{AsOfJoin, DependentJoin, JoinKind, Limit, Node, Plan, SortKey};
use crate::parse::{marker_text, unsupported};

/// A comparison of a left and a right expression.
struct Across {
    sides: [Expr; 2],
    comparison: Comparison,
}

impl Across {
    fn of(term: &Expr, [left, right]: &[BTreeSet<ColumnId>; 2]) -> Option<Self> {
        let (Operator::Compare(comparison), [one, other]) = (&term.operator, &term.arguments[..]) else { return None };
        let turns = [([one, other], *comparison), ([other, one], comparison.flip())];
        let is_across = |sides: &[&Expr; 2]| reads_only(sides[0], left) && reads_only(sides[1], right);
        let (sides, comparison) = turns.into_iter().find(|(sides, _)| is_across(sides))?;
        Some(Self { sides: sides.map(Expr::clone), comparison })
    }

    fn is_inequality(&self) -> bool {
        use Comparison::*;
        matches!(self.comparison, Less | LessOrEqual | Greater | GreaterOrEqual)
    }
}

fn reads_only(expr: &Expr, side: &BTreeSet<ColumnId>) -> bool {
    expr.columns().next().is_some() && expr.columns().all(|id| side.contains(&id)) && !expr.is_volatile()
}

/// The columns that `ON (a, b)` names on both sides.
fn named_keys(left: &Scope, right: &Scope, constraint: &JoinConstraint) -> Result<Vec<(usize, usize)>> {
    let JoinConstraint::On(syntax) = constraint else { return shared_columns(left, right, constraint) };
    let name = |syntax| if let ast::Expr::Identifier(name) = without_parentheses(syntax) { Some(name) } else { None };
    let names = Option::<Vec<_>>::from_iter(row_of(syntax).into_iter().map(name)).unwrap_or_default();
    let pair = |written: &ast::Ident| {
        // After an earlier join, the left side has the name twice, and its first table is meant.
        let name = Name::new(&written.value);
        let first = left.columns().iter().position(|column| column.name.key == name.key);
        let first = first.map_or_else(|| using_column(left, &name, "left"), Ok);
        Ok((first.at(written)?, using_column(right, &name, "right").at(written)?))
    };
    names.into_iter().map(pair).collect()
}

impl<'a> Binder<'a> {
    /// The parser restates the kind of the join and its tolerance as `details`.
    pub(super) fn as_of_join(
        &mut self,
        left: Source,
        right: Source,
        details: &'a ast::Expr,
        constraint: &'a JoinConstraint,
    ) -> Result<Source> {
        let [kind, tolerance] = row_of(details)[..] else { return Err(unsupported("MATCH_CONDITION")) };
        let (kind, tolerance) = (marker_text(kind), marker_text(tolerance).is_none().then_some(tolerance));
        let clause = if kind == Some("LT") { "LT JOIN" } else { "ASOF JOIN" };
        let designated = [&left, &right].map(|side| self.time_for(clause, &side.plan, &side.scope, &[]));
        let (scope, terms) = self.as_of_terms(left.scope, right.scope, constraint)?;

        let ids = [&left.plan, &right.plan].map(|plan| inserted(plan.columns().iter().map(|column| column.id)));
        let (mut keys, mut times, mut of_right, mut others) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for term in terms {
            match Across::of(&term, &ids) {
                Some(Across { sides, comparison: Comparison::Equal }) => keys.push(self.as_one_type(sides)?),
                Some(across) if across.is_inequality() => times.push(across),
                _ if reads_only(&term, &ids[1]) => of_right.push(term),
                _ => others.push(term),
            }
        }
        let outer = kind == Some("LEFT") || (times.is_empty() && kind != Some("INNER"));
        let Across { sides, comparison } = match times.pop() {
            None => {
                let [left, right] = designated;
                let comparison = if kind == Some("LT") { Comparison::Greater } else { Comparison::GreaterOrEqual };
                Across { sides: [left?, right?], comparison }
            }
            Some(only) if times.is_empty() && kind != Some("LT") => only,
            Some(_) => bail!(InvalidQuery, "{clause} can compare only one pair of times. Test others in WHERE"),
        };
        self.progress.joined_times.extend(sides[0].as_column());
        let times = self.as_one_type(sides)?;
        let tolerance = tolerance.map(|syntax| self.tolerance(syntax, &times[0].data_type).at(syntax)).transpose()?;
        let looks_ahead = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
        let strict = matches!(comparison, Comparison::Less | Comparison::Greater);

        let compared = Vec::from_iter(keys.iter().chain([&times]).map(|[_, right]| right));
        let right = self.without_nulls(right.plan, &compared).then(Node::Filter(of_right));
        let plan = if others.is_empty() && fits_one_word(&times[0].data_type) {
            let join = AsOfJoin { keys, times, looks_ahead, strict, tolerance, outer };
            Plan::new(Node::AsOfJoin(Box::new(join)), vec![left.plan, right])
        } else {
            refuse(&[(tolerance.is_some(), "TOLERANCE beside a condition that is no equality")])?;
            others.extend(keys.into_iter().map(|[left, right]| Expr::compare(left, Comparison::Equal, right)));
            others.push(Expr::compare(times[0].clone(), comparison, times[1].clone()));
            let nearest = self.nearest_row(right, others, times[1].clone(), looks_ahead)?;
            let lateral = DependentJoin::Lateral { outer, condition: Vec::new() };
            Plan::new(Node::DependentJoin(lateral), vec![left.plan, nearest])
        };
        check_height(&plan)?;
        Ok(Source { plan, scope })
    }

    /// The columns of the join, and the terms of its condition.
    fn as_of_terms(&mut self, left: Scope, right: Scope, constraint: &'a JoinConstraint) -> Result<(Scope, Vec<Expr>)> {
        let width = left.columns().len();
        let pairs = named_keys(&left, &right, constraint)?.into_iter().map(|(left, right)| (left, width + right));
        let (pairs, is_using) = (Vec::from_iter(pairs), matches!(constraint, JoinConstraint::Using(_)));
        self.enter(left.followed_by(right), Clause::Plain("a join's condition"));
        let mut terms = match constraint {
            JoinConstraint::On(syntax) if pairs.is_empty() => conjuncts(self.condition(syntax)?),
            _ => Vec::new(),
        };
        let frame = self.leave();
        refuse(&[(!frame.pending.is_empty(), "A subquery in the condition of an ASOF JOIN")])?;
        let mut columns = frame.scope.into_columns();
        for (index, &(left, right)) in pairs.iter().enumerate() {
            let is_time = is_using && index + 1 == pairs.len();
            let comparison = if is_time { Comparison::GreaterOrEqual } else { Comparison::Equal };
            terms.push(self.compare(columns[left].expr.clone(), comparison, columns[right].expr.clone())?);
        }
        if is_using {
            self.merge_columns(&mut columns, pairs, JoinKind::Left)?;
        } else {
            pairs.iter().for_each(|&(_, right)| columns[right].visibility = Visibility::Shadowed);
        }
        Ok((Scope::new(columns), terms))
    }

    fn as_one_type(&self, [left, right]: [Expr; 2]) -> Result<[Expr; 2]> {
        let data_type = common_type([&left, &right].into_iter(), "The sides of the join")?;
        Ok([self.cast(left, &data_type)?, self.cast(right, &data_type)?])
    }

    fn tolerance(&mut self, syntax: &'a ast::Expr, time_type: &DataType) -> Result<i64> {
        let written = self.constant(syntax, "TOLERANCE")?;
        let Some(Value::Text(text)) = written.as_literal() else { return Err(unsupported("A parameter in TOLERANCE")) };
        if !super::time::is_time(time_type) {
            bail!(TypeMismatch, "TOLERANCE is a length of time, but the join compares values of type {time_type}");
        }
        let ticks = Stride::parse(text)?.ticks(time_type);
        ticks.ok_or_else(|| error!(InvalidArgument, "TOLERANCE cannot be in months or years. Give it in days or weeks"))
    }

    /// For any condition and any type: the subquery that finds the match of one left row.
    fn nearest_row(&mut self, right: Plan, conditions: Vec<Expr>, time: Expr, looks_ahead: bool) -> Result<Plan> {
        let (numbered, number) = self.number_rows(right, Vec::new())?;
        let order = vec![
            SortKey { descending: !looks_ahead, ..ascending(time) },
            SortKey { descending: true, ..ascending(number) },
        ];
        let one = Limit { count: Some(Expr::literal(Value::Integer(1), DataType::BigInt)), offset: None };
        Ok(numbered.then(Node::Filter(conditions)).then(Node::Sort(order)).then(Node::Limit(one)))
    }
}
