//! A site's own table: a row for each scan, with its path and its report or labels.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rayon::prelude::*;

use super::cells::{self, LabelColumns};
use super::source::Source;
use super::split::Split;
use super::{Dataset, Sample};
use crate::labeller::{self, FINDINGS_COLUMNS, IMPRESSION_COLUMNS};
use crate::table::{Column, Row, Table};

const PATH: &[&str] = &["path", "scan", "folder", "file"];

pub fn read(path: &Path, seed: u64) -> anyhow::Result<Dataset> {
    let table = Table::open(path, PATH)?;
    let columns = Columns::new(&table)?;
    let folder = path.parent().unwrap_or(path);
    let samples: Vec<_> = table.rows().par_iter().map(|row| columns.read(row, folder)).collect();

    let mut stated = HashMap::new();
    for (row, sample) in table.rows().iter().zip(&samples) {
        // A row that is of no use still says where its patient belongs.
        let patient = sample
            .as_ref()
            .map(|it| it.patient.as_str())
            .ok()
            .or(columns.patient.map(|it| row.get(it)));
        let split = columns.split.and_then(|it| Split::parse(row.get(it)));
        if let Some((patient, split)) = patient.filter(|it| !it.is_empty()).zip(split) {
            let (first, line) = *stated.entry(patient.to_owned()).or_insert((split, row.line));
            ensure!(
                first == split,
                "lines {line} and {} of {} put one patient in two splits",
                row.line,
                path.display()
            );
        }
    }

    let (mut dataset, mut lines) = (Dataset::default(), HashMap::<PathBuf, usize>::new());
    for (row, sample) in table.rows().iter().zip(samples) {
        let placed = sample.and_then(|sample| {
            let first = *lines.entry(sample.source.path.clone()).or_insert(row.line);
            ensure!(first == row.line, "line {first} has the same scan");
            let split = stated.get(&sample.patient).map(|&(split, _)| split);
            Ok((split.unwrap_or_else(|| Split::of(&sample.patient, seed)), sample))
        });
        dataset.add(row.get(columns.path), placed.with_context(|| format!("line {}", row.line)));
    }
    let samples = itertools::chain!(&dataset.train, &dataset.valid, &dataset.test);
    if let unnamed @ 1.. = samples.filter(|sample| sample.patient == sample.id).count()
        && columns.patient.is_none()
    {
        tracing::warn!(
            "{unnamed} scans name no patient, so one patient may be in two splits: \
             give the table a column named patient"
        );
    }
    Ok(dataset)
}

struct Columns {
    path: Column,
    findings: Option<Column>,
    impression: Option<Column>,
    patient: Option<Column>,
    split: Option<Column>,
    age: Option<Column>,
    contrast: Option<Column>,
    labels: Option<LabelColumns>,
}

impl Columns {
    fn new(table: &Table) -> anyhow::Result<Self> {
        let labels = LabelColumns::find(table)?;
        Ok(Self {
            path: table.column(PATH)?,
            findings: match labels {
                Some(_) => table.find(FINDINGS_COLUMNS)?,
                None => Some(table.column(FINDINGS_COLUMNS)?),
            },
            impression: table.find(IMPRESSION_COLUMNS)?,
            patient: table.find(crate::table::PATIENT_COLUMNS)?,
            split: table.find(&["split"])?,
            age: table.find(&["age"])?,
            contrast: table.find(&["contrast"])?,
            labels,
        })
    }

    fn read(&self, row: &Row, folder: &Path) -> anyhow::Result<Sample> {
        let cell =
            |column: Option<Column>| column.map(|it| row.get(it)).filter(|it| !it.is_empty());
        let id = cell(Some(self.path)).context("its path is empty")?;
        // A table from Windows has the other slash.
        let path = folder.join(id.replace('\\', "/")).canonicalize();
        let source = Source { path: path.context("cannot find the scan")?, calibration: None };

        let [findings, impression] =
            [self.findings, self.impression].map(|column| cell(column).unwrap_or_default());
        let (report, impression) = super::texts(findings, impression);
        let labels = match self.labels.as_ref().map(|it| it.read(row)).transpose()?.flatten() {
            Some(labels) => labels,
            None if report.is_empty() => bail!("it has neither a report nor labels"),
            None => labeller::labels(&labeller::whole_report(&report, &impression)),
        };
        let patient = match self.patient {
            Some(_) => cell(self.patient).context("its patient is empty")?.into(),
            None => source.patient_id()?.unwrap_or_else(|| id.into()),
        };
        let split = cell(self.split)
            .map(|it| Split::parse(it).context("its split is not train, valid or test"));
        let age = cell(self.age)
            .map(|it| cells::age_years(it).context("its age is not a number of years above zero"));
        let sample = Sample {
            id: id.into(),
            patient,
            labels,
            report,
            impression,
            source,
            age_years: age.transpose()?,
            contrast: cell(self.contrast).map_or(Ok(false), |it| cells::flag(it, "contrast"))?,
        };
        split.transpose()?;
        Ok(sample)
    }
}
