//! Joins the lines of one event, such as a message and its stack trace.

use std::sync::Mutex;

use basalt_compute::grok::Grok;
use basalt_types::task::lock;
use basalt_types::{Budget, Result, StringsBuilder, Texts, bail};

use crate::parcel::{Parcel, Place};

/// An event is split here, and at its most lines.
const LONGEST_EVENT: usize = 10 << 20;

/// The lines of an event that may go on.
#[derive(Default)]
struct Held {
    text: Vec<u8>,
    lines: usize,
    place: Place,
}

pub struct Multiline {
    pattern: Grok,
    negate: bool,
    joins_next: bool,
    most_lines: usize,
    /// For each input.
    held: Vec<Mutex<Held>>,
}

impl Multiline {
    pub fn new(pattern: String, negate: bool, joins_next: bool, most_lines: usize, inputs: usize) -> Result<Self> {
        let held = (0..inputs).map(|_| Mutex::default()).collect();
        Ok(Self { pattern: Grok::new(&[pattern], &[])?, negate, joins_next, most_lines, held })
    }

    /// An input's parcels must come in order, one at a time.
    pub fn apply(&self, parcel: &mut Parcel, budget: &Budget) -> Result<()> {
        let held = &mut *lock(&self.held[parcel.input]);
        let lines = match &parcel.rows.columns[..] {
            _ if parcel.rows.len == 0 => parcel.texts.clone(),
            [only] if !parcel.rows.has_open_types => only.values.clone(),
            _ => bail!(InvalidArgument, "multiline joins lines, but its input gives objects or records"),
        };
        let mut unmatched = self.pattern.capture(&lines, budget)?.unmatched.into_iter().peekable();
        let (mut events, mut places) = (StringsBuilder::with_capacity(lines.len(), lines.bytes() as usize), Vec::new());
        let mut release = |held: &mut Held| {
            if std::mem::take(&mut held.lines) > 0 {
                events.push(&held.text);
                places.push(held.place);
                held.text.clear();
            }
        };
        for (row, (line, &place)) in lines.texts().iter().zip(&parcel.places).enumerate() {
            let joins = unmatched.next_if_eq(&row).is_some() == self.negate;
            if !(joins || self.joins_next)
                || held.lines == self.most_lines
                || held.text.len() + line.len() > LONGEST_EVENT
            {
                release(held);
            }
            match held.lines {
                0 => held.place = place,
                _ => held.text.push(b'\n'),
            }
            held.text.extend_from_slice(line);
            held.lines += 1;
            if self.joins_next && !joins {
                release(held);
            }
        }
        if parcel.flushes {
            release(held);
        } else if held.lines > 0 {
            (parcel.end.bytes, parcel.end.lines) = (held.place.byte, held.place.line - 1);
        }
        parcel.set_lines(Texts::plain(events.finish()).into(), places);
        Ok(())
    }
}
