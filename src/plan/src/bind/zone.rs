//! Where the session's time zone meets the binder.

use basalt_compute::expr::{Expr, Operator};
use basalt_types::{DataType, Field, Result};

use super::Binder;

/// Whether the result of a cast or function can depend on the session's time zone.
pub fn has_instants(data_type: &DataType) -> bool {
    data_type.contains(&DataType::TimestampTz)
}

/// A timestamp parameter is in UTC whatever the session's zone, as a JavaScript `Date` is. So where it is to become a
/// TIMESTAMPTZ it already is one: both are stored alike.
pub fn parameter_in_utc(mut expr: Expr, to: &DataType) -> Expr {
    if matches!(expr.operator, Operator::Parameter(_)) && has_instants(to) {
        expr.data_type = with_instants_of(&expr.data_type, to);
    }
    expr
}

fn with_instants_of(given: &DataType, wanted: &DataType) -> DataType {
    match (given, wanted) {
        (DataType::Timestamp, DataType::TimestampTz) => DataType::TimestampTz,
        (DataType::List(given), DataType::List(wanted)) => DataType::list_of(with_instants_of(given, wanted)),
        (DataType::Struct(given), DataType::Struct(wanted)) => {
            let field = |(position, field): (usize, &Field)| {
                let same = basalt_compute::coercion::find_field(wanted, &field.name).unwrap_or(position);
                let data_type = wanted.get(same).map(|wanted| with_instants_of(&field.data_type, &wanted.data_type));
                Field { name: field.name.clone(), data_type: data_type.unwrap_or_else(|| field.data_type.clone()) }
            };
            DataType::Struct(given.iter().enumerate().map(field).collect())
        }
        _ => given.clone(),
    }
}

impl Binder<'_> {
    /// In UTC, `column > now()` may cast the constant instead of the column, so that the scan can use its bounds.
    pub(super) fn for_comparing_with(&self, side: Expr, other: &Expr) -> Result<Expr> {
        let is_local = matches!(other.data_type, DataType::Date | DataType::Timestamp);
        let moves = is_local && side.data_type == DataType::TimestampTz && side.columns().next().is_none();
        if moves && self.settings.time_zone.is_utc() { self.cast(side, &DataType::Timestamp) } else { Ok(side) }
    }
}
