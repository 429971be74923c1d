//! How far a time column has come: no later change has a row before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::join::saturate;

/// The watermark of a stream, as far as one dataflow has read it. It starts at `i64::MIN`.
pub(crate) type Mark = Arc<AtomicI64>;

/// The least of some watermarks, each held back by a lag.
#[derive(Clone, Debug)]
pub(crate) struct Frontier(pub Vec<(Mark, i128)>);

impl Frontier {
    pub fn behind(&self, lag: i128) -> Self {
        Self(self.0.iter().map(|(mark, own)| (mark.clone(), own + lag)).collect())
    }

    /// Whichever of the two is behind.
    pub fn and(&self, other: &Self) -> Self {
        let mut parts = self.0.clone();
        for (mark, lag) in &other.0 {
            match parts.iter_mut().find(|(known, _)| Arc::ptr_eq(known, mark)) {
                Some((_, known)) => *known = *lag.max(known),
                None => parts.push((mark.clone(), *lag)),
            }
        }
        Self(parts)
    }

    pub fn get(&self) -> i64 {
        let time = |(mark, lag): &(Mark, i128)| match mark.load(Relaxed) {
            i64::MIN => i64::MIN,
            mark => saturate(i128::from(mark) - lag),
        };
        self.0.iter().map(time).min().unwrap_or(i64::MAX)
    }
}
