//! Writes pieces as standard SQL, each on the line that it came from, so that errors point into the dump.

use basalt_types::{Position, Result, error};

use super::scan::{Kind, Piece};

pub struct Writer {
    pub sql: String,
    at: Position,
    /// Where the last piece ended in the dump, if it is the last thing written.
    copied_to: Option<*const u8>,
}

/// Whether the literal that starts `pieces` is given in binary, and if so its bytes and its number of pieces.
fn binary(pieces: &[Piece]) -> Result<Option<(Vec<u8>, usize)>> {
    let digits = |piece: &Piece, text: &str, radix: u32| {
        let per_byte = if radix == 2 { 8 } else { 2 };
        let byte = |chunk| std::str::from_utf8(chunk).ok().and_then(|chunk| u8::from_str_radix(chunk, radix).ok());
        let bytes: Option<Vec<u8>> = text.as_bytes().rchunks(per_byte).rev().map(byte).collect();
        bytes.ok_or_else(|| piece.refused(error!(Syntax, "Syntax error: these are not digits of base {radix}")))
    };
    let next = pieces.get(1).filter(|_| pieces[0].kind == Kind::Word).map(|next| &next.kind);
    Ok(match (&pieces[0], next) {
        (first, Some(Kind::Text(text))) if first.is("_binary") => Some((bytes_of(first, text)?, 2)),
        (first, Some(Kind::Text(text))) if first.is("b") => Some((digits(first, text, 2)?, 2)),
        (first, Some(Kind::Text(text))) if first.is("x") => Some((digits(first, text, 16)?, 2)),
        (first, _) => {
            first.written.strip_prefix("0x").map(|hex| digits(first, hex, 16)).transpose()?.map(|bytes| (bytes, 1))
        }
    })
}

fn bytes_of(piece: &Piece, text: &str) -> Result<Vec<u8>> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        let error = error!(
            InvalidFile,
            "This binary value lost bytes when the dump was read as text. Run mysqldump with --hex-blob"
        );
        return Err(piece.refused(error));
    }
    Ok(text.as_bytes().to_vec())
}

/// What a column's values need beyond their translation.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Other,
    /// Bytes that stand for a number.
    Bits,
    /// Bytes, which older versions write as plain strings.
    Bytes,
}

impl Writer {
    pub fn new() -> Self {
        Self { sql: String::new(), at: Position { line: 1, column: 1 }, copied_to: None }
    }

    /// `text` has no line break.
    pub fn add(&mut self, text: &str) {
        self.sql.push_str(text);
        self.at.column += text.chars().count() as u32;
        self.copied_to = None;
    }

    /// Writes `text` in the place of `piece`.
    pub fn replace(&mut self, piece: &Piece, text: &str) {
        if self.at.line < piece.start.line {
            self.sql.extend(std::iter::repeat_n('\n', (piece.start.line - self.at.line) as usize));
            self.at = Position { line: piece.start.line, column: 1 };
        }
        // Pieces that touch may be one token, as in `1.5` and `<=`, and others must not become one.
        let is_apart = self.at.column > 1 && self.copied_to != Some(piece.written.as_ptr());
        let spaces = piece.start.column.saturating_sub(self.at.column).max(is_apart.into());
        self.add(&" ".repeat(if is_apart || self.at.column == 1 { spaces as usize } else { 0 }));
        self.add(text);
        self.copied_to = Some(piece.written.as_bytes().as_ptr_range().end);
    }

    pub fn copy(&mut self, pieces: &[Piece], holds: Holds) -> Result<()> {
        let mut rest = pieces;
        while let [first, after @ ..] = rest {
            let (bytes, taken) = match (binary(rest)?, &first.kind) {
                (Some((bytes, taken)), _) => (Some(bytes), taken),
                (None, Kind::Text(text)) if holds != Holds::Other => (Some(bytes_of(first, text)?), 1),
                _ => (None, 1),
            };
            let is_before_text =
                after.first().is_some_and(|next| matches!(next.kind, Kind::Text(_)) || next.written.starts_with("0x"));
            match (bytes, &first.kind) {
                (Some(bytes), _) if holds == Holds::Bits && bytes.len() <= 8 => {
                    self.replace(
                        first,
                        &bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)).to_string(),
                    );
                }
                (Some(bytes), _) => {
                    let digits = bytes
                        .iter()
                        .flat_map(|byte| [byte >> 4, byte & 15])
                        .filter_map(|digit| char::from_digit(digit.into(), 16));
                    self.replace(first, &format!("X'{}'", String::from_iter(digits)));
                }
                (None, Kind::Text(text)) if text.contains('\n') => {
                    self.replace(
                        first,
                        &format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\n', "\\n")),
                    );
                }
                (None, Kind::Text(text)) => self.replace(first, &format!("'{}'", text.replace('\'', "''"))),
                // The character set of a string, such as `_utf8mb4`.
                (None, Kind::Word) if first.written.starts_with('_') && is_before_text => {}
                (None, _) => self.replace(first, first.written),
            }
            rest = &rest[taken..];
        }
        Ok(())
    }
}
