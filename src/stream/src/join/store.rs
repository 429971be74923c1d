//! The rows that one joiner holds.
//!
//! Rows are only ever appended, each to the next slot. One that is deleted or moved away gets the weight 0, and one that
//! has expired is merely never asked for. Once these are the majority, the rest are copied to a new store.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use basalt_compute::hash::{KeyTable, hash_rows};
use basalt_types::task::pause;
use basalt_types::{Batch, Budget, Buffer, DataType, Reservation, Result, Selection, Vector, ranges};

use super::cells::{Cells, extend, make_room};
use super::index::{Index, assign};

const PURPOSE: &str = "keeping the rows of a join";
/// The most that is gathered at a time, unless one row is larger.
const STEP_BYTES: usize = 1 << 20;

/// Rows of one input, with all that the join knows of them.
#[derive(Clone)]
pub(super) struct Rows {
    pub batch: Batch,
    pub weights: Buffer<i64>,
    pub hashes: Buffer<i64>,
    /// Empty if the join has no time bound.
    pub times: Buffer<i64>,
    /// How many rows each one matches. Empty unless the result depends on that.
    pub matches: Buffer<i64>,
}

fn pick(values: &[i64], rows: &Selection) -> Buffer<i64> {
    if values.is_empty() { Vec::new() } else { rows.gather(values) }.into()
}

impl Rows {
    pub fn select(&self, rows: &Selection) -> Self {
        let [weights, hashes, times, matches] =
            [&self.weights, &self.hashes, &self.times, &self.matches].map(|values| pick(values, rows));
        Self { batch: self.batch.select(rows), weights, hashes, times, matches }
    }
}

/// What the stores of one input have in common.
pub(super) struct Layout {
    pub types: Vec<DataType>,
    /// Whether a row without a match is reported only when it expires.
    pub awaits_expiry: bool,
    pub batch_rows: usize,
    pub budget: Budget,
}

/// Finds a row by all its values. It is filled when a deletion comes, so inputs that only grow never pay for it.
#[derive(Default)]
struct Finder {
    rows: KeyTable,
    /// For each hash of a row, the latest slot; for each slot, the one before it with that hash.
    latest: Vec<u32>,
    earlier: Vec<u32>,
}

pub(super) struct Store {
    layout: Arc<Layout>,
    columns: Vec<Cells>,
    pub weights: Vec<i64>,
    hashes: Vec<i64>,
    pub times: Vec<i64>,
    pub matches: Vec<i64>,
    pub index: Index,
    finder: Finder,
    /// Rows without a match, earliest first, if the layout asks for them.
    waiting: BinaryHeap<Reverse<(i64, u32)>>,
    /// Whether a probe may meet a weight other than 1.
    pub is_weighted: bool,
    /// Rows before this time can have no more matches.
    horizon: i64,
    /// The slots before this one are all dead, and so are `removed` of the others.
    first_live: usize,
    removed: usize,
    /// The length at which to look for expired rows behind one that is far ahead of its time.
    next_census: usize,
    memory: Reservation,
}

