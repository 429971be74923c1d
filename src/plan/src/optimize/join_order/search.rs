//! Finds a cheap tree: by trying all shapes for a few relations, after greedily joining the rest.

use std::rc::Rc;

use super::cost::Tree;
use super::graph::{Graph, Set, members};

/// How many parts are searched exhaustively, which takes up to `3^parts` trees, each costed in full.
fn exhaustive_parts(relations: usize) -> usize {
    match relations {
        ..=9 => 9,
        10..=16 => 7,
        _ => 4,
    }
}

pub fn best_tree(graph: &Graph) -> Rc<Tree> {
    let mut parts = Vec::from_iter((0..graph.vertices.len()).map(|index| Rc::new(Tree::leaf(graph, index))));
    loop {
        if parts.len() <= exhaustive_parts(graph.vertices.len())
            && let Some(tree) = exhaustive(graph, &parts, false).or_else(|| exhaustive(graph, &parts, true))
        {
            return tree;
        }
        join_best_pair(graph, &mut parts);
    }
}

fn are_linked(graph: &Graph, left: Set, right: Set) -> bool {
    members(left).any(|index| graph.vertices[index].neighbours & right != 0)
}

/// Builds the best tree for each subset of `parts` from those of smaller subsets.
fn exhaustive(graph: &Graph, parts: &[Rc<Tree>], cross_products: bool) -> Option<Rc<Tree>> {
    let mut best: Vec<Option<Rc<Tree>>> = vec![None; 1 << parts.len()];
    for subset in 1..best.len() {
        if subset.is_power_of_two() {
            best[subset] = Some(parts[subset.trailing_zeros() as usize].clone());
            continue;
        }
        let mut cheapest: Option<Tree> = None;
        let halves = std::iter::successors(Some(subset), |half| Some((half - 1) & subset).filter(|&half| half != 0));
        for half in halves.skip(1) {
            if let (Some(left), Some(right)) = (&best[half], &best[subset ^ half])
                && graph.can_join(left.set, right.set)
                && (cross_products || are_linked(graph, left.set, right.set))
            {
                let rows = cheapest.as_ref().map_or_else(|| graph.rows(left.set | right.set), |tree| tree.rows);
                let tree = Tree::join(graph, left, right, rows);
                if cheapest.as_ref().is_none_or(|cheapest| tree.cost < cheapest.cost) {
                    cheapest = Some(tree);
                }
            }
        }
        best[subset] = cheapest.map(Rc::new);
    }
    best.pop().flatten()
}

/// Joins the two parts that give the fewest rows, out of those that a condition links if there are any.
fn join_best_pair(graph: &Graph, parts: &mut Vec<Rc<Tree>>) {
    let smallest = |must_be_linked: bool| {
        let pairs = (0..parts.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let candidates = pairs.filter_map(|(earlier, later)| {
            let (left, right) = (parts[earlier].set, parts[later].set);
            let is_allowed = graph.can_join(left, right) && (!must_be_linked || are_linked(graph, left, right));
            is_allowed.then(|| (earlier, later, graph.rows(left | right)))
        });
        candidates.min_by(|left, right| left.2.total_cmp(&right.2))
    };
    let (earlier, later, rows) = smallest(true).or_else(|| smallest(false)).expect("the written order is possible");
    let other = parts.remove(later);
    let (one_way, other_way) =
        (Tree::join(graph, &parts[earlier], &other, rows), Tree::join(graph, &other, &parts[earlier], rows));
    parts[earlier] = Rc::new(if one_way.cost <= other_way.cost { one_way } else { other_way });
}
