//! Reads a field as a time, in the first of some formats that fits.

use basalt_compute::calendar::{add_months, checked_timestamp, civil_from_days, split_timestamp};
use basalt_compute::text::{TimeFormat, excerpt, parse_decimal, parse_instant};
use basalt_compute::zone::Zone;
use basalt_types::{DataType, Ints, Result, Vector, error};

use crate::rows::{Column, Failures};

enum Format {
    Iso,
    /// A count since 1970, of a unit that has so many digits of microseconds.
    Unix(u8),
    /// If the text has no year, `format` starts with one.
    Written {
        format: TimeFormat,
        has_year: bool,
        has_zone: bool,
    },
}

pub struct DateFilter {
    pub field: String,
    target: String,
    formats: Vec<Format>,
    /// For messages.
    names: String,
    zone: Zone,
}

impl DateFilter {
    pub fn new(field: String, formats: &[String], target: String, zone: Option<String>) -> Result<Self> {
        let compile = |written: &String| {
            let has = |letters: &str| {
                written
                    .replace("%%", "")
                    .split('%')
                    .skip(1)
                    .any(|after| after.trim_start_matches('-').starts_with(|letter| letters.contains(letter)))
            };
            Ok(match written.as_str() {
                "ISO8601" => Format::Iso,
                "UNIX" => Format::Unix(6),
                "UNIX_MS" => Format::Unix(3),
                _ if !written.contains('%') => {
                    let advice = "Write one such as %d/%b/%Y:%H:%M:%S %z, or ISO8601, UNIX or UNIX_MS";
                    return Err(error!(InvalidArgument, "'{}' is not a date format. {advice}", excerpt(written)));
                }
                _ => {
                    let has_year = has("YyGcxF");
                    let format = TimeFormat::new(&format!("{}{written}", if has_year { "" } else { "%Y " }))?;
                    Format::Written { format, has_year, has_zone: has("zZ") }
                }
            })
        };
        let (names, formats) = (formats.join(" or "), formats.iter().map(compile).collect::<Result<_>>()?);
        Ok(Self { field, target, formats, names, zone: zone.as_deref().map_or(Ok(Zone::UTC), Zone::find)? })
    }

    /// The times, in UTC. A NULL stays one.
    pub fn read(&self, texts: &Vector, now: i64, failures: &mut Failures) -> Column {
        let (mut times, mut last) = (Vec::with_capacity(texts.len()), None);
        for (row, text) in texts.texts().iter().enumerate() {
            // A busy log has many lines in each second.
            if texts.is_valid(row) && last.is_none_or(|(known, _)| known != text) {
                match self.formats.iter().find_map(|format| self.parse(format, text, now)) {
                    Some(time) => last = Some((text, time)),
                    None => {
                        let (text, names) = (excerpt(&String::from_utf8_lossy(text)), &self.names);
                        failures.push((row, error!(Conversion, "'{text}' is not a time in the format {names}")));
                    }
                }
            }
            times.push(last.map_or(0, |(_, time)| time));
        }
        let values = Vector::from(Ints::from_values(&times)).with_validity(texts.validity().cloned());
        Column::new(&self.target, DataType::Timestamp, values)
    }

    fn parse(&self, format: &Format, text: &[u8], now: i64) -> Option<i64> {
        match format {
            Format::Iso => {
                // Java and Python put a comma before the fraction.
                let point = || Vec::from_iter(text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
                text.first_chunk::<4>().filter(|year| year.iter().all(u8::is_ascii_digit))?;
                parse_instant(text, &self.zone).or_else(|| parse_instant(&point(), &self.zone))
            }
            Format::Unix(digits) => checked_timestamp(0, parse_decimal(text, *digits)?.try_into().ok()?),
            Format::Written { format, has_year, has_zone } => {
                let time = if *has_year { format.parse(text)? } else { in_latest_year(format, text, now)? };
                if *has_zone { Some(time) } else { self.zone.instant(time) }
            }
        }
    }
}

/// Logs tell of the past, so the year is the latest in which the time is at most a month ahead.
fn in_latest_year(format: &TimeFormat, text: &[u8], now: i64) -> Option<i64> {
    const YEARS_TO_A_LEAP_DAY: i64 = 4;
    let last_day = add_months(split_timestamp(now).0, 1);
    let year = civil_from_days(last_day).year;
    let read = |year: i64| format.parse(&[year.to_string().as_bytes(), b" ", text].concat());
    (year - YEARS_TO_A_LEAP_DAY..=year).rev().filter_map(read).find(|&time| split_timestamp(time).0 <= last_day)
}
