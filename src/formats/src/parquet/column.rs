//! Cuts the pages of a column chunk into runs of whole rows.

use std::ops::Range;

use basalt_storage::Pacer;
use basalt_types::vector::Concat;
use basalt_types::{Buffer, Reservation, Result, Vector};

use super::page::{Entries, Pages};
use crate::typed::damaged;

pub struct LeafReader {
    pages: Pages,
    page: Option<(Entries, Reservation)>,
    /// The first entry of the page that was not given yet.
    next: usize,
}

impl LeafReader {
    pub fn new(pages: Pages) -> Self {
        Self { pages, page: None, next: 0 }
    }

    /// The entries of the next rows, at least one. `memory` pays for them.
    pub async fn read(&mut self, rows: usize, memory: &mut Reservation, pacer: &mut Pacer) -> Result<Entries> {
        let (mut parts, mut rows_left) = (Vec::new(), rows);
        let repeats = self.pages.leaf.depth.repeated > 0;
        // The last row of a list may go on in the next page.
        while (rows_left > 0 || repeats) && self.has_entries(memory, pacer).await? {
            let Some((page, _)) = &self.page else { break };
            let len = match repeats {
                true => entries_of_rows(&page.repeated[self.next..], &mut rows_left),
                false => rows_left.min(page.values.len() - self.next),
            };
            if len == 0 {
                break;
            }
            parts.push(page.slice(self.next..self.next + len));
            self.next += len;
            rows_left -= if repeats { 0 } else { len };
        }
        if rows_left > 0 || parts[0].repeated.first().is_some_and(|&level| level > 0) {
            return Err(damaged("rows are missing"));
        }
        Entries::concat(parts, memory)
    }

    /// Decodes a page if need be. Slices of the one before it may be in use, so `memory` takes over its cost.
    pub async fn has_entries(&mut self, memory: &mut Reservation, pacer: &mut Pacer) -> Result<bool> {
        if self.page.as_ref().is_none_or(|(page, _)| self.next == page.values.len()) {
            self.page.take().into_iter().for_each(|(_, cost)| memory.absorb(cost));
            (self.page, self.next) = (self.pages.next().await?, 0);
            let units = |(page, cost): &(Entries, Reservation)| page.values.len() / 2 + cost.bytes() as usize / 8;
            pacer.advance(self.page.as_ref().map_or(0, units)).await;
        }
        Ok(self.page.is_some())
    }
}

/// How many entries come before the start of a row beyond `rows_left`, which is lowered by the rows that they start.
fn entries_of_rows(repeated: &[u8], rows_left: &mut usize) -> usize {
    for start in memchr::memchr_iter(0, repeated) {
        if *rows_left == 0 {
            return start;
        }
        *rows_left -= 1;
    }
    repeated.len()
}

impl Entries {
    fn slice(&self, range: Range<usize>) -> Self {
        let slice = |levels: &Buffer<u8>| levels.slice(if levels.is_empty() { 0..0 } else { range.clone() });
        Self { defined: slice(&self.defined), repeated: slice(&self.repeated), values: self.values.slice(range) }
    }

    fn concat(mut parts: Vec<Self>, memory: &mut Reservation) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let values = Vec::from_iter(parts.iter().map(|part| part.values.clone()));
        crate::typed::reserve(memory, Concat::bytes_needed(&values))?;
        let join = |levels: fn(&Self) -> &[u8]| Vec::from_iter(parts.iter().map(levels)).concat().into();
        Ok(Self {
            values: Vector::concat(&values),
            defined: join(|part| &part.defined),
            repeated: join(|part| &part.repeated),
        })
    }
}
