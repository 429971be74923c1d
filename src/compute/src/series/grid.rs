//! A grid cuts time into half-open buckets, and numbers them consecutively.
//!
//! Grouping by the numbers instead of the starts keeps the keys dense, so that they index an array. Where times come in
//! order, no row is divided: the edges of the buckets are found among them by search.

use basalt_types::vector::bounds;
use basalt_types::{DataType, Error, Interval, Ints, Result, Selection, Value, bail, error};

use super::stride::{NANOS_PER_DAY, Stride, nanos_per_tick, parse_offset};
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND, add_interval, month_number, split_timestamp};
use crate::expr::grain::PERIODS;
use crate::scalar::floor_divide;
use crate::sort::ascends;
use crate::zone::Zone;

/// A search for an edge costs about as much as dividing this many rows.
const ROWS_PER_SEARCH: u64 = 64;
/// 1969-12-29.
const A_MONDAY: i64 = -3 * MICROS_PER_DAY;

mod layout;

pub use layout::{Layout, Step};

#[derive(Clone, Debug)]
pub struct Grid {
    spacing: Spacing,
    /// Earlier times join this bucket.
    lowest: i64,
    time_type: DataType,
}

#[derive(Clone, Debug)]
enum Spacing {
    /// Bucket `n` starts at `phase + n * width`.
    Even {
        width: i64,
        phase: i64,
    },
    Calendar(Calendar),
}

/// Bucket `n` starts when the zone's clocks first show `base` plus `n` steps plus `offset`.
#[derive(Clone, Debug)]
struct Calendar {
    /// One of these two is zero.
    months: i64,
    days: i64,
    base: i64,
    offset: i64,
    zone: Zone,
    nanos_per_tick: i128,
    /// What the origin has beyond whole microseconds.
    nanos: i128,
}

impl Grid {
    /// `arguments` are those of `timestamp_floor` but for the time: a stride, perhaps an origin, and perhaps an offset
    /// and a zone. None is NULL.
    pub fn new(arguments: &[Value], time_type: &DataType) -> Result<Self> {
        let text = |index: usize| String::from_utf8_lossy(arguments[index].as_bytes().unwrap_or_default());
        let origin = arguments.get(1).and_then(Value::stored_integer).map(|origin| origin as i64);
        let (offset, zone) = match arguments.len() {
            count @ 3.. => (parse_offset(&text(count - 2))?, Zone::find(&text(count - 1))?),
            _ => (0, Zone::UTC),
        };
        if *time_type == DataType::Date && (offset != 0 || !zone.is_utc()) {
            bail!(InvalidArgument, "a DATE has no time of day for a zone or an offset to move. Cast it to TIMESTAMP");
        }
        let (stride, tick) = (Stride::parse(&text(0))?, nanos_per_tick(time_type));
        let (base, months, days) = match stride {
            Stride::Nanos(_) => (-i64::from(zone.standard_offset()) * MICROS_PER_SECOND, 0, 0),
            Stride::Days(days) => (0, 0, days),
            Stride::Weeks(weeks) => (A_MONDAY, 0, 7 * weeks),
            Stride::Months(months) => (0, months, 0),
        };
        let start = origin.map_or(i128::from(base) * 1000, |origin| i128::from(origin) * tick);
        let mut grid = match stride.nanos().filter(|_| days == 0 || zone.is_utc()) {
            Some(width) if width % tick != 0 => {
                let unit = if tick == NANOS_PER_DAY { "days" } else { "microseconds" };
                bail!(InvalidArgument, "a {time_type} counts whole {unit}, so it has no buckets of '{}'", text(0))
            }
            Some(width) => {
                let ticks = |nanos: i128| i64::try_from(nanos / tick).map_err(|_| out_of_range());
                let origin = ticks(start + i128::from(offset) * 1000)?;
                let even = Self::even(ticks(width)?, origin, time_type);
                Self { lowest: origin.div_euclid(ticks(width)?), ..even }
            }
            None => {
                let start_micros = i64::try_from(start.div_euclid(1000)).ok();
                let base = origin.map_or(Some(base), |_| zone.local_time(start_micros?)).ok_or_else(out_of_range)?;
                let nanos = start.rem_euclid(1000);
                let calendar = Calendar { months, days, base, offset, zone, nanos_per_tick: tick, nanos };
                Self { spacing: Spacing::Calendar(calendar), lowest: 0, time_type: time_type.clone() }
            }
        };
        if origin.is_none() {
            grid.lowest = i64::MIN;
        }
        Ok(grid)
    }

