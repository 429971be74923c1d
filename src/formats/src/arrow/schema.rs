//! Finds the SQL types in a schema, and how their arrays are laid out.

use std::collections::BTreeMap;
use std::ops::Range;

use basalt_types::{Budget, DataType, Field, Reservation, Result, bail};

use super::flat::Table;
use super::{EXTENSION_KEY, JSON_EXTENSION, kind};
use crate::PURPOSE;
use crate::typed::{
    Layout, Scalar, TYPE_HINT_KEY, Unit, check_shape, in_column, malformed, map_entry, size, struct_type,
};

/// A field at any depth.
#[derive(Debug, PartialEq)]
pub struct Column {
    pub data_type: DataType,
    pub shape: Shape,
    pub children: Vec<Column>,
    /// Its own place among the arrays of a record batch, and then those of its children.
    pub arrays: Range<usize>,
}

/// The numbers are the bytes of each offset, except that of a fixed list, which is its length.
#[derive(Debug, PartialEq)]
pub enum Shape {
    Null,
    Bits,
    Fixed(Scalar),
    Strings(Scalar, usize),
    StringViews(Scalar),
    List(usize),
    ListViews(usize),
    FixedList(usize),
    Struct,
    /// The children are where each run ends, and its value.
    Runs,
    /// The dictionary's id, and the indices into it.
    Dictionary(i64, Scalar),
}

pub struct Schema {
    pub fields: Vec<Field>,
    pub columns: Vec<Column>,
    /// The values of each dictionary, by id.
    pub dictionaries: BTreeMap<i64, Column>,
    memory: Reservation,
    parsed_fields: usize,
}

impl Schema {
    pub fn read(table: Table, budget: &Budget) -> Result<Self> {
        if table.integer(0, 2, 0)? != 0 {
            bail!(Unsupported, "big-endian Arrow data is not supported");
        }
        let (fields, columns, dictionaries, parsed_fields) = Default::default();
        let mut schema = Self { fields, columns, dictionaries, parsed_fields, memory: budget.reservation(PURPOSE) };
        for field in table.tables(1)? {
            let (field, first_array) = (field?, schema.columns.last().map_or(0, |column| column.arrays.end));
            let name = schema.name(field)?;
            let column = schema.column(field, first_array, 0).map_err(|error| in_column(&name, error))?;
            column.data_type.check_limits().map_err(|error| in_column(&name, error))?;
            schema.fields.push(Field { name, data_type: column.data_type.clone() });
            schema.columns.push(column);
        }
        Ok(schema)
    }

    /// Many fields may share one long name, so each copy is paid for.
    fn name(&mut self, field: Table) -> Result<String> {
        let name = field.bytes(0)?;
        self.memory.grow((2 * size_of::<Column>() + name.len()) as u64)?;
        String::from_utf8(name.to_vec()).map_err(|_| malformed())
    }

    fn column(&mut self, field: Table, first_array: usize, nesting: usize) -> Result<Column> {
        self.parsed_fields += 1;
        check_shape(self.parsed_fields, nesting)?;
        let Some(encoding) = field.table(4)? else { return self.values(field, first_array, nesting) };
        let (id, values) = (encoding.integer(0, 8, 0)?, self.values(field, 0, nesting)?);
        let indices = encoding.table(1)?.map_or(Scalar::integer(32, true, 4), integer)?;
        let data_type = values.data_type.clone();
        if self.dictionaries.entry(id).or_insert(values).data_type != data_type {
            return Err(malformed());
        }
        let (shape, arrays) = (Shape::Dictionary(id, indices), first_array..first_array + 1);
        Ok(Column { data_type, shape, children: Vec::new(), arrays })
    }

    fn values(&mut self, field: Table, first_array: usize, nesting: usize) -> Result<Column> {
        let (mut fields, mut children, mut arrays) = (Vec::new(), Vec::new(), first_array..first_array + 1);
        for child in field.tables(5)? {
            let (name, child) = (self.name(child.clone()?)?, self.column(child?, arrays.end, nesting + 1)?);
            fields.push(Field { name, data_type: child.data_type.clone() });
            arrays.end = child.arrays.end;
            children.push(child);
        }
        let (kind, parameters, hint) = (field.integer(2, 1, 0)?, field.table(3)?.unwrap_or_default(), hint(field)?);
        let list = |item: &Column| DataType::list_of(item.data_type.clone());
        let (data_type, shape) = match (kind, &children[..]) {
            (kind::UNION, _) => bail!(Unsupported, "Arrow's union types are not supported. Write it as text or JSON"),
            (kind::STRUCT, _) => (struct_type(fields, hint)?, Shape::Struct),
            (kind::LIST, [item]) => (list(item), Shape::List(4)),
            (kind::LARGE_LIST, [item]) => (list(item), Shape::List(8)),
            (kind::LIST_VIEW, [item]) => (list(item), Shape::ListViews(4)),
            (kind::LARGE_LIST_VIEW, [item]) => (list(item), Shape::ListViews(8)),
            (kind::FIXED_SIZE_LIST, [item]) => (list(item), Shape::FixedList(size(parameters.integer(0, 4, 0)?)?)),
            (kind::MAP, [entry]) => (DataType::list_of(map_entry(&entry.data_type)), Shape::List(4)),
            (kind::RUN_END_ENCODED, [_, values]) => (values.data_type.clone(), Shape::Runs),
            (kind::NULL, []) => (DataType::Null, Shape::Null),
            (kind::BOOL, []) => (DataType::Boolean, Shape::Bits),
            (_, []) => {
                let scalar = scalar(kind, parameters, hint)?.with_hint(hint);
                let data_type = scalar.data_type.clone();
                match kind {
                    kind::BINARY | kind::UTF8 => (data_type, Shape::Strings(scalar, 4)),
                    kind::LARGE_BINARY | kind::LARGE_UTF8 => (data_type, Shape::Strings(scalar, 8)),
                    kind::BINARY_VIEW | kind::UTF8_VIEW => (data_type, Shape::StringViews(scalar)),
                    _ => (data_type, Shape::Fixed(scalar)),
                }
            }
            _ => return Err(malformed()),
        };
        Ok(Column { data_type, shape, children, arrays })
    }
}

