//! The change record of random writes, on both kinds of table, names exactly the rows that differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_storage::{Catalog, ChangeRecord, ChangedRows, ColumnDefinition, Schema, Store};
use basalt_types::task::{NoHelpers, SystemClock, run_to_end, work};
use basalt_types::{Batch, Budget, DataType, TaskContext, Tuning, Value, Vector};
use proptest::collection::vec;
use proptest::prelude::*;

/// Each id's one value.
type Rows = BTreeMap<u64, Value>;

fn write(catalog: &mut Catalog, rows: &mut Rows, (kind, first, number): (u8, u64, u8), context: &TaskContext) {
    let table = catalog.table_mut(basalt_storage::TableId(0)).unwrap();
    let value = Value::from((number > 0).then(|| format!("w{number}")));
    let batch = |len| Batch::new([Vector::repeat(&value, &DataType::Varchar, len)], len);
    let (ids, mut duplicates) = (Vec::from_iter(rows.range(first..first + 5).map(|(id, _)| *id)), Vec::new());
    let written = run_to_end(work(async {
        match kind {
            0 => table.delete(&ids, context).await.map(|()| Vec::new()),
            1 => table.update(&ids, (&[0], &batch(ids.len())), &mut duplicates, context).await.map(|()| ids.clone()),
            _ => table.insert(&batch(first as usize % 9 + 1), &mut duplicates, context).await,
        }
    }));
    rows.retain(|id, _| kind > 0 || !ids.contains(id));
    rows.extend(written.unwrap().into_iter().map(|id| (id, value.clone())));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn it_turns_the_old_rows_into_the_new(is_rows: bool, commits in vec(vec((0..4u8, 0..50u64, 0..8u8), 1..5), 1..25)) {
        let (clock, pool, budget) = (Arc::new(SystemClock), Arc::new(NoHelpers), Budget::unlimited());
        let context = TaskContext { clock, pool, budget, tuning: Tuning::tiny(), progress: Arc::default() };
        let (mut catalog, mut rows) = (Catalog::default(), Rows::new());
        let schema = Schema { store: if is_rows { Store::Row } else { Store::Column }, ..Schema::default() };
        catalog.create_table_with("t", vec![ColumnDefinition::new("word", DataType::Varchar)], schema)?;
        for writes in commits {
            let (before, mut replica) = (catalog.clone(), rows.clone());
            writes.into_iter().for_each(|one| write(&mut catalog, &mut rows, one, &context));
            for change in (ChangeRecord { before: &before, after: &catalog }).tables() {
                let [old, new] = [change.before, change.after].map(|table| {
                    let budget = &context.budget;
                    move |id| table.unwrap().fetch(&[id], &[0], budget).unwrap().column(0).value(0, &DataType::Varchar)
                });
                for ChangedRows { inserted, updated, deleted, columns } in change.rows(4).unwrap() {
                    assert_eq!(columns.is_empty(), updated.is_empty());
                    assert!(updated.iter().all(|&id| old(id) != new(id) && replica.insert(id, new(id)) == Some(old(id))));
                    assert!(deleted.iter().all(|&id| replica.remove(&id) == Some(old(id))));
                    assert!(inserted.iter().all(|&id| replica.insert(id, new(id)).is_none()));
                }
            }
            assert_eq!(replica, rows);
        }
    }
}