    /// Buckets of one width, of which one starts at `origin`.
    pub(crate) fn even(width: i64, origin: i64, time_type: &DataType) -> Self {
        let spacing = Spacing::Even { width, phase: origin.rem_euclid(width) };
        Self { spacing, lowest: i64::MIN, time_type: time_type.clone() }
    }

    /// Buckets of whole months of microseconds, of which one starts at `base`.
    pub(crate) fn monthly(months: i64, base: i64, time_type: &DataType) -> Self {
        let calendar = Calendar { months, days: 0, base, offset: 0, zone: Zone::UTC, nanos_per_tick: 1000, nanos: 0 };
        Self { spacing: Spacing::Calendar(calendar), lowest: i64::MIN, time_type: time_type.clone() }
    }

    /// The bucket that a time is counted in.
    pub fn number(&self, time: i64) -> Result<i64> {
        Ok(self.number_around(time)?.max(self.lowest))
    }

    /// The last bucket that starts at or before a time, even if that is before the origin.
    pub fn number_around(&self, time: i64) -> Result<i64> {
        match &self.spacing {
            Spacing::Even { width, phase } => time.checked_sub(*phase).map(|time| time.div_euclid(*width)),
            Spacing::Calendar(calendar) => calendar.number(time),
        }
        .ok_or_else(out_of_range)
    }

    pub fn start(&self, number: i64) -> Result<i64> {
        let start = match &self.spacing {
            Spacing::Even { width, phase } => number.checked_mul(*width).and_then(|start| start.checked_add(*phase)),
            Spacing::Calendar(calendar) => calendar.start(number),
        };
        let fits = |start: &i64| self.time_type != DataType::Date || i32::try_from(*start).is_ok();
        start.filter(fits).ok_or_else(out_of_range)
    }

    /// Whether a bucket may have no length: a few zones have skipped a whole day.
    pub fn may_skip(&self) -> bool {
        matches!(self.spacing, Spacing::Calendar(Calendar { days: 1, .. }))
    }

    /// The bucket of each time.
    pub fn numbers(&self, times: &Ints) -> Result<Ints> {
        let Some(last_row) = times.len().checked_sub(1) else { return Ok(times.clone()) };
        let (first, last) = (self.number(times.get(0))?, self.number(times.get(last_row))?);
        if first <= last && last.abs_diff(first) <= last_row as u64 / ROWS_PER_SEARCH {
            if self.number(times.min()).is_ok_and(|least| self.number(times.max()).is_ok_and(|most| least == most)) {
                return Ok(Ints::repeat(first, times.len()));
            }
            if ascends(times) {
                return self.numbers_by_search(times, first, last);
            }
        }
        match self.spacing {
            Spacing::Even { width, phase }
                if self.number_around(times.min()).is_ok_and(|least| least >= self.lowest) =>
            {
                Ok(floor_divide(&if phase == 0 { times.clone() } else { times.shift(-phase) }, width))
            }
            _ => self.numbers_by_table(times),
        }
    }

    /// The starts of the buckets after `first`, through `last`.
    fn edges(&self, first: i64, last: i64) -> Result<Vec<i64>> {
        (first..last).map(|number| self.start(number + 1)).collect()
    }

    fn numbers_by_search(&self, times: &Ints, first: i64, last: i64) -> Result<Ints> {
        if first == last {
            return Ok(Ints::repeat(first, times.len()));
        }
        let ends = self.edges(first, last)?.into_iter().map(|edge| times.count_below(edge)).chain([times.len()]);
        if last - first > u8::MAX.into() {
            let mut codes = Vec::<u32>::with_capacity(times.len());
            ends.zip(0..).for_each(|(end, code)| codes.resize(end, code));
            return Ok(Ints::from_codes(codes, first, last));
        }
        let mut codes = Vec::with_capacity(times.len());
        ends.zip(0..=u8::MAX).for_each(|(end, code)| codes.resize(end, code));
        Ok(Ints::from_codes(codes, first, last))
    }

