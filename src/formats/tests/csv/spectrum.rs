//! The csv-spectrum suite, from the folder that `BASALT_TEST_DATA` names.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use basalt_types::DataType;

use crate::support::{Load, load};

#[test]
fn csv_spectrum() {
    let folder = std::env::var_os("BASALT_TEST_DATA").map(|data| PathBuf::from(data).join("csv-spectrum"));
    let Some(folder) = folder.filter(|folder| folder.is_dir()) else {
        // Written past the harness, which hides the output of tests that pass.
        return writeln!(std::io::stderr(), "skipped csv_spectrum: BASALT_TEST_DATA has no csv-spectrum").unwrap();
    };
    let mut checked = 0;
    for entry in std::fs::read_dir(folder.join("csvs")).unwrap() {
        let path = entry.unwrap().path();
        let (name, csv) = (path.file_stem().unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
        // The suite's answer for this file is of other data.
        if name == "location_coordinates" {
            assert!(load(&csv).rows()[0].ends_with("2'17.9\"W|Modesto|Stanislaus"));
            continue;
        }
        let json = std::fs::read(folder.join(format!("json/{name}.json"))).unwrap();
        let wanted: Vec<BTreeMap<String, String>> = serde_json::from_slice(&json).unwrap();
        let types = wanted[0].keys().map(|name| (name.clone(), DataType::Varchar)).collect();
        let loaded = Load::with(|options| options.types = types).of(&csv);
        let names = || loaded.columns.split(", ").map(|column| column.trim_end_matches(" VARCHAR").to_owned());
        let rows = loaded.cells.iter().map(|cells| BTreeMap::from_iter(names().zip(cells.iter().flatten().cloned())));
        assert_eq!(Vec::from_iter(rows), wanted, "{name}");
        checked += 1;
    }
    assert_eq!(checked, 11);
}
