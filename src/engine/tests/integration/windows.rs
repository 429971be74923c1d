//! Window frames against a plain twin, and the resources that windows, range joins and recursion take.

use std::time::Duration;

use basalt::{Database, ErrorCode, Options, Step, Tuning};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::{assert_memory_returns_to, connect, lines, prepared_with, start};

/// A partition, a sort key and a value. Rows are also ordered by their place in the table.
type Row = (u8, Option<i64>, Option<i64>);

#[derive(Clone, Copy, Debug)]
enum Bound {
    Unbounded,
    Current,
    /// Negative for PRECEDING.
    Offset(i64),
}

#[derive(Debug)]
struct Frame {
    units: &'static str,
    bounds: [Bound; 2],
    exclude: &'static str,
    descending: bool,
}

impl Frame {
    fn sql(&self) -> String {
        let bound = |side: usize| match self.bounds[side] {
            Bound::Unbounded => format!("UNBOUNDED {}", ["PRECEDING", "FOLLOWING"][side]),
            Bound::Current => "CURRENT ROW".to_owned(),
            Bound::Offset(offset) => format!("{} {}", offset.abs(), if offset < 0 { "PRECEDING" } else { "FOLLOWING" }),
        };
        let Self { units, exclude, descending, .. } = self;
        let direction = if *descending { "DESC" } else { "" };
        format!("PARTITION BY p ORDER BY k {direction} {units} BETWEEN {} AND {} EXCLUDE {exclude}", bound(0), bound(1))
    }

    fn is_valid(&self) -> bool {
        let rank = |bound| if let Bound::Offset(offset) = bound { 2 * i64::from(offset >= 0) - 1 } else { 0 };
        self.bounds.iter().any(|bound| matches!(bound, Bound::Unbounded))
            || rank(self.bounds[0]) <= rank(self.bounds[1])
    }

    /// The values in the frame of one row, found by testing every row.
    fn values(&self, rows: &[Row], own: usize) -> Vec<i64> {
        const LAST: i64 = 1 << 40;
        let key = |row: usize| rows[row].1.map_or(LAST, |key| if self.descending { -key } else { key });
        let mut sorted = Vec::from_iter((0..rows.len()).filter(|&row| rows[row].0 == rows[own].0));
        sorted.sort_by_key(|&row| key(row));
        let mut keys = Vec::from_iter(sorted.iter().map(|&row| key(row)));
        keys.dedup();
        let place = |row: usize| match self.units {
            "ROWS" => sorted.iter().position(|&known| known == row).unwrap() as i64,
            "GROUPS" => keys.binary_search(&key(row)).unwrap() as i64,
            _ => key(row),
        };
        let edge = |side: usize| match self.bounds[side] {
            Bound::Unbounded => [i64::MIN, i64::MAX][side],
            Bound::Offset(offset) if place(own) != LAST => place(own) + offset,
            _ => place(own),
        };
        let is_excluded = |row: usize| match self.exclude {
            "CURRENT ROW" => row == own,
            "GROUP" => key(row) == key(own),
            "TIES" => key(row) == key(own) && row != own,
            _ => false,
        };
        let edges = edge(0)..=edge(1);
        sorted
            .iter()
            .filter(|&&row| edges.contains(&place(row)) && !is_excluded(row))
            .filter_map(|&row| rows[row].2)
            .collect()
    }
}

const CALLS: [&str; 11] = [
    "count(v)",
    "sum(v)",
    "sum(v::DOUBLE)",
    "min(v)",
    "max(v::HUGEINT)",
    "last_value(v IGNORE NULLS)",
    "nth_value(v, 2 IGNORE NULLS)",
    "count(DISTINCT v)",
    "sum(DISTINCT v)",
    "quantile_disc(v, 0.5)",
    "mode(v)",
];

fn expected(values: &[i64]) -> String {
    let mut sorted = values.to_vec();
    sorted.sort();
    let runs = Vec::from_iter(sorted.chunk_by(|one, other| one == other));
    let sum = |values: &mut dyn Iterator<Item = i64>| values.reduce(|sum, value| sum + value);
    let results: [_; CALLS.len()] = [
        Some(values.len() as i64),
        sum(&mut values.iter().copied()),
        sum(&mut values.iter().copied()),
        sorted.first().copied(),
        sorted.last().copied(),
        values.last().copied(),
        values.get(1).copied(),
        Some(runs.len() as i64),
        sum(&mut runs.iter().map(|run| run[0])),
        sorted.get(sorted.len().saturating_sub(1) / 2).copied(),
        runs.iter().rev().max_by_key(|run| run.len()).map(|run| run[0]),
    ];
    results.map(text).join(" ")
}

fn text(value: Option<i64>) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}

