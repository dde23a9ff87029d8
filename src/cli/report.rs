//! `ctscribe report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, hint};

use anyhow::{Context, ensure};
use chrono::Local;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use uuid::Uuid;

use crate::analysis::{self, Analysis, Models, Seconds};
use crate::impression;
use crate::input::{self, Found};
use crate::lungs::Measurements;
use crate::model::{ModelId, Options};
use crate::outcome::Reason;
use crate::report::{Draft, Finding, Origin};
use crate::sr::{self, Kind, Stamp};

#[derive(clap::Args)]
pub struct Args {
    /// DICOM folders, DICOM files or NIfTI files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The model's bundle; without one, the pulled model, or else the lung measurements alone
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
    model: Option<PathBuf>,
    #[command(flatten)]
    impression: impression::Flags,
    /// A folder for the DICOM objects
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Which objects to write: narrative, basic-text, measurements, picture, pdf
    #[arg(long, value_name = "KIND", value_delimiter = ',', default_values_t = Kind::DEFAULT)]
    kinds: Vec<Kind>,
    /// Print one line of JSON for each series
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let start = Instant::now();
    let scans = input::discover(&args.paths)?;
    let finding = start.elapsed();
    let files = scans.iter().map(|found| found.files.len()).sum::<usize>();
    ensure!(
        files > 0,
        "found no DICOM or NIfTI file in {}",
        args.paths.iter().map(|path| path.display()).join(", ")
    );
    if let Some(folder) = &args.out {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let models = Models::load(args.model, &args.impression.over(Default::default()), args.options)?;
    if let Some(model) = &models.findings {
        warm_memory(model.manifest().preprocessing.shape);
    }

    let mut stdout = io::stdout().lock();
    for found in &scans {
        let mut analysis = analyse(found, &models)?;
        analysis.seconds.add_reading(finding.mul_f64(found.files.len() as f64 / files as f64));
        let written = match (&analysis.outcome, &args.out) {
            (Ok(reported), Some(folder)) => write(&reported.draft, &args.kinds, folder)?,
            _ => Vec::new(),
        };
        if args.json {
            writeln!(stdout, "{}", serde_json::to_string(&Line::new(found, &analysis, &written))?)?;
        } else {
            show(found, &analysis, &written, &mut stdout)?;
        }
    }
    Ok(())
}

/// A scan gets the pages that the one before it freed, but the first would get fresh ones, and
/// touching those takes ten times as long as reading and resampling into them. So room for its grid,
/// and as much again for its volume, is touched here and left with the allocator.
fn warm_memory(shape: [usize; 3]) {
    let touched = || rayon::iter::repeat_n(1.0, shape.iter().product()).collect::<Vec<f32>>();
    hint::black_box([touched(), touched()]);
}

fn analyse(found: &Found, models: &Models) -> anyhow::Result<Analysis> {
    let start = Instant::now();
    let scan = found.load()?;
    let loading = start.elapsed();
    let mut analysis = analysis::analyse(scan, models)?;
    analysis.seconds.add_reading(loading);
    Ok(analysis)
}

fn write(draft: &Draft, kinds: &[Kind], folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if draft.source.images.is_empty() {
        tracing::warn!("a NIfTI scan belongs to no study, so no DICOM object is written for it");
        return Ok(Vec::new());
    }
    let stamp = Stamp { id: Uuid::new_v4(), at: Local::now().fixed_offset(), predecessor: None };
    let write = |&kind: &Kind| {
        let object = sr::encode(kind, draft, &stamp)?;
        let path = folder.join(format!("{kind}-{}.dcm", object.sop_instance_uid));
        fs::write(&path, object.bytes)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    kinds.iter().unique().map(write).collect()
}

/// The file, or the folder of the first of several.
fn place(found: &Found) -> &Path {
    match found.files.as_slice() {
        [file] => file,
        files => files[0].parent().unwrap_or(&files[0]),
    }
}

fn show(
    found: &Found,
    analysis: &Analysis,
    written: &[PathBuf],
    mut out: impl Write,
) -> io::Result<()> {
    let series = found.series_uid.as_ref().map(|uid| format!(", series {uid}")).unwrap_or_default();
    writeln!(out, "== {}{series}\n", place(found).display())?;
    match &analysis.outcome {
        Ok(reported) => writeln!(out, "{}", reported.draft.report)?,
        Err(declined) => writeln!(out, "Declined as {}: {}.\n", declined.reason, declined.detail)?,
    }
    written.iter().try_for_each(|path| writeln!(out, "Wrote {}", path.display()))
}

/// One series in `--json`.
#[derive(Serialize)]
struct Line<'a> {
    series_uid: Option<&'a str>,
    path: String,
    outcome: &'static str,
    reason: Option<Reason>,
    detail: &'a str,
    measurements: Option<Measurements>,
    findings: &'a [Finding],
    impression: Option<&'a str>,
    impression_origin: Option<&'a Origin>,
    model: Option<&'a ModelId>,
    objects: Vec<String>,
    seconds: Seconds,
}

impl<'a> Line<'a> {
    fn new(found: &'a Found, analysis: &'a Analysis, written: &[PathBuf]) -> Self {
        let report = analysis.outcome.as_ref().ok().map(|reported| &reported.draft.report);
        let declined = analysis.outcome.as_ref().err();
        let not_assessed = report.and_then(|report| report.not_assessed.as_deref());
        Self {
            series_uid: found.series_uid.as_deref(),
            path: place(found).display().to_string(),
            outcome: if report.is_some() { "reported" } else { "declined" },
            reason: declined.map(|declined| declined.reason),
            detail: declined.map(|it| it.detail.as_str()).or(not_assessed).unwrap_or_default(),
            measurements: report.map(|report| report.measurements),
            findings: report.map_or(&[], |report| &report.findings),
            impression: report.map(|report| report.impression.as_str()),
            impression_origin: report.map(|report| &report.impression_origin),
            model: report.and_then(|report| report.model.as_ref()),
            objects: written.iter().map(|path| path.display().to_string()).collect(),
            seconds: analysis.seconds,
        }
    }
}
