//! Writes rows as JSON objects, one on each line, alone or inside one array.

use basalt_compute::cast::Caster;
use basalt_compute::json::{Tokens, write_string};
use basalt_compute::kernels::bytes::append;
use basalt_compute::zone::Zone;
use basalt_storage::Pacer;
use basalt_types::task::{Work, work};
use basalt_types::{Batch, Budget, DataType, Field, Result, TaskContext};

use crate::BatchWriter;
use crate::names::unique_names;

struct JsonWriter {
    /// What is written before each column's value, and its type.
    columns: Vec<(Vec<u8>, DataType)>,
    as_array: bool,
    has_rows: bool,
    budget: Budget,
    pacer: Pacer,
}

pub fn json_writer(fields: &[Field], as_array: bool, context: &TaskContext) -> Result<Box<dyn BatchWriter>> {
    let names = unique_names(&Vec::from_iter(fields.iter().map(|field| field.name.clone())));
    let column = |(index, (name, field)): (usize, (&String, &Field))| {
        let mut key = vec![if index == 0 { b'{' } else { b',' }];
        write_string(&mut key, name.as_bytes());
        key.push(b':');
        (key, field.data_type.clone())
    };
    let columns = names.iter().zip(fields).enumerate().map(column).collect();
    Ok(Box::new(JsonWriter {
        columns,
        as_array,
        has_rows: false,
        budget: context.budget.clone(),
        pacer: Pacer::default(),
    }))
}

impl JsonWriter {
    async fn write_rows(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let (mut values, mut room) = (Vec::new(), self.budget.reservation("writing JSON"));
        for (column, (key, data_type)) in batch.columns().zip(&self.columns) {
            let json = Caster { or_null: false, zone: &Zone::UTC, budget: &self.budget }.to_json(column, data_type)?;
            room.grow(2 * json.texts().text_bytes() + (key.len() as u64 + 8) * batch.len() as u64)?;
            values.push(json);
            self.pacer.advance(8 * batch.len()).await;
        }
        for row in 0..batch.len() {
            if self.as_array {
                out.extend_from_slice(if std::mem::replace(&mut self.has_rows, true) { b",\n" } else { b"[\n" });
            }
            for (json, (key, data_type)) in values.iter().zip(&self.columns) {
                append(out, key);
                match json.texts().get(row) {
                    _ if !json.is_valid(row) => out.extend_from_slice(b"null"),
                    // It is kept as it was given, which may be on several lines.
                    text if *data_type == DataType::Json => Tokens(text).for_each(|token| append(out, token)),
                    text => append(out, text),
                }
            }
            append(out, if self.as_array { b"}" } else { b"}\n" });
        }
        Ok(())
    }
}

impl BatchWriter for JsonWriter {
    fn write<'a>(&'a mut self, batch: &'a Batch, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        work(self.write_rows(batch, out))
    }

    fn finish<'a>(&'a mut self, out: &'a mut Vec<u8>) -> Work<'a, ()> {
        if self.as_array {
            out.extend_from_slice(if self.has_rows { b"\n]\n" } else { b"[]\n" });
        }
        work(async { Ok(()) })
    }
}
