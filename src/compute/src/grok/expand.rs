//! Rewrites a grok pattern as a regular expression whose captures are named by their numbers.

use basalt_types::{DataType, Field, Result, bail, error};

use super::stock::{STOCK, WHOLE_LINES};
use crate::scalar::LONGEST_PATTERN;
use crate::text::excerpt;

const DEEPEST: usize = 32;

#[derive(Default)]
pub struct Expansion<'a> {
    pub definitions: &'a [(String, String)],
    pub regex: String,
    pub fields: Vec<Field>,
    /// The field of each capture. Capture 3 is the group named `_3`.
    pub captures: Vec<usize>,
}

impl Expansion<'_> {
    /// A pattern for a whole line starts where the text does and ends with a word, unless something is written before or
    /// after it. Or it would find wrong fields in the middle of a damaged line.
    pub fn add_anchored(&mut self, pattern: &str) -> Result<()> {
        let is_line = |name: &str| WHOLE_LINES.contains(&name) && self.definitions.iter().all(|(own, _)| own != name);
        let first = pattern.strip_prefix("%{").and_then(|rest| rest.split_once('}'));
        let last = pattern.strip_suffix('}').and_then(|rest| rest.rsplit_once("%{"));
        let start = if first.is_some_and(|(name, _)| is_line(name)) { r"^\s*" } else { "" };
        let end = if last.is_some_and(|(_, name)| is_line(name)) { r"(?:$|\s)" } else { "" };
        self.add(&[start, pattern, end].concat(), 0)
    }

    fn add(&mut self, mut pattern: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST || self.regex.len() > LONGEST_PATTERN {
            bail!(LimitExceeded, "the grok pattern is too large. Does a named pattern refer to itself?");
        }
        while let Some(first) = pattern.chars().next() {
            let group = pattern.strip_prefix("(?<").or(pattern.strip_prefix("(?P<"));
            pattern = if let Some(reference) = pattern.strip_prefix("%{") {
                let Some((reference, rest)) = reference.split_once('}') else {
                    bail!(InvalidArgument, "in the grok pattern, '{}' lacks its closing brace", excerpt(pattern));
                };
                self.add_reference(reference, depth)?;
                rest
            } else if let Some((name, rest)) =
                group.filter(|group| !group.starts_with(['=', '!'])).and_then(|group| group.split_once('>'))
            {
                self.open_capture(name)?;
                rest
            } else {
                let (written, rest) = pattern.split_at(pattern.ceil_char_boundary(1 + usize::from(first == '\\')));
                self.regex += written;
                rest
            };
        }
        Ok(())
    }

    /// `NAME`, `NAME:field` or `NAME:field:type`.
    fn add_reference(&mut self, reference: &str, depth: usize) -> Result<()> {
        let (name, field) = reference.split_once(':').map_or((reference, None), |(name, field)| (name, Some(field)));
        let definitions = self.definitions;
        let known = || definitions.iter().map(|(name, pattern)| (&**name, &**pattern)).chain(STOCK.iter().copied());
        let Some((_, pattern)) = known().find(|(known, _)| *known == name) else {
            let error = error!(InvalidArgument, "there is no grok pattern named {}", excerpt(name));
            return Err(error.suggest(name, known().map(|(name, _)| name)));
        };
        match field {
            Some(field) => self.open_capture(field)?,
            None => self.regex += "(?:",
        }
        self.add(pattern, depth + 1)?;
        self.regex.push(')');
        Ok(())
    }

    fn open_capture(&mut self, field: &str) -> Result<()> {
        let (name, data_type) = match field.split_once(':') {
            None => (field, DataType::Varchar),
            Some((name, "int" | "long")) => (name, DataType::BigInt),
            Some((name, "float" | "double")) => (name, DataType::Double),
            Some((_, other)) => bail!(InvalidArgument, "a grok field can be int or float, not '{}'", excerpt(other)),
        };
        if name.is_empty() {
            bail!(InvalidArgument, "a field of the grok pattern has no name");
        }
        let position = self.fields.iter().position(|known| known.name.eq_ignore_ascii_case(name));
        match position.map(|position| &self.fields[position].data_type) {
            None => self.fields.push(Field { name: name.into(), data_type }),
            Some(known) if *known == data_type => {}
            Some(known) => bail!(InvalidArgument, "the grok field \"{name}\" is both {known} and {data_type}"),
        }
        self.regex += &format!("(?P<_{}>", self.captures.len());
        self.captures.push(position.unwrap_or(self.fields.len() - 1));
        Ok(())
    }
}

/// The number of the capture that a group stands for.
pub fn capture_number(name: Option<&str>) -> Option<usize> {
    name?.strip_prefix('_')?.parse().ok()
}
