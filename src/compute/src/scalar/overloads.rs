//! Picks among a function's signatures.

use basalt_types::{DataType, Value};

use super::{Argument, Signature};

pub(super) type Resolve = fn(&[Argument]) -> Option<Signature>;

/// A `resolve` function for fixed signatures, as in `takes!(Varchar => BigInt; Blob => BigInt)`.
macro_rules! takes {
    ($($($argument:ident),* => $result:ident);+) => {
        |given| {
            let overloads: &[&[_]] = &[$(&[$(basalt_types::DataType::$argument,)* basalt_types::DataType::$result]),+];
            $crate::scalar::overloads::closest(given, overloads)
        }
    };
}
pub(super) use takes;

/// The first of the overloads that need the fewest casts. Each lists its arguments' types and then its result's.
pub(super) fn closest(given: &[Argument], overloads: &[&[DataType]]) -> Option<Signature> {
    let pairs = |overload| given.iter().zip::<&[DataType]>(overload);
    let best = overloads
        .iter()
        .filter(|overload| overload.len() == given.len() + 1)
        .filter(|overload| pairs(overload).all(|(argument, wanted)| converts(argument, wanted)))
        .min_by_key(|overload| {
            pairs(overload).map(|(argument, wanted)| cost(&argument.data_type, wanted)).sum::<u32>()
        })?;
    let (result, arguments) = best.split_last()?;
    Some(Signature { arguments: arguments.to_vec(), result: result.clone() })
}

/// Dropping a zone or nanoseconds is the last resort.
fn cost(given: &DataType, wanted: &DataType) -> u32 {
    u32::from(given != wanted)
        + u32::from(given != wanted && matches!(given, DataType::TimestampTz | DataType::TimestampNs))
}

/// Whether the argument is cast to `wanted` without being asked to.
pub(super) fn converts(argument: &Argument, wanted: &DataType) -> bool {
    match (&argument.data_type, wanted) {
        (DataType::Null, _) | (DataType::Json, DataType::Varchar) | (DataType::Varchar, DataType::Json) => true,
        (given, DataType::Timestamp | DataType::TimestampTz) if given.is_timestamp() || *given == DataType::Date => {
            true
        }
        (DataType::List(given), DataType::List(wanted)) => {
            converts(&Argument { data_type: DataType::clone(given), literal: None }, wanted)
        }
        (given, DataType::BigInt) if given.is_integer() => true,
        (given, DataType::Double) if given.is_numeric() => true,
        (given, _) => given == wanted || matches!(argument.literal, Some(Value::Text(_))),
    }
}

/// `count` arguments and a result, all of one type.
pub(super) fn uniform(data_type: DataType, count: usize) -> Signature {
    Signature { arguments: vec![data_type.clone(); count], result: data_type }
}
