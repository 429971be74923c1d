//! The queue between whoever reads a file and the load that parses it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use basalt_types::task::lock;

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
        basalt_types::task::wait_for(attempt).await
    }

    pub(crate) fn take(&self) -> Supply<Vec<u8>> {
        let mut queue = lock(&self.0);
        match queue.pieces.pop_front() {
            Some(piece) => {
                queue.bytes -= piece.len();
                Supply::Ready(piece)
            }
            None if queue.finished => Supply::Ended,
            None => Supply::Starved,
        }
    }
}
