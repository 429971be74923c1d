//! The text of EXPLAIN: a tree with one operator to a line, and its details below it.
//!
//! ```text
//! Join on o_custkey = c_custkey → #1  (~300 rows)
//! ├─ Scan orders: o_custkey, o_totalprice  (~1,500 rows)
//! │    o_custkey among #1
//! └─ Scan customer: c_custkey, c_mktsegment  (~30 rows)
//!      where c_mktsegment = 'BUILDING'
//! ```
//!
//! A join's last input runs first and is indexed. `→ #1` says that its keys filter the scans that name `#1`.

mod expr;
mod series;
mod window;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_storage::Catalog;

use crate::logical::{
    AggregateCall, Column, Ids, Join, JoinFilterId, JoinKind, Limit, Node, OperatorProfile, Plan, Scan, SortKey,
};
use expr::{Names, list};

/// `profile` has an entry for each operator, in the order of [`Plan::walk`].
pub fn explain(plan: &Plan, ids: &Ids, catalog: &Catalog, profile: Option<&[OperatorProfile]>) -> String {
    write(plan, ids, catalog, profile.unwrap_or_default(), &[])
}

/// For a plan that has not run. `notes` has more details for each operator, in the order of [`Plan::walk`].
pub fn explain_with_notes(plan: &Plan, ids: &Ids, catalog: &Catalog, notes: &[Vec<String>]) -> String {
    write(plan, ids, catalog, &[], notes)
}

fn write(plan: &Plan, ids: &Ids, catalog: &Catalog, profile: &[OperatorProfile], notes: &[Vec<String>]) -> String {
    let (profile, notes) = (profile.iter(), notes.iter());
    let mut writer =
        Writer { names: Names::new(plan, ids), catalog, profile, notes, lines: Vec::new(), offered: Vec::new() };
    writer.write(plan, "", "");
    writer.lines.join("\n")
}

struct Writer<'a> {
    names: Names,
    catalog: &'a Catalog,
    profile: std::slice::Iter<'a, OperatorProfile>,
    notes: std::slice::Iter<'a, Vec<String>>,
    lines: Vec<String>,
    /// The keys that the joins so far hand to their left inputs.
    offered: Vec<JoinFilterId>,
}

