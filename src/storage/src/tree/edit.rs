//! Changes to a tree. One that fails for lack of memory leaves the tree unfit for use, but never touches its clones.

use std::ops::Range;
use std::sync::Arc;

use basalt_types::{Budget, Result, TaskContext};

use super::{Child, Content, Entries, Entry, Leaf, Node, Tree};
use crate::disk::Home;

const PURPOSE: &str = "storing rows";
/// A single write copies one leaf, so leaves are small.
const LEAF_TAIL_BYTES: usize = 3072;
/// What the allocator and the `Arc` add to a node.
const NODE_OVERHEAD: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Insert,
    /// Of the entry with the same head.
    Replace,
    Remove,
}

/// What one edit carries down the tree.
struct Editor<'a> {
    edit: Edit,
    entry: Entry<'a>,
    context: &'a TaskContext,
    removed_tail_bytes: usize,
}

/// A new right neighbour, after the one entry that separates it from the node that was split.
type Split = Option<(Entries, Child)>;

impl Tree {
    pub fn insert(&mut self, entry: Entry, context: &TaskContext) -> Result<()> {
        self.apply(Edit::Insert, entry, context)
    }

    /// For a tree whose heads are unique. There must be an entry with this head.
    pub fn replace(&mut self, entry: Entry, context: &TaskContext) -> Result<()> {
        self.apply(Edit::Replace, entry, context)
    }

    /// `entry` must be in the tree, or be the bare head of an entry where heads are unique.
    pub fn remove(&mut self, entry: Entry, context: &TaskContext) -> Result<()> {
        self.apply(Edit::Remove, entry, context)
    }

    fn apply(&mut self, edit: Edit, entry: Entry, context: &TaskContext) -> Result<()> {
        let mut editor = Editor { edit, entry, context, removed_tail_bytes: 0 };
        let mut root = self.root.take().map_or_else(|| editor.child(Content::Leaf(Entries::default().into())), Ok)?;
        if let Some((separators, right)) = editor.descend(&mut root, true)? {
            root = editor.child(Content::Inner { separators: Arc::new(separators), children: vec![root, right] })?;
        }
        while let Content::Inner { children, .. } = &root.node.content
            && let [only] = &children[..]
        {
            root = only.clone();
        }
        self.root = (root.len > 0).then_some(root);
        self.tail_bytes += if edit == Edit::Remove { 0 } else { entry.tail.len() as u64 };
        self.tail_bytes -= editor.removed_tail_bytes as u64;
        Ok(())
    }
}

impl Content {
    fn bytes(&self) -> u64 {
        let own = match self {
            Self::Leaf(leaf) => leaf.allocated_bytes(),
            Self::Inner { separators, children } => {
                separators.allocated_bytes() + children.capacity() * size_of::<Child>()
            }
        };
        (own + size_of::<Node>() + NODE_OVERHEAD) as u64
    }

    fn width(&self) -> usize {
        match self {
            Self::Leaf(leaf) => leaf.len(),
            Self::Inner { children, .. } => children.len(),
        }
    }

    /// The share of a full node that it takes, in 1024ths.
    fn fill(&self, fanout: usize) -> usize {
        match self {
            Self::Leaf(leaf) => {
                (1024 * leaf.len() / (fanout * fanout / 2)).max(leaf.keys().tail_bytes() / (LEAF_TAIL_BYTES / 1024))
            }
            Self::Inner { children, .. } => 1024 * children.len() / fanout,
        }
    }

    fn part(&self, range: Range<usize>) -> Self {
        match self {
            Self::Leaf(leaf) => Self::Leaf(leaf.entries().copy(range, 0).into()),
            Self::Inner { separators, children } => Self::Inner {
                separators: Arc::new(separators.copy(range.start..range.end - 1, 0)),
                children: children[range].to_vec(),
            },
        }
    }

