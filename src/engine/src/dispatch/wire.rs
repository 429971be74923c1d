//! The frames between a client and the dispatcher. `pkg/src/wire.ts` is the other half.
//!
//! Numbers are little-endian. Tokens and counts that may pass 32 bits are `f64`, which JavaScript reads natively.
//! `text` is a `u32` length and UTF-8. An `[array]` starts at a multiple of eight bytes from the start of its frame,
//! so that the client can view it without copying.
//!
//! A request is a token, a kind, and:
//!
//! | Kind | Content |
//! |---|---|
//! | 0 run | session, mode, flags, `u32` idle milliseconds, the token of a prepare or else 0 and `text`, a list of values |
//! | 1 prepare | `text` |
//! | 2 release, 3 more, 4 cancel | nothing: the token is that of an earlier request, and has no answer of its own |
//! | 5 load | session, flags, table `text`, a list of values that alternate between an option's name and its value |
//! | 6 status | nothing |
//! | 7 begin | whether it only reads; the token then names a session in a transaction, until it is released |
//! | 22 to 28, 30, 31 | see `storage.rs` |
//! | 9 reply | the `u32` number of a question, whose reply is the call's next chunk of input |
//! | 10 export | as for run, and then a list of options as for load |
//! | 29 resume | the client's last token, and the last `Session` part that it got, with its length; it has no answer |
//! | 40 pipeline | a struct that describes it |
//!
//! A session is the token of a begin, or 0 for the database's own.
//!
//! An answer is a token and any number of [`Part`]s. Each token's last frame ends in `Done` or `Failed`.

use basalt_types::{Error, Result, error};

pub type Token = u64;

#[derive(Clone, Copy)]
pub enum Part {
    /// Starts a statement's output: a `u32` count, then each column's name and type as `text`.
    Fields = 0,
    /// `u32` rows, then each column as a `u32` length and what `columns.rs` writes.
    Batch = 1,
    /// Ends a statement's output: affected rows, and the engine's name.
    Summary = 2,
    /// Units of work done, and their total or zero.
    Progress = 3,
    /// Ends a cursor's page, and names the store that it came from. Nothing more is computed before a `more` request.
    Paused = 4,
    /// One chunk of a load's input has left the queue, so the client may send another.
    BytesTaken = 5,
    /// A byte that says whether anything was committed.
    Done = 6,
    /// Code and message as `text`, then `u32` line and column, or zeros.
    Failed = 7,
    /// A `u32` number, a topic and a name as `text`, three `f64`s, and a `u32` length with that many bytes.
    Question = 8,
    /// Ends an update of a live query: whether it is incremental, and a `u32` count of the result's pieces. Each is a
    /// `u32` start and end among the batches of the last result, or two zeros for the next of the new batches.
    Update = 20,
    /// A byte that says whether an update may follow without another commit.
    Expect = 21,
    /// On the token 0: a `u32` length, and the state of the client's own session, which it keeps for `resume`.
    Session = 28,
    /// `pipeline.rs` describes these three.
    PipelineStart = 40,
    PipelineReport = 41,
    PipelineCall = 42,
}

/// An answer being written.
pub struct Frame(Vec<u8>);

impl Frame {
    const TOKEN_BYTES: usize = 8;

    pub fn new(token: Token) -> Self {
        Self((token as f64).to_le_bytes().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn on_same_token(&self) -> Self {
        Self(self.0[..Self::TOKEN_BYTES].into())
    }

    /// Leaves only the token.
    pub fn clear(&mut self) {
        self.0.truncate(Self::TOKEN_BYTES);
    }

    pub fn part(&mut self, part: Part) -> &mut Self {
        self.u8(part as u8)
    }

    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.raw(&[value])
    }

    pub fn u32(&mut self, value: usize) -> &mut Self {
        self.raw(&(value as u32).to_le_bytes())
    }

    pub fn f64(&mut self, value: f64) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.u32(text.len()).raw(text.as_bytes())
    }

    pub fn array<T: bytemuck::Pod>(&mut self, values: &[T]) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self.raw(bytemuck::cast_slice(values))
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Writes the length of what `write` writes ahead of it, so that a reader can skip it.
    pub fn section(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.u32(0).0.len();
        write(self)?;
        let length = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    pub fn failed(&mut self, error: &Error) -> &mut Self {
        let (line, column) = error.position.map_or((0, 0), |position| (position.line, position.column));
        self.part(Part::Failed).text(error.code.name()).text(&error.message).u32(line as usize).u32(column as usize)
    }
}

/// What is left of a frame.
pub struct Reader<'a>(pub &'a [u8]);

/// The client is part of Basalt, so a frame that cannot be read is a bug.
pub fn malformed() -> Error {
    error!(Internal, "the request is malformed; the client and basalt.wasm must come from the same version")
}

impl<'a> Reader<'a> {
    pub fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.fixed().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.fixed().map(u32::from_le_bytes)
    }

    pub fn f64(&mut self) -> Result<f64> {
        self.fixed().map(f64::from_le_bytes)
    }

    pub fn token(&mut self) -> Result<Token> {
        Ok(self.f64()? as Token)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.u32()? as usize;
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }
}
