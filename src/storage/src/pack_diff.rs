//! The rows in which two versions of a column store differ.
//!
//! Both lists of packs are in order of id, and are walked side by side. A pack or a column that the versions share is
//! skipped, so this reads no more than the writes between them have copied.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::Comparison;
use basalt_compute::kernels::compare::compare;
use basalt_compute::kernels::mask;
use basalt_types::{Buffer, Data, Selection, Vector};

use crate::{ChangedRows, ColumnStore, Pack};

/// The rows of a store that have not been compared yet.
struct Cursor<'a> {
    store: &'a ColumnStore,
    pack: usize,
    row: usize,
}

/// Consecutive rows of one pack.
struct Stretch<'a> {
    store: &'a ColumnStore,
    pack: &'a Pack,
    rows: Range<usize>,
}

impl<'a> Cursor<'a> {
    fn pack(&self) -> Option<&'a Arc<Pack>> {
        (self.pack < self.store.pack_count()).then(|| self.store.pack(self.pack))
    }

    /// Takes the current pack's rows up to and including an id.
    fn take_through(&mut self, last_id: u64) -> Option<Stretch<'a>> {
        let pack = self.pack()?;
        let (mut end, mut beyond) = (self.row, pack.len());
        while end < beyond {
            let middle = end.midpoint(beyond);
            (end, beyond) = if pack.marks.id(middle) <= last_id { (middle + 1, beyond) } else { (end, middle) };
        }
        let rows = self.row..end;
        (self.pack, self.row) = if end == pack.len() { (self.pack + 1, 0) } else { (self.pack, end) };
        (!rows.is_empty()).then_some(Stretch { store: self.store, pack, rows })
    }
}

impl Stretch<'_> {
    fn id(&self, row: usize) -> u64 {
        self.pack.marks.id(self.rows.start + row)
    }

    fn ids(&self, rows: &[u32]) -> Vec<u64> {
        rows.iter().map(|&row| self.id(row as usize)).collect()
    }

    fn live(&self) -> Buffer<u8> {
        self.pack.live().map_or_else(|| vec![1; self.rows.len()].into(), |live| live.slice(self.rows.clone()))
    }

    fn live_ids(&self) -> Vec<u64> {
        self.ids(&mask::positions(&self.live()))
    }

    fn column(&self, column: usize) -> Vector {
        self.store
            .read_from(self.pack, column)
            .expect("the write that replaced a column has read it")
            .slice(self.rows.clone())
    }

    fn has_ids_of(&self, other: &Self) -> bool {
        let len = self.rows.len();
        let is_run = |stretch: &Self| stretch.id(len - 1) - stretch.id(0) + 1 == len as u64;
        len == other.rows.len()
            && self.id(0) == other.id(0)
            && ((is_run(self) && is_run(other)) || (1..len).all(|row| self.id(row) == other.id(row)))
    }
}

pub(crate) fn changed_in_packs<'a>(
    old: &'a ColumnStore,
    new: &'a ColumnStore,
) -> impl Iterator<Item = ChangedRows> + 'a {
    let shared = if Arc::ptr_eq(&old.sealed, &new.sealed) { old.sealed.len() } else { 0 };
    let [mut old, mut new] = [old, new].map(|store| Cursor { store, pack: shared, row: 0 });
    std::iter::from_fn(move || {
        while old.pack().zip(new.pack()).is_some_and(|(old, new)| Arc::ptr_eq(old, new)) && old.row + new.row == 0 {
            (old.pack, new.pack) = (old.pack + 1, new.pack + 1);
        }
        let last_id = old.pack().into_iter().chain(new.pack()).map(|pack| pack.marks.last_id()).min()?;
        Some(match (old.take_through(last_id), new.take_through(last_id)) {
            (Some(old), Some(new)) if old.has_ids_of(&new) => changed_in_place(&old, &new),
            (Some(old), Some(new)) => changed_by_id(&old, &new),
            (old, new) => {
                let [deleted, inserted] = [old, new].map(|only| only.map(|only| only.live_ids()).unwrap_or_default());
                ChangedRows { deleted, inserted, ..ChangedRows::default() }
            }
        })
    })
}

