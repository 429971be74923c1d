//! Searching, sorting and comparing lists. Encoded items compare as their values do, with NULL last.

use basalt_types::nested::{NULL_ITEM, unpack_list};
use basalt_types::{DataType, Result, Vector, bail};

use super::function::scalar;
use super::lists::{ITEM, SAME, alike, encoded, item_type, of_list, pick, then, with_item};
use super::overloads::uniform;
use super::rows::Row;
use super::{Argument, Call, ScalarFunction, Signature};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("list_contains(list, value)", |given| with_item(given, 0, Some(DataType::Boolean)), contains)
        .or(&["list_has", "array_contains", "array_has"])
        .about("Whether an item equals the value. Also `value IN list`.", "list_contains([1, 2], 2)"),
    scalar("list_position(list, value)", |given| with_item(given, 0, Some(DataType::Integer)), position)
        .or(&["list_indexof", "array_position", "array_indexof"])
        .sees_nulls()
        .about("Where the value first occurs, or NULL.", "list_position([4, 5], 5)"),
    scalar("list_has_any(a, b)", |given| pair(given, Some(DataType::Boolean)), |call| has(call, false))
        .or(&["array_has_any"])
        .about("Whether they share an item. Also `a && b`.", "list_has_any([1, 2], [2, 3])"),
    scalar("list_has_all(a, b)", |given| pair(given, Some(DataType::Boolean)), |call| has(call, true))
        .or(&["array_has_all"])
        .about("Whether `a` has every item of `b`. Also `a @> b` and `b <@ a`.", "list_has_all([1, 2], [2, 3])"),
    scalar("list_intersect(a, b)", |given| pair(given, None), intersect)
        .or(&["array_intersect"])
        .about("The distinct items that both have, in ascending order.", "list_intersect([3, 1, 2], [2, 3, 4])"),
    scalar("list_distinct(list)", SAME, |call| {
        call.texts(&mut |row, out| out.push_items(&mut distinct(call, row, 0)?.into_iter()))
    })
    .or(&["array_distinct"])
    .about("The distinct items that are not NULL, in ascending order.", "list_distinct([3, 1, NULL, 1])"),
    scalar(
        "list_unique(list)",
        |given| of_list(given, |_| DataType::UBigInt),
        |call| call.integers(&mut |row| Ok(distinct(call, row, 0)?.len() as i64)),
    )
    .or(&["array_unique"])
    .about("How many those are.", "list_unique([3, 1, NULL, 1])"),
    scalar("list_sort(list[, direction[, nulls]])", |given| resolve_sort(given, 2), |call| sort(call, false))
        .or(&["array_sort"])
        .fallible()
        .about("Sorts; by default 'ASC' and 'NULLS LAST'.", "list_sort([3, NULL, 1], 'DESC', 'NULLS FIRST')"),
    scalar("list_reverse_sort(list[, nulls])", |given| resolve_sort(given, 1), |call| sort(call, true))
        .or(&["array_reverse_sort"])
        .fallible()
        .about("Sorts in descending order.", "list_reverse_sort([1, NULL, 3])"),
    scalar("list_min(list)", ITEM, |call| pick(call, &mut |row| row.items(0).min()))
        .about("The least item.", "list_min([3, NULL, 1])"),
    scalar("list_max(list)", ITEM, |call| pick(call, &mut |row| row.items(0).filter(is_present).max()))
        .about("The greatest item.", "list_max([3, NULL, 1])"),
    scalar(
        "list_count(list)",
        |given| of_list(given, |_| DataType::BigInt),
        |call| call.integers(&mut |row| Ok(row.items(0).filter(is_present).count() as i64)),
    )
    .about("The number of items that are not NULL.", "list_count([3, NULL, 1])"),
    scalar("list_dot_product(a, b)", coordinates, |call| measure(call, &|a, b| dot(a, b)))
        .or(&["list_inner_product"])
        .fallible()
        .about("The sum of the products of two lists of numbers.", "list_dot_product([1, 2], [3, 4])"),
    scalar("list_cosine_similarity(a, b)", coordinates, |call| {
        measure(call, &|a, b| (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).clamp(-1.0, 1.0))
    })
    .fallible()
    .about("The cosine of the angle between them.", "list_cosine_similarity([3, 0], [3, 4])"),
    scalar("list_distance(a, b)", coordinates, |call| {
        measure(call, &|a, b| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + (a - b) * (a - b)).sqrt())
    })
    .fallible()
    .about("The Euclidean distance between them.", "list_distance([0, 0], [3, 4])"),
];

