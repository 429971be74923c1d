//! The evaluator and the filter, against an interpreter that takes one row at a time.

use std::sync::Arc;

use basalt_compute::cast::cast_value;
use basalt_compute::expr::{ColumnId, Comparison, Evaluator, Expr, Filter, Operator};
use basalt_compute::scalar::{self, Call, Signature, StatementContext};
use basalt_types::DataType::{self, BigInt, Boolean, Varchar};
use basalt_types::{Batch, Budget, Result, Selection, Value};
use fastrand::Rng;

use crate::arbitrary::{self, for_seeds, length, pick, read, single};
use crate::kernels::{COMPARISONS, compare_values};

const TABLE_ROWS: usize = 150;

struct Table {
    types: Vec<DataType>,
    columns: Vec<Vec<Value>>,
    batch: Batch,
}

impl Table {
    fn new(rng: &mut Rng) -> Self {
        let other = arbitrary::data_type(rng);
        let types = vec![BigInt, BigInt, Varchar, Boolean, other.clone(), other];
        let mut columns = Vec::from_iter(types.iter().map(|data_type| arbitrary::values(rng, data_type, TABLE_ROWS)));
        // Few small numbers, so that tables of answers are built and some divisors are zero.
        columns[0].iter_mut().filter(|value| !value.is_null()).for_each(|value| *value = rng.i64(-2..6).into());
        let vectors = columns.iter().zip(&types).map(|(values, data_type)| arbitrary::vector(rng, values, data_type));
        Self { batch: Batch::new(vectors, TABLE_ROWS), types, columns }
    }

    fn ids(&self) -> Vec<ColumnId> {
        (0..self.types.len() as u32).map(ColumnId).collect()
    }

    /// Some rows, and a batch of them.
    fn sample(&self, rng: &mut Rng) -> (Vec<u32>, Batch) {
        let len = length(rng);
        if rng.bool() {
            let start = rng.usize(..=TABLE_ROWS - len);
            return (Vec::from_iter(start as u32..(start + len) as u32), self.batch.slice(start..start + len));
        }
        let rows = Vec::from_iter((0..len).map(|_| rng.u32(..TABLE_ROWS as u32)));
        (rows.clone(), self.batch.select(&Selection::new(rows)))
    }

    fn leaf(&self, rng: &mut Rng, data_type: &DataType) -> Expr {
        let column =
            pick(rng, &Vec::from_iter((0..self.types.len()).filter(|&column| self.types[column] == *data_type)));
        match rng.u8(..3) {
            0 => Expr::literal(pick(rng, &self.columns[column]), data_type.clone()),
            _ => Expr::column(ColumnId(column as u32), data_type.clone()),
        }
    }

    fn expr(&self, rng: &mut Rng, data_type: &DataType, depth: u32) -> Expr {
        if depth == 0 || rng.u8(..6) == 0 {
            return self.leaf(rng, data_type);
        }
        let (own, any) = (|| data_type.clone(), pick(rng, &self.types));
        let call = |name| Operator::Call(scalar::find(name).unwrap());
        let (operator, types) = match (data_type, rng.u8(..10)) {
            (_, 0) => (
                Operator::Case,
                [[Boolean, own()].as_slice(), &[Boolean, own()][..2 * rng.usize(..2)], &[own()]].concat(),
            ),
            (_, 1) => (Operator::Coalesce, vec![own(); rng.usize(1..4)]),
            (Boolean, 2 | 3) => (pick(rng, &[Operator::And, Operator::Or]), vec![Boolean; rng.usize(2..4)]),
            (Boolean, 4) => pick(rng, &[(Operator::Not, vec![Boolean]), (Operator::IsNull, vec![any])]),
            (Boolean, 5) => (Operator::In, vec![any; rng.usize(2..6)]),
            (Boolean, 6) => (call("contains"), vec![Varchar; 2]),
            (Boolean, _) => (Operator::Compare(pick(rng, &COMPARISONS)), vec![any; 2]),
            (BigInt, 2) => {
                pick(rng, &[(call("length"), vec![Varchar]), (Operator::Cast { or_null: false }, vec![Varchar])])
            }
            (BigInt, _) => (call(pick(rng, &["+", "-", "*", "//", "%", "greatest"])), vec![BigInt; 2]),
            (Varchar, 2..5) => (Operator::Cast { or_null: false }, vec![any]),
            (Varchar, _) => pick(
                rng,
                &[
                    (call("left"), vec![Varchar, BigInt]),
                    (call("concat"), vec![Varchar; 2]),
                    (call("upper"), vec![Varchar]),
                ],
            ),
            _ => return self.leaf(rng, data_type),
        };
        Expr::new(operator, types.iter().map(|argument| self.expr(rng, argument, depth - 1)).collect(), own())
    }

