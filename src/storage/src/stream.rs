//! A column table that rows are only ever added to, and whose old rows go by their time.

use std::sync::Arc;

use basalt_types::{Batch, Ints, Result, TaskContext};

use crate::table::Primary;
use crate::{Pack, ROW_ID, Table, ids_in};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stream {
    pub watermark: Option<Watermark>,
    /// After so long without a row, the watermark follows those of the streams that this one is joined to.
    pub idle_ms: Option<u64>,
    /// Whether it keeps only the rows that joins need. A table with a watermark keeps all.
    pub forgets: bool,
}

/// The latest time in a column, less a delay. Both are stored integers of that column's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watermark {
    pub column: usize,
    pub delay: i64,
}

/// How far a stream has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub watermark: Option<i64>,
    pub late_rows: u64,
    /// The oldest first.
    pub latest_late: Arc<[LateRow]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LateRow {
    pub time: i64,
    /// As it was when the row came.
    pub watermark: i64,
    pub json: Arc<str>,
}

fn times_of(pack: &Pack, column: usize) -> Option<(i64, i64)> {
    let summary = pack.summary(column);
    Some((summary.min.stored_integer()? as i64, summary.max.stored_integer()? as i64))
}

impl Table {
    /// The insertion id that the next row gets, which is also how many rows were ever added.
    pub fn next_row_id(&self) -> u64 {
        self.next_id
    }

    /// Some columns of a column table's rows from an insertion id on, a pack at a time and without copying.
    pub fn rows_from<'a>(
        &'a self,
        first: u64,
        columns: &'a [usize],
    ) -> impl Iterator<Item = Result<Batch>> + Send + 'a {
        self.packs().into_iter().flat_map(move |store| {
            (store.packs_before(first)..store.pack_count()).map(move |index| {
                let (rows, pack) = (store.live_rows(index, columns)?, store.pack(index));
                let is_earlier = |row: &usize| pack.marks.id(*row) < first;
                let earlier = match pack.marks.row_of(first) {
                    Some(row) if pack.live().is_none() => row,
                    _ => (0..pack.len()).take_while(is_earlier).filter(|&row| pack.is_live(row)).count(),
                };
                Ok(rows.slice(earlier..rows.len()))
            })
        })
    }

    /// The latest time that a column table has in a column of integers, or had in a row that it has not yet let go of.
    pub fn latest_time(&self, column: usize) -> Option<i64> {
        self.packs()?.packs().filter_map(|pack| Some(times_of(pack, column)?.1)).max()
    }

    /// Drops the packs whose rows are all before an insertion id, and before each of some times in their columns.
    pub async fn forget_packs(&mut self, id: u64, times: &[(usize, i64)], context: &TaskContext) -> Result<()> {
        let Primary::Packs(store) = &mut self.primary else { return Ok(()) };
        let is_old = |pack: &Pack| {
            times.iter().all(|&(column, time)| times_of(pack, column).is_none_or(|(_, latest)| latest < time))
        };
        let old = Vec::from_iter((0..store.packs_before(id)).filter(|&pack| is_old(store.pack(pack))));
        self.writes += Box::pin(store.drop_packs(&old, context)).await?;
        Ok(())
    }

    /// Deletes the rows of a column table whose time in a column is before `time`.
    pub async fn delete_before(&mut self, column: usize, time: i64, context: &TaskContext) -> Result<()> {
        let Some(store) = self.packs() else { return Ok(()) };
        let mut ids = Vec::new();
        for pack in 0..store.pack_count() {
            if times_of(store.pack(pack), column).is_some_and(|(earliest, _)| earliest < time) {
                let rows = store.live_rows(pack, &[column, ROW_ID])?;
                let (times, values) = (rows.column(0), Ints::values(rows.column(0).ints()));
                let is_old = |(row, _): &(usize, u64)| values[*row] < time && times.is_valid(*row);
                ids.extend(ids_in(rows.column(1)).into_iter().enumerate().filter(is_old).map(|(_, id)| id));
                basalt_types::task::pause().await;
            }
        }
        if ids.is_empty() { Ok(()) } else { self.delete(&ids, context).await }
    }
}
