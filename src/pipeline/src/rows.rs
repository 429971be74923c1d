//! A batch whose columns have names. Batches of one pipeline need not have the same columns.
//!
//! A value that came from JSON, CSV or an object stays JSON until an expression or a table needs a type. So a row's
//! fate does not depend on the rows that share its batch.

use basalt_types::{DataType, Error, Result, Selection, Vector, error};

/// The field that a line starts as.
pub const MESSAGE: &str = "message";

/// Rows that cannot go on, each with the cause.
pub type Failures = Vec<(usize, Error)>;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub values: Vector,
    pub need: Need,
    /// Whether other rows may give it another type. If that is JSON, each value has its own.
    pub has_open_type: bool,
}

/// What it means if a table has no column for a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Its values would be lost, so their rows fail.
    Column,
    /// The user passes over a capture, or has misspelled it.
    Capture,
    /// Nothing: a filter has taken it apart.
    Nothing,
}

impl Column {
    pub fn new(name: &str, data_type: DataType, values: Vector) -> Self {
        Self { name: name.into(), data_type, values, need: Need::Column, has_open_type: false }
    }

    pub fn loose(name: &str, json: Vector) -> Self {
        Self { has_open_type: true, ..Self::new(name, DataType::Json, json) }
    }

    pub fn is_loose(&self) -> bool {
        self.has_open_type && self.data_type == DataType::Json
    }

    /// Neither NULL nor JSON's null.
    pub fn has_value(&self, row: usize) -> bool {
        self.values.is_valid(row) && (self.data_type != DataType::Json || self.values.texts().get(row) != b"null")
    }
}

#[derive(Clone, Default)]
pub struct Rows {
    pub columns: Vec<Column>,
    pub len: usize,
    /// Whether the data decides which fields there are, so that one which is missing is NULL and no mistake.
    pub has_open_names: bool,
    /// Whether the data decides some types.
    pub has_open_types: bool,
}

impl Rows {
    pub fn of_lines(lines: Vector) -> Self {
        Self { len: lines.len(), columns: vec![Column::new(MESSAGE, DataType::Varchar, lines)], ..Self::default() }
    }

    pub fn open(len: usize) -> Self {
        Self { columns: Vec::new(), len, has_open_names: true, has_open_types: true }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The field that a filter takes apart.
    pub fn consume(&mut self, name: &str) -> Result<Column> {
        match self.position(name) {
            Some(position) => {
                self.columns[position].need = Need::Nothing;
                Ok(self.columns[position].clone())
            }
            None if self.has_open_names => {
                Ok(Column::new(name, DataType::Varchar, Vector::nulls(&DataType::Varchar, self.len)))
            }
            None => {
                let names = self.columns.iter().map(|column| column.name.as_str());
                Err(error!(UnknownColumn, "there is no field \"{name}\"").suggest(name, names))
            }
        }
    }

    /// Adds a column, in place of one of that name.
    pub fn set(&mut self, column: Column) {
        match self.position(&column.name) {
            Some(position) => self.columns[position] = column,
            None => self.columns.push(column),
        }
    }

    pub fn select(&self, rows: &Selection) -> Self {
        let select = |column: &Column| Column { values: column.values.gather(rows).compact(), ..column.clone() };
        Self { columns: self.columns.iter().map(select).collect(), len: rows.len(), ..*self }
    }

    /// Adds rows that have the same columns, or else says that they have not.
    pub fn append(&mut self, later: &Self) -> bool {
        let is_same = |(one, other): (&Column, &Column)| one.name == other.name && one.data_type == other.data_type;
        let fits = (self.columns.len(), self.has_open_names) == (later.columns.len(), later.has_open_names)
            && self.columns.iter().zip(&later.columns).all(is_same);
        if fits {
            for (column, later) in self.columns.iter_mut().zip(&later.columns) {
                column.values = Vector::concat(&[column.values.clone(), later.values.clone()]);
            }
            self.len += later.len;
        }
        fits
    }

    pub fn bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.values.bytes() + 128).sum()
    }
}

pub fn rows_where(len: usize, test: &dyn Fn(usize) -> bool) -> Vec<u32> {
    (0..len as u32).filter(|&row| test(row as usize)).collect()
}

/// Puts each part's values in its rows. Other rows are NULL.
pub fn scatter(parts: &[(&[u32], Vector)], len: usize, data_type: &DataType) -> Vector {
    if let [(rows, values)] = parts
        && rows.len() == len
    {
        return values.clone();
    }
    let (mut picks, mut vectors) = (vec![0; len], vec![Vector::nulls(data_type, 1)]);
    (1..).zip(parts.iter().flat_map(|(rows, _)| *rows)).for_each(|(pick, &row)| picks[row as usize] = pick);
    vectors.extend(parts.iter().map(|(_, values)| values.clone()));
    Vector::concat(&vectors).gather(&Selection::new(picks))
}

/// `first`, and `second` where that is NULL.
pub fn coalesce(first: &Vector, second: &Vector) -> Vector {
    let len = first.len() as u32;
    let picks = (0..len).map(|row| if first.is_valid(row as usize) { row } else { len + row });
    Vector::concat(&[first.clone(), second.clone()]).gather(&Selection::new(Vec::from_iter(picks)))
}

/// Runs `attempt` on those of `rows` on which it does not fail. Gives them and its result, unless none is left.
pub fn salvage(
    mut rows: Vec<u32>,
    failures: &mut Failures,
    attempt: &mut dyn FnMut(&[u32]) -> Result<Vec<Vector>>,
) -> Result<Option<(Vec<u32>, Vec<Vector>)>> {
    const FAILED: u32 = u32::MAX;
    if rows.is_empty() {
        return Ok(None);
    }
    if let Ok(result) = attempt(&rows) {
        return Ok(Some((rows, result)));
    }
    let found = basalt_formats::find_failures(rows.len(), usize::MAX, &mut |range| attempt(&rows[range]).map(drop))?;
    failures.extend(found.into_iter().map(|(at, error)| (std::mem::replace(&mut rows[at], FAILED) as usize, error)));
    rows.retain(|&row| row != FAILED);
    Ok(if rows.is_empty() { None } else { Some(attempt(&rows).map(|result| (rows, result))?) })
}

/// Some of the rows, in order.
pub fn pick(values: &Vector, rows: &[u32]) -> Vector {
    if rows.len() == values.len() { values.clone() } else { values.gather(&Selection::new(rows.to_vec())) }
}
