use basalt_formats::JsonOptions;
use basalt_storage::ColumnDefinition;
use basalt_types::DataType;

use crate::support::{fails, load, load_with, new_table};

#[test]
fn every_layout_gives_the_same_table() {
    let lines = "{\"a\":1,\"b\":\"é\"}\n{\"b\":\"y\",\"a\":2}\n";
    let utf16 = Vec::from_iter(format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes));
    let spellings = [
        lines,
        "\u{feff}{\"a\":1,\"b\":\"\\u00e9\"}\r\n\r\n{\"a\":2,\"b\":\"y\"}",
        r#"[{"a":1,"b":"é"},{"a":2,"b":"y"}]"#,
        "\n[\n  {\n    \"a\": 1,\n    \"b\": \"é\"\n  },\n  {\n    \"a\": 2,\n    \"b\": \"y\"\n  }\n]\n",
        "{\n  \"a\": 1,\n  \"b\": \"é\"\n}\n{\n  \"a\": 2,\n  \"b\": \"y\"\n}\n",
        r#"{"a":1,"b":"é"}{"a":2,"b":"y"}"#,
    ];
    for json in spellings.map(str::as_bytes).into_iter().chain([&*utf16]) {
        assert_eq!(load(json).lines(), ["a BIGINT, b VARCHAR", "1|é", "2|y"]);
    }
}

#[test]
fn a_late_value_widens_its_column_and_a_late_key_adds_one() {
    let early = "{\"n\":2,\"d\":\"2024-01-02\",\"m\":7,\"t\":1.50}\n".repeat(300);
    let loaded = load(early + r#"{"n":0.25,"d":"soon","m":["x"],"t":"Up","new":true}"#);
    let lines = loaded.lines();
    assert_eq!(lines[0], "n DECIMAL(18,2), d VARCHAR, m JSON, t VARCHAR, new BOOLEAN");
    assert_eq!([&lines[1], &lines[301]], ["2.00|2024-01-02|7|1.50|NULL", "0.25|soon|[\"x\"]|Up|true"]);
    assert!(loaded.notes[0].contains("\"m\" has values of several kinds") && loaded.notes[1].contains("all are text"));
}

#[test]
fn values_keep_all_their_digits_and_strings_stay_strings() {
    let json = r#"{"id":9007199254740993,"big":18446744073709551616,"f":1e-7,"zip":"00501","n":"12","t":"2024-03-04T10:15:00Z","e":""}"#;
    let types = "id BIGINT, big HUGEINT, f DOUBLE, zip VARCHAR, n VARCHAR, t TIMESTAMP, e VARCHAR";
    assert_eq!(
        load(json).lines(),
        [types, "9007199254740993|18446744073709551616|1e-07|00501|12|2024-03-04 10:15:00|"]
    );
    assert_eq!(load("{\"x\":1.5}\n{\"x\":NaN}").lines(), ["x DOUBLE", "1.5", "nan"]);
}

#[test]
fn nesting_becomes_lists_and_structs() {
    let json = r#"[{"u":{"id":1},"l":[1,2],"o":{}},{"u":{"tags":["a"]},"l":[],"o":{}},{"u":null,"l":[null,3]}]"#;
    let types = "u STRUCT(id BIGINT, tags VARCHAR[]), l BIGINT[], o JSON";
    let rows = ["{'id': 1, 'tags': NULL}|[1, 2]|{}", "{'id': NULL, 'tags': [a]}|[]|{}", "NULL|[NULL, 3]|NULL"];
    assert_eq!(load(json).lines(), [&[types][..], &rows].concat());
}

#[test]
fn rows_that_are_not_objects_are_one_column() {
    assert_eq!(load("[1, 2, null]").lines(), ["json BIGINT", "1", "2", "NULL"]);
    assert_eq!(load("[1,2]\n[3]\n").lines(), ["json BIGINT[]", "[1, 2]", "[3]"]);
}

#[test]
fn appending_matches_keys_by_name_and_never_rounds() {
    let columns = [("id", DataType::Integer), ("Name", DataType::Varchar), ("day", DataType::Date)];
    let table = new_table(columns.map(|(name, data_type)| ColumnDefinition::new(name, data_type)).into());
    let append = |json| load_with(json, &JsonOptions::default(), Some(&table));
    assert_eq!(append("{\"name\":5,\"ID\":\"1\"}\n{\"id\":2}").unwrap().lines()[1..], ["1|5|NULL", "2|NULL|NULL"]);
    assert_eq!(append("[]").unwrap().lines().len(), 1);
    fails(append("{\"id\":1}\n{\"id\":1.5}"), &["line 2", "\"id\"", "1.5 does not fit INTEGER"]);
    fails(append("{\"id\":1}\n{\"nam\":1}"), &["line 2", "no such column", "Name"]);
}

#[test]
fn exports_are_lines_or_one_array() {
    let loaded = load("{\"a\":1.50,\"b\":\"x\\n\",\"j\":[1,\n\"2\"]}\n{\"j\":3}");
    let rows = [r#"{"a":1.5,"b":"x\n","j":[1,"2"]}"#, r#"{"a":null,"b":null,"j":3}"#];
    assert_eq!(loaded.export(false), rows.join("\n") + "\n");
    assert_eq!(loaded.export(true), format!("[\n{}\n]\n", rows.join(",\n")));
}
