//! Writes streams and files, with the plain and uncompressed layouts that every reader knows.
//!
//! `pkg/src/arrow.ts` gives the same types to results that have already left the engine.

use basalt_compute::cast::cast;
use basalt_types::nested::{unpack_field, unpack_list};
use basalt_types::task::{Work, pause, work};
use basalt_types::{Budget, Data, DataType, Field, Reservation, Result, TaskContext, Vector, error};

use super::flat::Item::{self, Absent, Integer, Structs, Table, Tables, Text};
use super::{CONTINUATION, EXTENSION_KEY, JSON_EXTENSION, MAGIC, RECORD_BATCH, SCHEMA, kind};
use crate::BatchWriter;
use crate::typed::{
    Gathered, GroupWriter, TYPE_HINT_KEY, WRITING, field_name, in_column, reserve, type_hint, with_unique_names,
    write_bits, write_numbers,
};

const VERSION_5: Item = Integer(4);
const BATCH_BYTES: u64 = 32 << 20;

pub fn arrow_writer(fields: &[Field], as_file: bool, context: &TaskContext) -> Result<Box<dyn BatchWriter>> {
    let fields = with_unique_names(fields);
    let schema =
        Table(vec![Absent, Tables(fields.iter().map(|field| describe(&field.name, &field.data_type)).collect())]);
    let gathered = Gathered::new(fields.len(), context.tuning.pack_rows, BATCH_BYTES, &context.budget);
    Ok(gathered.written_by(Box::new(Writer {
        fields,
        schema,
        as_file,
        budget: context.budget.clone(),
        written: 0,
        blocks: Vec::new(),
    })))
}

/// The kind of type, its parameters, and the bytes of each number.
fn layout(data_type: &DataType) -> (i64, Vec<Item>, usize) {
    use DataType::*;
    const MICROSECOND: Item = Item::Integer(2);
    let numbers = |parameters: &[i64]| parameters.iter().map(|&parameter| Item::Integer(parameter)).collect();
    let integer = |width: usize, is_signed| (kind::INT, numbers(&[8 * width as i64, is_signed]), width);
    match data_type {
        Null => (kind::NULL, vec![], 0),
        Boolean => (kind::BOOL, vec![], 0),
        TinyInt => integer(1, 1),
        SmallInt => integer(2, 1),
        Integer => integer(4, 1),
        BigInt => integer(8, 1),
        UTinyInt => integer(1, 0),
        USmallInt => integer(2, 0),
        UInteger => integer(4, 0),
        UBigInt => integer(8, 0),
        HugeInt => (kind::DECIMAL, numbers(&[38, 0]), 16),
        Decimal { precision, scale } => (kind::DECIMAL, numbers(&[(*precision).into(), (*scale).into()]), 16),
        Float => (kind::FLOAT, numbers(&[1]), 4),
        Double => (kind::FLOAT, numbers(&[2]), 8),
        Varchar | Json | Uuid => (kind::UTF8, vec![], 0),
        Blob => (kind::BINARY, vec![], 0),
        Date => (kind::DATE, numbers(&[0]), 4),
        Time => (kind::TIME, vec![MICROSECOND, Item::Integer(64)], 8),
        Timestamp => (kind::TIMESTAMP, vec![MICROSECOND], 8),
        TimestampTz => (kind::TIMESTAMP, vec![MICROSECOND, Text("UTC".into())], 8),
        TimestampNs => (kind::TIMESTAMP, numbers(&[3]), 8),
        Interval => (kind::INTERVAL, numbers(&[2]), 16),
        List(_) => (kind::LIST, vec![], 0),
        Struct(_) => (kind::STRUCT, vec![], 0),
    }
}

fn describe(name: &str, data_type: &DataType) -> Item {
    let (kind, parameters, _) = layout(data_type);
    let fields =
        data_type.fields().iter().enumerate().map(|(at, field)| describe(&field_name(at, field), &field.data_type));
    let children = data_type.item().map(|item| describe("item", item)).into_iter().chain(fields).collect();
    let entry = match data_type {
        DataType::Json => Some((EXTENSION_KEY, JSON_EXTENSION)),
        _ => type_hint(data_type, kind == kind::UTF8).map(|hint| (TYPE_HINT_KEY, hint)),
    };
    let metadata = entry.map_or(Absent, |(key, value)| Tables(vec![Table(vec![Text(key.into()), Text(value.into())])]));
    Table(vec![Text(name.into()), Integer(1), Integer(kind), Table(parameters), Absent, Tables(children), metadata])
}

struct Writer {
    fields: Vec<Field>,
    schema: Item,
    as_file: bool,
    budget: Budget,
    /// Bytes so far.
    written: u64,
    /// For each record batch, where it starts and the lengths of its header and body.
    blocks: Vec<i64>,
}

impl Writer {
    /// Gives the length of the header.
    fn write_message(&mut self, kind: i64, header: Item, body: &[u8], out: &mut Vec<u8>) -> usize {
        let mut header = Table(vec![VERSION_5, Integer(kind), header, Integer(body.len() as i64)]).to_buffer();
        header.resize(header.len().next_multiple_of(8), 0);
        for bytes in [&CONTINUATION[..], &(header.len() as u32).to_le_bytes(), &header, body] {
            out.extend_from_slice(bytes);
            self.written += bytes.len() as u64;
        }
        8 + header.len()
    }
}

