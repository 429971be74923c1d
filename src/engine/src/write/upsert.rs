//! Inserts rows whose keys may be taken.
//!
//! The outcome is that of taking the rows one by one. They are gathered into a wave for as long as none touches a key or
//! a row of an earlier one in it, and each wave is applied in bulk.

use std::collections::BTreeSet;

use basalt_compute::kernels::mask;
use basalt_plan::{Conflict, Resolution, RowExprs};
use basalt_storage::{Key, Pacer, Table};
use basalt_types::{Batch, Result, Selection};

use super::RowWriter;

#[derive(Default)]
struct Wave {
    /// The rows to insert, and their keys in the watched indexes.
    fresh: Vec<u32>,
    keys: BTreeSet<(usize, Key)>,
    /// The rows whose keys are taken, and the ids of the rows that have them.
    clashing: Vec<u32>,
    holders: Vec<u64>,
    touched: BTreeSet<u64>,
}

/// The keys of the next few rows, which are looked up together.
#[derive(Default)]
struct Lookahead {
    /// For each index: its number, each row's key, and the row of the table that has that key.
    indexes: Vec<(usize, Vec<Key>, Vec<Option<u64>>)>,
    /// Whether the table has been written to since.
    is_stale: bool,
}

impl Lookahead {
    const ROWS: usize = 128;

    fn new(table: &Table, indexes: &[usize], rows: &Batch) -> Self {
        let look_up = |&index: &usize| {
            let columns = || table.schema.indexes[index].columns.iter().map(|&column| rows.column(column));
            let mut keys = Vec::from_iter((0..rows.len()).map(|row| Key::of_row(columns(), row)));
            let mut holders = table.find_all(index, &mut keys);
            holders.iter_mut().zip(&keys).for_each(|(holder, key)| _ = holder.take_if(|_| key.has_null()));
            (index, keys, holders)
        };
        Self { indexes: indexes.iter().map(look_up).collect(), is_stale: false }
    }

    /// Hands over those of a row's keys that can be taken.
    fn keys(&mut self, row: usize) -> impl Iterator<Item = (usize, Key)> {
        let keys = self.indexes.iter_mut().map(move |(index, keys, _)| (*index, std::mem::take(&mut keys[row])));
        keys.filter(|(_, key)| !key.has_null())
    }

    /// The distinct rows that have any of the row's `keys`.
    fn find_holders(&self, table: &Table, keys: &mut [(usize, Key)], row: usize, holders: &mut Vec<u64>) {
        holders.clear();
        let add = |id| holders.extend((!holders.contains(&id)).then_some(id));
        match self.is_stale {
            true => keys.iter_mut().filter_map(|(index, key)| table.find(*index, key)).for_each(add),
            false => self.indexes.iter().filter_map(|(.., known)| known[row]).for_each(add),
        }
    }
}

impl RowWriter<'_> {
    pub(super) async fn upsert(&mut self, conflict: &Conflict, rows: Batch) -> Result<()> {
        let (id, mut wave, mut pacer) = (self.write.table, Wave::default(), Pacer::default());
        let schema = self.table(id).schema.clone();
        let moves_keys = matches!(&conflict.resolution, Resolution::Update { columns, .. }
            if schema.indexes.iter().any(|index| index.is_unique() && index.has_any(columns)));
        let (mut ahead, mut keys, mut holders) = (Lookahead::default(), Vec::new(), Vec::new());
        for row in 0..rows.len() {
            if row % Lookahead::ROWS == 0 {
                let next = rows.slice(row..rows.len().min(row + Lookahead::ROWS));
                ahead = Lookahead::new(self.table(id), &conflict.indexes, &next);
            }
            keys.clear();
            keys.extend(ahead.keys(row % Lookahead::ROWS));
            ahead.find_holders(self.table(id), &mut keys, row % Lookahead::ROWS, &mut holders);
            let depends = keys.iter().any(|key| wave.keys.contains(key))
                || holders.iter().any(|holder| wave.touched.contains(holder))
                || (moves_keys && !wave.holders.is_empty());
            // A wave updates before it inserts, and RETURNING follows the order of the rows.
            let overtakes = self.write.returning.is_some() && !holders.is_empty() && !wave.fresh.is_empty();
            if depends || overtakes {
                self.apply(std::mem::take(&mut wave), &conflict.resolution, &rows).await?;
                ahead.is_stale = true;
                ahead.find_holders(self.table(id), &mut keys, row % Lookahead::ROWS, &mut holders);
            }
            match conflict.resolution {
                Resolution::Ignore if !holders.is_empty() => holders.clear(),
                Resolution::Update { .. } if !holders.is_empty() => {
                    holders.truncate(1);
                    wave.clashing.push(row as u32);
                }
                _ => {
                    wave.fresh.push(row as u32);
                    wave.keys.extend(keys.drain(..));
                }
            }
            wave.touched.extend(&holders);
            wave.holders.extend(&holders);
            pacer.advance(128).await;
        }
        self.apply(wave, &conflict.resolution, &rows).await
    }

    async fn apply(&mut self, wave: Wave, resolution: &Resolution, rows: &Batch) -> Result<()> {
        let (table, mut ids) = (self.write.table, wave.holders);
        match resolution {
            _ if ids.is_empty() => {}
            Resolution::Update { columns, values, condition } => {
                let mut excluded = rows.select(&Selection::new(wave.clashing));
                if let Some(condition) = condition {
                    let kept = mask::positions(&mask::is_true(self.on_pairs(condition, &ids, &excluded)?.column(0)));
                    (ids, excluded) = (kept.gather(&ids), excluded.select(&kept));
                }
                self.update(table, &ids, (columns, &self.on_pairs(values, &ids, &excluded)?)).await?;
                self.count(&ids)?;
            }
            _ => self.delete(table, &ids).await?,
        }
        if !wave.fresh.is_empty() {
            self.insert(&rows.select(&Selection::new(wave.fresh))).await?;
        }
        Ok(())
    }

    /// Evaluates expressions that read old rows, and after their columns those of the rows that clash with them.
    fn on_pairs(&self, exprs: &RowExprs, ids: &[u64], excluded: &Batch) -> Result<Batch> {
        let table = self.table(self.write.table);
        let width = table.columns.len();
        let (old, new) = exprs.columns.split_at(exprs.columns.partition_point(|&column| column < width));
        let old = table.fetch(ids, old, &self.context.budget)?;
        self.evaluate(exprs, &old.beside(excluded.project(new.iter().map(|column| column - width))))
    }
}
