//! Dates and times.
//!
//! The cluster's session is in UTC, and its own rules for zones are never used, since they may be of another year than
//! Basalt's. Where a zone matters, its changes of offset travel with the query.

use basalt_compute::calendar::{MICROS_PER_DAY, Part, days_from_civil, iso_weekday};
use basalt_compute::expr::Expr;
use basalt_compute::scalar::{ScalarFunction, grid_of};
use basalt_compute::series::{Layout, Step};
use basalt_compute::text::{MONTHS, WEEKDAYS};
use basalt_compute::zone::{LAST_LISTED_CHANGE, Offsets};
use basalt_types::{DataType, Interval, Value};

use super::expr::Scope;
use super::values::{cast, literal};
use super::{Sql, sql};

const MILLISECOND: i64 = 1000;

fn number(number: i64) -> Sql {
    sql!(if number < 0 { "($0)" } else { "$0" }, Sql::number(number.into()))
}

/// A date or an instant as a plain timestamp, in UTC.
fn plain(time: Sql, data_type: &DataType) -> Option<Sql> {
    match data_type {
        DataType::Timestamp => Some(time),
        DataType::Date => cast(&time, &DataType::Timestamp),
        DataType::TimestampTz => Some(sql!("CAST($0 AT TIME ZONE 'UTC' AS timestamp(6))", time)),
        _ => None,
    }
}

fn typed(time: Sql, data_type: &DataType) -> Sql {
    match data_type {
        DataType::Date => sql!("CAST($0 AS date)", time),
        DataType::TimestampTz => sql!("with_timezone($0, 'UTC')", time),
        _ => time,
    }
}

/// The whole units since 1970, of one microsecond or a thousand. Trino's own arithmetic stops at milliseconds.
fn count(time: &Sql, unit: i64) -> Sql {
    let millis = sql!("date_diff('millisecond', TIMESTAMP '1970-01-01', date_trunc('millisecond', $0))", time);
    match unit {
        MILLISECOND => millis,
        _ => sql!("($0 * 1000 + CAST(substr(CAST(CAST($1 AS time(6)) AS varchar), 13) AS bigint))", millis, time),
    }
}

/// `date_add` takes only 32 bits.
fn later(time: &Sql, millis: &Sql) -> Sql {
    sql!("($0 + INTERVAL '0.001' SECOND * ($1))", time, millis)
}

fn time_at(count: &Sql, unit: i64) -> Sql {
    match unit {
        MILLISECOND => later(&sql!("TIMESTAMP '1970-01-01 00:00:00.000'"), count),
        _ => sql!("CAST(from_unixtime_nanos(CAST($0 AS decimal(19, 0)) * 1000) AS timestamp(6))", count),
    }
}

/// Down to `phase` plus a multiple of `width`. Division truncates, so the count is first lifted above zero.
fn snap(count: &Sql, width: i64, phase: i64) -> Sql {
    let lift = (1 << 62) / width * width - phase.rem_euclid(width);
    sql!("(($0 + $1) / $2 * $2 - $1)", count, number(lift), number(width))
}

/// The milliseconds by which the clocks are ahead at `millis`.
fn offset_at(millis: &Sql, offsets: &Offsets) -> Sql {
    let Offsets { first, changes, goes_on } = offsets;
    if changes.is_empty() {
        return number(first / MILLISECOND);
    }
    // ARRAY[…] takes at most 254 items.
    let array = |micros: &mut dyn Iterator<Item = &i64>| {
        let items = Sql::clause("", ",", micros.map(|micros| Sql::number((micros / MILLISECOND).into())).collect());
        sql!("CAST(JSON '[$0]' AS array(bigint))", items)
    };
    let mut millis = sql!("coalesce($0, 0)", millis);
    if *goes_on {
        // Later changes fall as in any year whose March starts on the same weekday.
        let marches = (2088..2099).map(|year| days_from_civil(year, 3, 1));
        let starts = Vec::from_iter(
            (1..=7)
                .flat_map(|weekday| marches.clone().find(|day| iso_weekday(*day) == weekday))
                .map(|day| day * MICROS_PER_DAY),
        );
        let march = sql!(
            "date_add('month', 2, date_trunc('year', date_add('month', -2, $0)))",
            time_at(&sql!("v"), MILLISECOND)
        );
        millis = sql!(
            "transform(ARRAY[$0], v -> IF(v < $1, v, v - $2 + $3[day_of_week($4)]))[1]",
            millis,
            number(LAST_LISTED_CHANGE / MILLISECOND),
            count(&march, MILLISECOND),
            array(&mut starts.iter()),
            march
        );
    }
    sql!(
        "$0[width_bucket($1, $2) + 1]",
        array(&mut [first].into_iter().chain(changes.iter().map(|(_, offset)| offset))),
        millis,
        array(&mut changes.iter().map(|(start, _)| start))
    )
}