impl GroupWriter for Writer {
    fn begin(&mut self, out: &mut Vec<u8>) {
        if self.as_file {
            out.extend_from_slice(&[MAGIC, &[0, 0]].concat());
            self.written = 8;
        }
        self.write_message(SCHEMA, self.schema.clone(), &[], out);
    }

    fn write_group<'a>(&'a mut self, gathered: &'a Gathered, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(async move {
            let (bytes, nodes, buffers) = Default::default();
            let mut body = Body { bytes, nodes, buffers, memory: self.budget.reservation(WRITING) };
            for (index, Field { name, data_type }) in self.fields.iter().enumerate() {
                let (values, _memory) = gathered.column(index, &self.budget)?;
                body.write(&values, data_type, &self.budget).map_err(|error| in_column(name, error))?;
                pause().await;
            }
            let header = Table(vec![Integer(gathered.rows as i64), Structs(body.nodes, 2), Structs(body.buffers, 2)]);
            let (start, header_len) = (self.written, self.write_message(RECORD_BATCH, header, &body.bytes, out));
            self.blocks.extend([start as i64, header_len as i64, body.bytes.len() as i64]);
            Ok(())
        })
    }

    fn end(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice([CONTINUATION, [0; 4]].as_flattened());
        if self.as_file {
            let blocks = Structs(std::mem::take(&mut self.blocks), 3);
            let footer = Table(vec![VERSION_5, self.schema.clone(), Structs(Vec::new(), 3), blocks]).to_buffer();
            out.extend_from_slice(&[&footer[..], &(footer.len() as u32).to_le_bytes(), MAGIC].concat());
        }
    }
}

/// The arrays of a record batch. The slots of NULLs are left empty, since they may hold values that a query has hidden.
struct Body {
    bytes: Vec<u8>,
    /// The length and the number of NULLs of each array.
    nodes: Vec<i64>,
    /// The offset and length of each buffer.
    buffers: Vec<i64>,
    memory: Reservation,
}

impl Body {
    /// Makes a buffer of the bytes since the last one.
    fn end_buffer(&mut self) {
        let start = self.buffers.last_chunk().map_or(0, |[start, len]| ((start + len) as usize).next_multiple_of(8));
        self.buffers.extend([start as i64, (self.bytes.len() - start) as i64]);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }

    fn write(&mut self, values: &Vector, data_type: &DataType, budget: &Budget) -> Result<()> {
        if *data_type == DataType::Uuid {
            return self.write(&cast(values, data_type, &DataType::Varchar, false)?, &DataType::Varchar, budget);
        }
        let (rows, (kind, _, width)) = (values.len(), layout(data_type));
        self.nodes
            .extend([rows, if kind == kind::NULL { rows } else { values.null_count() }].map(|count| count as i64));
        if kind == kind::NULL {
            return Ok(());
        }
        let text_bytes = if data_type.is_stored_as_bytes() { values.texts().text_bytes() } else { 0 };
        // The body is copied to the output, and both grow by doubling.
        reserve(&mut self.memory, 4 * (text_bytes + (width as u64 + 5) * rows as u64))?;
        write_bits(&mut self.bytes, values.validity().map_or(&[], |validity| validity));
        self.end_buffer();
        match (data_type, values.data()) {
            (DataType::Struct(fields), _) => {
                return fields.iter().enumerate().try_for_each(|(position, Field { data_type, .. })| {
                    self.write(&unpack_field(values, position, data_type, budget)?, data_type, budget)
                });
            }
            (DataType::List(item_type), _) => {
                let lists = unpack_list(values, item_type, budget)?;
                self.bytes.extend(lists.offsets.iter().flat_map(|offset| offset.to_le_bytes()));
                self.end_buffer();
                return self.write(&lists.items, item_type, budget);
            }
            (DataType::Boolean, _) => write_bits(&mut self.bytes, &basalt_compute::kernels::mask::is_true(values)),
            (_, Data::Texts(texts)) => {
                let offsets = self.bytes.len();
                self.bytes.resize(offsets + 4 * (rows + 1), 0);
                self.end_buffer();
                let start = self.bytes.len();
                for (row, string) in texts.iter().enumerate() {
                    self.bytes.extend_from_slice(if values.is_valid(row) { string } else { &[] });
                    let end = (self.bytes.len() - start) as u32;
                    self.bytes[offsets + 4 * (row + 1)..][..4].copy_from_slice(&end.to_le_bytes());
                }
            }
            (_, Data::Intervals(intervals)) => {
                for (row, &interval) in intervals.iter().enumerate() {
                    let interval = if values.is_valid(row) { interval } else { Default::default() };
                    let nanos = interval.micros.checked_mul(1000).ok_or_else(|| {
                        error!(
                            Conversion,
                            "Arrow cannot hold an INTERVAL with over 292 years of hours. Cast it to VARCHAR"
                        )
                    })?;
                    self.bytes.extend_from_slice([interval.months, interval.days].map(i32::to_le_bytes).as_flattened());
                    self.bytes.extend_from_slice(&nanos.to_le_bytes());
                }
            }
            _ => {
                let start = self.bytes.len();
                write_numbers(&mut self.bytes, values, width);
                let nulls = memchr::memchr_iter(0, values.validity().map_or(&[], |validity| validity));
                nulls.for_each(|row| self.bytes[start + row * width..][..width].fill(0));
            }
        }
        self.end_buffer();
        Ok(())
    }
}
