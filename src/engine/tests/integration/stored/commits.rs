//! What commits and checkpoints cost, and when others see them.

use std::time::Duration;

use basalt::{Connection, Database, ErrorCode, Options, Step, Task, Tuning};

use super::simulated::SimulatedDisk;
use super::{Scratch, dump, open, open_with};
use crate::support::{finish, lines, options, start};

fn open_full_size(disk: &SimulatedDisk) -> Connection {
    open_with(disk, None, options(3, Tuning::default())).unwrap()
}

fn until_its_flush(connection: &Connection, sql: &str) -> Task {
    let mut task = start(connection, sql);
    while !task.is_flushing() {
        assert!(matches!(task.step(Duration::from_secs(1)).unwrap(), Step::Working));
    }
    task
}

#[test]
fn commits_that_are_ready_together_share_a_flush_and_its_failure() {
    let disk = SimulatedDisk::default();
    let connection = open_full_size(&disk);
    connection.execute("CREATE TABLE t (n INT PRIMARY KEY)", &[]).unwrap();
    let insert = |n| until_its_flush(&connection, &format!("INSERT INTO t VALUES ({n})"));
    let (flushes, tasks) = (disk.medium().flushes, Vec::from_iter((0..20).map(insert)));
    tasks.into_iter().for_each(|task| drop(finish(task).unwrap()));
    assert_eq!(disk.medium().flushes, flushes + 1);

    let tasks = Vec::from_iter((20..25).map(insert));
    disk.medium().faults = 0b10;
    assert_eq!(lines(&connection, "SELECT count(*) FROM t"), ["20"]);
    tasks.into_iter().for_each(|task| assert_eq!(finish(task).unwrap_err().code, ErrorCode::Io));
    connection.execute("INSERT INTO t VALUES (20)", &[]).unwrap();
    assert_eq!(lines(&open_full_size(&SimulatedDisk::with(disk.image())), "SELECT count(*) FROM t"), ["21"]);
}

#[test]
fn threads_commit_at_once() {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, 1).unwrap();
    connection.execute("CREATE TABLE t (writer INT, n INT, PRIMARY KEY (writer, n))", &[]).unwrap();
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let own = connection.database().connect();
            scope.spawn(move || {
                for n in 0..100 {
                    own.execute("INSERT INTO t VALUES (?, ?)", &[writer.into(), n.into()]).unwrap();
                    assert_eq!(lines(&own, &format!("SELECT max(n) FROM t WHERE writer = {writer}")), [n.to_string()]);
                }
            });
        }
    });
    assert_eq!(lines(&open(&SimulatedDisk::with(disk.image()), 1).unwrap(), "SELECT count(*) FROM t"), ["400"]);
}

#[test]
fn temporary_objects_never_reach_the_disk() {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, 0).unwrap();
    let before = disk.image();
    connection.execute_script("CREATE TEMP TABLE big AS FROM range(5000); CREATE TEMP VIEW v AS FROM big").unwrap();
    assert_eq!(disk.image(), before);
    connection.execute("CREATE TABLE kept AS FROM v LIMIT 2000", &[]).unwrap();
    assert_eq!(lines(&open(&SimulatedDisk::with(disk.image()), 0).unwrap(), "SHOW TABLES"), ["kept"]);
}

#[test]
fn only_what_is_used_is_read_and_only_what_changed_is_written() {
    let disk = SimulatedDisk::default();
    let script = "CREATE TABLE wide AS SELECT i, i % 100 AS small, i / 3 AS a, i / 7 AS b FROM range(400000) t(i);
        CREATE TABLE keyed (id INT PRIMARY KEY, note VARCHAR)";
    open_full_size(&disk).execute_script(script).unwrap();
    let size = disk.medium().size();
    assert!(disk.medium().bytes_written < size + size / 20, "a load is written once");

    let connection = open_full_size(&disk);
    assert_eq!(lines(&connection, "SELECT sum(small) FROM wide"), ["19800000"]);
    assert!(disk.medium().bytes_read < size / 10 && connection.database().memory_used() < size as u64 / 10);

    connection.execute("INSERT INTO keyed SELECT i, repeat('n', 100) FROM range(30000) t(i)", &[]).unwrap();
    disk.medium().bytes_written = 0;
    connection
        .execute_script("UPDATE wide SET small = 0 WHERE i = 7; UPDATE keyed SET note = '' WHERE id = 7")
        .unwrap();
    connection.execute("CHECKPOINT", &[]).unwrap();
    assert!(disk.medium().current[1].len() < 100 && disk.medium().bytes_written < 400_000);
    let sums = "SELECT (SELECT sum(small) FROM wide), (SELECT sum(length(note)) FROM keyed)";
    assert_eq!(lines(&open_full_size(&disk), sums), ["19799993 2999900"]);
}

