//! The check on all bytes that leave memory: XXH64, or with a key XChaCha20-Poly1305.
//!
//! A nonce is 16 random bytes, drawn anew whenever a key is given, and then a counter. Nothing stored plays a part, so
//! no crash, restore or copy of the files can make one repeat.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use argon2::{Algorithm, Argon2, Block, Params};
use basalt_types::{Budget, Error, Result, bail, error};
use chacha20poly1305::{AeadInOut, KeyInit, XChaCha20Poly1305};
use sha2::{Digest, Sha256};
use twox_hash::XxHash64;
use unicode_normalization::UnicodeNormalization;

use crate::codec::{Coded, Input, coded_struct, malformed, put_bytes, require, take, take_bytes};

/// OWASP's recommendation for Argon2id. WebAssembly never gives the memory back.
const STRETCH: Stretch = Stretch { memory_kib: 19 << 10, passes: 2 };
/// What a file may ask for.
const MOST_STRETCH: Stretch = Stretch { memory_kib: 1 << 20, passes: 16 };

#[derive(Clone)]
pub enum Secret {
    Passphrase(String),
    Bytes([u8; 32]),
}

/// A key, for one use.
pub struct Encryption {
    pub secret: Secret,
    /// From a secure source, and never given twice. It makes the salt and the nonces.
    pub entropy: [u8; 32],
}

#[cfg(not(target_arch = "wasm32"))]
impl Encryption {
    /// With entropy from the operating system.
    pub fn new(secret: Secret) -> Result<Self> {
        let mut entropy = [0; 32];
        getrandom::fill(&mut entropy).map_err(|cause| error!(Io, "the system gives no random bytes: {cause}"))?;
        Ok(Self { secret, entropy })
    }
}

#[derive(Clone, Copy)]
struct Stretch {
    memory_kib: u32,
    passes: u32,
}

/// How a secret becomes the cipher's key.
#[derive(Clone, Copy)]
struct Derivation {
    salt: [u8; 16],
    /// Present for a passphrase.
    stretch: Option<Stretch>,
}

coded_struct! {
    Stretch { memory_kib, passes }
    Derivation { salt, stretch }
}

impl Derivation {
    fn cipher(&self, secret: &Secret, budget: &Budget) -> Result<XChaCha20Poly1305> {
        let mut key = [0; 32];
        match (secret, self.stretch) {
            (Secret::Bytes(bytes), None) => {
                key = Sha256::new().chain_update(self.salt).chain_update(bytes).finalize().into()
            }
            (Secret::Passphrase(text), Some(Stretch { memory_kib, passes })) => {
                require(memory_kib <= MOST_STRETCH.memory_kib && passes <= MOST_STRETCH.passes)?;
                let params = Params::new(memory_kib, passes, 1, None).map_err(|_| malformed())?;
                let _memory = budget.reserve_buffer("deriving the key", u64::from(memory_kib) << 10)?;
                let blocks = vec![Block::new(); params.block_count()];
                // Keyboards differ in how they spell an accented letter.
                let text = String::from_iter(text.nfc());
                Argon2::new(Algorithm::Argon2id, argon2::Version::V0x13, params)
                    .hash_password_into_with_memory(text.as_bytes(), &self.salt, &mut key, blocks)
                    .map_err(|cause| error!(InvalidArgument, "the passphrase cannot be used: {cause}"))?;
            }
            (Secret::Bytes(_), _) => bail!(WrongKey, "the key is wrong: a passphrase was set, not 32 bytes"),
            (Secret::Passphrase(_), _) => bail!(WrongKey, "the key is wrong: 32 bytes were set, not a passphrase"),
        }
        Ok(XChaCha20Poly1305::new(&key.into()))
    }
}

struct Keyed {
    derivation: Derivation,
    cipher: XChaCha20Poly1305,
    nonce_start: [u8; 16],
    nonces: AtomicU64,
}

/// The default has no key.
#[derive(Clone, Default)]
pub struct Seal(Option<Arc<Keyed>>);

fn wrong_key(has_key: bool, needs_key: bool, what: &str) -> Error {
    match (has_key, needs_key) {
        (false, _) => error!(WrongKey, "the {what} is encrypted. Give its key"),
        (true, false) => error!(WrongKey, "the {what} is not encrypted, but a key was given for it. Leave that out"),
        (true, true) => error!(WrongKey, "the key is not the one that the {what} was encrypted with"),
    }
}

impl Seal {
    /// With a new salt.
    pub fn new(key: Option<&Encryption>, budget: &Budget) -> Result<Self> {
        let Some(key) = key else { return Ok(Self(None)) };
        let stretch = match &key.secret {
            Secret::Passphrase(text) if text.is_empty() => bail!(InvalidArgument, "the passphrase is empty"),
            Secret::Passphrase(_) => Some(STRETCH),
            Secret::Bytes(_) => None,
        };
        Self::derived(Derivation { salt: key.entropy.as_chunks().0[0], stretch }, key, budget)
    }

