//! Columns of values in memory.
//!
//! A vector knows how its values are laid out but not their SQL type, so kernels exist once per layout:
//!
//! | Layout | Types |
//! |---|---|
//! | [`Data::Ints`] | BOOLEAN (0 or 1), integers, DECIMAL (unscaled), DATE, TIME, the timestamps, UUID, NULL |
//! | [`Data::Wides`] | any vector of a type that [may be wide](DataType::may_be_wide); others of that type are `Ints` |
//! | [`Data::Floats`] | DOUBLE, and FLOAT widened exactly |
//! | [`Data::Texts`] | VARCHAR, JSON, BLOB, and lists and structs in [their encoding](crate::nested) |
//! | [`Data::Intervals`] | INTERVAL |

mod buffer;
mod concat;
mod ints;
mod selection;
mod texts;

use std::ops::Range;

pub use buffer::Buffer;
pub use concat::{Concat, shared_dictionary};
pub use ints::{Code, Codes, Ints, bounds};
pub use selection::Selection;
pub use texts::{PADDING, Picks, Strings, StringsBuilder, Texts};

use crate::{DataType, Interval, Value};

#[derive(Clone, Debug)]
pub enum Data {
    Ints(Ints),
    Wides(Buffer<i128>),
    Floats(Buffer<f64>),
    Texts(Texts),
    Intervals(Buffer<Interval>),
}

/// Applies one expression to whichever layout `$data` has, and wraps the result in the same layout.
macro_rules! map_data {
    ($data:expr, |$encoded:ident| $on_encoded:expr, |$plain:ident| $on_plain:expr) => {
        match $data {
            Data::Ints($encoded) => Data::Ints($on_encoded),
            Data::Texts($encoded) => Data::Texts($on_encoded),
            Data::Wides($plain) => Data::Wides($on_plain),
            Data::Floats($plain) => Data::Floats($on_plain),
            Data::Intervals($plain) => Data::Intervals($on_plain),
        }
    };
}

#[derive(Clone, Debug)]
pub struct Vector {
    data: Data,
    /// A byte per row: 1 for a value, 0 for NULL. A NULL's slot in `data` holds some valid but meaningless value.
    validity: Option<Buffer<u8>>,
    /// A hint for fast paths. A constant vector still has every row, so kernels may ignore it.
    constant: bool,
}

impl Vector {
    pub fn new(data: Data) -> Self {
        Self { data, validity: None, constant: false }
    }

    /// A BOOLEAN vector from bytes that are 0 or 1.
    pub fn from_mask(mask: impl Into<Buffer<u8>>) -> Self {
        Ints::from_codes(mask, 0, 1).into()
    }

    /// Exact numbers in the narrowest layout that holds them.
    pub fn from_wides(values: Vec<i128>) -> Self {
        if values.iter().all(|&value| i64::try_from(value).is_ok()) {
            return Ints::from_values(&Vec::from_iter(values.iter().map(|&value| value as i64))).into();
        }
        Self::new(Data::Wides(values.into()))
    }

    /// Each value must be NULL or already of `data_type`.
    pub fn from_values(values: &[Value], data_type: &DataType) -> Self {
        let slots = values.iter();
        let vector = match data_type {
            DataType::Float | DataType::Double => {
                Vec::from_iter(slots.map(|value| if let Value::Double(value) = value { *value } else { 0.0 })).into()
            }
            DataType::Interval => Vec::from_iter(
                slots.map(|value| if let Value::Interval(value) = value { *value } else { Interval::default() }),
            )
            .into(),
            _ if data_type.is_stored_as_bytes() => {
                Texts::from_iter(slots.map(|value| value.stored_bytes().unwrap_or_default())).into()
            }
            _ => {
                let filler = values.iter().find_map(Value::stored_integer).unwrap_or(0);
                Self::from_wides(slots.map(|value| value.stored_integer().unwrap_or(filler)).collect())
            }
        };
        vector.with_validity(Some(values.iter().map(|value| u8::from(!value.is_null())).collect()))
    }

    /// `len` copies of a value that is NULL or of `data_type`.
    pub fn repeat(value: &Value, data_type: &DataType, len: usize) -> Self {
        Self::from_values(std::slice::from_ref(value), data_type).repeat_row(0, len)
    }

    pub fn nulls(data_type: &DataType, len: usize) -> Self {
        Self::repeat(&Value::Null, data_type, len)
    }

    /// `len` copies of one row.
    pub fn repeat_row(&self, row: usize, len: usize) -> Self {
        let data = match &self.data {
            Data::Ints(ints) => Data::Ints(Ints::repeat(ints.get(row), len)),
            Data::Texts(texts) => Data::Texts(Texts::repeat(texts.get(row), len)),
            Data::Wides(values) => Data::Wides(vec![values[row]; len].into()),
            Data::Floats(values) => Data::Floats(vec![values[row]; len].into()),
            Data::Intervals(values) => Data::Intervals(vec![values[row]; len].into()),
        };
        Self { data, validity: (!self.is_valid(row)).then(|| Buffer::zeros(len)), constant: true }
    }

    /// Joins at least one vector of the same type.
    pub fn concat(parts: &[Vector]) -> Self {
        let mut concat = Concat::new(parts);
        parts.iter().for_each(|part| concat.append(part));
        concat.finish()
    }

    /// The same rows, copied if they would keep much more text alive than [`Vector::bytes`] counts.
    pub fn compact(&self) -> Self {
        let Data::Texts(texts) = &self.data else { return self.clone() };
        let text_bytes = if texts.strings().is_dictionary() { return self.clone() } else { texts.text_bytes() };
        if texts.strings().bytes() <= 2 * (text_bytes + 4 * texts.len() as u64) + 1024 {
            return self.clone();
        }
        let mut strings = StringsBuilder::with_capacity(texts.len(), text_bytes as usize);
        strings.append(texts);
        Self { data: Data::Texts(Texts::plain(strings.finish())), ..self.clone() }
    }

