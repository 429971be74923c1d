//! Files in SQL, natively. The JavaScript host has its own tests, which also cover the options.

use std::fs;
use std::path::PathBuf;

use basalt::{ErrorCode, ExportOptions, Format, LoadOptions, Tuning};

use crate::support::{assert_memory_returns_to, connect, lines};

const ROWS: &str = "SELECT i AS n, 'row ' || i % 7 AS label FROM range(100) r(i)";

fn empty_folder(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(folder.join("in/day=2")).unwrap();
    folder
}

#[test]
fn each_format_can_be_exported_loaded_and_queried() {
    let connection = connect(3, Tuning::tiny());
    for format in [Format::Csv, Format::Json, Format::JsonLines, Format::Parquet, Format::Arrow, Format::ArrowFile] {
        let mut file = Vec::new();
        connection.export_to(ROWS, &[], ExportOptions::new(format), &mut file).unwrap();
        connection.load_from("t", &file[..], LoadOptions::default()).unwrap();
        connection.database().register("f", file).unwrap();
        for query in ["FROM t", "FROM 'f'", "FROM 'f' WHERE n < 50 UNION ALL FROM 'f' WHERE n IN (FROM range(50, 100))"]
        {
            assert_eq!(lines(&connection, query), lines(&connection, ROWS), "{format:?}");
        }
        assert_eq!(lines(&connection, "SELECT n FROM 'f' LIMIT -2"), ["98", "99"], "{format:?}");
        connection.execute("DROP TABLE t", &[]).unwrap();
        assert!(connection.database().unregister("f"));
        assert_memory_returns_to(&connection, 0);
    }
}

#[test]
fn copy_and_patterns_work_below_an_allowed_path() {
    let (connection, folder) = (connect(3, Tuning::default()), empty_folder("patterns").join("in"));
    connection.database().allow_path(&folder).unwrap();
    let path = |name: &str| [folder.join(name).to_str().unwrap().into()];
    for name in ["day=2/a.csv.gz", "day=2/b.parquet"] {
        assert_eq!(connection.execute(format!("COPY ({ROWS}) TO ?"), &path(name)), Ok(100));
    }
    let sql = format!("SELECT sum(n), sum(day) FROM '{}/*/*'", folder.display());
    assert_eq!(lines(&connection, &sql), ["9900 400"]);
    assert!(connection.execute("COPY (SELECT (i || 'x')::INT FROM range(9) r(i)) TO ?", &path("failed.csv")).is_err());
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn nothing_outside_an_allowed_path_can_be_reached() {
    let (connection, folder) = (connect(1, Tuning::default()), empty_folder("access"));
    fs::write(folder.join("inner.csv"), "a\n1\n").unwrap();
    std::os::unix::fs::symlink(folder.join("inner.csv"), folder.join("in/link.csv")).unwrap();
    connection.database().allow_path(folder.join("in")).unwrap();
    for name in ["inner.csv", "in/../inner.csv", "in/none/../../inner.csv", "in/link.csv", "*.csv"] {
        for sql in ["FROM read_csv(?)", "COPY (SELECT 1) TO ?"] {
            let error = connection.execute(sql, &[folder.join(name).to_str().unwrap().into()]).unwrap_err();
            assert_eq!(error.code, ErrorCode::Forbidden, "{name}");
        }
    }
}
