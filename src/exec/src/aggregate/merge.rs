//! Merges the tables that threads have filled into one row per group, in the cheapest way that their keys allow.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use basalt_compute::aggregate::{GroupShape, GroupTable};
use basalt_compute::hash::{Collisions, hash_rows};
use basalt_compute::kernels::mask;
use basalt_compute::sort::{SortWord, ascends, partition, sort_few};
use basalt_storage::Pacer;
use basalt_types::task::{lock, pause, work};
use basalt_types::{Arrange, Batch, Buffer, Ints, Reservation, Result, Selection, TaskContext};

use super::grouping::BITMAP_GAIN;
use crate::profile::Meter;
use crate::rows::Rows;

const PURPOSE: &str = "grouping rows";
const PARTITION_BITS: u32 = 6;

/// The groups of some of the rows.
pub(super) struct Partial {
    pub groups: Batch,
    pub memory: Reservation,
    /// The first and last key, of the first column, if the groups are known to be in its order.
    pub keys: Option<(i64, i64)>,
    pub hashed: bool,
}

impl Partial {
    /// The groups in order of their first key, which is an integer and never NULL.
    pub async fn in_order(groups: Batch) -> Batch {
        const SLOTS_PER_GROUP: u64 = 16;
        let keys = groups.column(0).ints();
        let order = if ascends(keys) {
            return groups;
        } else if keys.span() < SLOTS_PER_GROUP * keys.len() as u64 {
            order_by_counting(keys)
        } else {
            sort_few(&[SortWord { values: keys.clone().into(), descending: false, nulls_first: false }], keys.len())
                .await
        };
        Batch::new(groups.columns().map(|column| column.gather(&order)), groups.len())
    }
}

/// The stable order of keys that fill much of their range.
fn order_by_counting(keys: &Ints) -> Selection {
    let (offsets, mut starts) = (keys.offsets_from(keys.min()), vec![0u32; keys.span() as usize + 1]);
    offsets.iter().for_each(|&offset| starts[offset as usize] += 1);
    let (mut start, mut order) = (0, vec![0; keys.len()]);
    starts.iter_mut().for_each(|count| start += std::mem::replace(count, start));
    for (row, &offset) in (0..).zip(offsets.iter()) {
        order[starts[offset as usize] as usize] = row;
        starts[offset as usize] += 1;
    }
    Selection::new(order)
}

/// Groups whose keys have the same top bits of their hash.
struct Partition {
    rows: Rows,
    len: usize,
    /// How many were left by the last merge.
    merged_len: usize,
}

pub(super) struct Merger {
    pub context: TaskContext,
    /// Whether the first key numbers buckets of time.
    pub by_time: bool,
    shape: GroupShape,
    partitions: Vec<Mutex<Partition>>,
    scattered: AtomicBool,
    /// Whether any of the scattered groups needed a hash table, which is worth avoiding in the merge.
    hashed: AtomicBool,
}

impl Merger {
    pub fn new(context: &TaskContext, shape: &GroupShape, by_time: bool) -> Self {
        let empty = |_| Mutex::new(Partition { rows: Rows::new(&context.budget, PURPOSE), len: 0, merged_len: 0 });
        let partitions = (0..if shape.keys.is_empty() { 0 } else { 1 << PARTITION_BITS }).map(empty).collect();
        Self {
            context: context.clone(),
            by_time,
            shape: shape.merger(),
            partitions,
            scattered: false.into(),
            hashed: false.into(),
        }
    }

    pub fn no_rows(&self) -> Rows {
        Rows::new(&self.context.budget, PURPOSE)
    }

    fn width(&self) -> usize {
        self.shape.keys.len() + self.shape.primitives.len()
    }

    /// Groups may carry the hashes of their keys in an extra column.
    fn hashes(&self, groups: &Batch) -> Buffer<u32> {
        if groups.width() > self.width() {
            return groups.column(self.width()).ints().offsets_from(0);
        }
        let keys = Vec::from_iter(groups.columns().take(self.shape.keys.len()).cloned());
        hash_rows(&keys, groups.len()).iter().map(|hash| (hash >> 32) as u32).collect()
    }

    /// Deals groups out to the partitions. One that holds mostly repeats is merged, so memory follows groups, not rows.
    pub async fn scatter(&self, partial: Partial) -> Result<()> {
        self.scattered.store(true, Relaxed);
        let tuning = &self.context.tuning;
        self.hashed.fetch_or(partial.hashed, Relaxed);
        for mut chunk in partial.groups.chunks(tuning.partition_rows) {
            let hashes = self.hashes(&chunk);
            let dealt = partition(&Selection::range(0..chunk.len()), |row| {
                (hashes[row as usize] >> (32 - PARTITION_BITS)) as u8
            });
            if partial.hashed {
                chunk.push(Ints::from_codes(hashes, 0, u32::MAX.into()).into());
            }
            for (partition, rows) in self.partitions.iter().zip(dealt).filter(|(_, rows)| !rows.is_empty()) {
                let mut own = self.no_rows();
                own.push(&chunk.select(&Selection::new(rows)))?;
                if let Some(overgrown) = self.deposit(partition, own) {
                    let (groups, mut merged) = (self.merge(overgrown).await?, self.no_rows());
                    lock(partition).merged_len = groups.0.len();
                    merged.adopt(groups);
                    lock(partition).add(merged);
                }
            }
            pause().await;
        }
        Ok(())
    }

