//! Foreign keys.
//!
//! A child that gains a key which its parent lacks, and a parent that loses a key which a child has, come to the same
//! question at the statement's end: is there a child with the key, and no parent? Cascades wait until then too, so the
//! statement never meets a row that its own cascade has changed.

use std::collections::VecDeque;

use basalt_compute::cast::cast;
use basalt_storage::{ForeignKey, Key, Pacer, Referral, TableId};
use basalt_types::{Batch, Result, Selection, Vector, bail};

use super::{ID_BYTES, RowWriter, shown};

/// Keys that refer to each other in a circle could be moved round it for ever.
const LONGEST_UPDATE_CHAIN: usize = 64;

/// A foreign key, with its index in each of the two tables.
#[derive(Clone)]
pub(super) struct Link {
    child: TableId,
    key: ForeignKey,
    child_index: usize,
    parent_index: usize,
}

#[derive(Default)]
pub(super) struct References {
    doubts: Vec<(Link, Vec<Key>)>,
    cascades: VecDeque<Cascade>,
    /// How many updates have led to the cascade that is being applied.
    depth: usize,
}

struct Cascade {
    link: Link,
    ids: Vec<u64>,
    /// The children's new keys, unless they are deleted.
    keys: Option<Batch>,
    depth: usize,
}

impl References {
    pub fn is_settled(&self) -> bool {
        self.doubts.is_empty() && self.cascades.is_empty()
    }
}

