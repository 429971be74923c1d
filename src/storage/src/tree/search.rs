//! Looks for many entries at once.
//!
//! One search of a large tree waits for one cache miss after another. These searches take each step together, with no
//! branch on what they load, so their misses overlap.

use super::{Content, Entries, Entry, Node, Tree};

/// More than a processor can have misses in flight.
pub(crate) const TOGETHER: usize = 32;

impl Node {
    /// What a search of this node compares with.
    fn guide(&self) -> &Entries {
        match &self.content {
            Content::Leaf(leaf) => leaf.keys(),
            Content::Inner { separators, .. } => separators,
        }
    }
}

/// For each list, how many of its heads are below the probe's.
fn heads_below(lists: &[&[u64]], probes: &[Entry]) -> [usize; TOGETHER] {
    let mut counts = [0; TOGETHER];
    let mut step = (lists.iter().map(|list| list.len()).max().unwrap_or(0) + 1).next_power_of_two() / 2;
    while step > 0 {
        for ((count, list), probe) in counts.iter_mut().zip(lists).zip(probes) {
            let is_below = list.get(*count + step - 1).is_some_and(|&head| head < probe.head);
            *count += step & usize::from(is_below).wrapping_neg();
        }
        step /= 2;
    }
    counts
}

impl Tree {
    /// [`Tree::seek`] for each of the probes.
    pub fn seek_all<'a>(&'a self, probes: &[Entry], found: &mut Vec<Option<Entry<'a>>>) {
        let Some(root) = self.root.as_ref().filter(|_| probes.len() > 1) else {
            return found.extend(probes.iter().map(|&probe| self.seek(probe)));
        };
        for probes in probes.chunks(TOGETHER) {
            let (mut nodes, mut lists) = ([&*root.node; TOGETHER], [&[][..]; TOGETHER]);
            let (nodes, lists) = (&mut nodes[..probes.len()], &mut lists[..probes.len()]);
            let mut guides = [root.node.guide(); TOGETHER];
            let places = loop {
                guides.iter_mut().zip(&*nodes).for_each(|(guide, node)| *guide = node.guide());
                lists.iter_mut().zip(&guides).for_each(|(list, guide)| *list = guide.heads());
                let mut places = heads_below(lists, probes);
                let is_inner = matches!(nodes[0].content, Content::Inner { .. });
                for ((place, node), &probe) in places.iter_mut().zip(nodes.iter_mut()).zip(probes) {
                    *place = node.guide().count_from(*place, probe, is_inner);
                    if let Content::Inner { children, .. } = &node.content {
                        *node = &children[*place].node;
                    }
                }
                if !is_inner {
                    break places;
                }
            };
            found.extend(nodes.iter().zip(places).zip(probes).map(|((node, place), &probe)| match &node.content {
                Content::Leaf(leaf) if place < leaf.len() => Some(leaf.get(place)),
                _ => self.seek(probe),
            }));
        }
    }
}
