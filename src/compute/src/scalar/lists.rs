//! Making lists and taking them apart. The kernels move [encoded items](basalt_types::nested), whatever their type.

use std::ops::Range;

use basalt_types::nested::{
    Items, NULL_ITEM, contents, decode_picked, encode_items, pack_list, pack_struct, unpack_list, write_nested,
};
use basalt_types::{DataType, Field, Ints, Result, Vector, bail};

use super::function::scalar;
use super::overloads::{Resolve, converts, takes};
use super::rows::{Output, Row};
use super::slicing::{count_characters, split_characters};
use super::{Argument, Call, ScalarFunction, Signature};
use crate::coercion::common_type_of;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("list_value(value, …)", resolve_value, pack)
        .or(&["list_pack"])
        .sees_nulls()
        .about("A list of the values. Also `[value, …]`.", "list_value(1, NULL, 3)"),
    scalar(
        "array_length(list)",
        |given| of_list(given, |_| DataType::BigInt),
        |call| call.integers(&mut |row| Ok(row.items(0).count() as i64)),
    )
    .about("The number of items. Also `len(list)`.", "array_length([1, NULL])"),
    scalar("list_extract(list, position)", resolve_extract, extract).or(&["list_element", "array_extract"]).about(
        "An item, counted from 1, or from the end if negative; NULL if there is none. Also `list[position]`.",
        "list_extract([4, 5, 6], -1)",
    ),
    scalar("list_slice(list, first, last[, step])", resolve_slice, slice)
        .or(&["array_slice"])
        .fallible()
        .about("The items from `first` through `last`. Also `list[first:last]`.", "list_slice([4, 5, 6], 2, -1)"),
    scalar("list_first(list)", ITEM, |call| pick(call, &mut |row| row.items(0).next()))
        .about("The first item.", "list_first([4, 5])"),
    scalar("list_last(list)", ITEM, |call| pick(call, &mut |row| row.items(0).last()))
        .about("The last item.", "list_last([4, 5])"),
    scalar("list_concat(list, …)", alike, join)
        .or(&["list_cat", "array_concat", "array_cat"])
        .sees_nulls()
        .about("Joins lists, skipping NULLs. `a || b` is NULL if either is.", "list_concat([1], NULL, [2, 3])"),
    scalar("list_append(list, value)", |given| with_item(given, 0, None), |call| extend(call, 1))
        .or(&["array_append", "array_push_back"])
        .sees_nulls()
        .about("Adds an item at the end.", "list_append([1], 2)"),
    scalar("list_prepend(value, list)", |given| with_item(given, 1, None), |call| extend(call, 0))
        .or(&["array_prepend"])
        .sees_nulls()
        .about("Adds an item at the start.", "list_prepend(0, [1])"),
    scalar("array_pop_front(list)", SAME, |call| call.texts(&mut |row, out| out.push_items(&mut row.items(0).skip(1))))
        .about("Without the first item.", "array_pop_front([1, 2])"),
    scalar("array_pop_back(list)", SAME, |call| {
        call.texts(&mut |row, out| out.push_items(&mut row.items(0).take(row.items(0).count().saturating_sub(1))))
    })
    .about("Without the last item.", "array_pop_back([1, 2])"),
    scalar("list_reverse(list)", SAME, |call| {
        call.texts(&mut |row, out| out.push_items(&mut row.listed(call, 0)?.into_iter().rev()))
    })
    .or(&["array_reverse"])
    .about("Backwards.", "list_reverse([1, 2, 3])"),
    scalar("flatten(lists)", resolve_flatten, |call| {
        call.texts(&mut |row, out| out.push_items(&mut row.items(0).map(contents)))
    })
    .about("Joins the lists in a list.", "flatten([[1], NULL, [2, 3]])"),
    scalar("list_where(list, conditions)", |given| guided(given, DataType::Boolean), keep)
        .or(&["array_where"])
        .about("The items whose condition is true.", "list_where([4, 5, 6], [true, false, true])"),
    scalar("list_select(list, positions)", |given| guided(given, DataType::BigInt), select)
        .or(&["array_select"])
        .about("The items at these positions.", "list_select([4, 5, 6], [3, 1])"),
    scalar("list_zip(list, …)", resolve_zip, zip)
        .or(&["array_zip"])
        .sees_nulls()
        .about("A row for each position, with NULL where a list has ended.", "list_zip([1, 2], ['a'])"),
    scalar("range([start, ]stop[, step])", resolve_range, |call| range(call, false))
        .fallible()
        .about("The integers from `start`, or 0, up to `stop`.", "range(1, 10, 3)"),
    scalar("generate_series([start, ]stop[, step])", resolve_range, |call| range(call, true))
        .fallible()
        .about("As `range`, but `stop` is included.", "generate_series(1, 10, 3)"),
];

