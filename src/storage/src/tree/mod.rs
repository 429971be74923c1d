//! A persistent B-tree of byte strings, which holds a table's rows or one of its indexes.
//!
//! A clone shares every node. An edit copies the nodes on its path that another version still uses and changes the
//! others in place, so one write costs one path, and a bulk write copies each node at most once:
//!
//! ```text
//!   old root     new root
//!     │   ╲     ╱   │
//!     │    ╲   ╱    │
//!   leaf   leaf   leaf′      only leaf′ and the new root were written
//! ```
//!
//! Each child is stored with its number of entries. So a range of keys is a range of positions, which gives the router
//! exact counts, and lets threads read any part of a tree without meeting.

mod chunks;
mod diff;
mod edit;
mod entries;
mod leaf;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use basalt_types::Reservation;

use crate::disk::Home;
pub(crate) use chunks::Chunk;
pub(crate) use diff::Diff;
use entries::Entries;
pub(crate) use entries::Entry;
use leaf::Leaf;
pub(crate) use search::TOGETHER;

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    root: Option<Child>,
    tail_bytes: u64,
}

#[derive(Clone, Debug)]
struct Child {
    node: Arc<Node>,
    /// Never zero once an edit is complete.
    len: u64,
}

#[derive(Debug)]
struct Node {
    content: Content,
    memory: Reservation,
    home: Home,
}

#[derive(Debug)]
enum Content {
    Leaf(Leaf),
    /// Separator `i` is above all of child `i`, and not above any of child `i + 1`.
    Inner {
        separators: Arc<Entries>,
        children: Vec<Child>,
    },
}

impl Child {
    fn first(&self) -> Entry<'_> {
        match &self.node.content {
            Content::Leaf(leaf) => leaf.get(0),
            Content::Inner { children, .. } => children[0].first(),
        }
    }

    fn seek(&self, probe: Entry) -> Option<Entry<'_>> {
        match &self.node.content {
            Content::Leaf(leaf) => {
                let index = leaf.keys().count_below(probe, false);
                (index < leaf.len()).then(|| leaf.get(index))
            }
            Content::Inner { separators, children } => {
                let index = separators.count_below(probe, true);
                children[index].seek(probe).or_else(|| children.get(index + 1).map(Child::first))
            }
        }
    }

    fn leaf_of(&self, probe: Entry) -> &Leaf {
        match &self.node.content {
            Content::Leaf(leaf) => leaf,
            Content::Inner { separators, children } => children[separators.count_below(probe, true)].leaf_of(probe),
        }
    }

    fn rank(&self, probe: Entry) -> u64 {
        match &self.node.content {
            Content::Leaf(leaf) => leaf.keys().count_below(probe, false) as u64,
            Content::Inner { separators, children } => {
                let index = separators.count_below(probe, true);
                children[..index].iter().map(|child| child.len).sum::<u64>() + children[index].rank(probe)
            }
        }
    }

    fn read<'a>(&'a self, mut positions: Range<u64>, out: &mut Vec<Entry<'a>>) {
        match &self.node.content {
            Content::Leaf(leaf) => out.extend(positions.map(|position| leaf.get(position as usize))),
            Content::Inner { children, .. } => {
                for child in children {
                    if positions.start < child.len {
                        child.read(positions.start..positions.end.min(child.len), out);
                    }
                    if positions.end <= child.len {
                        break;
                    }
                    positions = positions.start.saturating_sub(child.len)..positions.end - child.len;
                }
            }
        }
    }
}

impl Tree {
    pub fn len(&self) -> u64 {
        self.root.as_ref().map_or(0, |root| root.len)
    }

    /// The size of the entries, without the free space in nodes.
    pub fn bytes(&self) -> u64 {
        self.tail_bytes + 12 * self.len()
    }

    /// Whether one is an unchanged clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        let address = |tree: &Self| tree.root.as_ref().map(|root| Arc::as_ptr(&root.node));
        address(self) == address(other)
    }

    /// The first entry that is not below `probe`.
    pub fn seek(&self, probe: Entry) -> Option<Entry<'_>> {
        self.root.as_ref()?.seek(probe)
    }

    /// The entries with these heads, which must exist and be unique. Neighbours are found without another descent.
    pub fn find_all(&self, heads: &[u64]) -> Vec<Entry<'_>> {
        if 4 * heads.windows(2).filter(|pair| pair[0] + 1 != pair[1]).count() > heads.len() {
            let mut found = Vec::with_capacity(heads.len());
            self.seek_all(&Vec::from_iter(heads.iter().map(|&head| Entry::first_with(head))), &mut found);
            return found.into_iter().map(|entry| entry.expect("the entry exists")).collect();
        }
        let mut last: Option<(&Leaf, usize)> = None;
        let find = |&head: &u64| {
            let probe = Entry::first_with(head);
            let (leaf, index) = match last {
                Some((leaf, index)) if index + 1 < leaf.len() && leaf.get(index + 1).head == head => (leaf, index + 1),
                _ => {
                    let leaf = self.root.as_ref().expect("the entry exists").leaf_of(probe);
                    (leaf, leaf.keys().count_below(probe, false))
                }
            };
            last = Some((leaf, index));
            leaf.get(index)
        };
        heads.iter().map(find).collect()
    }

    /// How many entries are below `probe`.
    pub fn rank(&self, probe: Entry) -> u64 {
        self.root.as_ref().map_or(0, |root| root.rank(probe))
    }

    /// Appends the entries at `positions`, which must exist.
    pub fn read<'a>(&'a self, positions: Range<u64>, out: &mut Vec<Entry<'a>>) {
        if let Some(root) = self.root.as_ref().filter(|_| !positions.is_empty()) {
            out.reserve((positions.end - positions.start) as usize);
            root.read(positions, out);
        }
    }
}
