//! Decodes the pages of a column chunk.

use basalt_types::vector::{Code, Picks, bounds};
use basalt_types::{
    Budget, Buffer, Data, DataType, Ints, Reservation, Result, Selection, StringsBuilder, Texts, Vector, bail,
};

use super::encoding::{self, bit_width, read_runs, take, take_deltas, take_prefixed};
use super::metadata::Physical;
use super::schema::Leaf;
use super::thrift::Reader;
use crate::typed::{Codec, and_valid, as_dictionary, damaged, look_up, missing, read_bits, settle, size, span};
use crate::{Bytes, PURPOSE};

pub const DATA_PAGE: i64 = 0;
pub const DICTIONARY_PAGE: i64 = 2;
const DATA_PAGE_V2: i64 = 3;

/// A leaf's entries: its values, its NULLs, and the NULLs and empty lists above it.
#[derive(Clone)]
pub struct Entries {
    /// A row for each entry, NULL where that has no value.
    pub values: Vector,
    /// The levels. Either kind is empty if its greatest is zero.
    pub defined: Buffer<u8>,
    pub repeated: Buffer<u8>,
}

#[derive(Default)]
struct Header {
    kind: i64,
    unpacked_len: usize,
    len: usize,
    checksum: Option<u32>,
    entries: usize,
    encoding: i64,
    /// These are each for the repetition levels, then the definition levels.
    level_encodings: [i64; 2],
    level_lens: [usize; 2],
    is_stored_unpacked: bool,
}

