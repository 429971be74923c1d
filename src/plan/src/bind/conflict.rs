//! What an INSERT does with a row whose key is taken.

use basalt_compute::expr::Expr;
use basalt_storage::Table;
use basalt_types::{Result, bail, error};
use sqlparser::ast::{self, ConflictTarget, OnConflictAction, OnInsert, SqliteOnConflict};

use super::insert::Targets;
use super::location::Locate;
use super::rules::all_columns;
use super::scope::{Scope, ScopeColumn, Visibility, unqualified};
use super::{Binder, Conflict, Resolution, RowExprs};
use crate::parse::unsupported;

/// The name of the row that could not be inserted.
pub const EXCLUDED: &str = "excluded";

/// What is set in the row that has the key.
enum Assignments<'a, 'g> {
    Written(&'a [ast::Assignment], Option<&'a ast::Expr>),
    /// These columns get the new row's values.
    Given(&'g [usize]),
}

fn watched_indexes(table: &Table, target: Option<&ConflictTarget>) -> Result<Vec<usize>> {
    let indexes = &table.schema.indexes;
    let mut unique = (0..indexes.len()).filter(|&index| indexes[index].is_unique());
    let (found, at): (_, &dyn super::location::Located) = match target {
        None => return Ok(unique.collect()),
        Some(ConflictTarget::Columns { predicate: Some(_), .. }) => return Err(unsupported("ON CONFLICT (…) WHERE")),
        Some(ConflictTarget::Columns { columns, predicate: None }) => {
            let mut targets = Targets::new(table);
            columns.iter().try_for_each(|column| targets.add(&column.value).map(drop).at(column))?;
            let is_key =
                |key: &[usize]| key.len() == columns.len() && key.iter().all(|at| targets.positions.contains(at));
            (unique.find(|&index| is_key(&indexes[index].columns)), &columns[0])
        }
        Some(ConflictTarget::OnConstraint(name)) => {
            let named = table.schema.index_named(&unqualified(name)?.value);
            (unique.find(|&index| Some(index) == named), name)
        }
    };
    let missing =
        || error!(InvalidQuery, "ON CONFLICT must name a primary key or a unique constraint of \"{}\"", table.name);
    Ok(vec![found.ok_or_else(missing).at(at)?])
}

impl<'a> Binder<'a> {
    /// `given` are the columns that the statement has values for.
    pub(super) fn conflict(
        &mut self,
        table: &Table,
        insert: &'a ast::Insert,
        given: &[usize],
    ) -> Result<Option<Conflict>> {
        let (target, resolution) = match (insert.or, &insert.on) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => bail!(InvalidQuery, "An INSERT cannot have both OR and ON CONFLICT"),
            (Some(SqliteOnConflict::Ignore), _) => (None, Resolution::Ignore),
            (Some(SqliteOnConflict::Replace), _) if insert.replace_into => (None, Resolution::Replace),
            (Some(SqliteOnConflict::Replace), _) => (None, self.update_instead(table, Assignments::Given(given))?),
            (Some(other), _) => return Err(unsupported(&format!("INSERT {other}"))),
            (_, Some(OnInsert::DuplicateKeyUpdate(list))) => {
                (None, self.update_instead(table, Assignments::Written(list, None))?)
            }
            (_, Some(OnInsert::OnConflict(ast::OnConflict { conflict_target, action }))) => match action {
                OnConflictAction::DoNothing => (conflict_target.as_ref(), Resolution::Ignore),
                OnConflictAction::DoUpdate(ast::DoUpdate { assignments, selection }) => {
                    let assignments = Assignments::Written(assignments, selection.as_ref());
                    (conflict_target.as_ref(), self.update_instead(table, assignments)?)
                }
            },
            (_, Some(_)) => return Err(unsupported("This form of ON")),
        };
        let indexes = watched_indexes(table, target)?;
        if indexes.is_empty() && matches!(resolution, Resolution::Update { .. }) {
            bail!(
                InvalidQuery,
                "Table \"{}\" has no primary key or unique constraint to find rows by. Add one",
                table.name
            );
        }
        Ok(Some(Conflict { indexes, resolution }))
    }

    fn update_instead(&mut self, table: &Table, assignments: Assignments<'a, '_>) -> Result<Resolution> {
        let all = all_columns(&table.columns);
        let (mut inputs, old) = self.row_scope((&basalt_storage::split_name(&table.name).1, &table.columns), &all)?;
        let (excluded, new) = self.row_scope((EXCLUDED, &table.columns), &all)?;
        let qualified = |column| ScopeColumn { visibility: Visibility::Qualified, ..column };
        let scope = old.followed_by(Scope::new(new.into_columns().into_iter().map(qualified).collect()));
        let (columns, values, condition): (_, Vec<Expr>, _) = match assignments {
            Assignments::Given(given) => {
                // With one key, its columns are equal already.
                let mut keys = table.schema.indexes.iter().filter(|index| index.is_unique());
                let only_key = keys.next().filter(|_| keys.next().is_none());
                let columns =
                    given.iter().copied().filter(|&column| !only_key.is_some_and(|key| key.has_any(&[column])));
                (columns.clone().collect(), columns.map(|column| excluded[column].0.to_expr()).collect(), None)
            }
            Assignments::Written(list, condition) => self.within(scope, "an upsert's SET or WHERE", |binder| {
                let (columns, values) = binder.assignments(table, list)?;
                Ok((columns, values, condition.map(|syntax| binder.condition(syntax)).transpose()?))
            })?,
        };
        inputs.extend(excluded.into_iter().map(|(column, position)| (column, table.columns.len() + position)));
        let condition = condition.map(|condition| RowExprs::new(inputs.clone(), vec![condition]));
        Ok(Resolution::Update { columns, values: RowExprs::new(inputs, values), condition })
    }
}
