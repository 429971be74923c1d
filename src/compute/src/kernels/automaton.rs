//! Tests many short texts against one regular expression.
//!
//! A step of an automaton waits for the step before it, and the end of each text costs a mispredicted branch. So texts
//! take turns, a block of bytes each and without branches, which lets the processor overlap their steps. The steps come
//! from the `regex` crate's lazy automaton, and are copied into a table as texts need them.

use basalt_types::{Buffer, Selection, Texts};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::start;
use regex_syntax::hir::{Hir, HirKind, Look};
use wide::u8x16;

use super::{like, mask};

/// The three states that are never left. A step that has not been copied yet leads to the first.
const UNKNOWN: u8 = 0;
const FAILED: u8 = 1;
const MATCHED: u8 = 2;
const START: u8 = 3;
/// Stands for the end of a text, since UTF-8 never has it.
const END: u8 = 0xff;
const BLOCK: usize = 16;

type Steps = [[u8; 256]; 256];

pub struct Automaton {
    lazy: DFA,
    cache: Cache,
    /// The lazy automaton's name for each state from [`START`] on.
    states: Vec<LazyStateID>,
    steps: Box<Steps>,
    /// Bytes that every match holds. The first is searched for, and goes to the back if it rules out too few rows.
    literals: Vec<Vec<u8>>,
    /// How many more batches go without that search.
    unsearched: u32,
    /// Beyond this mean length, a search that skips or starts from the end does better.
    longest_mean: u64,
}

/// A text that is not decided yet.
#[derive(Clone, Copy, Default)]
struct Walk {
    at: u32,
    end: u32,
    row: u32,
}

impl Automaton {
    /// `None` for a pattern that is too large, or that could match inside a character.
    pub fn new(pattern: &Hir) -> Option<Self> {
        const MOST_BYTES: usize = 1 << 19;
        let config = thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(Some(MOST_BYTES));
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(pattern).ok()?;
        if nfa.has_empty() && nfa.look_set_any().contains_word() {
            return None;
        }
        // A full cache fails and is never cleared, which would rename the states.
        let config = DFA::config().cache_capacity(MOST_BYTES).minimum_cache_clear_count(Some(0));
        let is_from_end = pattern.properties().look_set_suffix().contains(Look::End);
        let (is_from_start, mut anchoring) = (nfa.is_always_start_anchored(), start::Config::new());
        if is_from_start {
            anchoring = anchoring.anchored(regex_automata::Anchored::Yes);
        }
        let lazy = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        let mut cache = lazy.create_cache();
        let states = vec![lazy.start_state(&mut cache, &anchoring).ok()?];
        let mut steps: Box<Steps> = vec![[UNKNOWN; 256]; 256].try_into().ok()?;
        (steps[usize::from(FAILED)], steps[usize::from(MATCHED)]) = ([FAILED; 256], [MATCHED; 256]);
        let mut literals = Vec::new();
        add_literals(pattern, &mut literals);
        let longest_mean = if is_from_end && !is_from_start { 80 } else { 1024 };
        Some(Self { lazy, cache, states, steps, literals, unsearched: 0, longest_mean })
    }

    pub fn suits(&self, texts: &Texts) -> bool {
        texts.text_bytes() <= self.longest_mean * texts.len() as u64
    }

    /// The mask of the rows that match. `None` if the pattern turns out to have too many states.
    pub fn test(&mut self, texts: &Texts) -> Option<Buffer<u8>> {
        const BATCHES_BETWEEN_TRIES: u32 = 8;
        let mut rows = Selection::range(0..texts.len());
        self.unsearched = self.unsearched.saturating_sub(1);
        if let (Some(literal), 0) = (self.literals.first(), self.unsearched) {
            rows = mask::positions(&like::contains(texts, literal));
            if 4 * rows.len() > texts.len() {
                self.unsearched = BATCHES_BETWEEN_TRIES;
                let common = self.literals.remove(0);
                self.literals.push(common);
            }
        }
        let (strings, codes) = (texts.strings(), texts.codes().offsets_from(0));
        let (mut walks, mut states) = (vec![Walk::default(); rows.len()], vec![FAILED; texts.len()]);
        let (mut undecided, if_empty) = (0, self.learn(b"")?);
        for &row in rows.iter() {
            let span = strings.span(codes[row as usize] as usize);
            walks[undecided] = Walk { at: span.start as u32, end: span.end as u32, row };
            states[row as usize] = std::hint::select_unpredictable(span.is_empty(), if_empty, START);
            undecided += usize::from(!span.is_empty());
        }
        while undecided > 0 {
            undecided = advance(&self.steps, strings.padded_bytes(), &mut walks[..undecided], &mut states);
        }
        for row in memchr::memchr_iter(UNKNOWN, &states.clone()) {
            states[row] = self.learn(texts.get(row))?;
        }
        states.iter_mut().for_each(|state| *state = u8::from(*state == MATCHED));
        Some(states.into())
    }

