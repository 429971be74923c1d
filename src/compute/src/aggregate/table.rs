//! Groups and their states.

use basalt_types::{Batch, Budget, Data, DataType, Ints, Reservation, Result, Vector, require_heap};

use super::ends::Search;
use super::primitive::Accumulator;
use super::{Primitive, Reduction};
use crate::group::{Grouper, Groups};

/// Which columns of a batch are grouped by, and what is kept of the others.
#[derive(Clone, Debug)]
pub struct GroupShape {
    pub keys: Vec<(usize, DataType)>,
    pub primitives: Vec<Primitive>,
}

impl GroupShape {
    /// The shape that merges the outputs of tables of this shape.
    pub fn merger(&self) -> Self {
        let keys = Vec::from_iter(self.keys.iter().map(|(_, data_type)| data_type.clone()).enumerate());
        let place = |wanted: &Primitive| self.primitives.iter().position(|known| known == wanted);
        let column_of = |primitive: &Primitive| keys.len() + place(primitive).expect("it is in the same table");
        let mergers = self.primitives.iter().map(|primitive| primitive.merger(&column_of));
        Self { primitives: mergers.collect(), keys }
    }
}

pub struct GroupTable {
    shape: GroupShape,
    grouper: Grouper,
    accumulators: Vec<Accumulator>,
    searches: Vec<Search>,
    memory: Reservation,
}

impl GroupTable {
    pub fn new(shape: &GroupShape, budget: &Budget) -> Self {
        let types = Vec::from_iter(shape.keys.iter().map(|(_, data_type)| data_type.clone()));
        let grouper = if shape.primitives.is_empty() { Grouper::for_keys_alone(&types) } else { Grouper::new(&types) };
        let accumulators =
            shape.primitives.iter().map(|primitive| Accumulator::new(primitive, grouper.len())).collect();
        let mut searches = Vec::<Search>::new();
        for primitive in &shape.primitives {
            match primitive.reduction {
                Reduction::At(end) if searches.iter().all(|known| known.end != end) => searches.push(Search::new(end)),
                _ => {}
            }
        }
        Self { shape: shape.clone(), grouper, accumulators, searches, memory: budget.reservation("grouping rows") }
    }

    pub fn grouper(&self) -> &Grouper {
        &self.grouper
    }

    pub fn bytes(&self) -> u64 {
        let states = self.accumulators.iter().map(Accumulator::bytes).chain(self.searches.iter().map(Search::bytes));
        self.grouper.bytes() + states.sum::<u64>()
    }

    /// Says that about this many groups will come, so that the index is made once and not grown.
    pub fn expect(&mut self, groups: usize) {
        self.grouper.expect_groups(groups);
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let groups = self.grouper.assign(&self.keys_of(batch), batch.len());
        self.accumulate(&groups, batch)
    }

    /// What an empty table would finish as if every row of the batch, which has some, were a group of its own.
    pub fn finish_ungrouped(mut self, batch: &Batch) -> Result<Batch> {
        self.accumulate(&Groups::singles(batch.len()), batch)?;
        let mut keys = self.keys_of(batch);
        for key in &mut keys {
            // As in a group's key, zero has no sign.
            if let Data::Floats(values) = key.data() {
                let unsigned = Vector::from(Vec::from_iter(values.iter().map(|value| value + 0.0)));
                *key = unsigned.with_validity(key.validity().cloned());
            }
        }
        with_states(Batch::new(keys, batch.len()), self.accumulators)
    }

    fn keys_of(&self, batch: &Batch) -> Vec<Vector> {
        self.shape.keys.iter().map(|(column, _)| batch.column(*column).clone()).collect()
    }

    fn accumulate(&mut self, groups: &Groups, batch: &Batch) -> Result<()> {
        let any_value = Vector::from(Ints::repeat(0, batch.len()));
        let found = self.searches.iter_mut().map(|search| (Reduction::At(search.end), search.winners(groups, batch)));
        let found = Vec::from_iter(found);
        for (accumulator, primitive) in self.accumulators.iter_mut().zip(&self.shape.primitives) {
            let values = primitive.argument.as_ref().map_or(&any_value, |(column, _)| batch.column(*column));
            let second = primitive.second.as_ref().map(|(column, _)| batch.column(*column));
            match found.iter().find(|(reduction, _)| *reduction == primitive.reduction) {
                Some((_, winners)) => accumulator.replace(groups, winners, values),
                None => accumulator.update(groups, values, second)?,
            }
        }
        // Arrays grow by doubling, so this covers the next growth before it happens.
        let doubled = 2 * self.bytes();
        self.memory.resize(doubled)?;
        require_heap("grouping rows", doubled)
    }

    /// A row per group, with the keys and then the states, and the memory that they hold.
    pub fn finish(mut self) -> Result<(Batch, Reservation)> {
        let groups = self.grouper.len();
        let batch = with_states(Batch::new(self.grouper.finish(), groups), self.accumulators)?;
        self.memory.resize(batch.bytes())?;
        Ok((batch, self.memory))
    }
}

fn with_states(mut keys: Batch, accumulators: Vec<Accumulator>) -> Result<Batch> {
    for accumulator in accumulators {
        keys.push(accumulator.finish()?);
    }
    Ok(keys)
}
