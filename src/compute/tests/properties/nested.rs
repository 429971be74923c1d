//! The encoding of lists and structs, against values that are compared and taken apart one by one.

use std::cmp::Ordering;

use basalt_compute::cast::cast;
use basalt_compute::zone::Zone;
use basalt_types::nested::{pack_list, pack_struct, unpack_field, unpack_list};
use basalt_types::{Budget, DataType, Ints, Value, Vector};

use crate::arbitrary::{self, for_seeds, pick, read};

/// Item by item, with NULL last. Intervals of one length are told apart by their months and days.
fn plain_order(left: &Value, right: &Value) -> Ordering {
    match (left, right) {
        (Value::Null, _) | (_, Value::Null) => left.is_null().cmp(&right.is_null()),
        (Value::List(_) | Value::Struct(_), _) => {
            let mut orders = left.children().zip(right.children()).map(|(left, right)| plain_order(left, right));
            orders.find(|order| order.is_ne()).unwrap_or(left.children().count().cmp(&right.children().count()))
        }
        (Value::Interval(one), Value::Interval(other)) => {
            (one.total_micros(), one.months, one.days).cmp(&(other.total_micros(), other.months, other.days))
        }
        _ => left.compare(right).unwrap(),
    }
}

#[test]
fn encoded_values_read_back_and_sort_as_their_items_do() {
    for_seeds(500, |rng| {
        let data_type = arbitrary::nested_type(rng);
        let values = arbitrary::present_values(rng, &data_type, 8);
        let vector = Vector::from_values(&values, &data_type);
        for (row, decoded) in read(&vector, &data_type).iter().enumerate() {
            assert_eq!(plain_order(decoded, &values[row]), Ordering::Equal, "{decoded:?} {:?}", values[row]);
            for (other, value) in values.iter().enumerate() {
                let by_bytes = vector.texts().get(row).cmp(vector.texts().get(other));
                assert_eq!(by_bytes, plain_order(&values[row], value), "{:?} {value:?}", values[row]);
            }
        }
    });
}

#[test]
fn packing_what_was_unpacked_gives_the_same_values() {
    for_seeds(500, |rng| {
        let (data_type, len, budget) = (arbitrary::nested_type(rng), pick(rng, &[0, 1, 9]), Budget::unlimited());
        let (_, vector) = arbitrary::column(rng, &data_type, len);
        let packed = if let Some(item_type) = data_type.item() {
            let parts = unpack_list(&vector, item_type, &budget).unwrap();
            let items = read(&vector, &data_type).iter().flat_map(Value::children).count();
            assert_eq!(read(&parts.items, item_type).len(), items);
            pack_list(&parts.offsets, &parts.items, item_type, &budget)
        } else {
            let field = |(position, field_type)| unpack_field(&vector, position, field_type, &budget).unwrap();
            pack_struct(
                &Vec::from_iter(data_type.children().enumerate().map(field)),
                &mut data_type.children(),
                len,
                &budget,
            )
        };
        let packed = packed.unwrap().with_validity(vector.validity().cloned());
        assert_eq!(read(&packed, &data_type), read(&vector, &data_type));
        assert_eq!(budget.used(), 0);
    });
}

#[test]
fn nested_texts_and_numbers_survive_text_and_json() {
    for_seeds(500, |rng| {
        let leaf = pick(rng, &[DataType::Varchar, DataType::Blob, DataType::Double, DataType::HugeInt, DataType::Uuid]);
        let data_type = arbitrary::nested_around(rng, &mut |_| leaf.clone());
        let (_, vector) = arbitrary::column(rng, &data_type, 5);
        for spelling in [DataType::Varchar, DataType::Json] {
            let written = cast(&vector, &data_type, &spelling, false).unwrap();
            let back = cast(&written, &spelling, &data_type, false).unwrap();
            assert_eq!(read(&back, &data_type), read(&vector, &data_type), "{:?}", read(&written, &spelling));
        }
    });
}

#[test]
fn a_batch_of_times_moves_between_zones_as_each_does_alone() {
    for_seeds(40, |rng| {
        let zones = ["America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca", "-03:30"];
        let zone = Zone::find(pick(rng, &zones)).unwrap();
        let start = rng.i64(-2_500_000_000..4_000_000_000) * 1_000_000;
        let times = Ints::from_values(&Vec::from_iter((0..2000).map(|step| start + step * 9_000_000_001)));
        let each = |shift: &dyn Fn(i64) -> Option<i64>| Vec::from_iter(times.values().iter().flat_map(|&at| shift(at)));
        assert_eq!(zone.local_times(&times).unwrap().values()[..], each(&|at| zone.local_time(at)));
        assert_eq!(zone.instants(&times).unwrap().values()[..], each(&|at| zone.instant(at)));
    });
}
