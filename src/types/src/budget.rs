//! The memory budget. Whatever grows with the data is reserved here before it is allocated, because running out of
//! real memory is fatal in WebAssembly.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::{Result, bail, require_heap};

#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

struct Account {
    limit: u64,
    /// The option or setting that sets the limit.
    name: &'static str,
    used: AtomicU64,
    /// The budget that this one is a share of.
    whole: Option<Budget>,
    relief: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl std::fmt::Debug for Account {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:?} of {}", self.used, self.limit)
    }
}

impl Account {
    fn take(&self, bytes: u64, purpose: &str) -> Result<()> {
        let add = |used: u64| used.checked_add(bytes).filter(|sum| *sum <= self.limit);
        while let Err(used) = self.used.fetch_update(Relaxed, Relaxed, add) {
            if bytes > self.limit || !self.relief.get().is_some_and(|relieve| relieve()) {
                let megabytes = |bytes: u64| bytes as f64 / 1e6;
                bail!(
                    OutOfMemory,
                    "out of memory while {purpose}: {:.1} MB of the {:.1} MB limit are in use and {:.1} MB more are \
                     needed. Raise {}, drop tables or work on fewer rows",
                    megabytes(used),
                    megabytes(self.limit),
                    megabytes(bytes),
                    self.name
                );
            }
        }
        let Some(whole) = &self.whole else { return Ok(()) };
        whole.0.take(bytes, purpose).inspect_err(|_| _ = self.used.fetch_sub(bytes, Relaxed))
    }

    fn give_back(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Relaxed);
        self.whole.iter().for_each(|whole| whole.0.give_back(bytes));
    }
}

impl Budget {
    /// The most that one buffer may hold; wasm32 refuses allocations of 2 GiB.
    pub const LARGEST_BUFFER: u64 = (1 << 31) - (1 << 16);

    pub fn new(limit: u64) -> Self {
        Self::within(None, limit, "memoryLimit")
    }

    /// A budget that draws on this one, up to a limit of its own, which the setting `name` sets.
    pub fn share(&self, limit: u64, name: &'static str) -> Self {
        Self::within(Some(self.clone()), limit, name)
    }

    fn within(whole: Option<Self>, limit: u64, name: &'static str) -> Self {
        Self(Arc::new(Account { limit, name, used: AtomicU64::new(0), whole, relief: OnceLock::new() }))
    }

    /// Sets, once, what is called before a reservation fails. It frees something that can be spared, or returns false.
    pub fn on_pressure(&self, relieve: Box<dyn Fn() -> bool + Send + Sync>) {
        self.0.relief.get_or_init(|| relieve);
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
        self.budget.0.take(bytes, self.purpose)?;
        self.bytes += bytes;
        require_heap(self.purpose, bytes).inspect_err(|_| self.shrink(bytes))
    }

    pub fn shrink(&mut self, bytes: u64) {
        let bytes = bytes.min(self.bytes);
        if bytes > 0 {
            self.budget.0.give_back(bytes);
            self.bytes -= bytes;
        }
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
