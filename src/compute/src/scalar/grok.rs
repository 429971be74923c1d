//! Grok patterns in SQL.

use std::cell::RefCell;
use std::rc::Rc;

use basalt_types::nested::pack_struct;
use basalt_types::{DataType, Result, Value, Vector, bail};

use super::function::scalar;
use super::{Argument, Call, ScalarFunction, Signature};
use crate::grok::{Captured, Grok};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[scalar("grok(text, pattern)", resolve, capture).fallible().about(
    "The fields of a constant [grok pattern](pipelines.md#grok) as a struct, or NULL if it does not match. For a \
     pattern without fields, whether it matches.",
    "grok('GET took 42 ms', '%{WORD:verb} took %{INT:ms:int}')",
)];

/// Compiling costs more than matching a batch, so each thread keeps its latest few.
fn compiled(pattern: &str) -> Result<Rc<Grok>> {
    const KEPT: usize = 8;
    thread_local!(static LATEST: RefCell<Vec<(String, Rc<Grok>)>> = const { RefCell::new(Vec::new()) });
    LATEST.with_borrow_mut(|latest| {
        if let Some((_, grok)) = latest.iter().find(|(known, _)| known == pattern) {
            return Ok(grok.clone());
        }
        let grok = Rc::new(Grok::new(&[pattern.into()], &[])?);
        latest.truncate(KEPT - 1);
        latest.insert(0, (pattern.into(), grok.clone()));
        Ok(grok)
    })
}

/// Says what is wrong with the pattern, if anything is.
pub fn check_grok_arguments(given: &[Argument]) -> Result<()> {
    match given {
        [_, Argument { literal: Some(Value::Text(pattern)), .. }] => compiled(pattern).map(drop),
        [_, _] => bail!(
            InvalidArgument,
            "the pattern of grok must be written in the statement, since it decides the result's type"
        ),
        _ => Ok(()),
    }
}

fn resolve(given: &[Argument]) -> Option<Signature> {
    let [text, Argument { literal: Some(Value::Text(pattern)), .. }] = given else { return None };
    // A parameter is shown as the empty text.
    (!pattern.is_empty() && (text.data_type.is_text() || text.data_type == DataType::Null)).then_some(())?;
    let grok = compiled(pattern).ok()?;
    let result = if grok.fields().is_empty() { DataType::Boolean } else { DataType::Struct(grok.fields().into()) };
    Some(Signature { arguments: vec![DataType::Varchar; 2], result })
}

fn capture(call: &Call) -> Result<Vector> {
    call.with_constant(&[1], &|call| {
        let (budget, result) = (&call.statement.budget, &call.signature.result);
        let Captured { columns, unmatched, unfit } =
            compiled(call.row(0).text(1))?.capture(&call.arguments[0], budget)?;
        if let Some((_, error)) = unfit.into_iter().next() {
            return Err(error);
        }
        let mut matched = vec![1; call.rows];
        unmatched.into_iter().for_each(|row| matched[row] = 0);
        if columns.is_empty() {
            return Ok(Vector::from_mask(matched));
        }
        Ok(pack_struct(&columns, &mut result.children(), call.rows, budget)?.with_validity(Some(matched.into())))
    })
}
