//! The ways in which one index can serve a scan.
//!
//! Equalities fix the index's first columns. The next one may be bounded, be looked up for each of some values, or give
//! the rows in a wanted order.

use std::ops::Range;

use basalt_compute::expr::Comparison;
use basalt_storage::{Key, Table};
use basalt_types::Value;

use super::{Access, Candidates, Restriction, Top};

pub(super) struct IndexMatch<'a> {
    table: &'a Table,
    index: usize,
    prefix: Key,
    /// The columns that the prefix fixes, and the others.
    fixed: &'a [usize],
    free: &'a [usize],
    pub positions: Range<u64>,
    /// How many of the restrictions all rows at `positions` satisfy.
    pub used: usize,
}

impl<'a> IndexMatch<'a> {
    pub fn new(table: &'a Table, index: usize, restrictions: &[Restriction]) -> Self {
        let columns = &table.schema.indexes[index].columns;
        let on = |column: usize| restrictions.iter().filter(move |restriction| restriction.column == column);
        let equal = |&column: &usize| on(column).find(|restriction| restriction.comparison == Comparison::Equal);
        let (mut prefix, mut used) = (Key::default(), 0);
        for restriction in columns.iter().map_while(equal) {
            prefix.push(&restriction.value);
            used += 1;
        }
        let positions = match used {
            0 => 0..table.rows(),
            _ if prefix.has_null() => 0..0,
            _ => table.positions_of(index, &mut prefix),
        };
        let (fixed, free) = columns.split_at(used);
        let mut found = Self { table, index, prefix, fixed, free, positions, used };
        free.first().into_iter().flat_map(|&column| on(column)).for_each(|restriction| found.bound(restriction));
        found
    }

    fn positions_with(&self, value: &Value) -> Range<u64> {
        let mut key = self.prefix.clone();
        key.push(value);
        self.table.positions_of(self.index, &mut key)
    }

    fn bound(&mut self, Restriction { comparison, value, .. }: &Restriction) {
        let (equal, nulls) = (self.positions_with(value), self.positions_with(&Value::Null));
        let allowed = match comparison {
            Comparison::Less => 0..equal.start,
            Comparison::LessOrEqual => 0..equal.end,
            Comparison::Greater => equal.end..nulls.start,
            Comparison::GreaterOrEqual => equal.start..nulls.start,
            _ => return,
        };
        let start = self.positions.start.max(allowed.start);
        self.positions = start..if value.is_null() { start } else { self.positions.end.min(allowed.end).max(start) };
        self.used += 1;
    }

    pub fn rows(&self) -> f64 {
        (self.positions.end - self.positions.start) as f64
    }

    /// Whether rows that follow each other in the index were inserted together, judged by the first few.
    pub fn are_rows_near(&self) -> bool {
        const PROBED: u64 = 8;
        let mut ids = Vec::new();
        if self.rows() > PROBED as f64 {
            self.table.read_ids(self.index, self.positions.start..self.positions.start + PROBED, &mut ids);
        }
        !ids.is_empty() && ids.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) > PROBED).count() <= 1
    }

    pub fn range(&self) -> Access {
        Access::Range { index: self.index, positions: self.positions.clone() }
    }

    /// Also says whether a value finds at most one row.
    pub fn lookups(&self, candidates: &Candidates) -> Option<(Access, bool)> {
        let is_unique = self.free.len() == 1 && self.table.schema.indexes[self.index].is_unique();
        let access =
            || Access::Lookups { index: self.index, prefix: self.prefix.clone(), candidates: candidates.clone() };
        (self.free.first() == Some(&candidates.column)).then(|| (access(), is_unique))
    }

    pub fn ordered(&self, top: &Top) -> Option<Access> {
        let order = Vec::from_iter(top.order.iter().filter(|key| !self.fixed.contains(&key.column)));
        let descending = order.first()?.descending;
        let follows_index = order.len() <= self.free.len()
            && order.iter().zip(self.free).all(|(key, &column)| key.column == column && key.descending == descending);
        // An index has NULL above all values.
        let moves_nulls =
            |key: &&super::OrderKey| key.nulls_first != descending && self.table.columns[key.column].nullable;
        if !follows_index || order[1..].iter().any(moves_nulls) {
            return None;
        }
        let Range { start, end } = self.positions;
        let first_null = self.positions_with(&Value::Null).start.clamp(start, end);
        let mut parts = [start..first_null, first_null..end];
        if order[0].nulls_first {
            parts.reverse();
        }
        Some(Access::Ordered { index: self.index, parts, descending })
    }
}
