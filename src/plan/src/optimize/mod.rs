//! Rewrites a bound plan into a fast one, by running [`PASSES`] in order.
//!
//! Every pass keeps the plan's output columns, in their order, and gives the same rows on any data. Statistics only
//! choose between such plans. Until the last passes, a join holds all its conditions in `residual`.

mod decorrelate;
mod early_aggregation;
mod estimate;
mod exprs;
mod grouping_sets;
mod implied;
mod join_filters;
mod join_order;
mod joins;
mod lookups;
mod projections;
mod prune;
mod pushdown;
mod quantified;
mod remote_top;
mod repeats;
mod selectivity;
mod share;
mod shared_scans;
mod simplify;
mod summary;
mod tree;
mod windows;

use std::sync::Arc;

use basalt_compute::scalar::StatementContext;
use basalt_storage::Catalog;
use basalt_types::{Budget, Result};

use crate::logical::{Ids, Plan};
use estimate::Estimator;
pub(crate) use exprs::{Substitution, substitute};
pub(crate) use grouping_sets::GroupingSets;
pub use summary::{Summary, summarize};

struct Context<'a> {
    ids: &'a mut Ids,
    constants: Arc<StatementContext>,
    estimator: Estimator<'a>,
}

type Pass = fn(Plan, &mut Context) -> Result<Plan>;

const PASSES: &[Pass] = &[
    joins::normalize,
    quantified::lower_any,
    share::hoist,
    // A subquery that needs its outer side's values should get them from a side that is already filtered.
    simplify::simplify,
    pushdown::push_predicates,
    prune::drop_unused_columns,
    decorrelate::decorrelate,
    share::inline_single_readers,
    share::inline_remote,
    simplify::simplify,
    pushdown::push_predicates,
    prune::drop_unused_columns,
    share::inline_single_readers,
    windows::limit_groups,
    repeats::share_aggregates,
    share::inline_remote,
    lookups::reduce_remote_sides,
    projections::lift_above_joins,
    pushdown::fill_scans,
    quantified::compare_with_extremes,
    join_order::order_joins,
    early_aggregation::aggregate_before_joins,
    remote_top::copy_to_clusters,
    prune::drop_unused_columns,
    joins::extract_keys,
    estimate::annotate,
    shared_scans::share_scans,
    join_filters::push_into_scans,
];

/// For a query over streams. Joins stay in the order in which they are written, right above the rows that they read.
const STREAM_PASSES: &[Pass] = &[
    joins::normalize,
    quantified::lower_any,
    share::hoist,
    simplify::simplify,
    pushdown::push_predicates,
    decorrelate::decorrelate,
    share::inline_all,
    simplify::simplify,
    pushdown::push_predicates,
    prune::drop_unused_columns,
    windows::limit_groups,
    pushdown::fill_scans,
    joins::extract_keys,
];

/// The plan to run in place of `plan`. It has the same columns, no dependent join, and an estimate on each operator.
pub fn optimize(plan: Plan, ids: &mut Ids, catalog: &Catalog, budget: &Budget) -> Result<Plan> {
    run(PASSES, plan, ids, catalog, budget)
}

/// Like [`optimize`], but the plan does not depend on statistics, so it is the same whenever it is made again.
pub fn optimize_for_streams(plan: Plan, ids: &mut Ids, catalog: &Catalog, budget: &Budget) -> Result<Plan> {
    run(STREAM_PASSES, plan, ids, catalog, budget)
}

fn run(passes: &[Pass], plan: Plan, ids: &mut Ids, catalog: &Catalog, budget: &Budget) -> Result<Plan> {
    let constants = Arc::new(StatementContext::for_constants(budget.clone()));
    let estimator = Estimator::new(&plan, catalog, constants.clone());
    let mut context = Context { ids, constants, estimator };
    passes.iter().try_fold(plan, |plan, pass| pass(plan, &mut context))
}
