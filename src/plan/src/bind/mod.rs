//! Resolves names, types expressions and builds the first plan of a statement.
//!
//! Each SELECT being bound has a [`Frame`] on a stack. A name is looked up from the innermost frame outwards, so a
//! correlated subquery simply reads the ids of outer columns. Subqueries and aggregates leave a column in the
//! expression where they stood and wait in their frame until the SELECT's operators are put together:
//!
//! ```text
//! SELECT k, sum(v) FROM t WHERE v > (SELECT avg(v) FROM t u WHERE u.k = t.k) GROUP BY k
//!
//! Project k, #sum
//!   Aggregate by t.k: #sum = sum(t.v)
//!     Filter t.v > #avg
//!       DependentJoin Scalar
//!         Scan t
//!         Aggregate #avg = avg(u.v) over Filter u.k = t.k over Scan u
//! ```
//!
//! sqlparser's structs are destructured in full, so a clause that is not handled is refused by name, and one that a
//! new version adds does not compile.

mod aggregate;
mod aggregate_call;
mod as_of;
mod bound;
mod columns;
mod comparison;
mod conflict;
mod constraint;
mod cte;
mod describe;
mod expr;
mod file;
mod fill;
mod frame;
mod from;
mod function;
mod grouping_sets;
mod information;
mod insert;
mod join;
mod keywords;
mod lambda;
mod limit;
mod list_aggregate;
mod literal;
mod location;
mod macros;
mod materialized;
mod names;
mod nested;
mod ordering;
mod parameter;
mod pivot;
mod publish;
mod query;
mod recursive;
mod remote;
mod rules;
mod sample;
mod sample_by;
mod scope;
mod select;
mod select_list;
mod series;
mod set_operation;
mod settings;
mod spelling;
mod statement;
mod stream;
mod subquery;
mod table;
mod time;
mod type_name;
mod typing;
mod unnest;
mod unpivot;
mod values;
mod window;
mod write;
mod zone;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_storage::Catalog;
use basalt_types::{DataType, Result, Value, bail};

pub use bound::{
    Action, Alter, BoundCheck, BoundStatement, Change, Conflict, Definition, IfExists, ObjectKind, Opened, Query,
    Resolution, Returning, RowExprs, Wanted, Write,
};
pub use file::{CopyFrom, FileReference, OpenFile};
pub(crate) use literal::number;
pub use materialized::{refuse_materialized, view_columns, view_settings};
pub use parameter::{ParameterShape, parameter_shapes};
pub use settings::Settings;
pub use stream::{time_span, time_unit};
pub use type_name::parse_type;
pub(crate) use zone::has_instants;

use crate::logical::{Column, Ids, Plan};
use crate::parse::{ParsedStatement, unsupported};
use cte::Cte;
use frame::{Frame, Read};
use parameter::Parameters;

/// Every later stage recurses over expressions and plans. One operator in a chain such as `a + b + c` counts 1.
const MAX_DEPTH: usize = 500;
const MAX_PLAN_HEIGHT: usize = 400;
/// Views, aliases and BETWEEN repeat what they refer to, so a short text can stand for an exponential tree. This many
/// columns and expression nodes are allowed beyond one for each byte of the statement.
const MAX_EXPANSION: usize = 1_000_000;

/// The result depends on `parameters` only through their [`parameter_shapes`].
pub fn bind(
    parsed: &ParsedStatement,
    catalog: &Catalog,
    parameters: &[Value],
    settings: &Settings,
) -> Result<BoundStatement> {
    let bound = Parameters::new(parameters, parsed.parameter_count()).and_then(|parameters| {
        let size_left = MAX_EXPANSION + parsed.text().len();
        let progress = Progress { parameters, size_left, opened: parsed.opened().clone(), ..Progress::default() };
        let mut settings = settings.clone();
        parsed.hints().iter().try_for_each(|(name, value)| settings.set(name, Some(value)))?;
        let mut binder = Binder::new(parsed, catalog, &settings, progress);
        binder.is_outermost = true;
        let action = binder.statement(parsed.statement()).and_then(|action| binder.with_statistics(action));
        let action = match (action, binder.progress.pivot_query.take()) {
            (Ok(_), _) if parsed.pivot_values().asks => Action::Nothing,
            (_, Some(plan)) => Action::Query(binder.finish(Relation { plan, names: vec!["value".into()] })),
            (Ok(action), None) => action,
            (Err(error), None) => {
                binder.progress.wanted.take().map(|wanted| Action::Open(wanted, error.position)).ok_or(error)?
            }
        };
        let parameter_types = binder.progress.parameters.into_types();
        Ok(BoundStatement { action, parameter_types, settings })
    });
    bound.map_err(|error| error.at(parsed.position()))
}