impl Writer<'_> {
    /// `branch` starts the operator's own line, and `indent` all lines below it.
    fn write(&mut self, plan: &Plan, branch: &str, indent: &str) {
        let (profile, notes) = (self.profile.next(), self.notes.next());
        // Projections that only drop or reorder columns do no work.
        if matches!(&plan.node, Node::Project(outputs) if outputs.iter().all(|(id, expr)| expr.as_column() == Some(*id)))
        {
            return self.write(&plan.inputs[0], branch, indent);
        }
        if let Node::Join(join) = &plan.node {
            self.offered.extend(join.keys.iter().filter_map(|key| key.filter));
        }
        let mut details = Vec::new();
        let title = self.describe(&plan.node, &mut details);
        details.extend(profile.map(|profile| &profile.notes).or(notes).into_iter().flatten().cloned());
        self.lines.push(format!("{branch}{title}{}", figures(plan.estimated_rows, profile)));
        let stem = if plan.inputs.is_empty() { ' ' } else { '│' };
        self.lines.extend(details.iter().map(|detail| format!("{indent}{stem} {detail}")));
        for (index, input) in plan.inputs.iter().enumerate() {
            let (branch, stem) = if index + 1 == plan.inputs.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            self.write(input, &format!("{indent}{branch}"), &format!("{indent}{stem}"));
        }
    }

    fn describe(&self, node: &Node, details: &mut Vec<String>) -> String {
        let names = &self.names;
        match node {
            Node::Scan(scan) => self.scan(scan, details),
            Node::FileScan(scan) => titled(
                &format!("Read '{}'", scan.name),
                self.columns(&mut scan.columns.iter().map(|(column, _)| column)),
            ),
            Node::RemoteScan(scan) => format!("Scan {}", scan.table.name.table),
            Node::RemoteQuery(query) => {
                details.push(query.shown(&|id| self.offered.contains(&id)));
                titled(&format!("Remote query on {}", query.cluster), self.columns(&mut query.columns.iter()))
            }
            Node::Range { start, stop, step, inclusive, .. } => {
                let reach = if *inclusive { "through" } else { "up to" };
                format!("Range from {} {reach} {} by {}", names.expr(start), names.expr(stop), names.expr(step))
            }
            Node::Values { rows, .. } if rows.is_empty() => "No rows".into(),
            Node::Values { columns, .. } => titled("Values", self.columns(&mut columns.iter())),
            Node::Filter(predicates) => format!("Filter {}", names.all_of(predicates)),
            Node::Project(outputs) => format!("Project {}", self.outputs(outputs)),
            Node::Unnest(unnest) => format!("Unnest {}", self.outputs(&unnest.lists)),
            Node::Join(join) => self.join(join, details),
            Node::AsOfJoin(join) => self.as_of_join(join, details),
            Node::Fill(fill) => self.fill(fill, details),
            Node::DependentJoin(_) => "Dependent join".into(),
            Node::Aggregate { keys, aggregates } => {
                details.extend(aggregates.iter().map(|(id, call)| names.defined(*id, self.call(call))));
                match (keys.is_empty(), aggregates.is_empty()) {
                    (true, _) => "Aggregate".into(),
                    (_, true) => format!("Distinct {}", self.outputs(keys)),
                    _ => format!("Aggregate by {}", self.outputs(keys)),
                }
            }
            Node::Window(window) => self.window(window, details),
            Node::Recursive { id, distinct, columns } => {
                let title = format!("Recursive union{} as @{}", if *distinct { "" } else { " all" }, id.0);
                titled(&title, self.columns(&mut columns.iter()))
            }
            Node::Sort(order) => format!("Sort by {}", self.order(order)),
            Node::Limit(limit) => self.limit(limit),
            Node::GroupLimit { groups, order, limit } => {
                details.extend((!order.is_empty()).then(|| format!("ordered by {}", self.order(order))));
                format!("{} for each ({})", self.limit(limit), names.exprs(groups))
            }
            Node::UnionAll(columns) => titled("Union all", self.columns(&mut columns.iter())),
            Node::Share(id) => format!("Keep the first input as @{}", id.0),
            Node::SharedScan { id, columns } => {
                titled(&format!("Read @{}", id.0), self.columns(&mut columns.iter().map(|(column, _)| column)))
            }
        }
    }

    fn scan(&self, scan: &Scan, details: &mut Vec<String>) -> String {
        details.extend((!scan.filters.is_empty()).then(|| format!("where {}", self.names.all_of(&scan.filters))));
        let offered =
            scan.join_filters.iter().map(|(id, column)| format!("{} among #{}", self.names.column(*column), id.0));
        details.extend((!scan.join_filters.is_empty()).then(|| list(offered)));
        let table = self.catalog.table_by_id(scan.table).map_or("?", |table| &table.name);
        titled(&format!("Scan {table}"), self.columns(&mut scan.columns.iter().map(|(column, _)| column)))
    }

    fn join(&self, join: &Join, details: &mut Vec<String>) -> String {
        details.extend((!join.residual.is_empty()).then(|| format!("where {}", self.names.all_of(&join.residual))));
        let title = match join.kind {
            JoinKind::Inner if join.keys.is_empty() => "Cross join".into(),
            JoinKind::Inner => "Join".into(),
            JoinKind::Left => "Left join".into(),
            JoinKind::Right => "Right join".into(),
            JoinKind::Full => "Full join".into(),
            JoinKind::Single => "Single-row join".into(),
            JoinKind::Semi => "Semi join".into(),
            JoinKind::Anti => "Anti join".into(),
            JoinKind::RightSemi => "Right semi join".into(),
            JoinKind::RightAnti => "Right anti join".into(),
            JoinKind::Mark(mark) => format!("Mark join as {}", self.names.column(mark)),
            JoinKind::RightMark(mark) => format!("Right mark join as {}", self.names.column(mark)),
        };
        let keys = join.keys.iter().map(|key| {
            let symbol = if key.nulls_match { "IS NOT DISTINCT FROM" } else { "=" };
            let offer = key.filter.map_or(String::new(), |id| format!(" → #{}", id.0));
            format!("{} {symbol} {}{offer}", self.names.operand(&key.left), self.names.operand(&key.right))
        });
        if join.keys.is_empty() { title } else { format!("{title} on {}", list(keys)) }
    }

    fn columns(&self, columns: &mut dyn Iterator<Item = &Column>) -> String {
        list(columns.map(|column| self.names.column(column.id).to_owned()))
    }

    fn outputs(&self, outputs: &[(ColumnId, Expr)]) -> String {
        list(outputs.iter().map(|(id, expr)| self.names.defined(*id, self.names.expr(expr))))
    }

    fn call(&self, call: &AggregateCall) -> String {
        let arguments = if call.arguments.is_empty() { "*".into() } else { self.names.exprs(&call.arguments) };
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let order =
            if call.order.is_empty() { String::new() } else { format!(" ORDER BY {}", self.order(&call.order)) };
        let filter = call.filter.as_ref().map_or(String::new(), |filter| format!(" where {}", self.names.expr(filter)));
        format!("{}({distinct}{arguments}{order}){filter}", call.function.name())
    }

    fn order(&self, order: &[SortKey]) -> String {
        list(order.iter().map(|key| {
            let direction = if key.descending { " DESC" } else { "" };
            format!("{}{direction}{}", self.names.expr(&key.expr), if key.nulls_first { " NULLS FIRST" } else { "" })
        }))
    }

    fn limit(&self, limit: &Limit) -> String {
        let count = limit.count.as_ref().map_or("all".into(), |count| self.names.expr(count));
        let offset =
            limit.offset.as_ref().map_or(String::new(), |offset| format!(" after {}", self.names.expr(offset)));
        format!("Limit {count}{offset}")
    }
}

fn titled(title: &str, columns: String) -> String {
    if columns.is_empty() { title.into() } else { format!("{title}: {columns}") }
}

fn figures(estimate: Option<f64>, profile: Option<&OperatorProfile>) -> String {
    let rows = |count: u64| format!("{} {}", grouped(count), if count == 1 { "row" } else { "rows" });
    let estimate = estimate.map(|estimate| estimate.round() as u64);
    match (profile, estimate) {
        (Some(profile), _) => {
            let expected = estimate.map_or(String::new(), |estimate| format!(", expected {}", grouped(estimate)));
            let micros = profile.time.as_micros();
            format!("  ({}{expected}, {}.{:02} ms)", rows(profile.rows), micros / 1000, micros % 1000 / 10)
        }
        (None, Some(estimate)) => format!("  (~{})", rows(estimate)),
        (None, None) => String::new(),
    }
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
