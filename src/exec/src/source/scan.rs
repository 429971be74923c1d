//! Reads a table by the way that the router chooses, and filters a morsel at a time.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Filter};
use basalt_plan::logical::{Node, Plan, Scan};
use basalt_plan::route::{Access, Candidates, Offload, Request, Restriction, Route, Routing, Top};
use basalt_storage::{ColumnStore, ROW_ID, Statistics, Store, Table};
use basalt_types::task::Progress;
use basalt_types::{Batch, Buffer, ErrorCode, Result, ranges};

use super::morsel_rows;
use crate::builder::Builder;
use crate::flow::{Flow, with_inputs_of};
use crate::pipeline::{Outline, Source};
use crate::profile::Meter;

/// Work on text takes time by the byte, and a task pauses at least once a morsel.
const MOST_MORSEL_BYTES: u64 = 2 << 20;

/// The rows of a table in numbered morsels, before any filter.
pub(super) trait Morsels: Send + Sync {
    fn count(&self) -> u64;
    fn rows(&self) -> u64;
    /// Also gives a mask of the rows that exist, unless all do.
    fn read(&self, morsel: u64) -> Result<(Batch, Option<Buffer<u8>>)>;
    fn outline(&self, _column: usize) -> Option<Outline> {
        None
    }
}

struct TableScan {
    morsels: Arc<dyn Morsels>,
    /// How many of the columns that are read are passed on.
    wanted: usize,
    filter: Filter,
    progress: Arc<Progress>,
}

struct PackMorsels {
    store: ColumnStore,
    columns: Vec<usize>,
    /// A pack and some of its rows.
    morsels: Vec<(usize, std::ops::Range<usize>)>,
}

impl Builder {
    pub async fn scan(&mut self, plan: &Plan, scan: &Scan, wanted: &[ColumnId], meter: &Meter) -> Result<Flow> {
        let mut ids = with_inputs_of(wanted, &scan.filters);
        let offered = |id| self.join_filters.iter().rfind(|offer| offer.id == id).map(|offer| offer.keys.clone());
        let key_sets =
            Vec::from_iter(scan.join_filters.iter().filter_map(|&(id, column)| Some((column, offered(id)?))));
        for (id, _) in &key_sets {
            ids.extend((!ids.contains(id)).then_some(*id));
        }
        let mut filter = Filter::new(&scan.filters, &ids, self.environment.statement.clone());
        for (id, keys) in key_sets {
            filter.offer_keys(ids.iter().position(|&known| known == id).expect("it was added"), keys);
        }

        let morsels = self.morsels(plan, scan, ids.iter().map(|&id| scan.position_of(id)).collect(), meter).await?;
        let progress = self.environment.task.progress.clone();
        progress.expect(morsels.rows());
        let columns = crate::builder::columns_of(plan, wanted);
        Ok(Flow::new(TableScan { morsels, wanted: wanted.len(), filter, progress }, columns, meter))
    }

    /// Routes the scan that feeds a limit, and says whether it will give its rows in the order of the sort above it.
    pub fn route_below_limit(&mut self, input: &Plan, rows: u64) -> Result<bool> {
        let Some((plan @ Plan { node: Node::Scan(scan), .. }, top)) = Top::of(input, rows) else { return Ok(false) };
        let route = self.route(plan, scan, Some(top), self.environment.router.routing)?;
        Ok(matches!(self.limited.insert((route, rows)).0.access, Access::Ordered { .. }))
    }

    fn table_of(&self, scan: &Scan) -> &Arc<Table> {
        self.environment.catalog.table_by_id(scan.table).expect("the plan was made for this schema")
    }

    fn route(&self, plan: &Plan, scan: &Scan, top: Option<Top>, routing: Routing) -> Result<Route> {
        let candidates = scan.join_filters.iter().filter_map(|&(id, column)| {
            let values = &self.join_filters.iter().rfind(|offer| offer.id == id)?.values;
            let column = scan.position_of(column);
            Some(Candidates { column, count: values.len() as f64, values: Some(values.clone()) })
        });
        let (table, statement) = (self.table_of(scan), &self.environment.statement);
        Request { scan, table, estimated_rows: plan.estimated_rows, statement, candidates: candidates.collect(), top }
            .route(routing)
    }

