//! The requests of stored databases, backups and replicas.

use basalt_types::{Result, bail};

use super::Dispatcher;
use super::wire::{Reader, Token};

impl Dispatcher {
    pub(super) fn accept_storage(&mut self, _token: Token, _kind: u8, _reader: Reader) -> Result<()> {
        self.files = self.files.take().filter(|_| false);
        bail!(Unsupported, "this build has no storage")
    }
}