/// Binds one text: a statement, or the query of a view that it uses.
struct Binder<'a> {
    source: &'a ParsedStatement,
    catalog: &'a Catalog,
    settings: &'a Settings,
    progress: Progress,
    frames: Vec<Frame>,
    /// Every use of a column so far.
    reads: Vec<Read>,
    /// Those in sight, outermost first.
    ctes: Vec<Cte<'a>>,
    /// Those of the SELECT being bound.
    named_windows: &'a [sqlparser::ast::NamedWindowDefinition],
    /// Whether the expression being bound is in a branch that may never be evaluated.
    in_branch: bool,
    /// Those of the macro whose body this is, by their parameters' folded names.
    arguments: std::collections::BTreeMap<String, macros::Argument>,
    repetition: Option<columns::Repetition<'a>>,
    /// What the table `input` stands for in a query that the binder wrote.
    input: Option<Relation>,
    /// Whether the text is the statement's own, and none that was kept.
    is_outermost: bool,
}

/// What a statement shares with its views.
#[derive(Default)]
struct Progress {
    ids: Ids,
    parameters: Parameters,
    depth: usize,
    size_left: usize,
    /// The folded names of the views being expanded.
    open_views: Vec<String>,
    /// How many pivoted columns have been given the values that a run has found, and a query for those of the next.
    pivots: usize,
    pivot_query: Option<Plan>,
    /// The files and remote tables that the run has opened, and the next one that it must.
    opened: Opened,
    wanted: Option<Wanted>,
    open_macros: Vec<String>,
    /// The schema of the innermost of those.
    home: Option<String>,
    /// Whether a view is being bound only for a list of its columns.
    lists_columns: bool,
    /// Timestamps that are designated other than by a table or a sort that the plan shows.
    designated: Vec<ColumnId>,
    /// The left times of ASOF joins, which later clauses go by too.
    joined_times: Vec<ColumnId>,
}

/// A bound query, with a name for each column of its plan.
struct Relation {
    plan: Plan,
    names: Vec<String>,
}

impl<'a> Binder<'a> {
    fn new(source: &'a ParsedStatement, catalog: &'a Catalog, settings: &'a Settings, progress: Progress) -> Self {
        let (frames, reads, ctes, arguments, repetition, input) = Default::default();
        Self {
            source,
            catalog,
            settings,
            progress,
            frames,
            reads,
            ctes,
            arguments,
            repetition,
            input,
            named_windows: &[],
            in_branch: false,
            is_outermost: false,
        }
    }

    fn new_column(&mut self, name: &str, data_type: DataType) -> Result<Column> {
        self.grow(1)?;
        Ok(Column { id: self.progress.ids.column(name), data_type })
    }

    fn grow(&mut self, size: usize) -> Result<()> {
        let Some(left) = self.progress.size_left.checked_sub(size) else {
            bail!(
                LimitExceeded,
                "The statement expands to more than {MAX_EXPANSION} columns and operators. Compute repeated parts once, with WITH"
            );
        };
        self.progress.size_left = left;
        Ok(())
    }

    fn check_depth(&self, more: usize) -> Result<()> {
        if self.progress.depth + more > MAX_DEPTH {
            bail!(LimitExceeded, "The statement is nested more than {MAX_DEPTH} levels deep. Split it into steps");
        }
        Ok(())
    }

    /// An error ends binding, so nothing that is entered needs to be left on the way out.
    fn descend(&mut self, levels: usize) -> Result<()> {
        self.check_depth(levels)?;
        self.progress.depth += levels;
        self.grow(1)
    }

    fn ascend(&mut self, levels: usize) {
        self.progress.depth -= levels;
    }

    /// Clones an expression, within the limits on size and depth.
    fn copy(&mut self, expr: &Expr) -> Result<Expr> {
        self.grow(expr.walk().count())?;
        self.check_depth(height(expr, |expr| &expr.arguments))?;
        Ok(expr.clone())
    }
}

fn height<T>(root: &T, children: fn(&T) -> &[T]) -> usize {
    let (mut level, mut height) = (vec![root], 0);
    while !level.is_empty() {
        level = level.into_iter().flat_map(children).collect();
        height += 1;
    }
    height
}

fn check_height(plan: &Plan) -> Result<()> {
    if height(plan, |plan| &plan.inputs) > MAX_PLAN_HEIGHT {
        bail!(
            LimitExceeded,
            "The query stacks more than {MAX_PLAN_HEIGHT} joins, subqueries and other steps. Store a part of it in a table"
        );
    }
    Ok(())
}

/// Refuses the first of these clauses that is present.
fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(unsupported(name)))
}

/// "1 column", "2 columns".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
