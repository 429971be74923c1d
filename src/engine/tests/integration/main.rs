//! All tests of the whole engine, in one binary because each one takes a while to link.

mod api;
mod language;
mod loading;
mod memory;
mod optimizer;
mod plans;
mod reference;
mod sql;
mod support;
mod tasks;
mod tpch;
