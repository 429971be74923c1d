//! The plan: a tree of relational operators that refer to columns by id.
//!
//! A plan holds no fact about the data. Estimates steer its shape, but it gives the right answer on any snapshot with
//! the same schema; the executor picks kernels from the bounds and order that it finds at each run.

use basalt_compute::expr::{ColumnId, Expr};
use basalt_storage::TableId;
use basalt_types::DataType;

pub use crate::calls::{AggregateCall, PositionalCall, Window, WindowCall, Windowed};
pub use crate::file_scan::FileScan;
use crate::remote::{RemoteQuery, RemoteScan};
pub use crate::series::{AsOfJoin, Fill, Filler};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub node: Node,
    /// As many as each [`Node`] says; none where it says nothing.
    pub inputs: Vec<Plan>,
    pub estimated_rows: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub id: ColumnId,
    pub data_type: DataType,
}

impl Column {
    pub fn to_expr(&self) -> Expr {
        Expr::column(self.id, self.data_type.clone())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Scan(Scan),
    FileScan(FileScan),
    /// Each becomes part of a `RemoteQuery` when a run starts.
    RemoteScan(RemoteScan),
    RemoteQuery(RemoteQuery),
    /// BIGINTs from `start` up to `stop`, which is included only if `inclusive`. The three read no column.
    Range {
        column: ColumnId,
        start: Expr,
        stop: Expr,
        step: Expr,
        inclusive: bool,
    },
    /// Rows of expressions that read no column. No rows is the empty relation; one empty row stands for no FROM.
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    /// One input. Keeps the rows for which every predicate is true.
    Filter(Vec<Expr>),
    /// One input. Gives exactly these columns. A column that is only passed on may keep its id.
    Project(Vec<(ColumnId, Expr)>),
    /// One input, whose columns it gives before its own.
    Unnest(Unnest),
    /// Two inputs. The right one runs first and is indexed; the left one streams past it.
    Join(Join),
    /// Two inputs, of which the right one may read the columns of the left one. The optimizer replaces all of these.
    DependentJoin(DependentJoin),
    /// Two inputs, whose columns it gives in the order of the left rows. The right one runs first.
    AsOfJoin(Box<AsOfJoin>),
    /// One input.
    Fill(Box<Fill>),
    /// One input. Gives the keys, then the aggregates; with no key, exactly one row. DISTINCT is keys alone.
    Aggregate {
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, AggregateCall)>,
    },
    /// One input. Gives its columns and then one for each call, in no promised order of rows.
    Window(Box<Window>),
    /// One input.
    Sort(Vec<SortKey>),
    /// One input, whose order is kept. Directly above a `Sort`, the two run as a top-N.
    Limit(Limit),
    /// One input. Applies `limit` to each set of rows with equal `groups`, taken in `order`.
    GroupLimit {
        groups: Vec<Expr>,
        order: Vec<SortKey>,
        limit: Limit,
    },
    /// Any number of inputs, whose columns match these by position and type.
    UnionAll(Vec<Column>),
    /// Two inputs. Runs the first once and keeps its rows for the `SharedScan`s in the second, which gives the output.
    Share(SharedId),
    /// Two inputs, whose columns match these by position and type. Gives the rows of the first, and then those of the
    /// second, which is run until it gives none. Its `SharedScan`s of `id` read the rows that were added last.
    Recursive {
        id: SharedId,
        columns: Vec<Column>,
        /// Whether a row that was given before is dropped.
        distinct: bool,
    },
    /// The rows kept by a `Share`. Each column comes with its position among the columns kept.
    SharedScan {
        id: SharedId,
        columns: Vec<(Column, usize)>,
    },
}

/// Repeats each row for the items of its lists, which are walked side by side. One that ends early gives NULLs.
#[derive(Clone, Debug, PartialEq)]
pub struct Unnest {
    /// Each list, with the column for its items.
    pub lists: Vec<(ColumnId, Expr)>,
    /// Counts each row's items from 1.
    pub position: ColumnId,
    /// Whether a row without items is given once, with NULLs.
    pub keeps_empty: bool,
}

impl Unnest {
    pub fn columns(&self) -> Vec<Column> {
        let items = |(id, list): &(_, Expr)| Column {
            id: *id,
            data_type: list.data_type.item().unwrap_or(&DataType::Null).clone(),
        };
        self.lists.iter().map(items).chain([Column { id: self.position, data_type: DataType::BigInt }]).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedId(pub u32);

/// Ties the keys of a join's right input to the scans that they filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JoinFilterId(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    pub table: TableId,
    /// Each column with its position in the table. Those that only filters read are listed too.
    pub columns: Vec<(Column, usize)>,
    /// All must be true. The scan reorders them by what it measures.
    pub filters: Vec<Expr>,
    /// The scan may, but need not, drop rows whose column is NULL or is not among that join's keys.
    pub join_filters: Vec<(JoinFilterId, ColumnId)>,
}

impl Scan {
    /// The positions in the table of all its columns.
    pub fn positions(&self) -> Vec<usize> {
        self.columns.iter().map(|(_, position)| *position).collect()
    }

