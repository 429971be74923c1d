//! Loads CSV, adds a row and asks a question: `cargo run --example trips`.

use basalt::{Database, LoadOptions, Options, Result};

const TRIPS: &str = "\
day,city,fare
2025-03-01,Oslo,12.50
2025-03-01,Bergen,7.25
2025-03-02,Oslo,8.00
";

fn main() -> Result<()> {
    let connection = Database::open(Options::default()).connect();

    // Any `std::io::Read` will do, such as a `File`.
    let loaded = connection.load_csv_from("trips", TRIPS.as_bytes(), LoadOptions::default())?;
    for field in &loaded.fields {
        println!("column {} is {}", field.name, field.data_type);
    }

    connection.execute("INSERT INTO trips VALUES (?, ?, ?)", &["2025-03-03".into(), "Bergen".into(), 9.75.into()])?;

    let sql = "SELECT city, count(*) AS trips, avg(fare) AS fare FROM trips WHERE day >= ? GROUP BY city ORDER BY city";
    for row in connection.query(sql, &["2025-03-01".into()])?.iter() {
        let (city, trips, fare): (String, i64, f64) = (row.get("city")?, row.get("trips")?, row.get("fare")?);
        println!("{city}: {trips} trips at {fare:.2}");
    }
    Ok(())
}
