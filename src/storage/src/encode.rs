//! Turns the vectors that make up one column of one pack into their stored form.
//!
//! The result owns exactly the memory that it needs and depends on no table. Repetitive text gets a dictionary of its
//! own here, which is exchanged for the table's when the pack is appended.

use std::sync::Arc;

use basalt_compute::hash::{Interner, hash_bytes};
use basalt_compute::kernels::mask;
use basalt_types::vector::{Code, Concat, Picks, bounds, shared_dictionary};
use basalt_types::{
    Budget, Data, DataType, Ints, Reservation, Result, Selection, Strings, StringsBuilder, Texts, Vector, ranges,
    with_codes,
};

use crate::pack::PackColumn;
use crate::sketch::Sketch;
use crate::summary::all_strings;
use crate::{Order, Pacer, Summary};

pub(crate) const PURPOSE: &str = "storing rows";
/// The summary and the headers of the buffers.
pub(crate) const COLUMN_OVERHEAD_BYTES: u64 = 384;
/// Text with no more distinct values than this is coded even if none repeats: lookup tables are joined and grouped by.
pub(crate) const SMALL_DICTIONARY: usize = 1024;
/// Rows between looks at whether text repeats.
const PROBED_ROWS: usize = 2048;
const FULL_PACK_ROWS: u64 = 1 << 16;
/// Rows of text handled between pauses.
const STEP_ROWS: usize = 8192;

/// The threshold admits a full pack drawn evenly from about 140,000 values.
pub(crate) fn is_repetitive(distinct: usize, rows: usize) -> bool {
    distinct * 5 <= rows * 4
}

/// Like [`is_repetitive`], for a pack that may be short: repeats grow with the square of the rows drawn.
fn would_repeat(distinct: usize, rows: usize) -> bool {
    let (repeats, rows) = ((rows - distinct) as u64, rows as u64);
    5 * repeats * rows.max(FULL_PACK_ROWS) >= rows * rows
}

/// One column of a pack that is not yet part of a table.
#[derive(Debug)]
pub struct EncodedColumn {
    pub(crate) data_type: DataType,
    pub(crate) stored: PackColumn,
    pub(crate) sketch: Box<Sketch>,
    /// Whether this is coded text whose strings are distinct.
    pub(crate) has_own_dictionary: bool,
}

impl EncodedColumn {
    /// Joins and encodes `parts`, which hold at least one row.
    pub async fn new(parts: &[Vector], data_type: &DataType, budget: &Budget, pacer: &mut Pacer) -> Result<Self> {
        let rows = parts.iter().map(Vector::len).sum();
        let mut reservation = budget.reservation(PURPOSE);
        let (mut has_own_dictionary, mut sketch) = (false, None);
        let values = if !matches!(parts[0].data(), Data::Texts(_)) {
            reservation.absorb(budget.reserve_buffer(PURPOSE, Concat::bytes_needed(parts))?);
            narrow(Vector::concat(parts))
        } else if parts.iter().all(Vector::is_all_null) {
            Vector::nulls(data_type, rows)
        } else {
            // NULLs are no repeats: text that is unique where it is present gains nothing by codes.
            let present = rows - parts.iter().map(Vector::null_count).sum::<usize>();
            let coded = match shared_dictionary(parts).filter(|dictionary| dictionary.len() <= 4 * rows) {
                Some(dictionary) => keep_used_entries(parts, dictionary, present, &mut reservation)?,
                None => {
                    sketch = sketch_if_varied(parts, present, pacer).await;
                    match sketch {
                        None => code_text(parts, (rows, present), &mut reservation, pacer).await?,
                        Some(_) => None,
                    }
                }
            };
            has_own_dictionary = coded.is_some();
            let texts = match coded {
                Some(coded) => coded,
                None => copy_text(parts, rows, budget, &mut reservation, pacer).await?,
            };
            Vector::from(texts).with_validity(join_validity(parts).map(Into::into))
        };
        reservation.resize(held_bytes(&values) + (COLUMN_OVERHEAD_BYTES + size_of::<Sketch>() as u64))?;
        pacer.advance(rows).await;
        let (summary, sketch) = describe(&values, data_type, has_own_dictionary, sketch, pacer).await;
        let stored = PackColumn { values, in_dictionary: false, summary, reservation };
        Ok(Self { data_type: data_type.clone(), stored, sketch, has_own_dictionary })
    }

