//! LIKE, and searches for a plain piece of text.

use basalt_types::{Result, Texts, Vector, bail};

use super::function::scalar;
use super::overloads::takes;
use super::rows::Row;
use super::strings::change_case;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::kernels::like;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("text LIKE pattern [ESCAPE character]", resolve_like, like)
        .named("like")
        .or(&["like_escape"])
        .about("Whether the text matches; `%` stands for any characters and `_` for one.", "'basalt' LIKE 'b_s%'"),
    scalar("text ILIKE pattern [ESCAPE character]", resolve_like, ilike)
        .named("ilike")
        .or(&["ilike_escape"])
        .about("LIKE in any letter case.", "'Basalt' ILIKE 'bA%'"),
];

fn resolve_like(given: &[Argument]) -> Option<Signature> {
    (takes!(Varchar, Varchar => Boolean; Varchar, Varchar, Varchar => Boolean))(given)
}

fn like(call: &Call) -> Result<Vector> {
    let matches = |texts: &Texts, row: Row| {
        let mut escape = if row.has(2) { row.text(2) } else { "" }.chars();
        match (escape.next(), escape.next()) {
            (escape, None) => like::like(texts, row.bytes(1), escape),
            _ => bail!(InvalidArgument, "ESCAPE takes one character, not '{}'", row.text(2)),
        }
    };
    let texts = call.arguments[0].texts();
    match call.constants_from(1) {
        Some(row) => Ok(Vector::from_mask(matches(texts, row)?)),
        None => call.booleans(&mut |row| Ok(matches(&texts.slice(row.index..row.index + 1), row)?[0] != 0)),
    }
}

fn ilike(call: &Call) -> Result<Vector> {
    let lowered = call.arguments.iter().enumerate().map(|(position, argument)| match argument.is_constant() {
        true => {
            let first = Vec::from_iter(call.arguments.iter().map(|argument| argument.slice(0..1)));
            Ok(change_case(&Call { arguments: &first, rows: 1, ..*call }, position, false)?.repeat_row(0, call.rows))
        }
        false => change_case(call, position, false),
    });
    like(&Call { arguments: &lowered.collect::<Result<Vec<_>>>()?, ..*call })
}
