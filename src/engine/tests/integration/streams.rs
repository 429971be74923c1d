//! The join of maintained results against the batch join. `BASALT_SEEDS` sets how many random histories are tried.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use basalt::{Connection, DataType, Database, ErrorCode, Options, Step, Task, Tuning};
use basalt_compute::text::display;

use crate::support::{advance, assert_memory_returns_to, connect, lines, prepared_with};

const DELAY: u64 = 12;
const NAMES: [&str; 3] = ["a", "b", "c"];
/// With whether the result is complete after each write, rather than once the watermarks have passed.
const QUERIES: [(&str, bool); 11] = [
    ("SELECT x.v, y.v FROM @a x JOIN @b y ON x.k = y.k AND y.t BETWEEN x.t - 3 AND x.t + 9", true),
    ("SELECT x.v, y.v FROM @a x JOIN @b y ON x.k = y.k AND x.v % 3 <> y.v % 3", true),
    ("SELECT x.v, y.v FROM @a x JOIN @a y ON 'k' || x.k = 'k' || y.k AND y.t > x.t AND y.t < x.t + 7", true),
    ("SELECT x.v, y.v FROM @a x JOIN @b y ON x.k = y.k AND x.t >= y.t + 2", true),
    (
        "SELECT x.v, y.v FROM @a x LEFT JOIN @b y ON x.k = y.k AND y.t BETWEEN x.t + 1 AND x.t + 6 AND y.v % 2 = 0",
        false,
    ),
    ("SELECT x.v, y.v FROM @a x FULL JOIN @b y ON x.k = y.k AND x.t - y.t BETWEEN -2 AND 1", false),
    ("SELECT x.v, 0 FROM @a x WHERE EXISTS (FROM @b y WHERE x.k = y.k AND y.t BETWEEN x.t - 8 AND x.t + 2)", true),
    (
        "SELECT x.v * 1000 + coalesce(y.v, 0), z.v FROM @a x LEFT JOIN @b y ON x.k = y.k AND y.t BETWEEN x.t AND x.t + 3 \
         LEFT JOIN @c z ON z.k = x.k AND z.t BETWEEN x.t - 4 AND x.t + 4",
        false,
    ),
    (
        "SELECT x.v, z.v FROM (FROM @a UNION ALL FROM @b) x JOIN @b y ON x.k = y.k AND y.t BETWEEN x.t - 2 AND x.t + 2 \
         JOIN @c z ON z.k = y.k AND z.t = y.t",
        true,
    ),
    ("SELECT x.k, sum(x.v * y.v) FROM @a x JOIN @b y ON x.k = y.k AND y.t BETWEEN x.t AND x.t + 5 GROUP BY x.k", true),
    ("SELECT x.v, y.v FROM @a x LEFT JOIN @b y ON x.k = y.k AND x.v % 7 = y.v % 7", true),
];
/// Those before this one give rows that only grow.
const FIRST_CHANGING: usize = 9;

struct History {
    random: u64,
    connection: Connection,
    time: u64,
    rows: u64,
    hot_keys: [Option<u64>; 3],
}

impl History {
    fn new(seed: u64) -> Self {
        let tuning = Tuning { batch_rows: [3, 16, 4096][seed as usize % 3], ..Tuning::tiny() };
        let connection = connect(1 + 2 * (seed as usize / 3 % 2), tuning);
        let mut history = Self { random: seed, connection, time: 100, rows: 0, hot_keys: [Some(0); 3] };
        let joiners = [1, 2, 3, 8, 32, 1 + history.below(32)][history.below(6) as usize];
        history.run(&format!("SET join_joiners = {joiners}; SET join_threshold_r = 0; SET join_threshold_p = 0.03"));
        history
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % limit
    }

    #[track_caller]
    fn run(&self, sql: &str) {
        self.connection.execute_script(sql).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    }

    fn sorted(&self, sql: &str) -> Vec<String> {
        let mut rows = lines(&self.connection, sql);
        rows.sort();
        rows
    }

    /// Rows out of order but never late, with a hot key that shifts, and that an input may have alone.
    fn values(&mut self, input: usize) -> String {
        match self.below(10) {
            0 => self.hot_keys = [Some(self.below(40)); 3],
            1 => self.hot_keys[input] = Some(self.below(40)),
            2 => self.hot_keys[input] = None,
            _ => {}
        }
        self.time += self.below(5);
        let rows = (0..=self.below(24)).map(|_| {
            self.rows += 1;
            let key = match (self.hot_keys[input], self.below(30)) {
                (_, 0) => "NULL".into(),
                (Some(hot), ..20) => hot.to_string(),
                _ => self.below(40).to_string(),
            };
            format!("({key}, {}, {})", self.time - self.below(DELAY + 1), self.rows)
        });
        Vec::from_iter(rows).join(", ")
    }

    /// Sometimes takes the write back, which makes the joins fill their state again.
    fn write(&mut self, sql: &str) {
        self.run(&format!("BEGIN; {sql}"));
        let ending = if self.below(7) == 0 { "ROLLBACK" } else { "COMMIT" };
        self.run(ending);
    }

