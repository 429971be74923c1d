//! Index keys: values spelled so that comparing the bytes compares the values, with NULL last.
//!
//! No value's spelling starts another's, so the keys that begin with some values lie together. An index entry is a key
//! followed by its row's id, which makes it unique and puts equal keys in insertion order.

use basalt_types::{Data, Value, Vector};

use crate::tree::Entry;

/// The first byte of an integer counts its other bytes, away from here. All other values start with this very byte.
const ZERO: u8 = 0x80;
const NULL: u8 = 0xfe;
/// Above the first byte of any value or id.
const BEYOND: u8 = 0xff;
const ID_BYTES: usize = 7;

/// The values of an index's first columns. Exact numbers must have their column's scale.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    bytes: Vec<u8>,
    has_null: bool,
}

impl Key {
    /// One row of some columns.
    pub fn of_row<'a>(columns: impl IntoIterator<Item = &'a Vector>, row: usize) -> Self {
        let mut key = Self { bytes: Vec::with_capacity(32), has_null: false };
        columns.into_iter().for_each(|column| key.push_row(column, row));
        key
    }

    /// Such a key equals no other, so it neither conflicts nor refers to a row.
    pub fn has_null(&self) -> bool {
        self.has_null
    }

    pub fn bytes(&self) -> u64 {
        (self.bytes.capacity() + size_of::<Self>()) as u64
    }

    pub fn push_row(&mut self, column: &Vector, row: usize) {
        match column.data() {
            _ if !column.is_valid(row) => self.push(&Value::Null),
            Data::Ints(ints) => self.push_integer(ints.get(row).into()),
            Data::Wides(wides) => self.push_integer(wides[row]),
            Data::Floats(floats) => self.push(&Value::Double(floats[row])),
            Data::Texts(texts) => self.push_bytes(texts.get(row)),
            Data::Intervals(intervals) => self.push_integer(intervals[row].total_micros()),
        }
    }

    /// Like [`Key::push_row`], for a key that is sorted another way than an index is.
    pub fn push_sorted(&mut self, column: &Vector, row: usize, descending: bool, nulls_first: bool) {
        if !column.is_valid(row) {
            return self.bytes.push(if nulls_first { 0 } else { BEYOND });
        }
        let start = self.bytes.len();
        self.push_row(column, row);
        if descending {
            self.bytes[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.has_null = false;
    }

    pub fn push(&mut self, value: &Value) {
        match (value, value.stored_integer(), value.stored_bytes()) {
            (_, Some(integer), _) => self.push_integer(integer),
            (_, _, Some(bytes)) => self.push_bytes(&bytes),
            (Value::Interval(interval), ..) => self.push_integer(interval.total_micros()),
            (Value::Double(number), ..) => {
                // There is one zero, and one NaN, which is above all numbers.
                let bits = if number.is_nan() { u64::MAX >> 1 } else { (number + 0.0).to_bits() };
                self.bytes.push(ZERO);
                self.bytes.extend_from_slice(&(bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)).to_be_bytes());
            }
            _ => {
                self.bytes.push(NULL);
                self.has_null = true;
            }
        }
    }

    fn push_integer(&mut self, value: i128) {
        let len = (128 - (value ^ (value >> 127)).leading_zeros()).div_ceil(8) as u8;
        self.bytes.push(if value < 0 { ZERO - 1 - len } else { ZERO + len });
        self.bytes.extend(value.to_le_bytes()[..len.into()].iter().rev());
    }

    /// A zero is doubled by a one, and two zeros end the string.
    fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.push(ZERO);
        for (index, piece) in bytes.split(|&byte| byte == 0).enumerate() {
            self.bytes.extend_from_slice(if index > 0 { &[0, 1] } else { &[] });
            self.bytes.extend_from_slice(piece);
        }
        self.bytes.extend_from_slice(&[0, 0]);
    }

    /// Not above any entry that starts with this key.
    pub(crate) fn start(&self) -> Entry<'_> {
        Entry::of(&self.bytes)
    }

    /// Passes what is just above all entries that start with this key.
    pub(crate) fn with_end<T>(&mut self, action: impl FnOnce(Entry) -> T) -> T {
        self.with_suffix(&[BEYOND], action)
    }

    /// Passes the index entry of a row that has this key.
    pub(crate) fn with_entry<T>(&mut self, id: u64, action: impl FnOnce(Entry) -> T) -> T {
        self.with_suffix(&id.to_be_bytes()[8 - ID_BYTES..], action)
    }

    fn with_suffix<T>(&mut self, suffix: &[u8], action: impl FnOnce(Entry) -> T) -> T {
        self.bytes.extend_from_slice(suffix);
        let outcome = action(Entry::of(&self.bytes));
        self.bytes.truncate(self.bytes.len() - suffix.len());
        outcome
    }
}

/// The id at the end of an index entry.
pub(crate) fn id_of(entry: Entry) -> u64 {
    let last = &entry.tail[entry.tail.len().saturating_sub(ID_BYTES)..];
    last.iter().fold(entry.head, |id, &byte| id << 8 | u64::from(byte)) & (u64::MAX >> (64 - 8 * ID_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_as_their_values_do() {
        let integers = [i128::MIN, -65_537, -65_536, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 64, i128::MAX];
        let doubles = [f64::NEG_INFINITY, -2.5, -1e-300, 0.0, 1e-300, 2.5, f64::INFINITY, -f64::NAN];
        let texts = ["", "\0", "\0\0", "\0a", "\u{1}", "a", "a\0", "ab", "é"];
        for values in [&integers.map(Value::from)[..], &doubles.map(Value::from), &texts.map(Value::from)] {
            let mut keys = vec![Key::default(); values.len() + 1];
            keys.iter_mut().zip(values.iter().chain([&Value::Null])).for_each(|(key, value)| key.push(value));
            for index in 1..keys.len() {
                let next = keys[index].clone();
                assert!(keys[index - 1].with_end(|end| end <= next.start()), "{:?}", values[index - 1]);
                assert_eq!(keys[index].with_entry(0x01_0203_0405, id_of), 0x01_0203_0405);
            }
        }
    }
}
