//! FILL. One bucket can change any number of its neighbours, so the executor fills all of them again after each step
//! that changes one. That takes time in proportion to the buckets, and reads no table.

use basalt_plan::logical::{Node, Plan, SharedId};
use basalt_storage::Catalog;
use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, Reservation, Result};

use crate::bag::{Bag, copies};
use crate::best::{Holdings, Sorted};
use crate::compile::{Layout, Setup};
use crate::encoded::{Decoder, Encoder, split};
use crate::{Delta, Downstream, Operator};

const BUCKETS: SharedId = SharedId(0);

pub(crate) struct Fill {
    /// The plan's own node, which reads [`BUCKETS`].
    plan: Plan,
    input: Layout,
    buckets: Sorted,
    holdings: Holdings,
    filled: Vec<Batch>,
    is_current: bool,
    setup: Setup,
    memory: Reservation,
}

impl Fill {
    pub fn new(node: &Node, input: Layout, setup: &Setup) -> Self {
        let read = Node::SharedScan { id: BUCKETS, columns: input.columns.iter().cloned().zip(0..).collect() };
        Self {
            plan: Plan::new(read, Vec::new()).then(node.clone()),
            input,
            buckets: Sorted::default(),
            holdings: setup.holdings(),
            filled: Vec::new(),
            is_current: false,
            setup: setup.clone(),
            memory: setup.context.budget.reservation("keeping the buckets of a maintained result"),
        }
    }

    async fn refill(&mut self, mut output: Downstream<'_>) -> Result<()> {
        let (budget, size) = (&self.setup.context.budget, self.setup.context.tuning.batch_rows);
        let decoder = Decoder::new(self.input.columns.iter().map(|column| &column.data_type), budget);
        let (mut buckets, mut changes) = (Vec::new(), Bag::new(budget));
        for rows in copies(self.buckets.entries.iter().map(|(entry, &copies)| (split(entry).1, copies)), size) {
            buckets.push(decoder.rows(rows)?);
            pause().await;
        }
        for rows in std::mem::take(&mut self.filled) {
            changes.add_rows(&Delta::uniform(rows, -1))?;
            pause().await;
        }
        self.memory.resize(self.holdings.bytes())?;
        let environment = self.setup.environment(&Catalog::default());
        let mut filled = basalt_exec::execute_over(&self.plan, (BUCKETS, &buckets), environment).await?;
        while let Some(rows) = filled.next().await? {
            self.memory.grow(rows.bytes())?;
            changes.add_rows(&Delta::uniform(rows.clone(), 1))?;
            self.filled.push(rows);
        }
        let decoder = Decoder::new(self.plan.columns().iter().map(|column| &column.data_type), budget);
        changes.send(&decoder, size, &mut output).await
    }
}

impl Operator for Fill {
    fn push<'a>(&'a mut self, _: usize, Delta { rows, weights }: Delta, _: Downstream<'a>) -> Work<'a, ()> {
        let (width, held) = (self.input.columns.len(), self.holdings.bytes());
        let mut encoder = Encoder::new(&rows, 0..width).sorted_by(&rows, width, &self.input.order);
        for (row, &weight) in weights.iter().enumerate() {
            self.buckets.add(encoder.entry(row), weight, &mut self.holdings);
        }
        self.is_current = false;
        work(async move { self.memory.grow(self.holdings.bytes().saturating_sub(held)) })
    }

    fn flush<'a>(&'a mut self, output: Downstream<'a>) -> Work<'a, ()> {
        work(
            async move { if std::mem::replace(&mut self.is_current, true) { Ok(()) } else { self.refill(output).await } },
        )
    }
}
