//! LIKE and substring search.
//!
//! Rows that lie end to end are searched as one buffer for the pattern's longest literal, at the speed of SIMD. Only
//! the rows that hold it are matched against the whole pattern.

use basalt_types::{Result, Strings, Texts, bail, vector::Picks};
use memchr::memmem::Finder;

use super::bytes::bytes_equal;
use super::mask;

/// Bytes to match, and then a number of `_`.
#[derive(Default)]
struct Piece {
    literal: Vec<u8>,
    skipped: usize,
}

/// The pieces between two `%`. There is at least one.
type Segment = Vec<Piece>;

fn parse(pattern: &[u8], escape: Option<char>) -> Result<Vec<Segment>> {
    let mut segments = vec![vec![Piece::default()]];
    let pattern = String::from_utf8_lossy(pattern);
    let mut characters = pattern.chars();
    while let Some(mut character) = characters.next() {
        let segment = segments.last_mut().expect("there is a segment");
        let piece = segment.last_mut().expect("there is a piece");
        if Some(character) == escape {
            let Some(escaped) = characters.next() else {
                bail!(InvalidArgument, "a LIKE pattern must not end with its escape character");
            };
            character = escaped;
        } else if character == '%' {
            segments.push(vec![Piece::default()]);
            continue;
        } else if character == '_' {
            piece.skipped += 1;
            continue;
        }
        if piece.skipped > 0 {
            segment.push(Piece::default());
        }
        let piece = segment.last_mut().expect("there is a piece");
        piece.literal.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    Ok(segments)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// What is left of `text` after `segment` has matched at its start.
#[inline(always)]
fn strip_start<'a>(mut text: &'a [u8], segment: &[Piece]) -> Option<&'a [u8]> {
    for piece in segment {
        let (head, rest) = text.split_at_checked(piece.literal.len())?;
        text = bytes_equal(head, &piece.literal).then_some(rest)?;
        for _ in 0..piece.skipped {
            let rest = text.get(1..)?;
            text = &rest[rest.iter().take_while(|&&byte| is_continuation(byte)).count()..];
        }
    }
    Some(text)
}

/// What is left of `text` before `segment` has matched at its end.
#[inline(always)]
fn strip_end<'a>(mut text: &'a [u8], segment: &[Piece]) -> Option<&'a [u8]> {
    for piece in segment.iter().rev() {
        for _ in 0..piece.skipped {
            text = &text[..text.iter().rposition(|&byte| !is_continuation(byte))?];
        }
        let (rest, tail) = text.split_at(text.len().checked_sub(piece.literal.len())?);
        text = bytes_equal(tail, &piece.literal).then_some(rest)?;
    }
    Some(text)
}

struct Matcher<'a> {
    first: &'a Segment,
    /// Each with a search for its first literal.
    middle: Vec<(&'a Segment, Finder<'a>)>,
    /// `None` if the pattern has no `%`.
    last: Option<&'a Segment>,
}

impl<'a> Matcher<'a> {
    fn new(segments: &'a [Segment]) -> Self {
        let (last, middle) = segments[1..].split_last().map_or((None, &[][..]), |(last, middle)| (Some(last), middle));
        let middle = middle.iter().map(|segment| (segment, Finder::new(&segment[0].literal))).collect();
        Self { first: &segments[0], middle, last }
    }

    /// Segments have a fixed number of characters, so taking the earliest place for each is never wrong.
    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        let Some(rest) = strip_start(text, self.first) else { return false };
        let Some(last) = self.last else { return rest.is_empty() };
        let Some(mut rest) = strip_end(rest, last) else { return false };
        for (segment, finder) in &self.middle {
            rest = loop {
                let Some(start) = finder.find(rest) else { return false };
                match strip_start(&rest[start..], segment) {
                    Some(after) => break after,
                    None if start == rest.len() => return false,
                    None => rest = &rest[start + 1..],
                }
                rest = &rest[rest.iter().take_while(|&&byte| is_continuation(byte)).count()..];
            };
        }
        true
    }

    fn run(&self, texts: &Texts) -> Vec<u8> {
        /// Searching costs so much less per row that it pays even if only one in this many is wanted.
        const WORTHWHILE_SPREAD: u64 = 4;
        let longest = self.middle.iter().map(|(_, finder)| finder).rev().max_by_key(|finder| finder.needle().len());
        match (longest.filter(|finder| !finder.needle().is_empty()), texts.picks()) {
            (Some(finder), Picks::Run(run)) => self.search(texts.strings(), run.clone(), finder),
            (Some(finder), Picks::Codes(codes)) if codes.span() < WORTHWHILE_SPREAD * codes.len() as u64 => {
                let found = self.search(texts.strings(), codes.min() as usize..codes.max() as usize + 1, finder);
                mask::look_up(codes, &found, codes.min()).to_vec()
            }
            _ => texts.iter().map(|text| u8::from(self.matches(text))).collect(),
        }
    }

    #[inline(never)]
    fn search(&self, strings: &Strings, run: std::ops::Range<usize>, finder: &Finder) -> Vec<u8> {
        let offsets = &strings.offsets()[run.start..=run.end];
        let bytes = &strings.padded_bytes()[..offsets[run.len()] as usize];
        let mut found = vec![0; run.len()];
        let mut row = 0;
        let is_open = |segment: &Segment| segment[0].literal.is_empty() && segment[0].skipped == 0;
        let is_only_literal = matches!(&self.middle[..], [(segment, _)] if segment.len() == 1 && segment[0].skipped == 0)
            && is_open(self.first)
            && self.last.is_some_and(is_open);
        while let Some(distance) = finder.find(&bytes[offsets[row] as usize..]) {
            let hit = offsets[row] + distance as u32;
            while offsets.get(row + 8).is_some_and(|&start| start <= hit) {
                row += 8;
            }
            row += offsets[row + 1..].iter().take(7).filter(|&&start| start <= hit).count();
            found[row] = u8::from(match is_only_literal {
                true => hit as usize + finder.needle().len() <= offsets[row + 1] as usize,
                false => self.matches(strings.get(run.start + row)),
            });
            row += 1;
        }
        found
    }
}

/// The mask of the rows that match.
pub fn like(texts: &Texts, pattern: &[u8], escape: Option<char>) -> Result<Vec<u8>> {
    Ok(Matcher::new(&parse(pattern, escape)?).run(texts))
}

/// The mask of the rows that hold `needle`.
pub fn contains(texts: &Texts, needle: &[u8]) -> Vec<u8> {
    let segment = |literal: &[u8]| vec![Piece { literal: literal.to_vec(), skipped: 0 }];
    Matcher::new(&[segment(b""), segment(needle), segment(b"")]).run(texts)
}
