//! What destinations were asked to commit to, and what they answered.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use super::deliveries::{MAX_REFUSALS, backoff, lock};
use super::jobs::{Deliver, queue, queue_last};
use super::{Db, Event, Result, text};

/// A request with no answer is made again after this, and then after twice as long each time.
const FIRST_WAIT: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(4 * 3600);

/// An object that a destination has taken, and has not committed to yet.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Awaited {
    /// The object's kind.
    pub kind: String,
    /// Its UID.
    pub sop_instance_uid: String,
    /// How often that has been asked for since the object was sent, before now.
    pub requests: i64,
}

/// A destination's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commitment {
    /// The request's.
    pub transaction_uid: String,
    /// The SOP Instance UIDs that it keeps.
    pub committed: Vec<String>,
    /// Those that it does not keep, each with why.
    pub failed: BTreeMap<String, String>,
}

impl Db {
    /// Records a request before it is made, and queues the next in case it has no answer. Returns
    /// what to ask for: nothing while any of the report's objects is still to be sent.
    pub async fn begin_commitment(
        &self,
        job: &Deliver,
        transaction_uid: &str,
    ) -> Result<Vec<Awaited>> {
        let mut transaction = self.pool.begin().await?;
        lock(&mut transaction, job).await?;
        let sql = "
            with own as (select * from ctscribe.deliveries where report_id = $1 and destination = $2),
            awaited as (
                select * from own
                where commitment = 'awaited' and not exists (select from own where state = 'pending')
            ),
            asked as (insert into ctscribe.commitment_requests select $3, id, attempts from awaited)
            select kind, sop_instance_uid, (
                select count(*) from ctscribe.commitment_requests
                where delivery_id = id and attempt = attempts) as requests
            from awaited join ctscribe.objects using (report_id, kind) order by id";
        let query = sqlx::query_as(sql).bind(job.report_id).bind(&job.destination);
        let awaited: Vec<Awaited> =
            query.bind(transaction_uid).fetch_all(&mut *transaction).await?;
        if let Some(requests) = awaited.iter().map(|it| it.requests).min() {
            let detail = format!("{} objects, of {}", awaited.len(), job.destination);
            let event = Event::new("commitment-requested", detail).report(job.report_id);
            event.record(&mut *transaction).await?;
            let wait = (FIRST_WAIT * (1 << requests.min(16))).min(MAX_WAIT);
            queue_last(&mut transaction, job.clone(), wait).await?;
        }
        transaction.commit().await?;
        Ok(awaited)
    }

    /// Whether a request has an object that is still awaited.
    pub async fn awaits_commitment(&self, transaction_uid: &str) -> Result<bool> {
        let sql = "
            select exists (
                select from ctscribe.commitment_requests join ctscribe.deliveries on id = delivery_id
                where transaction_uid = $1 and commitment = 'awaited')";
        Ok(sqlx::query_scalar(sql).bind(transaction_uid).fetch_one(&self.pool).await?)
    }

    /// Records why objects are still awaited. Returns whether that is news.
    pub async fn postpone_commitment(&self, job: &Deliver, why: &str) -> Result<bool> {
        let event = Event::new("commitment-postponed", format!("{}: {why}", job.destination));
        self.change_awaited(job, Some("awaited"), Some(text(why)), event).await
    }

    /// Stops waiting for a destination that is no longer to be asked.
    pub async fn waive_commitment(&self, job: &Deliver) -> Result<()> {
        let detail = format!("{} no longer has `commitment`", job.destination);
        self.change_awaited(job, None, None, Event::new("commitment-waived", detail))
            .await
            .map(drop)
    }

    async fn change_awaited(
        &self,
        job: &Deliver,
        commitment: Option<&str>,
        error: Option<String>,
        event: Event,
    ) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        lock(&mut transaction, job).await?;
        let sql = "
            update ctscribe.deliveries set commitment = $3, last_error = $4
            where report_id = $1 and destination = $2 and commitment = 'awaited'
                and (commitment, last_error) is distinct from ($3, $4)";
        let query = sqlx::query(sql).bind(job.report_id).bind(&job.destination).bind(commitment);
        let is_news = query.bind(error).execute(&mut *transaction).await?.rows_affected() > 0;
        if is_news {
            event.report(job.report_id).record(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(is_news)
    }

    /// Records an answer, and has the objects that failed sent again. Returns whether the request
    /// is one of ours. An object that the answer does not name stays awaited.
    pub async fn record_commitment(&self, answer: &Commitment, by: &str) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        let sql = "
            select report_id, destination
            from ctscribe.commitment_requests join ctscribe.deliveries on id = delivery_id
            where transaction_uid = $1 limit 1";
        let query = sqlx::query_as::<_, (Uuid, String)>(sql).bind(text(&answer.transaction_uid));
        let Some((report_id, destination)) = query.fetch_optional(&mut *transaction).await? else {
            return Ok(false);
        };
        let job = Deliver { report_id, destination };
        lock(&mut transaction, &job).await?;
        let sql = "
            select id, kind, sop_instance_uid, refusals
            from ctscribe.commitment_requests
            join ctscribe.deliveries on id = delivery_id and attempts = attempt
            join ctscribe.objects using (report_id, kind)
            where transaction_uid = $1 and commitment = 'awaited' order by id";
        let query =
            sqlx::query_as::<_, (i64, String, String, i32)>(sql).bind(&answer.transaction_uid);
        for (id, kind, uid, refusals) in query.fetch_all(&mut *transaction).await? {
            let what = format!("{kind} at {}", job.destination);
            let event = if let Some(reason) = answer.failed.get(&uid) {
                let sql = "
                    update ctscribe.deliveries
                    set commitment = 'failed', state = $2, refusals = refusals + 1, last_error = $3
                    where id = $1";
                let state = if refusals + 1 < MAX_REFUSALS { "pending" } else { "failed" };
                let error = format!("the peer does not commit to it: {reason}");
                sqlx::query(sql)
                    .bind(id)
                    .bind(state)
                    .bind(error)
                    .execute(&mut *transaction)
                    .await?;
                queue(&mut transaction, job.clone(), backoff(refusals)).await?;
                let next = if state == "pending" { "it is sent again" } else { "it is given up" };
                Event::new("commitment-failed", format!("{what}: {reason}; {next}"))
            } else if answer.committed.contains(&uid) {
                let sql = "
                    update ctscribe.deliveries
                    set commitment = 'committed', committed_at = now(), last_error = null where id = $1";
                sqlx::query(sql).bind(id).execute(&mut *transaction).await?;
                Event::new("committed", what)
            } else {
                continue;
            };
            event.report(report_id).by(by).record(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }
}
