//! Casts among dates, times and timestamps. Each goes by way of TIMESTAMP, the time on the session's clock.

use basalt_types::{DataType, Ints, Vector};

use super::{Rejects, Rounding, divide, numeric};
use crate::calendar::MICROS_PER_DAY;
use crate::scalar::floor_divide;
use crate::zone::Zone;

pub(super) fn convert(vector: &Vector, from: &DataType, to: &DataType, zone: &Zone, rejects: &mut Rejects) -> Vector {
    let one_by_one = |times: &Vector, shift: &dyn Fn(i64) -> Option<i64>, rejects: &mut Rejects| {
        Ints::from_values(&rejects.collect(times.ints().values().iter().map(|&time| shift(time))))
    };
    let local = match from {
        DataType::Date => numeric::multiply(vector, MICROS_PER_DAY.into(), &DataType::Timestamp, rejects),
        DataType::TimestampNs => divide(vector, 1000, Rounding::Nearest),
        DataType::TimestampTz => zone
            .local_times(vector.ints())
            .unwrap_or_else(|| one_by_one(vector, &|at| zone.local_time(at), rejects))
            .into(),
        _ => vector.clone(),
    };
    match to {
        DataType::Date => floor_divide(local.ints(), MICROS_PER_DAY).into(),
        DataType::Time => one_by_one(&local, &|at| Some(at.rem_euclid(MICROS_PER_DAY)), rejects).into(),
        DataType::TimestampNs => numeric::multiply(&local, 1000, to, rejects),
        DataType::TimestampTz => {
            zone.instants(local.ints()).unwrap_or_else(|| one_by_one(&local, &|at| zone.instant(at), rejects)).into()
        }
        _ => local,
    }
}
