//! A connection's settings, SET and the SET_VAR hint.

use basalt_compute::text::{display, parse_boolean};
use basalt_compute::zone::Zone;
use basalt_storage::{MAIN_SCHEMA, Store, fold_name};
use basalt_types::{Result, error};
use sqlparser::ast::{self, Ident};

use super::location::Locate;
use super::{Action, Binder};
use crate::JoinSettings;
use crate::remote::Attachment;
use crate::route::{Offload, Routing};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    /// Whether `/` on integers truncates, as `//` does.
    pub integer_division: bool,
    pub time_zone: Zone,
    /// Where names without a schema are created, and first looked for.
    pub schema: String,
    pub routing: Routing,
    /// The store of a new table that names no engine. If absent, its keys decide.
    pub default_store: Option<Store>,
    /// How long a write waits for another transaction to end.
    pub lock_wait_ms: u64,
    /// The most threads and bytes that queries may use; 0 for no limit of their own.
    pub analytics_threads: u64,
    pub analytics_memory_limit: u64,
    pub join: JoinSettings,
    pub read_stopped_views: bool,
    /// Changed by ATTACH and DETACH, not by SET.
    pub attached: Vec<Attachment>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            integer_division: false,
            time_zone: Zone::UTC,
            schema: MAIN_SCHEMA.into(),
            routing: Routing::default(),
            default_store: None,
            lock_wait_ms: 5000,
            analytics_threads: 0,
            analytics_memory_limit: 0,
            join: JoinSettings::default(),
            read_stopped_views: false,
            attached: Vec::new(),
        }
    }
}

struct Setting {
    name: &'static str,
    takes: &'static str,
    get: fn(&Settings) -> String,
    set: fn(&mut Settings, &str) -> Option<()>,
}

const OFFLOADS: [(&str, Offload); 3] = [("OFF", Offload::Off), ("ON", Offload::On), ("FORCED", Offload::Forced)];

const SETTINGS: &[Setting] = &[
    Setting {
        name: "integer_division",
        takes: "true or false",
        get: |settings| settings.integer_division.to_string(),
        set: |settings, text| parse_boolean(text.as_bytes()).map(|value| settings.integer_division = value),
    },
    Setting {
        name: "TimeZone",
        takes: "a name such as 'Europe/Oslo', or an offset such as '+02:00'",
        get: |settings| settings.time_zone.name().into(),
        set: |settings, text| Zone::find(text).ok().map(|zone| settings.time_zone = zone),
    },
    Setting {
        name: "schema",
        takes: "the name of a schema",
        get: |settings| settings.schema.clone(),
        set: |settings, text| (!text.is_empty()).then(|| settings.schema = text.into()),
    },
    Setting {
        name: "use_secondary_engine",
        takes: "OFF, ON or FORCED",
        get: |settings| OFFLOADS[settings.routing.offload as usize].0.into(),
        set: |settings, text| {
            let named = OFFLOADS.iter().position(|(name, _)| name.eq_ignore_ascii_case(text));
            OFFLOADS.get(named.or(text.parse().ok())?).map(|(_, offload)| settings.routing.offload = *offload)
        },
    },
    Setting {
        name: "secondary_engine_cost_threshold",
        takes: "a number",
        get: |settings| settings.routing.threshold.to_string(),
        set: |settings, text| number(text).map(|cost| settings.routing.threshold = cost as u64),
    },
    Setting {
        name: "default_storage_engine",
        takes: "row, column or auto",
        get: |settings| settings.default_store.map_or("auto", Store::name).into(),
        set: |settings, text| {
            settings.default_store = if text.eq_ignore_ascii_case("auto") { None } else { Some(store_named(text)?) };
            Some(())
        },
    },
    Setting {
        name: "lock_wait_timeout",
        takes: "a number of seconds",
        get: |settings| (settings.lock_wait_ms as f64 / 1e3).to_string(),
        set: |settings, text| amount(text, 1e3).map(|millis| settings.lock_wait_ms = millis),
    },
    Setting {
        name: "analytics_threads",
        takes: "a number of threads, or 0 for all",
        get: |settings| settings.analytics_threads.to_string(),
        set: |settings, text| text.parse().ok().map(|threads| settings.analytics_threads = threads),
    },
    Setting {
        name: "analytics_memory_limit",
        takes: "a number of bytes, a size such as '200MB', or 0 for no limit",
        get: |settings| settings.analytics_memory_limit.to_string(),
        set: |settings, text| size(text).map(|bytes| settings.analytics_memory_limit = bytes),
    },
    Setting {
        name: "read_stopped_views",
        takes: "true or false",
        get: |settings| settings.read_stopped_views.to_string(),
        set: |settings, text| parse_boolean(text.as_bytes()).map(|value| settings.read_stopped_views = value),
    },
    Setting {
        name: "state_limit",
        takes: "a size such as '200MB', or 0 for half the memory limit",
        get: |settings| settings.join.state_limit.to_string(),
        set: |settings, text| size(text).map(|bytes| settings.join.state_limit = bytes),
    },
    Setting {
        name: "join_joiners",
        takes: "a number from 1 to 64, or 0 to choose by the threads",
        get: |settings| settings.join.joiners.to_string(),
        set: |settings, text| up_to(text, JoinSettings::MOST_JOINERS).map(|joiners| settings.join.joiners = joiners),
    },
    Setting {
        name: "join_routing",
        takes: "adaptive or hash",
        get: |settings| if settings.join.spreads_hot_keys { "adaptive" } else { "hash" }.into(),
        set: |settings, text| {
            let named = ["hash", "adaptive"].iter().position(|name| name.eq_ignore_ascii_case(text));
            named.map(|named| settings.join.spreads_hot_keys = named == 1)
        },
    },
    Setting {
        name: "join_threshold_r",
        takes: "a number from 0 to 30",
        get: |settings| settings.join.r.to_string(),
        set: |settings, text| up_to(text, 30).map(|r| settings.join.r = r),
    },
    Setting {
        name: "join_threshold_l",
        takes: "a number from 0 to 62",
        get: |settings| settings.join.l.to_string(),
        set: |settings, text| up_to(text, 62).map(|l| settings.join.l = l),
    },
    Setting {
        name: "join_threshold_p",
        takes: "a chance from 0.00001 to 1",
        get: |settings| (1.0 / settings.join.samples_per_decay as f64).to_string(),
        set: |settings, text| {
            let chance = number(text).filter(|chance| (1e-5..=1.0).contains(chance));
            chance.map(|chance| settings.join.samples_per_decay = chance.recip().round() as u64)
        },
    },
];

