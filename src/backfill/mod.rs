//! Earlier studies, fetched from PACS one at a time while the node has nothing else to analyse.

mod archive;

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use itertools::Itertools;
use tracing::info;

pub use self::archive::{Query, Study};
use crate::db::{Db, Event};
use crate::dimse::{Link, Status};

const POLL: Duration = Duration::from_millis(200);
/// After waiting for the node this long, the user is told why nothing happens.
const NOTICE: Duration = Duration::from_secs(30);
/// After so many studies in a row of which nothing came, the fault is not with the studies.
const MAX_FRUITLESS: usize = 3;

/// What became of a study.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// The node had all of its CT series.
    Held,
    /// The node lacks so many of them, and this is a dry run.
    Lacking(usize),
    /// So many instances came.
    Fetched(i64),
    /// Some or all of it did not come, for this reason.
    Failed(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held => write!(formatter, "skipped, since the node has it"),
            Self::Lacking(series) => write!(formatter, "would fetch {series} series"),
            Self::Fetched(instances) => write!(formatter, "fetched {instances} instances"),
            Self::Failed(why) => write!(formatter, "failed: {why}"),
        }
    }
}

/// One run against one archive.
#[derive(Debug)]
pub struct Backfill {
    /// The archive.
    pub link: Link,
    /// Only studies whose description holds this are taken.
    pub description: String,
    /// The node's database. Without it, the node is taken to have nothing, and nothing is fetched.
    pub db: Option<Db>,
    /// Whether to fetch nothing.
    pub dry_run: bool,
    /// Who runs it, for the audit.
    pub by: String,
}

impl Backfill {
    /// Goes through the studies that match, and tells of each as it ends.
    pub async fn run(
        &self,
        queries: &[Query],
        mut tell: impl FnMut(&Query, &Study, Outcome),
    ) -> anyhow::Result<()> {
        let (called, mut fruitless) = (&self.link.called, 0);
        for query in queries {
            let studies = archive::search(&self.link, query, &self.description).await;
            let cannot = |error| anyhow!("cannot search {called}: {}", self.link.advise(&error));
            for study in studies.map_err(cannot)? {
                let lacking = self.lacking(query, &study).await?;
                let outcome = match self.db.as_ref().filter(|_| !self.dry_run) {
                    _ if lacking.is_empty() => Outcome::Held,
                    None => Outcome::Lacking(lacking.len()),
                    Some(db) => {
                        let (outcome, came) = self.fetch(db, &study, &lacking).await?;
                        let is_fruitless = came == 0 && matches!(outcome, Outcome::Failed(_));
                        fruitless = if is_fruitless { fruitless + 1 } else { 0 };
                        outcome
                    }
                };
                tell(query, &study, outcome);
                if fruitless == MAX_FRUITLESS {
                    bail!("stopped, since nothing came of {MAX_FRUITLESS} studies in a row");
                }
            }
        }
        Ok(())
    }

    /// The series that the node has not had whole. A study that is named is wanted for its images,
    /// so there those that retention has deleted are lacking too.
    async fn lacking<'a>(&self, query: &Query, study: &'a Study) -> anyhow::Result<Vec<&'a str>> {
        let uids = study.series.iter().map(|(uid, _)| uid.as_str()).collect_vec();
        let Some(db) = &self.db else { return Ok(uids) };
        let mut held = db.held(&uids).await?;
        held.retain(|it| matches!(query, Query::Day(_)) || it.kept == it.instances);
        let lacking = study.series.iter().filter(|(uid, count)| {
            let held = held.iter().find(|held| held.series_uid == *uid);
            !held.is_some_and(|it| count.map_or(it.looks_whole, |count| it.instances >= count))
        });
        Ok(lacking.map(|(uid, _)| uid.as_str()).collect())
    }

    /// Also returns how many instances came. The database says that, and not the archive.
    async fn fetch(
        &self,
        db: &Db,
        study: &Study,
        series: &[&str],
    ) -> anyhow::Result<(Outcome, i64)> {
        let Link { calling, called, .. } = &self.link;
        wait_for_node(db).await?;
        let detail = format!("{} series of the study {} from {called}", series.len(), study.uid);
        db.note_backfill(series, Event::new("backfill-requested", detail).by(&self.by)).await?;
        let kept =
            async || anyhow::Ok(db.held(series).await?.iter().map(|it| it.kept).sum::<i64>());
        let before = kept().await?;
        let mut seen = before;
        let is_moving = async || {
            let now = kept().await.unwrap_or(seen);
            std::mem::replace(&mut seen, now) < now
        };
        let status = archive::fetch(&self.link, &study.uid, series, is_moving).await;
        let came = kept().await? - before;
        let known = db.held(series).await?.iter().filter(|it| it.kept > 0).count();
        let register = format!("have {calling} registered there with this node's address and port");
        let why = match status {
            Ok(Status::SUCCESS) if known == series.len() => {
                return Ok((Outcome::Fetched(came), came));
            }
            Ok(Status::MOVE_DESTINATION_UNKNOWN) => {
                bail!("{called} does not know the AE title {calling} (status A801): {register}")
            }
            Ok(status) if came == 0 => format!(
                "nothing came, and PACS answered {status}. If PACS does not know this node's AE \
                 title, {register}. If it does, see the node's log for refusals"
            ),
            Ok(status) => format!("{came} instances came but not all, and PACS answered {status}"),
            Err(error) => self.link.advise(&error),
        };
        Ok((Outcome::Failed(why), came))
    }
}

async fn wait_for_node(db: &Db) -> anyhow::Result<()> {
    let mut since = Instant::now();
    while db.has_analyses_to_do().await? {
        if since.elapsed() > NOTICE {
            info!("waiting for the node to analyse what it has; `ctscribe status` shows that");
            since = Instant::now();
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
