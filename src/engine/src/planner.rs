//! From SQL text to an optimized statement.
//!
//! Syntax trees are kept by shape: a simple statement's literals are lifted out and become parameters. With each tree
//! go its plans, by all that binding depends on: the parameters' types, the settings and the schema's version. A plan
//! is right for any rows, so a write never invalidates one; it is made again only when a table has grown or shrunk
//! enough for another plan to be faster. Results are never kept.

use std::sync::{Arc, Mutex};

use basalt_compute::scalar::StatementContext;
use basalt_exec::Shortcut;
use basalt_plan::logical::{Node, Plan};
use basalt_plan::{Action, BoundStatement, ParameterShape, ParsedStatement, Query, Settings};
use basalt_storage::{Catalog, Owner, Table, TableId};
use basalt_types::task::lock;
use basalt_types::{Budget, Result, Value, bail};

use crate::cache::Cache;

/// Parameters that may be NULL give one statement a plan for each combination.
const PLANS_PER_SHAPE: usize = 16;

#[derive(Default)]
pub(crate) struct Planner {
    shapes: Mutex<Cache<String, Arc<Shape>>>,
}

/// Parsed SQL. Names are resolved each time it starts, so it follows changes to the schema.
#[derive(Clone)]
pub struct Statement {
    pub(crate) shape: Arc<Shape>,
    /// Present if the shape is not the text itself.
    pub(crate) lifted: Option<Arc<Lifted>>,
}

pub(crate) struct Lifted {
    pub text: String,
    pub literals: Vec<Value>,
}

pub(crate) struct Shape {
    pub parsed: ParsedStatement,
    /// The latest first. A shape that is better planned with its literals has no plan under a key with `is_lifted`.
    plans: Mutex<Vec<(PlanKey, Option<Arc<Planned>>)>>,
}

#[derive(PartialEq, Eq)]
struct PlanKey {
    schema_version: u64,
    /// Present if names may mean other objects than they do for others.
    viewer: Option<Owner>,
    is_lifted: bool,
    parameters: Vec<ParameterShape>,
    settings: Arc<Settings>,
}

pub(crate) struct Planned {
    pub statement: BoundStatement,
    pub shortcut: Option<Shortcut>,
    /// The rows that the scanned tables had when the plan was made.
    table_rows: Vec<(TableId, u64)>,
    pub reads_rerun_views: bool,
}

impl Statement {
    pub(crate) fn new(parsed: ParsedStatement) -> Self {
        Self { shape: Arc::new(Shape { parsed, plans: Mutex::default() }), lifted: None }
    }

    pub fn text(&self) -> &str {
        self.lifted.as_ref().map_or(self.shape.parsed.text(), |lifted| &lifted.text)
    }

    /// Whether later statements must wait for this one's end in order to see its effect.
    pub fn writes(&self) -> bool {
        self.shape.parsed.writes()
    }

    pub fn parameter_count(&self) -> usize {
        if self.lifted.is_some() { 0 } else { self.shape.parsed.parameter_count() }
    }

    /// `None` if its literals were lifted, and should not have been.
    pub(crate) fn plan(
        &self,
        parameters: &[Value],
        settings: &Arc<Settings>,
        catalog: &Catalog,
        budget: &Budget,
    ) -> Result<Option<Arc<Planned>>> {
        let key = PlanKey {
            schema_version: catalog.schema_version(),
            viewer: catalog.has_temporary_objects().then(|| catalog.viewer()),
            is_lifted: self.lifted.is_some(),
            parameters: basalt_plan::parameter_shapes(parameters)?,
            settings: settings.clone(),
        };
        if let Some((_, planned)) = lock(&self.shape.plans).iter().find(|(known, _)| *known == key)
            && planned.as_ref().is_none_or(|planned| planned.still_suits(catalog))
        {
            return Ok(planned.clone());
        }
        let statement = basalt_plan::bind(&self.shape.parsed, catalog, parameters, settings)?;
        // A change to the schema ends the life of its own key.
        let is_reusable = matches!(statement.action, Action::Query(_) | Action::Explain { .. } | Action::Write(_));
        let planned = Planned::new(statement, key.is_lifted, catalog, budget)?.map(Arc::new);
        if is_reusable {
            let mut plans = lock(&self.shape.plans);
            plans.retain(|(known, _)| known.schema_version == key.schema_version && *known != key);
            plans.truncate(PLANS_PER_SHAPE - 1);
            plans.insert(0, (key, planned.clone()));
        }
        Ok(planned)
    }
}

