//! The end of the line, where parcels are gathered into shipments, encoded and handed out in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use basalt_storage::FULL_PACK_BYTES;
use basalt_types::{Result, TaskContext};

use crate::parcel::{Parcel, Position};
use crate::shipment::Shipment;

/// How far an input is committed.
#[derive(Default)]
pub struct Mark {
    pub position: Position,
    next: u64,
    /// Stretches that were committed ahead of an earlier one, by their first parcel.
    ahead: BTreeMap<u64, (u64, Position)>,
}

pub struct Dock {
    open: Shipment,
    /// When the open shipment leaves, full or not.
    pub due: Option<Duration>,
    linger: Duration,
    pack_rows: usize,
    pack_bytes: u64,
    unencoded: VecDeque<(u64, Shipment)>,
    encoded: BTreeMap<u64, Shipment>,
    closed: u64,
    committed: u64,
    pub marks: Vec<Mark>,
}

impl Dock {
    /// One for the commit and a few to be encoded. More would only hold memory.
    const MOST_SHIPMENTS: u64 = 4;

    pub fn new(inputs: usize, linger: Duration, context: &TaskContext) -> Self {
        let (open, due, unencoded, encoded, closed, committed) = Default::default();
        let (pack_rows, pack_bytes) = (context.tuning.pack_rows, FULL_PACK_BYTES.min(context.budget.limit() / 32));
        let marks = (0..inputs).map(|_| Mark::default()).collect();
        Self { open, due, linger, pack_rows, pack_bytes, unencoded, encoded, closed, committed, marks }
    }

    pub fn has_room(&self) -> bool {
        self.closed - self.committed < Self::MOST_SHIPMENTS
    }

    pub fn is_empty(&self) -> bool {
        self.closed == self.committed && self.open.parcels.is_empty()
    }

    /// Whether no earlier shipment would hold up the open one.
    pub fn is_clear(&self) -> bool {
        self.closed == self.committed
    }

    pub fn receive(&mut self, mut parcel: Parcel, now: Duration) -> Result<()> {
        parcel.strip()?;
        let rows = parcel.fitted.iter().map(|fitted| fitted.len).max().unwrap_or(0);
        let differs = |first: &Parcel| {
            first.fitted.iter().zip(&parcel.fitted).any(|(one, other)| !Arc::ptr_eq(&one.columns, &other.columns))
        };
        let is_full = self.open.rows + rows > self.pack_rows;
        if is_full || self.open.bytes >= self.pack_bytes || self.open.parcels.first().is_some_and(differs) {
            self.open.is_full = is_full || self.open.bytes >= FULL_PACK_BYTES;
            self.close();
        }
        (self.open.rows, self.open.bytes) = (self.open.rows + rows, self.open.bytes + parcel.bytes());
        self.due.get_or_insert(now + self.linger);
        self.open.parcels.push(parcel);
        Ok(())
    }

    pub fn close(&mut self) {
        if self.due.take().is_some() {
            self.unencoded.push_back((self.closed, std::mem::take(&mut self.open)));
            self.closed += 1;
        }
    }

    pub fn take_unencoded(&mut self) -> Option<(u64, Shipment)> {
        self.unencoded.pop_front()
    }

    pub fn put_encoded(&mut self, number: u64, shipment: Shipment) {
        self.encoded.insert(number, shipment);
    }

    pub fn take_next(&mut self) -> Option<Shipment> {
        self.encoded.remove(&self.committed)
    }

    pub fn settle(&mut self, shipment: &Shipment) {
        self.committed += 1;
        for (input, span, end) in shipment.stretches() {
            let mark = &mut self.marks[input];
            mark.ahead.insert(span.start, (span.end, end.clone()));
            while let Some(reached) = mark.ahead.remove(&mark.next) {
                (mark.next, mark.position) = reached;
            }
        }
    }
}
