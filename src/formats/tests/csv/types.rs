//! Inferring types, and widening them late.

use basalt_formats::{DateOrder, DecimalMark};
use basalt_types::DataType;

use crate::support::{Load, Loaded, load};

/// Loads the values, which are separated by `|`, as one of two columns.
fn column_in(load: &Load, delimiter: char, values: &str) -> Loaded {
    let lines = values.split('|').map(|value| format!("\"{value}\"{delimiter}x\n"));
    load.of(format!("v{delimiter}w\n{}", String::from_iter(lines)))
}

#[track_caller]
fn check_in(load: &Load, delimiter: char, values: &str, data_type: &str, wanted: &str) -> Loaded {
    let rows = Vec::from_iter(wanted.split('|').map(|value| format!("{value}|x")));
    let loaded = column_in(load, delimiter, values);
    loaded.is(&format!("v {data_type}, w VARCHAR"), &Vec::from_iter(rows.iter().map(String::as_str)));
    loaded
}

#[track_caller]
fn check(values: &str, data_type: &str, wanted: &str) {
    check_in(&Load::default(), ',', values, data_type, wanted);
}

#[track_caller]
fn stays_text(values: &str) -> Loaded {
    check_in(&Load::default(), ',', values, "VARCHAR", values)
}

#[test]
fn numbers_get_a_type_that_holds_all_their_digits() {
    check("1|-20|+3| 4 |", "BIGINT", "1|-20|3|4|NULL");
    check("9223372036854775807|-9223372036854775808", "BIGINT", "9223372036854775807|-9223372036854775808");
    check("1|9223372036854775808", "HUGEINT", "1|9223372036854775808");
    check("2|0.25|-.5|-0.0", "DECIMAL(18,2)", "2.00|0.25|-0.50|0.00");
    check("999999999999999999|0.5", "DECIMAL(38,1)", "999999999999999999.0|0.5");
    check("3.14159265358979323846", "DECIMAL(38,20)", "3.14159265358979323846");
    check("1|0.30000000000000004|0.1234567", "DOUBLE", "1.0|0.30000000000000004|0.1234567");
    check("1.5|1e-5|-Infinity|NaN", "DOUBLE", "1.5|1e-05|-inf|nan");
    stays_text("9007199254740993|1e-5").notes("DOUBLE");
    stays_text(&"7".repeat(40)).notes("digits");
}

#[test]
fn codes_stay_text() {
    for values in
        ["00501|10001", "1|-01", "+4712345678", "0x1F", "1_000", "1e999", "555 123 456", "1.|2.", "192.168.100.200"]
    {
        stays_text(values);
    }
    for values in ["NO|NO", "Nan", "1|true", "20240131|2024-01-31", "$5|$6", "1.2.3", "1,2,3", "-", "1e", "1.5e"] {
        stays_text(values);
    }
}

#[test]
fn booleans_are_words() {
    check("true|FALSE|Yes|NO", "BOOLEAN", "true|false|true|false");
}

#[test]
fn thousands_marks_and_decimal_commas_are_settled_by_the_column() {
    check("1,234.50|999|1,000,000", "DECIMAL(18,2)", "1234.50|999.00|1000000.00");
    check("1.234|1.234,5|7", "DECIMAL(18,1)", "1234.0|1234.5|7.0");
    check("1\u{a0}234,5|1 000,25|1'000|\u{2212}2", "DECIMAL(18,2)", "1234.50|1000.25|1000.00|-2.00");
    check(&format!("{}0,125", "1.234|".repeat(7)), "DECIMAL(18,3)", &format!("{}0.125", "1234.000|".repeat(7)));
    check("1,234|5", "BIGINT", "1234|5");
    check("1.234|5", "DECIMAL(18,3)", "1.234|5.000");
    stays_text("1,5|2.5");
}

#[test]
fn a_mark_that_could_be_either_is_settled_by_other_columns_or_the_caller() {
    load("a;b\n1.234;0,5\n").is("a BIGINT, b DECIMAL(18,1)", &["1234|0.5"]);
    load("a;b\n1.234;0.5\n").is("a DECIMAL(18,3), b DECIMAL(18,1)", &["1.234|0.5"]);
    for value in ["1.234", "1,234"] {
        check_in(&Load::default(), ';', value, "VARCHAR", value).notes("decimalMark");
    }
    let comma = Load::with(|options| options.decimal_mark = Some(DecimalMark::Comma));
    check_in(&comma, ';', "1.234", "BIGINT", "1234");
    check_in(&comma, ',', "1,234", "DECIMAL(18,3)", "1.234");
}

