//! Runs a [`Program`] by backtracking, with runs of a class taken 16 bytes at a time.
//!
//! It finds the match that the `regex` crate would, about ten times as fast on log lines. Backtracking can take
//! exponential time, so it has fuel in proportion to the text, and leaves a text on which that runs out to the crate.

use std::ops::Range;

use wide::u8x16;

use super::program::{Action, Beyond, Class, END, FAIL, Place, Program, Step};
use crate::kernels::bytes::word_at;

/// Bounds the ways that are remembered.
const LONGEST_TEXT: usize = 1 << 16;

/// A way that is still to be tried, from each position from `at` back to `floor`.
#[derive(Clone, Copy)]
struct Retreat {
    place: Place,
    at: u32,
    floor: u32,
    saved: u32,
}

#[derive(Default)]
pub struct Matcher {
    retreats: Vec<Retreat>,
    /// After a match: the slots that were saved, with their positions, in order.
    pub saves: Vec<(u32, u32)>,
}

impl Matcher {
    /// Whether some part of `text[line]` matches, if it can tell. `text` is UTF-8 and goes on for 16 more bytes.
    pub fn find(&mut self, program: &Program, text: &[u8], line: Range<usize>) -> Option<bool> {
        let mut fuel = (line.len() <= LONGEST_TEXT).then_some(256 + 4 * line.len())?;
        let entry = &program.starts[usize::from(program.entry)];
        for at in line.start..=line.end {
            if entry.has(peek(text, at, line.end)) && self.run(program, text, line.clone(), at, &mut fuel)? {
                return Some(true);
            }
        }
        Some(false)
    }

    #[inline(always)]
    fn run(
        &mut self,
        program: &Program,
        text: &[u8],
        line: Range<usize>,
        mut at: usize,
        fuel: &mut usize,
    ) -> Option<bool> {
        let (Self { retreats, saves }, end) = (self, line.end);
        let (steps, mut place) = (&program.steps[..], program.entry);
        retreats.clear();
        saves.clear();
        loop {
            let Step { action, next } = &steps[usize::from(place)];
            place = *next;
            let goes_on = match action {
                Action::Fail => false,
                Action::Match => return Some(true),
                Action::Byte(byte) => {
                    at += 1;
                    at <= end && text[at - 1] == *byte
                }
                Action::Bytes(word, mask) => {
                    let found = word_at(text, at) & mask;
                    at += mask.count_ones() as usize / 8;
                    at <= end && found == *word
                }
                Action::One(class) => {
                    let byte = peek(text, at, end);
                    let is_member = class.has_ascii(byte) || has_beyond(class, byte)?;
                    at += byte.leading_ones().max(1) as usize;
                    is_member
                }
                &Action::Run { ref class, least, most, gives_back } => {
                    let (floor, limit) = (at + least as usize, at + (end - at).min(most as usize));
                    let stop = run_end(class, text, at, limit);
                    if class.beyond == Beyond::Unknown && stop < limit {
                        has_beyond(class, text[stop])?;
                    }
                    if gives_back && stop > floor {
                        retreats.push(Retreat {
                            place,
                            at: stop as u32 - 1,
                            floor: floor as u32,
                            saved: saves.len() as u32,
                        });
                    }
                    (*fuel, at) = (fuel.saturating_sub((stop - at) / 8), stop);
                    stop >= floor
                }
                Action::Choice { ways, .. } => {
                    let other;
                    (place, other) = ways[usize::from(peek(text, at, end))];
                    if other != FAIL {
                        retreats.push(Retreat {
                            place: other,
                            at: at as u32,
                            floor: at as u32,
                            saved: saves.len() as u32,
                        });
                    }
                    *fuel = fuel.saturating_sub(1);
                    true
                }
                Action::Save(slot) => {
                    saves.push((*slot, at as u32));
                    true
                }
                Action::Start => at == line.start,
                Action::End => at == end,
                Action::WordEdge => (at > line.start && is_word(text[at - 1])) != is_word(peek(text, at, end)),
            };
            if goes_on {
                continue;
            }
            loop {
                *fuel = fuel.checked_sub(1)?;
                let Some(retreat) = retreats.last_mut() else { return Some(false) };
                (place, at) = (retreat.place, retreat.at as usize);
                saves.truncate(retreat.saved as usize);
                if retreat.at == retreat.floor {
                    retreats.pop();
                } else {
                    retreat.at -= 1;
                }
                if program.starts[usize::from(place)].has(peek(text, at, end)) {
                    break;
                }
            }
        }
    }
}

#[inline(always)]
fn peek(text: &[u8], at: usize, end: usize) -> u8 {
    text[at] | if at < end { 0 } else { END }
}

#[inline(always)]
fn is_word(byte: u8) -> bool {
    static WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    WORD[usize::from(byte)]
}

/// Whether the byte starts a member that is not ASCII, if that is known.
#[inline(always)]
fn has_beyond(class: &Class, byte: u8) -> Option<bool> {
    match class.beyond {
        _ if !(0x80..END).contains(&byte) => Some(false),
        Beyond::Unknown => None,
        beyond => Some(beyond == Beyond::All),
    }
}

#[inline(always)]
fn run_end(class: &Class, text: &[u8], mut at: usize, limit: usize) -> usize {
    const HIGH_BITS: u8x16 = u8x16::from_array([1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0]);
    let beyond = u8x16::splat(if class.beyond == Beyond::All { 0x80 } else { 0 });
    loop {
        let block = u8x16::from_array(*text[at..].first_chunk().expect("the text is padded"));
        let members = class.halves.shuffle(block & u8x16::splat(15)) & HIGH_BITS.shuffle(block >> 4);
        let stops = (members | (block & beyond)).simd_eq(u8x16::splat(0)).to_bitmask();
        at += (stops | 1 << 16).trailing_zeros() as usize;
        if stops != 0 || at >= limit {
            return at.min(limit);
        }
    }
}
