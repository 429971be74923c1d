//! Random histories against a map. Writes, transactions, schema changes, loads and unloads of the column copy, its
//! upkeep and readers on old snapshots are interleaved, a step at a time. `BASALT_SEEDS` sets how many are tried.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt::{Connection, DataType, ErrorCode, Step, Task, Tuning};
use basalt_compute::text::display;

use crate::support::{assert_memory_returns_to, connect, lines, start};

const KEYS: u64 = 90;
const READ: &str = "id, n, word FROM t";

/// Each key's number and word.
type Rows = BTreeMap<u64, (Option<u64>, String)>;

struct History {
    random: u64,
    writer: Connection,
    outsider: Connection,
    rows: Rows,
    /// The rows at BEGIN, and then at each savepoint.
    marks: Vec<Rows>,
    /// Each with what it must give, and what it has given.
    readers: Vec<(Task, Vec<String>, Vec<String>)>,
    upkeep: Option<Task>,
}

fn shown<'a>(rows: impl IntoIterator<Item = (&'a u64, &'a (Option<u64>, String))>) -> Vec<String> {
    let number = |n: &Option<u64>| n.map_or("NULL".into(), |n| n.to_string());
    rows.into_iter().map(|(id, (n, word))| format!("{id} {} {word}", number(n))).collect()
}

