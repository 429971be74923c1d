//! Functions of any type.

use basalt_types::{Data, DataType, Ints, Result, Selection, Vector, bail, vector::Concat};

use super::function::scalar;
use super::overloads::{takes, uniform};
use super::{Argument, Call, ScalarFunction, Signature, Volatility};
use crate::coercion::common_type_of;
use crate::expr::Comparison;
use crate::kernels::compare::compare;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("greatest(value, …)", common, |call| extreme(call, Comparison::Greater))
        .sees_nulls()
        .about("The greatest that is not NULL.", "greatest(1, NULL, 3)"),
    scalar("least(value, …)", common, |call| extreme(call, Comparison::Less))
        .sees_nulls()
        .about("The least that is not NULL.", "least('b', 'a')"),
    scalar("error(message)", takes!(Varchar => Null), raise)
        .fallible()
        .changes_per(Volatility::Row)
        .about("Fails the statement with this message.", "CASE WHEN 2 > 1 THEN 'fine' ELSE error('broken') END"),
];

fn common(given: &[Argument]) -> Option<Signature> {
    common_type_of(given).filter(|_| !given.is_empty()).map(|common| uniform(common, given.len()))
}

fn extreme(call: &Call, wins: Comparison) -> Result<Vector> {
    call.arguments[1..].iter().try_fold(call.arguments[0].clone(), |best, next| {
        if let (Data::Ints(left), Data::Ints(right), None, None) =
            (best.data(), next.data(), best.validity(), next.validity())
        {
            let (left, right) = (left.values(), right.values());
            let pick = |(&left, &right): (&i64, &i64)| {
                if wins == Comparison::Greater { left.max(right) } else { left.min(right) }
            };
            return Ok(Ints::from_values(&Vec::from_iter(left.iter().zip(right.iter()).map(pick))).into());
        }
        let beats = compare(next, wins, &best).mask();
        let replaces = |row: usize| next.is_valid(row) && (beats[row] != 0 || !best.is_valid(row));
        let rows = Vec::from_iter((0..call.rows).map(|row| (row + if replaces(row) { call.rows } else { 0 }) as u32));
        let both = [best, next.clone()];
        let _room = call.statement.budget.reserve_buffer("comparing values", Concat::bytes_needed(&both))?;
        Ok(Vector::concat(&both).gather(&Selection::new(rows)))
    })
}

fn raise(call: &Call) -> Result<Vector> {
    match call.rows {
        0 => Ok(Vector::nulls(&DataType::Null, 0)),
        _ => bail!(InvalidArgument, "{}", call.row(0).text(0)),
    }
}
