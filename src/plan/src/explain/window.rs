//! Windows and their frames, as text.

use basalt_compute::expr::Expr;
use basalt_compute::window::{Bound, Exclude, Frame, Units};

use super::Writer;
use crate::logical::{Window, WindowCall, Windowed};

impl Writer<'_> {
    pub(super) fn window(&self, window: &Window, details: &mut Vec<String>) -> String {
        details.extend(window.calls.iter().map(|(id, call)| self.names.defined(*id, self.window_call(call))));
        let mut title = "Window".to_owned();
        if !window.partition.is_empty() {
            title += &format!(" for each ({})", self.names.exprs(&window.partition));
        }
        if !window.order.is_empty() {
            title += &format!(" ordered by {}", self.order(&window.order));
        }
        title
    }

    fn window_call(&self, WindowCall { function, frame }: &WindowCall) -> String {
        let call = match function {
            Windowed::Aggregate(call) => self.call(call),
            Windowed::Positional(call) => {
                let nulls = if call.ignores_nulls { " IGNORE NULLS" } else { "" };
                format!("{}({}{nulls})", call.function.declaration().name(), self.names.exprs(&call.arguments))
            }
        };
        if frame.is_whole() { call } else { format!("{call} over {}", self.frame(frame)) }
    }

    fn frame(&self, Frame { units, bounds: [start, end], exclude, .. }: &Frame<Expr>) -> String {
        let bound = |bound: &Bound<Expr>, unbounded: &str| match bound {
            Bound::Unbounded => unbounded.to_owned(),
            Bound::CurrentRow => "current".to_owned(),
            Bound::Preceding(edge) | Bound::Following(edge) if *units == Units::Range => self.names.expr(edge),
            Bound::Preceding(offset) => format!("{} before", self.names.operand(offset)),
            Bound::Following(offset) => format!("{} after", self.names.operand(offset)),
        };
        let name = match units {
            Units::Rows => "rows",
            Units::Range => "range",
            Units::Groups => "groups",
        };
        let without = match exclude {
            Exclude::Nothing => "",
            Exclude::CurrentRow => " without the row",
            Exclude::Group => " without the row and its ties",
            Exclude::Ties => " without the row's ties",
        };
        format!("{name} from {} to {}{without}", bound(start, "first"), bound(end, "last"))
    }
}
