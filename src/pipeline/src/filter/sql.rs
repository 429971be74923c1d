//! SQL expressions over the fields of a batch.
//!
//! They are bound as a query on a table that has the batch's fields. A JSON field is given the type of its values
//! first; where those are of several sorts, the rows are evaluated in groups.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use basalt_compute::expr::{ColumnId, Evaluator, Expr, Operator};
use basalt_compute::scalar::StatementContext;
use basalt_plan::logical::{Node, Plan};
use basalt_plan::{Action, ParsedStatement};
use basalt_storage::ColumnDefinition;
use basalt_types::task::lock;
use basalt_types::{Batch, DataType, Error, ErrorCode, Field, Result, Vector, bail, error};

use super::Environment;
use crate::convert::{Sort, convert_all, to_json};
use crate::rows::{Column, Failures, Rows, pick, salvage, scatter};

const TABLE: &str = "system.events";
const KEPT_BINDINGS: usize = 32;

struct Bound {
    /// Those of the batch, and after them those that it lacks.
    inputs: Vec<Field>,
    /// The ids by which the expressions read some of them.
    ids: Vec<(ColumnId, usize)>,
    outputs: Vec<(String, Expr)>,
}

type Binding = Result<Arc<Bound>>;

pub struct Sql {
    statement: ParsedStatement,
    is_condition: bool,
    /// In lower case.
    text: String,
    bindings: Mutex<Vec<(Vec<Field>, Binding)>>,
}

impl Sql {
    pub fn condition(text: &str) -> Result<Self> {
        Self::new(&format!("SELECT 1 FROM {TABLE} WHERE {text}"), text, true)
    }

    pub fn list(text: &str) -> Result<Self> {
        Self::new(&format!("SELECT {text}\nFROM {TABLE}"), text, false)
    }

    fn new(query: &str, text: &str, is_condition: bool) -> Result<Self> {
        let mut statements = basalt_plan::parse(query).map_err(|error| error.without_position())?;
        let statement = statements.pop().filter(|_| statements.is_empty()).ok_or_else(not_of_one_row)?;
        Ok(Self { statement, is_condition, text: text.to_lowercase(), bindings: Mutex::default() })
    }

    /// Whether it may pass on fields that it does not name.
    pub fn has_star(&self) -> bool {
        self.text.split(',').any(|item| item.trim_start().starts_with('*')) || self.text.contains("columns(")
    }

    /// A column for each expression, which is NULL in the rows that fail. There may be none if all do.
    pub fn evaluate(&self, rows: &Rows, failures: &mut Failures, environment: &Environment) -> Result<Vec<Column>> {
        let is_named = |name: &str| self.text.contains(&name.to_lowercase()) || self.text.contains("columns(");
        let is_loose = |column: &Column| column.is_loose() && is_named(&column.name);
        let loose = Vec::from_iter((0..rows.columns.len()).filter(|&at| is_loose(&rows.columns[at])));
        let sorts_of = |row: u32| loose.iter().map(move |&at| Sort::of(&rows.columns[at].values, row as usize));

        let (all, mut sorts) = (Vec::from_iter(0..rows.len as u32), vec![Sort::Null; loose.len()]);
        let mut is_uniform = true;
        for &row in all.iter().take(if loose.is_empty() { 0 } else { rows.len }) {
            for (known, sort) in sorts.iter_mut().zip(sorts_of(row)).filter(|(_, sort)| *sort != Sort::Null) {
                is_uniform &= [Sort::Null, sort].contains(&std::mem::replace(known, sort));
            }
        }
        let group = Group { sql: self, rows, loose: &loose, environment };
        let mut parts = Vec::new();
        match is_uniform.then(|| group.bind(&sorts, &all)) {
            Some(Ok(bound)) => parts.push(group.evaluate(&bound, all, failures)?),
            Some(Err(error)) if !depends_on_data(&error, rows) => return Err(error),
            _ => {
                let mut groups = BTreeMap::<Vec<Sort>, Vec<u32>>::new();
                all.into_iter().for_each(|row| groups.entry(sorts_of(row).collect()).or_default().push(row));
                for (sorts, members) in groups {
                    match group.bind(&sorts, &members) {
                        Ok(bound) => parts.push(group.evaluate(&bound, members, failures)?),
                        Err(error) if !depends_on_data(&error, rows) => return Err(error),
                        Err(error) => failures.extend(members.iter().map(|&row| (row as usize, error.clone()))),
                    }
                }
            }
        }
        let width = parts.iter().map(|(_, columns)| columns.len()).min().unwrap_or(0);
        (0..width).map(|index| merge(&parts, index, rows.len, environment)).collect()
    }

