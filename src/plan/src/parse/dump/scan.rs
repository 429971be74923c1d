//! Cuts a MySQL script into statements and those into pieces. A `/*!… */` comment is read as the SQL that it holds.

use basalt_types::{Error, Position, Result, error};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A keyword, a name or a number, without quotes.
    Word,
    QuotedName,
    /// With its escapes read.
    Text(String),
    Symbol,
}

#[derive(Clone)]
pub struct Piece<'a> {
    pub kind: Kind,
    pub written: &'a str,
    pub start: Position,
}

impl Piece<'_> {
    /// Whether it is this keyword or symbol, or one of several separated by `|`.
    pub fn is(&self, choices: &str) -> bool {
        choices.split('|').any(|choice| self.written.eq_ignore_ascii_case(choice))
    }

    pub fn refused(&self, error: Error) -> Error {
        error.at(Some(self.start))
    }
}

pub struct Scanner<'a> {
    rest: &'a str,
    at: Position,
    in_conditional: bool,
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

impl<'a> Scanner<'a> {
    pub fn new(script: &'a str) -> Self {
        Self { rest: script, at: Position { line: 1, column: 1 }, in_conditional: false }
    }

    /// `None` at the end of the script.
    pub fn statement(&mut self) -> Result<Option<Vec<Piece<'a>>>> {
        let mut pieces = Vec::new();
        while let Some(piece) = self.piece()? {
            match piece.is(";") {
                true if pieces.is_empty() => {}
                true => break,
                false => pieces.push(piece),
            }
        }
        Ok(Some(pieces).filter(|pieces| !pieces.is_empty()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for character in taken.chars() {
            let Position { line, column } = self.at;
            self.at = if character == '\n' {
                Position { line: line + 1, column: 1 }
            } else {
                Position { line, column: column + 1 }
            };
        }
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    fn unclosed(&self, what: &str) -> Error {
        error!(Syntax, "Syntax error: this {what} is never closed. Is the dump complete?").at(Some(self.at))
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take_while(char::is_whitespace);
            let rest = self.rest;
            if rest.starts_with('#')
                || rest.strip_prefix("--").is_some_and(|after| !after.starts_with(|next: char| !next.is_whitespace()))
            {
                self.take_while(|character| character != '\n');
            } else if rest.starts_with("/*!") && !rest.starts_with("/*!999999") {
                self.take(3);
                self.take_while(|character| character.is_ascii_digit());
                self.in_conditional = true;
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let length = comment.find("*/").ok_or_else(|| self.unclosed("comment"))?;
                self.take(length + 4);
            } else if self.in_conditional && rest.starts_with("*/") {
                self.take(2);
                self.in_conditional = false;
            } else {
                return Ok(());
            }
        }
    }

    fn piece(&mut self) -> Result<Option<Piece<'a>>> {
        self.skip_blanks()?;
        let start = self.at;
        let (kind, written) = match self.rest.chars().next() {
            None => return Ok(None),
            Some(quote @ ('\'' | '"' | '`')) => {
                let (text, length) = self.quoted(quote)?;
                (if quote == '`' { Kind::QuotedName } else { Kind::Text(text) }, self.take(length))
            }
            Some(first) if is_in_word(first) => (Kind::Word, self.take_while(is_in_word)),
            Some(_) => (Kind::Symbol, self.take(1)),
        };
        Ok(Some(Piece { kind, written, start }))
    }

    /// The contents, and the length with the quotes.
    fn quoted(&self, quote: char) -> Result<(String, usize)> {
        let (mut characters, mut text) = (self.rest[1..].chars(), String::new());
        while let Some(character) = characters.next() {
            if character == quote && !characters.as_str().starts_with(quote) {
                return Ok((text, self.rest.len() - characters.as_str().len()));
            } else if character == quote {
                text.extend(characters.next());
            } else if character == '\\' && quote != '`' {
                match characters.next() {
                    Some('0') => text.push('\0'),
                    Some('b') => text.push('\u{8}'),
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    Some('Z') => text.push('\u{1a}'),
                    Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                    other => text.extend(other),
                }
            } else {
                text.push(character);
            }
        }
        Err(self.unclosed("quote"))
    }
}
