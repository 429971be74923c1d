//! The router, which chooses how each scan reads its table.
//!
//! A plan only names tables. The choice is made at each run, from that run's snapshot and parameters: indexes count the
//! rows in a range exactly, and a join's other side has run by then, so its keys are known. The cheapest way through
//! the rows and indexes is weighed against a scan of packs by the model in [`cost`].

mod cost;
mod explain;
mod file;
mod index;
mod restriction;

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::scalar::StatementContext;
use basalt_storage::{CopyPolicy, Key, ROW_ID, Table};
use basalt_types::{Result, bail};

use crate::logical::{Node, Plan, Scan};
use cost::Costs;
pub use explain::expected_routes;
pub use file::parts_to_read;
use index::IndexMatch;
pub use restriction::{Candidates, Restriction, compared_column};

/// The value of `use_secondary_engine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Offload {
    Off,
    On,
    Forced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Routing {
    pub offload: Offload,
    /// Rows are read as they are unless that costs more than this.
    pub threshold: u64,
}

impl Default for Routing {
    /// Below 5 microseconds, which is a scan of about 200 rows, a copy saves less than a statement's fixed cost.
    fn default() -> Self {
        Self { offload: Offload::On, threshold: 5000 }
    }
}

#[derive(Clone)]
pub enum Access {
    /// A scan of a column table, or of a row table's column copy.
    Packs,
    Rows,
    /// The rows at some positions of an index.
    Range {
        index: usize,
        positions: Range<u64>,
    },
    /// The rows whose key is `prefix` followed by one of the candidates. For a join's keys, this is an index join.
    Lookups {
        index: usize,
        prefix: Key,
        candidates: Candidates,
    },
    /// The rows at some positions of an index, in the order that was asked for.
    Ordered {
        index: usize,
        parts: [Range<u64>; 2],
        descending: bool,
    },
}

#[derive(Clone)]
pub struct Route {
    pub access: Access,
    /// Of the best way that scans no packs, if there is one.
    pub row_cost: Option<f64>,
    pub column_cost: f64,
    pub reason: &'static str,
}

/// That only the first `rows` rows of a scan are wanted, in some order or in any.
pub struct Top {
    order: Vec<OrderKey>,
    pub rows: u64,
}

struct OrderKey {
    column: usize,
    descending: bool,
    nulls_first: bool,
}

impl Top {
    /// Finds the scan below a limit's `input`, if there are only projections and a sort of plain columns in between.
    pub fn of(input: &Plan, rows: u64) -> Option<(&Plan, Self)> {
        let (keys, mut below) =
            if let Node::Sort(keys) = &input.node { (&keys[..], &input.inputs[0]) } else { (&[][..], input) };
        let mut ids = keys.iter().map(|key| key.expr.as_column()).collect::<Option<Vec<_>>>()?;
        while let Node::Project(outputs) = &below.node {
            for id in &mut ids {
                *id = outputs.iter().find(|(known, _)| known == id)?.1.as_column()?;
            }
            below = &below.inputs[0];
        }
        let Node::Scan(scan) = &below.node else { return None };
        let order = keys.iter().zip(ids).map(|(key, id)| OrderKey {
            column: scan.position_of(id),
            descending: key.descending,
            nulls_first: key.nulls_first,
        });
        Some((below, Self { order: order.collect(), rows }))
    }
}

/// One scan in one run.
pub struct Request<'a> {
    pub scan: &'a Scan,
    pub table: &'a Table,
    pub estimated_rows: Option<f64>,
    pub statement: &'a Arc<StatementContext>,
    /// What joins offer.
    pub candidates: Vec<Candidates>,
    pub top: Option<Top>,
}

/// The ways that scan no packs, as far as they have been tried.
struct Search {
    best: Option<(f64, Access)>,
    /// How many rows pass the filters.
    passing: f64,
}

impl Search {
    fn offer(&mut self, cost: f64, access: Access) {
        if self.best.as_ref().is_none_or(|(best, _)| cost < *best) {
            self.best = Some((cost, access));
        }
    }
}

