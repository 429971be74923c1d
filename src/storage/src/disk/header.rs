//! The header of the data file, which names the current checkpoint.
//!
//! There are two copies, written one after the other with a flush between them. So a crash can tear only one, and once
//! both are written, damage to one cannot bring an older checkpoint back.

use basalt_types::{Budget, Error, Result, error};

use super::data::Reference;
use super::file::Named;
use super::seal::{Encryption, Seal, crc};
use crate::codec::{Coded, coded_struct, malformed, take};

/// The version of the format of files, backups and streams of changes.
pub const FORMAT_VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"BASALTDB";
const HEADER_BYTES: usize = 512;
/// In sectors of their own.
pub(super) const COPIES: [u64; 2] = [0, 4096];
pub(super) const BLOCKS_START: u64 = 8192;
/// The magic, the version, the id and the generation.
const FIXED_BYTES: usize = 24;

pub(super) fn newer_format(what: &str, version: u32) -> Error {
    error!(
        NewerFormat,
        "the {what} has format {version}, and this Basalt reads formats up to {FORMAT_VERSION}. Update Basalt"
    )
}

#[derive(Clone, PartialEq)]
pub(super) struct Header {
    /// Ties the two files together.
    pub id: [u8; 8],
    /// Counts checkpoints. It is 0 while the files are being created.
    pub generation: u32,
    bytes: Vec<u8>,
}

/// What a data file starts with.
pub(super) enum Found {
    /// No database was ever completed in it.
    Nothing,
    /// The latest header, and the offset of the other copy if that differs.
    Header(Header, Option<u64>),
}

/// The part of a header that is sealed.
pub(super) struct Root {
    /// The block that lists all others.
    pub block: Reference,
    /// Whether free space may hold what was stored under another key, or by another database.
    pub has_leftovers: bool,
}

coded_struct!(Root { block, has_leftovers });

impl Header {
    pub fn new(id: [u8; 8], generation: u32, root: Option<Root>, seal: &Seal) -> Self {
        let fixed = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &id, &generation.to_le_bytes()].concat();
        let (mut bytes, mut content) = (fixed.clone(), Vec::new());
        root.put(&mut content);
        seal.lock(&mut bytes, content, &fixed);
        bytes.resize(HEADER_BYTES - 4, 0);
        bytes.extend(crc(&[&bytes]));
        Self { id, generation, bytes }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (checked, check) = bytes.get(..HEADER_BYTES)?.split_last_chunk()?;
        let (id, generation) = take(&mut checked.strip_prefix(MAGIC)?.get(4..)?).ok()?;
        let bytes = bytes[..HEADER_BYTES].to_vec();
        (*check == crc(&[checked])).then_some(Self { id, generation: u32::from_le_bytes(generation), bytes })
    }

    pub fn find(data: &Named, log: &Named) -> Result<Found> {
        let start = data.read(0, data.size()?.min(BLOCKS_START))?;
        let copies = COPIES.map(|offset| start.get(offset as usize..).unwrap_or_default());
        let versions =
            copies.iter().filter_map(|copy| Some(u32::from_le_bytes(*copy.strip_prefix(MAGIC)?.first_chunk()?)));
        if let Some(version) = versions.max().filter(|&version| version > FORMAT_VERSION) {
            return Err(newer_format("database", version));
        }
        let headers = copies.map(Self::parse);
        let is_begun = start.iter().zip(MAGIC).all(|(&byte, &magic)| byte == 0 || byte == magic);
        match headers.iter().flatten().max_by_key(|header| header.generation) {
            Some(header) if header.generation == 0 => Ok(Found::Nothing),
            Some(header) => {
                let other = COPIES.into_iter().zip(&headers).find(|(_, copy)| copy.as_ref() != Some(header));
                Ok(Found::Header(header.clone(), other.map(|(offset, _)| offset)))
            }
            None if is_begun && start.len() <= HEADER_BYTES && log.size()? == 0 => Ok(Found::Nothing),
            None if start.is_empty() => Err(data.damaged(format_args!("it is missing or empty, but there is a log"))),
            None => Err(data.damaged(format_args!("it has no sound header, or is not Basalt's"))),
        }
    }

    /// Also gives the seal of the files.
    pub fn unlock(&self, key: Option<&Encryption>, budget: &Budget) -> Result<(Seal, Root)> {
        let (fixed, mut rest) = self.bytes.split_at(FIXED_BYTES);
        let (seal, content) = Seal::unlock((&mut rest, fixed), key, "database", budget)?;
        let root: Option<Root> = take(&mut &content[..])?;
        Ok((seal, root.ok_or_else(malformed)?))
    }

    pub fn write(&self, data: &Named, offset: u64) -> Result<()> {
        data.write(offset, &self.bytes)?;
        data.flush()
    }
}
