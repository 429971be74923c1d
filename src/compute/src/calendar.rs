//! The proleptic Gregorian calendar, over the whole range of DATE. Year 0 is 1 BC.
//!
//! Both conversions count years from March, which puts the leap day last and makes the months' lengths a linear
//! pattern, and split time into cycles of 400 years, which all have the same number of days.

use basalt_types::Interval;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = Interval::MICROS_PER_DAY;

const DAYS_PER_CYCLE: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i64,
    /// From 1.
    pub month: i64,
    /// From 1.
    pub day: i64,
}

/// Days since 1970-01-01. The fields are not checked; see [`checked_date`].
#[inline]
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let century = year.div_euclid(100);
    year * 365 + (year >> 2) - century + (century >> 2) + (153 * month + 2) / 5 + day - 1 - DAYS_BEFORE_EPOCH
}

#[inline]
pub fn civil_from_days(days: i64) -> Civil {
    let days = days + DAYS_BEFORE_EPOCH;
    let cycle = days.div_euclid(DAYS_PER_CYCLE);
    let quarter_days = 4 * (days - cycle * DAYS_PER_CYCLE) as u32 + 3;
    let century = quarter_days / DAYS_PER_CYCLE as u32;
    let in_century = (quarter_days % DAYS_PER_CYCLE as u32) | 3;
    let day_of_year = in_century % 1461 / 4;
    let month = (5 * day_of_year + 2) / 153;
    Civil {
        year: cycle * 400 + i64::from(century * 100 + in_century / 1461 + u32::from(month >= 10)),
        month: i64::from(if month < 10 { month + 3 } else { month - 9 }),
        day: i64::from(day_of_year - (153 * month + 2) / 5 + 1),
    }
}

#[inline]
pub fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The date, if the calendar has it and DATE can hold it.
#[inline]
pub fn checked_date(year: i64, month: i64, day: i64) -> Option<i32> {
    let exists = i32::try_from(year).is_ok() && (1..=12).contains(&month) && day >= 1;
    if !exists || (day > 28 && day > days_in_month(year, month)) {
        return None;
    }
    days_from_civil(year, month, day).try_into().ok()
}

/// The day of a timestamp, and the microseconds since its midnight.
#[inline]
pub fn split_timestamp(micros: i64) -> (i64, i64) {
    (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY))
}

#[inline]
pub fn checked_timestamp(days: i64, micros: i64) -> Option<i64> {
    // The midnight before the earliest timestamp is itself out of range.
    let (days, micros) = if days < 0 { (days + 1, micros - MICROS_PER_DAY) } else { (days, micros) };
    // Comparing with constants spares WebAssembly the library call behind `checked_mul`.
    (days.abs() <= i64::MAX / MICROS_PER_DAY).then(|| days * MICROS_PER_DAY)?.checked_add(micros)
}

/// Monday is 1 and Sunday 7.
pub fn iso_weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7) + 1
}

/// The ISO year and week: a week belongs to the year that holds its Thursday.
pub fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days + 4 - iso_weekday(days);
    let year = civil_from_days(thursday).year;
    (year, (thursday - days_from_civil(year, 1, 1)) / 7 + 1)
}

/// Months since the start of the year 0.
pub fn month_number(days: i64) -> i64 {
    let Civil { year, month, .. } = civil_from_days(days);
    year * 12 + month - 1
}

/// The first day of a month that is counted as by [`month_number`].
pub fn month_start(months: i64) -> i64 {
    days_from_civil(months.div_euclid(12), months.rem_euclid(12) + 1, 1)
}

/// The Monday of an ISO year's first week, which is the one with 4 January.
pub fn iso_year_start(year: i64) -> i64 {
    let fourth = days_from_civil(year, 1, 4);
    fourth + 1 - iso_weekday(fourth)
}

/// Stops at the end of a shorter month.
pub fn add_months(days: i64, months: i32) -> i64 {
    let Civil { year, month, day } = civil_from_days(days);
    let months = year * 12 + month - 1 + i64::from(months);
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
    days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// Adds the months first, then the days and the time.
pub fn add_interval(timestamp: i64, interval: Interval) -> Option<i64> {
    let (days, time) = split_timestamp(timestamp);
    let days = if interval.months == 0 { days } else { add_months(days, interval.months) } + i64::from(interval.days);
    let (more_days, more_time) = split_timestamp(interval.micros);
    let (carry, time) = split_timestamp(time + more_time);
    checked_timestamp(days + more_days + carry, time)
}

/// A unit of time or a field of a date, as named in intervals, `date_part`, `date_trunc` and `date_diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Millennium,
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    YearWeek,
    Era,
    Epoch,
}

