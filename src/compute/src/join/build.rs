//! Builds a [`JoinIndex`]. Each thread takes a range of slots and builds that part alone; the parts are then joined.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::{pause, work};
use basalt_types::{Batch, Buffer, Ints, Reservation, Result, TaskContext, Vector};

use super::key_set::{KeySet, Slots, set_bits};
use super::text_keys::TextKeys;
use crate::kernels::{compare::within, mask};

const PURPOSE: &str = "indexing a join";

#[derive(Debug)]
pub struct JoinIndex {
    pub(super) keys: Arc<KeySet>,
    /// For each word of the bitmap, the set bits in the words before it.
    pub(super) ranks: Vec<u32>,
    /// Where each rank's rows start, and where the last ones end. `None` if every rank has one row.
    pub(super) starts: Option<Vec<u32>>,
    pub(super) rows: Vec<u32>,
    /// Whether each rank is its row, as when the keys are unique and came in order.
    pub(super) is_in_order: bool,
    _memory: Reservation,
}

/// The slots of some build rows, counted from the start of a part, and those rows.
struct Entries {
    slots: Buffer<u32>,
    rows: Buffer<u32>,
}

#[derive(Default)]
struct Part {
    words: Vec<u32>,
    ranks: Vec<u32>,
    /// Where each rank's rows end; empty if every rank has one row.
    ends: Vec<u32>,
    rows: Vec<u32>,
}

impl JoinIndex {
    /// `probe_rows` is about how many rows will be tested, which decides how large a bitmap is worth clearing.
    pub async fn build(
        context: &TaskContext,
        mut keys: Vec<Vector>,
        nulls_match: &[bool],
        rows: usize,
        probe_rows: u64,
    ) -> Result<Self> {
        let texts = TextKeys::number(context, &mut keys, probe_rows).await?;
        let slots = Slots::plan(&keys, nulls_match, rows, probe_rows).numbering(texts);
        let bitmap_bytes = u64::from(slots.count) / 8;
        let key_memory = context.budget.reserve_buffer(PURPOSE, bitmap_bytes)?;
        let mut memory = context.budget.reserve_buffer(PURPOSE, 4 * rows as u64)?;
        memory.grow(20 * rows as u64 + 3 * bitmap_bytes)?;

        let threads = context.threads().min(rows.div_ceil(context.tuning.partition_rows)).max(1);
        let chunks = Arc::new(slots_in_chunks(context, &slots, Batch::new(keys, rows), threads).await?);
        let slots_per_part = (slots.count / threads as u32 + 1).next_multiple_of(32);
        let ranges = (0..=slots.count)
            .step_by(slots_per_part as usize)
            .map(|start| start..slots.count.min(start + slots_per_part));
        let parts = context.parallel(ranges.map(|range| work(build_part(chunks.clone(), range)))).await?;
        drop(chunks);

        let mut whole = Part::default();
        for part in parts {
            whole.append(part);
            pause().await;
        }
        whole.words.resize(slots.count as usize / 32 + 1, 0);
        let starts = (!whole.ends.is_empty()).then(|| [&[0], &whole.ends[..]].concat());
        memory.resize(4 * (whole.ranks.len() + whole.ends.len() + whole.rows.len()) as u64)?;
        let keys = Arc::new(KeySet::new(slots, whole.words, probe_rows, key_memory)?);
        let is_in_order = whole.rows.iter().zip(0..).all(|(&row, rank)| row == rank);
        Ok(Self { keys, ranks: whole.ranks, starts, rows: whole.rows, is_in_order, _memory: memory })
    }

    pub fn keys(&self) -> &Arc<KeySet> {
        &self.keys
    }

    /// Whether no probe row can have more than one candidate.
    pub fn is_unique(&self) -> bool {
        self.starts.is_none()
    }

    /// The number of slots that are taken.
    pub fn ranks(&self) -> usize {
        self.starts.as_ref().map_or(self.rows.len(), |starts| starts.len() - 1)
    }
}

