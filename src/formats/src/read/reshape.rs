//! Gives the rows of a file other columns than it has: those of a table, or those of several files together.

use std::sync::Arc;

use basalt_compute::coercion::can_cast;
use basalt_storage::{MAX_COLUMNS, Order, Summary, Table};
use basalt_types::task::{Work, pause, work};
use basalt_types::{Batch, Budget, DataType, Field, Result, TaskContext, Value, Vector, bail};

use super::cast_exactly;
use crate::names::{self, Positions};
use crate::{Batches, CsvOptions, IndexedFile, StreamedFile};

/// Where one column's values come from.
#[derive(Clone)]
pub enum Origin {
    /// A column of the file, and its type there.
    Column(usize, DataType),
    Constant(Value),
}

pub struct Reshape(pub Vec<Origin>);

impl Reshape {
    /// The file's columns with usable names, and with the types that the options or the table give them.
    pub fn to_suit(own: &[Field], options: &CsvOptions, table: Option<&Table>) -> Result<(Vec<Field>, Self)> {
        if !(1..=MAX_COLUMNS).contains(&own.len()) {
            bail!(InvalidFile, "the file has {} columns, and a table has from 1 to {MAX_COLUMNS}", own.len());
        }
        let mut names = names::unique_names(&Vec::from_iter(own.iter().map(|field| field.name.clone())));
        if let Some(table) = table.filter(|_| options.matches_by_position) {
            names::match_by_position(&mut names, table);
        }
        let types = own.iter().map(|field| storable(&field.data_type));
        let mut fields =
            Vec::from_iter(names.iter().zip(types).map(|(name, data_type)| Field { name: name.clone(), data_type }));
        let positions = Positions::of(names.iter());
        for (name, data_type) in &options.types {
            fields[positions.for_type(name)?].data_type = data_type.clone();
        }
        if let Some(table) = table {
            let positions = Positions::of_table(table);
            for field in &mut fields {
                let column = &table.columns
                    [positions.in_table(&field.name, table, "Add the column, or INSERT from the file")?];
                *field = Field { name: column.name.clone(), data_type: column.data_type.clone() };
            }
        }
        if let Some((own, field)) =
            own.iter().zip(&fields).find(|(own, field)| !can_cast(&own.data_type, &field.data_type))
        {
            bail!(
                TypeMismatch,
                "column \"{}\" is {} in the file, which cannot become {}",
                field.name,
                own.data_type,
                field.data_type
            );
        }
        Ok((fields, Self(own.iter().enumerate().map(|(at, own)| Origin::Column(at, own.data_type.clone())).collect())))
    }
}

/// A column of nothing but NULLs is text, as in CSV, which takes whatever is appended later.
fn storable(data_type: &DataType) -> DataType {
    let field = |field: &Field| Field { name: field.name.clone(), data_type: storable(&field.data_type) };
    match data_type {
        DataType::Null => DataType::Varchar,
        DataType::List(item) => DataType::list_of(storable(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

struct Reshaped {
    input: Box<dyn Batches>,
    /// The positions are those in the batches of `input`.
    columns: Arc<[(Field, Origin)]>,
    budget: Budget,
}

impl Batches for Reshaped {
    fn next(&mut self) -> Work<'_, Option<Batch>> {
        work(async {
            let Some(input) = self.input.next().await? else { return Ok(None) };
            let mut output = Batch::with_len(input.len());
            for (Field { name, data_type }, origin) in self.columns.iter() {
                match origin {
                    Origin::Constant(value) => output.push(Vector::repeat(value, data_type, input.len())),
                    Origin::Column(at, own) if own == data_type => output.push_from(&input, *at),
                    Origin::Column(at, own) => {
                        let values = cast_exactly(input.column(*at), own, data_type, &self.budget);
                        output.push(values.map_err(|error| names::in_column(name, error))?);
                        pause().await;
                    }
                }
            }
            Ok(Some(output))
        })
    }
}

/// The parts of some files, one file after the other.
pub struct Union {
    fields: Vec<Field>,
    files: Vec<(Arc<dyn IndexedFile>, Reshape)>,
    /// A file, and a part of it.
    parts: Vec<(usize, usize)>,
}

impl Union {
    pub fn new(fields: Vec<Field>, files: Vec<(Arc<dyn IndexedFile>, Reshape)>) -> Self {
        let parts = files.iter().enumerate().flat_map(|(at, (file, _))| (0..file.parts()).map(move |part| (at, part)));
        Self { fields, parts: parts.collect(), files }
    }

    fn locate(&self, part: usize) -> (&dyn IndexedFile, usize, &[Origin]) {
        let (file, part) = self.parts[part];
        (&*self.files[file].0, part, &self.files[file].1.0)
    }
}

impl IndexedFile for Union {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn parts(&self) -> usize {
        self.parts.len()
    }

    fn rows(&self, part: usize) -> Option<u64> {
        let (file, part, _) = self.locate(part);
        file.rows(part)
    }

    fn summary(&self, part: usize, column: usize) -> Option<Summary> {
        let (file, part, origins) = self.locate(part);
        match &origins[column] {
            Origin::Column(at, own) => file.summary(part, *at).filter(|_| *own == self.fields[column].data_type),
            Origin::Constant(value) => {
                let null_count = if value.is_null() { file.rows(part)? } else { 0 };
                Some(Summary { min: value.clone(), max: value.clone(), null_count, order: Order::Unsorted })
            }
        }
    }

    fn read(&self, part: usize, columns: &[usize], context: &TaskContext) -> Box<dyn Batches> {
        let ((file, part, origins), mut read) = (self.locate(part), Vec::new());
        let columns = columns.iter().map(|&column| {
            let mut origin = origins[column].clone();
            if let Origin::Column(at, _) = &mut origin {
                read.push(std::mem::replace(at, read.len()));
            }
            (self.fields[column].clone(), origin)
        });
        let columns = columns.collect();
        Box::new(Reshaped { input: file.read(part, &read, context), columns, budget: context.budget.clone() })
    }
}

struct ReshapedStream {
    input: Box<dyn StreamedFile>,
    fields: Vec<Field>,
    columns: Arc<[(Field, Origin)]>,
    budget: Budget,
}

/// [`Reshape::to_suit`] for a stream.
pub fn stream(
    input: Box<dyn StreamedFile>,
    options: &CsvOptions,
    table: Option<&Table>,
    context: &TaskContext,
) -> Result<Box<dyn StreamedFile>> {
    let (fields, Reshape(origins)) = Reshape::to_suit(input.fields(), options, table)?;
    let columns = fields.iter().cloned().zip(origins).collect();
    Ok(Box::new(ReshapedStream { input, fields, columns, budget: context.budget.clone() }))
}

impl StreamedFile for ReshapedStream {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn next_part(&mut self) -> Work<'_, Option<(u64, Box<dyn Batches>)>> {
        work(async {
            let Some((rows, input)) = self.input.next_part().await? else { return Ok(None) };
            let part = Reshaped { input, columns: self.columns.clone(), budget: self.budget.clone() };
            Ok(Some((rows, Box::new(part) as _)))
        })
    }
}
