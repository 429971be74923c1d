//! The SQL dialect, the binder and the optimizer.
