//! PIVOT. The rows are aggregated once by the keys and the pivoted columns together; a second aggregate, by the keys
//! alone, then picks each result into its column.
//!
//! Values that are not listed depend on the data, of which binding knows nothing. So binding stops at the first such
//! column and leaves a query for its values; the engine runs that, adds the values to the statement and binds again.

use std::collections::{HashMap, HashSet};

use basalt_compute::aggregate::AggregateFunction;
use basalt_compute::cast::cast_value;
use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_types::{Budget, DataType, Result, Value, bail};
use sqlparser::ast::{self, ExprWithAlias, InTarget, PivotValueSource};

use super::comparison::row_of;
use super::expr::{connect, not_if, without_parentheses};
use super::frame::Clause;
use super::location::Locate;
use super::query::column_exprs;
use super::typing::literal;
use super::{Binder, Relation, refuse};
use crate::logical::{AggregateCall, Limit, Node, Plan, SortKey};
use crate::optimize::substitute;
use crate::parse::{marker_text, unsupported};

const MOST_COLUMNS: usize = 4096;

pub struct Pivot<'a> {
    pub table: &'a ast::TableFactor,
    pub calls: &'a [ExprWithAlias],
    pub columns: &'a [ast::Expr],
    pub values: &'a PivotValueSource,
    /// The parser restates GROUP BY as DEFAULT ON NULL.
    pub group_by: Option<&'a ast::Expr>,
}

/// The name of a column of the result, and what its rows have in the pivoted columns.
type Choice = (String, Vec<Expr>);

/// Some pivoted columns, and the rows of values listed for them with their aliases.
type Axis<'a> = (Vec<&'a ast::Expr>, Option<Vec<(&'a ast::Expr, Option<&'a ast::Ident>)>>);

impl<'a> Pivot<'a> {
    fn axes(&self) -> Result<Vec<Axis<'a>>> {
        let written = self.columns.iter().skip(usize::from(marker_text(&self.columns[0]).is_some()));
        let unlisted = |column| match without_parentheses(column) {
            ast::Expr::In { expr, target: InTarget::List(items), negated: false, .. } => {
                (row_of(expr), Some(items.iter().map(|item| (item, None)).collect()))
            }
            column => (vec![column], None),
        };
        match self.values {
            PivotValueSource::List(items) => Ok(vec![(
                written.collect(),
                Some(items.iter().map(|item| (&item.expr, item.alias.as_ref())).collect()),
            )]),
            PivotValueSource::Any(order) if order.is_empty() => Ok(written.map(unlisted).collect()),
            _ => Err(unsupported("In PIVOT, a subquery or an ORDER BY after IN")),
        }
    }

    fn keys(&self) -> Result<Option<Vec<&'a ast::Expr>>> {
        let keys = self.group_by.map(row_of);
        refuse(&[(
            keys.as_ref().is_some_and(|keys| keys.first().and_then(|key| marker_text(key)).is_none()),
            "DEFAULT ON NULL",
        )])?;
        Ok(keys.map(|keys| keys[1..].to_vec()))
    }
}

