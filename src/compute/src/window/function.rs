//! The functions that exist only with OVER.

use basalt_types::DataType;

use crate::aggregate::{Declaration, declare};
use crate::scalar::Signature;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
}

#[rustfmt::skip]
pub static FUNCTIONS: &[Declaration<WindowFunction>] = {
    use WindowFunction::*;
    &[
        declare(RowNumber, "row_number()", &[], "The row's number in its partition, from 1."),
        declare(Rank, "rank()", &[], "The row number of the first row that ties with this one."),
        declare(DenseRank, "dense_rank()", &["rank_dense"], "The rank, without gaps after ties."),
        declare(PercentRank, "percent_rank()", &[], "`(rank - 1) / (rows - 1)`."),
        declare(CumeDist, "cume_dist()", &[], "The share of the rows that come before this one or tie with it."),
        declare(Ntile, "ntile(n)", &[], "Which of `n` nearly equal parts the row is in, from 1."),
        declare(Lag, "lag(x[, offset[, default]])", &[], "The value `offset` rows earlier, 1 by default."),
        declare(Lead, "lead(x[, offset[, default]])", &[], "The value `offset` rows later, 1 by default."),
        declare(FirstValue, "first_value(x)", &[], "The value in the frame's first row."),
        declare(LastValue, "last_value(x)", &[], "The value in the frame's last row."),
        declare(NthValue, "nth_value(x, n)", &[], "The value in the frame's row number `n`."),
    ]
};

impl WindowFunction {
    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().flat_map(Declaration::names)
    }

    pub fn find(name: &str) -> Option<Self> {
        Declaration::find(FUNCTIONS, name)
    }

    pub fn declaration(self) -> &'static Declaration<Self> {
        FUNCTIONS.iter().find(|entry| entry.function == self).expect("every function is declared")
    }

    /// The signature for these argument types, or `None` if the function does not take them.
    pub fn resolve(self, arguments: &[DataType]) -> Option<Signature> {
        use DataType::{BigInt, Double};
        let is_count = |argument: &DataType| argument.is_integer() || *argument == DataType::Null;
        let (arguments, result) = match (self, arguments) {
            (Self::RowNumber | Self::Rank | Self::DenseRank, []) => (Vec::new(), BigInt),
            (Self::PercentRank | Self::CumeDist, []) => (Vec::new(), Double),
            (Self::Ntile, [parts]) if is_count(parts) => (vec![BigInt], BigInt),
            (Self::Lag | Self::Lead | Self::FirstValue | Self::LastValue, [value]) => {
                (arguments.to_vec(), value.clone())
            }
            (Self::Lag | Self::Lead | Self::NthValue, [value, count]) if is_count(count) => {
                (vec![value.clone(), BigInt], value.clone())
            }
            (Self::Lag | Self::Lead, [value, count, default]) if is_count(count) => {
                let value = if *value == DataType::Null { default } else { value };
                (vec![value.clone(), BigInt, value.clone()], value.clone())
            }
            _ => return None,
        };
        Some(Signature { arguments, result })
    }

    pub fn reads_frame(self) -> bool {
        matches!(self, Self::FirstValue | Self::LastValue | Self::NthValue)
    }

    /// Whether it gives the value of another row, and so can be told to IGNORE NULLS.
    pub fn picks_value(self) -> bool {
        self.reads_frame() || matches!(self, Self::Lag | Self::Lead)
    }

    pub fn needs_peers(self) -> bool {
        matches!(self, Self::Rank | Self::DenseRank | Self::PercentRank | Self::CumeDist)
    }
}
