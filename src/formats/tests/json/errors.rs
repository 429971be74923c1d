use basalt_formats::JsonOptions;
use basalt_types::{Budget, ErrorCode, Tuning};

use crate::support::{context, fails, load_with, run};

#[test]
fn broken_text_names_its_line_and_cause() {
    let deep = format!("{{\"a\":{}", "[".repeat(5000));
    let cases: [(&[u8], &[&str]); 10] = [
        (b"{\"a\":1}\n{\"a\":2,}\n", &["line 2", "Remove the comma"]),
        (b"[{\"a\":1},\n{\"a\":2},\n]", &["line 3", "expected a value"]),
        (b"[{\"a\":1},\n{\"a\":2}", &["line 2", "cut short"]),
        (b"{\"a\":1},\n{\"a\":2}", &["line 1", "need [ and ]"]),
        (b"{'a':1}", &["a key in double quotes"]),
        (b"{\"a\":\"x\"}\n{\"a\":\"caf\xe9\"}", &["line 2", "encoding"]),
        (b"{\"a\":1}\n{\"a\":1,\"a\":2}", &["line 2", "twice"]),
        (b"{\"a\":1}\n7\n", &["line 2", "expected an object"]),
        (b"[]", &["columns are unknown"]),
        (deep.as_bytes(), &["at most 500"]),
    ];
    cases.into_iter().for_each(|(json, wanted)| fails(load_with(json, &JsonOptions::default(), None), wanted));
}

#[test]
fn bad_rows_are_set_aside_on_request() {
    let json = "{\"a\":1}\n{\"a\":\n{\"a\":3}\n404 not found\n{\"a\":5}\n";
    let allowing = |max_rejected| load_with(json, &JsonOptions { max_rejected, ..JsonOptions::default() }, None);
    let loaded = allowing(2).unwrap();
    assert_eq!(loaded.lines(), ["a BIGINT", "1", "3", "5"]);
    let rejected = Vec::from_iter(loaded.rejected.iter().map(|row| (row.line, row.text.as_str())));
    assert_eq!(rejected, [(2, "{\"a\":"), (4, "404 not found")]);
    fails(allowing(1), &["more than 1", "line 4"]);
}

#[test]
fn the_memory_limit_gives_an_error() {
    let json = String::from_iter((0..60_000).map(|row| format!("{{\"text\":\"{row:0100}x\"}}\n")));
    let context = context(1, Tuning::default(), Budget::new(4 << 20));
    let error = run(json.as_bytes(), &JsonOptions::default(), None, &context).err().unwrap();
    assert_eq!((error.code, context.budget.used()), (ErrorCode::OutOfMemory, 0));
}
