//! Query results, by row and by column.

use std::fmt;
use std::sync::Arc;

use basalt_compute::text::display;
use basalt_types::{Batch, Budget, Field, Interval, Reservation, Result, Value, Vector, bail, error};

/// Rows held in memory. Those of a query count against the database's memory limit until dropped.
#[derive(Debug)]
pub struct Rows {
    fields: Arc<[Field]>,
    /// Each batch with the number of its first row.
    batches: Vec<(usize, Batch)>,
    len: usize,
    memory: Reservation,
}

impl Rows {
    pub(crate) fn new(fields: Arc<[Field]>, budget: &Budget) -> Self {
        Self { fields, batches: Vec::new(), len: 0, memory: budget.reservation("collecting a result") }
    }

    pub(crate) fn push(&mut self, batch: &Batch) -> Result<()> {
        self.memory.grow(batch.bytes())?;
        self.batches.push((self.len, Batch::new(batch.columns().cloned(), batch.len())));
        self.len += batch.len();
        Ok(())
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn row(&self, index: usize) -> Result<Row<'_>> {
        if index >= self.len {
            bail!(InvalidArgument, "there is no row {index}: the result has {} rows, counted from 0", self.len);
        }
        let (first, batch) = &self.batches[self.batches.partition_point(|(first, _)| *first <= index) - 1];
        Ok(Row { fields: &self.fields, batch, index: index - first })
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.batches().flat_map(|batch| (0..batch.len()).map(|index| Row { fields: &self.fields, batch, index }))
    }

    /// All values of one column, given by position or by name.
    pub fn column<T: FromValue>(&self, column: impl ColumnKey) -> Result<Vec<T>> {
        let column = column.position(&self.fields)?;
        self.iter().map(|row| row.get(column)).collect()
    }

    /// The engine's own vectors, without conversion.
    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter().map(|(_, batch)| batch)
    }
}

/// A header line, then a line for each row, with `|` between values.
impl fmt::Display for Rows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", Vec::from_iter(self.fields.iter().map(|field| field.name.as_str())).join(" | "))?;
        self.iter().try_for_each(|row| {
            writeln!(out, "{}", Vec::from_iter(row.texts().map(|text| text.unwrap_or("NULL".into()))).join(" | "))
        })
    }
}

/// One row of [`Rows`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    fields: &'a [Field],
    batch: &'a Batch,
    index: usize,
}

impl Row<'_> {
    /// One value, by position or by name. Ask for an `Option` where it may be NULL.
    pub fn get<T: FromValue>(&self, column: impl ColumnKey) -> Result<T> {
        let column = column.position(self.fields)?;
        let Field { name, data_type } = &self.fields[column];
        let value = self.value(&self.fields[column], self.batch.column(column));
        T::from_value(&value).ok_or_else(|| {
            let wanted = std::any::type_name::<T>();
            match value {
                Value::Null => error!(Conversion, "\"{name}\" is NULL, which {wanted} cannot hold. Read an Option"),
                _ => {
                    error!(Conversion, "the {data_type} in \"{name}\" cannot be read as {wanted}. CAST it in the query")
                }
            }
        })
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.fields.iter().zip(self.batch.columns()).map(|(field, column)| self.value(field, column))
    }

    /// Each value as `CAST(… AS VARCHAR)` writes it.
    pub fn texts(&self) -> impl Iterator<Item = Option<String>> {
        let text = |(value, field): (Value, &Field)| (!value.is_null()).then(|| display(&value, &field.data_type));
        self.values().zip(self.fields).map(text)
    }

    fn value(&self, field: &Field, column: &Vector) -> Value {
        column.value(self.index, &field.data_type)
    }
}

/// A column's position, counted from 0, or its name in any letter case.
pub trait ColumnKey {
    fn position(&self, fields: &[Field]) -> Result<usize>;
}

impl ColumnKey for usize {
    fn position(&self, fields: &[Field]) -> Result<usize> {
        if *self >= fields.len() {
            bail!(UnknownColumn, "there is no column {self}: the result has {} columns, counted from 0", fields.len());
        }
        Ok(*self)
    }
}

impl ColumnKey for &str {
    fn position(&self, fields: &[Field]) -> Result<usize> {
        let names = || fields.iter().map(|field| field.name.as_str());
        let exact = names().position(|name| name == *self);
        exact
            .or_else(|| names().position(|name| name.to_lowercase() == self.to_lowercase()))
            .ok_or_else(|| error!(UnknownColumn, "the result has no column \"{self}\"").suggest(self, names()))
    }
}

/// A Rust type that SQL values can be read as.
pub trait FromValue: Sized {
    /// `None` if this type cannot hold the value.
    fn from_value(value: &Value) -> Option<Self>;
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Option<Self> {
        Some(value.clone())
    }
}

/// Any number, rounded if need be.
impl FromValue for f64 {
    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Double(number) => Some(*number),
            Value::Integer(number) => Some(*number as f64),
            Value::Decimal { unscaled, scale } => format!("{unscaled}e-{scale}").parse().ok(),
            _ => None,
        }
    }
}

macro_rules! from_variant {
    ($variant:ident($inner:ident) => $result:expr, for $($target:ty),+) => {$(
        impl FromValue for $target {
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$variant($inner) = value { $result } else { None }
            }
        }
    )+};
}
from_variant!(Integer(number) => Self::try_from(*number).ok(), for i8, i16, i32, i64, u8, u16, u32, u64, usize);
from_variant!(Integer(number) => Some(*number), for i128);
from_variant!(Boolean(truth) => Some(*truth), for bool);
from_variant!(Text(text) => Some(text.to_string()), for String);
from_variant!(Blob(bytes) => Some(bytes.to_vec()), for Vec<u8>);
from_variant!(Interval(interval) => Some(*interval), for Interval);
