//! The job that deletes the images whose time is up.

use std::time::Duration;

use tracing::info;

use super::Pipeline;
use crate::db::Purge;
use crate::spool;

const INTERVAL: Duration = Duration::from_secs(60);

impl Pipeline {
    pub(super) async fn purge(&self, _: &Purge) -> anyhow::Result<()> {
        if !self.retention.is_set() {
            return Ok(());
        }
        let mut last_id = 0;
        while let due @ [_, ..] = &self.db.due_for_purge(self.retention, last_id).await?[..] {
            for &series in due {
                if self.stop.is_cancelled() {
                    return Ok(self.db.queue(Purge {}, Duration::ZERO).await?);
                }
                last_id = series;
                let Some(purging) = self.db.begin_purge(self.retention, series).await? else {
                    continue;
                };
                // The files go first: a crash leaves the series due, and a full disk gets room.
                // With them go those that no row names, which were never acknowledged.
                self.spool.delete_under(&spool::images_of(&purging.series_uid)).await?;
                purging.commit().await?;
                info!(series, "purged");
            }
        }
        Ok(self.db.queue(Purge {}, INTERVAL).await?)
    }
}
