//! Rows arranged by key, and each key's rows by time.

use std::ops::Range;

use basalt_types::task::pause;
use basalt_types::{Reservation, Result, Selection, TaskContext};

use crate::sort::steps;

pub struct Timelines {
    /// Where each key's places start, and where the last ones end.
    starts: Vec<u32>,
    pub(super) times: Vec<i64>,
    pub(super) rows: Vec<u32>,
    _memory: Option<Reservation>,
}

impl Timelines {
    /// For a few rows that have one key and are in order.
    pub fn single(times: Vec<i64>) -> Self {
        let len = times.len() as u32;
        Self { starts: vec![0, len], rows: (0..len).collect(), times, _memory: None }
    }

    /// `keys` are below `key_count`. `order` is that of the rows by `times`, unless they are in it already.
    pub async fn build(
        context: &TaskContext,
        (keys, key_count): (&[u32], usize),
        times: &[i64],
        order: Option<&[Selection]>,
    ) -> Result<Self> {
        let bytes = 12 * keys.len() as u64 + 4 * key_count as u64;
        let memory = context.budget.reserve_buffer("arranging rows by time", bytes)?;
        // Each key's count is noted two entries on, and moves back by one as the rows are placed.
        let mut starts = vec![0; key_count + 2];
        for step in steps(context, 0..keys.len()) {
            keys[step].iter().for_each(|&key| starts[key as usize + 2] += 1);
            pause().await;
        }
        (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut lines = Self { starts, times: vec![0; keys.len()], rows: vec![0; keys.len()], _memory: Some(memory) };
        let as_they_are = steps(context, 0..if order.is_some() { 0 } else { keys.len() }).map(Selection::range);
        for piece in order.unwrap_or_default().iter().cloned().chain(as_they_are) {
            for &row in piece.iter() {
                let place = &mut lines.starts[keys[row as usize] as usize + 1];
                (lines.times[*place as usize], lines.rows[*place as usize]) = (times[row as usize], row);
                *place += 1;
            }
            pause().await;
        }
        lines.starts.pop();
        Ok(lines)
    }

    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number after the last row, which stands for no row.
    pub fn no_row(&self) -> u32 {
        self.rows.len() as u32
    }

    /// A key's places; none for a key that is not below the count.
    #[inline]
    pub(super) fn places(&self, key: usize) -> Range<usize> {
        match self.starts.get(key..) {
            Some(&[start, end, ..]) => start as usize..end as usize,
            _ => 0..0,
        }
    }
}
