//! Writes one call's output into frames, and counts it against the memory budget.

use basalt_compute::cast::Caster;
use basalt_compute::zone::Zone;
use basalt_types::{Batch, Budget, DataType, Field, Reservation, Result, Value, Vector, bail};

use super::Post;
use super::columns::{ColumnWriter, write_column};
use super::request::{Delivery, Mode};
use super::wire::{Frame, Part, Token};
use crate::{Engine, LoadSummary, RejectedRow, Summary};

/// Rows are sent on once they fill this much, so a large result never sits in the engine's memory.
const FRAME_BYTES: usize = 256 << 10;
/// A frame is one allocation, which doubles as it grows.
const LARGEST_FRAME: u64 = 512 << 20;
/// More than this, held at once, would take down the page whatever the budget allows.
const LARGEST_RESULT: u64 = 2 << 30;

pub struct Answer {
    pub delivery: Delivery,
    pub frame: Frame,
    /// Stands for the rows that the client holds until the call ends; for a cursor, only for the page being written.
    held: Reservation,
    budget: Budget,
    /// Whether the current statement's fields have been written.
    described: bool,
    has_unsent_rows: bool,
}

impl Answer {
    pub fn new(token: Token, delivery: Delivery, budget: &Budget) -> Self {
        let held = budget.reservation("collecting the result");
        Self {
            delivery,
            frame: Frame::new(token),
            held,
            budget: budget.clone(),
            described: false,
            has_unsent_rows: false,
        }
    }

    pub fn has_unsent_rows(&self) -> bool {
        self.has_unsent_rows
    }

    /// How large a whole result may be.
    pub fn most_bytes(&self) -> u64 {
        match self.delivery.mode {
            Mode::Stream | Mode::Discard => u64::MAX,
            _ => LARGEST_RESULT.min(self.budget.limit()),
        }
    }

    pub fn is_full(&self) -> bool {
        self.frame.bytes().len() >= FRAME_BYTES
    }

    pub fn send(&mut self, post: &mut Post) {
        post(self.frame.bytes());
        self.frame.clear();
        self.has_unsent_rows = false;
        if self.delivery.mode == Mode::Stream {
            self.held.shrink(u64::MAX);
        }
    }

    fn describe(&mut self, fields: &[Field]) {
        if !std::mem::replace(&mut self.described, true) {
            self.frame.part(Part::Fields).u32(fields.len());
            for field in fields {
                self.frame.text(&field.name).text(&field.data_type.to_string());
            }
        }
    }

    /// After an error the frame is unfinished, and must not be sent. The rows of a write that `has_committed` were
    /// held to the budget before it did, and refusing them now would report a failure for a change that was made.
    pub fn rows(&mut self, fields: &[Field], batch: &Batch, has_committed: bool) -> Result<()> {
        if self.delivery.mode == Mode::Discard {
            return Ok(());
        }
        self.describe(fields);
        self.has_unsent_rows = true;
        let Self { delivery, frame, held, budget, .. } = self;
        let mut batch_bytes = 0;
        let mut charge = |bytes: u64| {
            batch_bytes += bytes;
            if batch_bytes > LARGEST_FRAME {
                bail!(LimitExceeded, "{} rows of the result hold more than 512 MiB. Select less of each", batch.len());
            }
            if has_committed { Ok(()) } else { hold(held, bytes, delivery.mode) }
        };
        let unlimited = has_committed.then(Budget::unlimited);
        let caster = Caster { or_null: false, zone: &Zone::UTC, budget: unlimited.as_ref().unwrap_or(budget) };
        let mut writer = ColumnWriter { delivery: *delivery, caster, charge: &mut charge };
        frame.part(Part::Batch).u32(batch.len());
        fields.iter().zip(batch.columns()).try_for_each(|(field, vector)| writer.write(frame, vector, &field.data_type))
    }

    /// Ends a statement's output. A load's has the table's fields, and is followed by its notes, rejected rows and dialect.
    pub fn summary(&mut self, fields: &[Field], summary: &Summary) {
        self.end_output(
            summary.load.as_ref().map_or(fields, |load| &load.fields),
            summary.affected_rows,
            summary.engine,
        );
        if let Some(load) = &summary.load {
            self.findings(load);
        }
    }

    fn findings(&mut self, LoadSummary { dialect, notes, rejected, .. }: &LoadSummary) {
        self.records(&[("note", DataType::Varchar, notes.iter().map(|note| note.as_str().into()).collect())]);
        let each = |value: &dyn Fn(&RejectedRow) -> Value| rejected.iter().map(value).collect();
        self.records(&[
            ("line", DataType::BigInt, each(&|row| Value::Integer(row.line.into()))),
            ("column", DataType::Varchar, each(&|row| row.column.as_deref().into())),
            ("text", DataType::Varchar, each(&|row| row.text.as_str().into())),
            ("message", DataType::Varchar, each(&|row| row.message.as_str().into())),
        ]);
        if let Some(dialect) = dialect {
            let character = |byte: u8| Value::from(String::from_iter((byte != 0).then_some(char::from(byte))));
            self.record(&[
                ("delimiter", DataType::Varchar, character(dialect.delimiter)),
                ("quote", DataType::Varchar, character(dialect.quote)),
                ("header", DataType::Boolean, dialect.header.into()),
                ("skip", DataType::BigInt, Value::Integer(dialect.skip.into())),
            ]);
        }
    }

    /// An output of one row that is no statement's. It takes nothing from the budget, so that it cannot fail.
    pub fn record(&mut self, values: &[(&str, DataType, Value)]) {
        self.records(&Vec::from_iter(
            values.iter().map(|(name, data_type, value)| (*name, data_type.clone(), vec![value.clone()])),
        ));
    }

    pub fn records(&mut self, columns: &[(&str, DataType, Vec<Value>)]) {
        let field =
            |(name, data_type, _): &(&str, DataType, _)| Field { name: (*name).into(), data_type: data_type.clone() };
        self.describe(&Vec::from_iter(columns.iter().map(field)));
        self.frame.part(Part::Batch).u32(columns[0].2.len());
        for (_, data_type, values) in columns {
            let vector = Vector::from_values(values, data_type);
            self.frame.section(|frame| write_column(frame, &vector, &mut |_| Ok(()))).expect("only a charge can fail");
        }
        self.end_output(&[], 0, Engine::default());
    }

    fn end_output(&mut self, fields: &[Field], affected_rows: u64, engine: Engine) {
        self.describe(fields);
        self.frame.part(Part::Summary).f64(affected_rows as f64).text(engine.name());
        self.described = false;
    }
}

fn hold(held: &mut Reservation, bytes: u64, mode: Mode) -> Result<()> {
    const ADVICE: &str = "Read a large result in pieces with stream(), or add a LIMIT";
    if held.bytes() + bytes > LARGEST_RESULT {
        bail!(OutOfMemory, "the result is larger than the 2 GiB that one call may return. {ADVICE}");
    }
    held.grow(bytes).map_err(|mut error| {
        if mode != Mode::Stream {
            error.message = format!("{}. {ADVICE}", error.message);
        }
        error
    })
}
