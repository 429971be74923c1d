//! Encodes one leaf of a row group: as a dictionary and its indices if values repeat, and otherwise plainly.

use basalt_compute::cast::cast;
use basalt_compute::hash::Interner;
use basalt_storage::Summary;
use basalt_types::task::pause;
use basalt_types::{Budget, Data, DataType, Interval, Reservation, Result, StringsBuilder, Texts, Value, Vector, bail};

use super::encoding::{PLAIN, RLE, RLE_DICTIONARY, bit_width, write_runs};
use super::metadata::Physical;
use super::nesting::Shredded;
use super::page::{DATA_PAGE, DICTIONARY_PAGE};
use super::thrift::Item::{self, Bool, Bytes, I32, I64, List};
use crate::typed::{Codec, WRITING, reserve, write_bits, write_numbers};

/// The limit that other writers keep, and so readers expect.
const DICTIONARY_BYTES: usize = 1 << 20;

pub struct LeafWriter {
    pub path: Vec<String>,
    pub data_type: DataType,
    pub codec: Codec,
    /// Parquet's INTERVAL holds less than ours. If a value of the first row group does not fit, all become text.
    pub is_spelled: Option<bool>,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub unpacked_bytes: u64,
    /// Zero if there is none.
    dictionary_bytes: u64,
    entries: u64,
    statistics: Vec<(i16, Item)>,
    memory: Reservation,
}

/// Months, days and milliseconds, if the format can hold them.
fn interval_words(&Interval { months, days, micros }: &Interval) -> Option<[u32; 3]> {
    let millis = u32::try_from(micros / 1000).ok().filter(|_| micros % 1000 == 0)?;
    Some([months.try_into().ok()?, days.try_into().ok()?, millis])
}

impl LeafWriter {
    pub fn written_type(&self) -> &DataType {
        if self.is_spelled == Some(true) { &DataType::Varchar } else { &self.data_type }
    }

    /// Also gives the bytes of each value, if all have the same number.
    pub fn physical(&self) -> (Physical, usize) {
        use DataType::*;
        match self.written_type() {
            Boolean => (Physical::Boolean, 0),
            Null | TinyInt | SmallInt | Integer | UTinyInt | USmallInt | UInteger | Date => (Physical::Int32, 4),
            Decimal { precision: ..=9, .. } => (Physical::Int32, 4),
            BigInt | UBigInt | Time | Timestamp | TimestampTz | TimestampNs => (Physical::Int64, 8),
            Decimal { precision: ..=18, .. } => (Physical::Int64, 8),
            Decimal { .. } | HugeInt | Uuid => (Physical::FixedBytes, 16),
            Float => (Physical::Float, 4),
            Double => (Physical::Double, 8),
            Interval => (Physical::FixedBytes, 12),
            Varchar | Json | Blob | List(_) | Struct(_) => (Physical::Bytes, 0),
        }
    }

