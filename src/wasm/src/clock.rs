use std::time::Duration;

use basalt::Clock;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn milliseconds_since_origin() -> f64;

    /// Each worker has an origin of its own.
    #[wasm_bindgen(thread_local_v2, js_namespace = performance, js_name = timeOrigin)]
    static TIME_ORIGIN: f64;

    #[wasm_bindgen(js_namespace = Date, js_name = now)]
    fn unix_milliseconds() -> f64;

    #[wasm_bindgen(js_namespace = Math)]
    fn random() -> f64;
}

/// The clocks of the JavaScript host, from whichever thread asks.
pub struct HostClock;

impl Clock for HostClock {
    fn now(&self) -> Duration {
        let milliseconds = TIME_ORIGIN.with(|origin| origin + milliseconds_since_origin());
        Duration::from_micros((milliseconds * 1e3) as u64)
    }

    fn unix_micros(&self) -> i64 {
        unix_milliseconds() as i64 * 1000
    }

    fn entropy(&self) -> u64 {
        random().to_bits()
    }
}
