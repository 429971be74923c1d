//! A per-thread cache of freed blocks in front of the system allocator.
//!
//! WebAssembly's allocator has one global lock, and kernels return a fresh buffer for every batch. With this cache a
//! running pipeline reuses the blocks that it freed last, which are also the ones still in the CPU's cache.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

const ALIGNMENT: usize = 16;
const LARGEST_CACHED: usize = 256 << 10;
const CLASSES: usize = 52;
/// What one thread may keep; a pipeline's working set is far below it.
const CACHED_BYTES_PER_THREAD: usize = 8 << 20;
/// Keeps a burst of one size, such as a dropped table, from filling the whole cache.
const CACHED_BYTES_PER_CLASS: usize = 1 << 20;

struct FreeList {
    head: Cell<*mut u8>,
    bytes: Cell<usize>,
}

struct Cache {
    lists: [FreeList; CLASSES],
    bytes: Cell<usize>,
}

thread_local! {
    static CACHE: Cache = const {
        Cache {
            lists: [const { FreeList { head: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; CLASSES],
            bytes: Cell::new(0),
        }
    };
}

/// The class and block size that serve `layout`. Sizes rise in steps of 16 up to 128, then four times per doubling.
#[inline]
fn size_class(layout: Layout) -> Option<(usize, usize)> {
    if layout.size() > LARGEST_CACHED || layout.align() > ALIGNMENT {
        return None;
    }
    let last_byte = layout.size().saturating_sub(1);
    let shift = (last_byte | 64).ilog2() as usize - 2;
    let steps = last_byte >> shift;
    Some(((shift - 4) * 4 + steps, (steps + 1) << shift))
}

fn block_layout(size: usize) -> Layout {
    // SAFETY: ALIGNMENT is a power of two, and class sizes are far below isize::MAX.
    unsafe { Layout::from_size_align_unchecked(size, ALIGNMENT) }
}

#[inline(always)]
fn patiently(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() { crate::heap::retry_after_probes(&allocate) } else { block }
}

/// For threads that live as long as the program: a thread that ends does not give its cache back.
pub struct ThreadCachingAllocator;

// SAFETY: every block of a class comes from `System` with that class's layout, which covers each layout that maps to
// the class, and a block is in at most one free list, only between its `dealloc` and the next `alloc`.
unsafe impl GlobalAlloc for ThreadCachingAllocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some((class, size)) = size_class(layout) else {
            // SAFETY: the caller's layout is passed on unchanged.
            return patiently(|| unsafe { System.alloc(layout) });
        };
        CACHE.with(|cache| {
            let list = &cache.lists[class];
            let block = list.head.get();
            if block.is_null() {
                // SAFETY: class sizes are not zero.
                return patiently(|| unsafe { System.alloc(block_layout(size)) });
            }
            // SAFETY: a cached block starts with the pointer to the next one.
            list.head.set(unsafe { block.cast::<*mut u8>().read() });
            list.bytes.set(list.bytes.get() - size);
            cache.bytes.set(cache.bytes.get() - size);
            block
        })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some((class, size)) = size_class(layout) else {
            // SAFETY: `alloc` took this block from `System` with the same layout.
            return unsafe { System.dealloc(block, layout) };
        };
        CACHE.with(|cache| {
            let list = &cache.lists[class];
            if list.bytes.get() >= CACHED_BYTES_PER_CLASS || cache.bytes.get() >= CACHED_BYTES_PER_THREAD {
                // SAFETY: `alloc` took this block from `System` with its class's layout.
                return unsafe { System.dealloc(block, block_layout(size)) };
            }
            // SAFETY: the block is ours again, and is aligned and large enough for a pointer.
            unsafe { block.cast::<*mut u8>().write(list.head.get()) };
            list.head.set(block);
            list.bytes.set(list.bytes.get() + size);
            cache.bytes.set(cache.bytes.get() + size);
        });
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller guarantees that `new_size` makes a valid layout with this alignment.
        let new_layout = unsafe { Layout::from_size_align_unchecked(new_size, layout.align()) };
        match (size_class(layout), size_class(new_layout)) {
            // SAFETY: the block came from `System` with `layout`, and stays outside the cache.
            (None, None) => patiently(|| unsafe { System.realloc(block, layout, new_size) }),
            (old, new) if old == new => block,
            // SAFETY: both blocks hold the bytes copied, and the old one is freed once, with its own layout.
            _ => unsafe {
                let moved = self.alloc(new_layout);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(new_size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_that_covers_its_requests() {
        let mut sizes = [0; CLASSES];
        for request in 1..=LARGEST_CACHED {
            let (class, size) = size_class(Layout::from_size_align(request, 1).unwrap()).unwrap();
            assert!(size >= request && size <= (request + request / 4).next_multiple_of(16));
            assert!(sizes[class] == 0 || sizes[class] == size);
            sizes[class] = size;
        }
    }

    #[test]
    fn a_block_keeps_its_bytes_as_it_grows_out_of_the_cache() {
        let layout = |size| Layout::from_size_align(size, 8).unwrap();
        // SAFETY: each call passes the block's current layout, and only its first byte is touched.
        unsafe {
            let first = ThreadCachingAllocator.alloc(layout(20));
            first.write(7);
            let grown = ThreadCachingAllocator.realloc(first, layout(20), 1 << 20);
            assert_eq!(grown.read(), 7);
            assert_eq!(ThreadCachingAllocator.alloc(layout(30)), first);
            ThreadCachingAllocator.dealloc(grown, layout(1 << 20));
        }
    }
}