impl Part {
    const SPELLINGS: &[(Self, &[&str])] = &[
        (Self::Year, &["year", "years", "y", "yr", "yrs"]),
        (Self::Month, &["month", "months", "mon", "mons"]),
        (Self::Day, &["day", "days", "d", "dayofmonth"]),
        (Self::Hour, &["hour", "hours", "h", "hr", "hrs"]),
        (Self::Minute, &["minute", "minutes", "m", "min", "mins"]),
        (Self::Second, &["second", "seconds", "s", "sec", "secs"]),
        (Self::Millisecond, &["millisecond", "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds"]),
        (Self::Microsecond, &["microsecond", "microseconds", "us", "usec", "usecs", "usecond", "useconds"]),
        (Self::Week, &["week", "weeks", "w", "weekofyear"]),
        (Self::Quarter, &["quarter", "quarters"]),
        (Self::Decade, &["decade", "decades", "dec", "decs"]),
        (Self::Century, &["century", "centuries", "cent"]),
        (Self::Millennium, &["millennium", "millennia", "millenniums", "mil", "mils"]),
        (Self::DayOfWeek, &["dayofweek", "dow", "weekday"]),
        (Self::IsoDayOfWeek, &["isodow"]),
        (Self::DayOfYear, &["dayofyear", "doy"]),
        (Self::IsoYear, &["isoyear"]),
        (Self::YearWeek, &["yearweek"]),
        (Self::Era, &["era"]),
        (Self::Epoch, &["epoch"]),
    ];

    pub fn find(name: &[u8]) -> Option<Self> {
        let matches = |spelling: &&str| spelling.as_bytes().eq_ignore_ascii_case(name);
        Self::SPELLINGS.iter().find(|(_, spellings)| spellings.iter().any(matches)).map(|(part, _)| *part)
    }

    pub fn name(self) -> &'static str {
        Self::SPELLINGS.iter().find(|(part, _)| *part == self).map_or("", |(_, spellings)| spellings[0])
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::SPELLINGS.iter().map(|(_, spellings)| spellings[0])
    }

    /// One of this unit, if it is a length of time. Exactly one field of the interval is set.
    pub fn length(self) -> Option<Interval> {
        let (months, days, micros) = match self {
            Self::Millennium => (12_000, 0, 0),
            Self::Century => (1200, 0, 0),
            Self::Decade => (120, 0, 0),
            Self::Year => (12, 0, 0),
            Self::Quarter => (3, 0, 0),
            Self::Month => (1, 0, 0),
            Self::Week => (0, 7, 0),
            Self::Day => (0, 1, 0),
            Self::Hour => (0, 0, MICROS_PER_HOUR),
            Self::Minute => (0, 0, MICROS_PER_MINUTE),
            Self::Second => (0, 0, MICROS_PER_SECOND),
            Self::Millisecond => (0, 0, 1000),
            Self::Microsecond => (0, 0, 1),
            _ => return None,
        };
        Some(Interval { months, days, micros })
    }
}

pub fn add_intervals(left: Interval, right: Interval) -> Option<Interval> {
    Some(Interval {
        months: left.months.checked_add(right.months)?,
        days: left.days.checked_add(right.days)?,
        micros: left.micros.checked_add(right.micros)?,
    })
}

pub fn multiply_interval(interval: Interval, factor: i64) -> Option<Interval> {
    let field = |value: i32| factor.checked_mul(value.into())?.try_into().ok();
    Some(Interval {
        months: field(interval.months)?,
        days: field(interval.days)?,
        micros: interval.micros.checked_mul(factor)?,
    })
}

/// Multiplies by a fraction. What is left of a month becomes days, at 30 a month, and what is left of a day, time.
pub fn scale_interval(interval: Interval, factor: f64) -> Option<Interval> {
    let to_millionths = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days) = (f64::from(interval.months) * factor, f64::from(interval.days) * factor);
    let spilled_days = to_millionths(months.fract() * 30.0);
    let spilled_seconds = to_millionths((spilled_days.fract() + days.fract()) * 86_400.0);
    let days = days.trunc() + spilled_days.trunc() + (spilled_seconds / 86_400.0).trunc();
    let micros = (interval.micros as f64 * factor + spilled_seconds % 86_400.0 * 1e6).round_ties_even();
    let fits = months.abs() <= i32::MAX.into() && days.abs() <= i32::MAX.into() && micros.abs() < i64::MAX as f64;
    fits.then_some(Interval { months: months as i32, days: days as i32, micros: micros as i64 })
}
