//! Runs expressions over batches.
//!
//! Expressions are compiled into one graph, so that what they share is computed once per batch. Work is first tried
//! on every slot, which is fastest; if that fails, it is repeated on just the rows that SQL says must be evaluated,
//! and only a failure there is an error.

use std::collections::HashMap;
use std::sync::Arc;

use basalt_types::{Batch, Data, DataType, Ints, Result, Selection, Value, Vector};

use super::grain::Grain;
use super::tabulate::Tabulation;
use super::transform::transform;
use super::value_set::ValueSet;
use super::{ColumnId, Expr, Operator};
use crate::cast::cast_value_in;
use crate::kernels::{compare::compare, mask};
use crate::scalar::{Call, ScalarFunction, Signature, StatementContext};

pub(super) type NodeId = usize;

/// Which of a batch's columns an expression depends on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Nothing,
    Column(usize),
    /// Several columns, or a source of randomness.
    More,
}

pub(super) struct Node {
    pub operator: Operator,
    pub arguments: Vec<NodeId>,
    pub signature: Signature,
    pub reads: Reads,
    /// Whether it does more than a few SIMD instructions per row, here or below.
    pub costly: bool,
    pub grain: Grain,
    /// The items of an IN that are the same for all rows.
    pub constant_items: Vec<NodeId>,
}

/// What a node remembers from batch to batch.
#[derive(Default)]
pub(super) struct Memory {
    constant: Option<Vector>,
    pub tabulation: Tabulation,
    /// The results of a CASE, if all are constant.
    pub choices: Option<Vector>,
    pub value_set: Option<Arc<ValueSet>>,
}

/// The rows being evaluated, and the nodes already computed for them.
pub(super) struct Scope<'a> {
    pub batch: &'a Batch,
    values: Vec<Option<Vector>>,
    /// False while the rows are themselves the entries of a table.
    pub tabulate: bool,
    /// Timestamp columns that have been divided by a grain, with their positions and those grains.
    pub periods: Vec<(usize, i64, Ints)>,
}

impl<'a> Scope<'a> {
    pub fn new(batch: &'a Batch, tabulate: bool) -> Self {
        Self { batch, values: Vec::new(), tabulate, periods: Vec::new() }
    }
}

/// Holds caches, so each thread has its own; [`Evaluator::fork`] makes one cheaply.
pub struct Evaluator {
    pub(super) nodes: Arc<[Node]>,
    pub(super) roots: Vec<NodeId>,
    pub(super) memory: Vec<Memory>,
    pub(super) statement: Arc<StatementContext>,
}

/// The value of an expression that reads no column.
pub fn evaluate_constant(expr: &Expr, statement: &Arc<StatementContext>) -> Result<Value> {
    match &expr.operator {
        Operator::Literal(value) => Ok(value.clone()),
        Operator::Parameter(index) => Ok(statement.parameters[*index].clone()),
        Operator::Cast { or_null: false } if !expr.arguments[0].data_type.is_nested() => {
            let argument = &expr.arguments[0];
            cast_value_in(
                &statement.zone,
                &evaluate_constant(argument, statement)?,
                &argument.data_type,
                &expr.data_type,
            )
        }
        _ => {
            let batch = Evaluator::new([expr], &[], statement.clone()).evaluate(&Batch::with_len(1))?;
            // A constant is copied into the plan, and from there into vectors.
            statement.budget.reserve_buffer("computing a constant", 4 * batch.bytes())?;
            Ok(batch.column(0).value(0, &expr.data_type))
        }
    }
}

