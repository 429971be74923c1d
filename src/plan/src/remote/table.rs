//! What a cluster says of a table: its columns, and its statistics.

use std::sync::{Arc, OnceLock};

use basalt_compute::json::{as_text, members};
use basalt_compute::text::parse_integer;
use basalt_types::{DataType, Field, MAX_NESTING, Value};

use super::{Attachment, Sql, sql};

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteName {
    pub attachment: Attachment,
    pub schema: String,
    pub table: String,
}

impl RemoteName {
    pub(crate) fn schema_sql(&self) -> Sql {
        sql!("$0.$1", Sql::name(&self.attachment.catalog), Sql::name(&self.schema))
    }

    pub(crate) fn sql(&self) -> Sql {
        sql!("$0.$1", self.schema_sql(), Sql::name(&self.table))
    }

    /// The query whose answer [`RemoteTable::described`] reads.
    pub fn describing(&self) -> String {
        sql!("SELECT * FROM $0 LIMIT 0", self.sql()).render()
    }

    /// The query whose rows, of [`Statistics::TYPES`], are the statistics.
    pub fn measuring(&self) -> String {
        sql!("SHOW STATS FOR $0", self.sql()).render()
    }
}

#[derive(Debug)]
pub struct RemoteTable {
    pub name: RemoteName,
    pub fields: Vec<Field>,
    /// For each column, whether it must be cast there to the type that it has here.
    pub(super) needs_cast: Vec<bool>,
    /// Asked for only where they are shown, or can change the plan.
    pub statistics: OnceLock<Arc<Statistics>>,
}

impl PartialEq for RemoteTable {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl RemoteTable {
    pub(crate) fn new(name: RemoteName, fields: Vec<Field>) -> Self {
        Self { name, needs_cast: vec![false; fields.len()], fields, statistics: OnceLock::new() }
    }

    /// `None` if this page of the answer does not list the columns.
    pub fn described(name: &RemoteName, page: &[u8]) -> Option<Self> {
        let mut table = Self::new(name.clone(), Vec::new());
        for (_, column) in members(member(page, "columns")?) {
            let (data_type, is_same) = read_type(member(column, "typeSignature")?, 0)?;
            table.fields.push(Field { name: text_of(column, "name")?, data_type });
            table.needs_cast.push(!is_same);
        }
        Some(table).filter(|table| !table.fields.is_empty())
    }
}

pub(super) fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    members(object)
        .find(|(key, _)| key.get(1..key.len().saturating_sub(1)) == Some(name.as_bytes()))
        .map(|(_, value)| value)
}

fn text_of(object: &[u8], name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&as_text(member(object, name)?)?).into_owned())
}

/// The type here, and whether the cluster's means the same. A type that Basalt lacks is read as text.
fn read_type(signature: &[u8], depth: usize) -> Option<(DataType, bool)> {
    use DataType::*;
    let arguments =
        Vec::from_iter(members(member(signature, "arguments")?).filter_map(|(_, one)| member(one, "value")));
    let number = |at: usize| arguments.get(at).and_then(|digits| parse_integer(digits)).unwrap_or(3) as u8;
    let field = |name: String, signature: &[u8]| Some(Field { name, data_type: read_type(signature, depth + 2)?.0 });
    let data_type = match text_of(signature, "rawType")?.as_str() {
        "boolean" => Boolean,
        "tinyint" => TinyInt,
        "smallint" => SmallInt,
        "integer" => Integer,
        "bigint" => BigInt,
        "real" => Float,
        "double" => Double,
        "decimal" => Decimal { precision: number(0).clamp(1, 38), scale: number(1).min(number(0)).min(38) },
        "varchar" => Varchar,
        "varbinary" | "HyperLogLog" | "P4HyperLogLog" | "qdigest" | "tdigest" => Blob,
        "json" => Json,
        "uuid" => Uuid,
        "date" => Date,
        "time" => return Some((Time, number(0) <= 6)),
        "timestamp" if number(0) <= 6 => Timestamp,
        "timestamp" => return Some((TimestampNs, number(0) <= 9)),
        "timestamp with time zone" => return Some((TimestampTz, number(0) <= 6)),
        "array" | "map" | "row" if depth >= MAX_NESTING => Json,
        "array" => DataType::list_of(read_type(arguments.first()?, depth + 1)?.0),
        "map" => {
            let entry = [field("key".into(), arguments.first()?)?, field("value".into(), arguments.get(1)?)?];
            DataType::list_of(Struct(entry.into()))
        }
        "row" => {
            let named = |(position, one): (usize, &&[u8])| {
                let name = member(one, "fieldName").and_then(|name| text_of(name, "name"));
                field(name.unwrap_or_else(|| format!("field{position}")), member(one, "typeSignature")?)
            };
            Struct(arguments.iter().enumerate().map(named).collect::<Option<Vec<_>>>()?.into())
        }
        _ => return Some((Varchar, false)),
    };
    Some((data_type, true))
}

/// The rows of `SHOW STATS`: one for each column, and one without a name for the table. Any figure may be NULL.
#[derive(Debug, Default)]
pub struct Statistics(pub Vec<Vec<Value>>);

pub(crate) struct ColumnStatistics<'a> {
    pub distinct: Option<f64>,
    pub null_share: Option<f64>,
    /// The least and the greatest value, as text.
    pub bounds: [&'a Value; 2],
}

fn figure(value: &Value) -> Option<f64> {
    if let Value::Double(number) = value { Some(*number).filter(|number| number.is_finite()) } else { None }
}

impl Statistics {
    pub const TYPES: [DataType; 7] = {
        use DataType::{Double, Varchar};
        [Varchar, Double, Double, Double, Double, Varchar, Varchar]
    };
    pub(crate) const LAYOUT: &str = "column_name data_size:DOUBLE distinct_values_count:DOUBLE nulls_fraction:DOUBLE \
        row_count:DOUBLE low_value high_value";

    pub(crate) fn rows(&self) -> Option<f64> {
        self.0.iter().find_map(|row| figure(&row[4]))
    }

    pub(crate) fn column(&self, name: &str) -> Option<ColumnStatistics<'_>> {
        let row = self.0.iter().find(|row| row[0].as_bytes() == Some(name.as_bytes()))?;
        Some(ColumnStatistics { distinct: figure(&row[2]), null_share: figure(&row[3]), bounds: [&row[5], &row[6]] })
    }
}