    fn interpret(&self, expr: &Expr, row: usize) -> Result<Value> {
        let argument = |position: usize| self.interpret(&expr.arguments[position], row);
        let mut each = (0..expr.arguments.len()).map(argument);
        Ok(match &expr.operator {
            Operator::Column(id) => self.columns[id.0 as usize][row].clone(),
            Operator::Literal(value) => value.clone(),
            Operator::Compare(comparison) => compare_values(&argument(0)?, *comparison, &argument(1)?),
            Operator::And | Operator::Or => connect(&mut each, expr.operator == Operator::Or)?,
            Operator::Not => compare_values(&argument(0)?, Comparison::Equal, &false.into()),
            Operator::IsNull => argument(0)?.is_null().into(),
            Operator::In => {
                let all = each.collect::<Result<Vec<_>>>()?;
                connect(&mut all[1..].iter().map(|item| Ok(compare_values(&all[0], Comparison::Equal, item))), true)?
            }
            Operator::Case => {
                let mut next = 0;
                while next + 1 < expr.arguments.len() && argument(next)? != true.into() {
                    next += 2;
                }
                argument((next + 1).min(expr.arguments.len() - 1))?
            }
            Operator::Coalesce => each.find(|value| *value != Ok(Value::Null)).unwrap_or(Ok(Value::Null))?,
            Operator::Cast { .. } => cast_value(&argument(0)?, &expr.arguments[0].data_type, &expr.data_type)?,
            Operator::Call(function) => {
                let values = each.collect::<Result<Vec<_>>>()?;
                if function.strict && values.contains(&Value::Null) {
                    return Ok(Value::Null);
                }
                let types = Vec::from_iter(expr.arguments.iter().map(|argument| argument.data_type.clone()));
                let arguments =
                    Vec::from_iter(values.iter().zip(&types).map(|(value, data_type)| single(value, data_type)));
                let signature = Signature { arguments: types, result: expr.data_type.clone() };
                let call = Call { arguments: &arguments, signature: &signature, rows: 1, statement: &statement() };
                (function.kernel)(&call)?.value(0, &expr.data_type)
            }
            other => unreachable!("{other:?} is not generated"),
        })
    }
}

/// AND or OR, from left to right until an operand is `decisive`.
fn connect(operands: &mut dyn Iterator<Item = Result<Value>>, decisive: bool) -> Result<Value> {
    let mut outcome = Value::Boolean(!decisive);
    for operand in operands {
        match operand? {
            Value::Null => outcome = Value::Null,
            value if value == decisive.into() => return Ok(value),
            _ => {}
        }
    }
    Ok(outcome)
}

fn statement() -> Arc<StatementContext> {
    Arc::new(StatementContext::for_constants(Budget::unlimited()))
}

#[test]
fn the_evaluator_fails_only_where_a_row_does_and_agrees_elsewhere() {
    for_seeds(500, |rng| {
        let table = Table::new(rng);
        let (data_type, depth) = (pick(rng, &table.types), rng.u32(1..4));
        let expr = table.expr(rng, &data_type, depth);
        let expected = Vec::from_iter((0..TABLE_ROWS).map(|row| table.interpret(&expr, row)));
        let mut evaluator = Evaluator::new([&expr], &table.ids(), statement());
        for _ in 0..6 {
            let (rows, batch) = table.sample(rng);
            let mut expected = rows.iter().map(|&row| &expected[row as usize]);
            let Ok(output) = evaluator.evaluate(&batch) else {
                assert!(expected.any(Result::is_err), "{expr:#?}");
                continue;
            };
            assert_eq!(output.column(0).len(), rows.len());
            for (actual, expected) in read(output.column(0), &data_type).iter().zip(expected.map(Result::as_ref)) {
                assert!(
                    expected.ok().is_none_or(|expected| read(&single(expected, &data_type), &data_type)[0] == *actual),
                    "{expr:#?}"
                );
            }
        }
    });
}

#[test]
fn the_filter_keeps_the_rows_that_pass_in_whatever_order_it_tests() {
    for_seeds(300, |rng| {
        let table = Table::new(rng);
        let predicates = Vec::from_iter((0..rng.usize(1..5)).map(|_| table.expr(rng, &Boolean, 2)));
        let passes = |row: u32| {
            let mut outcomes = predicates.iter().map(|predicate| table.interpret(predicate, row as usize));
            outcomes.find(|outcome| *outcome != Ok(true.into())).map_or(Ok(true), |outcome| outcome.map(|_| false))
        };
        let expected = Vec::from_iter((0..TABLE_ROWS as u32).map(passes));
        let mut filter = Filter::new(&predicates, &table.ids(), statement());
        for _ in 0..8 {
            let (rows, batch) = table.sample(rng);
            let Ok(kept) = rows.iter().map(|&row| expected[row as usize].clone()).collect::<Result<Vec<_>>>() else {
                continue;
            };
            let actual = filter.select(&batch).unwrap().unwrap_or(Selection::range(0..rows.len()));
            assert_eq!(
                *actual,
                Vec::from_iter((0..rows.len() as u32).filter(|&row| kept[row as usize])),
                "{predicates:#?}"
            );
        }
    });
}
