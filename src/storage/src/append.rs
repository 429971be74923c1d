//! Derives the next version of a column store.
//!
//! A full pack is sealed as it is. A short one joins the tail, which works like a binary counter: a piece is merged
//! with those after it once they are as long together. Tail lengths of 8, 2, 1 and one new row give 8, 4. So there
//! are few pieces, each row is copied at most log2(pack rows) times, and the size of the table plays no part.

use std::collections::VecDeque;
use std::sync::Arc;

use basalt_types::task::{Work, work};
use basalt_types::{Batch, Data, Ints, Result, TaskContext, Vector};

use crate::builder::NewPack;
use crate::dictionary::NextDictionary;
use crate::encode::COLUMN_OVERHEAD_BYTES;
use crate::marks::RowMarks;
use crate::pack::PackColumn;
use crate::sketch::Sketch;
use crate::{ColumnDefinition, ColumnStore, EncodedColumn, FULL_PACK_BYTES, NewPacks, Pacer, Pack, PackBuilder};

enum Piece {
    Stored(Arc<Pack>),
    New(Vec<EncodedColumn>),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Stored(pack) => pack.len(),
            Self::New(columns) => columns[0].values().len(),
        }
    }

    /// Leaves out the fixed costs, or a table of very many columns would seal a pack for every row.
    fn value_bytes(&self) -> u64 {
        let of = |bytes: u64| bytes.saturating_sub(COLUMN_OVERHEAD_BYTES + size_of::<Sketch>() as u64);
        match self {
            Self::Stored(pack) => pack.columns.iter().map(|column| of(column.bytes)).sum(),
            Self::New(columns) => columns.iter().map(|column| of(column.stored.reservation.bytes())).sum(),
        }
    }
}

/// Decides which rows share a pack. Pieces before `sealed` are final.
struct Layout<'a> {
    store: &'a ColumnStore,
    definitions: &'a Arc<[ColumnDefinition]>,
    context: &'a TaskContext,
    pieces: Vec<Piece>,
    sealed: usize,
}

impl Layout<'_> {
    fn fill_a_pack(&self, pieces: &[Piece]) -> bool {
        pieces.iter().map(Piece::len).sum::<usize>() >= self.context.tuning.pack_rows
            || pieces.iter().map(Piece::value_bytes).sum::<u64>() >= FULL_PACK_BYTES / 2
    }

    async fn push(&mut self, piece: Piece, is_closed: bool) -> Result<()> {
        if is_closed || self.fill_a_pack(std::slice::from_ref(&piece)) {
            self.merge_from(self.sealed).await?;
            self.pieces.push(piece);
            self.sealed = self.pieces.len();
            return Ok(());
        }
        self.pieces.push(piece);
        let mut first = self.pieces.len() - 1;
        if self.fill_a_pack(&self.pieces[self.sealed..]) {
            first = self.sealed;
        }
        let mut later_rows = 0;
        for index in (self.sealed..self.pieces.len()).rev() {
            if self.pieces[index].len() <= later_rows {
                first = first.min(index);
            }
            later_rows += self.pieces[index].len();
        }
        self.merge_from(first).await
    }

    /// Joins the pieces from `first` on, and seals those that come out full.
    async fn merge_from(&mut self, first: usize) -> Result<()> {
        if first + 1 >= self.pieces.len() {
            return Ok(());
        }
        let mut builder = PackBuilder::new(self.definitions.clone(), self.context);
        for piece in self.pieces.split_off(first) {
            let batch = match &piece {
                Piece::Stored(pack) => self.store.stored_rows(pack, &Vec::from_iter(0..self.definitions.len()))?,
                Piece::New(columns) => Batch::new(columns.iter().map(|column| column.values().clone()), piece.len()),
            };
            builder.push(&batch).await?;
        }
        self.pieces.extend(builder.finish().await?.packs.into_iter().map(|pack| Piece::New(pack.columns)));
        let last = self.pieces.len() - 1;
        if self.fill_a_pack(&self.pieces[last..]) {
            self.sealed = last + 1;
        } else if last > first {
            self.sealed = last;
        }
        Ok(())
    }
}

