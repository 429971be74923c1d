//! That each rewrite takes place. Its answers are tested in tests/sql/optimizer.

use basalt::Connection;

use crate::support::{lines, prepared_with};

const TABLES: &str = "
    CREATE TABLE item AS SELECT i AS id, i % 100 AS kind FROM range(200) r(i);
    CREATE TABLE sale AS SELECT i % 200 AS item, i % 13 AS amount FROM range(4000) r(i)";

/// The operators and their conditions, without estimates and lists of columns.
pub fn outline(connection: &Connection, sql: &str) -> String {
    let plan = lines(connection, &format!("EXPLAIN {sql}")).remove(0);
    let kept = plan.lines().filter_map(|line| {
        let text = line.trim_start_matches([' ', '│', '├', '└', '─']);
        match line.rsplit_once("  (~") {
            Some(_) if text.starts_with("Project") => line.split_inclusive("Project").next(),
            Some((operator, _)) => operator.split(": ").next(),
            None => (text.starts_with("where ") || text.contains(" among #")).then_some(line),
        }
    });
    Vec::from_iter(kept).join("\n")
}

#[test]
fn rewrites() {
    let connection = prepared_with(TABLES);
    let queries = [
        "SELECT * FROM sale WHERE amount < 2.5 + 1 AND NOT (item >= 7 OR false)",
        "SELECT * FROM item JOIN sale ON id = item WHERE id = 7",
        "SELECT * FROM item, sale WHERE (id = item AND kind = 1 AND amount = 2) OR (id = item AND kind = 3 AND amount = 4)",
        "SELECT * FROM sale LEFT JOIN item ON id = item WHERE kind = 1",
        "SELECT * FROM item WHERE kind = 1 AND NOT EXISTS (SELECT 1 FROM sale WHERE item = id)",
        "SELECT * FROM item WHERE EXISTS (SELECT 1 FROM sale WHERE item = id AND amount > kind)",
        "SELECT (SELECT count(*) FROM sale WHERE item = id) FROM item WHERE kind = 1",
        "SELECT (SELECT sum(amount) FROM sale WHERE item < id) FROM item WHERE kind = 1",
        "SELECT (SELECT amount FROM sale WHERE item = id ORDER BY amount LIMIT 1) FROM item",
        "SELECT id FROM item LEFT JOIN (SELECT item, count(*) FROM sale GROUP BY item) ON item = id",
        "WITH t AS (SELECT item, sum(amount) AS n FROM sale GROUP BY item) SELECT * FROM t a, t b WHERE a.item = 1 AND b.item = 2",
        "SELECT kind, count(amount) FROM item LEFT JOIN sale ON id = item GROUP BY kind",
        "SELECT amount FROM item, sale WHERE id = item AND kind = 1 AND amount > (SELECT avg(amount) FROM sale WHERE item = id)",
    ];
    let plans = queries.map(|sql| format!("{sql}\n{}", outline(&connection, sql))).join("\n\n");
    insta::assert_snapshot!(plans);
}

#[test]
fn long_chains_and_wide_stars_need_no_cross_product() {
    let connection = prepared_with(TABLES);
    for (tables, partner) in [(12, 0), (12, 1), (64, 0), (64, 1), (90, 1)] {
        // Listing the odd ones first leaves neighbours in the text unconnected.
        let from = (1..tables).step_by(2).chain((0..tables).step_by(2)).map(|table| format!("item t{table}"));
        let links = (1..tables).map(|table| format!("t{table}.id = t{}.kind", (table - 1) * partner));
        let sql = format!(
            "SELECT count(*) FROM {} WHERE {}",
            Vec::from_iter(from).join(", "),
            Vec::from_iter(links).join(" AND ")
        );
        assert!(!outline(&connection, &sql).contains("Cross join"), "{tables} tables");
        assert_eq!(lines(&connection, &sql), ["200"]);
    }
}
