//! Options for files that detection leaves alone, and rows that are set aside.

use basalt_types::DataType;

use crate::support::{Load, Loaded, load, table_of};

fn rejecting(most: u64) -> Load {
    Load::with(|options| options.max_rejected = most)
}

fn rejected(loaded: &Loaded) -> Vec<(u64, Option<&str>, &str)> {
    loaded.rejected.iter().map(|row| (row.line, row.column.as_deref(), row.text.as_str())).collect()
}

#[test]
fn every_kind_of_bad_row_can_be_set_aside() {
    let mut table = table_of(&[("a", DataType::Integer), ("b", DataType::Varchar)]);
    std::sync::Arc::make_mut(&mut table.columns)[0].nullable = false;
    let csv = b"a,b\r\n1,\"x\ny\"\r\nten,\"p\"\"q\"\r\n2,y,z\r\n3,\"a\"b\r\n4,\xff\r\n,none\r\n5\r\n6,ok\r\n";
    let loaded = rejecting(6).onto(&table).of(csv);
    loaded.is("a INTEGER, b VARCHAR", &["1|x\ny", "6|ok"]);
    let wanted = [
        (4, Some("a"), "ten,\"p\"\"q\""),
        (5, None, "2,y,z"),
        (6, Some("b"), "3,\"a\"b"),
        (7, Some("b"), "4,\u{fffd}"),
        (8, Some("a"), ",none"),
        (9, None, "5"),
    ];
    assert_eq!(rejected(&loaded), wanted);
    assert!(loaded.rejected[0].message.contains("\"ten\" does not fit INTEGER"));
    rejecting(5).onto(&table).fails(csv, &["more than 5", "line 9"]);
}

#[test]
fn a_rejected_row_has_no_bearing_on_the_types() {
    let loaded = rejecting(9).of("a,b\n1,2\nword,\"x\"y\n3,4\nword,5,6\n");
    assert_eq!(loaded.is("a BIGINT, b BIGINT", &["1|2", "3|4"]).rejected.len(), 2);
}

#[test]
fn an_open_quote_is_more_than_a_bad_row() {
    rejecting(9).fails("a,b\n1,2\n3,\"open\n4,5\n", &["line 3", "never closed"]);
}

#[test]
fn many_bad_rows_come_in_order() {
    let csv = String::from_iter((0..3000).map(|row| if row % 3 == 0 { "x\n".into() } else { format!("{row}\n") }));
    let loaded = rejecting(u64::MAX).onto(&table_of(&[("a", DataType::Integer)])).of(format!("a\n{csv}"));
    assert!(loaded.rejected.iter().map(|row| row.line).eq((2..3002).step_by(3)));
    assert_eq!(loaded.cells.len(), 2000);
}

#[test]
fn short_rows_are_padded() {
    let csv = "a,b,c\r\n1\r\n\r\n2,\"x\r\n\"\r\n3,y,4\r\n5";
    let rows = ["1|NULL|NULL", "2|x\r\n|NULL", "3|y|4", "5|NULL|NULL"];
    Load::with(|options| options.null_padding = true).of(csv).is("a BIGINT, b VARCHAR, c BIGINT", &rows);
    Load::default().fails(csv, &["line 2", "nullPadding"]);
}

#[test]
fn quotes_may_be_escaped() {
    let csv = r#"a,b
"say \"hi\", twice",1
"ends in \\",2
"c:\dir ""x""",3
"#;
    let rows = [r#"say "hi", twice|1"#, r"ends in \|2", r#"c:\dir "x"|3"#];
    Load::with(|options| options.escape = Some(b'\\')).of(csv).is("a VARCHAR, b BIGINT", &rows);
}

#[test]
fn comments_are_passed_over() {
    let csv = b"% by h\xe5nd\na,b\n1,2\n% 3,4\n5,6\n";
    Load::with(|options| options.comment = Some(b'%')).of(csv).is("a BIGINT, b BIGINT", &["1|2", "5|6"]);
}

#[test]
fn null_may_have_several_spellings() {
    let load =
        Load::with(|options| (options.null_text, options.other_null_texts) = (Some("NA".into()), vec!["-".into()]));
    load.of("a,b\nNA,x\n-,\"NA\"\n3,-\n").is("a BIGINT, b VARCHAR", &["NULL|x", "NULL|NA", "3|NULL"]);
}

#[test]
fn dates_may_have_a_format() {
    let load = Load::with(|options| {
        (options.date_format, options.timestamp_format) = (Some("%d/%m/%y".into()), Some("%Y%m%d-%H%M".into()));
    });
    let loaded = load.of("day,at,n\n01/02/24,20240201-0930,1\n,,2\n");
    loaded.is("day DATE, at TIMESTAMP, n BIGINT", &["2024-02-01|2024-02-01 09:30:00|1", "NULL|NULL|2"]);
    load.fails(format!("day\n{}31/02/24\n", "01/02/24\n".repeat(200)), &["line 202", "does not fit DATE"]);
}

#[test]
fn times_and_nanoseconds_keep_their_types() {
    let loaded =
        load("t,at,score\n09:30:00,2024-01-31 09:30:00,1:30\n23:59:59.25,2024-01-31 09:30:00.123456789,2:10\n");
    let rows = ["09:30:00|2024-01-31 09:30:00|1:30", "23:59:59.25|2024-01-31 09:30:00.123456789|2:10"];
    loaded.is("t TIME, at TIMESTAMP_NS, score VARCHAR", &rows);
    load("t\n09:30:00\n25:10:00\n").is("t VARCHAR", &["09:30:00", "25:10:00"]);
    load("at\n9999-01-01 00:00:00\n2024-01-31 09:30:00.123456789\n").notes("nanoseconds");
    let micros = Load::default().onto(&table_of(&[("at", DataType::Timestamp)]));
    micros.fails("at\n2024-01-31 09:30:00.123456789\n", &["line 2", "TIMESTAMP_NS"]);
}
