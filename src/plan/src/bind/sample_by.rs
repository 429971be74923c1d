//! SAMPLE BY. It groups by `timestamp_floor` and the other selected columns, sorts by that, and perhaps fills.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{Comparison, Expr};
use basalt_compute::series::{Grid, Stride, parse_offset};
use basalt_compute::window::Frame as WindowFrame;
use basalt_compute::zone::Zone;
use basalt_types::{DataType, Result, Value, bail, error};
use sqlparser::ast::{self, GroupByExpr, SelectItem};

use super::Binder;
use super::fill::Fillers;
use super::location::Locate;
use super::ordering::Output;
use super::select_list::Item;
use super::time::{ascending, is_time};
use super::typing::literal;
use crate::logical::{AggregateCall, Fill, Node, Plan, Window, WindowCall, Windowed};
use crate::parse::{SAMPLE_PARTS, marker_text};

/// The clause as it is written.
pub struct SampleBy<'a> {
    stride: &'a ast::Expr,
    from: Option<&'a ast::Expr>,
    to: Option<&'a ast::Expr>,
    pub fills: Vec<&'a ast::Expr>,
    by_first_row: bool,
    zone: Option<&'a ast::Expr>,
    offset: Option<&'a ast::Expr>,
}

impl<'a> SampleBy<'a> {
    /// The parser restates the clause as a GROUP BY with markers.
    pub fn of(group_by: &'a GroupByExpr) -> Result<Option<Self>> {
        let GroupByExpr::Expressions(written, _) = group_by else { return Ok(None) };
        let mut written = written.iter().peekable();
        let mut parts = [None; SAMPLE_PARTS.len()];
        for (part, (words, has_value)) in parts.iter_mut().zip(SAMPLE_PARTS) {
            let Some(marker) = written.next_if(|syntax| marker_text(syntax) == Some(words)) else { continue };
            let value = if has_value { written.next_if(|next| marker_text(next).is_none()) } else { Some(marker) };
            *part = Some(value.ok_or_else(|| error!(Syntax, "Syntax error: {words} needs a value")).at(marker)?);
        }
        let [Some(stride), from, to, fills, by_first_row, _, zone, offset] = parts else { return Ok(None) };
        if let Some(other) = written.next() {
            return Err(error!(Syntax, "Syntax error: SAMPLE BY takes its keys from the select list")).at(other);
        }
        if let Some(marker) = by_first_row.filter(|_| from.is_some() || to.is_some()) {
            return Err(error!(InvalidQuery, "ALIGN TO FIRST OBSERVATION cannot be used with FROM or TO")).at(marker);
        }
        let fills = fills.map_or_else(Vec::new, super::comparison::row_of);
        Ok(Some(Self { stride, from, to, fills, by_first_row: by_first_row.is_some(), zone, offset }))
    }
}

/// The clause once it is bound.
pub struct Sampling {
    pub time: Expr,
    /// The arguments of `timestamp_floor` but for the time.
    grid: Vec<Expr>,
    /// Set when the input is prepared.
    first_time: Option<Expr>,
    by_first_row: bool,
    from: Option<Expr>,
    to: Option<Expr>,
    fillers: Option<Fillers>,
}

