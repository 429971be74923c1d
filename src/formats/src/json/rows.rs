//! Finds the rows of a chunk, and says what is wrong with those that are not JSON.

use std::ops::Range;

use basalt_compute::text::excerpt;
use basalt_types::{Budget, Error, Failure, Result, error};

use super::JsonLayout;
use super::cells::ARRAY;
use super::cutter::{Chunk, LONGEST_ROW};
use super::tape::{Flaw, TOO_DEEP, Tape};
use crate::RejectedRow;

/// A row that cannot be loaded.
pub struct Fault {
    pub row: Range<usize>,
    /// The byte whose line is named.
    pub position: usize,
    pub column: Option<String>,
    pub error: Error,
    /// Whether it leaves no way to tell where the next row starts.
    pub is_fatal: bool,
}

pub struct Rows {
    pub tape: Tape,
    pub cells: Vec<u32>,
    pub faults: Vec<Fault>,
    first_line: u64,
}

impl Rows {
    /// Stops at the fault after `most_faults`.
    pub fn read(chunk: Chunk, layout: JsonLayout, most_faults: u64, budget: &Budget) -> Result<Self> {
        let Chunk { text, index, first_line, is_last, is_cut_short } = chunk;
        let is_utf8 = simdutf8::basic::from_utf8(&text).is_ok();
        let mut rows = Self { tape: Tape::new(text, budget)?, cells: Vec::new(), faults: Vec::new(), first_line };
        match layout {
            JsonLayout::Lines => rows.read_lines(most_faults),
            JsonLayout::Array => {
                if let Err((start, flaw)) = rows.read_array(index == 0, is_last) {
                    let error = describe(rows.tape.text(), &flaw);
                    rows.faults.push(Fault {
                        row: start..start,
                        position: flaw.position,
                        column: None,
                        error,
                        is_fatal: true,
                    });
                }
            }
        }
        let len = rows.tape.text().len();
        if is_cut_short && let Some(fault) = rows.faults.last_mut() {
            fault.is_fatal = true;
            if fault.row.end == len || fault.position + 16 > len {
                let limit = LONGEST_ROW >> 20;
                fault.position = fault.row.start;
                fault.error = error!(
                    LimitExceeded,
                    "the row is longer than the limit of {limit} MiB. Save the rows as one array, or one on each line"
                );
            }
        }
        if !is_utf8 {
            rows.refuse_bad_text();
        }
        Ok(rows)
    }

    fn read_lines(&mut self, most_faults: u64) {
        let mut at = self.tape.skip_spaces(0);
        while at < self.tape.text().len() && self.faults.len() as u64 <= most_faults {
            let end = match self.tape.read(at) {
                // Text such as `404 not found` only starts like a value.
                Ok((cell, end)) if self.tape.kind_of(cell) < ARRAY && !self.ends_line(end) => {
                    self.pass_over(at, Flaw { position: at, expected: "a value" })
                }
                Ok((cell, end)) => {
                    self.cells.push(cell);
                    end
                }
                Err(flaw) => self.pass_over(at, flaw),
            };
            at = self.tape.skip_spaces(end);
        }
    }

    fn ends_line(&self, position: usize) -> bool {
        let (text, next) = (self.tape.text(), self.tape.skip_spaces(position));
        next == text.len() || text[position..next].contains(&b'\n')
    }

    /// Notes the broken row at `start`, and gives its end.
    #[cold]
    fn pass_over(&mut self, start: usize, flaw: Flaw) -> usize {
        let text = self.tape.text();
        let until = |needle: &[u8]| memchr::memmem::find(&text[start..], needle).map_or(text.len(), |at| start + at);
        let line_end = until(b"\n");
        let end = if text[start..line_end].trim_ascii_end() == b"{" { until(b"\n{") } else { line_end };
        let flaw = Flaw { position: flaw.position.min(end), ..flaw };
        let error = describe(&text[..end], &flaw);
        self.faults.push(Fault { row: start..end, position: flaw.position, column: None, error, is_fatal: false });
        end
    }

    /// Fails with the start of a row and its flaw.
    fn read_array(&mut self, is_first: bool, is_last: bool) -> Result<(), (usize, Flaw)> {
        let refuse = |position, expected| Err((position, Flaw { position, expected }));
        let (mut at, len) = (self.tape.skip_spaces(0), self.tape.text().len());
        let mut is_closed = false;
        if is_first && at < len {
            if self.tape.text()[at] != b'[' {
                return refuse(at, "an array");
            }
            at = self.tape.skip_spaces(at + 1);
            is_closed = self.tape.padded_text()[at] == b']';
        }
        while !is_closed {
            if at == len && !is_last {
                return Ok(());
            }
            let (cell, end) = self.tape.read(at).map_err(|flaw| (at, flaw))?;
            self.cells.push(cell);
            at = self.tape.skip_spaces(end);
            match self.tape.padded_text()[at] {
                b',' => at = self.tape.skip_spaces(at + 1),
                b']' => is_closed = true,
                _ => return refuse(at, "a comma or ]"),
            }
        }
        match self.tape.skip_spaces(at + 1) {
            end if end < len => refuse(end, "nothing after the array"),
            _ => Ok(()),
        }
    }

    #[cold]
    fn refuse_bad_text(&mut self) {
        let Self { tape, cells, faults, .. } = self;
        cells.retain(|&cell| {
            let row = tape.span(cell);
            let Err(bad) = str::from_utf8(&tape.text()[row.clone()]) else { return true };
            let error = error!(
                InvalidFile,
                "the text is not valid UTF-8. Save the file as UTF-8, or set encoding, such as \"windows-1252\""
            );
            faults.push(Fault { position: row.start + bad.valid_up_to(), row, column: None, error, is_fatal: false });
            false
        });
    }

    /// The fault as an error that names its line, and as a row to set aside.
    pub fn report(&self, fault: &Fault) -> (Error, RejectedRow) {
        let text = self.tape.text();
        let line_of = |position: usize| {
            self.first_line + memchr::memchr_iter(b'\n', &text[..position.min(text.len())]).count() as u64
        };
        let key = fault.column.as_ref().map(|key| format!(", key \"{}\"", excerpt(key))).unwrap_or_default();
        let message = format!("line {}{key}: {}", line_of(fault.position), fault.error.message);
        let row = String::from_utf8_lossy(text[fault.row.clone()].trim_ascii_end()).into();
        let rejected = RejectedRow {
            line: line_of(fault.row.start),
            column: fault.column.clone(),
            text: row,
            message: message.clone(),
        };
        (Failure::new(fault.error.code, message), rejected)
    }
}

#[cold]
pub fn describe(text: &[u8], &Flaw { position, expected }: &Flaw) -> Error {
    const SHOWN_BYTES: usize = 30;
    if expected == TOO_DEEP {
        return error!(LimitExceeded, "JSON may have {TOO_DEEP}");
    }
    let rest = &text[position.min(text.len())..text.len().min(position + SHOWN_BYTES)];
    let before = text[..position.min(text.len())].trim_ascii_end();
    let found = match rest {
        [] => "the text ends. Is it cut short?".into(),
        [b'\n' | b'\r', ..] => "the line ends".into(),
        [b'}' | b']', ..] if before.ends_with(b",") => "found a closing bracket. Remove the comma before it".into(),
        [b',', ..] if before.ends_with(b"}") => {
            "found a comma. Rows with commas between them need [ and ] around them".into()
        }
        _ => format!("found {:?}", String::from_utf8_lossy(rest).lines().next().unwrap_or_default()),
    };
    error!(InvalidFile, "this is not JSON: expected {expected}, but {found}")
}