fn frames() -> impl Strategy<Value = Frame> {
    let bound = || {
        let offsets = prop_oneof![-3..4i64, -90..90i64].prop_map(Bound::Offset);
        prop_oneof![1 => Just(Bound::Unbounded), 1 => Just(Bound::Current), 3 => offsets]
    };
    let units = prop::sample::select(&["ROWS", "RANGE", "GROUPS"][..]);
    let exclude = prop::sample::select(&["NO OTHERS", "NO OTHERS", "CURRENT ROW", "GROUP", "TIES"][..]);
    (units, [bound(), bound()], exclude, any::<bool>())
        .prop_map(|(units, bounds, exclude, descending)| Frame { units, bounds, exclude, descending })
        .prop_filter("a frame must not end before it starts", Frame::is_valid)
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn frames_hold_the_rows_that_a_search_of_all_finds(
        rows in prop::collection::vec((0..2u8, prop::option::weighted(0.9, -20..20i64), prop::option::weighted(0.8, -9..9i64)), 1..160),
        frame in frames(),
        is_tiny: bool,
    ) {
        let connection = if is_tiny { connect(3, Tuning::tiny()) } else { connect(1, Tuning::default()) };
        let tuples = rows.iter().enumerate().map(|(id, (p, k, v))| format!("({id}, {p}, {}, {})", text(*k), text(*v)));
        let tuples = Vec::from_iter(tuples).join(", ");
        connection.execute_script(&format!("CREATE TABLE t (id INT, p INT, k INT, v INT); INSERT INTO t VALUES {tuples}")).unwrap();
        let calls = CALLS.map(|call| format!("({call} OVER w)::BIGINT")).join(", ");
        let actual = lines(&connection, &format!("SELECT {calls} FROM t WINDOW w AS ({}) ORDER BY id", frame.sql()));
        prop_assert_eq!(actual, Vec::from_iter((0..rows.len()).map(|row| expected(&frame.values(&rows, row)))));
    }
}

/// At this size, a cost of rows times rows would not end in any test run.
#[test]
fn wide_frames_and_range_joins_are_not_quadratic() {
    let connection = prepared_with("CREATE TABLE t AS SELECT range AS n FROM range(200000)");
    let frames = "SELECT max(a), max(b), max(c), max(d) FROM (SELECT sum(n::DOUBLE) OVER w AS a, min(n) OVER w AS b, \
        median(n) OVER w AS c, count(DISTINCT n) OVER w AS d FROM t WINDOW w AS (ORDER BY n ROWS 99999 PRECEDING))";
    assert_eq!(lines(&connection, frames), ["14999950000.0 100000 149999.5 100000"]);
    let band = "SELECT count(*) FROM t a JOIN t b ON b.n BETWEEN a.n - 1 AND a.n + 1";
    assert_eq!(lines(&connection, band), ["599998"]);
    let overlaps = "SELECT count(*) FROM t a JOIN t b ON a.n < b.n + 2 AND b.n < a.n + 2";
    assert_eq!(lines(&connection, overlaps), ["599998"]);
}

#[test]
fn plans_share_sorts_and_cut_groups_short() {
    let connection = prepared_with("CREATE TABLE t (g INT, k INT, v INT)");
    let plan = |sql: &str| lines(&connection, &format!("EXPLAIN {sql}")).concat();
    let shared =
        plan("SELECT rank() OVER w, sum(v) OVER (w ROWS 2 PRECEDING) FROM t WINDOW w AS (PARTITION BY g ORDER BY k)");
    assert_eq!(shared.matches("Window for each (g) ordered by k").count(), 1, "{shared}");
    assert!(shared.contains("sum(v) over rows from 2 before to current"), "{shared}");
    let top = plan("SELECT v FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY k) <= 2");
    assert!(top.contains("Limit 2 for each (g)"), "{top}");
    let unread = plan("SELECT g FROM (SELECT g, rank() OVER (ORDER BY k) FROM t)");
    assert!(!unread.contains("Window"), "{unread}");
}

#[test]
fn the_number_of_windows_is_limited() {
    let connection = prepared_with("");
    let query = |windows| {
        let ranks = Vec::from_iter((0..windows).map(|shift| format!("rank() OVER (ORDER BY range + {shift})")));
        connection.query(format!("SELECT {} FROM range(2)", ranks.join(", ")), &[])
    };
    assert_eq!(query(256).unwrap().len(), 2);
    assert_eq!(query(257).unwrap_err().code, ErrorCode::LimitExceeded);
}

#[test]
fn a_runaway_recursion_can_be_cancelled_and_stops_at_the_memory_limit() {
    let connection = Database::open(Options { memory_limit: 8 << 20, ..Options::default() }).connect();
    let endless = |step: &str| format!("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL {step}) SELECT count(*) FROM r");
    let mut task = start(&connection, &endless("SELECT n + 1 FROM r"));
    (0..20).for_each(|_| assert!(matches!(task.step(Duration::ZERO), Ok(Step::Working))));
    drop(task);
    assert_memory_returns_to(&connection, 0);
    let error = connection.query(endless("SELECT n + range FROM r, range(2)"), &[]).unwrap_err();
    assert_eq!(error.code, ErrorCode::OutOfMemory);
    assert_memory_returns_to(&connection, 0);
}
