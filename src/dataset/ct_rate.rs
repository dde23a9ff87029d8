//! CT-RATE, in the layout that its authors publish.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::cells::{self, LabelColumns};
use super::source::Source;
use super::split::{self, Split};
use super::{Dataset, Sample};
use crate::labeller::{FINDINGS_COLUMNS, IMPRESSION_COLUMNS};
use crate::table::{Row, Table};
use crate::volume::Calibration;

const NAME: &[&str] = &["VolumeName"];
const LABELS_FOLDER: &str = "multi_abnormality_labels";
/// Some of the file names spell the second part out.
const PARTS: [(&str, &str); 2] = [("train", "train"), ("valid", "validation")];
const AXIAL: [f64; 6] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0];

pub fn read(folder: &Path, seed: u64) -> anyhow::Result<Dataset> {
    // A download has everything under `dataset`.
    let roots = [folder.to_owned(), folder.join("dataset")];
    let root = roots.iter().find(|root| root.join(LABELS_FOLDER).is_dir()).with_context(|| {
        format!(
            "{} has no folder {LABELS_FOLDER}: give CT-RATE's folder, or a CSV file of scans",
            folder.display()
        )
    })?;
    let mut dataset = Dataset::default();
    for (short, long) in PARTS {
        let labels = root.join(format!("{LABELS_FOLDER}/{short}_predicted_labels.csv"));
        // One part is enough to evaluate on.
        if labels.exists() {
            Part::open(root, short, long)?.read(
                &Table::open(&labels, NAME)?,
                seed,
                &mut dataset,
            )?;
        }
    }
    Ok(dataset)
}

/// The training part, or the validation part.
struct Part<'a> {
    root: &'a Path,
    name: &'a str,
    reports: ByVolume,
    metadata: Option<ByVolume>,
    no_chest: HashSet<String>,
}

