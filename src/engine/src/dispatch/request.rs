//! Reads what a client asks for.

use std::time::Duration;

use basalt_formats::ReadOptions;
use basalt_types::{DataType, Field, Interval, MAX_NESTING, Result, Value};

use super::wire::{Reader, Token, malformed};
use crate::files::options::{Purpose, for_reading, for_writing};
use crate::{ExportOptions, IfExists, LoadOptions, OnConflict};

pub enum Request<'a> {
    Run {
        session: Token,
        delivery: Delivery,
        sql: Sql<'a>,
        parameters: Vec<Value>,
        /// Present if the rows are to be sent as the pieces of a file.
        export: Option<Box<ExportOptions>>,
    },
    Prepare(&'a str),
    Release,
    More,
    Cancel,
    Reply(u32),
    Load {
        session: Token,
        delivery: Delivery,
        table: &'a str,
        options: Box<LoadOptions>,
        input: Input,
    },
    Begin {
        read_only: bool,
    },
    Status,
    /// A struct that describes it.
    Pipeline(Value),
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
    /// One query, whose result is sent again whenever it has changed.
    Live,
}

/// How a call's output is to be sent.
#[derive(Clone, Copy, Default)]
pub struct Delivery {
    pub mode: Mode,
    flags: u8,
    /// How long a cursor may be left paused, or a live query that reads the clock may go without a refresh.
    pub idle_limit: Duration,
}

impl Delivery {
    const PROGRESS: u8 = 1;
    const DATE_TEXT: u8 = 2;
    const TIMESTAMP_TEXT: u8 = 4;
    const ALL_TEXT: u8 = 8;
    const SUBSCRIBES: u8 = 64;
    const REPEATED: u8 = 128;

    /// Whether an engine that has since gone may have run the call, so that it must not run if it writes.
    pub fn is_repeated(&self) -> bool {
        self.flags & Self::REPEATED != 0
    }

    /// Whether a cursor gives the new rows of streams, for as long as it is open.
    pub fn subscribes(&self) -> bool {
        self.flags & Self::SUBSCRIBES != 0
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
            kind @ (0 | 10) => {
                let session = reader.token()?;
                let modes = [Mode::Query, Mode::Stream, Mode::Script, Mode::Discard, Mode::Live];
                let mode = *modes.get(usize::from(reader.u8()?)).ok_or_else(malformed)?;
                let flags = reader.u8()?;
                let delivery = Delivery { mode, flags, idle_limit: Duration::from_millis(reader.u32()?.into()) };
                let sql = match reader.token()? {
                    0 => Sql::Text(reader.text()?),
                    token => Sql::Prepared(token),
                };
                let parameters = read_values(reader, 0)?;
                let export = if kind == 0 { None } else { Some(Box::new(for_writing("", &read_options(reader)?)?)) };
                Self::Run { session, delivery, sql, parameters, export }
            }
            1 => Self::Prepare(reader.text()?),
            2 => Self::Release,
            3 => Self::More,
            4 => Self::Cancel,
            5 => {
                let (session, delivery) = (reader.token()?, Delivery { flags: reader.u8()?, ..Delivery::default() });
                let (table, (options, input)) = (reader.text()?, load_options(read_options(reader)?)?);
                Self::Load { session, delivery, table, options: Box::new(options), input }
            }
            9 => Self::Reply(reader.u32()?),
            6 => Self::Status,
            40 => Self::Pipeline(read_value(reader, 0)?),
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

/// What a load reads.
pub enum Input {
    /// Chunks of a file.
    Pushed,
    /// Chunks of records.
    Records(Vec<Field>),
    /// The files that the client has under a name or a pattern.
    Named(String),
}

fn read_options(reader: &mut Reader) -> Result<Vec<(String, Value)>> {
    read_values(reader, 0)?.as_chunks().0.iter().map(|[name, value]| Ok((text(name)?.into(), value.clone()))).collect()
}

/// The client has checked the options' names and JavaScript types.
fn load_options(mut given: Vec<(String, Value)>) -> Result<(LoadOptions, Input)> {
    let mut take = |name: &str| given.iter().position(|(known, _)| known == name).map(|at| given.remove(at).1);
    let if_exists = match take("ifExists").as_ref().map(text).transpose()? {
        Some("replace") => IfExists::Replace,
        Some("error") => IfExists::Error,
        _ => IfExists::Append,
    };
    let on_conflict = OnConflict::named(take("onConflict").as_ref().map_or(Ok(""), text)?);
    let input = match (take("fields"), take("name")) {
        (Some(fields), _) => Input::Records(read_fields(&fields)?),
        (_, Some(name)) => Input::Named(text(&name)?.into()),
        _ => Input::Pushed,
    };
    let (types, max_rejected) = (read_fields(&take("types").unwrap_or(Value::Null))?, take("maxRejected"));
    let ReadOptions { files, mut csv } = for_reading(&given, Purpose::Query)?;
    csv.types = types.into_iter().map(|field| (field.name, field.data_type)).collect();
    csv.max_rejected = max_rejected.map_or(0, |most| most.stored_integer().map_or(u64::MAX, |most| most as u64));
    Ok((LoadOptions { if_exists, on_conflict, files, csv }, input))
}

/// A list in which names and types take turns.
fn read_fields(list: &Value) -> Result<Vec<Field>> {
    let field = |[name, type_name]: &[&Value; 2]| {
        Ok(Field { name: text(name)?.into(), data_type: basalt_plan::parse_type(text(type_name)?)? })
    };
    Vec::from_iter(list.children()).as_chunks().0.iter().map(field).collect()
}

fn text(value: &Value) -> Result<&str> {
    if let Value::Text(text) = value { Ok(text) } else { Err(malformed()) }
}
