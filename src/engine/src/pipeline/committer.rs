//! Writes each shipment in one commit: the rows of all tables, the dead letters, and the positions of followed files.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use basalt_formats::Loaded;
use basalt_pipeline::{Consignment, Flow, Position, Shipment, Target, dead_letter_columns};
use basalt_plan::{Action, Settings};
use basalt_storage::{Catalog, ColumnDefinition, TableId};
use basalt_types::task::lock;
use basalt_types::{DataType, Result, TaskContext, Value, bail};

use super::Setup;
use crate::OnConflict;
use crate::load::{Addition, create_loaded_table, quoted, quoted_table, writable_table};
use crate::run::Run;
use crate::session::Session;
use crate::state::Writer;
use crate::task::Output;

const OFFSETS: &str = "pipeline_offsets";
/// The dead letters' table is also full at this size.
const MOST_LETTER_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Status {
    pub start: Mutex<Option<Vec<Position>>>,
    pub has_committed: AtomicBool,
    pub is_committing: AtomicBool,
}

pub struct Committer {
    session: Arc<Session>,
    context: TaskContext,
    /// A long transaction stalls a pipeline, but does not fail it.
    settings: Settings,
    name: String,
    setup: Setup,
    /// What the positions of its files are stored under.
    key: String,
    /// For each output, whether its table has been seen.
    exists: Vec<bool>,
    /// For each input, the position that is stored.
    positions: Vec<Position>,
    flow: Arc<Flow>,
    status: Arc<Status>,
}

impl Committer {
    pub fn new(
        session: Arc<Session>,
        context: TaskContext,
        name: String,
        setup: Setup,
        flow: Arc<Flow>,
        status: Arc<Status>,
    ) -> Result<Self> {
        let catalog = session.committed();
        if let Some(table) = writable_table(&catalog, &setup.dead_letters)? {
            let fits = |own: &ColumnDefinition| {
                table.column_index(&own.name).map(|at| table.columns[at].data_type == own.data_type)
            };
            let fits = Vec::from_iter(dead_letter_columns().iter().map(fits));
            if fits[0].is_none() || fits.contains(&Some(false)) {
                let advice = "It needs a VARCHAR column \"text\". Leave it to the pipeline to create it";
                bail!(InvalidArgument, "table \"{}\" cannot take dead letters. {advice}", table.name);
            }
        }
        let settings = Settings { lock_wait_ms: u64::MAX, ..Settings::clone(&lock(&session.configuration).settings) };
        let tables = || setup.tables.iter().map(|table| table.name.as_str());
        let key = setup.name.clone().unwrap_or_else(|| Vec::from_iter(tables()).join(", "));
        let (exists, positions) =
            (tables().map(|name| catalog.contains(name)).collect(), vec![Position::default(); setup.paths.len()]);
        Ok(Self { session, context, settings, name, setup, key, exists, positions, flow, status })
    }

    pub async fn run(mut self, targets: Vec<Arc<Target>>) -> Result<()> {
        self.start(&targets).await?;
        while let Some(mut shipment) = self.flow.next_shipment().await {
            let rows = Vec::from_iter(shipment.consignments.iter().map(|consignment| consignment.packs.rows()));
            let has_moved = self.moved(&shipment).next().is_some();
            let (mut taken, mut letters, mut started) = (rows.clone(), 0, self.context.clock.now());
            if rows.iter().any(|&rows| rows > 0) || shipment.failures() > 0 || has_moved {
                let mut writer = self.turn().await?;
                started = self.context.clock.now();
                for (index, consignment) in std::mem::take(&mut shipment.consignments).into_iter().enumerate() {
                    if rows[index] > 0 {
                        let table =
                            self.prepare(index, &targets[index], &consignment.columns, &mut writer.catalog).await?;
                        taken[index] = self
                            .add(consignment, table, self.setup.tables[index].on_conflict, &mut writer.catalog)
                            .await?;
                    }
                }
                letters = self.add_letters(&shipment, &mut writer.catalog).await?;
                self.store_positions(&shipment, &mut writer.catalog).await?;
                self.commit(writer).await?;
            }
            let busy = self.context.clock.now().saturating_sub(started);
            self.flow.settle(shipment, &Vec::from_iter(rows.into_iter().zip(taken)), letters, busy);
        }
        Ok(())
    }

