//! Statements that read and write files.

mod export;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod local;
pub(crate) mod options;

use std::sync::Arc;

use basalt_compute::expr::evaluate_constant;
use basalt_formats::{Exporter, Host, NoHost, Reading, open_all};
use basalt_plan::{Action, CopyFrom, FileReference, OpenFile, Opened, Query, Wanted};
use basalt_storage::{Catalog, split_name};
use basalt_types::{Result, Value, bail, error};

use self::options::Purpose;
use crate::change::Changed;
use crate::load::Addition;
use crate::run::{Prepared, Run};
use crate::{OnConflict, Statement};

/// A [`FileReference`] with its values.
struct Evaluated {
    names: Vec<String>,
    options: Vec<(String, Value)>,
}

impl Evaluated {
    fn of(FileReference { names, options }: &FileReference, prepared: &Prepared) -> Result<Self> {
        let value = |expr| evaluate_constant(expr, &prepared.statement);
        let names = options::texts(&value(names)?).filter(|names| !names.contains(&String::new()));
        let names = names.ok_or_else(|| {
            error!(InvalidArgument, "a file's name must be text that is not empty, or a list of such")
        })?;
        let options = options.iter().map(|(name, expr)| Ok((name.clone(), value(expr)?))).collect::<Result<_>>()?;
        Ok(Self { names, options })
    }
}

impl Run {
    pub fn host(&self) -> Arc<dyn Host> {
        self.host.clone().unwrap_or_else(|| Arc::new(NoHost))
    }

    /// Like [`Run::prepare`], also for a statement that reads files or a cluster. That gets a plan of its own, which holds them.
    pub async fn prepare_with_files(&mut self, catalog: &Catalog) -> Result<Prepared> {
        loop {
            let prepared = self.prepare(catalog)?;
            let Action::Open(wanted, position) = &prepared.planned.statement.action else { return Ok(prepared) };
            if !self.restore_literals()? {
                let opened = Box::pin(self.open(wanted, &prepared)).await.map_err(|error| error.at(*position))?;
                self.statement = Statement::new(self.statement.shape.parsed.with_opened(opened));
            }
        }
    }

    async fn open(&self, wanted: &Wanted, prepared: &Prepared) -> Result<Opened> {
        let mut opened = self.statement.shape.parsed.opened().clone();
        match wanted {
            Wanted::File(reference) => opened.files.push(self.open_file(reference, prepared).await?),
            Wanted::Table(name) => opened.tables.push(self.describe_remote(name).await?),
            Wanted::Statistics { tables, are_shown } => self.measure_remote(tables, *are_shown).await?,
        }
        Ok(opened)
    }

    async fn open_file(&self, reference: &FileReference, prepared: &Prepared) -> Result<OpenFile> {
        let (Evaluated { names, options }, host) = (Evaluated::of(reference, prepared)?, self.host());
        let options = options::for_reading(&options, Purpose::Query)?;
        let reading = Reading { options: &options, table: None, host: &*host, context: &self.context };
        let file = reading.scan_files(&open_all(&*host, &names).await?).await?;
        Ok(OpenFile { reference: reference.clone(), name: names.join("', '"), file })
    }

    pub async fn copy_from(&mut self, prepared: &Prepared, copy: &CopyFrom, catalog: &mut Catalog) -> Result<Changed> {
        let (Evaluated { names, options }, host) = (Evaluated::of(&copy.file, prepared)?, self.host());
        let options = options::for_reading(&options, Purpose::Copy)?;
        let table = catalog.table_mut(copy.table)?;
        self.usage.add(table.schema.store);
        let columns = copy.columns.iter().map(|&at| table.columns[at].clone()).collect();
        let listed = Catalog::default().create_table(&split_name(&table.name).1, columns)?;
        let reading = Reading { options: &options, table: Some(&listed), host: &*host, context: &self.context };
        let loaded = reading.load_files(&open_all(&*host, &names).await?).await?;
        let addition = Addition { session: &self.session, context: &self.context, on_conflict: OnConflict::Error };
        Ok(Changed { rows: addition.apply(loaded, copy.table, catalog).await?, ..Changed::default() })
    }

    /// Gives the number of rows.
    pub async fn copy_to(
        &mut self,
        prepared: &Prepared,
        query: &Query,
        file: &FileReference,
        catalog: &Catalog,
    ) -> Result<u64> {
        let (Evaluated { names, options }, host) = (Evaluated::of(file, prepared)?, self.host());
        let [name] = &names[..] else { bail!(InvalidArgument, "COPY writes to one file") };
        let mut exporter = Exporter::new(&query.fields, &options::for_writing(name, &options)?, &self.context)?;
        let mut file = host.create(name).await?;
        self.copied_rows = 0;
        let mut input = self.input(prepared, query, catalog).await?;
        while let Some(batch) = input.next().await? {
            self.copied_rows += batch.len() as u64;
            let piece = exporter.write(&batch).await?;
            if !piece.is_empty() {
                file.write(piece).await?;
            }
        }
        file.write(exporter.finish().await?).await?;
        file.save().await.map(|()| self.copied_rows)
    }
}
