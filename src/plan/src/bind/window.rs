//! Calls with OVER. Each leaves a column in its place, and waits in its frame beside the calls that share its window.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{Comparison, Expr};
use basalt_compute::window::{Bound, Exclude, Frame as WindowFrame, Units, WindowFunction};
use basalt_storage::fold_name;
use basalt_types::{DataType, Result, bail, error};
use sqlparser::ast::{self, NamedWindowDefinition, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowType};

use super::frame::Clause;
use super::function::{WrittenCall, no_signature_of};
use super::location::Locate;
use super::subquery::Pending;
use super::{Binder, refuse};
use crate::logical::{Node, Plan, PositionalCall, SortKey, Window, WindowCall, Windowed};
use crate::parse::marker_text;

/// Each is an operator, and later stages recurse over those.
const MOST_WINDOWS: usize = 256;

/// A window as written, with what it takes from a named one.
#[derive(Default)]
pub struct Definition<'a> {
    pub partition: &'a [ast::Expr],
    pub order: &'a [ast::OrderByExpr],
    pub frame: Option<&'a ast::WindowFrame>,
    /// The whole clause, or nothing.
    pub exclude: &'a str,
}

impl<'a> Definition<'a> {
    pub fn new(over: &'a WindowType, named: &'a [NamedWindowDefinition]) -> Result<Self> {
        match over {
            WindowType::WindowSpec(spec) => Self::of(spec, named, 0),
            WindowType::NamedWindow(name) => Self::named(name, named, 0),
        }
    }

    fn named(name: &ast::Ident, named: &'a [NamedWindowDefinition], depth: usize) -> Result<Self> {
        const MOST_REFERENCES: usize = 64;
        let mut found = named.iter().filter(|known| fold_name(&known.0.value) == fold_name(&name.value));
        let definition = match (found.next(), found.next()) {
            (None, _) => {
                let error = error!(InvalidQuery, "Window \"{}\" is not defined in a WINDOW clause", name.value);
                Err(error.suggest(&name.value, named.iter().map(|known| known.0.value.as_str())))
            }
            (_, Some(_)) => Err(error!(AlreadyExists, "WINDOW defines \"{}\" twice", name.value)),
            _ if depth > MOST_REFERENCES => {
                Err(error!(InvalidQuery, "Window \"{}\" is defined in terms of itself", name.value))
            }
            (Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(spec))), _) => Self::of(spec, named, depth + 1),
            (Some(NamedWindowDefinition(_, NamedWindowExpr::NamedWindow(name))), _) => {
                Self::named(name, named, depth + 1)
            }
        };
        definition.at(name)
    }

    fn of(spec: &'a ast::WindowSpec, named: &'a [NamedWindowDefinition], depth: usize) -> Result<Self> {
        let ast::WindowSpec { window_name, partition_by, order_by: order, window_frame } = spec;
        let exclude = partition_by.first().and_then(marker_text);
        let partition = &partition_by[usize::from(exclude.is_some())..];
        let mut own = Self { partition, order, frame: window_frame.as_ref(), exclude: exclude.unwrap_or_default() };
        let Some(name) = window_name else { return Ok(own) };
        let base = Self::named(name, named, depth)?;
        let repeated = [
            (base.frame.is_some(), "a frame, so it is used without parentheses"),
            (!base.partition.is_empty() && !partition.is_empty(), "a PARTITION BY already"),
            (!base.order.is_empty() && !order.is_empty(), "an ORDER BY already"),
        ];
        if let Some((_, what)) = repeated.iter().find(|(present, _)| *present) {
            return Err(error!(InvalidQuery, "Window \"{}\" has {what}", name.value)).at(name);
        }
        own.partition = if partition.is_empty() { base.partition } else { partition };
        own.order = if order.is_empty() { base.order } else { order };
        Ok(own)
    }
}