    /// Finds where followed files go on, and creates the tables whose columns are known.
    async fn start(&mut self, targets: &[Arc<Target>]) -> Result<()> {
        let catalog = self.session.committed();
        // If the tables have been dropped, so have the rows that the positions stand for.
        if catalog.contains(OFFSETS) && (self.exists.is_empty() || self.exists.contains(&true)) {
            for (position, path) in self.positions.iter_mut().zip(&self.setup.paths) {
                let sql = format!("SELECT file, bytes, lines FROM main.{OFFSETS} WHERE pipeline = ? AND path = ?");
                let mut run =
                    statement(&self.session, &self.context, &sql, vec![self.key.as_str().into(), path.clone().into()])?;
                let prepared = run.prepare(&catalog)?;
                let Action::Query(query) = &prepared.planned.statement.action else { unreachable!("it is a SELECT") };
                if let Some(row) = run.input(&prepared, query, &catalog).await?.next().await? {
                    let [file, bytes, lines] = [0, 1, 2].map(|at| row.column(at).value(0, &query.fields[at].data_type));
                    if let (Value::Text(file), Value::Integer(bytes), Value::Integer(lines)) = (file, bytes, lines) {
                        *position = Position { file: file.to_string(), bytes: bytes as u64, lines: lines as u64 };
                    }
                }
            }
        }
        let is_new = |(target, exists): (&Arc<Target>, &bool)| !exists && !target.columns().is_empty();
        let wants_letters = self.setup.creates_dead_letters && !catalog.contains(&self.setup.dead_letters);
        if wants_letters || targets.iter().zip(&self.exists).any(is_new) {
            let mut writer = self.turn().await?;
            for (index, target) in targets.iter().enumerate().filter(|(_, target)| !target.columns().is_empty()) {
                self.prepare(index, target, &target.columns(), &mut writer.catalog).await?;
            }
            if wants_letters {
                self.letters_table(&mut writer.catalog)?;
            }
            self.commit(writer).await?;
        }
        *lock(&self.status.start) = Some(self.positions.clone());
        Ok(())
    }

    async fn turn(&self) -> Result<Writer> {
        let destination = self.session.destination();
        destination.turn(destination.queue(), &*self.context.clock, &self.settings).await
    }

    async fn commit(&self, writer: Writer) -> Result<()> {
        self.status.is_committing.store(true, Relaxed);
        self.session.database.commit(writer, &self.context, &Output::default()).await?;
        self.status.is_committing.store(false, Relaxed);
        self.status.has_committed.store(true, Relaxed);
        Ok(())
    }

    async fn execute(&self, sql: &str, parameters: Vec<Value>, catalog: &mut Catalog) -> Result<()> {
        let outcome = statement(&self.session, &self.context, sql, parameters)?.change(catalog).await;
        outcome.map(drop).map_err(|error| error.without_position())
    }

    /// Gives an output's table the columns that the pipeline has found for it.
    async fn prepare(
        &mut self,
        index: usize,
        target: &Target,
        columns: &[ColumnDefinition],
        catalog: &mut Catalog,
    ) -> Result<TableId> {
        let (name, has_existed) = (&self.setup.tables[index].name, std::mem::replace(&mut self.exists[index], true));
        let table = match writable_table(catalog, name)? {
            Some(table) => table.clone(),
            None if has_existed => bail!(UnknownTable, "table \"{name}\" was dropped while a pipeline wrote to it"),
            None => return create_loaded_table(name, columns.to_vec(), &self.settings, catalog),
        };
        for ColumnDefinition { name: column, data_type, .. } in columns.iter().filter(|_| target.evolves) {
            let change = match table.column_index(column).map(|at| &table.columns[at].data_type) {
                None => format!("ADD COLUMN {} {data_type}", quoted(column)),
                Some(DataType::BigInt) if matches!(data_type, DataType::HugeInt) => {
                    format!("ALTER COLUMN {} TYPE {data_type}", quoted(column))
                }
                Some(DataType::BigInt) if matches!(data_type, DataType::Double) => widening_to_double(column),
                Some(_) => continue,
            };
            self.execute(&format!("ALTER TABLE {} {change}", quoted_table(name)), Vec::new(), catalog).await?;
        }
        Ok(catalog.table(name).map_or(table.id, |altered| altered.id))
    }

