//! Finds the rows that make work on a whole batch fail.

use std::ops::Range;

use basalt_types::{Error, ErrorCode, Result};

/// The first `most` of `rows` rows on which `attempt` fails alone, each with its error. A range that fails is halved, so
/// a few bad rows cost a few attempts. A failure that is no row's fault, such as running out of memory, is passed on.
pub fn find_failures(
    rows: usize,
    most: usize,
    attempt: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<Vec<(usize, Error)>> {
    let (mut failures, mut ranges) = (Vec::new(), vec![rows / 2..rows, 0..rows / 2]);
    while let Some(range) = ranges.pop().filter(|_| failures.len() < most) {
        match if range.is_empty() { Ok(()) } else { attempt(range.clone()) } {
            Ok(()) => {}
            Err(error) if matches!(error.code, ErrorCode::OutOfMemory | ErrorCode::Internal) => return Err(error),
            Err(error) if range.len() == 1 => failures.push((range.start, error)),
            Err(_) => {
                let middle = range.start.midpoint(range.end);
                ranges.extend([middle..range.end, range.start..middle]);
            }
        }
    }
    Ok(failures)
}
