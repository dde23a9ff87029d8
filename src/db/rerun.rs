//! An admin's request to analyse a series again.

use std::fmt;
use std::time::Duration;

use super::jobs::{Analyse, queue};
use super::{Db, Event, Result, lock_study_of};

/// What came of the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rerun {
    /// The series is open again.
    Queued,
    /// There is no such series.
    Unknown,
    /// Some of its images have been deleted.
    Purged,
    /// One of its SOP Instance UIDs came with two images.
    Conflicted,
}

impl fmt::Display for Rerun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Queued => "it will be analysed again",
            Self::Unknown => "there is no such series",
            Self::Purged => "its images were purged; send the series again first",
            Self::Conflicted => "it may be a mix of two scans; send it again with new UIDs",
        })
    }
}

/// Which series are meant. Each part that is given must match.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Series Instance UIDs, or the ids that the log shows.
    pub series: Vec<String>,
    /// The Accession Number of their study, whatever its case and spaces.
    pub accession: Option<String>,
    /// The reason that they were declined for.
    pub reason: Option<String>,
}

impl Db {
    /// The ids of the series, the first to arrive first.
    pub async fn select_series(&self, selection: &Selection) -> Result<Vec<i64>> {
        let ids: Vec<i64> = selection.series.iter().filter_map(|it| it.parse().ok()).collect();
        let sql = "
            select series_id from audit.series
            where (cardinality($1::text[]) = 0 or series_uid = any($1) or series_id = any($2))
                and ($3::text is null or ctscribe.folded(accession) = ctscribe.folded($3))
                and ($4::text is null or reason = $4)
            order by series_id";
        let query = sqlx::query_scalar(sql).bind(&selection.series).bind(ids);
        Ok(query.bind(&selection.accession).bind(&selection.reason).fetch_all(&self.pool).await?)
    }

    /// Has a series analysed again. If it is then its study's best, a new report goes out.
    pub async fn rerun(&self, series_id: i64, by: &str) -> Result<Rerun> {
        let mut transaction = self.pool.begin().await?;
        let sql = "select from ctscribe.series where id = $1";
        if sqlx::query(sql).bind(series_id).fetch_optional(&mut *transaction).await?.is_none() {
            return Ok(Rerun::Unknown);
        }
        lock_study_of(&mut transaction, series_id).await?;
        let sql = "
            select conflicted, coalesce(reason, outcome, 'open'),
                exists (select from ctscribe.instances where series_id = $1 and spool_key is null)
            from ctscribe.series where id = $1";
        let (is_conflicted, standing, is_purged): (bool, String, bool) =
            sqlx::query_as(sql).bind(series_id).fetch_one(&mut *transaction).await?;
        if is_conflicted {
            return Ok(Rerun::Conflicted);
        }
        if is_purged {
            return Ok(Rerun::Purged);
        }
        let sql = "
            update ctscribe.series
            set revision = revision + 1, rerun_revision = revision + 1, starts = 0 where id = $1";
        sqlx::query(sql).bind(series_id).execute(&mut *transaction).await?;
        let event = Event::new("rerun", format!("it was {standing}")).by(by).series(series_id);
        event.record(&mut *transaction).await?;
        queue(&mut transaction, Analyse { series_id }, Duration::ZERO).await?;
        transaction.commit().await?;
        Ok(Rerun::Queued)
    }
}
