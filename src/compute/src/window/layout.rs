//! Where partitions and sets of peers begin among the sorted rows, and which rows count for a call.

use std::ops::Range;

use basalt_types::task::pause;
use basalt_types::{Reservation, Result, Selection, TaskContext, Vector};

use super::PURPOSE;
use crate::kernels::mask;
use crate::sort::{changes, steps};

/// The first row of each run, and then the number of rows.
pub(super) struct Runs(pub Vec<u32>);

impl Runs {
    /// Each row's run.
    #[inline(never)]
    pub fn numbers(&self, rows: Range<usize>) -> Selection {
        let next = self.0.partition_point(|&start| start as usize <= rows.start);
        let mut numbers = vec![0; rows.len()];
        let later = self.0[next..].iter().take_while(|&&start| (start as usize) < rows.end);
        later.for_each(|&start| numbers[start as usize - rows.start] = 1);
        let mut run = next as u32 - 1;
        for number in &mut numbers {
            run += *number;
            *number = run;
        }
        Selection::new(numbers)
    }

    pub fn starts(&self, runs: &Selection) -> Vec<u32> {
        runs.gather(&self.0)
    }

    pub fn ends(&self, runs: &Selection) -> Vec<u32> {
        runs.gather(&self.0[1..])
    }
}

pub struct Layout {
    pub(super) rows: usize,
    pub(super) partitions: Runs,
    /// Rows of one partition that tie in the order. Empty unless it was asked for.
    pub(super) peers: Runs,
    /// The partitions, as runs of sets of peers.
    pub(super) peers_by_partition: Runs,
    _memory: Reservation,
}

impl Layout {
    /// There must be rows. Peers are found only if the `order` keys are given.
    pub async fn new(
        context: &TaskContext,
        rows: usize,
        partition: &[Vector],
        order: Option<&[Vector]>,
    ) -> Result<Self> {
        let mut memory = context.budget.reservation(PURPOSE);
        let (mut partitions, mut peers, mut peers_by_partition) = (vec![0], vec![0], vec![0]);
        for step in steps(context, 0..rows) {
            let (first, piece) = (step.start as u32, Selection::range(step));
            let changed = changes(partition, &piece, first.checked_sub(1));
            let starts = mask::positions(&changed);
            memory.grow(16 * starts.len() as u64)?;
            partitions.extend(starts.iter().map(|start| first + start));
            if let Some(order) = order {
                let own = mask::positions(&mask::or(&changed, &changes(order, &piece, first.checked_sub(1))));
                memory.grow(8 * own.len() as u64)?;
                let firsts = mask::positions(&own.gather(&changed));
                peers_by_partition.extend(firsts.iter().map(|place| peers.len() as u32 + place));
                peers.extend(own.iter().map(|start| first + start));
            }
            pause().await;
        }
        peers_by_partition.push(peers.len() as u32);
        partitions.push(rows as u32);
        peers.push(rows as u32);
        let [partitions, peers, peers_by_partition] = [partitions, peers, peers_by_partition].map(Runs);
        Ok(Self { rows, partitions, peers, peers_by_partition, _memory: memory })
    }
}

/// The rows that a call does not skip. Its frames are restated as places among these, so nothing else sees a NULL.
pub(super) struct Kept {
    /// How many come before each row, and before the end. Both lists are empty if all rows are kept.
    before: Vec<u32>,
    rows: Vec<u32>,
    pub len: usize,
    _memory: Reservation,
}

impl Kept {
    /// The rows in which none of `gates` is NULL.
    pub async fn new(context: &TaskContext, gates: Vec<&Vector>, len: usize) -> Result<Self> {
        let mut memory = context.budget.reservation(PURPOSE);
        if gates.iter().all(|gate| gate.validity().is_none()) {
            return Ok(Self { before: Vec::new(), rows: Vec::new(), len, _memory: memory });
        }
        memory.grow(8 * len as u64)?;
        let (mut before, mut rows) = (Vec::with_capacity(len + 1), Vec::with_capacity(len));
        for step in steps(context, 0..len) {
            let gates = Vec::from_iter(gates.iter().map(|gate| gate.slice(step.clone())));
            let valid = mask::joint_validity(&gates).unwrap_or_else(|| vec![1; step.len()].into());
            let mut count = rows.len() as u32;
            before.extend(valid.iter().map(|&valid| {
                count += u32::from(valid);
                count - u32::from(valid)
            }));
            rows.extend(mask::positions(&valid).iter().map(|row| step.start as u32 + row));
            pause().await;
        }
        before.push(rows.len() as u32);
        Ok(Self { before, len: rows.len(), rows, _memory: memory })
    }

    /// How many come before each of these rows.
    pub fn places(&self, rows: Vec<u32>) -> Vec<u32> {
        if self.before.is_empty() { rows } else { Selection::new(rows).gather(&self.before) }
    }

    #[inline(always)]
    pub fn row(&self, place: u32) -> u32 {
        if self.before.is_empty() { place } else { self.rows[place as usize] }
    }

    /// The values at some of the places.
    pub fn values(&self, column: &Vector, places: Range<usize>) -> Vector {
        match self.before.is_empty() {
            true => column.slice(places),
            false => column.gather(&Selection::new(self.rows[places].to_vec())),
        }
    }
}
