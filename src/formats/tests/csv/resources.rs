//! Memory, backpressure, progress and the stored form.

use std::fmt::Write;
use std::time::Duration;

use basalt_storage::MAX_COLUMNS;
use basalt_types::task::JobState;
use basalt_types::{Budget, Codes, ErrorCode, Tuning};

use crate::support::{Load, Loaded, context, load};

fn orders(rows: usize) -> String {
    let mut csv = String::from("id,state,price,note\n");
    for id in 0..rows {
        let state = ["waiting for the customer to pay", "on its way to the customer", "delivered"][id % 3];
        writeln!(csv, "{id},{state},{}.{:02},the same long remark as on every other line", id % 500, id % 100).unwrap();
    }
    csv
}

#[test]
fn a_file_larger_than_the_budget_loads_into_narrow_codes() {
    let csv = orders(60_000);
    let budget = Budget::new(csv.len() as u64 / 2);
    let context = context(2, Tuning { pack_rows: 4096, file_chunk_bytes: 8192, ..Tuning::default() }, budget.clone());
    let (table, _) = Load::default().run(&context, csv.as_bytes().chunks(50_000)).unwrap();
    assert_eq!(context.progress.done(), csv.len() as u64);
    let store = table.packs().unwrap();
    assert_eq!((store.rows(), store.pack_count(), store.pack(0).len()), (60_000, 15, 4096));
    assert_eq!(store.complete_dictionary(1).unwrap().len(), 3);
    assert!(matches!(store.read(3, 1).unwrap().texts().codes().codes(), Codes::U8(_)));
    for column in [0, 2] {
        assert!(matches!(store.read(3, column).unwrap().ints().codes(), Codes::U16(_)));
    }
    assert!(store.bytes() < 7 * 60_000);
}

#[test]
fn running_out_of_memory_is_an_error_that_frees_everything() {
    let csv = orders(20_000);
    for limit in [0, 50_000, 200_000, 800_000] {
        let context = context(1, Tuning::default(), Budget::new(limit));
        assert_eq!(
            Load::default().run(&context, csv.as_bytes().chunks(9999)).unwrap_err().code,
            ErrorCode::OutOfMemory
        );
        assert_eq!(context.budget.used(), 0);
    }
}

#[test]
fn the_feed_fills_up_until_the_load_reads_it() {
    let context = context(1, Tuning::default(), Budget::unlimited());
    let (mut job, feed) = Load::default().start(&context);
    let line = format!("{}\n", "word ".repeat(2000));
    let pushed = (0..10_000).take_while(|_| feed.wants_more()).map(|_| feed.push(line.clone().into())).count();
    assert!((10..1000).contains(&pushed));
    let slices = (1..).find(|_| matches!(job.step(Duration::ZERO), Ok(JobState::Waiting))).unwrap();
    assert!(slices > 20 && feed.wants_more());
    drop(job);
    assert_eq!(context.budget.used(), 0);
}

#[test]
fn a_field_may_be_longer_than_any_chunk() {
    let long = "a line, with \"quotes\"\n".repeat(10_000);
    let loaded = load(format!("a,b\n1,\"{}\"\n2,x\n", long.replace('"', "\"\"")));
    assert_eq!(loaded.rows(), [format!("1|{long}"), "2|x".into()]);
}

#[test]
fn a_file_may_be_wide_up_to_the_limit() {
    let line = |width, field: fn(usize) -> String| Vec::from_iter((0..width).map(field)).join(",") + "\n";
    let context = context(1, Tuning::default(), Budget::new(64 << 20));
    let csv = line(5000, |_| "same".into()) + &line(5000, |index| index.to_string()).repeat(3);
    let (table, dialect) = Load::default().run(&context, csv.as_bytes().chunks(4096)).unwrap();
    assert_eq!(table.columns[4999].name, "same_4999");
    assert_eq!(Loaded::new(&table, dialect).cells[2][4999].as_deref(), Some("4999"));
    let csv = line(MAX_COLUMNS + 1, |_| "x".into());
    assert_eq!(Load::default().run(&context, csv.as_bytes().chunks(4096)).unwrap_err().code, ErrorCode::LimitExceeded);
}
