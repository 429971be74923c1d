//! Loading into a table that exists.

use basalt_formats::DateOrder;
use basalt_storage::ColumnDefinition;
use basalt_types::{DataType, ErrorCode};

use crate::support::{Load, new_table, table_of};

const COLUMNS: &str = "city VARCHAR, fare DECIMAL(6,2), day DATE";

fn trips() -> Load {
    let fare = DataType::Decimal { precision: 6, scale: 2 };
    Load::default().onto(&table_of(&[("city", DataType::Varchar), ("fare", fare), ("day", DataType::Date)]))
}

#[test]
fn columns_match_by_name_in_any_case_and_order() {
    trips().of("DAY, Fare ,city\n2024-01-31,7.5,007\n").is(COLUMNS, &["007|7.50|2024-01-31"]);
    trips().of("fare\n1\n").is(COLUMNS, &["NULL|1.00|NULL"]);
    trips().fails("city,fair\nOslo,1\n", &["\"fair\"", "Did you mean \"fare\""]);
    trips().fails("city,fare,fare\nOslo,1,2\n", &["\"fare_1\""]);
}

#[test]
fn without_a_header_columns_match_by_position() {
    trips().of("Oslo|1|2024-01-31|\n").is(COLUMNS, &["Oslo|1.00|2024-01-31"]);
    trips().fails("Oslo,1\n", &["line 1", "expected 3 fields"]);
}

#[test]
fn a_first_line_that_could_be_either_is_not_guessed_at() {
    let words = table_of(&[("word", DataType::Varchar)]);
    Load::default().onto(&words).fails("red\ngreen\n", &["header"]);
    Load::with(|options| options.header = Some(false)).onto(&words).of("red\n").is("word VARCHAR", &["red"]);
}

#[test]
fn a_file_without_rows_adds_none() {
    for csv in ["", "\n", "\u{feff}", "city,fare,day\n"] {
        trips().of(csv).is(COLUMNS, &[]);
    }
}

#[test]
fn no_value_is_rounded_or_cut() {
    trips()
        .of("fare,day\n1.500,2024-01-31 00:00:00\n15e-2,\n")
        .is(COLUMNS, &["NULL|1.50|2024-01-31", "NULL|0.15|NULL"]);
    for fare in ["1.505", "1e-3", "10000", "ten"] {
        let error =
            trips().fails(format!("city,fare\nOslo,1\nBergen,{fare}\n"), &["line 3, column 2 (\"fare\")", fare]);
        assert_eq!(error.code, ErrorCode::Conversion);
    }
    trips().fails("day\n2024-01-31 09:30:00\n", &["line 2", "TIMESTAMP"]);
}

#[test]
fn local_spellings_are_read_unless_they_are_ambiguous() {
    let rows = ["NULL|1234.00|2024-02-01", "NULL|0.50|2024-02-13"];
    trips().of("fare;day\n1.234;01/02/2024\n0,5;13/02/2024\n").is(COLUMNS, &rows);
    trips().fails("day\n01/02/2024\n", &["line 2", "dateOrder"]);
    trips().fails("day\n01/02/24\n", &["line 2"]);
    trips().fails("city;fare\nOslo;1,230\n", &["line 2", "decimalMark"]);
    let mut month_first = trips();
    month_first.options.date_order = Some(DateOrder::MonthFirst);
    month_first.of("day\n01/02/2024\n").is(COLUMNS, &["NULL|NULL|2024-01-02"]);
}

#[test]
fn every_type_can_be_loaded() {
    use DataType::*;
    for (data_type, text, wanted) in [
        (Boolean, "1", "true"),
        (TinyInt, "-128", "-128"),
        (UBigInt, "18446744073709551615", "18446744073709551615"),
        (Float, "0.1", "0.1"),
        (Double, "-0.0", "-0.0"),
        (Blob, "a\\xFF", "a\\xFF"),
        (Date, "0044-03-15 (BC)", "0044-03-15 (BC)"),
        (Timestamp, "2024-01-31", "2024-01-31 00:00:00"),
        (Interval, "3 days", "3 days"),
    ] {
        let load = Load::default().onto(&table_of(&[("v", data_type.clone())]));
        load.of(format!("v\n{text}\n\n")).is(&format!("v {data_type}"), &[wanted, "NULL"]);
    }
    Load::default().onto(&table_of(&[("v", TinyInt)])).fails("v\n1\n128\n", &["line 3", "TINYINT"]);
}

#[test]
fn not_null_is_enforced() {
    let id = ColumnDefinition { nullable: false, ..ColumnDefinition::new("id", DataType::Integer) };
    let load = Load::default().onto(&new_table(vec![id, ColumnDefinition::new("note", DataType::Varchar)]));
    assert_eq!(load.fails("id,note\n1,x\n,y\n", &["line 3", "NOT NULL"]).code, ErrorCode::Constraint);
    load.fails("note\nx\n", &["\"id\" is NOT NULL"]);
}
