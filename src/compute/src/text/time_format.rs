//! Writes and reads timestamps by a format such as `%Y-%m-%d`, in DuckDB's or MySQL's notation.

use basalt_types::{Result, bail};

use super::instants::{ClockReading, write_utc_offset};
use super::temporal::Reader;
use super::write::write_padded;
use crate::calendar::{
    Civil, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, checked_date, checked_timestamp,
    civil_from_days, days_from_civil, iso_week, iso_weekday, iso_year_start,
};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Year,
    YearOfCentury,
    IsoYear,
    Month,
    Day,
    DayOfYear,
    /// From 0 for Sunday.
    Weekday,
    IsoWeekday,
    IsoWeek,
    /// Week 1 starts on the year's first Sunday.
    SundayWeek,
    MondayWeek,
    Hour,
    HourOfHalfDay,
    /// 0 or 1.
    Afternoon,
    Minute,
    Second,
    Microsecond,
}

const FIELDS: usize = Field::Microsecond as usize + 1;

impl Field {
    /// The usual number of digits, and the least and greatest value that is read.
    fn shape(self) -> (usize, i64, i64) {
        match self {
            Self::Year | Self::IsoYear => (4, 0, 9999),
            Self::YearOfCentury => (2, 0, 99),
            Self::Month | Self::HourOfHalfDay => (2, 1, 12),
            Self::Day => (2, 1, 31),
            Self::DayOfYear => (3, 1, 366),
            Self::Weekday => (1, 0, 6),
            Self::IsoWeekday => (1, 1, 7),
            Self::IsoWeek => (2, 1, 53),
            Self::SundayWeek | Self::MondayWeek => (2, 0, 53),
            Self::Hour => (2, 0, 23),
            Self::Afternoon => (1, 0, 1),
            Self::Minute | Self::Second => (2, 0, 59),
            Self::Microsecond => (6, 0, 999_999),
        }
    }

