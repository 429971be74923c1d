//! Mathematical functions.

use super::ScalarFunction;
use super::arithmetic::combine_floats;
use super::function::scalar;
use super::overloads::takes;

pub(super) const FUNCTIONS: &[ScalarFunction] =
    &[scalar("pow(base, exponent)", takes!(Double, Double => Double), |call| Ok(combine_floats(call, f64::powf)))
        .or(&["power", "**", "^"])
        .about("The base raised to the exponent.", "pow(2, 10)")];
