//! Finds each group's first or last row by a key. All values that are taken from that row share the search.

use std::ops::Range;

use basalt_types::vector::{Code, bounds};
use basalt_types::{Batch, Selection, Vector, with_codes};

use super::NO_ROW;
use crate::group::Groups;
use crate::kernels::mask;
use crate::sort::ascends;

/// One end of the rows, in the order of two integer columns. A row whose key is NULL is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct End {
    pub key: usize,
    /// Differs from row to row, and orders those of equal keys.
    pub number: usize,
    pub last: bool,
    /// Whether the numbers come in any order. Otherwise they ascend.
    pub merges: bool,
}

pub(super) struct Search {
    pub end: End,
    best: Vec<Best>,
}

/// For the first row, the bits of key and number are flipped, so that the greatest always wins.
#[derive(Clone, Copy)]
struct Best {
    key: i64,
    number: i64,
    /// In the current batch, if it is there.
    row: u32,
    has_row: bool,
}

/// The groups that have a better row in a batch than any before, and those rows.
pub(super) struct Winners {
    pub groups: Vec<u32>,
    pub rows: Selection,
}

impl Search {
    pub fn new(end: End) -> Self {
        Self { end, best: Vec::new() }
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.best[..]) as u64
    }

    pub fn winners(&mut self, groups: &Groups, batch: &Batch) -> Winners {
        self.best.resize(groups.total(), Best { key: 0, number: 0, row: NO_ROW, has_row: false });
        let keys = batch.column(self.end.key);
        let (last, may_skip) = (self.end.last, !self.end.merges && groups.has_runs() && keys.validity().is_none());
        let in_order = may_skip && ascends(keys.ints());
        let (rivals, rows) = match keys.validity() {
            // Only one row of each run need compete.
            None if in_order || (may_skip && groups.has_long_runs()) => {
                let end = |run: Range<usize>| match (in_order, last) {
                    (true, true) => run.end - 1,
                    (true, false) => run.start,
                    _ => run.start + with_codes!(keys.ints().codes(), |codes| end_of(&codes[run], last)),
                };
                let ends = groups.each_run().map(|(group, run)| (group as u32, end(run) as u32));
                let (rivals, rows): (Vec<_>, Vec<_>) = ends.unzip();
                (rivals.into(), Some(Selection::new(rows)))
            }
            None => (groups.numbers(), None),
            Some(validity) => {
                let rows = mask::positions(validity);
                (groups.of_rows(&rows).into_numbers().into(), Some(rows))
            }
        };
        let values = |column: &Vector| match &rows {
            Some(rows) => column.ints().gather(rows).values(),
            None => column.ints().values(),
        };
        let flip = -i64::from(!self.end.last);
        let groups = match (self.end.merges, self.end.last) {
            (true, _) => {
                let numbers = values(batch.column(self.end.number));
                self.compete(&rivals, &values(keys), flip, |row, best| {
                    (numbers[row] ^ flip > best, numbers[row] ^ flip)
                })
            }
            (false, last) => self.compete(&rivals, &values(keys), flip, |_, _| (last, 0)),
        };
        let take_row = |&group: &u32| std::mem::replace(&mut self.best[group as usize].row, NO_ROW);
        let won = Selection::new(Vec::from_iter(groups.iter().map(take_row)));
        Winners { groups, rows: rows.map_or_else(|| won.clone(), |rows| rows.compose(&won)) }
    }

    /// Gives the groups that have a winner. `tie` says whether a row beats the best one's number, and gives its own.
    #[inline(never)]
    fn compete(
        &mut self,
        groups: &[u32],
        keys: &[i64],
        flip: i64,
        tie: impl Fn(usize, i64) -> (bool, i64),
    ) -> Vec<u32> {
        let mut changed = Vec::new();
        for (row, (&group, key)) in groups.iter().zip(keys).enumerate() {
            let (best, key) = (&mut self.best[group as usize], key ^ flip);
            if key < best.key && best.has_row {
                continue;
            }
            let (wins_tie, number) = tie(row, best.number);
            if wins_tie || key > best.key || !best.has_row {
                if best.row == NO_ROW {
                    changed.push(group);
                }
                *best = Best { key, number, row: row as u32, has_row: true };
            }
        }
        changed
    }
}

/// The place of the first of the least codes, or of the `last` of the greatest.
fn end_of<C: Code>(codes: &[C], last: bool) -> usize {
    let (least, greatest) = bounds(codes);
    let found = match last {
        true => codes.iter().rposition(|code| code.widen() == greatest),
        false => codes.iter().position(|code| code.widen() == least),
    };
    found.expect("a run has rows")
}
