//! CREATE TABLE, ALTER TABLE and CREATE INDEX. Each is read as a list of alterations, so a column or a constraint is
//! written, and later bound, in one way wherever it stands.

use basalt_storage::{CopyPolicy, IndexKind, Referral};
use basalt_types::{Result, error};
use sqlparser::ast::{DataType, Expr, Ident, ObjectName};
use sqlparser::keywords::Keyword::{self, *};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::dialect::keyword;
use super::statement::{expected, object_name, unsupported_word};
use super::tokens::Offsets;
use super::{position, syntax_error, unsupported};

pub enum Alteration {
    /// With the changes that make it what it is declared to be, and its constraints.
    AddColumn {
        name: Ident,
        data_type: DataType,
        changes: Vec<Alteration>,
        if_not_exists: bool,
    },
    Column(Ident, ColumnChange),
    DropColumn {
        name: Ident,
        if_exists: bool,
    },
    Constraint {
        name: Option<Ident>,
        constraint: Constraint,
        if_not_exists: bool,
    },
    /// With no name, the primary key.
    DropConstraint {
        name: Option<Ident>,
        if_exists: bool,
    },
    Rename(ObjectName),
    Engine(Ident),
    SecondaryEngine(Option<Ident>),
    Copy(CopyPolicy),
    NextAutoValue(u64),
    Timestamp(Ident),
    Stream(super::StreamClause),
    Distributed(super::Distribution),
}

pub enum ColumnChange {
    /// Forgets all but the name and the type.
    Reset,
    Rename(Ident),
    Type(DataType, Option<Box<Expr>>),
    Nullable(bool),
    Default(Option<Written>),
    AutoIncrement,
    NowOnUpdate,
    NotSecondary,
}

pub enum Constraint {
    Key(IndexKind, Vec<Ident>),
    Check(Written),
    ForeignKey(Reference),
}

pub struct Reference {
    pub columns: Vec<Ident>,
    pub parent: ObjectName,
    /// Empty for the primary key.
    pub parent_columns: Vec<Ident>,
    pub on_delete: Referral,
    pub on_update: Referral,
}

/// An expression, and its text to keep in the catalog.
pub struct Written {
    pub expr: Box<Expr>,
    pub sql: String,
}

pub struct TableParser<'a, 'p> {
    parser: &'a mut Parser<'p>,
    text: &'a str,
    offsets: Offsets<'a>,
    pub alterations: Vec<Alteration>,
}

impl<'a, 'p> TableParser<'a, 'p> {
    pub fn new(parser: &'a mut Parser<'p>, text: &'a str) -> Self {
        let offsets = Offsets::new(text, parser.token_at(0).span.start);
        Self { parser, text, offsets, alterations: Vec::new() }
    }

    fn has(&mut self, words: &[Keyword]) -> bool {
        self.parser.parse_keywords(words)
    }

    fn has_word(&mut self, word: &str) -> bool {
        super::statement::parse_word(self.parser, word)
    }

    fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    fn expect(&mut self, token: Token) -> Result<()> {
        self.parser.expect_token(&token).map(drop).map_err(syntax_error)
    }

    fn name(&mut self) -> Result<Ident> {
        self.parser.parse_identifier().map_err(syntax_error)
    }

    fn data_type(&mut self) -> Result<DataType> {
        self.parser.parse_data_type().map_err(syntax_error)
    }

    /// An index is read in either direction, so one that is given makes no difference.
    fn names(&mut self) -> Result<Vec<Ident>> {
        self.expect(Token::LParen)?;
        let mut names = Vec::new();
        while names.is_empty() || self.parser.consume_token(&Token::Comma) {
            let is_plain = matches!(self.peek(1), Token::Comma | Token::RParen | Token::Word(_) | Token::EOF);
            if !is_plain || *self.peek(0) == Token::LParen {
                let at = position(self.parser.peek_token_ref().span.start);
                return Err(unsupported("A key on an expression or on part of a column").at(at));
            }
            names.push(self.name()?);
            let _ = self.parser.parse_one_of_keywords(&[ASC, DESC]);
        }
        self.expect(Token::RParen)?;
        Ok(names)
    }