/// `list || list`
pub(super) static JOIN: ScalarFunction = scalar("list_join(a, b)", alike, join);

pub(super) const SAME: Resolve = |given| of_list(given, DataType::list_of);
pub(super) const ITEM: Resolve = |given| of_list(given, |item| item);
const PURPOSE: &str = "computing lists";

impl<'a> Row<'a> {
    pub fn items(self, argument: usize) -> Items<'a> {
        Items(self.bytes(argument))
    }

    /// The items, for reading in any order.
    pub fn listed(self, call: &Call, argument: usize) -> Result<Vec<&'a [u8]>> {
        if self.bytes(argument).len() > 1 << 12 {
            let count = self.items(argument).count();
            call.statement.budget.reserve_buffer(PURPOSE, 2 * size_of::<&[u8]>() as u64 * count as u64)?;
        }
        Ok(self.items(argument).collect())
    }
}

impl Output<'_> {
    pub fn push_items(&mut self, items: &mut dyn Iterator<Item = &[u8]>) -> Result<()> {
        for item in items {
            self.push(item)?;
        }
        Ok(())
    }
}

/// A bare NULL counts as a list.
pub(super) fn item_type(list: &Argument) -> Option<DataType> {
    if list.data_type == DataType::Null { Some(DataType::Null) } else { list.data_type.item().cloned() }
}

/// For one list. `result` gets the type of its items.
pub(super) fn of_list(given: &[Argument], result: fn(DataType) -> DataType) -> Option<Signature> {
    let [list] = given else { return None };
    let item = item_type(list)?;
    Some(Signature { arguments: vec![DataType::list_of(item.clone())], result: result(item) })
}

/// For a list and then arguments of these types.
pub(super) fn then(given: &[Argument], list: Resolve, rest: &[DataType]) -> Option<Signature> {
    let (first, others) = given.split_at_checked(1).filter(|(_, others)| others.len() == rest.len())?;
    others.iter().zip(rest).all(|(given, wanted)| converts(given, wanted)).then_some(())?;
    let mut signature = list(first)?;
    signature.arguments.extend_from_slice(rest);
    Some(signature)
}

/// For lists that meet as one type, which is the result's.
pub(super) fn alike(given: &[Argument]) -> Option<Signature> {
    let common = Argument { data_type: common_type_of(given).filter(|_| !given.is_empty())?, literal: None };
    Some(super::overloads::uniform(DataType::list_of(item_type(&common)?), given.len()))
}

/// For a list at `list` and a value that meets its items. By default the result is such a list.
pub(super) fn with_item(given: &[Argument], list: usize, result: Option<DataType>) -> Option<Signature> {
    let [_, _] = given else { return None };
    let items = Argument { data_type: item_type(&given[list])?, literal: None };
    let item = common_type_of(&[items, given[1 - list].clone()])?;
    let mut arguments = vec![item.clone(), item.clone()];
    arguments[list] = DataType::list_of(item);
    Some(Signature { result: result.unwrap_or_else(|| arguments[list].clone()), arguments })
}

fn resolve_value(given: &[Argument]) -> Option<Signature> {
    let item = common_type_of(given)?;
    Some(Signature { arguments: vec![item.clone(); given.len()], result: DataType::list_of(item) })
}

