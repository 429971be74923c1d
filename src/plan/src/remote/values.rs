//! Basalt's types and values as Trino spells them.

use basalt_compute::json::write_string;
use basalt_compute::text::display;
use basalt_types::{DataType, Value};

use super::{Sql, sql};

/// A type that holds all of this one's values, but for the greatest of a HUGEINT.
pub fn type_name(data_type: &DataType) -> Option<Sql> {
    use DataType::*;
    Some(sql!(match data_type {
        Boolean => "boolean",
        TinyInt => "tinyint",
        SmallInt | UTinyInt => "smallint",
        Null | Integer | USmallInt => "integer",
        BigInt | UInteger => "bigint",
        UBigInt => "decimal(20, 0)",
        HugeInt => "decimal(38, 0)",
        Float => "real",
        Double => "double",
        Varchar => "varchar",
        Blob => "varbinary",
        Date => "date",
        Time => "time(6)",
        Timestamp => "timestamp(6)",
        TimestampNs => "timestamp(9)",
        TimestampTz => "timestamp(6) with time zone",
        Uuid => "uuid",
        Decimal { precision, scale } => {
            return Some(sql!("decimal($0, $1)", Sql::number((*precision).into()), Sql::number((*scale).into())));
        }
        List(item) => return Some(sql!("array($0)", type_name(item)?)),
        Struct(fields) => {
            let field = |field: &basalt_types::Field| {
                type_name(&field.data_type)
                    .filter(|_| !field.name.is_empty())
                    .map(|own| sql!("$0 $1", Sql::name(&field.name), own))
            };
            return Some(sql!("row($0)", Sql::list(fields.iter().map(field).collect::<Option<_>>()?)));
        }
        Json | Interval => return None,
    }))
}

/// Whether the cluster has this very type, and calculates and compares in it. Any other can only be passed along.
pub fn is_shared(data_type: &DataType) -> bool {
    use DataType::*;
    !matches!(data_type, UTinyInt | USmallInt | UInteger | UBigInt | Json | Interval | List(_) | Struct(_))
}

pub fn cast(value: &Sql, data_type: &DataType) -> Option<Sql> {
    Some(sql!("CAST($0 AS $1)", value, type_name(data_type)?))
}

/// What Trino casts to this value. A blob is in hexadecimal.
fn spelling(value: &Value, data_type: &DataType) -> String {
    match value {
        Value::Double(number) if number.is_nan() => "NaN".into(),
        Value::Double(number) if number.is_infinite() => if *number < 0.0 { "-Infinity" } else { "Infinity" }.into(),
        Value::TimestampTz(micros) => display(&Value::Timestamp(*micros), &DataType::Timestamp) + " UTC",
        Value::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        _ => display(value, data_type),
    }
}

pub fn literal(value: &Value, data_type: &DataType) -> Option<Sql> {
    use DataType::*;
    let form = match (value, data_type) {
        _ if !is_shared(data_type) => return None,
        (Value::Null, _) => return cast(&sql!("NULL"), data_type),
        (Value::Boolean(value), _) => return Some(sql!(if *value { "true" } else { "false" })),
        (Value::Integer(number), Integer) if *number >= 0 => return Some(Sql::number(*number)),
        (Value::Integer(number), _) if number.unsigned_abs() >= 10_u128.pow(38) => return None,
        (_, TinyInt) => "TINYINT $0",
        (_, SmallInt) => "SMALLINT $0",
        (_, Integer) => "INTEGER $0",
        (_, BigInt) => "BIGINT $0",
        (_, HugeInt | Decimal { .. }) => "DECIMAL $0",
        (_, Float) => "REAL $0",
        (_, Double) => "DOUBLE $0",
        (_, Varchar) => "$0",
        (_, Blob) => "from_hex($0)",
        (_, Uuid) => "UUID $0",
        (_, Date) => "DATE $0",
        (_, Time) => "TIME $0",
        _ => "TIMESTAMP $0",
    };
    let text = spelling(value, data_type);
    // Trino has no eras, and no end of the day.
    let is_foreign = *data_type != Varchar && (text.contains("(BC)") || text.starts_with("24:"));
    (!is_foreign).then(|| sql!(form, Sql::text(&text)))
}

/// Any value of the type, to stand in for NULL.
pub fn placeholder(data_type: &DataType) -> Option<Sql> {
    match data_type {
        DataType::Varchar => Some(Sql::text("")),
        DataType::Blob => Some(sql!("X''")),
        DataType::Float | DataType::Double => literal(&Value::Double(0.0), data_type),
        _ => literal(&Value::from_stored_integer(0, data_type), data_type),
    }
}

/// Many rows travel as one JSON text, since Trino plans every value of a VALUES list by itself. Scalars are strings.
pub fn write_json(out: &mut Vec<u8>, value: &Value, data_type: &DataType) {
    if value.is_null() {
        out.extend_from_slice(b"null");
    } else if data_type.is_nested() {
        write_json_row(
            out,
            &mut value.children().cloned().zip(Vec::from_iter(data_type.children()).into_iter().cycle()),
        );
    } else {
        write_string(out, spelling(value, data_type).as_bytes());
    }
}

pub fn write_json_row(out: &mut Vec<u8>, values: &mut dyn Iterator<Item = (Value, &DataType)>) {
    out.push(b'[');
    for (index, (value, data_type)) in values.enumerate() {
        out.extend((index > 0).then_some(b','));
        write_json(out, &value, data_type);
    }
    out.push(b']');
}

/// The type that [`write_json`]'s text is first read as.
pub fn json_shape(data_type: &DataType) -> Sql {
    let children = || Sql::list(data_type.children().map(json_shape).collect());
    match data_type {
        DataType::List(_) => sql!("array($0)", children()),
        DataType::Struct(_) => sql!("row($0)", children()),
        _ => sql!("varchar"),
    }
}

/// From that to the value.
pub fn from_json_shape(value: &Sql, data_type: &DataType) -> Option<Sql> {
    match data_type {
        DataType::Blob => Some(sql!("from_hex($0)", value)),
        _ => cast(value, data_type).filter(|_| !data_type.contains(&DataType::Blob)),
    }
}