    /// Stops at an operator that binds no tighter than `precedence`.
    fn written(&mut self, precedence: u8) -> Result<Written> {
        let start = self.offsets.advance_to(self.parser.peek_token_ref().span.start);
        let expr = Box::new(self.parser.parse_subexpr(precedence).map_err(syntax_error)?);
        let end = self.offsets.advance_to(self.parser.get_current_token().span.end);
        Ok(Written { expr, sql: self.text[start..end].to_owned() })
    }

    /// Ends before the `NOT` of `DEFAULT 0 NOT NULL`.
    fn default(&mut self) -> Result<ColumnChange> {
        const ABOVE_COMPARISONS: u8 = 20;
        Ok(ColumnChange::Default(Some(self.written(ABOVE_COMPARISONS)?)))
    }

    /// The columns and constraints in parentheses.
    pub fn elements(&mut self) -> Result<()> {
        self.expect(Token::LParen)?;
        loop {
            self.element(false)?;
            let more = self.parser.consume_token(&Token::Comma);
            if self.parser.consume_token(&Token::RParen) {
                return Ok(());
            } else if !more && keyword(self.peek(0)) == NoKeyword {
                return Err(expected(self.parser, ", or )"));
            } else if !more {
                return Err(unsupported_word(self.parser, "The column option"));
            }
        }
    }

    fn element(&mut self, is_column: bool) -> Result<()> {
        if let Some(clause) = super::stream::watermark(self.parser)? {
            self.alterations.push(Alteration::Stream(clause));
            return Ok(());
        }
        // KEY and INDEX are common column names: `key VARCHAR(9)` is a column, and `KEY by_name (name)` is not.
        let lists_names = |at| *self.peek(at) == Token::LParen && matches!(self.peek(at + 1), Token::Word(_));
        let is_constraint = match keyword(self.peek(0)) {
            CONSTRAINT | PRIMARY | UNIQUE | FOREIGN | CHECK => true,
            KEY | INDEX => lists_names(1) || (lists_names(2) && keyword(self.peek(1)) != STRUCT),
            _ => false,
        };
        if is_constraint && !is_column {
            return if self.constraint(None)? { Ok(()) } else { Err(expected(self.parser, "a constraint")) };
        }
        let if_not_exists = self.has(&[IF, NOT, EXISTS]);
        let (name, data_type, first) = (self.name()?, self.data_type()?, self.alterations.len());
        self.column_options(&name)?;
        let changes = self.alterations.split_off(first);
        self.alterations.push(Alteration::AddColumn { name, data_type, changes, if_not_exists });
        Ok(())
    }

    fn column_options(&mut self, name: &Ident) -> Result<()> {
        loop {
            let change = if self.constraint(Some(name))? {
                continue;
            } else if self.has(&[NOT, NULL]) {
                ColumnChange::Nullable(false)
            } else if self.has(&[NULL]) {
                ColumnChange::Nullable(true)
            } else if self.has(&[DEFAULT]) {
                self.default()?
            } else if self.has_word("AUTO_INCREMENT")
                || self.has_word("AUTOINCREMENT")
                || self.has(&[GENERATED, BY, DEFAULT, AS, IDENTITY])
            {
                ColumnChange::AutoIncrement
            } else if self.has(&[ON, UPDATE, CURRENT_TIMESTAMP]) {
                ColumnChange::NowOnUpdate
            } else if self.has(&[NOT]) {
                if !self.has_word("SECONDARY") {
                    return Err(expected(self.parser, "NULL or SECONDARY"));
                }
                ColumnChange::NotSecondary
            } else if matches!(keyword(self.peek(0)), GENERATED | AS) {
                return Err(unsupported("A generated column").at(position(name.span.start)));
            } else {
                return Ok(());
            };
            self.alterations.push(Alteration::Column(name.clone(), change));
        }
    }

