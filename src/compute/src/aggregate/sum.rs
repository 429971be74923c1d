//! Sums. Exact ones run in 64 bits without checks for as long as the values' bounds prove that safe.

use basalt_types::{Data, DataType, Error, Ints, Result, Vector, error, with_codes};

use super::primitive::States;
use crate::group::Groups;

pub(super) fn states(data_type: &DataType) -> Box<dyn States> {
    if data_type.is_float() { Box::new(FloatSums(Vec::new())) } else { Box::new(ExactSums::default()) }
}

/// Fails if a sum has more digits than its type.
pub(super) fn check_fit(sums: &Vector, data_type: &DataType) -> Result<()> {
    match (sums.data(), data_type.integer_range()) {
        (Data::Wides(sums), Some((min, max))) if sums.iter().any(|sum| !(min..=max).contains(sum)) => Err(overflow()),
        _ => Ok(()),
    }
}

pub fn overflow() -> Error {
    error!(Overflow, "overflow in a sum: the result has more than 38 digits. Cast the values to DOUBLE")
}

struct FloatSums(Vec<f64>);

impl States for FloatSums {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups, 0.0);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        groups.add_floats(&mut self.0, values.floats());
        Ok(())
    }

    fn bytes(&self) -> u64 {
        8 * self.0.len() as u64
    }

    fn finish(self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        Ok(self.0.into())
    }
}

/// A group's sum is its narrow part plus its wide part, if there are wide parts.
#[derive(Default)]
struct ExactSums {
    narrow: Vec<i64>,
    /// No narrow part is further from zero than this.
    reach: u64,
    wide: Vec<i128>,
}

impl ExactSums {
    const MOST_REACH: u64 = i64::MAX as u64;

    fn spill(&mut self) -> Result<()> {
        self.wide.resize(self.narrow.len(), 0);
        for (wide, narrow) in self.wide.iter_mut().zip(&mut self.narrow) {
            *wide = wide.checked_add(std::mem::take(narrow).into()).ok_or_else(overflow)?;
        }
        self.reach = 0;
        Ok(())
    }
}

impl States for ExactSums {
    fn grow(&mut self, groups: usize) {
        self.narrow.resize(groups, 0);
    }

    fn update(&mut self, groups: &Groups, values: &Vector) -> Result<()> {
        if let Data::Ints(ints) = values.data() {
            let largest = ints.min().unsigned_abs().max(ints.max().unsigned_abs());
            // A spill visits every group, so it must be followed by at least as many rows.
            if largest.saturating_mul(ints.len().max(groups.total()) as u64) <= Self::MOST_REACH {
                let reach = largest * ints.len() as u64;
                if self.reach + reach > Self::MOST_REACH {
                    self.spill()?;
                }
                self.reach += reach;
                with_codes!(ints.codes(), |codes| groups.add_codes(&mut self.narrow, codes, ints.base()));
                return Ok(());
            }
        }
        self.wide.resize(self.narrow.len(), 0);
        let mut overflowed = false;
        groups.fold(&mut self.wide, &values.wides(), |sum, value| {
            let (total, wrapped) = sum.overflowing_add(value);
            (*sum, overflowed) = (total, overflowed | wrapped);
        });
        if overflowed { Err(overflow()) } else { Ok(()) }
    }

    fn bytes(&self) -> u64 {
        8 * self.narrow.len() as u64 + 16 * self.wide.len() as u64
    }

    fn finish(mut self: Box<Self>, _: Option<&[u8]>) -> Result<Vector> {
        if self.wide.is_empty() {
            return Ok(Ints::from_values(&self.narrow).into());
        }
        self.spill()?;
        Ok(Vector::from_wides(self.wide))
    }
}
