//! Parses chunks on all threads, and gathers their pieces into drafts in the file's order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use basalt_compute::hash::Interner;
use basalt_storage::{FULL_PACK_BYTES, Pacer};
use basalt_types::task::{lock, pause, wait_for, work};
use basalt_types::{Arrange, DataType, Error, Reservation, Result, TaskContext};

use super::cutter::{Chunk, Cutter};
use super::draft::Draft;
use super::piece::{MOST_KEYS, Piece, Target, too_many_keys};
use super::rows::Rows;
use super::shape::Shape;
use crate::feed::Supply;
use crate::{PURPOSE, RejectedRow};

/// The pool may still be starting, and a lane that no thread runs costs next to nothing.
const FEWEST_LANES: usize = 8;

struct Parsed {
    pieces: Vec<Piece>,
    /// Each with the row to set aside, unless the load cannot go on after it.
    faults: Vec<(Error, Option<RejectedRow>)>,
    is_last: bool,
}

/// All that is known of the file up to some chunk.
#[derive(Default)]
pub struct Gathered {
    pub keys: Interner,
    pub shapes: Vec<Shape>,
    declared: Vec<Option<DataType>>,
    pub drafts: Vec<Option<Draft>>,
    pub rejected: Vec<RejectedRow>,
    rejected_room: Vec<Reservation>,
    open: Draft,
    next_chunk: usize,
    early: BTreeMap<usize, Parsed>,
}

struct Shared {
    target: Arc<Target>,
    context: TaskContext,
    cutter: Mutex<Cutter>,
    gathered: Mutex<Gathered>,
}

pub async fn parse_all(cutter: Cutter, target: Arc<Target>, context: &TaskContext) -> Result<Gathered> {
    let shared =
        Arc::new(Shared { target, context: context.clone(), cutter: Mutex::new(cutter), gathered: Mutex::default() });
    let lanes = Vec::from_iter((0..context.threads().max(FEWEST_LANES)).map(|_| work(shared.clone().run_lane())));
    context.parallel(lanes).await?;
    Ok(std::mem::take(&mut *lock(&shared.gathered)))
}

impl Shared {
    async fn run_lane(self: Arc<Self>) -> Result<()> {
        let mut pacer = Pacer::default();
        loop {
            pause().await;
            let advance = || Some(lock(&self.cutter).advance()).filter(|supply| !matches!(supply, Ok(Supply::Starved)));
            let chunk = match wait_for(advance).await? {
                Supply::Ready(Some(chunk)) => chunk,
                Supply::Ended => return Ok(()),
                _ => continue,
            };
            let index = chunk.index;
            let parsed = self.parse(chunk).await?;
            let (full, declared) = self.hand_in(index, parsed)?;
            for (place, mut draft) in full {
                draft.settle(&declared, &self.context.budget, &mut pacer).await?;
                lock(&self.gathered).drafts[place] = Some(draft);
            }
        }
    }

    async fn parse(&self, chunk: Chunk) -> Result<Parsed> {
        let (TaskContext { budget, tuning, .. }, most_faults) = (&self.context, self.target.options.max_rejected);
        let is_last = chunk.is_last;
        let mut rows = Rows::read(chunk, self.target.layout, most_faults, budget)?;
        let mut pieces = Vec::new();
        for cells in std::mem::take(&mut rows.cells).chunks(tuning.batch_rows.min(tuning.pack_rows)) {
            pause().await;
            pieces.push(self.target.read(&mut rows, cells, budget)?);
        }
        rows.faults.arrange_by_key(|fault| fault.row.start);
        let report = |fault| {
            let (error, row) = rows.report(fault);
            (error, Some(row).filter(|_| !fault.is_fatal))
        };
        let faults = Vec::from_iter(rows.faults.iter().map(report));
        if faults.len() as u64 > most_faults {
            // The other lanes finish their chunks, which may have an earlier fault.
            lock(&self.cutter).stop();
        }
        Ok(Parsed { pieces, faults, is_last })
    }

    /// Gives the drafts that this fills, each with its place, and the declared type of each key.
    #[expect(clippy::type_complexity)]
    fn hand_in(&self, index: usize, parsed: Parsed) -> Result<(Vec<(usize, Draft)>, Vec<Option<DataType>>)> {
        let (gathered, mut full) = (&mut *lock(&self.gathered), Vec::new());
        gathered.early.insert(index, parsed);
        while let Some(Parsed { pieces, faults, is_last }) = gathered.early.remove(&gathered.next_chunk) {
            for (error, row) in faults {
                self.set_aside(error, row, gathered)?;
            }
            for piece in pieces {
                let Draft { rows, text_bytes, .. } = gathered.open;
                if rows + piece.rows > self.context.tuning.pack_rows || text_bytes as u64 >= FULL_PACK_BYTES {
                    full.extend(gathered.close_draft());
                }
                self.add(piece, gathered)?;
            }
            full.extend(is_last.then(|| gathered.close_draft()).flatten());
            gathered.next_chunk += 1;
        }
        let declared = if full.is_empty() { Vec::new() } else { gathered.declared.clone() };
        Ok((full, declared))
    }

    fn set_aside(&self, mut error: Error, row: Option<RejectedRow>, gathered: &mut Gathered) -> Result<()> {
        let most = self.target.options.max_rejected;
        let Some(row) = row else { return Err(error) };
        if gathered.rejected.len() as u64 == most {
            if most > 0 {
                error.message = format!("more than {most} rows are bad. The next is on {}", error.message);
            }
            return Err(error);
        }
        let bytes = size_of::<RejectedRow>() + row.text.len() + row.message.len();
        gathered.rejected_room.push(self.context.budget.reserve_buffer(PURPOSE, bytes as u64)?);
        gathered.rejected.push(row);
        Ok(())
    }

    fn add(&self, piece: Piece, gathered: &mut Gathered) -> Result<()> {
        for column in piece.columns {
            let position = gathered.keys.intern(column.key.as_bytes()) as usize;
            if position == gathered.shapes.len() {
                if position == MOST_KEYS {
                    return Err(too_many_keys());
                }
                gathered.shapes.push(Shape::default());
                gathered
                    .declared
                    .push(self.target.position(&column.key).map(|at| self.target.declared[at].data_type.clone()));
            }
            gathered.shapes[position].join(column.shape);
            gathered.open.add(position, column.values, piece.rows, column.room, &self.context.budget);
        }
        gathered.open.rows += piece.rows;
        gathered.open.text_bytes += piece.text_bytes;
        Ok(())
    }
}

impl Gathered {
    fn close_draft(&mut self) -> Option<(usize, Draft)> {
        (self.open.rows > 0).then(|| {
            self.drafts.push(None);
            (self.drafts.len() - 1, std::mem::take(&mut self.open))
        })
    }
}
