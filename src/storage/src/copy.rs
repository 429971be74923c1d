//! The column copy of a row table.
//!
//! A copy remembers the version of the rows that it mirrors, and all versions of a table share one place for the latest
//! copy. Whoever needs columns takes that copy and applies the difference between its rows and their own:
//!
//! ```text
//! rows   v1 ── v2 ── v3 ── v4        a query on v4 applies diff(v2, v4), and leaves the result for the next one
//! copy         └─ mirrors v2
//! ```
//!
//! So the pending changes need no buffer of their own, a query cannot see stale data, a transaction sees its own
//! writes, and a load never holds up a writer. A rollback, or a reader on an old snapshot, is just another difference.

use std::fmt;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};
use std::task::Poll;

use basalt_types::task::{Work, lock, pause, work};
use basalt_types::{Arrange, Result, TaskContext};

use crate::changes::changed_in_trees;
use crate::marks::RowMarks;
use crate::row_statistics::Sampled;
use crate::{ChangedRows, ColumnDefinition, ColumnStore, CopyPolicy, NewPacks, PackBuilder, ROW_ID, Table};

#[derive(Clone)]
pub struct ColumnCopy {
    /// The positions in the table of the store's columns, ascending.
    pub columns: Vec<usize>,
    pub store: ColumnStore,
    mirrored: crate::tree::Tree,
    writes: u64,
}

/// What is worked out from a row table, and shared by its versions.
#[derive(Default)]
pub(crate) struct Derived {
    copy: Mutex<Option<Arc<ColumnCopy>>>,
    refresh: Mutex<Weak<Mutex<Refresh>>>,
    pub sampled: Mutex<Option<Sampled>>,
}

impl fmt::Debug for Derived {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Derived")
    }
}

/// The making of the next copy. All who wait for it take turns at the work, so it goes on for as long as any of them
/// does, and ten queries that arrive together cause one load.
enum Refresh {
    Running(Work<'static, Arc<ColumnCopy>>),
    Ended(Result<Arc<ColumnCopy>>),
}

impl ColumnCopy {
    pub fn has_all(&self, columns: &[usize]) -> bool {
        columns.iter().all(|column| *column == ROW_ID || self.columns.contains(column))
    }

    pub fn is_current(&self, table: &Table) -> bool {
        table.tree().is_some_and(|tree| tree.is_same(&self.mirrored))
    }

    /// About how many row changes have yet to be applied.
    pub fn pending(&self, table: &Table) -> u64 {
        if self.is_current(table) { 0 } else { table.writes.abs_diff(self.writes).max(1) }
    }
}

impl Table {
    /// The latest column copy, which may mirror another version of the rows.
    pub fn latest_copy(&self) -> Option<Arc<ColumnCopy>> {
        lock(&self.derived.copy).clone()
    }

    pub fn is_copy_being_made(&self) -> bool {
        lock(&self.derived.refresh).strong_count() > 0
    }

    /// Frees the column copy, unless it was asked for. Returns whether there was one to free.
    pub fn drop_automatic_copy(&self) -> bool {
        self.schema.copy_policy != CopyPolicy::Loaded && lock(&self.derived.copy).take().is_some()
    }

    /// A copy of exactly this version of a row table, with at least these columns.
    pub async fn column_copy(self: &Arc<Self>, columns: &[usize], context: &TaskContext) -> Result<Arc<ColumnCopy>> {
        let suits = |copy: &Arc<ColumnCopy>| copy.is_current(self) && copy.has_all(columns);
        loop {
            if let Some(copy) = self.latest_copy().filter(suits) {
                return Ok(copy);
            }
            let (refresh, is_own) = self.join_refresh(columns, context);
            match self.drive(&refresh).await {
                Ok(copy) if suits(&copy) => return Ok(copy),
                Err(error) if is_own => return Err(error),
                _ => pause().await,
            }
        }
    }

    fn join_refresh(self: &Arc<Self>, columns: &[usize], context: &TaskContext) -> (Arc<Mutex<Refresh>>, bool) {
        let mut current = lock(&self.derived.refresh);
        if let Some(refresh) = current.upgrade() {
            return (refresh, false);
        }
        let (table, columns, context) = (self.clone(), columns.to_vec(), context.clone());
        let making = work(async move { table.next_copy(columns, &context).await.map(Arc::new) });
        let refresh = Arc::new(Mutex::new(Refresh::Running(making)));
        *current = Arc::downgrade(&refresh);
        (refresh, true)
    }

    async fn drive(&self, refresh: &Mutex<Refresh>) -> Result<Arc<ColumnCopy>> {
        poll_fn(|waker| {
            let mut refresh = lock(refresh);
            let outcome = match &mut *refresh {
                Refresh::Ended(outcome) => return Poll::Ready(outcome.clone()),
                Refresh::Running(making) => std::task::ready!(making.as_mut().poll(waker)),
            };
            if let Ok(copy) = &outcome {
                *lock(&self.derived.copy) = Some(copy.clone());
            }
            *lock(&self.derived.refresh) = Weak::new();
            *refresh = Refresh::Ended(outcome.clone());
            Poll::Ready(outcome)
        })
        .await
    }

