use basalt_compute::aggregate::{GroupShape, GroupTable, Primitive, Reduction};
use basalt_types::{Batch, Budget, DataType, Ints, Value};
use proptest::prelude::*;

use crate::columns::{Column, config, order, table};

fn reduce(reduction: Reduction, values: Vec<&Value>) -> Value {
    let picked = match reduction {
        Reduction::Count => return Value::from(values.len() as i64),
        Reduction::Sum => return values.iter().filter_map(|value| value.stored_integer()).reduce(|a, b| a + b).into(),
        Reduction::Min => values.into_iter().min_by(|left, right| order(left, right)),
        Reduction::Max => values.into_iter().max_by(|left, right| order(left, right)),
        _ => values.into_iter().next(),
    };
    picked.cloned().unwrap_or(Value::Null)
}

/// The rows of each group, in the order of their first rows.
fn plain_groups(keys: &[Column], rows: usize) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for row in 0..rows {
        let same =
            |group: &&mut Vec<usize>| keys.iter().all(|key| order(&key.values[group[0]], &key.values[row]).is_eq());
        match groups.iter_mut().find(same) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_table_has_the_groups_and_states_of_a_plain_loop(columns in table(4), batch_rows in 1..60usize) {
        let (argument, keys) = columns.split_last().unwrap();
        let mut reductions = vec![Reduction::Count, Reduction::Min, Reduction::Max, Reduction::First];
        reductions.extend(argument.data_type.is_exact().then_some(Reduction::Sum));
        let primitive = |&reduction| Primitive::new(reduction, Some((keys.len(), argument.data_type.clone())));
        let shape = GroupShape {
            keys: keys.iter().map(|key| key.data_type.clone()).enumerate().collect(),
            primitives: reductions.iter().map(primitive).collect(),
        };
        let (mut table, rows) = (GroupTable::new(&shape, &Budget::unlimited()), argument.values.len());
        for start in (0..rows).step_by(batch_rows) {
            let range = start..rows.min(start + batch_rows);
            table.add(&Batch::new(columns.iter().map(|column| column.part(range.clone())), range.len())).unwrap();
        }
        let (output, _) = table.finish().unwrap();

        let groups = plain_groups(keys, rows);
        prop_assert_eq!(output.len(), groups.len());
        for (group, rows) in groups.iter().enumerate() {
            for (index, key) in keys.iter().enumerate() {
                prop_assert!(order(&output.column(index).value(group, &key.data_type), &key.values[rows[0]]).is_eq());
            }
            for (index, primitive) in shape.primitives.iter().enumerate() {
                let values = rows.iter().map(|&row| &argument.values[row]).filter(|value| !value.is_null());
                let state = output.column(keys.len() + index).value(group, &primitive.state_type());
                prop_assert!(order(&state, &reduce(primitive.reduction, values.collect())).is_eq(), "{:?}", primitive);
            }
        }
    }
}

#[test]
fn a_sum_stays_exact_when_it_outgrows_64_bits() {
    let sum = Primitive::new(Reduction::Sum, Some((0, DataType::BigInt)));
    let mut table = GroupTable::new(&GroupShape { keys: Vec::new(), primitives: vec![sum] }, &Budget::unlimited());
    let value = i64::MAX / 150;
    for _ in 0..50 {
        table.add(&Batch::new([Ints::repeat(value, 100).into()], 100)).unwrap();
    }
    let total = table.finish().unwrap().0.column(0).value(0, &DataType::HugeInt);
    assert_eq!(total, Value::Integer(5000 * i128::from(value)));
}
