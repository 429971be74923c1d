//! Kernels, scalar and aggregate functions, hash tables and sorting.
