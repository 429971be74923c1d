//! A subscriber's result, in order, and what it must be sent after each step.
//!
//! The rows are kept in pages. The subscriber holds on to the batches of the last update, so only the pages that
//! changed are sent again.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::hash::{hash_bytes, hash_word};
use basalt_compute::kernels::bytes::bytes_compare;
use basalt_storage::Table;
use basalt_types::task::pause;
use basalt_types::{Batch, DataType, Reservation, Result, TaskContext};

use crate::Delta;
use crate::bag::{Bag, copies};
use crate::encoded::{Decoder, ENTRY_OVERHEAD, Encoder, OrderColumn, split};

/// A stretch of a result's rows.
#[derive(Debug)]
pub enum Piece {
    /// These batches of the last update's result, counted from its first.
    Kept(Range<usize>),
    New(Batch),
}

/// A result after one or more commits.
#[derive(Debug)]
pub struct Update {
    pub rows: Vec<Piece>,
    /// The rows that were added and those that were removed. `None` if there is no earlier result with these columns.
    pub changes: Option<[Vec<Batch>; 2]>,
    memory: Reservation,
    _retired: Vec<Arc<Table>>,
}

impl Update {
    /// Freeing the old versions of tables takes time, which the subscriber need not wait for.
    pub fn holding(self, retired: Vec<Arc<Table>>) -> Self {
        Self { _retired: retired, ..self }
    }

    fn decode(&mut self, decoder: &Decoder, rows: Vec<&[u8]>) -> Result<Batch> {
        let batch = decoder.rows(rows)?;
        self.memory.grow(batch.bytes()).map(|()| batch)
    }
}

#[derive(Default)]
struct Page {
    /// Never empty.
    entries: Vec<(Box<[u8]>, i64)>,
    /// Its batches in the last update, unless it has changed since.
    sent: Option<Range<usize>>,
}

/// The changes of one step, as entries.
pub struct Changes {
    entries: Bag,
    /// The result's own columns, after which come those of the order.
    width: usize,
    order: Vec<OrderColumn>,
    first_key: usize,
}

impl Changes {
    /// Rows that have no order are sorted by their values, so that they stay where they are.
    pub fn new(types: &[DataType], order: &[OrderColumn], context: &TaskContext) -> Self {
        let (entries, width) = (Bag::new(&context.budget), types.len());
        match order {
            [] => Self {
                entries,
                width,
                order: types.iter().cloned().map(OrderColumn::ascending).collect(),
                first_key: 0,
            },
            _ => Self { entries, width, order: order.to_vec(), first_key: width },
        }
    }

    pub fn add(&mut self, Delta { rows, weights }: Delta) -> Result<()> {
        let mut encoder = Encoder::new(&rows, 0..self.width).sorted_by(&rows, self.first_key, &self.order);
        weights.iter().enumerate().for_each(|(row, &weight)| self.entries.add(encoder.entry(row), weight));
        self.entries.reserve()
    }
}

pub struct Snapshot {
    types: Vec<DataType>,
    decoder: Decoder,
    pages: Vec<Page>,
    has_been_sent: bool,
    context: TaskContext,
    memory: Reservation,
}

impl Snapshot {
    pub fn new(types: Vec<DataType>, context: &TaskContext) -> Self {
        let (decoder, memory) =
            (Decoder::new(&types, &context.budget), context.budget.reservation("keeping a live result"));
        Self { types, decoder, pages: Vec::new(), has_been_sent: false, context: context.clone(), memory }
    }

    pub fn types(&self) -> &[DataType] {
        &self.types
    }

    /// A page is split at twice this many entries.
    fn page_size(&self) -> usize {
        self.context.tuning.batch_rows.div_ceil(8)
    }

    /// Takes `whole` in place of all rows, and gives an update unless they are the same.
    pub async fn replace(&mut self, whole: Changes, minds_order: bool) -> Result<Option<Update>> {
        let old = std::mem::take(&mut self.pages);
        let old_bytes = self.memory.bytes();
        self.apply(&whole.entries).await?;
        drop(whole);
        let mut net = Bag::new(&self.context.budget);
        let mut is_same = self.has_been_sent;
        if self.has_been_sent {
            let (mut before, mut after) =
                (copies(rows_of(&old), self.page_size()), copies(rows_of(&self.pages), self.page_size()));
            loop {
                let (before, after) = (before.next().unwrap_or_default(), after.next().unwrap_or_default());
                if before != after {
                    is_same = false;
                    before.iter().for_each(|row| net.add(row, -1));
                    after.iter().for_each(|row| net.add(row, 1));
                    net.reserve()?;
                } else if before.is_empty() {
                    break;
                }
                pause().await;
            }
        }
        self.memory.shrink(old_bytes);
        is_same |= self.has_been_sent && !minds_order && net.iter().next().is_none();
        if is_same { Ok(None) } else { self.update(&net).await.map(Some) }
    }