    /// Walks one text, and copies the steps that the table lacks.
    fn learn(&mut self, text: &[u8]) -> Option<u8> {
        let (mut state, mut bytes) = (START, text.iter());
        while state >= START {
            let (from, byte) = (usize::from(state), bytes.next().map_or(END, |&byte| byte));
            if self.steps[from][usize::from(byte)] == UNKNOWN {
                self.steps[from][usize::from(byte)] = self.step(state, byte)?;
            }
            state = self.steps[from][usize::from(byte)];
        }
        Some(state)
    }

    #[cold]
    fn step(&mut self, state: u8, byte: u8) -> Option<u8> {
        let from = self.states[usize::from(state - START)];
        let next = match byte {
            END => self.lazy.next_eoi_state(&mut self.cache, from).ok()?,
            _ => self.lazy.next_state(&mut self.cache, from, byte).ok()?,
        };
        if next.is_match() || next.is_dead() || byte == END {
            return Some(if next.is_match() { MATCHED } else { FAILED });
        }
        let place = self.states.iter().position(|&known| known == next).unwrap_or_else(|| {
            self.states.push(next);
            self.states.len() - 1
        });
        u8::try_from(place + usize::from(START)).ok()
    }
}

/// Takes each walk one block further. Moves those that are still undecided to the front, and gives their number.
#[inline(never)]
fn advance(steps: &Steps, padded: &[u8], walks: &mut [Walk], states: &mut [u8]) -> usize {
    const ENDINGS: [[u8; BLOCK]; 2] = [[0; BLOCK], [END; BLOCK]];
    let load = |bytes: &[u8]| u8x16::from_array(*bytes.first_chunk().expect("strings are padded"));
    let block = |Walk { at, end, .. }: Walk| {
        let ending = &ENDINGS.as_flattened()[BLOCK - BLOCK.min((end - at) as usize)..];
        (load(&padded[at as usize..]) | load(ending)).to_array()
    };
    const TOGETHER: usize = 4;
    let mut undecided = 0;
    for first in (0..walks.len()).step_by(TOGETHER) {
        // The last walk stands in for those that are missing.
        let group: [Walk; TOGETHER] = std::array::from_fn(|turn| walks[(first + turn).min(walks.len() - 1)]);
        let (mut blocks, mut reached) = ([[0; BLOCK]; TOGETHER], [0; TOGETHER]);
        for turn in 0..TOGETHER {
            (blocks[turn], reached[turn]) = (block(group[turn]), states[group[turn].row as usize]);
        }
        // Bytes are loaded from memory faster than they are taken out of a vector.
        let blocks = std::hint::black_box(&blocks);
        for place in 0..BLOCK {
            for (state, block) in reached.iter_mut().zip(blocks) {
                *state = steps[usize::from(*state)][usize::from(block[place])];
            }
        }
        for (walk, state) in group.into_iter().zip(reached).take(walks.len() - first) {
            states[walk.row as usize] = state;
            walks[undecided] = Walk { at: walk.at + BLOCK as u32, ..walk };
            undecided += usize::from(state >= START);
        }
    }
    undecided
}

fn add_literals(pattern: &Hir, literals: &mut Vec<Vec<u8>>) {
    match pattern.kind() {
        HirKind::Literal(literal) => literals.push(literal.0.to_vec()),
        HirKind::Capture(group) => add_literals(&group.sub, literals),
        HirKind::Repetition(repeated) if repeated.min > 0 => add_literals(&repeated.sub, literals),
        HirKind::Concat(parts) => parts.iter().for_each(|part| add_literals(part, literals)),
        _ => {}
    }
}