    fn derived(derivation: Derivation, key: &Encryption, budget: &Budget) -> Result<Self> {
        let (cipher, nonce_start) = (derivation.cipher(&key.secret, budget)?, key.entropy.as_chunks().0[1]);
        Ok(Self(Some(Arc::new(Keyed { derivation, cipher, nonce_start, nonces: AtomicU64::new(0) }))))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Fails unless `secret` is what this seal was made from.
    pub fn check(&self, secret: Option<&Secret>, budget: &Budget) -> Result<()> {
        let is_right = match (&self.0, secret) {
            (Some(keyed), Some(secret)) => {
                let mut probe = Vec::new();
                self.close(&mut probe, 0, &[]);
                decrypt(&keyed.derivation.cipher(secret, budget)?, &mut probe, &[]).is_some()
            }
            (keyed, secret) => keyed.is_none() && secret.is_none(),
        };
        if is_right { Ok(()) } else { Err(wrong_key(secret.is_some(), self.0.is_some(), "database")) }
    }

    /// Appends a header's `content`, sealed, after what it takes to get the key from the secret.
    pub(crate) fn lock(&self, out: &mut Vec<u8>, mut content: Vec<u8>, context: &[u8]) {
        self.0.as_ref().map(|keyed| keyed.derivation).put(out);
        self.close(&mut content, 0, context);
        put_bytes(out, &content);
    }

    /// The reverse of [`Seal::lock`], for bytes that are known to be undamaged. They belong to `what`.
    pub(crate) fn unlock(
        (input, context): (&mut Input, &[u8]),
        key: Option<&Encryption>,
        what: &str,
        budget: &Budget,
    ) -> Result<(Self, Vec<u8>)> {
        let seal = match (take(input)?, key) {
            (Some(derivation), Some(key)) => Self::derived(derivation, key, budget)?,
            (None, None) => Self(None),
            (derivation, _) => return Err(wrong_key(key.is_some(), derivation.is_some(), what)),
        };
        let mut content = take_bytes(input)?.to_vec();
        let len = seal.open(&mut content, context).ok_or_else(|| wrong_key(true, true, what))?.len();
        content.truncate(len);
        Ok((seal, content))
    }

    /// The bytes that sealing adds.
    pub(crate) fn overhead(&self) -> usize {
        if self.0.is_some() { 40 } else { 8 }
    }

    /// Seals `bytes[start..]`, so that they open only with the same `context`. Gives their mark.
    pub(crate) fn close(&self, bytes: &mut Vec<u8>, start: usize, context: &[u8]) -> [u8; 8] {
        let content = &mut bytes[start..];
        match &self.0 {
            None => {
                let check = checksum(content, context);
                bytes.extend_from_slice(&check);
            }
            Some(keyed) => {
                let mut nonce = [0; 24];
                nonce[..16].copy_from_slice(&keyed.nonce_start);
                nonce[16..].copy_from_slice(&keyed.nonces.fetch_add(1, Relaxed).to_le_bytes());
                let tag = keyed.cipher.encrypt_inout_detached(&nonce.into(), context, content.into());
                bytes.extend_from_slice(&nonce);
                bytes.extend_from_slice(&tag.expect("a buffer is far below the cipher's limit"));
            }
        }
        mark(bytes)
    }

    /// The content, unless any byte differs from what was sealed.
    pub(crate) fn open<'a>(&self, sealed: &'a mut [u8], context: &[u8]) -> Option<&'a [u8]> {
        match &self.0 {
            Some(keyed) => decrypt(&keyed.cipher, sealed, context),
            None => {
                let (content, check) = sealed.split_last_chunk()?;
                (*check == checksum(content, context)).then_some(content)
            }
        }
    }
}

/// The end of the check on sealed bytes, which tells them from all others.
pub(crate) fn mark(sealed: &[u8]) -> [u8; 8] {
    sealed.last_chunk().copied().unwrap_or_default()
}

pub(crate) fn crc(parts: &[&[u8]]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

/// WebAssembly has no instruction for a CRC, which makes this several times faster.
fn checksum(content: &[u8], context: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(XxHash64::oneshot(0, context), content).to_le_bytes()
}

fn decrypt<'a>(cipher: &XChaCha20Poly1305, sealed: &'a mut [u8], context: &[u8]) -> Option<&'a [u8]> {
    let (rest, tag) = sealed.split_last_chunk_mut::<16>()?;
    let (content, nonce) = rest.split_last_chunk_mut::<24>()?;
    cipher.decrypt_inout_detached(&(*nonce).into(), context, (&mut *content).into(), &(*tag).into()).ok()?;
    Some(content)
}
