//! What the finished classifier makes of each scan. It is computed once, and outlasts a kill.

use std::fs;
use std::path::Path;

use anyhow::ensure;
use itertools::Itertools;

use super::inputs::Inputs;
use crate::dataset::Prepared;
use crate::label::Label;
use crate::nn::{Classifier, Reading};
use crate::{atomic, progress};

/// Scans in one file.
const CHUNK: usize = 64;
const LABELS: usize = Label::ALL.len();

/// Calls `visit` with each scan's reading, in order. `folder` is for this classifier and these
/// scans alone.
pub fn for_each(
    classifier: &Classifier,
    inputs: &Inputs,
    scans: &[Prepared],
    folder: &Path,
    mut visit: impl FnMut(&Prepared, Reading) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = progress::bar("Reading scans", scans.len());
    for (index, scans) in scans.chunks(CHUNK).enumerate() {
        let path = folder.join(format!("{index}.f32"));
        if !path.exists() {
            let mut values = Vec::new();
            for input in inputs.of(scans) {
                let Reading { scores, embeddings } = classifier.read(input?)?;
                values.extend(scores.into_iter().chain(embeddings.concat()));
            }
            atomic::write_bytes(
                &path,
                values.into_iter().flat_map(f32::to_le_bytes).collect_vec(),
            )?;
        }
        let bytes = fs::read(&path)?;
        let values = bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect_vec();
        // A score and an embedding for each label.
        let width = values.len() / (scans.len() * LABELS);
        let is_whole = width > 1 && values.len() == width * scans.len() * LABELS;
        ensure!(is_whole, "{} is damaged: delete it", path.display());
        for (scan, values) in scans.iter().zip(values.chunks(width * LABELS)) {
            let (scores, embeddings) = values.split_at(LABELS);
            let embeddings = embeddings.chunks(width - 1).map(Vec::from).collect();
            visit(scan, Reading { scores: scores.into(), embeddings })?;
        }
        bar.inc(scans.len() as u64);
    }
    Ok(())
}
