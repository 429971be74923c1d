//! Judges the rows that a statement has added to a stream, all against the watermark from before it.

use basalt_compute::cast::cast_value;
use basalt_storage::{LateRow, ROW_ID, Table, Watermark};
use basalt_types::task::pause;
use basalt_types::vector::bounds;
use basalt_types::{Batch, DataType, Field, Result, TaskContext, Value};

const KEPT_LATE_ROWS: usize = 100;
const LONGEST_LATE_ROW: usize = 4096;

/// Takes the late rows from the insertion id `first` on out of the stream, and moves its watermark past the others.
pub async fn admit(stream: &mut Table, first: u64, context: &TaskContext) -> Result<()> {
    let Some(Watermark { column, delay }) = stream.schema.watermark() else {
        return Ok(());
    };
    let (watermark, mut latest, mut late) = (stream.progress.watermark.unwrap_or(i64::MIN), None, Vec::new());
    let (mut has_late, mut memory) = (false, context.budget.reservation("setting late rows aside"));
    for rows in stream.rows_from(first, &[column]).filter(|rows| !rows.as_ref().is_ok_and(Batch::is_empty)) {
        let (least, most) = bounds(&rows?.column(0).ints().values());
        (latest, has_late) = (latest.max(Some(most)), has_late || least < watermark);
        pause().await;
    }
    for rows in stream.rows_from(first, &[column, ROW_ID]).take_while(|_| has_late) {
        let rows = rows?;
        let (times, ids) = (rows.column(0).ints().values(), rows.column(1).ints().values());
        let count = late.len();
        late.extend(times.iter().zip(ids.iter()).filter(|(time, _)| **time < watermark).map(|(_, id)| *id as u64));
        memory.grow(24 * (late.len() - count) as u64)?;
        pause().await;
    }
    if !late.is_empty() {
        note_late(stream, &late, (column, watermark), context)?;
        stream.delete(&late, context).await?;
    }
    stream.progress.watermark = stream.progress.watermark.max(latest.map(|latest| latest.saturating_sub(delay)));
    Ok(())
}

fn note_late(stream: &mut Table, ids: &[u64], (column, watermark): (usize, i64), context: &TaskContext) -> Result<()> {
    let fields = stream.columns.iter().map(|own| Field { name: own.name.clone(), data_type: own.data_type.clone() });
    let row_type = DataType::Struct(fields.collect());
    let shown = &ids[ids.len().saturating_sub(KEPT_LATE_ROWS)..];
    let rows = stream.fetch(shown, &Vec::from_iter(0..stream.columns.len()), &context.budget)?;
    let earlier = &stream.progress.latest_late;
    let mut latest = earlier[earlier.len().saturating_sub(KEPT_LATE_ROWS - shown.len())..].to_vec();
    for row in 0..rows.len() {
        let values = stream.columns.iter().zip(rows.columns());
        let values = values.map(|(own, values)| (own.name.clone(), values.value(row, &own.data_type)));
        let json = cast_value(&Value::Struct(values.collect()), &row_type, &DataType::Json)?;
        let json = basalt_compute::text::display(&json, &DataType::Json);
        let json = json[..json.floor_char_boundary(LONGEST_LATE_ROW)].into();
        latest.push(LateRow { time: rows.column(column).ints().get(row), watermark, json });
    }
    stream.progress.late_rows += ids.len() as u64;
    stream.progress.latest_late = latest.into();
    Ok(())
}
