//! Damaged files, wrong keys, and what encrypted files give away.

use std::collections::HashSet;

use basalt::{Encryption, ErrorCode, Restore, Result, Secret, Storage};

use super::simulated::{Image, SimulatedDisk};
use super::{backup, dump, key, open, open_with, restore, tiny};

const SECRETS: [&str; 6] = ["patients", "diagnosis", "influenza", "Margarethe", "visits", "follow-up"];

/// A checkpoint with both stores, and three commits in the log, as a killed process leaves them.
fn sample(key_byte: u8) -> (Image, Vec<String>) {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, key_byte).unwrap();
    let script = "CREATE TABLE patients (name VARCHAR PRIMARY KEY, diagnosis VARCHAR);
        INSERT INTO patients VALUES ('Margarethe', 'influenza');
        CREATE TABLE visits AS SELECT 'follow-up' AS kind FROM range(9)";
    connection.execute_script(script).unwrap();
    connection.database().checkpoint().wait().unwrap();
    let script = "INSERT INTO patients VALUES ('Margarethe II', 'influenza');
        INSERT INTO visits VALUES ('follow-up'); UPDATE patients SET diagnosis = 'influenza B'";
    connection.execute_script(script).unwrap();
    (disk.image(), dump(&connection).unwrap())
}

fn read(image: Image, key_byte: u8) -> Result<Vec<String>> {
    dump(&open(&SimulatedDisk::with(image), key_byte)?)
}

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn no_flipped_byte_changes_what_is_read() {
    for key_byte in [0, 1] {
        let (image, expected) = sample(key_byte);
        for (file, name) in basalt::Files::NAMES.into_iter().enumerate() {
            let mut reported = 0;
            let is_blank = |at: usize| image[file][at.saturating_sub(16)..].iter().take(32).all(|&byte| byte == 0);
            for at in (0..image[file].len()).filter(|&at| !is_blank(at) || at % 64 == 0) {
                let mut damaged = image.clone();
                damaged[file][at] ^= 1 << (at % 8);
                match read(damaged, key_byte) {
                    Ok(rows) => assert_eq!(rows, expected, "byte {at} of {name}"),
                    Err(error) if error.code == ErrorCode::NewerFormat => assert!((8..12).contains(&(at % 4096))),
                    Err(error) => {
                        assert!(error.code == ErrorCode::Corrupt && error.message.contains(name), "{at}: {error}");
                        reported += 1;
                    }
                }
            }
            assert!(reported > 200, "{name}");
        }
    }
}

#[test]
fn a_damaged_column_is_named_and_leaves_the_rest_usable() {
    let disk = SimulatedDisk::default();
    let connection = open(&disk, 0).unwrap();
    connection.execute("CREATE TABLE t AS SELECT i, (i + 0.5)::DOUBLE AS half FROM range(2000) t(i)", &[]).unwrap();
    let mut image = disk.image();
    let at = image[0].windows(8).position(|bytes| bytes == 1000.5f64.to_le_bytes()).unwrap();
    image[0][at + 8] ^= 1;
    let connection = open(&SimulatedDisk::with(image), 0).unwrap();
    let error = connection.query("SELECT sum(half) FROM t", &[]).unwrap_err();
    assert!(error.code == ErrorCode::Corrupt && error.message.contains("column \"half\" of table \"t\""), "{error}");
    assert_eq!(backup(&connection).unwrap_err().code, ErrorCode::Corrupt);
    connection.execute_script("CREATE TABLE saved AS SELECT i FROM t; DROP TABLE t").unwrap();
    backup(&connection).unwrap();
}

#[test]
fn missing_short_and_mismatched_files_are_refused_untouched() {
    let ([data, log], _) = sample(0);
    let disk = SimulatedDisk::with([data.clone(), log.clone()]);
    let connection = open(&disk, 0).unwrap();
    connection.database().checkpoint().wait().unwrap();
    let [_, closed_log] = disk.image();
    connection.execute("DELETE FROM patients", &[]).unwrap();
    let ([_, later_log], [_, foreign_log]) = (disk.image(), sample(0).0);
    let mut newer = data.clone();
    newer[8] += 1;
    let cases = [
        ([Vec::new(), closed_log], ErrorCode::Corrupt),
        ([data.clone(), Vec::new()], ErrorCode::Corrupt),
        ([data[..data.len() - 1].to_vec(), log.clone()], ErrorCode::Corrupt),
        ([data[..600].to_vec(), log.clone()], ErrorCode::Corrupt),
        ([vec![0; data.len()], log.clone()], ErrorCode::Corrupt),
        ([b"a shopping list".to_vec(), Vec::new()], ErrorCode::Corrupt),
        ([data.clone(), foreign_log], ErrorCode::Corrupt),
        ([data.clone(), later_log], ErrorCode::Corrupt),
        ([newer, log], ErrorCode::NewerFormat),
    ];
    for (case, (image, code)) in cases.into_iter().enumerate() {
        let disk = SimulatedDisk::with(image.clone());
        assert_eq!(open(&disk, 0).err().map(|error| error.code), Some(code), "case {case}");
        assert_eq!(disk.image(), image, "case {case}");
    }
}