    fn bind(&self, mut inputs: Vec<Field>, has_open_names: bool, environment: &Environment) -> Binding {
        let Environment { catalog, settings, .. } = environment;
        loop {
            let (mut catalog, mut columns) = (catalog.clone(), Vec::from_iter(inputs.iter().map(definition)));
            // A table needs a column.
            columns.extend(columns.is_empty().then(|| ColumnDefinition::new("_", DataType::Null)));
            let table = catalog.create_table(TABLE, columns)?.id;
            let error = match basalt_plan::bind(&self.statement, &catalog, &[], settings).map(|bound| bound.action) {
                Ok(Action::Query(query)) => return self.take_apart(query.plan, &query.fields, inputs, table),
                Ok(_) => return Err(not_of_one_row()),
                Err(error) => error.without_position(),
            };
            let excludes_all = error.message.starts_with("EXCLUDE leaves no column");
            // A field that no row of this batch has is NULL. Before a dot, it stands for an object.
            let data_type = match error.code {
                _ if excludes_all => DataType::Null,
                ErrorCode::UnknownColumn if error.message.starts_with("Column") => DataType::Null,
                ErrorCode::UnknownTable if error.message.contains("FROM clause") => DataType::Json,
                _ => return Err(error),
            };
            let name = if excludes_all { "_" } else { error.message.split('"').nth(1).unwrap_or_default() };
            match inputs.iter_mut().find(|input| input.name.eq_ignore_ascii_case(name)) {
                None if has_open_names => inputs.push(Field { name: name.into(), data_type }),
                Some(input) if input.data_type == DataType::Null && data_type == DataType::Json => {
                    input.data_type = data_type
                }
                _ => return Err(error),
            }
        }
    }

    fn take_apart(&self, plan: Plan, fields: &[Field], inputs: Vec<Field>, table: basalt_storage::TableId) -> Binding {
        let (Node::Project(exprs), [input]) = (&plan.node, &plan.inputs[..]) else { return Err(not_of_one_row()) };
        let (outputs, source) = match (&input.node, self.is_condition) {
            (Node::Filter(terms), true) => {
                let all =
                    if let [only] = &terms[..] { only.clone() } else { Expr::predicate(Operator::And, terms.clone()) };
                (vec![(String::new(), all)], &input.inputs[0])
            }
            (_, false) => {
                (fields.iter().zip(exprs).map(|(field, (_, expr))| (field.name.clone(), expr.clone())).collect(), input)
            }
            _ => return Err(not_of_one_row()),
        };
        let Node::Scan(scan) = &source.node else { return Err(not_of_one_row()) };
        if scan.table != table {
            return Err(not_of_one_row());
        }
        for (index, (name, _)) in outputs.iter().enumerate() {
            if outputs[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                bail!(AmbiguousName, "two fields are named \"{name}\". Rename one with AS");
            }
        }
        let ids = scan.columns.iter().map(|(column, position)| (column.id, *position)).collect();
        Ok(Arc::new(Bound { inputs, ids, outputs }))
    }
}

fn definition(field: &Field) -> ColumnDefinition {
    ColumnDefinition::new(&field.name, field.data_type.clone())
}

fn not_of_one_row() -> Error {
    error!(
        InvalidQuery,
        "only expressions of one row are allowed here, without subqueries, aggregates, windows or other clauses"
    )
}

fn depends_on_data(error: &Error, rows: &Rows) -> bool {
    let is_about_types = matches!(error.code, ErrorCode::TypeMismatch | ErrorCode::Conversion | ErrorCode::Overflow);
    rows.has_open_types && (is_about_types || error.code == ErrorCode::UnknownTable)
}

/// Evaluates rows in which each of the `loose` columns has values of one sort.
struct Group<'a> {
    sql: &'a Sql,
    rows: &'a Rows,
    loose: &'a [usize],
    environment: &'a Environment,
}

/// Some rows, and columns with a value for each.
type Part = (Vec<u32>, Vec<Column>);

