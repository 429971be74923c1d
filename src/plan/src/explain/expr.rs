//! Expressions as SQL-like text.

use std::collections::HashMap;

use basalt_compute::expr::{ColumnId, Comparison, Expr, Operator};
use basalt_compute::text::display;
use basalt_types::{DataType, Value};

use crate::logical::{Ids, Node, Plan};

/// A longer IN list is cut short.
const MOST_ITEMS: usize = 10;

pub fn list(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// A name for each column. Different columns of one name are told apart by a number: `id`, `id#2`.
pub struct Names {
    names: HashMap<ColumnId, String>,
}

impl Names {
    pub fn new(plan: &Plan, ids: &Ids) -> Self {
        let mut names = Self { names: HashMap::new() };
        names.add(plan, ids, &mut HashMap::new());
        names
    }

    fn add<'a>(&mut self, plan: &Plan, ids: &'a Ids, uses: &mut HashMap<&'a str, usize>) {
        plan.inputs.iter().for_each(|input| self.add(input, ids, uses));
        let outputs = match &plan.node {
            Node::Project(outputs) | Node::Aggregate { keys: outputs, .. } => outputs.iter().collect(),
            Node::Fill(fill) => fill.outputs().collect(),
            _ => Vec::new(),
        };
        for (id, expr) in outputs {
            // A column that is passed on under its own name is still the same to the reader.
            if let Some(source) = expr.as_column().filter(|&source| ids.name(source) == ids.name(*id)) {
                self.names.insert(*id, self.column(source).to_owned());
            }
        }
        for column in plan.columns() {
            self.names.entry(column.id).or_insert_with(|| {
                let name = ids.name(column.id);
                let count = *uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
                if count == 1 { name.to_owned() } else { format!("{name}#{count}") }
            });
        }
    }

    pub fn column(&self, id: ColumnId) -> &str {
        self.names.get(&id).map_or("?", String::as_str)
    }

    pub fn defined(&self, id: ColumnId, definition: String) -> String {
        if self.column(id) == definition { definition } else { format!("{definition} AS {}", self.column(id)) }
    }

    pub fn exprs(&self, exprs: &[Expr]) -> String {
        list(exprs.iter().map(|expr| self.expr(expr)))
    }

    pub fn all_of(&self, predicates: &[Expr]) -> String {
        if let [only] = predicates { self.expr(only) } else { self.connected(predicates, " AND ") }
    }

    fn connected(&self, terms: &[Expr], word: &str) -> String {
        let term = |term: &Expr| {
            if matches!(term.operator, Operator::And | Operator::Or) { self.operand(term) } else { self.expr(term) }
        };
        Vec::from_iter(terms.iter().map(term)).join(word)
    }

    /// In brackets, unless it needs none anywhere.
    pub fn operand(&self, expr: &Expr) -> String {
        let is_open = infix(expr).is_some()
            || matches!(expr.operator, Operator::And | Operator::Or | Operator::Not | Operator::IsNull | Operator::In);
        if is_open { format!("({})", self.expr(expr)) } else { self.expr(expr) }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        let arguments = expr.arguments.as_slice();
        let between =
            |symbol: &str| format!("{} {symbol} {}", self.operand(&arguments[0]), self.operand(&arguments[1]));
        match &expr.operator {
            Operator::Column(id) => self.column(*id).to_owned(),
            Operator::Literal(value) => literal(value, &expr.data_type),
            Operator::Parameter(index) => format!("${}", index + 1),
            Operator::Compare(comparison) => between(symbol(*comparison)),
            Operator::And => self.connected(arguments, " AND "),
            Operator::Or => self.connected(arguments, " OR "),
            Operator::Not => format!("NOT {}", self.operand(&arguments[0])),
            Operator::IsNull => format!("{} IS NULL", self.operand(&arguments[0])),
            Operator::In => {
                let (shown, hidden) = arguments[1..].split_at((arguments.len() - 1).min(MOST_ITEMS));
                let more = if hidden.is_empty() { String::new() } else { format!(" and {} more", hidden.len()) };
                format!("{} IN ({}{more})", self.operand(&arguments[0]), self.exprs(shown))
            }
            Operator::Case => {
                let branches = arguments.chunks(2).map(|branch| match branch {
                    [when, then] => format!("WHEN {} THEN {} ", self.expr(when), self.expr(then)),
                    otherwise => format!("ELSE {} ", self.exprs(otherwise)),
                });
                format!("CASE {}END", String::from_iter(branches))
            }
            Operator::Transform(_) => format!("list_transform({}, lambda)", self.expr(&arguments[0])),
            Operator::Coalesce => format!("coalesce({})", self.exprs(arguments)),
            Operator::Cast { or_null } => {
                format!(
                    "{}({} AS {})",
                    if *or_null { "TRY_CAST" } else { "CAST" },
                    self.exprs(arguments),
                    expr.data_type
                )
            }
            Operator::Call(function) => {
                infix(expr).map_or_else(|| format!("{}({})", function.name, self.exprs(arguments)), between)
            }
        }
    }
}

fn infix(expr: &Expr) -> Option<&'static str> {
    match expr.operator {
        Operator::Compare(comparison) => Some(symbol(comparison)),
        Operator::Call(function) if expr.arguments.len() == 2 => match function.name {
            "like" => Some("LIKE"),
            "ilike" => Some("ILIKE"),
            name => (!name.starts_with(char::is_alphabetic)).then_some(name),
        },
        _ => None,
    }
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::Distinct => "IS DISTINCT FROM",
        Comparison::NotDistinct => "IS NOT DISTINCT FROM",
    }
}

fn literal(value: &Value, data_type: &DataType) -> String {
    match value {
        Value::Null => "NULL".into(),
        _ if data_type.is_numeric() || *data_type == DataType::Boolean => display(value, data_type),
        _ => format!("'{}'", display(value, data_type).replace('\'', "''").replace('\n', "\\n")),
    }
}