fn up_to(text: &str, most: u32) -> Option<u32> {
    text.parse().ok().filter(|number| *number <= most)
}

fn number(text: &str) -> Option<f64> {
    basalt_compute::text::parse_double(text.trim().as_bytes()).filter(|number| !number.is_nan())
}

fn amount(text: &str, unit: f64) -> Option<u64> {
    number(text).filter(|number| *number >= 0.0).map(|number| (number * unit) as u64)
}

fn size(text: &str) -> Option<u64> {
    const UNITS: [(&str, u32); 6] =
        [("kb", 1000), ("mb", 1_000_000), ("gb", 1_000_000_000), ("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30)];
    let text = text.to_ascii_lowercase();
    let with_unit = UNITS.iter().find_map(|(name, unit)| amount(text.strip_suffix(name)?, (*unit).into()));
    with_unit.or_else(|| amount(&text, 1.0))
}

/// The store that an engine's name stands for.
pub fn store_named(name: &str) -> Option<Store> {
    match fold_name(name).as_str() {
        "row" | "innodb" => Some(Store::Row),
        "column" | "tianmu" | "rapid" => Some(Store::Column),
        _ => None,
    }
}

impl Settings {
    /// With no value, goes back to the default.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        // MySQL's spelling.
        let name = if name.eq_ignore_ascii_case("time_zone") { "TimeZone" } else { name };
        let Some(setting) = SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name)) else {
            let error = error!(InvalidArgument, "There is no setting \"{name}\"");
            return Err(error.suggest(name, SETTINGS.iter().map(|setting| setting.name)));
        };
        let value = value.map_or_else(|| (setting.get)(&Self::default()), str::to_owned);
        (setting.set)(self, &value)
            .ok_or_else(|| error!(InvalidArgument, "{name} must be set to {}, not '{value}'", setting.takes))
    }

    /// Each setting's name and value.
    pub fn list(&self) -> impl Iterator<Item = (&'static str, String)> {
        SETTINGS.iter().map(|setting| (setting.name, (setting.get)(self)))
    }
}

impl<'a> Binder<'a> {
    pub(super) fn set(&mut self, name: &Ident, value: Option<&'a ast::Expr>) -> Result<Action> {
        let mut settings = self.settings.clone();
        settings.set(&name.value, None).at(name)?;
        if let Some(syntax) = value {
            let text = match syntax {
                ast::Expr::Identifier(word) => word.value.clone(),
                _ => {
                    let value = self.constant(syntax, "SET")?;
                    let literal = value.as_literal().ok_or_else(|| error!(InvalidArgument, "SET takes a plain value"));
                    display(literal.at(syntax)?, &value.data_type)
                }
            };
            settings.set(&name.value, Some(&text)).at(syntax)?;
        }
        if name.value.eq_ignore_ascii_case("schema") {
            return self.use_schema(&settings.schema);
        }
        Ok(Action::Set(settings))
    }

    pub(super) fn use_schema(&self, name: &str) -> Result<Action> {
        Ok(Action::Set(Settings { schema: self.catalog.schema(name)?.to_owned(), ..self.settings.clone() }))
    }
}