fn resolve_extract(given: &[Argument]) -> Option<Signature> {
    const TEXT: Resolve = takes!(Varchar, BigInt => Varchar);
    then(given, ITEM, &[DataType::BigInt]).or_else(|| TEXT(given))
}

fn resolve_slice(given: &[Argument]) -> Option<Signature> {
    const TEXT: Resolve = takes!(Varchar, BigInt, BigInt => Varchar);
    then(given, SAME, &vec![DataType::BigInt; given.len().clamp(3, 4) - 1]).or_else(|| TEXT(given))
}

fn resolve_flatten(given: &[Argument]) -> Option<Signature> {
    let inner = Argument { data_type: ITEM(given)?.result, literal: None };
    let result = DataType::list_of(item_type(&inner)?);
    Some(Signature { arguments: vec![DataType::list_of(result.clone())], result })
}

fn guided(given: &[Argument], guide: DataType) -> Option<Signature> {
    then(given, SAME, &[DataType::list_of(guide)])
}

fn resolve_zip(given: &[Argument]) -> Option<Signature> {
    let items = given.iter().map(item_type).collect::<Option<Vec<_>>>().filter(|items| !items.is_empty())?;
    let row = items.iter().map(|item| Field { name: String::new(), data_type: item.clone() }).collect();
    let arguments = items.into_iter().map(DataType::list_of).collect();
    Some(Signature { arguments, result: DataType::list_of(DataType::Struct(row)) })
}

fn resolve_range(given: &[Argument]) -> Option<Signature> {
    const BOUNDS: Resolve = takes!(BigInt => BigInt; BigInt, BigInt => BigInt; BigInt, BigInt, BigInt => BigInt);
    BOUNDS(given).map(super::list_text::as_list)
}

/// A list or a struct of the arguments.
pub(super) fn pack(call: &Call) -> Result<Vector> {
    pack_struct(call.arguments, &mut call.signature.arguments.iter(), call.rows, &call.statement.budget)
}

/// One item for each row, or NULL.
pub(super) fn pick<'a>(call: &'a Call, item: &mut dyn FnMut(Row<'a>) -> Option<&'a [u8]>) -> Result<Vector> {
    let items = Vec::from_iter((0..call.rows).map(|row| item(call.row(row)).unwrap_or(NULL_ITEM)));
    decode_picked(&items, &call.signature.result, &call.statement.budget)
}

/// The places, counted from 0, of the items from `first` through `last` among `count`.
fn places(first: i64, last: i64, count: usize) -> Range<usize> {
    let from_start = |position: i64| if position < 0 { position + count as i64 + 1 } else { position };
    let start = from_start(first).clamp(1, count as i64 + 1) - 1;
    start as usize..from_start(last).clamp(start, count as i64) as usize
}

fn characters(text: &str, first: i64, last: i64) -> &str {
    let Range { start, end } = places(first, last, count_characters(text.as_bytes()) as usize);
    split_characters(split_characters(text, end as i64).0, start as i64).1
}

fn extract(call: &Call) -> Result<Vector> {
    if call.signature.arguments[0] == DataType::Varchar {
        return call.slices(&mut |row| Ok(characters(row.text(0), row.integer(1), row.integer(1))));
    }
    pick(call, &mut |row| {
        let origin = if row.integer(1) < 0 { row.items(0).count() as i64 } else { -1 };
        row.items(0).nth((origin + row.integer(1)).try_into().ok()?)
    })
}

/// With a negative step, the slice runs from `first` down to `last`.
fn slice(call: &Call) -> Result<Vector> {
    if call.signature.arguments[0] == DataType::Varchar {
        return call.slices(&mut |row| Ok(characters(row.text(0), row.integer(1), row.integer(2))));
    }
    call.texts(&mut |row, out| {
        let (items, first, last) = (row.listed(call, 0)?, row.integer(1), row.integer(2));
        let step = if row.has(3) { row.integer(3) } else { 1 };
        let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
        match step {
            0 => bail!(InvalidArgument, "the step of a slice cannot be 0"),
            1.. => out.push_items(&mut items[places(first, last, items.len())].iter().copied().step_by(stride)),
            _ => out.push_items(&mut items[places(last, first, items.len())].iter().copied().rev().step_by(stride)),
        }
    })
}

