//! Many phantoms, as a data set in CT-RATE's layout.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::Phantom;
use super::chance::{Chance, Topic};
use crate::label::Label;

/// One patient in this many is in the validation split.
const VALID_ONE_IN: usize = 10;

/// Generated patients with one scan each. Equal fields give equal bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct Cohort {
    /// Chooses the patients. Cohorts with different seeds share none.
    pub seed: u64,
    /// How many patients.
    pub count: usize,
    /// The probability of each abnormality.
    pub prevalence: f64,
    /// Abnormalities that every patient has.
    pub always: BTreeSet<Label>,
    /// The slices of each scan.
    pub slices: usize,
    /// The rows, and the columns, of each slice.
    pub size: usize,
}

/// A phantom, under CT-RATE's names for its patient, scan and reconstruction.
struct Member {
    phantom: Phantom,
    patient: String,
}

impl Member {
    fn volume_name(&self) -> String {
        format!("{}_a_1.nii.gz", self.patient)
    }

    fn write(&self, split_folder: &Path) -> anyhow::Result<()> {
        let folder = split_folder.join(&self.patient).join(format!("{}_a", self.patient));
        fs::create_dir_all(&folder)?;
        Ok(self.phantom.volume().write_phantom_nifti_gz(&folder.join(self.volume_name()))?)
    }
}

impl Cohort {
    /// The patients: those for training, then those for validation.
    pub fn phantoms(&self) -> impl Iterator<Item = Phantom> {
        (0..self.count).map(|index| {
            let seed = Chance::new(self.seed, Topic::Member(index)).seed();
            let mut phantom = Phantom::random(seed, self.prevalence);
            phantom.abnormalities.extend(&self.always);
            Phantom { slices: self.slices, size: self.size, ..phantom }
        })
    }

    /// Writes the volumes and their tables into a folder that is new or empty.
    pub fn write(&self, root: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(root)?;
        ensure!(fs::read_dir(root)?.next().is_none(), "the folder is not empty");
        let valid = self.count.div_ceil(VALID_ONE_IN);
        let mut phantoms = self.phantoms();
        for (split, long_name, count) in
            [("train", "train", self.count - valid), ("valid", "validation", valid)]
        {
            let members: Vec<_> = (1..=count)
                .zip(&mut phantoms)
                .map(|(number, phantom)| Member { phantom, patient: format!("{split}_{number}") })
                .collect();
            let volumes = root.join(format!("{split}_fixed"));
            members.par_iter().try_for_each(|member| member.write(&volumes))?;

            let labels = format!("multi_abnormality_labels/{split}_predicted_labels.csv");
            write_table(&root.join(labels), &members, labels_row)?;
            let reports = format!("radiology_text_reports/{long_name}_reports.csv");
            write_table(&root.join(reports), &members, report_row)?;
            let metadata = format!("metadata/{long_name}_metadata.csv");
            write_table(&root.join(metadata), &members, metadata_row)?;
            fs::write(root.join(format!("metadata/no_chest_{split}.txt")), "")?;
        }
        Ok(())
    }
}

/// The name and the value of each column after `VolumeName`.
type Row = Vec<(&'static str, String)>;

fn write_table(path: &Path, members: &[Member], row: fn(&Phantom) -> Row) -> anyhow::Result<()> {
    fs::create_dir_all(path.parent().context("a table lies in a folder")?)?;
    let mut table = csv::Writer::from_path(path)?;
    table.write_field("VolumeName")?;
    table.write_record(row(&Phantom::default()).into_iter().map(|(name, _)| name))?;
    for member in members {
        table.write_field(member.volume_name())?;
        table.write_record(row(&member.phantom).into_iter().map(|(_, value)| value))?;
    }
    Ok(table.flush()?)
}

fn labels_row(phantom: &Phantom) -> Row {
    Label::ALL.map(|label| (label.name(), u8::from(phantom.has(label)).to_string())).into()
}

fn report_row(phantom: &Phantom) -> Row {
    vec![
        ("ClinicalInformation_EN", "Not given.".into()),
        ("Technique_EN", "Generated chest CT without contrast.".into()),
        ("Findings_EN", phantom.findings()),
        ("Impressions_EN", phantom.impression()),
    ]
}

fn metadata_row(phantom: &Phantom) -> Row {
    vec![
        ("Manufacturer", "ctscribe".into()),
        ("RescaleSlope", "1".into()),
        ("RescaleIntercept", "0".into()),
        ("XYSpacing", format!("[{0}, {0}]", phantom.pixel_mm())),
        ("ZSpacing", phantom.step_mm().to_string()),
        ("Rows", phantom.size.to_string()),
        ("Columns", phantom.size.to_string()),
        ("NumberofSlices", phantom.slices.to_string()),
    ]
}
