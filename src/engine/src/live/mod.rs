//! Results that are kept current: subscriptions and materialized views.
//!
//! Neither listens to commits. Each remembers the versions of the tables that it has read, and asks the change record
//! for the way from those to the ones that it should show. So many commits merge into one change, and a rollback is a
//! change like any other.

mod computed;
mod query;
mod subscription;
mod views;

pub(crate) use computed::Reads;
pub use subscription::{Live, LiveStep};
pub(crate) use views::{Views, in_view};