#[test]
fn a_column_that_does_not_fit_in_memory_takes_none() {
    let disk = SimulatedDisk::default();
    open_full_size(&disk)
        .execute("CREATE TABLE t AS SELECT i % 9 AS small, i / 3 AS a FROM range(400000) t(i)", &[])
        .unwrap();
    let connection = open_with(&disk, None, Options { memory_limit: 2 << 20, ..Options::default() }).unwrap();
    for sql in ["SELECT sum(a) FROM t", "SELECT count(*) FROM t WHERE a % 2 = 1"] {
        assert_eq!(connection.query(sql, &[]).unwrap_err().code, ErrorCode::OutOfMemory);
        assert!(connection.database().memory_used() < 10_000);
    }
    assert_eq!(lines(&connection, "SELECT max(small) FROM t"), ["8"]);
}

#[test]
fn space_comes_back_by_itself_but_not_from_under_a_reader() {
    let disk = SimulatedDisk::default();
    let script = "CREATE TABLE early AS SELECT i / 3 AS a FROM range(400000) t(i);
        CREATE TABLE late AS SELECT i / 2 AS a FROM range(140000) t(i)";
    open_full_size(&disk).execute_script(script).unwrap();
    let (connection, full) = (open_full_size(&disk), disk.medium().size());
    let mut reader = start(&connection, "SELECT max(a)::INT FROM early");
    connection.execute_script("DROP TABLE early; CREATE TABLE other AS FROM late; DROP TABLE other").unwrap();
    connection.database().checkpoint().wait().unwrap();
    let Step::Rows(rows) = crate::support::advance(&mut reader).unwrap() else { panic!("no rows") };
    assert_eq!(rows.column(0).ints().get(0), 133_333);
    drop(reader);
    while let Some(upkeep) = connection.database().upkeep() {
        finish(upkeep).unwrap();
    }
    assert!(disk.medium().size() < full / 3, "{} of {full}", disk.medium().size());
    assert_eq!(lines(&open_full_size(&disk), "SELECT max(a) FROM late"), ["69999.5"]);
}

#[test]
fn the_files_stay_small_under_endless_updates() {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, 0).unwrap();
    connection.execute_script("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)").unwrap();
    for _ in 0..1000 {
        connection.execute("UPDATE t SET n = n + 1", &[]).unwrap();
        assert!(disk.medium().size() < 16_000);
    }
    // Nobody does the upkeep here.
    for _ in 0..1000 {
        finish(start(&connection, "UPDATE t SET n = n + 1")).unwrap();
        assert!(disk.medium().size() < 30_000);
    }
    assert_eq!(lines(&open(&disk, 0).unwrap(), "SELECT n FROM t"), ["2000"]);
}

#[test]
fn a_full_disk_is_emptied_by_dropping_a_table() {
    let disk = SimulatedDisk::default();
    let connection = open_full_size(&disk);
    connection.execute_script("CREATE TABLE big AS FROM range(500000); CREATE TABLE notes (body VARCHAR)").unwrap();
    let size = disk.medium().size();
    disk.medium().capacity = Some(size);
    let insert = || connection.execute("INSERT INTO notes VALUES (repeat(uuid()::VARCHAR, 300))", &[]);
    let acknowledged = (0..100).filter(|_| insert().is_ok()).count();
    assert_eq!(insert().unwrap_err().code, ErrorCode::StorageFull);
    assert_eq!(connection.execute("CREATE TABLE copy AS FROM big", &[]).unwrap_err().code, ErrorCode::StorageFull);
    connection.execute("DROP TABLE big", &[]).unwrap();
    for _ in 0..30 {
        insert().unwrap();
    }
    assert_eq!(lines(&open_full_size(&disk), "SELECT count(*) FROM notes"), [(acknowledged + 30).to_string()]);
}

#[test]
fn a_directory_has_one_owner_at_a_time() {
    let scratch = Scratch::new("owner");
    let path = scratch.0.join("nested/db");
    let open = || Database::open_directory(&path, None, Options::default()).map(|database| database.connect());
    let first = open().unwrap();
    first.execute("CREATE TABLE t AS SELECT 1 AS n", &[]).unwrap();
    assert_eq!(open().err().unwrap().code, ErrorCode::Locked);
    let before = dump(&first).unwrap();
    drop(first);
    std::fs::write(path.join("lock.4194305"), "").unwrap();
    assert_eq!(dump(&open().unwrap()).unwrap(), before);
    assert_eq!(path.read_dir().unwrap().count(), 2);
}
