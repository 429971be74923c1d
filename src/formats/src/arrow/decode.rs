//! Turns some rows of an array into a vector. The slot of a NULL may hold anything, so it is never interpreted.

use std::ops::Range;

use basalt_storage::Pacer;
use basalt_types::nested::{pack_list, pack_struct};
use basalt_types::task::{Work, work};
use basalt_types::{Budget, Buffer, Data, Reservation, Result, Selection, StringsBuilder, Vector};

use super::batch::RecordBatch;
use super::schema::{Column, Shape};
use crate::typed::{Scalar, and_valid, damaged, look_up, missing, read_bits, reserve, settle, signed, size, span};
use crate::{Bytes, PURPOSE};

pub struct Decoder<'a> {
    batch: &'a RecordBatch,
    fetched: &'a [Option<Bytes>],
    budget: &'a Budget,
    /// Pays for all that has been decoded.
    pub memory: Reservation,
    pacer: Pacer,
}

/// Some rows of an array, at least one of which is not NULL.
struct Slice<'a> {
    column: &'a Column,
    rows: Range<usize>,
    /// Those after the validity.
    buffers: Range<usize>,
    validity: Option<Buffer<u8>>,
}

impl Slice<'_> {
    fn is_valid(&self, row: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity[row] != 0)
    }

    fn nulls(&self) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(0, self.validity.as_deref().unwrap_or_default())
    }
}

#[cold]
fn disordered() -> basalt_types::Error {
    damaged("its offsets are out of order or out of range")
}

impl<'a> Decoder<'a> {
    pub fn new(batch: &'a RecordBatch, fetched: &'a [Option<Bytes>], budget: &'a Budget) -> Self {
        Self { batch, fetched, budget, memory: budget.reservation(PURPOSE), pacer: Pacer::default() }
    }

