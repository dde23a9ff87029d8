//! What a backfill asks PACS for, and how much of that the node has.

use super::{Db, Event, Result};
use crate::outcome::Reason;

/// A series that the node knows.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Held {
    /// Its UID.
    pub series_uid: String,
    /// How many of its instances have come.
    pub instances: i64,
    /// How many of them retention has not deleted.
    pub kept: i64,
    /// Whether its analysis found no gap, and no end cut off.
    pub looks_whole: bool,
}

impl Db {
    /// Those of some series that the node knows.
    pub async fn held(&self, series_uids: &[&str]) -> Result<Vec<Held>> {
        let sql = "
            select
                series_uid, count(series_id) as instances, count(spool_key) as kept,
                outcome is not null and coalesce(reason, '') <> all($2) as looks_whole
            from ctscribe.series left join ctscribe.instances on series_id = id
            where series_uid = any($1) group by id";
        let incomplete = Reason::INCOMPLETE.map(|reason| reason.to_string());
        Ok(sqlx::query_as(sql).bind(series_uids).bind(incomplete).fetch_all(&self.pool).await?)
    }

    /// Marks series as fetched by a backfill, before they come.
    pub async fn note_backfill(&self, series_uids: &[&str], event: Event) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let sql = "
            with old as (
                delete from ctscribe.backfills
                where requested_at < now() - interval '1 day' and series_uid <> all($1)
            )
            insert into ctscribe.backfills (series_uid) select distinct unnest($1)
            on conflict (series_uid) do update set requested_at = now()";
        sqlx::query(sql).bind(series_uids).execute(&mut *transaction).await?;
        event.record(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Whether any series waits for its analysis. One that a scanner is still sending does not, or
    /// a busy site would never have a backfill go on.
    pub async fn has_analyses_to_do(&self) -> Result<bool> {
        let sql = "
            select exists (
                select from ctscribe.series
                where outcome is null
                    and not exists (
                        select from ctscribe.analyses
                        where series_id = series.id and analyses.revision = series.revision)
                    and (not exists (select from ctscribe.transfers where series_id = series.id)
                        or exists (select from ctscribe.backfills where series_uid = series.series_uid)))";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}
