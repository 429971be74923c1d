//! Basalt as a WebAssembly module.
#![cfg(target_arch = "wasm32")]
