//! The aggregates that give the value of one row: the first in some order.

use basalt_compute::aggregate::AggregateFunction::*;
use basalt_plan::logical::AggregateCall;
use basalt_types::{Batch, Result, Vector};

use super::{Members, State};
use crate::best::{Best, Holdings, exhausted};
use crate::compile::Setup;
use crate::encoded::{Decoder, Encoder, OrderColumn, split};

/// A row that holds one NULL.
const NULL: &[u8] = &[0];

pub(super) struct Picks {
    /// The first of the columns that are sorted by.
    first_key: usize,
    order: Vec<OrderColumn>,
    groups: Vec<Best>,
    holdings: Holdings,
    decoder: Decoder,
}

impl Picks {
    /// Its inputs are the argument, the call's sort keys, and the columns of `input_order`, which settle ties.
    pub fn new(call: &AggregateCall, input_order: &[OrderColumn], setup: &Setup) -> Self {
        let by_place = super::reads_order(call) && call.order.len() + input_order.len() > 0;
        let mut order = match by_place {
            true => call.order.iter().map(OrderColumn::from).chain(input_order.iter().cloned()).collect(),
            false => vec![OrderColumn::ascending(call.data_type.clone())],
        };
        if matches!(call.function, Max | BoolOr | Last) {
            order = order.iter().map(OrderColumn::reversed).collect();
        }
        let decoder = Decoder::new([&call.data_type], &setup.context.budget);
        Self { first_key: by_place.into(), order, groups: Vec::new(), holdings: setup.holdings(), decoder }
    }
}

impl State for Picks {
    fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Best::default);
    }

    fn update(&mut self, inputs: &Batch, members: &Members) -> Result<()> {
        let mut encoder = Encoder::new(inputs, 0..1).sorted_by(inputs, self.first_key, &self.order);
        for &(row, group, weight) in members {
            self.groups[group as usize].add(encoder.entry(row as usize), weight, 1, &mut self.holdings);
        }
        Ok(())
    }

    fn results(&self, groups: &[u32]) -> Result<Vector> {
        let value = |&group: &u32| match &self.groups[group as usize] {
            best if best.kept.copies == 0 && best.cutoff().is_some() => Err(exhausted()),
            best => Ok(best.kept.first().map_or(NULL, |(entry, _)| split(entry).1)),
        };
        Ok(self.decoder.rows(groups.iter().map(value).collect::<Result<_>>()?)?.column(0).clone())
    }

    fn bytes(&self) -> u64 {
        // A map's first node has room for several entries.
        const BYTES_PER_GROUP: u64 = 256;
        BYTES_PER_GROUP * self.groups.len() as u64 + self.holdings.bytes()
    }
}
