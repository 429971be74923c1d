//! What Parquet and Arrow share: both state their types, and store each column as arrays of binary values.
//!
//! Every length, offset and count in a file may be wrong. Each is checked against the bytes that are there, or paid
//! for from the budget, before it is used.

mod codec;
mod gather;
mod scalar;

use std::ops::Range;

use basalt_compute::hash::Interner;
use basalt_types::task::pause;
use basalt_types::vector::Picks;
use basalt_types::{
    Arrange, Budget, Buffer, Data, DataType, Error, ErrorCode, Field, Ints, MAX_NESTING, Reservation, Result,
    Selection, Texts, Tuning, Vector, bail, error, ranges,
};

use crate::{ByteSource, Bytes, PURPOSE};

pub use codec::Codec;
pub use gather::{Gathered, GroupWriter, WRITING, field_name, write_bits, write_numbers};
pub use scalar::{Layout, Scalar, Unit};

#[cold]
pub fn damaged(what: &str) -> Error {
    error!(InvalidFile, "the file is damaged: {what}")
}

#[cold]
pub fn malformed() -> Error {
    damaged("its metadata cannot be read")
}

#[cold]
pub fn missing() -> Error {
    damaged("values are missing")
}

/// Names the column that an error is about.
#[cold]
pub fn in_column(name: &str, error: Error) -> Error {
    if error.code == ErrorCode::OutOfMemory {
        return error;
    }
    error.reword(|message| format!("column \"{name}\": {message}"))
}

/// `len` bytes from `start`.
pub fn span(bytes: &[u8], start: usize, len: usize) -> Result<&[u8]> {
    bytes.get(start..).and_then(|rest| rest.get(..len)).ok_or_else(missing)
}

/// A little-endian number of one to eight bytes.
#[inline]
pub fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len();
    bytes.iter().rfold(0, |value, &byte| value << 8 | i64::from(byte)) << unused >> unused
}

/// Refuses a schema, part of the way through it, that has too many fields or is too deep.
pub fn check_shape(fields: usize, nesting: usize) -> Result<()> {
    const MOST_FIELDS: usize = 200_000;
    if fields > MOST_FIELDS {
        bail!(LimitExceeded, "a file can have at most {MOST_FIELDS} columns and fields");
    }
    if nesting > MAX_NESTING {
        bail!(LimitExceeded, "lists and structs can be nested at most {MAX_NESTING} deep");
    }
    Ok(())
}

/// A size or count that a file states.
pub fn size(stated: i64) -> Result<usize> {
    match i32::try_from(stated) {
        Ok(size @ 0..) => Ok(size as usize),
        _ => Err(damaged("a size is negative or beyond 2 GiB")),
    }
}

/// Adds room for one more buffer.
pub fn reserve(memory: &mut Reservation, bytes: u64) -> Result<()> {
    memory.grow(bytes)?;
    if bytes > Budget::LARGEST_BUFFER {
        bail!(OutOfMemory, "out of memory while working on a file: the values of a few rows would pass 2 GiB");
    }
    Ok(())
}

/// Gives back the room that decoding needed, beyond the `kept` bytes.
pub fn settle(memory: &mut Reservation, kept: u64) {
    memory.shrink(memory.bytes().saturating_sub(kept));
}

