//! Seeded writes of every kind, on both stores.

use fastrand::Rng;

pub const SCHEMA: [&str; 6] = [
    "CREATE TABLE accounts (id INT PRIMARY KEY, owner VARCHAR, balance DECIMAL(30,2))",
    "CREATE TABLE events (n INT, kind VARCHAR, score DOUBLE)",
    "CREATE TABLE tags (n INT AUTO_INCREMENT PRIMARY KEY, names VARCHAR[], span INTERVAL) ENGINE = column",
    "CREATE MATERIALIZED VIEW view_of_events AS SELECT n % 3 AS part, count(*), max(kind) FROM events GROUP BY part",
    "CREATE STREAM clicks (page INT, t INT, WATERMARK FOR t AS t - 30)",
    "CREATE MATERIALIZED VIEW view_of_clicks AS SELECT page, count(*) FROM clicks GROUP BY page",
];

/// It may well fail.
pub fn statement(rng: &mut Rng) -> String {
    let (n, few, many) = (rng.u32(..60), rng.u32(2..7), rng.u32(20..120));
    match rng.u8(..28) {
        0..=2 => format!("INSERT INTO accounts VALUES ({n}, 'owner {few}', {many}.25)"),
        3 => format!("INSERT OR REPLACE INTO accounts SELECT i, repeat('x', i), i * 1e20 FROM range({many}) t(i)"),
        4 | 5 => format!("UPDATE accounts SET balance = balance + 1, owner = nullif(owner, 'x') WHERE id % {few} = 1"),
        6 => format!("UPDATE accounts SET id = {many} - id"),
        7 => format!("DELETE FROM accounts WHERE id % {few} = 0"),
        8..=10 => format!("INSERT INTO events VALUES ({n}, 'kind {few}', {many} / 7)"),
        11 => format!("INSERT INTO events SELECT i, 'kind ' || i % {few}, nullif(i, 3) FROM range({many}) t(i)"),
        12 | 13 => format!("UPDATE events SET kind = 'now ' || {few}, score = -score WHERE n = {n}"),
        14 => format!("DELETE FROM events WHERE n % {few} = 1 OR n > {many}"),
        15 | 16 => format!("INSERT INTO tags (names, span) VALUES (['a', '{n}'], INTERVAL {few} DAY), (NULL, NULL)"),
        17 => format!("DELETE FROM tags WHERE n % {few} = 0"),
        18 => format!("TRUNCATE {}", ["events", "accounts", "tags"][rng.usize(..3)]),
        19 => format!("CREATE OR REPLACE TABLE copy AS FROM events LIMIT {n}"),
        20 => "ALTER TABLE copy RENAME TO renamed".into(),
        21 => ["DROP TABLE renamed", "DROP VIEW renamed", "DROP INDEX by_owner"][rng.usize(..3)].into(),
        22 => format!("CREATE OR REPLACE VIEW renamed AS SELECT {n} AS n"),
        23 => "CREATE INDEX by_owner ON accounts (owner)".into(),
        24 => format!("ALTER TABLE copy ADD COLUMN extra INT DEFAULT {n}"),
        25 | 26 => format!("INSERT INTO clicks VALUES ({few}, {n}), ({few} + 1, {many})"),
        _ => "ALTER TABLE copy RENAME COLUMN kind TO sort".into(),
    }
}

/// The statements of one commit.
pub fn transaction(rng: &mut Rng) -> Vec<String> {
    (0..if rng.u8(..4) == 0 { rng.usize(2..6) } else { 1 }).map(|_| statement(rng)).collect()
}
