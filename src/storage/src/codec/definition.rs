//! What the catalog says about its objects, apart from their rows.

use std::sync::Arc;

use basalt_types::{DataType, Field, MAX_NESTING, Result};

use super::{Coded, Input, coded_enum, coded_struct, malformed, require, take};
use crate::{
    Check, ColumnDefinition, CopyPolicy, ForeignKey, Index, IndexKind, LateRow, Macro, Materialized, Progress,
    Referral, Schema, Store, Stream, Table, TableId, View, Watermark,
};

/// All that an ALTER can change without rewriting the rows.
pub(super) struct Definition {
    pub name: String,
    pub columns: Arc<[ColumnDefinition]>,
    pub schema: Arc<Schema>,
}

/// What a write can change besides the rows.
#[derive(PartialEq)]
pub(super) struct Counters {
    next_id: u64,
    next_auto_value: i128,
    watermark: Option<i64>,
    late_rows: u64,
    /// Absent if they are as before.
    latest_late: Option<Arc<[LateRow]>>,
}

coded_struct! {
    Definition { name, columns, schema }
    Counters { next_id, next_auto_value, watermark, late_rows, latest_late }
    ColumnDefinition { name, data_type, nullable, default, auto_increment, now_on_update, not_secondary }
    Schema { indexes, checks, foreign_keys, store, is_store_chosen, secondary_engine, copy_policy, timestamp, stream, view }
    Materialized { sql, column_names, settings, options, rerun_reason }
    Index { name, columns, kind }
    Check { name, sql, table, columns }
    ForeignKey { name, columns, parent, parent_key, on_delete, on_update }
    Stream { watermark, idle_ms, forgets }
    Watermark { column, delay }
    LateRow { time, watermark, json }
    View { name, column_names, sql }
    Macro { name, sql }
}

coded_enum! {
    Store { Row, Column }
    CopyPolicy { Automatic, Loaded, Unloaded }
    IndexKind { Primary, Unique, Plain }
    Referral { Restrict, Cascade, SetNull }
}

impl Definition {
    pub fn of(table: &Table) -> Self {
        Self { name: table.name.clone(), columns: table.columns.clone(), schema: table.schema.clone() }
    }

    pub fn checked(self) -> Result<Self> {
        let mut keyed = self.schema.indexes.iter().flat_map(|index| &index.columns);
        require(!self.columns.is_empty() && keyed.all(|&column| column < self.columns.len())).map(|()| self)
    }

    /// Whether the rows of `table` can stay as they are under this definition.
    pub fn keeps_rows_of(&self, table: &Table) -> bool {
        let types = self.columns.iter().map(|column| &column.data_type);
        self.schema.store == table.schema.store && types.eq(table.columns.iter().map(|column| &column.data_type))
    }
}

impl Counters {
    pub fn of(table: &Table, before: Option<&Table>) -> Self {
        let Progress { watermark, late_rows, ref latest_late } = table.progress;
        let is_known = before.is_some_and(|before| Arc::ptr_eq(&before.progress.latest_late, latest_late));
        let (next_id, next_auto_value) = (table.next_id, table.next_auto_value);
        Self { next_id, next_auto_value, watermark, late_rows, latest_late: (!is_known).then(|| latest_late.clone()) }
    }

    pub fn set(self, table: &mut Table) {
        let Self { next_id, next_auto_value, watermark, late_rows, latest_late } = self;
        let latest_late = latest_late.unwrap_or_else(|| table.progress.latest_late.clone());
        (table.next_id, table.next_auto_value) = (next_id, next_auto_value);
        table.progress = Progress { watermark, late_rows, latest_late };
    }
}

impl Coded for TableId {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
    }

    fn take(input: &mut Input) -> Result<Self> {
        take(input).map(Self)
    }
}

const DECIMAL: usize = 0;
const LIST: usize = 1;
const STRUCT: usize = 2;
/// The other types are numbered from here.
const FIRST_SIMPLE: usize = 3;
const SIMPLE_TYPES: [DataType; 23] = {
    use DataType::*;
    [
        Null,
        Boolean,
        TinyInt,
        SmallInt,
        Integer,
        BigInt,
        HugeInt,
        UTinyInt,
        USmallInt,
        UInteger,
        UBigInt,
        Float,
        Double,
        Varchar,
        Blob,
        Date,
        Timestamp,
        TimestampTz,
        TimestampNs,
        Time,
        Interval,
        Uuid,
        Json,
    ]
};

impl Coded for DataType {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Decimal { precision, scale } => (DECIMAL, (*precision, *scale)).put(out),
            Self::List(item) => (LIST, item.clone()).put(out),
            Self::Struct(fields) => {
                (STRUCT, fields.len()).put(out);
                fields.iter().for_each(|field| (field.name.clone(), field.data_type.clone()).put(out));
            }
            simple => {
                let place = SIMPLE_TYPES.iter().position(|known| known == simple).expect("every type is listed");
                (FIRST_SIMPLE + place).put(out);
            }
        }
    }

    fn take(input: &mut Input) -> Result<Self> {
        take_type(input, 0)
    }
}

fn take_type(input: &mut Input, depth: usize) -> Result<DataType> {
    require(depth <= MAX_NESTING)?;
    Ok(match take(input)? {
        DECIMAL => take(input).map(|(precision, scale)| DataType::Decimal { precision, scale })?,
        LIST => DataType::list_of(take_type(input, depth + 1)?),
        STRUCT => {
            let mut fields = Vec::new();
            for _ in 0..usize::take(input)? {
                fields.push(Field { name: take(input)?, data_type: take_type(input, depth + 1)? });
            }
            DataType::Struct(fields.into())
        }
        simple => SIMPLE_TYPES.get(simple - FIRST_SIMPLE).cloned().ok_or_else(malformed)?,
    })
}
