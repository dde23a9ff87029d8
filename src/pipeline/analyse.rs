//! The job that analyses one series.

use std::time::{Duration, Instant};

use bytes::Bytes;
use chrono::Local;
use futures::{StreamExt, TryStreamExt, stream};
use tracing::info;
use uuid::Uuid;

use super::Pipeline;
use crate::analysis::{self, Analysis, Reported, Seconds};
use crate::db::{self, Analyse, Begun, Summary, Work};
use crate::input::Scan;
use crate::outcome::{Declined, Reason};
use crate::series::limits;
use crate::spool;
use crate::sr::{self, Kind, Stamp};

/// After this many tries that crashed or failed, a series is set aside.
const MAX_STARTS: i32 = 5;
const READS_AT_ONCE: usize = 8;

impl Pipeline {
    pub(super) async fn analyse(&self, job: &Analyse) -> anyhow::Result<()> {
        let Begun::Work(work) = self.db.begin_analysis(job.series_id).await? else { return Ok(()) };
        let result = self.complete(&work).await;
        // A full disk is no fault of the series, and may be why this cannot be recorded at once.
        if result.as_ref().is_err_and(|error| error.is::<spool::Error>() || error.is::<db::Error>())
        {
            while self.db.forgive_start(&work).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        result
    }

    async fn complete(&self, work: &Work) -> anyhow::Result<()> {
        let Analysis { outcome, seconds } = self.examine(work).await?;
        let result = match &outcome {
            Ok(reported) => Ok(summary(reported)?),
            Err(declined) => Err(declined),
        };
        self.db.finish_analysis(work, result, &seconds).await?;
        let (series, instances) = (work.series_id, work.instances.len());
        info!(series, "analysed {instances} instances in {:.1} s", seconds.total);
        Ok(())
    }

    async fn examine(&self, work: &Work) -> anyhow::Result<Analysis> {
        let declined =
            |declined| Ok(Analysis { outcome: Err(declined), seconds: Seconds::default() });
        if let Err(objection) = check(work) {
            return declined(objection);
        }
        // A series that may be what killed the process runs alone, so that it is the only suspect.
        let _turn = match work.starts {
            1 => (Some(self.turn.read().await), None),
            _ => (None, Some(self.turn.write().await)),
        };
        let start = Instant::now();
        let files = match self.fetch(work).await {
            Err(spool::Error::Missing) => {
                let detail = "an instance is missing from the spool; send the series again";
                return declined(Reason::UnreadableInstance.because(detail));
            }
            files => files?,
        };
        let (fetching, model) = (start.elapsed(), self.model.clone());
        let analyse = move || {
            let mut analysis = analysis::analyse(Scan::Dicom(files), model.as_ref())?;
            analysis.seconds.add_reading(fetching);
            analysis.outcome = analysis.outcome.and_then(check_encodable);
            Ok(analysis)
        };
        tokio::task::spawn_blocking(analyse).await?
    }

    async fn fetch(&self, work: &Work) -> Result<Vec<Bytes>, spool::Error> {
        let reads: Vec<_> = work.instances.iter().map(|it| self.spool.get(&it.key)).collect();
        stream::iter(reads).buffer_unordered(READS_AT_ONCE).try_collect().await
    }
}

/// What rules a series out before any of it is read.
fn check(work: &Work) -> Result<(), Declined> {
    if work.starts > MAX_STARTS {
        let detail =
            format!("its analysis crashed or failed {MAX_STARTS} times; see the node's log");
        return Err(Reason::AnalysisFailed.because(detail));
    }
    if work.conflicted {
        let detail = "one SOP Instance UID came with two different images or patients";
        return Err(Reason::InconsistentSeries.because(detail));
    }
    if work.instances.is_empty() {
        return Err(Reason::MissingSlices.because("no instance of it was stored"));
    }
    let bytes = work.instances.iter().map(|instance| instance.bytes as usize).sum();
    limits::check(work.instances.len(), limits::MAX_FRAMES, "files")?;
    limits::check(bytes, limits::MAX_SERIES_BYTES, "bytes")
}

/// A draft that cannot be written as DICOM must not be chosen over one that can. This kind holds
/// every attribute and number that comes from the images.
fn check_encodable(reported: Reported) -> Result<Reported, Declined> {
    let stamp = Stamp { id: Uuid::nil(), at: Local::now().fixed_offset(), predecessor: None };
    match sr::encode(Kind::Measurements, &reported.draft, &stamp) {
        Ok(_) => Ok(reported),
        Err(error) => Err(Reason::UnreadableInstance.because(error.to_string())),
    }
}

fn summary(Reported { draft, rank }: &Reported) -> serde_json::Result<Summary<'_>> {
    let report = &draft.report;
    Ok(Summary {
        draft: serde_json::to_vec(draft)?,
        rank,
        model: report.model.as_ref(),
        measurements: report.measurements,
        findings: &report.findings,
        impression: &report.impression,
        narrative: report.to_string(),
    })
}
