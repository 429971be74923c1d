//! The indexed side of a join, which all threads share, and its record of which rows have matched.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

use basalt_compute::join::JoinIndex;
use basalt_compute::kernels::mask;
use basalt_plan::logical::JoinKind;
use basalt_types::{Batch, Reservation, Result, TaskContext, Vector};

use crate::pipeline::Source;
use crate::source::morsel_rows;

pub(super) struct JoinTable {
    pub kind: JoinKind,
    /// Where left rows without a match are kept, a row of NULLs for them follows the `len` real ones.
    pub rows: Batch,
    pub len: usize,
    pub index: JoinIndex,
    pub marks: Option<Marks>,
    pub _memory: Reservation,
}

pub(super) struct Marks {
    matched: Vec<AtomicU8>,
    /// For each rank of the index, how many of its first rows are known to have matched.
    settled: Vec<AtomicU32>,
}

impl Marks {
    pub fn new(rows: usize, index: &JoinIndex, memory: &mut Reservation) -> Result<Self> {
        memory.grow(rows as u64 + 4 * index.ranks() as u64)?;
        Ok(Self {
            matched: (0..rows).map(|_| 0.into()).collect(),
            settled: (0..index.ranks()).map(|_| 0.into()).collect(),
        })
    }

    pub fn set(&self, rows: &[u32]) {
        for &row in rows {
            // In WebAssembly every atomic store is a full fence, and costs far more than a load.
            let mark = &self.matched[row as usize];
            if mark.load(Relaxed) == 0 {
                mark.store(1, Relaxed);
            }
        }
    }

    /// How many of a rank's first rows need no further match. Skipping them keeps a key that is frequent on both
    /// sides from costing the product of its counts.
    pub fn settled(&self, index: &JoinIndex, rank: u32) -> u32 {
        let known = self.settled[rank as usize].load(Relaxed);
        let rows = index.rows_of(rank)[known as usize..].iter();
        let more = rows.take_while(|&&row| self.matched[row as usize].load(Relaxed) != 0).count() as u32;
        if more > 1 {
            self.settled[rank as usize].store(known + more, Relaxed);
        }
        known + more
    }
}

/// The right rows that a join gives after all left rows have been seen.
#[derive(Clone)]
pub(super) struct RightRows {
    table: Arc<JoinTable>,
    morsel_rows: usize,
}

impl RightRows {
    pub fn new(table: Arc<JoinTable>, context: &TaskContext) -> Self {
        Self { morsel_rows: morsel_rows(context, table.len as u64), table }
    }
}

impl Source for RightRows {
    fn morsels(&self) -> u64 {
        self.table.len.div_ceil(self.morsel_rows) as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let start = morsel as usize * self.morsel_rows;
        let range = start..self.table.len.min(start + self.morsel_rows);
        let marks = self.table.marks.as_ref().expect("a join that keeps right rows marks them");
        let matched = Vec::from_iter(marks.matched[range.clone()].iter().map(|mark| mark.load(Relaxed)));
        Ok(by_existence(self.table.kind, self.table.rows.slice(range), matched))
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}

/// The rows that have matched, those that have not, or all with a mark, as the kind of join wants.
pub(super) fn by_existence(kind: JoinKind, mut rows: Batch, matched: Vec<u8>) -> Batch {
    match kind {
        JoinKind::Mark(_) | JoinKind::RightMark(_) => {
            rows.push(Vector::from_mask(matched));
            rows
        }
        JoinKind::Semi | JoinKind::RightSemi if mask::count(&matched) == rows.len() => rows,
        JoinKind::Semi | JoinKind::RightSemi => rows.select(&mask::positions(&matched)),
        _ => rows.select(&mask::positions(&mask::not(&matched))),
    }
}
