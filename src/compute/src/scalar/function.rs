//! What a scalar function declares about itself.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicU64;

use basalt_types::{Budget, DataType, Result, Value, Vector};

use crate::cast::Caster;
use crate::zone::Zone;

/// How often a function's result can change for the same arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volatility {
    Never,
    /// Fixed within a statement, like `now()`. It cannot be folded into a cached plan.
    Statement,
    /// Like `random()`.
    Row,
}

/// An argument as the binder sees it.
#[derive(Clone, Debug)]
pub struct Argument {
    pub data_type: DataType,
    /// The value, if it is written as a literal.
    pub literal: Option<Value>,
}

/// The types that the binder casts the arguments to, and the type of the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub arguments: Vec<DataType>,
    pub result: DataType,
}

/// What is fixed for one run of a statement.
#[derive(Debug)]
pub struct StatementContext {
    pub parameters: Vec<Value>,
    pub budget: Budget,
    /// When the statement began, in microseconds since 1970.
    pub now: i64,
    /// The state from which `random()` draws.
    pub random: AtomicU64,
    /// The session's time zone.
    pub zone: Zone,
}

impl StatementContext {
    /// For expressions that use no parameter, clock, time zone or randomness.
    pub fn for_constants(budget: Budget) -> Self {
        Self { parameters: Vec::new(), budget, now: 0, random: AtomicU64::new(0), zone: Zone::UTC }
    }

    pub fn caster(&self, or_null: bool) -> Caster<'_> {
        Caster { or_null, zone: &self.zone, budget: &self.budget }
    }
}

/// One call of a kernel, on one batch.
pub struct Call<'a> {
    pub arguments: &'a [Vector],
    pub signature: &'a Signature,
    pub rows: usize,
    pub statement: &'a StatementContext,
}

pub struct ScalarFunction {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The shape of a call, such as `substring(text, start[, length])`.
    pub usage: &'static str,
    pub description: &'static str,
    /// An expression that reads no table.
    pub example: &'static str,
    /// Picks the signature for these arguments, or `None` if the function does not take them.
    pub resolve: fn(&[Argument]) -> Option<Signature>,
    pub kernel: fn(&Call) -> Result<Vector>,
    /// Whether any NULL argument makes the result NULL. The kernel of a strict function ignores validity: the
    /// evaluator adds the arguments' NULLs to the result, and if the kernel fails on the meaningless slot of a NULL,
    /// runs it again without those rows.
    pub strict: bool,
    pub volatility: Volatility,
    /// Whether some value can make the kernel fail, other than by running out of memory.
    pub can_fail: bool,
}

/// A strict function that gives the same result every time and cannot fail. Its name is the start of `usage`.
pub(super) const fn scalar(
    usage: &'static str,
    resolve: fn(&[Argument]) -> Option<Signature>,
    kernel: fn(&Call) -> Result<Vector>,
) -> ScalarFunction {
    let mut end = 0;
    while end < usage.len() && usage.as_bytes()[end] != b'(' {
        end += 1;
    }
    ScalarFunction {
        name: usage.split_at(end).0,
        aliases: &[],
        usage,
        description: "",
        example: "",
        resolve,
        kernel,
        strict: true,
        volatility: Volatility::Never,
        can_fail: false,
    }
}

impl ScalarFunction {
    /// For an operator, whose usage does not start with its name.
    pub(super) const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub(super) const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(super) const fn fallible(self) -> Self {
        Self { can_fail: true, ..self }
    }

    /// The kernel deals with NULL arguments itself.
    pub(super) const fn sees_nulls(self) -> Self {
        Self { strict: false, ..self }
    }

    pub(super) const fn changes_per(self, volatility: Volatility) -> Self {
        Self { volatility, ..self }
    }

    pub(super) const fn about(self, description: &'static str, example: &'static str) -> Self {
        Self { description, example, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

impl PartialEq for ScalarFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for ScalarFunction {}

impl Hash for ScalarFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for ScalarFunction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
