//! A feed as UTF-8 without a byte-order mark. Readers validate it, since only they can say where a bad byte is.

use std::sync::Arc;

use basalt_types::task::Progress;

use crate::feed::{Feed, Supply};

/// A byte that UTF-8 never has.
pub const INVALID_BYTE: u8 = 0xff;

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf16(fn([u8; 2]) -> u16),
}

pub struct TextSource {
    feed: Feed,
    progress: Arc<Progress>,
    encoding: Option<Encoding>,
    piece: Vec<u8>,
    /// How much of `piece` has been read.
    position: usize,
}

impl TextSource {
    /// The longest byte-order mark or UTF-16 character.
    const LOOKAHEAD: usize = 4;

    pub fn new(feed: Feed, progress: Arc<Progress>) -> Self {
        Self { feed, progress, encoding: None, piece: Vec::new(), position: 0 }
    }

    /// Appends the text of the next `most` bytes or fewer. UTF-16 may come out half as long again.
    pub fn read(&mut self, out: &mut Vec<u8>, most: usize) -> Supply<()> {
        while self.piece.len() - self.position < Self::LOOKAHEAD {
            match self.feed.take() {
                Supply::Ready(mut piece) => {
                    piece.splice(..0, self.piece.drain(self.position..));
                    (self.piece, self.position) = (piece, 0);
                }
                Supply::Ended if self.position < self.piece.len() => break,
                Supply::Ended => return Supply::Ended,
                Supply::Starved => return Supply::Starved,
            }
        }
        let unread = &self.piece[self.position..];
        let bytes = &unread[..unread.len().min(most.max(Self::LOOKAHEAD))];
        let used = match self.encoding {
            Some(Encoding::Utf8) => {
                out.extend_from_slice(bytes);
                bytes.len()
            }
            Some(Encoding::Utf16(unit)) => decode_utf16(bytes, unit, out),
            None => {
                let (encoding, mark_bytes) = match bytes {
                    [0xef, 0xbb, 0xbf, ..] => (Encoding::Utf8, 3),
                    [0xff, 0xfe, ..] => (Encoding::Utf16(u16::from_le_bytes), 2),
                    [0xfe, 0xff, ..] => (Encoding::Utf16(u16::from_be_bytes), 2),
                    _ => (Encoding::Utf8, 0),
                };
                self.encoding = Some(encoding);
                mark_bytes
            }
        };
        self.position += used;
        self.progress.advance(used as u64);
        Supply::Ready(())
    }
}

/// Gives the number of bytes used, which leaves out a character that is cut short unless there is nothing else.
fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, out: &mut Vec<u8>) -> usize {
    let units = match bytes.as_chunks().0 {
        [whole @ .., last] if (0xd800..0xdc00).contains(&unit(*last)) => whole,
        units => units,
    };
    if units.is_empty() {
        out.push(INVALID_BYTE);
        return bytes.len();
    }
    for character in char::decode_utf16(units.iter().copied().map(unit)) {
        match character {
            Ok(character) => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => out.push(INVALID_BYTE),
        }
    }
    2 * units.len()
}