impl<'a> Binder<'a> {
    pub(super) fn window_call(&mut self, written: &WrittenCall<'a>, over: &'a WindowType) -> Result<Expr> {
        self.frame().check_window_allowed("A window function")?;
        let definition = Definition::new(over, self.named_windows)?;
        let (mut partition, mut order) = (Vec::new(), self.sort_keys(definition.order)?);
        for key in definition.partition {
            partition.push(self.expr(key)?);
        }
        for key in partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)) {
            *key = self.repeatable(key.clone())?;
        }
        let mut call = WindowCall { function: self.windowed(written)?, frame: self.window_frame(&definition, &order)? };
        match &mut call.function {
            Windowed::Positional(own) if !own.function.reads_frame() => call.frame = WindowFrame::WHOLE,
            // Such a call needs no sort of the rows, or only one of its own.
            Windowed::Aggregate(own) if call.frame.is_whole() => match own.function {
                AggregateFunction::First | AggregateFunction::Last if own.order.is_empty() => {}
                function if function.minds_order() => own.order.append(&mut order),
                _ => order.clear(),
            },
            _ => {}
        }
        let (data_type, is_grouped) = (call.data_type().clone(), call.of_whole_partition().is_some());
        let column = self.new_column(&written.name, data_type.clone())?;
        let window = Window { partition, order, calls: vec![(column.id, call)] };
        let frame = self.frame();
        if window.exprs().iter().any(|expr| frame.has_window(expr)) {
            bail!(InvalidQuery, "A window function cannot be used within another. Compute the inner one in a subquery");
        }
        let shares = |known: &&mut Window| {
            (&known.partition, &known.order) == (&window.partition, &window.order)
                && (!window.order.is_empty() || known.calls[0].1.of_whole_partition().is_some() == is_grouped)
        };
        let Some(known) = frame.windows.iter_mut().find(shares) else {
            if frame.windows.len() == MOST_WINDOWS {
                bail!(LimitExceeded, "A SELECT can have at most {MOST_WINDOWS} different windows");
            }
            frame.windows.push(window);
            return Ok(column.to_expr());
        };
        let same = known.calls.iter().find(|(_, call)| *call == window.calls[0].1);
        if let Some((id, _)) = same.filter(|_| !window.exprs().iter().any(|expr| expr.is_volatile())) {
            return Ok(Expr::column(*id, data_type));
        }
        known.calls.extend(window.calls);
        Ok(column.to_expr())
    }

    fn windowed(&mut self, written: &WrittenCall<'a>) -> Result<Windowed> {
        let name = written.name.as_str();
        let function = match (WindowFunction::find(name), name) {
            (Some(function), _) => function,
            (_, "first") if written.ignores_nulls.is_some() => WindowFunction::FirstValue,
            (_, "last") if written.ignores_nulls.is_some() => WindowFunction::LastValue,
            _ => return self.aggregate_call(written).map(Windowed::Aggregate),
        };
        if written.distinct || written.filter.is_some() {
            bail!(InvalidQuery, "DISTINCT and FILTER are for aggregates, and {name} is not one");
        }
        if written.ignores_nulls.is_some() && !function.picks_value() {
            bail!(InvalidQuery, "IGNORE NULLS and RESPECT NULLS do not apply to {name}");
        }
        refuse(&[(!written.order.is_empty(), &format!("ORDER BY among the arguments of {name}"))])?;
        let arguments = self.exprs(&written.arguments)?;
        let signature = function.resolve(&Vec::from_iter(arguments.iter().map(|argument| argument.data_type.clone())));
        let signature = signature.ok_or_else(|| no_signature_of(name, &arguments, function.declaration().usage))?;
        let (arguments, ignores_nulls) =
            (self.cast_each(arguments, &signature.arguments)?, written.ignores_nulls == Some(true));
        Ok(Windowed::Positional(PositionalCall { function, arguments, ignores_nulls, data_type: signature.result }))
    }

    fn window_frame(&mut self, definition: &Definition<'a>, order: &[SortKey]) -> Result<WindowFrame<Expr>> {
        use WindowFrameBound::*;
        let (units, start, end) = match definition.frame {
            Some(ast::WindowFrame { units, start_bound, end_bound }) => (units, start_bound, end_bound.as_ref()),
            None => (&WindowFrameUnits::Range, &Preceding(None), None),
        };
        match (start, end.unwrap_or(&CurrentRow)) {
            (Following(None), _) => bail!(InvalidQuery, "A frame cannot start at UNBOUNDED FOLLOWING"),
            (_, Preceding(None)) => bail!(InvalidQuery, "A frame cannot end at UNBOUNDED PRECEDING"),
            (Following(_), CurrentRow | Preceding(_)) | (CurrentRow, Preceding(_)) => {
                bail!(InvalidQuery, "This frame ends before it starts. Write the earlier bound first")
            }
            _ => {}
        }
        let mut frame = WindowFrame::WHOLE;
        frame.units = match units {
            WindowFrameUnits::Rows => Units::Rows,
            WindowFrameUnits::Range => Units::Range,
            WindowFrameUnits::Groups => Units::Groups,
        };
        frame.exclude = match definition.exclude {
            "EXCLUDE CURRENT ROW" => Exclude::CurrentRow,
            "EXCLUDE GROUP" => Exclude::Group,
            "EXCLUDE TIES" => Exclude::Ties,
            _ => Exclude::Nothing,
        };
        for (side, bound) in [start, end.unwrap_or(&CurrentRow)].into_iter().enumerate() {
            frame.bounds[side] = match bound {
                // Without an order, all rows are peers.
                CurrentRow if order.is_empty() && frame.units != Units::Rows => Bound::Unbounded,
                CurrentRow => Bound::CurrentRow,
                Preceding(None) | Following(None) => Bound::Unbounded,
                Preceding(Some(offset)) => Bound::Preceding(self.edge(offset, true, &mut frame, order).at(&**offset)?),
                Following(Some(offset)) => Bound::Following(self.edge(offset, false, &mut frame, order).at(&**offset)?),
            };
        }
        if let Some(data_type) = frame.key.as_ref().map(|key| key.data_type.clone()) {
            frame.values_mut().for_each(|value| *value = value.clone().cast(&data_type));
        }
        if frame.is_whole() { Ok(WindowFrame::WHOLE) } else { Ok(frame) }
    }

    /// What a [`Bound`] holds. Under RANGE it also widens the frame's key until the two compare.
    fn edge(
        &mut self,
        offset: &'a ast::Expr,
        precedes: bool,
        frame: &mut WindowFrame<Expr>,
        order: &[SortKey],
    ) -> Result<Expr> {
        let offset = self.expr(offset)?;
        if frame.units != Units::Range {
            return self.cast(offset, &DataType::BigInt);
        }
        let [SortKey { expr, descending, .. }] = order else {
            bail!(InvalidQuery, "RANGE with an offset needs exactly one ORDER BY key. Use ROWS or GROUPS")
        };
        let mut key = self.copy(expr)?;
        if key.data_type.is_integer() && key.data_type != DataType::BigInt {
            // An edge may lie outside the type of the key.
            let wider = if key.data_type.may_be_wide() { DataType::HugeInt } else { DataType::BigInt };
            key = key.cast(&wider);
        }
        let edge = self.call(if precedes == *descending { "+" } else { "-" }, vec![key.clone(), offset])?;
        if edge.data_type.is_stored_as_bytes() {
            bail!(TypeMismatch, "RANGE with an offset needs a number or a time as its key, not {}", key.data_type);
        }
        let key = frame.key.take().unwrap_or(key);
        let compared = self.compare(key.clone(), Comparison::Less, edge.clone())?;
        let common = super::typing::common_type(compared.arguments.iter(), "The bounds of the frame")?;
        frame.key = Some(key.cast(&common));
        Ok(edge)
    }

    /// Those that need no sort come first, so that the rows are left in the order of the last window that has one.
    pub(super) fn add_windows(
        &mut self,
        mut plan: Plan,
        windows: Vec<Window>,
        pending: &mut Vec<Pending>,
    ) -> Result<Plan> {
        let (unordered, ordered): (Vec<_>, Vec<_>) = windows.into_iter().partition(|window| window.order.is_empty());
        for window in unordered.into_iter().chain(ordered) {
            plan = self.attach(plan, pending, &window.exprs())?.then(Node::Window(Box::new(window)));
        }
        Ok(plan)
    }

    /// Adds a column that numbers the rows of each partition in the order in which they come.
    pub(super) fn number_rows(&mut self, plan: Plan, partition: Vec<Expr>) -> Result<(Plan, Expr)> {
        let column = self.new_column("row_number", DataType::BigInt)?;
        let window = Window { partition, order: Vec::new(), calls: vec![(column.id, WindowCall::row_number())] };
        Ok((plan.then(Node::Window(Box::new(window))), column.to_expr()))
    }
}

impl super::frame::Frame {
    pub fn has_window(&self, expr: &Expr) -> bool {
        let is_call = |id| self.windows.iter().any(|window| window.calls.iter().any(|(known, _)| *known == id));
        !self.windows.is_empty() && expr.columns().any(is_call)
    }

    pub fn check_window_allowed(&self, what: &str) -> Result<()> {
        match self.clause {
            Clause::Plain("WHERE") => bail!(InvalidQuery, "{what} cannot be used in WHERE. Use QUALIFY"),
            Clause::Having => bail!(InvalidQuery, "{what} cannot be used in HAVING. Use QUALIFY"),
            Clause::Plain(place) => bail!(InvalidQuery, "{what} cannot be used in {place}"),
            _ => Ok(()),
        }
    }
}
