//! Immutable arrays that are cheap to clone and slice.

use std::fmt;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

pub struct Buffer<T> {
    owner: Arc<Vec<T>>,
    /// Part of `owner`, kept as a pointer so that reading needs no indirection or range check.
    view: NonNull<[T]>,
}

// SAFETY: `view` points into `owner`, which is never mutated, so a buffer is as thread-safe as an `Arc<Vec<T>>`.
unsafe impl<T: Send + Sync> Send for Buffer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Buffer<T> {}

impl<T> Buffer<T> {
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { view: NonNull::from(&self[range]), owner: self.owner.clone() }
    }

    /// Whether both are the same range of the same allocation.
    pub fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self.view.as_ptr(), other.view.as_ptr())
    }

    pub fn bytes(&self) -> u64 {
        size_of_val::<[T]>(self) as u64
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `owner` keeps the viewed elements alive and unchanged.
        unsafe { self.view.as_ref() }
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), view: self.view }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        let owner = Arc::new(values);
        Self { view: NonNull::from(owner.as_slice()), owner }
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(out)
    }
}

impl Buffer<u8> {
    /// `len` zeros. Constants and all-NULL masks need them for every batch, so short runs share one allocation.
    pub fn zeros(len: usize) -> Self {
        const SHARED: usize = 1 << 16;
        thread_local!(static ZEROS: Buffer<u8> = vec![0; SHARED].into());
        if len <= SHARED { ZEROS.with(|zeros| zeros.slice(0..len)) } else { vec![0; len].into() }
    }
}
