//! The system tables of streams and joins.

use basalt_compute::text::display;
use basalt_plan::view_settings;
use basalt_storage::{Catalog, Table};
use basalt_stream::Report;
use basalt_types::Value;

use super::plan::{START, state_limit, view_of_part};
use crate::Database;
use crate::system::{Rows, count};

fn time(stream: &Table, stored: Option<i64>) -> Value {
    let data_type = stream.schema.watermark().map(|watermark| &stream.columns[watermark.column].data_type);
    let text =
        |(stored, data_type): (i64, _)| display(&Value::from_stored_integer(stored.into(), data_type), data_type);
    stored.zip(data_type).map(text).into()
}

pub(crate) fn tables(catalog: &Catalog, database: &Database) -> [(&'static str, &'static str, Rows); 5] {
    let streams = || catalog.visible_tables().filter(|table| table.schema.stream.is_some());
    let (now, joins) = (database.task_context().clock.now(), database.streams().reports.read());
    let stream_row = |stream: &Table| {
        let figures = [stream.next_row_id(), stream.progress.late_rows, stream.rows(), stream.data_bytes()].map(count);
        let is_idle = database.streams().idle.is_idle(stream.id, now).into();
        [&[stream.name.as_str().into(), time(stream, stream.progress.watermark)][..], &figures, &[is_idle]].concat()
    };
    let late_rows = streams().flat_map(|stream| {
        stream.progress.latest_late.iter().map(|late| {
            let [at, watermark] = [late.time, late.watermark].map(|stored| time(stream, Some(stored)));
            vec![stream.name.as_str().into(), at, watermark, (*late.json).into()]
        })
    });
    let views = catalog.tables().filter(|view| view.schema.view_option(START).is_some());
    [
        (
            "streams",
            "name watermark rows:n late_rows:n kept_rows:n kept_bytes:n is_idle:b",
            streams().map(|stream| stream_row(stream)).collect(),
        ),
        ("late_rows", "stream time watermark data", late_rows.collect()),
        (
            "stream_views",
            "name state_bytes:n state_limit:n error",
            views.map(|view| view_row(view, catalog, &joins, database)).collect(),
        ),
        (
            "joiners",
            "view_name join_id:n side joiner:n stored:n probes:n pairs:n work:n state_rows:n state_bytes:n",
            joins.iter().flat_map(joiner_rows).collect(),
        ),
        (
            "hot_keys",
            "view_name join_id:n key share:f is_hot:b left_joiners:n right_joiners:n",
            joins.iter().flat_map(hot_key_rows).collect(),
        ),
    ]
}

fn view_row(view: &Table, catalog: &Catalog, joins: &[Report], database: &Database) -> Vec<Value> {
    let own = joins.iter().filter(|join| join.view.as_deref() == Some(&view.name));
    let in_joins = own.flat_map(|join| join.loads.iter().flatten()).map(|load| load.state_bytes);
    let in_parts = catalog.tables().filter(|part| view_of_part(part) == Some(view.id)).map(|part| part.data_bytes());
    let settings = view.schema.view.as_ref().and_then(|own| view_settings(own).ok());
    let limit = settings.map(|settings| count(state_limit(&settings, database.budget())));
    vec![
        view.name.as_str().into(),
        count(in_joins.chain(in_parts).sum()),
        limit.into(),
        view.schema.stop_reason().into(),
    ]
}

fn join_row(join: &Report, rest: &[Value]) -> Vec<Value> {
    [&[join.view.as_deref().into(), count(join.id)], rest].concat()
}

fn joiner_rows(join: &Report) -> Rows {
    let mut rows = Rows::new();
    for (side, loads) in ["left", "right"].into_iter().zip(&join.loads) {
        for (number, load) in (0..).zip(loads) {
            let figures =
                [number, load.stored, load.probes, load.pairs, load.work(), load.state_rows, load.state_bytes];
            rows.push(join_row(join, &[&[side.into()], &figures.map(count)[..]].concat()));
        }
    }
    rows
}

fn hot_key_rows(join: &Report) -> Rows {
    let rows = join.hot_keys.iter().map(|hot| {
        let [left, right] = hot.joiners.map(|joiners| count(joiners.into()));
        join_row(join, &[(*hot.key).into(), hot.share.into(), hot.is_hot.into(), left, right])
    });
    rows.collect()
}