fn bucket(time: Sql, Layout { step, origin, offsets, lowest }: &Layout) -> Option<Sql> {
    let time = match lowest {
        Some(lowest) => sql!("greatest($0, $1)", time, literal(&Value::Timestamp(*lowest), &DataType::Timestamp)?),
        None => time,
    };
    let is_whole = |micros: i64| micros % MILLISECOND == 0;
    let is_utc = offsets.first == 0 && offsets.changes.is_empty();
    let millis = count(&time, MILLISECOND);
    let local = if is_utc { millis } else { sql!("($0 + $1)", millis, offset_at(&millis, offsets)) };
    let start = match *step {
        Step::Micros(width) if is_whole(width) && is_whole(*origin) => {
            snap(&local, width / MILLISECOND, origin / MILLISECOND)
        }
        Step::Micros(width) if is_utc => return Some(time_at(&snap(&count(&time, 1), width, *origin), 1)),
        Step::Months { months, first } if is_whole(*origin) => {
            let shift = number(origin / MILLISECOND);
            let moved = time_at(&sql!("$0 - $1", local, shift), MILLISECOND);
            let month = sql!("date_diff('month', TIMESTAMP '1970-01-01', date_trunc('month', $0))", moved);
            let start = sql!("date_add('month', $0, TIMESTAMP '1970-01-01')", snap(&month, months, first));
            sql!("($0 + $1)", count(&start, MILLISECOND), shift)
        }
        _ => return None,
    };
    let nearly = sql!("$0 - $1", start, number(offsets.last() / MILLISECOND));
    Some(time_at(&if is_utc { start } else { sql!("$0 - $1", start, offset_at(&nearly, offsets)) }, MILLISECOND))
}

fn field(part: Part) -> Option<&'static str> {
    Some(match part {
        Part::Year => "year($0)",
        Part::Quarter => "quarter($0)",
        Part::Month => "month($0)",
        Part::Week => "week($0)",
        Part::Day => "day($0)",
        Part::Hour => "hour($0)",
        Part::Minute => "minute($0)",
        Part::Second => "second($0)",
        Part::IsoYear => "year_of_week($0)",
        Part::DayOfWeek => "(day_of_week($0) % 7)",
        Part::IsoDayOfWeek => "day_of_week($0)",
        Part::DayOfYear => "day_of_year($0)",
        _ => return None,
    })
}

/// From `strftime`'s letters to those of Trino's `date_format`, for the ones that give only digits.
fn format_of(format: &str) -> Option<String> {
    let mut pieces = format.split('%');
    let mut translated = pieces.next()?.to_owned();
    for piece in pieces {
        let at = "YmdHMS".find(piece.chars().next()?)?;
        translated.extend(["%", &"YmdHis"[at..=at], &piece[1..]]);
    }
    Some(translated)
}

