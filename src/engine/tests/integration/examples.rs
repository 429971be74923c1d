//! Runs the `sql` blocks of each page in `docs/`, in order and on one connection. A line `-- a b` after a query gives a
//! row that it must return.

use std::path::Path;

use crate::support::{lines, prepared_with};

const RESULT: &str = "-- ";

/// Gives the number of statements.
fn run_page(page: &str) -> usize {
    let (connection, mut count) = (prepared_with(""), 0);
    for block in page.split("```sql\n").skip(1).map(|rest| rest.split_once("```").expect("the block is closed").0) {
        let mut rest = block;
        for statement in connection.prepare_script(block).unwrap_or_else(|error| panic!("{error}\n{block}")) {
            rest = rest.split_once(statement.text()).expect("the statement is in its block").1;
            let expected = Vec::from_iter(rest.lines().skip(1).map_while(|line| line.strip_prefix(RESULT)));
            let rows = lines(&connection, statement.text());
            assert!(expected.is_empty() || rows == expected, "{statement:?} gives {rows:#?}");
            count += 1;
        }
    }
    count
}

#[test]
fn the_examples_in_the_docs_run() {
    let pages = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs")).unwrap();
    let pages =
        pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    let statements: usize = pages.map(|path| run_page(&std::fs::read_to_string(path).unwrap())).sum();
    assert!(statements >= 20, "only {statements} examples were found");
}
