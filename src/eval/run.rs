//! A model reads the scans of a data set, as it would when serving.

use std::path::Path;

use anyhow::Context;
use itertools::Itertools;

use super::Case;
use crate::dataset::{Cache, Prepared, Sample, Unusable};
use crate::model::Model;
use crate::progress;

/// How many scans are prepared at a time, which bounds the disk that a run needs.
const BATCH: usize = 32;

/// Gives the cases, and the samples that are unusable or outside the model's scope.
///
/// Prepared volumes are kept in `cache`. With none, each lies in `scratch` until it has been read.
pub fn run(
    model: &Model,
    samples: Vec<Sample>,
    cache: Option<&Path>,
    scratch: &Path,
) -> anyhow::Result<(Vec<Case>, Vec<Unusable>)> {
    let manifest = model.manifest();
    let bar = progress::bar("Evaluating", samples.len());
    let (mut cases, mut left_out) = (Vec::new(), Vec::new());
    for batch in &samples.into_iter().chunks(BATCH) {
        let temporary = tempfile::tempdir_in(scratch)
            .with_context(|| format!("cannot write in {}", scratch.display()))?;
        let cache = Cache::open(cache.unwrap_or(temporary.path()), &manifest.preprocessing);
        let (mut prepared, unusable) = bar.suspend(|| cache.prepare(batch.collect()));
        left_out.extend(unusable);
        prepared.retain(|Prepared { sample, facts, .. }| {
            let Some(reason) = manifest.scope.objection(facts) else { return true };
            left_out.push(Unusable { id: sample.id.clone(), reason });
            false
        });
        for (Prepared { sample, facts, .. }, volume) in prepared.iter().zip(cache.ahead(&prepared))
        {
            cases.push(Case {
                id: sample.id.clone(),
                patient: sample.patient.clone(),
                phantom: facts.phantom,
                truth: sample.labels,
                reference: sample.report.clone(),
                predictions: model.predict(volume?)?.predictions,
            });
            bar.set_position((cases.len() + left_out.len()) as u64);
        }
    }
    Ok((cases, left_out))
}
