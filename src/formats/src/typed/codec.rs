//! The compression of pages and buffers.

use std::io::{Read, Write};

use basalt_types::{Budget, Result, error};

use super::damaged;
use crate::{Bytes, PURPOSE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Snappy,
    Gzip,
    Brotli,
    Zstd,
    Lz4Block,
    Lz4Frame,
    /// Parquet's first LZ4 codec. Writers disagreed on its framing, so it may be any of three.
    Lz4Hadoop,
}

impl Codec {
    /// Fails unless `input` holds exactly `len` bytes. No more than that is ever written.
    pub fn decompress(self, input: Bytes, len: usize, budget: &Budget) -> Result<Bytes> {
        if self == Self::None {
            return Ok(input);
        }
        let memory = budget.reserve_buffer(PURPOSE, len as u64)?;
        let mut output = vec![0; len];
        if len > 0 && self.decode(&input, &mut output) != Some(len) {
            return Err(damaged("compressed data cannot be unpacked"));
        }
        Ok(Bytes::new(output, memory))
    }

    fn decode(self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        match self {
            Self::None => None,
            Self::Snappy => snap::raw::Decoder::new().decompress(input, output).ok(),
            Self::Gzip => read_all(&mut flate2::bufread::MultiGzDecoder::new(input), output),
            Self::Zstd => zrip_decode::decompress_to_slice(input, output).ok(),
            Self::Brotli => {
                let outcome = brotli_decompressor::brotli_decode(input, output);
                matches!(outcome.result, brotli_decompressor::BrotliResult::ResultSuccess)
                    .then_some(outcome.decoded_size)
            }
            Self::Lz4Block => lz4_flex::block::decompress_into(input, output).ok(),
            Self::Lz4Frame => read_all(&mut lz4_flex::frame::FrameDecoder::new(input), output),
            Self::Lz4Hadoop => decode_hadoop_blocks(input, output)
                .or_else(|| Self::Lz4Frame.decode(input, output))
                .or_else(|| Self::Lz4Block.decode(input, output)),
        }
    }

    pub fn compress(self, input: &[u8]) -> Result<Vec<u8>> {
        let packed = match self {
            Self::None => Some(input.to_vec()),
            Self::Snappy => snap::raw::Encoder::new().compress_vec(input).ok(),
            Self::Zstd => zrip_encode::compress(input, 1).ok(),
            Self::Lz4Block => Some(lz4_flex::block::compress(input)),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
                encoder.write_all(input).and_then(|()| encoder.finish()).ok()
            }
            Self::Brotli | Self::Lz4Frame | Self::Lz4Hadoop => None,
        };
        packed
            .ok_or_else(|| error!(Unsupported, "a page of {} bytes cannot be compressed with this codec", input.len()))
    }
}

/// Reads on to the end, which is where checksums are.
fn read_all(decoder: &mut dyn Read, output: &mut [u8]) -> Option<usize> {
    decoder.read_exact(output).ok()?;
    (decoder.read(&mut [0]).ok()? == 0).then_some(output.len())
}

/// Each block follows its unpacked and its packed length.
fn decode_hadoop_blocks(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while !input.is_empty() {
        let (unpacked, rest) = input.split_first_chunk()?;
        let (packed, rest) = rest.split_first_chunk()?;
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*packed) as usize)?;
        let len = Codec::Lz4Block.decode(block, &mut output[written..])?;
        if len != u32::from_be_bytes(*unpacked) as usize {
            return None;
        }
        (input, written) = (rest, written + len);
    }
    Some(written)
}
