//! All tests of the whole engine, in one binary because each one takes a while to link.

mod api;
mod catalog;
mod dumps;
mod examples;
mod files;
mod hybrid;
mod language;
mod live;
mod loading;
mod memory;
mod model;
mod optimizer;
mod plans;
mod reference;
mod series;
mod sql;
mod stored;
mod streams;
mod support;
mod tasks;
mod tpch;
mod windows;
