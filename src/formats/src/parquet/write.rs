//! Writes a row group at a time, and then the footer. Every column and field may be NULL.

use basalt_types::task::{Work, pause, work};
use basalt_types::{DataType, Field, Reservation, Result, TaskContext, bail, ranges};

use super::MAGIC;
use super::chunk::LeafWriter;
use super::metadata::{CODECS, Physical, Repetition};
use super::nesting::{Levels, shred};
use super::schema::Depth;
use super::thrift::Item::{self, Bool, I8, I32, I64, List};
use crate::BatchWriter;
use crate::typed::{
    Codec, Gathered, GroupWriter, TYPE_HINT_KEY, WRITING, batch_rows, field_name, in_column, type_hint,
    with_unique_names,
};

/// Whole packs, so that loading the file makes no short ones.
const PACKS_PER_GROUP: usize = 2;
const GROUP_BYTES: u64 = 128 << 20;

/// The defaults are snappy, and row groups of 131,072 rows.
pub fn parquet_writer(
    fields: &[Field],
    compression: Option<&str>,
    row_group_rows: Option<u64>,
    context: &TaskContext,
) -> Result<Box<dyn BatchWriter>> {
    let codec = match compression.unwrap_or("snappy").to_ascii_lowercase().as_str() {
        "none" | "uncompressed" => Codec::None,
        "snappy" => Codec::Snappy,
        "gzip" => Codec::Gzip,
        "zstd" => Codec::Zstd,
        "lz4" | "lz4_raw" => Codec::Lz4Block,
        other => {
            bail!(Unsupported, "writing Parquet with \"{other}\" is not supported. Use snappy, zstd, gzip, lz4 or none")
        }
    };
    let rows = match row_group_rows {
        Some(0) => bail!(InvalidArgument, "a row group needs at least one row"),
        Some(rows) => rows.min(i32::MAX as u64) as usize,
        None => PACKS_PER_GROUP * context.tuning.pack_rows,
    };
    let (fields, mut leaves) = (with_unique_names(fields), Vec::new());
    for Field { name, data_type } in &fields {
        find_leaves(vec![name.clone()], data_type, codec, &mut leaves);
    }
    let gathered = Gathered::new(fields.len(), rows, GROUP_BYTES, &context.budget);
    let (context, memory) = (context.clone(), context.budget.reservation(WRITING));
    Ok(gathered.written_by(Box::new(Writer {
        fields,
        leaves,
        context,
        groups: Vec::new(),
        rows: 0,
        written: 0,
        memory,
    })))
}

fn find_leaves(path: Vec<String>, data_type: &DataType, codec: Codec, leaves: &mut Vec<LeafWriter>) {
    let below = |names: &[String]| [&path, names].concat();
    match data_type {
        DataType::List(item) => find_leaves(below(&["list".into(), "element".into()]), item, codec, leaves),
        DataType::Struct(fields) => {
            for (position, field) in fields.iter().enumerate() {
                find_leaves(below(&[field_name(position, field)]), &field.data_type, codec, leaves);
            }
        }
        _ => leaves.push(LeafWriter { path, data_type: data_type.clone(), codec, is_spelled: None }),
    }
}

struct Writer {
    fields: Vec<Field>,
    leaves: Vec<LeafWriter>,
    context: TaskContext,
    /// What the footer says of each row group.
    groups: Vec<Item>,
    rows: u64,
    /// Bytes so far.
    written: u64,
    /// Pays for `groups`.
    memory: Reservation,
}

impl Writer {
    fn footer(&mut self) -> Item {
        let root = Item::of([(4, Item::text("schema")), (5, I32(self.fields.len() as i32))]);
        let mut schema = Elements { elements: vec![root], hints: Vec::new(), leaves: self.leaves.iter() };
        self.fields.iter().for_each(|field| schema.add(&field.name, &field.data_type));
        let hints = Item::of([(1, Item::text(TYPE_HINT_KEY)), (2, Item::text(&schema.hints.join(",")))]);
        Item::of([
            (1, I32(1)),
            (2, List(schema.elements)),
            (3, I64(self.rows as i64)),
            (4, List(std::mem::take(&mut self.groups))),
            (5, List(Vec::from_iter((!schema.hints.is_empty()).then_some(hints)))),
            (6, Item::text(concat!("basalt version ", env!("CARGO_PKG_VERSION")))),
            (7, List(vec![Item::variant(1); self.leaves.len()])),
        ])
    }
}

impl GroupWriter for Writer {
    fn begin(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(MAGIC);
        self.written = MAGIC.len() as u64;
    }

