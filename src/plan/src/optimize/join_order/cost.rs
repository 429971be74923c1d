//! The cost model, in nanoseconds on one thread.
//!
//! A tree is costed in the order in which it runs, join filters included: the right input first, whose keys then thin
//! out every relation on the left that has a column equal to them. So the model prefers a small indexed side, and
//! puts a selective one where its keys reach the most rows.

use std::rc::Rc;

use basalt_compute::expr::Expr;
use basalt_types::DataType;

use super::graph::{Graph, Set, members};
use crate::logical::{JoinKind, Node, Plan};
use crate::optimize::estimate::Estimator;
use crate::remote::MOST_KEYS;

/// Copying one value of one row.
const COPY: f64 = 1.5;
const COPY_TEXT: f64 = 4.0;
/// Testing a row against a join filter.
const FILTER: f64 = 1.0;
/// Indexing a row, and looking one up, by a single key.
const BUILD: f64 = 10.0;
const PROBE: f64 = 2.5;
/// Several keys are hashed and compared, where a single one usually indexes an array.
const SEVERAL_KEYS: f64 = 3.0;
/// Passing on a pair of rows that match.
const MATCH: f64 = 2.0;
/// All that a join does for a row that has one partner.
pub const JOINING: f64 = PROBE + MATCH + COPY;
/// Grouping a row by one narrow key, and starting a group.
const GROUP: f64 = 6.0;
pub const NEW_GROUP: f64 = 10.0;
/// Grouping by a key that arrives in order needs no index.
pub const GROUP_IN_ORDER: f64 = 1.5;
/// Grouping by text that is too varied for a dictionary.
const GROUP_BY_TEXT: f64 = 25.0;
const DICTIONARY_ENTRIES: f64 = 10_000.0;
/// An index of this many rows is twice as slow as one that fits the cache, and none is more than three times as slow.
const UNCACHED_ROWS: f64 = 500_000.0;
/// Bringing a row from a cluster.
pub const FETCH: f64 = 2000.0;
/// Scans stop testing a join filter that lets more than this share through.
pub const IDLE_SHARE: f64 = 0.7;

/// The cost of a plan that fewer rows from its scans would save in proportion.
pub fn work_within(plan: &Plan) -> f64 {
    let own = |plan: &Plan| match &plan.node {
        Node::Scan(_) => plan.rows() * COPY,
        Node::Join(_) => plan.inputs[1].rows() * BUILD + plan.rows() * (PROBE + MATCH),
        Node::Aggregate { .. } | Node::GroupLimit { .. } => plan.inputs[0].rows() * GROUP + plan.rows() * NEW_GROUP,
        _ => 0.0,
    };
    plan.walk().map(own).sum()
}

/// The cost of finding one row's group.
pub fn grouping(keys: &mut dyn Iterator<Item = &Expr>, estimator: &Estimator) -> f64 {
    let is_varied_text = |key: &Expr| is_text(&key.data_type) && estimator.values(key).distinct > DICTIONARY_ENTRIES;
    keys.map(|key| if is_varied_text(key) { GROUP_BY_TEXT } else { GROUP }).sum()
}

pub fn copying(data_type: &DataType) -> f64 {
    if is_text(data_type) { COPY_TEXT } else { COPY }
}

fn is_text(data_type: &DataType) -> bool {
    data_type.is_stored_as_bytes()
}

/// Some relations, joined in a certain shape.
pub struct Tree {
    pub set: Set,
    /// The side that streams, and the side that is indexed.
    pub inputs: Option<(Rc<Tree>, Rc<Tree>)>,
    /// Without join filters from outside the tree.
    pub rows: f64,
    pub cost: f64,
    width: f64,
    /// For each class, how many of its values the rows hold; infinite for a class that they have no part in.
    distinct: Vec<f64>,
}

impl Tree {
    pub fn leaf(graph: &Graph, index: usize) -> Self {
        let (set, vertex) = (1 << index, &graph.vertices[index]);
        let rows = graph.rows(set);
        let distinct =
            (0..graph.classes.len()).map(|class| vertex.key(class).map_or(f64::INFINITY, |key| key.distinct.min(rows)));
        Self { set, inputs: None, rows, cost: vertex.work, width: vertex.width, distinct: distinct.collect() }
    }

