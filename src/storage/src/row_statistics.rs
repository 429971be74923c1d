//! Statistics and samples of either kind of table. A column table keeps its own as it is written. Those of a row table
//! come from a sample, which is drawn again once a fifth of the rows have changed, so writes pay nothing for them.

use std::collections::BTreeMap;

use basalt_types::task::lock;
use basalt_types::{Arrange, Batch, Budget, Result, Value};

use crate::store::spread;
use crate::{Key, ROW_ID, Statistics, Table};

const SAMPLE_ROWS: usize = 512;

pub(crate) struct Sampled {
    writes: u64,
    columns: BTreeMap<usize, Statistics>,
}

impl Table {
    /// The given columns of at most `rows` rows, spread over the table.
    pub fn sample(&self, columns: &[usize], rows: usize, budget: &Budget) -> Result<Batch> {
        let Some(tree) = self.tree() else { return self.packs().expect("it has no tree").sample(columns, rows) };
        let mut entries = Vec::new();
        spread(tree.len(), tree.len().min(rows as u64) as usize).for_each(|at| tree.read(at..at + 1, &mut entries));
        self.decode(&entries, columns, budget)
    }

    /// Of a row table, even the bounds are estimates.
    pub fn statistics(&self, column: usize, budget: &Budget) -> Statistics {
        let unknown = Statistics {
            min: Value::Null,
            max: Value::Null,
            null_count: 0,
            distinct: self.rows(),
            sorted: false,
            known_unique: false,
        };
        match self.packs() {
            _ if column == ROW_ID => return unknown,
            Some(store) => return store.statistics(column),
            None => {}
        }
        let mut sampled = lock(&self.derived.sampled);
        sampled.take_if(|sampled| sampled.writes.abs_diff(self.writes) > self.rows() / 5);
        let sampled = sampled.get_or_insert_with(|| Sampled { writes: self.writes, columns: BTreeMap::new() });
        let estimate = || match self.sample(&[column], SAMPLE_ROWS, budget) {
            Ok(sample) if !sample.is_empty() => self.estimate(column, &sample, unknown),
            _ => unknown,
        };
        sampled.columns.entry(column).or_insert_with(estimate).clone()
    }

    fn estimate(&self, column: usize, sample: &Batch, unknown: Statistics) -> Statistics {
        let values = sample.column(0);
        let present = (0..sample.len()).filter(|&row| values.is_valid(row));
        let mut keys = Vec::from_iter(present.map(|row| (Key::of_row([values], row), row)));
        keys.arrange();
        let runs = || keys.chunk_by(|left, right| left.0 == right.0);
        let (seen, once) = (runs().count() as f64, runs().filter(|run| run.len() == 1).count() as f64);
        let (scale, taken) = (self.rows() as f64 / sample.len() as f64, keys.len().max(1) as f64);
        let value = |key: Option<&(Key, usize)>| {
            key.map_or(Value::Null, |(_, row)| values.value(*row, &self.columns[column].data_type))
        };
        Statistics {
            min: value(keys.first()),
            max: value(keys.last()),
            null_count: (values.null_count() as f64 * scale) as u64,
            // Haas and Stokes: the more values were seen only once, the more were not seen at all.
            distinct: (seen * taken / (taken - once + once / scale)).round() as u64,
            ..unknown
        }
    }
}