impl<'a> Binder<'a> {
    pub(super) fn pivot(&mut self, pivot: Pivot<'a>) -> Result<Relation> {
        let (start, source) = (self.reads.len(), self.table_factor(pivot.table)?);
        let is_correlated = self.innermost_read(start, self.frames.len()).is_some();
        let (mark, axes) = (self.reads.len(), pivot.axes()?);
        self.enter(source.scope, Clause::Plain("the columns of PIVOT"));
        let (mut choices, mut pivoted): (Vec<Choice>, _) = (vec![Default::default()], Vec::new());
        for (columns, listed) in &axes {
            let columns = self.exprs(columns)?;
            let own = match listed {
                Some(listed) => listed.iter().map(|(row, alias)| self.listed(&columns, row, *alias).at(*row)).collect(),
                None if is_correlated => Err(unsupported("In a subquery that reads outer columns, PIVOT without IN")),
                None => self.unlisted(&source.plan, &columns[0]),
            };
            choices = combinations(choices, own?, pivot.calls.len())?;
            pivoted.extend(columns);
        }
        self.frame().clause = Clause::Having;
        let mut results = self.exprs(&Vec::from_iter(pivot.calls.iter().map(|call| &call.expr)))?;
        let (mut names, mut keys) = self.pivot_keys(pivot.keys()?, mark)?;
        let mut frame = self.leave();
        refuse(&[(!frame.pending.is_empty() || !frame.groupings.is_empty(), "A subquery or GROUPING in PIVOT")])?;
        if !results.iter().all(|result| frame.has_aggregate(result)) {
            bail!(InvalidQuery, "PIVOT computes aggregates, such as sum(x) or first(x)");
        }
        keys.iter().chain(&pivoted).for_each(|key| _ = frame.add_key(key.clone()));
        let calls = frame.aggregates.clone();
        let tests = choices.iter_mut().flat_map(|(_, tests)| tests);
        let plan = self.group(source.plan, &mut frame, keys.iter_mut().chain(tests).chain(&mut results).collect())?;

        let keys = self.name_exprs(keys, &[])?;
        let mut outputs = Vec::from_iter(keys.iter().map(|(id, key)| Expr::column(*id, key.data_type.clone())));
        let mut aggregates = Vec::new();
        for (name, tests) in choices {
            let picked = self.pick(&calls, connect(Operator::And, tests), &mut aggregates)?;
            for (result, ExprWithAlias { expr, alias }) in results.iter().zip(pivot.calls) {
                let suffix = alias
                    .as_ref()
                    .map(|alias| alias.value.clone())
                    .or_else(|| (results.len() > 1).then(|| self.spell(expr)));
                names.push(suffix.map_or_else(|| name.clone(), |suffix| format!("{name}_{suffix}")));
                outputs.push(self.copy(result)?);
                outputs.last_mut().into_iter().for_each(|output| substitute(output, &picked));
            }
        }
        self.pivoted(plan.then(Node::Aggregate { keys, aggregates }), outputs, names)
    }

    fn pivoted(&mut self, plan: Plan, outputs: Vec<Expr>, names: Vec<String>) -> Result<Relation> {
        let available = HashSet::<ColumnId>::from_iter(plan.columns().into_iter().map(|column| column.id));
        if names.is_empty() {
            bail!(InvalidQuery, "PIVOT finds no values and has no other columns");
        }
        if outputs.iter().flat_map(Expr::columns).any(|id| !available.contains(&id)) {
            bail!(InvalidQuery, "In PIVOT, every column must be inside an aggregate");
        }
        Ok(Relation { plan: self.project(plan, outputs, &names)?, names })
    }

    /// Without GROUP BY, the keys are the columns that nothing has read since there were `mark` reads.
    fn pivot_keys(&mut self, written: Option<Vec<&'a ast::Expr>>, mark: usize) -> Result<(Vec<String>, Vec<Expr>)> {
        self.frame().clause = Clause::Plain("GROUP BY");
        if let Some(written) = written {
            return Ok((written.iter().map(|key| self.default_name(key).text).collect(), self.exprs(&written)?));
        }
        let read = Vec::from_iter(self.reads[mark..].iter().map(|read| read.column));
        let unread = self.frame().scope.star(None).filter(|column| !column.expr.columns().any(|id| read.contains(&id)));
        Ok(unread.map(|column| (column.name.text.clone(), column.expr.clone())).unzip())
    }

