//! Joins: their kinds, their conditions, and the columns that USING merges.

use std::collections::BTreeSet;
use std::rc::Rc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_types::{Arrange, DataType, Result, bail, error};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::expr::{conjuncts, connect, not_if};
use super::frame::Clause;
use super::from::Source;
use super::location::{Locate, Located};
use super::query::no_from;
use super::scope::{Name, Scope, ScopeColumn, Visibility};
use super::subquery::Pending;
use super::unnest::{only_unnests, unnest_beside};
use super::{Binder, check_height, refuse};
use crate::logical::{DependentJoin, Join, JoinKind, Node, Plan};
use crate::parse::unsupported;

/// A join whose condition is bound.
struct Sides {
    kind: JoinKind,
    left: Plan,
    right: Plan,
    condition: Option<Expr>,
    /// Whether the right side reads the left one.
    is_lateral: bool,
}

impl Sides {
    /// Columns are found by id, so the order of the sides does not show in the result.
    fn swapped(self, kind: JoinKind) -> Self {
        Self { kind, left: self.right, right: self.left, ..self }
    }
}

fn kind_of(operator: &JoinOperator) -> Result<(JoinKind, &JoinConstraint)> {
    use JoinOperator::*;
    let (kind, constraint) = match operator {
        CrossJoin(JoinConstraint::None) | CrossApply => return Ok((JoinKind::Inner, &JoinConstraint::None)),
        OuterApply => return Ok((JoinKind::Left, &JoinConstraint::None)),
        Join(constraint) | Inner(constraint) | CrossJoin(constraint) => (JoinKind::Inner, constraint),
        Left(constraint) | LeftOuter(constraint) => (JoinKind::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (JoinKind::Right, constraint),
        FullOuter(constraint) => (JoinKind::Full, constraint),
        Semi(constraint) | LeftSemi(constraint) => (JoinKind::Semi, constraint),
        Anti(constraint) | LeftAnti(constraint) => (JoinKind::Anti, constraint),
        RightSemi(constraint) => (JoinKind::RightSemi, constraint),
        RightAnti(constraint) => (JoinKind::RightAnti, constraint),
        AsOf { .. } => bail!(Internal, "An ASOF JOIN was taken for another"),
        StraightJoin(_) => return Err(unsupported("STRAIGHT_JOIN")),
        ArrayJoin | LeftArrayJoin | InnerArrayJoin => return Err(unsupported("ARRAY JOIN")),
    };
    if matches!(constraint, JoinConstraint::None) {
        bail!(Syntax, "Syntax error: this JOIN needs ON or USING. To pair all rows, write CROSS JOIN");
    }
    Ok((kind, constraint))
}

/// The positions on each side of the columns that USING names or NATURAL finds.
pub fn shared_columns(left: &Scope, right: &Scope, constraint: &JoinConstraint) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    match constraint {
        JoinConstraint::Using(names) => {
            for written in names {
                let Some(name) = written.0[0].as_ident().filter(|_| written.0.len() == 1) else {
                    return Err(error!(Syntax, "Syntax error: USING takes names without a table")).at(written);
                };
                let name = Name::new(&name.value);
                let pair =
                    (using_column(left, &name, "left").at(written)?, using_column(right, &name, "right").at(written)?);
                if !pairs.contains(&pair) {
                    pairs.push(pair);
                }
            }
        }
        JoinConstraint::Natural => {
            for ScopeColumn { name, .. } in left.star(None) {
                if let Some(found) = right.find(None, name)? {
                    pairs.push((using_column(left, name, "left")?, found));
                }
            }
            if pairs.is_empty() {
                bail!(InvalidQuery, "The sides of this NATURAL JOIN have no column name in common. Join them with ON");
            }
        }
        JoinConstraint::UsingAlias(..) => return Err(unsupported("An alias after USING")),
        JoinConstraint::On(_) | JoinConstraint::None => {}
    }
    Ok(pairs)
}

