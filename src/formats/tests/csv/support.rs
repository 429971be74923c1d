use std::time::Duration;

use basalt_compute::text::display;
use basalt_formats::{CsvOptions, Dialect, Feed, RejectedRow, load_csv};
use basalt_storage::{ColumnDefinition, Table};
use basalt_types::task::{Job, JobState, run_to_end, work};
use basalt_types::{Budget, DataType, Error, Result, TaskContext, Tuning, Value};

pub use crate::common::{context, new_table};

pub fn table_of(columns: &[(&str, DataType)]) -> Table {
    new_table(columns.iter().map(|(name, data_type)| ColumnDefinition::new(*name, data_type.clone())).collect())
}

/// One load: its options and the table that it appends to.
#[derive(Clone, Default)]
pub struct Load {
    pub options: CsvOptions,
    pub table: Option<Table>,
}

/// A table in text.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    /// Like `a BIGINT, b DATE`.
    pub columns: String,
    pub cells: Vec<Vec<Option<String>>>,
    pub dialect: Dialect,
    pub notes: Vec<String>,
    pub rejected: Vec<RejectedRow>,
}

impl Loaded {
    pub fn new(table: &Table, found: basalt_formats::Loaded) -> Self {
        let mut cells = Vec::new();
        for (index, pack) in table.packs().unwrap().packs().enumerate() {
            let vectors = Vec::from_iter(
                (0..table.columns.len()).map(|column| table.packs().unwrap().read(index, column).unwrap()),
            );
            cells.extend((0..pack.len()).map(|row| {
                let values = vectors.iter().zip(table.columns.iter()).map(|(vector, column)| {
                    let value = vector.value(row, &column.data_type);
                    (value != Value::Null).then(|| display(&value, &column.data_type))
                });
                values.collect()
            }));
        }
        let columns =
            Vec::from_iter(table.columns.iter().map(|column| format!("{} {}", column.name, column.data_type)));
        Self {
            columns: columns.join(", "),
            cells,
            dialect: found.dialect.unwrap(),
            notes: found.notes,
            rejected: found.rejected,
        }
    }

    /// Each row like `1|NULL|x`.
    pub fn rows(&self) -> Vec<String> {
        let row = |cells: &Vec<Option<String>>| {
            Vec::from_iter(cells.iter().map(|cell| cell.as_deref().unwrap_or("NULL"))).join("|")
        };
        self.cells.iter().map(row).collect()
    }

    #[track_caller]
    pub fn is(&self, columns: &str, rows: &[&str]) -> &Self {
        assert_eq!(self.columns, columns);
        assert_eq!(self.rows(), rows);
        self
    }

    #[track_caller]
    pub fn notes(&self, wanted: &str) {
        assert!(self.notes.iter().any(|note| note.contains(wanted)), "{:?}", self.notes);
    }
}

impl Load {
    pub fn with(set: impl FnOnce(&mut CsvOptions)) -> Self {
        let mut load = Self::default();
        set(&mut load.options);
        load
    }

    pub fn onto(self, table: &Table) -> Self {
        Self { table: Some(table.clone()), ..self }
    }

    pub fn start(&self, context: &TaskContext) -> (Job<basalt_formats::Loaded>, Feed) {
        let (Self { options, table }, feed) = (self.clone(), Feed::new());
        let (own_context, input) = (context.clone(), feed.clone());
        let load = work(async move { load_csv(own_context, input, options, table.as_ref()).await });
        (Job::new(context.clock.clone(), load), feed)
    }

    /// Feeds a piece whenever the load has used up those before.
    pub fn run<'a>(
        &self,
        context: &TaskContext,
        mut pieces: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(Table, basalt_formats::Loaded)> {
        let (mut job, feed) = self.start(context);
        let mut loaded = loop {
            match job.step(Duration::from_millis(1))? {
                JobState::Done(loaded) => break loaded,
                JobState::Waiting => pieces.next().map_or_else(|| feed.finish(), |piece| feed.push(piece.to_vec())),
                JobState::Working => {}
            }
        };
        let table = self.table.clone().unwrap_or_else(|| new_table(loaded.columns.clone()));
        Ok((run_to_end(work(table.append(std::mem::take(&mut loaded.packs), context)))?, loaded))
    }

    /// Loads in one piece and also in very small ones, on several threads, and checks that it makes no difference.
    #[track_caller]
    pub fn outcome(&self, csv: impl AsRef<[u8]>) -> Result<Loaded> {
        let csv = csv.as_ref();
        let [whole, cut] = [(1, Tuning::default(), csv.len().max(1)), (3, Tuning::tiny(), csv.len() / 100 + 1)].map(
            |(threads, tuning, piece)| {
                let loaded = self.run(&context(threads, tuning, Budget::unlimited()), csv.chunks(piece));
                loaded.map(|(table, found)| Loaded::new(&table, found))
            },
        );
        assert_eq!(whole, cut);
        whole
    }

    #[track_caller]
    pub fn of(&self, csv: impl AsRef<[u8]>) -> Loaded {
        self.outcome(csv).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, csv: impl AsRef<[u8]>, wanted: &[&str]) -> Error {
        let error = self.outcome(csv).unwrap_err();
        assert!(wanted.iter().all(|part| error.message.contains(part)), "{error}");
        error
    }
}

#[track_caller]
pub fn load(csv: impl AsRef<[u8]>) -> Loaded {
    Load::default().of(csv)
}
