//! Converts typed values for a column of another type, as the CSV reader does text: without rounding or cutting any.

use basalt_compute::cast::Caster;
use basalt_compute::coercion::{can_cast, source_field};
use basalt_compute::expr::Comparison;
use basalt_compute::json::validate;
use basalt_compute::kernels::compare::compare;
use basalt_compute::text::{display, excerpt};
use basalt_compute::zone::Zone;
use basalt_types::nested::{pack_list, pack_struct, unpack_field, unpack_list};
use basalt_types::{Budget, DataType, Field, Result, Selection, Vector, bail, error};

use crate::convert_json;
use crate::infer::{Part, Style};

pub fn cast_exactly(values: &Vector, from: &DataType, to: &DataType, budget: &Budget) -> Result<Vector> {
    let caster = Caster { or_null: false, zone: &Zone::UTC, budget };
    if from == to || values.is_all_null() || !can_cast(from, to) || to.is_text() {
        return caster.cast(values, from, to);
    }
    let unfit = |row: usize| {
        let value = excerpt(&display(&values.value(row, from), from));
        error!(Conversion, "{value} does not fit {to}. Change the column's type, or round the value in a query")
    };
    match from {
        DataType::Json => return convert_json(values, to, budget),
        DataType::Varchar if to.is_nested() => {
            let shape = holding_text(to);
            return cast_exactly(&take_apart(values, &shape, caster)?, &shape, to, budget);
        }
        DataType::Varchar if to.is_numeric() || matches!(to, DataType::Date | DataType::Timestamp) => {
            return Part::Plain(values.clone()).convert(to, Style::default()).map_err(unfit);
        }
        _ if from.is_nested() => {
            return Ok(cast_members(values, from, to, budget)?.with_validity(values.validity().cloned()));
        }
        _ => {}
    }
    let converted = caster.cast(values, from, to)?;
    if from.is_text() || to.is_float() || (from.is_integer() && to.is_numeric()) || !can_cast(to, from) {
        return Ok(converted);
    }
    let restored = Caster { or_null: true, ..caster }.cast(&converted, to, from)?;
    let equal = compare(values, Comparison::Equal, &restored);
    let mask = equal.mask();
    let is_changed = |&row: &usize| (mask[row] == 0 || !equal.is_valid(row)) && values.is_valid(row);
    (0..values.len()).find(is_changed).map_or(Ok(converted), |row| Err(unfit(row)))
}

/// The same lists and structs, with text for each value in them.
fn holding_text(data_type: &DataType) -> DataType {
    let field = |Field { name, data_type }: &Field| Field { name: name.clone(), data_type: holding_text(data_type) };
    match data_type {
        DataType::List(item) => DataType::list_of(holding_text(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        DataType::Json => DataType::Json,
        _ => DataType::Varchar,
    }
}

/// Text that is JSON is read as JSON. By SQL's rules for a backslash, its `\n` would become `n`.
fn take_apart(texts: &Vector, shape: &DataType, caster: Caster) -> Result<Vector> {
    let rows = texts.len();
    let is_json = Vec::from_iter(texts.texts().iter().map(|text| validate(text).is_ok()));
    let read = |from: DataType| {
        let validity = (0..rows).map(|row| u8::from(texts.is_valid(row) && is_json[row] == (from == DataType::Json)));
        caster.cast(&texts.clone().with_validity(Some(validity.collect())), &from, shape)
    };
    let picks = Vec::from_iter((0..rows).map(|row| if is_json[row] { row } else { rows + row } as u32));
    Ok(Vector::concat(&[read(DataType::Json)?, read(DataType::Varchar)?]).gather(&Selection::new(picks)))
}

/// From lists to lists, or from structs to structs.
fn cast_members(values: &Vector, from: &DataType, to: &DataType, budget: &Budget) -> Result<Vector> {
    if let (Some(from), Some(to)) = (from.item(), to.item()) {
        let parts = unpack_list(values, from, budget)?;
        return pack_list(&parts.offsets, &cast_exactly(&parts.items, from, to, budget)?, to, budget);
    }
    let sources = Vec::from_iter((0..to.fields().len()).map(|at| source_field(from.fields(), to.fields(), at)));
    let mut fields = Vec::from_iter(to.children().map(|data_type| Vector::nulls(data_type, values.len())));
    for (position, Field { name, data_type }) in from.fields().iter().enumerate() {
        let given = unpack_field(values, position, data_type, budget)?;
        match sources.iter().position(|source| *source == Some(position)) {
            Some(at) => fields[at] = cast_exactly(&given, data_type, &to.fields()[at].data_type, budget)?,
            None if given.is_all_null() => {}
            None => bail!(Conversion, "the value has the field \"{name}\", but {to} has no such field"),
        }
    }
    pack_struct(&fields, &mut to.children(), values.len(), budget)
}