fn changed_in_place(old: &Stretch, new: &Stretch) -> ChangedRows {
    let (was_live, is_live) = (old.live(), new.live());
    let only_in = |one: &[u8], other: &[u8]| old.ids(&mask::positions(&mask::and(one, &mask::not(other))));
    let (deleted, inserted) = (only_in(&was_live, &is_live), only_in(&is_live, &was_live));
    let mut changed = ChangedRows { deleted, inserted, ..ChangedRows::default() };
    let is_shared =
        |&column: &usize| old.rows == new.rows && Arc::ptr_eq(&old.pack.columns[column], &new.pack.columns[column]);
    let copied = (0..old.pack.columns.len()).filter(|column| !is_shared(column));
    let mut pairs = copied.map(|column| (column, old.column(column), new.column(column)));
    changed.updated = old.ids(&updated_rows(&mut pairs, &mask::and(&was_live, &is_live), &mut changed));
    changed
}

/// For stretches of which one has had its dead rows taken out, or has more rows.
fn changed_by_id(old: &Stretch, new: &Stretch) -> ChangedRows {
    let mut changed = ChangedRows::default();
    let (old_rows, new_rows) = (mask::positions(&old.live()), mask::positions(&new.live()));
    let (mut new_rows, mut kept) =
        (new_rows.iter().map(|&row| (row, new.id(row as usize))).peekable(), [vec![], vec![]]);
    for &row in old_rows.iter() {
        let id = old.id(row as usize);
        changed.inserted.extend(std::iter::from_fn(|| new_rows.next_if(|&(_, new_id)| new_id < id)).map(|(_, id)| id));
        match new_rows.next_if(|&(_, new_id)| new_id == id) {
            Some((new_row, _)) => kept.iter_mut().zip([row, new_row]).for_each(|(rows, row)| rows.push(row)),
            None => changed.deleted.push(id),
        }
    }
    changed.inserted.extend(new_rows.map(|(_, id)| id));
    let [old_kept, new_kept] = kept.map(Selection::new);
    let columns = (0..old.pack.columns.len()).filter(|_| !old_kept.is_empty());
    let mut pairs =
        columns.map(|column| (column, old.column(column).gather(&old_kept), new.column(column).gather(&new_kept)));
    changed.updated = old.ids(&old_kept.compose(&updated_rows(&mut pairs, &vec![1; old_kept.len()], &mut changed)));
    changed
}

/// Those of the `compared` rows in which the two versions of any column differ. Notes each such column.
fn updated_rows(
    columns: &mut dyn Iterator<Item = (usize, Vector, Vector)>,
    compared: &[u8],
    changed: &mut ChangedRows,
) -> Selection {
    let mut updated = Buffer::zeros(compared.len());
    for (column, old, new) in columns {
        let differs = mask::and(&differences(&old, &new), compared);
        if mask::count(&differs) > 0 {
            changed.columns.insert(column);
            updated = mask::or(&updated, &differs);
        }
    }
    mask::positions(&updated)
}

/// Stricter than SQL, for which 0 is -0 and a month is 30 days.
fn differences(old: &Vector, new: &Vector) -> Buffer<u8> {
    let by_row = |differs: &dyn Fn(usize) -> bool| {
        let in_row = |row| old.is_valid(row) != new.is_valid(row) || (old.is_valid(row) && differs(row));
        (0..old.len()).map(|row| u8::from(in_row(row))).collect()
    };
    match (old.data(), new.data()) {
        (Data::Floats(before), Data::Floats(after)) if old.validity().or(new.validity()).is_none() => before
            .iter()
            .zip(after.iter())
            .map(|(before, after)| u8::from(before.to_bits() != after.to_bits()))
            .collect(),
        (Data::Floats(old), Data::Floats(new)) => by_row(&|row| old[row].to_bits() != new[row].to_bits()),
        (Data::Intervals(old), Data::Intervals(new)) => {
            let parts = |interval: basalt_types::Interval| (interval.months, interval.days, interval.micros);
            by_row(&|row| parts(old[row]) != parts(new[row]))
        }
        _ => compare(old, Comparison::Distinct, new).mask(),
    }
}