    pub async fn write(&mut self, pages: &[&Shredded], budget: &Budget) -> Result<Chunk> {
        let (bytes, unpacked_bytes, dictionary_bytes, entries, statistics) = Default::default();
        let memory = budget.reservation(WRITING);
        let mut chunk = Chunk { bytes, unpacked_bytes, dictionary_bytes, entries, statistics, memory };
        let values = self.written_values(pages, &mut chunk.memory).await?;
        let dictionary = self.dictionary(&values, &mut chunk.memory).await?;
        if let Some((entries, _)) = &dictionary {
            let mut page = Vec::new();
            self.write_plain(&mut page, &entries.clone().into());
            let header = Item::of([(1, I32(entries.len() as i32)), (2, I32(PLAIN as i32))]);
            chunk.add_page(DICTIONARY_PAGE, (7, header), &page, self.codec)?;
            chunk.dictionary_bytes = chunk.bytes.len() as u64;
        }
        for (index, (Shredded { levels, depth, .. }, values)) in pages.iter().zip(&values).enumerate() {
            let text_bytes =
                if let (Data::Texts(texts), None) = (values.data(), &dictionary) { texts.text_bytes() } else { 0 };
            let _memory = budget.reserve_buffer(WRITING, 3 * (text_bytes + 20 * levels.defined.len() as u64))?;
            let mut page = Vec::new();
            for (levels, highest) in [(&levels.repeated, depth.repeated), (&levels.defined, depth.defined)] {
                if highest > 0 {
                    let mut runs = Vec::new();
                    write_runs(
                        &mut runs,
                        &Vec::from_iter(levels.iter().map(|&level| level.into())),
                        bit_width(highest.into()),
                    );
                    page.extend_from_slice(&(runs.len() as u32).to_le_bytes());
                    page.extend_from_slice(&runs);
                }
            }
            if let Some((entries, indices)) = &dictionary {
                let width = bit_width(entries.len() as u32 - 1).max(1);
                page.push(width as u8);
                write_runs(&mut page, &indices[index], width);
            } else {
                self.write_plain(&mut page, values);
            }
            let encoding = if dictionary.is_some() { RLE_DICTIONARY } else { PLAIN };
            let [entries, encoding, rle] =
                [levels.defined.len() as i64, encoding, RLE].map(|number| I32(number as i32));
            let header = Item::of([(1, entries), (2, encoding), (3, rle.clone()), (4, rle)]);
            chunk.add_page(DATA_PAGE, (5, header), &page, self.codec)?;
            chunk.entries += levels.defined.len() as u64;
            pause().await;
        }
        let nulls = chunk.entries - values.iter().map(|values| values.len() as u64).sum::<u64>();
        chunk.statistics.push((3, I64(nulls as i64)));
        chunk.statistics.extend(self.bounds(&values).await.unwrap_or_default());
        Ok(chunk)
    }

    async fn written_values(&mut self, pages: &[&Shredded], memory: &mut Reservation) -> Result<Vec<Vector>> {
        let mut values = Vec::from_iter(pages.iter().map(|page| page.values.clone()));
        if self.data_type != DataType::Interval {
            return Ok(values);
        }
        let fit = values.iter().all(|page| page.intervals().iter().all(|interval| interval_words(interval).is_some()));
        if *self.is_spelled.get_or_insert(!fit) {
            for page in &mut values {
                reserve(memory, 100 * page.len() as u64)?;
                *page = cast(page, &DataType::Interval, &DataType::Varchar, false)?;
                pause().await;
            }
        } else if !fit {
            bail!(
                Conversion,
                "Parquet's INTERVAL holds no negative part, no part of a millisecond and under 49 days of hours. Cast it to VARCHAR"
            );
        }
        Ok(values)
    }

    /// The bytes of each value.
    fn as_strings(&self, values: &Vector) -> Texts {
        if let Data::Texts(texts) = values.data() {
            return texts.clone();
        }
        let (mut bytes, width) = (Vec::new(), self.physical().1.max(1) as u32);
        self.write_plain(&mut bytes, values);
        let mut strings = StringsBuilder::with_capacity(values.len(), bytes.len());
        strings.append_run(&bytes, &Vec::from_iter((0..=values.len() as u32).map(|row| row * width)));
        Texts::plain(strings.finish())
    }

    /// The distinct values, and each page's indices into them. `None` if that would not be smaller.
    async fn dictionary(&self, pages: &[Vector], memory: &mut Reservation) -> Result<Option<(Texts, Vec<Vec<u32>>)>> {
        if self.data_type == DataType::Boolean {
            return Ok(None);
        }
        let (mut distinct, mut indices, mut seen) = (Interner::default(), Vec::new(), 0);
        for page in pages {
            reserve(memory, page.bytes() + 24 * page.len() as u64)?;
            let mut ids = Vec::new();
            distinct.intern_repeats(&self.as_strings(page), None, &mut ids);
            indices.push(ids);
            seen += page.len();
            if distinct.strings().text_bytes() > DICTIONARY_BYTES || 3 * distinct.len() > 2 * seen {
                return Ok(None);
            }
            pause().await;
        }
        Ok((seen > 0).then(|| (Texts::plain(distinct.into_strings().finish()), indices)))
    }