    fn write_group<'a>(&'a mut self, gathered: &'a Gathered, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(async move {
            let (rows, budget) = (gathered.rows, &self.context.budget);
            let (mut chunks, mut unpacked_bytes, mut output) = (Vec::new(), 0, budget.reservation(WRITING));
            for (index, Field { name, data_type }) in self.fields.iter().enumerate() {
                let ((values, mut memory), mut pages) = (gathered.column(index, budget)?, Vec::new());
                for page in ranges(
                    0..rows,
                    batch_rows(rows as u64, memory.bytes(), &mut std::iter::empty(), &self.context.tuning),
                ) {
                    let (levels, mut leaves) = (Levels::of_rows(page.len()), Vec::new());
                    shred(&values.slice(page), data_type, &levels, Depth::default(), &mut leaves, budget)?;
                    memory.grow(leaves.iter().map(|leaf| leaf.bytes()).sum())?;
                    pages.push(leaves);
                    pause().await;
                }
                for leaf in 0..pages[0].len() {
                    let pages = Vec::from_iter(pages.iter().map(|leaves| &leaves[leaf]));
                    let chunk = self.leaves[chunks.len()]
                        .write(&pages, budget)
                        .await
                        .map_err(|error| in_column(name, error))?;
                    output.grow(2 * chunk.bytes.len() as u64)?;
                    out.extend_from_slice(&chunk.bytes);
                    let codec = CODECS.iter().position(|&codec| codec == Some(self.leaves[chunks.len()].codec));
                    chunks.push(chunk.describe(&self.leaves[chunks.len()], codec.unwrap_or(0), self.written));
                    self.written += chunk.bytes.len() as u64;
                    unpacked_bytes += chunk.unpacked_bytes;
                }
            }
            self.memory.grow(chunks.iter().map(Item::bytes).sum())?;
            self.groups.push(Item::of([(1, List(chunks)), (2, I64(unpacked_bytes as i64)), (3, I64(rows as i64))]));
            self.rows += rows as u64;
            Ok(())
        })
    }

    fn end(&mut self, out: &mut Vec<u8>) {
        let start = out.len();
        self.footer().write(out);
        out.extend_from_slice(&((out.len() - start) as u32).to_le_bytes());
        out.extend_from_slice(MAGIC);
    }
}

/// The schema, depth first.
struct Elements<'a> {
    elements: Vec<Item>,
    /// Such as `3=HUGEINT`, for the element at 3.
    hints: Vec<String>,
    leaves: std::slice::Iter<'a, LeafWriter>,
}

impl Elements<'_> {
    fn add(&mut self, name: &str, data_type: &DataType) {
        let leaf = if data_type.is_nested() { None } else { self.leaves.next() };
        let hint = type_hint(data_type, leaf.is_some_and(|leaf| leaf.is_spelled == Some(true)));
        self.hints.extend(hint.map(|hint| format!("{}={hint}", self.elements.len())));
        let mut fields = Vec::new();
        if let Some((physical, width)) = leaf.map(LeafWriter::physical) {
            fields.push((1, I32(physical as i32)));
            fields.extend((physical == Physical::FixedBytes).then_some((2, I32(width as i32))));
        }
        fields.extend([(3, I32(Repetition::Optional as i32)), (4, Item::text(name))]);
        fields.extend(leaf.is_none().then(|| (5, I32(data_type.children().count() as i32))));
        annotate(leaf.map_or(data_type, LeafWriter::written_type), &mut fields);
        self.elements.push(Item::Struct(fields));
        if let Some(item) = data_type.item() {
            self.elements.push(Item::of([(3, I32(Repetition::Repeated as i32)), (4, Item::text("list")), (5, I32(1))]));
            self.add("element", item);
        }
        for (position, field) in data_type.fields().iter().enumerate() {
            self.add(&field_name(position, field), &field.data_type);
        }
    }
}

/// Adds the older "converted" annotation and the logical one, where each exists.
fn annotate(data_type: &DataType, fields: &mut Vec<(i16, Item)>) {
    use DataType::*;
    let with = |variant, first, second| Some(Item::of([(variant, Item::of([(1, first), (2, second)]))]));
    let integer = |converted, bits, is_signed| (Some(converted), with(10, I8(bits), Bool(is_signed)));
    let ticks = |variant, is_utc, unit| with(variant, Bool(is_utc), Item::variant(unit));
    let (converted, logical) = match data_type {
        Boolean | Integer | BigInt | Float | Double | Blob | Struct(_) => (None, None),
        Null => (None, Some(Item::variant(11))),
        TinyInt => integer(15, 8, true),
        SmallInt => integer(16, 16, true),
        UTinyInt => integer(11, 8, false),
        USmallInt => integer(12, 16, false),
        UInteger => integer(13, 32, false),
        UBigInt => integer(14, 64, false),
        HugeInt => return annotate(&Decimal { precision: 38, scale: 0 }, fields),
        Decimal { precision, scale } => {
            let (precision, scale) = (I32((*precision).into()), I32((*scale).into()));
            fields.extend([(6, I32(5)), (7, scale.clone()), (8, precision.clone())]);
            (None, with(5, scale, precision))
        }
        Varchar => (Some(0), Some(Item::variant(1))),
        Json => (Some(19), Some(Item::variant(12))),
        Uuid => (None, Some(Item::variant(14))),
        Date => (Some(6), Some(Item::variant(6))),
        Time => (Some(8), ticks(7, false, 2)),
        Timestamp | TimestampTz => (Some(10), ticks(8, *data_type == TimestampTz, 2)),
        TimestampNs => (None, ticks(8, false, 3)),
        Interval => (Some(21), None),
        List(_) => (Some(3), Some(Item::variant(3))),
    };
    fields.extend(converted.map(|converted| (6, I32(converted))));
    fields.extend(logical.map(|logical| (10, logical)));
}
