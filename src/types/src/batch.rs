//! A set of rows, as columns that are copied only when somebody reads them.
//!
//! Selecting rows records the selection beside each column. A column that passes three joins and is read at the end
//! is gathered once, for the rows that survived, and a column that nobody reads is never gathered.

use std::ops::Range;
use std::sync::OnceLock;

use crate::{Selection, Vector};

/// Consecutive ranges of at most `step` rows that cover `rows`.
pub fn ranges(rows: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(step).map(move |start| start..end.min(start + step))
}

#[derive(Clone, Debug)]
struct Column {
    source: Vector,
    rows: Option<Selection>,
    gathered: OnceLock<Vector>,
}

impl Column {
    fn new(source: Vector, rows: Option<Selection>) -> Self {
        Self { source, rows, gathered: OnceLock::new() }
    }

    /// The cheapest way to the column's values: a vector, and the rows of it that are meant.
    fn parts(&self) -> (&Vector, Option<&Selection>) {
        self.gathered.get().map_or((&self.source, self.rows.as_ref()), |gathered| (gathered, None))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    columns: Vec<Column>,
    len: usize,
}

impl Batch {
    /// `len` is separate because a batch may have rows but no columns.
    pub fn new(columns: impl IntoIterator<Item = Vector>, len: usize) -> Self {
        let columns = Vec::from_iter(columns.into_iter().map(|vector| Column::new(vector, None)));
        debug_assert!(columns.iter().all(|column| column.source.len() == len));
        Self { columns, len }
    }

    /// Joins at least one batch of the same types.
    pub fn concat(parts: &[Batch]) -> Self {
        let join = |index| Vector::concat(&Vec::from_iter(parts.iter().map(|part| part.column(index).clone())));
        Self::new((0..parts[0].width()).map(join), parts.iter().map(Self::len).sum())
    }

    pub fn with_len(len: usize) -> Self {
        Self { columns: Vec::new(), len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn column(&self, index: usize) -> &Vector {
        let column = &self.columns[index];
        match &column.rows {
            Some(rows) => column.gathered.get_or_init(|| column.source.gather(rows)),
            None => &column.source,
        }
    }

    pub fn columns(&self) -> impl ExactSizeIterator<Item = &Vector> {
        (0..self.width()).map(|index| self.column(index))
    }

    /// A column without gathering it: a vector, and which of its rows are meant if not all.
    pub fn ungathered(&self, index: usize) -> (&Vector, Option<&Selection>) {
        self.columns[index].parts()
    }

    pub fn push(&mut self, column: Vector) {
        debug_assert_eq!(column.len(), self.len);
        self.columns.push(Column::new(column, None));
    }

    /// Adds a column of another batch of the same length, without gathering it.
    pub fn push_from(&mut self, other: &Batch, index: usize) {
        debug_assert_eq!(other.len, self.len);
        let (source, rows) = other.ungathered(index);
        self.columns.push(Column::new(source.clone(), rows.cloned()));
    }

    /// Adds the columns of another batch of the same length.
    pub fn beside(mut self, other: Batch) -> Self {
        debug_assert_eq!(other.len, self.len);
        self.columns.extend(other.columns);
        self
    }

    /// The given columns, in that order.
    pub fn project(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut projected = Self::with_len(self.len);
        indices.into_iter().for_each(|index| projected.push_from(self, index));
        projected
    }

    pub fn select(&self, rows: &Selection) -> Self {
        // Columns that came through the same join share a selection, which is composed once.
        let mut composed: Vec<(&Selection, Selection)> = Vec::new();
        let columns = self.columns.iter().map(|column| {
            let (source, earlier) = column.parts();
            let Some(earlier) = earlier else { return Column::new(source.clone(), Some(rows.clone())) };
            let known = composed.iter().position(|(known, _)| known.is_same(earlier)).unwrap_or_else(|| {
                composed.push((earlier, earlier.compose(rows)));
                composed.len() - 1
            });
            Column::new(source.clone(), Some(composed[known].1.clone()))
        });
        Self { columns: columns.collect(), len: rows.len() }
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| match column.parts() {
            (source, Some(rows)) => Column::new(source.clone(), Some(rows.slice(range.clone()))),
            (source, None) => Column::new(source.slice(range.clone()), None),
        });
        Self { columns: columns.collect(), len: range.len() }
    }

    pub fn reversed(&self) -> Self {
        self.select(&Selection::new(Vec::from_iter((0..self.len as u32).rev())))
    }

    /// Consecutive slices of at most `rows` rows.
    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = Batch> {
        ranges(0..self.len, rows).map(|range| self.slice(range))
    }

    /// The memory that the rows take once gathered.
    pub fn bytes(&self) -> u64 {
        self.columns().map(Vector::bytes).sum()
    }
}
