//! Files that can be read at any offset.

use std::ops::{Deref, Range};
use std::sync::Arc;

use basalt_storage::Pacer;
use basalt_types::task::{Work, work};
use basalt_types::{Budget, Reservation, Result, bail};

use crate::PURPOSE;

/// Part of a file. It counts against the memory limit until its last clone or slice is dropped.
#[derive(Clone, Debug)]
pub struct Bytes {
    whole: Arc<(Vec<u8>, Reservation)>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(bytes: Vec<u8>, memory: Reservation) -> Self {
        Self { range: 0..bytes.len(), whole: Arc::new((bytes, memory)) }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        Self { whole: self.whole.clone(), range: self.range.start + range.start..self.range.start + range.end }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.whole.0[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// A file of known size. Any thread may read it. A read may be a round trip to a server, so ask for few, long ranges.
pub trait ByteSource: Send + Sync {
    fn size(&self) -> u64;

    /// Gives exactly `range`, which lies within the file. The work is blocked while the host fetches the bytes.
    fn fetch(&self, range: Range<u64>) -> Work<'_, Bytes>;
}

impl dyn ByteSource {
    /// Reads a range whose ends may come from the file itself, and so may be anything.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (Range { start, end }, size) = (range, self.size());
        if start > end || end > size {
            bail!(InvalidFile, "the file is cut short or damaged: it has {size} bytes, but refers to {start} to {end}");
        }
        self.fetch(start..end).await
    }
}

impl ByteSource for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn fetch(&self, range: Range<u64>) -> Work<'_, Bytes> {
        work(async move { Ok(self.slice(range.start as usize..range.end as usize)) })
    }
}

/// Bytes that arrived in pieces. Only a read across two of them copies anything.
pub(crate) struct Pieces {
    /// Each with the offset at which it ends.
    pieces: Vec<(u64, Bytes)>,
    budget: Budget,
}

impl Pieces {
    pub fn new(budget: &Budget) -> Self {
        Self { pieces: Vec::new(), budget: budget.clone() }
    }

    pub fn push(&mut self, piece: Bytes) {
        self.pieces.push((self.size() + piece.size(), piece));
    }
}

impl ByteSource for Pieces {
    fn size(&self) -> u64 {
        self.pieces.last().map_or(0, |(end, _)| *end)
    }

    fn fetch(&self, Range { start, end }: Range<u64>) -> Work<'_, Bytes> {
        work(async move {
            let later = &self.pieces[self.pieces.partition_point(|(end, _)| *end <= start)..];
            let overlapping = later.iter().take_while(|(piece_end, piece)| piece_end - piece.size() < end);
            let mut parts = overlapping.map(|(piece_end, piece)| {
                let within = |offset: u64| offset.min(*piece_end).saturating_sub(piece_end - piece.size()) as usize;
                piece.slice(within(start)..within(end))
            });
            if let Some(whole) = parts.clone().next().filter(|part| part.size() == end - start) {
                return Ok(whole);
            }
            let (memory, mut pacer) = (self.budget.reserve_buffer(PURPOSE, end - start)?, Pacer::default());
            let mut bytes = Vec::with_capacity((end - start) as usize);
            for part in Vec::from_iter(&mut parts) {
                bytes.extend_from_slice(&part);
                pacer.advance(part.len() / 64).await;
            }
            Ok(Bytes::new(bytes, memory))
        })
    }
}
