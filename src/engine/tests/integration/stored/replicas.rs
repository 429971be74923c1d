use basalt::{Connection, Database, ErrorCode, Restore, Result, Step, Storage, Task};
use fastrand::Rng;

use super::simulated::SimulatedDisk;
use super::{backup, drain, dump, open, restore, tiny, workload};
use crate::support::{advance, lines};

fn in_memory(script: &str) -> Connection {
    let connection = Database::open(tiny()).connect();
    connection.execute_script(script).unwrap();
    connection
}

fn changes_for(replica: &Connection, primary: &Connection) -> Task {
    primary.database().changes(Some(&replica.database().position()))
}

fn follow(replica: &Connection, frames: &[Vec<u8>]) -> Result<()> {
    let (task, feed) = replica.database().follow();
    task.read_from(&feed, &frames.concat()[..])
}

fn catch_up(replica: &Connection, primary: &Connection) -> Result<usize> {
    let frames = drain(&mut changes_for(replica, primary))?;
    follow(replica, &frames).map(|()| frames.concat().len())
}

#[test]
fn a_replica_keeps_up_through_cuts_and_reopenings() {
    for seed in 0..4 {
        let (mut rng, disks) = (Rng::with_seed(seed), [SimulatedDisk::default(), SimulatedDisk::default()]);
        let mut primary = if seed == 0 { in_memory("") } else { open(&disks[0], 1).unwrap() };
        let mut replica = if seed == 1 { in_memory("") } else { open(&disks[1], 2).unwrap() };
        workload::SCHEMA.iter().for_each(|sql| primary.execute_script(sql).unwrap());
        let mut changes = changes_for(&replica, &primary);
        for _ in 0..60 {
            for _ in 0..rng.usize(..4) {
                _ = primary.execute_script(&format!("BEGIN; {}; COMMIT", workload::transaction(&mut rng).join(";")));
            }
            let bytes = drain(&mut changes).unwrap().concat();
            let arrived = if rng.u8(..5) == 0 { rng.usize(..=bytes.len()) } else { bytes.len() };
            let (mut task, feed) = replica.database().follow();
            bytes[..arrived].chunks(rng.usize(1..300)).for_each(|piece| feed.push(piece.to_vec()));
            assert!(matches!(advance(&mut task).unwrap(), Step::Waiting));
            drop(task);
            if arrived == bytes.len() {
                assert_eq!(replica.database().position(), primary.database().position(), "seed {seed}");
                assert_eq!(dump(&replica).unwrap(), dump(&primary).unwrap(), "seed {seed}");
                continue;
            }
            match rng.bool() {
                true if seed != 0 => primary = open(&disks[0], 1).unwrap(),
                false if seed != 1 => replica = open(&disks[1], 2).unwrap(),
                _ => {}
            }
            changes = changes_for(&replica, &primary);
        }
    }
}

#[test]
fn a_replica_that_is_a_little_behind_gets_no_snapshot() {
    let (disk, replica) = (SimulatedDisk::default(), in_memory(""));
    let primary = open(&disk, 0).unwrap();
    primary.execute("CREATE TABLE t AS SELECT i FROM range(3000) t(i)", &[]).unwrap();
    let snapshot = catch_up(&replica, &primary).unwrap();
    primary.execute("INSERT INTO t VALUES (-1)", &[]).unwrap();
    primary.database().checkpoint().wait().unwrap();
    assert!(catch_up(&replica, &primary).unwrap() < snapshot / 20);
    primary.execute("INSERT INTO t VALUES (-2)", &[]).unwrap();
    assert!(catch_up(&replica, &open(&disk, 0).unwrap()).unwrap() < snapshot / 20);
    assert_eq!(lines(&replica, "SELECT count(*), min(i) FROM t"), ["3002 -2"]);
}

