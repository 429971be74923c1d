use basalt_formats::JsonOptions;
use basalt_types::{Budget, ErrorCode, Tuning};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{context, load, run};

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-999..999).prop_map(|eighths| json!(f64::from(eighths) / 8.0)),
        "[a-c\"\\\\\n{},\\[\\]é😀]{0,20}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner, 0)]
    })
}

fn object(values: impl Strategy<Value = Value>, fewest: usize) -> impl Strategy<Value = Value> {
    prop::collection::btree_map("[a-e]", values, fewest..3).prop_map(Value::from_iter)
}

/// Without the differences that a table cannot keep: a null from a missing key, and 1 from 1.0 or, among strings, "1".
fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::String(text) if text == "true" || text == "false" => json!(text == "true"),
        Value::String(text) => text.parse::<f64>().map_or_else(|_| value.clone(), Value::from),
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(members) => {
            members.iter().filter(|member| !member.1.is_null()).map(|(key, value)| (key, plain(value))).collect()
        }
        _ => value.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_export_has_the_values_that_were_loaded(rows in prop::collection::vec(object(value(), 1), 1..12), layout in 0..4) {
        let all = Value::from(rows.clone());
        let loaded = load(match layout {
            0 => format!("{all}"),
            1 => format!("{all:#}"),
            2 => String::from_iter(rows.iter().map(|row| format!("{row}\n"))),
            _ => String::from_iter(rows.iter().map(|row| format!("{row:#}\n"))),
        });
        prop_assert_eq!(plain(&serde_json::from_str(&loaded.export(true)).unwrap()), plain(&all));
        prop_assert_eq!(load(loaded.export(false)).table.rows(), rows.len() as u64);
    }

    #[test]
    fn a_damaged_array_loads_only_if_it_is_still_json(
        rows in prop::collection::vec(object(value(), 1), 1..6),
        place in any::<prop::sample::Index>(),
        byte in prop::sample::select(b"\"\\{}[],:0-.e \0\xff".to_vec()),
    ) {
        let mut json = Value::from(rows).to_string().into_bytes();
        let place = 1 + place.index(json.len() - 1);
        json[place] = byte;
        match run(&json, &JsonOptions::default(), None, &context(1, Tuning::tiny(), Budget::unlimited())) {
            Ok(_) => prop_assert!(basalt_compute::json::validate(&json).is_ok()),
            Err(error) => prop_assert_ne!(error.code, ErrorCode::Internal),
        }
    }
}
