//! The few ways in which values are reduced to one per group, and what they share: skipping NULLs.

use basalt_types::{Buffer, DataType, Ints, Result, Vector};

use super::ends::Winners;
use super::{End, FoldKind, fold, pick, sum};
use crate::group::Groups;
use crate::kernels::mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    Sum,
    Min,
    Max,
    First,
    /// The argument, NULL or not, in the row at that end. To be merged, it needs [`Primitive::ranks_at`] beside it.
    At(End),
    Fold(FoldKind),
    /// Merges the states of that fold.
    Merge(FoldKind),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Primitive {
    pub reduction: Reduction,
    /// The column that it reads, and its type. Only a count of rows has none.
    pub argument: Option<(usize, DataType)>,
    pub second: Option<(usize, DataType)>,
}

impl Primitive {
    pub fn new(reduction: Reduction, argument: Option<(usize, DataType)>) -> Self {
        Self { reduction, argument, second: None }
    }

    /// Those that keep the key and the number of the row at an end.
    pub fn ranks_at(end: End) -> [Self; 2] {
        [end.key, end.number].map(|column| Self::new(Reduction::At(end), Some((column, DataType::BigInt))))
    }

    pub fn state_type(&self) -> DataType {
        match (self.reduction, &self.argument) {
            (Reduction::Fold(_), _) => DataType::Blob,
            (Reduction::Count, _) | (_, None) => DataType::BigInt,
            (Reduction::Sum, Some((_, data_type))) if !data_type.is_float() => DataType::HugeInt,
            (_, Some((_, data_type))) => data_type.clone(),
        }
    }

    /// The primitive that merges this one's states, given the column in which any primitive's states are.
    pub(super) fn merger(&self, column_of: &dyn Fn(&Self) -> usize) -> Self {
        let states = |primitive: &Self| Some((column_of(primitive), primitive.state_type()));
        match self.reduction {
            Reduction::Count => Self::new(Reduction::Sum, states(self)),
            Reduction::Fold(kind) => Self::new(Reduction::Merge(kind), states(self)),
            Reduction::At(end) => {
                let [key, number] = Self::ranks_at(end).map(|rank| column_of(&rank));
                Self::new(Reduction::At(End { key, number, merges: true, ..end }), states(self))
            }
            reduction => Self::new(reduction, states(self)),
        }
    }
}

/// The states of one reduction. It never sees a NULL.
pub(super) trait States: Send {
    /// Makes room for this many groups.
    fn grow(&mut self, groups: usize);
    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()>;
    /// Called instead, if the primitive has a second argument.
    fn update_pairs(&mut self, groups: &Groups, [values, _]: &[Vector; 2]) -> Result<()> {
        self.update(groups, values)
    }
    /// Called instead, if the primitive takes the value at an end.
    fn replace(&mut self, _winners: &Winners, _values: &Vector) {}
    fn bytes(&self) -> u64;
    /// `validity` says which groups have had values; the slots of the others may hold any value of the type.
    fn finish(self: Box<Self>, validity: Option<&[u8]>) -> Result<Vector>;
}

struct Counts(Vec<i64>);

impl States for Counts {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups, 0);
    }

    fn update(&mut self, groups: &Groups, _: &Vector) -> Result<()> {
        groups.count(&mut self.0);
        Ok(())
    }

    fn bytes(&self) -> u64 {
        8 * self.0.len() as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        Ok(Ints::from_values(&self.0).into())
    }
}

pub(super) struct Accumulator {
    states: Box<dyn States>,
    /// Whether the states themselves tell which groups have had no value.
    knows_empty: bool,
    groups: usize,
    /// How many values each group has had. It is kept only once a group may have had none.
    values_seen: Option<Vec<i64>>,
}

impl Accumulator {
    /// `groups` exist already, and have had no rows.
    pub fn new(primitive: &Primitive, groups: usize) -> Self {
        let data_type = primitive.state_type();
        let mut states = match primitive.reduction {
            Reduction::Count => Box::new(Counts(Vec::new())),
            Reduction::Sum => sum::states(&data_type),
            Reduction::Min => pick::extremes(&data_type, false),
            Reduction::Max => pick::extremes(&data_type, true),
            Reduction::First | Reduction::At(_) => pick::picks(data_type),
            Reduction::Fold(kind) => fold::states(kind, false),
            Reduction::Merge(kind) => fold::states(kind, true),
        };
        states.grow(groups);
        let knows_empty = matches!(primitive.reduction, Reduction::Count | Reduction::At(_));
        Self { states, knows_empty, groups, values_seen: (groups > 0 && !knows_empty).then(|| vec![0; groups]) }
    }

    pub fn update(&mut self, groups: &Groups, values: &Vector, second: Option<&Vector>) -> Result<()> {
        let groups_before = std::mem::replace(&mut self.groups, groups.total());
        self.states.grow(self.groups);
        let gates = std::iter::once(values).chain(second);
        let Some(validity) = mask::joint_validity(gates) else { return self.update_valid(groups, values, second) };
        if !self.knows_empty {
            self.values_seen.get_or_insert_with(|| vec![1; groups_before]).resize(self.groups, 0);
        }
        let valid = mask::positions(&validity);
        if valid.is_empty() {
            return Ok(());
        }
        let second = second.map(|second| second.gather(&valid));
        self.update_valid(&groups.of_rows(&valid), &Vector::new(values.data().clone()).gather(&valid), second.as_ref())
    }

    pub fn replace(&mut self, groups: &Groups, winners: &Winners, values: &Vector) {
        self.states.grow(groups.total());
        self.states.replace(winners, values);
    }

    fn update_valid(&mut self, groups: &Groups, values: &Vector, second: Option<&Vector>) -> Result<()> {
        if let Some(seen) = &mut self.values_seen {
            seen.resize(self.groups, 0);
            groups.count(seen);
        }
        match second {
            Some(second) => self.states.update_pairs(groups, &[values.clone(), second.clone()]),
            None => self.states.update(groups, values),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.states.bytes() + self.values_seen.as_ref().map_or(0, |seen| 8 * seen.len() as u64)
    }

    pub fn finish(self) -> Result<Vector> {
        let validity = self.values_seen.map(|seen| Buffer::from_iter(seen.iter().map(|&values| u8::from(values > 0))));
        let states = self.states.finish(validity.as_deref())?;
        Ok(if self.knows_empty { states } else { states.with_validity(validity) })
    }
}
