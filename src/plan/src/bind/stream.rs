//! What makes a table a stream: its watermark and its options.

use basalt_compute::cast::cast_value;
use basalt_compute::expr::evaluate_constant;
use basalt_compute::scalar::StatementContext;
use basalt_storage::{Store, Stream, Table, Watermark};
use basalt_types::{Budget, DataType, Result, Value, bail, error};
use sqlparser::ast::{self, BinaryOperator, Ident};

use super::location::Locate;
use super::table::Draft;
use super::{Binder, Definition};
use crate::parse::StreamClause;

/// What 1 stands for in a column that can be a time: so many nanoseconds, or a plain 1.
pub fn time_unit(data_type: &DataType) -> Option<i128> {
    match data_type {
        DataType::Date => Some(86_400_000_000_000),
        DataType::Timestamp | DataType::TimestampTz => Some(1000),
        DataType::TimestampNs => Some(1),
        _ => (data_type.is_integer() && !data_type.may_be_wide()).then_some(1),
    }
}

/// A length of time, such as `5 seconds`, in the units of a time column, rounded up. A month counts as 30 days.
pub fn time_span(text: &str, data_type: &DataType) -> Result<i64> {
    let span = match time_unit(data_type) {
        Some(_) if data_type.is_integer() => text.trim().parse().ok(),
        Some(unit) => match cast_value(&text.into(), &DataType::Varchar, &DataType::Interval) {
            Ok(Value::Interval(interval)) => Some(-(-1000 * interval.total_micros()).div_euclid(unit)),
            _ => None,
        },
        None => None,
    };
    let wanted = if data_type.is_integer() { "a whole number" } else { "a length of time, such as '5 seconds'," };
    let span = span.and_then(|span: i128| i64::try_from(span).ok()).filter(|span| *span >= 0);
    span.ok_or_else(|| error!(InvalidArgument, "Expected {wanted} that is not negative, but found '{text}'"))
}

/// Refuses to do to a stream what only a table allows.
pub(super) fn refuse_stream(table: &Table, verb: &str) -> Result<()> {
    if let Some(stream) = &table.schema.stream {
        let kind = if stream.forgets { "a stream" } else { "a table with a watermark" };
        bail!(InvalidQuery, "\"{}\" is {kind}, which rows can only be added to. It allows no {verb}", table.name);
    }
    Ok(())
}

impl<'a> Binder<'a> {
    pub(super) fn stream_clause(&mut self, draft: &mut Draft, clause: &'a StreamClause) -> Result<()> {
        if self.catalog.table_by_id(draft.id).is_some() {
            bail!(InvalidQuery, "A table cannot get a watermark later. Create one that has it, and copy the rows");
        }
        let mut stream = draft.definition.schema.stream.take().unwrap_or_default();
        match clause {
            StreamClause::Forgets => stream.forgets = true,
            StreamClause::Watermark(name, _) if stream.watermark.is_some() => {
                return Err(error!(InvalidQuery, "A stream has at most one watermark")).at(name);
            }
            StreamClause::Watermark(name, expr) => {
                let column = draft.position(name)?;
                let definition = &mut draft.definition.columns[column];
                definition.nullable = false;
                let delay = self.watermark_delay(name, &definition.data_type, expr).at(&**expr)?;
                stream.watermark = Some(Watermark { column, delay });
            }
            StreamClause::Option(name, value) if name.value.eq_ignore_ascii_case("idle_timeout") => {
                if stream.watermark.is_none() {
                    return Err(error!(InvalidQuery, "idle_timeout needs a watermark. Add WATERMARK FOR")).at(name);
                }
                stream.idle_ms = Some((time_span(value, &DataType::Timestamp).at(name)? as u64).div_ceil(1000));
            }
            StreamClause::Option(name, _) => {
                let error = error!(InvalidArgument, "A stream has no option \"{}\", only idle_timeout", name.value);
                return Err(error).at(name);
            }
        }
        draft.definition.schema.stream = Some(stream);
        Ok(())
    }

    fn watermark_delay(&mut self, name: &Ident, data_type: &DataType, expr: &'a ast::Expr) -> Result<i64> {
        if time_unit(data_type).is_none() {
            bail!(TypeMismatch, "A watermark is for a timestamp, date or integer column, not for {data_type}");
        }
        let is_time = |expr: &ast::Expr| matches!(expr, ast::Expr::Identifier(own) if own.value.to_lowercase() == name.value.to_lowercase());
        match expr {
            _ if is_time(expr) => Ok(0),
            ast::Expr::Nested(inner) => self.watermark_delay(name, data_type, inner),
            ast::Expr::BinaryOp { left, op: BinaryOperator::Minus, right } if is_time(left) => {
                let delay = self.constant(right, "a watermark's delay")?;
                let constants = StatementContext::for_constants(Budget::unlimited()).into();
                let text = basalt_compute::text::display(&evaluate_constant(&delay, &constants)?, &delay.data_type);
                time_span(&text, data_type)
            }
            _ => bail!(InvalidQuery, "A watermark is its column less a delay, as in {name} - INTERVAL '5' SECOND"),
        }
    }
}

/// A stream is kept in columns, whatever the default store.
pub(super) fn settle_stream(Definition { name, schema, .. }: &mut Definition) -> Result<()> {
    if let Some(Stream { .. }) = schema.stream {
        if !schema.indexes.is_empty() || schema.secondary_engine.is_some() {
            bail!(InvalidQuery, "\"{name}\" is a stream or has a watermark, so it can have no key, index or engine");
        }
        schema.store = Store::Column;
    }
    Ok(())
}
