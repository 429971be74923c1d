//! Lists and structs as byte strings that compare as the values do.
//!
//! A list is its items end to end, and a struct its fields. Equal values have equal bytes, so filters, joins,
//! grouping, sorting and both stores treat them as blobs. Each item starts with a tag and shows where it ends, so
//! slicing, joining and searching lists need not know the items' type either.
//!
//! | Item | Bytes |
//! |---|---|
//! | anything stored as an integer | `40` plus or minus the number of bytes that follow, which are big-endian |
//! | float | `60`, then 8 bytes with the sign flipped, and the other bits too if it is negative |
//! | text, blob | `61`, the bytes with `00` as `01 01` and `01` as `01 02`, then `00` |
//! | interval | `62`, then its length, months and days as integers |
//! | list, struct | `63`, its items, then `00` |
//! | NULL | `FF`, which sorts last |
//!
//! `[7, NULL, -2]` is `41 07 FF 3F FE`. Kernels that need the items as vectors use [`unpack_list`] and [`pack_list`].

mod vectors;

pub use vectors::{ListParts, decode_picked, encode_items, pack_list, pack_struct, unpack_field, unpack_list};

use crate::{DataType, Interval, Value};

const END: u8 = 0;
const ESCAPE: u8 = 1;
const ZERO: u8 = 0x40;
const FLOAT: u8 = 0x60;
const BYTES: u8 = 0x61;
const INTERVAL: u8 = 0x62;
const NESTED: u8 = 0x63;
pub const NULL_ITEM: &[u8] = &[0xff];

/// The encoded items of a list, or fields of a struct.
#[derive(Clone)]
pub struct Items<'a>(pub &'a [u8]);

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        if self.0.is_empty() {
            return None;
        }
        let (item, rest) = self.0.split_at(item_len(self.0));
        self.0 = rest;
        Some(item)
    }
}

#[inline]
fn item_len(bytes: &[u8]) -> usize {
    match bytes[0] {
        tag @ ..FLOAT => 1 + usize::from(tag.abs_diff(ZERO)),
        FLOAT => 9,
        BYTES => 1 + memchr::memchr(END, bytes).expect("text is terminated"),
        INTERVAL | NESTED => compound_len(bytes),
        _ => 1,
    }
}

fn compound_len(bytes: &[u8]) -> usize {
    let mut len = 1;
    if bytes[0] == INTERVAL {
        (0..3).for_each(|_| len += item_len(&bytes[len..]));
        return len;
    }
    while bytes[len] != END {
        len += item_len(&bytes[len..]);
    }
    len + 1
}

fn write_integer(out: &mut Vec<u8>, value: i128) {
    // A negative number drops its leading ones, and keeps at least one byte to tell -1 from 0.
    let len = (128 - (value ^ (value >> 127)).leading_zeros()).div_ceil(8).max(u32::from(value < 0)) as u8;
    out.push(if value < 0 { ZERO - len } else { ZERO + len });
    out.extend(value.to_be_bytes().into_iter().skip(usize::from(16 - len)));
}

#[inline]
fn read_integer(item: &[u8]) -> i128 {
    item[1..].iter().fold(-i128::from(item[0] < ZERO), |value, &byte| value << 8 | i128::from(byte))
}

/// Both zeros are written as one, and so are all NaNs.
fn write_float(out: &mut Vec<u8>, value: f64) {
    let bits = if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }.to_bits();
    out.push(FLOAT);
    out.extend_from_slice(&(if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }).to_be_bytes());
}

fn read_float(item: &[u8]) -> f64 {
    let key = u64::from_be_bytes(*item.last_chunk().expect("a float has 8 bytes"));
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

/// The most that [`write_bytes`] appends.
pub fn bytes_item_bound(len: usize) -> u64 {
    2 * len as u64 + 2
}

pub fn write_bytes(out: &mut Vec<u8>, mut bytes: &[u8]) {
    out.push(BYTES);
    while let Some(at) = memchr::memchr2(END, ESCAPE, bytes) {
        out.extend_from_slice(&bytes[..at]);
        out.extend_from_slice(&[ESCAPE, bytes[at] + 1]);
        bytes = &bytes[at + 1..];
    }
    out.extend_from_slice(bytes);
    out.push(END);
}

/// Appends the text or blob that an item holds.
fn read_bytes(out: &mut Vec<u8>, item: &[u8]) {
    let mut escaped = contents(item);
    while let Some(at) = memchr::memchr(ESCAPE, escaped) {
        out.extend_from_slice(&escaped[..at]);
        out.push(escaped[at + 1] - 1);
        escaped = &escaped[at + 2..];
    }
    out.extend_from_slice(escaped);
}

fn write_interval(out: &mut Vec<u8>, interval: Interval) {
    out.push(INTERVAL);
    for number in [interval.total_micros(), interval.months.into(), interval.days.into()] {
        write_integer(out, number);
    }
}

fn read_interval(item: &[u8]) -> Interval {
    let mut numbers = Items(&item[1..]).map(read_integer);
    let [total, months, days] = std::array::from_fn(|_| numbers.next().unwrap_or(0));
    let whole_days = Interval { months: months as i32, days: days as i32, micros: 0 };
    Interval { micros: (total - whole_days.total_micros()) as i64, ..whole_days }
}

/// Writes a list or struct as an item of another.
pub fn write_nested(out: &mut Vec<u8>, encoded: &[u8]) {
    out.push(NESTED);
    out.extend_from_slice(encoded);
    out.push(END);
}

/// The encoding of the list or struct that an item is. Empty for NULL.
pub fn contents(item: &[u8]) -> &[u8] {
    item.get(1..item.len() - 1).unwrap_or_default()
}

/// The encoding of a list or struct.
pub(crate) fn encode(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    for child in value.children() {
        match child {
            Value::Double(value) => write_float(&mut out, *value),
            Value::Interval(interval) => write_interval(&mut out, *interval),
            Value::List(_) | Value::Struct(_) => write_nested(&mut out, &encode(child)),
            _ => match (child.stored_integer(), child.as_bytes()) {
                (Some(stored), _) => write_integer(&mut out, stored),
                (_, Some(bytes)) => write_bytes(&mut out, bytes),
                _ => out.extend_from_slice(NULL_ITEM),
            },
        }
    }
    out
}

pub(crate) fn decode(encoded: &[u8], data_type: &DataType) -> Value {
    let mut items = Items(encoded);
    if let Some(item_type) = data_type.item() {
        return Value::List(items.map(|item| decode_item(item, item_type)).collect());
    }
    let mut next = |data_type| decode_item(items.next().unwrap_or(NULL_ITEM), data_type);
    Value::Struct(data_type.fields().iter().map(|field| (field.name.clone(), next(&field.data_type))).collect())
}

fn decode_item(item: &[u8], data_type: &DataType) -> Value {
    match item[0] {
        ..FLOAT => Value::from_stored_integer(read_integer(item), data_type),
        FLOAT => Value::Double(read_float(item)),
        BYTES => {
            let mut bytes = Vec::new();
            read_bytes(&mut bytes, item);
            Value::from_stored_bytes(&bytes, data_type)
        }
        INTERVAL => Value::Interval(read_interval(item)),
        NESTED => decode(contents(item), data_type),
        _ => Value::Null,
    }
}
