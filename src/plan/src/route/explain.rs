//! Routes in words, for EXPLAIN.

use std::sync::Arc;

use basalt_compute::expr::{Expr, evaluate_constant};
use basalt_compute::scalar::StatementContext;
use basalt_storage::{Catalog, Table};
use basalt_types::Result;

use super::{Access, Candidates, Request, Route, Routing, Top};
use crate::logical::{JoinFilterId, Node, Plan};

impl Route {
    /// Lines to put below the scan. There are none where there was nothing to choose.
    pub fn describe(&self, table: &Table) -> Vec<String> {
        let Some(row_cost) = self.row_cost else { return Vec::new() };
        let name = |index: &usize| &table.schema.indexes[*index].name;
        let way = match &self.access {
            Access::Packs if table.packs().is_some() => "pack scan".into(),
            Access::Packs => {
                let engine = table.schema.secondary_engine.as_deref().unwrap_or("column");
                return self.lines(format!("column store: pack scan. Using secondary engine {engine}"), row_cost);
            }
            Access::Rows => "row scan".into(),
            Access::Range { index, .. } => format!("range of index {}", name(index)),
            Access::Lookups { index, .. } => format!("lookups in index {}", name(index)),
            Access::Ordered { index, .. } => format!("ordered read of index {}", name(index)),
        };
        self.lines(format!("{} store: {way}", table.schema.store.name()), row_cost)
    }

    fn lines(&self, choice: String, row_cost: f64) -> Vec<String> {
        vec![
            choice,
            format!("row cost {row_cost:.0}, column cost {:.0}; chosen because {}", self.column_cost, self.reason),
        ]
    }
}

/// For each operator in the order of [`Plan::walk`], the route that a run is expected to take.
pub fn expected_routes(
    plan: &Plan,
    catalog: &Catalog,
    statement: &Arc<StatementContext>,
    routing: Routing,
) -> Result<Vec<Vec<String>>> {
    let number =
        |expr: &Option<Expr>| u64::try_from(evaluate_constant(expr.as_ref()?, statement).ok()?.stored_integer()?).ok();
    let (mut limited, mut offered) = (None, Vec::<(JoinFilterId, f64)>::new());
    let describe = |operator: &Plan| {
        match &operator.node {
            Node::Limit(limit) => {
                let rows = number(&limit.count).map(|count| count.saturating_add(number(&limit.offset).unwrap_or(0)));
                limited = Top::of(&operator.inputs[0], rows.unwrap_or(u64::MAX)).map(|(_, top)| top);
            }
            Node::Join(join) => {
                let rows = operator.inputs[1].estimated_rows.unwrap_or(f64::MAX);
                offered.extend(join.keys.iter().filter_map(|key| Some((key.filter?, rows))));
            }
            Node::Scan(scan) => {
                let table = catalog.table_by_id(scan.table).expect("the plan was made for this schema");
                let candidates = scan.join_filters.iter().filter_map(|&(id, column)| {
                    let (_, count) = offered.iter().find(|(known, _)| *known == id)?;
                    Some(Candidates { column: scan.position_of(column), count: *count, values: None })
                });
                let (estimated_rows, candidates, top) = (operator.estimated_rows, candidates.collect(), limited.take());
                let request = Request { scan, table, estimated_rows, statement, candidates, top };
                return Ok(request.route(routing)?.describe(table));
            }
            _ => {}
        }
        Ok(Vec::new())
    };
    plan.walk().map(describe).collect()
}
