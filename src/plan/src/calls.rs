//! The calls that aggregates and windows compute.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{ColumnId, Expr, Operator};
use basalt_compute::scalar::Signature;
use basalt_compute::window::{Frame, WindowFunction};
use basalt_types::DataType;

use crate::logical::SortKey;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    pub arguments: Vec<Expr>,
    /// Set only if the function counts repeats.
    pub distinct: bool,
    /// Empty unless the function minds the order.
    pub order: Vec<SortKey>,
    /// Only for a function that keeps NULLs. For any other, FILTER makes its first argument NULL.
    pub filter: Option<Expr>,
    pub data_type: DataType,
}

impl AggregateCall {
    pub fn new(function: AggregateFunction, arguments: Vec<Expr>, data_type: DataType) -> Self {
        Self { function, arguments, distinct: false, order: Vec::new(), filter: None, data_type }
    }

    /// The arguments, the sort keys and the filter.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(self.order.iter().map(|key| &key.expr)).chain(&self.filter)
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).chain(&mut self.filter)
    }

    pub fn signature(&self) -> Signature {
        let arguments = self.arguments.iter().map(|argument| argument.data_type.clone()).collect();
        Signature { arguments, result: self.data_type.clone() }
    }

    /// Whether its result follows from its results for parts of the rows: by the same function, or for counts a sum.
    pub fn adds_up(&self) -> bool {
        use AggregateFunction::*;
        !self.distinct && matches!(self.function, Count | Sum | Min | Max | AnyValue | BoolAnd | BoolOr)
    }

    /// Whether the filter says that `expr` is not NULL.
    pub fn skips_nulls_of(&self, expr: &Expr) -> bool {
        let has_value = Expr::predicate(Operator::Not, vec![Expr::predicate(Operator::IsNull, vec![expr.clone()])]);
        let requires = |filter: &Expr| filter.operator == Operator::And && filter.arguments.contains(&has_value);
        self.filter.as_ref().is_some_and(|filter| *filter == has_value || requires(filter))
    }
}

/// Calls that share their partitions and order. No key is volatile.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<(ColumnId, WindowCall)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WindowCall {
    pub function: Windowed,
    /// Whole, for a function that reads no frame.
    pub frame: Frame<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Windowed {
    Aggregate(AggregateCall),
    Positional(PositionalCall),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PositionalCall {
    pub function: WindowFunction,
    pub arguments: Vec<Expr>,
    pub ignores_nulls: bool,
    pub data_type: DataType,
}

impl Window {
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut exprs = Vec::from_iter(self.partition.iter().chain(self.order.iter().map(|key| &key.expr)));
        for (_, WindowCall { function, frame }) in &self.calls {
            exprs.extend(frame.values());
            match function {
                Windowed::Aggregate(call) => exprs.extend(call.exprs()),
                Windowed::Positional(call) => exprs.extend(&call.arguments),
            }
        }
        exprs
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs = Vec::from_iter(self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)));
        for (_, WindowCall { function, frame }) in &mut self.calls {
            exprs.extend(frame.values_mut());
            match function {
                Windowed::Aggregate(call) => exprs.extend(call.exprs_mut()),
                Windowed::Positional(call) => exprs.extend(&mut call.arguments),
            }
        }
        exprs
    }
}

impl WindowCall {
    pub fn row_number() -> Self {
        let (function, data_type) = (WindowFunction::RowNumber, DataType::BigInt);
        let call = PositionalCall { function, arguments: Vec::new(), ignores_nulls: false, data_type };
        Self { function: Windowed::Positional(call), frame: Frame::WHOLE }
    }

    pub fn data_type(&self) -> &DataType {
        match &self.function {
            Windowed::Aggregate(AggregateCall { data_type, .. })
            | Windowed::Positional(PositionalCall { data_type, .. }) => data_type,
        }
    }

    /// The call, if it is an aggregate whose frame is the partition.
    pub fn of_whole_partition(&self) -> Option<&AggregateCall> {
        match &self.function {
            Windowed::Aggregate(call) if self.frame.is_whole() => Some(call),
            _ => None,
        }
    }

    pub fn needs_peers(&self) -> bool {
        self.frame.needs_peers() || matches!(&self.function, Windowed::Positional(call) if call.function.needs_peers())
    }
}
