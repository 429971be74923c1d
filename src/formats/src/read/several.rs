//! Reads files by name, one or many, as one table.
//!
//! Each file is read alone. A column then gets the type that holds those it has in each file; where that is text, a
//! file that gave it another type is read again, so that `1.50` keeps its spelling.

use std::sync::Arc;

use basalt_compute::coercion::common_type;
use basalt_compute::scalar::Argument;
use basalt_storage::fold_name;
use basalt_types::{DataType, Error, Field, Result, TaskContext, Value, bail};

use super::reshape::{Origin, Reshape, Union};
use super::{Contents, Reading, partitions};
use crate::names::Positions;
use crate::{IndexedFile, Loaded, NamedFile};

impl NamedFile {
    fn blame(&self, error: Error) -> Error {
        if self.name.is_empty() { error } else { error.reword(|message| format!("In '{}': {message}", self.name)) }
    }

    /// Moves what was found about this file to `report`.
    fn add_findings(&self, found: &mut Loaded, report: &mut Loaded, is_alone: bool) {
        let named = |text: String| if is_alone { text } else { format!("In '{}': {text}", self.name) };
        report.notes.extend(found.notes.drain(..).map(named));
        for mut row in found.rejected.drain(..) {
            row.message = named(row.message);
            report.rejected.push(row);
        }
        report.dialect = report.dialect.take().or(found.dialect.take());
    }
}

impl Reading<'_> {
    /// Reads at least one file into packs. Progress is in bytes.
    pub async fn load_files(self, files: &[NamedFile]) -> Result<Loaded> {
        let (mut report, progress) = (Loaded::default(), &self.context.progress);
        let contents = self.together(files, &mut report).await?;
        let Loaded { columns, given, packs, .. } =
            self.pack(contents, progress.total().saturating_sub(progress.done())).await?;
        Ok(Loaded { columns, given, packs, ..report })
    }

    /// Opens at least one file for a query. Of Parquet and Arrow files, only the index is read.
    pub async fn scan_files(self, files: &[NamedFile]) -> Result<Arc<dyn IndexedFile>> {
        let file = self.together(files, &mut Loaded::default()).await?.into_parts();
        // The scan counts rows from here on.
        self.context.progress.restart();
        Ok(file)
    }

    async fn together(self, files: &[NamedFile], report: &mut Loaded) -> Result<Contents> {
        // A log without a line yet has no columns to agree on. Parquet without bytes is damaged.
        let counts = |file: &&NamedFile| file.source.size() > 0 || file.name.ends_with(".parquet");
        let counted = Vec::from_iter(files.iter().filter(counts).cloned());
        let files = if counted.is_empty() { files } else { &counted[..] };
        self.context.progress.expect(files.iter().map(|file| file.source.size()).sum());
        let mut all = Vec::new();
        for file in files {
            let mut options = self.options.clone();
            options.csv.max_rejected = options.csv.max_rejected.saturating_sub(report.rejected.len() as u64);
            let reading = Reading { options: &options, ..self };
            let mut contents = reading.file(&file.source).await.map_err(|error| file.blame(error))?;
            if let Contents::Packs(loaded) = &mut contents {
                file.add_findings(loaded, report, files.len() == 1);
            }
            all.push(contents);
        }
        let constants = partitions::constant_columns(files, &self.options.files, self.table)?;
        if constants.is_empty() && (all.len() == 1 || are_alike(&all)) {
            return Ok(all.into_iter().reduce(join_packs).expect("there is a file"));
        }
        let is_parsed = Vec::from_iter(all.iter().map(|contents| matches!(contents, Contents::Packs(_))));
        let mut opened = Vec::from_iter(all.into_iter().map(Contents::into_parts));
        let mut fields = common_fields(files, &opened, self.options.files.union_by_name)?;
        for ((file, opened), _) in files.iter().zip(&mut opened).zip(is_parsed).filter(|(_, is_parsed)| *is_parsed) {
            self.keep_spellings(file, opened, &fields).await.map_err(|error| file.blame(error))?;
        }
        fields.retain(|field| constants.iter().all(|(own, _)| fold_name(&own.name) != fold_name(&field.name)));
        let reshaped = opened.into_iter().enumerate().map(|(index, file)| {
            let own = file.fields();
            let positions = Positions::of(own.iter().map(|field| &field.name));
            let origin = |field: &Field| match positions.get(&field.name).filter(|&at| !is_all_null(&*file, at)) {
                Some(at) => Origin::Column(at, own[at].data_type.clone()),
                None => Origin::Constant(Value::Null),
            };
            let constants = constants.iter().map(|(_, values)| Origin::Constant(values[index].clone()));
            let reshape = Reshape(fields.iter().map(origin).chain(constants).collect());
            (file, reshape)
        });
        let reshaped = reshaped.collect();
        fields.extend(constants.into_iter().map(|(field, _)| field));
        Ok(Contents::Parts(Arc::new(Union::new(fields, reshaped))))
    }

    async fn keep_spellings(self, file: &NamedFile, opened: &mut Arc<dyn IndexedFile>, common: &[Field]) -> Result<()> {
        let positions = Positions::of(common.iter().map(|field| &field.name));
        let becomes_text = |own: &&Field| {
            !own.data_type.is_text() && positions.get(&own.name).is_some_and(|at| common[at].data_type.is_text())
        };
        let mut options = self.options.clone();
        options
            .csv
            .types
            .extend(opened.fields().iter().filter(becomes_text).map(|own| (own.name.clone(), DataType::Varchar)));
        if options.csv.types.len() > self.options.csv.types.len() {
            let context = TaskContext { progress: Arc::default(), ..self.context.clone() };
            *opened = Reading { options: &options, context: &context, ..self }.file(&file.source).await?.into_parts();
        }
        Ok(())
    }
}

