//! Scalar functions and operators. Each family declares its functions in one table, beside their kernels.

mod function;
mod math;

pub use function::{Argument, Call, ScalarFunction, Signature, StatementContext, Volatility};

static FAMILIES: &[&[ScalarFunction]] = &[math::FUNCTIONS];

pub fn all() -> impl Iterator<Item = &'static ScalarFunction> {
    FAMILIES.iter().copied().flatten()
}

/// Looks a function up by its name or an alias, in any letter case. An operator's name is its symbol.
pub fn find(name: &str) -> Option<&'static ScalarFunction> {
    all().find(|function| function.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// Every name and alias.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().flat_map(ScalarFunction::names)
}