impl std::fmt::Debug for Statement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.text())
    }
}

impl Planner {
    /// Parses text that must hold exactly one statement.
    pub fn prepare(&self, sql: &str) -> Result<Statement> {
        if let Some((shape, literals)) = basalt_plan::lift_literals(sql)
            && let Ok(statement) = self.as_written(&shape)
        {
            return Ok(Statement { lifted: Some(Arc::new(Lifted { text: sql.to_owned(), literals })), ..statement });
        }
        self.as_written(sql)
    }

    pub fn as_written(&self, sql: &str) -> Result<Statement> {
        if let Some(shape) = lock(&self.shapes).get(sql) {
            return Ok(Statement { shape, lifted: None });
        }
        let mut statements = basalt_plan::parse(sql)?;
        let statement = match statements.len() {
            0 => bail!(Syntax, "the SQL text holds no statement"),
            1 => Statement::new(statements.remove(0)),
            count => bail!(Syntax, "the SQL text holds {count} statements where one is expected. Run it as a script"),
        };
        lock(&self.shapes).insert(sql.len(), || sql.to_owned(), statement.shape.clone());
        Ok(statement)
    }
}

impl Planned {
    fn new(mut statement: BoundStatement, is_lifted: bool, catalog: &Catalog, budget: &Budget) -> Result<Option<Self>> {
        let Some(Query { plan, ids, .. }) = statement.action.query_mut() else {
            return Ok(Some(Self::as_it_is(statement, &[])));
        };
        let tables = Vec::from_iter(plan.walk().filter_map(scanned_table).filter_map(|id| catalog.table_by_id(id)));
        // Values help to order joins, and a statement that must scan its table takes far longer than planning it.
        if is_lifted && (tables.len() > 1 || tables.iter().any(|table| table.schema.indexes.is_empty())) {
            return Ok(None);
        }
        let unoptimized = std::mem::replace(plan, Plan::new(Node::UnionAll(Vec::new()), Vec::new()));
        *plan = basalt_plan::optimize(unoptimized, ids, catalog, budget)?;
        let shortcut = Shortcut::of(plan, catalog, &Arc::new(StatementContext::for_constants(budget.clone())));
        Ok(Some(Self { shortcut, ..Self::as_it_is(statement, &tables) }))
    }

    /// For a statement that needs no more optimizing, and that scans these tables.
    pub fn as_it_is(statement: BoundStatement, tables: &[&Arc<Table>]) -> Self {
        let table_rows = tables.iter().map(|table| (table.id, table.rows())).collect();
        let reads_rerun_views = tables.iter().any(|table| table.schema.rerun_reason().is_some());
        Self { statement, shortcut: None, table_rows, reads_rerun_views }
    }

    /// The tables that it scans.
    pub fn tables<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = &'a Arc<Table>> {
        self.table_rows.iter().filter_map(|(id, _)| catalog.table_by_id(*id))
    }

    fn still_suits(&self, catalog: &Catalog) -> bool {
        self.shortcut.is_some()
            || self.table_rows.iter().all(|&(table, then)| {
                let now = catalog.table_by_id(table).map_or(0, |table| table.rows());
                now.max(then) <= 2 * now.min(then)
            })
    }
}

pub(crate) fn scanned_table(plan: &Plan) -> Option<TableId> {
    if let Node::Scan(scan) = &plan.node { Some(scan.table) } else { None }
}
