//! The aggregate functions that SQL can name.

use basalt_types::{Data, DataType, MAX_DECIMAL_PRECISION, Result, Vector, power_of_ten};

use super::{Reduction, sum};
use crate::scalar::Signature;

/// All but `count(*)` ignore rows whose argument is NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// With no argument, `count(*)`.
    Count,
    Sum,
    Avg,
    Min,
    Max,
    AnyValue,
    BoolAnd,
    BoolOr,
}

impl AggregateFunction {
    /// Each function's names, the canonical one first.
    pub const NAMES: &[(&str, Self)] = &[
        ("count", Self::Count),
        ("sum", Self::Sum),
        ("avg", Self::Avg),
        ("mean", Self::Avg),
        ("min", Self::Min),
        ("max", Self::Max),
        ("any_value", Self::AnyValue),
        ("bool_and", Self::BoolAnd),
        ("bool_or", Self::BoolOr),
    ];

    pub fn find(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, function)| *function)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }

    /// The signature for these argument types, or `None` if the function does not take them.
    pub fn resolve(self, arguments: &[DataType]) -> Option<Signature> {
        let argument = match arguments {
            [] if self == Self::Count => return Some(Signature { arguments: Vec::new(), result: DataType::BigInt }),
            [argument] => argument.clone(),
            _ => return None,
        };
        let (argument, result) = match (self, argument) {
            (Self::Count, argument) => (argument, DataType::BigInt),
            (Self::Min | Self::Max | Self::AnyValue, argument) => (argument.clone(), argument),
            (Self::BoolAnd | Self::BoolOr, DataType::Boolean | DataType::Null) => {
                (DataType::Boolean, DataType::Boolean)
            }
            (Self::Sum | Self::Avg, argument) if argument.is_float() => (DataType::Double, DataType::Double),
            (Self::Sum, argument @ DataType::Decimal { scale, .. }) => {
                (argument, DataType::Decimal { precision: MAX_DECIMAL_PRECISION, scale })
            }
            (Self::Sum | Self::Avg, argument)
                if argument.is_exact() || matches!(argument, DataType::Boolean | DataType::Null) =>
            {
                (argument, if self == Self::Sum { DataType::HugeInt } else { DataType::Double })
            }
            _ => return None,
        };
        Some(Signature { arguments: vec![argument], result })
    }

    /// What must be kept of the argument's values.
    pub fn reductions(self) -> &'static [Reduction] {
        match self {
            Self::Count => &[Reduction::Count],
            Self::Sum => &[Reduction::Sum],
            Self::Avg => &[Reduction::Sum, Reduction::Count],
            Self::Min | Self::BoolAnd => &[Reduction::Min],
            Self::Max | Self::BoolOr => &[Reduction::Max],
            Self::AnyValue => &[Reduction::First],
        }
    }

    /// The results, from the states of the [reductions](Self::reductions).
    pub fn finish(self, states: &[Vector], signature: &Signature) -> Result<Vector> {
        match self {
            Self::Sum => sum::check_fit(&states[0], &signature.result).map(|()| states[0].clone()),
            Self::Avg => Ok(mean(&states[0], &states[1], signature.arguments[0].scale())),
            _ => Ok(states[0].clone()),
        }
    }
}

fn mean(sums: &Vector, counts: &Vector, scale: u8) -> Vector {
    let mut means: Vec<f64> = match sums.data() {
        Data::Floats(sums) => sums.to_vec(),
        Data::Ints(sums) => sums.values().iter().map(|&sum| sum as f64).collect(),
        _ => sums.wides().iter().map(|&sum| sum as f64).collect(),
    };
    let unit = power_of_ten(scale) as f64;
    means.iter_mut().zip(counts.ints().values().iter()).for_each(|(mean, &count)| *mean /= count as f64 * unit);
    Vector::from(means).with_validity(sums.validity().cloned())
}
