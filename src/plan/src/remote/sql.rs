//! Trino's SQL as a tree. Its syntax comes only from this program's own strings, and names and values are leaves that
//! are quoted as they are written, so no name or value can become syntax.

use std::fmt::Write;
use std::sync::Arc;

use basalt_types::DataType;

use crate::logical::JoinFilterId;

/// Trino refuses a statement of more than a million characters, unless it is configured otherwise.
pub const LONGEST_STATEMENT: usize = 950_000;

#[derive(Clone)]
pub struct Sql {
    part: Arc<Part>,
    /// About the length of the text. Parts are shared, so this can be far more than the tree holds.
    pub size: usize,
}

enum Part {
    /// `$0` to `$9` stand for the arguments.
    Form(&'static str, Vec<Sql>),
    /// The items that write anything, after an opening and between separators.
    List(&'static str, &'static str, Vec<Sql>),
    Name(String),
    Text(String),
    Number(i128),
    Keys(KeyFilter),
}

/// A condition that is known only once a join here has read its other side. Until then it writes nothing.
pub struct KeyFilter {
    pub id: JoinFilterId,
    pub column: Sql,
    pub data_type: DataType,
    /// Whether the join lets NULL match NULL.
    pub keeps_nulls: bool,
}

pub type Keys<'a> = dyn FnMut(&KeyFilter) -> Option<Sql> + 'a;

macro_rules! sql {
    ($form:expr $(, $argument:expr)* $(,)?) => {
        $crate::remote::Sql::form($form, &[$(&$argument),*])
    };
}
pub(crate) use sql;

impl Sql {
    fn new(part: Part, size: usize) -> Self {
        Self { part: Arc::new(part), size }
    }

    #[inline(never)]
    pub fn form(form: &'static str, arguments: &[&Sql]) -> Self {
        let size =
            pieces(form).fold(form.len(), |size, (at, _)| size.saturating_add(at.map_or(0, |at| arguments[at].size)));
        Self::new(Part::Form(form, arguments.iter().map(|&argument| argument.clone()).collect()), size)
    }

    pub fn clause(opening: &'static str, separator: &'static str, items: Vec<Sql>) -> Self {
        let size =
            items.iter().fold(0_usize, |size, item| size.saturating_add(item.size).saturating_add(separator.len()));
        Self::new(Part::List(opening, separator, items), size)
    }

    pub fn list(items: Vec<Sql>) -> Self {
        Self::clause("", ", ", items)
    }

    pub fn name(name: &str) -> Self {
        Self::new(Part::Name(name.into()), name.len())
    }

    pub fn text(text: &str) -> Self {
        Self::new(Part::Text(text.into()), text.len())
    }

    pub fn number(number: i128) -> Self {
        Self::new(Part::Number(number), 8)
    }

    pub fn keys(filter: KeyFilter) -> Self {
        Self::new(Part::Keys(filter), 0)
    }

    pub fn render(&self) -> String {
        self.render_with(&mut |_| None)
    }

    pub fn render_with(&self, keys: &mut Keys) -> String {
        let mut out = String::new();
        self.write(&mut out, keys);
        out
    }

    fn write(&self, out: &mut String, keys: &mut Keys) {
        match &*self.part {
            Part::Form(form, arguments) => {
                for (at, text) in pieces(form) {
                    at.into_iter().for_each(|at| arguments[at].write(out, keys));
                    out.push_str(text);
                }
            }
            Part::List(opening, separator, items) => {
                let start = out.len();
                for item in items {
                    let before = out.len();
                    out.push_str(if before == start { opening } else { separator });
                    let after = out.len();
                    item.write(out, keys);
                    if out.len() == after {
                        out.truncate(before);
                    }
                }
            }
            Part::Name(name) => _ = write!(out, "\"{}\"", name.replace('"', "\"\"")),
            Part::Text(text) => write_text(out, text),
            Part::Number(number) => _ = write!(out, "{number}"),
            Part::Keys(filter) => keys(filter).into_iter().for_each(|condition| condition.write(out, keys)),
        }
    }
}

/// Each argument's number, with the text that follows it.
fn pieces(form: &str) -> impl Iterator<Item = (Option<usize>, &str)> {
    form.split('$').enumerate().map(|(index, piece)| match index {
        0 => (None, piece),
        _ => (Some(usize::from(piece.as_bytes()[0] - b'0')), &piece[1..]),
    })
}

/// Control characters are escaped, so that the statement stays on one line.
fn write_text(out: &mut String, text: &str) {
    let escapes = text.bytes().any(|byte| byte < b' ');
    out.push_str(if escapes { "U&'" } else { "'" });
    for character in text.chars() {
        match character {
            '\'' => out.push_str("''"),
            '\\' | ..' ' if escapes => _ = write!(out, "\\{:04X}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('\'');
}
