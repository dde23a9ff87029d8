//! Each object's way to each destination.

use std::time::Duration;

use uuid::Uuid;

use super::jobs::{Deliver, queue};
use super::{Db, Result, events, text};

/// An object that a destination still lacks.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Delivery {
    id: i64,
    /// The object's kind.
    pub kind: String,
    /// Where its bytes are.
    pub spool_key: String,
    /// The tries so far.
    pub attempts: i32,
    /// Those of them in which the destination refused the object itself.
    pub refusals: i32,
    last_error: Option<String>,
}

/// How one try ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Attempt {
    /// The destination has the object. The text is its answer.
    Delivered(String),
    /// It will be tried again.
    Pending {
        /// What went wrong.
        error: String,
        /// Whether the destination refused the object itself.
        refused: bool,
    },
    /// It is given up, for this reason.
    Failed(String),
}

impl Db {
    /// What a job has to send, in the order of the report's objects.
    pub async fn pending_deliveries(&self, job: &Deliver) -> Result<Vec<Delivery>> {
        let sql = "
            select id, kind, spool_key, attempts, refusals, last_error
            from ctscribe.deliveries join ctscribe.objects using (report_id, kind)
            where report_id = $1 and destination = $2 and state = 'pending' order by id";
        let query = sqlx::query_as(sql).bind(job.report_id).bind(&job.destination);
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Records one try of each delivery, and queues the job again if any is still pending.
    pub async fn record_attempts(
        &self,
        job: &Deliver,
        address: &str,
        attempts: &[(Delivery, Attempt)],
        retry_after: Duration,
    ) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        for (delivery, attempt) in attempts {
            let (state, event, detail, refused) = match attempt {
                Attempt::Delivered(answer) => ("delivered", "delivered", answer, false),
                Attempt::Pending { error, refused } => {
                    ("pending", "delivery-postponed", error, *refused)
                }
                Attempt::Failed(error) => ("failed", "delivery-failed", error, true),
            };
            let sql = "
                update ctscribe.deliveries set
                    state = $2, address = $3, last_error = case when $2 <> 'delivered' then $4 end,
                    attempts = attempts + 1, refusals = refusals + $5::integer, last_attempt_at = now()
                where id = $1 and state = 'pending'";
            let query = sqlx::query(sql).bind(delivery.id).bind(state).bind(address);
            query.bind(text(detail)).bind(refused).execute(&mut *transaction).await?;
            // While a PACS is down, the row counts the tries.
            if state == "pending" && delivery.last_error.as_ref() == Some(detail) {
                continue;
            }
            let detail = format!("{} to {}: {detail}", delivery.kind, job.destination);
            events::record(&mut *transaction, event, None, Some(job.report_id), &detail).await?;
        }
        if attempts.iter().any(|(_, attempt)| matches!(attempt, Attempt::Pending { .. })) {
            queue(&mut transaction, job.clone(), retry_after).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Has a report sent to a destination again, whatever became of it there. Returns how many
    /// objects that is: none if the report was never meant for that destination.
    pub async fn resend(&self, report_id: Uuid, destination: &str, by: &str) -> Result<u64> {
        let mut transaction = self.pool.begin().await?;
        let sql = "
            update ctscribe.deliveries
            set state = 'pending', refusals = 0, commitment = null, committed_at = null
            where report_id = $1 and destination = $2";
        let query = sqlx::query(sql).bind(report_id).bind(text(destination));
        let objects = query.execute(&mut *transaction).await?.rows_affected();
        if objects > 0 {
            let detail = format!("{objects} objects to {destination}, by {by}");
            events::record(&mut *transaction, "delivery-resent", None, Some(report_id), &detail)
                .await?;
            let job = Deliver { report_id, destination: destination.into() };
            queue(&mut transaction, job, Duration::ZERO).await?;
        }
        transaction.commit().await?;
        Ok(objects)
    }
}
