//! SQL types.

use std::fmt;
use std::sync::Arc;

use crate::{Result, bail};

pub const MAX_DECIMAL_PRECISION: u8 = 38;

/// How many lists and structs may lie inside one another.
pub const MAX_NESTING: usize = 32;
const MAX_TYPE_SIZE: usize = 10_000;

/// `10^exponent`, for exponents up to [`MAX_DECIMAL_PRECISION`].
pub fn power_of_ten(exponent: u8) -> i128 {
    const POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10;
            exponent += 1;
        }
        powers
    };
    POWERS[exponent as usize]
}

/// Not `Copy`, so that nested types can hold their element types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// The type of a bare `NULL`.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    HugeInt,
    UTinyInt,
    USmallInt,
    UInteger,
    UBigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Varchar,
    Blob,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since 1970-01-01 00:00:00.
    Timestamp,
    /// An instant, as microseconds since 1970-01-01 00:00:00 UTC.
    TimestampTz,
    /// Nanoseconds since 1970-01-01 00:00:00.
    TimestampNs,
    /// Microseconds since midnight, up to 24:00:00.
    Time,
    Interval,
    /// 128 bits with the first one flipped, so that the signed order is that of the text.
    Uuid,
    /// Valid JSON, kept as the text that was given.
    Json,
    List(Arc<DataType>),
    /// At least one field. The names differ in more than letter case, or are all empty.
    Struct(Arc<[Field]>),
}

impl DataType {
    pub fn list_of(item: DataType) -> Self {
        Self::List(Arc::new(item))
    }

    /// The type of a list's items.
    pub fn item(&self) -> Option<&DataType> {
        if let Self::List(item) = self { Some(item) } else { None }
    }

