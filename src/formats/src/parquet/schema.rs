//! Finds the SQL types in a file's schema, and the levels that mean each part of them.

use std::ops::Range;

use basalt_types::{DataType, Field, Result, bail};

use super::metadata::{Element, Footer, Logical, Physical, Repetition};
use crate::typed::{Layout, Scalar, check_shape, damaged, in_column, malformed, map_entry, struct_type};

/// How many optional or repeated nodes a path has, and how many repeated ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Depth {
    pub defined: u8,
    pub repeated: u8,
}

#[derive(Clone, Debug)]
pub struct Leaf {
    pub physical: Physical,
    pub scalar: Scalar,
    pub depth: Depth,
}

#[derive(Debug)]
pub struct Node {
    pub data_type: DataType,
    /// The definition level from which it is not NULL.
    pub defined: u8,
    pub leaves: Range<usize>,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    Leaf,
    Struct(Vec<Node>),
    /// The item, and the depth of the entries that start one.
    List(Box<Node>, Depth),
}

#[derive(Debug, Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub columns: Vec<Node>,
    pub leaves: Vec<Leaf>,
}

impl Schema {
    /// The leaves in `nanosecond_leaves` are INT96 that is read as TIMESTAMP_NS.
    pub fn new(footer: &Footer, binary_as_string: bool, nanosecond_leaves: &[usize]) -> Result<Self> {
        let mut parser = Parser { footer, next: 1, leaves: Vec::new(), binary_as_string, nanosecond_leaves };
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for _ in 0..footer.elements.first().ok_or_else(malformed)?.children {
            let name = parser.peek(0)?.name.clone();
            let node = parser.field(Depth::default(), 0).map_err(|error| in_column(&name, error))?;
            node.data_type.check_limits().map_err(|error| in_column(&name, error))?;
            fields.push(Field { name, data_type: node.data_type.clone() });
            columns.push(node);
        }
        Ok(Self { fields, columns, leaves: parser.leaves })
    }
}

