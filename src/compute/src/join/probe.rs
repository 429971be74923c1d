//! Finds, for a batch of probe rows, the build rows in the same slots.

use basalt_types::{Selection, Vector, vector::bounds};

use super::JoinIndex;
use super::build::rank_all;
use crate::kernels::mask;

/// The build rows that are left to pair with one probe row, as a range of the index's rows.
#[derive(Clone, Copy)]
struct Pending {
    probe_row: u32,
    start: u32,
    end: u32,
}

/// The pairs for one probe batch. There may be billions, so they are handed out a few at a time.
#[derive(Default)]
pub struct Candidates {
    pending: Vec<Pending>,
    next: usize,
    /// How many pairs each probe row gets before the next has its turn.
    turn: u32,
}

impl JoinIndex {
    /// Whether each probe row's slot is taken.
    pub fn hits(&self, keys: &[Vector], rows: usize) -> Vec<u8> {
        self.keys.taken(&self.keys.slots.of(keys, rows))
    }

    /// The probe rows whose slots are taken (`None` if all are), and the ranks of those slots.
    pub fn find(&self, keys: &[Vector], rows: usize) -> (Option<Selection>, Vec<u32>) {
        let slots = self.keys.slots.of(keys, rows);
        // Where the keys leave no gap, as a table's ids often do, a slot is its own rank.
        let count = self.keys.slots.count;
        if self.ranks() == count as usize && bounds(&slots).1 < count.into() {
            return (None, slots.to_vec());
        }
        let hits = self.keys.taken(&slots);
        let found = mask::count(&hits);
        if found == rows {
            return (None, rank_all(&self.keys.words, &self.ranks, &slots));
        }
        let hits = mask::positions_counted(&hits, found);
        let ranks = rank_all(&self.keys.words, &self.ranks, &hits.gather(&slots));
        (Some(hits), ranks)
    }

    /// The build row of each rank, in an index that [is unique](JoinIndex::is_unique).
    pub fn only_rows(&self, ranks: Vec<u32>) -> Selection {
        let ranks = Selection::new(ranks);
        if self.is_in_order { ranks } else { Selection::new(ranks.gather(&self.rows)) }
    }

    /// The build rows of one rank.
    #[inline]
    pub fn rows_of(&self, rank: u32) -> &[u32] {
        let Pending { start, end, .. } = self.pending(0, rank);
        &self.rows[start as usize..end as usize]
    }

    #[inline(always)]
    fn pending(&self, probe_row: u32, rank: u32) -> Pending {
        let (start, end) =
            self.starts.as_ref().map_or((rank, rank + 1), |starts| (starts[rank as usize], starts[rank as usize + 1]));
        Pending { probe_row, start, end }
    }

    /// All pairs for the outcome of [`JoinIndex::find`], in the order of the probe rows. `skip` says how many of a
    /// rank's first rows are of no interest.
    pub fn candidates(&self, hits: Option<&Selection>, ranks: &[u32], skip: impl Fn(u32) -> u32) -> Candidates {
        let pending = ranks.iter().enumerate().map(|(index, &rank)| {
            let all = self.pending(hits.map_or(index as u32, |hits| hits[index]), rank);
            Pending { start: all.start + skip(rank), ..all }
        });
        Candidates { pending: pending.collect(), next: 0, turn: u32::MAX }
    }
}

impl Candidates {
    /// For joins that need one match per probe row: pairs come in rounds of doubling size, so that a row which has
    /// found its match is spared the rest.
    pub fn in_rounds(self) -> Self {
        Self { turn: 1, ..self }
    }

    /// Up to `limit` pairs, as probe rows and build rows. Probe rows set in `satisfied` leave after their round.
    #[inline(never)]
    pub fn next_pairs(&mut self, index: &JoinIndex, limit: usize, satisfied: &[u8]) -> Option<(Selection, Selection)> {
        const BLOCK: usize = 4;
        if self.next == self.pending.len() {
            self.pending.retain(|row| row.start < row.end && satisfied.get(row.probe_row as usize) != Some(&1));
            (self.next, self.turn) = (0, self.turn.saturating_mul(2));
            if self.pending.is_empty() {
                return None;
            }
        }
        let (mut probe_rows, mut places) = (vec![0; limit + BLOCK], vec![0; limit + BLOCK]);
        let mut count = 0;
        while let Some(row) = self.pending.get_mut(self.next).filter(|_| count < limit) {
            let wanted = (row.end - row.start).min(self.turn) as usize;
            let taken = wanted.min(limit - count);
            // Whole blocks are written, so that the usual few rows cost no branch that could be mispredicted.
            for done in (0..taken.max(1)).step_by(BLOCK) {
                let first = row.start + done as u32;
                probe_rows[count + done..][..BLOCK].copy_from_slice(&[row.probe_row; BLOCK]);
                places[count + done..][..BLOCK].copy_from_slice(&[first, first + 1, first + 2, first + 3]);
            }
            row.start += taken as u32;
            count += taken;
            self.next += usize::from(taken == wanted || self.turn != u32::MAX);
        }
        probe_rows.truncate(count);
        places.truncate(count);
        Some((Selection::new(probe_rows), Selection::new(Selection::new(places).gather(&index.rows))))
    }
}
