//! Runs a kernel that is written for one row over a batch. The loops are shared, which keeps the binary small;
//! functions that queries spend much time in have loops of their own.

use std::ops::Range;

use basalt_types::{
    Budget, DataType, Interval, Ints, Reservation, Result, StringsBuilder, Texts, Vector, bail, vector::PADDING,
};

use super::Call;
use crate::kernels::bytes::append;

/// The arguments of one row. Each accessor takes the position of an argument.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    call: &'a Call<'a>,
    pub index: usize,
}

impl<'a> Row<'a> {
    pub fn has(self, argument: usize) -> bool {
        argument < self.call.arguments.len()
    }

    #[inline]
    pub fn integer(self, argument: usize) -> i64 {
        self.call.arguments[argument].ints().get(self.index)
    }

    #[inline]
    pub fn double(self, argument: usize) -> f64 {
        self.call.arguments[argument].floats()[self.index]
    }

    #[inline]
    pub fn interval(self, argument: usize) -> Interval {
        self.call.arguments[argument].intervals()[self.index]
    }

    #[inline]
    pub fn bytes(self, argument: usize) -> &'a [u8] {
        self.call.arguments[argument].texts().get(self.index)
    }

    #[inline]
    pub fn text(self, argument: usize) -> &'a str {
        assert!(matches!(self.call.signature.arguments[argument], DataType::Varchar));
        // SAFETY: the argument is VARCHAR, whose entries are valid UTF-8.
        unsafe { str::from_utf8_unchecked(self.bytes(argument)) }
    }
}

/// The text of a result so far. Room is reserved from the budget before it is taken.
pub(super) struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    room: &'a mut Reservation,
}

impl Output<'_> {
    /// The buffer, with room for `more` bytes.
    #[inline]
    pub fn with_room(&mut self, more: u64) -> Result<&mut Vec<u8>> {
        let needed = more.saturating_add(self.bytes.len() as u64);
        if needed > self.room.bytes() {
            self.grow(needed)?;
        }
        Ok(self.bytes)
    }

    #[inline]
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.push_bytes(bytes.as_ref())
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        append(self.with_room(bytes.len() as u64)?, bytes);
        Ok(())
    }

    pub fn push_characters(&mut self, characters: &mut dyn Iterator<Item = char>) -> Result<()> {
        for character in characters {
            self.with_room(4)?.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self, needed: u64) -> Result<()> {
        if needed > Budget::LARGEST_BUFFER {
            bail!(OutOfMemory, "out of memory while {PURPOSE}: the result would pass 2 GiB");
        }
        let doubled = (2 * self.room.bytes()).max(1024).clamp(needed, Budget::LARGEST_BUFFER);
        self.room.resize(doubled).or_else(|_| self.room.resize(needed))?;
        self.bytes.reserve_exact(self.room.bytes() as usize + PADDING - self.bytes.len());
        Ok(())
    }
}

const PURPOSE: &str = "computing text";

impl<'a> Call<'a> {
    pub(super) fn row(&'a self, index: usize) -> Row<'a> {
        Row { call: self, index }
    }

    /// The first row, if the arguments from `first` on are the same in all rows.
    pub(super) fn constants_from(&'a self, first: usize) -> Option<Row<'a>> {
        (self.rows > 0 && self.arguments[first..].iter().all(Vector::is_constant)).then(|| self.row(0))
    }

    /// Runs a kernel that needs the arguments at `fixed` to be constant: once if they are, else row by row.
    pub(super) fn with_constant(&self, fixed: &[usize], kernel: &dyn Fn(&Call) -> Result<Vector>) -> Result<Vector> {
        if self.rows == 0 {
            return Ok(Vector::nulls(&self.signature.result, 0));
        }
        if fixed.iter().filter_map(|&position| self.arguments.get(position)).all(Vector::is_constant) {
            return kernel(self);
        }
        let mut room = self.statement.budget.reservation(PURPOSE);
        let results = (0..self.rows).map(|row| {
            let arguments = Vec::from_iter(self.arguments.iter().map(|argument| argument.slice(row..row + 1)));
            let result = kernel(&Call { arguments: &arguments, rows: 1, ..*self })?;
            room.grow(2 * result.bytes())?;
            Ok(result)
        });
        Ok(Vector::concat(&results.collect::<Result<Vec<_>>>()?))
    }

    fn collect<T>(&'a self, compute: &mut dyn FnMut(Row<'a>) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.rows);
        for index in 0..self.rows {
            values.push(compute(self.row(index))?);
        }
        Ok(values)
    }

    /// For any result that is stored as 64-bit integers.
    pub(super) fn integers(&'a self, compute: &mut dyn FnMut(Row<'a>) -> Result<i64>) -> Result<Vector> {
        Ok(Ints::from_values(&self.collect(compute)?).into())
    }

    pub(super) fn booleans(&'a self, compute: &mut dyn FnMut(Row<'a>) -> Result<bool>) -> Result<Vector> {
        Ok(Vector::from_mask(Vec::from_iter(self.collect(compute)?.into_iter().map(u8::from))))
    }

    pub(super) fn doubles(&'a self, compute: &mut dyn FnMut(Row<'a>) -> Result<f64>) -> Result<Vector> {
        Ok(self.collect(compute)?.into())
    }

    pub(super) fn intervals(&'a self, compute: &mut dyn FnMut(Row<'a>) -> Result<Interval>) -> Result<Vector> {
        Ok(self.collect(compute)?.into())
    }

    pub(super) fn texts(&'a self, write: &mut dyn FnMut(Row<'a>, &mut Output) -> Result<()>) -> Result<Vector> {
        let mut room = self.statement.budget.reservation(PURPOSE);
        let mut strings = StringsBuilder::with_capacity(self.rows, 0);
        for index in 0..self.rows {
            strings.push_with(|bytes| write(self.row(index), &mut Output { bytes, room: &mut room }))?;
        }
        Ok(Texts::plain(strings.finish()).into())
    }

    /// A builder with room for `bytes` of text, and the reservation that pays for it.
    pub(super) fn builder(&self, bytes: u64) -> Result<(StringsBuilder, Reservation)> {
        let room = self.statement.budget.reserve_buffer(PURPOSE, bytes)?;
        Ok((StringsBuilder::with_capacity(self.rows, bytes as usize), room))
    }

    /// Copies these parts of the first argument's [padded bytes](basalt_types::Strings::padded_bytes).
    pub(super) fn copy_spans(&self, spans: &[Range<usize>]) -> Result<Vector> {
        let source = self.arguments[0].texts().strings().padded_bytes();
        let (mut strings, _room) = self.builder(spans.iter().map(|span| span.len() as u64).sum())?;
        spans.iter().for_each(|span| strings.push_span(source, span.clone()));
        Ok(Texts::plain(strings.finish()).into())
    }

    /// For a result that is a part of the first argument, or empty.
    pub(super) fn slices(&'a self, pick: &mut dyn FnMut(Row<'a>) -> Result<&'a str>) -> Result<Vector> {
        let source = self.arguments[0].texts().strings().padded_bytes().as_ptr().addr();
        let span = |part: &str| match part.len() {
            0 => 0..0,
            len => part.as_ptr().addr() - source..part.as_ptr().addr() - source + len,
        };
        self.copy_spans(&self.collect(&mut |row| pick(row).map(span))?)
    }
}
