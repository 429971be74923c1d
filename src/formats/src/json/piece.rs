//! Turns a run of rows into a run of values for each key.

use std::collections::BTreeMap;

use basalt_compute::text::excerpt;
use basalt_storage::{ColumnDefinition, Table, fold_name};
use basalt_types::{Budget, DataType, Error, ErrorCode, Reservation, Result, Vector, bail, error};

use super::cells::{BOOLEAN, Members, NUMBER, OBJECT};
use super::rows::{Fault, Rows};
use super::shape::Shape;
use super::tape::{ABSENT, Tape};
use super::values::{STYLE, merge};
use super::{JsonLayout, JsonOptions};
use crate::infer::{Part, Style};
use crate::{PURPOSE, find_failures};

/// A file with more is one whose keys are data, and a column for each would take memory for every row.
pub const MOST_KEYS: usize = 20_000;
/// The column of rows that are not objects, as in DuckDB.
const VALUE_COLUMN: &str = "json";
/// What a column of a piece costs besides its values.
const OVERHEAD_BYTES: u64 = 512;

/// Values in a form from which any type that may yet be chosen can be made.
pub enum Held {
    Nulls(usize),
    /// In the type that was declared.
    Typed(Vector),
    Booleans(Vector),
    Numbers(Part),
    Strings(Part),
    Json(Vector),
}

pub struct Column {
    pub key: String,
    pub shape: Shape,
    pub values: Held,
    pub room: Reservation,
}

pub struct Piece {
    pub rows: usize,
    pub text_bytes: usize,
    pub columns: Vec<Column>,
}

/// What is known of the columns before the file is read.
pub struct Target {
    pub layout: JsonLayout,
    pub has_objects: bool,
    /// The table's columns, or those whose type is set.
    pub declared: Vec<ColumnDefinition>,
    positions: BTreeMap<String, usize>,
    pub table: Option<String>,
    pub options: JsonOptions,
}

impl Target {
    pub fn new(layout: JsonLayout, has_objects: bool, options: JsonOptions, table: Option<&Table>) -> Result<Self> {
        let typed = options.types.iter().map(|(name, data_type)| ColumnDefinition::new(name, data_type.clone()));
        let declared = table.map_or_else(|| typed.collect(), |table| table.columns.to_vec());
        let positions = declared.iter().map(|column| fold_name(&column.name)).zip(0..).collect();
        let target =
            Self { layout, has_objects, declared, positions, table: table.map(|table| table.name.clone()), options };
        for (name, set) in &target.options.types {
            match target.position(name).map(|position| &target.declared[position].data_type) {
                Some(known) if known == set => {}
                Some(known) => {
                    bail!(TypeMismatch, "the type {set} is set for column \"{name}\", which is {known} in the table")
                }
                None => bail!(UnknownColumn, "a type is set for column \"{name}\", which the table does not have"),
            }
        }
        Ok(target)
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.positions.get(&fold_name(key)).copied()
    }

    pub fn style(&self) -> Style {
        Style { date_order: self.options.date_order, ..STYLE }
    }

    /// Reads the rows `cells`, less the bad ones, which it adds to the faults.
    pub fn read(&self, rows: &mut Rows, cells: &[u32], budget: &Budget) -> Result<Piece> {
        let mut key = None;
        match self.read_all(&rows.tape, cells, &mut key, budget) {
            Err(error)
                if matches!(error.code, ErrorCode::Conversion | ErrorCode::Constraint | ErrorCode::UnknownColumn) => {}
            outcome => return outcome,
        }
        let (tape, faults) = (&rows.tape, &mut rows.faults);
        let mut attempt = |range| self.read_all(tape, &cells[range], &mut None, budget).map(drop);
        let most = usize::try_from(self.options.max_rejected).unwrap_or(usize::MAX).saturating_add(1);
        let failures = find_failures(cells.len(), most, &mut attempt)?;
        let is_hopeless = failures.len() == most;
        let mut good = cells.to_vec();
        for (row, error) in failures {
            // Alone, the row tells which key is at fault.
            let _ = self.read_all(tape, &cells[row..=row], &mut key, budget);
            let span = tape.span(std::mem::replace(&mut good[row], ABSENT));
            faults.push(Fault { position: span.start, row: span, column: key.take(), error, is_fatal: false });
        }
        good.retain(|&cell| cell != ABSENT && !is_hopeless);
        self.read_all(tape, &good, &mut None, budget)
    }

