//! The Rust API in a browser's worker: 32-bit addresses, SIMD128 and the host's clock.
#![cfg(target_arch = "wasm32")]

use std::sync::Arc;
use std::time::Duration;

use basalt::{Clock, Connection, Database, Options, Step, Task, Value};
use basalt_wasm::HostClock;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_dedicated_worker);

fn connect() -> Connection {
    Database::open(Options::with_clock(Arc::new(HostClock))).connect()
}

fn start(connection: &Connection, sql: &str) -> Task {
    connection.start(&connection.prepare(sql).unwrap(), Vec::new())
}

/// Steps a task to its end, and gives the values of its rows one after another.
fn values(mut task: Task) -> Vec<Value> {
    let mut values = Vec::new();
    loop {
        match task.step(Duration::from_millis(2)).unwrap() {
            Step::Rows(batch) => {
                for row in 0..batch.len() {
                    values.extend(
                        batch.columns().zip(task.fields()).map(|(column, field)| column.value(row, &field.data_type)),
                    );
                }
            }
            Step::Working => {}
            Step::Waiting => panic!("the task has nothing to wait for"),
            Step::Done(_) => return values,
        }
    }
}

#[wasm_bindgen_test]
fn the_clock_ends_a_slice_and_knows_the_date() {
    let started = HostClock.now();
    let mut task = start(&connect(), "SELECT sum(i % 7) FROM range(1000000000000000) r(i)");
    assert!(matches!(task.step(Duration::from_millis(5)), Ok(Step::Working)));
    assert!(HostClock.now() >= started + Duration::from_millis(5));
    assert!(HostClock.unix_micros() > 1_700_000_000_000_000);
}

#[wasm_bindgen_test]
fn row_numbers_pass_32_bits() {
    let task = start(&connect(), "SELECT count(*), max(i) FROM range(4294967290, 4294967300) r(i)");
    assert_eq!(values(task), [10.into(), 4_294_967_299_i64.into()]);
}

#[wasm_bindgen_test]
fn csv_is_loaded_filtered_and_joined_with_the_low_two_gibibytes_taken() {
    let taken = std::hint::black_box([(); 2].map(|()| Vec::<u8>::with_capacity(1 << 30)));
    let connection = connect();
    let (task, feed) = connection.load_csv("t", Default::default());
    let lines = (0..20_000).map(|n| format!("{n},\"word, {}\"\n", n % 10));
    let csv = String::from_iter(std::iter::once("n,word\n".to_owned()).chain(lines));
    assert!(csv.as_ptr() as usize > 1 << 31);
    feed.push(csv.into());
    feed.finish();
    values(task);
    let sql = "SELECT b.word, sum(a.n) FROM t a JOIN t b USING (n) WHERE a.word LIKE '%7' AND b.n < 100 GROUP BY 1";
    assert_eq!(values(start(&connection, sql)), ["word, 7".into(), 520.into()]);
    drop(taken);
}
