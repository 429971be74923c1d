//! Runs the joiners of both inputs on the thread pool.

use std::sync::Arc;

use basalt_types::task::{Work, work};
use basalt_types::{Result, TaskContext};

use super::joiner::{Findings, Joiner, Outbox, Probe};
use super::routes::Shares;
use super::store::Rows;
use crate::Downstream;
use crate::pieces::Pieces;

/// What one joiner is to do.
pub(super) enum Duty {
    Probe(Arc<Probe>, Vec<u32>),
    Keep(Arc<Rows>, Vec<u32>),
    Compact,
}

/// A duty, with the input and the number of its joiner.
pub(super) type Order = (usize, usize, Duty);

/// An order for each joiner of `side` that has a share, the largest first so that no thread ends up alone with it.
pub(super) fn orders(side: usize, shares: Shares, duty: &dyn Fn(Vec<u32>) -> Duty) -> Vec<Order> {
    let largest = (0..shares.len()).max_by_key(|&joiner| shares[joiner].len()).unwrap_or(0);
    let mut shares = Vec::from_iter(shares.into_iter().enumerate());
    shares.swap(0, largest);
    shares.into_iter().filter(|(_, rows)| !rows.is_empty()).map(|(joiner, rows)| (side, joiner, duty(rows))).collect()
}

pub(super) struct Groups {
    /// A joiner is away while it works, because a lane owns all that it uses.
    joiners: [Vec<Option<Box<Joiner>>>; 2],
    pub outbox: Arc<Outbox>,
    context: TaskContext,
}

impl Groups {
    const PIECES_PER_THREAD: usize = 8;

    pub fn new(size: usize, new_joiner: &dyn Fn(usize) -> Joiner, context: &TaskContext) -> Self {
        let joiners = [0, 1].map(|side| (0..size).map(|_| Some(Box::new(new_joiner(side)))).collect());
        let outbox = Arc::new(Outbox { pieces: Default::default(), room: Self::PIECES_PER_THREAD * context.threads() });
        Self { joiners, outbox, context: context.clone() }
    }

    pub fn joiner(&mut self, side: usize, number: usize) -> &mut Joiner {
        self.joiners[side][number].as_mut().expect("no lane is running")
    }

    pub fn of(&self, side: usize) -> impl Iterator<Item = &Joiner> {
        self.joiners[side].iter().flatten().map(|joiner| &**joiner)
    }

    /// Carries out the orders, at most one for each joiner, and passes their output on as it comes.
    pub async fn run(
        &mut self,
        orders: Vec<Order>,
        is_large: bool,
        output: &mut Downstream<'_>,
    ) -> Result<Vec<Findings>> {
        if orders.is_empty() {
            return Ok(Vec::new());
        }
        let places = Vec::from_iter(orders.iter().map(|&(side, number, _)| (side, number)));
        let step = self.context.tuning.batch_rows;
        let lanes = orders.into_iter().map(|(side, number, duty)| {
            lane(self.joiners[side][number].take().expect("a joiner has one order"), duty, step)
        });
        let mut pieces = Pieces::new(work(self.context.parallel_if(is_large, lanes)), self.outbox.pieces.clone());
        while let Some(piece) = pieces.next().await? {
            output.send(piece).await?;
        }
        let returned = places.into_iter().zip(pieces.outcome.into_iter().flatten());
        Ok(Vec::from_iter(returned.map(|((side, number), (joiner, findings))| {
            self.joiners[side][number] = Some(joiner);
            findings
        })))
    }
}

fn lane(mut joiner: Box<Joiner>, duty: Duty, step: usize) -> Work<'static, (Box<Joiner>, Findings)> {
    work(async move {
        let mut findings = Findings::default();
        match duty {
            Duty::Probe(probe, rows) => findings = joiner.probe(&probe, rows).await?,
            Duty::Keep(rows, chosen) => joiner.keep(&rows, chosen, step).await?,
            Duty::Compact => joiner.store.compact().await?,
        }
        Ok((joiner, findings))
    })
}
