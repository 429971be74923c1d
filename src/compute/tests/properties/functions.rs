//! What holds for every function of the registry.

use std::sync::Arc;

use basalt_compute::calendar::Part;
use basalt_compute::expr::{ColumnId, Evaluator, Expr, Operator};
use basalt_compute::scalar::{self, Argument, ScalarFunction, Signature, StatementContext, Volatility};
use basalt_types::{Batch, Budget, DataType, ErrorCode, Result, Value, Vector};
use fastrand::Rng;

use crate::arbitrary::{self, for_seeds, pick, read, single};

/// Texts that mean something to some function.
const PHRASES: &[&str] = &[
    "%Y-%m-%d",
    "%c %D",
    "(a)|b*",
    r"\1\0",
    "g",
    "%5s|%+.1f",
    "{:^7}{}",
    "%d",
    "61",
    "YQ==",
    "%C3",
    "a%",
    "$.a[1]",
    "Europe/Oslo",
    "DESC",
];

fn resolve(rng: &mut Rng, function: &ScalarFunction) -> Signature {
    let mut attempts = std::iter::repeat_with(|| {
        let arguments = (0..rng.usize(..=6)).map(|_| {
            let data_type = if rng.u8(..3) == 0 { DataType::Null } else { arbitrary::any_type(rng) };
            Argument { data_type, literal: None }
        });
        (function.resolve)(&Vec::from_iter(arguments))
    });
    attempts.by_ref().take(100_000).flatten().next().unwrap_or_else(|| panic!("{function:?} takes nothing"))
}

fn argument_values(rng: &mut Rng, data_type: &DataType, len: usize) -> Vec<Value> {
    let mut values = arbitrary::values(rng, data_type, len);
    let phrases = if rng.bool() { PHRASES.to_vec() } else { Part::names().collect() };
    match (data_type, rng.u8(..3)) {
        (DataType::Varchar, 0) => values.fill(pick(rng, &phrases).into()),
        (DataType::Varchar, 1) if rng.bool() => values.fill_with(|| pick(rng, &phrases).into()),
        (DataType::BigInt, 0) => values.fill(rng.i64(-3..10).into()),
        _ => {}
    }
    values
}

fn run(
    function: &'static ScalarFunction,
    signature: &Signature,
    columns: Vec<Vector>,
    len: usize,
) -> Result<Vec<Value>> {
    let ids = Vec::from_iter((0..columns.len() as u32).map(ColumnId));
    let arguments = ids.iter().zip(&signature.arguments).map(|(id, data_type)| Expr::column(*id, data_type.clone()));
    let call = Expr::new(Operator::Call(function), arguments.collect(), signature.result.clone());
    let budget = Budget::new(100_000);
    let statement = Arc::new(StatementContext::for_constants(budget.clone()));
    let result = Evaluator::new([&call], &ids, statement).vectors(&Batch::new(columns, len));
    assert_eq!(budget.used(), 0);
    Ok(read(&result?[0], &signature.result))
}

#[test]
fn a_batch_gives_what_its_rows_give_alone() {
    for_seeds(25, |rng| {
        // The type of grok follows from the value of its pattern, which is therefore never a column.
        let takes_columns = |function: &&ScalarFunction| function.name != "grok";
        for function in scalar::all().filter(takes_columns).filter(|function| function.volatility != Volatility::Row) {
            let (signature, len) = (resolve(rng, function), pick(rng, &[0, 2, 3, 9]));
            let types = &signature.arguments;
            let values = Vec::from_iter(types.iter().map(|data_type| argument_values(rng, data_type, len)));
            let columns = values.iter().zip(types).map(|(values, data_type)| arbitrary::vector(rng, values, data_type));
            let together = run(function, &signature, columns.collect(), len).map_err(|error| error.code);
            if together == Err(ErrorCode::OutOfMemory) {
                continue;
            }
            let alone = (0..len).map(|row| {
                let columns = values.iter().zip(types).map(|(values, data_type)| single(&values[row], data_type));
                Ok(run(function, &signature, columns.collect(), 1)?.remove(0))
            });
            assert!(together.is_ok() || function.can_fail, "{function:?} {values:?}");
            assert_eq!(together.ok(), alone.collect::<Result<_>>().ok(), "{function:?} {types:?} {values:?}");
        }
    });
}

#[test]
fn no_name_is_declared_twice() {
    for function in scalar::all() {
        assert!(
            function.names().all(|name| scalar::find(name).is_some_and(|found| found.usage == function.usage)),
            "{function:?}"
        );
    }
}
