//! Takes values apart on the tape. A *cell* is the token of one value, and a column is a list of cells.

use std::borrow::Cow;

use basalt_compute::hash::Interner;
use basalt_compute::json::unquoted;
use basalt_compute::kernels::bytes::bytes_equal;
use basalt_types::vector::PADDING;
use basalt_types::{Budget, Reservation, Result, StringsBuilder, Texts, Vector};

use super::tape::{ABSENT, Kind, Tape};
use crate::PURPOSE;
use crate::infer::Fields;

/// A set of kinds of value. Null is in none.
pub type Kinds = u8;
pub const BOOLEAN: Kinds = 1;
pub const NUMBER: Kinds = 2;
pub const STRING: Kinds = 4;
pub const ARRAY: Kinds = 8;
pub const OBJECT: Kinds = 16;

/// The members of some objects, by key.
pub struct Members {
    /// In the order in which they first appear.
    keys: Interner,
    pub columns: Vec<Vec<u32>>,
    /// Each row that has a key twice, with that key's column.
    pub repeats: Vec<(usize, usize)>,
    _room: Reservation,
}

impl Members {
    pub fn key(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.keys.get(column as u32))
    }
}

impl Tape {
    #[inline(always)]
    pub fn kind_of(&self, cell: u32) -> Kinds {
        [0, BOOLEAN, NUMBER, STRING, STRING, STRING, ARRAY, OBJECT][self.token(cell).kind as usize]
    }

    pub fn kinds(&self, cells: &[u32]) -> Kinds {
        cells.iter().fold(0, |kinds, &cell| kinds | self.kind_of(cell))
    }

    /// A string's text, or any other value as it is written.
    #[inline(always)]
    pub fn contents(&self, cell: u32) -> Cow<'_, [u8]> {
        let token = self.token(cell);
        match token.kind {
            Kind::Escaped => unquoted(&self.text()[self.span(cell)]),
            _ => self.padded_text()[token.start as usize..token.end as usize].into(),
        }
    }

    /// Each cell must be an object or null. `None` if they have more than `most_keys` between them.
    pub fn members(&self, objects: &[u32], most_keys: usize, budget: &Budget) -> Result<Option<Members>> {
        let (mut keys, mut room) = (Interner::default(), budget.reservation(PURPOSE));
        let (mut columns, mut repeats) = (Vec::<Vec<u32>>::new(), Vec::new());
        for (row, &object) in objects.iter().enumerate() {
            // Keys mostly come in the same order in every row.
            let (mut likely, mut key, end) = (0, object + 1, self.token(object).next);
            while key < end {
                let name = self.contents(key);
                let is_likely = likely < columns.len() && bytes_equal(keys.get(likely as u32), &name);
                let column = if is_likely { likely } else { keys.intern(&name) as usize };
                if column == columns.len() {
                    if column == most_keys {
                        return Ok(None);
                    }
                    room.grow((4 * objects.len() + name.len() + 64) as u64)?;
                    columns.push(vec![ABSENT; objects.len()]);
                }
                if std::mem::replace(&mut columns[column][row], key + 1) != ABSENT {
                    repeats.push((row, column));
                }
                (likely, key) = (column + 1, self.token(key + 1).next);
            }
        }
        Ok(Some(Members { keys, columns, repeats, _room: room }))
    }

    /// Each cell must be an array or null. Gives the bounds of each one's items, and the items.
    pub fn items(&self, arrays: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let (mut offsets, mut items) = (vec![0], Vec::new());
        for &array in arrays {
            items.extend(self.children(array));
            offsets.push(items.len() as u32);
        }
        (offsets, items)
    }

    pub fn validity(&self, cells: &[u32]) -> Vec<u8> {
        cells.iter().map(|&cell| u8::from(self.token(cell).kind != Kind::Null)).collect()
    }

    /// The cells' [contents](Tape::contents). They are copied to `scratch` only if some string has an escape.
    pub fn fields<'a>(&'a self, cells: &[u32], scratch: &'a mut Vec<u8>) -> Fields<'a> {
        let (validity, mut has_escapes) = (self.validity(cells), false);
        let mut spans = Vec::from_iter(cells.iter().map(|&cell| {
            let token = self.token(cell);
            has_escapes |= token.kind == Kind::Escaped;
            token.start..if token.kind == Kind::Null { token.start } else { token.end }
        }));
        if !has_escapes {
            return Fields { text: self.padded_text(), spans, validity };
        }
        scratch.clear();
        for (span, &cell) in spans.iter_mut().zip(cells) {
            let start = scratch.len() as u32;
            if span.start < span.end {
                scratch.extend_from_slice(&self.contents(cell));
            }
            *span = start..scratch.len() as u32;
        }
        scratch.extend_from_slice(&[0; PADDING]);
        Fields { text: scratch, spans, validity }
    }

    /// The cells as values of the type JSON, in which NaN and the infinities are strings.
    pub fn to_json(&self, cells: &[u32]) -> Vector {
        self.spell(cells, true)
    }

    /// Unless it `quotes_cells`, only words inside arrays and objects get quotes.
    pub fn spell(&self, cells: &[u32], quotes_cells: bool) -> Vector {
        let (text, bytes) = (self.padded_text(), cells.iter().map(|&cell| self.span(cell).len()).sum());
        let mut strings = StringsBuilder::with_capacity(cells.len(), bytes);
        for &cell in cells {
            let mut rest = self.span(cell);
            let inner = if self.has_words { cell + u32::from(!quotes_cells)..self.token(cell).next } else { 0..0 };
            for word in inner.filter(|&token| self.token(token).kind == Kind::Word).map(|token| self.span(token)) {
                strings.extend_string(text, rest.start..word.start);
                strings.extend_string(&[b"\"", &text[word.clone()], b"\""].concat(), 0..word.len() + 2);
                rest.start = word.end;
            }
            strings.push_span(text, rest);
        }
        Vector::from(Texts::plain(strings.finish())).with_validity(Some(self.validity(cells).into()))
    }
}
