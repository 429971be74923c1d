//! The join of maintained results, after Simois (Zhang, Chen and Jin, ICDCS 2019).
//!
//! Each input has a group of joiners. A row is stored by one joiner of its own group, and probes the other group:
//!
//! | Its key is | It is stored | It probes |
//! |---|---|---|
//! | cold | at the joiner that its hash names | the joiner that its hash names |
//! | hot | at each joiner in turn | every joiner that got a row of the key |
//!
//! One dispatcher takes one batch of one input at a time, and is done with it before the next. So the rows that a probe
//! looks at never change under it, and a pair is found by the probe of its later row and by no other. Keys heat and cool
//! only between batches. A deleted row probes like a new one, with a negative weight.

mod bounds;
mod cells;
mod group;
mod index;
mod input;
mod joiner;
mod predictor;
mod report;
mod routes;
mod shape;
mod skew;
mod store;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use basalt_compute::expr::{Expr, Filter};
use basalt_plan::logical::{Column, Join};
use basalt_types::task::{Work, lock, pause, work};

use basalt_types::{Result, Selection, inserted};

pub(crate) use bounds::{Bounds, saturate};
pub use report::{HotKey, Load, Report, Reports};
pub(crate) use shape::{counts_matches, gives_unmatched};

use crate::feed::Growth;
use crate::frontier::Frontier;
use crate::{Delta, Downstream, Operator, Setup};
use group::{Duty, Groups, orders};
use input::Input;
use joiner::{Findings, Joiner, Probe};
use predictor::Predictor;
use routes::{Routes, members};
use shape::{LEFT, RIGHT, Shape};
use store::{Layout, Rows, Store, row_hashes};

/// Rows and pairs from which other threads are worth waking; about 100 µs of work.
const WORTH_WAKING: u64 = 2048;
const PAIRS_PER_ROW: u64 = 8;

/// What becomes of the rows of one input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keeping {
    /// Rows before this time can have no more matches, and are dropped.
    pub horizon: Option<Frontier>,
    /// Whether a row without a match is given only at the horizon, and so is never taken back.
    pub awaits_expiry: bool,
    /// Whether a row matches only what is there when it arrives, and so is not stored.
    pub is_fleeting: bool,
}

/// Takes every kind of join but `Single`. A join of streams comes with what is known of their growth.
pub(crate) fn operator(
    join: &Join,
    inputs: [&[Column]; 2],
    growth: Option<&Growth>,
    setup: &Setup,
) -> Box<dyn Operator> {
    let (bounds, keeping) = match growth {
        Some(growth) => (growth.bounds.clone(), growth.keeping.clone()),
        None => (Bounds::find(join, inputs, &|_| false, &setup.statement), Default::default()),
    };
    Box::new(StreamJoin::new(join, inputs, bounds, keeping, setup))
}

struct StreamJoin {
    inputs: [Input; 2],
    keeping: [Keeping; 2],
    shape: Arc<Shape>,
    groups: Groups,
    routes: Routes,
    joiners: usize,
    /// Absent if all keys are hashed.
    predictor: Option<Predictor>,
    batch_rows: usize,
    report: Arc<Mutex<Report>>,
    /// As they were at the last flush.
    horizons: [i64; 2],
    /// The latest time that each input has had.
    latest: [i64; 2],
    has_new_rows: bool,
}

impl StreamJoin {
    fn new(join: &Join, inputs: [&[Column]; 2], bounds: Option<Bounds>, keeping: [Keeping; 2], setup: &Setup) -> Self {
        let (settings, Setup { statement, context, reports, .. }) = (setup.join, setup);
        let (batch_rows, joiners) = (context.tuning.batch_rows, settings.joiners_for(context.threads()));
        let types = inputs.map(|columns| Vec::from_iter(columns.iter().map(|column| column.data_type.clone())));
        let layouts = [LEFT, RIGHT].map(|side| {
            let (types, awaits_expiry) = (types[side].clone(), keeping[side].awaits_expiry);
            Arc::new(Layout { types, awaits_expiry, batch_rows, budget: context.budget.clone() })
        });
        let conditions = input::conditions(join, bounds.as_ref());
        let read: BTreeSet<_> = inserted(conditions.iter().flat_map(Expr::columns));
        let tested =
            inputs.map(|columns| Vec::from_iter((0..columns.len()).filter(|&at| read.contains(&columns[at].id))));
        let ids = [LEFT, RIGHT].map(|side| Vec::from_iter(tested[side].iter().map(|&at| inputs[side][at].id))).concat();
        let residual = Filter::new(&conditions, &ids, statement.clone());
        let new_joiner = |side: usize| Joiner {
            store: Store::new(layouts[side].clone()),
            residual: residual.fork(),
            load: Load::default(),
        };
        Self {
            inputs: [LEFT, RIGHT].map(|side| Input::new(join, side, inputs[side], bounds.as_ref(), statement)),
            keeping,
            shape: Arc::new(Shape::new(join.kind, types, tested)),
            groups: Groups::new(joiners, &new_joiner, context),
            routes: Routes::new(joiners),
            joiners,
            predictor: (settings.spreads_hot_keys && joiners > 1).then(|| Predictor::new(settings, joiners)),
            batch_rows,
            report: reports.add(),
            horizons: [i64::MIN; 2],
            latest: [i64::MIN; 2],
            has_new_rows: true,
        }
    }