    /// `rows` is what the graph says of both sides together.
    pub fn join(graph: &Graph, left: &Rc<Tree>, right: &Rc<Tree>, rows: f64) -> Self {
        let mut tree = Self {
            set: left.set | right.set,
            inputs: Some((left.clone(), right.clone())),
            rows,
            cost: 0.0,
            width: left.width + right.width,
            distinct: Vec::new(),
        };
        tree.cost = tree.cost_with(graph, &mut Vec::new());
        let narrows =
            |side: &Tree| graph.sole_attached(side.set).is_none_or(|attached| attached.kind == JoinKind::Semi);
        let of = |side: &Tree, class: usize| if narrows(side) { side.distinct[class] } else { f64::INFINITY };
        let fewest = (0..graph.classes.len()).map(|class| of(left, class).min(of(right, class)));
        tree.distinct = fewest.map(|fewest| if fewest.is_finite() { fewest.min(rows) } else { fewest }).collect();
        tree
    }

    /// The rows that are left under `filters`, each a class and the share of its values that pass.
    fn rows_with(&self, graph: &Graph, filters: &[(usize, f64)]) -> f64 {
        let reaches = |class: usize| {
            let takes_filter =
                |index: usize| graph.vertices[index].key(class).is_some_and(|key| key.filterable_rows.is_some());
            self.distinct.get(class).is_none_or(|distinct| distinct.is_finite())
                && members(self.set & graph.classes[class].touched).any(takes_filter)
        };
        let shares = in_force(filters).filter(|(class, _)| reaches(*class)).map(|(_, share)| share);
        (self.rows * shares.product::<f64>()).max(1.0)
    }

    fn cost_with(&self, graph: &Graph, filters: &mut Vec<(usize, f64)>) -> f64 {
        if !self.distinct.is_empty() && filters.iter().all(|(class, _)| graph.classes[*class].touched & self.set == 0) {
            return self.cost;
        }
        let Some((left, right)) = &self.inputs else { return self.scan_cost(graph, filters) };
        let kind = graph.kind(left.set, right.set);
        let (built, output) = (right.rows_with(graph, filters), self.rows_with(graph, filters));
        let mut cost = right.cost_with(graph, filters) + self.fetching(right, graph, filters);

        let outer_filters = filters.len();
        let attached = graph.sole_attached(left.set).or(graph.sole_attached(right.set));
        let mut keys = attached.map_or(0, |attached| attached.attaching_keys);
        for (index, class) in graph.classes.iter().enumerate() {
            if left.distinct[index].is_finite() && right.distinct[index].is_finite() {
                keys += usize::from(attached.is_none());
                let earlier = in_force(filters).find(|(class, _)| *class == index).map_or(1.0, |(_, share)| share);
                let share = (right.distinct[index] * earlier).min(built) / class.domain;
                if kind.ignores_unmatched_left() && !class.nulls_match && share < IDLE_SHARE * earlier {
                    filters.push((index, share));
                }
            }
        }
        let probed = left.rows_with(graph, filters);
        cost += left.cost_with(graph, filters) + self.fetching(left, graph, filters);
        filters.truncate(outer_filters);

        let slowness = (1.0 + built / UNCACHED_ROWS).min(3.0);
        let hashing = if keys > 1 { SEVERAL_KEYS } else { 1.0 };
        let pairs = if keys == 0 { probed * built } else { output };
        cost + built * (BUILD * hashing + right.width) * slowness
            + probed * PROBE * hashing * slowness
            + pairs * MATCH
            + output * right.width * slowness
    }

    /// The cost of bringing one side here, if it is on a cluster and this join is not.
    fn fetching(&self, side: &Tree, graph: &Graph, filters: &[(usize, f64)]) -> f64 {
        if !graph.is_remote(side.set) || graph.is_remote(self.set) {
            return 0.0;
        }
        let travels = |(class, share): &(usize, f64)| share * graph.classes[*class].domain <= MOST_KEYS as f64;
        side.rows_with(graph, &Vec::from_iter(filters.iter().copied().filter(travels))) * FETCH
    }

    fn scan_cost(&self, graph: &Graph, filters: &[(usize, f64)]) -> f64 {
        let vertex = &graph.vertices[self.set.trailing_zeros() as usize];
        let (mut tested, mut least_share, mut passing, mut count) = (0.0_f64, 1.0_f64, 1.0, 0.0);
        for (class, share) in in_force(filters) {
            if let Some(rows) = vertex.key(class).and_then(|key| key.filterable_rows) {
                (tested, least_share) = (tested.max(rows), least_share.min(share));
                (passing, count) = (passing * share, count + 1.0);
            }
        }
        // The strongest filter sees every row, and the others what it leaves, which must be gathered first.
        tested * (FILTER + (count - 1.0) * least_share * (FILTER + COPY)) + vertex.work * passing
    }
}

/// The last filter on each class, whose keys have passed the earlier ones.
fn in_force(filters: &[(usize, f64)]) -> impl Iterator<Item = (usize, f64)> {
    let is_last = |index: &usize| filters[index + 1..].iter().all(|later| later.0 != filters[*index].0);
    (0..filters.len()).filter(is_last).map(|index| filters[index])
}
