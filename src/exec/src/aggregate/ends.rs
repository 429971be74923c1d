//! The columns by which `first` and `last` find their row.

use basalt_compute::aggregate::End;
use basalt_compute::kernels::mask;
use basalt_compute::sort::leading_keys;
use basalt_plan::logical::SortKey;
use basalt_types::{Batch, Data, DataType, Ints, Vector};

use crate::builder::Builder;
use crate::flow::Flow;
use crate::pipeline::map;
use crate::profile::Meter;

/// What a column of keys is made of.
#[derive(Clone, Copy, PartialEq)]
struct Ranking {
    column: usize,
    descending: bool,
    nulls_first: bool,
    filter: Option<usize>,
}

/// The columns that have been added to a flow, which calls share.
#[derive(Default)]
pub(super) struct Ends {
    numbers: Option<usize>,
    keys: Vec<(Ranking, usize)>,
}

impl Builder {
    /// The first or `last` of the rows in which the filter is true: by the key, and else in the input.
    pub(super) fn end(
        &mut self,
        (input, ends): (&mut Flow, &mut Ends),
        order: Option<(usize, &SortKey)>,
        filter: Option<usize>,
        last: bool,
        meter: &Meter,
    ) -> End {
        let number = *ends.numbers.get_or_insert_with(|| self.number_rows(input));
        let (column, descending, nulls_first) =
            order.map_or((number, false, false), |(column, key)| (column, key.descending, key.nulls_first));
        let ranking = Ranking { column, descending, nulls_first, filter };
        if ends.keys.iter().all(|(known, _)| *known != ranking) {
            input.then(map(move |batch| Ok(ranking.add_to(batch))), meter);
            ends.keys.push((ranking, input.columns.len()));
            input.columns.push(self.new_column(DataType::BigInt));
        }
        let (_, key) = *ends.keys.iter().find(|(known, _)| *known == ranking).expect("it was added");
        End { key, number, last, merges: false }
    }
}

impl Ranking {
    fn add_to(self, mut batch: Batch) -> Batch {
        let values = batch.column(self.column);
        let keys = match (values.data(), values.validity(), self.descending) {
            (Data::Ints(ints), None, false) => ints.clone(),
            _ => Ints::from_codes(leading_keys(values, self.descending, self.nulls_first), i64::MIN, i64::MAX),
        };
        let validity = self.filter.map(|filter| mask::is_true(batch.column(filter)));
        batch.push(Vector::from(keys).with_validity(validity));
        batch
    }
}
