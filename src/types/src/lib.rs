//! Data types, values, vectors, batches, errors, the memory budget and resumable tasks.
