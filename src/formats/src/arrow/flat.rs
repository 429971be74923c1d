//! Reads and writes FlatBuffers tables by field number. The library reads only through generated code.

use basalt_types::Result;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

use crate::typed::{malformed, signed};

/// A table that is absent reads as one whose fields all are.
#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    /// From the table's start to the end of the buffer. All that it refers to comes later.
    bytes: &'a [u8],
    /// Where each field is.
    offsets: &'a [[u8; 2]],
    buffer: &'a [u8],
}

fn after(bytes: &[u8], offset: usize) -> Result<&[u8]> {
    bytes.get(offset..).ok_or_else(malformed)
}

fn word(bytes: &[u8]) -> Result<u32> {
    bytes.first_chunk().map(|word| u32::from_le_bytes(*word)).ok_or_else(malformed)
}

fn follow(link: &[u8]) -> Result<&[u8]> {
    after(link, word(link)? as usize)
}

impl<'a> Table<'a> {
    pub fn root(buffer: &'a [u8]) -> Result<Self> {
        Self::linked(buffer, buffer)
    }

    fn linked(link: &'a [u8], buffer: &'a [u8]) -> Result<Self> {
        let bytes = follow(link)?;
        let start = (buffer.len() - bytes.len()) as i64 - i64::from(word(bytes)? as i32);
        let vtable = after(buffer, usize::try_from(start).map_err(|_| malformed())?)?;
        let offsets = vtable.get(4..usize::from(word(vtable)? as u16)).ok_or_else(malformed)?;
        Ok(Self { bytes, offsets: offsets.as_chunks().0, buffer })
    }

    fn field(&self, id: usize) -> Result<Option<&'a [u8]>> {
        let offset = self.offsets.get(id).map(|&offset| u16::from_le_bytes(offset)).filter(|&offset| offset > 0);
        offset.map(|offset| after(self.bytes, offset.into())).transpose()
    }

    /// A scalar of `width` bytes.
    pub fn integer(&self, id: usize, width: usize, default: i64) -> Result<i64> {
        self.field(id)?.map_or(Ok(default), |bytes| bytes.get(..width).map(signed).ok_or_else(malformed))
    }

    pub fn table(&self, id: usize) -> Result<Option<Self>> {
        self.field(id)?.map(|link| Self::linked(link, self.buffer)).transpose()
    }

    /// A vector's length, and the rest of the buffer from its first item on.
    fn vector(&self, id: usize, item_width: usize) -> Result<(usize, &'a [u8])> {
        let Some(vector) = self.field(id)?.map(follow).transpose()? else { return Ok((0, &[])) };
        let (len, items) = (word(vector)? as usize, &vector[4..]);
        if len <= items.len() / item_width { Ok((len, items)) } else { Err(malformed()) }
    }

    pub fn bytes(&self, id: usize) -> Result<&'a [u8]> {
        self.vector(id, 1).map(|(len, bytes)| &bytes[..len])
    }

    /// A vector of structs of `N` words each.
    pub fn structs<const N: usize>(&self, id: usize) -> Result<&'a [[[u8; 8]; N]]> {
        self.vector(id, 8 * N).map(|(len, bytes)| &bytes.as_chunks().0.as_chunks().0[..len])
    }

    pub fn tables(&self, id: usize) -> Result<impl ExactSizeIterator<Item = Result<Self>> + use<'a>> {
        let ((len, links), buffer) = (self.vector(id, 4)?, self.buffer);
        Ok((0..len).map(move |index| Self::linked(&links[4 * index..], buffer)))
    }
}

/// A value to be written.
#[derive(Clone)]
pub enum Item {
    Absent,
    /// It takes eight bytes, of which a reader takes as many as the field's type has.
    Integer(i64),
    Text(String),
    /// The fields by number.
    Table(Vec<Item>),
    Tables(Vec<Item>),
    /// The words of all the structs, and how many each has.
    Structs(Vec<i64>, usize),
}

impl Item {
    /// The buffer whose root this table is.
    pub fn to_buffer(&self) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        if let Some(root) = self.build(&mut builder) {
            builder.finish_minimal(root);
        }
        builder.finished_data().to_vec()
    }

    /// Writes what cannot lie within a table.
    fn build(&self, builder: &mut FlatBufferBuilder) -> Option<WIPOffset<UnionWIPOffset>> {
        Some(match self {
            Self::Absent | Self::Integer(_) => return None,
            Self::Text(text) => builder.create_string(text).as_union_value(),
            Self::Structs(words, per_struct) => {
                builder.start_vector::<i64>(words.len());
                words.iter().rev().for_each(|&word| _ = builder.push(word));
                builder.end_vector::<i64>(words.len() / per_struct).as_union_value()
            }
            Self::Tables(tables) => {
                let links = Vec::from_iter(tables.iter().filter_map(|table| table.build(builder)));
                builder.create_vector(&links).as_union_value()
            }
            Self::Table(fields) => {
                let links = Vec::from_iter(fields.iter().map(|field| field.build(builder)));
                let start = builder.start_table();
                for (id, (field, link)) in fields.iter().zip(links).enumerate() {
                    let slot = field_index_to_field_offset(id as u16);
                    match (field, link) {
                        (_, Some(link)) => builder.push_slot_always(slot, link),
                        (Self::Integer(value), _) => builder.push_slot_always(slot, *value),
                        _ => {}
                    }
                }
                builder.end_table(start).as_union_value()
            }
        })
    }
}
