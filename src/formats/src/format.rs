//! The formats, and how each is recognised.

use basalt_types::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    /// CSV in which no text can run as a formula. It is read like any other.
    CsvSpreadsheet,
    /// One array. On reading, also one value after another.
    Json,
    JsonLines,
    Parquet,
    /// Arrow IPC as a stream. On reading, also as a file.
    Arrow,
    ArrowFile,
}

const NAMES: [(&str, Format); 8] = [
    ("csv", Format::Csv),
    ("csv-spreadsheet", Format::CsvSpreadsheet),
    ("json", Format::Json),
    ("jsonl", Format::JsonLines),
    ("ndjson", Format::JsonLines),
    ("parquet", Format::Parquet),
    ("arrow", Format::Arrow),
    ("arrow-file", Format::ArrowFile),
];

impl Format {
    /// How many of a file's first bytes tell its format.
    pub(crate) const TELLING_BYTES: usize = 1024;

    pub fn named(name: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|(_, format)| *format).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            error!(Unsupported, "the format \"{name}\" is not supported. The formats are: {names}")
        })
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Csv | Self::CsvSpreadsheet => "CSV",
            Self::Json | Self::JsonLines => "JSON",
            Self::Parquet => "Parquet",
            Self::Arrow | Self::ArrowFile => "Arrow",
        }
    }

    pub(crate) fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Arrow | Self::ArrowFile)
    }

    /// Whatever has no other format's signature is taken for CSV.
    pub(crate) fn of_content(start: &[u8]) -> Self {
        match start {
            // What follows is the header of a page or of the footer, and never text.
            [b'P', b'A', b'R', b'1' | b'E', next, ..] if *next < b' ' && !b"\t\r\n".contains(next) => Self::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Self::ArrowFile,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::Arrow,
            [0xef, 0xbb, 0xbf, text @ ..] if starts_json(text) => Self::Json,
            [0xff, 0xfe, units @ ..] | [0xfe, 0xff, units @ ..]
                if starts_json(&Vec::from_iter(units.iter().copied().filter(|&byte| byte != 0))) =>
            {
                Self::Json
            }
            _ if starts_json(start) => Self::Json,
            _ => Self::Csv,
        }
    }
}

/// Tells JSON from CSV that starts like `[id],[name]` or `{3F2504E0-…},x`.
fn starts_json(text: &[u8]) -> bool {
    let mut text = text.trim_ascii_start();
    // JSON has no comments or fences. Its reader says so, while that of CSV would load the lines as text.
    while [&b"//"[..], b"/*", b"```", b"#"].iter().any(|start| text.starts_with(start)) {
        text = memchr::memchr(b'\n', text).map_or(&[], |end| text[end..].trim_ascii_start());
    }
    let [opening @ (b'{' | b'['), rest @ ..] = text else { return false };
    let rest = rest.trim_ascii_start();
    let (word, after) = rest.split_at(rest.iter().position(|byte| b",]".contains(byte)).unwrap_or(rest.len()));
    let is_scalar =
        |word: &[u8]| matches!(word, b"" | b"true" | b"false" | b"null") || fast_float2::parse::<f64, _>(word).is_ok();
    match (opening, rest.first()) {
        (b'{', next) => matches!(next, None | Some(b'"' | b'}')),
        (_, Some(b'{' | b'[' | b'"')) => true,
        _ => is_scalar(word.trim_ascii()) && !matches!(after, [b']', b',' | b';' | b'\t' | b'|', ..]),
    }
}
