//! From SQL text to an optimized statement, through two caches.
//!
//! Syntax trees are kept by text. Plans are kept by all that binding depends on: the text, the parameters' shapes,
//! the settings and the schema's version. A plan is right for any rows, so a write never invalidates one; it is made
//! again only when a table has grown or shrunk enough for another plan to be faster. Results are never kept.

use std::sync::{Arc, Mutex};

use basalt_plan::logical::{Node, Plan};
use basalt_plan::{Action, BoundStatement, ParameterShape, ParsedStatement, Query, Settings};
use basalt_storage::{Catalog, TableId};
use basalt_types::task::lock;
use basalt_types::{Budget, Result, Value, bail};

use crate::cache::Cache;

#[derive(Default)]
pub(crate) struct Planner {
    parsed: Mutex<Cache<String, ParsedStatement>>,
    plans: Mutex<Cache<PlanKey, Arc<Planned>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlanKey {
    text: String,
    parameters: Vec<ParameterShape>,
    settings: Settings,
    schema_version: u64,
}

pub(crate) struct Planned {
    pub statement: BoundStatement,
    /// The rows that the scanned tables had when the plan was made.
    table_rows: Vec<(TableId, u64)>,
}

impl Planner {
    /// Parses text that must hold exactly one statement.
    pub fn parse_one(&self, sql: &str) -> Result<ParsedStatement> {
        if let Some(parsed) = lock(&self.parsed).get(sql) {
            return Ok(parsed);
        }
        let mut statements = basalt_plan::parse(sql)?;
        let parsed = match statements.len() {
            0 => bail!(Syntax, "the SQL text holds no statement"),
            1 => statements.remove(0),
            count => bail!(Syntax, "the SQL text holds {count} statements where one is expected. Run it as a script"),
        };
        lock(&self.parsed).insert(sql.len(), || sql.to_owned(), parsed.clone());
        Ok(parsed)
    }

    pub fn plan(
        &self,
        parsed: &ParsedStatement,
        parameters: &[Value],
        settings: &Settings,
        catalog: &Catalog,
        budget: &Budget,
    ) -> Result<Arc<Planned>> {
        let key = PlanKey {
            text: parsed.text().to_owned(),
            parameters: basalt_plan::parameter_shapes(parameters)?,
            settings: settings.clone(),
            schema_version: catalog.schema_version(),
        };
        if let Some(planned) = lock(&self.plans).get(&key).filter(|planned| planned.still_suits(catalog)) {
            return Ok(planned);
        }
        let mut statement = basalt_plan::bind(parsed, catalog, parameters, settings)?;
        let mut table_rows = Vec::new();
        if let Some(Query { plan, ids, .. }) = query_of(&mut statement.action) {
            table_rows.extend(plan.walk().filter_map(scanned_table).map(|table| (table, rows_of(table, catalog))));
            let unoptimized = std::mem::replace(plan, Plan::new(Node::UnionAll(Vec::new()), Vec::new()));
            *plan = basalt_plan::optimize(unoptimized, ids, catalog, budget)?;
        }
        let planned = Arc::new(Planned { statement, table_rows });
        // A change to the schema ends the life of its own key.
        if matches!(planned.statement.action, Action::Query(_) | Action::Explain { .. } | Action::Insert { .. }) {
            lock(&self.plans).insert(key.text.len(), || key, planned.clone());
        }
        Ok(planned)
    }
}

impl Planned {
    fn still_suits(&self, catalog: &Catalog) -> bool {
        self.table_rows.iter().all(|&(table, then)| {
            let now = rows_of(table, catalog);
            now.max(then) <= 2 * now.min(then)
        })
    }
}

fn query_of(action: &mut Action) -> Option<&mut Query> {
    match action {
        Action::Query(query) | Action::Explain { query, .. } | Action::Insert { query, .. } => Some(query),
        Action::CreateTable { query, .. } => query.as_mut(),
        Action::CreateView { .. } | Action::Drop { .. } | Action::Set(_) => None,
    }
}

fn scanned_table(plan: &Plan) -> Option<TableId> {
    if let Node::Scan(scan) = &plan.node { Some(scan.table) } else { None }
}

fn rows_of(table: TableId, catalog: &Catalog) -> u64 {
    catalog.table_by_id(table).map_or(0, |table| table.rows())
}
