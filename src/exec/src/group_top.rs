//! Thins out the input of a limit for each group. Each thread remembers the best few leading keys of every group that
//! it has met, and drops the rows that those beat. What is left is sorted as usual.

use basalt_compute::group::Grouper;
use basalt_compute::kernels::mask;
use basalt_compute::sort::leading_keys;
use basalt_types::{Batch, Budget, DataType, Reservation, Result};

use crate::builder::Builder;
use crate::pipeline::Step;
use crate::profile::Meter;
use crate::sort::{SortInput, WordColumn};

/// A key that enters a group's best moves up to this many others.
const LARGEST_LIMIT: u64 = 128;
/// With more groups than fit, few rows are beaten, and the thread stops trying.
const MOST_BYTES: u64 = 64 << 20;

#[derive(Clone)]
struct Setup {
    groups: Vec<(usize, DataType)>,
    key: WordColumn,
    limit: usize,
    budget: Budget,
}

struct GroupTop {
    setup: Setup,
    table: Option<Table>,
}

struct Table {
    grouper: Grouper,
    /// For each group, its best keys from the worst of them down.
    best: Vec<i64>,
    memory: Reservation,
}

impl Builder {
    /// The first `group_keys` sort keys are the groups, of each of which only the first `limit` rows are wanted.
    pub fn drop_beaten_rows(&self, input: &mut SortInput, group_keys: usize, limit: u64, meter: &Meter) {
        // Of the words of a wide key, the first is nearly always the same.
        let mut words = input.layout.0.iter().filter(|word| word.key == group_keys);
        if let (Some(key), None, 1..=LARGEST_LIMIT) = (words.next(), words.next(), limit) {
            let types = input.flow.types();
            let groups = input.layout.columns_of_first_keys(group_keys).map(|column| (column, types[column].clone()));
            let budget = self.environment.task.budget.clone();
            input.flow.then(
                GroupTop::boxed(Setup { groups: groups.collect(), key: key.clone(), limit: limit as usize, budget }),
                meter,
            );
        }
    }
}

impl GroupTop {
    fn boxed(setup: Setup) -> Box<dyn Step> {
        let grouper = Grouper::new(&Vec::from_iter(setup.groups.iter().map(|(_, data_type)| data_type.clone())));
        let memory = setup.budget.reservation("finding the first rows of each group");
        Box::new(Self { setup, table: Some(Table { grouper, best: Vec::new(), memory }) })
    }
}

impl Step for GroupTop {
    fn start(&mut self, batch: Batch) -> Result<Batch> {
        let (Some(table), Setup { groups, key, limit, .. }) = (&mut self.table, &self.setup) else { return Ok(batch) };
        let groups = Vec::from_iter(groups.iter().map(|(column, _)| batch.column(*column).clone()));
        let numbers = table.grouper.assign(&groups, batch.len()).into_numbers();
        let bytes = 2 * (table.grouper.bytes() + 8 * *limit as u64 * table.grouper.len() as u64);
        if bytes > MOST_BYTES || table.memory.resize(bytes).is_err() {
            self.table = None;
            return Ok(batch);
        }
        table.best.resize(table.grouper.len() * limit, i64::MAX);
        let keys = leading_keys(batch.column(key.column), key.descending, key.nulls_first);
        let mut rows = mask::positions(&unbeaten(&table.best, *limit, &numbers, &keys));
        let (numbers, keys) = (rows.gather(&numbers), rows.gather(&keys));
        enter(&mut table.best, *limit, &numbers, &keys);
        rows = rows.compose(&mask::positions(&unbeaten(&table.best, *limit, &numbers, &keys)));
        Ok(batch.select(&rows))
    }

    fn fork(&self) -> Box<dyn Step> {
        Self::boxed(self.setup.clone())
    }
}

/// A row that ties with the worst of its group's best is left for the later keys to decide.
#[inline(never)]
fn unbeaten(best: &[i64], limit: usize, groups: &[u32], keys: &[i64]) -> Vec<u8> {
    groups.iter().zip(keys).map(|(&group, &key)| u8::from(key <= best[group as usize * limit])).collect()
}

#[inline(never)]
fn enter(best: &mut [i64], limit: usize, groups: &[u32], keys: &[i64]) {
    // Rows often come from the worst to the best, as times do when the latest are wanted.
    for (&group, &key) in groups.iter().zip(keys).rev() {
        let best = &mut best[group as usize * limit..][..limit];
        if key < best[0] {
            let mut place = 0;
            while place + 1 < limit && key < best[place + 1] {
                best[place] = best[place + 1];
                place += 1;
            }
            best[place] = key;
        }
    }
}