    async fn morsels(
        &mut self,
        plan: &Plan,
        scan: &Scan,
        columns: Vec<usize>,
        meter: &Meter,
    ) -> Result<Arc<dyn Morsels>> {
        let (table, router) = (self.table_of(scan).clone(), self.environment.router.clone());
        let (mut route, limit) = match self.limited.take() {
            Some(limited) => limited,
            None => (self.route(plan, scan, None, router.routing)?, u64::MAX),
        };
        let mut copy = None;
        if matches!(route.access, Access::Packs) && table.packs().is_none() {
            match Box::pin(table.column_copy(&columns, &router.copying)).await {
                Err(error) if error.code == ErrorCode::OutOfMemory && router.routing.offload == Offload::On => {
                    route = self.route(plan, scan, None, Routing { offload: Offload::Off, ..router.routing })?;
                    route.reason = "there is no memory for a column copy";
                }
                made => copy = Some(made?),
            }
        }
        if self.environment.profiler.is_some() {
            route.describe(&table).iter().for_each(|line| meter.note(line));
        }
        let cost = route.row_cost.filter(|_| !matches!(route.access, Access::Packs)).unwrap_or(route.column_cost);
        router.note(if copy.is_some() { Store::Column } else { table.schema.store }, copy.is_some(), cost);
        let statement = self.environment.statement.clone();
        let restrictions = || Restriction::all_of(scan, &statement);
        Ok(match (&route.access, copy, table.packs()) {
            (Access::Packs, None, Some(store)) => self.packs(store, columns, restrictions(), meter).await?,
            (_, Some(copy), _) => {
                let place = |column| copy.columns.binary_search(&column).unwrap_or(ROW_ID);
                let placed = |old: Restriction| Restriction { column: place(old.column), ..old };
                let restrictions = restrictions().into_iter().map(placed).collect();
                self.packs(&copy.store, columns.into_iter().map(place).collect(), restrictions, meter).await?
            }
            (_, None, store) => {
                if let Some(store) = store {
                    store.load(&Vec::from_iter(0..store.pack_count()), &columns).await?;
                }
                super::by_row::morsels(table.clone(), columns, route.access, limit, &self.environment.task).await?
            }
        })
    }

    /// Leaves out the packs that the restrictions rule out.
    async fn packs(
        &mut self,
        store: &ColumnStore,
        columns: Vec<usize>,
        restrictions: Vec<Restriction>,
        meter: &Meter,
    ) -> Result<Arc<dyn Morsels>> {
        let packs = Vec::from_iter(store.packs().enumerate().filter(|(_, pack)| {
            restrictions.iter().all(|restriction| restriction.may_hold(pack.summary(restriction.column)))
        }));
        if packs.len() < store.pack_count() {
            meter.note(format_args!("read {} of {} packs", packs.len(), store.pack_count()));
        }
        store.load(&Vec::from_iter(packs.iter().map(|(index, _)| *index)), &columns).await?;
        let step = morsel_rows(&self.environment.task, packs.iter().map(|(_, pack)| pack.len() as u64).sum());
        let morsels = packs.iter().flat_map(|&(index, pack)| {
            let bytes: u64 = columns.iter().map(|&column| pack.column_bytes(column)).sum();
            let step = step.min(pack.len().div_ceil(1 + (bytes / MOST_MORSEL_BYTES) as usize));
            ranges(0..pack.len(), step).map(move |rows| (index, rows))
        });
        let morsels = morsels.collect();
        Ok(Arc::new(PackMorsels { store: store.clone(), columns, morsels }))
    }
}

impl Morsels for PackMorsels {
    fn outline(&self, column: usize) -> Option<Outline> {
        let column = Some(self.columns[column]).filter(|column| *column != ROW_ID)?;
        let greatest = self.morsels.iter().map(|(pack, _)| {
            let summary = self.store.pack(*pack).summary(column);
            let max = summary.max.stored_integer().filter(|_| summary.null_count == 0);
            max.and_then(|max| max.try_into().ok()).unwrap_or(i64::MAX)
        });
        let Statistics { min, max, null_count, .. } = self.store.statistics(column);
        let range =
            min.stored_integer().zip(max.stored_integer()).and_then(|(min, max)| max.abs_diff(min).try_into().ok());
        let entries = self.store.complete_dictionary(column).map(|dictionary| dictionary.len() as u64);
        let values = entries.or(range.map(|range: u64| range.saturating_add(1))).unwrap_or(u64::MAX);
        Some(Outline { greatest: greatest.collect(), values: values.saturating_add(u64::from(null_count > 0)) })
    }

    fn count(&self) -> u64 {
        self.morsels.len() as u64
    }

    fn rows(&self) -> u64 {
        self.morsels.iter().map(|(_, rows)| rows.len() as u64).sum()
    }

    fn read(&self, morsel: u64) -> Result<(Batch, Option<Buffer<u8>>)> {
        let (pack, rows) = &self.morsels[morsel as usize];
        let columns = self.columns.iter().map(|&column| Ok(self.store.read(*pack, column)?.slice(rows.clone())));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Ok((Batch::new(columns, rows.len()), self.store.pack(*pack).live().map(|live| live.slice(rows.clone()))))
    }
}

impl Source for TableScan {
    fn outline(&self, column: usize) -> Option<Outline> {
        self.morsels.outline(column)
    }

    fn morsels(&self) -> u64 {
        self.morsels.count()
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let (batch, live) = self.morsels.read(morsel)?;
        self.progress.advance(batch.len() as u64);
        let passed = self.filter.select_among(&batch, live)?;
        let output = batch.project(0..self.wanted);
        Ok(passed.map(|rows| output.select(&rows)).unwrap_or(output))
    }

    fn fork(&self) -> Box<dyn Source> {
        let (morsels, progress) = (self.morsels.clone(), self.progress.clone());
        Box::new(Self { morsels, wanted: self.wanted, filter: self.filter.fork(), progress })
    }
}