    async fn add(
        &self,
        Consignment { columns, packs }: Consignment,
        table: TableId,
        on_conflict: OnConflict,
        catalog: &mut Catalog,
    ) -> Result<u64> {
        let loaded =
            Loaded { given: (0..columns.len()).collect(), columns: columns.to_vec(), packs, ..Loaded::default() };
        Addition { session: &self.session, context: &self.context, on_conflict }.apply(loaded, table, catalog).await
    }

    fn letters_table(&self, catalog: &mut Catalog) -> Result<TableId> {
        match writable_table(catalog, &self.setup.dead_letters)? {
            Some(table) => Ok(table.id),
            None => create_loaded_table(&self.setup.dead_letters, dead_letter_columns(), &self.settings, catalog),
        }
    }

    /// Gives how many there was room for.
    async fn add_letters(&self, shipment: &Shipment, catalog: &mut Catalog) -> Result<u64> {
        if shipment.failures() == 0 {
            return Ok(0);
        }
        let id = self.letters_table(catalog)?;
        let table = catalog.table_mut(id)?.clone();
        let room = (
            self.setup.most_dead_letters.saturating_sub(table.rows()),
            MOST_LETTER_BYTES.saturating_sub(table.data_bytes()),
        );
        let inputs = Vec::from_iter(self.setup.config.inputs.iter().map(|input| input.name.clone()));
        let Consignment { columns, packs } = shipment.dead_letters(room, &self.name, &inputs, &self.context).await?;
        let given = (0..columns.len()).filter(|&at| table.column_index(&columns[at].name).is_some()).collect();
        let loaded = Loaded { given, columns: columns.to_vec(), packs, ..Loaded::default() };
        Addition { session: &self.session, context: &self.context, on_conflict: OnConflict::Error }
            .apply(loaded, id, catalog)
            .await
    }

    /// The followed files in which the shipment gets further, each with its path and new position.
    fn moved<'a>(&'a self, shipment: &'a Shipment) -> impl Iterator<Item = (usize, &'a str, &'a Position)> {
        let ends = self
            .setup
            .paths
            .iter()
            .enumerate()
            .filter_map(|(input, path)| Some((input, path.as_deref()?, shipment.end_of(input)?)));
        ends.filter(|(input, _, end)| **end != self.positions[*input] && !end.file.is_empty())
    }

    async fn store_positions(&mut self, shipment: &Shipment, catalog: &mut Catalog) -> Result<()> {
        for (input, path, end) in
            Vec::from_iter(self.moved(shipment).map(|(input, path, end)| (input, Value::from(path), end.clone())))
        {
            if !catalog.contains(OFFSETS) {
                let columns = "pipeline VARCHAR, path VARCHAR, file VARCHAR, bytes BIGINT, lines BIGINT, PRIMARY KEY (pipeline, path)";
                self.execute(&format!("CREATE TABLE main.{OFFSETS} ({columns})"), Vec::new(), catalog).await?;
            }
            let row = [
                self.key.as_str().into(),
                path,
                end.file.as_str().into(),
                Value::Integer(end.bytes.into()),
                Value::Integer(end.lines.into()),
            ];
            self.execute(&format!("INSERT OR REPLACE INTO main.{OFFSETS} VALUES (?, ?, ?, ?, ?)"), row.into(), catalog)
                .await?;
            self.positions[input] = end;
        }
        Ok(())
    }
}

/// Fails rather than round a value, which the table may have from before the pipeline or from another writer.
fn widening_to_double(name: &str) -> String {
    let (column, most) = (quoted(name), 1_i64 << f64::MANTISSA_DIGITS);
    let refusal =
        format!("column {column} got a fraction, but has integers that DOUBLE would round. Make it a DECIMAL");
    let refusal = refusal.replace('\'', "''");
    format!(
        "ALTER COLUMN {column} TYPE DOUBLE USING if({column} NOT BETWEEN -{most} AND {most}, error('{refusal}'), {column})"
    )
}

fn statement(session: &Arc<Session>, context: &TaskContext, sql: &str, parameters: Vec<Value>) -> Result<Run> {
    Ok(Run::new(session.clone(), context.clone(), session.database.planner().as_written(sql)?, parameters))
}
