//! Quotes, line ends and encodings.

use crate::support::{Load, load};

const TEXT: &str = "a VARCHAR, b VARCHAR";

#[test]
fn quoted_values_hold_delimiters_quotes_and_line_breaks() {
    load("a,b\n\"x,y\",\"say \"\"hi\"\"\"\n\"one\r\ntwo\",\"\"\"\"\n").is(TEXT, &["x,y|say \"hi\"", "one\r\ntwo|\""]);
}

#[test]
fn a_quote_inside_an_unquoted_value_is_text() {
    load("a,b\n5\" nail,x\ny,2\"\n").is(TEXT, &["5\" nail|x", "y|2\""]);
}

#[test]
fn spaces_may_surround_a_quoted_value() {
    load("a,b\nx, \"y,z\" \n").is(TEXT, &["x|y,z"]);
}

#[test]
fn any_line_end_will_do_and_the_last_may_be_missing() {
    for end in ["\n", "\r\n", "\r", "\r\r\n"] {
        for last in [end, ""] {
            load(format!("a,b{end}x,\"y\"{end}z,{end}\"p\nq\",w{last}")).is(TEXT, &["x|y", "z|NULL", "p\nq|w"]);
        }
    }
    load("a,b\nx,y\r\nz,w\n").is(TEXT, &["x|y", "z|w"]);
}

#[test]
fn an_empty_field_is_null_and_empty_quotes_are_empty_text() {
    load("a,b,n\n,\"\",\"\"\nx,y,1\n").is("a VARCHAR, b VARCHAR, n BIGINT", &["NULL||NULL", "x|y|1"]);
}

#[test]
fn null_text_counts_only_without_quotes() {
    let load = Load::with(|options| options.null_text = Some("NA".into()));
    load.of("a,n\nNA,NA\n\"NA\",\n,2\n").is("a VARCHAR, n BIGINT", &["NULL|NULL", "NA|NULL", "|2"]);
}

#[test]
fn blank_rows_are_left_out() {
    let csv = "\n\na,b\n\nx,y\n  \n,\r\nz,w\n\n";
    load(csv).is(TEXT, &["x|y", "z|w"]).notes("keepBlankRows");
    Load::with(|options| options.keep_blank_rows = true).of(csv).is(TEXT, &["x|y", "NULL|NULL", "z|w"]);
}

#[test]
fn an_empty_line_is_null_where_there_is_one_column() {
    load("n\n1\n\n2\n").is("n BIGINT", &["1", "NULL", "2"]);
}

#[test]
fn rows_may_end_in_surplus_delimiters() {
    load("a,b\nx,y,\nz,w,,\n").is(TEXT, &["x|y", "z|w"]);
    load(",a,b,,\n,x,y,,\n").is(TEXT, &["x|y"]);
}

#[test]
fn a_byte_order_mark_gives_the_encoding() {
    let csv = "\u{feff}\"a\",b\r\nblåbær,🫐🫐\r\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(csv.encode_utf16().flat_map(bytes));
    for bytes in [csv.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        load(bytes).is(TEXT, &["blåbær|🫐🫐"]);
    }
    let whole = utf16(u16::to_le_bytes);
    for cut in [1, 5, 6] {
        Load::default().fails(&whole[..whole.len() - cut], &["line 2", "not valid"]);
    }
}

#[test]
fn the_quote_can_be_changed_or_turned_off() {
    Load::with(|options| options.quote = Some(b'\'')).of("a,b\n'x,''y',\"z\n").is(TEXT, &["x,'y|\"z"]);
    Load::with(|options| options.quote = Some(0)).of("a\tb\n\"x\" y\t\"z\n").is(TEXT, &["\"x\" y|\"z"]);
}

#[test]
fn empty_quotes_are_null_where_even_numbers_are_quoted() {
    let csv = "\"n\",\"a\"\n\"1\",\"\"\n";
    load(csv).is("n BIGINT, a VARCHAR", &["1|NULL"]);
    Load::with(|options| options.null_text = Some(String::new())).of(csv).is("n BIGINT, a VARCHAR", &["1|"]);
}