impl Store {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            columns: layout.types.iter().map(Cells::new).collect(),
            weights: Vec::new(),
            hashes: Vec::new(),
            times: Vec::new(),
            matches: Vec::new(),
            index: Index::default(),
            finder: Finder::default(),
            waiting: BinaryHeap::new(),
            is_weighted: false,
            horizon: i64::MIN,
            first_live: 0,
            removed: 0,
            next_census: 4 * layout.batch_rows,
            memory: layout.budget.reservation(PURPOSE),
            layout,
        }
    }

    /// Rows that arrived out of order count until those before them have expired too.
    pub fn len(&self) -> usize {
        self.weights.len() - self.first_live - self.removed
    }

    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// How many rows to gather at a time.
    pub fn step_rows(&self) -> usize {
        let widest: usize = self.columns.iter().map(Cells::widest).sum();
        (STEP_BYTES / widest.max(1)).clamp(1, self.layout.batch_rows)
    }

    /// The weights are positive.
    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        let (first, memory) = (self.weights.len() as u32, &mut self.memory);
        for (cells, vector) in self.columns.iter_mut().zip(rows.batch.columns()) {
            cells.append(vector, memory)?;
        }
        extend(&mut self.weights, &rows.weights, memory)?;
        extend(&mut self.hashes, &rows.hashes, memory)?;
        extend(&mut self.times, &rows.times, memory)?;
        extend(&mut self.matches, &rows.matches, memory)?;
        self.is_weighted |= rows.weights.iter().fold(false, |any, &weight| any | (weight != 1));
        if self.layout.awaits_expiry {
            memory.grow(2 * size_of::<(i64, u32)>() as u64 * rows.batch.len() as u64)?;
            for slot in (first as usize..self.weights.len()).filter(|&slot| self.matches[slot] == 0) {
                self.waiting.push(Reverse((self.times[slot], slot as u32)));
            }
        }
        self.index.add(first, &rows.hashes, &self.times, memory)
    }

    pub fn gather(&self, slots: &Selection) -> Batch {
        Batch::new(self.columns.iter().map(|cells| cells.gather(slots)), slots.len())
    }

    pub fn gather_some(&self, columns: &[usize], slots: &Selection) -> Batch {
        Batch::new(columns.iter().map(|&column| self.columns[column].gather(slots)), slots.len())
    }

    fn read(&self, slots: &Selection) -> Rows {
        let [weights, hashes, times, matches] =
            [&self.weights, &self.hashes, &self.times, &self.matches].map(|values| pick(values, slots));
        Rows { batch: self.gather(slots), weights, hashes, times, matches }
    }

    fn is_live(&self, slot: usize) -> bool {
        let is_waiting = || self.layout.awaits_expiry && self.matches[slot] == 0;
        self.weights[slot] != 0 && (self.times.get(slot).is_none_or(|&time| time >= self.horizon) || is_waiting())
    }

    fn kill(&mut self, slot: usize) {
        self.weights[slot] = 0;
        self.removed += usize::from(slot >= self.first_live);
        self.index.note_removal(self.hashes[slot], &self.weights);
    }

    /// At least the slots of the key's live rows.
    pub fn slots_of(&self, hash: i64) -> &[u32] {
        let slots = self.index.slots_of(hash);
        &slots[slots.partition_point(|&slot| self.times.get(slot as usize).is_some_and(|&time| time < self.horizon))..]
    }

    /// Follows [`Store::take`] of all a key's rows.
    pub fn forget_taken(&mut self, hash: i64) {
        self.index.drop_removed(hash, &self.weights);
    }

    /// Removes the live rows among `slots`, and gives them. Unless they have expired, probes still find their slots.
    pub fn take(&mut self, slots: &[u32]) -> Option<Rows> {
        let live = Vec::from_iter(slots.iter().copied().filter(|&slot| self.is_live(slot as usize)));
        let slots = (!live.is_empty()).then(|| Selection::new(live))?;
        let rows = self.read(&slots);
        slots.iter().for_each(|&slot| self.kill(slot as usize));
        Some(rows)
    }

    /// Must be called between [`Store::add`] and [`Store::remove`].
    pub async fn prepare_to_remove(&mut self) -> Result<()> {
        for slots in ranges(self.finder.earlier.len()..self.weights.len(), self.step_rows()) {
            let hashes = row_hashes(&self.gather(&Selection::range(slots.clone())));
            let Finder { rows, latest, earlier } = &mut self.finder;
            let ids = assign(rows, latest, &hashes, &mut self.memory)?;
            make_room(earlier, ids.len(), &mut self.memory)?;
            for (slot, id) in slots.zip(ids) {
                earlier.push(std::mem::replace(&mut latest[id as usize], slot as u32));
            }
            pause().await;
        }
        Ok(())
    }

    /// Removes up to `copies` copies of a row, whose hash is from [`row_hashes`]. Gives how many were not here.
    pub fn remove(&mut self, batch: &Batch, row: usize, hash: i64, mut copies: i64) -> i64 {
        let id = self.finder.rows.find(hash) as usize;
        let (mut next, mut later) = (self.finder.latest.get(id).map_or(usize::MAX, |&slot| slot as usize), None);
        while copies > 0 && next < self.finder.earlier.len() {
            let (slot, earlier) = (next, self.finder.earlier[next]);
            let mut columns = self.columns.iter().zip(batch.columns());
            if self.weights[slot] > 0 && columns.all(|(cells, vector)| cells.is_same(slot, vector, row)) {
                let taken = copies.min(self.weights[slot]);
                copies -= taken;
                self.weights[slot] -= taken;
                if self.weights[slot] == 0 {
                    self.is_weighted = true;
                    self.kill(slot);
                }
            }
            match later {
                _ if self.weights[slot] != 0 => later = Some(slot),
                Some(later) => self.finder.earlier[later] = earlier,
                None => self.finder.latest[id] = earlier,
            }
            next = earlier as usize;
        }
        copies
    }

    /// Removes and gives some of the rows before `horizon` that never had a match.
    pub fn take_unmatched(&mut self, horizon: i64) -> Option<Rows> {
        let (mut slots, most) = (Vec::new(), self.step_rows());
        while slots.len() < most
            && let Some(&Reverse((_, slot))) = self.waiting.peek().filter(|Reverse((time, _))| *time < horizon)
        {
            self.waiting.pop();
            if self.weights[slot as usize] != 0 && self.matches[slot as usize] == 0 {
                slots.push(slot);
            }
        }
        self.take(&slots)
    }

    pub fn expire(&mut self, horizon: i64) {
        self.horizon = horizon;
        while self.first_live < self.weights.len() && !self.is_live(self.first_live) {
            self.removed -= usize::from(self.weights[self.first_live] == 0);
            self.first_live += 1;
        }
    }

    pub fn is_mostly_dead(&mut self) -> bool {
        let (stored, mut live) = (self.weights.len(), self.len());
        if stored >= self.next_census && self.horizon > i64::MIN {
            self.next_census = 2 * stored;
            live = (self.first_live..stored).filter(|&slot| self.is_live(slot)).count();
        }
        // Copying a row costs as much as storing it, so two dead ones pay for each live one.
        stored > 3 * live + self.layout.batch_rows / 64
    }

    pub async fn compact(&mut self) -> Result<()> {
        let mut fresh = Self { horizon: self.horizon, ..Self::new(self.layout.clone()) };
        // As many keys are likely to come again, but the memory of a burst is given back.
        let keys = self.index.key_count().min(3 * self.len() + 4 * self.layout.batch_rows);
        (self.index, self.finder) = Default::default();
        fresh.index.expect_keys(keys, &mut fresh.memory)?;
        for slots in ranges(self.first_live..self.weights.len(), self.step_rows()) {
            let live = Vec::from_iter(slots.filter(|&slot| self.is_live(slot)).map(|slot| slot as u32));
            if !live.is_empty() {
                fresh.add(&self.read(&Selection::new(live)))?;
            }
            pause().await;
        }
        fresh.next_census += 4 * fresh.len();
        *self = fresh;
        Ok(())
    }
}

pub(super) fn row_hashes(batch: &Batch) -> Vec<i64> {
    hashes_of(&Vec::from_iter(batch.columns().cloned()), batch.len())
}

pub(super) fn hashes_of(keys: &[Vector], rows: usize) -> Vec<i64> {
    hash_rows(keys, rows).into_iter().map(|hash| hash as i64).collect()
}