/// The name of a field's extension type, or the hint that we wrote. Unknown extensions are read as they are stored.
fn hint<'a>(field: Table<'a>) -> Result<&'a str> {
    const MOST_ENTRIES: usize = 64;
    const LONGEST_HINT: usize = 64;
    for entry in field.tables(6)?.take(MOST_ENTRIES) {
        let (key, value) = entry.and_then(|entry| Ok((entry.bytes(0)?, entry.bytes(1)?)))?;
        if (key == EXTENSION_KEY.as_bytes() || key == TYPE_HINT_KEY.as_bytes()) && value.len() <= LONGEST_HINT {
            return Ok(str::from_utf8(value).unwrap_or_default());
        }
    }
    Ok("")
}

fn integer(parameters: Table) -> Result<Scalar> {
    let bits = parameters.integer(0, 4, 0)?;
    Scalar::integer(bits, parameters.integer(1, 1, 0)? != 0, bits as usize / 8)
}

fn scalar(kind: i64, parameters: Table, hint: &str) -> Result<Scalar> {
    const MILLIS_PER_DAY: i64 = 86_400_000;
    let choice = |default, choices: i64| match parameters.integer(0, 2, default)? {
        chosen if (0..choices).contains(&chosen) => Ok(chosen as usize),
        _ => Err(malformed()),
    };
    let ticks =
        |default, width, data_type| choice(default, 4).map(|unit| Scalar::ticks(width, 3 * unit as u32, data_type));
    Ok(match kind {
        kind::INT => integer(parameters)?,
        kind::FLOAT => match choice(0, 3)? {
            2 => Scalar::new(Layout::Float, 8, DataType::Double),
            precision => Scalar::new(Layout::Float, 2 << precision, DataType::Float),
        },
        kind::BINARY | kind::LARGE_BINARY | kind::BINARY_VIEW => Scalar::new(Layout::Bytes, 0, DataType::Blob),
        kind::UTF8 | kind::LARGE_UTF8 | kind::UTF8_VIEW => {
            Scalar::new(Layout::Bytes, 0, if hint == JSON_EXTENSION { DataType::Json } else { DataType::Varchar })
        }
        kind::FIXED_SIZE_BINARY => match size(parameters.integer(0, 4, 0)?)? {
            0 => bail!(Unsupported, "binary values with a fixed length of zero are not supported"),
            16 if hint == "arrow.uuid" => Scalar::new(Layout::Uuid, 16, DataType::Uuid),
            width => Scalar::new(Layout::Bytes, width, DataType::Blob),
        },
        kind::DECIMAL => match parameters.integer(2, 4, 128)? {
            bits @ (32 | 64 | 128 | 256) => {
                let (precision, scale) = (parameters.integer(0, 4, 0)?, parameters.integer(1, 4, 0)?);
                Scalar::decimal(Layout::Signed, bits as usize / 8, precision as i32, scale as i32)?
            }
            _ => return Err(malformed()),
        },
        kind::DATE if choice(1, 2)? == 0 => Scalar::new(Layout::Signed, 4, DataType::Date),
        kind::DATE => Scalar { unit: Unit::Per(MILLIS_PER_DAY), ..Scalar::new(Layout::Signed, 8, DataType::Date) },
        kind::TIME => ticks(1, if parameters.integer(1, 4, 32)? == 32 { 4 } else { 8 }, DataType::Time)?,
        kind::TIMESTAMP if parameters.bytes(1)?.is_empty() => ticks(0, 8, DataType::Timestamp)?,
        kind::TIMESTAMP => ticks(0, 8, DataType::TimestampTz)?,
        kind::DURATION => ticks(1, 8, DataType::Interval)?,
        kind::INTERVAL => {
            let unit = choice(0, 3)?;
            let layout = [Layout::Months, Layout::DaysMillis, Layout::MonthsDaysNanos][unit];
            Scalar::new(layout, 4 << unit, DataType::Interval)
        }
        _ => bail!(Unsupported, "Arrow's type number {kind} is not supported, or the file is damaged"),
    })
}
