//! One scan to its report or its reason. `ctscribe report` and the node both come through here.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::impression::{self, Writer};
use crate::input::Scan;
use crate::lungs::Lungs;
use crate::model::{self, Assessment, Model, Options};
use crate::nn::Engine;
use crate::outcome::Declined;
use crate::rebuilt::Rebuilt;
use crate::report::{Draft, Report, Views};

/// Slices within this of each other count as equally thin.
const THICKNESS_STEP_MM: f64 = 0.05;

/// What became of a scan.
#[derive(Debug, Clone)]
pub struct Analysis {
    /// The report, or why there is none.
    pub outcome: Result<Reported, Declined>,
    /// Where the time went.
    pub seconds: Seconds,
}

/// A report, and how good a source its series was.
#[derive(Debug, Clone, PartialEq)]
pub struct Reported {
    /// The report.
    pub draft: Draft,
    /// Of one study's series, the one with the least rank is reported.
    pub rank: Rank,
}

/// Orders series from the best: in the model's scope, then thinnest, then softest.
pub type Rank = [i32; 3];

fn rank(report: &Report, noise_hu: f64) -> Rank {
    let thickness_mm = report.facts.slice_thickness_mm.max(report.facts.slice_spacing_mm);
    let thickness = (thickness_mm / THICKNESS_STEP_MM).round() as i32;
    [report.model.is_none().into(), thickness, (noise_hu * 100.0).round() as i32]
}

/// The wall time of each stage. A stage that did not run took zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Seconds {
    /// From the files to the volume.
    pub read: f64,
    /// Finding and measuring the lungs.
    pub measure: f64,
    /// From the volume to the model's grid.
    pub resample: f64,
    /// From the grid to the scores.
    pub classify: f64,
    /// From the scores to the sentences.
    pub describe: f64,
    /// From the sentences to the report and its Impression.
    pub impress: f64,
    /// All of it, and any wait for the model.
    pub total: f64,
}

impl Seconds {
    /// Counts the time that the caller took to find and fetch the files.
    pub fn add_reading(&mut self, time: Duration) {
        self.read += time.as_secs_f64();
        self.total += time.as_secs_f64();
    }
}

/// The models that a report is made with. It needs neither.
#[derive(Debug, Clone, Default)]
pub struct Models {
    /// Assesses the 18 findings.
    pub findings: Option<Model>,
    /// Writes the Impression.
    pub impression: Option<Arc<Writer>>,
}

impl Models {
    /// Loads the bundle, or else the installed one if there is one, and the Impression's model. A
    /// device that this machine lacks is an error with no model too. It blocks.
    pub fn load(
        bundle: Option<PathBuf>,
        impression: &impression::Settings,
        options: Options,
    ) -> anyhow::Result<Self> {
        let impression = Writer::configured(impression, options)?.map(Arc::new);
        let findings = match bundle.or_else(model::installed) {
            Some(bundle) => Some(Model::load(&bundle, options)?),
            None => Engine::choose(options).map(|_| None)?,
        };
        Ok(Self { findings, impression })
    }
}

/// Reads, checks, measures and assesses a scan. Only a failure of the findings' model is an error.
pub fn analyse(scan: Scan, models: &Models) -> Result<Analysis, model::Error> {
    let start = Instant::now();
    let mut seconds = Seconds::default();
    let chest = timed(&mut seconds.read, || Rebuilt::new(scan))
        .and_then(|scan| Ok((timed(&mut seconds.measure, || Lungs::find(&scan.volume))?, scan)));
    let outcome = match chest {
        Ok((lungs, scan)) => Ok(report(scan, lungs, models, &mut seconds)?),
        Err(declined) => Err(declined),
    };
    seconds.total = start.elapsed().as_secs_f64();
    Ok(Analysis { outcome, seconds })
}

fn report(
    Rebuilt { volume, facts, source }: Rebuilt,
    lungs: Lungs,
    models: &Models,
    seconds: &mut Seconds,
) -> Result<Reported, model::Error> {
    let model = models.findings.as_ref();
    let views = timed(&mut seconds.measure, || Views::new(&volume, &lungs));
    let assessment = match model.map(|model| (model, model.manifest().scope.objection(&facts))) {
        None => Assessment::NotAssessed("no model is installed".into()),
        Some((_, Some(objection))) => Assessment::NotAssessed(objection),
        Some((model, None)) => {
            let grid = &model.manifest().preprocessing;
            let input = timed(&mut seconds.resample, || volume.resample(grid, &lungs.bounds));
            drop(volume);
            let predicted = model.predict(input)?;
            seconds.classify = predicted.classify.as_secs_f64();
            seconds.describe = predicted.describe.as_secs_f64();
            Assessment::Assessed { model: model.id().clone(), predictions: predicted.predictions }
        }
    };
    let sides_trusted = model.is_some_and(|model| model.manifest().sides_trusted());
    let report = timed(&mut seconds.impress, || {
        let mut report = Report::new(facts, lungs.measurements, assessment, sides_trusted);
        if let Some(writer) = &models.impression {
            writer.personalise(&mut report, &source);
        }
        report
    });
    Ok(Reported { rank: rank(&report, lungs.noise_hu), draft: Draft { report, source, views } })
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let value = work();
    *seconds += start.elapsed().as_secs_f64();
    value
}
