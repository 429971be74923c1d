//! Files from pyarrow, which `samples/make.py` writes.

use crate::support::{check_summaries, read, sample, tiny, usual};

const IN_BOTH: &str = r#"bool BOOLEAN: true | NULL | false
i8 TINYINT: -128 | NULL | 127
u16 USMALLINT: 0 | NULL | 65535
u32 UINTEGER: 1 | NULL | 4294967295
i64 BIGINT: -9223372036854775808 | NULL | 9223372036854775807
u64 UBIGINT: 1 | NULL | 18446744073709551615
half FLOAT: -1.5 | NULL | 65504.0
double DOUBLE: 0.1 | NULL | nan
decimal DECIMAL(9,2): -7.05 | NULL | 9999999.99
wide VARCHAR: -0.05 | NULL | 1000000000000000000000000000000000000000000000.00
text VARCHAR: é | NULL | a string that is too long for a view
fixed BLOB: ab | NULL | \x00\xFF
coded VARCHAR: x | NULL | x
date DATE: 1969-12-31 | NULL | 2024-02-29
time TIME: 00:00:00.001 | NULL | 23:59:59
zoned TIMESTAMP WITH TIME ZONE: 1969-12-31 23:59:59.999+00 | NULL | 2024-02-29 12:00:00+00
nanos TIMESTAMP_NS: 1969-12-31 23:59:59.999999999 | NULL | 1970-01-01 00:00:00.000000001
uuid UUID: 00000000-0000-0000-0000-000000000001 | NULL | ffffffff-ffff-ffff-ffff-ffffffffffff
json JSON: [1] | NULL | {}
nothing NULL: NULL | NULL | NULL
list INTEGER[][]: [[1, NULL], NULL, []] | NULL | []
struct STRUCT(a INTEGER, b VARCHAR[]): {'a': 1, 'b': [x]} | NULL | {'a': NULL, 'b': NULL}
map STRUCT(key VARCHAR, value INTEGER)[]: [{'key': k, 'value': 1}, {'key': l, 'value': NULL}] | NULL | []"#;

const IN_ARROW: &str = "view VARCHAR: short | NULL | a string that is too long for a view
list_view INTEGER[]: [2, 3] | NULL | [1, 2]
fixed_list INTEGER[]: [1, 2] | NULL | [NULL, 4]
runs VARCHAR: r | r | NULL
date64 DATE: 1969-12-31 | NULL | 1970-01-01
duration INTERVAL: 00:01:30 | NULL | -00:00:01
interval INTERVAL: 1 year 2 months | NULL | 3 days 00:00:00.000001
decimal32 DECIMAL(4,1): -1.5 | NULL | 999.9
coded_list BIGINT[]: [7, NULL] | [] | [7]
hidden_time TIME: 00:00:00 | NULL | 00:00:01
hidden_text VARCHAR: a | NULL | b";

fn check(name: &str, expected: &str) {
    let mut row_by_row = tiny();
    (row_by_row.tuning.morsel_rows, row_by_row.tuning.pack_rows) = (1, 2);
    for context in [usual(), row_by_row] {
        let columns = read(&sample(name), &context).unwrap().columns();
        columns.iter().zip(expected.lines()).for_each(|(column, expected)| assert_eq!(column, expected, "{name}"));
        assert_eq!(columns.len(), expected.lines().count(), "{name}");
    }
}

#[test]
fn arrow_types() {
    for name in ["plain.arrows", "zstd.arrows", "lz4.arrow"] {
        check(name, &[IN_BOTH, IN_ARROW].join("\n"));
    }
}

#[test]
fn parquet_types() {
    for name in ["brotli.parquet", "encodings.parquet"] {
        check(name, IN_BOTH);
        assert!(check_summaries(&sample(name)) >= 16);
    }
}

#[test]
fn dictionaries_are_extended_and_replaced() {
    check("dictionaries.arrows", "word VARCHAR: a | b | c | a | z | NULL");
}

#[test]
fn int96_keeps_nanoseconds_if_it_has_any() {
    let expected = "zoned TIMESTAMP: 1969-12-31 23:59:59.999 | NULL | 2024-02-29 12:00:00
nanos TIMESTAMP_NS: 1969-12-31 23:59:59.999999999 | NULL | 1970-01-01 00:00:00.000000001";
    check("int96.parquet", expected);
}
