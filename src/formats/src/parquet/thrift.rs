//! Reads and writes Thrift structs by field number, so that only the fields in use take code and memory.

use basalt_types::Result;
use thrift::TConfiguration;
use thrift::protocol::{
    TCompactInputProtocol, TCompactOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TOutputProtocol,
    TStructIdentifier, TType,
};

use crate::typed::{malformed, size};

/// Stands before one value, which is skipped unless it is read.
pub struct Reader<'a, 'b> {
    protocol: TCompactInputProtocol<&'a mut &'b [u8]>,
    next: Option<TType>,
}

impl<'a, 'b> Reader<'a, 'b> {
    /// Before a struct. What is read is taken off the front of `bytes`.
    pub fn new(bytes: &'a mut &'b [u8]) -> Result<Self> {
        let limit = Some(bytes.len());
        let limits = TConfiguration::builder().max_string_size(limit).max_container_size(limit).build();
        let protocol = TCompactInputProtocol::with_config(bytes, limits.map_err(|_| malformed())?);
        Ok(Self { protocol, next: Some(TType::Struct) })
    }

    fn expect(&mut self, kind: TType) -> Result<()> {
        if self.next.take() == Some(kind) { Ok(()) } else { Err(malformed()) }
    }

    fn skip_unread(&mut self) -> Result<()> {
        self.next.take().map_or(Ok(()), |kind| checked(self.protocol.skip(kind)))
    }

    /// Visits each field of a struct or union, with its number.
    pub fn fields(&mut self, visit: &mut dyn FnMut(i16, &mut Self) -> Result<()>) -> Result<()> {
        self.expect(TType::Struct)?;
        checked(self.protocol.read_struct_begin())?;
        loop {
            let field = checked(self.protocol.read_field_begin())?;
            let Some(id) = field.id else { return checked(self.protocol.read_struct_end()) };
            self.next = Some(field.field_type);
            visit(id, self)?;
            self.skip_unread()?;
        }
    }

    /// Visits each item of a list.
    pub fn items(&mut self, visit: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(TType::List)?;
        let list = checked(self.protocol.read_list_begin())?;
        (0..list.size).try_for_each(|_| {
            self.next = Some(list.element_type);
            visit(self)?;
            self.skip_unread()
        })
    }

    /// The number of the field that a union has.
    pub fn variant(&mut self) -> Result<i16> {
        let mut variant = 0;
        self.fields(&mut |id, _| {
            variant = id;
            Ok(())
        })?;
        Ok(variant)
    }

    /// An integer of any width, or a boolean.
    pub fn integer(&mut self) -> Result<i64> {
        checked(match self.next.take() {
            Some(TType::Bool) => self.protocol.read_bool().map(i64::from),
            Some(TType::I08) => self.protocol.read_i8().map(i64::from),
            Some(TType::I16 | TType::I32 | TType::I64) => self.protocol.read_i64(),
            _ => return Err(malformed()),
        })
    }

    pub fn unsigned(&mut self) -> Result<u64> {
        u64::try_from(self.integer()?).map_err(|_| malformed())
    }

    pub fn size(&mut self) -> Result<usize> {
        size(self.integer()?)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        self.expect(TType::String)?;
        checked(self.protocol.read_bytes())
    }
}

fn checked<T>(outcome: thrift::Result<T>) -> Result<T> {
    outcome.map_err(|_| malformed())
}

/// A value to be written.
#[derive(Clone)]
pub enum Item {
    Bool(bool),
    I8(i8),
    I32(i32),
    I64(i64),
    Bytes(Vec<u8>),
    /// Items of one kind. An empty list is one of structs.
    List(Vec<Item>),
    Struct(Vec<(i16, Item)>),
}

impl Item {
    pub fn text(text: &str) -> Self {
        Self::Bytes(text.into())
    }

    pub fn of<const N: usize>(fields: [(i16, Item); N]) -> Self {
        Self::Struct(fields.into())
    }

    /// A union whose chosen field is a struct without fields.
    pub fn variant(id: i16) -> Self {
        Self::of([(id, Self::of([]))])
    }

    /// The memory that it takes, and will take once written.
    pub fn bytes(&self) -> u64 {
        let within = match self {
            Self::Bytes(bytes) => 2 * bytes.len() as u64,
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Struct(fields) => fields.iter().map(|(_, item)| item.bytes()).sum(),
            _ => 0,
        };
        2 * size_of::<Self>() as u64 + within
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_to(&mut TCompactOutputProtocol::new(out)).expect("writing to memory cannot fail");
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Bytes(_) => TType::String,
            Self::List(_) => TType::List,
            Self::Struct(_) => TType::Struct,
        }
    }

    fn write_to(&self, protocol: &mut TCompactOutputProtocol<&mut Vec<u8>>) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => protocol.write_bool(*value),
            Self::I8(value) => protocol.write_i8(*value),
            Self::I32(value) => protocol.write_i32(*value),
            Self::I64(value) => protocol.write_i64(*value),
            Self::Bytes(bytes) => protocol.write_bytes(bytes),
            Self::List(items) => {
                let kind = items.first().map_or(TType::Struct, Self::kind);
                protocol.write_list_begin(&TListIdentifier::new(kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write_to(protocol))
            }
            Self::Struct(fields) => {
                protocol.write_struct_begin(&TStructIdentifier::new(""))?;
                for (id, item) in fields {
                    protocol.write_field_begin(&TFieldIdentifier {
                        name: None,
                        field_type: item.kind(),
                        id: Some(*id),
                    })?;
                    item.write_to(protocol)?;
                }
                protocol.write_field_stop()?;
                protocol.write_struct_end()
            }
        }
    }
}
