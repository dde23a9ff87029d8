//! The files that an evaluation of Impressions leaves.

use std::path::{Path, PathBuf};

use super::Results;
use super::results::Judged;
use crate::dataset::Unusable;
use crate::{atomic, eval, table};

const LAST_COLUMNS: [&str; 5] =
    ["guard", "reference_deauville", "generated_deauville", "reference", "generated"];

impl Results {
    /// Writes them into `folder`, and gives the page's path.
    pub fn write(&self, left_out: &[Unusable], folder: &Path) -> anyhow::Result<PathBuf> {
        atomic::write_bytes(&folder.join("rows.csv"), self.table()?)?;
        eval::files::write_summary(self, &self.page(left_out), folder)
    }

    /// A row for each report. `--generated` reads it back.
    fn table(&self) -> anyhow::Result<Vec<u8>> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        let keys = self.metrics.iter().map(|it| it.key.as_str());
        csv.write_record(["id", "radiologist"].into_iter().chain(keys).chain(LAST_COLUMNS))?;
        for (at, Judged { pair, verdicts, deauville, .. }) in self.rows.iter().enumerate() {
            let names = [&pair.row.id, &pair.row.case.radiologist].map(|it| table::inert(it));
            let values = self.metrics.iter().map(|it| cell(it.values[at]));
            let verdict =
                verdicts.map(|[_, it]| it.map_or_else(|it| it.to_string(), |()| "passed".into()));
            let texts = [&pair.reference, &pair.generated].map(|it| table::inert(it));
            let cells = names.into_iter().chain(values).chain([cell(verdict)]);
            csv.write_record(cells.chain(deauville.map(cell)).chain(texts))?;
        }
        Ok(csv.into_inner()?)
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}
