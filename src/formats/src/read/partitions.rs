//! Columns that come from the names of files: `filename`, and the keys of folders such as `year=2024/`.

use basalt_storage::Table;
use basalt_types::{DataType, Field, Result, Value, Vector, bail};

use super::FileOptions;
use crate::NamedFile;
use crate::infer::{Evidence, Part, Style};

/// How Hive and DuckDB write NULL.
const NULLS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Each column, with its value for each file. A table takes only the keys that it has columns for.
pub fn constant_columns(
    files: &[NamedFile],
    options: &FileOptions,
    table: Option<&Table>,
) -> Result<Vec<(Field, Vec<Value>)>> {
    let mut columns = Vec::new();
    if let Some(name) = &options.filename_column {
        let names = files.iter().map(|file| file.name.as_str().into()).collect();
        columns.push((Field { name: name.clone(), data_type: DataType::Varchar }, names));
    }
    let folders = Vec::from_iter(files.iter().map(|file| keys_and_values(&file.name)));
    let keys = |index: usize| folders[index].iter().map(|(key, _)| *key);
    match (options.hive_partitioning, (1..files.len()).find(|&index| !keys(index).eq(keys(0)))) {
        (Some(true), Some(odd)) => {
            bail!(InvalidArgument, "'{}' is in folders with other keys than '{}'", files[odd].name, files[0].name)
        }
        (Some(false), _) | (None, Some(_)) => return Ok(columns),
        _ => {}
    }
    for (place, key) in keys(0).enumerate() {
        let declared = table.map(|table| table.column_index(key).map(|at| &table.columns[at].data_type));
        let is_repeated = columns.iter().any(|(field, _)| field.name.eq_ignore_ascii_case(key));
        if declared != Some(None) && !is_repeated {
            columns.push(typed(key, folders.iter().map(|folder| folder[place].1).collect(), declared.flatten())?);
        }
    }
    Ok(columns)
}

fn keys_and_values(name: &str) -> Vec<(&str, &str)> {
    let path = if name.contains("://") { name.split('?').next().unwrap_or(name) } else { name };
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.is_empty()).collect()
}

fn typed(key: &str, written: Vec<&str>, declared: Option<&DataType>) -> Result<(Field, Vec<Value>)> {
    let mut evidence = Evidence::default();
    let value = |text: &&str| {
        if NULLS.contains(text) {
            return Value::Null;
        }
        let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        evidence.observe(text.as_bytes());
        Value::from(&*text)
    };
    let texts = Vector::from_values(&Vec::from_iter(written.iter().map(value)), &DataType::Varchar);
    let (found, style) =
        evidence.verdict(Style::default(), None, b',').unwrap_or((DataType::Varchar, Style::default()));
    let data_type = declared.cloned().unwrap_or(found);
    let values = match Part::Plain(texts).convert(&data_type, style) {
        Ok(values) => (0..values.len()).map(|row| values.value(row, &data_type)).collect(),
        Err(row) => bail!(Conversion, "the folder \"{key}={}\" does not fit {data_type}", written[row]),
    };
    Ok((Field { name: key.into(), data_type }, values))
}