    /// A struct's fields; other types have none.
    pub fn fields(&self) -> &[Field] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    /// A list or a struct.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_))
    }

    /// How many lists and structs lie inside one another, at the deepest.
    pub fn nesting(&self) -> usize {
        self.children().map(|child| child.nesting() + 1).max().unwrap_or(0)
    }

    /// Refuses a type that later steps could not walk quickly. Fields share their types, so a short query can describe
    /// an exponentially large one.
    pub fn check_limits(&self) -> Result<()> {
        let (mut level, mut size) = (vec![self], 0);
        for _ in 0..=MAX_NESTING {
            if level.iter().any(|data_type| matches!(data_type, Self::Struct(fields) if fields.is_empty())) {
                bail!(InvalidQuery, "A struct needs at least one field");
            }
            level = level.into_iter().flat_map(Self::children).take(MAX_TYPE_SIZE + 1).collect();
            size += level.len();
            if size > MAX_TYPE_SIZE {
                bail!(LimitExceeded, "A value can have at most {MAX_TYPE_SIZE} fields, counting those at every depth");
            }
            if level.is_empty() {
                return Ok(());
            }
        }
        bail!(LimitExceeded, "Lists and structs can be nested at most {MAX_NESTING} deep. Use JSON for deeper values")
    }

    /// A list's item type or a struct's field types.
    pub fn children(&self) -> impl Iterator<Item = &DataType> {
        self.item().into_iter().chain(self.fields().iter().map(|field| &field.data_type))
    }

    /// Whether this is `wanted`, or holds it at any depth.
    pub fn contains(&self, wanted: &DataType) -> bool {
        self == wanted || self.children().any(|child| child.contains(wanted))
    }

    /// VARCHAR or JSON, whose bytes are UTF-8.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Varchar | Self::Json)
    }

    /// Whether vectors of this type are [`Texts`](crate::Texts). The bytes compare as the values do.
    pub fn is_stored_as_bytes(&self) -> bool {
        self.is_text() || self.is_nested() || *self == Self::Blob
    }

    /// TIMESTAMP, TIMESTAMPTZ or TIMESTAMP_NS.
    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampTz | Self::TimestampNs)
    }

    pub fn is_integer(&self) -> bool {
        use DataType::*;
        matches!(self, TinyInt | SmallInt | Integer | BigInt | HugeInt | UTinyInt | USmallInt | UInteger | UBigInt)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// An integer or a decimal.
    pub fn is_exact(&self) -> bool {
        self.is_integer() || matches!(self, Self::Decimal { .. })
    }

    pub fn is_numeric(&self) -> bool {
        self.is_exact() || self.is_float()
    }

    /// Digits after the decimal point of an exact number.
    pub fn scale(&self) -> u8 {
        if let Self::Decimal { scale, .. } = self { *scale } else { 0 }
    }

    /// The least and greatest stored integer, for the types that are stored as integers.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        let signed = |bits: u32| (i128::MIN >> (128 - bits), i128::MAX >> (128 - bits));
        let unsigned = |bits: u32| (0, (1 << bits) - 1);
        Some(match self {
            Self::Null => (0, 0),
            Self::Boolean => (0, 1),
            Self::TinyInt => signed(8),
            Self::SmallInt => signed(16),
            Self::Integer | Self::Date => signed(32),
            Self::BigInt | Self::Timestamp | Self::TimestampTz | Self::TimestampNs => signed(64),
            Self::Time => (0, crate::Interval::MICROS_PER_DAY.into()),
            Self::HugeInt | Self::Uuid => signed(128),
            Self::UTinyInt => unsigned(8),
            Self::USmallInt => unsigned(16),
            Self::UInteger => unsigned(32),
            Self::UBigInt => unsigned(64),
            Self::Decimal { precision, .. } => (1 - power_of_ten(*precision), power_of_ten(*precision) - 1),
            Self::Float | Self::Double | Self::Interval => return None,
            Self::Varchar | Self::Blob | Self::Json | Self::List(_) | Self::Struct(_) => return None,
        })
    }

    /// Whether values may need 128 bits. A vector of such a type is wide only when its values are.
    pub fn may_be_wide(&self) -> bool {
        self.integer_range().is_some_and(|(_, max)| max > i64::MAX.into())
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::TinyInt => "TINYINT",
            Self::SmallInt => "SMALLINT",
            Self::Integer => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::HugeInt => "HUGEINT",
            Self::UTinyInt => "UTINYINT",
            Self::USmallInt => "USMALLINT",
            Self::UInteger => "UINTEGER",
            Self::UBigInt => "UBIGINT",
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Decimal { precision, scale } => return write!(out, "DECIMAL({precision},{scale})"),
            Self::Varchar => "VARCHAR",
            Self::Blob => "BLOB",
            Self::Date => "DATE",
            Self::Timestamp => "TIMESTAMP",
            Self::Interval => "INTERVAL",
            Self::TimestampTz => "TIMESTAMP WITH TIME ZONE",
            Self::TimestampNs => "TIMESTAMP_NS",
            Self::Time => "TIME",
            Self::Uuid => "UUID",
            Self::Json => "JSON",
            Self::List(item) => return write!(out, "{item}[]"),
            Self::Struct(fields) => return write_struct(out, fields),
        })
    }
}

fn write_struct(out: &mut fmt::Formatter<'_>, fields: &[Field]) -> fmt::Result {
    for (index, Field { name, data_type }) in fields.iter().enumerate() {
        let opening = if name.is_empty() { "TUPLE(" } else { "STRUCT(" };
        out.write_str(if index == 0 { opening } else { ", " })?;
        let is_plain =
            |(at, byte): (usize, u8)| byte.is_ascii_alphabetic() || byte == b'_' || (at > 0 && byte.is_ascii_digit());
        match name.as_str() {
            "" => write!(out, "{data_type}")?,
            _ if name.bytes().enumerate().all(is_plain) => write!(out, "{name} {data_type}")?,
            _ => write!(out, "\"{}\" {data_type}", name.replace('"', "\"\""))?,
        }
    }
    out.write_str(")")
}

/// A named column of a result, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}