pub fn using_column(scope: &Scope, name: &Name, side: &str) -> Result<usize> {
    scope.find(None, name)?.ok_or_else(|| {
        error!(UnknownColumn, "The {side} side of the join has no column \"{}\"", name.text)
            .suggest(&name.text, scope.star(None).map(|column| column.name.text.as_str()))
    })
}

fn reads_from(plan: &Plan, read: &BTreeSet<ColumnId>) -> bool {
    plan.columns().iter().any(|column| read.contains(&column.id))
}

impl<'a> Binder<'a> {
    pub(super) fn from(&mut self, list: &'a [ast::TableWithJoins]) -> Result<Source> {
        let Some((first, rest)) = list.split_first() else {
            return Ok(Source { plan: no_from(), scope: Scope::default() });
        };
        let source = self.joined_tables(first)?;
        self.beside(source, rest)
    }

    /// Pairs each row of `source` with each row of `list`, as commas in FROM do.
    pub(super) fn beside(&mut self, mut source: Source, list: &'a [ast::TableWithJoins]) -> Result<Source> {
        for tables in list {
            let right = &mut |binder: &mut Self| binder.joined_tables(tables);
            source = self.join(source, JoinKind::Inner, &JoinConstraint::None, right).at(&tables.relation)?;
        }
        Ok(source)
    }

    pub(super) fn joined_tables(
        &mut self,
        ast::TableWithJoins { relation, joins }: &'a ast::TableWithJoins,
    ) -> Result<Source> {
        let mut source = self.table_factor(relation).at(relation)?;
        for ast::Join { relation, global, join_operator } in joins {
            let at: &dyn Located = relation;
            refuse(&[(*global, "GLOBAL JOIN")]).at(at)?;
            if let JoinOperator::AsOf { match_condition, constraint } = join_operator {
                let right = self.table_factor(relation).at(at)?;
                source = self.as_of_join(source, right, match_condition, constraint).at(at)?;
                continue;
            }
            let (kind, constraint) = kind_of(join_operator).at(at)?;
            source = self.join(source, kind, constraint, &mut |binder| binder.table_factor(relation)).at(at)?;
        }
        Ok(source)
    }

    fn join(
        &mut self,
        left: Source,
        kind: JoinKind,
        constraint: &'a JoinConstraint,
        right: &mut dyn FnMut(&mut Self) -> Result<Source>,
    ) -> Result<Source> {
        let (reads, level) = (self.reads.len(), self.frames.len());
        self.enter(left.scope, Clause::Plain("FROM"));
        let right = right(self)?;
        let is_lateral = self.innermost_read(reads, level + 1) == Some(level);
        let left = Source { plan: left.plan, scope: self.leave().scope };
        self.join_sources(left, right, kind, constraint, is_lateral)
    }

    fn join_sources(
        &mut self,
        left: Source,
        right: Source,
        kind: JoinKind,
        constraint: &'a JoinConstraint,
        is_lateral: bool,
    ) -> Result<Source> {
        let pairs = shared_columns(&left.scope, &right.scope, constraint)?;
        let left_width = left.scope.columns().len();
        let pairs: Vec<_> = pairs.into_iter().map(|(left, right)| (left, left_width + right)).collect();
        self.enter(left.scope.followed_by(right.scope), Clause::Plain("a join's condition"));
        let written = if let JoinConstraint::On(syntax) = constraint { Some(self.condition(syntax)?) } else { None };
        let mut frame = self.leave();
        let mut columns = std::mem::take(&mut frame.scope).into_columns();
        let equal = |&(left, right): &(usize, usize)| {
            self.compare(columns[left].expr.clone(), Comparison::Equal, columns[right].expr.clone())
        };
        let equalities = pairs.iter().map(equal).collect::<Result<Vec<_>>>()?;
        let condition = written.or_else(|| (!pairs.is_empty()).then(|| connect(Operator::And, equalities)));
        match kind {
            JoinKind::Semi | JoinKind::Anti => columns.truncate(left_width),
            JoinKind::RightSemi | JoinKind::RightAnti => drop(columns.drain(..left_width)),
            _ => self.merge_columns(&mut columns, pairs, kind)?,
        }
        let mut sides = Sides { kind, left: left.plan, right: right.plan, condition, is_lateral };
        let plan = if frame.pending.is_empty() {
            self.join_plan(sides)?
        } else if kind == JoinKind::Inner {
            let condition = sides.condition.take();
            let pairs = self.join_plan(sides)?;
            self.filter(pairs, condition, &mut frame)?
        } else {
            let sides = self.attach_to_a_side(sides, &mut frame.pending)?;
            self.join_plan(sides)?
        };
        check_height(&plan)?;
        Ok(Source { plan, scope: Scope::new(columns) })
    }

