//! The files that an evaluation leaves.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Case, Results};
use crate::atomic;
use crate::dataset::Unusable;

/// Writes the results into `folder`, and gives the page's path.
pub fn write(
    results: &Results,
    cases: &[Case],
    left_out: &[Unusable],
    folder: &Path,
) -> anyhow::Result<PathBuf> {
    let lines = cases.iter().enumerate().map(|(at, case)| {
        let metrics = results.metrics.iter().map(|it| (it.key.as_str(), it.values[at]));
        line(case, metrics.collect())
    });
    atomic::write_bytes(&folder.join("scans.jsonl"), lines.collect::<String>())?;
    write_summary(results, &results.page(left_out), folder)
}

/// Writes the two files that every evaluation has, and gives the page's path.
pub(super) fn write_summary(
    results: &impl Serialize,
    page: &str,
    folder: &Path,
) -> anyhow::Result<PathBuf> {
    let json = serde_json::to_string_pretty(results)? + "\n";
    atomic::write_bytes(&folder.join("evaluation.json"), json)?;
    let path = folder.join("evaluation.html");
    atomic::write_bytes(&path, page)?;
    Ok(path)
}

/// Enough to look into one scan, or to compute another metric.
fn line(case: &Case, metrics: Value) -> String {
    let findings = case.predictions.iter().zip(case.truth).map(|(it, truth)| {
        json!({
            "label": it.label, "truth": truth, "score": it.score, "present": it.present,
            "beams": it.beams,
        })
    });
    let line = json!({
        "id": case.id, "patient": case.patient, "reference": case.reference,
        "generated": case.generated(), "findings": Vec::from_iter(findings), "metrics": metrics,
    });
    format!("{line}\n")
}
