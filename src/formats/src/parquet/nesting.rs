//! Turns lists and structs into the levels of their leaves, and back.
//!
//! Take the rows `[1, NULL]`, `[]` and `NULL` of an optional list of optional integers. Their entries have the
//! repetition levels 0 1 0 0, where 0 starts a row, and the definition levels 3 2 1 0, where 1 means that the list is
//! there, 2 that it has an item, and 3 that the item has a value.

use basalt_compute::kernels::mask::positions;
use basalt_types::nested::{pack_list, pack_struct, unpack_field, unpack_list};
use basalt_types::{Budget, Buffer, DataType, Result, Vector};

use super::page::Entries;
use super::schema::{Depth, Node, Shape};
use crate::PURPOSE;
use crate::typed::damaged;

/// A row for each item of the list around `node`, whose depth is `outer`. `leaves` are the node's own.
pub fn assemble(node: &Node, outer: Depth, leaves: &[Entries], budget: &Budget) -> Result<Vector> {
    let first = &leaves[0];
    if matches!(node.shape, Shape::Leaf) && outer.repeated == 0 {
        return Ok(first.values.clone());
    }
    let _room = budget.reserve_buffer(PURPOSE, 32 * first.values.len() as u64)?;
    let level = |levels: &[u8], entry: usize| levels.get(entry).copied().unwrap_or(0);
    let starts_item = |depth: Depth, entry| {
        level(&first.repeated, entry) <= depth.repeated && level(&first.defined, entry) >= depth.defined
    };
    let rows = positions(&Vec::from_iter((0..first.values.len()).map(|entry| u8::from(starts_item(outer, entry)))));
    let disagree = || damaged("the parts of a list or struct have different lengths");
    let values = match &node.shape {
        Shape::Leaf => return Ok(first.values.gather(&rows)),
        Shape::Struct(children) => {
            let own = |child: &Node| &leaves[child.leaves.start - node.leaves.start..];
            let fields = children.iter().map(|child| assemble(child, outer, own(child), budget));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            if fields.iter().any(|field| field.len() != rows.len()) {
                return Err(disagree());
            }
            pack_struct(&fields, &mut node.data_type.children(), rows.len(), budget)?
        }
        Shape::List(item, inner) => {
            let items = assemble(item, *inner, leaves, budget)?;
            let (mut offsets, mut count) = (Vec::with_capacity(rows.len() + 1), 0);
            for entry in 0..first.values.len() {
                offsets.extend(starts_item(outer, entry).then_some(count));
                count += u32::from(starts_item(*inner, entry));
            }
            offsets.push(count);
            if count as usize != items.len() {
                return Err(disagree());
            }
            pack_list(&offsets, &items, &item.data_type, budget)?
        }
    };
    let is_defined = |&entry: &u32| u8::from(level(&first.defined, entry as usize) >= node.defined);
    Ok(values.with_validity(Some(rows.iter().map(is_defined).collect())))
}

#[derive(Clone)]
pub struct Levels {
    pub defined: Buffer<u8>,
    pub repeated: Buffer<u8>,
}

impl Levels {
    pub fn of_rows(rows: usize) -> Self {
        Self { defined: Buffer::zeros(rows), repeated: Buffer::zeros(rows) }
    }
}

/// A leaf's part of some rows.
pub struct Shredded {
    pub levels: Levels,
    pub depth: Depth,
    /// Only those that are not NULL.
    pub values: Vector,
}

impl Shredded {
    pub fn bytes(&self) -> u64 {
        self.values.bytes() + 2 * self.levels.defined.bytes()
    }
}

/// The inverse of [`assemble`], where every node is optional. `values` has a row for each of the `outer` entries that
/// is defined all the way to `depth`.
pub fn shred(
    values: &Vector,
    data_type: &DataType,
    outer: &Levels,
    mut depth: Depth,
    leaves: &mut Vec<Shredded>,
    budget: &Budget,
) -> Result<()> {
    let mut rows = 0..;
    let mut has_value = |level| level == depth.defined && rows.next().is_some_and(|row| values.is_valid(row));
    let defined = match values.validity() {
        Some(_) => outer.defined.iter().map(|&level| level + u8::from(has_value(level))).collect(),
        None => outer.defined.iter().map(|&level| level + u8::from(level == depth.defined)).collect(),
    };
    let levels = Levels { defined, repeated: outer.repeated.clone() };
    let values = values.validity().map_or_else(|| values.clone(), |validity| values.gather(&positions(validity)));
    depth.defined += 1;
    match data_type {
        DataType::Struct(_) => data_type.children().enumerate().try_for_each(|(position, field_type)| {
            shred(&unpack_field(&values, position, field_type, budget)?, field_type, &levels, depth, leaves, budget)
        }),
        DataType::List(item_type) => {
            let lists = unpack_list(&values, item_type, budget)?;
            let inner = Depth { defined: depth.defined + 1, repeated: depth.repeated + 1 };
            let (mut defined, mut repeated, mut ends) = (Vec::new(), Vec::new(), lists.offsets.windows(2));
            for (&level, &first_repeat) in levels.defined.iter().zip(levels.repeated.iter()) {
                let ends = if level == depth.defined { ends.next() } else { None };
                let items = ends.map_or(0, |ends| (ends[1] - ends[0]) as usize);
                defined.resize(defined.len() + items.max(1), if items > 0 { inner.defined } else { level });
                repeated.push(first_repeat);
                repeated.resize(defined.len(), inner.repeated);
            }
            let levels = Levels { defined: defined.into(), repeated: repeated.into() };
            shred(&lists.items, item_type, &levels, inner, leaves, budget)
        }
        _ => {
            leaves.push(Shredded { levels, depth, values });
            Ok(())
        }
    }
}