    async fn take(&mut self, side: usize, delta: Delta, output: &mut Downstream<'_>) -> Result<()> {
        self.has_new_rows = true;
        let (mut rows, unmatchable) = self.inputs[side].read(delta)?;
        if let Some(delta) = unmatchable.filter(|_| self.shape.gives(side, false)) {
            self.give_alone(side, delta, false, output).await?;
        }
        if rows.batch.is_empty() {
            return Ok(());
        }
        let samples = self.predictor.as_mut().map(|predictor| predictor.sample_rows(rows.batch.len()));
        self.learn(side, &rows, samples.unwrap_or_default()).await?;

        let (other, counts_matches) = (1 - side, self.shape.counts_matches(side));
        let is_large = rows.batch.len() as u64 * (1 + self.inputs[side].fan_out / PAIRS_PER_ROW) >= WORTH_WAKING;
        let probe = self.probe_of(side, &rows);
        let latest = saturate(i128::from(self.latest[other]) - probe.reach.least);
        let mut duties =
            orders(other, self.routes.to_probe(other, &rows, latest), &|rows| Duty::Probe(probe.clone(), rows));
        if !counts_matches {
            duties.extend(self.orders_to_keep(side, &rows));
        }
        let findings = self.groups.run(duties, is_large, output).await?;
        if counts_matches {
            rows.matches = total_matches(&findings, rows.batch.len()).into();
            self.give_by_matches(side, &rows, output).await?;
            let duties = self.orders_to_keep(side, &rows);
            self.groups.run(duties, rows.batch.len() as u64 >= WORTH_WAKING, output).await?;
        }
        if probe.weight.is_none_or(|weight| weight < 0) {
            self.remove(side, &rows).await?;
        }
        let samples = self.sample_pairs(side, &findings, rows.batch.len());
        self.learn(side, &rows, samples).await
    }

    fn probe_of(&self, side: usize, rows: &Rows) -> Arc<Probe> {
        let (first, other) = (rows.weights[0], 1 - side);
        Arc::new(Probe {
            side,
            rows: rows.clone(),
            weight: rows.weights.iter().fold(true, |all, &weight| all & (weight == first)).then_some(first),
            reach: self.inputs[side].reach,
            shape: self.shape.clone(),
            retracts_unmatched: self.shape.gives(other, false) && !self.keeping[other].awaits_expiry,
            outbox: self.groups.outbox.clone(),
        })
    }

    fn orders_to_keep(&mut self, side: usize, rows: &Rows) -> Vec<group::Order> {
        if self.keeping[side].is_fleeting {
            return Vec::new();
        }
        let (mut rows, horizon) = (rows.clone(), self.horizons[side]);
        let (earliest, latest) =
            if rows.times.is_empty() { (i64::MAX, i64::MIN) } else { basalt_types::vector::bounds(&rows.times) };
        self.latest[side] = self.latest[side].max(latest);
        if earliest < horizon {
            // The other input is past these rows already, so they have met all their partners.
            let waits = |row: usize| self.keeping[side].awaits_expiry && rows.matches[row] == 0;
            let kept = |(row, (&time, &weight))| if time >= horizon || waits(row) { weight } else { 0 };
            rows.weights = Vec::from_iter(rows.times.iter().zip(rows.weights.iter()).enumerate().map(kept)).into();
        }
        let rows = Arc::new(rows);
        orders(side, self.routes.deal(side, &rows.hashes, &rows.weights), &|chosen| Duty::Keep(rows.clone(), chosen))
    }