/// Whether the files' packs can simply follow each other.
fn are_alike(all: &[Contents]) -> bool {
    all.windows(2).all(|pair| {
        matches!(pair, [Contents::Packs(one), Contents::Packs(other)] if one.columns == other.columns && one.given == other.given)
    })
}

fn join_packs(mut first: Contents, later: Contents) -> Contents {
    if let (Contents::Packs(first), Contents::Packs(later)) = (&mut first, later) {
        first.packs.extend(later.packs);
    }
    first
}

/// Such a column's type says nothing.
fn is_all_null(file: &dyn IndexedFile, column: usize) -> bool {
    (0..file.parts()).all(|part| file.summary(part, column).is_some_and(|summary| summary.min.is_null()))
}

/// Whether the column has integers that a DOUBLE would round.
fn exceeds_doubles(file: &dyn IndexedFile, column: usize) -> bool {
    let is_long = |value: &Value| matches!(value, Value::Integer(whole) if whole.unsigned_abs() > 1 << 53);
    (0..file.parts())
        .filter_map(|part| file.summary(part, column))
        .any(|summary| is_long(&summary.min) || is_long(&summary.max))
}

fn common_fields(files: &[NamedFile], opened: &[Arc<dyn IndexedFile>], may_differ: bool) -> Result<Vec<Field>> {
    // Each column, and whether any file has a value in it.
    let mut common: Vec<(Field, bool)> = Vec::new();
    let mut too_long = Vec::new();
    for (index, file) in opened.iter().enumerate() {
        let positions = Positions::of(common.iter().map(|(field, _)| &field.name));
        let found = Vec::from_iter(file.fields().iter().map(|field| positions.get(&field.name)));
        if index > 0 && !may_differ && (found.len() != common.len() || found.contains(&None)) {
            let (first, other) = (&files[0].name, &files[index].name);
            bail!(TypeMismatch, "'{other}' has other columns than '{first}'. Set union_by_name to read them together");
        }
        for (column, (field, position)) in file.fields().iter().zip(found).enumerate() {
            let has_values = !is_all_null(&**file, column);
            if exceeds_doubles(&**file, column) {
                too_long.push(field.name.clone());
            }
            match position.map(|at| &mut common[at]) {
                None => common.push((field.clone(), has_values)),
                Some(_) if !has_values => {}
                Some((known, true)) => known.data_type = holding_both(&known.data_type, &field.data_type),
                Some((known, is_known)) => (known.data_type, *is_known) = (field.data_type.clone(), true),
            }
        }
    }
    let too_long = Positions::of(too_long.iter());
    for (field, _) in &mut common {
        if field.data_type.is_float() && too_long.get(&field.name).is_some() {
            field.data_type = DataType::Varchar;
        }
    }
    Ok(common.into_iter().map(|(field, _)| field).collect())
}

fn holding_both(one: &DataType, other: &DataType) -> DataType {
    let argument = |data_type: &DataType| Argument { data_type: data_type.clone(), literal: None };
    // SQL would turn `true` into 1.
    let is_mixed = (*one == DataType::Boolean) != (*other == DataType::Boolean);
    common_type(&argument(one), &argument(other)).filter(|_| !is_mixed).unwrap_or(DataType::Varchar)
}
