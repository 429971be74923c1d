//! Reads cells as a given type. Nothing is rounded or left out on the way: such a value is refused.

use basalt_compute::text::excerpt;
use basalt_types::nested::{pack_list, pack_struct};
use basalt_types::{Budget, DataType, Error, Field, Result, Vector, bail, error};

use super::cells::{ARRAY, Kinds, OBJECT};
use super::tape::{ABSENT, Tape};
use crate::DecimalMark;
use crate::infer::{Part, Style};

pub const STYLE: Style = Style { decimal_mark: Some(DecimalMark::Point), date_order: None };

impl Tape {
    /// A value that does not fit is a `Conversion` error.
    pub fn convert(&self, cells: &[u32], data_type: &DataType, style: Style, budget: &Budget) -> Result<Vector> {
        let refuse = |kinds: Kinds| match cells.iter().find(|&&cell| self.kind_of(cell) & kinds != 0) {
            Some(&cell) => Err(self.misfit(cell, data_type)),
            None => Ok(()),
        };
        let nested = match data_type {
            _ if cells.is_empty() => return Ok(Vector::nulls(data_type, 0)),
            DataType::Json => return Ok(self.to_json(cells)),
            DataType::List(item_type) => {
                refuse(!ARRAY)?;
                let (offsets, items) = self.items(cells);
                pack_list(&offsets, &self.convert(&items, item_type, style, budget)?, item_type, budget)?
            }
            DataType::Struct(fields) => {
                refuse(!OBJECT)?;
                let columns = self.fields_of(cells, fields, budget)?.into_iter().zip(fields.iter());
                let columns = columns.map(|(cells, field)| self.convert(&cells, &field.data_type, style, budget));
                pack_struct(&columns.collect::<Result<Vec<_>>>()?, &mut data_type.children(), cells.len(), budget)?
            }
            _ => {
                let is_text = matches!(data_type, DataType::Varchar | DataType::Blob | DataType::Boolean);
                let part = Part::read(&self.fields(cells, &mut Vec::new()), is_text);
                return part.convert(data_type, style).map_err(|row| self.misfit(cells[row], data_type));
            }
        };
        Ok(nested.with_validity(Some(self.validity(cells).into())))
    }

    /// A column of cells for each of a struct's fields.
    fn fields_of(&self, objects: &[u32], fields: &[Field], budget: &Budget) -> Result<Vec<Vec<u32>>> {
        let too_many = || error!(Conversion, "the object has more keys than the struct has fields");
        let mut members = self.members(objects, 2 * fields.len(), budget)?.ok_or_else(too_many)?;
        let _room = budget.reserve_buffer(crate::PURPOSE, 32 * fields.len() as u64 * objects.len() as u64)?;
        let mut columns = vec![Vec::new(); fields.len()];
        for (index, cells) in std::mem::take(&mut members.columns).into_iter().enumerate() {
            let key = members.key(index);
            let Some(position) = fields.iter().position(|field| field.name.eq_ignore_ascii_case(&key)) else {
                bail!(Conversion, "the object has the key \"{}\", but the struct has no such field", excerpt(&key));
            };
            if merge(&mut columns[position], cells).is_some() || members.repeats.iter().any(|repeat| repeat.1 == index)
            {
                bail!(Conversion, "the object has the key \"{}\" twice", excerpt(&key));
            }
        }
        columns.iter_mut().for_each(|cells| cells.resize(objects.len(), ABSENT));
        Ok(columns)
    }

    #[cold]
    fn misfit(&self, cell: u32, data_type: &DataType) -> Error {
        let value = excerpt(&String::from_utf8_lossy(&self.text()[self.span(cell)]));
        error!(Conversion, "{value} does not fit {data_type}. Correct the value or change the column's type")
    }
}

/// Joins the cells of two keys that differ only in letter case. Gives a row that has both, if there is one.
pub fn merge(column: &mut Vec<u32>, cells: Vec<u32>) -> Option<usize> {
    if column.is_empty() {
        *column = cells;
        return None;
    }
    let clash = column.iter().zip(&cells).position(|(&one, &other)| one != ABSENT && other != ABSENT);
    column.iter_mut().zip(cells).for_each(|(known, cell)| *known = cell.max(*known));
    clash
}
