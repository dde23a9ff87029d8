//! Scans with their labels and reports, split by patient, for training and evaluation.

mod cache;
mod cells;
mod ct_rate;
mod packed;
mod site;
mod source;
mod split;

use std::path::Path;

use anyhow::{Context, ensure};

pub use self::cache::{Cache, Prepared};
use self::source::Source;
pub(crate) use self::split::Split;
use crate::{atomic, labeller, table};

/// One scan, not yet read.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    /// CT-RATE's name of the volume, or the path as a site's table gives it.
    pub id: String,
    /// All scans of one patient are in one split.
    pub patient: String,
    /// The truth, in label order.
    pub labels: [bool; 18],
    /// The findings, or else the impression. It is empty if the scan has labels alone.
    pub report: String,
    /// The impression, where the table has it apart from the findings.
    pub impression: String,
    source: Source,
    /// What the table knows, and a NIfTI file cannot.
    age_years: Option<f64>,
    contrast: bool,
}

/// A row that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unusable {
    /// As [`Sample::id`].
    pub id: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Unusable {
    /// Writes a list as CSV.
    pub fn write_all(list: &[Self], path: &Path) -> anyhow::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(["id", "reason"])?;
        list.iter().try_for_each(|it| csv.write_record([&table::inert(&it.id), &it.reason]))?;
        atomic::write_bytes(path, csv.into_inner()?)
    }
}

/// Every row of a data set, each in one of four lists, in the order of its tables.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dataset {
    /// To learn from.
    pub train: Vec<Sample>,
    /// For early stopping and thresholds.
    pub valid: Vec<Sample>,
    /// For evaluation alone.
    pub test: Vec<Sample>,
    /// The rest.
    pub unusable: Vec<Unusable>,
}

impl Dataset {
    /// Reads the tables of CT-RATE's folder, or a site's CSV. `seed` chooses the split.
    pub fn open(path: &Path, seed: u64) -> anyhow::Result<Self> {
        let metadata =
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        let read = if metadata.is_dir() { ct_rate::read } else { site::read };
        let dataset = read(path, seed)?;
        ensure!(dataset != Self::default(), "{} lists no scan", path.display());
        Ok(dataset)
    }

    fn add(&mut self, id: &str, row: anyhow::Result<(Split, Sample)>) {
        match row {
            Ok((Split::Train, sample)) => self.train.push(sample),
            Ok((Split::Valid, sample)) => self.valid.push(sample),
            Ok((Split::Test, sample)) => self.test.push(sample),
            Err(error) => {
                self.unusable.push(Unusable { id: id.into(), reason: format!("{error:#}") });
            }
        }
    }
}

/// A sample's report and impression, from a table's findings and impression.
fn texts(findings: &str, impression: &str) -> (String, String) {
    let [findings, impression] = [findings, impression].map(|it| labeller::whole_report(it, ""));
    if findings.is_empty() { (impression, findings) } else { (findings, impression) }
}
