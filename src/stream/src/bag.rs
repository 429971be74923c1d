//! The sum of many changes, in which a removal cancels an addition of the same row.

use basalt_compute::hash::Interner;
use basalt_types::{Budget, Reservation, Result};

use crate::encoded::{Decoder, Encoder};
use crate::{Delta, Downstream};

/// Byte strings, each with a number of copies, in the order in which they first came.
pub(crate) struct Bag {
    strings: Interner,
    weights: Vec<i64>,
    memory: Reservation,
}

impl Bag {
    pub fn new(budget: &Budget) -> Self {
        Self { strings: Interner::default(), weights: Vec::new(), memory: budget.reservation("merging changes") }
    }

    /// Call [`Bag::reserve`] after each batch of these.
    pub fn add(&mut self, string: &[u8], weight: i64) {
        let id = self.strings.intern(string) as usize;
        match self.weights.get_mut(id) {
            Some(known) => *known += weight,
            None => self.weights.push(weight),
        }
    }

    /// Arrays grow by doubling, so this covers the next growth before it happens.
    pub fn reserve(&mut self) -> Result<()> {
        if self.strings.bytes() > Budget::LARGEST_BUFFER / 2 {
            basalt_types::bail!(OutOfMemory, "one change to a maintained result passes 1 GiB. Work on fewer rows");
        }
        self.memory.resize(2 * (self.strings.bytes() + 8 * self.weights.len() as u64))
    }

    pub fn add_rows(&mut self, delta: &Delta) -> Result<()> {
        let mut encoder = Encoder::new(&delta.rows, 0..delta.rows.width());
        delta.weights.iter().enumerate().for_each(|(row, &weight)| self.add(encoder.row(row), weight));
        self.reserve()
    }

    /// Those that have not cancelled out.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], i64)> + Send {
        (0..).zip(&self.weights).filter(|(_, weight)| **weight != 0).map(|(id, &weight)| (self.strings.get(id), weight))
    }

    /// Sends them on as rows, `size` at a time, and the removals first.
    pub async fn send(&self, decoder: &Decoder, size: usize, output: &mut Downstream<'_>) -> Result<()> {
        let mut rows = Vec::from_iter(self.iter().filter(|(_, weight)| *weight < 0));
        rows.extend(self.iter().filter(|(_, weight)| *weight > 0));
        for rows in rows.chunks(size) {
            output.send(decoder.delta(rows)?).await?;
        }
        Ok(())
    }
}

/// Cuts rows with their numbers of copies into lists of at most `size`, in which each copy stands by itself.
pub(crate) fn copies<'a>(
    rows: impl Iterator<Item = (&'a [u8], i64)> + Send,
    size: usize,
) -> impl Iterator<Item = Vec<&'a [u8]>> + Send {
    let mut rows = rows.flat_map(|(row, copies)| (0..copies).map(move |_| row));
    std::iter::from_fn(move || Some(Vec::from_iter(rows.by_ref().take(size))).filter(|rows| !rows.is_empty()))
}
