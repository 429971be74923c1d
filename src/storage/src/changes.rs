//! The change record: what differs between two snapshots.
//!
//! Snapshots share all that a write left alone, so the two of them are the record of a commit. It costs a writer
//! nothing, holds old and new values in full, and is read in time proportional to the change. Several commits are
//! merged by pairing the first one's `before` with the last one's `after`. Neither snapshot need descend from the
//! other, so the record of a rollback is found in the same way.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::pack_diff::changed_in_packs;
use crate::row::take_field;
use crate::table::Primary;
use crate::tree::{Diff, Tree};
use crate::{Catalog, Table};

#[derive(Clone, Copy, Debug)]
pub struct ChangeRecord<'a> {
    pub before: &'a Catalog,
    pub after: &'a Catalog,
}

/// A table that was written to. It was created if there is no `before`, and dropped if there is no `after`.
#[derive(Clone, Copy, Debug)]
pub struct TableChange<'a> {
    pub before: Option<&'a Arc<Table>>,
    pub after: Option<&'a Arc<Table>>,
}

/// Ascending insertion ids. [`Table::fetch`] gives their old values on one version, and their new ones on the other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedRows {
    pub inserted: Vec<u64>,
    pub updated: Vec<u64>,
    pub deleted: Vec<u64>,
    /// The columns in which any updated row differs.
    pub columns: BTreeSet<usize>,
}

type Pieces<'a> = Box<dyn Iterator<Item = ChangedRows> + Send + 'a>;

impl<'a> ChangeRecord<'a> {
    pub fn tables(self) -> impl Iterator<Item = TableChange<'a>> {
        let dropped = self.before.tables().filter(|table| self.after.table_by_id(table.id).is_none());
        let written = self.after.tables().filter_map(|table| {
            let before = self.before.table_by_id(table.id);
            (!before.is_some_and(|before| Arc::ptr_eq(before, table)))
                .then_some(TableChange { before, after: Some(table) })
        });
        dropped.map(|table| TableChange { before: Some(table), after: None }).chain(written)
    }
}

impl<'a> TableChange<'a> {
    /// The changed rows, in pieces of about `rows` or of one pack. `None` if the table was created, dropped or
    /// rewritten, so that all its old rows are gone and all its rows are new.
    pub fn rows(self, rows: usize) -> Option<Pieces<'a>> {
        let (before, after) = self.before.zip(self.after).filter(|(old, new)| old.generation == new.generation)?;
        match (&before.primary, &after.primary) {
            (Primary::Rows(old), Primary::Rows(new)) => Some(Box::new(changed_in_trees(old, new, rows))),
            (Primary::Packs(old), Primary::Packs(new)) => Some(Box::new(changed_in_packs(old, new))),
            _ => None,
        }
    }
}

pub(crate) fn changed_in_trees<'a>(
    old: &'a Tree,
    new: &'a Tree,
    rows: usize,
) -> impl Iterator<Item = ChangedRows> + 'a {
    let mut diff = Diff::new(old, new).peekable();
    std::iter::from_fn(move || {
        diff.peek()?;
        let mut changed = ChangedRows::default();
        for (id, old, new) in diff.by_ref().take(rows) {
            match (old, new) {
                (Some(mut old), Some(mut new)) => {
                    changed.updated.push(id);
                    let differs =
                        std::iter::from_fn(|| (!old.is_empty()).then(|| take_field(&mut old) != take_field(&mut new)));
                    changed.columns.extend((0..).zip(differs).filter(|(_, differs)| *differs).map(|(at, _)| at));
                }
                (Some(_), None) => changed.deleted.push(id),
                (None, _) => changed.inserted.push(id),
            }
        }
        Some(changed)
    })
}
