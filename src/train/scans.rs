//! The scans that a run uses, and the scope that they can support.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use itertools::Itertools;

use crate::dataset::{Cache, Dataset, Prepared, Sample, Unusable};
use crate::label::Label;
use crate::model::{Scope, Subjects};
use crate::volume::Grid;

/// Where a run's data is, and where it keeps its work.
#[derive(Debug, Clone, clap::Args)]
pub struct Places {
    /// CT-RATE's folder, or a site's CSV of scans
    #[arg(long, value_name = "PATH")]
    pub data: PathBuf,
    /// The folder for the run's files. A run that it holds is resumed
    #[arg(long, value_name = "DIR")]
    pub run: PathBuf,
    /// The folder for prepared scans, which runs can share [default: RUN/cache]
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Chooses which patients train, validate and test [default: the bundle's, or 0]
    #[arg(long, value_name = "N")]
    pub split_seed: Option<u64>,
}

impl Places {
    pub(super) fn dataset(&self) -> anyhow::Result<Dataset> {
        Dataset::open(&self.data, self.seed())
    }

    pub(super) fn seed(&self) -> u64 {
        self.split_seed.unwrap_or(0)
    }

    pub(super) fn cache(&self, grid: &Grid) -> Cache {
        Cache::open(&self.cache.clone().unwrap_or_else(|| self.run.join("cache")), grid)
    }
}

/// Prepares the named splits, keeps what `scope` admits, and lists all the rest in the run's folder.
pub fn admit<const N: usize>(
    splits: [(&str, Vec<Sample>); N],
    mut unusable: Vec<Unusable>,
    cache: &Cache,
    scope: Scope,
    run: &Path,
) -> anyhow::Result<[Vec<Prepared>; N]> {
    let splits = splits.map(|(name, samples)| {
        let (mut prepared, declined) = cache.prepare(samples);
        unusable.extend(declined);
        prepared.retain(|scan| {
            let Some(objection) = scope.objection(&scan.facts) else { return true };
            let reason = format!("it is outside the scope: {objection}");
            unusable.push(Unusable { id: scan.sample.id.clone(), reason });
            false
        });
        (name, prepared)
    });
    let list = run.join("unusable.csv");
    Unusable::write_all(&unusable, &list)?;
    if !unusable.is_empty() {
        tracing::warn!("{} rows cannot be used: {} says why", unusable.len(), list.display());
    }
    for (name, scans) in &splits {
        ensure!(
            !scans.is_empty(),
            "the {name} split has no usable scan: add patients, give splits in the table, or see {}",
            list.display()
        );
        tracing::info!("{name}: {}", census(scans));
    }
    Ok(splits.map(|split| split.1))
}

/// Such as "12 scans of 9 patients".
pub fn census(scans: &[Prepared]) -> String {
    let patients = scans.iter().unique_by(|scan| &scan.sample.patient).count();
    match scans.iter().filter(|scan| scan.facts.phantom).count() {
        0 => format!("{} scans of {patients} patients", scans.len()),
        all if all == scans.len() => format!("{all} phantom scans"),
        some => format!("{} scans, {some} of them of phantoms", scans.len()),
    }
}

/// Such a gap is the one sign of reports that the labeller cannot read.
pub fn warn_of_absent_labels(train: &[Prepared]) {
    let is_absent = |&label: &Label| !train.iter().any(|scan| scan.sample.labels[label as usize]);
    let absent = Label::ALL.into_iter().filter(is_absent).join(", ");
    if !absent.is_empty() {
        tracing::warn!("no training scan has these labels, so they cannot be learned: {absent}");
    }
}

/// One phantom among the scans that shaped a model keeps it from patients.
pub fn subjects<'a>(wanted: Subjects, mut scans: impl Iterator<Item = &'a Prepared>) -> Subjects {
    if wanted == Subjects::Patients && scans.any(|scan| scan.facts.phantom) {
        tracing::warn!("the data holds phantoms, so the bundle will never read a patient");
        return Subjects::Phantoms;
    }
    wanted
}

/// The part of `wanted` that the training scans cover.
pub fn supported(wanted: Scope, train: &[Prepared], valid: &[Prepared]) -> Scope {
    let facts = || train.iter().map(|scan| &scan.facts);
    let youngest = facts().filter_map(|it| it.age_years).reduce(f64::min);
    let widest_mm = facts().map(|it| it.slice_spacing_mm).fold(0.0, f64::max);
    let subjects = subjects(wanted.subjects, train.iter().chain(valid));
    Scope {
        subjects,
        contrast: wanted.contrast && facts().any(|it| it.contrast),
        // Nothing shows that scans of no known age were of children.
        min_age_years: (youngest.map_or(Scope::CT_RATE.min_age_years, |years| years as u32))
            .max(wanted.min_age_years),
        max_slice_spacing_mm: match subjects {
            Subjects::Patients => wanted.max_slice_spacing_mm.min((widest_mm * 1e2).round() / 1e2),
            Subjects::Phantoms => wanted.max_slice_spacing_mm,
        },
    }
}
