//! The column copy's life, the router's choices and the limits on analytics.

use basalt::{Connection, Database, Engine, ErrorCode, Options, Step, Tuning};

use crate::support::{advance, connect, finish, lines, options, prepared_with, start};

const ACCOUNTS: &str = "CREATE TABLE t (id INT PRIMARY KEY, g INT, word TEXT, KEY (g));
    INSERT INTO t SELECT i, i * 7 % 20000, 'word ' || i % 10 FROM range(20000) r(i)";

fn engine(connection: &Connection, sql: &str) -> Engine {
    let mut stream = connection.stream(sql, &[]).unwrap();
    stream.by_ref().for_each(|rows| drop(rows.unwrap()));
    stream.summary().unwrap().engine
}

fn state(connection: &Connection) -> String {
    lines(connection, "SELECT load_state, pending_changes FROM system.tables WHERE name = 't'").remove(0)
}

#[test]
fn each_run_is_routed_by_its_own_values() {
    let connection = prepared_with(ACCOUNTS);
    connection.execute_script("CREATE TABLE few AS SELECT 5 AS g").unwrap();
    let cases = [
        ("SELECT max(word) FROM t WHERE g < 3", Engine::Row, "range of index t_g_idx"),
        ("SELECT max(word) FROM t WHERE g < 9000", Engine::Column, "Using secondary engine"),
        ("SELECT word FROM t WHERE g IN (4, 5)", Engine::Row, "lookups in index t_g_idx"),
        ("SELECT word FROM t JOIN few USING (g)", Engine::Mixed, "lookups in index t_g_idx"),
        ("SELECT word FROM t ORDER BY id DESC LIMIT 3", Engine::Row, "ordered read of index t_pkey"),
        ("SELECT word FROM t LIMIT 3", Engine::Row, "row scan"),
    ];
    for (sql, wanted, way) in cases {
        assert_eq!(engine(&connection, sql), wanted, "{sql}");
        for verb in ["EXPLAIN", "EXPLAIN ANALYZE"] {
            let plan = lines(&connection, &format!("{verb} {sql}")).remove(0);
            assert!([way, "row cost", "column cost", "because"].iter().all(|part| plan.contains(part)), "{plan}");
        }
    }
}

#[test]
fn a_lifted_literal_is_reported_where_it_was_written() {
    let connection = prepared_with(ACCOUNTS);
    for (sql, column) in
        [("INSERT INTO t VALUES (100000, 'x', NULL)", 31), ("SELECT 1 FROM t WHERE g = 100 AND id = 'x'", 40)]
    {
        let error = connection.execute(sql, &[]).unwrap_err();
        assert_eq!((error.code, error.position.unwrap().column), (ErrorCode::Conversion, column));
    }
    let surplus = connection.query("SELECT g FROM t WHERE id = 1", &[2.into()]);
    assert_eq!(surplus.unwrap_err().code, ErrorCode::InvalidArgument);
}

#[test]
fn writes_go_on_during_a_load_and_many_changes_are_applied_at_once() {
    let connection = connect(1, Tuning { pack_rows: 1000, pending_rows: 100, ..Tuning::default() });
    connection.execute_script(ACCOUNTS).unwrap();
    let mut load = start(&connection, "ALTER TABLE t SECONDARY_LOAD");
    while !load.has_committed() {
        load.step(std::time::Duration::ZERO).unwrap();
    }
    assert_eq!(state(&connection), "loading 0");
    finish(start(&connection, "DELETE FROM t WHERE id = 5")).unwrap();
    finish(load).unwrap();
    assert_eq!(connection.database().upkeep_due_in().map(|rest| rest.as_millis() <= 200), Some(true));
    assert_eq!(lines(&connection, "SELECT count(word) FROM t"), ["19999"]);

    finish(start(&connection, "UPDATE t SET word = 'other' WHERE id < 50")).unwrap();
    assert_eq!(state(&connection), "loaded 0");
    for id in 100..200 {
        finish(start(&connection, &format!("UPDATE t SET g = 0 WHERE id = {id}"))).unwrap();
    }
    finish(connection.database().upkeep().unwrap()).unwrap();
    assert_eq!((state(&connection), connection.database().upkeep_due_in()), ("loaded 0".into(), None));
}