    /// Gives an update unless the changes cancel out.
    pub async fn change(&mut self, changes: Changes) -> Result<Option<Update>> {
        let mut net = Bag::new(&self.context.budget);
        for (done, (entry, weight)) in changes.entries.iter().enumerate() {
            net.add(split(entry).1, weight);
            if done % self.page_size() == 0 {
                net.reserve()?;
                pause().await;
            }
        }
        if net.iter().next().is_some() {
            self.apply(&changes.entries).await?;
            return self.update(&net).await.map(Some);
        }
        // The same rows have other keys, which matters only if that moves them.
        let entries = || changes.entries.iter().map(|(entry, _)| entry);
        let Some(span) = entries().min().zip(entries().max()) else { return Ok(None) };
        let before = self.hash_of_rows(span).await;
        self.apply(&changes.entries).await?;
        if self.hash_of_rows(span).await == before { Ok(None) } else { self.update(&net).await.map(Some) }
    }

    /// Of the rows from one entry to another, in their order.
    async fn hash_of_rows(&self, (first, last): (&[u8], &[u8])) -> u64 {
        let mut hash = 0;
        for page in &self.pages[self.page_of(first)..=self.page_of(last)] {
            for (entry, copies) in page.entries.iter().filter(|(entry, _)| (first..=last).contains(&&**entry)) {
                let row = hash_bytes(split(entry).1);
                hash = (0..*copies).fold(hash, |hash, _| hash_word(hash, row));
            }
            pause().await;
        }
        hash
    }

    async fn apply(&mut self, changes: &Bag) -> Result<()> {
        let (size, mut held) = (self.page_size(), self.memory.bytes());
        for (done, (entry, weight)) in changes.iter().enumerate() {
            let place = self.page_of(entry);
            if self.pages.is_empty() {
                self.pages.push(Page::default());
            }
            let Page { entries, sent } = &mut self.pages[place];
            *sent = None;
            let bytes = entry.len() as u64 + ENTRY_OVERHEAD;
            match entries.binary_search_by(|(known, _)| bytes_compare(known, entry)) {
                Ok(at) if entries[at].1 + weight != 0 => entries[at].1 += weight,
                Ok(at) => {
                    entries.remove(at);
                    held -= bytes;
                }
                Err(at) => {
                    held += bytes;
                    entries.insert(at, (entry.into(), weight));
                }
            }
            if entries.is_empty() {
                self.pages.remove(place);
            } else if entries.len() >= 2 * size {
                let later = Page { entries: entries.split_off(size), sent: None };
                self.pages.insert(place + 1, later);
            }
            if done % size == size - 1 {
                self.memory.resize(held)?;
                pause().await;
            }
        }
        self.memory.resize(held)
    }

    fn page_of(&self, entry: &[u8]) -> usize {
        self.pages.partition_point(|page| bytes_compare(&page.entries[0].0, entry).is_le()).saturating_sub(1)
    }

    /// `net` has the rows that were added and removed since the last update.
    async fn update(&mut self, net: &Bag) -> Result<Update> {
        let size = self.context.tuning.batch_rows;
        let memory = self.context.budget.reservation("sending a live result");
        let (mut update, mut batches) = (Update { rows: Vec::new(), changes: None, memory, _retired: Vec::new() }, 0);
        for page in &mut self.pages {
            let start = batches;
            if let Some(sent) = page.sent.clone() {
                batches += sent.len();
                match update.rows.last_mut() {
                    Some(Piece::Kept(kept)) if kept.end == sent.start => kept.end = sent.end,
                    _ => update.rows.push(Piece::Kept(sent)),
                }
            } else {
                for rows in copies(rows_of(std::slice::from_ref(page)), size) {
                    let batch = update.decode(&self.decoder, rows)?;
                    update.rows.push(Piece::New(batch));
                    batches += 1;
                    pause().await;
                }
            }
            page.sent = Some(start..batches);
        }
        if std::mem::replace(&mut self.has_been_sent, true) {
            let mut changes = [Vec::new(), Vec::new()];
            for (batches, sign) in changes.iter_mut().zip([1, -1]) {
                for rows in copies(net.iter().map(|(row, weight)| (row, sign * weight)), size) {
                    batches.push(update.decode(&self.decoder, rows)?);
                    pause().await;
                }
            }
            update.changes = Some(changes);
        }
        Ok(update)
    }
}

fn rows_of(pages: &[Page]) -> impl Iterator<Item = (&[u8], i64)> + Send {
    pages.iter().flat_map(|page| &page.entries).map(|(entry, copies)| (split(entry).1, *copies))
}
