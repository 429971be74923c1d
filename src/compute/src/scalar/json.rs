//! Reading and making JSON.

use basalt_types::nested::{pack_list, unpack_list};
use basalt_types::{DataType, Result, Value, Vector, bail};

use super::function::scalar;
use super::list_text::as_list;
use super::overloads::{closest, converts, takes};
use super::rows::{Output, Row};
use super::{Argument, Call, ScalarFunction, Signature};
use crate::json::{self, Path, Tokens, members, opening};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    scalar(
        "json_extract(json, path)",
        |given| at_path(given, DataType::Json, false),
        |call| read(call, &|_| true, minified),
    )
    .or(&["json_extract_path", "->"])
    .fallible()
    .about(
        "The part at a [path](types.md#json), as JSON. Also `json -> path`.",
        r#"json_extract('{"a": [1, "x"]}', '$.a[1]')"#,
    ),
    scalar(
        "json_extract_string(json, path)",
        |given| at_path(given, DataType::Varchar, false),
        |call| read(call, &|part| opening(part) != b'n', as_text),
    )
    .or(&["json_extract_path_text", "->>"])
    .fallible()
    .about(
        "The part as text, without a string's quotes. Also `json ->> path`.",
        r#"json_extract_string('{"a": "x"}', 'a')"#,
    ),
    scalar(
        "json_value(json, path)",
        |given| at_path(given, DataType::Varchar, false),
        |call| read(call, &|part| !b"n[{".contains(&opening(part)), minified),
    )
    .fallible()
    .about("The part, unless it is null, an array or an object.", r#"json_value('{"a": 1}', '$.a')"#),
    scalar(
        "json_exists(json, path)",
        |given| at_path(given, DataType::Boolean, false),
        |call| describe(call, 0, &|call, parts| call.booleans(&mut |row| Ok(parts[row.index].is_some()))),
    )
    .fallible()
    .about("Whether there is such a part.", r#"json_exists('{"a": null}', 'a')"#),
    scalar(
        "json_type(json[, path])",
        |given| at_path(given, DataType::Varchar, true),
        |call| read(call, &|_| true, |part, out| out.push(type_name(part))),
    )
    .fallible()
    .about("OBJECT, ARRAY, VARCHAR, UBIGINT, BIGINT, DOUBLE, BOOLEAN or NULL.", "json_type('[1.5]', '$[0]')"),
    scalar(
        "json_keys(json[, path])",
        |given| at_path(given, DataType::list_of(DataType::Varchar), true),
        |call| describe(call, 1, &|call, parts| write_each(call, &|row| parts[row], keys)),
    )
    .fallible()
    .about("The keys of an object.", r#"json_keys('{"a": 1, "b": 2}')"#),
    scalar("json_array_length(json[, path])", |given| at_path(given, DataType::UBigInt, true), array_length)
        .fallible()
        .about("The number of items in an array; 0 for anything else.", "json_array_length('[1, [2, 3]]')"),
    scalar("json_valid(text)", takes!(Varchar => Boolean), |call| {
        call.booleans(&mut |row| Ok(json::validate(row.bytes(0)).is_ok()))
    })
    .about("Whether the text is JSON.", "json_valid('[1')"),
    scalar("json(json)", |given| whole(given, DataType::Json), |call| read(call, &|_| true, minified))
        .about("Without spaces.", "json('[1, 2]')"),
    scalar("json_unquote(json)", |given| whole(given, DataType::Varchar), |call| read(call, &|_| true, as_text))
        .about("MySQL's text of a string.", r#"json_unquote('"a"')"#),
    scalar("json_pretty(json)", |given| whole(given, DataType::Varchar), |call| read(call, &|_| true, pretty))
        .about("With a line for each value, and indented.", "length(json_pretty('[1]'))"),
    scalar("to_json(value)", |given| making(given).filter(|_| given.len() == 1), |call| as_json(call, 0))
        .or(&["json_quote", "row_to_json", "array_to_json"])
        .about(
            "Any value as JSON. Text becomes a string, where a cast would read it as JSON.",
            "to_json({'a': ['x']})",
        ),
    scalar("json_array(value, …)", making, |call| build(call, *b"[]"))
        .sees_nulls()
        .about("An array of the values.", "json_array(1, 'a', NULL)"),
    scalar("json_object(key, value, …)", resolve_object, |call| build(call, *b"{}"))
        .sees_nulls()
        .about("An object of the pairs whose key is not NULL.", "json_object('a', 1, 'b', [true])"),
];

fn whole(given: &[Argument], result: DataType) -> Option<Signature> {
    closest(given, &[&[DataType::Json, result]])
}

/// A list of paths, or a literal one with a wildcard, gives a list of results.
fn at_path(given: &[Argument], result: DataType, is_optional: bool) -> Option<Signature> {
    let [_, path] = given else { return whole(given, result).filter(|_| is_optional) };
    let path_types = [DataType::Varchar, DataType::BigInt, DataType::list_of(DataType::Varchar)];
    let path_type = path_types.into_iter().find(|wanted| converts(path, wanted))?;
    let is_wild =
        matches!(&path.literal, Some(Value::Text(path)) if Path::new(path).is_ok_and(|path| path.has_wildcard()));
    let is_many = is_wild || path_type.is_nested();
    let signature = closest(given, &[&[DataType::Json, path_type, result]])?;
    Some(if is_many { as_list(signature) } else { signature })
}

fn making(given: &[Argument]) -> Option<Signature> {
    Some(Signature { arguments: given.iter().map(|given| given.data_type.clone()).collect(), result: DataType::Json })
}

fn resolve_object(given: &[Argument]) -> Option<Signature> {
    let mut signature = making(given).filter(|_| given.len().is_multiple_of(2))?;
    signature.arguments.iter_mut().step_by(2).for_each(|key| *key = DataType::Varchar);
    Some(signature)
}

/// What was found for each row of a call, which is `None` where a path leads nowhere.
type Parts<'a> = [Option<&'a [u8]>];

/// Finds the parts that the paths lead to, and lets `kernel` compute a value for each, which is `nesting` lists deep.
fn describe(call: &Call, nesting: usize, kernel: &dyn Fn(&Call, &Parts) -> Result<Vector>) -> Result<Vector> {
    call.with_constant(&[1], &|call| {
        let paths = paths(call)?;
        let item_type = call.signature.result.item().filter(|_| call.signature.result.nesting() > nesting);
        if paths.iter().any(Path::has_wildcard) && (item_type.is_none() || call.signature.arguments[1].is_nested()) {
            bail!(InvalidArgument, "a JSON path with * must be a single string, written in the query");
        }
        let mut room = call.statement.budget.reservation("reading JSON");
        let (mut parts, mut found, mut offsets) = (Vec::with_capacity(call.rows), Vec::new(), vec![0]);
        for document in call.arguments[0].texts().iter() {
            for path in &paths {
                path.find(document, &mut found);
                parts.extend((found.is_empty() && !path.has_wildcard()).then_some(None));
                parts.extend(found.drain(..).map(Some));
            }
            if item_type.is_some() {
                room.resize(64 * parts.len() as u64)?;
                offsets.push(parts.len() as u32);
            }
        }
        let values = kernel(&Call { rows: parts.len(), ..*call }, &parts)?;
        item_type.map_or(Ok(values.clone()), |item| pack_list(&offsets, &values, item, &call.statement.budget))
    })
}

fn paths(call: &Call) -> Result<Vec<Path>> {
    Ok(match call.signature.arguments.get(1) {
        None => vec![Path::new("$")?],
        Some(DataType::BigInt) => vec![Path::index(call.row(0).integer(1))],
        Some(DataType::Varchar) => vec![Path::new(call.row(0).text(1))?],
        Some(_) => {
            let list = unpack_list(&call.arguments[1].slice(0..1), &DataType::Varchar, &call.statement.budget)?;
            if list.items.null_count() > 0 {
                bail!(InvalidArgument, "a list of JSON paths cannot hold NULL");
            }
            list.items.texts().iter().map(|path| Path::new(&String::from_utf8_lossy(path))).collect::<Result<_>>()?
        }
    })
}

/// Writes each part that is `wanted`; the others give NULL.
fn read(call: &Call, wanted: &dyn Fn(&[u8]) -> bool, write: Write) -> Result<Vector> {
    describe(call, 0, &|call, parts| write_each(call, &|row| parts[row].filter(|part| wanted(part)), write))
}

type Write = fn(&[u8], &mut Output) -> Result<()>;

fn write_each<'a>(call: &Call, part: &dyn Fn(usize) -> Option<&'a [u8]>, write: Write) -> Result<Vector> {
    let texts = call.texts(&mut |row, out| part(row.index).map_or(Ok(()), |part| write(part, out)))?;
    Ok(texts.with_validity(Some((0..call.rows).map(|row| part(row).is_some().into()).collect())))
}

fn minified(part: &[u8], out: &mut Output) -> Result<()> {
    json::write_minified(out.with_room(json::minified_bound(part))?, part);
    Ok(())
}

fn as_text(part: &[u8], out: &mut Output) -> Result<()> {
    if opening(part) == b'"' { out.push(json::unquoted(part.trim_ascii())) } else { minified(part, out) }
}

fn keys(part: &[u8], out: &mut Output) -> Result<()> {
    members(part).filter(|(key, _)| !key.is_empty()).try_for_each(|(key, _)| out.push_text_item(&json::unquoted(key)))
}

fn type_name(part: &[u8]) -> &'static str {
    let digits = || str::from_utf8(part.trim_ascii()).unwrap_or_default();
    match opening(part) {
        b'{' => "OBJECT",
        b'[' => "ARRAY",
        b'"' => "VARCHAR",
        b't' | b'f' => "BOOLEAN",
        b'n' => "NULL",
        _ if digits().parse::<u64>().is_ok() => "UBIGINT",
        _ if digits().parse::<i64>().is_ok() => "BIGINT",
        _ => "DOUBLE",
    }
}