impl Evaluator {
    /// `input` names the columns of the batches to come, and must include all that `exprs` read.
    pub fn new<'a>(
        exprs: impl IntoIterator<Item = &'a Expr>,
        input: &[ColumnId],
        statement: Arc<StatementContext>,
    ) -> Self {
        let mut compiler = Compiler { input, nodes: Vec::new(), known: HashMap::new() };
        let roots = exprs.into_iter().map(|expr| compiler.add(expr)).collect();
        Self::from_parts(compiler.nodes.into(), roots, statement)
    }

    pub fn fork(&self) -> Self {
        self.fork_for(self.statement.clone())
    }

    /// The same expressions, for another run of their statement.
    pub fn fork_for(&self, statement: Arc<StatementContext>) -> Self {
        Self::from_parts(self.nodes.clone(), self.roots.clone(), statement)
    }

    fn from_parts(nodes: Arc<[Node]>, roots: Vec<NodeId>, statement: Arc<StatementContext>) -> Self {
        Self { memory: nodes.iter().map(|_| Memory::default()).collect(), nodes, roots, statement }
    }

    /// A column for each expression. Those that only name a column stay ungathered.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Batch> {
        let mut scope = Scope::new(batch, true);
        let mut output = Batch::with_len(batch.len());
        for index in 0..self.roots.len() {
            match &self.nodes[self.roots[index]] {
                Node { operator: Operator::Column(_), reads: Reads::Column(column), .. } => {
                    output.push_from(batch, *column)
                }
                _ => output.push(self.value(self.roots[index], &mut scope)?),
            }
        }
        Ok(output)
    }

    /// A vector for each expression.
    pub fn vectors(&mut self, batch: &Batch) -> Result<Vec<Vector>> {
        let mut scope = Scope::new(batch, true);
        (0..self.roots.len()).map(|index| self.value(self.roots[index], &mut scope)).collect()
    }

    pub(super) fn value(&mut self, id: NodeId, scope: &mut Scope) -> Result<Vector> {
        if let Some(Some(known)) = scope.values.get(id) {
            return Ok(known.clone());
        }
        let node = &self.nodes[id];
        let vector = match node.reads {
            Reads::Column(column) if matches!(node.operator, Operator::Column(_)) => {
                return Ok(scope.batch.column(column).clone());
            }
            _ if scope.batch.is_empty() => Vector::nulls(&node.signature.result, 0),
            Reads::Nothing => return self.constant(id, scope.batch.len()),
            Reads::Column(column) if scope.tabulate => match self.tabulated(id, scope, column) {
                Some(vector) => vector,
                None => self.compute(id, scope)?,
            },
            _ => self.compute(id, scope)?,
        };
        if scope.values.len() <= id {
            scope.values.resize(id + 1, None);
        }
        scope.values[id] = Some(vector.clone());
        Ok(vector)
    }

    /// The node's value for some of the scope's rows.
    pub(super) fn value_for(&mut self, id: NodeId, scope: &mut Scope, rows: &Selection) -> Result<Vector> {
        if rows.len() == scope.batch.len() {
            return self.value(id, scope);
        }
        if self.nodes[id].reads == Reads::Nothing && !rows.is_empty() {
            return self.constant(id, rows.len());
        }
        self.value(id, &mut Scope::new(&scope.batch.select(rows), scope.tabulate))
    }

    pub(super) fn constant(&mut self, id: NodeId, len: usize) -> Result<Vector> {
        let known = match self.memory[id].constant.take() {
            Some(known) => known,
            None => self.compute(id, &mut Scope::new(&Batch::with_len(1), false))?,
        };
        let known = if known.len() < len { known.repeat_row(0, len) } else { known };
        Ok(self.memory[id].constant.insert(known).slice(0..len))
    }

    pub(super) fn compute(&mut self, id: NodeId, scope: &mut Scope) -> Result<Vector> {
        let nodes = self.nodes.clone();
        let node @ Node { arguments, signature, .. } = &nodes[id];
        let single = |value: &Value| Vector::from_values(std::slice::from_ref(value), &signature.result);
        Ok(match &node.operator {
            Operator::Column(_) => self.value(id, scope)?,
            Operator::Literal(value) => single(value),
            Operator::Parameter(index) => single(&self.statement.parameters[*index]),
            Operator::Compare(comparison) => {
                compare(&self.value(arguments[0], scope)?, *comparison, &self.value(arguments[1], scope)?)
            }
            Operator::And => self.connect(arguments, false, scope)?,
            Operator::Or => self.connect(arguments, true, scope)?,
            Operator::Not => {
                let input = self.value(arguments[0], scope)?;
                Vector::from_mask(mask::not(&input.mask())).with_validity(input.validity().cloned())
            }
            Operator::IsNull => match self.value(arguments[0], scope)?.validity() {
                Some(validity) => Vector::from_mask(mask::not(validity)),
                None => Vector::repeat(&Value::Boolean(false), &DataType::Boolean, scope.batch.len()),
            },
            Operator::In => self.contains(id, node, scope)?,
            Operator::Case => self.case(id, arguments, scope)?,
            Operator::Coalesce => self.coalesce(arguments, scope)?,
            Operator::Cast { or_null } => {
                let input = self.value(arguments[0], scope)?;
                self.statement.caster(*or_null).cast(&input, &signature.arguments[0], &signature.result)?
            }
            Operator::Call(function) => {
                let arguments = self.values(arguments, scope)?;
                self.call(function, signature, &arguments, scope.batch.len())?
            }
            Operator::Transform(body) => transform(body, &self.values(arguments, scope)?, signature, &self.statement)?,
        })
    }

    fn values(&mut self, ids: &[NodeId], scope: &mut Scope) -> Result<Vec<Vector>> {
        ids.iter().map(|&id| self.value(id, scope)).collect()
    }

    fn call(
        &self,
        function: &ScalarFunction,
        signature: &Signature,
        arguments: &[Vector],
        rows: usize,
    ) -> Result<Vector> {
        let run = |arguments: &[Vector], rows| {
            (function.kernel)(&Call { arguments, signature, rows, statement: &self.statement })
        };
        let Some(valid) = function.strict.then(|| mask::joint_validity(arguments)).flatten() else {
            return run(arguments, rows);
        };
        let filled = mask::count(&valid);
        if filled == 0 {
            return Ok(Vector::nulls(&signature.result, rows));
        }
        // Work on text is dear enough to be worth skipping many NULLs, and then their slots are empty in the result.
        let is_text = |argument: &Vector| matches!(argument.data(), Data::Texts(_)) && !argument.is_constant();
        let skips_nulls =
            4 * filled < 3 * rows && signature.result.is_stored_as_bytes() && arguments.iter().any(is_text);
        if !skips_nulls && let Ok(result) = run(arguments, rows) {
            let valid = result.validity().map_or_else(|| valid.clone(), |own| mask::and(own, &valid));
            return Ok(result.with_validity(Some(valid)));
        }
        let kept = mask::positions(&valid);
        let result = run(&Vec::from_iter(arguments.iter().map(|argument| argument.gather(&kept))), kept.len())?;
        Ok(super::branch::spread(&result, &kept, rows, &signature.result))
    }
}

