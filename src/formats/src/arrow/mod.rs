//! Arrow's IPC streams and files.
//!
//! A stream is a schema, then dictionaries and record batches. Each of these messages is a header, and a body that
//! holds the buffers of its arrays. A file adds a footer that says where the messages are. Any rows of an array can
//! be found without reading the others, so even one large record batch is decoded on all threads.
//!
//! The numbers of fields and of enum values are those of the format's `Schema.fbs`, `Message.fbs` and `File.fbs`.

mod batch;
mod decode;
mod file;
mod flat;
mod schema;
mod stream;
mod write;

pub use file::open_arrow_file;
pub use stream::open_arrow_stream;
pub use write::arrow_writer;

const MAGIC: &[u8] = b"ARROW1";
/// Comes before the length of each header, except in streams from before 2019.
const CONTINUATION: [u8; 4] = [0xff; 4];

/// The kinds of message.
const SCHEMA: i64 = 1;
const DICTIONARY_BATCH: i64 = 2;
const RECORD_BATCH: i64 = 3;

const EXTENSION_KEY: &str = "ARROW:extension:name";
const JSON_EXTENSION: &str = "arrow.json";

/// The kinds of type.
mod kind {
    pub const NULL: i64 = 1;
    pub const INT: i64 = 2;
    pub const FLOAT: i64 = 3;
    pub const BINARY: i64 = 4;
    pub const UTF8: i64 = 5;
    pub const BOOL: i64 = 6;
    pub const DECIMAL: i64 = 7;
    pub const DATE: i64 = 8;
    pub const TIME: i64 = 9;
    pub const TIMESTAMP: i64 = 10;
    pub const INTERVAL: i64 = 11;
    pub const LIST: i64 = 12;
    pub const STRUCT: i64 = 13;
    pub const UNION: i64 = 14;
    pub const FIXED_SIZE_BINARY: i64 = 15;
    pub const FIXED_SIZE_LIST: i64 = 16;
    pub const MAP: i64 = 17;
    pub const DURATION: i64 = 18;
    pub const LARGE_BINARY: i64 = 19;
    pub const LARGE_UTF8: i64 = 20;
    pub const LARGE_LIST: i64 = 21;
    pub const RUN_END_ENCODED: i64 = 22;
    pub const BINARY_VIEW: i64 = 23;
    pub const UTF8_VIEW: i64 = 24;
    pub const LIST_VIEW: i64 = 25;
    pub const LARGE_LIST_VIEW: i64 = 26;
}
