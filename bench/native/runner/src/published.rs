//! Compares a result with one of TPC-H's published answers, which are padded text with numbers rounded.

use basalt::{Row, Rows};

/// Describes the first difference, if there is one.
pub fn difference(rows: &Rows, published: &str) -> Option<String> {
    let lines = Vec::from_iter(published.trim_end().lines().skip(1));
    if lines.len() != rows.len() {
        return Some(format!("{} rows instead of {}", rows.len(), lines.len()));
    }
    // In tpchgen's copy of the answer to Q11, these keys are cut short by their column's width.
    let skipped = usize::from(rows.fields()[0].name == "ps_partkey");
    let (index, (row, line)) =
        rows.iter().zip(lines).enumerate().find(|(_, (row, line))| !agrees(row, line, skipped))?;
    Some(format!("row {} is {:?} instead of {line}", index + 1, Vec::from_iter(row.texts().flatten())))
}

fn agrees(row: &Row, line: &str, skipped_columns: usize) -> bool {
    let cells = Vec::from_iter(line.split('|').map(str::trim));
    let same =
        |(index, (text, cell)): (usize, (Option<String>, &str))| match (row.get::<f64>(index), cell.parse::<f64>()) {
            (Ok(actual), Ok(expected)) if cell.contains('.') => {
                // Published averages were computed with few digits: Q17's is off by a ten-millionth of itself.
                let is_float = matches!(row.get(index), Ok(basalt::Value::Double(_)));
                (actual - expected).abs() <= 0.005 + expected.abs() * if is_float { 2e-7 } else { 1e-15 }
            }
            _ => text.is_some_and(|text| text.trim() == cell),
        };
    cells.len() == row.values().count() && row.texts().zip(cells).enumerate().skip(skipped_columns).all(same)
}
