//! Cuts the stream into chunks of whole records. This is the only step that sees the file in order, so it also numbers
//! the lines and decides where each pack ends.

use basalt_storage::FULL_PACK_BYTES;
use basalt_types::vector::PADDING;
use basalt_types::{Error, Reservation, Result, TaskContext, error};

use super::scan::{Scanner, Syntax, set_bits};
use crate::PURPOSE;
use crate::feed::Supply;
use crate::text_source::TextSource;

pub const LONGEST_RECORD: usize = 256 << 20;
/// A chunk has costs for each column, so that of a wide file takes at least this much text for each.
const CHUNK_BYTES_PER_COLUMN: usize = 512;
/// Likewise for a pack.
const PACK_BYTES_PER_COLUMN: usize = 2048;

pub struct Chunk {
    /// Whole records, each with its line end, unless the file ends inside quotes.
    pub text: Vec<u8>,
    pub first_line: u64,
    pub pack: usize,
    /// The chunk's position in its pack.
    pub place: usize,
    pub ends_pack: bool,
    pub reservation: Reservation,
}

/// A stretch of text up to the end of a record.
#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: usize,
    records: usize,
    lines: u64,
}

pub struct Cutter {
    source: TextSource,
    context: TaskContext,
    syntax: Syntax,
    columns: usize,
    /// Text that was read to find the dialect, and how much of it has been cut since.
    head: (Vec<u8>, usize),
    text: Vec<u8>,
    reservation: Reservation,
    scanner: Scanner,
    /// The whole records in `text`.
    whole: Extent,
    scanned_lines: u64,
    first_line: u64,
    pack: usize,
    place: usize,
    packed: Extent,
    ended: bool,
}

impl Cutter {
    /// `head` is the text from the first row on that has been taken from `source` already.
    pub fn new(
        source: TextSource,
        head: Vec<u8>,
        first_line: u64,
        syntax: Syntax,
        columns: usize,
        context: &TaskContext,
    ) -> Self {
        Self {
            source,
            context: context.clone(),
            syntax,
            columns,
            head: (head, 0),
            text: Vec::new(),
            reservation: context.budget.reservation(PURPOSE),
            scanner: Scanner::new(syntax),
            whole: Extent::default(),
            scanned_lines: 0,
            first_line,
            pack: 0,
            place: 0,
            packed: Extent::default(),
            ended: false,
        }
    }

    /// Gives no more chunks.
    pub fn stop(&mut self) {
        self.ended = true;
    }

    /// Reads a little further, which may complete a chunk.
    pub fn advance(&mut self) -> Result<Supply<Option<Chunk>>> {
        if self.ended {
            return Ok(Supply::Ended);
        }
        if !self.scan() {
            match self.read()? {
                Supply::Ready(()) => {}
                Supply::Starved => return Ok(Supply::Starved),
                Supply::Ended => return self.cut_the_rest().map(|chunk| Supply::Ready(Some(chunk))),
            }
        }
        let pack_bytes = (FULL_PACK_BYTES as usize).max(self.columns * PACK_BYTES_PER_COLUMN);
        let ends_pack = self.scan() || self.packed.bytes + self.whole.bytes >= pack_bytes;
        if self.text.len() - self.whole.bytes > LONGEST_RECORD {
            return Err(record_too_long(self.first_line + self.whole.lines));
        }
        let chunk_bytes =
            self.context.tuning.file_chunk_bytes.max(self.columns.saturating_sub(64) * CHUNK_BYTES_PER_COLUMN);
        let is_due = ends_pack || (self.whole.records > 0 && self.text.len() >= chunk_bytes);
        Ok(Supply::Ready(if is_due { Some(self.cut(ends_pack)?) } else { None }))
    }

    fn read(&mut self) -> Result<Supply<()>> {
        let step = self.context.tuning.file_chunk_bytes;
        make_room(&mut self.text, step + step / 2 + PADDING, &mut self.reservation)?;
        let (head, used) = &mut self.head;
        if *used == head.len() {
            self.head = (Vec::new(), 0);
            return Ok(self.source.read(&mut self.text, step));
        }
        let end = head.len().min(*used + step);
        self.text.extend_from_slice(&head[*used..end]);
        *used = end;
        Ok(Supply::Ready(()))
    }

    /// Counts the records that have arrived, up to the end of the pack. Says whether it got there.
    fn scan(&mut self) -> bool {
        let wanted = self.context.tuning.pack_rows - self.packed.records;
        while self.whole.records < wanted
            && let Some(marks) = self.scanner.next(&self.text)
        {
            let count = (marks.record_ends.count_ones() as usize).min(wanted - self.whole.records);
            if let Some(last) = set_bits(marks.record_ends).take(count).last() {
                let lines = self.scanned_lines + u64::from((marks.line_ends << (63 - last)).count_ones());
                self.whole = Extent { bytes: marks.start + last + 1, records: self.whole.records + count, lines };
            }
            self.scanned_lines += u64::from(marks.line_ends.count_ones());
        }
        self.whole.records == wanted
    }

    fn cut_the_rest(&mut self) -> Result<Chunk> {
        self.ended = true;
        if self.text.len() > self.whole.bytes {
            self.text.push(self.syntax.line_end);
        }
        self.whole.bytes = self.text.len();
        self.cut(true)
    }

    fn cut(&mut self, ends_pack: bool) -> Result<Chunk> {
        let whole = std::mem::take(&mut self.whole);
        let rest = self.context.budget.reserve_buffer(PURPOSE, (self.text.len() - whole.bytes) as u64)?;
        let reservation = std::mem::replace(&mut self.reservation, rest);
        let rest = self.text.split_off(whole.bytes);
        let text = std::mem::replace(&mut self.text, rest);
        let chunk =
            Chunk { text, first_line: self.first_line, pack: self.pack, place: self.place, ends_pack, reservation };
        (self.scanner, self.scanned_lines) = (Scanner::new(self.syntax), 0);
        self.first_line += whole.lines;
        self.place += 1;
        self.packed.bytes += whole.bytes;
        self.packed.records += whole.records;
        if ends_pack {
            (self.pack, self.place, self.packed) = (self.pack + 1, 0, Extent::default());
        }
        Ok(chunk)
    }
}

/// Makes sure that `more` items can be added. `reservation` covers this vector's capacity and may cover more.
pub fn make_room<T>(items: &mut Vec<T>, more: usize, reservation: &mut Reservation) -> Result<()> {
    if items.capacity() - items.len() < more {
        let capacity = items.len() + more.max(items.len() / 2);
        reservation.grow(((capacity - items.capacity()) * size_of::<T>()) as u64)?;
        items.reserve_exact(capacity - items.len());
    }
    Ok(())
}

pub fn record_too_long(line: u64) -> Error {
    let megabytes = LONGEST_RECORD >> 20;
    error!(LimitExceeded, "line {line}: the row is longer than the limit of {megabytes} MiB. Is a quote left open?")
}
