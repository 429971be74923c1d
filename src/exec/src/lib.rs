//! Operators and the pipelines that run them.
