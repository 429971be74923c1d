//! Keeps `docs/functions.md` in step with the registry. `BASALT_BLESS=1` rewrites its tables.

use std::fmt::Write;
use std::path::Path;

use basalt::Connection;
use basalt_compute::aggregate::{self, Declaration};
use basalt_compute::scalar::{FAMILIES, ScalarFunction};
use basalt_compute::window;

use crate::support::{lines, prepared_with};

const MARKER: &str = "<!-- The rest of this page is generated from the registry in src/compute/src/scalar. -->\n";

fn other_names(aliases: &[&str]) -> String {
    let aliases = Vec::from_iter(aliases.iter().map(|alias| format!("`{alias}`")));
    if aliases.is_empty() { String::new() } else { format!("<br>{}", aliases.join(", ")) }
}

fn table_row(function: &ScalarFunction, connection: &Connection) -> String {
    let ScalarFunction { usage, description, example, aliases, .. } = function;
    assert!(!description.is_empty() && !example.is_empty(), "{usage} needs a description and an example");
    let names = other_names(aliases);
    let result = lines(connection, &format!("SELECT {example}")).concat();
    let cells = [format!("`{usage}`{names}"), description.to_string(), format!("`{example}`"), format!("`{result}`")];
    format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn list_declared<F>(title: &str, functions: &[Declaration<F>], page: &mut String) {
    writeln!(page, "\n## {title}\n\n| Function, other names | Meaning |\n|---|---|").unwrap();
    for Declaration { usage, aliases, description, .. } in functions {
        writeln!(page, "| `{usage}`{} | {description} |", other_names(aliases)).unwrap();
    }
}

#[test]
fn the_function_reference_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/functions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let mut expected = format!("{}{MARKER}", page.split_once(MARKER).expect("the page has its marker").0);
    let connection = prepared_with("");
    for (title, functions) in FAMILIES {
        writeln!(expected, "\n## {title}\n\n| Function, other names | Meaning | Example | Result |\n|---|---|---|---|")
            .unwrap();
        functions.iter().for_each(|function| writeln!(expected, "{}", table_row(function, &connection)).unwrap());
    }
    list_declared("Aggregates", aggregate::FUNCTIONS, &mut expected);
    list_declared("Window functions", window::FUNCTIONS, &mut expected);
    if std::env::var_os("BASALT_BLESS").is_some() {
        return std::fs::write(&path, expected).unwrap();
    }
    let difference = expected.lines().zip(page.lines()).find(|(expected, actual)| expected != actual);
    assert!(page == expected, "docs/functions.md is out of date; run this test with BASALT_BLESS=1\n{difference:#?}");
}
