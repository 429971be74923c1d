//! Picks the inequalities by which a join without keys finds its pairs. They stay among its conditions.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_compute::join::{RangeCondition, RangeIndex};
use basalt_compute::sort::fits_one_word;
use basalt_plan::logical::Join;
use basalt_types::{Result, TaskContext};

use super::key_column;
use super::table::JoinTable;

#[derive(Default)]
pub(super) struct Inequalities<'a> {
    /// One for each condition.
    pub left: Vec<&'a Expr>,
    /// The column that is sorted by, and perhaps a second one.
    pub right: Vec<&'a Expr>,
    conditions: Vec<RangeCondition>,
}

/// An index, and the columns of a left batch that are looked up in it.
#[derive(Clone)]
pub(super) struct Ranges {
    pub index: Arc<RangeIndex>,
    pub bounds: Vec<usize>,
}

impl<'a> Inequalities<'a> {
    /// `right` are the columns of the right input.
    pub fn of(join: &'a Join, right: &[ColumnId]) -> Self {
        let found = Vec::from_iter(join.residual.iter().filter_map(|condition| across(condition, right)));
        let uses = |expr: &Expr| found.iter().filter(|(own, ..)| *own == expr).count();
        let first = found.iter().rev().map(|(own, ..)| *own).max_by_key(|own| uses(own));
        let mut chosen = Self { right: Vec::from_iter(first.filter(|_| join.keys.is_empty())), ..Self::default() };
        for &(own, comparison, other) in &found {
            let on_second = Some(own) != first;
            if chosen.right.is_empty() || (on_second && chosen.right.len() == 2) {
                continue;
            }
            chosen.right.extend(on_second.then_some(own));
            chosen.left.push(other);
            let comparison = match comparison {
                _ if fits_one_word(&own.data_type) && fits_one_word(&other.data_type) => comparison,
                Comparison::Less | Comparison::LessOrEqual => Comparison::LessOrEqual,
                _ => Comparison::GreaterOrEqual,
            };
            chosen.conditions.push(RangeCondition { comparison, on_second });
        }
        chosen
    }

    /// The two lists say where the expressions are among the table's columns and those of a left batch.
    pub async fn index(
        self,
        context: &TaskContext,
        table: &JoinTable,
        columns: &[usize],
        bounds: Vec<usize>,
    ) -> Result<Option<Ranges>> {
        if columns.is_empty() || table.len < 2 {
            return Ok(None);
        }
        let columns = Vec::from_iter(columns.iter().map(|&column| key_column(&table.rows, column, table.len)));
        let index =
            RangeIndex::build(context, (&columns[0], &self.right[0].data_type), columns.get(1), self.conditions);
        Ok(Some(Ranges { index: Arc::new(index.await?), bounds }))
    }
}

/// The condition as: what reads only the `right` columns, an ordering, and what reads only others.
fn across<'a>(condition: &'a Expr, right: &[ColumnId]) -> Option<(&'a Expr, Comparison, &'a Expr)> {
    use Comparison::*;
    let (Operator::Compare(comparison @ (Less | LessOrEqual | Greater | GreaterOrEqual)), [one, other]) =
        (&condition.operator, &condition.arguments[..])
    else {
        return None;
    };
    let reads =
        |expr: &Expr, side| expr.columns().next().is_some() && expr.columns().all(|id| right.contains(&id) == side);
    let turns = [(one, *comparison, other), (other, comparison.flip(), one)];
    turns.into_iter().find(|(own, _, other)| reads(own, true) && reads(other, false) && !condition.is_volatile())
}
