//! Compiles a regular expression to steps for the [matcher](super::matcher).
//!
//! Each step knows the bytes with which a match can go on from it. That settles most choices by one look at the text:
//! in `\S+ \[`, a run of non-spaces need never be shortened, because no non-space could follow it.

use regex_syntax::hir::{self, Hir, HirKind, Look};
use wide::u8x16;

use super::expand::capture_number;

/// A step's position in its program.
pub type Place = u16;

pub const FAIL: Place = 0;
const MATCH: Place = 1;
const MOST_STEPS: usize = 4000;
/// Stands for the end of the text. UTF-8 has no such byte.
pub const END: u8 = 0xff;

/// A set of bytes that start characters.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Starts([u64; 4]);

impl Starts {
    fn of(has: &dyn Fn(u8) -> bool) -> Self {
        let mut words = [0; 4];
        for byte in (0..0x80).chain(0xc0..=END).filter(|&byte| has(byte)) {
            words[usize::from(byte >> 6)] |= 1 << (byte & 63);
        }
        Self(words)
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn meets(self, other: Self) -> bool {
        (0..4).any(|word| self.0[word] & other.0[word] != 0)
    }
}

/// Which characters beyond ASCII a class has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    None,
    All,
    /// The matcher gives up when it meets one.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Class {
    /// For each low half of a byte, a bit for each high half that makes it a member.
    pub halves: u8x16,
    pub beyond: Beyond,
}

impl Class {
    fn new(has: &dyn Fn(u8) -> bool, beyond: Beyond) -> Self {
        let mut halves = [0; 16];
        (0..0x80).filter(|&byte| has(byte)).for_each(|byte| halves[usize::from(byte & 15)] |= 1 << (byte >> 4));
        Self { halves: u8x16::from_array(halves), beyond }
    }

    /// The class of an expression that matches one character.
    fn of(hir: &Hir) -> Option<Self> {
        let ranges = match hir.kind() {
            HirKind::Literal(hir::Literal(bytes)) if bytes.len() == 1 => vec![(bytes[0].into(), bytes[0].into())],
            HirKind::Class(hir::Class::Bytes(class)) => {
                Vec::from_iter(class.iter().map(|range| (range.start().into(), range.end().into())))
            }
            HirKind::Class(hir::Class::Unicode(class)) => {
                Vec::from_iter(class.iter().map(|range| (range.start(), range.end())))
            }
            _ => return None,
        };
        let beyond = match ranges.last() {
            Some((..='\u{80}', char::MAX)) => Beyond::All,
            Some((_, '\u{80}'..)) => Beyond::Unknown,
            _ => Beyond::None,
        };
        Some(Self::new(&|byte| ranges.iter().any(|&(low, high)| (low..=high).contains(&byte.into())), beyond))
    }

    #[inline(always)]
    pub fn has_ascii(&self, byte: u8) -> bool {
        u32::from(self.halves.as_array()[usize::from(byte & 15)]) >> (byte >> 4) & 1 != 0
    }

    fn starts(&self) -> Starts {
        Starts::of(&|byte| self.has_ascii(byte) || ((0x80..END).contains(&byte) && self.beyond != Beyond::None))
    }
}

pub enum Action {
    Fail,
    Match,
    Byte(u8),
    /// Up to eight bytes, and the mask of their bits.
    Bytes(u64, u64),
    One(Class),
    /// As many members as there are, up to `most`.
    Run {
        class: Class,
        least: u32,
        most: u32,
        gives_back: bool,
    },
    /// Goes to the next step or else to `other`. For each byte, `ways` has the step to take and one to come back to.
    Choice {
        other: Place,
        ways: Box<[(Place, Place); 256]>,
    },
    /// Notes the position as the start (even) or end (odd) of a capture.
    Save(u32),
    Start,
    End,
    WordEdge,
}

pub struct Step {
    pub action: Action,
    pub next: Place,
}

pub struct Program {
    pub steps: Vec<Step>,
    /// For each step, all bytes with which a match may go on from it.
    pub starts: Vec<Starts>,
    pub entry: Place,
    /// The run that skips ahead in each lazy repetition, and the step after that repetition.
    skips: Vec<(Place, Place)>,
}

impl Program {
    /// `None` for an expression that is very large, or that has a rare construct.
    pub fn new(hir: &Hir) -> Option<Self> {
        let steps = [Action::Fail, Action::Match].map(|action| Step { action, next: FAIL }).into();
        let mut program = Self { steps, starts: Vec::new(), entry: FAIL, skips: Vec::new() };
        program.entry = program.add(hir, MATCH)?;
        program.find_starts();
        program.settle_choices();
        Some(program)
    }

    fn push(&mut self, action: Action, next: Place) -> Option<Place> {
        self.steps.push(Step { action, next });
        (self.steps.len() <= MOST_STEPS).then(|| self.steps.len() as Place - 1)
    }

    fn choice(&mut self, first: Place, other: Place) -> Option<Place> {
        self.push(Action::Choice { other, ways: Box::new([(FAIL, FAIL); 256]) }, first)
    }

