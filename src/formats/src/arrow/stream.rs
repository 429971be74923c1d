//! Reads a stream's messages as they arrive.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::task::{Work, pause, work};
use basalt_types::{Field, Result, TaskContext, bail, error};

use super::batch::{Body, Definitions, Message, RecordBatch};
use super::schema::Schema;
use super::{CONTINUATION, DICTIONARY_BATCH, RECORD_BATCH, SCHEMA};
use crate::bytes::Pieces;
use crate::typed::{damaged, signed, size};
use crate::{Batches, ByteSource, Bytes, Feed, PURPOSE, StreamedFile};

pub async fn open_arrow_stream(feed: Feed, context: &TaskContext) -> Result<Box<dyn StreamedFile>> {
    let mut input = Input { feed, unread: None, context: context.clone() };
    let header = input.header().await?.ok_or_else(|| error!(InvalidFile, "the Arrow stream is empty"))?;
    let Message { kind: SCHEMA, header: schema, body_len: 0 } = Message::read(&header)? else {
        bail!(InvalidFile, "the Arrow stream does not start with a schema");
    };
    let definitions = Definitions::new(schema, &context.budget)?;
    let columns = (0..definitions.schema.fields.len()).collect();
    Ok(Box::new(Stream { input, definitions, columns, parts: Vec::new() }))
}

struct Input {
    feed: Feed,
    /// The rest of the last piece.
    unread: Option<Bytes>,
    context: TaskContext,
}

impl Input {
    async fn has_more(&mut self) -> Result<bool> {
        while self.unread.as_ref().is_none_or(|unread| unread.is_empty()) {
            let Some(piece) = self.feed.next().await else { return Ok(false) };
            let memory = self.context.budget.reserve_buffer(PURPOSE, piece.capacity() as u64)?;
            self.unread = Some(Bytes::new(piece, memory));
            pause().await;
        }
        Ok(true)
    }

    async fn take(&mut self, len: u64) -> Result<Pieces> {
        let mut taken = Pieces::new(&self.context.budget);
        while taken.size() < len {
            let (true, Some(unread)) = (self.has_more().await?, self.unread.take()) else {
                bail!(InvalidFile, "the Arrow stream is cut short, or is damaged");
            };
            let cut = (len - taken.size()).min(unread.len() as u64) as usize;
            taken.push(unread.slice(0..cut));
            self.unread = Some(unread.slice(cut..unread.len()));
        }
        Ok(taken)
    }

    async fn take_joined(&mut self, len: usize) -> Result<Bytes> {
        self.take(len as u64).await?.fetch(0..len as u64).await
    }

    /// The mark at the end of a stream is optional, and another stream may follow it.
    async fn header(&mut self) -> Result<Option<Bytes>> {
        while self.has_more().await? {
            let mut len = self.take_joined(4).await?;
            if *len == CONTINUATION {
                len = self.take_joined(4).await?;
            }
            match size(signed(&len))? {
                0 => pause().await,
                len => return self.take_joined(len).await.map(Some),
            }
        }
        Ok(None)
    }
}

struct Stream {
    input: Input,
    definitions: Definitions,
    columns: Vec<usize>,
    /// What is left of the latest record batch, the last part first.
    parts: Vec<(Arc<RecordBatch>, Range<usize>)>,
}

impl Stream {
    async fn read_message(&mut self, header: &[u8]) -> Result<()> {
        let Message { kind, header, body_len } = Message::read(header)?;
        let body = Body { source: Arc::new(self.input.take(body_len).await?), range: 0..body_len, is_in_memory: true };
        let context = &self.input.context;
        match kind {
            DICTIONARY_BATCH => self.definitions.read_dictionary(header, body, &context.budget).await?,
            RECORD_BATCH => {
                let batch = RecordBatch::read(header, body, &self.definitions, &context.budget)?;
                self.parts.extend(batch.parts(context).map(|rows| (batch.clone(), rows)));
                self.parts.reverse();
            }
            SCHEMA => {
                let schema = Schema::read(header, &context.budget)?;
                if schema.fields != self.definitions.schema.fields {
                    bail!(InvalidFile, "the Arrow stream is followed by one with other columns. Load each by itself");
                }
                self.definitions = Definitions { schema: Arc::new(schema), dictionaries: Arc::default() };
            }
            _ => return Err(damaged("a message is of an unknown kind")),
        }
        Ok(())
    }
}

impl StreamedFile for Stream {
    fn fields(&self) -> &[Field] {
        &self.definitions.schema.fields
    }

    fn next_part(&mut self) -> Work<'_, Option<(u64, Box<dyn Batches>)>> {
        work(async move {
            loop {
                if let Some((batch, rows)) = self.parts.pop() {
                    return Ok(Some((rows.len() as u64, batch.reader(rows, &self.columns, &self.input.context))));
                }
                let Some(header) = self.input.header().await? else { return Ok(None) };
                self.read_message(&header).await?;
                pause().await;
            }
        })
    }
}