impl<'a> Binder<'a> {
    /// Sets the frame's keys, of which the first is the time itself until [`Binder::in_buckets`] rounds it.
    pub(super) fn sample_by(
        &mut self,
        written: &SampleBy<'a>,
        input: &Plan,
        (list, items): (&[SelectItem], &[Item]),
    ) -> Result<Sampling> {
        if list.is_empty()
            || list.iter().any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)))
        {
            bail!(
                InvalidQuery,
                "wildcard column select is not allowed in sample-by queries. Select keys and aggregates"
            );
        }
        let frame = self.frames.last().expect("the SELECT has a frame");
        let time = self.time_for("SAMPLE BY", input, &frame.scope, items).at(written.stride)?;
        if frame.aggregates.is_empty() {
            bail!(InvalidQuery, "at least one aggregation function must be present in 'select' clause of SAMPLE BY");
        }
        let frame = self.frame();
        frame.add_key(time.clone());
        for Item { expr, .. } in items {
            let varies = expr.columns().any(|id| time.columns().all(|own| own != id)) || expr.is_volatile();
            if varies && !frame.has_aggregate(expr) && !frame.has_window(expr) {
                frame.add_key(expr.clone());
            }
        }

        let stride = self.option(written.stride, &|text| Stride::parse(text).map(drop))?;
        let zone = written.zone.map(|zone| self.option(zone, &|text| Zone::find(text).map(drop))).transpose()?;
        let offset = written.offset.map(|offset| self.option(offset, &|text| parse_offset(text).map(drop)));
        let (offset, mut grid) = (offset.transpose()?, vec![stride]);
        if zone.is_some() || offset.is_some() {
            grid.extend([offset.unwrap_or(literal("00:00".into())), zone.clone().unwrap_or(literal("UTC".into()))]);
        }
        if let Some(values) = Option::<Vec<_>>::from_iter(grid.iter().map(|part| part.as_literal().cloned())) {
            Grid::new(&values, &time.data_type).map(drop).at(written.stride)?;
        }
        let (from, to) = self.bounds(written, &time.data_type, zone)?;
        grid.splice(1..1, from.clone());
        let fillers = self.fillers(&written.fills)?;
        Ok(Sampling { time, grid, first_time: None, by_first_row: written.by_first_row, from, to, fillers })
    }

    /// Text that is known before any row is read. If it is known now, it is checked now.
    fn option(&mut self, syntax: &'a ast::Expr, check: &dyn Fn(&str) -> Result<()>) -> Result<Expr> {
        let option = self.fixed_value(syntax)?;
        match option.as_literal() {
            _ if option.data_type != DataType::Varchar => {
                Err(error!(TypeMismatch, "SAMPLE BY needs text here, not {}", option.data_type))
            }
            Some(Value::Text(text)) => check(text).map(|()| option.clone()),
            _ => Ok(option),
        }
        .at(syntax)
    }

    fn fixed_value(&mut self, syntax: &'a ast::Expr) -> Result<Expr> {
        let value = self.constant(syntax, "SAMPLE BY")?;
        if value.is_volatile() {
            return Err(error!(InvalidQuery, "SAMPLE BY needs a constant here")).at(syntax);
        }
        Ok(value)
    }

    /// FROM and TO as values of the time's type. With a zone, they are written on its clocks.
    fn bounds(
        &mut self,
        written: &SampleBy<'a>,
        time_type: &DataType,
        zone: Option<Expr>,
    ) -> Result<(Option<Expr>, Option<Expr>)> {
        let (mut bounds, mut literals) = (Vec::new(), Vec::new());
        for syntax in [written.from, written.to] {
            let Some(syntax) = syntax else {
                bounds.push(None);
                continue;
            };
            let given = self.fixed_value(syntax)?;
            if !is_time(&given.data_type) && !matches!(given.data_type, DataType::Varchar | DataType::Null) {
                return Err(error!(TypeMismatch, "FROM and TO take a time, not {}", given.data_type)).at(syntax);
            }
            let is_instant = given.data_type == DataType::TimestampTz;
            let as_written = match &zone {
                Some(_) if is_instant => given,
                Some(_) => self.cast(given, &DataType::Timestamp).at(syntax)?,
                None => self.cast(given, time_type).at(syntax)?,
            };
            literals.extend(as_written.as_literal().and_then(Value::stored_integer).filter(|_| !is_instant));
            let Some(zone) = &zone else {
                bounds.push(Some(as_written));
                continue;
            };
            let mut bound =
                if is_instant { as_written } else { self.call("timezone", vec![zone.clone(), as_written])? };
            if *time_type != DataType::TimestampTz {
                bound = self.call("timezone", vec![literal("UTC".into()), bound])?.cast(time_type);
            }
            bounds.push(Some(bound));
        }
        match (&literals[..], written.to) {
            ([from, to], Some(syntax)) if to < from => Err(Fill::backward_range()).at(syntax),
            _ => Ok((bounds.remove(0), bounds.remove(0))),
        }
    }

    /// Leaves the rows that have a bucket.
    pub(super) fn sampled_rows(&mut self, plan: Plan, sampling: &mut Sampling) -> Result<Plan> {
        let time = &sampling.time;
        let bounds = [(&sampling.from, Comparison::GreaterOrEqual), (&sampling.to, Comparison::Less)];
        let within =
            bounds.into_iter().filter_map(|(bound, side)| Some(Expr::compare(time.clone(), side, bound.clone()?)));
        let within = Vec::from_iter(within);
        let plan = if within.is_empty() { self.without_nulls(plan, &[time]) } else { plan.then(Node::Filter(within)) };
        if !sampling.by_first_row {
            return Ok(plan);
        }
        let first = self.new_column("first_observation", time.data_type.clone())?;
        let least = AggregateCall::new(AggregateFunction::Min, vec![time.clone()], time.data_type.clone());
        let calls = vec![(first.id, WindowCall { function: Windowed::Aggregate(least), frame: WindowFrame::WHOLE })];
        sampling.first_time = Some(first.to_expr());
        Ok(plan.then(Node::Window(Box::new(Window { partition: Vec::new(), order: Vec::new(), calls }))))
    }

    /// Completes the aggregate that [`Binder::group`] has made of the frame. Where `keeps_order` says that the order
    /// of the buckets will last, an ORDER BY that only repeats it is taken from the `output`.
    pub(super) fn in_buckets(
        &mut self,
        mut plan: Plan,
        sampling: Sampling,
        output: &mut Output,
        keeps_order: bool,
    ) -> Result<Plan> {
        let Sampling { time, grid, first_time, by_first_row, from, to, fillers } = sampling;
        let Node::Aggregate { keys, aggregates } = &mut plan.node else {
            bail!(InvalidQuery, "GROUPING() cannot be used with SAMPLE BY");
        };
        let arguments = [&grid[..1], &[time], first_time.as_slice(), &grid[1..]].concat();
        keys[0].1 = self.call("timestamp_floor", arguments)?;
        let outputs = Vec::from_iter(keys.iter().map(|(id, key)| Expr::column(*id, key.data_type.clone())));
        let bucket = outputs[0].clone();
        if !keeps_order {
            output.order_by_default(&bucket);
        }
        let Some(fillers) = fillers else {
            if keeps_order {
                output.take_order(&outputs[..1], false);
            }
            return Ok(plan.then(Node::Sort(vec![ascending(bucket)])));
        };
        let descending = keeps_order && !output.take_order(&outputs, false) && output.take_order(&outputs[..1], true);

        // The filled columns get the ids that the rest of the query reads.
        let key_count = keys.len();
        let typed_keys = keys.iter_mut().map(|(id, key)| (id, &key.data_type));
        let mut columns = Vec::new();
        for (id, data_type) in typed_keys.chain(aggregates.iter_mut().map(|(id, call)| (id, &call.data_type))) {
            let name = self.progress.ids.name(*id).to_owned();
            let real = self.new_column(&name, data_type.clone())?;
            columns.push((std::mem::replace(id, real.id), real.to_expr()));
        }
        let values = fillers.of(columns.split_off(key_count));
        let (time, keys) = (columns.remove(0), columns);
        let plan = plan.then(Node::Sort(vec![ascending(time.1.clone())]));
        let fill = Fill { time, keys, values, grid, starts_at_first_row: by_first_row, from, to, descending };
        Ok(plan.then(Node::Fill(Box::new(fill))))
    }
}