#[test]
fn gaps_are_detected_and_repeats_are_skipped() {
    let (primary, replica) = (in_memory("CREATE TABLE t (n INT)"), in_memory(""));
    let mut changes = primary.database().changes(None);
    let mut frames = drain(&mut changes).unwrap();
    primary.execute_script("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)").unwrap();
    frames.extend(drain(&mut changes).unwrap());
    let code = |picks: &[usize]| {
        follow(&replica, &Vec::from_iter(picks.iter().map(|&at| frames[at].clone()))).err().map(|error| error.code)
    };
    assert_eq!(code(&[1]), Some(ErrorCode::ReplicationGap));
    assert_eq!(code(&[0, 1, 3]), Some(ErrorCode::ReplicationGap));
    assert_eq!(lines(&replica, "FROM t"), ["1"]);
    assert_eq!(code(&[0, 1, 2, 2, 1, 3]), None);
    assert_eq!(lines(&replica, "FROM t"), ["1", "2", "3"]);

    primary.execute("CREATE TABLE big AS SELECT repeat('x', 300) || i FROM range(3000) t(i)", &[]).unwrap();
    let large = drain(&mut changes).unwrap();
    assert!(large.len() > 2);
    for lost in 0..large.len() {
        let error = follow(&replica, &[&large[..lost], &large[lost + 1..]].concat()).unwrap_err();
        assert_eq!((error.code, lines(&replica, "SHOW TABLES").len()), (ErrorCode::ReplicationGap, 1));
    }
    let mut damaged = large.clone();
    damaged[1][100] ^= 1;
    assert_eq!(follow(&replica, &damaged).unwrap_err().code, ErrorCode::Corrupt);
    follow(&replica, &large).unwrap();
}

#[test]
fn a_foreign_history_is_detected_at_both_ends() {
    let primary = in_memory("CREATE TABLE t (n INT)");
    let file = backup(&primary).unwrap();
    let copy = || restore(&file, Storage::default(), Restore::default()).unwrap();
    let (seeded, fork, stranger) = (copy(), copy(), in_memory("CREATE TABLE t (n INT)"));
    let mut later = changes_for(&seeded, &primary);
    drain(&mut later).unwrap();
    primary.execute_script("INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)").unwrap();
    fork.execute("INSERT INTO t VALUES (-1)", &[]).unwrap();
    let (later, snapshot) = (drain(&mut later).unwrap(), drain(&mut primary.database().changes(None)).unwrap());
    for other in [&fork, &stranger] {
        assert_eq!(catch_up(other, &primary).unwrap_err().code, ErrorCode::ForeignHistory);
        for frames in [&later[..], &later[1..], &snapshot] {
            assert_eq!(follow(other, frames).unwrap_err().code, ErrorCode::ForeignHistory);
        }
        assert!(!other.database().is_replica());
    }
    follow(&seeded, &later).unwrap();
    assert_eq!(catch_up(&seeded, &copy()).unwrap_err().code, ErrorCode::ForeignHistory);
    assert_eq!(drain(&mut primary.database().changes(Some("17"))).unwrap_err().code, ErrorCode::InvalidArgument);
}

#[test]
fn a_replica_is_read_only_until_it_is_promoted() {
    let (primary, disk) = (in_memory("CREATE TABLE t AS SELECT 1 AS n"), SimulatedDisk::default());
    catch_up(&open(&disk, 0).unwrap(), &primary).unwrap();
    let replica = open(&disk, 0).unwrap();
    for script in ["DELETE FROM t WHERE false", "CREATE TEMP TABLE u (n INT)", "BEGIN; FROM t; DROP TABLE t"] {
        assert_eq!(replica.execute_script(script).unwrap_err().code, ErrorCode::ReadOnly);
    }
    let following = replica.database().follow();
    assert_eq!(replica.database().promote().wait().unwrap_err().code, ErrorCode::InvalidArgument);
    drop(following);
    replica.database().promote().wait().unwrap();
    let promoted = open(&disk, 0).unwrap();
    promoted.execute("INSERT INTO t VALUES (2)", &[]).unwrap();
    catch_up(&primary, &promoted).unwrap();
    assert_eq!(lines(&primary, "FROM t"), ["1", "2"]);
}
