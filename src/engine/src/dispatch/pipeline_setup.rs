//! Reads the description of a pipeline. The client has checked its shape and filled in the defaults.

use std::time::Duration;

use basalt_pipeline::{Config, FilterKind, Format, Input, Options, Policy, Step, Types};
use basalt_types::{Result, Value, bail};

use crate::OnConflict;
use crate::pipeline::{Setup, TableOutput};

/// A struct. A member that is missing reads as empty, zero or false.
#[derive(Clone, Copy)]
pub struct Record<'a>(pub &'a Value);

fn text_of(value: &Value) -> Option<String> {
    if let Value::Text(text) = value { Some(text.to_string()) } else { None }
}

impl<'a> Record<'a> {
    fn get(self, name: &str) -> &'a Value {
        let Value::Struct(members) = self.0 else { return &Value::Null };
        members.iter().find(|member| *member.0 == *name).map_or(&Value::Null, |member| &member.1)
    }

    fn optional_text(self, name: &str) -> Option<String> {
        text_of(self.get(name))
    }

    pub fn text(self, name: &str) -> String {
        self.optional_text(name).unwrap_or_default()
    }

    pub fn count(self, name: &str) -> u64 {
        self.get(name).stored_integer().unwrap_or(0) as u64
    }

    pub fn flag(self, name: &str) -> bool {
        matches!(self.get(name), Value::Boolean(true))
    }

    fn texts(self, name: &str) -> Vec<String> {
        self.get(name).children().filter_map(text_of).collect()
    }

    /// From a list in which the two take turns.
    fn pairs(self, name: &str) -> Vec<(String, String)> {
        self.texts(name).as_chunks().0.iter().map(|[one, other]| (one.clone(), other.clone())).collect()
    }

    pub fn types(self) -> Result<Types> {
        self.pairs("types").into_iter().map(|(name, written)| Ok((name, basalt_plan::parse_type(&written)?))).collect()
    }

    fn records(self, name: &str) -> impl Iterator<Item = Record<'a>> {
        self.get(name).children().map(Record)
    }
}

pub fn read_setup(all: Record) -> Result<Setup> {
    let (inputs, steps) = (all.records("inputs").map(read_input), all.records("steps").map(read_step));
    let options = Options {
        is_ordered: all.flag("ordered"),
        batch_rows: all.count("batchRows") as usize,
        queue_bytes: all.count("queueBytes"),
        linger: Duration::from_millis(all.count("flushMs")),
    };
    Ok(Setup {
        name: all.optional_text("name"),
        config: Config { inputs: inputs.collect::<Result<_>>()?, steps: steps.collect::<Result<_>>()?, options },
        tables: all.records("steps").filter_map(read_table).collect(),
        paths: all.records("inputs").map(|input| input.optional_text("followed")).collect(),
        dead_letters: all.text("deadLetter"),
        most_dead_letters: all.count("maxDeadLetters"),
        creates_dead_letters: all.flag("createsDeadLetter"),
    })
}

fn read_input(input: Record) -> Result<Input> {
    let delimiter = match input.optional_text("delimiter").as_deref().map(str::as_bytes) {
        None => None,
        Some(&[byte]) if !b"\"\r\n".contains(&byte) => Some(byte),
        Some(_) => {
            bail!(InvalidArgument, "the delimiter must be one ASCII character other than a quote or a line break")
        }
    };
    let format = input.optional_text("format").map(|format| match format.as_str() {
        "lines" => Format::Lines,
        "csv" => Format::Csv { delimiter, names: input.texts("names") },
        _ => Format::JsonLines,
    });
    Ok(Input { name: input.text("name"), format, types: input.types()?, is_live: input.flag("isLive") })
}

fn read_step(step: Record) -> Result<Step> {
    let field = step.text("field");
    let kind = match step.text("kind").as_str() {
        "multiline" => FilterKind::Multiline {
            pattern: step.text("pattern"),
            negate: step.flag("negate"),
            joins_next: step.text("what") == "next",
            most_lines: step.count("maxLines") as usize,
            timeout: Duration::from_millis(step.count("timeoutMs")),
        },
        "grok" => FilterKind::Grok { field, patterns: step.texts("patterns"), definitions: step.pairs("definitions") },
        "date" => FilterKind::Date {
            field,
            formats: step.texts("formats"),
            target: step.text("target"),
            zone: step.optional_text("timezone"),
        },
        "json" => FilterKind::Json { field, types: step.types()? },
        "kv" => FilterKind::KeyValue {
            field,
            separator: step.text("separator"),
            assign: step.text("assign"),
            types: step.types()?,
        },
        "where" => FilterKind::Where(step.text("sql")),
        "select" => FilterKind::Select(step.text("sql")),
        "shed" => FilterKind::Shed(match step.text("policy").as_str() {
            "newest" => Policy::Newest,
            "oldest" => Policy::Oldest,
            _ => Policy::Sample,
        }),
        "function" => FilterKind::HostFilter,
        "table" => FilterKind::Table,
        _ => FilterKind::HostOutput,
    };
    Ok(Step { name: step.text("name"), kind, workers: step.count("workers") as usize })
}

fn read_table(step: Record) -> Option<TableOutput> {
    let evolves = (*step.get("evolve") != Value::Null).then(|| step.flag("evolve"));
    Some(TableOutput {
        name: step.optional_text("table")?,
        on_conflict: OnConflict::named(&step.text("onConflict")),
        evolves,
    })
}