    /// Each pair becomes one column, in the place of the left one, with the value of a side that is never padded.
    pub(super) fn merge_columns(
        &self,
        columns: &mut Vec<ScopeColumn>,
        mut pairs: Vec<(usize, usize)>,
        kind: JoinKind,
    ) -> Result<()> {
        pairs.arrange();
        let mut merged = Vec::new();
        for (left, right) in pairs {
            columns[right].visibility = Visibility::Qualified;
            let expr = match kind {
                JoinKind::Right => columns[right].expr.clone(),
                JoinKind::Full => self.coalesce(vec![columns[left].expr.clone(), columns[right].expr.clone()])?,
                _ => continue,
            };
            merged.push((left, ScopeColumn { table: Rc::default(), expr, ..columns[left].clone() }));
            columns[left].visibility = Visibility::Qualified;
        }
        merged.into_iter().rev().for_each(|(position, column)| columns.insert(position, column));
        Ok(())
    }

    /// The subqueries of an ON condition must run before the join, on the side that they read. If they read both,
    /// the side that is not kept is evaluated for each row of the other.
    fn attach_to_a_side(&mut self, mut sides: Sides, pending: &mut Vec<Pending>) -> Result<Sides> {
        let mut read = BTreeSet::new();
        pending.iter_mut().for_each(|subquery| subquery.add_reads(&mut read));
        if !sides.is_lateral {
            sides = match sides.kind {
                JoinKind::Right => sides.swapped(JoinKind::Left),
                JoinKind::RightSemi => sides.swapped(JoinKind::Semi),
                JoinKind::RightAnti => sides.swapped(JoinKind::Anti),
                _ => sides,
            };
        }
        let (reads_left, reads_right) = (reads_from(&sides.left, &read), reads_from(&sides.right, &read));
        let both = reads_left && reads_right;
        refuse(&[(both && sides.kind == JoinKind::Full, "In a FULL JOIN, a subquery that reads both sides")])?;
        let condition = Vec::from_iter(&sides.condition);
        if reads_right {
            sides.right = self.attach(sides.right, pending, &condition)?;
        } else {
            sides.left = self.attach(sides.left, pending, &condition)?;
        }
        sides.is_lateral |= both;
        Ok(sides)
    }

    fn join_plan(&mut self, Sides { kind, left, right, condition, is_lateral }: Sides) -> Result<Plan> {
        let condition = condition.map_or_else(Vec::new, conjuncts);
        let node = match kind {
            _ if !is_lateral => Node::Join(Join { kind, keys: Vec::new(), residual: condition }),
            _ if only_unnests(&right, kind, &condition) => return Ok(unnest_beside(left, right, kind, condition)),
            JoinKind::Inner | JoinKind::Left => {
                Node::DependentJoin(DependentJoin::Lateral { outer: kind == JoinKind::Left, condition })
            }
            JoinKind::Semi | JoinKind::Anti => {
                let mark = self.new_column("exists", DataType::Boolean)?;
                let inputs = vec![left, right.then(Node::Filter(condition))];
                let marked = Plan::new(Node::DependentJoin(DependentJoin::Exists(mark.id)), inputs);
                return Ok(marked.then(Node::Filter(vec![not_if(kind == JoinKind::Anti, mark.to_expr())])));
            }
            _ => bail!(InvalidQuery, "The right side of a RIGHT or FULL JOIN cannot read the columns of the left side"),
        };
        Ok(Plan::new(node, vec![left, right]))
    }
}