impl Scope<'_> {
    /// What the session's clocks show.
    fn local(&self, time: Sql, data_type: &DataType) -> Option<Sql> {
        let zone = &self.statement.zone;
        let time = plain(time, data_type)?;
        if *data_type != DataType::TimestampTz || zone.is_utc() {
            return Some(time);
        }
        Some(later(&time, &offset_at(&count(&time, MILLISECOND), &zone.offsets())))
    }

    /// From what the session's clocks show.
    fn of_local(&self, time: Sql, data_type: &DataType) -> Sql {
        if *data_type != DataType::TimestampTz || self.statement.zone.is_utc() {
            return typed(time, data_type);
        }
        let mut offsets = self.statement.zone.offsets();
        offsets.changes.iter_mut().for_each(|(start, offset)| *start += *offset);
        typed(later(&time, &sql!("- $0", offset_at(&count(&time, MILLISECOND), &offsets))), data_type)
    }

    pub fn cast_time(&self, time: Sql, from: &DataType, to: &DataType) -> Option<Sql> {
        Some(self.of_local(self.local(time, from)?, to))
    }

    pub fn time_call(&self, function: &ScalarFunction, arguments: &[Expr], result: &DataType) -> Option<Sql> {
        use DataType::*;
        let local = |time: &Expr| match time.data_type {
            Date => self.expr(time),
            _ => self.local(self.expr(time)?, &time.data_type),
        };
        let utc = |time: &Expr| plain(self.expr(time)?, &time.data_type);
        let part = |name: &str, time: &Expr| {
            let part = Part::find(name.as_bytes())?;
            let is_of_day = time.data_type == Date && part.length().is_some_and(|unit| unit.micros > 0);
            Some(sql!(field(part)?, if is_of_day { utc(time)? } else { local(time)? }))
        };
        match (function.name, arguments) {
            ("date_trunc", [name, time])
                if let Some(part) = Part::find(self.text(name)?.as_bytes())
                    && field(part).and(part.length()).is_some() =>
            {
                Some(self.of_local(sql!("date_trunc($0, $1)", Sql::text(part.name()), local(time)?), result))
            }
            ("date_trunc" | "time_bucket" | "timestamp_floor", _) => self.bucket(function, arguments),
            ("date_part", [name, time]) if *result == BigInt => part(&self.text(name)?, time),
            ("epoch_us", [time]) => Some(count(&utc(time)?, 1)),
            ("epoch", [time]) => Some(sql!("(CAST($0 AS double) / 1e6)", count(&utc(time)?, 1))),
            ("strftime", [time, format]) => {
                let time = self.local(self.expr(time)?, &time.data_type)?;
                Some(sql!(
                    "date_format(date_trunc('second', $0), $1)",
                    time,
                    Sql::text(&format_of(&self.text(format)?)?)
                ))
            }
            ("-", [end, start]) if *result == BigInt => {
                Some(sql!("date_diff('day', $0, $1)", self.expr(start)?, self.expr(end)?))
            }
            ("date_diff", [name, start, end])
                if start.data_type != Time && Part::find(self.text(name)?.as_bytes())? == Part::Day =>
            {
                Some(sql!("date_diff('day', $0, $1)", typed(local(start)?, &Date), typed(local(end)?, &Date)))
            }
            (name @ ("monthname" | "dayname"), [time]) => {
                let (form, names) = match name {
                    "dayname" => ("ARRAY[$0][day_of_week($1)]", &WEEKDAYS[..]),
                    _ => ("ARRAY[$0][month($1)]", &MONTHS[..]),
                };
                Some(sql!(form, Sql::list(names.iter().map(|name| Sql::text(name)).collect()), local(time)?))
            }
            (sign @ ("+" | "-"), [time, days]) if days.data_type == BigInt => {
                let form = if sign == "+" { "date_add('day', $1, $0)" } else { "date_add('day', - $1, $0)" };
                Some(sql!(form, self.expr(time)?, self.expr(days)?))
            }
            (sign @ ("+" | "-"), [time, interval]) if let Some(Value::Interval(interval)) = self.constant(interval) => {
                Some(typed(self.moved(utc(time)?, interval, if sign == "+" { 1 } else { -1 }, result)?, result))
            }
            (name, [time]) => part(name, time),
            _ => None,
        }
    }

    fn moved(
        &self,
        mut time: Sql,
        Interval { months, days, micros }: Interval,
        sign: i64,
        result: &DataType,
    ) -> Option<Sql> {
        let needs_zone = *result == DataType::TimestampTz && !self.statement.zone.is_utc() && (months, days) != (0, 0);
        if needs_zone || micros % MILLISECOND != 0 {
            return None;
        }
        if months != 0 {
            time = sql!("date_add('month', $0, $1)", number(sign * i64::from(months)), time);
        }
        Some(later(&time, &number(sign * (i64::from(days) * (MICROS_PER_DAY / MILLISECOND) + micros / MILLISECOND))))
    }

    /// The time is the second argument. An origin that is not constant is that of ALIGN TO FIRST OBSERVATION.
    fn bucket(&self, function: &ScalarFunction, arguments: &[Expr]) -> Option<Sql> {
        let (data_type, others) = (&arguments[1].data_type, arguments[..1].iter().chain(&arguments[2..]));
        let time = plain(self.expr(&arguments[1])?, data_type)?;
        let constants = Vec::from_iter(others.map_while(|other| self.constant(other)));
        let layout = grid_of(function, &constants, data_type, &self.statement.zone)?.layout()?;
        let start = match (arguments, &layout.step) {
            _ if constants.len() + 1 == arguments.len() => bucket(time, &layout)?,
            ([_, _, origin], Step::Micros(width)) if function.name == "timestamp_floor" => {
                let (time, origin) = (count(&time, 1), count(&plain(self.expr(origin)?, data_type)?, 1));
                time_at(&sql!("($1 + greatest($0 - $1, 0) / $2 * $2)", time, origin, number(*width)), 1)
            }
            _ => return None,
        };
        Some(typed(start, data_type))
    }
}
