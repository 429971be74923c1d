//! Reads a table's packs, leaving out those that its filters rule out, and filters a morsel at a time.

use std::ops::Range;
use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Filter, Operator, evaluate_constant};
use basalt_plan::logical::Scan;
use basalt_storage::{Summary, Table};
use basalt_types::task::Progress;
use basalt_types::{Batch, Result, Value};

use super::morsel_rows;
use crate::builder::Builder;
use crate::flow::{Flow, ids_of, with_inputs_of};
use crate::pipeline::Source;
use crate::profile::Meter;

struct Reading {
    table: Arc<Table>,
    /// The positions in the table of the columns that are read; the first `wanted` of them are passed on.
    columns: Vec<usize>,
    wanted: usize,
    /// A pack and some of its rows.
    morsels: Vec<(usize, Range<usize>)>,
    progress: Arc<Progress>,
}

struct PackScan {
    reading: Arc<Reading>,
    filter: Filter,
}

/// A comparison of a table's column with a value.
struct Restriction {
    column: usize,
    comparison: Comparison,
    value: Value,
}

impl Restriction {
    fn may_hold(&self, summary: &Summary) -> bool {
        let holds = |bound: &Value, comparison: Comparison| {
            bound.compare(&self.value).is_some_and(|ordering| comparison.holds(ordering))
        };
        match self.comparison {
            Comparison::Equal => {
                holds(&summary.min, Comparison::LessOrEqual) && holds(&summary.max, Comparison::GreaterOrEqual)
            }
            Comparison::Less | Comparison::LessOrEqual => holds(&summary.min, self.comparison),
            Comparison::Greater | Comparison::GreaterOrEqual => holds(&summary.max, self.comparison),
            _ => true,
        }
    }
}

impl Builder {
    pub fn scan(&self, scan: &Scan, wanted: &[ColumnId], meter: &Meter) -> Result<Flow> {
        let context = &self.environment.task;
        let table = self.environment.catalog.table_by_id(scan.table).expect("the plan was made for this schema");
        let offered = |id| self.join_filters.iter().rfind(|(known, _)| *known == id).map(|(_, keys)| keys.clone());
        let key_sets =
            Vec::from_iter(scan.join_filters.iter().filter_map(|&(id, column)| Some((column, offered(id)?))));

        let mut ids = with_inputs_of(wanted, &scan.filters);
        for (id, _) in &key_sets {
            ids.extend((!ids.contains(id)).then_some(*id));
        }
        let (mut columns, positions): (Vec<_>, _) = ids.iter().map(|&id| column_of(scan, id).clone()).unzip();
        let mut filter = Filter::new(&scan.filters, &ids_of(&columns), self.environment.statement.clone());
        for (id, keys) in key_sets {
            filter.offer_keys(ids.iter().position(|&known| known == id).expect("it was added"), keys);
        }

        let restrictions = Vec::from_iter(scan.filters.iter().filter_map(|filter| self.restriction(scan, filter)));
        let packs = Vec::from_iter(table.store.packs().enumerate().filter(|(_, pack)| {
            restrictions.iter().all(|restriction| restriction.may_hold(pack.summary(restriction.column)))
        }));
        if packs.len() < table.store.pack_count() {
            meter.note(format_args!("read {} of {} packs", packs.len(), table.store.pack_count()));
        }
        let rows = packs.iter().map(|(_, pack)| pack.len() as u64).sum();
        let step = morsel_rows(context, rows);
        let morsels = packs.iter().flat_map(|&(index, pack)| {
            (0..pack.len()).step_by(step).map(move |start| (index, start..pack.len().min(start + step)))
        });
        context.progress.expect(rows);
        let reading = Reading {
            table: table.clone(),
            columns: positions,
            wanted: wanted.len(),
            morsels: morsels.collect(),
            progress: context.progress.clone(),
        };
        columns.truncate(wanted.len());
        Ok(Flow::new(PackScan { reading: Arc::new(reading), filter }, columns, meter))
    }

    fn restriction(&self, scan: &Scan, filter: &Expr) -> Option<Restriction> {
        let (Operator::Compare(comparison), [left, right]) = (&filter.operator, &filter.arguments[..]) else {
            return None;
        };
        let (id, comparison, other) = match left.as_column() {
            Some(id) => (id, *comparison, right),
            None => (right.as_column()?, comparison.flip(), left),
        };
        if other.columns().next().is_some() || other.is_volatile() {
            return None;
        }
        let value = evaluate_constant(other, &self.environment.statement).ok()?;
        Some(Restriction { column: column_of(scan, id).1, comparison, value })
    }
}

fn column_of(scan: &Scan, id: ColumnId) -> &(basalt_plan::logical::Column, usize) {
    scan.columns.iter().find(|(column, _)| column.id == id).expect("a scan lists every column read")
}

impl Source for PackScan {
    fn morsels(&self) -> u64 {
        self.reading.morsels.len() as u64
    }

    fn read(&mut self, morsel: u64) -> Result<Batch> {
        let Reading { table, columns, wanted, morsels, progress } = &*self.reading;
        let (pack, rows) = &morsels[morsel as usize];
        progress.advance(rows.len() as u64);
        let batch =
            Batch::new(columns.iter().map(|&column| table.store.read(*pack, column).slice(rows.clone())), rows.len());
        let passed = self.filter.select(&batch)?;
        let output = batch.project(0..*wanted);
        Ok(passed.map(|rows| output.select(&rows)).unwrap_or(output))
    }

    fn fork(&self) -> Box<dyn Source> {
        Box::new(Self { reading: self.reading.clone(), filter: self.filter.fork() })
    }
}
