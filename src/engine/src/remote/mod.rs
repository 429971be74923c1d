//! Statements that reach a cluster. The client does the talking, and alone has the addresses and credentials.

mod answer;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_compute::expr::Expr;
use basalt_exec::{RowStream, RunRemote};
use basalt_plan::Settings;
use basalt_plan::logical::{Column, Node, Plan};
use basalt_plan::remote::{Attachment, Publish, RemoteName, RemoteTable, Statistics, local_values, route};
use basalt_storage::Catalog;
use basalt_types::task::{Work, lock, pause, work};
use basalt_types::{DataType, Result, Vector, bail, error};

use self::answer::Answer;
use crate::change::Changed;
use crate::run::{Prepared, Run};

/// Statistics only choose among plans that are right on any rows, so they may be this old.
const STATISTICS_LIFE: Duration = Duration::from_secs(300);
const ROWS_PER_PAUSE: usize = 256;

/// Each with the time when it was fetched.
#[derive(Default)]
pub(crate) struct KeptStatistics(Mutex<Vec<(RemoteName, Duration, Arc<Statistics>)>>);

impl Run {
    fn answer(&self, cluster: &str, text: String, types: &[DataType]) -> Answer {
        Answer::new(self.host(), &self.context, cluster, text, types.to_vec())
    }

    pub(crate) fn remote_runner(&self) -> Arc<RunRemote> {
        let (host, context) = (self.host(), self.context.clone());
        Arc::new(move |cluster, text, types| {
            let mut answer = Answer::new(host.clone(), &context, cluster, text.into(), types);
            answer.reports_progress = true;
            Box::new(answer)
        })
    }

    /// The plan with its parts for clusters made into queries, which hold this run's parameters and local values.
    pub(crate) fn route<'a>(
        &'a mut self,
        prepared: &'a Prepared,
        plan: &'a Plan,
        catalog: &'a Catalog,
    ) -> Work<'a, Plan> {
        work(async move {
            let mut plan = plan.clone();
            for subquery in local_values(&mut plan) {
                let mut batches = self.execute(prepared, subquery, catalog, None).await?;
                let (first, columns) = (batches.next().await?.unwrap_or_default(), subquery.columns());
                if first.len() <= 1 && batches.next().await?.is_none() {
                    let value = |(vector, column): (&Vector, &Column)| {
                        Expr::literal(vector.value(0, &column.data_type), column.data_type.clone())
                    };
                    let rows =
                        Vec::from_iter((0..first.len()).map(|_| first.columns().zip(&columns).map(value).collect()));
                    (subquery.node, subquery.inputs) = (Node::Values { columns, rows }, Vec::new());
                }
            }
            route(plan, &prepared.statement)
        })
    }

    fn forget_statistics(&self, cluster: &str) {
        lock(&self.session.statistics.0).retain(|(name, ..)| name.attachment.name != cluster);
    }

    /// Without `options`, detaches.
    pub(crate) async fn attach(&self, name: &str, options: Option<&[(String, String)]>) -> Result<()> {
        let reached = self.host().clusters()?.attach(name, options).await?;
        let mut settings = Settings::clone(&lock(&self.session.configuration).settings);
        settings.attached.retain(|known| known.name != name);
        settings.attached.extend(reached.map(|(catalog, schema)| Attachment { name: name.into(), catalog, schema }));
        self.session.configure(&settings);
        self.forget_statistics(name);
        Ok(())
    }

    /// Columns are never kept, since others may change the table at any time.
    pub(crate) async fn describe_remote(&self, name: &RemoteName) -> Result<Arc<RemoteTable>> {
        let (mut answer, mut table) = (self.answer(&name.attachment.name, name.describing(), &[]), None);
        while let Some(page) = answer.page().await? {
            table = table.or_else(|| RemoteTable::described(name, &page));
        }
        table.map(Arc::new).ok_or_else(|| error!(Io, "The cluster did not list the columns of \"{}\"", name.table))
    }

    pub(crate) async fn measure_remote(&self, tables: &[Arc<RemoteTable>], anew: bool) -> Result<()> {
        let (now, mut asked) = (self.context.clock.now(), Vec::new());
        for table in tables {
            let kept = {
                let mut kept = lock(&self.session.statistics.0);
                kept.retain(|(name, at, _)| {
                    now.saturating_sub(*at) < STATISTICS_LIFE && !(anew && *name == table.name)
                });
                kept.iter().find(|(name, ..)| *name == table.name).map(|(.., statistics)| statistics.clone())
            };
            if let Some(kept) = kept {
                table.statistics.get_or_init(|| kept);
                continue;
            }
            let mut answer = self.answer(&table.name.attachment.name, table.name.measuring(), &Statistics::TYPES);
            answer.is_optional = true;
            answer.send().await?;
            asked.push((table, answer));
        }
        for (table, answer) in asked {
            let statistics = Arc::new(Statistics(answer.all_rows().await?));
            lock(&self.session.statistics.0).push((table.name.clone(), now, statistics.clone()));
            table.statistics.get_or_init(|| statistics);
        }
        Ok(())
    }

    /// Gives the number of rows written.
    async fn write_remote(&self, publish: &Publish, text: String, counts_rows: bool) -> Result<u64> {
        let mut answer = self.answer(publish.cluster(), text, if counts_rows { &[DataType::BigInt] } else { &[] });
        answer.reports_progress = counts_rows;
        let rows = answer.all_rows().await?;
        Ok(rows.iter().flatten().find_map(|count| count.stored_integer()).unwrap_or(0) as u64)
    }

    pub(crate) async fn publish(
        &mut self,
        prepared: &Prepared,
        publish: &Publish,
        catalog: &Catalog,
    ) -> Result<Changed> {
        if self.session.destination().is_transaction() {
            bail!(
                Transaction,
                "a cluster cannot be written to inside a transaction, which could not undo it. Commit first"
            );
        }
        let last = match &publish.query {
            None => publish.statement(),
            Some(query) => {
                let catalog = prepared.with_system_tables.as_ref().unwrap_or(catalog);
                let plan = self.route(prepared, &query.plan, catalog).await?;
                match publish.within_cluster(&plan) {
                    Some(statement) => statement,
                    None => {
                        let rows = self.execute(prepared, &plan, catalog, None).await?;
                        self.upload(publish, rows).await?
                    }
                }
            }
        };
        self.usage.remote = true;
        self.forget_statistics(publish.cluster());
        Ok(Changed { rows: self.write_remote(publish, last, publish.query.is_some()).await?, ..Changed::default() })
    }

    /// Gives the one statement that then writes all the rows.
    async fn upload(&self, publish: &Publish, mut input: RowStream) -> Result<String> {
        let mut parcels = publish.parcels();
        let (staging, mut is_staged) = (publish.staging(self.session.database.next_seed()), false);
        while let Some(batch) = input.next().await? {
            for row in 0..batch.len() {
                if row % ROWS_PER_PAUSE == 0 {
                    pause().await;
                }
                let Some(parcel) = parcels.push(&batch, row)? else { continue };
                if !std::mem::replace(&mut is_staged, true) {
                    self.write_remote(publish, publish.checking(), false).await?;
                    self.host().clusters()?.run_at_end(publish.cluster(), staging.drop.clone()).await?;
                    self.write_remote(publish, staging.create.clone(), false).await?;
                }
                self.write_remote(publish, staging.adding(&parcel), false).await?;
            }
        }
        if !is_staged {
            return Ok(publish.writing(&parcels.take()));
        }
        self.write_remote(publish, staging.adding(&parcels.take()), false).await?;
        Ok(staging.finish)
    }
}