impl ColumnStore {
    /// `marks` give the new rows their ids, which are above all in the store.
    #[inline(never)]
    pub(crate) fn append<'a>(
        &'a self,
        packs: NewPacks,
        marks: Vec<RowMarks>,
        context: &'a TaskContext,
    ) -> Work<'a, Self> {
        work(async move {
            let definitions = &self.definitions;
            let mut states = Vec::clone(&self.columns);
            let mut pacer = Pacer::default();
            let rows = self.rows + packs.rows();
            let pieces = self.tail.iter().cloned().map(Piece::Stored).collect();
            let mut layout = Layout { store: self, definitions, context, pieces, sealed: 0 };
            for NewPack { columns, is_closed } in packs.packs {
                for (state, column) in states.iter_mut().zip(&columns) {
                    state.summary.extend(&column.stored.summary);
                    state.sketch.merge(&column.sketch);
                }
                pacer.advance(8 * columns.len()).await;
                layout.push(Piece::New(columns), is_closed).await?;
            }

            let mut dictionaries =
                Vec::from_iter(states.iter().map(|state| NextDictionary::new(state.dictionary.clone())));
            let kept = layout.pieces.iter().take_while(|piece| matches!(piece, Piece::Stored(_))).count();
            let mut marks = VecDeque::from_iter(self.tail[kept..].iter().map(|pack| pack.marks.clone()).chain(marks));
            let mut tail = Vec::with_capacity(layout.pieces.len());
            for piece in layout.pieces {
                let pack = match piece {
                    Piece::Stored(pack) => pack,
                    Piece::New(columns) => {
                        let marks = RowMarks::take(&mut marks, columns[0].values().len());
                        Arc::new(adopt(columns, marks, &mut dictionaries, context, &mut pacer).await?)
                    }
                };
                tail.push(pack);
            }
            for (column, (state, dictionary)) in states.iter_mut().zip(dictionaries).enumerate() {
                let uncoded_rows = |packs: &[Arc<Pack>]| -> u64 {
                    packs
                        .iter()
                        .filter(|pack| !pack.columns[column].in_dictionary())
                        .map(|pack| pack.len() as u64)
                        .sum()
                };
                state.uncoded_rows = state.uncoded_rows + uncoded_rows(&tail) - uncoded_rows(&self.tail);
                state.dictionary = dictionary.finish();
            }
            let mut sealed = self.sealed.clone();
            if layout.sealed > 0 {
                Arc::make_mut(&mut sealed).extend(tail.drain(..layout.sealed));
            }
            Ok(ColumnStore {
                sealed,
                tail,
                columns: Arc::new(states),
                rows,
                definitions: definitions.clone(),
                garbage: self.garbage,
            })
        })
    }
}

/// Makes a pack of the table out of encoded columns, moving their text to its dictionaries.
async fn adopt(
    columns: Vec<EncodedColumn>,
    marks: RowMarks,
    dictionaries: &mut [NextDictionary],
    context: &TaskContext,
    pacer: &mut Pacer,
) -> Result<Pack> {
    let mut adopted = Vec::with_capacity(columns.len());
    for (column, dictionary) in columns.into_iter().zip(dictionaries) {
        let recoded_rows = if column.has_own_dictionary { marks.len() } else { 0 };
        adopted.push(adopt_column(column, dictionary, context)?.finish());
        pacer.advance(recoded_rows).await;
    }
    Pack::new(marks, adopted, &context.budget)
}

pub(crate) fn adopt_column(
    EncodedColumn { mut stored, has_own_dictionary, .. }: EncodedColumn,
    dictionary: &mut NextDictionary,
    context: &TaskContext,
) -> Result<PackColumn> {
    stored.reservation.shrink(size_of::<Sketch>() as u64);
    if has_own_dictionary {
        dictionary.adopt(&mut stored, context)?;
    } else if matches!(stored.values.data(), Data::Texts(_)) && stored.values.is_all_null() {
        let zeros = Ints::repeat(0, stored.values.len());
        stored.values = Vector::from(zeros).with_validity(stored.values.validity().cloned());
        stored.in_dictionary = true;
    }
    Ok(stored)
}
