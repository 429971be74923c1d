//! What all the values under one key have in common, and the type that holds them without loss.

use std::collections::BTreeSet;

use basalt_storage::fold_name;
use basalt_types::{Budget, DataType, Field, MAX_NESTING, Result};

use super::cells::{ARRAY, BOOLEAN, Kinds, NUMBER, OBJECT, STRING};
use super::tape::Tape;
use super::values::STYLE;
use crate::infer::{Evidence, Part};

/// Objects with more keys than this between them are maps, such as from ids to values, and stay JSON.
const MOST_FIELDS: usize = 200;

#[derive(Default)]
pub struct Shape {
    pub kinds: Kinds,
    numbers: Evidence,
    times: Evidence,
    /// Whether some string does not start like an ISO date.
    has_text: bool,
    /// Whether some string is other than NaN or an infinity, which JSON has no number for.
    has_real_string: bool,
    /// Whether some array or object is too deep, or has keys that no struct can.
    is_irregular: bool,
    item: Option<Box<Shape>>,
    fields: Vec<(String, Shape)>,
}

impl Shape {
    /// Also gives the values, if all are numbers or all are strings. `depth` counts the arrays and objects around them.
    pub fn of(tape: &Tape, cells: &[u32], depth: usize, budget: &Budget) -> Result<(Self, Option<Part>)> {
        let mut shape = Self { kinds: tape.kinds(cells), ..Self::default() };
        let only = |kind: Kinds| Vec::from_iter(cells.iter().copied().filter(|&cell| tape.kind_of(cell) == kind));
        let mut part = None;
        match shape.kinds {
            NUMBER => part = Some(shape.read_numbers(tape, cells)),
            STRING => part = shape.read_strings(tape, cells, depth == 0),
            kinds if kinds == NUMBER | STRING => {
                shape.read_numbers(tape, &only(NUMBER));
                shape.read_strings(tape, &only(STRING), false);
            }
            ARRAY | OBJECT if depth + 1 == MAX_NESTING => shape.is_irregular = true,
            ARRAY => shape.item = Some(Box::new(Self::of(tape, &tape.items(cells).1, depth + 1, budget)?.0)),
            OBJECT => match tape.members(cells, MOST_FIELDS, budget)? {
                Some(members) if members.repeats.is_empty() => {
                    for (index, cells) in members.columns.iter().enumerate() {
                        shape.fields.push((members.key(index).into(), Self::of(tape, cells, depth + 1, budget)?.0));
                    }
                }
                _ => shape.is_irregular = true,
            },
            _ => {}
        }
        Ok((shape, part))
    }

    fn read_numbers(&mut self, tape: &Tape, cells: &[u32]) -> Part {
        let part = Part::read(&tape.fields(cells, &mut Vec::new()), false);
        part.testify(&mut self.numbers);
        part
    }

    fn read_strings(&mut self, tape: &Tape, cells: &[u32], are_wanted: bool) -> Option<Part> {
        let strings = || cells.iter().filter(|&&cell| tape.kind_of(cell) == STRING).map(|&cell| tape.contents(cell));
        self.has_real_string = strings().any(|text| !matches!(&*text, b"NaN" | b"Infinity" | b"-Infinity"));
        self.has_text = strings().any(|text| !matches!(*text, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..]));
        let part =
            (are_wanted || !self.has_text).then(|| Part::read(&tape.fields(cells, &mut Vec::new()), self.has_text))?;
        if !self.has_text {
            part.testify(&mut self.times);
        }
        Some(part)
    }

    /// Takes in the shape of later values.
    pub fn join(&mut self, later: Self) {
        self.kinds |= later.kinds;
        self.numbers.join(&later.numbers);
        self.times.join(&later.times);
        self.has_text |= later.has_text;
        self.has_real_string |= later.has_real_string;
        later.item.into_iter().for_each(|item| self.item.get_or_insert_default().join(*item));
        for (key, shape) in later.fields {
            match self.fields.iter_mut().find(|(known, _)| *known == key) {
                Some((_, known)) => known.join(shape),
                None => self.fields.push((key, shape)),
            }
        }
        self.is_irregular |= later.is_irregular || self.fields.len() > MOST_FIELDS;
        if self.is_irregular {
            self.fields.clear();
        }
    }

    pub fn data_type(&self) -> DataType {
        let verdict =
            |evidence: &Evidence| evidence.verdict(STYLE, None, b',').map_or(DataType::Varchar, |found| found.0);
        let data_type = match self.kinds {
            0 => DataType::Varchar,
            BOOLEAN => DataType::Boolean,
            NUMBER => verdict(&self.numbers),
            STRING if self.has_text => DataType::Varchar,
            STRING => verdict(&self.times),
            kinds if kinds == NUMBER | STRING && !self.has_real_string => {
                let mut numbers = self.numbers.clone();
                numbers.observe(b"NaN");
                Some(verdict(&numbers)).filter(DataType::is_float).unwrap_or(DataType::Varchar)
            }
            kinds if kinds & (STRING | ARRAY | OBJECT) == STRING => DataType::Varchar,
            ARRAY if !self.is_irregular => {
                DataType::list_of(self.item.as_ref().map_or(DataType::Json, |item| item.data_type()))
            }
            OBJECT if self.has_field_names() => {
                let field = |(name, shape): &(String, Self)| Field { name: name.clone(), data_type: shape.data_type() };
                DataType::Struct(self.fields.iter().map(field).collect())
            }
            _ => DataType::Json,
        };
        if data_type.check_limits().is_ok() { data_type } else { DataType::Json }
    }

    fn has_field_names(&self) -> bool {
        let mut names = BTreeSet::new();
        !self.fields.is_empty() && self.fields.iter().all(|(key, _)| !key.is_empty() && names.insert(fold_name(key)))
    }

    /// Why the type is less exact than the values suggest.
    pub fn note(&self) -> Option<&'static str> {
        match self.data_type() {
            DataType::Json if self.kinds.count_ones() > 1 => {
                Some("has values of several kinds, so its type is JSON. Set its type to convert them")
            }
            DataType::Varchar if self.kinds.count_ones() > 1 => {
                Some("has strings among its values, so all are text. Set its type to JSON to tell them apart")
            }
            DataType::Varchar if self.kinds == NUMBER => {
                Some("stays text: no numeric type holds all of its digits. Set its type to DOUBLE to round them")
            }
            _ => None,
        }
    }
}
