//! The few ways in which values are reduced to one per group, and what they share: skipping NULLs.

use basalt_types::{Buffer, DataType, Ints, Result, Vector};

use super::{pick, sum};
use crate::group::Groups;
use crate::kernels::mask;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    Sum,
    Min,
    Max,
    First,
}

impl Reduction {
    /// Whether DISTINCT can change the result.
    pub fn counts_repeats(self) -> bool {
        matches!(self, Self::Count | Self::Sum)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Primitive {
    pub reduction: Reduction,
    /// The column that it reads, and its type. Only a count of rows has none.
    pub argument: Option<(usize, DataType)>,
}

impl Primitive {
    pub fn state_type(&self) -> DataType {
        match (self.reduction, &self.argument) {
            (Reduction::Count, _) | (_, None) => DataType::BigInt,
            (Reduction::Sum, Some((_, data_type))) if !data_type.is_float() => DataType::HugeInt,
            (_, Some((_, data_type))) => data_type.clone(),
        }
    }

    /// The primitive that merges this one's states, when they are in `column`.
    pub fn merger(&self, column: usize) -> Self {
        let reduction = if self.reduction == Reduction::Count { Reduction::Sum } else { self.reduction };
        Self { reduction, argument: Some((column, self.state_type())) }
    }
}

/// The states of one reduction. It never sees a NULL.
pub(super) trait States: Send {
    /// Makes room for this many groups.
    fn grow(&mut self, groups: usize);
    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()>;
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
    is_count: bool,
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
            Reduction::First => pick::firsts(data_type),
        };
        states.grow(groups);
        let is_count = primitive.reduction == Reduction::Count;
        Self { states, is_count, groups, values_seen: (groups > 0 && !is_count).then(|| vec![0; groups]) }
    }

    pub fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        let groups_before = std::mem::replace(&mut self.groups, groups.total());
        self.states.grow(self.groups);
        let Some(validity) = values.validity() else { return self.update_valid(groups, values) };
        if !self.is_count {
            self.values_seen.get_or_insert_with(|| vec![1; groups_before]).resize(self.groups, 0);
        }
        let valid = mask::positions(validity);
        if valid.is_empty() {
            return Ok(());
        }
        self.update_valid(&groups.of_rows(&valid), &Vector::new(values.data().clone()).gather(&valid))
    }

    fn update_valid(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        if let Some(seen) = &mut self.values_seen {
            seen.resize(self.groups, 0);
            groups.count(seen);
        }
        self.states.update(groups, values)
    }

    pub fn bytes(&self) -> u64 {
        self.states.bytes() + self.values_seen.as_ref().map_or(0, |seen| 8 * seen.len() as u64)
    }

    pub fn finish(self) -> Result<Vector> {
        let validity = self.values_seen.map(|seen| Buffer::from_iter(seen.iter().map(|&values| u8::from(values > 0))));
        Ok(self.states.finish(validity.as_deref())?.with_validity(validity))
    }
}