    fn spread_keys(&self) -> Vec<String> {
        lines(&self.connection, "SELECT join_id, key FROM system.hot_keys")
    }
}

fn drain(task: &mut Task, rows: &mut Vec<String>) -> basalt::Result<()> {
    while let Step::Rows(batch) = advance(task)? {
        let cell =
            |row, column: &basalt_types::Vector| display(&column.value(row, &DataType::BigInt), &DataType::BigInt);
        rows.extend(
            (0..batch.len()).map(|row| Vec::from_iter(batch.columns().map(|column| cell(row, column))).join(" ")),
        );
    }
    Ok(())
}

fn subscribe(connection: &Connection, sql: &str) -> Task {
    connection.subscribe(&connection.prepare(sql).unwrap(), Vec::new())
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("BASALT_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn a_join_of_streams_equals_the_batch_join() {
    let (mut heated, mut cooled) = (0, 0);
    for seed in seeds(22) {
        let (mut history, number) = (History::new(seed), seed as usize % QUERIES.len());
        let (query, is_prompt) = QUERIES[number];
        let (streamed, batch) = (query.replace('@', ""), query.replace('@', "all_"));
        for name in NAMES {
            history.run(&format!(
                "CREATE STREAM {name} (k INT, t BIGINT, v BIGINT, WATERMARK FOR t AS t - {DELAY});
                 CREATE TABLE all_{name} (k INT, t BIGINT, v BIGINT)"
            ));
        }
        history.run(&format!("CREATE MATERIALIZED VIEW v AS {streamed}"));
        let mut subscription =
            (number < FIRST_CHANGING).then(|| (subscribe(&history.connection, &streamed), Vec::new()));
        let mut spread = Vec::new();
        for step in 0..40 {
            let input = history.below(if query.contains("@c") { 3 } else { 2 }) as usize;
            let (name, values) = (NAMES[input], history.values(input));
            history.write(&format!("INSERT INTO {name} VALUES {values}; INSERT INTO all_{name} VALUES {values}"));
            if is_prompt && step % 8 == 0 {
                assert_eq!(history.sorted("FROM v"), history.sorted(&batch), "seed {seed}, step {step}");
            }
            if let Some((task, rows)) = subscription.as_mut().filter(|_| history.below(3) == 0) {
                drain(task, rows).unwrap();
            }
            let before = std::mem::replace(&mut spread, history.spread_keys());
            let is_same_join = |old: &String| spread.iter().any(|new| new.split(' ').next() == old.split(' ').next());
            heated += spread.iter().filter(|key| !before.contains(key)).count();
            cooled += before.iter().filter(|key| !spread.contains(key) && is_same_join(key)).count();
        }
        for name in NAMES {
            history.run(&format!(
                "INSERT INTO {name} VALUES (NULL, 9999, 0); INSERT INTO all_{name} VALUES (NULL, 9999, 0)"
            ));
        }
        let expected = history.sorted(&batch);
        assert_eq!(history.sorted("FROM v"), expected, "seed {seed}");
        if let Some((mut task, mut rows)) = subscription {
            drain(&mut task, &mut rows).unwrap();
            rows.sort();
            assert_eq!(rows, expected, "the subscription of seed {seed}");
        }
        history.run("DROP MATERIALIZED VIEW v; DROP TABLE a, b, c, all_a, all_b, all_c");
        assert_memory_returns_to(&history.connection, 0);
    }
    assert!(heated > 50 && cooled > 20, "only {heated} keys heated and {cooled} cooled");
}

#[test]
fn a_join_of_tables_follows_deletions_as_keys_heat_and_cool() {
    for seed in seeds(11) {
        let mut history = History::new(seed);
        let query = QUERIES[seed as usize % QUERIES.len()].0.replace('@', "");
        NAMES.iter().for_each(|name| history.run(&format!("CREATE TABLE {name} (k INT, t BIGINT, v BIGINT)")));
        history.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
        for step in 0..36 {
            let input = history.below(if query.contains(" c ") { 3 } else { 2 }) as usize;
            let (name, some) = (NAMES[input], history.below(4));
            let sql = match history.below(5) {
                0 => format!("DELETE FROM {name} WHERE v % 4 = {some}"),
                1 => format!("UPDATE {name} SET k = {}, v = v // 2 WHERE v % 4 = {some}", history.below(40)),
                _ => format!("INSERT INTO {name} VALUES {}", history.values(input)),
            };
            history.write(&sql);
            if step % 4 == 3 {
                assert_eq!(history.sorted("FROM v"), history.sorted(&query), "seed {seed}, step {step}");
            }
        }
    }
}

const TWO_STREAMS: &str = "CREATE STREAM a (k INT, t BIGINT, WATERMARK FOR t AS t); CREATE STREAM b LIKE a";

#[test]
fn no_joiner_has_much_more_than_its_share_of_skewed_keys() {
    let busiest = |joiners, routing| {
        let connection = prepared_with(&format!(
            "{TWO_STREAMS}; CREATE MATERIALIZED VIEW v WITH (join_joiners = {joiners}, join_routing = '{routing}') AS
             SELECT count(*) FROM a JOIN b ON a.k = b.k AND b.t BETWEEN a.t - 20 AND a.t + 20"
        ));
        for (write, name) in (0..12).zip(["a", "b"].into_iter().cycle()) {
            // The share of the key k falls as k to the power -1.5.
            let (key, start) =
                (format!("floor(pow(100001 / (1 + hash(i, {write}) % 100000), 2)) % 1000003"), write / 2 * 4000);
            connection
                .execute_script(&format!("INSERT INTO {name} SELECT {key}, i FROM range({start}, {start} + 4000) r(i)"))
                .unwrap();
        }
        lines(&connection, "SELECT max(w) / avg(w) FROM (SELECT sum(work) AS w FROM system.joiners GROUP BY joiner)")[0]
            .parse::<f64>()
            .unwrap()
    };
    assert!(busiest(8, "hash") > 3.0);
    for joiners in [8, 32] {
        let ratio = busiest(joiners, "adaptive");
        assert!(ratio <= 1.2, "{ratio} with {joiners} joiners");
    }
}

#[test]
fn an_interval_join_keeps_flat_memory() {
    let connection = connect(1, Tuning { batch_rows: 64, pack_rows: 256, ..Tuning::default() });
    let setup = "CREATE STREAM a (k TEXT, word TEXT, t BIGINT, WATERMARK FOR t AS t - 5); CREATE STREAM b LIKE a;
        CREATE MATERIALIZED VIEW v WITH (retention = 300) AS SELECT a.t, b.word FROM a LEFT JOIN b ON a.k = b.k AND b.t BETWEEN a.t AND a.t + 50";
    connection.execute_script(setup).unwrap();
    let used = Vec::from_iter((0..120).map(|write| {
        let rows = format!("SELECT 'k' || i, 'w' || i // 20, i FROM range({write} * 100, {write} * 100 + 100) r(i)");
        connection.execute_script(&format!("INSERT INTO a {rows}; INSERT INTO b {rows}")).unwrap();
        connection.database().memory_used()
    }));
    let [early, late] = [&used[..40], &used[80..]].map(|part| *part.iter().max().unwrap());
    assert!(late < early + early / 10, "from {early} to {late} bytes");
    assert_eq!(lines(&connection, "SELECT count(*), count(word) FROM v"), ["301 301"]);
}

#[test]
fn a_subscription_that_falls_too_far_behind_says_so() {
    let connection = prepared_with(&format!("{TWO_STREAMS}; SET state_limit = '10kB'"));
    let (mut slow, mut prompt, mut rows) =
        (subscribe(&connection, "FROM a"), subscribe(&connection, "FROM a"), Vec::new());
    for _ in 0..5 {
        connection.execute_script("INSERT INTO a SELECT i, 0 FROM range(4000) r(i)").unwrap();
        drain(&mut prompt, &mut rows).unwrap();
    }
    assert_eq!(rows.len(), 20_000);
    assert_eq!(drain(&mut slow, &mut rows).unwrap_err().code, ErrorCode::OutOfMemory);
    connection.execute_script("DROP STREAM a").unwrap();
    assert_eq!(drain(&mut prompt, &mut rows).unwrap_err().code, ErrorCode::UnknownTable);
}

struct Seconds(AtomicU64);

impl basalt::Clock for Seconds {
    fn now(&self) -> Duration {
        Duration::from_secs(self.0.load(Relaxed))
    }

    fn unix_micros(&self) -> i64 {
        0
    }
}

#[test]
fn a_quiet_stream_follows_its_partner_after_its_timeout() {
    let clock = Arc::new(Seconds(0.into()));
    let connection = Database::open(Options::with_clock(clock.clone())).connect();
    let script = "CREATE STREAM a (k INT, t BIGINT, WATERMARK FOR t AS t); CREATE STREAM b LIKE a WITH (idle_timeout = '10 seconds');
        CREATE MATERIALIZED VIEW alone AS SELECT a.t FROM a LEFT JOIN b ON a.k = b.k AND b.t BETWEEN a.t AND a.t + 5;
        INSERT INTO a VALUES (1, 10), (1, 20)";
    connection.execute_script(script).unwrap();
    clock.0.store(9, Relaxed);
    assert!(lines(&connection, "FROM alone").is_empty());
    clock.0.store(10, Relaxed);
    assert_eq!(lines(&connection, "FROM alone"), ["10"]);
    connection.execute_script("INSERT INTO a VALUES (1, 30)").unwrap();
    assert_eq!(lines(&connection, "FROM alone"), ["10", "20"]);
    connection.execute_script("INSERT INTO b VALUES (1, 21); INSERT INTO a VALUES (1, 40)").unwrap();
    assert_eq!(
        lines(&connection, "SELECT watermark, late_rows, is_idle FROM system.streams WHERE name = 'b'"),
        ["30 1 false"]
    );
    assert_eq!(connection.database().upkeep_due_in(), Some(Duration::from_secs(10)));
}
