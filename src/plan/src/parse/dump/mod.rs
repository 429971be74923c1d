//! Translates the output of `mysqldump` into Basalt's SQL.
//!
//! A dump is in another language: its strings have backslash escapes, its comments hold statements, and it turns off
//! foreign keys while it runs. Translating the text as a whole keeps all that out of the parser, and out of the text
//! that the catalog keeps of views, defaults and checks.

mod scan;
mod table;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use basalt_types::{Result, error};

use scan::{Piece, Scanner};
use table::{Table, closing, items, starts_with};
use write::{Holds, Writer};

const OPENINGS: [&str; 7] =
    ["-- MySQL dump", "-- MariaDB dump", "-- phpMyAdmin SQL Dump", "/*!4", "/*!999999", "/*M!", "SET @MYSQLDUMP_"];
/// These steer MySQL's session, locks and replication while it loads.
const SKIPPED: [&str; 5] = ["SET", "LOCK|UNLOCK TABLES", "COMMIT", "START TRANSACTION", "ALTER DATABASE"];

pub fn is_dump(script: &str) -> bool {
    let script = script.trim_start_matches('\u{feff}').trim_start();
    OPENINGS.iter().any(|opening| script.starts_with(opening))
}

pub fn translate(script: &str) -> Result<String> {
    let mut scanner = Scanner::new(script.trim_start_matches('\u{feff}'));
    let mut dump = Dump { out: Writer::new(), database: Database::default() };
    while let Some(statement) = scanner.statement()? {
        dump.statement(&statement)?;
    }
    dump.finish_database()?;
    Ok(dump.out.sql)
}

struct Dump<'a> {
    out: Writer,
    database: Database<'a>,
}

/// What has been read since the last USE. Names are as written.
#[derive(Default)]
struct Database<'a> {
    tables: BTreeMap<&'a str, Table<'a>>,
    /// Tables that refer to one another can only be dropped together, so all go where the first would.
    first_drop: Option<usize>,
    dropped: BTreeSet<&'a str>,
    views: BTreeSet<&'a str>,
}

impl<'a> Dump<'a> {
    fn statement(&mut self, pieces: &[Piece<'a>]) -> Result<()> {
        let (first, last) = (&pieces[0], &pieces[pieces.len() - 1]);
        let starts = |words| starts_with(pieces, words);
        let open = pieces.iter().position(|piece| piece.is("("));
        if SKIPPED.into_iter().any(starts) || (starts("ALTER TABLE") && last.is("KEYS")) {
            return Ok(());
        } else if starts("DELIMITER") {
            let error = error!(
                Unsupported,
                "Triggers, routines and events are not supported. Run mysqldump with --skip-triggers, and without \
                 --routines and --events"
            );
            return Err(first.refused(error));
        } else if starts("DROP TABLE IF EXISTS") && pieces.len() == 5 {
            self.database.first_drop.get_or_insert(self.out.sql.len());
            self.database.dropped.insert(last.written);
            return Ok(());
        } else if let (true, Some(open)) = (starts("CREATE TABLE"), open) {
            self.out.copy(&pieces[..open], Holds::Other)?;
            self.database.tables.insert(pieces[open - 1].written, Table::translate(&pieces[open..], &mut self.out)?);
        } else if starts("CREATE|DROP DATABASE") {
            let name =
                pieces.iter().skip(2).position(|piece| !piece.is("IF|NOT|EXISTS")).map_or(pieces.len(), |at| at + 3);
            self.out.replace(first, &format!("{} SCHEMA", first.written));
            self.out.copy(&pieces[2..name], Holds::Other)?;
            self.out.add(if starts("DROP") { " CASCADE" } else { "" });
        } else if let (true, Some(view)) =
            (starts("CREATE ALGORITHM|DEFINER"), pieces.iter().position(|piece| piece.is("VIEW")))
        {
            self.out.replace(first, "CREATE");
            self.out.copy(&pieces[view..], Holds::Other)?;
        } else if starts("INSERT|REPLACE") {
            self.insert(pieces)?;
        } else {
            if starts("USE") {
                self.finish_database()?;
            } else if starts("DROP VIEW") {
                self.database.views.insert(last.written);
            }
            self.out.copy(pieces, Holds::Other)?;
        }
        self.out.add(";");
        Ok(())
    }

    /// A value's spelling depends on the type of its column.
    fn insert(&mut self, pieces: &[Piece]) -> Result<()> {
        let values = pieces.iter().position(|piece| piece.is("VALUES")).unwrap_or(pieces.len());
        let (head, mut rows) = pieces.split_at(pieces.len().min(values + 1));
        let mut named = head.iter().skip_while(|piece| !piece.is("INTO")).skip(1).map(|piece| piece.written);
        let table = named.next().and_then(|name| self.database.tables.get(name));
        let columns = table.map_or(&[][..], |table| &table.columns);
        let mut holds = Vec::from_iter(
            named.filter_map(|name| columns.iter().find(|(known, _)| *known == name)).map(|(_, holds)| *holds),
        );
        if holds.is_empty() {
            holds.extend(columns.iter().map(|(_, holds)| *holds));
        }
        self.out.copy(head, Holds::Other)?;
        while starts_with(rows, "(") {
            let (end, mut at) = (closing(rows, 0), 0);
            // Each value goes with the parenthesis or comma before it.
            for (index, value) in items(&rows[1..end]).enumerate() {
                self.out.copy(&rows[at..=at + value.len()], holds.get(index).copied().unwrap_or(Holds::Other))?;
                at += value.len() + 1;
            }
            let next = rows.len().min(end + 2);
            self.out.copy(&rows[end..next], Holds::Other)?;
            rows = &rows[next..];
        }
        self.out.copy(rows, Holds::Other)
    }

    fn finish_database(&mut self) -> Result<()> {
        let Database { tables, first_drop, dropped, views } = std::mem::take(&mut self.database);
        let dropped = Vec::from_iter(dropped.difference(&views).copied()).join(", ");
        if let Some(at) = first_drop.filter(|_| !dropped.is_empty()) {
            self.out.sql.insert_str(at, &format!("DROP TABLE IF EXISTS {dropped};"));
        }
        for (name, table) in tables.iter().filter(|(_, table)| !table.foreign_keys.is_empty()) {
            self.out.add(&format!("ALTER TABLE {name}"));
            for (index, key) in table.foreign_keys.iter().enumerate() {
                self.out.add(if index == 0 { " ADD" } else { ", ADD" });
                self.out.copy(key, Holds::Other)?;
            }
            self.out.add(";");
        }
        Ok(())
    }
}
