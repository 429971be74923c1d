//! A short path for plans that give a row or a few: a lookup by a unique key, or VALUES.
//!
//! Setting up pipelines costs several times what such a plan does. Here its expressions are compiled once, with the
//! plan, and each run only passes one batch through them.

use std::sync::Arc;

use basalt_compute::expr::{Comparison, Evaluator, Expr, Filter, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Column, Limit, Node, Plan, Scan};
use basalt_plan::route::compared_column;
use basalt_storage::{Catalog, Key, TableId};
use basalt_types::{Batch, Result};

use crate::flow::ids_of;
use crate::source::values_batch;

const MOST_VALUES: usize = 512;

pub struct Shortcut {
    origin: Origin,
    /// From the bottom up.
    projections: Vec<Projection>,
}

enum Origin {
    Values { columns: Vec<Column>, rows: Vec<Vec<Expr>> },
    Lookup { table: TableId, index: usize, key: Vec<Expr>, columns: Vec<usize>, rest: Filter },
}

enum Projection {
    Pick(Vec<usize>),
    Compute(Evaluator),
}

impl Shortcut {
    /// `unbound` stands in for the runs to come.
    pub fn of(plan: &Plan, catalog: &Catalog, unbound: &Arc<StatementContext>) -> Option<Self> {
        let origin = match &plan.node {
            Node::Scan(scan) => lookup(scan, catalog, unbound)?,
            Node::Values { columns, rows } if rows.len() * columns.len().max(1) <= MOST_VALUES => {
                Origin::Values { columns: columns.clone(), rows: rows.clone() }
            }
            Node::Limit(Limit { count: Some(count), offset: None }) if count.as_literal()?.stored_integer()? > 0 => {
                return Self::of(&plan.inputs[0], catalog, unbound).filter(|below| below.table().is_some());
            }
            Node::Sort(_) => {
                return Self::of(&plan.inputs[0], catalog, unbound).filter(|below| below.table().is_some());
            }
            Node::Project(outputs) => {
                let mut below = Self::of(&plan.inputs[0], catalog, unbound)?;
                let (input, exprs) = (ids_of(&plan.inputs[0].columns()), || outputs.iter().map(|(_, expr)| expr));
                let picks = exprs().map(|expr| input.iter().position(|&id| Some(id) == expr.as_column()));
                below.projections.extend(match picks.collect::<Option<Vec<_>>>() {
                    Some(picks) if picks.iter().copied().eq(0..input.len()) => None,
                    Some(picks) => Some(Projection::Pick(picks)),
                    None => Some(Projection::Compute(Evaluator::new(exprs(), &input, unbound.clone()))),
                });
                return Some(below);
            }
            _ => return None,
        };
        Some(Self { origin, projections: Vec::new() })
    }

    /// The table that it reads, if any.
    pub fn table(&self) -> Option<TableId> {
        if let Origin::Lookup { table, .. } = self.origin { Some(table) } else { None }
    }

    /// All rows of the plan. If there are none, the batch may have no columns.
    pub fn run(&self, catalog: &Catalog, statement: &Arc<StatementContext>) -> Result<Batch> {
        let mut batch = match &self.origin {
            Origin::Values { columns, rows } => values_batch(columns, rows, statement)?,
            Origin::Lookup { table, index, key: parts, columns, rest } => {
                let table = catalog.table_by_id(*table).expect("the plan was made for this schema");
                let mut key = Key::default();
                for part in parts {
                    key.push(&evaluate_constant(part, statement)?);
                }
                let Some(id) = table.find(*index, &mut key).filter(|_| !key.has_null()) else {
                    return Ok(Batch::default());
                };
                let row = table.fetch(&[id], columns, &statement.budget)?;
                if rest.is_empty() { row } else { rest.fork_for(statement.clone()).apply(row)? }
            }
        };
        for projection in &self.projections {
            batch = match projection {
                Projection::Pick(columns) => batch.project(columns.iter().copied()),
                Projection::Compute(evaluator) => evaluator.fork_for(statement.clone()).evaluate(&batch)?,
            };
        }
        Ok(batch)
    }
}

fn lookup(scan: &Scan, catalog: &Catalog, unbound: &Arc<StatementContext>) -> Option<Origin> {
    let equality = |&column: &usize| {
        scan.filters.iter().find_map(|filter| match compared_column(scan, filter)? {
            (compared, Comparison::Equal, value) if compared == column => Some((filter, value.clone())),
            _ => None,
        })
    };
    let indexes = catalog.table_by_id(scan.table)?.schema.indexes.iter().enumerate();
    let (index, (used, key)): (_, (Vec<_>, _)) = indexes
        .filter(|(_, index)| index.is_unique())
        .find_map(|(place, index)| Some((place, index.columns.iter().map(equality).collect::<Option<_>>()?)))?;
    let rest = Vec::from_iter(scan.filters.iter().filter(|filter| !used.contains(filter)).cloned());
    let rest = Filter::new(&rest, &Vec::from_iter(scan.columns.iter().map(|(column, _)| column.id)), unbound.clone());
    Some(Origin::Lookup { table: scan.table, index, key, columns: scan.positions(), rest })
}
