//! Typed scalar expressions. The binder builds them, the optimizer rewrites them and an [`Evaluator`] runs them.
//!
//! An expression holds no subquery: the binder turns each into a join and leaves a reference to its column.

mod branch;
mod evaluator;
mod filter;
pub(crate) mod grain;
mod tabulate;
mod transform;
mod value_set;

use std::sync::Arc;

use basalt_types::{DataType, Value};

pub use evaluator::{Evaluator, evaluate_constant};
pub use filter::Filter;

use crate::scalar::ScalarFunction;

/// Names a column throughout one plan. Every operator that computes a column gives it a fresh id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `IS DISTINCT FROM`; never NULL.
    Distinct,
    /// `IS NOT DISTINCT FROM`; never NULL.
    NotDistinct,
}

impl Comparison {
    /// The comparison that gives the same answer with the operands swapped.
    pub fn flip(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn negate(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }

    /// Whether it holds between two values that are ordered so.
    pub fn holds(self, ordering: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal | Self::NotDistinct => ordering.is_eq(),
            Self::NotEqual | Self::Distinct => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

/// What an expression does with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Column(ColumnId),
    /// NULL, or a value of exactly the expression's type.
    Literal(Value),
    /// Counted from 0. The value is NULL or of exactly the expression's type.
    Parameter(usize),
    /// Two arguments of the same type. Exact numbers need only the same scale.
    Compare(Comparison),
    /// Any number of BOOLEAN arguments.
    And,
    Or,
    Not,
    IsNull,
    /// Whether the first argument equals one of the rest, which are typed as for `Compare`. A parameter among the
    /// rest may hold a list of such values.
    In,
    /// `[when, then, when, then, …, else]`. A branch is evaluated only for the rows that reach it.
    Case,
    /// The first argument that is not NULL; later ones are evaluated only where needed.
    Coalesce,
    /// To the expression's type. With `or_null`, a value that cannot be converted gives NULL.
    Cast {
        or_null: bool,
    },
    /// Arguments have the types of the function's resolved signature. Arithmetic and LIKE are functions too.
    Call(&'static ScalarFunction),
    /// The list of what this expression gives for each item of the first argument. Its columns are its own: 0 is the
    /// item, 1 its position, and the rest are the other arguments.
    Transform(Arc<Expr>),
}

impl Operator {
    fn is_volatile(&self) -> bool {
        match self {
            Self::Call(function) => function.volatility == crate::scalar::Volatility::Row,
            Self::Transform(body) => body.is_volatile(),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub operator: Operator,
    pub arguments: Vec<Expr>,
    pub data_type: DataType,
}

impl Expr {
    pub fn new(operator: Operator, arguments: Vec<Expr>, data_type: DataType) -> Self {
        Self { operator, arguments, data_type }
    }

    pub fn column(id: ColumnId, data_type: DataType) -> Self {
        Self::new(Operator::Column(id), Vec::new(), data_type)
    }

    pub fn literal(value: Value, data_type: DataType) -> Self {
        Self::new(Operator::Literal(value), Vec::new(), data_type)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Boolean(value), DataType::Boolean)
    }

    /// A BOOLEAN expression.
    pub fn predicate(operator: Operator, arguments: Vec<Expr>) -> Self {
        Self::new(operator, arguments, DataType::Boolean)
    }

    pub fn compare(left: Expr, comparison: Comparison, right: Expr) -> Self {
        Self::predicate(Operator::Compare(comparison), vec![left, right])
    }

    /// This expression as `data_type`; itself if it has that type already.
    pub fn cast(self, data_type: &DataType) -> Self {
        if self.data_type == *data_type {
            return self;
        }
        Self::new(Operator::Cast { or_null: false }, vec![self], data_type.clone())
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let Operator::Column(id) = self.operator { Some(id) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Operator::Literal(value) = &self.operator { Some(value) } else { None }
    }

    /// This expression and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.arguments.iter().rev());
            Some(next)
        })
    }

    /// The columns read, with repeats.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.walk().filter_map(Expr::as_column)
    }

    /// Whether its value depends on when the statement began.
    pub fn reads_clock(&self) -> bool {
        self.walk().any(|expr| match &expr.operator {
            // Such a function uses the present in place of a time that is left out.
            Operator::Call(function) if function.volatility == crate::scalar::Volatility::Statement => {
                expr.arguments.len() <= usize::from(function.name == "age")
            }
            Operator::Transform(body) => body.reads_clock(),
            _ => false,
        })
    }

    /// Whether two evaluations on the same row may differ.
    pub fn is_volatile(&self) -> bool {
        self.walk().any(|expr| expr.operator.is_volatile())
    }
}
