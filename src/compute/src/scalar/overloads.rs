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
        .min_by_key(|overload| pairs(overload).filter(|(argument, wanted)| argument.data_type != **wanted).count())?;
    let (result, arguments) = best.split_last()?;
    Some(Signature { arguments: arguments.to_vec(), result: result.clone() })
}

/// Whether the argument is cast to `wanted` without being asked to.
pub(super) fn converts(argument: &Argument, wanted: &DataType) -> bool {
    match (&argument.data_type, wanted) {
        (DataType::Null, _) | (DataType::Date, DataType::Timestamp) => true,
        (given, DataType::BigInt) if given.is_integer() => true,
        (given, DataType::Double) if given.is_numeric() => true,
        (given, _) => given == wanted || matches!(argument.literal, Some(Value::Text(_))),
    }
}

/// `count` arguments and a result, all of one type.
pub(super) fn uniform(data_type: DataType, count: usize) -> Signature {
    Signature { arguments: vec![data_type.clone(); count], result: data_type }
}
