//! The queue between whoever reads a file and the load that parses it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use basalt_types::Result;
use basalt_types::task::{Progress, Work, alongside, lock, pause, wait_for, work};

/// Enough for the parsers to last until the thread that feeds them ends its time slice.
const READ_AHEAD_BYTES: usize = 4 << 20;

/// Push a file's bytes, cut anywhere, while [`Feed::wants_more`], then [`Feed::finish`]. Clones share one queue.
#[derive(Clone, Debug, Default)]
pub struct Feed(Arc<Mutex<Queue>>);

#[derive(Debug, Default)]
struct Queue {
    pieces: VecDeque<Vec<u8>>,
    bytes: usize,
    finished: bool,
    progress: Arc<Progress>,
}

pub(crate) enum Supply<T> {
    Ready(T),
    Starved,
    Ended,
}

impl Feed {
    pub fn new() -> Self {
        Self::default()
    }

    /// False once the feed is finished, and while the load has enough to go on with.
    pub fn wants_more(&self) -> bool {
        let queue = lock(&self.0);
        !queue.finished && queue.bytes < READ_AHEAD_BYTES
    }

    pub fn push(&self, bytes: Vec<u8>) {
        let mut queue = lock(&self.0);
        queue.bytes += bytes.len();
        queue.pieces.push_back(bytes);
    }

    /// Marks the end of the file.
    pub fn finish(&self) {
        lock(&self.0).finished = true;
    }

    /// Waits for the next piece, as it was pushed. `None` at the end.
    pub async fn next(&self) -> Option<Vec<u8>> {
        let attempt = || match self.take() {
            Supply::Ready(piece) => Some(Some(piece)),
            Supply::Starved => None,
            Supply::Ended => Some(None),
        };
        wait_for(attempt).await
    }

    /// Counts the bytes that are taken from here on.
    pub(crate) fn report_to(&self, progress: Arc<Progress>) {
        lock(&self.0).progress = progress;
    }

    /// The next `count` bytes, or all that are left, without taking them.
    pub(crate) async fn peek(&self, count: usize) -> Vec<u8> {
        let attempt = || {
            let queue = lock(&self.0);
            (queue.finished || queue.bytes >= count)
                .then(|| queue.pieces.iter().flatten().take(count).copied().collect())
        };
        wait_for(attempt).await
    }

    /// Pushes once there is room.
    pub(crate) async fn send(&self, bytes: Vec<u8>) {
        wait_for(|| self.wants_more().then_some(())).await;
        if !bytes.is_empty() {
            self.push(bytes);
        }
        pause().await;
    }

    /// Runs `reader` on what `supplier` sends. The feed ends when that does.
    pub(crate) async fn supplied_by<T>(&self, supplier: Work<'_, ()>, reader: Work<'_, T>) -> Result<T> {
        alongside(reader, work(async { supplier.await.map(|()| self.finish()) })).await
    }

    pub(crate) fn take(&self) -> Supply<Vec<u8>> {
        let mut queue = lock(&self.0);
        match queue.pieces.pop_front() {
            Some(piece) => {
                queue.bytes -= piece.len();
                queue.progress.advance(piece.len() as u64);
                Supply::Ready(piece)
            }
            None if queue.finished => Supply::Ended,
            None => Supply::Starved,
        }
    }
}
