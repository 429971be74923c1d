//! Fits rows to the columns of a table, by name.

use std::sync::{Arc, Mutex};

use basalt_storage::ColumnDefinition;
use basalt_types::task::lock;
use basalt_types::{DataType, Error, Result, Selection, Vector, error};

use crate::convert::{Sort, convert, long_integers, to_json};
use crate::filter::{Environment, Sql};
use crate::parcel::{Fitted, Parcel};
use crate::rows::{Column, Failures, Need, Rows, coalesce, rows_where};

/// Of a table that grows. With more, the keys are data.
const MOST_COLUMNS: usize = 1000;

pub struct Target {
    name: String,
    /// Whether new fields add columns, and fractions widen a column of whole numbers.
    pub evolves: bool,
    /// As they will be once all rows so far are committed.
    columns: Mutex<Arc<[ColumnDefinition]>>,
    defaults: Vec<(usize, Sql)>,
    /// The columns that have got a whole number that DOUBLE cannot hold.
    beyond_double: Mutex<Vec<usize>>,
}

impl Target {
    /// A table that does not exist yet has no columns.
    pub fn new(name: String, columns: Arc<[ColumnDefinition]>, evolves: bool) -> Result<Self> {
        let mut defaults = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            if let Some(default) = &column.default {
                defaults.push((position, Sql::list(&format!("CAST(({default}) AS {})", column.data_type))?));
            }
        }
        Ok(Self { name, evolves, columns: Mutex::new(columns), defaults, beyond_double: Mutex::default() })
    }

    pub fn columns(&self) -> Arc<[ColumnDefinition]> {
        lock(&self.columns).clone()
    }

    /// Refuses fields that do not suit the table, as far as they are known.
    pub(crate) fn check(&self, rows: &Rows, environment: &Environment) -> Result<()> {
        let (columns, table) = (self.columns(), &self.name);
        if rows.has_open_names || self.evolves {
            return Ok(());
        }
        let unfilled = || columns.iter().filter(|column| rows.position(&column.name).is_none());
        for field in &rows.columns {
            let Some(column) = find(&columns, &field.name).map(|position| &columns[position]) else {
                let meant = basalt_types::nearest_name(&field.name, &mut unfilled().map(|column| &*column.name));
                let is_misspelled =
                    field.need == Need::Capture && meant.is_some_and(|meant| meant.len() <= field.name.len() + 1);
                if field.need == Need::Column
                    || is_misspelled
                    || (field.need == Need::Capture || rows.columns.len() == 1) && unfilled().count() == columns.len()
                {
                    return Err(self.no_column(&field.name).suggest(&field.name, meant));
                }
                continue;
            };
            if !field.has_open_type && field.data_type != column.data_type {
                let (from, to) = (&field.data_type, &column.data_type);
                let cast = Sql::list(&format!("CAST(CAST(NULL AS {from}) AS {to})"))?.evaluate(
                    &Rows::default(),
                    &mut Vec::new(),
                    environment,
                );
                cast.map_err(|_| {
                    error!(
                        TypeMismatch,
                        "the field \"{}\" is {from}, which table \"{table}\" cannot store as {to}", field.name
                    )
                })?;
            }
        }
        unfilled().find(|column| column.needs_value()).map_or(Ok(()), |column| Err(column.missing_value()))
    }

    fn no_column(&self, field: &str) -> Error {
        error!(
            UnknownColumn,
            "table \"{}\" has no column \"{field}\". Add it, or leave the field out with select", self.name
        )
    }

    /// Adds the parcel's rows for this table. One that fails here still goes on to other outputs.
    pub(crate) fn fit(&self, parcel: &mut Parcel, station: &Arc<str>, environment: &Environment) -> Result<()> {
        let (rows, mut failures) = (&parcel.rows, Failures::new());
        let columns = if self.evolves { self.evolve(rows, &mut failures) } else { self.columns() };
        let mut sources = vec![None; columns.len()];
        for field in &rows.columns {
            match find(&columns, &field.name) {
                Some(position) => sources[position] = Some(field),
                None if field.need != Need::Column => {}
                None => failures.extend(
                    (0..rows.len).filter(|&row| field.has_value(row)).map(|row| (row, self.no_column(&field.name))),
                ),
            }
        }
        if columns.is_empty() {
            failures.extend(
                (0..rows.len).map(|row| (row, error!(Conversion, "the row has no value to make a column from"))),
            );
        }
        let mut values = Vec::with_capacity(columns.len());
        for (ColumnDefinition { data_type, .. }, source) in columns.iter().zip(sources) {
            if let (Some(field), DataType::Double) = (source, data_type) {
                refuse_rounding(field, &mut failures);
            }
            values.push(match source {
                // A cast would round to fit a column that took its type from other rows. JSON is refused instead.
                Some(field)
                    if self.evolves
                        && field.has_open_type
                        && has_fraction(&field.data_type)
                        && data_type.is_exact() =>
                {
                    let budget = &environment.context.budget;
                    let json = Column::loose(&field.name, to_json(&field.values, &field.data_type, budget)?);
                    convert(&json, data_type, &mut failures, budget)?
                }
                Some(field) => convert(field, data_type, &mut failures, &environment.context.budget)?,
                None => Vector::nulls(data_type, rows.len),
            });
        }
        for (position, default) in &self.defaults {
            if values[*position].null_count() > 0 {
                let defaults =
                    default.evaluate(&Rows { len: rows.len, ..Rows::default() }, &mut failures, environment)?.remove(0);
                let defaults =
                    convert(&defaults, &columns[*position].data_type, &mut failures, &environment.context.budget)?;
                values[*position] = coalesce(&values[*position], &defaults);
            }
        }
        let mut len = rows.len;
        if let Some(kept) = parcel.report(station, failures).map(Selection::new) {
            values.iter_mut().for_each(|values| *values = values.gather(&kept).compact());
            len = kept.len();
        }
        parcel.fitted.push(Fitted { columns, values, len });
        Ok(())
    }

    /// Gives columns that suit `rows`. A column has the type of its first value, and refuses values of other sorts.
    fn evolve(&self, rows: &Rows, failures: &mut Failures) -> Arc<[ColumnDefinition]> {
        let (mut current, mut beyond_double) = (lock(&self.columns), lock(&self.beyond_double));
        let mut columns = current.to_vec();
        for field in &rows.columns {
            let is_loose = field.is_loose();
            let first = (0..rows.len).find(|&row| field.has_value(row));
            let data_type = match first {
                _ if !field.has_open_type => field.data_type.clone(),
                Some(row) if is_loose && Sort::of(&field.values, row) == Sort::Number => DataType::BigInt,
                Some(row) if is_loose => Sort::of(&field.values, row).data_type(&field.values),
                Some(_) if field.data_type.is_integer() && !field.data_type.may_be_wide() => DataType::BigInt,
                Some(_) if has_fraction(&field.data_type) => DataType::Double,
                Some(_) => field.data_type.clone(),
                None => continue,
            };
            let position = find(&columns, &field.name).unwrap_or(columns.len());
            if position == columns.len() {
                if position == MOST_COLUMNS {
                    continue;
                }
                columns.push(ColumnDefinition::new(&field.name, data_type.clone()));
            }
            let column = &mut columns[position].data_type;
            if !column.is_numeric() || !field.has_open_type {
                continue;
            }
            if *column == DataType::BigInt {
                // Of a fraction and a long integer, the first decides, whether or not they share a batch.
                let first_long = long_integers(field).first().map(|(row, _)| *row);
                let type_of = |sort: Sort, len| match is_loose {
                    true => sort.data_type(&field.values.slice(0..len)),
                    false => data_type.clone(),
                };
                let short = type_of(Sort::Number, first_long.unwrap_or(rows.len));
                if has_fraction(&short) && !beyond_double.contains(&position) {
                    *column = DataType::Double;
                } else if first_long.is_some() {
                    if !beyond_double.contains(&position) {
                        beyond_double.push(position);
                    }
                    if type_of(Sort::Long, rows.len) == DataType::HugeInt {
                        *column = DataType::HugeInt;
                    }
                }
            }
            // "007" would become 7. CSV and JSON have only text for NaN and the infinities.
            let is_word =
                |row| matches!(field.values.texts().get(row), br#""NaN""# | br#""Infinity""# | br#""-Infinity""#);
            let is_text = |row| is_loose && Sort::of(&field.values, row) == Sort::Text && !is_word(row);
            let misfit = || {
                error!(Conversion, "the field \"{}\" is text here, but was a number before. Set its type", field.name)
            };
            failures.extend(rows_where(rows.len, &is_text).into_iter().map(|row| (row as usize, misfit())));
        }
        if columns[..] != current[..] {
            *current = columns.into();
        }
        current.clone()
    }
}

fn has_fraction(data_type: &DataType) -> bool {
    data_type.is_float() || (data_type.is_numeric() && data_type.scale() > 0)
}

/// Fails the integers that DOUBLE would change. JavaScript writes large doubles as integers, and those stay as they are.
fn refuse_rounding(field: &Column, failures: &mut Failures) {
    for (row, value) in long_integers(field) {
        let double = value as f64;
        if double as i128 != value && double.to_string() != value.to_string() {
            let advice = "Set its type: DECIMAL keeps every digit, and DOUBLE allows rounding";
            let name = &field.name;
            failures
                .push((row, error!(Conversion, "the field \"{name}\" is {value}, which DOUBLE would round. {advice}")));
        }
    }
}

fn find(columns: &[ColumnDefinition], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
}
