//! Reads the rows on all threads. A lane cuts a chunk, parses it and hands in its parts; whichever lane hands in the
//! last chunk of a pack puts that pack together.

use std::sync::{Arc, Mutex};

use basalt_types::task::{lock, pause, wait_for, work};
use basalt_types::{Budget, Result, TaskContext};

use super::cutter::Cutter;
use super::draft::Draft;
use super::layout::Layout;
use super::parse::{HeldPart, Parser};
use crate::FEWEST_LANES;
use crate::feed::Supply;
use crate::infer::Evidence;

pub struct Parsed {
    /// In the file's order.
    pub drafts: Vec<Draft>,
    pub evidence: Vec<Evidence>,
    pub blank_rows: u64,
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
}

pub async fn parse_all(cutter: Cutter, layout: Arc<Layout>, context: &TaskContext) -> Result<Parsed> {
    let mut total = Parser::new(&layout);
    let budget = context.budget.clone();
    let shared = Arc::new(Shared { layout, budget, cutter: Mutex::new(cutter), packs: Mutex::default() });
    let lanes = Vec::from_iter((0..context.threads().max(FEWEST_LANES)).map(|_| work(shared.clone().run_lane())));
    for parser in context.parallel(lanes).await? {
        total.evidence.iter_mut().zip(&parser.evidence).for_each(|(total, own)| total.join(own));
        total.blank_rows += parser.blank_rows;
        parser.fault.into_iter().for_each(|fault| fault.record(&mut total.fault));
    }
    if let Some(fault) = total.fault {
        return Err(fault.error);
    }
    let drafts = lock(&shared.packs).drain(..).flat_map(|pack| pack.draft).filter(|draft| draft.rows > 0).collect();
    Ok(Parsed { drafts, evidence: total.evidence, blank_rows: total.blank_rows })
}

impl Shared {
    async fn run_lane(self: Arc<Self>) -> Result<Parser> {
        let mut parser = Parser::new(&self.layout);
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
            if parser.fault.is_some() {
                // The other lanes finish their chunks, which may have an earlier fault.
                lock(&self.cutter).stop();
            } else if let Some(chunks) = self.hand_in(parts, pack, place, ends_pack) {
                let draft = Draft::new(chunks, &self.layout, &mut parser, &self.budget).await?;
                lock(&self.packs)[pack].draft = Some(draft);
            }
        }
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
