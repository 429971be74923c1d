//! Damaged files give errors or other values, and never a panic. `BASALT_FUZZ_SECONDS` makes the search longer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use basalt_types::{Batch, Budget, DataType, ErrorCode, Field, Texts, Tuning, Vector};
use fastrand::Rng;

use crate::public_files::public_files;
use crate::round_trip::{FORMATS, random_table};
use crate::support::{Table, context, read, sample, tiny, usual};

fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    const EDGES: [u64; 8] = [0, 1, 0x7f, 0xff, 0x7fff_ffff, 0xffff_ffff, i64::MAX as u64, u64::MAX];
    let (at, other) = (rng.usize(4..bytes.len()), rng.usize(..bytes.len()));
    let patch = match rng.u8(..16) {
        0..4 => vec![bytes[at] ^ 1 << rng.u8(..8)],
        4..7 => vec![rng.u8(..)],
        7..11 => vec![bytes[at].wrapping_add_signed(rng.i8(-4..=4))],
        11..13 => rng.choice(EDGES).unwrap().to_le_bytes()[..1 << rng.u8(..4)].to_vec(),
        13..15 => bytes[other..].iter().take(rng.usize(..16)).copied().collect(),
        // Lengthens a varint. Where that is in a Parquet footer, its stated length must keep up.
        _ => {
            let (len, end) = (rng.usize(1..9), bytes.len() - 8);
            let footer = u32::from_le_bytes(bytes[end..][..4].try_into().unwrap());
            if bytes.ends_with(b"PAR1") && at < end && end - at <= footer as usize {
                bytes[end..][..4].copy_from_slice(&footer.wrapping_add(len as u32).to_le_bytes());
            }
            return drop(bytes.splice(at..at, vec![0xfe; len]));
        }
    };
    bytes[at..].iter_mut().zip(patch).for_each(|(byte, patched)| *byte = patched);
}

fn fuzz(mut files: Vec<Vec<u8>>, formats: &[&str]) {
    const QUICK_CASES: u64 = 1500;
    let seconds = std::env::var("BASALT_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let mut rng = Rng::with_seed(1);
    files.extend(formats.iter().cycle().take(20).map(|format| random_table(&mut rng).write(format, &usual()).unwrap()));
    let (start, first_seed, mut refused) = (Instant::now(), if seconds > 0 { fastrand::u64(..1 << 60) } else { 0 }, 0);
    let seeds =
        (first_seed..).take_while(|seed| seed - first_seed < QUICK_CASES || start.elapsed().as_secs() < seconds);
    let cases = seeds.map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = files[rng.usize(..files.len())].clone();
        (0..rng.u8(1..4)).for_each(|_| damage(&mut bytes, &mut rng));
        let context = context(if rng.u8(..8) == 0 { Tuning::tiny() } else { Tuning::default() }, Budget::new(1 << 20));
        let outcome = catch_unwind(AssertUnwindSafe(|| read(&bytes, &context).map(|table| table.columns())));
        refused += usize::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")).is_err());
        assert_eq!(context.budget.used(), 0, "seed {seed}");
    });
    let cases = cases.count();
    println!("{refused} of {cases} damaged files were refused");
    assert!(refused > cases / 10 && refused < cases);
}

#[test]
fn damaged_parquet() {
    let public = public_files().into_iter().map(|(_, bytes)| bytes).filter(|bytes| bytes.len() < 8000);
    // Our pages have checksums, which would stop most damage early. So the sample without them counts many times.
    let samples = ["brotli.parquet", "int96.parquet"].into_iter().chain(["encodings.parquet"; 10]);
    fuzz(samples.map(sample).chain(public).collect(), &FORMATS[2..]);
}

#[test]
fn damaged_arrow() {
    let samples = ["zstd.arrows", "lz4.arrow", "dictionaries.arrows", "plain.arrows"];
    fuzz(samples.repeat(3).into_iter().map(sample).collect(), &FORMATS[..2]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let table = read(&sample("dictionaries.arrows"), &usual()).unwrap();
    for format in ["arrow", "arrow-file", "snappy"] {
        let bytes = table.write(format, &usual()).unwrap();
        let outcomes = Vec::from_iter((0..bytes.len()).map(|len| read(&bytes[..len], &usual())));
        // The format lets a stream end after any message.
        assert_eq!(outcomes.iter().flatten().count(), if format == "arrow" { 2 } else { 0 });
        assert!(outcomes.into_iter().filter_map(Result::err).all(|error| error.code == ErrorCode::InvalidFile));
    }
}

#[test]
fn a_changed_value_in_our_parquet_is_noticed() {
    let mut bytes = one_text(b"the only value").write("none", &tiny()).unwrap();
    let at = bytes.windows(4).position(|word| word == b"only").unwrap();
    bytes[at] = b'O';
    assert_eq!(
        read(&bytes, &usual()).unwrap_err().message,
        "column \"s\": the file is damaged: a page does not match its checksum"
    );
}

fn one_text(text: &[u8]) -> Table {
    let fields = vec![Field { name: "s".into(), data_type: DataType::Varchar }];
    Table { fields, batches: vec![Batch::new([Vector::from(Texts::from_iter([text]))], 1)] }
}

#[test]
fn a_small_file_cannot_inflate_past_the_limit() {
    let bytes = one_text(&vec![b'x'; 4 << 20]).write("zstd", &usual()).unwrap();
    assert!(bytes.len() < 4000);
    assert_eq!(
        read(&bytes, &context(Tuning::default(), Budget::new(1 << 20))).unwrap_err().code,
        ErrorCode::OutOfMemory
    );
}
