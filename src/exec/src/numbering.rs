//! Numbers that rise with the order of a flow's rows, on whichever thread they are read.

use basalt_types::{Batch, DataType, Ints, Result};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::Step;
use crate::profile::Meter;

/// The morsel's number is above this many bits, which count the rows that it has led to.
const ROW_BITS: u32 = 34;

#[derive(Clone)]
struct Numbering {
    next: i64,
}

impl Builder {
    /// Adds a BIGINT column of such numbers, and gives its position.
    pub fn number_rows(&mut self, flow: &mut Flow) -> usize {
        flow.then(Box::new(Numbering { next: 0 }), &Meter::default());
        flow.columns.push(self.new_column(DataType::BigInt));
        flow.columns.len() - 1
    }
}

impl Step for Numbering {
    fn begin_morsel(&mut self, morsel: u64) {
        self.next = (morsel as i64) << ROW_BITS;
    }

    fn start(&mut self, mut batch: Batch) -> Result<Batch> {
        batch.push(Ints::sequence(self.next, batch.len()).into());
        self.next += batch.len() as i64;
        Ok(batch)
    }

    fn fork(&self) -> Box<dyn Step> {
        Box::new(self.clone())
    }
}
