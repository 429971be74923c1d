//! From the bytes of files in any format to rows.
//!
//! ```text
//! pushed bytes ─┬─ gunzip ─┬─ CSV, JSON ────────────────> packs ─┬─> a load
//! file ─ ranges ┘          ├─ Arrow stream ─ decode ────> packs ─┤
//!   │                      └─ Parquet ─ gathered ─┐              │
//!   └─ Parquet, Arrow file ───────────────────────┴─────> parts ─┴─> a scan, or packs for a load
//! ```

mod exact;
mod options;
mod pack;
mod partitions;
mod reshape;
mod several;

use std::sync::Arc;

use basalt_storage::{PackedFile, Table};
use basalt_types::task::{Work, pause, work};
use basalt_types::{Result, TaskContext};

pub use self::exact::cast_exactly;
pub use self::options::{FileOptions, ReadOptions};
use self::reshape::{Reshape, Union};
use crate::bytes::Pieces;
use crate::text_source::INVALID_BYTE;
use crate::{ByteSource, Bytes, Feed, Format, Host, IndexedFile, JsonLayout, JsonOptions, Loaded, gzip};

/// A file that is parsed from start to end is fetched in ranges of this size.
const RANGE_BYTES: u64 = 4 << 20;
/// Up to this size, one request for a whole file costs less than several for its parts.
const SMALL_FILE_BYTES: u64 = 32 << 10;

enum Contents {
    Packs(Loaded),
    Parts(Arc<dyn IndexedFile>),
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub options: &'a ReadOptions,
    /// The table that the rows are for, if it exists.
    pub table: Option<&'a Table>,
    pub host: &'a dyn Host,
    pub context: &'a TaskContext,
}

/// What has been undone of the way that a file was saved.
#[derive(Clone, Copy, PartialEq)]
enum Undone {
    Nothing,
    Compression,
    Encoding,
}

impl Contents {
    fn into_parts(self) -> Arc<dyn IndexedFile> {
        match self {
            Self::Packs(Loaded { columns, given, packs, .. }) => Arc::new(PackedFile::new(&columns, given, packs)),
            Self::Parts(file) => file,
        }
    }
}

impl<'a> Reading<'a> {
    /// Reads all of `feed` into packs. Progress is in bytes.
    pub async fn load_feed(self, feed: Feed) -> Result<Loaded> {
        feed.report_to(self.context.progress.clone());
        self.pack(self.feed(feed, Undone::Nothing).await?, 0).await
    }

    /// `bytes` is the progress that decoding all of the parts stands for.
    async fn pack(self, contents: Contents, bytes: u64) -> Result<Loaded> {
        match contents {
            Contents::Packs(loaded) => Ok(loaded),
            Contents::Parts(file) => pack::pack(pack::in_order(file, bytes, self.context), self.context).await,
        }
    }

    async fn file(self, source: &Arc<dyn ByteSource>) -> Result<Contents> {
        let source = &match source.size() {
            size @ ..=SMALL_FILE_BYTES => Arc::new(source.read(0..size).await?),
            _ => source.clone(),
        };
        let start = source.read(0..source.size().min(Format::TELLING_BYTES as u64)).await?;
        match Format::of_content(&start) {
            Format::Parquet | Format::ArrowFile => self.indexed(source.clone(), self.options.format_for(&start)?).await,
            _ => {
                let feed = Feed::new();
                let fetch = work(async {
                    for start in (0..source.size()).step_by(RANGE_BYTES as usize) {
                        feed.send(source.read(start..source.size().min(start + RANGE_BYTES)).await?.to_vec()).await;
                    }
                    Ok(())
                });
                feed.report_to(self.context.progress.clone());
                feed.supplied_by(fetch, self.feed(feed.clone(), Undone::Nothing)).await
            }
        }
    }

    async fn indexed(self, source: Arc<dyn ByteSource>, format: Format) -> Result<Contents> {
        let file = match format {
            Format::Parquet => crate::open_parquet(source, self.options.files.binary_as_string, self.context).await?,
            _ => crate::open_arrow_file(source, self.context).await?,
        };
        let (fields, reshape) = Reshape::to_suit(file.fields(), &self.options.csv, self.table)?;
        Ok(Contents::Parts(Arc::new(Union::new(fields, vec![(file, reshape)]))))
    }

    /// Keeps a stream in memory, for a format whose index is at its end.
    async fn gather(self, feed: Feed) -> Result<Arc<dyn ByteSource>> {
        let (budget, mut file) = (&self.context.budget, Pieces::new(&self.context.budget));
        while let Some(piece) = feed.next().await {
            let memory = budget.reserve_buffer("keeping a file until its end has arrived", piece.capacity() as u64)?;
            file.push(Bytes::new(piece, memory));
            pause().await;
        }
        Ok(Arc::new(file))
    }

    async fn decoded(self, feed: Feed, encoding: &str) -> Result<Contents> {
        let (text, has_replacement_character) = (Feed::new(), encoding.starts_with("utf"));
        let decode = work(async {
            loop {
                let piece = feed.next().await;
                let is_last = piece.is_none();
                let mut piece = self.host.decode(encoding, piece.unwrap_or_default()).await?;
                // The reader can say on which line a bad byte is.
                if !has_replacement_character {
                    Vec::from_iter(memchr::memmem::find_iter(&piece, "\u{fffd}"))
                        .into_iter()
                        .for_each(|at| piece[at] = INVALID_BYTE);
                }
                text.send(piece).await;
                if is_last {
                    return Ok(());
                }
            }
        });
        let contents = text.supplied_by(decode, self.feed(text.clone(), Undone::Encoding)).await;
        contents.map_err(|error| error.reword(|message| message.replace("valid UTF-8", &format!("valid {encoding}"))))
    }

    fn feed(self, feed: Feed, undone: Undone) -> Work<'a, Contents> {
        work(async move {
            let start = feed.peek(Format::TELLING_BYTES).await;
            if undone == Undone::Nothing && start.starts_with(&gzip::MAGIC) {
                let inflated = Feed::new();
                let inflate = work(gzip::gunzip(feed, inflated.clone()));
                return inflated.supplied_by(inflate, self.feed(inflated.clone(), Undone::Compression)).await;
            }
            if let Some(encoding) = self.options.encoding_for(&start).filter(|_| undone != Undone::Encoding) {
                return self.decoded(feed, encoding).await;
            }
            // The outermost feed counts the bytes.
            let context = TaskContext { progress: Arc::default(), ..self.context.clone() };
            let ReadOptions { files, csv } = self.options;
            Ok(Contents::Packs(match self.options.format_for(&start)? {
                Format::Csv | Format::CsvSpreadsheet => crate::load_csv(context, feed, csv.clone(), self.table).await?,
                format @ (Format::Json | Format::JsonLines) => {
                    let options = JsonOptions {
                        layout: (format == Format::JsonLines).then_some(JsonLayout::Lines),
                        types: csv.types.clone(),
                        only_typed_columns: files.only_typed_keys,
                        date_order: csv.date_order,
                        max_rejected: csv.max_rejected,
                    };
                    crate::load_json(context, feed, options, self.table).await?
                }
                format @ (Format::Parquet | Format::ArrowFile) => {
                    return self.indexed(self.gather(feed).await?, format).await;
                }
                Format::Arrow => {
                    let file = crate::open_arrow_stream(feed.clone(), &context).await?;
                    let loaded = pack::pack(reshape::stream(file, csv, self.table, &context)?, &context).await?;
                    // Only at its end does a supplier find a wrong checksum, or a lost connection.
                    while feed.next().await.is_some() {}
                    loaded
                }
            }))
        })
    }
}
