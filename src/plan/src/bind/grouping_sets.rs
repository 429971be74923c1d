//! GROUP BY: its keys, the sets of them that ROLLUP, CUBE and GROUPING SETS stand for, and `GROUPING()`.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{DataType, Result, bail};
use sqlparser::ast::{self, GroupByWithModifier};

use super::comparison::row_of;
use super::frame::{Clause, Frame};
use super::function::WrittenCall;
use super::location::Locate;
use super::ordering::item_at_position;
use super::select_list::Item;
use super::{Binder, refuse};
use crate::parse::unsupported;

const MOST_SETS: usize = 4096;

/// Sets of positions among the frame's keys.
type Sets = Vec<Vec<usize>>;

fn check_count(sets: usize) -> Result<()> {
    if sets > MOST_SETS {
        bail!(LimitExceeded, "GROUP BY can have at most {MOST_SETS} grouping sets, as a CUBE of 12 keys has");
    }
    Ok(())
}

/// Each set of one list joined with each of the other.
fn product(left: Sets, right: Sets) -> Result<Sets> {
    check_count(left.len() * right.len())?;
    Ok(left.iter().flat_map(|left| right.iter().map(move |right| [&left[..], right].concat())).collect())
}

fn rollup(parts: Sets) -> Result<Sets> {
    check_count(parts.len() + 1)?;
    Ok((0..=parts.len()).rev().map(|len| parts[..len].concat()).collect())
}

fn cube(parts: Sets) -> Result<Sets> {
    parts.into_iter().try_fold(vec![Vec::new()], |sets, part| product(sets, vec![part, Vec::new()]))
}

impl<'a> Binder<'a> {
    /// Sets the frame's keys, and its sets unless there is just one.
    pub(super) fn group_by_list(
        &mut self,
        written: &'a [ast::Expr],
        modifiers: &[GroupByWithModifier],
        items: &[Item],
    ) -> Result<()> {
        let mut elements = Vec::new();
        for syntax in written {
            elements.push(self.element(syntax, items).at(syntax)?);
        }
        let is_plain = elements.iter().all(|sets| sets.len() == 1);
        let sets = match modifiers {
            [] if is_plain => return Ok(()),
            [] => elements.into_iter().try_fold(vec![Vec::new()], product)?,
            [GroupByWithModifier::Rollup] if is_plain => rollup(elements.concat())?,
            [GroupByWithModifier::Cube] if is_plain => cube(elements.concat())?,
            _ => return Err(unsupported("This modifier after GROUP BY")),
        };
        self.frame().sets = sets;
        Ok(())
    }

    fn element(&mut self, syntax: &'a ast::Expr, items: &[Item]) -> Result<Sets> {
        match syntax {
            ast::Expr::Rollup(parts) => rollup(self.parts(parts, items)?),
            ast::Expr::Cube(parts) => cube(self.parts(parts, items)?),
            ast::Expr::GroupingSets(lists) => {
                let mut sets = Vec::new();
                for list in lists {
                    let mut own = vec![Vec::new()];
                    for syntax in list {
                        own = product(own, self.element(syntax, items)?)?;
                    }
                    sets.append(&mut own);
                    check_count(sets.len())?;
                }
                Ok(sets)
            }
            // Inside GROUPING SETS, these are read as calls.
            ast::Expr::Function(function) if matches!(&*WrittenCall::new(function)?.name, "rollup" | "cube") => {
                let call = WrittenCall::new(function)?;
                let parts = call.arguments.iter().map(|part| self.keys(row_of(part), items));
                let parts = parts.collect::<Result<_>>()?;
                if call.name == "cube" { cube(parts) } else { rollup(parts) }
            }
            _ => Ok(vec![self.keys(row_of(syntax), items)?]),
        }
    }

    fn parts(&mut self, parts: &'a [Vec<ast::Expr>], items: &[Item]) -> Result<Sets> {
        parts.iter().map(|part| self.keys(part.iter().collect(), items)).collect()
    }

    fn keys(&mut self, written: Vec<&'a ast::Expr>, items: &[Item]) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for syntax in written {
            let key = match item_at_position(syntax, items.len(), "GROUP BY")? {
                Some(index) => {
                    self.frame().check_reuse(&items[index].name.text, &items[index].expr).at(syntax)?;
                    self.copy(&items[index].expr)?
                }
                None => self.expr(syntax)?,
            };
            positions.push(self.frame().add_key(key));
        }
        Ok(positions)
    }

    pub(super) fn grouping(&mut self, call: &WrittenCall<'a>) -> Result<Expr> {
        if let Clause::Plain(place) = self.frame().clause {
            bail!(InvalidQuery, "GROUPING cannot be used in {place}");
        }
        refuse(&[(!(1..64).contains(&call.arguments.len()), "GROUPING with no argument or more than 63")])?;
        let (arguments, column) = (self.exprs(&call.arguments)?, self.new_column("grouping", DataType::BigInt)?);
        self.frame().groupings.push((column.id, arguments));
        Ok(column.to_expr())
    }
}

impl Frame {
    /// Gives the key's position.
    pub fn add_key(&mut self, key: Expr) -> usize {
        self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    /// Each call of `GROUPING()`, with the positions of its arguments among the keys.
    pub fn placed_groupings(&self) -> Result<Vec<(ColumnId, Vec<usize>)>> {
        let place = |argument: &Expr| self.keys.iter().position(|key| key == argument);
        let placed =
            |(id, arguments): &(ColumnId, Vec<Expr>)| Some((*id, arguments.iter().map(place).collect::<Option<_>>()?));
        let Some(groupings) = self.groupings.iter().map(placed).collect() else {
            bail!(InvalidQuery, "The arguments of GROUPING must be keys of GROUP BY")
        };
        Ok(groupings)
    }
}
