//! The job that carries out a study's plan: outcomes, and the report.

use chrono::Local;
use tracing::{info, warn};
use uuid::Uuid;

use super::Pipeline;
use super::plan::{Plan, Step, plan};
use crate::db::{Current, NewObject, Settle, Settling};
use crate::report::Draft;
use crate::sr::{self, Kind, Predecessor, Stamp};

impl Pipeline {
    pub(super) async fn settle(&self, job: &Settle) -> anyhow::Result<()> {
        let mut study = self.db.settle(job.study_id).await?;
        for (series_id, last_key) in study.end_lapsed_transfers().await? {
            if let Some(key) = last_key
                && !self.spool.has(&key).await?
            {
                study.forget_instance(series_id, &key).await?;
            }
        }
        let state = study.state().await?;
        let Plan { outcomes, step, again_at } = plan(&state, self.waits);
        let mut news = Vec::new();
        for (series, declined) in outcomes {
            if !study.decide(series, declined.as_ref()).await? {
                continue;
            }
            let current = state.current.as_ref();
            let outdated =
                current.filter(|it| it.series_id == series && step.is_none()).map(|it| it.id);
            if let Some((report, declined)) = outdated.zip(declined.as_ref()) {
                study
                    .note_outdated(report, &format!("later images made its series {declined}"))
                    .await?;
            }
            news.push((series, declined, outdated));
        }
        match step {
            Some(Step::Issue(id)) => self.issue(&mut study, id, state.current).await?,
            Some(Step::Reanalyse(series_id)) => study.reanalyse(series_id).await?,
            None => {}
        }
        let again_after = again_at.map(|at| (at - state.now).to_std().unwrap_or_default());
        study.commit(again_after).await?;
        for (series, declined, outdated) in news {
            match (declined, outdated) {
                (None, _) => info!(series, "reported"),
                (Some(declined), None) => info!(series, "declined as {declined}"),
                (Some(declined), Some(report)) => {
                    warn!(
                        series,
                        "report {report} stays in PACS, but later images made it {declined}"
                    )
                }
            }
        }
        Ok(())
    }

    fn destinations_of(&self, kind: Kind) -> Vec<String> {
        let wanting = self.destinations.iter().filter(|(_, it)| it.kinds.contains(&kind));
        wanting.map(|(name, _)| name.clone()).collect()
    }

    /// The objects are written once, so a retry sends the same bytes even after an upgrade.
    async fn issue(
        &self,
        study: &mut Settling,
        id: Uuid,
        current: Option<Current>,
    ) -> anyhow::Result<()> {
        let draft: Draft = serde_json::from_slice(&study.draft(id).await?)?;
        let predecessor = current.map(|it| Predecessor { id: it.id, study_uid: it.study_uid });
        let predecessor_id = predecessor.as_ref().map(|it| it.id);
        let stamp = Stamp { id, at: Local::now().fixed_offset(), predecessor };
        let mut objects = Vec::new();
        for kind in Kind::ALL {
            let destinations = self.destinations_of(kind);
            // With no destination, the spool is where the reports are read.
            let is_kept = self.destinations.is_empty() && Kind::DEFAULT.contains(&kind);
            if destinations.is_empty() && !is_kept {
                continue;
            }
            let sr::Encoded { sop_instance_uid, bytes, .. } = sr::encode(kind, &draft, &stamp)?;
            let spool_key = format!("reports/{id}/{kind}.dcm");
            self.spool.put(&spool_key, bytes.into()).await?;
            objects.push(NewObject {
                kind: kind.to_string(),
                sop_instance_uid,
                spool_key,
                destinations,
            });
        }
        Ok(study.issue(id, predecessor_id, &objects).await?)
    }
}
