//! Single values: literals, parameters and statistics. Bulk data travels in vectors.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{DataType, nested};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const MICROS_PER_DAY: i64 = 86_400_000_000;

    /// The length by which intervals compare: a month counts as 30 days.
    pub fn total_micros(self) -> i128 {
        (i128::from(self.months) * 30 + i128::from(self.days)) * i128::from(Self::MICROS_PER_DAY)
            + i128::from(self.micros)
    }
}

/// `==` and `Hash` are structural (NaN equals itself, 1.0 differs from 1.00); [`Value::compare`] is SQL's order.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Boolean(bool),
    /// Any integer type.
    Integer(i128),
    /// DOUBLE, or a FLOAT widened exactly.
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    /// VARCHAR or JSON.
    Text(Arc<str>),
    Blob(Arc<[u8]>),
    Date(i32),
    Timestamp(i64),
    TimestampTz(i64),
    TimestampNs(i64),
    Time(i64),
    Interval(Interval),
    Uuid(u128),
    /// A list, or a parameter for `IN ?`.
    List(Arc<[Value]>),
    /// Each field's name and value.
    Struct(Arc<[(String, Value)]>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value of `data_type` that is stored as this integer.
    pub fn from_stored_integer(stored: i128, data_type: &DataType) -> Self {
        match data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean(stored != 0),
            DataType::Decimal { scale, .. } => Self::Decimal { unscaled: stored, scale: *scale },
            DataType::Date => Self::Date(stored as i32),
            DataType::Timestamp => Self::Timestamp(stored as i64),
            DataType::TimestampTz => Self::TimestampTz(stored as i64),
            DataType::TimestampNs => Self::TimestampNs(stored as i64),
            DataType::Time => Self::Time(stored as i64),
            DataType::Uuid => Self::Uuid((stored ^ i128::MIN) as u128),
            _ => Self::Integer(stored),
        }
    }

    /// The value of `data_type` that is stored as these bytes.
    pub fn from_stored_bytes(stored: &[u8], data_type: &DataType) -> Self {
        match data_type {
            DataType::Blob => Self::Blob(stored.into()),
            DataType::List(_) | DataType::Struct(_) => nested::decode(stored, data_type),
            _ => Self::Text(String::from_utf8_lossy(stored).into()),
        }
    }

    /// The bytes that a vector holds for this value.
    pub fn stored_bytes(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::List(_) | Self::Struct(_) => Some(nested::encode(self).into()),
            _ => self.as_bytes().map(Cow::Borrowed),
        }
    }

    /// A list's items or the values of a struct's fields.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        let fields = if let Self::Struct(fields) = self { &fields[..] } else { &[] };
        items.iter().chain(fields.iter().map(|(_, value)| value))
    }

    /// The integer that a vector holds for this value.
    pub fn stored_integer(&self) -> Option<i128> {
        match *self {
            Self::Boolean(value) => Some(value.into()),
            Self::Integer(value) | Self::Decimal { unscaled: value, .. } => Some(value),
            Self::Date(days) => Some(days.into()),
            Self::Timestamp(at) | Self::TimestampTz(at) | Self::TimestampNs(at) | Self::Time(at) => Some(at.into()),
            Self::Uuid(bits) => Some(bits as i128 ^ i128::MIN),
            _ => None,
        }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Blob(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Orders two values of one SQL type. `None` if either is NULL.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Double(left), Self::Double(right)) => {
                left.partial_cmp(right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
            }
            (Self::Interval(left), Self::Interval(right)) => left.total_micros().cmp(&right.total_micros()),
            (Self::Text(_) | Self::Blob(_) | Self::List(_) | Self::Struct(_), _) => {
                self.stored_bytes()?.cmp(&other.stored_bytes()?)
            }
            _ => self.stored_integer()?.cmp(&other.stored_integer()?),
        })
    }

    fn identity(&self) -> impl Eq + Hash {
        let (number, scale) = match self {
            Self::Double(value) => (Some(value.to_bits().into()), 0),
            Self::Decimal { unscaled, scale } => (Some(*unscaled), *scale),
            _ => (self.stored_integer(), 0),
        };
        let interval = if let Self::Interval(interval) = self { Some(interval) } else { None };
        let items = if let Self::List(items) = self { Some(items) } else { None };
        let fields = if let Self::Struct(fields) = self { Some(fields) } else { None };
        (std::mem::discriminant(self), number, scale, self.as_bytes(), interval, items, fields)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}
value_from!(bool => Boolean, i32 => Integer, i64 => Integer, i128 => Integer, f64 => Double);
value_from!(&str => Text, String => Text, Vec<u8> => Blob, Interval => Interval);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