impl History {
    fn below(&mut self, limit: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 33) % limit
    }

    #[track_caller]
    fn run(&self, sql: &str) -> u64 {
        self.writer.execute(sql, &[]).unwrap_or_else(|error| panic!("{error}\n{sql}"))
    }

    fn select(&mut self) -> String {
        let route = ["OFF", "ON", "FORCED", "FORCED"][self.below(4) as usize];
        format!("SELECT /*+ SET_VAR(use_secondary_engine = {route}) SET_VAR(secondary_engine_cost_threshold = 0) */")
    }

    fn write(&mut self) {
        let (first, length, words) = (self.below(KEYS), [1, 1, 4, 30][self.below(4) as usize], 2 + self.below(40));
        let (keys, word) = (first..first + length, format!("w{}", self.below(words)));
        let n = [None, Some(self.below(5)), Some(self.below(1 << 20))][self.below(3) as usize];
        let (literal, end) = (n.map_or("NULL".into(), |n| n.to_string()), keys.end);
        let insert =
            format!("INSERT INTO t (id, n, word) SELECT i, {literal}, '{word}' FROM range({first}, {end}) r(i)");
        let among = if length == 1 { format!("id = {first}") } else { format!("id >= {first} AND id < {end}") };
        let present = self.rows.range(keys.clone()).count() as u64;
        match self.below(6) {
            0 if present > 0 => assert_eq!(self.writer.execute(&insert, &[]).unwrap_err().code, ErrorCode::Constraint),
            0 | 1 => {
                assert_eq!(self.run(&format!("{insert} ON CONFLICT (id) DO UPDATE SET word = excluded.word")), length);
                keys.for_each(|id| self.rows.entry(id).or_insert((n, String::new())).1.clone_from(&word));
            }
            2 => {
                self.run(&insert.replace("INSERT", "REPLACE"));
                self.rows.extend(keys.map(|id| (id, (n, word.clone()))));
            }
            3 => {
                assert_eq!(self.run(&format!("UPDATE t SET n = {literal} WHERE {among}")), present);
                self.rows.range_mut(keys).for_each(|(_, row)| row.0 = n);
            }
            4 => {
                self.run(&format!("UPDATE t SET n = n + 1, word = word || id WHERE word = '{word}'"));
                for (id, row) in self.rows.iter_mut().filter(|(_, row)| row.1 == word) {
                    *row = (row.0.map(|n| n + 1), format!("{word}{id}"));
                }
            }
            _ => {
                assert_eq!(self.run(&format!("DELETE FROM t WHERE {among}")), present);
                self.rows.retain(|id, _| !keys.contains(id));
            }
        }
    }

    fn control(&mut self) {
        let (depth, choice) = (self.marks.len(), self.below(4));
        match (depth, choice) {
            (0, _) | (_, 0) => {
                self.run(&if depth == 0 { "BEGIN".into() } else { format!("SAVEPOINT s{depth}") });
                self.marks.push(self.rows.clone());
            }
            (2.., 1) => {
                let kept = 1 + self.below(depth as u64 - 1) as usize;
                self.run(&format!("ROLLBACK TO s{kept}"));
                self.marks.truncate(kept + 1);
                self.rows = self.marks[kept].clone();
            }
            (_, 2) => {
                self.run("ROLLBACK");
                self.rows = std::mem::take(&mut self.marks).remove(0);
            }
            _ => {
                self.run("COMMIT");
                self.marks.clear();
            }
        }
    }

    fn alter(&mut self) {
        let statements = [
            "ALTER TABLE t SECONDARY_LOAD",
            "ALTER TABLE t SECONDARY_UNLOAD",
            "ALTER TABLE t SECONDARY_ENGINE = NULL",
            "ALTER TABLE t ADD COLUMN IF NOT EXISTS extra INT DEFAULT 1",
            "ALTER TABLE t DROP COLUMN IF EXISTS extra",
            "CREATE INDEX IF NOT EXISTS by_n ON t (n, word)",
            "DROP INDEX IF EXISTS by_n",
            "ALTER TABLE t ENGINE = row",
            "ALTER TABLE t ENGINE = row",
            "ALTER TABLE t ENGINE = column",
            "TRUNCATE t",
        ];
        let sql = statements[self.below(statements.len() as u64) as usize];
        self.run(sql);
        self.rows.retain(|_, _| !sql.starts_with("TRUNCATE"));
    }

    fn check(&mut self) {
        let (select, limit) = (self.select(), self.below(7));
        let low = self.rows.iter().filter(|(_, (n, _))| n.is_some_and(|n| n <= limit));
        assert_eq!(lines(&self.writer, &format!("{select} {READ} WHERE n <= {limit} ORDER BY id")), shown(low));
        let last = shown(self.rows.iter().rev().take(limit as usize));
        assert_eq!(lines(&self.writer, &format!("{select} {READ} ORDER BY id DESC LIMIT {limit}")), last);
        // The two stores agree on the order of insertion too.
        let [rows, columns] =
            ["OFF", "FORCED"].map(|route| format!("SELECT /*+ SET_VAR(use_secondary_engine = {route}) */ {READ}"));
        assert_eq!(lines(&self.writer, &rows), lines(&self.writer, &columns));
    }

    fn start_reader(&mut self) {
        let sql = format!("{} {READ} ORDER BY id + 0", self.select());
        let (connection, rows) = match self.below(2) {
            0 => (&self.outsider, self.marks.first().unwrap_or(&self.rows)),
            _ => (&self.writer, &self.rows),
        };
        self.readers.push((start(connection, &sql), shown(rows), Vec::new()));
    }

    /// Gives each reader and the upkeep a few steps of the least length.
    fn advance(&mut self) {
        for _ in 0..self.below(30) {
            self.upkeep = self.upkeep.take().or_else(|| self.writer.database().upkeep());
            self.upkeep.take_if(|task| matches!(task.step(Duration::ZERO).unwrap(), Step::Done(_)));
            self.readers.retain_mut(|(task, wanted, given)| match task.step(Duration::ZERO).unwrap() {
                Step::Rows(batch) => {
                    let types = [DataType::Integer, DataType::BigInt, DataType::Varchar];
                    let cell = |row, at: usize| display(&batch.column(at).value(row, &types[at]), &types[at]);
                    given.extend((0..batch.len()).map(|row| [0, 1, 2].map(|at| cell(row, at)).join(" ")));
                    true
                }
                Step::Done(_) => {
                    assert_eq!(given, wanted);
                    false
                }
                Step::Working | Step::Waiting => true,
            });
        }
    }
}

#[test]
fn no_row_is_stale_torn_or_lost() {
    for seed in 0..std::env::var("BASALT_SEEDS").map_or(12, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let writer = connect(1 + 2 * (seed % 2) as usize, Tuning::tiny());
        let outsider = writer.database().connect();
        let (rows, marks, readers, upkeep) = Default::default();
        let mut history = History { random: seed, writer, outsider, rows, marks, readers, upkeep };
        history.run("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, word TEXT NOT NULL)");
        for _ in 0..300 {
            match history.below(20) {
                0..9 => history.write(),
                9..11 => history.control(),
                11 => history.alter(),
                12..15 => history.check(),
                15 | 16 => history.start_reader(),
                _ => history.advance(),
            }
        }
        while !history.readers.is_empty() {
            history.advance();
        }
        let History { outsider, .. } = { history };
        outsider.execute("DROP TABLE t", &[]).unwrap();
        assert_memory_returns_to(&outsider, 0);
    }
}
