//! Series as they arrive. A sender waits on each of these, so each has a deadline.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor};
use tokio::time::{sleep, timeout};

use super::jobs::{Analyse, Settle, queue};
use super::{Db, Result, events, lock_study_of, text};
use crate::series::Identity;

/// How long a transfer holds its study after its receiver was last heard from.
pub const LEASE: Duration = Duration::from_secs(15);
const DEADLINE: Duration = Duration::from_secs(20);

/// The first instance of a series in an association, and who sent it.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Arrival<'a> {
    pub identity: &'a Identity,
    pub ae_title: &'a str,
    pub address: &'a str,
}

/// One association's sending of one series.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Transfer {
    id: i64,
    /// Names the series in logs.
    pub series_id: i64,
}

/// An instance in the spool.
#[derive(Debug, Clone)]
pub struct Instance {
    /// Where it is.
    pub key: String,
    /// Its size.
    pub bytes: i64,
}

/// What became of an instance's row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Added {
    /// It was added, and the series is open again.
    New,
    /// The series has that SOP Instance UID already.
    Known {
        /// Where the first copy is, unless it was purged.
        key: Option<String>,
    },
    /// Nothing was added, because the transfer's lease had run out.
    Lapsed,
}

impl Db {
    /// Records that a series is arriving, which holds its study.
    pub async fn open_transfer(&self, arrival: &Arrival<'_>) -> Result<Transfer> {
        timeout(DEADLINE, async {
            let mut transaction = self.pool.begin().await?;
            let series_id = file_series(&mut transaction, arrival).await?;
            let study_id = lock_study_of(&mut transaction, series_id).await?;
            let sql = "
                insert into ctscribe.transfers (series_id, expires_at) values ($1, now() + $2)
                returning id, series_id";
            let query = sqlx::query_as(sql).bind(series_id).bind(LEASE);
            let transfer = query.fetch_one(&mut *transaction).await?;
            let from = format!("from {} at {}", arrival.ae_title, arrival.address);
            events::record(&mut *transaction, "receiving", Some(series_id), None, &from).await?;
            // If this process dies, that job finds the lease expired and carries on.
            queue(&mut transaction, Settle { study_id }, LEASE).await?;
            transaction.commit().await?;
            Ok(transfer)
        })
        .await?
    }

    /// Renews a transfer's lease for as long as this is polled.
    pub async fn keep_open(&self, transfer: Transfer) {
        loop {
            sleep(LEASE / 3).await;
            let sql = "update ctscribe.transfers set expires_at = now() + $2 where id = $1";
            // Should the lease run out, the next instance finds out and opens a new one.
            sqlx::query(sql).bind(transfer.id).bind(LEASE).execute(&self.pool).await.ok();
        }
    }

    /// Ends a transfer, and queues the analysis of its series.
    pub async fn close_transfer(&self, transfer: Transfer, debounce: Duration) -> Result<()> {
        timeout(DEADLINE, async {
            let Transfer { id, series_id } = transfer;
            let mut transaction = self.pool.begin().await?;
            lock_study_of(&mut transaction, series_id).await?;
            let sql = "delete from ctscribe.transfers where id = $1";
            sqlx::query(sql).bind(id).execute(&mut *transaction).await?;
            queue(&mut transaction, Analyse { series_id }, debounce).await?;
            Ok(transaction.commit().await?)
        })
        .await?
    }

    /// Adds an instance to the series of an open transfer, and renews the lease, in one round trip.
    pub async fn add_instance(
        &self,
        transfer: Transfer,
        sop_instance_uid: &str,
        instance: &Instance,
    ) -> Result<Added> {
        // A resend gives a series that was set aside another chance.
        // The empty update returns the first copy's key, even if its row was committed just now.
        let sql = "
            with open as (
                update ctscribe.transfers set last_key = $3, expires_at = now() + $5 where id = $1
                returning series_id
            ),
            added as (
                insert into ctscribe.instances (series_id, sop_instance_uid, spool_key, bytes)
                select series_id, $2, $3, $4 from open
                on conflict (series_id, sop_instance_uid) do update set bytes = instances.bytes
                returning series_id, spool_key, spool_key is not distinct from $3 as is_new
            )
            update ctscribe.series set
                last_received_at = now(),
                purged_at = null,
                revision = revision + (is_new or reason is not distinct from 'analysis-failed')::integer
            from added where id = added.series_id
            returning spool_key";
        let query =
            sqlx::query_scalar::<_, Option<String>>(sql).bind(transfer.id).bind(sop_instance_uid);
        let added =
            query.bind(&instance.key).bind(instance.bytes).bind(LEASE).fetch_optional(&self.pool);
        Ok(match timeout(DEADLINE, added).await?? {
            Some(Some(key)) if key == instance.key => Added::New,
            Some(key) => Added::Known { key },
            None => Added::Lapsed,
        })
    }

