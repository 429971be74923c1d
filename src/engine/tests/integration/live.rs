//! Random views and random transactions: after every commit, each maintained result equals a fresh run of its query.
//! `BASALT_SEEDS` sets how many histories are tried.

use std::time::Duration;

use basalt::{Batch, Connection, ErrorCode, Field, Live, LiveStep, Piece, Tuning, Value};
use basalt_compute::text::display;

use crate::support::{assert_memory_returns_to, connect, lines, prepared_with, start};

/// Holds a live result as a client does.
struct Subscriber {
    sql: String,
    live: Live,
    batches: Vec<Vec<String>>,
    updates: usize,
}

fn spelled(batch: &Batch, fields: &[Field]) -> Vec<String> {
    let cell = |row, (column, Field { data_type, .. }): (&basalt::Vector, &Field)| match column.value(row, data_type) {
        Value::Null => "NULL".to_owned(),
        value => display(&value, data_type),
    };
    let line = |row| Vec::from_iter(batch.columns().zip(fields).map(|column| cell(row, column))).join(" ");
    (0..batch.len()).map(line).collect()
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

impl Subscriber {
    fn new(connection: &Connection, sql: &str) -> Self {
        let live = connection.live(sql, Vec::new(), Duration::from_secs(3600)).unwrap();
        Self { sql: sql.into(), live, batches: Vec::new(), updates: 0 }
    }

    /// The current result. The changes that come with it must be the way there from the last one.
    fn rows(&mut self) -> Vec<String> {
        let update = loop {
            match self.live.step(Duration::ZERO).unwrap_or_else(|error| panic!("{error}\n{}", self.sql)) {
                LiveStep::Working | LiveStep::Waiting => {}
                LiveStep::Current => return self.batches.concat(),
                LiveStep::Changed(update) => break update,
            }
        };
        let (last, fields) = (std::mem::take(&mut self.batches), self.live.fields());
        for piece in &update.rows {
            match piece {
                Piece::Kept(kept) => self.batches.extend_from_slice(&last[kept.clone()]),
                Piece::New(batch) => self.batches.push(spelled(batch, fields)),
            }
        }
        let (before, after) = (last.concat(), self.batches.concat());
        if let Some(changes) = &update.changes {
            let [added, removed] =
                changes.each_ref().map(|rows| Vec::from_iter(rows.iter().flat_map(|rows| spelled(rows, fields))));
            assert_ne!(before, after, "an update without a change\n{}", self.sql);
            assert!(added.iter().all(|row| !removed.contains(row)), "{}", self.sql);
            assert_eq!(sorted([before, added].concat()), sorted([&after[..], &removed].concat()), "{}", self.sql);
        }
        self.updates += 1;
        after
    }
}

/// Every relation has the columns `k`, `v`, `w` and `f`, so that any can be the input of any other.
struct History {
    random: u64,
    writer: Connection,
    outsider: Connection,
    /// Each table's and view's name, and the query on tables alone that gives its rows.
    relations: Vec<(String, String)>,
    /// Each with the query on tables alone, and whether that fixes the order of its rows.
    subscribers: Vec<(Subscriber, String, bool)>,
    next_id: u64,
    /// Open savepoints, and one more for the transaction.
    depth: usize,
}

const TABLES: [&str; 2] = ["keyed", "plain"];

/// `$1` and `$2` stand for inputs, and `#` for a small number.
const OPERATORS: &[&str] = &[
    "SELECT * FROM $1 WHERE v > # OR w = 'w1'",
    "SELECT k % 3 AS k, coalesce(v, #) - 1 AS v, upper(w) AS w, f * 2 AS f FROM $1",
    "SELECT * FROM $1 UNION ALL SELECT * FROM $2",
    "SELECT * FROM $1 UNION SELECT * FROM $2",
    "SELECT DISTINCT k, v % 2 AS v, w, 0.5::DOUBLE AS f FROM $1",
    "SELECT k, sum(v)::INT AS v, max(w) AS w, sum(f) AS f FROM $1 GROUP BY k",
    "SELECT count(*)::INT AS k, min(v) AS v, w, max(f) AS f FROM $1 GROUP BY w HAVING count(v) > 1",
    "SELECT count(DISTINCT v)::INT AS k, max(k) AS v, min(w) AS w, sum(DISTINCT f) FILTER (v > #) AS f FROM $1",
    "SELECT k, first(v ORDER BY f, v) AS v, last(w ORDER BY v, w) AS w, min(f) AS f FROM $1 GROUP BY k",
    "SELECT k, count(*)::INT AS v, w, sum(f) AS f FROM $1 GROUP BY ROLLUP (k, w)",
    "SELECT a.k, b.v, a.w, b.f FROM $1 a JOIN $2 b ON a.k = b.k AND a.v <= b.v",
    "SELECT a.k, b.v, b.w, a.f FROM $1 a LEFT JOIN $2 b ON a.v = b.k AND a.w = b.w",
    "SELECT b.k, a.v, a.w, b.f FROM $1 a FULL JOIN $2 b ON a.k = b.v AND a.f = b.f",
    "SELECT * FROM $1 a WHERE NOT EXISTS (FROM $2 b WHERE a.k = b.v)",
    "SELECT * FROM $1 WHERE k IN (SELECT v FROM $2)",
    "SELECT a.k, n::INT AS v, a.w, a.f FROM $1 a JOIN range(#) r(n) ON a.k = n",
    "WITH once AS (FROM $1) SELECT a.k, b.v, a.w, b.f FROM once a JOIN once b ON a.v = b.k AND a.w = b.w",
    "SELECT * FROM $1 ORDER BY v DESC, w NULLS FIRST, k, f LIMIT #",
    "SELECT * FROM $1 ORDER BY f DESC NULLS FIRST, k, v, w DESC LIMIT 3 OFFSET #",
    "SELECT DISTINCT ON (k) * FROM $1 ORDER BY k, v, w, f",
];
const RERUN_OPERATORS: &[&str] = &[
    "SELECT k, (rank() OVER (ORDER BY v))::INT AS v, w, f FROM $1",
    "SELECT a.k, b.v, a.w, a.f FROM $1 a JOIN $2 b ON a.k > b.v + 3",
    "SELECT k, quantile_disc(v, 0.5) AS v, min(w) AS w, max(f) AS f FROM $1 GROUP BY k",
];
/// Queries on one table whose rows, and their order, follow from the order of insertion.
const IN_TABLE_ORDER: &[&str] = &[
    "SELECT w, v FROM $1 WHERE v <> #",
    "SELECT w FROM $1 ORDER BY v DESC LIMIT #",
    "SELECT k, f FROM $1 LIMIT 4 OFFSET #",
    "SELECT k, f FROM $1 ORDER BY w LIMIT -#",
    "SELECT ts, first(f), last(f), max(f) FROM (SELECT *, to_timestamp(7 * v) AS ts FROM $1) SAMPLE BY 10s",
    "SELECT ts, w, sum(f) FROM (SELECT *, to_timestamp(7 * v) AS ts FROM $1) SAMPLE BY 5s FILL(PREV)",
    "SELECT ts, w, max(f) FROM (SELECT *, to_timestamp(k) AS ts FROM $1) SAMPLE BY 1s FILL(LINEAR) ORDER BY ts DESC, w",
    "SELECT k, f FROM (SELECT *, to_timestamp(v) AS ts FROM $1) LATEST ON ts PARTITION BY k ORDER BY k",
    "SELECT k, first(v), last(f), any_value(k), arg_max(w, id) FROM $1 GROUP BY k ORDER BY k",
    "SELECT w, avg(v), avg(f), bool_or(v > #), count_if(f > 1), sum(v * 0.5) FROM $1 GROUP BY w ORDER BY w",
    "SELECT k, round(stddev(f) + pi(), 6), round(covar_pop(v, f) + pi(), 6) FROM $1 GROUP BY k ORDER BY k DESC",
];

impl History {
    fn below(&mut self, limit: usize) -> usize {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    #[track_caller]
    fn run(&self, sql: &str) {
        self.writer.execute_script(sql).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    }

    /// A query as it is written, and on tables alone.
    fn query(&mut self, height: usize) -> (String, String) {
        let operators = if self.below(12) == 0 { RERUN_OPERATORS } else { OPERATORS };
        let template = self.pick(operators).replace('#', &self.below(7).to_string());
        let (mut written, mut on_tables) = (template.clone(), template);
        for input in ["$1", "$2"] {
            let (own, expanded) = if height > 0 && self.below(2) == 0 {
                let (own, expanded) = self.query(height - 1);
                (format!("({own})"), expanded)
            } else {
                let place = self.below(self.relations.len());
                let (name, expanded) = self.relations[place].clone();
                (format!("(SELECT k, v, w, f FROM {name})"), expanded)
            };
            (written, on_tables) = (written.replace(input, &own), on_tables.replace(input, &format!("({expanded})")));
        }
        (written, on_tables)
    }

    fn add_view(&mut self) {
        let (name, (written, on_tables)) = (format!("view{}", self.relations.len()), self.query(0));
        self.run(&format!("CREATE MATERIALIZED VIEW {name} AS {written}"));
        self.relations.push((name, on_tables));
    }

    fn add_subscriber(&mut self) {
        let (kind, (mut written, mut on_tables)) = (self.below(3), self.query(1));
        if kind == 0 {
            let table = self.pick(&TABLES);
            written = self.pick(IN_TABLE_ORDER).replace('#', &self.below(7).to_string()).replace("$1", table);
            on_tables.clone_from(&written);
        } else if kind == 1 {
            [written, on_tables] = [written, on_tables].map(|sql| format!("FROM ({sql}) ORDER BY w DESC, f, v, k"));
        }
        self.subscribers.push((Subscriber::new(&self.outsider, &written), on_tables, kind < 2));
    }

    fn write(&mut self) -> String {
        let (table, number) = (self.pick(&TABLES), self.below(7));
        let salt = self.below(1000);
        let random =
            |limit: usize| format!("nullif((id * 7919 + {salt}) * (id + {salt}) % 1009 % {limit}, {limit} - 1)");
        let (k, v, w, f) = (random(6), random(9), format!("'w' || {}", random(4)), format!("{} / 4", random(13)));
        let condition = format!("{} = {}", self.pick(&["k", "v", "id % 7", "id // 4 % 7"]), number);
        match self.below(12) {
            0..5 => {
                let first = self.next_id;
                self.next_id += 1 + self.below(9) as u64;
                format!(
                    "INSERT INTO {table} (id, k, v, w, f) SELECT id, {k}, {v}, {w}, {f} FROM range({first}, {}) r(id)",
                    self.next_id
                )
            }
            5 => format!("UPDATE {table} SET v = {v} WHERE {condition}"),
            6 => format!("UPDATE {table} SET k = {k}, w = {w}, f = {f} WHERE {condition}"),
            7 => format!("REPLACE INTO keyed (id, k, v, w, f) SELECT id, k, {v}, w, f FROM keyed WHERE {condition}"),
            8 => format!("DELETE FROM {table} WHERE v >= (SELECT max(v) FROM {table}) - 2"),
            9 if number == 0 => format!("DELETE FROM {table}"),
            _ => format!("DELETE FROM {table} WHERE {condition}"),
        }
    }

    fn control(&mut self, sql: &str, depth: usize) {
        self.run(sql);
        self.depth = depth;
    }

    fn step(&mut self) {
        match (self.below(24), self.depth) {
            (0..3, 0) => self.control("BEGIN", 1),
            (0..3, _) => self.control("COMMIT", 0),
            (3..5, 1..) => self.control("ROLLBACK", 0),
            (5..7, depth @ 1..) => self.control(&format!("SAVEPOINT s{depth}"), depth + 1),
            (7..9, depth @ 2..) => self.control(&format!("ROLLBACK TO s{}", depth - 1), depth),
            (9, _) => {
                let changes = [
                    "CREATE TABLE other (a INT); DROP TABLE other",
                    "ALTER TABLE plain ADD COLUMN IF NOT EXISTS extra INT",
                    "ALTER TABLE plain DROP COLUMN IF EXISTS extra",
                    "CREATE OR REPLACE TABLE plain AS FROM plain WHERE k > 0",
                ];
                let change = self.pick(&changes);
                self.run(change);
            }
            (10, _) => {
                // A write that is cancelled somewhere on its way.
                let sql = self.write();
                let mut task = start(&self.writer, &sql);
                let _ = (0..self.below(60)).try_for_each(|_| task.step(Duration::ZERO).map(drop));
            }
            _ => {
                let sql = self.write();
                self.run(&sql);
            }
        }
    }

    fn check(&mut self) {
        for (name, on_tables) in &self.relations[TABLES.len()..] {
            let reader = if self.depth > 0 && self.random & 64 == 0 { &self.outsider } else { &self.writer };
            assert_eq!(sorted(lines(reader, &format!("FROM {name}"))), sorted(lines(reader, on_tables)), "{on_tables}");
        }
        // The first subscriber is slow, so it gets many commits as one.
        let skipped = usize::from(self.below(4) > 0);
        for (subscriber, on_tables, is_ordered) in &mut self.subscribers[skipped..] {
            let both = [subscriber.rows(), lines(&self.outsider, on_tables)];
            let [live, fresh] = if *is_ordered { both } else { both.map(sorted) };
            assert_eq!(live, fresh, "{}", subscriber.sql);
        }
    }
}

#[test]
fn maintained_results_equal_fresh_runs() {
    let seeds = std::env::var("BASALT_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let (mut incremental, mut updates) = (0, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let writer =
            connect(1 + usize::from(seed % 4 == 3), if seed % 3 == 2 { Tuning::default() } else { Tuning::tiny() });
        let relations = TABLES.map(|name| (name.into(), format!("SELECT k, v, w, f FROM {name}"))).into();
        let outsider = writer.database().connect();
        let mut history =
            History { random: seed, writer, outsider, relations, subscribers: Vec::new(), next_id: 0, depth: 0 };
        history.run(
            "CREATE TABLE keyed (id INT PRIMARY KEY, k INT, v INT, w VARCHAR, f DOUBLE);
             CREATE TABLE plain (id INT, k INT, v INT, w VARCHAR, f DOUBLE)",
        );
        for _ in 0..3 {
            for _ in 0..3 {
                let sql = history.write();
                history.run(&sql);
            }
            history.add_view();
            history.add_subscriber();
            history.add_subscriber();
        }
        for _ in 0..40 {
            history.step();
            history.check();
        }
        for (subscriber, ..) in history.subscribers.drain(..) {
            (incremental, updates) =
                (incremental + u64::from(subscriber.live.is_incremental()), updates + subscriber.updates as u64);
        }
        history.run(if history.depth > 0 { "ROLLBACK" } else { "" });
        history.run("DROP TABLE keyed, plain CASCADE");
        assert_memory_returns_to(&history.writer, 0);
    }
    assert!(incremental > 4 * seeds && updates > 20 * seeds, "{incremental} were incremental, with {updates} updates");
}

#[test]
fn every_operator_is_maintained() {
    let connection = prepared_with("CREATE TABLE t (id INT, k INT, v INT, w VARCHAR, f DOUBLE)");
    for (templates, is_incremental) in [(OPERATORS, true), (IN_TABLE_ORDER, true), (RERUN_OPERATORS, false)] {
        for template in templates {
            let sql = template.replace('#', "3").replace("$1", "t").replace("$2", "t");
            let mut subscriber = Subscriber::new(&connection, &sql);
            subscriber.rows();
            assert_eq!(
                subscriber.live.is_incremental(),
                is_incremental,
                "{:?}",
                lines(&connection, &format!("EXPLAIN {sql}"))
            );
        }
    }
}

/// A step of no length ends at the first pause, so the number of steps measures work without a clock.
#[test]
fn the_work_of_a_change_does_not_grow_with_the_table() {
    let steps = |rows: usize, key: &str, sql: &str| {
        let connection = connect(1, Tuning { batch_rows: 16, ..Tuning::default() });
        let fill = format!("INSERT INTO t SELECT i, i % 10, i / 8 FROM range({rows}) r(i)");
        connection.execute_script(&format!("CREATE TABLE t (id INT {key}, k INT, v DOUBLE); {fill}")).unwrap();
        let mut subscriber = Subscriber::new(&connection, sql);
        subscriber.rows();
        // A join indexes its rows by value at the first deletion.
        connection.execute_script("DELETE FROM t WHERE id BETWEEN 20 AND 60").unwrap();
        subscriber.rows();
        let highest = rows - 1;
        connection
            .execute_script(&format!("UPDATE t SET v = -1 WHERE id = 7; DELETE FROM t WHERE id = {highest}"))
            .unwrap();
        std::iter::repeat_with(|| subscriber.live.step(Duration::ZERO).unwrap())
            .take_while(|step| matches!(step, LiveStep::Working))
            .count()
    };
    for key in ["PRIMARY KEY", ""] {
        for sql in [
            "SELECT k, sum(v), min(v), max(v), count(DISTINCT v) FROM t GROUP BY k",
            "SELECT id FROM t ORDER BY v DESC LIMIT 5",
            "SELECT a.id, b.v FROM t a LEFT JOIN t b ON a.id = b.id + 1",
        ] {
            let (small, large) = (steps(100, key, sql), steps(4000, key, sql));
            assert!(large <= small + 10, "{small} steps, and then {large}, for {sql}");
        }
    }
}

#[test]
fn a_subscription_follows_the_schema_or_ends() {
    let connection = prepared_with("CREATE TABLE t (a INT); INSERT INTO t VALUES (1); CREATE VIEW v AS FROM t");
    let mut subscriber = Subscriber::new(&connection, "FROM v");
    let mut after = |script: &str| {
        connection.execute_script(script).unwrap();
        (subscriber.rows().join(", "), subscriber.updates, subscriber.live.is_incremental())
    };
    assert_eq!(after(""), ("1".into(), 1, true));
    assert_eq!(after("CREATE TABLE other (a INT); CREATE INDEX by_a ON t (a)"), ("1".into(), 1, true));
    assert_eq!(after("ALTER TABLE t ADD COLUMN b INT DEFAULT 5"), ("1 5".into(), 2, true));
    assert_eq!(after("CREATE OR REPLACE VIEW v AS SELECT median(b) FROM t"), ("5.0".into(), 3, false));
    connection.execute_script("DROP TABLE t").unwrap();
    assert_eq!(subscriber.live.step(Duration::MAX).unwrap_err().code, ErrorCode::UnknownTable);
    assert_eq!(subscriber.live.step(Duration::MAX).unwrap_err().code, ErrorCode::InvalidArgument);
}