impl<'a> Part<'a> {
    fn open(root: &'a Path, short: &'a str, long: &str) -> anyhow::Result<Self> {
        let metadata = root.join(format!("metadata/{long}_metadata.csv"));
        let no_chest = root.join(format!("metadata/no_chest_{short}.txt"));
        let listed = match fs::read_to_string(&no_chest) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            listed => listed.with_context(|| format!("cannot read {}", no_chest.display()))?,
        };
        Ok(Self {
            root,
            name: short,
            reports: ByVolume::open(
                &root.join(format!("radiology_text_reports/{long}_reports.csv")),
            )?,
            metadata: metadata.exists().then(|| ByVolume::open(&metadata)).transpose()?,
            no_chest: listed.lines().map(|line| stem(line).into()).collect(),
        })
    }

    fn read(&self, labels: &Table, seed: u64, dataset: &mut Dataset) -> anyhow::Result<()> {
        let (name, columns) = (labels.column(NAME)?, LabelColumns::new(labels)?);
        let findings = self.reports.table.column(FINDINGS_COLUMNS)?;
        let impression = self.reports.table.find(IMPRESSION_COLUMNS)?;
        // From the table and not from the disk, so that a download in part has the same split.
        let patients = labels.rows().iter().filter_map(|row| folders(stem(row.get(name))));
        let tested = split::half(patients.map(|[patient, _]| patient), seed);

        let mut seen = HashSet::new();
        for row in labels.rows() {
            let id = stem(row.get(name));
            let mut sample = || {
                ensure!(seen.insert(id), "line {} of the labels repeats the volume", row.line);
                ensure!(!self.no_chest.contains(id), "CT-RATE lists it as no chest scan");
                let [patient, scan] = folders(id).context("its name is not of CT-RATE's form")?;
                let split = match self.name {
                    "train" => Split::Train,
                    _ if tested.contains(patient) => Split::Test,
                    _ => Split::Valid,
                };
                let texts = self.reports.row(id).context("it has no row among the reports")?;
                let (report, impression) =
                    super::texts(texts.get(findings), impression.map_or("", |it| texts.get(it)));
                let sample = Sample {
                    id: id.into(),
                    patient: patient.into(),
                    labels: columns.read(row)?.context("its labels are empty")?,
                    report,
                    impression,
                    source: self.source(id, &PathBuf::from_iter([patient, scan]))?,
                    age_years: cells::age_years(self.attribute(id, "PatientAge")?),
                    contrast: false,
                };
                Ok((split, sample))
            };
            dataset.add(id, sample());
        }
        for id in self.reports.rows.keys().filter(|id| !seen.contains(id.as_str())).sorted() {
            dataset.add(id, Err(anyhow::anyhow!("it has no row among the labels")));
        }
        Ok(())
    }

    /// The corrected volume if it is there, and otherwise the raw one.
    fn source(&self, id: &str, folders: &Path) -> anyhow::Result<Source> {
        // The corrected header of such a volume holds a spacing that nobody measured.
        let is_described = self.metadata.as_ref().is_some_and(|it| it.row(id).is_some());
        let z_mm = cells::number(self.attribute(id, "ZSpacing")?).filter(|&mm| mm > 0.0);
        ensure!(z_mm.is_some() || !is_described, "the metadata has no ZSpacing for it");

        let file = |top: &str| self.root.join(top).join(folders).join(format!("{id}.nii.gz"));
        let (fixed, raw) = (file(&format!("{}_fixed", self.name)), file(self.name));
        if fixed.exists() {
            return Ok(Source { path: fixed, calibration: None });
        }
        ensure!(raw.exists(), "its file is in neither {0}_fixed nor {0}", self.name);
        let Some(z_mm) = z_mm else { bail!("it is raw, and has no row in the metadata") };
        let missing = |name| format!("the metadata has no {name} for it");
        let number = |name| cells::number(self.attribute(id, name)?).context(missing(name));
        let [x_mm, y_mm] =
            cells::numbers(self.attribute(id, "XYSpacing")?).context(missing("XYSpacing"))?;
        let orientation = match self.attribute(id, "ImageOrientationPatient")? {
            "" => AXIAL,
            cell => cells::numbers(cell).context(missing("ImageOrientationPatient"))?,
        };
        let calibration = Calibration {
            slope: number("RescaleSlope")? as f32,
            intercept: number("RescaleIntercept")? as f32,
            spacing_mm: [x_mm, y_mm, z_mm],
            orientation,
        };
        Ok(Source { path: raw, calibration: Some(calibration) })
    }

    /// A cell of the metadata. It is empty if the table, the row or the column is not there.
    fn attribute(&self, id: &str, name: &str) -> anyhow::Result<&str> {
        let Some(metadata) = &self.metadata else { return Ok("") };
        let cell = metadata.row(id).zip(metadata.table.find(&[name])?);
        Ok(cell.map_or("", |(row, column)| row.get(column)))
    }
}

/// A table whose rows are looked up by their volume.
struct ByVolume {
    table: Table,
    rows: HashMap<String, usize>,
}

impl ByVolume {
    fn open(path: &Path) -> anyhow::Result<Self> {
        let table = Table::open(path, NAME)?;
        let name = table.column(NAME)?;
        let rows = table.rows().iter().map(|row| stem(row.get(name)).into()).zip(0..).collect();
        Ok(Self { table, rows })
    }

    fn row(&self, id: &str) -> Option<&Row> {
        self.rows.get(id).map(|&index| &self.table.rows()[index])
    }
}

/// `train_1_a_2`, from a file's name or path.
fn stem(path: &str) -> &str {
    path.trim().rsplit('/').next().unwrap_or_default().trim_end_matches(".nii.gz")
}

/// The patient `train_1` and the scan `train_1_a` of the volume `train_1_a_2`.
fn folders(id: &str) -> Option<[&str; 2]> {
    let (_, after_patient, after_scan) = id.match_indices('_').collect_tuple()?;
    Some([&id[..after_patient.0], &id[..after_scan.0]])
}
