//! What travels from station to station.

use std::ops::Range;
use std::sync::Arc;

use basalt_storage::ColumnDefinition;
use basalt_types::{Budget, DataType, Reservation, Result, Selection, Vector};

use crate::PURPOSE;
use crate::config::Types;
use crate::rows::{Failures, Rows, rows_where};

/// What a parcel costs besides its rows, so that a queue of empty ones fills too.
const OVERHEAD_BYTES: u64 = 1024;
/// Parcels are joined up to this size while they wait, so that a slow station gets fewer and larger ones.
const SMALL_BYTES: u64 = 32 << 10;
const LONGEST_LETTER: usize = 1 << 20;
/// Of those whose parcels were shed into one.
const MOST_SHED_LETTERS: usize = 1024;

/// How much of an input lies before some point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The host's name for the file, if the input goes from one file to another.
    pub file: String,
    pub bytes: u64,
    pub lines: u64,
}

/// Where a row starts in its input.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub byte: u64,
    /// Counted from 1, or 0 if unknown.
    pub line: u64,
}

/// What is still to be done to lines to get their fields.
#[derive(PartialEq)]
pub enum Decoding {
    Json(Types),
    Csv { delimiter: u8, names: Vec<String>, types: Types },
}

pub struct DeadLetter {
    pub input: usize,
    pub line: u64,
    pub station: Arc<str>,
    pub reason: String,
    pub text: String,
}

/// Rows in the columns of a table.
pub struct Fitted {
    pub columns: Arc<[ColumnDefinition]>,
    pub values: Vec<Vector>,
    pub len: usize,
}

pub struct Parcel {
    pub input: usize,
    /// The numbers of the input's parcels that this one stands for.
    pub span: Range<u64>,
    pub end: Position,
    /// Whether the input paused or ended here, so that no lines are held back for later ones.
    pub flushes: bool,
    pub decoding: Option<Arc<Decoding>>,
    pub rows: Rows,
    /// The text that each row came from.
    pub texts: Vector,
    pub places: Vec<Place>,
    pub letters: Vec<DeadLetter>,
    /// Letters that had no room.
    pub lost_letters: u64,
    /// For each table that it has passed.
    pub fitted: Vec<Fitted>,
    pub memory: Reservation,
}

impl Parcel {
    pub fn new(input: usize, number: u64, budget: &Budget) -> Self {
        let texts = Vector::nulls(&DataType::Varchar, 0);
        let (end, flushes, decoding, places, letters, lost_letters, fitted) = Default::default();
        let (span, rows, memory) = (number..number + 1, Rows::of_lines(texts.clone()), budget.reservation(PURPOSE));
        Self { input, span, end, flushes, decoding, rows, texts, places, letters, lost_letters, fitted, memory }
    }

    pub fn set_lines(&mut self, texts: Vector, places: Vec<Place>) {
        (self.rows, self.texts, self.places) = (Rows::of_lines(texts.clone()), texts, places);
    }

    pub fn add_letter(&mut self, station: &Arc<str>, line: u64, reason: String, text: &[u8]) {
        let text = String::from_utf8_lossy(&text[..text.len().min(LONGEST_LETTER)]).into();
        self.letters.push(DeadLetter { input: self.input, line, station: station.clone(), reason, text });
    }

    /// Makes a letter of each row that has failed, with its first cause. Gives the other rows, if there is one.
    pub fn report(&mut self, station: &Arc<str>, mut failures: Failures) -> Option<Vec<u32>> {
        failures.first()?;
        let (texts, mut causes) = (self.texts.clone(), vec![None; self.rows.len]);
        failures.drain(..).for_each(|(row, error)| _ = causes[row].get_or_insert(error));
        let others = rows_where(causes.len(), &|row| causes[row].is_none());
        for (row, error) in causes.into_iter().enumerate().filter_map(|(row, error)| Some((row, error?))) {
            self.add_letter(station, self.places[row].line, error.message, texts.texts().get(row));
        }
        Some(others)
    }

    pub fn retain(&mut self, rows: Vec<u32>) {
        if rows.len() < self.rows.len {
            let rows = Selection::new(rows);
            (self.rows, self.texts) = (self.rows.select(&rows), self.texts.gather(&rows).compact());
            self.places = rows.gather(&self.places);
        }
    }

    /// Frees all but what is to be committed.
    pub fn strip(&mut self) -> Result<()> {
        self.set_lines(Vector::nulls(&DataType::Varchar, 0), Vec::new());
        self.account()
    }

    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// Brings the reservation up to date.
    pub fn account(&mut self) -> Result<()> {
        let letters = self.letters.iter().map(|letter| (64 + letter.reason.len() + letter.text.len()) as u64);
        let fitted = self.fitted.iter().flat_map(|fitted| &fitted.values).map(Vector::bytes);
        // Fields are mostly parts of the text or share it, but either may outlive the other.
        let rows = self.rows.bytes() + self.texts.bytes() + size_of_val(&self.places[..]) as u64;
        self.memory.resize(OVERHEAD_BYTES + rows + letters.chain(fitted).sum::<u64>())
    }

    /// Takes in the next parcel of the same input, or gives it back.
    pub fn absorb(&mut self, mut later: Self, most_rows: usize) -> Option<Self> {
        if self.span.end != later.span.start || !self.fitted.is_empty() || (self.flushes && later.rows.len > 0) {
            return Some(later);
        }
        let is_small = self.bytes() + later.bytes() <= SMALL_BYTES;
        if self.rows.len == 0 && (is_small || self.letters.len() < MOST_SHED_LETTERS) {
            (self.rows, self.texts, self.places) = (later.rows, later.texts, later.places);
            self.decoding = later.decoding;
        } else if later.rows.len == 0 && (is_small || later.letters.is_empty()) {
        } else if is_small
            && self.rows.len + later.rows.len <= most_rows
            && self.decoding == later.decoding
            && self.rows.append(&later.rows)
        {
            self.texts = Vector::concat(&[self.texts.clone(), later.texts]);
            self.places.append(&mut later.places);
        } else {
            return Some(later);
        }
        (self.span.end, self.end, self.flushes) = (later.span.end, later.end, self.flushes || later.flushes);
        self.letters.append(&mut later.letters);
        self.lost_letters += later.lost_letters;
        self.memory.absorb(later.memory);
        None
    }

    /// Gives up the letters too, for want of room.
    pub fn shed_letters(&mut self) {
        self.lost_letters += std::mem::take(&mut self.letters).len() as u64;
    }
}
