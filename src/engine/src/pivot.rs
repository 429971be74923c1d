//! Finds the values for each PIVOT that lists none, on the snapshot that its statement will read.

use basalt_plan::{Action, PivotValues};
use basalt_storage::Catalog;
use basalt_types::Result;

use crate::Statement;
use crate::run::Run;

impl Run {
    /// Gives this run a statement of its own that has the values, so that no cached plan depends on them.
    pub async fn find_pivot_values(&mut self, catalog: &Catalog) -> Result<()> {
        self.restore_literals()?;
        let mut found = Vec::new();
        loop {
            self.statement = Statement::new(
                self.statement.shape.parsed.with_pivot_values(PivotValues { found: found.clone(), asks: true }),
            );
            let parameters = self.parameters.clone();
            let prepared = self.prepare_with_files(catalog).await?;
            self.parameters = parameters;
            let Action::Query(query) = &prepared.planned.statement.action else { break };
            let (mut rows, mut values) = (self.input(&prepared, query, catalog).await?, Vec::new());
            while let Some(batch) = rows.next().await? {
                values.extend(batch.column(0).texts().iter().map(|text| String::from_utf8_lossy(text).into_owned()));
            }
            found.push(values);
        }
        self.statement =
            Statement::new(self.statement.shape.parsed.with_pivot_values(PivotValues { found, asks: false }));
        Ok(())
    }
}