    fn separator_before(&self, index: usize) -> Entry<'_> {
        match self {
            Self::Inner { separators, .. } => separators.get(index - 1),
            Self::Leaf(leaf) => leaf.get(index).separator_after(leaf.get(index - 1).head),
        }
    }

    /// `right` is the next node of the same level.
    fn joined(&self, separator: Entry, right: &Self) -> Self {
        let mut joined = self.part(0..self.width());
        match (&mut joined, right) {
            (Self::Leaf(leaf), Self::Leaf(more)) => leaf.own(0).extend(&more.entries(), 0..more.len()),
            (Self::Inner { separators, children }, Self::Inner { separators: more, children: more_children }) => {
                let separators = Arc::make_mut(separators);
                separators.insert(separators.len(), separator);
                separators.extend(more, 0..more.len());
                children.extend_from_slice(more_children);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
        joined
    }
}

impl Child {
    pub(super) fn new(content: Content, home: Home, budget: &Budget) -> Result<Self> {
        let len = match &content {
            Content::Leaf(leaf) => leaf.len() as u64,
            Content::Inner { children, .. } => children.iter().map(|child| child.len).sum(),
        };
        let memory = budget.reserve_buffer(PURPOSE, content.bytes())?;
        Ok(Self { node: Arc::new(Node { content, memory, home }), len })
    }
}

impl Editor<'_> {
    fn child(&self, content: Content) -> Result<Child> {
        Child::new(content, Home::default(), &self.context.budget)
    }

    fn own<'c>(&self, child: &'c mut Child) -> Result<&'c mut Node> {
        if Arc::strong_count(&child.node) > 1 {
            *child = self.child(match &child.node.content {
                Content::Leaf(leaf) => {
                    Content::Leaf(leaf.next_version((self.edit == Edit::Replace).then_some(self.entry.tail.len())))
                }
                Content::Inner { separators, children } => {
                    Content::Inner { separators: separators.clone(), children: children.clone() }
                }
            })?;
        }
        let node = Arc::get_mut(&mut child.node).expect("no other version has this node");
        node.home = Home::default();
        Ok(node)
    }

    fn descend(&mut self, child: &mut Child, is_last: bool) -> Result<Split> {
        let node = self.own(child)?;
        let index = match &mut node.content {
            Content::Leaf(leaf) => self.edit_leaf(leaf),
            Content::Inner { separators, children } => self.edit_inner(separators, children, is_last)?,
        };
        let bytes = node.content.bytes();
        if bytes != node.memory.bytes() {
            node.memory.resize(bytes)?;
        }
        child.len = child.len + u64::from(self.edit == Edit::Insert) - u64::from(self.edit == Edit::Remove);

        let content = &child.node.content;
        let width = content.width();
        if self.edit == Edit::Remove || width < 2 || content.fill(self.context.tuning.tree_fanout) <= 1024 {
            return Ok(None);
        }
        // Rising keys leave full nodes behind them.
        let cut = if is_last && index + 1 == width { index } else { width / 2 };
        let mut separator = Entries::default();
        separator.insert(0, content.separator_before(cut));
        let right = self.child(content.part(cut..width))?;
        *child = self.child(content.part(0..cut))?;
        Ok(Some((separator, right)))
    }

    /// Gives the place of the change.
    fn edit_leaf(&mut self, leaf: &mut Leaf) -> usize {
        let probe = if self.edit == Edit::Replace { Entry::first_with(self.entry.head) } else { self.entry };
        let index = leaf.keys().count_below(probe, false);
        if self.edit != Edit::Insert {
            debug_assert_eq!(leaf.get(index).head, probe.head);
            self.removed_tail_bytes = leaf.get(index).tail.len();
        }
        match self.edit {
            Edit::Insert => leaf.own(self.entry.tail.len()).insert(index, self.entry),
            Edit::Replace => leaf.set_tail(index, self.entry.tail),
            Edit::Remove => leaf.own(0).remove(index),
        }
        index
    }

    fn edit_inner(&mut self, separators: &mut Arc<Entries>, children: &mut Vec<Child>, is_last: bool) -> Result<usize> {
        let index = separators.count_below(self.entry, true);
        let is_last = is_last && index + 1 == children.len();
        if let Some((separator, right)) = self.descend(&mut children[index], is_last)? {
            Arc::make_mut(separators).insert(index, separator.get(0));
            children.insert(index + 1, right);
            return Ok(index + 1);
        }
        if self.edit == Edit::Remove {
            self.tidy(separators, children, index)?;
        }
        Ok(index)
    }

    /// Drops a child that has become empty, or joins one that is nearly so to a neighbour that has room.
    fn tidy(&self, separators: &mut Arc<Entries>, children: &mut Vec<Child>, index: usize) -> Result<()> {
        let fill = |child: &Child| child.node.content.fill(self.context.tuning.tree_fanout);
        let left = index.saturating_sub(1);
        if children[index].len == 0 {
            children.remove(index);
        } else if children.len() > 1
            && fill(&children[index]) <= 256
            && fill(&children[left]) + fill(&children[left + 1]) <= 1024
        {
            let joined = children[left].node.content.joined(separators.get(left), &children[left + 1].node.content);
            children[left] = self.child(joined)?;
            children.remove(left + 1);
        } else {
            return Ok(());
        }
        if separators.len() > 0 {
            Arc::make_mut(separators).remove(left);
        }
        Ok(())
    }
}