    pub fn position_of(&self, id: ColumnId) -> usize {
        self.columns.iter().find(|(column, _)| column.id == id).expect("a scan lists every column read").1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// Like `Left`, but a second match for a left row is an error: a scalar subquery.
    Single,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// The left rows, with a BOOLEAN column, never NULL, that says whether each has a match.
    Mark(ColumnId),
    /// `Semi`, `Anti` and `Mark` with the sides swapped, for when the side that is kept is the smaller one.
    RightSemi,
    RightAnti,
    RightMark(ColumnId),
}

/// Two rows match if all keys are equal and all residual predicates are true. With neither, all rows match.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub keys: Vec<JoinKey>,
    pub residual: Vec<Expr>,
}

/// Two expressions, typed as for a comparison, that each read one side.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    /// `IS NOT DISTINCT FROM` instead of `=`.
    pub nulls_match: bool,
    /// Offers the values of `right` to scans anywhere in the left input.
    pub filter: Option<JoinFilterId>,
}

/// Evaluates its right input once for each left row, in meaning though not in execution.
#[derive(Clone, Debug, PartialEq)]
pub enum DependentJoin {
    /// Adds the columns of the one right row, or NULLs if there is none.
    Scalar,
    /// Adds whether there is a right row.
    Exists(ColumnId),
    /// Adds the three-valued OR of `test` over the right rows: `IN`, `ANY` and, negated, `ALL`.
    Any { column: ColumnId, test: Expr },
    /// `JOIN LATERAL … ON condition`; with `outer`, `LEFT JOIN LATERAL`.
    Lateral { outer: bool, condition: Vec<Expr> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// BIGINT expressions that read no column. NULL means the same as absent. A negative count takes the last rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub count: Option<Expr>,
    pub offset: Option<Expr>,
}

impl Plan {
    pub fn new(node: Node, inputs: Vec<Plan>) -> Self {
        Self { node, inputs, estimated_rows: None }
    }

    /// Puts an operator with one input on top of this plan.
    pub fn then(self, node: Node) -> Self {
        Self::new(node, vec![self])
    }

    /// The output columns, in order.
    pub fn columns(&self) -> Vec<Column> {
        let typed = |id: &ColumnId, data_type: &DataType| Column { id: *id, data_type: data_type.clone() };
        let computed = |(id, expr): &(ColumnId, Expr)| typed(id, &expr.data_type);
        let input = |index: usize| self.inputs[index].columns();
        let marked = |index, mark| [input(index), vec![typed(mark, &DataType::Boolean)]].concat();
        match &self.node {
            Node::Scan(Scan { columns, .. })
            | Node::FileScan(FileScan { columns, .. })
            | Node::RemoteScan(RemoteScan { columns, .. })
            | Node::SharedScan { columns, .. } => columns.iter().map(|(column, _)| column.clone()).collect(),
            Node::Range { column, .. } => vec![typed(column, &DataType::BigInt)],
            Node::Values { columns, .. }
            | Node::RemoteQuery(RemoteQuery { columns, .. })
            | Node::UnionAll(columns)
            | Node::Recursive { columns, .. } => columns.clone(),
            Node::Window(window) => {
                input(0).into_iter().chain(window.calls.iter().map(|(id, call)| typed(id, call.data_type()))).collect()
            }
            Node::Project(columns) => columns.iter().map(computed).collect(),
            Node::Aggregate { keys, aggregates } => keys
                .iter()
                .map(computed)
                .chain(aggregates.iter().map(|(id, call)| typed(id, &call.data_type)))
                .collect(),
            Node::Filter(_) | Node::Sort(_) | Node::Limit(_) | Node::GroupLimit { .. } => input(0),
            Node::Unnest(unnest) => [input(0), unnest.columns()].concat(),
            Node::Share(_) => input(1),
            Node::Join(join) => match &join.kind {
                JoinKind::Semi | JoinKind::Anti => input(0),
                JoinKind::RightSemi | JoinKind::RightAnti => input(1),
                JoinKind::Mark(mark) => marked(0, mark),
                JoinKind::RightMark(mark) => marked(1, mark),
                _ => [input(0), input(1)].concat(),
            },
            Node::DependentJoin(DependentJoin::Exists(mark) | DependentJoin::Any { column: mark, .. }) => {
                marked(0, mark)
            }
            Node::Fill(fill) => fill.outputs().map(computed).collect(),
            Node::DependentJoin(_) | Node::AsOfJoin(_) => [input(0), input(1)].concat(),
        }
    }

    /// This plan and all below it, parents first. A node's place in this order identifies it in a profile.
    pub fn walk(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.inputs.iter().rev());
            Some(next)
        })
    }
}

/// Hands out the ids of one plan, and remembers a name for each column for EXPLAIN.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    names: Vec<String>,
    shared: u32,
}

impl Ids {
    pub fn column(&mut self, name: impl Into<String>) -> ColumnId {
        self.names.push(name.into());
        ColumnId(self.names.len() as u32 - 1)
    }

    pub fn shared(&mut self) -> SharedId {
        self.shared += 1;
        SharedId(self.shared)
    }

    pub fn name(&self, column: ColumnId) -> &str {
        &self.names[column.0 as usize]
    }
}

/// What one operator did in one run, for EXPLAIN ANALYZE.
#[derive(Clone, Debug, Default)]
pub struct OperatorProfile {
    pub rows: u64,
    /// Summed over threads, without the time of its inputs.
    pub time: std::time::Duration,
    /// What the executor chose at run time, such as "array index".
    pub notes: Vec<String>,
}
