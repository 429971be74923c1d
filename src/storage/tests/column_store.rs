//! Random appends to a column store, checked against a list of values.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use basalt_storage::{Catalog, ColumnDefinition, Order, PackBuilder, Summary, Table};
use basalt_types::task::{NoHelpers, SystemClock, run_to_end, work};
use basalt_types::{Batch, Budget, Data, DataType, ErrorCode, Interval, Result, TaskContext, Tuning, Value, Vector};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn context(tuning: Tuning, budget: Budget) -> TaskContext {
    TaskContext { clock: Arc::new(SystemClock), pool: Arc::new(NoHelpers), budget, tuning, progress: Arc::default() }
}

fn empty_table(data_type: &DataType) -> Table {
    let columns = vec![ColumnDefinition::new("v", data_type.clone())];
    Table::clone(&Catalog::default().create_table("t", columns).unwrap())
}

fn append(table: &Table, values: &[Value], context: &TaskContext) -> Result<Table> {
    run_to_end(work(async {
        let mut builder = PackBuilder::new(table.columns.clone(), context);
        for batch in values.chunks(context.tuning.batch_rows) {
            builder.push(&Batch::new([Vector::from_values(batch, &table.columns[0].data_type)], batch.len())).await?;
        }
        table.append(builder.finish().await?, context).await
    }))
}

fn pack_values(table: &Table, pack: usize) -> Vec<Value> {
    let vector = table.packs().unwrap().read(pack, 0).unwrap();
    (0..vector.len()).map(|row| vector.value(row, &table.columns[0].data_type)).collect()
}

/// A type, and the values of several appends.
fn appends() -> impl Strategy<Value = (DataType, Vec<Vec<Value>>)> {
    fn of(
        data_type: DataType,
        value: impl Strategy<Value = Value> + 'static,
    ) -> BoxedStrategy<(DataType, Vec<Vec<Value>>)> {
        (Just(data_type), vec(vec(prop_oneof![12 => value, 1 => Just(Value::Null)], 0..25), 1..8)).boxed()
    }
    let integer = |value: i64| Value::Integer(value.into());
    let interval = |(months, days)| Value::Interval(Interval { months, days, micros: 0 });
    prop_oneof![
        of(
            DataType::BigInt,
            prop_oneof![20 => -3..300i64, 2 => -70_000..70_000i64, 1 => any::<i64>()].prop_map(integer)
        ),
        of(DataType::HugeInt, prop_oneof![9 => 0..9i128, 1 => any::<i128>()].prop_map(Value::Integer)),
        of(DataType::Double, prop_oneof![9 => any::<f64>(), 1 => Just(f64::NAN)].prop_map(Value::Double)),
        of(DataType::Interval, (-2..2, -40..40).prop_map(interval)),
        of(DataType::Varchar, "[ab]?".prop_map(Value::from)),
        of(DataType::Varchar, "[a-c]{0,3}|[\u{7f}é\u{10ffff}]{20,70}".prop_map(Value::from)),
    ]
}

fn is_within(value: &Value, min: &Value, max: &Value) -> bool {
    value.is_null() || [min.compare(value), value.compare(max)].iter().all(|order| order.is_some_and(Ordering::is_le))
}

fn ascends(values: &[Value], allowed: fn(Ordering) -> bool) -> bool {
    !values.iter().any(Value::is_null) && values.windows(2).all(|pair| pair[0].compare(&pair[1]).is_some_and(allowed))
}

fn nulls(values: &[Value]) -> u64 {
    values.iter().filter(|value| value.is_null()).count() as u64
}

fn check_pack(table: &Table, pack: usize) {
    let values = pack_values(table, pack);
    let Summary { min, max, null_count, order } = table.packs().unwrap().pack(pack).summary(0);
    assert!(values.iter().all(|value| is_within(value, min, max)));
    assert_eq!(*null_count, nulls(&values));
    assert_eq!(*order >= Order::Ascending, ascends(&values, Ordering::is_le));
    assert_eq!(*order == Order::StrictlyAscending, ascends(&values, Ordering::is_lt));
    if let Data::Ints(ints) = table.packs().unwrap().read(pack, 0).unwrap().data() {
        let tight = ints.tighten();
        assert_eq!((ints.min(), ints.max(), ints.bytes()), (tight.min(), tight.max(), tight.bytes()));
    }
}

