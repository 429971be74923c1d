//! The stack of queries being bound, and the lookup of a column's name in it.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{Error, Position, Result, bail, error};
use sqlparser::ast::Ident;

use super::Binder;
use super::location::{Locate, Located};
use super::scope::{Name, Scope};
use super::subquery::Pending;
use crate::logical::{AggregateCall, Window};

/// The part of a query that is being bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clause {
    Select,
    /// An alias there hides a column that is not a key.
    Having,
    OrderBy,
    /// A place where no aggregate can be, by its name in messages.
    Plain(&'static str),
}

pub struct Frame {
    pub scope: Scope,
    pub clause: Clause,
    /// The named items of the select list so far.
    pub aliases: Vec<(Name, Expr)>,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<(ColumnId, AggregateCall)>,
    /// Whether equal calls stay apart, because each has its own fill.
    pub repeats_aggregates: bool,
    /// Grouping sets, as positions among the keys. Empty for a plain GROUP BY.
    pub sets: Vec<Vec<usize>>,
    /// The calls of `GROUPING()`.
    pub groupings: Vec<(ColumnId, Vec<Expr>)>,
    pub windows: Vec<Window>,
    pub pending: Vec<Pending>,
}

/// One use of a column.
pub struct Read {
    /// The frame that has the column.
    pub level: usize,
    pub column: ColumnId,
    /// Set for a use that is a mistake if the query has groups and the column is no key.
    pub after_grouping: Option<Position>,
}

impl Frame {
    pub fn has_aggregate(&self, expr: &Expr) -> bool {
        expr.columns().any(|column| {
            self.aggregates.binary_search_by_key(&column, |(id, _)| *id).is_ok()
                || self.groupings.iter().any(|(id, _)| *id == column)
        })
    }

    /// Refuses an item of the select list where its aggregates cannot be.
    pub fn check_reuse(&self, name: &str, expr: &Expr) -> Result<()> {
        match self.clause {
            Clause::Plain(place) if self.has_aggregate(expr) => {
                bail!(InvalidQuery, "\"{name}\" is computed from an aggregate, so it cannot be used in {place}")
            }
            _ if self.has_window(expr) => self.check_window_allowed(&format!("\"{name}\", from a window function,")),
            _ => Ok(()),
        }
    }

    pub fn find(&self, table: Option<&Name>, name: &Name) -> Result<Option<&Expr>> {
        let alias = || self.aliases.iter().rfind(|(alias, _)| table.is_none() && alias.key == name.key);
        let column = self.scope.find(table, name).map(|found| found.map(|found| &self.scope.columns()[found].expr));
        let may_be_hidden = match column {
            Ok(None) => true,
            Ok(Some(column)) => self.clause == Clause::Having && !self.keys.contains(column),
            Err(_) => matches!(self.clause, Clause::Having | Clause::OrderBy),
        };
        match may_be_hidden.then(alias).flatten() {
            Some((_, expr)) => self.check_reuse(&name.text, expr).map(|()| Some(expr)),
            None => column,
        }
    }
}

impl Binder<'_> {
    pub(super) fn enter(&mut self, scope: Scope, clause: Clause) {
        let (aliases, keys, aggregates, repeats_aggregates, sets, groupings, windows, pending) = Default::default();
        self.frames.push(Frame {
            scope,
            clause,
            aliases,
            keys,
            aggregates,
            repeats_aggregates,
            sets,
            groupings,
            windows,
            pending,
        });
    }

    pub(super) fn leave(&mut self) -> Frame {
        self.frames.pop().expect("a frame was entered")
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("expressions are bound in a frame")
    }

    /// The innermost of the first `levels` frames whose columns were read since there were `mark` reads.
    pub(super) fn innermost_read(&self, mark: usize, levels: usize) -> Option<usize> {
        self.reads[mark..].iter().map(|read| read.level).filter(|level| *level < levels).max()
    }

    pub(super) fn note_read(&mut self, level: usize, expr: &Expr, position: Option<Position>) {
        let after_grouping = position.filter(|_| !matches!(self.frames[level].clause, Clause::Plain(_)));
        self.reads.extend(expr.columns().map(|column| Read { level, column, after_grouping }));
    }

    pub(super) fn column(&mut self, table: Option<&Ident>, column: &Ident) -> Result<Expr> {
        let (table_name, name) = (table.map(|table| Name::new(&table.value)), Name::new(&column.value));
        if table.is_none()
            && let Some(argument) = self.macro_argument(&name)?
        {
            return Ok(argument);
        }
        for level in (0..self.frames.len()).rev() {
            if let Some(expr) = self.frames[level].find(table_name.as_ref(), &name)?.cloned() {
                self.note_read(level, &expr, table.unwrap_or(column).start());
                return if expr.arguments.is_empty() { Ok(expr) } else { self.copy(&expr) };
            }
        }
        match &table_name {
            Some(table) if self.frames.iter().all(|frame| frame.scope.star(Some(table)).next().is_none()) => {
                Err(self.unknown_qualifier(&table.text))
            }
            _ => Err(self.unknown_column(table_name.as_ref(), column)).at(column),
        }
    }

    pub(super) fn unknown_qualifier(&self, table: &str) -> Error {
        let columns = self.frames.iter().rev().flat_map(|frame| frame.scope.columns());
        let mut tables: Vec<_> = columns.map(|column| column.table.text.as_str()).collect();
        tables.dedup();
        let hint = if self.catalog.contains(table) { ". Add it, or use its alias if it has one" } else { "" };
        error!(UnknownTable, "Table \"{table}\" is not in the FROM clause{hint}").suggest(table, tables)
    }

    fn unknown_column(&self, table: Option<&Name>, column: &Ident) -> Error {
        let name = &column.value;
        let error = match table {
            Some(table) => error!(UnknownColumn, "Table \"{}\" has no column \"{name}\"", table.text),
            None if column.quote_style == Some('"') => {
                error!(UnknownColumn, "Column \"{name}\" does not exist (text is written in single quotes)")
            }
            None => error!(UnknownColumn, "Column \"{name}\" does not exist"),
        };
        let in_sight = self.frames.iter().rev().flat_map(|frame| {
            let aliases = frame.aliases.iter().map(|(alias, _)| alias).filter(|_| table.is_none());
            frame.scope.star(table).map(|column| &column.name).chain(aliases)
        });
        error.suggest(name, in_sight.map(|name| name.text.as_str()))
    }
}
