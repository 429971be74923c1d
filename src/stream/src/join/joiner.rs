//! One joiner: it stores a share of one input's rows, and answers probes by rows of the other.

use std::sync::Arc;

use basalt_compute::expr::Filter;
use basalt_types::task::{lock, pause, wait_for};
use basalt_types::{Result, Selection, ranges};

use super::bounds::Reach;
use super::report::Load;
use super::shape::{Shape, pair};
use super::store::{Rows, Store};
use crate::Delta;
use crate::pieces::Queue;

/// Where joiners leave their output. They wait while it is full, so that any number of matches takes little memory.
pub(super) struct Outbox {
    pub pieces: Queue,
    pub room: usize,
}

impl Outbox {
    async fn send(&self, delta: Delta) {
        wait_for(|| (lock(&self.pieces).len() < self.room).then_some(())).await;
        lock(&self.pieces).push_back(delta);
    }
}

/// A batch of one input, on its way to the joiners of the other.
pub(super) struct Probe {
    pub side: usize,
    pub rows: Rows,
    /// The one weight of all rows, if they have one.
    pub weight: Option<i64>,
    pub reach: Reach,
    pub shape: Arc<Shape>,
    /// Whether the stored rows have been given as unmatched, until they got a match.
    pub retracts_unmatched: bool,
    pub outbox: Arc<Outbox>,
}

/// What some rows of a probe found at one joiner.
#[derive(Default)]
pub(super) struct Findings {
    pub rows: Vec<u32>,
    /// For each of them, the stored rows that had its key and time.
    pub candidates: Vec<u32>,
    /// For each of them, how many rows it matches. Empty unless the result depends on that.
    pub matches: Vec<i64>,
}

/// Candidates: for each, a place among the findings and a slot.
#[derive(Default)]
struct Pairs {
    places: Vec<u32>,
    slots: Vec<u32>,
}

impl Pairs {
    fn with_capacity(pairs: usize) -> Self {
        Self { places: Vec::with_capacity(pairs), slots: Vec::with_capacity(pairs) }
    }
}

pub(super) struct Joiner {
    pub store: Store,
    pub residual: Filter,
    pub load: Load,
}

impl Joiner {
    pub async fn keep(&mut self, rows: &Rows, chosen: Vec<u32>, step: usize) -> Result<()> {
        let chosen = Selection::new(chosen);
        self.load.stored += chosen.len() as u64;
        for part in ranges(0..chosen.len(), step) {
            self.store.add(&rows.select(&chosen.slice(part)))?;
            pause().await;
        }
        Ok(())
    }

    pub async fn probe(&mut self, probe: &Probe, rows: Vec<u32>) -> Result<Findings> {
        let counted = if probe.shape.counts_matches(probe.side) { rows.len() } else { 0 };
        let mut found = Findings { candidates: Vec::with_capacity(rows.len()), matches: vec![0; counted], rows };
        let step = self.store.step_rows();
        let (mut pairs, mut matched) = (Pairs::with_capacity(step), Pairs::default());
        for part in ranges(0..found.rows.len(), step) {
            let hashes = Vec::from_iter(found.rows[part.clone()].iter().map(|&row| probe.rows.hashes[row as usize]));
            let keys = self.store.index.find_all(&hashes);
            let mut skipped = 0;
            while found.candidates.len() < part.end {
                let keys = &keys[found.candidates.len() - part.start..];
                self.collect(probe, keys, (&mut found, &mut skipped), &mut pairs, step);
                let is_last = found.candidates.len() == found.rows.len();
                if pairs.slots.len() == step || (is_last && !pairs.slots.is_empty()) {
                    let full = std::mem::replace(&mut pairs, Pairs::with_capacity(step));
                    self.sift(probe, full, &found, &mut matched)?;
                }
                // A strict condition would otherwise give a stream of tiny batches.
                if 2 * matched.slots.len() >= step || (is_last && !matched.slots.is_empty()) {
                    for delta in self.give(probe, std::mem::take(&mut matched), &mut found) {
                        probe.outbox.send(delta).await;
                    }
                }
                pause().await;
            }
        }
        self.load.probes += found.rows.len() as u64;
        Ok(found)
    }

