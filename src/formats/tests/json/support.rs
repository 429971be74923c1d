use basalt_compute::text::display;
use basalt_formats::{Feed, JsonOptions, RejectedRow, json_writer, load_json};
use basalt_storage::{ColumnDefinition, Table};
use basalt_types::task::{run_to_end, work};
use basalt_types::{Batch, Budget, Field, Result, TaskContext, Tuning, Value};

pub use crate::common::{context, new_table};

pub struct Outcome {
    pub table: Table,
    pub notes: Vec<String>,
    pub rejected: Vec<RejectedRow>,
}

impl Outcome {
    fn batches(&self) -> impl Iterator<Item = Batch> {
        let (store, width) = (self.table.packs().unwrap(), self.table.columns.len());
        let read = move |index, len| Batch::new((0..width).map(|column| store.read(index, column).unwrap()), len);
        store.packs().enumerate().map(move |(index, pack)| read(index, pack.len()))
    }

    /// Like `a BIGINT, b DATE`, and then each row like `1|NULL`.
    pub fn lines(&self) -> Vec<String> {
        let columns = self.table.columns.iter().map(|column| format!("{} {}", column.name, column.data_type));
        let mut lines = vec![Vec::from_iter(columns).join(", ")];
        for batch in self.batches() {
            lines.extend((0..batch.len()).map(|row| {
                let values = batch.columns().zip(self.table.columns.iter());
                let show = values.map(|(vector, column)| match vector.value(row, &column.data_type) {
                    Value::Null => "NULL".into(),
                    value => display(&value, &column.data_type),
                });
                Vec::from_iter(show).join("|")
            }));
        }
        lines
    }

    pub fn export(&self, as_array: bool) -> String {
        let field =
            |column: &ColumnDefinition| Field { name: column.name.clone(), data_type: column.data_type.clone() };
        let (fields, mut out) = (Vec::from_iter(self.table.columns.iter().map(field)), Vec::new());
        let mut writer = json_writer(&fields, as_array, &context(1, Tuning::default(), Budget::unlimited())).unwrap();
        self.batches().for_each(|batch| run_to_end(writer.write(&batch, &mut out)).unwrap());
        run_to_end(writer.finish(&mut out)).unwrap();
        String::from_utf8(out).unwrap()
    }
}

pub fn run(json: &[u8], options: &JsonOptions, table: Option<&Table>, context: &TaskContext) -> Result<Outcome> {
    let feed = Feed::new();
    json.chunks(context.tuning.file_chunk_bytes - 3).for_each(|piece| feed.push(piece.to_vec()));
    feed.finish();
    let loaded = run_to_end(work(load_json(context.clone(), feed, options.clone(), table)))?;
    let table = table.cloned().unwrap_or_else(|| new_table(loaded.columns));
    let table = run_to_end(work(table.append(loaded.packs, context)))?;
    Ok(Outcome { table, notes: loaded.notes, rejected: loaded.rejected })
}

/// Loads in one piece and also in very small ones, on several threads, and checks that it makes no difference.
#[track_caller]
pub fn load_with(json: impl AsRef<[u8]>, options: &JsonOptions, table: Option<&Table>) -> Result<Outcome> {
    let [whole, cut] = [(1, Tuning::default()), (3, Tuning::tiny())]
        .map(|(threads, tuning)| run(json.as_ref(), options, table, &context(threads, tuning, Budget::unlimited())));
    let seen = |outcome: &Result<Outcome>| match outcome {
        Ok(outcome) => Ok((outcome.lines(), outcome.rejected.clone())),
        Err(error) => Err(error.message.split(", but").next().map(String::from)),
    };
    assert_eq!(seen(&whole), seen(&cut));
    whole
}

#[track_caller]
pub fn load(json: impl AsRef<[u8]>) -> Outcome {
    load_with(json, &JsonOptions::default(), None).unwrap()
}

#[track_caller]
pub fn fails(outcome: Result<Outcome>, wanted: &[&str]) {
    let error = outcome.map(|outcome| outcome.lines()).unwrap_err();
    assert!(wanted.iter().all(|part| error.message.contains(part)), "{error}");
}