    /// Buckets are about equally long, so a proportion leads to the right edge or to one beside it.
    fn numbers_by_table(&self, times: &Ints) -> Result<Ints> {
        let times = times.values();
        let (least, greatest) = bounds(&times);
        let (first, last) = (self.number(least)?, self.number(greatest)?);
        if last.abs_diff(first) >= times.len() as u64 {
            return Ok(Ints::from_values(&times.iter().map(|&time| self.number(time)).collect::<Result<Vec<_>>>()?));
        }
        let edges = self.edges(first, last)?;
        // Where all edges are at whole days or hours, each of those can be given its bucket beforehand.
        let is_coarse = |period: &i64| greatest.abs_diff(least) / (*period as u64) < 8 * times.len() as u64;
        if let Some(period) =
            PERIODS.into_iter().find(|period| edges.iter().all(|edge| edge % period == 0)).filter(is_coarse)
        {
            let periods = floor_divide(&Ints::from_codes(times, least, greatest), period);
            let mut table = Vec::<u32>::new();
            let ends = edges.iter().map(|edge| edge / period).chain([periods.max() + 1]);
            ends.zip(0..).for_each(|(end, passed)| table.resize((end - periods.min()) as usize, passed));
            return Ok(Ints::from_codes(
                Selection::new(periods.offsets_from(periods.min())).gather(&table),
                first,
                last,
            ));
        }
        let (from, to) = (*edges.first().unwrap_or(&least), *edges.last().unwrap_or(&least));
        let scale = edges.len().saturating_sub(1) as f64 / to.abs_diff(from).max(1) as f64;
        let passed = |&time: &i64| {
            let mut passed = ((time.saturating_sub(from) as f64 * scale + 1.0) as usize).min(edges.len());
            while passed > 0 && time < edges[passed - 1] {
                passed -= 1;
            }
            while edges.get(passed).is_some_and(|&edge| edge <= time) {
                passed += 1;
            }
            passed as u32
        };
        Ok(Ints::from_codes(Vec::from_iter(times.iter().map(passed)), first, last))
    }

    /// The start of each bucket.
    pub fn starts(&self, numbers: &Ints) -> Result<Ints> {
        let (first, last) = (numbers.min(), numbers.max());
        match (&self.spacing, self.start(first), self.start(last)) {
            (&Spacing::Even { width, .. }, Ok(min), Ok(max)) if max.abs_diff(min) <= u32::MAX.into() => {
                let offsets = numbers.offsets_from(first);
                Ok(Ints::from_codes(Vec::from_iter(offsets.iter().map(|offset| offset * width as u32)), min, max))
            }
            (&Spacing::Even { width, phase }, Ok(min), Ok(max)) => {
                Ok(Ints::from_codes(Vec::from_iter(numbers.values().iter().map(|n| n * width + phase)), min, max))
            }
            (_, Ok(min), Ok(_)) if numbers.span() < numbers.len() as u64 => {
                let table = Ints::from_values(&[vec![min], self.edges(first, last)?].concat());
                Ok(table.gather(&Selection::new(numbers.offsets_from(first))))
            }
            _ => Ok(Ints::from_values(&numbers.values().iter().map(|&n| self.start(n)).collect::<Result<Vec<_>>>()?)),
        }
    }
}

impl Calendar {
    fn local_start(&self, number: i64) -> Option<i64> {
        let times = |step: i64| i32::try_from(number.checked_mul(step)?).ok();
        add_interval(self.base, Interval { months: times(self.months)?, days: times(self.days)?, micros: self.offset })
    }

    fn start(&self, number: i64) -> Option<i64> {
        let micros = self.zone.first_instant(self.local_start(number)?)?;
        i64::try_from((i128::from(micros) * 1000 + self.nanos) / self.nanos_per_tick).ok()
    }

    fn number(&self, time: i64) -> Option<i64> {
        let micros = i64::try_from(i128::from(time) * self.nanos_per_tick / 1000).ok()?;
        let (day, base) = (split_timestamp(micros).0, split_timestamp(self.base).0);
        let mut number = match self.days {
            0 => (month_number(day) - month_number(base)).div_euclid(self.months),
            days => (day - base).div_euclid(days),
        };
        while self.start(number)? > time {
            number -= 1;
        }
        while self.start(number + 1).is_some_and(|next| next <= time) {
            number += 1;
        }
        Some(number)
    }
}

fn out_of_range() -> Error {
    error!(Overflow, "a bucket of time starts outside the range of its type")
}
