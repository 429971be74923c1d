//! Finding the delimiter, titles, the header and names.

use crate::support::{Load, load};

const COLUMNS: &str = "city VARCHAR, fare DECIMAL(18,2)";
const ROWS: &[&str] = &["Oslo|12.50", "Bergen|7.25"];

#[test]
fn the_delimiter_is_found() {
    for delimiter in [",", ";", "\t", "|"] {
        let loaded = load("city,fare\nOslo,12.50\nBergen,7.25\n".replace(',', delimiter));
        assert_eq!([loaded.is(COLUMNS, ROWS).dialect.delimiter], delimiter.as_bytes());
    }
    load("city;fare\nOslo;12,50\nBergen;7,25\n").is(COLUMNS, ROWS);
    load("sep=:\ncity:fare\nOslo:12.50\nBergen:7.25\n").is(COLUMNS, ROWS);
    load("a,b\nx;y;z,1\nv|w,2\n").is("a VARCHAR, b BIGINT", &["x;y;z|1", "v|w|2"]);
    Load::with(|options| options.delimiter = Some(b' '))
        .of("city fare\n\"Oslo\" 12.50\nBergen 7.25\n")
        .is(COLUMNS, ROWS);
}

#[test]
fn a_space_after_every_delimiter_is_layout() {
    load("fare, city\n1, Oslo\n2, \n").is("fare BIGINT, city VARCHAR", &["1|Oslo", "2|NULL"]);
    load("fare,city\n1, Oslo \n").is("fare BIGINT, city VARCHAR", &["1| Oslo "]);
}

#[test]
fn data_is_not_taken_for_a_title() {
    load("note\nred\ngreen\nsalt;pepper\n").is("note VARCHAR", &["red", "green", "salt;pepper"]);
    load("name\nDoe, Jane\nRoe, Rick\n").is("name VARCHAR", &["Doe, Jane", "Roe, Rick"]);
    load(",n\nx,NA\ny,1\n").is("column0 VARCHAR, n VARCHAR", &["x|NA", "y|1"]);
    load("price\n1,5\n2,25\n").is("price DECIMAL(18,2)", &["1.50", "2.25"]);
    load("a,,\nx,y,z\nu,v,w\n").is("a VARCHAR, column1 VARCHAR, column2 VARCHAR", &["x|y|z", "u|v|w"]);
}

#[test]
fn titles_are_left_out_with_a_note() {
    for (title, lines) in [
        ("Fares\n", 1),
        ("Fares,\n,\n", 2),
        ("Fares\nMade by hand\n\n", 3),
        ("\"Fares, in kroner\"\n\n", 2),
        ("# one, two, three\n# four\n", 2),
    ] {
        let loaded = load(format!("{title}city,fare\nOslo,12.50\nBergen,7.25\n"));
        loaded.is(COLUMNS, ROWS).notes("skip");
        assert_eq!(loaded.dialect.skip, lines);
    }
}

#[test]
fn skip_passes_over_any_lines() {
    let load = Load::with(|options| options.skip = Some(2));
    load.of("an \"open, quote\nx,y\ncity,fare\nOslo,12.50\nBergen,7.25\n").is(COLUMNS, ROWS);
    load.fails("one\ntwo\na,b\n1\n", &["line 4"]);
}

#[test]
fn a_first_row_of_values_is_not_a_header() {
    let loaded = load("Oslo,12.50\nBergen,7.25\n");
    assert!(!loaded.is("column0 VARCHAR, column1 DECIMAL(18,2)", ROWS).dialect.header);
    load("00501\n10001\n").is("column0 VARCHAR", &["00501", "10001"]);
    load("motion,yes,no\nA,5,6\n").is("motion VARCHAR, yes BIGINT, no BIGINT", &["A|5|6"]);
    load("land,2023,2024\nNorway,5,6\n").is("land VARCHAR, 2023 BIGINT, 2024 BIGINT", &["Norway|5|6"]);
}

#[test]
fn the_header_can_be_stated() {
    Load::with(|options| options.header = Some(false)).of("a\n1\n").is("column0 VARCHAR", &["a", "1"]);
    Load::with(|options| options.header = Some(true)).of("7\n1\n").is("7 BIGINT", &["1"]);
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    let names = "a BIGINT, A_2 BIGINT, column2 BIGINT, a_1 BIGINT, b \"c\" BIGINT";
    load("a,A,, a_1 ,\"b \"\"c\"\"\"\n1,2,3,4,5\n").is(names, &["1|2|3|4|5"]);
}

#[test]
fn names_replace_the_header() {
    let load = Load::with(|options| options.names = vec!["city".into(), "fare".into()]);
    load.of("x,y\nOslo,12.50\nBergen,7.25\n").is(COLUMNS, ROWS);
    load.of("Oslo,12.50\nBergen,7.25\n").is(COLUMNS, ROWS);
    load.of("").is("city VARCHAR, fare VARCHAR", &[]);
    load.fails("x\ny\n", &["2 names"]);
}

#[test]
fn a_header_alone_makes_an_empty_table() {
    load("a,b").is("a VARCHAR, b VARCHAR", &[]);
}

#[test]
fn doubtful_rows_are_loaded_with_a_note() {
    load("People\nname,city\nAnn,Oslo\n").is("People VARCHAR", &["name,city", "Ann,Oslo"]).notes("one column");
    load("People,\nname,city\n").is("People VARCHAR, column1 VARCHAR", &["name|city"]).notes("no name for column 2");
    load("city,n\nOslo,1\nTotal:,1\n").is("city VARCHAR, n BIGINT", &["Oslo|1", "Total:|1"]).notes("last row");
}
