//! The job that analyses one series.

use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use chrono::Local;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;
use tracing::info;
use uuid::Uuid;

use super::{Pipeline, STOP_GRACE};
use crate::analysis::{self, Analysis, Reported, Seconds};
use crate::db::{self, Analyse, Begun, Event, Summary, Work};
use crate::input::Scan;
use crate::metrics::METRICS;
use crate::outcome::{Declined, Reason};
use crate::series::limits;
use crate::spool;
use crate::sr::{self, Kind, Stamp};

/// After this many tries that crashed or failed, a series is set aside.
const MAX_STARTS: i32 = 5;
const READS_AT_ONCE: usize = 8;

/// The node stops, and the analysis is left for the next one.
#[derive(Debug, thiserror::Error)]
#[error("the node stopped before the analysis ended")]
struct Interrupted;

impl Pipeline {
    pub(super) async fn analyse(&self, job: &Analyse) -> anyhow::Result<()> {
        // A series that may be what killed the process runs alone, so that it is the only suspect.
        // Its start is counted only then, or those that wait would share its crashes.
        let is_suspect = self.db.is_suspect(job.series_id).await?;
        let _turn = match is_suspect {
            false => (Some(self.turn.read().await), None),
            true => (None, Some(self.turn.write().await)),
        };
        if self.stop.is_cancelled() || self.hung.is_cancelled() {
            return Ok(self.db.queue(job.clone(), Duration::ZERO).await?);
        }
        let Begun::Work(work) = self.db.begin_analysis(job.series_id).await? else { return Ok(()) };
        let result = self.complete(&work, is_suspect).await;
        let Err(error) = &result else { return result };
        // A full disk is no fault of the series, and may be why this cannot be recorded at once.
        if error.is::<spool::Error>() || error.is::<db::Error>() || error.is::<Interrupted>() {
            while self.db.forgive_start(&work).await.is_err() {
                sleep(Duration::from_secs(1)).await;
            }
        }
        result
    }

    async fn complete(&self, work: &Work, is_suspect: bool) -> anyhow::Result<()> {
        let overdue = async {
            self.stop.cancelled().await;
            sleep(STOP_GRACE).await;
        };
        let Analysis { outcome, seconds } = tokio::select! {
            analysis = self.examine(work) => analysis?,
            () = sleep(self.analysis_timeout) => self.give_up(work, is_suspect).await?,
            _ = self.hung.run_until_cancelled(overdue) => return Err(Interrupted.into()),
        };
        let result = match &outcome {
            Ok(reported) => Ok(summary(reported)?),
            Err(declined) => Err(declined),
        };
        self.db.finish_analysis(work, result, &seconds).await?;
        count(&seconds);
        let (series, instances) = (work.series_id, work.instances.len());
        info!(series, "analysed {instances} instances in {:.1} s", seconds.total);
        Ok(())
    }

    /// Nothing can stop a thread that hangs, so the process must end. A series that hung while it
    /// ran alone, on a second try, is set aside.
    async fn give_up(&self, work: &Work, is_suspect: bool) -> anyhow::Result<Analysis> {
        self.hung.cancel();
        let detail = format!("its analysis took over {} s", self.analysis_timeout.as_secs());
        self.db.note(Event::new("analysis-hung", &detail).series(work.series_id)).await?;
        ensure!(is_suspect, detail);
        Ok(declined(Reason::AnalysisFailed.because(detail)))
    }

    async fn examine(&self, work: &Work) -> anyhow::Result<Analysis> {
        if let Err(objection) = check(work) {
            return Ok(declined(objection));
        }
        let start = Instant::now();
        let files = match self.fetch(work).await {
            Err(spool::Error::Missing) => {
                let detail = "an instance is missing from the spool; send the series again";
                return Ok(declined(Reason::UnreadableInstance.because(detail)));
            }
            files => files?,
        };
        let (fetching, models) = (start.elapsed(), self.models.clone());
        let analyse = move || {
            let mut analysis = analysis::analyse(Scan::Dicom(files), &models)?;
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

/// A stage that did not run is left out.
fn count(seconds: &Seconds) {
    let stages = [
        ("read", seconds.read),
        ("measure", seconds.measure),
        ("resample", seconds.resample),
        ("classify", seconds.classify),
        ("describe", seconds.describe),
        ("impress", seconds.impress),
        ("total", seconds.total),
    ];
    for (stage, seconds) in stages.into_iter().filter(|it| it.1 > 0.0) {
        METRICS.stage(stage, seconds);
    }
}

fn declined(declined: Declined) -> Analysis {
    Analysis { outcome: Err(declined), seconds: Seconds::default() }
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
    if work.is_purged {
        let detail = "images came after the others were purged; send the whole series again";
        return Err(Reason::UnreadableInstance.because(detail));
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
        impression_origin: &report.impression_origin,
        narrative: report.to_string(),
    })
}
