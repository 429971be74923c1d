//! The operators for time series.

use basalt_types::DataType;

use super::Writer;
use super::expr::list;
use crate::logical::{AsOfJoin, Fill, Filler};

impl Writer<'_> {
    pub(super) fn fill(&self, fill: &Fill, details: &mut Vec<String>) -> String {
        let names = &self.names;
        details.extend(fill.values.iter().map(|((id, value), filler)| {
            let with = match filler {
                Filler::Constant(constant) => names.expr(constant),
                Filler::Previous(source) if source == value => "PREV".into(),
                Filler::Previous(source) => format!("PREV({})", names.expr(source)),
                Filler::Linear => "LINEAR".into(),
            };
            format!("{} with {with}", names.column(*id))
        }));
        details.push("streamed: only the real buckets are sorted and held".into());
        let mut title = format!("Fill every {} of {}", names.expr(&fill.grid[0]), names.column(fill.time.0));
        for (word, bound) in [("from", &fill.from), ("to", &fill.to)] {
            title.extend(bound.iter().map(|bound| format!(" {word} {}", names.expr(bound))));
        }
        if !fill.keys.is_empty() {
            title += &format!(" for each ({})", self.outputs(&fill.keys));
        }
        title + if fill.descending { ", newest first" } else { "" }
    }

    pub(super) fn as_of_join(&self, join: &AsOfJoin, details: &mut Vec<String>) -> String {
        let compared = |[left, right]: &[_; 2], symbol: &str| {
            format!("{} {symbol} {}", self.names.operand(left), self.names.operand(right))
        };
        let symbol = format!("{}{}", if join.looks_ahead { "<" } else { ">" }, if join.strict { "" } else { "=" });
        let unit = match join.times[0].data_type {
            DataType::Date => "days",
            DataType::TimestampNs => "nanoseconds",
            _ => "microseconds",
        };
        details.extend(join.tolerance.map(|ticks| format!("at most {ticks} {unit} apart")));
        let terms = join.keys.iter().map(|key| compared(key, "=")).chain([compared(&join.times, &symbol)]);
        format!("{} join on {}", if join.outer { "Left as-of" } else { "As-of" }, list(terms))
    }
}
