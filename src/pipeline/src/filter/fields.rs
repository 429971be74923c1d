//! Fields whose names come with the data: those of JSON, CSV and key-value text.

use basalt_compute::json::{Tokens, validate, write_string};
use basalt_formats::{Objects, split_objects, split_records};
use basalt_types::{Budget, DataType, Result, StringsBuilder, Texts, Vector, error};

use crate::config::Types;
use crate::convert::{convert, loosen, to_json, write_loosely};
use crate::parcel::Decoding;
use crate::rows::{Column, Failures, Rows, coalesce, pick, salvage, scatter};

pub fn decode(lines: &Vector, decoding: &Decoding, failures: &mut Failures, budget: &Budget) -> Result<Rows> {
    let mut rows = Rows::open(lines.len());
    match decoding {
        Decoding::Json(types) => add_json(&mut rows, lines, types, failures, budget)?,
        Decoding::Csv { delimiter, names, types } => {
            let mut split =
                |rows: &[u32]| split_records(pick(lines, rows).texts(), *delimiter, Some(names.len()), budget);
            let records = salvage((0..lines.len() as u32).collect(), failures, &mut split)?;
            for (index, name) in names.iter().enumerate() {
                let parts = Vec::from_iter(records.iter().map(|(rows, columns)| (&rows[..], loosen(&columns[index]))));
                rows.columns.push(Column::loose(name, scatter(&parts, lines.len(), &DataType::Json)));
            }
            rows.has_open_names = false;
            apply_types(&mut rows, types, failures, budget)?;
        }
    }
    Ok(rows)
}

/// Adds the members of each row's object. A row without some key keeps the field of that name that it had.
pub fn add_json(
    rows: &mut Rows,
    texts: &Vector,
    types: &Types,
    failures: &mut Failures,
    budget: &Budget,
) -> Result<()> {
    let Objects { members, failures: mut broken } = split_objects(texts, budget)?;
    failures.append(&mut broken);
    (rows.has_open_names, rows.has_open_types) = (true, true);
    let earlier = rows.columns.len();
    for (key, values) in members {
        // No column can have an empty name.
        let name = if key.is_empty() { "_" } else { &key };
        let Some(position) = rows.position(name) else {
            rows.columns.push(Column::loose(name, values));
            continue;
        };
        let known = &mut rows.columns[position];
        let clashes =
            (0..values.len()).filter(|&row| position >= earlier && values.is_valid(row) && known.values.is_valid(row));
        failures.extend(
            clashes.map(|row| (row, error!(Conversion, "the key \"{name}\" comes twice, in different letter case"))),
        );
        known.values = coalesce(&values, &to_json(&known.values, &known.data_type, budget)?);
        (known.data_type, known.has_open_type) = (DataType::Json, true);
    }
    apply_types(rows, types, failures, budget)
}

fn apply_types(rows: &mut Rows, types: &Types, failures: &mut Failures, budget: &Budget) -> Result<()> {
    for (name, data_type) in types {
        match rows.position(name).map(|position| &mut rows.columns[position]) {
            Some(column) => {
                column.values = convert(column, data_type, failures, budget)?;
                (column.data_type, column.has_open_type) = (data_type.clone(), false);
            }
            None => rows.columns.push(Column::new(name, data_type.clone(), Vector::nulls(data_type, rows.len))),
        }
    }
    Ok(())
}

/// Rewrites text such as `level=warn msg="disk full" ms=12` as JSON objects. Words outside a pair are passed over.
pub fn pairs_as_json(texts: &Vector, separator: &[u8], assign: &[u8], failures: &mut Failures) -> Vector {
    let mut objects = StringsBuilder::with_capacity(texts.len(), 2 * texts.bytes() as usize);
    for (row, text) in texts.texts().iter().enumerate() {
        let has_pair = objects.push_with(|out| write_pairs(out, text, separator, assign));
        if !has_pair && texts.is_valid(row) {
            failures.push((
                row,
                error!(Conversion, "the text has no pair such as key{}value", String::from_utf8_lossy(assign)),
            ));
        }
    }
    Vector::from(Texts::plain(objects.finish())).with_validity(texts.validity().cloned())
}

fn write_pairs(out: &mut Vec<u8>, mut rest: &[u8], separator: &[u8], assign: &[u8]) -> bool {
    let find = |text: &[u8], marks: &[&[u8]]| {
        (0..text.len()).find(|&at| marks.iter().any(|mark| text[at..].starts_with(mark))).unwrap_or(text.len())
    };
    let mut has_pair = false;
    out.push(b'{');
    while !rest.is_empty() {
        let (key, after) = rest.split_at(find(rest, &[separator, assign]));
        rest = after;
        if let Some(value) = after.strip_prefix(assign).filter(|_| !key.trim_ascii().is_empty()) {
            out.extend(std::mem::replace(&mut has_pair, true).then_some(b','));
            write_string(out, key.trim_ascii());
            out.push(b':');
            let value = if separator.trim_ascii().is_empty() { value } else { value.trim_ascii_start() };
            let quoted = Tokens(value).next().filter(|_| value.starts_with(b"\""));
            let (length, written) = match quoted {
                Some(token @ [_, inner @ .., b'"']) => (token.len(), Some((token, inner))),
                _ => (find(value, &[separator]), None),
            };
            match written {
                Some((token, _)) if validate(token).is_ok() => out.extend_from_slice(token),
                Some((_, inner)) => write_string(out, inner),
                None if length == 0 => out.extend_from_slice(b"null"),
                None => write_loosely(out, value[..length].trim_ascii()),
            }
            rest = &value[length..];
        }
        rest = rest.get(find(rest, &[separator]) + separator.len()..).unwrap_or_default();
    }
    out.push(b'}');
    has_pair
}
