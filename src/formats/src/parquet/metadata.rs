//! The footer. The numbers of fields and of enum values are those of the format's `parquet.thrift`.

use std::collections::BTreeMap;
use std::ops::Range;

use basalt_types::{Result, bail};

use super::thrift::Reader;
use crate::typed::{Codec, TYPE_HINT_KEY, check_shape, malformed};

/// By their numbers in a file.
pub const CODECS: [Option<Codec>; 8] = {
    use Codec::*;
    [Some(None), Some(Snappy), Some(Gzip), Option::None, Some(Brotli), Some(Lz4Hadoop), Some(Zstd), Some(Lz4Block)]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Physical {
    Boolean,
    Int32,
    Int64,
    Int96,
    Float,
    Double,
    Bytes,
    FixedBytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repetition {
    #[default]
    Required,
    Optional,
    Repeated,
}

/// What physical values or a group stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Logical {
    #[default]
    None,
    Text,
    Json,
    Uuid,
    Half,
    Null,
    Date,
    Interval,
    List,
    Map,
    Variant,
    Decimal {
        precision: i32,
        scale: i32,
    },
    Integer {
        bits: i64,
        is_signed: bool,
    },
    Time {
        digits: u32,
    },
    Timestamp {
        digits: u32,
        is_utc: bool,
    },
}

/// A node of the schema. The nodes come in depth-first order.
#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    /// Absent for a group.
    pub physical: Option<Physical>,
    pub width: usize,
    pub repetition: Repetition,
    pub children: usize,
    pub logical: Logical,
}

#[derive(Debug, Default)]
pub struct Statistics {
    pub null_count: Option<u64>,
    /// The least and the greatest value, plainly encoded.
    pub bounds: [Option<Vec<u8>>; 2],
    /// Whether the bounds are of the older kind, which compared everything as signed.
    pub is_signed_order: bool,
}

#[derive(Debug)]
pub struct Chunk {
    /// Absent if it is one that cannot be read.
    pub codec: Option<Codec>,
    pub range: Range<u64>,
    /// Values, NULLs and empty lists.
    pub entries: u64,
    pub unpacked_bytes: u64,
    pub statistics: Statistics,
}

#[derive(Debug, Default)]
pub struct RowGroup {
    pub rows: u64,
    pub chunks: Vec<Chunk>,
}

#[derive(Debug, Default)]
pub struct Footer {
    pub elements: Vec<Element>,
    pub groups: Vec<RowGroup>,
    /// By element.
    pub type_hints: BTreeMap<usize, String>,
    /// For each leaf, whether its statistics follow the order of its type.
    pub is_type_ordered: Vec<bool>,
    pub is_from_spark: bool,
}

impl Footer {
    /// Memory for each byte of a footer, at most.
    pub const GROWTH: u64 = 16;

    pub fn read(mut bytes: &[u8]) -> Result<Self> {
        let mut footer = Self::default();
        Reader::new(&mut bytes)?.fields(&mut |id, reader| match id {
            2 => reader.items(&mut |reader| {
                check_shape(footer.elements.len(), 0)?;
                read_element(reader).map(|element| footer.elements.push(element))
            }),
            4 => reader.items(&mut |reader| read_group(reader).map(|group| footer.groups.push(group))),
            5 => reader.items(&mut |reader| footer.read_property(reader)),
            7 => reader.items(&mut |reader| reader.variant().map(|order| footer.is_type_ordered.push(order == 1))),
            8 => bail!(Unsupported, "encrypted Parquet files are not supported"),
            _ => Ok(()),
        })?;
        Ok(footer)
    }