    fn listed(&mut self, columns: &[Expr], row: &'a ast::Expr, alias: Option<&ast::Ident>) -> Result<Choice> {
        let (written, mut names, mut tests) = (row_of(row), Vec::new(), Vec::new());
        if written.len() != columns.len() {
            bail!(InvalidQuery, "Each item after IN needs a value for each of the {} pivoted columns", columns.len());
        }
        for (column, syntax) in columns.iter().zip(written) {
            let value = match syntax {
                ast::Expr::Identifier(word) => literal(word.value.as_str().into()),
                _ => self.constant(syntax, "the values of PIVOT")?,
            };
            if value.walk().any(|part| matches!(part.operator, Operator::Parameter(_))) {
                return Err(unsupported("A parameter among the values of PIVOT"));
            }
            let constants = StatementContext::for_constants(Budget::new(1 << 20)).into();
            names.push(
                match cast_value(&evaluate_constant(&value, &constants)?, &value.data_type, &DataType::Varchar)? {
                    Value::Text(text) => text.to_string(),
                    _ => "NULL".to_owned(),
                },
            );
            let column = self.copy(column)?;
            tests.push(self.compare(column, Comparison::NotDistinct, value)?);
        }
        Ok((alias.map_or_else(|| names.join("_"), |alias| alias.value.clone()), tests))
    }

    /// The column's values as text, in the order of that text.
    fn unlisted(&mut self, source: &Plan, column: &Expr) -> Result<Vec<Choice>> {
        let text = self.copy(column)?.cast(&DataType::Varchar);
        if let Some(values) = self.source.pivot_values().found.get(self.progress.pivots) {
            self.progress.pivots += 1;
            let test = |value: &String| Expr::compare(text.clone(), Comparison::Equal, literal(value.as_str().into()));
            return Ok(values.iter().map(|value| (value.clone(), vec![test(value)])).collect());
        }
        if self.source.pivot_values().asks && self.frame().pending.is_empty() {
            let has_value = not_if(true, Expr::predicate(Operator::IsNull, vec![text.clone()]));
            let values = self.project(source.clone().then(Node::Filter(vec![has_value])), vec![text], &[])?;
            let values = self.distinct(values)?;
            let order = SortKey { expr: column_exprs(&values).remove(0), descending: false, nulls_first: false };
            let count = Some(Expr::literal(Value::Integer(MOST_COLUMNS as i128 + 1), DataType::BigInt));
            let values = values.then(Node::Sort(vec![order])).then(Node::Limit(Limit { count, offset: None }));
            self.progress.pivot_query = Some(self.with_shared_ctes(values));
        }
        Err(unsupported("In a view, or on a subquery's value, PIVOT without a list of values after IN"))
    }

    /// Adds aggregates that pick the results of `calls` from the one row that passes `test`. Gives what stands for each.
    fn pick(
        &mut self,
        calls: &[(ColumnId, AggregateCall)],
        test: Expr,
        aggregates: &mut Vec<(ColumnId, AggregateCall)>,
    ) -> Result<HashMap<ColumnId, Expr>> {
        let mut picked = HashMap::new();
        for (id, AggregateCall { function, data_type, .. }) in calls {
            let (column, result) =
                (self.new_column("pivoted", data_type.clone())?, Expr::column(*id, data_type.clone()));
            let mut call = AggregateCall::new(AggregateFunction::AnyValue, vec![result], data_type.clone());
            call.restrict(self.copy(&test)?);
            aggregates.push((column.id, call));
            let zero = literal(0.into()).cast(data_type);
            picked.insert(
                *id,
                if function.counts() { self.coalesce(vec![column.to_expr(), zero])? } else { column.to_expr() },
            );
        }
        Ok(picked)
    }
}

fn combinations(earlier: Vec<Choice>, later: Vec<Choice>, calls: usize) -> Result<Vec<Choice>> {
    if earlier.len().saturating_mul(later.len()).saturating_mul(calls) > MOST_COLUMNS {
        bail!(LimitExceeded, "PIVOT can make at most {MOST_COLUMNS} columns. List the values wanted after IN");
    }
    let join = |(name, tests): &Choice, (next, more): &Choice| {
        (if tests.is_empty() { next.clone() } else { format!("{name}_{next}") }, [&tests[..], more].concat())
    };
    Ok(earlier.iter().flat_map(|earlier| later.iter().map(move |later| join(earlier, later))).collect())
}