fn pair(given: &[Argument], result: Option<DataType>) -> Option<Signature> {
    let signature = alike(given).filter(|_| given.len() == 2)?;
    Some(Signature { result: result.unwrap_or(signature.result), ..signature })
}

fn resolve_sort(given: &[Argument], options: usize) -> Option<Signature> {
    then(given, SAME, &vec![DataType::Varchar; given.len().saturating_sub(1).min(options)])
}

fn coordinates(given: &[Argument]) -> Option<Signature> {
    let is_numbers = |list| item_type(list).is_some_and(|item| item.is_numeric() || item == DataType::Null);
    let lists = uniform(DataType::list_of(DataType::Double), 2);
    (given.len() == 2 && given.iter().all(is_numbers)).then_some(Signature { result: DataType::Double, ..lists })
}

fn is_present(item: &&[u8]) -> bool {
    *item != NULL_ITEM
}

fn contains(call: &Call) -> Result<Vector> {
    let wanted = encoded(call, 1)?;
    call.booleans(&mut |row| Ok(row.items(0).any(|item| item == wanted.texts().get(row.index))))
}

fn position(call: &Call) -> Result<Vector> {
    let wanted = encoded(call, 1)?;
    let positions = call.integers(&mut |row| {
        let found = row.items(0).position(|item| item == wanted.texts().get(row.index));
        Ok(found.filter(|_| call.arguments[0].is_valid(row.index)).map_or(0, |place| place as i64 + 1))
    })?;
    let found = positions.ints().values().iter().map(|&position| u8::from(position > 0)).collect();
    Ok(positions.with_validity(Some(found)))
}

fn sorted<'a>(call: &Call, row: Row<'a>, argument: usize) -> Result<Vec<&'a [u8]>> {
    let mut items = row.listed(call, argument)?;
    items.sort_unstable();
    Ok(items)
}

/// In order, and without NULL.
fn distinct<'a>(call: &Call, row: Row<'a>, argument: usize) -> Result<Vec<&'a [u8]>> {
    let mut items = sorted(call, row, argument)?;
    items.dedup();
    items.pop_if(|last| *last == NULL_ITEM);
    Ok(items)
}

fn has(call: &Call, all: bool) -> Result<Vector> {
    call.booleans(&mut |row| {
        let held = sorted(call, row, 0)?;
        Ok(row.items(1).filter(is_present).all(|item| held.binary_search(&item).is_ok() == all) == all)
    })
}

fn intersect(call: &Call) -> Result<Vector> {
    call.texts(&mut |row, out| {
        let others = sorted(call, row, 1)?;
        out.push_items(&mut distinct(call, row, 0)?.into_iter().filter(|item| others.binary_search(item).is_ok()))
    })
}

/// Whether an optional argument is the second of its two words, the first being the default.
fn is_chosen(row: Row, argument: usize, [usual, other]: [&str; 2]) -> Result<bool> {
    match if row.has(argument) { row.text(argument) } else { usual } {
        word if word.eq_ignore_ascii_case(usual) => Ok(false),
        word if word.eq_ignore_ascii_case(other) => Ok(true),
        word => bail!(InvalidArgument, "'{}' is no order. Write '{usual}' or '{other}'", crate::text::excerpt(word)),
    }
}

fn sort(call: &Call, reversed: bool) -> Result<Vector> {
    call.texts(&mut |row, out| {
        let mut items = sorted(call, row, 0)?;
        let present = items.partition_point(is_present);
        if reversed || is_chosen(row, 1, ["ASC", "DESC"])? {
            items[..present].reverse();
        }
        if is_chosen(row, if reversed { 1 } else { 2 }, ["NULLS LAST", "NULLS FIRST"])? {
            items.rotate_left(present);
        }
        out.push_items(&mut items.into_iter())
    })
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).fold(0.0, |sum, (left, right)| sum + left * right)
}

fn measure(call: &Call, compute: &dyn Fn(&[f64], &[f64]) -> f64) -> Result<Vector> {
    let unpack = |argument: usize| unpack_list(&call.arguments[argument], &DataType::Double, &call.statement.budget);
    let sides = [unpack(0)?, unpack(1)?];
    if sides.iter().any(|side| side.items.null_count() > 0) {
        bail!(InvalidArgument, "a list of coordinates cannot hold NULL");
    }
    call.doubles(&mut |row| {
        let [left, right] = sides.each_ref().map(|side| &side.items.floats()[side.range(row.index)]);
        if left.len() != right.len() {
            bail!(InvalidArgument, "the lists must be equally long, but have {} and {} items", left.len(), right.len());
        }
        Ok(compute(left, right))
    })
}
