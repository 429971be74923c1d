//! Reads the rows on all threads. A lane cuts a chunk, parses it and hands in its parts; whichever lane hands in the
//! last chunk of a pack puts that pack together.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use basalt_types::task::{lock, pause, wait_for, work};
use basalt_types::{Budget, Result, TaskContext};

use super::cutter::Cutter;
use super::draft::Draft;
use super::fault::Fault;
use super::layout::Layout;
use super::parse::{HeldPart, Parser};
use crate::feed::Supply;
use crate::infer::Evidence;
use crate::{FEWEST_LANES, RejectedRow};

pub struct Parsed {
    /// In the file's order.
    pub drafts: Vec<Draft>,
    pub evidence: Vec<Evidence>,
    pub blank_rows: u64,
    pub rejected: Vec<RejectedRow>,
}

#[derive(Default)]
struct Gathering {
    chunks: Vec<Option<Vec<HeldPart>>>,
    has_last_chunk: bool,
    draft: Option<Draft>,
}

struct Shared {
    layout: Arc<Layout>,
    budget: Budget,
    cutter: Mutex<Cutter>,
    packs: Mutex<Vec<Gathering>>,
    /// By line and column.
    faults: Mutex<BTreeMap<(u64, usize), Fault>>,
}

pub async fn parse_all(cutter: Cutter, layout: Arc<Layout>, context: &TaskContext) -> Result<Parsed> {
    let mut total = Parser::new(&layout, &context.budget);
    let budget = context.budget.clone();
    let shared = Arc::new(Shared {
        layout,
        budget,
        cutter: Mutex::new(cutter),
        packs: Mutex::default(),
        faults: Mutex::default(),
    });
    let lanes = Vec::from_iter((0..context.threads().max(FEWEST_LANES)).map(|_| work(shared.clone().run_lane())));
    for parser in context.parallel(lanes).await? {
        total.evidence.iter_mut().zip(&parser.evidence).for_each(|(total, own)| total.join(own));
        total.blank_rows += parser.blank_rows;
    }
    let (mut faults, most) = (std::mem::take(&mut *lock(&shared.faults)).into_values(), shared.layout.max_rejected);
    let rejected = (0..most).zip(&mut faults).map(|(_, fault)| fault.row).collect();
    if let Some(Fault { error, .. }) = faults.next() {
        let excess = if most == 0 { String::new() } else { format!("more than {most} rows are bad. The next is at ") };
        return Err(error.reword(|message| excess + &message));
    }
    let drafts = lock(&shared.packs).drain(..).flat_map(|pack| pack.draft).filter(|draft| draft.rows > 0).collect();
    Ok(Parsed { drafts, evidence: total.evidence, blank_rows: total.blank_rows, rejected })
}

impl Shared {
    async fn run_lane(self: Arc<Self>) -> Result<Parser> {
        let mut parser = Parser::new(&self.layout, &self.budget);
        loop {
            pause().await;
            let advance = || Some(lock(&self.cutter).advance()).filter(|supply| !matches!(supply, Ok(Supply::Starved)));
            let chunk = match wait_for(advance).await? {
                Supply::Ready(Some(chunk)) => chunk,
                Supply::Ended => return Ok(parser),
                _ => continue,
            };
            let (pack, place, ends_pack) = (chunk.pack, chunk.place, chunk.ends_pack);
            let parts = parser.parse(chunk, &self.layout, &self.budget).await?;
            if self.has_too_many(&mut parser.faults) {
                // The other lanes finish their chunks, which may have an earlier fault.
                lock(&self.cutter).stop();
            } else if let Some(chunks) = self.hand_in(parts, pack, place, ends_pack) {
                let draft = Draft::new(chunks, &self.layout, &mut parser, &self.budget).await?;
                lock(&self.packs)[pack].draft = Some(draft);
            }
        }
    }

    fn has_too_many(&self, more: &mut Vec<Fault>) -> bool {
        let mut faults = lock(&self.faults);
        faults.extend(more.drain(..).map(|fault| (fault.place, fault)));
        faults.len() as u64 > self.layout.max_rejected
    }

    /// Gives all of the pack's chunks if this one completes it.
    fn hand_in(&self, parts: Vec<HeldPart>, pack: usize, place: usize, ends_pack: bool) -> Option<Vec<Vec<HeldPart>>> {
        let mut packs = lock(&self.packs);
        let gathering = slot(&mut packs, pack);
        *slot(&mut gathering.chunks, place) = Some(parts);
        gathering.has_last_chunk |= ends_pack;
        let is_complete = gathering.has_last_chunk && gathering.chunks.iter().all(Option::is_some);
        is_complete.then(|| std::mem::take(&mut gathering.chunks).into_iter().flatten().collect())
    }
}

fn slot<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    items.resize_with(items.len().max(index + 1), T::default);
    &mut items[index]
}
