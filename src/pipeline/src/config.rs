//! What a pipeline is made of.

use std::time::Duration;

use basalt_types::DataType;

/// Types for fields that would otherwise take theirs from each value.
pub type Types = Vec<(String, DataType)>;

#[derive(Clone, Debug)]
pub struct Config {
    pub inputs: Vec<Input>,
    /// Filters, then outputs of the host, then tables.
    pub steps: Vec<Step>,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub is_ordered: bool,
    /// The most lines in a parcel.
    pub batch_rows: usize,
    /// A station with this much in its queue stalls its sender.
    pub queue_bytes: u64,
    /// How long rows wait for others to share their commit.
    pub linger: Duration,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    /// Without one, it gives lines or objects, whichever arrive.
    pub format: Option<Format>,
    pub types: Types,
    /// Whether it may fall silent before its end.
    pub is_live: bool,
}

#[derive(Clone, Debug)]
pub enum Format {
    Lines,
    JsonLines,
    /// Without `names`, the first record has them.
    Csv {
        delimiter: Option<u8>,
        names: Vec<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub kind: FilterKind,
    pub workers: usize,
}

#[derive(Clone, Debug)]
pub enum FilterKind {
    Multiline {
        pattern: String,
        negate: bool,
        joins_next: bool,
        most_lines: usize,
        timeout: Duration,
    },
    Grok {
        field: String,
        patterns: Vec<String>,
        definitions: Vec<(String, String)>,
    },
    Date {
        field: String,
        formats: Vec<String>,
        target: String,
        zone: Option<String>,
    },
    Json {
        field: String,
        types: Types,
    },
    KeyValue {
        field: String,
        separator: String,
        assign: String,
        types: Types,
    },
    Where(String),
    Select(String),
    Shed(Policy),
    /// The host answers each batch with other rows.
    HostFilter,
    /// The host takes each batch.
    HostOutput,
    /// The next of the pipeline's targets.
    Table,
}

/// Which rows a full queue gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Newest,
    Oldest,
    /// More and more of those that arrive once it is half full, evenly spaced.
    Sample,
}