fn array_length(call: &Call) -> Result<Vector> {
    describe(call, 0, &|call, parts| {
        let array = |row: Row| parts[row.index].filter(|part| opening(part) == b'[');
        let lengths = call.integers(&mut |row| Ok(array(row).map_or(0, |array| members(array).count() as i64)))?;
        Ok(lengths.with_validity(Some(parts.iter().map(|part| part.is_some().into()).collect())))
    })
}

fn pretty(part: &[u8], out: &mut Output) -> Result<()> {
    let (mut depth, mut previous) = (0usize, b':');
    for token in Tokens(part) {
        let (closes, follows_opening) = (matches!(token[0], b']' | b'}'), matches!(previous, b'[' | b'{'));
        depth = (depth + usize::from(follows_opening)).saturating_sub(closes.into());
        if closes != follows_opening || previous == b',' {
            let line = out.with_room(4 * depth as u64 + 1)?;
            line.push(b'\n');
            line.resize(line.len() + 4 * depth, b' ');
        }
        if token == b":" { out.push(": ") } else { minified(token, out) }?;
        previous = token[0];
    }
    Ok(())
}

fn as_json(call: &Call, argument: usize) -> Result<Vector> {
    call.statement.caster(false).to_json(&call.arguments[argument], &call.signature.arguments[argument])
}

fn build(call: &Call, [open, close]: [u8; 2]) -> Result<Vector> {
    let mut room = call.statement.budget.reservation("making JSON");
    let held = |argument| as_json(call, argument).and_then(|texts| room.grow(texts.bytes()).map(|()| texts));
    let columns = (0..call.arguments.len()).map(held).collect::<Result<Vec<_>>>()?;
    call.texts(&mut |Row { index: row, .. }, out| {
        out.push([open])?;
        let members = columns.chunks(if open == b'{' { 2 } else { 1 });
        for (index, member) in members.filter(|member| member.len() == 1 || member[0].is_valid(row)).enumerate() {
            out.push(if index > 0 { "," } else { "" })?;
            for (place, texts) in member.iter().enumerate() {
                out.push(if place > 0 { ":" } else { "" })?;
                minified(if texts.is_valid(row) { texts.texts().get(row) } else { b"null" }, out)?;
            }
        }
        out.push([close])
    })
}