    pub fn values(&self) -> &Vector {
        &self.stored.values
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }
}

pub(crate) fn held_bytes(values: &Vector) -> u64 {
    let Data::Texts(texts) = values.data() else { return values.bytes() };
    let codes = if let Picks::Codes(codes) = texts.picks() { codes.bytes() } else { 0 };
    codes + texts.strings().bytes() + values.validity().map_or(0, |validity| validity.bytes())
}

fn join_validity(parts: &[Vector]) -> Option<Vec<u8>> {
    parts.iter().find_map(Vector::validity)?;
    let mut joined = Vec::with_capacity(parts.iter().map(Vector::len).sum());
    for part in parts {
        match part.validity() {
            Some(validity) => joined.extend_from_slice(validity),
            None => joined.resize(joined.len() + part.len(), 1),
        }
    }
    Some(joined)
}

/// Gives exact numbers tight bounds and the narrowest codes, whatever the slots of NULLs held.
fn narrow(values: Vector) -> Vector {
    if !matches!(values.data(), Data::Ints(_) | Data::Wides(_)) {
        return values;
    }
    let validity = values.validity().cloned();
    let mut slots = values.with_validity(None);
    if let Some(validity) = &validity {
        let filler = validity.iter().position(|&valid| valid != 0).unwrap_or(0) as u32;
        let rows = (0..).zip(validity.iter()).map(|(row, &valid)| if valid != 0 { row } else { filler });
        slots = slots.gather(&Selection::new(Vec::from_iter(rows)));
    }
    match slots.data() {
        Data::Ints(ints) if is_tight(ints) => slots,
        Data::Ints(ints) => ints.tighten().into(),
        _ => Vector::from_wides(slots.wides().to_vec()),
    }
    .with_validity(validity)
}

fn is_tight(ints: &Ints) -> bool {
    let (low, high) = with_codes!(ints.codes(), |codes| bounds(codes));
    (ints.base() + low, ints.base() + high) == (ints.min(), ints.max())
}

fn steps(parts: &[Vector]) -> impl Iterator<Item = Vector> {
    parts.iter().flat_map(|part| ranges(0..part.len(), STEP_ROWS).map(|rows| part.slice(rows)))
}

fn present_texts(part: &Vector) -> Texts {
    part.validity().map_or_else(|| part.texts().clone(), |validity| part.texts().gather(&mask::positions(validity)))
}

/// The slots of NULLs become empty, whatever they held.
async fn copy_text(
    parts: &[Vector],
    rows: usize,
    budget: &Budget,
    reservation: &mut Reservation,
    pacer: &mut Pacer,
) -> Result<Texts> {
    let bytes: u64 = parts.iter().map(|part| present_texts(part).text_bytes()).sum();
    reservation.absorb(budget.reserve_buffer(PURPOSE, bytes + 4 * rows as u64)?);
    let mut strings = StringsBuilder::with_capacity(rows, bytes as usize);
    for step in steps(parts) {
        let before = strings.text_bytes();
        match step.validity() {
            None => strings.append(step.texts()),
            Some(validity) => {
                for (span, &valid) in step.texts().spans().zip(validity.iter()) {
                    let end = if valid != 0 { span.end } else { span.start };
                    strings.push_span(step.texts().strings().padded_bytes(), span.start..end);
                }
            }
        }
        pacer.advance((strings.text_bytes() - before) / 32).await;
    }
    Ok(Texts::plain(strings.finish()))
}