    /// Whether a key is that of an open transfer's last instance, whose file may be on its way.
    pub async fn is_arriving(&self, key: &str) -> Result<bool> {
        let sql = "select exists (select from ctscribe.transfers where last_key = $1)";
        Ok(timeout(DEADLINE, sqlx::query_scalar(sql).bind(key).fetch_one(&self.pool)).await??)
    }

    /// Removes the row of an instance whose file could not be written.
    pub async fn forget_instance(&self, transfer: Transfer, key: &str) -> Result<()> {
        timeout(DEADLINE, forget(&self.pool, transfer.series_id, key)).await?
    }

    /// Points an instance whose file is lost or purged at a new copy, unless that is of another study or
    /// patient. Returns whether it did. A report already made stands.
    pub async fn replace_instance(
        &self,
        transfer: Transfer,
        identity: &Identity,
        instance: &Instance,
    ) -> Result<bool> {
        let sql = "
            with replaced as (
                insert into ctscribe.instances (series_id, sop_instance_uid, spool_key, bytes)
                select $1, $2, $3, $4
                from ctscribe.series join ctscribe.studies on studies.id = study_id
                where series.id = $1 and study_uid = $5 and patient_id = left($6, 256)
                on conflict (series_id, sop_instance_uid) do update set spool_key = $3, bytes = $4
                returning series_id
            )
            update ctscribe.series
            set revision = revision + (outcome is distinct from 'reported')::integer
            from replaced where id = series_id";
        let query = sqlx::query(sql)
            .bind(transfer.series_id)
            .bind(&identity.sop_instance_uid)
            .bind(&instance.key)
            .bind(instance.bytes)
            .bind(&identity.study_uid)
            .bind(text(&identity.patient_id));
        Ok(timeout(DEADLINE, query.execute(&self.pool)).await??.rows_affected() == 1)
    }

    /// Records that one SOP Instance UID came with two images. The series may now be a mix of two
    /// scans, so it gets no further report. One already made stands, and is flagged.
    pub async fn mark_conflict(&self, transfer: Transfer) -> Result<()> {
        let sql = "
            with marked as (
                update ctscribe.series set
                    conflicted = true,
                    revision = revision + (outcome is distinct from 'reported')::integer,
                    detail = $2
                where id = $1 and not conflicted
                returning outcome
            )
            insert into ctscribe.events (kind, series_id, report_id, detail)
            select 'report-outdated', $1, report_id, $2
            from marked, audit.reports join ctscribe.series using (series_uid)
            where marked.outcome = 'reported' and series.id = $1 and is_current";
        let detail =
            "the series came again with other images or another patient, which were refused";
        timeout(
            DEADLINE,
            sqlx::query(sql).bind(transfer.series_id).bind(detail).execute(&self.pool),
        )
        .await??;
        Ok(())
    }
}

pub(super) async fn forget(executor: impl PgExecutor<'_>, series_id: i64, key: &str) -> Result<()> {
    let sql = "delete from ctscribe.instances where series_id = $1 and spool_key = $2";
    sqlx::query(sql).bind(series_id).bind(key).execute(executor).await?;
    Ok(())
}

/// A series stays with the study and patient that it first came under.
async fn file_series(connection: &mut PgConnection, arrival: &Arrival<'_>) -> Result<i64> {
    let sql = "select id from ctscribe.series where series_uid = $1";
    let known =
        sqlx::query_scalar(sql).bind(&arrival.identity.series_uid).fetch_optional(&mut *connection);
    if let Some(series_id) = known.await? {
        return Ok(series_id);
    }
    // An index takes values of some 2,700 bytes, and these two have at most 64 characters.
    let sql = "
        with study as (
            insert into ctscribe.studies (study_uid, patient_id, accession)
            values ($1, left($2, 256), left($3, 256))
            on conflict (study_uid, patient_id) do update
            set accession = coalesce(nullif(studies.accession, ''), excluded.accession)
            returning id
        )
        insert into ctscribe.series (study_id, series_uid, sender_ae_title, sender_address)
        select id, $4, $5, $6::inet from study
        on conflict (series_uid) do update set last_received_at = now()
        returning id";
    let query = sqlx::query_scalar(sql)
        .bind(&arrival.identity.study_uid)
        .bind(text(&arrival.identity.patient_id))
        .bind(text(&arrival.identity.accession))
        .bind(&arrival.identity.series_uid)
        .bind(arrival.ae_title)
        .bind(arrival.address);
    Ok(query.fetch_one(connection).await?)
}
