//! Cuts a stream of batches into encoded packs.

use std::sync::Arc;

use basalt_types::task::{Work, work};
use basalt_types::{Batch, Budget, Data, Reservation, Result, TaskContext, Vector};

use crate::encode::PURPOSE;
use crate::{ColumnDefinition, EncodedColumn, Pacer};

/// A pack of very wide rows is closed at about this size, before it has all its rows.
pub const FULL_PACK_BYTES: u64 = 32 << 20;

/// Encoded rows, in order, ready for [`crate::Table::append`].
#[derive(Debug, Default)]
pub struct NewPacks {
    pub(crate) packs: Vec<NewPack>,
}

#[derive(Debug)]
pub(crate) struct NewPack {
    pub columns: Vec<EncodedColumn>,
    pub is_closed: bool,
}

impl NewPacks {
    pub fn rows(&self) -> u64 {
        self.packs.iter().map(|pack| pack.columns[0].values().len() as u64).sum()
    }

    /// Adds a pack, given as columns of one length. One that is closed is never merged with others, however short.
    pub fn push(&mut self, columns: Vec<EncodedColumn>, is_closed: bool) {
        debug_assert!(columns.iter().all(|column| column.values().len() == columns[0].values().len()));
        self.packs.push(NewPack { columns, is_closed });
    }

    /// Adds the rows of `later` after these.
    pub fn extend(&mut self, later: NewPacks) {
        self.packs.extend(later.packs);
    }

    /// Whether the rows have these columns, and no NULL that they forbid.
    pub fn fit(&self, definitions: &[ColumnDefinition]) -> bool {
        let fits = |(column, definition): (&EncodedColumn, &ColumnDefinition)| {
            column.data_type == definition.data_type && (definition.nullable || column.values().validity().is_none())
        };
        self.packs.iter().all(|NewPack { columns, .. }| {
            columns.len() == definitions.len() && columns.iter().zip(definitions).all(fits)
        })
    }
}

/// Each thread of a parallel writer has its own builder. Packs that come out short are merged when they are appended,
/// on one thread, so give each builder long runs of rows.
pub struct PackBuilder {
    definitions: Arc<[ColumnDefinition]>,
    budget: Budget,
    pack_rows: usize,
    /// For each column, the vectors of the pack being filled.
    pending: Vec<Vec<Vector>>,
    pending_rows: usize,
    pending_memory: Reservation,
    pacer: Pacer,
    packs: NewPacks,
}

impl PackBuilder {
    pub fn new(columns: impl Into<Arc<[ColumnDefinition]>>, context: &TaskContext) -> Self {
        let definitions: Arc<[ColumnDefinition]> = columns.into();
        Self {
            pending: vec![Vec::new(); definitions.len()],
            definitions,
            budget: context.budget.clone(),
            pack_rows: context.tuning.pack_rows,
            pending_rows: 0,
            pending_memory: context.budget.reservation(PURPOSE),
            pacer: Pacer::default(),
            packs: NewPacks::default(),
        }
    }

    /// Adds rows that have the table's columns, in its order and of its types. Fails on a NULL that is not allowed.
    pub async fn push(&mut self, batch: &Batch) -> Result<()> {
        for (definition, values) in self.definitions.iter().zip(batch.columns()) {
            if !definition.nullable && values.null_count() > 0 {
                return Err(definition.missing_value());
            }
        }
        let mut start = 0;
        while start < batch.len() {
            let end = batch.len().min(start + self.pack_rows - self.pending_rows);
            for (pending, values) in self.pending.iter_mut().zip(batch.columns()) {
                let part = values.slice(start..end);
                self.pending_memory.grow(pending_bytes(&part))?;
                pending.push(part);
            }
            self.pending_rows += end - start;
            start = end;
            if self.pending_rows == self.pack_rows || self.pending_memory.bytes() >= FULL_PACK_BYTES {
                self.close_pack().await?;
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<NewPacks> {
        if self.pending_rows > 0 {
            self.close_pack().await?;
        }
        Ok(self.packs)
    }

    #[inline(never)]
    fn close_pack(&mut self) -> Work<'_, ()> {
        work(async move {
            let mut columns = Vec::with_capacity(self.pending.len());
            for (parts, definition) in self.pending.iter_mut().zip(self.definitions.iter()) {
                columns.push(EncodedColumn::new(parts, &definition.data_type, &self.budget, &mut self.pacer).await?);
                parts.clear();
            }
            self.packs.push(columns, false);
            self.pending_rows = 0;
            self.pending_memory.resize(0)
        })
    }
}

/// Coded text counts as its codes and strings where that is less than its rows spelled out.
fn pending_bytes(part: &Vector) -> u64 {
    match part.data() {
        Data::Texts(texts) if texts.strings().len() < texts.len() => texts.strings().bytes() + 4 * texts.len() as u64,
        _ => part.bytes(),
    }
}
