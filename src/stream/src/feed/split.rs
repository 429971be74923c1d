//! Cuts a view's plan where its rows stop being ones that only grow.

use std::sync::Arc;

use basalt_compute::expr::{ColumnId, Expr};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Column, Ids, Node, Plan, Scan};
use basalt_plan::{Summary, summarize};
use basalt_storage::{Catalog, TableId};
use basalt_types::Result;

use super::growth::{Growth, Survey};

/// A plan whose rows only grow, and the table that they are added to.
#[derive(PartialEq)]
pub struct Part {
    pub plan: Plan,
    pub table: TableId,
    /// Reads that table, and gives fewer rows that can take the place of all of them.
    pub merge: Option<Plan>,
}

#[derive(PartialEq)]
pub struct Split {
    pub parts: Vec<Part>,
    /// Gives the view's rows from tables. Absent if the one part adds to the view itself.
    pub rest: Option<Plan>,
}

/// Gives the table for the part with this number and these columns.
pub type Tables<'a> = dyn FnMut(usize, &[Column]) -> Result<TableId> + 'a;

struct Cutter<'a, 'b> {
    ids: &'a mut Ids,
    tables: &'a mut Tables<'b>,
    parts: Vec<Part>,
}

/// `None` if tables keep all that the plan reads, so that it is maintained like any other. `view` is the table for the
/// result, if it has one.
pub fn split(
    (plan, ids): (&Plan, &mut Ids),
    view: Option<TableId>,
    (catalog, statement): (&Catalog, &Arc<StatementContext>),
    tables: &mut Tables,
) -> Result<Option<Split>> {
    let growth = Survey { catalog, statement, marks: Default::default() }.growth(plan);
    if !growth.forgets {
        return Ok(None);
    } else if let Some(view) = view.filter(|_| growth.times.is_some()) {
        return Ok(Some(Split { parts: vec![Part { plan: plan.clone(), table: view, merge: None }], rest: None }));
    }
    let mut cutter = Cutter { ids, tables, parts: Vec::new() };
    let rest = Some(cutter.cut(plan, &growth)?);
    Ok(Some(Split { parts: cutter.parts, rest }))
}

impl Cutter<'_, '_> {
    fn cut(&mut self, plan: &Plan, growth: &Growth) -> Result<Plan> {
        if !growth.forgets {
            return Ok(plan.clone());
        } else if growth.times.is_some() {
            return self.keep(plan, Summary { prepare: None, merge: Vec::new(), finish: Vec::new() });
        }
        if let Some((summary, input)) = summarize(plan, self.ids) {
            let below = &growth.inputs[0];
            if (if std::ptr::eq(input, &plan.inputs[0]) { below } else { &below.inputs[0] }).times.is_some() {
                return self.keep(input, summary);
            }
        }
        let inputs = plan.inputs.iter().zip(&growth.inputs).map(|(input, growth)| self.cut(input, growth));
        Ok(Plan {
            node: plan.node.clone(),
            inputs: inputs.collect::<Result<_>>()?,
            estimated_rows: plan.estimated_rows,
        })
    }

    fn keep(&mut self, input: &Plan, Summary { prepare, merge, finish }: Summary) -> Result<Plan> {
        let mut plan = prepare.into_iter().fold(input.clone(), Plan::then);
        if plan.columns().is_empty() {
            plan = plan.then(Node::Project(vec![(self.ids.column("row"), Expr::boolean(true))]));
        }
        let table = (self.tables)(self.parts.len(), &plan.columns())?;
        let columns = plan.columns().into_iter().zip(0..).collect();
        let scan = Scan { table, columns, filters: Vec::new(), join_filters: Vec::new() };
        let on_kept =
            |nodes: Vec<Node>| nodes.into_iter().fold(Plan::new(Node::Scan(scan.clone()), Vec::new()), Plan::then);
        self.parts.push(Part { plan, table, merge: (!merge.is_empty()).then(|| on_kept(merge)) });
        Ok(on_kept(finish))
    }
}

impl Split {
    /// The columns of the parts' tables whose values the view's column at `position` has. Empty if it has others.
    pub fn origins(&self, position: usize) -> Vec<(TableId, usize)> {
        match &self.rest {
            None => vec![(self.parts[0].table, position)],
            Some(rest) => self.trace(rest, rest.columns()[position].id).unwrap_or_default(),
        }
    }

    /// The expressions that compute a column of a part's table. Empty if it is an input's column, as it came.
    pub fn formulas(&self, table: TableId, position: usize) -> Vec<&Expr> {
        let mut found = Vec::new();
        for Part { plan, .. } in self.parts.iter().filter(|part| part.table == table) {
            find_formulas(plan, plan.columns()[position].id, &mut found);
        }
        found
    }

    /// Only through operators that give the same rows for later times whether or not earlier ones are there.
    fn trace(&self, plan: &Plan, id: ColumnId) -> Option<Vec<(TableId, usize)>> {
        let position = plan.columns().iter().position(|column| column.id == id)?;
        match &plan.node {
            Node::Scan(Scan { table, .. }) => {
                self.parts.iter().any(|part| part.table == *table).then(|| vec![(*table, position)])
            }
            Node::Project(outputs) | Node::Aggregate { keys: outputs, .. } => {
                self.trace(&plan.inputs[0], outputs.get(position)?.1.as_column()?)
            }
            Node::Fill(fill) => self.trace(&plan.inputs[0], fill.outputs().nth(position)?.1.as_column()?),
            Node::UnionAll(_) => {
                let branches = plan.inputs.iter().map(|input| self.trace(input, input.columns()[position].id));
                Some(branches.collect::<Option<Vec<_>>>()?.concat())
            }
            Node::Join(join) if crate::join::counts_matches(join.kind, 1) => None,
            Node::Filter(_) | Node::Sort(_) | Node::Limit(_) | Node::GroupLimit { .. } | Node::Join(_) => {
                self.trace(&plan.inputs[0], id)
            }
            _ => None,
        }
    }
}

fn find_formulas<'a>(plan: &'a Plan, id: ColumnId, found: &mut Vec<&'a Expr>) {
    let Some(position) = plan.columns().iter().position(|column| column.id == id) else { return };
    for input in &plan.inputs {
        match &plan.node {
            Node::Project(outputs) => match outputs[position].1.as_column() {
                Some(id) => find_formulas(input, id, found),
                None => found.push(&outputs[position].1),
            },
            Node::UnionAll(_) => find_formulas(input, input.columns()[position].id, found),
            _ => find_formulas(input, id, found),
        }
    }
}