impl Request<'_> {
    pub fn route(&self, routing: Routing) -> Result<Route> {
        let (table, columns) = (self.table, self.scan.positions());
        let costs = Costs::new(table, &columns, self.scan.filters.len());
        let restrictions = Restriction::all_of(self.scan, self.statement);
        let Search { best, passing } = self.search(&costs, &restrictions);
        let (packs, rows) = self.packs_to_read(&restrictions);
        let share = self.share_read(passing, false);
        let column_cost =
            costs.pack_scan((packs * share).ceil(), rows * share, passing * share) + self.sorting(&costs, passing);
        let Some((row_cost, by_rows)) = best else {
            return Ok(Route {
                access: Access::Packs,
                row_cost: None,
                column_cost,
                reason: "the table is stored in columns",
            });
        };

        let excluded = columns.iter().find(|&&column| column != ROW_ID && table.columns[column].not_secondary);
        let excluded = excluded.or(table.columns.iter().all(|column| column.not_secondary).then_some(&0));
        let (scans_packs, reason) = match (routing.offload, excluded) {
            _ if table.packs().is_some() => (column_cost < row_cost, "it costs less"),
            (Offload::Off, _) => (false, "use_secondary_engine is OFF"),
            (Offload::Forced, None) => (true, "use_secondary_engine is FORCED"),
            (Offload::Forced, Some(&column)) => bail!(
                InvalidQuery,
                "use_secondary_engine is FORCED, but column \"{}\" of table \"{}\" is NOT SECONDARY. Leave it out, or \
                 set use_secondary_engine to ON",
                table.columns[column].name,
                table.name
            ),
            (Offload::On, Some(_)) => (false, "a column is NOT SECONDARY"),
            _ if table.schema.copy_policy == CopyPolicy::Unloaded => (false, "the table was unloaded"),
            _ if row_cost <= routing.threshold as f64 => (false, "the cost is within secondary_engine_cost_threshold"),
            _ => (column_cost < row_cost, "it costs less"),
        };
        Ok(Route {
            access: if scans_packs { Access::Packs } else { by_rows },
            row_cost: Some(row_cost),
            column_cost,
            reason,
        })
    }

    fn search(&self, costs: &Costs, restrictions: &[Restriction]) -> Search {
        let (table, filters) = (self.table, &self.scan.filters);
        let rows = table.rows() as f64;
        let matches =
            Vec::from_iter((0..table.schema.indexes.len()).map(|index| IndexMatch::new(table, index, restrictions)));
        let exact = matches.iter().find(|found| found.used == filters.len()).map(IndexMatch::rows);
        let estimate = self.estimated_rows.filter(|_| !filters.is_empty()).unwrap_or(rows);
        let passing = exact.unwrap_or_else(|| matches.iter().map(IndexMatch::rows).fold(estimate.min(rows), f64::min));
        let (share, sorting) = (self.share_read(passing, false), self.sorting(costs, passing));

        let mut search = Search { best: None, passing };
        if table.packs().is_none() {
            search.offer(costs.row_scan(rows * share) + sorting, Access::Rows);
        }
        let lists = filters.iter().filter(|_| !matches.is_empty());
        let lists = Vec::from_iter(lists.filter_map(|filter| Candidates::of_list(self.scan, filter, self.statement)));
        for found in &matches {
            let read = |share: f64| costs.index_read(1.0, found.rows() * share, found.are_rows_near());
            if found.used > 0 {
                search.offer(read(share) + sorting, found.range());
            }
            if let Some(access) = self.top.as_ref().and_then(|top| found.ordered(top)) {
                search.offer(read(self.share_read(passing, true)), access);
            }
            for candidates in lists.iter().chain(&self.candidates) {
                let Some((access, is_unique)) = found.lookups(candidates) else { continue };
                let distinct = || table.statistics(candidates.column, &self.statement.budget).distinct.max(1) as f64;
                let hits = (candidates.count * if is_unique { 1.0 } else { found.rows() / distinct() }).min(rows);
                search.passing = search.passing.min(hits);
                search.offer(costs.index_read(candidates.count, hits, false) + self.sorting(costs, hits), access);
            }
        }
        search
    }

    /// The share of its rows that a scan reads before the limit is reached.
    fn share_read(&self, passing: f64, is_ordered: bool) -> f64 {
        let top = self.top.as_ref().filter(|top| is_ordered || top.order.is_empty());
        top.map_or(1.0, |top| (top.rows as f64 / passing.max(1.0)).min(1.0))
    }

    fn sorting(&self, costs: &Costs, rows: f64) -> f64 {
        if self.top.as_ref().is_some_and(|top| !top.order.is_empty()) { costs.top(rows) } else { 0.0 }
    }

    /// The packs that their bounds do not rule out, and their rows. A copy that is out of date is a fair guide.
    fn packs_to_read(&self, restrictions: &[Restriction]) -> (f64, f64) {
        let copy = self.table.latest_copy().filter(|copy| 2 * copy.pending(self.table) <= self.table.rows());
        let place = |column| copy.as_ref().map_or(Some(column), |copy| copy.columns.binary_search(&column).ok());
        let Some(store) = self.table.packs().or(copy.as_ref().map(|copy| &copy.store)) else {
            return (1.0, self.table.rows() as f64);
        };
        let packs = store.packs().filter(|pack| {
            restrictions.iter().all(|wanted| place(wanted.column).is_none_or(|at| wanted.may_hold(pack.summary(at))))
        });
        packs.fold((0.0, 0.0), |(packs, rows), pack| (packs + 1.0, rows + pack.len() as f64))
    }
}