struct Parser<'a> {
    footer: &'a Footer,
    next: usize,
    leaves: Vec<Leaf>,
    binary_as_string: bool,
    nanosecond_leaves: &'a [usize],
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Result<&'a Element> {
        self.footer.elements.get(self.next + ahead).ok_or_else(malformed)
    }

    /// The next element. One that repeats, and is no part of an annotated list, is a list of itself.
    fn field(&mut self, outer: Depth, nesting: usize) -> Result<Node> {
        match self.peek(0)?.repetition {
            Repetition::Required => self.value(outer, nesting),
            Repetition::Optional => self.value(Depth { defined: outer.defined + 1, ..outer }, nesting),
            Repetition::Repeated => self.list(outer, nesting, Self::value),
        }
    }

    fn list(
        &mut self,
        depth: Depth,
        nesting: usize,
        item: fn(&mut Self, Depth, usize) -> Result<Node>,
    ) -> Result<Node> {
        let inner = Depth { defined: depth.defined + 1, repeated: depth.repeated + 1 };
        let item = item(self, inner, nesting + 1)?;
        let (data_type, leaves) = (DataType::list_of(item.data_type.clone()), item.leaves.clone());
        Ok(Node { data_type, defined: depth.defined, leaves, shape: Shape::List(Box::new(item), inner) })
    }

    /// The next element, whose own repetition `depth` counts already.
    fn value(&mut self, depth: Depth, nesting: usize) -> Result<Node> {
        check_shape(self.next, nesting)?;
        let element = self.peek(0)?;
        let Some(physical) = element.physical.filter(|_| element.children == 0) else {
            return self.group(depth, nesting);
        };
        let scalar = self.scalar(element, physical)?.with_hint(self.hint(self.next));
        let (data_type, index) = (scalar.data_type.clone(), self.leaves.len());
        self.leaves.push(Leaf { physical, scalar, depth });
        self.next += 1;
        Ok(Node { data_type, defined: depth.defined, leaves: index..index + 1, shape: Shape::Leaf })
    }

    fn group(&mut self, depth: Depth, nesting: usize) -> Result<Node> {
        let group = self.peek(0)?;
        if group.logical == Logical::Variant {
            bail!(Unsupported, "Parquet's VARIANT type is not supported. Write the column as JSON");
        }
        let is_list = matches!(group.logical, Logical::List | Logical::Map)
            && group.children == 1
            && self.peek(1)?.repetition == Repetition::Repeated;
        if !is_list {
            return self.record(depth, nesting);
        }
        self.next += 1;
        let repeated = self.peek(0)?;
        // The format's rules for lists from before it had one way to write them.
        let is_item = repeated.children != 1
            || repeated.name == "array"
            || repeated.name.strip_suffix("_tuple") == Some(&group.name)
            || self.peek(1)?.repetition == Repetition::Repeated;
        if group.logical == Logical::Map && repeated.children > 1 {
            return self.list(depth, nesting, Self::map_entry);
        }
        self.next += usize::from(!is_item);
        self.list(depth, nesting, if is_item { Self::value } else { Self::field })
    }

    fn map_entry(&mut self, depth: Depth, nesting: usize) -> Result<Node> {
        self.record(depth, nesting).map(|entry| Node { data_type: map_entry(&entry.data_type), ..entry })
    }

    fn record(&mut self, depth: Depth, nesting: usize) -> Result<Node> {
        let (index, count, first_leaf) = (self.next, self.peek(0)?.children, self.leaves.len());
        self.next += 1;
        let (mut fields, mut children) = (Vec::new(), Vec::new());
        for _ in 0..count {
            let name = self.peek(0)?.name.clone();
            let child = self.field(depth, nesting + 1)?;
            fields.push(Field { name, data_type: child.data_type.clone() });
            children.push(child);
        }
        let (data_type, leaves) = (struct_type(fields, self.hint(index))?, first_leaf..self.leaves.len());
        Ok(Node { data_type, defined: depth.defined, leaves, shape: Shape::Struct(children) })
    }

    fn hint(&self, element: usize) -> &'a str {
        self.footer.type_hints.get(&element).map_or("", String::as_str)
    }

    fn scalar(&self, element: &Element, physical: Physical) -> Result<Scalar> {
        use Physical::*;
        let width = match physical {
            Boolean | Bytes => 0,
            Int32 | Float => 4,
            Int64 | Double => 8,
            Int96 => 12,
            FixedBytes if element.width == 0 => return Err(malformed()),
            FixedBytes => element.width,
        };
        let plain = |layout, data_type| Scalar::new(layout, width, data_type);
        Ok(match (element.logical, physical) {
            (Logical::Null, _) => plain(Layout::Signed, DataType::Null),
            (_, Boolean) => plain(Layout::Unsigned, DataType::Boolean),
            (_, Float) => plain(Layout::Float, DataType::Float),
            (_, Double) => plain(Layout::Float, DataType::Double),
            (_, Int96) if self.nanosecond_leaves.contains(&self.leaves.len()) => {
                plain(Layout::Int96, DataType::TimestampNs)
            }
            (_, Int96) => plain(Layout::Int96, DataType::Timestamp),
            (Logical::None, Int32 | Int64) => Scalar::integer(8 * width as i64, true, width)?,
            (Logical::Integer { bits, is_signed }, Int32 | Int64) => Scalar::integer(bits, is_signed, width)?,
            (Logical::Decimal { precision, scale }, Int32 | Int64) => {
                Scalar::decimal(Layout::Signed, width, precision, scale)?
            }
            (Logical::Decimal { precision, scale }, _) => {
                Scalar::decimal(Layout::SignedBigEndian, width, precision, scale)?
            }
            (Logical::Date, Int32) => plain(Layout::Signed, DataType::Date),
            (Logical::Time { digits }, Int32 | Int64) => Scalar::ticks(width, digits, DataType::Time),
            (Logical::Timestamp { digits, is_utc }, Int64) => {
                Scalar::ticks(width, digits, if is_utc { DataType::TimestampTz } else { DataType::Timestamp })
            }
            (Logical::None, _) if !self.binary_as_string => plain(Layout::Bytes, DataType::Blob),
            (Logical::None | Logical::Text, Bytes | FixedBytes) => plain(Layout::Bytes, DataType::Varchar),
            (Logical::Json, Bytes | FixedBytes) => plain(Layout::Bytes, DataType::Json),
            (Logical::Half, FixedBytes) if width == 2 => plain(Layout::Float, DataType::Float),
            (Logical::Interval, FixedBytes) if width == 12 => plain(Layout::MonthsDaysMillis, DataType::Interval),
            (Logical::Uuid, FixedBytes) if width == 16 => plain(Layout::Uuid, DataType::Uuid),
            _ => return Err(damaged("its type does not fit the way that it is stored")),
        })
    }
}