struct Compiler<'a> {
    input: &'a [ColumnId],
    nodes: Vec<Node>,
    known: HashMap<(&'a Operator, Vec<NodeId>, &'a DataType), NodeId>,
}

impl<'a> Compiler<'a> {
    fn add(&mut self, expr: &'a Expr) -> NodeId {
        let mut arguments = Vec::from_iter(expr.arguments.iter().map(|argument| self.add(argument)));
        let random = expr.operator.is_volatile();
        let fresh = self.nodes.len();
        if !random {
            let id = *self.known.entry((&expr.operator, arguments.clone(), &expr.data_type)).or_insert(fresh);
            if id != fresh {
                return id;
            }
        }
        let own = match expr.operator {
            Operator::Column(id) => Reads::Column(
                self.input.iter().position(|&known| known == id).expect("the input has every column read"),
            ),
            _ if random => Reads::More,
            _ => Reads::Nothing,
        };
        let below = || arguments.iter().map(|&argument| &self.nodes[argument]);
        let reads = below().fold(own, |reads, node| match (reads, node.reads) {
            (reads, Reads::Nothing) | (Reads::Nothing, reads) => reads,
            (left, right) if left == right => left,
            _ => Reads::More,
        });
        let costly = reads != Reads::Nothing && (is_costly(expr) || below().any(|node| node.costly));
        let grain = Grain::of(expr, below().filter(|node| node.reads != Reads::Nothing).map(|node| node.grain));
        // A chain of `||` is one call, so that its start is not copied again for each link.
        if let [start, _] = arguments[..]
            && expr.data_type == DataType::Varchar
            && matches!(&expr.operator, Operator::Call(function) if function.name == "||")
            && let Node { operator, arguments: links, reads: Reads::More, .. } = &self.nodes[start]
            && *operator == expr.operator
            && !expr.arguments[0].is_volatile()
        {
            arguments.splice(..1, links.iter().copied());
        }
        let mut constant_items = Vec::new();
        if expr.operator == Operator::In {
            constant_items.extend(arguments.extract_if(1.., |item| self.nodes[*item].reads == Reads::Nothing));
        }
        let types = arguments.iter().map(|&argument| self.nodes[argument].signature.result.clone()).collect();
        let signature = Signature { arguments: types, result: expr.data_type.clone() };
        self.nodes.push(Node {
            operator: expr.operator.clone(),
            arguments,
            signature,
            reads,
            costly,
            grain,
            constant_items,
        });
        fresh
    }
}

fn is_costly(expr: &Expr) -> bool {
    match &expr.operator {
        Operator::In | Operator::Case | Operator::Transform(_) => true,
        Operator::Call(function) => !(matches!(function.name, "+" | "-" | "*") && expr.data_type.is_numeric()),
        Operator::Cast { .. } => !(expr.data_type.is_numeric() && expr.arguments[0].data_type.is_numeric()),
        _ => false,
    }
}