    pub fn decode(&mut self, column: &'a Column, rows: Range<usize>) -> Work<'_, Vector> {
        work(async move {
            let array = &self.batch.arrays[column.arrays.start];
            if rows.end > array.len {
                return Err(missing());
            }
            let before = self.memory.bytes();
            let per_row = if let Shape::Fixed(scalar) = &column.shape { scalar.bytes_per_value() } else { 20 };
            reserve(&mut self.memory, per_row * rows.len() as u64)?;
            self.pacer.advance(rows.len() / 2).await;
            let validity = if array.has_nulls { Some(self.bits(array.buffers.start, &rows).await?) } else { None };
            if rows.is_empty() || validity.as_ref().is_some_and(|validity| !validity.contains(&1)) {
                settle(&mut self.memory, before + 8 * rows.len() as u64);
                return Ok(Vector::nulls(&column.data_type, rows.len()));
            }
            let slice = Slice { column, rows, buffers: array.buffers.start + 1..array.buffers.end, validity };
            let values = and_valid(self.values(&slice).await?, slice.validity);
            if column.data_type.is_nested() {
                self.memory.grow(values.bytes())?;
            }
            settle(&mut self.memory, before + values.bytes());
            Ok(values)
        })
    }

    async fn values(&mut self, slice: &Slice<'a>) -> Result<Vector> {
        let Slice { column, rows, buffers, .. } = slice;
        let budget = self.budget;
        let pack = |ends: &[u32], items: Vector| pack_list(ends, &items, &column.children[0].data_type, budget);
        match &column.shape {
            Shape::Null => Ok(Vector::nulls(&column.data_type, rows.len())),
            Shape::Bits => self.bits(buffers.start, rows).await.map(Vector::from_mask),
            Shape::Fixed(scalar) => self.fixed(slice, scalar).await,
            Shape::Strings(scalar, width) => self.strings(slice, scalar, *width).await,
            Shape::StringViews(scalar) => self.string_views(slice, scalar).await,
            Shape::Runs => self.runs(slice).await,
            Shape::Dictionary(id, indices) => {
                let entries = self.batch.definitions.dictionaries.get(id);
                let entries = &entries.ok_or_else(|| damaged("a dictionary is missing"))?.0;
                let indices = self.fixed(slice, indices).await?;
                if let Data::Ints(indices) = indices.data() { look_up(entries, indices) } else { Err(disordered()) }
            }
            Shape::Struct => {
                let mut fields = Vec::with_capacity(column.children.len());
                for child in &column.children {
                    fields.push(self.decode(child, rows.clone()).await?);
                }
                pack_struct(&fields, &mut column.data_type.children(), rows.len(), self.budget)
            }
            Shape::List(width) => {
                let (first, ends) = self.offsets(slice, *width).await?;
                let items = size(first as i64)?..size(first as i64 + i64::from(ends[rows.len()]))?;
                pack(&ends, self.decode(&column.children[0], items).await?)
            }
            Shape::FixedList(len) => {
                let items = size(rows.start as i64 * *len as i64)?..size(rows.end as i64 * *len as i64)?;
                let ends = Vec::from_iter((0..=rows.len()).map(|row| (row * len) as u32));
                pack(&ends, self.decode(&column.children[0], items).await?)
            }
            Shape::ListViews(width) => {
                let (ends, items) = self.list_views(slice, *width).await?;
                pack(&ends, items)
            }
        }
    }

    /// `count` values of `width` bytes from a buffer, after the `first`.
    async fn read(&self, buffer: usize, first: u64, count: usize, width: usize) -> Result<Bytes> {
        let (place, fetched) = (&self.batch.buffers[buffer], self.fetched.get(buffer).and_then(Option::as_ref));
        let (start, len) = (first.saturating_mul(width as u64), count as u64 * width as u64);
        if start.saturating_add(len) > fetched.map_or(place.end - place.start, |bytes| bytes.len() as u64) {
            return Err(missing());
        }
        match fetched {
            Some(bytes) => Ok(bytes.slice(start as usize..(start + len) as usize)),
            None => self.batch.body.source.read(place.start + start..place.start + start + len).await,
        }
    }

    async fn bits(&self, buffer: usize, rows: &Range<usize>) -> Result<Buffer<u8>> {
        let bytes = self.read(buffer, rows.start as u64 / 8, rows.end.div_ceil(8) - rows.start / 8, 1).await?;
        read_bits(&bytes, rows.start % 8, rows.len()).map(Buffer::from)
    }

    async fn fixed(&mut self, slice: &Slice<'a>, scalar: &Scalar) -> Result<Vector> {
        let width = scalar.width;
        let bytes = self.read(slice.buffers.start, slice.rows.start as u64, slice.rows.len(), width).await?;
        reserve(&mut self.memory, bytes.len() as u64)?;
        let Some(valid) = slice.validity.as_ref().and_then(|validity| memchr::memchr(1, validity)) else {
            return scalar.read_fixed(&bytes);
        };
        // A copy of a real value is in range, and keeps the bounds tight.
        let (mut filled, value) = (bytes.to_vec(), &bytes[valid * width..][..width]);
        slice.nulls().for_each(|row| filled[row * width..][..width].copy_from_slice(value));
        scalar.read_fixed(&filled)
    }

    /// The first row's offset, and from there where each row starts and the last one ends.
    async fn offsets(&self, slice: &Slice<'a>, width: usize) -> Result<(u64, Vec<u32>)> {
        let bytes = self.read(slice.buffers.start, slice.rows.start as u64, slice.rows.len() + 1, width).await?;
        let first = signed(&bytes[..width]);
        let narrow = |offset: &[u8; 4]| u32::from_le_bytes(*offset).wrapping_sub(first as u32);
        let wide =
            |offset: &[u8; 8]| u32::try_from(i64::from_le_bytes(*offset).wrapping_sub(first)).unwrap_or(u32::MAX);
        let ends: Vec<u32> = match width {
            4 => bytes.as_chunks().0.iter().map(narrow).collect(),
            _ => bytes.as_chunks().0.iter().map(wide).collect(),
        };
        let is_sound = (0..1 << 62).contains(&first) && ends.is_sorted() && ends[slice.rows.len()] <= i32::MAX as u32;
        if is_sound { Ok((first as u64, ends)) } else { Err(disordered()) }
    }

    async fn strings(&mut self, slice: &Slice<'a>, scalar: &Scalar, width: usize) -> Result<Vector> {
        let ((first, ends), rows) = (self.offsets(slice, width).await?, slice.rows.len());
        let bytes = self.read(slice.buffers.start + 1, first, ends[rows] as usize, 1).await?;
        reserve(&mut self.memory, bytes.len() as u64)?;
        let mut strings = StringsBuilder::with_capacity(rows, bytes.len());
        if slice.nulls().all(|row| ends[row] == ends[row + 1]) {
            strings.append_run(&bytes, &ends);
        } else {
            for row in 0..rows {
                strings.push_span(&bytes, ends[row] as usize..ends[row + usize::from(slice.is_valid(row))] as usize);
            }
        }
        scalar.read_strings(strings.finish(), slice.validity.as_ref())
    }

    /// A view is a length, then either the string or its start, its buffer and its offset.
    async fn string_views(&mut self, slice: &Slice<'a>, scalar: &Scalar) -> Result<Vector> {
        const LONGEST_INLINE: usize = 12;
        let bytes = self.read(slice.buffers.start, slice.rows.start as u64, slice.rows.len(), 16).await?;
        let (views, data) = (bytes.as_chunks::<4>().0.as_chunks::<4>().0, &self.fetched[slice.buffers.clone()][1..]);
        let len = |row: usize| if slice.is_valid(row) { u32::from_le_bytes(views[row][0]) as usize } else { 0 };
        let total: u64 = (0..views.len()).map(|row| len(row) as u64).sum();
        reserve(&mut self.memory, total)?;
        let mut strings = StringsBuilder::with_capacity(views.len(), total as usize);
        for (row, view) in views.iter().enumerate() {
            let (len, [.., buffer, offset]) = (len(row), view.map(|word| u32::from_le_bytes(word) as usize));
            let (source, start) = match len {
                ..=LONGEST_INLINE => (&bytes, 16 * row + 4),
                _ => (data.get(buffer).and_then(Option::as_ref).ok_or_else(missing)?, offset),
            };
            span(source, start, len)?;
            strings.push_span(source, start..start + len);
        }
        scalar.read_strings(strings.finish(), slice.validity.as_ref())
    }

    /// Gives the offsets and items that a plain list would have.
    async fn list_views(&mut self, slice: &Slice<'a>, width: usize) -> Result<(Vec<u32>, Vector)> {
        let (first, rows) = (slice.rows.start as u64, slice.rows.len());
        let offsets = self.read(slice.buffers.start, first, rows, width).await?;
        let lens = self.read(slice.buffers.start + 1, first, rows, width).await?;
        let (mut lists, mut total) = (Vec::with_capacity(rows), 0);
        for (row, (offset, len)) in offsets.chunks(width).zip(lens.chunks(width)).enumerate() {
            let len = if slice.is_valid(row) { size(signed(len))? } else { 0 };
            let offset = if len > 0 { size(signed(offset))? } else { 0 };
            lists.push(offset..offset + len);
            total += len as u64;
        }
        reserve(&mut self.memory, 24 * total)?;
        let low = lists.iter().filter(|list| !list.is_empty()).map(|list| list.start).min().unwrap_or(0);
        let high = lists.iter().map(|list| list.end).max().unwrap_or(0);
        let (mut ends, mut picks) = (vec![0], Vec::with_capacity(total as usize));
        for list in lists {
            picks.extend(list.map(|item| (item - low) as u32));
            ends.push(picks.len() as u32);
        }
        Ok((ends, self.decode(&slice.column.children[0], low..high).await?.gather(&Selection::new(picks))))
    }

    async fn runs(&mut self, slice: &Slice<'a>) -> Result<Vector> {
        let [Column { shape: Shape::Fixed(Scalar { width: width @ (2 | 4 | 8), .. }), arrays, .. }, values] =
            &slice.column.children[..]
        else {
            return Err(disordered());
        };
        let array = &self.batch.arrays[arrays.start];
        let ends = self.read(array.buffers.start + 1, 0, array.len, *width).await?;
        let ends_before = |run: usize, row: usize| signed(&ends[run * width..][..*width]) <= row as i64;
        let (mut first, mut beyond) = (0, array.len);
        while first < beyond {
            let middle = first.midpoint(beyond);
            if ends_before(middle, slice.rows.start) { first = middle + 1 } else { beyond = middle }
        }
        let (mut run, mut picks) = (first, Vec::with_capacity(slice.rows.len()));
        for row in slice.rows.clone() {
            run += usize::from(run < array.len && ends_before(run, row));
            if run == array.len || ends_before(run, row) {
                return Err(disordered());
            }
            picks.push((run - first) as u32);
        }
        Ok(self.decode(values, first..run + 1).await?.gather(&Selection::new(picks)))
    }
}