impl Group<'_> {
    fn bind(&self, sorts: &[Sort], members: &[u32]) -> Binding {
        let field = |column: &Column| Field { name: column.name.clone(), data_type: column.data_type.clone() };
        let mut fields = Vec::from_iter(self.rows.columns.iter().map(field));
        for (&at, sort) in self.loose.iter().zip(sorts) {
            fields[at].data_type = sort.data_type(&pick(&self.rows.columns[at].values, members));
        }
        if let Some((_, binding)) = lock(&self.sql.bindings).iter().find(|(known, _)| *known == fields) {
            return binding.clone();
        }
        let binding = self.sql.bind(fields.clone(), self.rows.has_open_names, self.environment);
        let mut bindings = lock(&self.sql.bindings);
        bindings.truncate(KEPT_BINDINGS - 1);
        bindings.insert(0, (fields, binding.clone()));
        binding
    }

    fn evaluate(
        &self,
        Bound { inputs, ids, outputs }: &Bound,
        members: Vec<u32>,
        failures: &mut Failures,
    ) -> Result<Part> {
        let Environment { context, settings, seed, .. } = self.environment;
        // A field that is only passed on stays as it is.
        let passed = |expr: &Expr| {
            let position = ids.iter().find(|(id, _)| Some(*id) == expr.as_column())?.1;
            self.rows.columns.get(position).filter(|_| !self.sql.is_condition)
        };
        let computed = Vec::from_iter(outputs.iter().map(|(_, expr)| expr).filter(|expr| passed(expr).is_none()));
        let read = Vec::from_iter(
            ids.iter().filter(|(id, _)| computed.iter().any(|expr| expr.columns().any(|read| read == *id))),
        );
        let statement = StatementContext {
            now: context.clock.unix_micros(),
            random: seed().into(),
            zone: settings.time_zone.clone(),
            ..StatementContext::for_constants(context.budget.clone())
        };
        let evaluator =
            Evaluator::new(computed.clone(), &Vec::from_iter(read.iter().map(|(id, _)| *id)), Arc::new(statement));
        let mut attempt = |members: &[u32]| {
            let typed = |&&(_, position): &&(ColumnId, usize)| match self.rows.columns.get(position) {
                Some(Column { values, data_type, .. }) => {
                    convert_all(&pick(values, members), data_type, &inputs[position].data_type, &context.budget)
                }
                None => Ok(Vector::nulls(
                    inputs.get(position).map_or(&DataType::Null, |input| &input.data_type),
                    members.len(),
                )),
            };
            evaluator.fork().vectors(&Batch::new(read.iter().map(typed).collect::<Result<Vec<_>>>()?, members.len()))
        };
        let (members, results) = salvage(members, failures, &mut attempt)?.unwrap_or_default();
        let mut results = results.into_iter();
        let is_fixed = |id| {
            let column = ids.iter().find(|(known, _)| *known == id).and_then(|(_, at)| self.rows.columns.get(*at));
            column.is_some_and(|column| !column.has_open_type)
        };
        let has_fixed_type = |expr: &Expr| {
            let is_cast = matches!(expr.operator, Operator::Cast { .. });
            expr.data_type != DataType::Null && (is_cast || expr.columns().all(is_fixed))
        };
        let column = |(name, expr): &(String, Expr)| match passed(expr) {
            Some(Column { data_type, values, has_open_type, .. }) => {
                Column { has_open_type: *has_open_type, ..Column::new(name, data_type.clone(), pick(values, &members)) }
            }
            None => {
                let values = results.next().unwrap_or_else(|| Vector::nulls(&expr.data_type, 0));
                Column { has_open_type: !has_fixed_type(expr), ..Column::new(name, expr.data_type.clone(), values) }
            }
        };
        let columns = outputs.iter().map(column).collect();
        Ok((members, columns))
    }
}

/// One column of all rows. If the parts differ in its type, it is JSON.
fn merge(parts: &[Part], index: usize, len: usize, environment: &Environment) -> Result<Column> {
    let first = &parts[0].1[index];
    let typed = || {
        parts
            .iter()
            .map(|(rows, columns)| (rows, &columns[index]))
            .filter(|(_, column)| column.data_type != DataType::Null)
    };
    let data_type = match typed().next() {
        Some((_, Column { data_type, .. })) if typed().all(|(_, other)| other.data_type == *data_type) => {
            data_type.clone()
        }
        _ => DataType::Json,
    };
    let mut pieces = Vec::new();
    for (rows, column) in typed() {
        let as_json = || to_json(&column.values, &column.data_type, &environment.context.budget);
        pieces.push((&rows[..], if column.data_type == data_type { column.values.clone() } else { as_json()? }));
    }
    let values = scatter(&pieces, len, &data_type);
    let has_open_type = first.has_open_type || first.data_type != data_type;
    Ok(Column { has_open_type, ..Column::new(&first.name, data_type, values) })
}
