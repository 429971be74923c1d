//! The plan's node for a file. Such a plan holds the open file, and so serves only one run.

use std::fmt;
use std::sync::Arc;

use basalt_compute::expr::ColumnId;
use basalt_storage::IndexedFile;

use crate::logical::Column;

#[derive(Clone)]
pub struct FileScan {
    pub name: String,
    pub file: Arc<dyn IndexedFile>,
    /// Each column with its position in the file.
    pub columns: Vec<(Column, usize)>,
}

impl FileScan {
    pub fn position_of(&self, id: ColumnId) -> usize {
        self.columns.iter().find(|(column, _)| column.id == id).expect("a scan lists every column read").1
    }
}

impl PartialEq for FileScan {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.columns == other.columns
    }
}

impl fmt::Debug for FileScan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}
