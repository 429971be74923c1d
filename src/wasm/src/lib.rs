//! Basalt as a WebAssembly module: the engine's dispatcher, given a worker's port, clock and threads.
//!
//! Bytes cross the boundary by address, and the worker's script copies them. wasm-bindgen's own copying trusts a view
//! of the memory that is too short just after another thread has grown it.
#![cfg(target_arch = "wasm32")]

mod clock;
mod files;
mod threads;

use std::sync::Arc;

use basalt::dispatch::{ClientId, Clients, Dispatcher, Post, Token};
use basalt::{Files, Options, ThreadCachingAllocator, Tuning};
use wasm_bindgen::prelude::*;

pub use clock::HostClock;
use files::{EngineFile, HostFile};

#[global_allocator]
static ALLOCATOR: ThreadCachingAllocator = ThreadCachingAllocator;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "{ post(address: number, length: number): void }")]
    pub type Outbox;

    /// Sends the client a copy of these bytes.
    #[wasm_bindgen(method)]
    fn post(this: &Outbox, address: *const u8, length: usize);
}

fn post_to(outbox: Outbox) -> Post {
    Box::new(move |frame| outbox.post(frame.as_ptr(), frame.len()))
}

/// A database, and the calls of its clients. The one that made it is client 0.
#[wasm_bindgen]
pub struct Engine {
    clients: Clients,
    inbox: Vec<u8>,
}

#[wasm_bindgen]
impl Engine {
    /// Up to `helpers` workers may later call `runHelper` on the same memory.
    #[wasm_bindgen(constructor)]
    pub fn new(outbox: Outbox, memory_limit: f64, helpers: usize, tiny_tuning: bool) -> Self {
        // Left alone, a panic is a trap that says only "unreachable". The hook is shared by all threads.
        std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&format!("a bug in Basalt {panic}"))));
        let options = Options {
            memory_limit: memory_limit as u64,
            clock: Arc::new(HostClock),
            pool: threads::plan_pool(helpers),
            tuning: if tiny_tuning { Tuning::tiny() } else { Tuning::default() },
        };
        Self { clients: Clients::new(Dispatcher::open(options, post_to(outbox))), inbox: Vec::new() }
    }

    /// Gives it the files for a request to mount or restore.
    pub fn mount(&mut self, data: EngineFile, log: EngineFile) {
        self.clients.mount(Files { data: HostFile::boxed(data), log: HostFile::boxed(log) });
    }

    pub fn join(&mut self, client: ClientId, outbox: Outbox) {
        self.clients.join(client, post_to(outbox));
    }

    pub fn leave(&mut self, client: ClientId) {
        self.clients.leave(client);
    }

    #[wasm_bindgen(js_name = makeWay)]
    pub fn make_way(&mut self, silent: ClientId) {
        self.clients.make_way(silent);
    }

    /// Gives the address at which to write `length` bytes, before calling `request` or `feed`.
    pub fn inbox(&mut self, length: usize) -> *mut u8 {
        self.inbox = vec![0; length];
        self.inbox.as_mut_ptr()
    }

    pub fn request(&mut self, client: ClientId) {
        if let Some(dispatcher) = self.clients.get(client) {
            dispatcher.request(&std::mem::take(&mut self.inbox));
        }
    }

    pub fn feed(&mut self, token: f64, client: ClientId) {
        if let Some(dispatcher) = self.clients.get(client) {
            dispatcher.feed(token as Token, std::mem::take(&mut self.inbox));
        }
    }

    /// Like `turn`, but serves only the calls that have just arrived.
    #[wasm_bindgen(js_name = shortTurn)]
    pub fn short_turn(&mut self, client: ClientId) -> Option<f64> {
        self.clients.short_turn(client).map(|rest| rest.as_secs_f64() * 1e3)
    }

    /// Works for a few milliseconds, and gives the milliseconds until the next turn is due, if one is.
    pub fn turn(&mut self) -> Option<f64> {
        self.clients.turn().map(|rest| rest.as_secs_f64() * 1e3)
    }
}