/// A byte that is 0 or 1 for each of `count` bits from bit `first` on.
pub fn read_bits(bytes: &[u8], first: usize, count: usize) -> Result<Vec<u8>> {
    let bytes = span(bytes, first / 8, (first % 8 + count).div_ceil(8))?;
    let mut mask = Vec::with_capacity(8 * bytes.len());
    for &byte in bytes {
        let spread = (u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
        mask.extend_from_slice(&(((spread + 0x7f7f_7f7f_7f7f_7f7f) >> 7) & 0x0101_0101_0101_0101).to_le_bytes());
    }
    mask.drain(..first % 8);
    mask.truncate(count);
    Ok(mask)
}

/// The bytes that a file ends with, before their length and `magic`. `None` if it does not end that way.
pub async fn read_footer(source: &(dyn ByteSource + 'static), magic: &[u8]) -> Result<Option<Bytes>> {
    /// Most footers come with a first read of this many bytes.
    const TAIL_BYTES: u64 = 16 << 10;
    let tail = source.read(source.size().saturating_sub(TAIL_BYTES)..source.size()).await?;
    let Some((before, len)) = tail.strip_suffix(magic).and_then(<[u8]>::split_last_chunk) else { return Ok(None) };
    let (len, end) = (u32::from_le_bytes(*len), source.size() - (tail.len() - before.len()) as u64);
    Ok(Some(match before.len().checked_sub(len as usize) {
        Some(start) => tail.slice(start..before.len()),
        None => source.read(end.checked_sub(len.into()).ok_or_else(|| damaged("its footer is too long"))?..end).await?,
    }))
}

/// Reads each range. Those that lie close together are fetched at once, as a fetch may be a round trip to a server.
pub async fn read_ranges(source: &(dyn ByteSource + 'static), ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    const WIDEST_GAP: u64 = 4 << 10;
    const LONGEST_JOINED: u64 = 32 << 20;
    let mut by_start = Vec::from_iter(ranges.iter().enumerate().map(|(index, range)| (range.start, index)));
    by_start.arrange();
    let (mut waiting, mut read) = (by_start.into_iter().peekable(), vec![None; ranges.len()]);
    while let Some((start, first)) = waiting.next() {
        let (mut end, mut joined) = (ranges[first].end, vec![first]);
        while let Some((_, index)) = waiting.next_if(|&(next, index)| {
            next <= end.saturating_add(WIDEST_GAP) && ranges[index].end - start <= LONGEST_JOINED
        }) {
            end = end.max(ranges[index].end);
            joined.push(index);
        }
        let bytes = source.read(start..end).await?;
        for index in joined {
            let Range { start: from, end: to } = ranges[index];
            read[index] = Some(bytes.slice((from - start) as usize..(to - start) as usize));
        }
    }
    Ok(read.into_iter().flatten().collect())
}

/// How many of a part's rows to decode at a time, so that wide rows and long lists still make small steps.
/// `counts` has the number of values in each of its arrays.
pub fn batch_rows(rows: u64, bytes: u64, counts: &mut dyn Iterator<Item = u64>, tuning: &Tuning) -> usize {
    const BATCH_BYTES: u64 = 16 << 20;
    /// What a value is taken to need once decoded, however well it was packed.
    const VALUE_BYTES: u64 = 4;
    let (most, all) = counts.fold((1, 0), |(most, all), count| (count.max(most), count.saturating_add(all)));
    let by_bytes = rows.saturating_mul(BATCH_BYTES) / bytes.max(all.saturating_mul(VALUE_BYTES)).max(1);
    let by_values = rows.saturating_mul(tuning.morsel_rows as u64) / most;
    by_bytes.min(by_values).clamp(1, tuning.morsel_rows as u64) as usize
}

/// Marks the entries of a file's dictionary as distinct if they are, so that later steps can work on the codes.
pub async fn as_dictionary(entries: Vector, budget: &Budget) -> Result<Vector> {
    /// More entries than this repeat too rarely to repay the check.
    const MOST_ENTRIES: usize = 1 << 18;
    const ENTRIES_PER_STEP: usize = 1 << 14;
    let (Data::Texts(texts), 1..=MOST_ENTRIES) = (entries.data(), entries.len()) else { return Ok(entries) };
    let _memory = budget.reserve_buffer(PURPOSE, 2 * texts.text_bytes() + 48 * texts.len() as u64)?;
    let mut distinct = Interner::with_capacity(texts.len());
    for rows in ranges(0..texts.len(), ENTRIES_PER_STEP) {
        distinct.intern_all(&texts.slice(rows));
        pause().await;
    }
    if distinct.len() < texts.len() {
        return Ok(entries);
    }
    let dictionary = Texts::plain(distinct.into_strings().finish_dictionary());
    Ok(Vector::from(dictionary).with_validity(entries.validity().cloned()))
}

/// The bounds of `indices` are tight, or at least not above the greatest index.
pub fn look_up(dictionary: &Vector, indices: &Ints) -> Result<Vector> {
    if indices.min() < 0 || indices.max() >= dictionary.len() as i64 {
        return Err(damaged("a value is not in its dictionary"));
    }
    Ok(match (dictionary.data(), dictionary.validity()) {
        (Data::Texts(texts), None) if matches!(texts.picks(), Picks::Run(Range { start: 0, .. })) => {
            Texts::coded(texts.strings().clone(), indices.clone()).into()
        }
        _ => dictionary.gather(&Selection::new(indices.offsets_from(0))),
    })
}

/// Makes rows NULL, beside those that are already.
pub fn and_valid(values: Vector, validity: Option<Buffer<u8>>) -> Vector {
    let joint = match (values.validity(), validity) {
        (_, None) => return values,
        (Some(own), Some(validity)) => basalt_compute::kernels::mask::and(own, &validity),
        (None, Some(validity)) => validity,
    };
    values.with_validity(Some(joint))
}

pub fn with_unique_names(fields: &[Field]) -> Vec<Field> {
    let names = crate::names::unique_names(&Vec::from_iter(fields.iter().map(|field| field.name.clone())));
    fields.iter().zip(names).map(|(field, name)| Field { name, data_type: field.data_type.clone() }).collect()
}

pub fn struct_type(mut fields: Vec<Field>, hint: &str) -> Result<DataType> {
    if fields.is_empty() {
        bail!(Unsupported, "structs without fields are not supported");
    }
    match hint {
        "TUPLE" => fields.iter_mut().for_each(|field| field.name.clear()),
        _ => fields = with_unique_names(&fields),
    }
    Ok(DataType::Struct(fields.into()))
}

/// A map is read as a list of these, whose fields have the same names whatever the writer called them.
pub fn map_entry(entry: &DataType) -> DataType {
    let [key, value] = entry.fields() else { return entry.clone() };
    let named = |name: &str, field: &Field| Field { name: name.into(), data_type: field.data_type.clone() };
    DataType::Struct([named("key", key), named("value", value)].into())
}

/// The key in a file's metadata under which [`type_hint`]s are kept. Other readers ignore it.
pub const TYPE_HINT_KEY: &str = "basalt.type";

/// Names a type that the formats cannot tell from the one that it is written as.
pub fn type_hint(data_type: &DataType, is_written_as_text: bool) -> Option<&'static str> {
    match data_type {
        DataType::HugeInt => Some("HUGEINT"),
        DataType::Uuid if is_written_as_text => Some("UUID"),
        DataType::Interval if is_written_as_text => Some("INTERVAL"),
        DataType::Struct(fields) if fields[0].name.is_empty() => Some("TUPLE"),
        _ => None,
    }
}
