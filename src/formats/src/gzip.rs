//! Whole files in gzip, a step at a time.

use std::io::{self, Write};

use basalt_types::task::pause;
use basalt_types::{Error, Result, error};
use flate2::Compression;
use flate2::write::{GzEncoder, MultiGzDecoder};

use crate::Feed;

pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Bytes inflated between pauses.
const INFLATED_STEP: usize = 128 << 10;
/// Bytes of compressed input, or of text to compress, between pauses.
const STEP: usize = 32 << 10;

fn damaged(cause: io::Error) -> Error {
    error!(InvalidFile, "the gzip file is cut short or damaged ({cause}). Download or compress it again")
}

pub async fn gunzip(compressed: Feed, output: Feed) -> Result<()> {
    let mut decoder = MultiGzDecoder::new(Vec::new());
    while let Some(piece) = compressed.next().await {
        for mut rest in piece.chunks(STEP) {
            while !rest.is_empty() {
                // One call inflates no more than fits the decoder's small buffer.
                let used = decoder.write(rest).map_err(damaged)?;
                rest =
                    rest.get(used..).filter(|_| used > 0).ok_or_else(|| damaged(io::ErrorKind::InvalidData.into()))?;
                if decoder.get_ref().len() >= INFLATED_STEP {
                    output.send(std::mem::take(decoder.get_mut())).await;
                }
            }
            pause().await;
        }
    }
    output.send(decoder.finish().map_err(damaged)?).await;
    Ok(())
}

pub struct Gzip(GzEncoder<Vec<u8>>);

impl Gzip {
    /// Twice as fast as the usual 6, for files about a tenth larger.
    const LEVEL: u32 = 3;

    pub fn new() -> Self {
        Self(GzEncoder::new(Vec::new(), Compression::new(Self::LEVEL)))
    }

    pub async fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for step in bytes.chunks(STEP) {
            self.0.write_all(step).expect("a vector takes any bytes");
            out.append(self.0.get_mut());
            pause().await;
        }
    }

    pub fn finish(self, out: &mut Vec<u8>) {
        out.extend(self.0.finish().expect("a vector takes any bytes"));
    }
}
