//! The last line of defence against running out of WebAssembly's 4 GiB, which is fatal.
//!
//! The budget counts bytes, but the heap also fragments, and it holds things that the budget does not see, such as
//! syntax trees. So near the heap's end, large needs are first put to the allocator itself, which may say no.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::{Result, bail};

/// Below this the heap can still grow for anything that comes between two checks.
const AMPLE_BYTES: u64 = 3 << 30;
/// What must be left for that, in pieces that fit between other blocks.
const SPARE_PIECES: usize = 8;
const SPARE_PIECE_BYTES: usize = 16 << 20;

/// How many threads are probing. A probe may hold all that is left of the heap, for a moment.
static PROBES: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_PROBING: Cell<bool> = const { Cell::new(false) });

/// Repeats an allocation that has failed, for as long as another thread's probe may be the reason.
#[cold]
pub(crate) fn retry_after_probes(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    /// A probe can also come and go during one attempt.
    const UNDISTURBED_ATTEMPTS: usize = 16;
    let (mut block, mut attempts) = (std::ptr::null_mut::<u8>(), 0);
    while block.is_null() && attempts < UNDISTURBED_ATTEMPTS && !IS_PROBING.get() {
        attempts += usize::from(PROBES.load(SeqCst) == 0);
        block = allocate();
    }
    block
}

/// The size of the WebAssembly memory, which never shrinks; zero on other targets.
pub fn heap_bytes() -> u64 {
    #[cfg(target_arch = "wasm32")]
    return (core::arch::wasm32::memory_size::<0>() as u64) << 16;
    #[cfg(not(target_arch = "wasm32"))]
    0
}

/// Fails unless a block of `bytes` could be allocated now. `purpose` completes "out of memory while …".
#[inline]
pub fn require_heap(purpose: &str, bytes: u64) -> Result<()> {
    let is_ample = heap_bytes().saturating_add(bytes) <= AMPLE_BYTES && bytes <= isize::MAX as u64;
    if cfg!(target_arch = "wasm32") && !is_ample { probe(purpose, bytes) } else { Ok(()) }
}

#[cold]
fn probe(purpose: &str, bytes: u64) -> Result<()> {
    let sizes = [usize::try_from(bytes).unwrap_or(usize::MAX)].into_iter().chain([SPARE_PIECE_BYTES; SPARE_PIECES]);
    let mut blocks = [const { Vec::<u8>::new() }; 1 + SPARE_PIECES];
    IS_PROBING.set(true);
    PROBES.fetch_add(1, SeqCst);
    let is_full = blocks.iter_mut().zip(sizes).any(|(block, size)| block.try_reserve_exact(size).is_err());
    // An allocation that nothing uses may be optimized away.
    drop(std::hint::black_box(blocks));
    PROBES.fetch_sub(1, SeqCst);
    IS_PROBING.set(false);
    if is_full {
        bail!(
            OutOfMemory,
            "out of memory while {purpose}: WebAssembly's 4 GiB have no room for {:.1} MB more. \
             Drop tables or work on less at a time",
            bytes as f64 / 1e6
        );
    }
    Ok(())
}