/// The sketch of text that is too varied to code. Counting distinct hashes in a bitmap finds that out for a fraction of
/// what coding costs, and the sketch needs those hashes anyway.
async fn sketch_if_varied(parts: &[Vector], rows: usize, pacer: &mut Pacer) -> Option<Box<Sketch>> {
    const HASH_BITS: u32 = 17;
    let few_strings = |part: &Vector| part.texts().strings().len() <= part.len() / 2;
    if rows <= 2 * PROBED_ROWS || parts.iter().all(few_strings) {
        return None;
    }
    let (mut sketch, mut seen, mut counted) = (Box::<Sketch>::default(), vec![0_u64; 1 << (HASH_BITS - 6)], 0);
    for step in parts.iter().flat_map(|part| ranges(0..part.len(), PROBED_ROWS).map(|rows| part.slice(rows))) {
        let step = present_texts(&step);
        for text in step.iter() {
            let hash = hash_bytes(text);
            sketch.add(hash);
            seen[(hash >> (70 - HASH_BITS)) as usize] |= 1 << ((hash >> (64 - HASH_BITS)) % 64);
        }
        counted += step.len();
        let (bits, set) =
            (f64::from(1 << HASH_BITS), f64::from(seen.iter().map(|word| word.count_ones()).sum::<u32>()));
        let distinct = counted.min((bits * (bits / (bits - set)).ln()) as usize);
        if counted >= PROBED_ROWS && (2 * distinct < counted || would_repeat(distinct + rows - counted, rows)) {
            return None;
        }
        pacer.advance(step.len() + step.text_bytes() as usize / 32).await;
    }
    Some(sketch)
}

/// [`code_text`] for rows that are codes into one dictionary already, so that no string need be hashed or compared.
#[inline(never)]
fn keep_used_entries(
    parts: &[Vector],
    dictionary: &Arc<Strings>,
    present: usize,
    reservation: &mut Reservation,
) -> Result<Option<Texts>> {
    let joined = Vector::concat(parts);
    let mut is_used = vec![0; dictionary.len()];
    present_texts(&joined).codes().offsets_from(0).iter().for_each(|&code| is_used[code as usize] = 1);
    let used = mask::positions(&is_used);
    if used.len() > SMALL_DICTIONARY && !would_repeat(used.len(), present) {
        return Ok(None);
    }
    let entries = Texts::plain(dictionary.clone()).gather(&used);
    let bytes = entries.text_bytes();
    reservation.resize(bytes + 4 * (dictionary.len() + 2 * joined.len()) as u64)?;
    let mut strings = StringsBuilder::with_capacity(used.len(), bytes as usize);
    strings.append(&entries);
    let mut new_codes = vec![0_u32; dictionary.len()];
    (0..).zip(used.iter()).for_each(|(new, &old)| new_codes[old as usize] = new);
    let codes = Selection::new(joined.texts().codes().offsets_from(0)).gather(&new_codes);
    Ok(Some(Texts::coded(strings.finish(), Ints::from_codes(codes, 0, used.len() as i64 - 1).tighten())))
}

/// The text as codes into its distinct values, or `None` if there are too many of them.
async fn code_text(
    parts: &[Vector],
    (rows, present): (usize, usize),
    reservation: &mut Reservation,
    pacer: &mut Pacer,
) -> Result<Option<Texts>> {
    let mut distinct = Interner::default();
    let (mut codes, mut known) = (Vec::with_capacity(rows), None);
    for step in steps(parts) {
        let strings = step.texts().strings();
        let most_added = if strings.len() <= step.len() { strings.bytes() } else { step.texts().text_bytes() };
        reservation.resize(2 * (distinct.strings().text_bytes() as u64 + most_added) + 16 * rows as u64)?;
        // Text that has hardly repeated so far would outgrow one table after another.
        if distinct.len() > SMALL_DICTIONARY && 4 * distinct.len() > 3 * codes.len() {
            distinct.make_room_for(rows);
        }
        intern_rows(&step, rows, &mut known, &mut distinct, &mut codes);
        if distinct.len() > SMALL_DICTIONARY && !would_repeat(distinct.len(), present) {
            reservation.resize(0)?;
            return Ok(None);
        }
        pacer.advance(step.len() + most_added as usize / 32).await;
    }
    let codes = Ints::from_codes(codes, 0, distinct.len() as i64 - 1).tighten();
    Ok(Some(Texts::coded(distinct.into_strings().finish(), codes)))
}