    fn of(self, days: i64, Civil { year, month, day }: Civil, time: i64) -> i64 {
        let days_before = || days - days_from_civil(year, 1, 1);
        match self {
            Self::Year => year,
            Self::YearOfCentury => year.abs() % 100,
            Self::IsoYear => iso_week(days).0,
            Self::Month => month,
            Self::Day => day,
            Self::DayOfYear => days_before() + 1,
            Self::Weekday => iso_weekday(days) % 7,
            Self::IsoWeekday => iso_weekday(days),
            Self::IsoWeek => iso_week(days).1,
            Self::SundayWeek => (days_before() + 7 - iso_weekday(days) % 7) / 7,
            Self::MondayWeek => (days_before() + 8 - iso_weekday(days)) / 7,
            Self::Hour => time / MICROS_PER_HOUR,
            Self::HourOfHalfDay => (time / MICROS_PER_HOUR + 11) % 12 + 1,
            Self::Afternoon => time / (12 * MICROS_PER_HOUR),
            Self::Minute => time / MICROS_PER_MINUTE % 60,
            Self::Second => time / MICROS_PER_SECOND % 60,
            Self::Microsecond => time % MICROS_PER_SECOND,
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Item {
    Byte(u8),
    Padded(Field),
    Unpadded(Field),
    /// A name for each of the field's values, cut to a length.
    Name(Field, &'static [&'static str], usize),
    /// So many digits of the fraction of a second.
    Fraction(u32),
    /// As in 1st and 2nd.
    DaySuffix,
    UtcOffset,
    ZoneName,
}

#[derive(Debug, Default)]
pub struct TimeFormat {
    items: Vec<Item>,
    /// Whether spaces may come before any field, as in MySQL.
    skips_spaces: bool,
}

impl TimeFormat {
    pub fn new(format: &str) -> Result<Self> {
        let mut compiled = Self::default();
        compiled.add(format)?;
        Ok(compiled)
    }

    /// Two times are written alike if they are in the same period of this many microseconds.
    pub fn grain(&self) -> i64 {
        let grain = |item: &Item| match item {
            Item::Padded(field) | Item::Unpadded(field) | Item::Name(field, ..) => match field {
                Field::Hour | Field::HourOfHalfDay | Field::Afternoon => MICROS_PER_HOUR,
                Field::Minute => MICROS_PER_MINUTE,
                Field::Second | Field::Microsecond => 1,
                _ => MICROS_PER_DAY,
            },
            Item::Byte(_) | Item::DaySuffix => MICROS_PER_DAY,
            Item::Fraction(_) | Item::UtcOffset | Item::ZoneName => 1,
        };
        self.items.iter().map(grain).min().unwrap_or(MICROS_PER_DAY)
    }

    /// In the notation of MySQL's `DATE_FORMAT`.
    pub fn mysql(format: &str) -> Result<Self> {
        let mut compiled = Self { skips_spaces: true, ..Self::default() };
        let mut characters = format.chars();
        while let Some(character) = characters.next() {
            let specifier = if character == '%' { characters.next() } else { None };
            let mut buffer = [0; 4];
            compiled.add(match specifier {
                Some(
                    same @ ('a' | 'b' | 'd' | 'f' | 'H' | 'I' | 'j' | 'm' | 'p' | 'S' | 'T' | 'U' | 'w' | 'Y' | 'y'),
                ) => {
                    compiled.add_specifier(same, true)?;
                    continue;
                }
                Some('c') => "%-m",
                Some('D' | 'e') => "%-d",
                Some('h') => "%I",
                Some('i') => "%M",
                Some('k') => "%-H",
                Some('l') => "%-I",
                Some('M') => "%B",
                Some('r') => "%I:%M:%S %p",
                Some('s') => "%S",
                Some('v') => "%V",
                Some('W') => "%A",
                Some('x') => "%G",
                Some(week @ ('u' | 'V' | 'X')) => {
                    bail!(Unsupported, "MySQL's %{week} is not supported. Use %U, or %v with %x")
                }
                other => match other.unwrap_or(character) {
                    '%' => "%%",
                    literal => literal.encode_utf8(&mut buffer),
                },
            })?;
            compiled.items.extend((specifier == Some('D')).then_some(Item::DaySuffix));
        }
        Ok(compiled)
    }

    fn add(&mut self, format: &str) -> Result<()> {
        let mut rest = format;
        loop {
            let (literal, after) = rest.split_once('%').map_or((rest, None), |(literal, after)| (literal, Some(after)));
            self.items.extend(literal.bytes().map(Item::Byte));
            let Some(after) = after else { return Ok(()) };
            let mut characters = after.strip_prefix('-').unwrap_or(after).chars();
            let Some(specifier) = characters.next() else {
                bail!(InvalidArgument, "the format ends in %. Write %% for a percent sign");
            };
            self.add_specifier(specifier, !after.starts_with('-'))?;
            rest = characters.as_str();
        }
    }

    fn add_specifier(&mut self, specifier: char, padded: bool) -> Result<()> {
        let number = if padded { Item::Padded } else { Item::Unpadded };
        self.items.push(match specifier {
            'Y' => number(Field::Year),
            'y' => number(Field::YearOfCentury),
            'G' => number(Field::IsoYear),
            'm' => number(Field::Month),
            'd' => number(Field::Day),
            'j' => number(Field::DayOfYear),
            'w' => number(Field::Weekday),
            'u' => number(Field::IsoWeekday),
            'V' => number(Field::IsoWeek),
            'U' => number(Field::SundayWeek),
            'W' => number(Field::MondayWeek),
            'H' => number(Field::Hour),
            'I' => number(Field::HourOfHalfDay),
            'M' => number(Field::Minute),
            'S' => number(Field::Second),
            'B' => Item::Name(Field::Month, &MONTHS, usize::MAX),
            'b' | 'h' => Item::Name(Field::Month, &MONTHS, 3),
            'A' => Item::Name(Field::IsoWeekday, &WEEKDAYS, usize::MAX),
            'a' => Item::Name(Field::IsoWeekday, &WEEKDAYS, 3),
            'p' => Item::Name(Field::Afternoon, &["AM", "PM"], 2),
            'g' => Item::Fraction(3),
            'f' => Item::Fraction(6),
            'n' => Item::Fraction(9),
            'z' => Item::UtcOffset,
            'Z' => Item::ZoneName,
            '%' => Item::Byte(b'%'),
            'c' => return self.add("%Y-%m-%d %H:%M:%S"),
            'x' | 'F' => return self.add("%Y-%m-%d"),
            'X' | 'T' => return self.add("%H:%M:%S"),
            _ => bail!(
                InvalidArgument,
                "%{specifier} has no meaning in a date format. Use for example %Y-%m-%d %H:%M:%S"
            ),
        });
        Ok(())
    }

    /// The most bytes that [`TimeFormat::write`] appends.
    pub fn longest(&self) -> u64 {
        let longest = |item: &Item| match item {
            Item::Byte(_) => 1,
            Item::ZoneName => 40,
            _ => 9,
        };
        self.items.iter().map(longest).sum()
    }

    pub fn write(&self, out: &mut Vec<u8>, &ClockReading { days, time, nanos, offset, zone }: &ClockReading) {
        let civil = civil_from_days(days);
        let value = |field: Field| field.of(days, civil, time);
        for &item in &self.items {
            match item {
                Item::Byte(byte) => out.push(byte),
                Item::Padded(field) | Item::Unpadded(field) => {
                    let value = value(field);
                    out.extend((value < 0).then_some(b'-'));
                    let padded = matches!(item, Item::Padded(_)) && value >= 0;
                    write_padded(out, value.unsigned_abs(), if padded { field.shape().0 } else { 1 });
                }
                Item::Name(field, names, length) => {
                    out.extend(names[(value(field) - field.shape().1) as usize].bytes().take(length))
                }
                Item::Fraction(digits) => write_padded(
                    out,
                    (value(Field::Microsecond) * 1000 + nanos) as u64 / 10u64.pow(9 - digits),
                    digits as usize,
                ),
                Item::DaySuffix => out.extend_from_slice(match civil.day {
                    1 | 21 | 31 => b"st",
                    2 | 22 => b"nd",
                    3 | 23 => b"rd",
                    _ => b"th",
                }),
                Item::UtcOffset => write_utc_offset(out, offset),
                Item::ZoneName => out.extend_from_slice(zone.as_bytes()),
            }
        }
    }

    /// The timestamp, in UTC if the text has an offset. Fields that the format lacks are those of 1900-01-01.
    pub fn parse(&self, text: &[u8]) -> Option<i64> {
        let mut reader = Reader(text.trim_ascii());
        let (mut fields, mut offset) = ([None; FIELDS], 0);
        for &item in &self.items {
            if self.skips_spaces {
                reader.skip_spaces();
            }
            let (field, value) = match item {
                Item::Padded(field) | Item::Unpadded(field) => {
                    let (digits, least, greatest) = field.shape();
                    (field, reader.number(1..=digits).filter(|value| (least..=greatest).contains(value))?)
                }
                Item::Name(field, names, length) => {
                    let place = names.iter().position(|name| reader.take_word(&name[..length.min(name.len())]))?;
                    (field, place as i64 + field.shape().1)
                }
                Item::Fraction(digits) => {
                    let before = reader.0.len();
                    let value = reader.number(1..=digits as usize)?;
                    (Field::Microsecond, value * 1_000_000 / 10i64.pow((before - reader.0.len()) as u32))
                }
                _ => {
                    offset += skip(&mut reader, item)?;
                    continue;
                }
            };
            fields[field as usize] = Some(value);
        }
        let field = |field: Field| fields[field as usize];
        reader.0.is_empty().then(|| checked_timestamp(date_from(&field)?, time_from(&field) - offset))?
    }
}

/// Reads an item that is no field, and gives the offset from UTC that it states.
fn skip(reader: &mut Reader, item: Item) -> Option<i64> {
    let found = match item {
        Item::Byte(byte) if byte.is_ascii_whitespace() => {
            reader.skip_spaces();
            true
        }
        Item::Byte(byte) => reader.take(byte),
        Item::UtcOffset if !reader.0.is_empty() => return reader.utc_offset(),
        Item::ZoneName => ["UTC", "GMT", "Z"].iter().any(|name| reader.take_word(name)),
        Item::DaySuffix => ["st", "nd", "rd", "th"].iter().any(|suffix| reader.take_word(suffix)),
        _ => false,
    };
    found.then_some(0)
}

fn date_from(field: &dyn Fn(Field) -> Option<i64>) -> Option<i64> {
    let short_year = field(Field::YearOfCentury).map(|year| year + if year < 69 { 2000 } else { 1900 });
    let year = field(Field::Year).or(short_year).unwrap_or(1900);
    let new_year = days_from_civil(year, 1, 1);
    let weekday = field(Field::IsoWeekday).or(field(Field::Weekday));
    // `first` is the weekday on which the weeks start, and `week_one` the day on which the first of them does.
    let in_week = |week_one: i64, week: i64, first: i64| {
        week_one + (week - 1) * 7 + (weekday.unwrap_or(first) - first).rem_euclid(7)
    };
    let numbered = |week, first: i64| in_week(new_year + (first - iso_weekday(new_year)).rem_euclid(7), week, first);
    if field(Field::Month).or(field(Field::Day)).is_some() {
        return checked_date(year, field(Field::Month).unwrap_or(1), field(Field::Day).unwrap_or(1)).map(i64::from);
    }
    if let Some(day) = field(Field::DayOfYear) {
        return Some(new_year + day - 1).filter(|&days| days < days_from_civil(year + 1, 1, 1));
    }
    if field(Field::IsoYear).or(field(Field::IsoWeek)).is_some() {
        return Some(in_week(
            iso_year_start(field(Field::IsoYear).unwrap_or(year)),
            field(Field::IsoWeek).unwrap_or(1),
            1,
        ));
    }
    let by_week = field(Field::SundayWeek).map(|week| numbered(week, 0));
    Some(by_week.or(field(Field::MondayWeek).map(|week| numbered(week, 1))).unwrap_or(new_year))
}

fn time_from(field: &dyn Fn(Field) -> Option<i64>) -> i64 {
    let hour = field(Field::HourOfHalfDay).or(field(Field::Hour)).unwrap_or(0);
    let hour = match field(Field::Afternoon) {
        Some(afternoon) if hour <= 12 => hour % 12 + 12 * afternoon,
        _ => hour,
    };
    let [minute, second, micros] =
        [Field::Minute, Field::Second, Field::Microsecond].map(|part| field(part).unwrap_or(0));
    hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND + micros
}
