//! Runs a lambda function on the items of all lists in a batch at once.

use std::sync::Arc;

use basalt_types::nested::{pack_list, unpack_list};
use basalt_types::{Batch, Ints, Result, Selection, Vector};

use super::{ColumnId, Evaluator, Expr};
use crate::scalar::{Signature, StatementContext};

/// `arguments` are those of an [`Operator::Transform`](super::Operator::Transform).
pub(super) fn transform(
    body: &Expr,
    arguments: &[Vector],
    signature: &Signature,
    statement: &Arc<StatementContext>,
) -> Result<Vector> {
    let (lists, item_type) = (&arguments[0], signature.arguments[0].item().expect("the first argument is a list"));
    let parts = unpack_list(lists, item_type, &statement.budget)?;
    let _room = statement.budget.reserve_buffer("transforming lists", 32 * parts.items.len() as u64)?;
    let places = || (0..lists.len()).flat_map(|row| (1..=parts.range(row).len() as i64).map(move |place| (row, place)));
    let positions = Ints::from_values(&Vec::from_iter(places().map(|(_, position)| position)));
    let rows = Selection::new(Vec::from_iter(places().map(|(row, _)| row as u32)));
    let captured = Batch::new(arguments[1..].iter().cloned(), lists.len()).select(&rows);
    let input = Batch::new([parts.items.clone(), positions.into()], rows.len()).beside(captured);
    let columns = Vec::from_iter((0..input.width() as u32).map(ColumnId));
    let results = Evaluator::new([body], &columns, statement.clone()).vectors(&input)?;
    Ok(pack_list(&parts.offsets, &results[0], &body.data_type, &statement.budget)?
        .with_validity(lists.validity().cloned()))
}
