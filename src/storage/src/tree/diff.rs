//! What differs between two versions of a tree whose heads are unique. Shared subtrees are skipped unread, so the
//! time depends on how much was written between the two, not on their size.

use std::sync::Arc;

use basalt_compute::kernels::bytes::bytes_equal;

use super::{Child, Content, Entry, Tree};

pub(crate) struct Diff<'a> {
    sides: [Side<'a>; 2],
}

/// The unread part of one version, with what comes first at the end of each list.
struct Side<'a> {
    entries: Vec<Entry<'a>>,
    subtrees: Vec<&'a Child>,
}

impl<'a> Side<'a> {
    fn next_head(&self) -> Option<u64> {
        self.entries.last().copied().or_else(|| self.subtrees.last().map(|child| child.first())).map(|entry| entry.head)
    }

    /// Orders the sides by which must be opened first: the other one's next subtree may lie inside it.
    fn size(&self) -> Option<(u64, bool)> {
        let child = self.subtrees.last().filter(|_| self.entries.is_empty())?;
        Some((child.len, matches!(child.node.content, Content::Inner { .. })))
    }

    fn next_node(&self) -> Option<&'a Content> {
        self.subtrees.last().filter(|_| self.entries.is_empty()).map(|&child| &child.node.content)
    }

    fn open(&mut self) {
        match self.subtrees.pop().map(|child| &child.node.content) {
            Some(Content::Leaf(leaf)) => self.entries.extend((0..leaf.len()).rev().map(|at| leaf.get(at))),
            Some(Content::Inner { children, .. }) => self.subtrees.extend(children.iter().rev()),
            None => {}
        }
    }
}

/// If both sides are at versions of one node, opens those and leaves out what they share.
fn open_versions<'a>(before: &mut Side<'a>, after: &mut Side<'a>) -> bool {
    match (before.next_node(), after.next_node()) {
        (Some(Content::Leaf(old)), Some(Content::Leaf(new))) if let Some(places) = old.differences(new) => {
            for (side, leaf) in [(before, old), (after, new)] {
                side.subtrees.pop();
                side.entries.extend(places.clone().map(|at| leaf.get(at)));
            }
        }
        (
            Some(Content::Inner { separators, children: old }),
            Some(Content::Inner { separators: same, children: new }),
        ) if Arc::ptr_eq(separators, same) && old.len() == new.len() => {
            before.subtrees.pop();
            after.subtrees.pop();
            for (old, new) in old.iter().zip(new).rev().filter(|(old, new)| !Arc::ptr_eq(&old.node, &new.node)) {
                before.subtrees.push(old);
                after.subtrees.push(new);
            }
        }
        (Some(Content::Leaf(old)), Some(Content::Leaf(new))) if old.keys().heads() == new.keys().heads() => {
            before.subtrees.pop();
            after.subtrees.pop();
            let pairs = (0..old.len()).rev().map(|at| (old.get(at), new.get(at)));
            for (old, new) in pairs.filter(|(old, new)| !bytes_equal(old.tail, new.tail)) {
                before.entries.push(old);
                after.entries.push(new);
            }
        }
        _ => return false,
    }
    true
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Tree, after: &'a Tree) -> Self {
        Self { sides: [before, after].map(|tree| Side { entries: Vec::new(), subtrees: tree.root.iter().collect() }) }
    }
}

impl<'a> Iterator for Diff<'a> {
    /// A head, with its tail before and after.
    type Item = (u64, Option<&'a [u8]>, Option<&'a [u8]>);

    fn next(&mut self) -> Option<Self::Item> {
        let [before, after] = &mut self.sides;
        loop {
            while let (Some(old), Some(new)) = (before.entries.last(), after.entries.last())
                && old.head == new.head
                && bytes_equal(old.tail, new.tail)
            {
                before.entries.pop();
                after.entries.pop();
            }
            if before.entries.is_empty()
                && after.entries.is_empty()
                && let (Some(old), Some(new)) = (before.subtrees.last(), after.subtrees.last())
                && Arc::ptr_eq(&old.node, &new.node)
            {
                before.subtrees.pop();
                after.subtrees.pop();
                continue;
            }
            if open_versions(before, after) {
                continue;
            }
            let heads = [before.next_head(), after.next_head()];
            let head = heads.into_iter().flatten().min()?;
            let [in_before, in_after] = heads.map(|next| next == Some(head));
            match (before.size().filter(|_| in_before), after.size().filter(|_| in_after)) {
                (None, None) => {
                    let old = before.entries.pop_if(|_| in_before).map(|entry| entry.tail);
                    let new = after.entries.pop_if(|_| in_after).map(|entry| entry.tail);
                    return Some((head, old, new));
                }
                (old, new) if old >= new => before.open(),
                _ => after.open(),
            }
        }
    }
}
