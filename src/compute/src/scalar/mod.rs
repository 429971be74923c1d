//! Scalar functions.

mod function;

pub use function::{Argument, Call, ScalarFunction, Signature, StatementContext, Volatility};
