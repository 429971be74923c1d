//! The operators that only time series need.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_types::{Error, error};

use crate::logical::{Node, Plan};

/// Gives a row for every bucket of a grid and every key. Its input has at most one for each, in order of `time`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fill {
    /// The start of the bucket.
    pub time: (ColumnId, Expr),
    /// Within a bucket, rows come in the order of these.
    pub keys: Vec<(ColumnId, Expr)>,
    pub values: Vec<((ColumnId, Expr), Filler)>,
    /// The arguments of `timestamp_floor` but for the time. Like the bounds, they read no column.
    pub grid: Vec<Expr>,
    /// Whether the grid lacks its origin, which is the time in the first row.
    pub starts_at_first_row: bool,
    /// Without a bound, the rows reach as far as the input does.
    pub from: Option<Expr>,
    pub to: Option<Expr>,
    /// Whether the rows come in reverse.
    pub descending: bool,
}

/// What a bucket without a row gets.
#[derive(Clone, Debug, PartialEq)]
pub enum Filler {
    Constant(Expr),
    /// This expression's value in the key's latest row.
    Previous(Expr),
    Linear,
}

impl Fill {
    pub fn backward_range() -> Error {
        error!(InvalidArgument, "TO timestamp must not be earlier than FROM timestamp")
    }

    pub fn outputs(&self) -> impl Iterator<Item = &(ColumnId, Expr)> {
        [&self.time].into_iter().chain(&self.keys).chain(self.values.iter().map(|(output, _)| output))
    }

    pub(crate) fn ids_mut(&mut self) -> impl Iterator<Item = &mut ColumnId> {
        let values = self.values.iter_mut().map(|(output, _)| output);
        [&mut self.time].into_iter().chain(&mut self.keys).chain(values).map(|(id, _)| id)
    }
}

impl Plan {
    /// The fill whose rows these are, one for one.
    pub fn filled(&self) -> Option<&Fill> {
        match &self.node {
            Node::Fill(fill) => Some(fill),
            Node::Project(_) => self.inputs[0].filled(),
            _ => None,
        }
    }
}

/// Pairs each left row with the one right row of equal keys whose time is nearest on one side of its own. Of right
/// rows with equal times, the last is taken. No right key or time is NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct AsOfJoin {
    /// Here and for the times, a left and a right expression of one type.
    pub keys: Vec<[Expr; 2]>,
    /// Numbers or times of at most 64 bits.
    pub times: [Expr; 2],
    /// Whether the right time is after the left one, rather than before.
    pub looks_ahead: bool,
    /// Whether equal times do not match.
    pub strict: bool,
    /// How far the times' stored values may be apart.
    pub tolerance: Option<i64>,
    /// Whether a left row without a match is given, with NULLs.
    pub outer: bool,
}