    /// Adds steps that go on to `next`, and gives the first.
    fn add(&mut self, hir: &Hir, next: Place) -> Option<Place> {
        match hir.kind() {
            HirKind::Empty => Some(next),
            HirKind::Literal(hir::Literal(bytes)) => bytes.chunks(8).rev().try_fold(next, |next, bytes| {
                let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                let several = Action::Bytes(word, u64::MAX >> (64 - 8 * bytes.len()));
                self.push(if let [byte] = bytes { Action::Byte(*byte) } else { several }, next)
            }),
            HirKind::Class(_) => self.push(Action::One(Class::of(hir)?), next),
            HirKind::Look(Look::Start) => self.push(Action::Start, next),
            HirKind::Look(Look::End) => self.push(Action::End, next),
            HirKind::Look(Look::WordAscii) => self.push(Action::WordEdge, next),
            HirKind::Look(_) => None,
            HirKind::Capture(group) => {
                let Some(number) = capture_number(group.name.as_deref()) else { return self.add(&group.sub, next) };
                let end = self.push(Action::Save(2 * number as u32 + 1), next)?;
                let inside = self.add(&group.sub, end)?;
                self.push(Action::Save(2 * number as u32), inside)
            }
            HirKind::Concat(parts) => parts.iter().rev().try_fold(next, |next, part| self.add(part, next)),
            HirKind::Alternation(ways) => ways.iter().rev().try_fold(FAIL, |other, way| {
                let first = self.add(way, next)?;
                if other == FAIL { Some(first) } else { self.choice(first, other) }
            }),
            HirKind::Repetition(repetition) => self.add_repetition(repetition, next),
        }
    }

    fn add_repetition(
        &mut self,
        &hir::Repetition { min, max, greedy, ref sub }: &hir::Repetition,
        next: Place,
    ) -> Option<Place> {
        let class = Class::of(sub);
        if let Some(mut class) = class.filter(|_| greedy) {
            // A run counts bytes, not characters.
            if class.beyond == Beyond::All && (min > 1 || max.is_some()) {
                class.beyond = Beyond::Unknown;
            }
            return self.push(Action::Run { class, least: min, most: max.unwrap_or(u32::MAX), gives_back: true }, next);
        }
        let in_order = |more| if greedy { (more, next) } else { (next, more) };
        let optional = match max {
            Some(max) => (min..max).try_fold(next, |after, _| {
                let (first, other) = in_order(self.add(sub, after)?);
                self.choice(first, other)
            })?,
            None => {
                sub.properties().minimum_len().filter(|&len| len > 0)?;
                let choice = self.choice(FAIL, FAIL)?;
                let mut top = choice;
                if let Some(class) = class {
                    top = self.push(Action::Run { class, least: 0, most: u32::MAX, gives_back: false }, choice)?;
                    self.skips.push((top, next));
                }
                let (first, second) = in_order(self.add(sub, top)?);
                if let Step { action: Action::Choice { other, .. }, next } = &mut self.steps[usize::from(choice)] {
                    (*next, *other) = (first, second);
                }
                top
            }
        };
        (0..min).try_fold(optional, |next, _| self.add(sub, next))
    }

    fn find_starts(&mut self) {
        let only = |first: u8| Starts::of(&|byte| byte == first);
        let own = Vec::from_iter(self.steps.iter().map(|step| match &step.action {
            Action::Match => Starts::of(&|_| true),
            Action::Byte(byte) => only(*byte),
            Action::Bytes(word, _) => only(*word as u8),
            Action::One(class) | Action::Run { class, .. } => class.starts(),
            Action::End => only(END),
            _ => Starts::default(),
        }));
        // Steps come after those that they lead to, except in loops, so few rounds are needed.
        let (mut starts, mut before) = (own, Vec::new());
        while starts != before {
            before.clone_from(&starts);
            for (place, Step { action, next }) in self.steps.iter().enumerate() {
                let later = match *action {
                    Action::Choice { other, .. } => [*next, other],
                    Action::Run { least: 0, .. } | Action::Save(_) | Action::Start | Action::WordEdge => [*next, FAIL],
                    _ => continue,
                };
                starts[place] = later.iter().fold(starts[place], |all, &step| all.or(starts[usize::from(step)]));
            }
        }
        self.starts = starts;
    }

    fn settle_choices(&mut self) {
        for place in 0..self.steps.len() {
            let is_choice = matches!(self.steps[place].action, Action::Choice { .. });
            let found = is_choice.then(|| std::array::from_fn(|byte| self.way(place as Place, byte as u8)));
            let Step { action, next } = &mut self.steps[place];
            match (action, found) {
                (Action::Choice { ways, .. }, Some(found)) => **ways = found,
                (Action::Run { class, least, most, gives_back }, _) => {
                    *gives_back &= least != most && class.starts().meets(self.starts[usize::from(*next)]);
                }
                _ => {}
            }
        }
        for &(run, after) in &self.skips {
            if let Action::Run { class, .. } = &mut self.steps[usize::from(run)].action {
                let stops = self.starts[usize::from(after)];
                let takes_all = class.beyond == Beyond::All && !(0xc0..END).any(|byte| stops.has(byte));
                let beyond = if takes_all { Beyond::All } else { Beyond::None };
                *class = Class::new(&|byte| class.has_ascii(byte) && !stops.has(byte), beyond);
            }
        }
    }

    /// Passes through the choices that `byte` settles.
    fn way(&self, mut place: Place, byte: u8) -> (Place, Place) {
        while let Step { action: Action::Choice { other, .. }, next } = self.steps[usize::from(place)] {
            place = match [next, other].map(|way| self.starts[usize::from(way)].has(byte)) {
                [true, true] => return (next, other),
                [true, false] => next,
                [false, true] => other,
                [false, false] => FAIL,
            };
        }
        (place, FAIL)
    }
}
