//! Reads what a client asks for.

use std::time::Duration;

use basalt_types::{DataType, Field, Interval, MAX_NESTING, Result, Value, bail};

use super::wire::{Reader, Token, malformed};
use crate::{DateOrder, DecimalMark, IfExists, LoadOptions, OnConflict};

pub enum Request<'a> {
    Run {
        session: Token,
        delivery: Delivery,
        sql: Sql<'a>,
        parameters: Vec<Value>,
    },
    Prepare(&'a str),
    Release,
    More,
    Cancel,
    /// With `fields` the input is records, and otherwise CSV.
    Load {
        session: Token,
        delivery: Delivery,
        table: &'a str,
        options: LoadOptions,
        fields: Option<Vec<Field>>,
    },
    Begin {
        read_only: bool,
    },
    Status,
    /// Its kind, and what follows that.
    Storage(u8, Reader<'a>),
    Resume {
        last_token: Token,
        state: Reader<'a>,
    },
    Split(&'a str),
}

pub enum Sql<'a> {
    Text(&'a str),
    Prepared(Token),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    /// One statement, whose rows are all sent as they come.
    #[default]
    Query,
    /// One statement, whose rows are sent a page at a time.
    Stream,
    /// Any number of statements.
    Script,
    /// One statement, whose rows nobody wants.
    Discard,
}

/// How a call's output is to be sent.
#[derive(Clone, Copy, Default)]
pub struct Delivery {
    pub mode: Mode,
    flags: u8,
    /// How long a cursor may be left paused.
    pub idle_limit: Duration,
}

impl Delivery {
    const PROGRESS: u8 = 1;
    const DATE_TEXT: u8 = 2;
    const TIMESTAMP_TEXT: u8 = 4;
    const ALL_TEXT: u8 = 8;
    const REPEATED: u8 = 128;

    /// Whether an engine that has since gone may have run the call, so that it must not run if it writes.
    pub fn is_repeated(&self) -> bool {
        self.flags & Self::REPEATED != 0
    }

    pub fn wants_progress(&self) -> bool {
        self.flags & Self::PROGRESS != 0
    }

    /// Whether values of this type are sent as `CAST(… AS VARCHAR)` spells them.
    pub fn wants_text(&self, data_type: &DataType) -> bool {
        let own_flag = match data_type {
            DataType::Date => Self::DATE_TEXT,
            DataType::Time | DataType::Uuid => return true,
            _ if data_type.is_timestamp() => Self::TIMESTAMP_TEXT,
            _ => 0,
        };
        self.flags & (own_flag | Self::ALL_TEXT) != 0
    }
}

impl<'a> Request<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Result<Self> {
        Ok(match reader.u8()? {
            0 => {
                let session = reader.token()?;
                let modes = [Mode::Query, Mode::Stream, Mode::Script, Mode::Discard];
                let mode = *modes.get(usize::from(reader.u8()?)).ok_or_else(malformed)?;
                let flags = reader.u8()?;
                let delivery = Delivery { mode, flags, idle_limit: Duration::from_millis(reader.u32()?.into()) };
                let sql = match reader.token()? {
                    0 => Sql::Text(reader.text()?),
                    token => Sql::Prepared(token),
                };
                Self::Run { session, delivery, sql, parameters: read_values(reader, 0)? }
            }
            1 => Self::Prepare(reader.text()?),
            2 => Self::Release,
            3 => Self::More,
            4 => Self::Cancel,
            5 => {
                let (session, delivery) = (reader.token()?, Delivery { flags: reader.u8()?, ..Delivery::default() });
                let (table, mut fields) = (reader.text()?, None);
                let options = load_options(&read_values(reader, 0)?, &mut fields)?;
                Self::Load { session, delivery, table, options, fields }
            }
            6 => Self::Status,
            8 => Self::Split(reader.text()?),
            7 => Self::Begin { read_only: reader.u8()? != 0 },
            kind @ (22..=28 | 30 | 31) => Self::Storage(kind, Reader(reader.0)),
            29 => Self::Resume { last_token: reader.token()?, state: Reader(reader.bytes()?) },
            _ => return Err(malformed()),
        })
    }
}

fn read_values(reader: &mut Reader, depth: usize) -> Result<Vec<Value>> {
    (0..reader.u32()?).map(|_| read_value(reader, depth)).collect()
}

