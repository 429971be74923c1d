//! What a release has written must open in all later ones. `tests/formats` has a folder for each version of the format,
//! made by its `script.sql`. `BASALT_BLESS=1` writes the files of the current version if they are missing.

use std::fs;
use std::path::{Path, PathBuf};

use basalt::{Connection, Database, Encryption, FORMAT_VERSION, Files, Restore, Secret, Storage};

use super::simulated::SimulatedDisk;
use super::{backup, drain, dump, open, open_with, restore, tiny};
use crate::support::lines;

fn folder(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/formats/{version}"))
}

fn passphrase() -> Option<Encryption> {
    Encryption::new(Secret::Passphrase("correct horse".into())).ok()
}

fn write(folder: &Path, [checkpointed, logged]: [&str; 2]) {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, 0).unwrap();
    connection.execute_script(checkpointed).unwrap();
    connection.database().checkpoint().wait().unwrap();
    let connection = open_with(&disk, None, Default::default()).unwrap();
    connection.execute_script(logged).unwrap();
    Files::NAMES.iter().zip(disk.image()).for_each(|(name, bytes)| {
        let unused = if name.ends_with("log") { bytes.iter().rev().take_while(|&&byte| byte == 0).count() } else { 0 };
        fs::write(folder.join(name), &bytes[..bytes.len() - unused]).unwrap();
    });
    fs::write(folder.join("changes"), drain(&mut connection.database().changes(None)).unwrap().concat()).unwrap();
    connection.database().change_key(passphrase()).wait().unwrap();
    fs::write(folder.join("encrypted.backup"), backup(&connection).unwrap()).unwrap();
}

/// Also shows that the definitions still work.
fn contents(connection: &Connection) -> Vec<String> {
    let script = "INSERT INTO shop.people (name) VALUES ('new'); INSERT INTO orders VALUES (3, 'new');
        DELETE FROM shop.people WHERE id = 2;
        INSERT INTO clicks VALUES (2, '2024-01-01 00:00:01'), (2, '2024-01-01 00:02:00')";
    let before = dump(connection).unwrap();
    connection.execute_script(script).unwrap();
    let refused = connection.execute("UPDATE shop.people SET credit = -1", &[]).unwrap_err().message;
    let people = lines(connection, "SELECT *, twice(id) FROM shop.people");
    [before, dump(connection).unwrap(), people, vec![refused]].concat()
}

#[test]
fn the_files_of_every_version_open() {
    for version in 1..=FORMAT_VERSION {
        let folder = folder(version);
        let script = fs::read_to_string(folder.join("script.sql")).unwrap();
        if std::env::var_os("BASALT_BLESS").is_some() && !folder.join(Files::NAMES[0]).exists() {
            write(&folder, script.split_once("-- The checkpoint is made here.").unwrap().into());
        }
        let read = |name| fs::read(folder.join(name)).unwrap();
        let [fresh, replica] = [(); 2].map(|()| Database::open(tiny()).connect());
        fresh.execute_script(&script).unwrap();
        let expected = contents(&fresh);

        assert_eq!(contents(&open(&SimulatedDisk::with(Files::NAMES.map(read)), 0).unwrap()), expected);
        let options = Restore { backup_key: passphrase(), overwrite: false };
        assert_eq!(contents(&restore(&read("encrypted.backup"), Storage::default(), options).unwrap()), expected);
        let (task, feed) = replica.database().follow();
        task.read_from(&feed, &read("changes")[..]).unwrap();
        replica.database().promote().wait().unwrap();
        assert_eq!(contents(&replica), expected);
    }
}
