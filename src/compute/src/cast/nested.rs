//! Casts to and from lists and structs. Each takes its input apart, casts the items or fields of all rows at once, and
//! puts the result together.

use std::borrow::Cow;

use basalt_types::nested::{pack_list, pack_struct, unpack_field, unpack_list};
use basalt_types::{DataType, Field, Result, StringsBuilder, Texts, Vector};

use super::{Caster, PURPOSE, Rejects};
use crate::coercion::{keeps_stored_value, source_field};
use crate::{json, text};

/// The texts of the items or fields that have been cut out so far.
#[derive(Clone, Default)]
struct Pieces {
    texts: StringsBuilder,
    validity: Vec<u8>,
}

impl Pieces {
    fn push(&mut self, piece: Option<&[u8]>) {
        self.texts.push(piece.unwrap_or_default());
        self.validity.push(piece.is_some().into());
    }
}

type Piece<'a> = Option<Cow<'a, [u8]>>;

/// Calls `visit` with the key and text of each member. Those of JSON stay JSON, unless they are to become text.
fn for_each_member<'a>(
    written: &'a [u8],
    from: &DataType,
    to: &DataType,
    visit: &mut dyn FnMut(Piece<'a>, &'a [u8]) -> Option<()>,
) -> Option<()> {
    let brackets = match json::opening(written) {
        _ if to.item().is_some() => *b"[]",
        b'(' => *b"()",
        b'[' if *from == DataType::Json && to.fields()[0].name.is_empty() => *b"[]",
        _ => *b"{}",
    };
    let is_keyed = brackets[0] == b'{';
    if *from == DataType::Varchar {
        return text::for_each_item(written, brackets, &mut |key, item| {
            visit(is_keyed.then(|| text::read_item(key).unwrap_or(key.trim_ascii().into())), item)
        });
    }
    (json::opening(written) == brackets[0]).then_some(())?;
    json::members(written).try_for_each(|(key, item)| visit(is_keyed.then(|| json::unquoted(key)), item))
}

fn piece<'a>(written: &'a [u8], from: &DataType, to: &DataType) -> Piece<'a> {
    match (from, to) {
        (DataType::Varchar, DataType::Json) if json::validate(written).is_ok() => Some(written.trim_ascii().into()),
        (DataType::Varchar, _) => text::read_item(written),
        (_, DataType::Varchar) => json::as_text(written),
        _ => (json::opening(written) != b'n').then_some(written.into()),
    }
}