impl Header {
    fn take(bytes: &mut &[u8]) -> Result<Self> {
        let mut header = Self { kind: -1, ..Self::default() };
        Reader::new(bytes)?.fields(&mut |outer, reader| {
            match outer {
                1 => header.kind = reader.integer()?,
                2 => header.unpacked_len = reader.size()?,
                3 => header.len = reader.size()?,
                4 => header.checksum = Some(reader.integer()? as u32),
                5 | 7 | 8 => reader.fields(&mut |id, reader| {
                    match (outer, id) {
                        (_, 1) => header.entries = reader.size()?,
                        (5 | 7, 2) | (8, 4) => header.encoding = reader.integer()?,
                        (5, 3 | 4) => header.level_encodings[4 - id as usize] = reader.integer()?,
                        (8, 5 | 6) => header.level_lens[6 - id as usize] = reader.size()?,
                        (8, 7) => header.is_stored_unpacked = reader.integer()? == 0,
                        _ => {}
                    }
                    Ok(())
                })?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(header)
    }
}

pub struct Pages {
    pub leaf: Leaf,
    rest: Bytes,
    codec: Codec,
    /// The entries that the footer promises, and that no page has given yet.
    entries_left: u64,
    dictionary: Option<(Vector, Reservation)>,
    budget: Budget,
}

impl Pages {
    pub fn new(leaf: Leaf, chunk: Bytes, codec: Codec, entries: u64, budget: &Budget) -> Self {
        Self { leaf, rest: chunk, codec, entries_left: entries, dictionary: None, budget: budget.clone() }
    }

    /// The next page that has entries.
    pub async fn next(&mut self) -> Result<Option<(Entries, Reservation)>> {
        while self.entries_left > 0 {
            let mut rest = &self.rest[..];
            let header = Header::take(&mut rest)?;
            let (start, body) = (self.rest.len() - rest.len(), span(rest, 0, header.len)?);
            if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(body)) {
                return Err(damaged("a page does not match its checksum"));
            }
            let body = self.rest.slice(start..start + header.len);
            self.rest = self.rest.slice(start + header.len..self.rest.len());
            match header.kind {
                DICTIONARY_PAGE => self.read_dictionary(&header, body).await?,
                DATA_PAGE | DATA_PAGE_V2 if header.entries > 0 => {
                    let left = self.entries_left.checked_sub(header.entries as u64);
                    self.entries_left = left.ok_or_else(|| damaged("a page has too many values"))?;
                    return self.read_data(&header, body).map(Some);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn reserve(&self, header: &Header) -> Result<Reservation> {
        let for_values = header.entries as u64 * self.leaf.scalar.bytes_per_value();
        self.budget.reserve_buffer(PURPOSE, for_values + header.unpacked_len.max(header.len) as u64)
    }

    async fn read_dictionary(&mut self, header: &Header, body: Bytes) -> Result<()> {
        let mut memory = self.reserve(header)?;
        let bytes = self.codec.decompress(body, header.unpacked_len, &self.budget)?;
        let entries = self.read_values(encoding::PLAIN, &bytes, header.entries, &mut memory)?;
        settle(&mut memory, entries.bytes());
        self.dictionary = Some((as_dictionary(entries, &self.budget).await?, memory));
        Ok(())
    }

    fn read_data(&self, header: &Header, body: Bytes) -> Result<(Entries, Reservation)> {
        let (mut memory, depth) = (self.reserve(header)?, self.leaf.depth);
        let highest_levels = [depth.repeated, depth.defined];
        let mut levels: [&[u8]; 2] = [&[]; 2];
        let unpacked;
        let mut bytes = &body[..];
        if header.kind == DATA_PAGE_V2 {
            levels = [take(&mut bytes, header.level_lens[0])?, take(&mut bytes, header.level_lens[1])?];
            let (start, codec) =
                (body.len() - bytes.len(), if header.is_stored_unpacked { Codec::None } else { self.codec });
            let len = header.unpacked_len.saturating_sub(start);
            unpacked = codec.decompress(body.slice(start..body.len()), len, &self.budget)?;
            bytes = &unpacked;
        } else {
            unpacked = self.codec.decompress(body.clone(), header.unpacked_len, &self.budget)?;
            bytes = &unpacked;
            for kind in (0..2).filter(|&kind| highest_levels[kind] > 0) {
                if header.level_encodings[kind] != encoding::RLE {
                    bail!(
                        Unsupported,
                        "levels in Parquet's BIT_PACKED encoding are not supported. Write the file again"
                    );
                }
                levels[kind] = take_prefixed(&mut bytes)?;
            }
        }
        let (repeated, _) = read_levels(levels[0], depth.repeated, header.entries)?;
        let (defined, lowest) = read_levels(levels[1], depth.defined, header.entries)?;
        let values = if lowest == depth.defined {
            self.read_values(header.encoding, bytes, header.entries, &mut memory)?
        } else {
            let validity = Buffer::from_iter(defined.iter().map(|&level| u8::from(level == depth.defined)));
            match basalt_compute::kernels::mask::count(&validity) {
                0 => Vector::nulls(&self.leaf.scalar.data_type, header.entries),
                count => spread(&self.read_values(header.encoding, bytes, count, &mut memory)?, validity),
            }
        };
        settle(&mut memory, values.bytes() + defined.bytes() + repeated.bytes());
        Ok((Entries { values, defined, repeated }, memory))
    }

    fn read_values(&self, encoding: i64, mut bytes: &[u8], count: usize, memory: &mut Reservation) -> Result<Vector> {
        use Physical::*;
        let scalar = &self.leaf.scalar;
        let fixed = |bytes| span(bytes, 0, count.saturating_mul(scalar.width));
        match (encoding, self.leaf.physical) {
            _ if scalar.data_type == DataType::Null => Ok(Vector::nulls(&DataType::Null, count)),
            (encoding::PLAIN_DICTIONARY | encoding::RLE_DICTIONARY, _) => self.look_up(bytes, count),
            (encoding::PLAIN, Boolean) => read_bits(bytes, 0, count).map(Vector::from_mask),
            (encoding::RLE, Boolean) => Ok(Vector::from_mask(read_levels(take_prefixed(&mut bytes)?, 1, count)?.0)),
            (encoding::PLAIN, Bytes) => scalar.read_strings(read_plain_strings(bytes, count)?.finish(), None),
            (encoding::PLAIN, _) => scalar.read_fixed(fixed(bytes)?),
            (encoding::BYTE_STREAM_SPLIT, Int32 | Int64 | Float | Double | FixedBytes) => {
                if fixed(bytes)?.len() != bytes.len() {
                    return Err(damaged("a page has too many values"));
                }
                let mut joined = vec![0; bytes.len()];
                for (position, stream) in bytes.chunks_exact(count).enumerate() {
                    joined.chunks_exact_mut(scalar.width).zip(stream).for_each(|(value, &byte)| value[position] = byte);
                }
                scalar.read_fixed(&joined)
            }
            (encoding::DELTA_BINARY_PACKED, Int32) => {
                let values = take_deltas(&mut bytes, count)?;
                scalar
                    .read_fixed(Vec::from_iter(values.iter().map(|&value| (value as i32).to_le_bytes())).as_flattened())
            }
            (encoding::DELTA_BINARY_PACKED, Int64) => {
                let values = take_deltas(&mut bytes, count)?;
                scalar.read_fixed(Vec::from_iter(values.into_iter().map(i64::to_le_bytes)).as_flattened())
            }
            (encoding::DELTA_LENGTH_BYTE_ARRAY | encoding::DELTA_BYTE_ARRAY, Bytes | FixedBytes) => {
                let has_prefixes = encoding == encoding::DELTA_BYTE_ARRAY;
                let strings = self.read_delta_strings(bytes, count, has_prefixes, memory)?.finish();
                match self.leaf.physical {
                    Bytes => scalar.read_strings(strings, None),
                    _ if (0..count).any(|row| strings.get(row).len() != scalar.width) => {
                        Err(damaged("a value has a wrong length"))
                    }
                    _ => scalar.read_fixed(fixed(strings.padded_bytes())?),
                }
            }
            _ => bail!(Unsupported, "Parquet's encoding number {encoding} is not supported for {}", scalar.data_type),
        }
    }

    fn look_up(&self, mut bytes: &[u8], count: usize) -> Result<Vector> {
        let (dictionary, _) = self.dictionary.as_ref().ok_or_else(|| damaged("a dictionary is missing"))?;
        let width = take(&mut bytes, 1)?[0].into();
        // Text keeps its indices as codes, so they are narrow. Numbers are gathered, which takes 32 bits.
        let indices = match (dictionary.data(), width) {
            (Data::Texts(_), ..=8) => as_indices(read_runs::<u8>(bytes, width, count)?),
            (Data::Texts(_), ..=16) => as_indices(read_runs::<u16>(bytes, width, count)?),
            _ => as_indices(read_runs::<u32>(bytes, width, count)?),
        };
        look_up(dictionary, &indices)
    }

    /// Lengths, then the strings end to end. With prefixes, each string starts as the one before it does.
    fn read_delta_strings(
        &self,
        mut bytes: &[u8],
        count: usize,
        has_prefixes: bool,
        memory: &mut Reservation,
    ) -> Result<StringsBuilder> {
        let prefixes = if has_prefixes { take_deltas(&mut bytes, count)? } else { Vec::new() };
        let lens = take_deltas(&mut bytes, count)?;
        let total = prefixes.iter().map(|&len| u64::from(len as u32)).sum::<u64>() + bytes.len() as u64;
        memory.absorb(self.budget.reserve_buffer(PURPOSE, total)?);
        let (mut strings, mut previous) = (StringsBuilder::with_capacity(count, total as usize), 0..0);
        for (row, &len) in lens.iter().enumerate() {
            let prefix = size(prefixes.get(row).map_or(0, |&len| (len as i32).into()))?;
            let suffix = take(&mut bytes, len as u32 as usize)?;
            if prefix > previous.len() {
                return Err(damaged("a value has a wrong length"));
            }
            previous = strings.push_with(|out| {
                let start = out.len();
                out.extend_from_within(previous.start..previous.start + prefix);
                out.extend_from_slice(suffix);
                start..out.len()
            });
        }
        Ok(strings)
    }
}

fn as_indices<C: Code>(codes: Vec<C>) -> Ints {
    let highest = bounds(&codes).1;
    Ints::from_codes(codes, 0, highest)
}

/// Also gives the lowest level.
fn read_levels(bytes: &[u8], highest: u8, count: usize) -> Result<(Buffer<u8>, u8)> {
    if highest == 0 {
        return Ok((Buffer::zeros(0), 0));
    }
    let levels = read_runs::<u8>(bytes, bit_width(highest.into()), count)?;
    match bounds(&levels) {
        (low, high) if high <= highest.into() => Ok((levels.into(), low as u8)),
        _ => Err(damaged("a level is too high")),
    }
}

fn read_plain_strings(bytes: &[u8], count: usize) -> Result<StringsBuilder> {
    let text_bytes = bytes.len().checked_sub(count.saturating_mul(4)).ok_or_else(missing)?;
    let (mut strings, mut at) = (StringsBuilder::with_capacity(count, text_bytes), 0);
    for _ in 0..count {
        let (len, rest) = bytes[at..].split_first_chunk().ok_or_else(missing)?;
        let len = u32::from_le_bytes(*len) as usize;
        if len > rest.len() {
            return Err(missing());
        }
        strings.push_span(bytes, at + 4..at + 4 + len);
        at += 4 + len;
    }
    Ok(strings)
}

/// Puts at least one value in the rows that `validity` marks.
fn spread(values: &Vector, validity: Buffer<u8>) -> Vector {
    let mut seen = 0_u32;
    let counts = validity.iter().map(|&valid| {
        seen += u32::from(valid);
        seen
    });
    let spread = match values.data() {
        // A NULL must not repeat a long string, which later steps would copy.
        Data::Texts(texts) if matches!(texts.picks(), Picks::Run(_)) => {
            let (offsets, bytes) = (&texts.strings().offsets()[texts.code(0)..], texts.strings().padded_bytes());
            let ends = Vec::from_iter([0].into_iter().chain(counts).map(|count| offsets[count as usize]));
            let mut strings = StringsBuilder::with_capacity(validity.len(), bytes.len());
            strings.append_run(bytes, &ends);
            Texts::plain(strings.finish()).into()
        }
        _ => values.gather(&Selection::new(Vec::from_iter(counts.map(|count| count.saturating_sub(1))))),
    };
    and_valid(spread, Some(validity))
}