    /// Goes on from where `found` ends, and from `skipped` slots into that row's, until there are `most` pairs.
    #[inline(never)]
    fn collect(
        &mut self,
        probe: &Probe,
        keys: &[u32],
        (found, skipped): (&mut Findings, &mut usize),
        pairs: &mut Pairs,
        most: usize,
    ) {
        let (times, first) = (&probe.rows.times[..], found.candidates.len());
        for ((place, &key), &row) in (first as u32..).zip(keys).zip(&found.rows[first..]) {
            let slots = match times.get(row as usize) {
                Some(&time) => self.store.index.slots_within(key, &self.store.times, probe.reach.from(time)),
                None => self.store.index.slots(key),
            };
            let (rest, room) = (&slots[*skipped..], most - pairs.slots.len());
            let taken = &rest[..rest.len().min(room)];
            match *taken {
                [] => {}
                [only] => pairs.slots.push(only),
                _ => pairs.slots.extend_from_slice(taken),
            }
            pairs.places.resize(pairs.slots.len(), place);
            if rest.len() > room {
                *skipped += room;
                return;
            }
            *skipped = 0;
            found.candidates.push(slots.len() as u32);
        }
    }

    /// Adds the matches among candidates to `matched`.
    fn sift(&mut self, probe: &Probe, pairs: Pairs, found: &Findings, matched: &mut Pairs) -> Result<()> {
        self.load.pairs += pairs.slots.len() as u64;
        if !self.store.is_weighted && self.residual.is_empty() && matched.slots.is_empty() {
            *matched = pairs;
            return Ok(());
        }
        let (mut places, mut slots) = (Selection::new(pairs.places), Selection::new(pairs.slots));
        if self.store.is_weighted {
            let live = (0..slots.len() as u32).filter(|&at| self.store.weights[slots[at as usize] as usize] != 0);
            let live = Selection::new(Vec::from_iter(live));
            (places, slots) = (places.compose(&live), slots.compose(&live));
        }
        if !self.residual.is_empty() && !slots.is_empty() {
            let (tested, rows) = (&probe.shape.tested, Selection::new(places.gather(&found.rows)));
            let own = probe.rows.batch.project(tested[probe.side].iter().copied()).select(&rows);
            let batch = pair(probe.side, own, self.store.gather_some(&tested[1 - probe.side], &slots));
            if let Some(passed) = self.residual.select(&batch)? {
                (places, slots) = (places.compose(&passed), slots.compose(&passed));
            }
        }
        matched.places.extend_from_slice(&places);
        matched.slots.extend_from_slice(&slots);
        Ok(())
    }

    /// What some matches change in the result.
    fn give(&mut self, probe: &Probe, matched: Pairs, found: &mut Findings) -> Vec<Delta> {
        let (places, slots) = (Selection::new(matched.places), Selection::new(matched.slots));
        let (rows, mut output) = (Selection::new(places.gather(&found.rows)), Vec::new());
        let mut weights =
            probe.weight.map_or_else(|| rows.gather(&probe.rows.weights), |weight| vec![weight; rows.len()]);
        if !found.matches.is_empty() {
            for (&place, &slot) in places.iter().zip(slots.iter()) {
                found.matches[place as usize] += self.store.weights[slot as usize];
            }
        }
        if probe.shape.counts_matches(1 - probe.side) {
            self.count_matches(probe, &slots, &weights, &mut output);
        }
        if probe.shape.gives_pairs {
            if self.store.is_weighted {
                weights
                    .iter_mut()
                    .zip(slots.iter())
                    .for_each(|(weight, &slot)| *weight *= self.store.weights[slot as usize]);
            }
            let batch = pair(probe.side, probe.rows.batch.select(&rows), self.store.gather(&slots));
            output.push(Delta::new(batch, weights));
        }
        output
    }

    /// Adds `weights` to the counts of stored rows, and gives the rows that got their first match or lost their last.
    fn count_matches(&mut self, probe: &Probe, slots: &[u32], weights: &[i64], output: &mut Vec<Delta>) {
        let (mut turned, mut gains) = (Vec::new(), Vec::new());
        for (&slot, weight) in slots.iter().zip(weights) {
            let matches = &mut self.store.matches[slot as usize];
            let had_none = *matches == 0;
            *matches += weight;
            if had_none != (*matches == 0) {
                turned.push(slot);
                gains.push(self.store.weights[slot as usize] * if had_none { 1 } else { -1 });
            }
        }
        let (side, turned) = (1 - probe.side, Selection::new(turned));
        for (is_matched, is_given) in [(false, probe.retracts_unmatched), (true, probe.shape.gives(side, true))] {
            if is_given && !turned.is_empty() {
                let weights = Vec::from_iter(gains.iter().map(|gain| if is_matched { *gain } else { -gain }));
                output.push(Delta::new(probe.shape.alone(side, self.store.gather(&turned), is_matched), weights));
            }
        }
    }
}