    /// Values of any type may be given as the strings of their bytes.
    fn write_plain(&self, out: &mut Vec<u8>, values: &Vector) {
        match (values.data(), self.physical()) {
            (_, (Physical::Boolean, _)) => write_bits(out, &values.mask()),
            (Data::Texts(texts), (physical, _)) => texts.iter().for_each(|string| {
                if physical == Physical::Bytes {
                    out.extend_from_slice(&(string.len() as u32).to_le_bytes());
                }
                out.extend_from_slice(string);
            }),
            (Data::Intervals(intervals), _) => intervals.iter().for_each(|interval| {
                let words = interval_words(interval).unwrap_or_default();
                out.extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
            }),
            (_, (Physical::FixedBytes, _)) => {
                let flip = if self.data_type == DataType::Uuid { i128::MIN } else { 0 };
                values.wides().iter().for_each(|wide| out.extend_from_slice(&(wide ^ flip).to_be_bytes()));
            }
            (_, (_, width)) => write_numbers(out, values, width),
        }
    }

    /// The fields of the statistics that bound the values. Readers disagree on NaN, so with one there are none.
    async fn bounds(&self, pages: &[Vector]) -> Option<Vec<(i16, Item)>> {
        let data_type = Some(&self.data_type).filter(|data_type| **data_type != DataType::Interval)?;
        let mut all = Summary::of_nulls(0);
        for page in pages.iter().filter(|page| !page.is_empty()) {
            let tight = if let Data::Ints(ints) = page.data() { ints.tighten().into() } else { page.clone() };
            all.extend(&Summary::of_values(&tight, data_type));
            pause().await;
        }
        let bounds = match (all.min, all.max) {
            (Value::Null, _) => return None,
            (_, Value::Double(max)) if max.is_nan() => return None,
            // The format asks for the zero with the outer sign.
            (Value::Double(min), Value::Double(max)) => [Value::Double(-(0.0 - min)), Value::Double(max + 0.0)],
            (min, max) => [min, max],
        };
        let bound = |value| Bytes(self.as_strings(&Vector::repeat(value, data_type, 1)).get(0).to_vec());
        let is_exact = Bool(!data_type.is_stored_as_bytes());
        Some(vec![(5, bound(&bounds[1])), (6, bound(&bounds[0])), (7, is_exact.clone()), (8, is_exact)])
    }
}

impl Chunk {
    fn add_page(&mut self, kind: i64, details: (i16, Item), page: &[u8], codec: Codec) -> Result<()> {
        let (packed, start) = (codec.compress(page)?, self.bytes.len());
        reserve(&mut self.memory, 2 * packed.len() as u64)?;
        let checksum = crc32fast::hash(&packed) as i32;
        let [kind, len, packed_len] = [kind as usize, page.len(), packed.len()].map(|number| I32(number as i32));
        Item::of([(1, kind), (2, len), (3, packed_len), (4, I32(checksum)), details]).write(&mut self.bytes);
        self.unpacked_bytes += (self.bytes.len() - start + page.len()) as u64;
        self.bytes.extend_from_slice(&packed);
        Ok(())
    }

    /// What the footer says of the chunk, if it is at `start` in the file.
    pub fn describe(&self, leaf: &LeafWriter, codec: usize, start: u64) -> Item {
        let has_dictionary = self.dictionary_bytes > 0;
        let encodings = &[PLAIN, RLE, RLE_DICTIONARY][..2 + usize::from(has_dictionary)];
        let mut fields = vec![
            (1, I32(leaf.physical().0 as i32)),
            (2, List(encodings.iter().map(|&encoding| I32(encoding as i32)).collect())),
            (3, List(leaf.path.iter().map(|name| Item::text(name)).collect())),
            (4, I32(codec as i32)),
            (5, I64(self.entries as i64)),
            (6, I64(self.unpacked_bytes as i64)),
            (7, I64(self.bytes.len() as i64)),
            (9, I64((start + self.dictionary_bytes) as i64)),
        ];
        fields.extend(has_dictionary.then_some((11, I64(start as i64))));
        fields.push((12, Item::Struct(self.statistics.clone())));
        Item::of([(2, I64(0)), (3, Item::Struct(fields))])
    }
}
