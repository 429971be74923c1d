//! JSON that is already cut into rows, as a feed of events is. Values stay JSON until somebody needs them in a type.

use basalt_types::{Budget, DataType, Error, Result, Vector, bail, error};

use super::cells::OBJECT;
use super::piece::{split, twice};
use super::rows::describe;
use super::tape::{ABSENT, Flaw, Tape};
use super::values::STYLE;

/// Of one object. Each costs memory for every row beside it.
const MOST_KEYS: usize = 1000;

type Failures = Vec<(usize, Error)>;

pub struct Objects {
    /// Each key with its values as JSON. A missing key is NULL, and a null is the text `null`. A bare `NaN` or
    /// infinity stays bare, so that it is known for a number.
    pub members: Vec<(String, Vector)>,
    /// The rows that are not objects. They have no keys.
    pub failures: Failures,
}

/// A cell for each row, and the rows that are not JSON.
fn read(texts: &Vector, budget: &Budget) -> Result<(Tape, Vec<u32>, Failures)> {
    // No value goes on past a zero.
    const SEPARATOR: &[u8] = b"\0\n";
    let (mut text, mut spans) = (Vec::with_capacity(texts.bytes() as usize + 64), Vec::with_capacity(texts.len()));
    for value in texts.texts().iter() {
        spans.push(text.len()..text.len() + value.len());
        text.extend_from_slice(value);
        text.extend_from_slice(SEPARATOR);
    }
    let (mut tape, mut cells, mut failures) = (Tape::new(text, budget)?, vec![ABSENT; texts.len()], Vec::new());
    for (row, span) in spans.into_iter().enumerate().filter(|(row, _)| texts.is_valid(*row)) {
        let whole = tape.read(tape.skip_spaces(span.start)).and_then(|(cell, end)| match tape.skip_spaces(end) {
            position if position < span.end => Err(Flaw { position, expected: "nothing after the value" }),
            _ => Ok(cell),
        });
        match whole {
            Ok(cell) => cells[row] = cell,
            Err(flaw) => failures.push((row, describe(&tape.text()[..span.end], &flaw))),
        }
    }
    Ok((tape, cells, failures))
}

/// Takes apart one object in each row that is not NULL.
pub fn split_objects(texts: &Vector, budget: &Budget) -> Result<Objects> {
    let (tape, mut cells, mut failures) = read(texts, budget)?;
    let check = |cell| {
        if tape.kind_of(cell) != OBJECT {
            bail!(Conversion, "this is JSON, but not an object");
        }
        if tape.token(cell).next - cell > 2 * MOST_KEYS as u32 && tape.children(cell).count() > 2 * MOST_KEYS {
            bail!(
                LimitExceeded,
                "the object has more than {MOST_KEYS} keys. Put keys that are data in an inner object"
            );
        }
        Ok(())
    };
    for (row, cell) in cells.iter_mut().enumerate().filter(|(_, cell)| **cell != ABSENT) {
        if let Err(error) = check(*cell) {
            failures.push((row, error));
            *cell = ABSENT;
        }
    }
    let mut members = split(&tape, &cells, budget)?;
    for &(row, column) in &members.repeats {
        if std::mem::replace(&mut cells[row], ABSENT) != ABSENT {
            failures.push((row, twice(&members.key(column))));
        }
    }
    if !members.repeats.is_empty() {
        members = split(&tape, &cells, budget)?;
    }
    let member = |(index, cells): (usize, &Vec<u32>)| {
        let present = cells.iter().map(|&cell| u8::from(cell != ABSENT)).collect();
        (members.key(index).into(), tape.spell(cells, false).with_validity(Some(present)))
    };
    Ok(Objects { members: members.columns.iter().enumerate().map(member).collect(), failures })
}

/// Reads values of the type JSON as a load would. One that does not fit is a `Conversion` error.
pub fn convert_json(values: &Vector, data_type: &DataType, budget: &Budget) -> Result<Vector> {
    let (tape, cells, failures) = read(values, budget)?;
    match failures.first() {
        Some((_, failure)) => Err(error!(Conversion, "{}", failure.message)),
        None => tape.convert(&cells, data_type, STYLE, budget),
    }
}