async fn slots_in_chunks(
    context: &TaskContext,
    slots: &Slots,
    keys: Batch,
    threads: usize,
) -> Result<Vec<Buffer<u32>>> {
    let chunk_rows = context.tuning.morsel_rows;
    let lanes = keys.chunks(keys.len().div_ceil(threads).max(1)).map(|keys| {
        let slots = slots.clone();
        work(async move {
            let mut chunks = Vec::new();
            for chunk in keys.chunks(chunk_rows) {
                chunks.push(slots.of(&Vec::from_iter(chunk.columns().cloned()), chunk.len()));
                pause().await;
            }
            Ok(chunks)
        })
    });
    Ok(context.parallel(lanes).await?.concat())
}

async fn build_part(chunks: Arc<Vec<Buffer<u32>>>, range: Range<u32>) -> Result<Part> {
    let mut part = Part { words: vec![0; range.len().div_ceil(32)], ..Part::default() };
    let mut entries = Vec::new();
    let mut first_row = 0;
    for slots in chunks.iter() {
        let own = entries_within(slots, first_row, &range);
        set_bits(&mut part.words, &own.slots);
        entries.push(own);
        first_row += slots.len() as u32;
        pause().await;
    }
    let mut taken = 0;
    for words in part.words.chunks(1 << 18) {
        part.ranks.extend(words.iter().map(|word| {
            let before = taken;
            taken += word.count_ones();
            before
        }));
        pause().await;
    }
    part.rows = vec![0; entries.iter().map(|entries| entries.rows.len()).sum()];
    if taken as usize == part.rows.len() {
        for Entries { slots, rows } in &entries {
            let ranks = rank_all(&part.words, &part.ranks, slots);
            ranks.iter().zip(rows.iter()).for_each(|(&rank, &row)| part.rows[rank as usize] = row);
            pause().await;
        }
        return Ok(part);
    }
    // A counting sort by rank. `ends` holds the counts, then the starts, and the ends once every row is placed.
    part.ends = vec![0; taken as usize];
    for Entries { slots, .. } in &mut entries {
        *slots = rank_all(&part.words, &part.ranks, slots).into();
        slots.iter().for_each(|&rank| part.ends[rank as usize] += 1);
        pause().await;
    }
    let mut start = 0;
    for count in &mut part.ends {
        start += std::mem::replace(count, start);
    }
    for Entries { slots: ranks, rows } in &entries {
        for (&rank, &row) in ranks.iter().zip(rows.iter()) {
            let end = &mut part.ends[rank as usize];
            part.rows[*end as usize] = row;
            *end += 1;
        }
        pause().await;
    }
    Ok(part)
}

fn entries_within(slots: &Buffer<u32>, first_row: u32, range: &Range<u32>) -> Entries {
    let (_, high) = basalt_types::vector::bounds(slots);
    if range.start == 0 && high < range.end.into() {
        return Entries { slots: slots.clone(), rows: (first_row..first_row + slots.len() as u32).collect() };
    }
    let inside = within(&Ints::from_codes(slots.clone(), 0, high), range.start.into(), i64::from(range.end) - 1, false);
    let kept = mask::positions(&inside.mask());
    Entries {
        slots: kept.iter().map(|&row| slots[row as usize] - range.start).collect(),
        rows: kept.iter().map(|&row| first_row + row).collect(),
    }
}

/// The rank of each slot, all of which must be taken.
#[inline(never)]
pub(super) fn rank_all(words: &[u32], ranks: &[u32], slots: &[u32]) -> Vec<u32> {
    let words = &words[..ranks.len()];
    let rank =
        |&slot: &u32| ranks[slot as usize / 32] + (words[slot as usize / 32] & ((1 << (slot % 32)) - 1)).count_ones();
    slots.iter().map(rank).collect()
}

impl Part {
    fn append(&mut self, mut next: Part) {
        if self.words.is_empty() {
            *self = next;
            return;
        }
        let rows_before = self.rows.len() as u32;
        let ranks_before = if self.ends.is_empty() { rows_before } else { self.ends.len() as u32 };
        if !self.ends.is_empty() || !next.ends.is_empty() {
            for part in [&mut *self, &mut next] {
                if part.ends.is_empty() {
                    part.ends.extend(1..=part.rows.len() as u32);
                }
            }
        }
        self.words.extend(next.words);
        self.ranks.extend(next.ranks.iter().map(|rank| rank + ranks_before));
        self.ends.extend(next.ends.iter().map(|end| end + rows_before));
        self.rows.extend(next.rows);
    }
}
