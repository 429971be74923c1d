//! A tree as blocks. A chunk is the leaves under one parent: large enough for one write, and small enough to be
//! rewritten for one row. The levels above are not stored.

use std::sync::Arc;

use basalt_types::{Budget, Result, TaskContext};

use super::{Child, Content, Entries, Leaf, Node, Tree};
use crate::codec::{Coded, require};
use crate::disk::{Home, Stored};

pub(crate) struct Chunk {
    child: Child,
    tail_bytes: u64,
}

impl Node {
    /// Its leaves, if it is a chunk. So is a root that is a leaf.
    fn leaves(&self) -> impl Iterator<Item = &Leaf> {
        fn leaf(node: &Node) -> Option<&Leaf> {
            if let Content::Leaf(leaf) = &node.content { Some(leaf) } else { None }
        }
        let children = if let Content::Inner { children, .. } = &self.content { &children[..] } else { &[] };
        leaf(self).into_iter().chain(children.iter().map_while(|child| leaf(&child.node)))
    }
}

impl Stored for Node {
    fn home(&self) -> &Home {
        &self.home
    }

    fn size(&self) -> u64 {
        self.leaves().map(|leaf| (leaf.keys().tail_bytes() + 12 * leaf.len()) as u64).sum()
    }

    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.leaves().for_each(|leaf| leaf.entries().put(out));
        Ok(())
    }
}

impl Chunk {
    pub fn read(mut bytes: &[u8], home: Home, budget: &Budget) -> Result<Self> {
        let (mut leaves, mut tail_bytes) = (Vec::new(), 0);
        while !bytes.is_empty() {
            let entries = Entries::take(&mut bytes)?;
            tail_bytes += entries.tail_bytes() as u64;
            leaves.push(Child::new(Content::Leaf(entries.into()), Home::default(), budget)?);
        }
        require(!leaves.is_empty())?;
        Ok(Self { child: Child::above(leaves, home, budget)?, tail_bytes })
    }
}

impl Child {
    fn last_head(&self) -> u64 {
        match &self.node.content {
            Content::Leaf(leaf) => leaf.get(leaf.len() - 1).head,
            Content::Inner { children, .. } => children[children.len() - 1].last_head(),
        }
    }

    fn above(children: Vec<Child>, home: Home, budget: &Budget) -> Result<Self> {
        let mut separators = Entries::default();
        for (index, pair) in children.windows(2).enumerate() {
            separators.insert(index, pair[1].first().separator_after(pair[0].last_head()));
        }
        Self::new(Content::Inner { separators: Arc::new(separators), children }, home, budget)
    }

    fn chunks(&self, out: &mut Vec<Arc<dyn Stored>>) {
        match &self.node.content {
            Content::Inner { children, .. } if self.node.leaves().next().is_none() => {
                children.iter().for_each(|child| child.chunks(out));
            }
            _ => out.push(self.node.clone()),
        }
    }
}

impl Tree {
    pub fn chunks(&self, out: &mut Vec<Arc<dyn Stored>>) {
        self.root.iter().for_each(|root| root.chunks(out));
    }

    pub fn from_chunks(chunks: Vec<Chunk>, context: &TaskContext) -> Result<Self> {
        let tail_bytes = chunks.iter().map(|chunk| chunk.tail_bytes).sum();
        let mut level = Vec::from_iter(chunks.into_iter().map(|chunk| chunk.child));
        while level.len() > 1 {
            let parent = |children: &[Child]| Child::above(children.to_vec(), Home::default(), &context.budget);
            level = level.chunks(context.tuning.tree_fanout).map(parent).collect::<Result<_>>()?;
        }
        Ok(Self { root: level.pop(), tail_bytes })
    }
}
