//! A stored database's files, which the worker's script has opened. `pkg/src/storage/engine-file.ts` is the other half.

use std::cell::RefCell;
use std::io;

use basalt::File;
use wasm_bindgen::prelude::*;

/// What a call gives when the disk or the quota is full. Any other negative number is another failure.
const FULL: f64 = -2.0;
const LONGEST_CAUSE: usize = 1024;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "object")]
    pub type EngineFile;

    #[wasm_bindgen(method)]
    fn size(this: &EngineFile) -> f64;
    #[wasm_bindgen(method)]
    fn read(this: &EngineFile, at: f64, address: *mut u8, length: usize) -> f64;
    #[wasm_bindgen(method)]
    fn write(this: &EngineFile, at: f64, address: *const u8, length: usize) -> f64;
    #[wasm_bindgen(method)]
    fn truncate(this: &EngineFile, size: f64) -> f64;
    #[wasm_bindgen(method)]
    fn flush(this: &EngineFile) -> f64;
    /// Writes the cause of the last failure, and gives its length.
    #[wasm_bindgen(method)]
    fn explain(this: &EngineFile, address: *mut u8, room: usize) -> usize;
}

thread_local! {
    /// A JavaScript object exists only on its own thread. On a pool's thread this is empty.
    static OPEN: RefCell<Vec<Option<EngineFile>>> = const { RefCell::new(Vec::new()) };
}

/// A place in `OPEN`.
pub struct HostFile(usize);

impl HostFile {
    pub fn boxed(file: EngineFile) -> Box<dyn File> {
        OPEN.with_borrow_mut(|open| open.push(Some(file)));
        Box::new(Self(OPEN.with_borrow(Vec::len) - 1))
    }

    fn call(&self, action: impl FnOnce(&EngineFile) -> f64) -> io::Result<u64> {
        OPEN.with_borrow(|open| {
            let file = open.get(self.0).and_then(Option::as_ref).expect("a pool's thread uses no file");
            let outcome = action(file);
            if outcome >= 0.0 {
                return Ok(outcome as u64);
            }
            let mut cause = [0; LONGEST_CAUSE];
            let length = file.explain(cause.as_mut_ptr(), cause.len());
            let kind = if outcome == FULL { io::ErrorKind::StorageFull } else { io::ErrorKind::Other };
            Err(io::Error::new(kind, String::from_utf8_lossy(&cause[..length])))
        })
    }
}

impl Drop for HostFile {
    fn drop(&mut self) {
        OPEN.with_borrow_mut(|open| open.get_mut(self.0).map(Option::take));
    }
}

impl File for HostFile {
    fn size(&self) -> io::Result<u64> {
        self.call(EngineFile::size)
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.call(|file| file.read(offset as f64, bytes.as_mut_ptr(), bytes.len())).map(drop)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.call(|file| file.write(offset as f64, bytes.as_ptr(), bytes.len())).map(drop)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.call(|file| file.truncate(size as f64)).map(drop)
    }

    fn flush(&self) -> io::Result<()> {
        self.call(EngineFile::flush).map(drop)
    }
}