    /// On failure, `key` is the one that was being read.
    fn read_all(&self, tape: &Tape, rows: &[u32], key: &mut Option<String>, budget: &Budget) -> Result<Piece> {
        *key = None;
        let mut members = self.has_objects.then(|| split_strictly(tape, rows, budget)).transpose()?;
        let keyed: Vec<(String, Vec<u32>)> = match &mut members {
            Some(members) => std::mem::take(&mut members.columns)
                .into_iter()
                .enumerate()
                .map(|(at, cells)| (members.key(at).into(), cells))
                .collect(),
            None => vec![(VALUE_COLUMN.into(), rows.to_vec())],
        };
        let (mut columns, mut declared) = (Vec::new(), BTreeMap::new());
        for (name, cells) in keyed {
            *key = Some(name.clone());
            match (self.position(&name), &self.table) {
                (Some(position), _) => {
                    // Its place among the others is kept for it.
                    let (_, known) = declared.entry(position).or_insert_with(|| (columns.len(), Vec::new()));
                    if known.is_empty() {
                        columns.push(hold(
                            self.declared[position].name.clone(),
                            Shape::default(),
                            Held::Nulls(rows.len()),
                            budget,
                        )?);
                    }
                    merge(known, cells).map_or(Ok(()), |_| Err(twice(&name)))?;
                }
                (None, _) if self.options.only_typed_columns => {}
                (None, Some(table)) => {
                    let error = error!(UnknownColumn, "table \"{table}\" has no such column. Add it to the table");
                    return Err(error.suggest(&name, self.declared.iter().map(|column| column.name.as_str())));
                }
                (None, None) => columns.push(infer(tape, name, &cells, budget)?),
            }
        }
        for (position, column) in self.declared.iter().enumerate().filter(|_| !rows.is_empty()) {
            let found = declared.get(&position);
            if found.is_none() && !column.needs_value() {
                continue;
            }
            *key = Some(column.name.clone());
            let Some((place, cells)) = found else { return Err(column.missing_value()) };
            let values = tape.convert(cells, &column.data_type, self.style(), budget)?;
            if !column.nullable && !column.auto_increment && values.null_count() > 0 {
                return Err(column.missing_value());
            }
            columns[*place] = hold(column.name.clone(), Shape::default(), Held::Typed(values), budget)?;
        }
        Ok(Piece { rows: rows.len(), text_bytes: rows.iter().map(|&row| tape.span(row).len()).sum(), columns })
    }
}

/// Each row must be an object or null.
pub fn split(tape: &Tape, rows: &[u32], budget: &Budget) -> Result<Members> {
    tape.members(rows, MOST_KEYS, budget)?.ok_or_else(too_many_keys)
}

/// The members of rows, which must be objects that have no key twice.
fn split_strictly(tape: &Tape, rows: &[u32], budget: &Budget) -> Result<Members> {
    if let Some(&row) = rows.iter().find(|&&row| tape.kind_of(row) & !OBJECT != 0) {
        bail!(
            Conversion,
            "expected an object, but found {}",
            excerpt(&String::from_utf8_lossy(&tape.text()[tape.span(row)]))
        );
    }
    let members = split(tape, rows, budget)?;
    match members.repeats.first() {
        Some(&(_, column)) => Err(twice(&members.key(column))),
        None => Ok(members),
    }
}

pub fn twice(key: &str) -> Error {
    error!(Conversion, "the object has the key \"{}\" twice. Remove one", excerpt(key))
}

pub fn too_many_keys() -> Error {
    error!(
        LimitExceeded,
        "the rows have more than {MOST_KEYS} different keys. Put keys that are data in an inner object"
    )
}

fn infer(tape: &Tape, key: String, cells: &[u32], budget: &Budget) -> Result<Column> {
    let (shape, part) = Shape::of(tape, cells, 0, budget)?;
    let values = match (shape.kinds, part) {
        (0, _) => Held::Nulls(cells.len()),
        (BOOLEAN, _) => Held::Booleans(tape.convert(cells, &DataType::Boolean, STYLE, budget)?),
        (NUMBER, Some(part)) => Held::Numbers(part),
        (_, Some(part)) => Held::Strings(part),
        (_, None) => Held::Json(tape.to_json(cells)),
    };
    hold(key, shape, values, budget)
}

fn hold(key: String, shape: Shape, values: Held, budget: &Budget) -> Result<Column> {
    let bytes = match &values {
        Held::Nulls(_) => 0,
        Held::Typed(values) | Held::Booleans(values) | Held::Json(values) => values.bytes(),
        Held::Numbers(part) | Held::Strings(part) => part.bytes(),
    };
    Ok(Column { key, shape, values, room: budget.reserve_buffer(PURPOSE, bytes + OVERHEAD_BYTES)? })
}
