//! `tpch-generate [SCALE] [FOLDER]` writes into FOLDER (by default `target/tpch/sfSCALE`):
//!
//! - `TABLE.csv` for each table, with a header line
//! - `queries/qNN.sql` and, with other parameters, `variants/qNN.sql`
//! - `templates/qNN.sql`, with `:1`, `:2` and so on in place of the parameters
//! - `answers/qNN.txt`, at scale factor 1 only
//! - `schema.sql`, last, so that its presence marks a complete folder

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use basalt_tpch::{Generator, Parameters, QUERY_NUMBERS, SCHEMA, TABLES, published_answer, query, template};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let scale = arguments.next().map_or(Some(1.0), |scale| scale.parse::<f64>().ok().filter(|scale| *scale > 0.0));
    let scale = scale.ok_or("usage: tpch-generate [SCALE] [FOLDER], with a scale factor above 0")?;
    let folder = PathBuf::from(arguments.next().unwrap_or_else(|| format!("target/tpch/sf{scale}")));

    write_per_query(&folder.join("queries"), "sql", |number| query(number, Parameters::Validation, scale))?;
    write_per_query(&folder.join("variants"), "sql", |number| query(number, Parameters::Other, scale))?;
    write_per_query(&folder.join("templates"), "sql", |number| template(number, scale))?;
    if scale == 1.0 {
        write_per_query(&folder.join("answers"), "txt", |number| published_answer(number).to_owned())?;
    }
    let generator = Generator::standard(scale);
    for table in TABLES {
        let mut out = BufWriter::with_capacity(1 << 20, File::create(folder.join(format!("{table}.csv")))?);
        generator.write_csv(table, &mut out)?;
        out.flush()?;
    }
    fs::write(folder.join("schema.sql"), SCHEMA)?;
    println!("{}", folder.display());
    Ok(())
}

fn write_per_query(folder: &Path, extension: &str, text: impl Fn(u8) -> String) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    QUERY_NUMBERS
        .into_iter()
        .try_for_each(|number| fs::write(folder.join(format!("q{number:02}.{extension}")), text(number)))
}
