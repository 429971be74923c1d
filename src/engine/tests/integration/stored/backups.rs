use basalt::{Connection, ErrorCode, Restore, Result, Step, Storage};
use fastrand::Rng;

use super::simulated::SimulatedDisk;
use super::{backup, dump, key, open, restore, workload};
use crate::support::advance;

fn filled(disk: &SimulatedDisk, key_byte: u8, statements: usize) -> Connection {
    let (connection, mut rng) = (open(disk, key_byte).unwrap(), Rng::with_seed(7));
    workload::SCHEMA.iter().for_each(|sql| connection.execute_script(sql).unwrap());
    (0..statements).for_each(|_| _ = connection.execute_script(&workload::statement(&mut rng)));
    connection
}

fn in_memory(file: &[u8], key_byte: u8) -> Result<Connection> {
    restore(file, Storage::default(), Restore { backup_key: key(key_byte), overwrite: false })
}

#[test]
fn a_backup_is_of_one_moment_while_writes_and_checkpoints_go_on() {
    let disk = SimulatedDisk::default();
    filled(&disk, 1, 80).execute("CREATE TABLE big AS SELECT md5(i::VARCHAR) FROM range(15000) t(i)", &[]).unwrap();
    let expected = dump(&open(&SimulatedDisk::with(disk.image()), 1).unwrap()).unwrap();
    let (connection, mut file, mut pieces) = (open(&disk, 1).unwrap(), Vec::new(), 0);
    let mut task = connection.database().backup();
    while let Step::Rows(batch) = advance(&mut task).unwrap() {
        batch.column(0).texts().iter().for_each(|piece| file.extend_from_slice(piece));
        connection.execute_script("CREATE OR REPLACE TABLE big AS FROM range(300); DELETE FROM events").unwrap();
        connection.database().checkpoint().wait().unwrap();
        pieces += 1;
    }
    assert!(pieces > 2);
    assert_eq!(dump(&in_memory(&file, 1).unwrap()).unwrap(), expected);
    for wrong in [0, 2] {
        assert_eq!(in_memory(&file, wrong).err().unwrap().code, ErrorCode::WrongKey);
    }
}

#[test]
fn a_damaged_backup_is_refused() {
    for key_byte in [0, 1] {
        let file = backup(&filled(&SimulatedDisk::default(), key_byte, 3)).unwrap();
        let code = |file: &[u8]| in_memory(file, key_byte).err().map(|error| error.code);
        for at in (0..file.len()).filter(|at| *at < 200 || at % 23 == 0 || at + 60 > file.len()) {
            let mut damaged = file.clone();
            damaged[at] ^= 0x10;
            assert!(matches!(code(&damaged), Some(ErrorCode::Corrupt | ErrorCode::NewerFormat)), "byte {at}");
            assert_eq!(code(&file[..at]), Some(ErrorCode::Corrupt), "{at} bytes");
        }
        assert_eq!(code(&file.repeat(2)), Some(ErrorCode::Corrupt));
        assert_eq!(code(&[&file[..], b"B"].concat()), Some(ErrorCode::Corrupt));
    }
}

#[test]
fn a_restore_overwrites_only_when_asked_and_only_with_a_sound_backup() {
    let source = filled(&SimulatedDisk::default(), 0, 40);
    let (file, disk) = (backup(&source).unwrap(), SimulatedDisk::default());
    filled(&disk, 1, 5);
    let before = disk.image();
    let put = |file: &[u8], overwrite| {
        restore(file, Storage { files: Some(disk.files()), key: key(2) }, Restore { backup_key: None, overwrite })
    };
    assert_eq!(put(&file, false).err().unwrap().code, ErrorCode::AlreadyExists);
    assert_eq!(put(&file[..file.len() - 1], true).err().unwrap().code, ErrorCode::Corrupt);
    assert_eq!(disk.image(), before);
    for is_damaged in [false, true] {
        if is_damaged {
            disk.medium().current[0][..8192].fill(7);
            assert_eq!(put(&file, false).err().unwrap().code, ErrorCode::AlreadyExists);
        }
        put(&file, true).unwrap();
        assert_eq!(dump(&open(&disk, 2).unwrap()).unwrap(), dump(&source).unwrap());
    }
}
