//! Converts typed values for a column of another type, as the CSV reader does text: without rounding or cutting any.

use basalt_compute::cast::Caster;
use basalt_compute::coercion::can_cast;
use basalt_compute::expr::Comparison;
use basalt_compute::kernels::compare::compare;
use basalt_compute::text::{display, excerpt};
use basalt_compute::zone::Zone;
use basalt_types::{Budget, DataType, Result, Vector, error};

use crate::infer::{Part, Style};

pub fn cast_exactly(values: &Vector, from: &DataType, to: &DataType, budget: &Budget) -> Result<Vector> {
    let unfit = |row: usize| {
        let value = excerpt(&display(&values.value(row, from), from));
        error!(Conversion, "{value} does not fit {to}. Change the column's type, or round the value in a query")
    };
    if *from == DataType::Varchar && (to.is_numeric() || matches!(to, DataType::Date | DataType::Timestamp)) {
        return Part::Plain(values.clone()).convert(to, Style::default()).map_err(unfit);
    }
    let caster = Caster { or_null: false, zone: &Zone::UTC, budget };
    let converted = caster.cast(values, from, to)?;
    let is_approximate = to.contains(&DataType::Float) || to.contains(&DataType::Double);
    if from == to || from.is_text() || to.is_text() || is_approximate || values.is_all_null() || !can_cast(to, from) {
        return Ok(converted);
    }
    let restored = Caster { or_null: true, ..caster }.cast(&converted, to, from)?;
    let equal = compare(values, Comparison::Equal, &restored);
    let mask = equal.mask();
    let is_changed = |&row: &usize| (mask[row] == 0 || !equal.is_valid(row)) && values.is_valid(row);
    (0..values.len()).find(is_changed).map_or(Ok(converted), |row| Err(unfit(row)))
}
