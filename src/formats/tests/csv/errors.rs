//! Files that cannot be loaded.

use basalt_types::ErrorCode;

use crate::support::Load;

#[test]
fn a_row_of_the_wrong_width_is_named() {
    let error = Load::default().fails("a,b\n\"x\ny\",2\n\n3,4,five\n", &["line 5, column 3", "expected 2", "\"five\""]);
    assert_eq!(error.code, ErrorCode::InvalidFile);
    Load::default().fails("a,b,c\n1,2,3\n4,5\n", &["line 3, column 2 (\"b\")", "found 2"]);
    Load::default().fails("a,b\n1,2,3\n4,5,6\n", &["line 2", "found 3"]);
    Load::default().fails("a,b\n1\n2\n3\n", &["line 2", "found 1"]);
}

#[test]
fn bad_quotes_are_named() {
    Load::default().fails("a,b\n1,2\n3,\"open\n4,5\n", &["line 3, column 2", "open", "never closed"]);
    Load::default().fails("a,\"b\n1,2\n", &["line 1", "never closed"]);
    for value in ["\"x\"y", "\"x\"y\"", "\"x\\\"y\"", "\"x\" \"y\""] {
        Load::default().fails(format!("a,b\n1,2\n3,{value}\n"), &["line 3, column 2", "closing quote"]);
    }
}

#[test]
fn bad_bytes_are_named() {
    Load::default().fails(b"a,b\n1,x\n2,bl\xe5\n", &["line 3, column 2 (\"b\")", "bl\u{fffd}", "UTF-8"]);
    Load::default().fails(b"a,\xe5r\n1,2\n", &["line 1, column 2", "UTF-8"]);
    Load::default().fails(b"a\nx\xffy\n", &["line 2", "UTF-8"]);
}

#[test]
fn the_first_of_many_faults_is_reported() {
    let csv = format!("a,b\n{}1,\"x\"y\n{}", "1,2\n".repeat(500), "\"x\"y,2\n1,2,3\n".repeat(500));
    Load::default().fails(csv, &["line 502, column 2"]);
}

#[test]
fn other_formats_are_named() {
    for (bytes, name) in [(&b"\x1f\x8b\x08\0"[..], "gzip"), (b"PK\x03\x04", "Excel"), (b"a\0,\0b\0", "UTF-16")] {
        assert_eq!(Load::default().fails(bytes, &[name]).code, ErrorCode::Unsupported);
    }
    Load::default().fails("\n\n", &["empty"]);
}

#[test]
fn options_are_checked() {
    for delimiter in [b'"', b'\n', 0xa7] {
        let error = Load::with(|options| options.delimiter = Some(delimiter)).fails("a\n", &["delimiter"]);
        assert_eq!(error.code, ErrorCode::InvalidArgument);
    }
}