impl Caster<'_> {
    /// From lists to lists, or from structs to structs.
    pub(super) fn between_nested(&self, vector: &Vector, from: &DataType, to: &DataType) -> Result<Vector> {
        if let (Some(from), Some(to)) = (from.item(), to.item()) {
            if keeps_stored_value(from, to) {
                return Ok(vector.clone());
            }
            let parts = unpack_list(vector, from, self.budget)?;
            return pack_list(&parts.offsets, &self.cast(&parts.items, from, to)?, to, self.budget);
        }
        let _room = self.budget.reserve_buffer(PURPOSE, vector.texts().text_bytes())?;
        let field = |(position, Field { data_type, .. }): (usize, &Field)| {
            let Some(source) = source_field(from.fields(), to.fields(), position) else {
                return Ok(Vector::nulls(data_type, vector.len()));
            };
            let source_type = &from.fields()[source].data_type;
            self.cast(&unpack_field(vector, source, source_type, self.budget)?, source_type, data_type)
        };
        let fields = to.fields().iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
        pack_struct(&fields, &mut to.children(), vector.len(), self.budget)
    }

    /// From VARCHAR or JSON.
    pub(super) fn parse_nested(
        &self,
        vector: &Vector,
        from: &DataType,
        to: &DataType,
        rejects: &mut Rejects,
    ) -> Result<Vector> {
        // One byte of text can be an item, which takes an offset, a validity and its converted value.
        let _room = self.budget.reserve_buffer(PURPOSE, 8 * vector.texts().text_bytes())?;
        let texts = vector.texts().iter().enumerate().map(|(row, text)| vector.is_valid(row).then_some(text));
        let convert = |pieces: Pieces, to: &DataType| {
            let pieces = Vector::from(Texts::plain(pieces.texts.finish())).with_validity(Some(pieces.validity.into()));
            self.cast(&pieces, if *to == DataType::Varchar { to } else { from }, to)
        };
        if let Some(item_type) = to.item() {
            let (mut items, mut offsets) = (Pieces::default(), vec![0]);
            rejects.collect(texts.map(|written| {
                let outcome = written.and_then(|written| {
                    for_each_member(written, from, to, &mut |_, item| {
                        items.push(piece(item, from, item_type).as_deref());
                        Some(())
                    })
                });
                offsets.push(items.validity.len() as u32);
                outcome
            }));
            return pack_list(&offsets, &convert(items, item_type)?, item_type, self.budget);
        }
        let mut columns = vec![Pieces::default(); to.fields().len()];
        rejects.collect(texts.map(|written| {
            let fields = written.and_then(|written| self.split_struct(written, from, to));
            for (position, column) in columns.iter_mut().enumerate() {
                column.push(fields.as_ref().and_then(|fields| fields[position].as_deref()));
            }
            fields.map(drop)
        }));
        let fields = columns.into_iter().zip(to.children()).map(|(column, to)| convert(column, to));
        pack_struct(&fields.collect::<Result<Vec<_>>>()?, &mut to.children(), vector.len(), self.budget)
    }

    /// A field that is not written is NULL. One that the type lacks would be lost, so only TRY_CAST skips it.
    fn split_struct<'a>(&self, written: &'a [u8], from: &DataType, to: &DataType) -> Option<Vec<Piece<'a>>> {
        let (fields, mut count) = (to.fields(), 0);
        let mut pieces = vec![None; fields.len()];
        for_each_member(written, from, to, &mut |key, item| {
            let named =
                |key: Cow<[u8]>| fields.iter().position(|field| field.name.as_bytes().eq_ignore_ascii_case(&key));
            let position = key.map_or(Some(count).filter(|count| *count < fields.len()), named);
            count += 1;
            let Some(position) = position else { return self.or_null.then_some(()) };
            pieces[position] = piece(item, from, &fields[position].data_type);
            Some(())
        })?;
        Some(pieces)
    }

    /// To VARCHAR or JSON.
    pub(super) fn write_nested(&self, vector: &Vector, from: &DataType, to: &DataType) -> Result<Vector> {
        let is_json = *to == DataType::Json;
        let mut room = self.budget.reservation(PURPOSE);
        let (mut children, mut longest) = (Vec::new(), 0);
        let list = from.item().map(|item| unpack_list(vector, item, self.budget)).transpose()?;
        for (position, data_type) in from.children().enumerate() {
            let values = match &list {
                Some(list) => list.items.clone(),
                None => unpack_field(vector, position, data_type, self.budget)?,
            };
            let key = from.fields().get(position).map(|field| written_key(&field.name, is_json)).unwrap_or_default();
            let texts = if is_json { self.to_json(&values, data_type)? } else { self.cast(&values, data_type, to)? };
            longest += 2 * texts.texts().text_bytes() + (key.len() as u64 + 8) * texts.len() as u64;
            room.grow(texts.bytes())?;
            let is_bare = data_type.is_nested()
                || if *data_type == DataType::Json { list.is_some() && !is_json } else { is_json };
            children.push(Child { key, texts, is_bare });
        }
        let _room = self.budget.reserve_buffer(PURPOSE, longest)?;
        let (open, close) = match from.fields() {
            [Field { name, .. }, ..] if !name.is_empty() => ("{", "}"),
            [_] if !is_json => ("(", ",)"),
            [_, ..] if !is_json => ("(", ")"),
            _ => ("[", "]"),
        };
        let mut strings = StringsBuilder::with_capacity(vector.len(), 0);
        for row in 0..vector.len() {
            strings.push_with(|out| {
                out.extend_from_slice(open.as_bytes());
                match &list {
                    Some(list) => write_members(out, &mut list.range(row).map(|item| (&children[0], item)), is_json),
                    None => write_members(out, &mut children.iter().map(|child| (child, row)), is_json),
                }
                out.extend_from_slice(close.as_bytes());
            });
        }
        Ok(Texts::plain(strings.finish()).into())
    }
}

/// A list's items or one field of structs, as text.
struct Child {
    /// What is written before each.
    key: Vec<u8>,
    texts: Vector,
    /// Whether they are written as they are.
    is_bare: bool,
}

fn written_key(name: &str, is_json: bool) -> Vec<u8> {
    let mut key = Vec::new();
    if !name.is_empty() {
        (if is_json { json::write_string } else { text::write_quoted })(&mut key, name.as_bytes());
        key.extend_from_slice(if is_json { b":" } else { b": " });
    }
    key
}

fn write_members(out: &mut Vec<u8>, members: &mut dyn Iterator<Item = (&Child, usize)>, is_json: bool) {
    for (index, (Child { key, texts, is_bare }, row)) in members.enumerate() {
        if index > 0 {
            out.extend_from_slice(if is_json { b"," } else { b", " });
        }
        out.extend_from_slice(key);
        match texts.is_valid(row) {
            false => out.extend_from_slice(if is_json { b"null" } else { b"NULL" }),
            true if *is_bare => out.extend_from_slice(texts.texts().get(row)),
            true if is_json => json::write_minified(out, texts.texts().get(row)),
            true => text::write_item(out, texts.texts().get(row)),
        }
    }
}