/// Some strings, and the code of each that has been met.
type KnownCodes = Option<(Arc<Strings>, Vec<u32>)>;

/// Appends a code for each row of a step of a pack of `rows` rows. NULLs get code 0 and add no entry.
fn intern_rows(step: &Vector, rows: usize, known: &mut KnownCodes, distinct: &mut Interner, codes: &mut Vec<u32>) {
    const UNSEEN: u32 = u32::MAX;
    let (texts, strings) = (step.texts(), step.texts().strings());
    match texts.picks() {
        Picks::Codes(picks) if strings.len() < 4 * rows.min(16 * step.len()) => {
            known.take_if(|(known, _)| !Arc::ptr_eq(known, strings));
            let (_, known) = known.get_or_insert_with(|| (strings.clone(), vec![UNSEEN; strings.len()]));
            codes.extend(picks.offsets_from(0).iter().enumerate().map(|(row, &pick)| {
                let code = &mut known[pick as usize];
                if !step.is_valid(row) {
                    return 0;
                }
                if *code == UNSEEN {
                    *code = distinct.intern(strings.get(pick as usize));
                }
                *code
            }));
        }
        _ => distinct.intern_repeats(texts, step.validity().map(|validity| &**validity), codes),
    }
}

async fn describe(
    values: &Vector,
    data_type: &DataType,
    is_coded: bool,
    known: Option<Box<Sketch>>,
    pacer: &mut Pacer,
) -> (Summary, Box<Sketch>) {
    let (is_sketched, mut sketch) = (known.is_some(), known.unwrap_or_default());
    let present = match values.validity() {
        Some(validity) => values.clone().with_validity(None).gather(&mask::positions(validity)),
        None => values.clone(),
    };
    if present.is_empty() {
        return (Summary::of_nulls(values.len()), sketch);
    }
    let mut summary = Summary::of_values(&present, data_type);
    if present.len() < values.len() {
        summary.null_count = (values.len() - present.len()) as u64;
        summary.order = Order::Unsorted;
    }
    match present.data() {
        _ if is_sketched => {}
        Data::Ints(ints) => with_codes!(ints.codes(), |codes| sketch_codes(codes, ints, &mut sketch)),
        Data::Wides(wides) => wides.iter().for_each(|&wide| sketch.add(fold_wide(wide))),
        Data::Floats(floats) => floats.iter().for_each(|float| sketch.add((float + 0.0).to_bits())),
        Data::Intervals(spans) => spans.iter().for_each(|span| sketch.add(fold_wide(span.total_micros()))),
        Data::Texts(texts) if is_coded => all_strings(texts.strings()).for_each(|text| sketch.add(hash_bytes(text))),
        Data::Texts(_) => {
            for step in steps(std::slice::from_ref(&present)) {
                step.texts().iter().for_each(|text| sketch.add(hash_bytes(text)));
                pacer.advance(step.len()).await;
            }
        }
    }
    (summary, sketch)
}

/// Agrees with the 64-bit value where there is one, since packs of one column may differ in layout.
fn fold_wide(wide: i128) -> u64 {
    let beyond = (wide >> 64) as u64 ^ (wide as i64 >> 63) as u64;
    wide as u64 ^ beyond.rotate_left(29)
}

fn sketch_codes<C: Code>(codes: &[C], ints: &Ints, sketch: &mut Sketch) {
    let mut add = |code: i64| sketch.add((ints.base() + code) as u64);
    if !C::NARROW || ints.span() >= codes.len() as u64 / 2 {
        return codes.iter().for_each(|code| add(code.widen()));
    }
    // Marking a code costs far less than hashing it.
    let mut seen = vec![false; ints.span() as usize + 1];
    codes.iter().for_each(|code| seen[code.widen() as usize] = true);
    (0..).zip(seen).filter(|(_, seen)| *seen).for_each(|(code, _)| add(code));
}
