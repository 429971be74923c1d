//! Dates and timestamps to and from text in a chosen format.

use basalt_types::{DataType, Ints, Result, Texts, Value, Vector, error};

use super::date_parts::{days_of, map_values};
use super::function::scalar;
use super::overloads::{Resolve, closest, takes};
use super::{Call, ScalarFunction};
use crate::calendar::{civil_from_days, iso_weekday};
use crate::text::{ClockReading, MONTHS, TimeFormat, WEEKDAYS, excerpt};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar("strftime(time, format)", WRITE, |call| write(call, TimeFormat::new))
        .fallible()
        .about("Writes a date or timestamp in a [format](#date-formats).", "strftime(DATE '2024-02-29', '%-d %B %Y')"),
    scalar("strptime(text, format)", READ, |call| read(call, TimeFormat::new, false)).fallible().about(
        "Reads a timestamp in a [format](#date-formats).",
        "strptime('29/02/2024 1:45 PM', '%d/%m/%Y %I:%M %p')",
    ),
    scalar("try_strptime(text, format)", READ, |call| read(call, TimeFormat::new, true))
        .fallible()
        .about("As `strptime`, but NULL for text that does not fit.", "try_strptime('30/02/2024', '%d/%m/%Y')"),
    scalar("date_format(time, format)", WRITE, |call| write(call, TimeFormat::mysql))
        .fallible()
        .about("`strftime` in MySQL's notation.", "date_format(TIMESTAMP '2024-02-29 13:45:00', '%M %D, %H:%i')"),
    scalar("str_to_date(text, format)", READ, |call| read(call, TimeFormat::mysql, true))
        .fallible()
        .about("`try_strptime` in MySQL's notation.", "str_to_date('May 1, 2013', '%M %d, %Y')"),
    scalar("dayname(time)", NAME, |call| Ok(named(call, &WEEKDAYS, &iso_weekday)))
        .about("The weekday, in English.", "dayname(DATE '2024-02-29')"),
    scalar("monthname(time)", NAME, |call| Ok(named(call, &MONTHS, &|days| civil_from_days(days).month)))
        .about("The month, in English.", "monthname(DATE '2024-02-29')"),
];

const WRITE: Resolve = takes!(
    Timestamp, Varchar => Varchar; Date, Varchar => Varchar; Varchar, Timestamp => Varchar; Varchar, Date => Varchar;
    TimestampTz, Varchar => Varchar; TimestampNs, Varchar => Varchar; Varchar, TimestampTz => Varchar
);
/// A format with an offset gives an instant.
const READ: Resolve = |given| {
    let has_offset = matches!(&given.get(1)?.literal, Some(Value::Text(format)) if format.contains("%z"));
    let result = if has_offset { DataType::TimestampTz } else { DataType::Timestamp };
    closest(given, &[&[DataType::Varchar, DataType::Varchar, result]])
};
const NAME: Resolve = takes!(Timestamp => Varchar; Date => Varchar);

type Notation = fn(&str) -> Result<TimeFormat>;

fn write(call: &Call, notation: Notation) -> Result<Vector> {
    let (times, formats) = if call.signature.arguments[0] == DataType::Varchar { (1, 0) } else { (0, 1) };
    call.with_constant(&[formats], &|call| {
        let format = notation(call.row(0).text(formats))?;
        let longest = format.longest();
        call.texts(&mut |row, out| {
            let reading = ClockReading::new(row.integer(times), &call.signature.arguments[times], &call.statement.zone);
            format.write(out.with_room(longest)?, &reading);
            Ok(())
        })
    })
}

fn read(call: &Call, notation: Notation, or_null: bool) -> Result<Vector> {
    call.with_constant(&[1], &|call| {
        let written = call.row(0).text(1);
        let format = notation(written)?;
        let texts = &call.arguments[0];
        let times = Vec::from_iter(texts.texts().iter().map(|text| format.parse(text)));
        if let Some(row) = (0..call.rows).find(|&row| !or_null && times[row].is_none() && texts.is_valid(row)) {
            let (text, written) = (excerpt(call.row(row).text(0)), excerpt(written));
            return Err(error!(
                Conversion,
                "'{text}' is not a time in the format '{written}'. Use try_strptime to get NULL for such values"
            ));
        }
        let filler = times.iter().find_map(|time| *time).unwrap_or(0);
        let slots = Ints::from_values(&Vec::from_iter(times.iter().map(|time| time.unwrap_or(filler))));
        Ok(Vector::from(slots).with_validity(Some(times.iter().map(|time| u8::from(time.is_some())).collect())))
    })
}

/// `number` counts from 1.
fn named(call: &Call, names: &[&str], number: &dyn Fn(i64) -> i64) -> Vector {
    let codes = map_values(&days_of(call, 0), &|days| number(days) - 1);
    Texts::coded(Texts::from_iter(names).strings().clone(), codes).into()
}