    /// Reads a constraint if there is one: of a table, or after the type of a `column`.
    fn constraint(&mut self, column: Option<&Ident>) -> Result<bool> {
        let mut name = if self.has(&[CONSTRAINT]) { Some(self.name()?) } else { None };
        let kind = if self.has(&[PRIMARY, KEY]) {
            Some(IndexKind::Primary)
        } else if self.has(&[UNIQUE]) {
            let _ = self.parser.parse_one_of_keywords(&[KEY, INDEX]);
            Some(IndexKind::Unique)
        } else {
            (column.is_none() && (self.has(&[KEY]) || self.has(&[INDEX]))).then_some(IndexKind::Plain)
        };
        let constraint = match (kind, column) {
            (Some(kind), Some(column)) => Constraint::Key(kind, vec![column.clone()]),
            (Some(kind), None) => {
                if *self.peek(0) != Token::LParen {
                    name = Some(self.name()?);
                }
                Constraint::Key(kind, self.names()?)
            }
            _ if self.has(&[CHECK]) => {
                self.expect(Token::LParen)?;
                let condition = self.written(0)?;
                self.expect(Token::RParen)?;
                Constraint::Check(condition)
            }
            (_, Some(column)) if keyword(self.peek(0)) == REFERENCES => self.reference(vec![column.clone()])?,
            (_, None) if self.has(&[FOREIGN, KEY]) => {
                let columns = self.names()?;
                self.reference(columns)?
            }
            _ => return Ok(name.is_some() && column.is_some()),
        };
        self.alterations.push(Alteration::Constraint { name, constraint, if_not_exists: false });
        Ok(true)
    }

    fn reference(&mut self, columns: Vec<Ident>) -> Result<Constraint> {
        self.parser.expect_keyword_is(REFERENCES).map_err(syntax_error)?;
        let parent = object_name(self.parser)?;
        let parent_columns = if *self.peek(0) == Token::LParen { self.names()? } else { Vec::new() };
        let (mut on_delete, mut on_update) = Default::default();
        loop {
            let action = if self.has(&[ON, DELETE]) {
                &mut on_delete
            } else if self.has(&[ON, UPDATE]) {
                &mut on_update
            } else {
                return Ok(Constraint::ForeignKey(Reference { columns, parent, parent_columns, on_delete, on_update }));
            };
            *action = if self.has(&[CASCADE]) {
                Referral::Cascade
            } else if self.has(&[SET, NULL]) {
                Referral::SetNull
            } else if self.has(&[RESTRICT]) || self.has(&[NO, ACTION]) {
                Referral::Restrict
            } else if self.has(&[SET]) {
                return Err(unsupported_word(self.parser, "The action SET"));
            } else {
                return Err(expected(self.parser, "CASCADE, SET NULL, RESTRICT or NO ACTION"));
            };
        }
    }

    /// Reads options such as `ENGINE = row` for as long as there are any, and says whether there were.
    pub fn options(&mut self) -> Result<bool> {
        let before = self.alterations.len();
        while let Some(option) = ["ENGINE", "SECONDARY_ENGINE", "AUTO_INCREMENT", "TIMESTAMP", "DISTRIBUTED"]
            .iter()
            .find(|word| self.has_word(word))
        {
            let _ = self.parser.consume_token(&Token::Eq);
            let alteration = match *option {
                "ENGINE" => Alteration::Engine(self.name()?),
                "TIMESTAMP" => self.timestamp()?,
                "DISTRIBUTED" => Alteration::Distributed(super::remote::distribution(self.parser)?),
                "SECONDARY_ENGINE" if self.has(&[NULL]) => Alteration::SecondaryEngine(None),
                "SECONDARY_ENGINE" => Alteration::SecondaryEngine(Some(self.name()?)),
                _ => Alteration::NextAutoValue(self.parser.parse_literal_uint().map_err(syntax_error)?),
            };
            self.alterations.push(alteration);
        }
        Ok(self.alterations.len() > before)
    }

    /// Packs already know their range of time and every write is logged, so QuestDB's further options change nothing.
    fn timestamp(&mut self) -> Result<Alteration> {
        self.expect(Token::LParen)?;
        let column = self.name()?;
        self.expect(Token::RParen)?;
        let units = ["NONE", "HOUR", "DAY", "WEEK", "MONTH", "YEAR"];
        if self.has(&[PARTITION, BY]) && !units.iter().any(|unit| self.has_word(unit)) {
            return Err(expected(self.parser, "NONE, HOUR, DAY, WEEK, MONTH or YEAR"));
        }
        self.has_word("BYPASS");
        self.has_word("WAL");
        Ok(Alteration::Timestamp(column))
    }

    /// What follows the table's name in ALTER TABLE.
    pub fn alter(&mut self) -> Result<()> {
        loop {
            self.alteration()?;
            if !self.parser.consume_token(&Token::Comma) {
                break;
            }
        }
        if self.alterations.len() > 1 && self.alterations.iter().any(|one| matches!(one, Alteration::Copy(_))) {
            return Err(error!(Syntax, "Syntax error: SECONDARY_LOAD and SECONDARY_UNLOAD must stand alone"));
        }
        Ok(())
    }

