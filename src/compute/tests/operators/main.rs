//! Grouping, sorting and the join index against plain twins that work on single values.

mod columns;
mod grouping;
mod joining;
mod sorting;
