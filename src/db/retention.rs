//! Which series' images may be deleted, and the transaction that holds the study meanwhile.

use sqlx::{PgExecutor, Postgres, Transaction};

use super::{Db, Event, Result, lock_study_of};

const SERIES_AT_ONCE: i64 = 100;

/// For how long after its outcome a series' images are kept. `None` is for ever.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    /// A series that was reported, or passed over for a better one.
    pub reported_days: Option<u16>,
    /// Any other that was declined, unless the fault was the node's.
    pub declined_days: Option<u16>,
}

impl Retention {
    /// Whether anything is ever deleted.
    pub fn is_set(self) -> bool {
        self.reported_days.is_some() || self.declined_days.is_some()
    }
}

/// A series that is due. No transfer to its study can open while this is held.
#[derive(Debug)]
pub struct Purging {
    transaction: Transaction<'static, Postgres>,
    series_id: i64,
    /// Its Series Instance UID.
    pub series_uid: String,
}

impl Db {
    /// Some of the series that are due, from those that arrived after `after_id`.
    pub async fn due_for_purge(&self, retention: Retention, after_id: i64) -> Result<Vec<i64>> {
        let due = due(&self.pool, retention, [after_id + 1, i64::MAX]).await?;
        Ok(due.into_iter().map(|(id, _)| id).collect())
    }

    /// Locks a series' study, if the series is still due.
    pub async fn begin_purge(
        &self,
        retention: Retention,
        series_id: i64,
    ) -> Result<Option<Purging>> {
        let mut transaction = self.pool.begin().await?;
        lock_study_of(&mut transaction, series_id).await?;
        let due = due(&mut *transaction, retention, [series_id; 2]).await?.pop();
        Ok(due.map(|(series_id, series_uid)| Purging { transaction, series_id, series_uid }))
    }
}

impl Purging {
    /// Records that the files are gone. The instances' rows stay, as the account of what came.
    pub async fn commit(mut self) -> Result<()> {
        let sql = "
            with marked as (update ctscribe.series set purged_at = now() where id = $1)
            update ctscribe.instances set spool_key = null
            where series_id = $1 and spool_key is not null";
        let query = sqlx::query(sql).bind(self.series_id);
        let instances = query.execute(&mut *self.transaction).await?.rows_affected();
        let event = Event::new("purged", format!("{instances} instances")).series(self.series_id);
        event.record(&mut *self.transaction).await?;
        Ok(self.transaction.commit().await?)
    }
}

/// A series is due once its time is up, nothing of its study is open or on its way, and the study's
/// current report, if it has one, has a destination and is confirmed by each that was not abandoned.
async fn due(
    executor: impl PgExecutor<'_>,
    retention: Retention,
    [first_id, last_id]: [i64; 2],
) -> Result<Vec<(i64, String)>> {
    let sql = "
        select id, series_uid from ctscribe.series as due
        where id between $1 and $2 and outcome is not null and purged_at is null
            and greatest(decided_at, last_received_at) <= now() - interval '1 day' * case
                when outcome = 'reported' or reason = 'not-selected' then $3::integer
                when reason <> 'analysis-failed' then $4::integer
            end
            and not exists (
                select from ctscribe.series
                where study_id = due.study_id and (
                    outcome is null
                    or exists (select from ctscribe.transfers where series_id = series.id)))
            and not exists (
                select from ctscribe.reports as report
                where study_id = due.study_id and case
                    when exists (select from ctscribe.reports where predecessor_id = report.id)
                    then exists (
                        select from ctscribe.deliveries
                        where report_id = report.id and state = 'pending')
                    else not exists (
                            select from ctscribe.deliveries
                            where report_id = report.id and state = 'delivered')
                        or exists (
                            select from ctscribe.deliveries
                            where report_id = report.id
                                and state <> 'abandoned'
                                and (state <> 'delivered' or commitment <> 'committed'))
                end)
        order by id limit $5";
    let query = sqlx::query_as(sql)
        .bind(first_id)
        .bind(last_id)
        .bind(retention.reported_days.map(i32::from))
        .bind(retention.declined_days.map(i32::from));
    Ok(query.bind(SERIES_AT_ONCE).fetch_all(executor).await?)
}
