//! Builds the stations, and tries them on no rows to find what is wrong with a configuration.

use std::sync::Arc;
use std::time::Duration;

use basalt_types::{Error, Result, bail};

use super::board::{Board, Inlet};
use super::dock::Dock;
use super::station::{Duty, Metrics, Station};
use crate::config::{Config, FilterKind, Format, Input, Step};
use crate::filter::{Environment, Filter, Multiline};
use crate::framer::Framer;
use crate::parcel::{Decoding, Parcel};
use crate::rows::{MESSAGE, Rows};
use crate::table::Target;

/// The least that rows wait for a commit if no input is live. Full packs are cheaper than merging short ones.
const BULK_LINGER: Duration = Duration::from_secs(1);

pub fn at_station(name: &str, error: Error) -> Error {
    error.without_position().reword(|message| format!("In the pipeline's station \"{name}\": {message}"))
}

fn kind_name(kind: &FilterKind) -> &'static str {
    match kind {
        FilterKind::Multiline { .. } => "multiline",
        FilterKind::Grok { .. } => "grok",
        FilterKind::Date { .. } => "date",
        FilterKind::Json { .. } => "json",
        FilterKind::KeyValue { .. } => "kv",
        FilterKind::Where(_) => "where",
        FilterKind::Select(_) => "select",
        FilterKind::Shed(_) => "shed",
        FilterKind::HostFilter => "function",
        FilterKind::HostOutput | FilterKind::Table => "output",
    }
}

pub fn assemble(
    Config { inputs, steps, mut options }: Config,
    targets: &[Arc<Target>],
    environment: &Environment,
) -> Result<Board> {
    let context = &environment.context;
    let parse = |name: &str| Station::new(Duty::Filter(Filter::Parse), Metrics::new(name, "parse", context.threads()));
    let gives_lines = |input: &Input| matches!(input.format, Some(Format::Lines));
    let mut stations = Vec::from_iter((!inputs.iter().all(gives_lines)).then(|| parse("parse")));
    let mut samples = Vec::from_iter(inputs.iter().map(|input| sample(input, &steps, environment)));
    let (mut targets, mut patience, mut has_only_lines) = (targets.iter(), None, true);
    for Step { name, kind, mut workers } in steps {
        let kind_name = kind_name(&kind);
        let is_lines = matches!(kind, FilterKind::Where(_) | FilterKind::Shed(_));
        let duty = match kind {
            FilterKind::Multiline { .. }
                if !has_only_lines || samples.iter().any(|sample| sample.decoding.is_some()) =>
            {
                bail!(
                    InvalidArgument,
                    "multiline joins lines, so the inputs must give lines, and only where and shed may come before it"
                )
            }
            FilterKind::Multiline { pattern, negate, joins_next, most_lines, timeout } => {
                (patience, workers) = (Some(timeout), inputs.len());
                Multiline::new(pattern, negate, joins_next, most_lines, inputs.len()).map(Duty::Multiline)
            }
            FilterKind::Shed(policy) => Ok(Duty::Shed(policy)),
            FilterKind::HostFilter => Ok(Duty::HostFilter),
            FilterKind::HostOutput => Ok(Duty::HostOutput),
            FilterKind::Table => Ok(Duty::Table(targets.next().expect("each table has a target").clone())),
            kind => Filter::new(kind).map(|filter| Duty::Filter(filter.expect("the other kinds are above"))),
        };
        has_only_lines &= is_lines;
        let duty = duty.map_err(|error| at_station(&name, error))?;
        let is_host_filter = matches!(duty, Duty::HostFilter);
        stations.push(Station::new(duty, Metrics::new(&name, kind_name, workers)));
        if is_host_filter {
            stations.push(parse(&name));
            stations.last_mut().into_iter().for_each(|station| station.is_hidden = true);
        }
    }
    for station in &mut stations {
        try_out(station, &mut samples, environment).map_err(|error| at_station(&station.metrics.name, error))?;
    }
    let needs_order = |station: &Station| matches!(*station.duty, Duty::Multiline(_) | Duty::Shed(_));
    let ordered = if options.is_ordered { stations.len() } else { stations.iter().rposition(needs_order).unwrap_or(0) };
    stations[..ordered].iter_mut().for_each(|station| station.keeps_order = true);

    options.queue_bytes = options.queue_bytes.min(context.budget.limit() / 64).max(1);
    let linger =
        if inputs.iter().any(|input| input.is_live) { options.linger } else { options.linger.max(BULK_LINGER) };
    let dock = Dock::new(inputs.len(), linger, context);
    let inlet = |(index, input): (usize, Input)| Inlet {
        metrics: Metrics::new(&input.name, "input", 1),
        patience: patience.filter(|_| input.is_live),
        framer: Some(Box::new(Framer::new(index, input))),
        arrivals: Default::default(),
        flush_at: None,
        taken: 0,
    };
    let (inlets, letters) =
        (inputs.into_iter().enumerate().map(inlet).collect(), Metrics::new("deadLetter", "deadLetter", 1));
    Ok(Board { options, inlets, stations, dock, letters, on_host: Vec::new(), halted: 0, changes: 0, last_inlet: 0 })
}

/// No rows, with the fields that the input is known to give.
fn sample(input: &Input, steps: &[Step], environment: &Environment) -> Parcel {
    let reads_message = |step: &Step| match &step.kind {
        FilterKind::Multiline { .. } => Some(true),
        FilterKind::Grok { field, .. } | FilterKind::Json { field, .. } | FilterKind::KeyValue { field, .. } => {
            Some(field == MESSAGE)
        }
        FilterKind::Shed(_) => None,
        FilterKind::Where(condition) if condition.contains(MESSAGE) => None,
        _ => Some(false),
    };
    let (mut parcel, types) = (Parcel::new(0, 0, &environment.context.budget), input.types.clone());
    parcel.decoding = match &input.format {
        Some(Format::Lines) => None,
        None if steps.iter().find_map(reads_message) == Some(true) => None,
        Some(Format::Csv { names, .. }) if !names.is_empty() => {
            Some(Decoding::Csv { delimiter: b',', names: names.clone(), types })
        }
        _ => Some(Decoding::Json(types)),
    }
    .map(Arc::new);
    parcel
}

fn try_out(station: &mut Station, samples: &mut [Parcel], environment: &Environment) -> Result<()> {
    for sample in samples {
        match &*station.duty {
            Duty::Filter(filter) => {
                filter.apply(sample, &station.metrics.name, environment)?;
                // Its expressions have no meaning until their fields have types.
                sample.rows.has_open_names |= sample.rows.columns.is_empty();
            }
            Duty::HostFilter => sample.rows = Rows::open(0),
            Duty::Table(target) => {
                target.check(&sample.rows, environment)?;
                target.fit(sample, &station.metrics.name, environment)?;
                // The first value of a field decides its column's type.
                if target.evolves && sample.rows.has_open_types {
                    station.metrics.workers = 1;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
