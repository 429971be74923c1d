//! Carries out one statement.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use basalt_compute::cast::cast_value;
use basalt_compute::coercion::natural_type;
use basalt_compute::scalar::StatementContext;
use basalt_exec::{Environment, Profiler, RowStream};
use basalt_plan::{Action, IfExists, ObjectKind, ParsedStatement, Query, Settings};
use basalt_storage::{Catalog, Table, View};
use basalt_types::task::{lock, pause};
use basalt_types::{Batch, DataType, Field, Result, TaskContext, Value, Vector};

use crate::insert::encode_rows;
use crate::planner::Planned;
use crate::state::Ticket;
use crate::task::Output;
use crate::{Database, Summary};

pub(crate) struct Run {
    database: Database,
    context: TaskContext,
    parsed: ParsedStatement,
    parameters: Vec<Value>,
    /// As they were when the statement started.
    settings: Settings,
    connection_settings: Arc<Mutex<Settings>>,
}

impl Run {
    pub fn new(
        database: Database,
        context: TaskContext,
        parsed: ParsedStatement,
        parameters: Vec<Value>,
        settings: &Arc<Mutex<Settings>>,
    ) -> Self {
        let connection_settings = settings.clone();
        Self { database, context, parsed, parameters, settings: lock(settings).clone(), connection_settings }
    }

    pub async fn read(mut self, catalog: Catalog, output: Arc<Output>) -> Result<Summary> {
        match &self.plan(&catalog)?.statement.action {
            Action::Query(query) => {
                output.describe(query.fields.as_slice().into());
                let mut rows = self.execute(query, &catalog, None).await?;
                while let Some(batch) = rows.next().await? {
                    output.send(batch).await;
                }
            }
            Action::Explain { analyze, query } => {
                output.describe(Arc::new([Field { name: "plan".into(), data_type: DataType::Varchar }]));
                let text = self.explain(query, *analyze, &catalog).await?;
                output.send(Batch::new([Vector::from_values(&[text.into()], &DataType::Varchar)], 1)).await;
            }
            _ => unreachable!("any other statement says that it writes"),
        }
        Ok(Summary::default())
    }

    /// A write is bound once it has the lock, so that it sees all writes before it.
    pub async fn write(mut self, ticket: Ticket) -> Result<Summary> {
        let mut writer = ticket.turn().await;
        let planned = self.plan(&writer.catalog)?;
        let affected_rows = self.change(&planned.statement.action, &mut writer.catalog).await?;
        writer.commit();
        Ok(Summary { affected_rows, ..Summary::default() })
    }

    /// Also casts the parameters to the types that the plan expects.
    fn plan(&mut self, catalog: &Catalog) -> Result<Arc<Planned>> {
        let planner = self.database.planner();
        let planned = planner.plan(&self.parsed, &self.parameters, &self.settings, catalog, &self.context.budget)?;
        for (value, data_type) in self.parameters.iter_mut().zip(&planned.statement.parameter_types) {
            *value = cast_parameter(value, data_type)?;
        }
        Ok(planned)
    }

    async fn execute(
        &mut self,
        query: &Query,
        catalog: &Catalog,
        profiler: Option<Arc<Profiler>>,
    ) -> Result<RowStream> {
        let now = self.context.clock.unix_micros();
        let statement = Arc::new(StatementContext {
            parameters: std::mem::take(&mut self.parameters),
            budget: self.context.budget.clone(),
            now,
            // Each `RandomState` differs from the last, also where the host has no source of randomness.
            random: RandomState::new().hash_one(now).into(),
        });
        let router = Arc::new(basalt_exec::Router::new(Default::default(), self.context.clone()));
        let environment =
            Environment { task: self.context.clone(), catalog: catalog.clone(), statement, router, profiler };
        basalt_exec::execute(&query.plan, environment).await
    }

    async fn explain(&mut self, query: &Query, analyze: bool, catalog: &Catalog) -> Result<String> {
        if !analyze {
            return Ok(basalt_plan::explain(&query.plan, &query.ids, catalog, None));
        }
        let started = self.context.clock.now();
        let profiler = Arc::new(Profiler::new(&query.plan));
        let mut rows = self.execute(query, catalog, Some(profiler.clone())).await?;
        while rows.next().await?.is_some() {
            pause().await;
        }
        drop(rows);
        let milliseconds = self.context.clock.now().saturating_sub(started).as_secs_f64() * 1e3;
        let plan = basalt_plan::explain(&query.plan, &query.ids, catalog, Some(&profiler.finish()));
        Ok(format!("{}\nTotal: {milliseconds:.2} ms, threads: {}", plan.trim_end(), self.context.threads()))
    }

    /// Gives the number of rows written.
    async fn change(&mut self, action: &Action, catalog: &mut Catalog) -> Result<u64> {
        match action {
            Action::CreateTable { name, if_exists: IfExists::Keep, .. }
            | Action::CreateView { name, if_exists: IfExists::Keep, .. }
                if catalog.contains(name) => {}
            Action::CreateTable { name, columns, if_exists, query } => {
                // The query may read the table that is being replaced.
                let before = catalog.clone();
                if *if_exists == IfExists::Replace && catalog.contains(name) {
                    catalog.drop_table(name)?;
                }
                let table = catalog.create_table(name, columns.clone())?;
                if let Some(query) = query {
                    let rows = self.execute(query, &before, None).await?;
                    return self.append(rows, &table, catalog).await;
                }
            }
            Action::CreateView { name, sql, column_names, if_exists } => {
                if *if_exists == IfExists::Replace && catalog.contains(name) {
                    catalog.drop_view(name)?;
                }
                catalog.create_view(View {
                    name: name.clone(),
                    column_names: column_names.clone(),
                    sql: sql.clone(),
                })?;
            }
            Action::Drop { kind, names, if_exists } => {
                for name in names {
                    match kind {
                        _ if *if_exists && !catalog.contains(name) => {}
                        ObjectKind::Table => catalog.drop_table(name)?,
                        ObjectKind::View => catalog.drop_view(name)?,
                    }
                }
            }
            Action::Insert { table, query } => {
                let table = catalog.table_by_id(*table).expect("the statement was bound to this schema").clone();
                let rows = self.execute(query, catalog, None).await?;
                return self.append(rows, &table, catalog).await;
            }
            Action::Set(settings) => *lock(&self.connection_settings) = settings.clone(),
            Action::Query(_) | Action::Explain { .. } => unreachable!("a query does not say that it writes"),
        }
        Ok(0)
    }

    async fn append(&self, rows: RowStream, table: &Table, catalog: &mut Catalog) -> Result<u64> {
        let packs = encode_rows(rows, table, &self.context).await?;
        let added = packs.rows();
        catalog.replace_table(table.append(packs, &self.context).await?)?;
        Ok(added)
    }
}

fn cast_parameter(value: &Value, data_type: &DataType) -> Result<Value> {
    match value {
        Value::List(items) => {
            items.iter().map(|item| cast_parameter(item, data_type)).collect::<Result<_>>().map(Value::List)
        }
        _ => cast_value(value, &natural_type(value), data_type),
    }
}