    fn read_property(&mut self, reader: &mut Reader) -> Result<()> {
        let mut key = Vec::new();
        reader.fields(&mut |id, reader| {
            match id {
                1 => key = reader.bytes()?,
                2 if key == TYPE_HINT_KEY.as_bytes() => {
                    let hints = String::from_utf8(reader.bytes()?).unwrap_or_default();
                    for (element, hint) in hints.split(',').filter_map(|hint| hint.split_once('=')) {
                        self.type_hints.insert(element.parse().map_err(|_| malformed())?, hint.into());
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        self.is_from_spark |= key.starts_with(b"org.apache.spark.");
        Ok(())
    }
}

fn read_element(reader: &mut Reader) -> Result<Element> {
    use {Physical::*, Repetition::*};
    let (mut element, mut name) = (Element::default(), None);
    let (mut converted, mut precision, mut scale) = (-1, 0, 0);
    reader.fields(&mut |id, reader| {
        match id {
            1 => {
                let types = [Boolean, Int32, Int64, Int96, Float, Double, Bytes, FixedBytes];
                element.physical = Some(*types.get(reader.size()?).ok_or_else(malformed)?);
            }
            2 => element.width = reader.integer()?.clamp(0, i32::MAX.into()) as usize,
            3 => element.repetition = *[Required, Optional, Repeated].get(reader.size()?).ok_or_else(malformed)?,
            4 => name = String::from_utf8(reader.bytes()?).ok(),
            5 => element.children = reader.size()?,
            6 => converted = reader.integer()?,
            7 => scale = reader.integer()? as i32,
            8 => precision = reader.integer()? as i32,
            10 => element.logical = read_logical(reader)?,
            _ => {}
        }
        Ok(())
    })?;
    if matches!(element.logical, Logical::None) {
        element.logical = from_converted_type(converted, precision, scale);
    }
    Ok(Element { name: name.ok_or_else(malformed)?, ..element })
}

/// The older annotations. Writers give both kinds where both exist.
fn from_converted_type(converted: i64, precision: i32, scale: i32) -> Logical {
    match converted {
        0 | 4 => Logical::Text,
        1 | 2 => Logical::Map,
        3 => Logical::List,
        5 => Logical::Decimal { precision, scale },
        6 => Logical::Date,
        7 | 8 => Logical::Time { digits: 3 * (converted as u32 - 6) },
        9 | 10 => Logical::Timestamp { digits: 3 * (converted as u32 - 8), is_utc: false },
        11..=18 => Logical::Integer { bits: 8 << ((converted - 11) % 4), is_signed: converted >= 15 },
        19 => Logical::Json,
        21 => Logical::Interval,
        _ => Logical::None,
    }
}

/// An annotation that is not known here leaves the values as their physical type has them.
fn read_logical(reader: &mut Reader) -> Result<Logical> {
    let mut logical = Logical::None;
    reader.fields(&mut |variant, reader| {
        let (mut first, mut second) = (0, 0);
        reader.fields(&mut |id, reader| {
            match (variant, id) {
                (5 | 7 | 8 | 10, 1) => first = reader.integer()?,
                (5 | 10, 2) => second = reader.integer()?,
                (7 | 8, 2) => second = reader.variant()?.into(),
                _ => {}
            }
            Ok(())
        })?;
        logical = match variant {
            1 | 4 => Logical::Text,
            2 => Logical::Map,
            3 => Logical::List,
            5 => Logical::Decimal { precision: second as i32, scale: first as i32 },
            6 => Logical::Date,
            7 | 8 if !(1..=3).contains(&second) => return Err(malformed()),
            7 => Logical::Time { digits: 3 * second as u32 },
            8 => Logical::Timestamp { digits: 3 * second as u32, is_utc: first != 0 },
            10 => Logical::Integer { bits: first, is_signed: second != 0 },
            11 => Logical::Null,
            12 => Logical::Json,
            14 => Logical::Uuid,
            15 => Logical::Half,
            16 => Logical::Variant,
            _ => Logical::None,
        };
        Ok(())
    })?;
    Ok(logical)
}

fn read_group(reader: &mut Reader) -> Result<RowGroup> {
    let (mut chunks, mut rows) = (Vec::new(), None);
    reader.fields(&mut |id, reader| match id {
        1 => reader.items(&mut |reader| {
            reader.fields(&mut |id, reader| match id {
                1 if !reader.bytes()?.is_empty() => {
                    bail!(Unsupported, "this is a summary of other Parquet files, which hold the rows. Read those")
                }
                3 => read_chunk(reader).map(|chunk| chunks.push(chunk)),
                _ => Ok(()),
            })
        }),
        3 => reader.unsigned().map(|count| rows = Some(count)),
        _ => Ok(()),
    })?;
    Ok(RowGroup { rows: rows.ok_or_else(malformed)?, chunks })
}

fn read_chunk(reader: &mut Reader) -> Result<Chunk> {
    let (mut numbers, mut statistics) = ([None; 12], Statistics::default());
    reader.fields(&mut |id, reader| match id {
        4..=7 | 9 | 11 => reader.integer().map(|number| numbers[id as usize] = u64::try_from(number).ok()),
        12 => read_statistics(reader, &mut statistics),
        _ => Ok(()),
    })?;
    let [.., Some(codec), Some(entries), Some(unpacked_bytes), Some(len), _, Some(first_data), _, dictionary] = numbers
    else {
        return Err(malformed());
    };
    // Some writers give zero for a page that is not there.
    let start = dictionary.filter(|&start| start > 0 && (start < first_data || first_data == 0)).unwrap_or(first_data);
    let codec = CODECS.get(codec.min(255) as usize).copied().flatten();
    Ok(Chunk { codec, range: start..start + len, entries, unpacked_bytes, statistics })
}

fn read_statistics(reader: &mut Reader, statistics: &mut Statistics) -> Result<()> {
    reader.fields(&mut |id, reader| {
        match id {
            1 | 2 | 5 | 6 => {
                if statistics.is_signed_order != (id < 5) {
                    (statistics.bounds, statistics.is_signed_order) = ([None, None], id < 5);
                }
                statistics.bounds[id as usize % 2] = Some(reader.bytes()?);
            }
            3 => statistics.null_count = u64::try_from(reader.integer()?).ok(),
            _ => {}
        }
        Ok(())
    })
}
