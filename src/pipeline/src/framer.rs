//! Cuts an input's bytes into lines or records, and numbers them. Only this step sees an input from start to end.

use std::collections::VecDeque;
use std::sync::Arc;

use basalt_compute::json;
use basalt_formats::{likely_delimiter, record_ends, split_records, unique_names};
use basalt_types::{Result, StringsBuilder, TaskContext, Texts, bail};

use crate::config::{Format, Input, Types};
use crate::parcel::{Decoding, Parcel, Place, Position};

const LONGEST_LINE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// What the host hands to an input.
pub enum Arrival {
    /// Cut anywhere. `file` becomes that of later positions.
    Bytes { bytes: Vec<u8>, file: String },
    /// Whole objects as JSON, one on each line, with the types that JSON cannot tell.
    Objects { bytes: Vec<u8>, types: Types },
    /// The bytes go on from this position: the start of another file, or a later place in this one.
    Seek(Position),
    /// Unless it `is_whole`, the input was stopped, and what follows its last line feed is no line.
    End { is_whole: bool },
}

pub struct Framer {
    index: usize,
    name: Arc<str>,
    input: Input,
    pub waiting: VecDeque<Arrival>,
    /// How much of the first arrival has been read.
    read: usize,
    /// Starts at `position`.
    text: Vec<u8>,
    /// Whether `text` is known to hold no whole line.
    is_spent: bool,
    /// Whether the rest of a line that is too long is being passed over.
    skips: bool,
    position: Position,
    decoding: Option<Arc<Decoding>>,
    delimiter: Option<u8>,
    parcels: u64,
    /// Arrivals that have been used up since this was last reset.
    pub taken: u32,
    pub has_ended: bool,
}

impl Framer {
    pub fn new(index: usize, input: Input) -> Self {
        let (waiting, read, text, skips, position, decoding, delimiter, parcels, taken, has_ended) = Default::default();
        let name = input.name.as_str().into();
        let mut framer = Self {
            index,
            name,
            input,
            waiting,
            read,
            text,
            is_spent: true,
            skips,
            position,
            decoding,
            delimiter,
            parcels,
            taken,
            has_ended,
        };
        framer.start_file();
        framer
    }

    fn start_file(&mut self) {
        self.decoding = None;
        match &self.input.format {
            Some(Format::JsonLines) => self.decoding = Some(Arc::new(Decoding::Json(self.input.types.clone()))),
            Some(Format::Csv { delimiter, .. }) => self.delimiter = *delimiter,
            _ => {}
        }
    }

    pub fn has_work(&self) -> bool {
        !self.has_ended && (!self.is_spent || !self.waiting.is_empty())
    }

    /// Without work, it gives an empty parcel that flushes.
    pub fn cut(&mut self, most_rows: usize, context: &TaskContext) -> Result<Parcel> {
        let mut parcel = Parcel::new(self.index, self.parcels, &context.budget);
        self.parcels += 1;
        let had_work = self.has_work();
        self.fill(context.tuning.file_chunk_bytes);
        let is_at_mark = self.is_spent && matches!(self.waiting.front(), Some(Arrival::Seek(_) | Arrival::End { .. }));
        let mark = self.waiting.pop_front_if(|_| is_at_mark);
        let has_last_line =
            !self.text.is_empty() && matches!(mark, Some(Arrival::Seek(_) | Arrival::End { is_whole: true }));
        if !self.is_spent || has_last_line {
            self.cut_lines(&mut parcel, most_rows, has_last_line, context)?;
        }
        (parcel.end, parcel.flushes) = (self.position.clone(), is_at_mark || !had_work);
        match mark {
            Some(Arrival::Seek(position)) => {
                if position.bytes == 0 {
                    self.start_file();
                }
                (parcel.end, self.position, self.skips) = (position.clone(), position, false);
            }
            Some(_) => self.has_ended = true,
            None => {}
        }
        self.taken += u32::from(is_at_mark);
        parcel.account()?;
        Ok(parcel)
    }

    /// Reads until there are `step` more bytes, or more within a long line, or lines of another kind are next.
    fn fill(&mut self, step: usize) {
        let wanted = if self.is_spent { self.text.len() + step.max(self.text.len() / 2) } else { step };
        while self.text.len() < wanted {
            let (bytes, decoding) = match self.waiting.front() {
                Some(Arrival::Bytes { bytes, file }) => {
                    self.position.file.clone_from(file);
                    (bytes, self.decoding.clone().filter(|_| self.input.format.is_some()))
                }
                Some(Arrival::Objects { bytes, types }) => {
                    (bytes, Some(Arc::new(Decoding::Json([&types[..], &self.input.types].concat()))))
                }
                _ => return,
            };
            if decoding != self.decoding && !self.is_spent {
                return;
            }
            let end = bytes.len().min(self.read + wanted - self.text.len());
            self.text.extend_from_slice(&bytes[self.read..end]);
            (self.decoding, self.read, self.is_spent) = (decoding, end, false);
            if end == bytes.len() {
                self.waiting.pop_front();
                (self.read, self.taken) = (0, self.taken + 1);
            }
        }
    }

