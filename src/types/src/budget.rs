//! The memory budget. Whatever grows with the data is reserved here before it is allocated, because running out of
//! real memory is fatal in WebAssembly.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Result, bail, require_heap};

#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: u64,
    used: AtomicU64,
}

impl Budget {
    /// The most that one buffer may hold; wasm32 refuses allocations of 2 GiB.
    pub const LARGEST_BUFFER: u64 = (1 << 31) - (1 << 16);

    pub fn new(limit: u64) -> Self {
        Self(Arc::new(Account { limit, used: AtomicU64::new(0) }))
    }

    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    pub fn limit(&self) -> u64 {
        self.0.limit
    }

    pub fn used(&self) -> u64 {
        self.0.used.load(Relaxed)
    }

    /// An empty reservation. `purpose` completes the sentence "out of memory while …".
    pub fn reservation(&self, purpose: &'static str) -> Reservation {
        Reservation { budget: self.clone(), purpose, bytes: 0 }
    }

    /// Reserves room for one buffer.
    pub fn reserve_buffer(&self, purpose: &'static str, bytes: u64) -> Result<Reservation> {
        let mut reservation = self.reservation(purpose);
        reservation.grow(bytes)?;
        if bytes > Self::LARGEST_BUFFER {
            bail!(OutOfMemory, "out of memory while {purpose}: one column would pass 2 GiB. Work on fewer rows");
        }
        Ok(reservation)
    }
}

/// Bytes taken from a [`Budget`], given back on drop.
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    purpose: &'static str,
    bytes: u64,
}

impl Reservation {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn grow(&mut self, bytes: u64) -> Result<()> {
        let Account { limit, used } = &*self.budget.0;
        if let Err(used) =
            used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|sum| sum <= limit))
        {
            let megabytes = |bytes: u64| bytes as f64 / 1e6;
            bail!(
                OutOfMemory,
                "out of memory while {}: {:.1} MB of the {:.1} MB limit are in use and {:.1} MB more are needed. \
                 Raise memoryLimit, drop tables or work on fewer rows",
                self.purpose,
                megabytes(used),
                megabytes(*limit),
                megabytes(bytes)
            );
        }
        self.bytes += bytes;
        require_heap(self.purpose, bytes).inspect_err(|_| self.shrink(bytes))
    }

    pub fn shrink(&mut self, bytes: u64) {
        let bytes = bytes.min(self.bytes);
        self.budget.0.used.fetch_sub(bytes, Relaxed);
        self.bytes -= bytes;
    }

    pub fn resize(&mut self, bytes: u64) -> Result<()> {
        if bytes > self.bytes {
            return self.grow(bytes - self.bytes);
        }
        self.shrink(self.bytes - bytes);
        Ok(())
    }

    /// Takes over the bytes of another reservation on the same budget.
    pub fn absorb(&mut self, mut other: Reservation) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
