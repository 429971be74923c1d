//! The names of types.

use basalt_types::{DataType, Field, MAX_DECIMAL_PRECISION, Result, bail, error};
use sqlparser::ast::{self, ArrayElemTypeDef, TypeModifier};

use super::location::Locate;
use super::scope::unqualified;
use crate::parse::{self, unsupported};

const DEFAULT_DECIMAL: DataType = DataType::Decimal { precision: 18, scale: 3 };

/// Each type with its names, separated by commas.
const TYPES: &[(DataType, &str)] = &[
    (DataType::Boolean, "BOOLEAN,BOOL,LOGICAL"),
    (DataType::TinyInt, "TINYINT,INT1"),
    (DataType::SmallInt, "SMALLINT,INT2,INT16,SHORT"),
    (DataType::Integer, "INTEGER,INT,INT4,INT32,MEDIUMINT,SIGNED"),
    (DataType::BigInt, "BIGINT,INT8,INT64,LONG"),
    (DataType::HugeInt, "HUGEINT,INT128"),
    (DataType::UTinyInt, "UTINYINT,UINT8,TINYINT UNSIGNED"),
    (DataType::USmallInt, "USMALLINT,UINT16,SMALLINT UNSIGNED"),
    (DataType::UInteger, "UINTEGER,UINT32,INT UNSIGNED,INTEGER UNSIGNED,MEDIUMINT UNSIGNED"),
    (DataType::UBigInt, "UBIGINT,UINT64,BIGINT UNSIGNED,UNSIGNED"),
    (DataType::Float, "FLOAT,REAL,FLOAT4"),
    (DataType::Double, "DOUBLE,DOUBLE PRECISION,FLOAT8"),
    (DEFAULT_DECIMAL, "DECIMAL,NUMERIC,DEC"),
    (DataType::Varchar, "VARCHAR,TEXT,STRING,CHAR,CHARACTER,CHAR VARYING,CHARACTER VARYING,BPCHAR,NVARCHAR,NCHAR"),
    (DataType::Varchar, "TINYTEXT,MEDIUMTEXT,LONGTEXT,SYMBOL"),
    (DataType::Blob, "BLOB,BYTEA,BINARY,VARBINARY,TINYBLOB,MEDIUMBLOB,LONGBLOB"),
    (DataType::Date, "DATE"),
    (DataType::Timestamp, "TIMESTAMP,DATETIME,TIMESTAMP_US,TIMESTAMP WITHOUT TIME ZONE"),
    (DataType::TimestampTz, "TIMESTAMPTZ,TIMESTAMP WITH TIME ZONE"),
    (DataType::TimestampNs, "TIMESTAMP_NS"),
    (DataType::Time, "TIME,TIME WITHOUT TIME ZONE"),
    (DataType::Interval, "INTERVAL"),
    (DataType::Uuid, "UUID,GUID"),
    (DataType::Json, "JSON"),
];

const MISSING_TYPES: &str =
    "TIMETZ,TIME WITH TIME ZONE,TIME_NS,TIMESTAMP_MS,TIMESTAMP_S,MAP,ENUM,BIT,UHUGEINT,BIGNUM,VARIANT";

/// The name of a type as it was written, and the numbers in parentheses after it.
fn parts(syntax: &ast::DataType) -> Result<(&ast::Ident, Vec<u64>)> {
    let ast::DataType::Custom(name, modifiers) = syntax else { return Err(unsupported("This type")) };
    let number = |modifier: &TypeModifier| match modifier {
        TypeModifier::Number(digits, _) => digits.parse().ok(),
        _ => None,
    };
    Ok((unqualified(name)?, modifiers.iter().filter_map(number).collect()))
}

/// The type that `text` names, such as `DECIMAL(15, 2)`.
pub fn parse_type(text: &str) -> Result<DataType> {
    parse::type_alone(text).and_then(|syntax| resolve(&syntax)).map_err(|error| error.without_position())
}

pub fn resolve(syntax: &ast::DataType) -> Result<DataType> {
    match syntax {
        ast::DataType::Array(ArrayElemTypeDef::SquareBracket(item, None)) => {
            let list = DataType::list_of(resolve(item)?);
            list.check_limits().map(|()| list)
        }
        ast::DataType::Array(_) => Err(unsupported("An array of fixed length (write [] for a list)")),
        ast::DataType::Struct(fields, _) => {
            let field = |ast::StructField { field_name, field_type, options: _ }: &_| {
                let name = field_name.as_ref().map(|name| name.value.clone()).unwrap_or_default();
                Ok(Field { name, data_type: resolve(field_type)? })
            };
            super::nested::struct_type(fields.iter().map(field).collect::<Result<_>>()?)
        }
        _ => resolve_name(syntax),
    }
}

fn resolve_name(syntax: &ast::DataType) -> Result<DataType> {
    let (written, modifiers) = parts(syntax)?;
    let name = written.value.to_ascii_uppercase();
    let is_among = |names: &str| names.split(',').any(|known| known == name);
    match TYPES.iter().find(|(_, names)| is_among(names)) {
        Some((data_type, _)) => modified(data_type, &modifiers),
        None if is_among(MISSING_TYPES) => Err(unsupported(&format!("The type {name}"))),
        None => Err(error!(TypeMismatch, "The type {} does not exist", written.value)
            .suggest(&name, TYPES.iter().flat_map(|(_, names)| names.split(',')))),
    }
    .at(written)
}

fn modified(data_type: &DataType, modifiers: &[u64]) -> Result<DataType> {
    Ok(match (data_type, modifiers) {
        (_, []) | (DataType::Float, [1..=24]) => data_type.clone(),
        (DataType::Timestamp | DataType::TimestampTz | DataType::Time, [4..=6]) => data_type.clone(),
        (DataType::Timestamp, [7..=9]) => DataType::TimestampNs,
        // As in DuckDB, a length is not enforced. On an integer it is MySQL's display width.
        (DataType::Varchar | DataType::Blob, [_]) => data_type.clone(),
        (_, [_]) if data_type.is_integer() => data_type.clone(),
        (DataType::Float, [25..=53]) => DataType::Double,
        (DataType::Decimal { .. }, [precision]) => decimal(*precision, 0)?,
        (DataType::Decimal { .. }, [precision, scale]) => decimal(*precision, *scale)?,
        _ => bail!(Unsupported, "{data_type} with this precision is not supported. Write it without one"),
    })
}

fn decimal(precision: u64, scale: u64) -> Result<DataType> {
    if !(1..=MAX_DECIMAL_PRECISION.into()).contains(&precision) || scale > precision {
        bail!(
            InvalidArgument,
            "DECIMAL({precision},{scale}) needs a precision from 1 to {MAX_DECIMAL_PRECISION}, and a scale that is no greater"
        );
    }
    Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
}
