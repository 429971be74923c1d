//! The filters that turn one batch into another.

mod date;
mod fields;
mod multiline;
mod sql;

use std::sync::Arc;

use basalt_compute::grok::{Captured, Grok};
use basalt_plan::Settings;
use basalt_storage::Catalog;
use basalt_types::{DataType, Result, TaskContext, error};

use self::date::DateFilter;
pub use self::multiline::Multiline;
pub use self::sql::Sql;
use crate::config::{FilterKind, Types};
use crate::convert::convert;
use crate::parcel::Parcel;
use crate::rows::{Column, Failures, Need, Rows, rows_where};

/// What a pipeline's expressions are bound against and run with.
pub struct Environment {
    pub context: TaskContext,
    pub catalog: Catalog,
    pub settings: Arc<Settings>,
    /// Gives another each time.
    pub seed: Box<dyn Fn() -> u64 + Send + Sync>,
}

pub enum Filter {
    /// Does the parcel's own decoding.
    Parse,
    Grok {
        field: String,
        grok: Grok,
    },
    Date(DateFilter),
    Json {
        field: String,
        types: Types,
    },
    KeyValue {
        field: String,
        separator: String,
        assign: String,
        types: Types,
    },
    Where(Sql),
    Select(Sql),
}

impl Filter {
    /// `None` for a station of another kind.
    pub fn new(kind: FilterKind) -> Result<Option<Self>> {
        Ok(Some(match kind {
            FilterKind::Grok { field, patterns, definitions } => {
                Self::Grok { field, grok: Grok::new(&patterns, &definitions)? }
            }
            FilterKind::Date { field, formats, target, zone } => {
                Self::Date(DateFilter::new(field, &formats, target, zone)?)
            }
            FilterKind::Json { field, types } => Self::Json { field, types },
            FilterKind::KeyValue { field, separator, assign, types } => {
                Self::KeyValue { field, separator, assign, types }
            }
            FilterKind::Where(condition) => Self::Where(Sql::condition(&condition)?),
            FilterKind::Select(list) => Self::Select(Sql::list(&list)?),
            _ => return Ok(None),
        }))
    }

    /// An error is one of the configuration, or a lack of memory. A row's own fault makes a dead letter.
    pub fn apply(&self, parcel: &mut Parcel, station: &Arc<str>, environment: &Environment) -> Result<()> {
        let (budget, rows, mut failures) = (&environment.context.budget, &mut parcel.rows, Failures::new());
        let text_of = |rows: &mut Rows, field: &str, failures: &mut Failures| {
            convert(&rows.consume(field)?, &DataType::Varchar, failures, budget)
        };
        let mut condition = None;
        match self {
            Self::Parse => {
                if let Some(decoding) = parcel.decoding.take() {
                    *rows = fields::decode(&parcel.texts, &decoding, &mut failures, budget)?;
                }
            }
            Self::Grok { field, grok } => {
                let Captured { columns, unmatched, unfit } =
                    grok.capture(&text_of(rows, field, &mut failures)?, budget)?;
                let no_match = |row| (row, error!(Conversion, "the field \"{field}\" does not match the grok pattern"));
                failures.extend(unmatched.into_iter().map(no_match).chain(unfit));
                for (field, values) in grok.fields().iter().zip(columns) {
                    rows.set(Column {
                        need: Need::Capture,
                        ..Column::new(&field.name, field.data_type.clone(), values)
                    });
                }
            }
            Self::Date(date) => {
                let texts = text_of(rows, &date.field, &mut failures)?;
                rows.set(date.read(&texts, environment.context.clock.unix_micros(), &mut failures));
            }
            Self::Json { field, types } => {
                let texts = text_of(rows, field, &mut failures)?;
                fields::add_json(rows, &texts, types, &mut failures, budget)?;
            }
            Self::KeyValue { field, separator, assign, types } => {
                let texts = text_of(rows, field, &mut failures)?;
                let objects = fields::pairs_as_json(&texts, separator.as_bytes(), assign.as_bytes(), &mut failures);
                fields::add_json(rows, &objects, types, &mut failures, budget)?;
            }
            Self::Where(sql) => condition = Some(sql.evaluate(rows, &mut failures, environment)?.pop()),
            Self::Select(sql) => {
                rows.columns = sql.evaluate(rows, &mut failures, environment)?;
                rows.has_open_names &= sql.has_star();
            }
        }
        let mut kept = parcel.report(station, failures);
        if let Some(condition) = condition {
            // A row that has failed is NULL.
            let passes = condition.map(|Column { values, .. }| (values.mask(), values));
            let is_true = |row| passes.as_ref().is_some_and(|(mask, values)| mask[row] != 0 && values.is_valid(row));
            kept = Some(rows_where(parcel.rows.len, &is_true));
        }
        kept.into_iter().for_each(|kept| parcel.retain(kept));
        Ok(())
    }
}
