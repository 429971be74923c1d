//! SQL types.

use std::fmt;

pub const MAX_DECIMAL_PRECISION: u8 = 38;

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
    Interval,
}

impl DataType {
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
            Self::BigInt | Self::Timestamp => signed(64),
            Self::HugeInt => signed(128),
            Self::UTinyInt => unsigned(8),
            Self::USmallInt => unsigned(16),
            Self::UInteger => unsigned(32),
            Self::UBigInt => unsigned(64),
            Self::Decimal { precision, .. } => (1 - power_of_ten(*precision), power_of_ten(*precision) - 1),
            Self::Float | Self::Double | Self::Varchar | Self::Blob | Self::Interval => return None,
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
        })
    }
}

/// A named column of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}