/// `depth` counts the lists and structs around the value.
pub fn read_value(reader: &mut Reader, depth: usize) -> Result<Value> {
    Ok(match reader.u8()? {
        0 => Value::Null,
        1 => Value::Boolean(reader.u8()? != 0),
        2 => Value::Integer(i128::from_le_bytes(reader.fixed()?)),
        3 => Value::Double(reader.f64()?),
        4 => Value::Text(reader.text()?.into()),
        5 => Value::Blob(reader.bytes()?.into()),
        6 => Value::Timestamp(i64::from_le_bytes(reader.fixed()?)),
        7 => Value::Interval(Interval {
            months: i32::from_le_bytes(reader.fixed()?),
            days: i32::from_le_bytes(reader.fixed()?),
            micros: i64::from_le_bytes(reader.fixed()?),
        }),
        8 if depth < MAX_NESTING => Value::List(read_values(reader, depth + 1)?.into()),
        9 if depth < MAX_NESTING => {
            let fields = (0..reader.u32()?).map(|_| Ok((reader.text()?.into(), read_value(reader, depth + 1)?)));
            Value::Struct(fields.collect::<Result<_>>()?)
        }
        10 => Value::TimestampNs(i64::from_le_bytes(reader.fixed()?)),
        _ => return Err(malformed()),
    })
}

/// The client has checked the options' names and JavaScript types.
fn load_options(pairs: &[Value], fields: &mut Option<Vec<Field>>) -> Result<LoadOptions> {
    let mut options = LoadOptions::default();
    for [name, value] in pairs.as_chunks().0 {
        match (text(name)?, value) {
            ("ifExists", _) => {
                options.if_exists = match text(value)? {
                    "append" => IfExists::Append,
                    "replace" => IfExists::Replace,
                    _ => IfExists::Error,
                }
            }
            ("onConflict", _) => {
                options.on_conflict = match text(value)? {
                    "replace" => OnConflict::Replace,
                    "ignore" => OnConflict::Ignore,
                    _ => OnConflict::Error,
                }
            }
            ("fields", Value::List(pairs)) => {
                let field = |[name, type_name]: &[Value; 2]| {
                    Ok(Field { name: text(name)?.into(), data_type: basalt_plan::parse_type(text(type_name)?)? })
                };
                *fields = Some(pairs.as_chunks().0.iter().map(field).collect::<Result<_>>()?);
            }
            ("delimiter", _) => options.csv.delimiter = Some(character("delimiter", text(value)?)?),
            ("quote", _) if text(value)?.is_empty() => options.csv.quote = Some(0),
            ("quote", _) => options.csv.quote = Some(character("quote", text(value)?)?),
            ("header", Value::Boolean(header)) => options.csv.header = Some(*header),
            ("skip", Value::Integer(lines)) => options.csv.skip = Some((*lines).try_into().map_err(|_| malformed())?),
            ("keepBlankRows", Value::Boolean(keep)) => options.csv.keep_blank_rows = *keep,
            ("decimalMark", _) => {
                options.csv.decimal_mark =
                    Some(if text(value)? == "," { DecimalMark::Comma } else { DecimalMark::Point })
            }
            ("dateOrder", _) => {
                options.csv.date_order =
                    Some(if text(value)? == "DMY" { DateOrder::DayFirst } else { DateOrder::MonthFirst })
            }
            ("nullText", _) => options.csv.null_text = Some(text(value)?.into()),
            ("names", Value::List(names)) => {
                options.csv.names = names.iter().map(|name| text(name).map(String::from)).collect::<Result<_>>()?;
            }
            ("types", Value::List(types)) => {
                for [column, type_name] in types.as_chunks().0 {
                    options.csv.types.push((text(column)?.into(), basalt_plan::parse_type(text(type_name)?)?));
                }
            }
            _ => return Err(malformed()),
        }
    }
    Ok(options)
}

fn text(value: &Value) -> Result<&str> {
    if let Value::Text(text) = value { Ok(text) } else { Err(malformed()) }
}

fn character(option: &str, text: &str) -> Result<u8> {
    let &[byte] = text.as_bytes() else { bail!(InvalidArgument, "{option} must be one ASCII character, not {text:?}") };
    Ok(byte)
}
