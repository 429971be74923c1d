//! The requests of stored databases, backups and replicas.
//!
//! | Kind | Content |
//! |---|---|
//! | 22 mount | a key. It opens the files that the host has given, if it has given any |
//! | 23 restore | a key, the backup's key, whether to overwrite. It stands in for a mount, and is fed the backup |
//! | 24 checkpoint, 30 promote, 31 position | nothing |
//! | 25 change key | a key |
//! | 26 backup | `u32` idle milliseconds. It is a cursor over the chunks of the file |
//! | 27 changes | `u32` idle milliseconds, and a position or NULL. It is a cursor too |
//! | 28 follow | nothing. It is fed a stream of changes |
//!
//! A key is NULL, or else a text or a blob that is followed by 32 random bytes.

use std::time::Duration;

use basalt_types::{DataType, Result, Value};

use super::Dispatcher;
use super::call::{Call, Starter, Turn};
use super::request::{Delivery, Mode, read_value};
use super::wire::{Reader, Token, malformed};
use crate::{Encryption, Restore, Secret, Storage};

fn read_key(reader: &mut Reader) -> Result<Option<Encryption>> {
    let secret = match read_value(reader, 0)? {
        Value::Null => return Ok(None),
        Value::Text(passphrase) => Secret::Passphrase(passphrase.to_string()),
        Value::Blob(bytes) => Secret::Bytes(bytes[..].try_into().map_err(|_| malformed())?),
        _ => return Err(malformed()),
    };
    Ok(Some(Encryption { secret, entropy: reader.fixed()? }))
}

impl Dispatcher {
    pub(super) fn accept_storage(&mut self, token: Token, kind: u8, mut reader: Reader) -> Result<()> {
        let database = self.database.clone();
        let mut delivery = Delivery::default();
        if matches!(kind, 26 | 27) {
            (delivery.mode, delivery.idle_limit) = (Mode::Stream, Duration::from_millis(reader.u32()?.into()));
        }
        let fed = |(task, feed)| (task, Some(feed));
        let (turn, start): (Turn, Starter) = match kind {
            22 => {
                let storage = Storage { files: self.files.take(), key: read_key(&mut reader)? };
                (Turn::Write, Box::new(move || (database.mount(storage), None)))
            }
            23 => {
                let storage = Storage { files: self.files.take(), key: read_key(&mut reader)? };
                let restore = Restore { backup_key: read_key(&mut reader)?, overwrite: reader.u8()? != 0 };
                (Turn::Write, Box::new(move || fed(database.restore(storage, restore))))
            }
            24 => (Turn::Read, Box::new(move || (database.checkpoint(), None))),
            25 => {
                let key = read_key(&mut reader)?;
                (Turn::Write, Box::new(move || (database.change_key(key), None)))
            }
            26 => (Turn::Read, Box::new(move || (database.backup(), None))),
            27 => {
                let after = if let Value::Text(after) = read_value(&mut reader, 0)? { Some(after) } else { None };
                (Turn::Read, Box::new(move || (database.changes(after.as_deref()), None)))
            }
            28 => (Turn::WriteLater, Box::new(move || fed(database.follow()))),
            30 => (Turn::Write, Box::new(move || (database.promote(), None))),
            31 => {
                self.send_record(token, &[("position", DataType::Varchar, database.position().into())]);
                return Ok(());
            }
            _ => return Err(malformed()),
        };
        let place = super::Place { connection: self.sessions[&0].connection.clone(), queue: 0 };
        self.enqueue(token, Call::task(start, turn, place, self.answer(token, delivery)));
        Ok(())
    }
}