    fn alteration(&mut self) -> Result<()> {
        let alteration = match self.parser.parse_one_of_keywords(&[ADD, DROP, RENAME, MODIFY, CHANGE, ALTER]) {
            Some(ADD) => {
                let is_column = self.has(&[COLUMN]);
                return self.element(is_column);
            }
            Some(DROP) => self.drop()?,
            Some(RENAME) if self.has(&[TO]) || self.has(&[AS]) => Alteration::Rename(object_name(self.parser)?),
            Some(verb) => {
                self.has(&[COLUMN]);
                let name = self.name()?;
                match verb {
                    RENAME if self.has(&[TO]) => Alteration::Column(name, ColumnChange::Rename(self.name()?)),
                    RENAME => return Err(expected(self.parser, "TO")),
                    ALTER => Alteration::Column(name, self.column_change()?),
                    _ => return self.modify(name, verb == CHANGE),
                }
            }
            None if self.has_word("SECONDARY_LOAD") => Alteration::Copy(CopyPolicy::Loaded),
            None if self.has_word("SECONDARY_UNLOAD") => Alteration::Copy(CopyPolicy::Unloaded),
            None if self.options()? => return Ok(()),
            None => return Err(unsupported_word(self.parser, "ALTER TABLE …")),
        };
        self.alterations.push(alteration);
        Ok(())
    }

    fn drop(&mut self) -> Result<Alteration> {
        if self.has(&[PRIMARY, KEY]) {
            return Ok(Alteration::DropConstraint { name: None, if_exists: false });
        }
        let is_constraint = matches!(self.peek(1), Token::Word(_))
            && (self.has(&[FOREIGN, KEY])
                || self.parser.parse_one_of_keywords(&[CONSTRAINT, INDEX, KEY, CHECK]).is_some());
        self.has(&[COLUMN]);
        let (if_exists, name) = (self.has(&[IF, EXISTS]), self.name()?);
        Ok(match is_constraint {
            true => Alteration::DropConstraint { name: Some(name), if_exists },
            false => Alteration::DropColumn { name, if_exists },
        })
    }

    /// MySQL's form, which declares the column anew.
    fn modify(&mut self, mut name: Ident, renames: bool) -> Result<()> {
        if renames {
            let new_name = self.name()?;
            let old_name = std::mem::replace(&mut name, new_name.clone());
            self.alterations.push(Alteration::Column(old_name, ColumnChange::Rename(new_name)));
        }
        let changes = [ColumnChange::Reset, ColumnChange::Type(self.data_type()?, None)];
        self.alterations.extend(changes.map(|change| Alteration::Column(name.clone(), change)));
        self.column_options(&name)
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        if self.has(&[SET, DATA, TYPE]) || self.has(&[TYPE]) {
            let data_type = self.data_type()?;
            let using = if self.has(&[USING]) { Some(self.written(0)?.expr) } else { None };
            Ok(ColumnChange::Type(data_type, using))
        } else if self.has(&[SET, DEFAULT]) {
            self.default()
        } else if self.has(&[DROP, DEFAULT]) {
            Ok(ColumnChange::Default(None))
        } else if self.has(&[SET, NOT, NULL]) {
            Ok(ColumnChange::Nullable(false))
        } else if self.has(&[DROP, NOT, NULL]) {
            Ok(ColumnChange::Nullable(true))
        } else {
            Err(expected(self.parser, "TYPE, or SET or DROP with DEFAULT or NOT NULL"))
        }
    }

    /// What follows `CREATE [UNIQUE] INDEX`. Gives the table's name.
    pub fn index(&mut self, kind: IndexKind) -> Result<ObjectName> {
        let if_not_exists = self.has(&[IF, NOT, EXISTS]);
        let name = if keyword(self.peek(0)) == ON { None } else { Some(self.name()?) };
        self.parser.expect_keyword_is(ON).map_err(syntax_error)?;
        let table = object_name(self.parser)?;
        if self.has(&[USING]) && !self.has_word("BTREE") {
            return Err(unsupported("An index that is not a B-tree"));
        }
        let constraint = Constraint::Key(kind, self.names()?);
        if keyword(self.peek(0)) != NoKeyword {
            return Err(unsupported_word(self.parser, "An index with"));
        }
        self.alterations.push(Alteration::Constraint { name, constraint, if_not_exists });
        Ok(table)
    }
}