/// NULLs count as empty lists.
fn concatenate(call: &Call, lists: &[Vector]) -> Result<Vector> {
    call.texts(&mut |Row { index, .. }, out| {
        out.push_items(&mut lists.iter().filter(|list| list.is_valid(index)).map(|list| list.texts().get(index)))
    })
}

fn join(call: &Call) -> Result<Vector> {
    concatenate(call, call.arguments)
}

/// The argument at `position` as encoded items.
pub(super) fn encoded(call: &Call, position: usize) -> Result<Vector> {
    let (values, data_type) = (&call.arguments[position], &call.signature.arguments[position]);
    match values.is_constant() {
        true => Ok(encode_items(&values.slice(0..1), data_type, &call.statement.budget)?.repeat_row(0, call.rows)),
        false => encode_items(values, data_type, &call.statement.budget),
    }
}

fn extend(call: &Call, value: usize) -> Result<Vector> {
    let mut lists = call.arguments.to_vec();
    lists[value] = encoded(call, value)?;
    concatenate(call, &lists)
}

fn keep(call: &Call) -> Result<Vector> {
    let conditions = unpack_list(&call.arguments[1], &DataType::Boolean, &call.statement.budget)?;
    let holds = crate::kernels::mask::is_true(&conditions.items);
    call.texts(&mut |row, out| {
        let items = row.items(0).chain(std::iter::repeat(NULL_ITEM)).zip(&holds[conditions.range(row.index)]);
        out.push_items(&mut items.filter(|(_, holds)| **holds != 0).map(|(item, _)| item))
    })
}

fn select(call: &Call) -> Result<Vector> {
    let positions = unpack_list(&call.arguments[1], &DataType::BigInt, &call.statement.budget)?;
    call.texts(&mut |row, out| {
        let items = row.listed(call, 0)?;
        let item = |place: usize| {
            let position = positions.items.is_valid(place).then(|| positions.items.ints().get(place))?;
            items.get(usize::try_from(position).ok()?.checked_sub(1)?).copied()
        };
        out.push_items(&mut positions.range(row.index).map(|place| item(place).unwrap_or(NULL_ITEM)))
    })
}

fn zip(call: &Call) -> Result<Vector> {
    let mut fields = Vec::new();
    call.texts(&mut |row, out| {
        let list = |argument: usize| {
            if call.arguments[argument].is_valid(row.index) { row.items(argument) } else { Items(&[]) }
        };
        let mut lists = Vec::from_iter((0..call.arguments.len()).map(list));
        while lists.iter().any(|list| !list.0.is_empty()) {
            fields.clear();
            lists.iter_mut().for_each(|list| fields.extend_from_slice(list.next().unwrap_or(NULL_ITEM)));
            write_nested(out.with_room(fields.len() as u64 + 2)?, &fields);
        }
        Ok(())
    })
}

fn range(call: &Call, inclusive: bool) -> Result<Vector> {
    let mut room = call.statement.budget.reservation(PURPOSE);
    let (mut values, mut offsets) = (Vec::new(), vec![0]);
    for row in (0..call.rows).map(|row| call.row(row)) {
        let (start, stop) = if row.has(1) { (row.integer(0), row.integer(1)) } else { (0, row.integer(0)) };
        let step = if row.has(2) { row.integer(2) } else { 1 };
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum()) - i128::from(!inclusive);
        let count = if step == 0 || distance < 0 { 0 } else { distance / i128::from(step).abs() + 1 };
        if count + values.len() as i128 > 1 << 26 {
            bail!(
                OutOfMemory,
                "out of memory while {PURPOSE}: the range is too long. Use it in FROM, where it streams"
            );
        }
        room.grow(24 * count as u64)?;
        values.extend((0..count as i64).map(|index| start.wrapping_add(step.wrapping_mul(index))));
        offsets.push(values.len() as u32);
    }
    pack_list(&offsets, &Ints::from_values(&values).into(), &DataType::BigInt, &call.statement.budget)
}
