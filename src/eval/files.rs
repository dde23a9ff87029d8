//! The files that an evaluation leaves.

use std::path::{Path, PathBuf};

use serde_json::json;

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
    let json = serde_json::to_string_pretty(results)? + "\n";
    atomic::write_bytes(&folder.join("evaluation.json"), json)?;
    atomic::write_bytes(&folder.join("scans.jsonl"), cases.iter().map(line).collect::<String>())?;
    let page = folder.join("evaluation.html");
    atomic::write_bytes(&page, results.page(left_out))?;
    Ok(page)
}

/// Enough to look into one scan, or to compute another metric.
fn line(case: &Case) -> String {
    let findings = case.predictions.iter().zip(case.truth).map(|(it, truth)| {
        json!({
            "label": it.label, "truth": truth, "score": it.score, "present": it.present,
            "beams": it.beams,
        })
    });
    let line = json!({
        "id": case.id, "patient": case.patient, "reference": case.reference,
        "generated": case.generated(), "findings": Vec::from_iter(findings),
    });
    format!("{line}\n")
}
