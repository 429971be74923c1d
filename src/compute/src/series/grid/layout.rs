//! A grid as plain arithmetic, for another engine to compute.

use super::{Calendar, Grid, Spacing, nanos_per_tick};
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, month_number, month_start, split_timestamp};
use crate::zone::Offsets;

pub enum Step {
    Micros(i64),
    /// `first` is one of the months in which a bucket starts, counted from January 1970.
    Months {
        months: i64,
        first: i64,
    },
}

/// In microseconds. A time is moved by its offset and rounded down to a step, which its offset then moves back.
pub struct Layout {
    pub step: Step,
    /// Where one bucket starts; for months, how far into its month.
    pub origin: i64,
    /// These change in the middle of a bucket, far from any edge, and none is six hours from the last.
    pub offsets: Offsets,
    /// Earlier times count as this.
    pub lowest: Option<i64>,
}

impl Grid {
    /// `None` for nanoseconds, for a day that not every month has, and for a zone that has crossed the date line.
    pub fn layout(&self) -> Option<Layout> {
        let tick = i64::try_from(nanos_per_tick(&self.time_type) / 1000).ok().filter(|tick| *tick > 0)?;
        let lowest =
            if self.lowest == i64::MIN { None } else { Some(self.start(self.lowest).ok()?.checked_mul(tick)?) };
        let (step, origin, offsets) = match &self.spacing {
            Spacing::Even { width, phase } => {
                (Step::Micros(width.checked_mul(tick)?), phase * tick, Offsets::default())
            }
            Spacing::Calendar(calendar @ Calendar { months: 0, days, .. }) => {
                (Step::Micros(days.checked_mul(MICROS_PER_DAY)?), calendar.local_start(0)?, calendar.offsets()?)
            }
            Spacing::Calendar(calendar @ Calendar { months, base, offset, .. }) => {
                let month = month_number(split_timestamp(*base).0);
                let within =
                    Some(base - month_start(month) * MICROS_PER_DAY).filter(|within| *within < 28 * MICROS_PER_DAY)?;
                (Step::Months { months: *months, first: month - month_number(0) }, within + offset, calendar.offsets()?)
            }
        };
        Some(Layout { step, origin, offsets, lowest })
    }
}

impl Calendar {
    fn offsets(&self) -> Option<Offsets> {
        let of_zone = self.zone.offsets();
        let (mut offsets, mut done) = (Offsets { changes: Vec::new(), ..of_zone }, i64::MIN);
        for (instant, _) in &of_zone.changes {
            let around = self.number(*instant)?;
            for number in around.max(done)..=around + 2 {
                let (before, start) = (self.start(number - 1)?, self.start(number)?);
                offsets.change(before.midpoint(start), self.local_start(number)? - start);
            }
            done = around + 3;
        }
        let is_near = |offset: i64| (offset - offsets.last()).abs() < 6 * MICROS_PER_HOUR;
        (is_near(offsets.first) && offsets.changes.iter().all(|(_, offset)| is_near(*offset))).then_some(offsets)
    }
}