    /// Replaces the validity. A mask without NULLs is dropped, so that later kernels take their fast paths.
    pub fn with_validity(self, validity: Option<Buffer<u8>>) -> Self {
        debug_assert!(validity.as_ref().is_none_or(|validity| validity.len() == self.len()));
        let validity = validity.filter(|validity| validity.contains(&0));
        Self { data: self.data, constant: self.constant && validity.is_none(), validity }
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    pub fn validity(&self) -> Option<&Buffer<u8>> {
        self.validity.as_ref()
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity.as_ref().is_none_or(|validity| validity[row] != 0)
    }

    pub fn null_count(&self) -> usize {
        self.validity.as_ref().map_or(0, |validity| validity.iter().filter(|&&valid| valid == 0).count())
    }

    /// Also true of an empty vector.
    pub fn is_all_null(&self) -> bool {
        self.validity.as_ref().map_or(self.is_empty(), |validity| !validity.contains(&1))
    }

    /// Whether there is a first row and all rows are known to equal it, NULL or not.
    pub fn is_constant(&self) -> bool {
        let single = |ints: &Ints| ints.min() == ints.max() && self.validity.is_none();
        let by_bounds = match &self.data {
            Data::Ints(ints) => single(ints),
            Data::Texts(texts) => matches!(texts.picks(), Picks::Codes(codes) if single(codes)),
            _ => false,
        };
        !self.is_empty() && (self.constant || by_bounds || self.len() == 1)
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Ints(ints) => ints.len(),
            Data::Texts(texts) => texts.len(),
            Data::Wides(values) => values.len(),
            Data::Floats(values) => values.len(),
            Data::Intervals(values) => values.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that these rows take, not counting a shared dictionary.
    pub fn bytes(&self) -> u64 {
        let data = match &self.data {
            Data::Ints(ints) => ints.bytes(),
            Data::Texts(texts) => match texts.picks() {
                Picks::Codes(codes) if texts.strings().is_dictionary() => codes.bytes(),
                _ => texts.text_bytes() + 4 * texts.len() as u64,
            },
            Data::Wides(values) => values.bytes(),
            Data::Floats(values) => values.bytes(),
            Data::Intervals(values) => values.bytes(),
        };
        data + self.validity.as_ref().map_or(0, Buffer::bytes)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let validity = self.validity.as_ref().map(|validity| validity.slice(range.clone()));
        let data = map_data!(&self.data, |encoded| encoded.slice(range), |plain| plain.slice(range));
        Self { data, validity, constant: self.constant }
    }

    pub fn gather(&self, rows: &Selection) -> Self {
        let data = map_data!(&self.data, |encoded| encoded.gather(rows), |plain| rows.gather(plain).into());
        let validity = self.validity.as_ref().map(|validity| rows.gather(validity).into());
        Self { constant: self.constant, ..Self::new(data).with_validity(validity) }
    }

    pub fn value(&self, row: usize, data_type: &DataType) -> Value {
        if !self.is_valid(row) {
            return Value::Null;
        }
        match &self.data {
            Data::Ints(ints) => Value::from_stored_integer(ints.get(row).into(), data_type),
            Data::Wides(values) => Value::from_stored_integer(values[row], data_type),
            Data::Floats(values) => Value::Double(values[row]),
            Data::Intervals(values) => Value::Interval(values[row]),
            Data::Texts(texts) => Value::from_stored_bytes(texts.get(row), data_type),
        }
    }

    /// The slots of a type that is stored as integers and cannot be wide. Like the accessors below, it panics on
    /// another layout, which would mean that the binder let a wrong type through.
    #[track_caller]
    pub fn ints(&self) -> &Ints {
        let Data::Ints(ints) = &self.data else { panic!("expected integers") };
        ints
    }

    /// The slots of any exact number, widened if need be.
    #[track_caller]
    pub fn wides(&self) -> Buffer<i128> {
        match &self.data {
            Data::Wides(values) => values.clone(),
            _ => self.ints().values().iter().map(|&value| value.into()).collect(),
        }
    }

    /// The slots of a BOOLEAN vector as bytes that are 0 or 1.
    #[track_caller]
    pub fn mask(&self) -> Buffer<u8> {
        match self.ints().codes() {
            Codes::U8(codes) if self.ints().min() == 0 => codes.clone(),
            _ => {
                let mut mask = Vec::new();
                self.ints().append_to(&mut mask, 0);
                mask.into()
            }
        }
    }

    #[track_caller]
    pub fn floats(&self) -> &Buffer<f64> {
        let Data::Floats(values) = &self.data else { panic!("expected floats") };
        values
    }

    #[track_caller]
    pub fn texts(&self) -> &Texts {
        let Data::Texts(texts) = &self.data else { panic!("expected text") };
        texts
    }

    #[track_caller]
    pub fn intervals(&self) -> &Buffer<Interval> {
        let Data::Intervals(values) = &self.data else { panic!("expected intervals") };
        values
    }
}

macro_rules! vector_from {
    ($($source:ty => $variant:ident),+) => {$(
        impl From<$source> for Vector {
            fn from(values: $source) -> Self {
                Self::new(Data::$variant(values.into()))
            }
        }
    )+};
}
vector_from!(Ints => Ints, Texts => Texts, Vec<f64> => Floats, Vec<Interval> => Intervals);