#[test]
fn an_automatic_copy_gives_way_when_memory_is_short() {
    const LIMIT: u64 = 8 << 20;
    let connection = Database::open(Options { memory_limit: LIMIT, ..options(1, Tuning::default()) }).connect();
    connection.execute_script(ACCOUNTS).unwrap();
    let (budget, scan) = (connection.database().budget(), "SELECT max(word), sum(g) FROM t");
    let room = LIMIT - budget.used();
    assert_eq!((engine(&connection, scan), state(&connection)), (Engine::Column, "automatic 0".into()));
    let taken = budget.reserve_buffer("testing", room - 30_000).unwrap();
    assert_eq!((state(&connection), engine(&connection, scan)), ("not loaded 0".into(), Engine::Row));
    assert_eq!(connection.execute("ALTER TABLE t SECONDARY_LOAD", &[]).unwrap_err().code, ErrorCode::OutOfMemory);
    assert_eq!(connection.execute("UPDATE t SET g = -g", &[]).unwrap_err().code, ErrorCode::OutOfMemory);
    drop(taken);
    assert_eq!(lines(&connection, "SELECT min(g) FROM t"), ["0"]);
    connection.execute_script("ALTER TABLE t SECONDARY_LOAD").unwrap();
    assert!(budget.reserve_buffer("testing", room - 30_000).is_err());
    assert_eq!(state(&connection), "loaded 0");
}

#[test]
fn memory_stays_flat_under_updates_and_deletes() {
    for store in ["row", "column"] {
        let connection = connect(1, Tuning { pack_rows: 256, ..Tuning::default() });
        let create = format!("CREATE TABLE t (id INT PRIMARY KEY, word TEXT) ENGINE = {store}");
        connection.execute_script(&format!("{create}; INSERT INTO t SELECT i, 'w' FROM range(600) r(i)")).unwrap();
        let used = (0..120).map(|round| {
            let round = format!(
                "UPDATE t SET word = repeat('{round:04}', 9) || id % 20 WHERE id % 3 = {round} % 3;
                 DELETE FROM t WHERE id < 50 * ({round} + 1);
                 INSERT INTO t SELECT 600 + 50 * {round} + i, 'w' FROM range(50) r(i);
                 SELECT /*+ SET_VAR(use_secondary_engine = FORCED) */ max(word), sum(id) FROM t"
            );
            connection.execute_script(&round).unwrap();
            connection.database().memory_used()
        });
        let used = Vec::from_iter(used);
        let [early, late] = [&used[..30], &used[90..]].map(|rounds| *rounds.iter().max().unwrap());
        assert!(late < early + early / 4, "{store}: {early} bytes at first, and then {late}");
    }
}

#[test]
fn analytics_are_held_to_their_threads_and_memory() {
    let connection = connect(3, Tuning::default());
    connection.execute_script(ACCOUNTS).unwrap();
    connection.execute_script("SET analytics_threads = 2; SET analytics_memory_limit = '100KB'").unwrap();
    assert!(lines(&connection, "EXPLAIN ANALYZE SELECT sum(g) FROM t")[0].ends_with("threads: 2"));
    let sort = "SELECT i FROM range(100000) r(i) ORDER BY -i";
    assert!(connection.query(sort, &[]).unwrap_err().message.contains("Raise analytics_memory_limit"));
    assert_eq!(connection.execute(format!("CREATE TABLE sorted AS {sort}"), &[]).unwrap(), 100_000);
}

#[test]
fn a_write_waits_for_a_transaction_until_it_ends_or_the_time_is_up() {
    let first = prepared_with("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)");
    let second = first.database().connect();
    let mut write = start(&second, "INSERT INTO t VALUES (2)");
    assert!(matches!(advance(&mut write), Ok(Step::Waiting)));
    second.execute_script("SET lock_wait_timeout = 0").unwrap();
    assert_eq!(second.execute("DELETE FROM t", &[]).unwrap_err().code, ErrorCode::LockTimeout);
    drop(first);
    finish(write).unwrap();
    assert_eq!(lines(&second, "FROM t"), ["2"]);
}
