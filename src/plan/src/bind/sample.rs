//! USING SAMPLE and TABLESAMPLE. Each row draws a number; a share keeps those below it, and a count the lowest.

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::expr::{Comparison, Expr};
use basalt_compute::window::Frame;
use basalt_types::{DataType, Result, Value, bail};
use sqlparser::ast::{self, TableSampleKind};

use super::Binder;
use super::expr::without_parentheses;
use super::from::Source;
use super::location::Locate;
use super::typing::{cast_now, literal};
use crate::logical::{AggregateCall, Limit, Node, Plan, SortKey, Window, WindowCall, Windowed};
use crate::parse::{marker_text, unsupported};

impl<'a> Binder<'a> {
    pub(super) fn table_sample(&mut self, source: Source, sample: &'a Option<TableSampleKind>) -> Result<Source> {
        let Some(TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample)) = sample else {
            return Ok(source);
        };
        match &**sample {
            ast::TableSample { quantity: Some(details), .. }
                if let Some([column]) = super::time::marked(&details.value, "TIMESTAMP") =>
            {
                self.designate(source, column)
            }
            ast::TableSample { quantity: Some(size), bucket: None, offset: None, .. } => {
                Ok(Source { plan: self.sample(source.plan, &size.value, "SAMPLE without USING")?, ..source })
            }
            _ => Err(unsupported("This kind of sample")),
        }
    }

    /// `syntax` is a sample as the parser restates it, or else the `other` clause, which is refused.
    pub(super) fn sample(&mut self, plan: Plan, syntax: &'a ast::Expr, other: &str) -> Result<Plan> {
        let parts = if let ast::Expr::Tuple(parts) = without_parentheses(syntax) { &parts[..] } else { &[] };
        let ([_, size, method, seed], Some(unit)) = (parts, parts.first().and_then(marker_text)) else {
            return Err(unsupported(other)).at(syntax);
        };
        self.sample_of(plan, size, unit == "PERCENT", marker_text(method).unwrap_or_default(), seed).at(syntax)
    }

    fn sample_of(
        &mut self,
        plan: Plan,
        size: &'a ast::Expr,
        is_share: bool,
        method: &str,
        seed: &'a ast::Expr,
    ) -> Result<Plan> {
        match method {
            "" | "reservoir" => {}
            "bernoulli" | "system" if is_share => {}
            "bernoulli" | "system" => {
                bail!(InvalidQuery, "A {method} sample is a share of the rows. Add %, or use reservoir")
            }
            _ => bail!(InvalidQuery, "\"{method}\" is no way of sampling. Use reservoir, bernoulli or system"),
        }
        let size =
            cast_now(self.constant(size, "a sample")?, if is_share { &DataType::Double } else { &DataType::BigInt })?;
        if matches!(size.as_literal(), Some(Value::Double(share)) if *share > 100.0) {
            bail!(InvalidArgument, "A sample cannot be more than 100% of the rows");
        }
        let (plan, draw) = self.draws(plan, seed)?;
        let order = vec![SortKey { expr: draw.clone(), descending: false, nulls_first: false }];
        if !is_share {
            return Ok(plan.then(Node::Sort(order)).then(Node::Limit(Limit { count: Some(size), offset: None })));
        }
        let (mut plan, mut place, mut whole) = (plan, draw, literal(1.0.into()));
        if method == "reservoir" {
            let (number, count) =
                (self.new_column("row_number", DataType::BigInt)?, self.new_column("count", DataType::BigInt)?);
            let rows = Windowed::Aggregate(AggregateCall::new(AggregateFunction::Count, Vec::new(), DataType::BigInt));
            let calls = vec![
                (number.id, WindowCall::row_number()),
                (count.id, WindowCall { function: rows, frame: Frame::WHOLE }),
            ];
            plan = plan.then(Node::Window(Box::new(Window { partition: Vec::new(), order, calls })));
            (place, whole) = (number.to_expr(), count.to_expr());
        }
        let (place, limit) = (self.call("*", vec![place, literal(100.0.into())])?, self.call("*", vec![whole, size])?);
        Ok(plan.then(Node::Filter(vec![self.compare(place, Comparison::LessOrEqual, limit)?])))
    }

    /// Adds a column of numbers between 0 and 1. With a seed, they depend only on it and on the rows' order.
    fn draws(&mut self, mut plan: Plan, seed: &'a ast::Expr) -> Result<(Plan, Expr)> {
        let (seed, mut draw) = (self.constant(seed, "a sample")?, self.call("random", Vec::new())?);
        if seed.data_type != DataType::Null {
            let (numbered, number) = self.number_rows(plan, Vec::new())?;
            let hash = self.call("hash", vec![number, seed.cast(&DataType::BigInt)])?.cast(&DataType::Double);
            (plan, draw) = (numbered, self.call("/", vec![hash, literal((u64::MAX as f64).into())])?);
        }
        let column = self.new_column("draw", DataType::Double)?;
        let passed = plan.columns().into_iter().map(|column| (column.id, column.to_expr()));
        let outputs = passed.chain([(column.id, draw)]).collect();
        Ok((plan.then(Node::Project(outputs)), column.to_expr()))
    }
}