fn check_table(table: &Table, wanted: &[Value]) {
    let store = table.packs().unwrap();
    assert_eq!(Vec::from_iter((0..store.pack_count()).flat_map(|pack| pack_values(table, pack))), wanted);
    assert!(store.packs().flat_map(|pack| pack.ids(0..pack.len()).values().to_vec()).eq(0..wanted.len() as i64));
    (0..store.pack_count()).for_each(|pack| check_pack(table, pack));

    let (statistics, distinct) = (store.statistics(0), HashSet::<_>::from_iter(wanted));
    assert!(wanted.iter().all(|value| is_within(value, &statistics.min, &statistics.max)));
    assert_eq!(statistics.null_count, nulls(wanted));
    assert!(!statistics.sorted || ascends(wanted, Ordering::is_le));
    assert!(!statistics.known_unique || (distinct.len() == wanted.len() && nulls(wanted) == 0));
    if let Some(dictionary) = store.dictionary(0) {
        let entries = HashSet::<_>::from_iter((0..dictionary.len()).map(|code| dictionary.get(code)));
        assert_eq!(entries.len(), dictionary.len());
        assert!(entries.is_subset(&distinct.iter().filter_map(|value| value.as_bytes()).collect()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_version_keeps_its_rows_and_true_facts_about_them(
        (data_type, mut appends) in appends(),
        (pack_rows, dictionary_entries) in (1..30usize, 1..30usize),
        is_sorted in any::<bool>(),
    ) {
        let context = context(Tuning { pack_rows, dictionary_entries, ..Tuning::tiny() }, Budget::unlimited());
        let mut versions = vec![(empty_table(&data_type), Vec::new())];
        for values in &mut appends {
            if is_sorted {
                values.retain(|value| !value.is_null());
                values.sort_by(|left, right| left.compare(right).unwrap());
            }
            let (table, earlier) = &versions[versions.len() - 1];
            versions.push((append(table, values, &context).unwrap(), [&earlier[..], values].concat()));
        }
        versions.iter().for_each(|(table, wanted)| check_table(table, wanted));
        let (latest, _) = versions.pop().unwrap();
        drop(versions);
        prop_assert_eq!(context.budget.used(), latest.packs().unwrap().bytes());
        drop(latest);
        prop_assert_eq!(context.budget.used(), 0);
    }

    #[test]
    fn an_append_that_runs_out_of_memory_changes_nothing((data_type, appends) in appends(), limit in 0..12_000u64) {
        let context = context(Tuning::tiny(), Budget::new(limit));
        let (mut table, mut wanted) = (empty_table(&data_type), Vec::new());
        for values in appends {
            match append(&table, &values, &context) {
                Ok(next) => (table, wanted) = (next, [wanted, values].concat()),
                Err(error) => prop_assert_eq!(error.code, ErrorCode::OutOfMemory),
            }
            prop_assert_eq!(context.budget.used(), table.packs().unwrap().bytes());
        }
        check_table(&table, &wanted);
    }
}

#[test]
fn single_rows_gather_into_few_packs_with_one_dictionary() {
    let context = context(Tuning { pack_rows: 256, ..Tuning::default() }, Budget::unlimited());
    let values = Vec::from_iter((0..1000).map(|row| Value::from(["red", "green", "blue"][row % 3])));
    let table =
        values.chunks(1).fold(empty_table(&DataType::Varchar), |table, row| append(&table, row, &context).unwrap());
    check_table(&table, &values);
    assert!(table.packs().unwrap().pack_count() <= 1000 / 256 + 8);
    assert_eq!(table.packs().unwrap().complete_dictionary(0).unwrap().len(), 3);
}

#[test]
fn distinct_values_are_estimated() {
    let context = context(Tuning::default(), Budget::unlimited());
    for distinct in [10, 700, 20_000] {
        let values = Vec::from_iter((0..40_000).map(|row| Value::Integer(row % distinct * 7919)));
        let estimate =
            append(&empty_table(&DataType::BigInt), &values, &context).unwrap().packs().unwrap().statistics(0).distinct;
        assert!((0.85..1.15).contains(&(estimate as f64 / distinct as f64)), "{estimate} for {distinct}");
    }
}

#[test]
fn nulls_do_not_make_unique_text_repetitive() {
    let context = context(Tuning::default(), Budget::unlimited());
    let text =
        |row: usize| if row.is_multiple_of(4) { Value::from(format!("note {row}").as_str()) } else { Value::Null };
    let values = Vec::from_iter((0..20_000).map(text));
    let table = append(&empty_table(&DataType::Varchar), &values, &context).unwrap();
    check_table(&table, &values);
    assert_eq!(table.packs().unwrap().encodings(0), ["plain"]);
}
