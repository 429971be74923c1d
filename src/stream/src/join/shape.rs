//! What each kind of join gives: pairs, and rows by whether they have a match.

use basalt_plan::logical::JoinKind;
use basalt_types::{Batch, DataType, Ints, Vector};

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

pub(super) struct Shape {
    pub gives_pairs: bool,
    /// For each input: whether its rows are given while they have no match, and while they have one.
    gives_alone: [[bool; 2]; 2],
    marks: bool,
    /// For each input, the positions of the columns that the join's conditions read of each candidate.
    pub tested: [Vec<usize>; 2],
    types: [Vec<DataType>; 2],
}

/// Whether the result has rows for those of an input that match nothing.
pub(crate) fn gives_unmatched(kind: JoinKind, side: usize) -> bool {
    use JoinKind::*;
    match side {
        LEFT => matches!(kind, Left | Full | Anti | Mark(_)),
        _ => matches!(kind, Right | Full | RightAnti | RightMark(_)),
    }
}

fn gives_matched(kind: JoinKind, side: usize) -> bool {
    use JoinKind::*;
    [matches!(kind, Semi | Mark(_)), matches!(kind, RightSemi | RightMark(_))][side]
}

/// Whether the result depends on which rows of an input have a match.
pub(crate) fn counts_matches(kind: JoinKind, side: usize) -> bool {
    gives_unmatched(kind, side) || gives_matched(kind, side)
}

impl Shape {
    pub fn new(kind: JoinKind, types: [Vec<DataType>; 2], tested: [Vec<usize>; 2]) -> Self {
        use JoinKind::*;
        Self {
            gives_pairs: matches!(kind, Inner | Left | Right | Full),
            gives_alone: [LEFT, RIGHT].map(|side| [gives_unmatched(kind, side), gives_matched(kind, side)]),
            marks: matches!(kind, Mark(_) | RightMark(_)),
            tested,
            types,
        }
    }

    pub fn gives(&self, side: usize, is_matched: bool) -> bool {
        self.gives_alone[side][usize::from(is_matched)]
    }

    pub fn counts_matches(&self, side: usize) -> bool {
        self.gives_alone[side].contains(&true)
    }

    /// The result's rows for those of one input, without their partners.
    pub fn alone(&self, side: usize, mut rows: Batch, is_matched: bool) -> Batch {
        let len = rows.len();
        if self.marks {
            rows.push(Ints::from_codes(vec![u8::from(is_matched); len], 0, 1).into());
        }
        if !self.gives_pairs {
            return rows;
        }
        let nulls = self.types[1 - side].iter().map(|data_type| Vector::nulls(data_type, len));
        pair(side, rows, Batch::new(nulls, len))
    }
}

/// Puts rows of the input `side` beside those of the other.
pub(super) fn pair(side: usize, own: Batch, other: Batch) -> Batch {
    if side == LEFT { own.beside(other) } else { other.beside(own) }
}