#[test]
fn dates_and_times_have_many_spellings() {
    let spellings = "2024-01-05|2024/1/5|5.1.2024|5 Jan 2024|05-JAN-2024|January 5, 2024";
    check(spellings, "DATE", &["2024-01-05"; 6].join("|"));
    check(
        "2024-01-05|2024-01-05T09:30:00.250Z|2024-01-05 09:30+02:00|1/13/2024 12:05 AM|Jan 5, 2024, 1:00:07 pm",
        "TIMESTAMP",
        "2024-01-05 00:00:00|2024-01-05 09:30:00.25|2024-01-05 07:30:00|2024-01-13 00:05:00|2024-01-05 13:00:07",
    );
    for values in ["2023-02-29", "2024-01-05 09:30:00.1234567891", "01/02/24", "2024-01-05 25:00:00", "1 2 2024"] {
        stays_text(values);
    }
}

#[test]
fn day_and_month_are_settled_by_the_whole_column_or_the_caller() {
    check("01/02/2024|13/02/2024", "DATE", "2024-02-01|2024-02-13");
    check("01/02/2024|02/13/2024", "DATE", "2024-01-02|2024-02-13");
    check("01/01/2024", "DATE", "2024-01-01");
    stays_text("13/02/2024|02/13/2024");
    stays_text("01/02/2024|03/04/2024").notes("dateOrder");
    let day_first = Load::with(|options| options.date_order = Some(DateOrder::DayFirst));
    check_in(&day_first, ',', "01/02/2024", "DATE", "2024-02-01");
    check_in(&day_first, ',', "02/13/2024", "VARCHAR", "02/13/2024").notes("dateOrder");
}

#[test]
fn a_late_fraction_widens_the_column() {
    let loaded = load(format!("qty\n{}0.25\n", "2\n".repeat(30_000)));
    assert_eq!(loaded.columns, "qty DECIMAL(18,2)");
    assert_eq!(loaded.rows().iter().map(|row| row.parse::<f64>().unwrap()).sum::<f64>(), 60_000.25);
}

#[test]
fn a_late_word_leaves_earlier_text_as_it_was_written() {
    for early in [
        "1.50|2|-0.0|+3| 4|1e3|1,000|0.000|",
        "2024-01-05T09:30:00.250Z|2024-01-05 09:30:00|2024-01-05|2024-01-05 09:30:00.000000|5.1.2024",
        "TRUE|false|Yes",
        "1.50|-2.00",
        "1,50|-2,00",
        "2024-01-05T09:30:00.250Z",
    ] {
        stays_text(&format!("{}|unknown", [early; 10].join("|")));
    }
}

#[test]
fn types_can_be_set() {
    let load =
        Load::with(|options| options.types = vec![("A".into(), DataType::Varchar), ("b".into(), DataType::SmallInt)]);
    load.of("a,b,c\n1.50,007,2\n").is("a VARCHAR, b SMALLINT, c BIGINT", &["1.50|7|2"]);
    load.fails("a,bb\n1,2\n", &["\"b\""]);
}

#[test]
fn the_value_that_makes_a_column_text_is_named() {
    stays_text("1|2||n/a|5").notes("row 4 has \"n/a\"");
    stays_text("kg|2.5|3.5").notes("row 1 has \"kg\"");
    assert!(stays_text("10001|00501|94110").notes.is_empty());
    assert!(stays_text("red|1|green").notes.is_empty());
}

#[test]
fn text_that_reads_like_numbers_or_dates_gets_a_note() {
    stays_text("$1,234.50|-$7.25|$3").notes("currency");
    stays_text("12%|7.5 %").notes("percent");
    stays_text("1/31/24|2/1/24 9:30").notes("dateFormat");
    stays_text("31.01.24|01.02.24").notes("dateFormat");
    assert!(stays_text("1.2.10|1.3.11").notes.is_empty());
}