    /// Adds rows to a partition, and takes all of its rows out if they are due to be merged. The first partition is
    /// merged often, as a sample of how many groups the others have.
    fn deposit(&self, partition: &Mutex<Partition>, rows: Rows) -> Option<Rows> {
        let sampled = lock(&self.partitions[0]).merged_len.max(self.context.tuning.local_groups / 32);
        let growth = if std::ptr::eq(partition, &self.partitions[0]) { 2 } else { 3 };
        let mut partition = lock(partition);
        partition.add(rows);
        (partition.len > growth * sampled.max(partition.merged_len)).then(|| {
            partition.len = 0;
            std::mem::replace(&mut partition.rows, self.no_rows())
        })
    }

    pub async fn merge(&self, rows: Rows) -> Result<(Batch, Reservation)> {
        let (tuning, mut since_pause) = (&self.context.tuning, 0);
        let mut table = GroupTable::new(&self.shape, &self.context.budget);
        table.expect(rows.len().min(tuning.local_groups as u64) as usize);
        for batch in rows.batches.iter().flat_map(|batch| batch.chunks(tuning.batch_rows)) {
            table.add(&batch)?;
            since_pause += batch.len();
            if since_pause >= tuning.morsel_rows / 2 {
                since_pause = 0;
                pause().await;
            }
        }
        table.finish()
    }

    /// Groups that can have no other part go straight to the output, and only the rest through a table.
    async fn merge_partition(&self, mut rows: Rows) -> Result<Rows> {
        let (mut output, mut pacer) = (self.no_rows(), Pacer::default());
        if self.hashed.load(Relaxed) {
            let _memory =
                self.context.budget.reserve_buffer(PURPOSE, (4 + Collisions::MOST_BYTES_PER_ROW) * rows.len())?;
            let (mut collisions, mut hashes) = (Collisions::new(rows.len() as usize), Vec::new());
            for batch in &rows.batches {
                collisions.add(hashes.push_mut(self.hashes(batch)));
                pacer.advance(batch.len()).await;
            }
            for (batch, hashes) in rows.batches.iter_mut().zip(hashes) {
                let (groups, alone) = (batch.project(0..self.width()), collisions.alone(&hashes));
                if 2 * mask::count(&alone) > alone.len() {
                    output.push(&groups.select(&mask::positions(&alone)))?;
                    *batch = groups.select(&mask::positions(&mask::not(&alone)));
                }
                pacer.advance(groups.len() * groups.width()).await;
            }
        }
        output.adopt(self.merge(rows).await?);
        Ok(output)
    }

    pub async fn finish(self: &Arc<Self>, mut partials: Vec<Partial>, meter: &Meter) -> Result<Rows> {
        let (tuning, mut output) = (&self.context.tuning, self.no_rows());
        partials.retain(|partial| !partial.groups.is_empty());
        partials.arrange_by_key(|partial| partial.keys);
        let groups: usize = partials.iter().map(|partial| partial.groups.len()).sum();
        let hashed = partials.iter().any(|partial| partial.hashed);
        let in_order = partials.iter().all(|partial| partial.keys.is_some())
            && (self.by_time
                || partials.windows(2).all(|pair| pair[0].keys.map(|keys| keys.1) <= pair[1].keys.map(|keys| keys.0)));
        let most = match (hashed, self.shape.primitives.is_empty()) {
            (true, _) => tuning.partition_rows / 4,
            (false, true) => tuning.local_groups * BITMAP_GAIN,
            (false, false) => tuning.local_groups,
        };
        let few = self.partitions.is_empty() || groups <= most;
        if self.scattered.load(Relaxed) || !(partials.len() <= 1 || in_order || few) {
            meter.note("merged by partition");
            return self.merge_partitions(partials).await;
        }
        meter.note(if in_order {
            "in key order"
        } else if hashed {
            "hash index"
        } else {
            "array index"
        });
        if in_order && partials.len() > 1 {
            return self.merge_ranges(partials).await;
        }
        partials.into_iter().for_each(|partial| output.adopt((partial.groups, partial.memory)));
        if output.batches.len() <= 1 {
            return Ok(output);
        }
        let mut merged = self.no_rows();
        merged.adopt(self.merge(output).await?);
        Ok(merged)
    }

    async fn merge_partitions(self: &Arc<Self>, partials: Vec<Partial>) -> Result<Rows> {
        let scatter = |partial| {
            let merger = self.clone();
            work(async move { merger.scatter(partial).await })
        };
        self.context.parallel(partials.into_iter().map(scatter)).await?;
        let merge = |partition: &Mutex<Partition>| {
            let (merger, rows) = (self.clone(), std::mem::replace(&mut lock(partition).rows, self.no_rows()));
            work(async move { merger.merge_partition(rows).await })
        };
        let mut output = self.no_rows();
        let merged = self.context.parallel(self.partitions.iter().map(merge)).await?;
        merged.into_iter().for_each(|groups| output.append(groups));
        Ok(output)
    }
}

impl Partition {
    fn add(&mut self, rows: Rows) {
        self.len += rows.len() as usize;
        self.rows.append(rows);
    }
}