    fn sample_pairs(&mut self, side: usize, findings: &[Findings], rows: usize) -> Vec<u32> {
        let sum: u64 = findings.iter().flat_map(|found| &found.candidates).map(|&pairs| u64::from(pairs)).sum();
        self.inputs[side].fan_out = sum / rows as u64;
        let Some(predictor) = self.predictor.as_mut().filter(|_| sum > 0) else { return Vec::new() };
        let mut samples = Vec::new();
        for found in findings {
            let places = predictor.sample_pairs(&found.candidates, sum / rows as u64);
            samples.extend(places.into_iter().map(|place| found.rows[place as usize]));
        }
        samples
    }

    async fn give_alone(
        &mut self,
        side: usize,
        delta: Delta,
        is_matched: bool,
        output: &mut Downstream<'_>,
    ) -> Result<()> {
        output.send(delta.with_rows(self.shape.alone(side, delta.rows.clone(), is_matched))).await
    }

    async fn give_by_matches(&mut self, side: usize, rows: &Rows, output: &mut Downstream<'_>) -> Result<()> {
        let delta = Delta::new(rows.batch.clone(), rows.weights.clone());
        for is_matched in [false, true] {
            if self.shape.gives(side, is_matched) && (is_matched || !self.keeping[side].awaits_expiry) {
                let chosen = (0..delta.len() as u32).filter(|&row| (rows.matches[row as usize] != 0) == is_matched);
                let chosen = delta.select(&Selection::new(Vec::from_iter(chosen)));
                self.give_alone(side, chosen, is_matched, output).await?;
            }
        }
        Ok(())
    }

    /// Deletes the rows with a negative weight. One that is found nowhere has expired.
    async fn remove(&mut self, side: usize, rows: &Rows) -> Result<()> {
        let removed = Vec::from_iter((0..rows.batch.len() as u32).filter(|&row| rows.weights[row as usize] < 0));
        let mut prepared = 0u64;
        for removed in removed.chunks(self.batch_rows) {
            let rows = rows.select(&Selection::new(removed.to_vec()));
            for (row, row_hash) in row_hashes(&rows.batch).into_iter().enumerate() {
                let mut copies = -rows.weights[row];
                for holder in members(self.routes.holders(side, rows.hashes[row])) {
                    let store = &mut self.groups.joiner(side, holder).store;
                    if prepared & 1 << holder == 0 {
                        prepared |= 1 << holder;
                        store.prepare_to_remove().await?;
                    }
                    copies = store.remove(&rows.batch, row, row_hash, copies);
                }
            }
            pause().await;
        }
        Ok(())
    }

    async fn settle(&mut self, output: &mut Downstream<'_>) -> Result<()> {
        let horizons = self.keeping.each_ref().map(|keeping| keeping.horizon.as_ref().map_or(i64::MIN, Frontier::get));
        if (std::mem::replace(&mut self.horizons, horizons), std::mem::take(&mut self.has_new_rows))
            == (horizons, false)
        {
            return Ok(());
        }
        let (mut duties, mut rows_to_copy) = (Vec::new(), 0);
        for (side, horizon) in horizons.into_iter().enumerate() {
            for number in 0..self.joiners {
                while let Some(rows) = self.groups.joiner(side, number).store.take_unmatched(horizon) {
                    self.give_alone(side, Delta::new(rows.batch, rows.weights), false, output).await?;
                }
                let store = &mut self.groups.joiner(side, number).store;
                store.expire(horizon);
                if store.is_mostly_dead() {
                    rows_to_copy += store.len() as u64;
                    duties.push((side, number, Duty::Compact));
                }
            }
        }
        self.groups.run(duties, rows_to_copy >= WORTH_WAKING, output).await?;
        self.publish();
        Ok(())
    }

    fn publish(&self) {
        let mut report = lock(&self.report);
        for (side, loads) in report.loads.iter_mut().enumerate() {
            loads.clear();
            loads.extend(self.groups.of(side).map(|Joiner { store, load, .. }| Load {
                state_rows: store.len() as u64,
                state_bytes: store.bytes(),
                ..*load
            }));
        }
        report.hot_keys.clear();
        report.hot_keys.extend(self.hot_keys());
    }
}

fn total_matches(findings: &[Findings], rows: usize) -> Vec<i64> {
    let mut totals = vec![0; rows];
    for found in findings {
        found.rows.iter().zip(&found.matches).for_each(|(&row, matches)| totals[row as usize] += matches);
    }
    totals
}

impl Operator for StreamJoin {
    fn push<'a>(&'a mut self, input: usize, delta: Delta, mut output: Downstream<'a>) -> Work<'a, ()> {
        work(async move { self.take(input, delta, &mut output).await })
    }

    fn flush<'a>(&'a mut self, mut output: Downstream<'a>) -> Work<'a, ()> {
        work(async move { self.settle(&mut output).await })
    }
}
