//! The periods within which an expression of one timestamp column keeps its value. `year(ts) = 2025` is the same all
//! day long, so a table of a few thousand days answers it for any number of rows.

use basalt_types::{DataType, Value};

use super::{Expr, Operator};
use crate::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, Part};
use crate::text::TimeFormat;
use crate::zone::Zone;

/// Longest first. Each is a multiple of the next.
pub(crate) const PERIODS: [i64; 3] = [MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE];

#[derive(Clone, Copy)]
pub(super) struct Grain {
    /// One of [`PERIODS`], or 1.
    micros: i64,
    /// Whether it reads the session's clock, whose days need not start when those of UTC do.
    is_zoned: bool,
}

impl Grain {
    pub const FINEST: Self = Self { micros: 1, is_zoned: false };

    /// `arguments` are the grains of those that are not constant.
    pub fn of(expr: &Expr, arguments: impl Iterator<Item = Self>) -> Self {
        let finer = |a: Self, b: Self| Self { micros: a.micros.min(b.micros), is_zoned: a.is_zoned || b.is_zoned };
        Self::of_call(expr).or_else(|| arguments.reduce(finer)).unwrap_or(Self::FINEST)
    }

    pub fn micros_in(self, zone: &Zone) -> i64 {
        if self.is_zoned && *zone != Zone::UTC { 1 } else { self.micros }
    }

    /// For a function of a timestamp column and literals.
    fn of_call(expr: &Expr) -> Option<Self> {
        let mut literals = Vec::new();
        let mut times = expr.arguments.iter().filter(|argument| match &argument.operator {
            Operator::Literal(value) => {
                literals.push(value);
                false
            }
            _ => true,
        });
        let (Some(time), None) = (times.next(), times.next()) else { return None };
        let column = match (&time.operator, &time.data_type) {
            (Operator::Cast { .. }, DataType::Timestamp) => &time.arguments[0],
            _ => time,
        };
        let is_zoned = column.data_type == DataType::TimestampTz;
        column.as_column().filter(|_| is_zoned || column.data_type == DataType::Timestamp)?;
        let length = match (&expr.operator, &literals[..]) {
            (Operator::Cast { .. }, []) if expr.data_type == DataType::Date => MICROS_PER_DAY,
            (Operator::Call(function), literals) => match (function.name, literals) {
                ("dayname" | "monthname", []) => MICROS_PER_DAY,
                ("date_part" | "date_trunc", [Value::Text(part)]) => length_of(Part::find(part.as_bytes())?),
                ("strftime", [Value::Text(format)]) => TimeFormat::new(format).ok()?.grain(),
                ("date_format", [Value::Text(format)]) => TimeFormat::mysql(format).ok()?.grain(),
                ("time_bucket", [Value::Interval(width)]) => width.micros,
                (name, []) => length_of(Part::find(name.as_bytes())?),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { micros: PERIODS.into_iter().find(|period| length % period == 0)?, is_zoned })
    }
}

/// Less its whole days.
fn length_of(part: Part) -> i64 {
    part.length().map_or(i64::from(part == Part::Epoch), |length| length.micros)
}