#[test]
fn encrypted_files_and_backups_hold_no_name_and_no_value() {
    for key_byte in [0, 1] {
        let (image, _) = sample(key_byte);
        let file = backup(&open(&SimulatedDisk::with(image.clone()), key_byte).unwrap()).unwrap();
        for secret in SECRETS {
            assert_eq!([has(&image.concat(), secret), has(&file, secret)], [key_byte == 0; 2], "{secret}");
        }
    }
}

#[test]
fn a_new_key_leaves_nothing_that_the_old_one_could_read() {
    for (old, new) in [(0, 1), (1, 2), (2, 0)] {
        let (image, expected) = sample(old);
        let disk = SimulatedDisk::with(image.clone());
        let connection = open(&disk, old).unwrap();
        connection.database().change_key(key(new)).wait().unwrap();
        assert_eq!(dump(&connection).unwrap(), expected);
        assert_eq!(read(disk.image(), old).unwrap_err().code, ErrorCode::WrongKey);
        assert_eq!(read(disk.image(), new).unwrap(), expected);
        let (before, after) = (image.concat(), disk.image().concat());
        let pieces = HashSet::<&[u8]>::from_iter(before.windows(24).filter(|piece| !piece.contains(&0)));
        assert!(!after.windows(24).any(|piece| pieces.contains(piece)));
        assert!(new == 0 || !SECRETS.iter().any(|secret| has(&after, secret)));
    }
}

#[test]
fn no_plain_text_outlasts_a_crash_while_a_key_is_set_or_an_encrypted_restore() {
    let is_clean = |disk: &SimulatedDisk| !SECRETS.iter().any(|secret| has(&disk.image().concat(), secret));
    let disk = SimulatedDisk::with(sample(0).0);
    let connection = open(&disk, 0).unwrap();
    let (plain, file) = (disk.image(), backup(&connection).unwrap());
    disk.medium().rng = Some(fastrand::Rng::with_seed(1));
    connection.database().change_key(key(1)).wait().unwrap();
    let crashed = std::mem::take(&mut disk.medium().crashes).into_iter().map(SimulatedDisk::with);
    let encrypted = Vec::from_iter(crashed.filter(|disk| open(disk, 1).is_ok()));
    assert!(encrypted.len() > 3 && encrypted.iter().all(is_clean));

    let disk = SimulatedDisk::with(plain);
    let storage = Storage { files: Some(disk.files()), key: key(1) };
    restore(&file, storage, Restore { backup_key: None, overwrite: true }).unwrap();
    assert!(is_clean(&disk));
}

#[test]
fn the_same_commit_on_two_copies_of_the_files_is_encrypted_differently() {
    let (image, _) = sample(1);
    let frames = [(); 2].map(|()| {
        let disk = SimulatedDisk::with(image.clone());
        open(&disk, 1).unwrap().execute("INSERT INTO patients VALUES (repeat('a', 200), NULL)", &[]).unwrap();
        let [_, log] = disk.image();
        let start = log.iter().zip(&image[1]).take_while(|(new, old)| new == old).count();
        log[start + 50..start + 250].to_vec()
    });
    assert!(frames[0].iter().zip(&frames[1]).filter(|(one, other)| one == other).count() < 20);
}

#[test]
fn a_wrong_key_is_its_own_error() {
    let passphrase = |text: &str| Secret::Passphrase(text.into());
    let disk = SimulatedDisk::default();
    let open = |secret: Option<Secret>| open_with(&disk, secret.map(|secret| Encryption::new(secret).unwrap()), tiny());
    assert_eq!(open(Some(passphrase(""))).err().unwrap().code, ErrorCode::InvalidArgument);
    let connection = open(Some(passphrase("caf\u{e9}"))).unwrap();
    connection.database().check_key(Some(&passphrase("cafe\u{301}"))).unwrap();
    let image = disk.image();
    assert_eq!(open(Some(passphrase("cafe"))).err().unwrap().code, ErrorCode::WrongKey);
    for wrong in [None, Some(Secret::Bytes([1; 32]))] {
        assert_eq!(connection.database().check_key(wrong.as_ref()).unwrap_err().code, ErrorCode::WrongKey);
        assert_eq!(open(wrong).err().unwrap().code, ErrorCode::WrongKey);
    }
    assert_eq!(disk.image(), image);
    assert_eq!(read(sample(0).0, 1).unwrap_err().code, ErrorCode::WrongKey);
}