    async fn next_copy(self: &Arc<Self>, mut columns: Vec<usize>, context: &TaskContext) -> Result<ColumnCopy> {
        if let Some(latest) = self.latest_copy() {
            if latest.has_all(&columns)
                && latest.pending(self) <= self.rows()
                && let Some(store) = self.propagate(&latest, context).await?
            {
                return Ok(self.mirrored_by(latest.columns.clone(), store));
            }
            columns.extend(&latest.columns);
        }
        columns.retain(|&column| column != ROW_ID);
        let allowed = (0..self.columns.len()).filter(|&column| !self.columns[column].not_secondary);
        let all = self.schema.copy_policy == CopyPolicy::Loaded;
        // A pack needs a column to have rows.
        columns.extend(allowed.take(if all { usize::MAX } else { columns.is_empty().into() }));
        columns.arrange();
        columns.dedup();
        let store = self.load(&columns, context).await?;
        Ok(self.mirrored_by(columns, store))
    }

    fn mirrored_by(&self, columns: Vec<usize>, store: ColumnStore) -> ColumnCopy {
        ColumnCopy { columns, store, mirrored: self.tree().cloned().unwrap_or_default(), writes: self.writes }
    }

    async fn load(self: &Arc<Self>, columns: &[usize], context: &TaskContext) -> Result<ColumnStore> {
        let store = ColumnStore::new(columns.iter().map(|&column| self.columns[column].data_type.clone()));
        let (rows, step) = (self.rows(), context.tuning.pack_rows);
        let lanes = (0..rows).step_by(step).map(|start| {
            let positions = start..rows.min(start + step as u64);
            work(self.clone().encode(positions, columns.to_vec(), store.definitions.clone(), context.clone()))
        });
        let (mut packs, mut marks) = (NewPacks::default(), Vec::new());
        for (more_packs, more_marks) in context.parallel(lanes).await? {
            packs.extend(more_packs);
            marks.extend(more_marks);
        }
        store.append(packs, marks, context).await
    }

    async fn encode(
        self: Arc<Self>,
        positions: Range<u64>,
        mut columns: Vec<usize>,
        definitions: Arc<[ColumnDefinition]>,
        context: TaskContext,
    ) -> Result<(NewPacks, Vec<RowMarks>)> {
        let (width, step) = (columns.len(), self.rows_per_step(context.tuning.batch_rows));
        let (mut builder, mut marks) = (PackBuilder::new(definitions, &context), Vec::new());
        columns.push(ROW_ID);
        for start in positions.clone().step_by(step) {
            let rows = self.read_rows(start..positions.end.min(start + step as u64), &columns, &context.budget)?;
            marks.push(RowMarks::of(rows.column(width).ints()));
            builder.push(&rows.project(0..width)).await?;
            pause().await;
        }
        Ok((builder.finish().await?, marks))
    }

    /// The copy's store with the pending changes applied; `None` if a row that is back has lost its place in it.
    async fn propagate(&self, copy: &ColumnCopy, context: &TaskContext) -> Result<Option<ColumnStore>> {
        let (mut store, budget) = (copy.store.clone(), &context.budget);
        let tree = self.tree().expect("only row tables have a copy");
        let step = self.rows_per_step(context.tuning.batch_rows).div_ceil(4);
        let everything = Vec::from_iter(0..copy.columns.len());
        let (mut builder, mut marks) = (PackBuilder::new(store.definitions.clone(), context), Vec::new());
        let last_id = store.packs().last().map(|pack| pack.marks.last_id());
        for ChangedRows { inserted, updated, deleted, columns } in changed_in_trees(&copy.mirrored, tree, step) {
            let (revived, added) = inserted.split_at(inserted.partition_point(|&id| Some(id) <= last_id));
            if revived.iter().any(|&id| store.locate(id).is_none()) {
                return Ok(None);
            }
            let changed = Vec::from_iter(everything.iter().copied().filter(|&at| columns.contains(&copy.columns[at])));
            for (ids, places) in [(revived, &everything), (&updated, &changed)] {
                if !ids.is_empty() && !places.is_empty() {
                    let values = self.fetch(ids, &Vec::from_iter(places.iter().map(|&at| copy.columns[at])), budget)?;
                    store.overwrite(ids, (places, &values), context).await?;
                }
            }
            store.mark_deleted(&deleted, context).await?;
            store.reclaim(context).await?;
            if !added.is_empty() {
                builder.push(&self.fetch(added, &copy.columns, budget)?).await?;
                marks.push(RowMarks::of(self.fetch(added, &[ROW_ID], budget)?.column(0).ints()));
            }
            pause().await;
        }
        if !marks.is_empty() {
            store = store.append(builder.finish().await?, marks, context).await?;
        }
        Ok(Some(store))
    }
}
