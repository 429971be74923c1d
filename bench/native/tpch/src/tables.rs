use std::io::{self, Write};

use tpchgen::distribution::Distributions;
use tpchgen::text::TextPool;
use tpchgen::{csv, generators};

pub const TABLES: [&str; 8] = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"];

/// `CREATE TABLE` statements for all of [`TABLES`].
pub const SCHEMA: &str = include_str!("schema.sql");

pub struct Generator {
    scale: f64,
    text: &'static TextPool,
}

impl Generator {
    /// The data that the specification defines.
    pub fn standard(scale: f64) -> Self {
        Self { scale, text: TextPool::get_or_init_default() }
    }

    /// Cuts comments from 1 MB of text instead of 300 MB, which takes a debug build most of a minute to make.
    pub fn for_tests(scale: f64) -> Self {
        Self { scale, text: Box::leak(Box::new(TextPool::new(1 << 20, Distributions::static_default()))) }
    }

    /// Writes one of [`TABLES`], with a header line.
    pub fn write_csv(&self, table: &str, out: &mut dyn Write) -> io::Result<()> {
        let (scale, text, words) = (self.scale, self.text, Distributions::static_default());
        macro_rules! write_rows {
            ($format:ident, $generator:ident, $($argument:expr),+) => {
                write_rows!($format, generators::$generator::new_with_distributions_and_text_pool($($argument),+))
            };
            ($format:ident, $rows:expr) => {{
                writeln!(out, "{}", csv::$format::header())?;
                $rows.iter().try_for_each(|row| writeln!(out, "{}", csv::$format::new(row)))
            }};
        }
        match table {
            "region" => write_rows!(RegionCsv, RegionGenerator, words, text),
            "nation" => write_rows!(NationCsv, NationGenerator, words, text),
            "supplier" => write_rows!(SupplierCsv, SupplierGenerator, scale, 1, 1, words, text),
            "customer" => write_rows!(CustomerCsv, CustomerGenerator, scale, 1, 1, words, text),
            "part" => write_rows!(PartCsv, PartGenerator, scale, 1, 1, words, text),
            "partsupp" => {
                write_rows!(PartSuppCsv, generators::PartSuppGenerator::new_with_text_pool(scale, 1, 1, text))
            }
            "orders" => write_rows!(OrderCsv, OrderGenerator, scale, 1, 1, words, text),
            "lineitem" => write_rows!(LineItemCsv, LineItemGenerator, scale, 1, 1, words, text),
            _ => Err(io::Error::other(format!("TPC-H has no table {table}"))),
        }
    }
}