impl RowWriter<'_> {
    fn link(&self, child: TableId, key: &ForeignKey) -> Link {
        let child_index = self.table(child).schema.index_starting_with(&key.columns);
        let parent_index = self.table(key.parent).schema.index_named(&key.parent_key);
        let (child_index, parent_index) = child_index.zip(parent_index).expect("a foreign key keeps its indexes");
        Link { child, key: key.clone(), child_index, parent_index }
    }

    fn parent_keys(&self, link: &Link, ids: &[u64]) -> Result<Batch> {
        let parent = self.table(link.key.parent);
        parent.fetch(ids, &parent.schema.indexes[link.parent_index].columns, &self.context.budget)
    }

    fn doubt(&mut self, link: Link, keys: Vec<Key>) -> Result<()> {
        if !keys.is_empty() {
            self.memory.grow(keys.iter().map(Key::bytes).sum())?;
            self.references.doubts.push((link, keys));
        }
        Ok(())
    }

    /// Looks for the parents of rows that are new, or whose `changed` columns are.
    pub(super) async fn note_new_references(
        &mut self,
        id: TableId,
        ids: &[u64],
        changed: Option<&[usize]>,
    ) -> Result<()> {
        let mut pacer = Pacer::default();
        for at in 0..self.table(id).schema.foreign_keys.len() {
            let key = &self.table(id).schema.foreign_keys[at];
            if changed.is_some_and(|changed| !key.columns.iter().any(|column| changed.contains(column))) {
                continue;
            }
            let (link, mut missing) = (self.link(id, key), Vec::new());
            let values = self.table(id).fetch(ids, &key.columns, &self.context.budget)?;
            for row in 0..ids.len() {
                let mut key = Key::of_row(values.columns(), row);
                if !key.has_null() && self.table(link.key.parent).find(link.parent_index, &mut key).is_none() {
                    missing.push(key);
                }
                pacer.advance(32).await;
            }
            self.doubt(link, missing)?;
        }
        Ok(())
    }

    /// The keys by which other rows may refer to these, as far as a change to the `changed` columns can touch them.
    pub(super) fn referred_keys(
        &self,
        id: TableId,
        ids: &[u64],
        changed: Option<&[usize]>,
    ) -> Result<Vec<(Link, Batch)>> {
        let indexes = &self.table(id).schema.indexes;
        let is_touched = |index: &basalt_storage::Index| changed.is_none_or(|changed| index.has_any(changed));
        if !indexes.iter().any(is_touched) {
            return Ok(Vec::new());
        }
        let links = self.catalog.references_to(id).map(|(child, key)| self.link(child.id, key));
        let touched = links.filter(|link| is_touched(&indexes[link.parent_index]));
        touched.map(|link| self.parent_keys(&link, ids).map(|keys| (link, keys))).collect()
    }

    /// Finds the children of rows that were deleted, or of the `updated` ones whose keys have changed.
    pub(super) async fn note_lost_keys(&mut self, old_keys: Vec<(Link, Batch)>, updated: Option<&[u64]>) -> Result<()> {
        let mut pacer = Pacer::default();
        for (link, old) in old_keys {
            let new = updated.map(|ids| self.parent_keys(&link, ids)).transpose()?;
            let referral = if new.is_some() { link.key.on_update } else { link.key.on_delete };
            let (mut lost, mut ids, mut parents) = (Vec::new(), Vec::new(), Vec::new());
            for row in 0..old.len() {
                pacer.advance(64).await;
                let mut key = Key::of_row(old.columns(), row);
                if key.has_null() || new.as_ref().is_some_and(|new| Key::of_row(new.columns(), row) == key) {
                    continue;
                }
                let positions = self.table(link.child).positions_of(link.child_index, &mut key);
                if referral == Referral::Restrict {
                    lost.extend((!positions.is_empty()).then_some(key));
                    continue;
                }
                self.memory.grow(ID_BYTES * (positions.end - positions.start))?;
                self.table(link.child).read_ids(link.child_index, positions, &mut ids);
                parents.resize(ids.len(), row as u32);
            }
            if !ids.is_empty() {
                let keys =
                    self.child_keys(&link, referral, new.map(|new| new.select(&Selection::new(parents))), ids.len())?;
                let depth = if keys.is_some() { self.references.depth + 1 } else { 0 };
                self.references.cascades.push_back(Cascade { link: link.clone(), ids, keys, depth });
            }
            self.doubt(link, lost)?;
        }
        Ok(())
    }

    fn child_keys(&self, link: &Link, referral: Referral, new: Option<Batch>, rows: usize) -> Result<Option<Batch>> {
        let (child, parent) = (self.table(link.child), self.table(link.key.parent));
        let pairs = link.key.columns.iter().zip(&parent.schema.indexes[link.parent_index].columns).enumerate();
        let columns =
            pairs.map(|(at, (&own, &referred))| match new.as_ref().filter(|_| referral == Referral::Cascade) {
                Some(new) => {
                    cast(new.column(at), &parent.columns[referred].data_type, &child.columns[own].data_type, false)
                }
                None => Ok(Vector::nulls(&child.columns[own].data_type, rows)),
            });
        let is_delete = referral == Referral::Cascade && new.is_none();
        (!is_delete).then(|| Ok(Batch::new(columns.collect::<Result<Vec<_>>>()?, rows))).transpose()
    }

    pub(super) async fn settle_references(&mut self) -> Result<()> {
        while let Some(Cascade { link, ids, keys, depth }) = self.references.cascades.pop_front() {
            if depth > LONGEST_UPDATE_CHAIN {
                bail!(
                    LimitExceeded,
                    "an update cascades through \"{}\" more than {LONGEST_UPDATE_CHAIN} times",
                    link.key.name
                );
            }
            self.references.depth = depth;
            for start in (0..ids.len()).step_by(self.context.tuning.batch_rows) {
                let rows = (start..ids.len()).take(self.context.tuning.batch_rows);
                let left = rows.filter(|&row| self.table(link.child).has_row(ids[row])).map(|row| row as u32);
                let left = Selection::new(Vec::from_iter(left));
                match &keys {
                    Some(keys) => {
                        self.update(link.child, &left.gather(&ids), (&link.key.columns, &keys.select(&left))).await?
                    }
                    None => self.delete(link.child, &left.gather(&ids)).await?,
                }
                basalt_types::task::pause().await;
            }
        }
        let mut pacer = Pacer::default();
        for (link, keys) in std::mem::take(&mut self.references.doubts) {
            let (child, parent) = (self.table(link.child), self.table(link.key.parent));
            for mut key in keys {
                if parent.find(link.parent_index, &mut key).is_none()
                    && let Some(id) = child.find(link.child_index, &mut key)
                {
                    bail!(
                        Constraint,
                        "the foreign key \"{}\" is violated: table \"{}\" would have {}, and table \"{}\" no row with that key",
                        link.key.name,
                        child.name,
                        shown(child, id, &link.key.columns, &self.context.budget)?,
                        parent.name
                    );
                }
                pacer.advance(64).await;
            }
        }
        Ok(())
    }
}