    fn cut_lines(&mut self, parcel: &mut Parcel, most_rows: usize, is_last: bool, context: &TaskContext) -> Result<()> {
        let text = std::mem::take(&mut self.text);
        let is_csv = matches!(self.input.format, Some(Format::Csv { .. }));
        let mut ends = match is_csv && !self.skips {
            true => Vec::from_iter(
                record_ends(&text, self.delimiter.unwrap_or_else(|| likely_delimiter(&text))).take(most_rows),
            ),
            false => Vec::from_iter(memchr::memchr_iter(b'\n', &text).take(if self.skips { 1 } else { most_rows })),
        };
        self.is_spent = ends.len() < most_rows && (ends.is_empty() || !self.skips);
        let is_unfinished = ends.is_empty() && (is_last || self.skips || text.len() > LONGEST_LINE);
        ends.extend(is_unfinished.then_some(text.len()));
        let whole = &text[..ends.last().copied().unwrap_or(0)];
        let is_utf8 = simdutf8::basic::from_utf8(whole).is_ok();
        let (mut lines, mut places) =
            (StringsBuilder::with_capacity(ends.len(), whole.len()), Vec::with_capacity(ends.len()));
        let mut start = 0;
        for end in ends {
            let place = Place { byte: self.position.bytes, line: self.position.lines + 1 };
            let (written, next) = (&text[start..end], text.len().min(end + 1));
            let line = written.strip_suffix(b"\r").unwrap_or(written);
            let line = if place.byte == 0 { line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line) } else { line };
            self.position.bytes += (next - start) as u64;
            self.position.lines += u64::from(!is_unfinished || is_last);
            self.position.lines += if is_csv { memchr::memchr_iter(b'\n', line).count() as u64 } else { 0 };
            start = next;
            if std::mem::replace(&mut self.skips, is_unfinished && !is_last) {
                continue;
            }
            if line.len() > LONGEST_LINE {
                let reason = format!("the line is longer than the limit of {} MiB", LONGEST_LINE >> 20);
                parcel.add_letter(&self.name, place.line, reason, line);
            } else if !is_utf8 && str::from_utf8(line).is_err() {
                if is_csv && self.decoding.is_none() {
                    bail!(InvalidFile, "the first line is not valid UTF-8. Set the input's encoding");
                }
                parcel.add_letter(
                    &self.name,
                    place.line,
                    "the line is not valid UTF-8. Set the input's encoding".into(),
                    line,
                );
            } else if (is_csv || self.decoding.is_some()) && line.trim_ascii_start().is_empty() {
            } else if !is_csv && self.decoding.is_some() && is_array_of_objects(line) {
                for (_, object) in json::members(line) {
                    lines.push(object);
                    places.push(place);
                }
            } else if !(is_csv && self.decoding.is_none() && self.start_csv(line, context)?) {
                lines.push(line);
                places.push(place);
            }
        }
        parcel.set_lines(Texts::plain(lines.finish()).into(), places);
        parcel.decoding = self.decoding.clone();
        self.text = text;
        self.text.drain(..start);
        Ok(())
    }

    /// Settles the columns at the first record, and says whether it was the header.
    fn start_csv(&mut self, line: &[u8], context: &TaskContext) -> Result<bool> {
        let Some(Format::Csv { names, .. }) = &self.input.format else { return Ok(false) };
        let (delimiter, is_header) = (*self.delimiter.get_or_insert_with(|| likely_delimiter(line)), names.is_empty());
        let mut names = names.clone();
        if is_header {
            let fields = split_records(&Texts::from_iter([line]), delimiter, None, &context.budget)?;
            names.extend(fields.iter().map(|field| String::from_utf8_lossy(field.texts().get(0).trim_ascii()).into()));
        }
        let (names, types) = (unique_names(&names), self.input.types.clone());
        self.decoding = Some(Arc::new(Decoding::Csv { delimiter, names, types }));
        Ok(is_header)
    }
}

/// Feeds often send several events as one message.
fn is_array_of_objects(line: &[u8]) -> bool {
    let are_objects = || json::members(line).all(|(_, item)| json::opening(item) == b'{');
    json::opening(line) == b'[' && json::validate(line).is_ok() && are_objects()
}
