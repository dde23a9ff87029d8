//! Each object's way to each destination.

use std::time::Duration;

use itertools::Itertools;
use sqlx::PgConnection;
use uuid::Uuid;

use super::jobs::{Deliver, queue};
use super::{Db, Event, Result, text};

/// The wait doubles from a second up to this, so reports follow soon when a PACS is back.
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A destination that cannot be reached is tried for ever. One that refuses an object is asked
/// this often, since some give a final status for a passing fault.
pub(super) const MAX_REFUSALS: i32 = 20;
/// Each of so many tries has an event. After them, of tries that fail alike, one in so many has.
const EVENTFUL_TRIES: i32 = 30;

/// An object that a destination still lacks.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Delivery {
    id: i64,
    /// The object's kind.
    pub kind: String,
    /// Where its bytes are.
    pub spool_key: String,
    /// The tries so far.
    attempts: i32,
    /// Those of them in which the destination refused the object itself.
    refusals: i32,
    last_error: Option<String>,
}

impl Delivery {
    /// Whether one more refusal is the end of it.
    pub fn is_last_chance(&self) -> bool {
        self.refusals + 1 >= MAX_REFUSALS
    }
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

impl Attempt {
    /// The delivery's state after it.
    pub fn state(&self) -> &'static str {
        match self {
            Self::Delivered(_) => "delivered",
            Self::Pending { .. } => "pending",
            Self::Failed(_) => "failed",
        }
    }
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

    /// Records one try of each delivery, and queues the job again if any is still pending. With
    /// `commitment`, that is awaited for each object that was delivered.
    pub async fn record_attempts(
        &self,
        job: &Deliver,
        address: &str,
        attempts: &[(Delivery, Attempt)],
        commitment: bool,
    ) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        lock(&mut transaction, job).await?;
        for (delivery, attempt) in attempts {
            let (event, detail, refused) = match attempt {
                Attempt::Delivered(answer) => ("delivered", answer, false),
                Attempt::Pending { error, refused } => ("delivery-postponed", error, *refused),
                Attempt::Failed(error) => ("delivery-failed", error, true),
            };
            let sql = "
                update ctscribe.deliveries set
                    state = $2, address = $3, last_error = case when $2 <> 'delivered' then $4 end,
                    attempts = attempts + 1, refusals = refusals + $5::integer, last_attempt_at = now(),
                    commitment = case when $2 <> 'delivered' then commitment when $6 then 'awaited' end
                where id = $1 and state = 'pending'";
            let query = sqlx::query(sql).bind(delivery.id).bind(attempt.state()).bind(address);
            query
                .bind(text(detail))
                .bind(refused)
                .bind(commitment)
                .execute(&mut *transaction)
                .await?;
            // While a PACS is down for long, the row counts the tries.
            let number = delivery.attempts + 1;
            let is_repeat =
                attempt.state() == "pending" && delivery.last_error.as_ref() == Some(detail);
            if is_repeat && number > EVENTFUL_TRIES && number % EVENTFUL_TRIES != 0 {
                continue;
            }
            let which = if number > 1 { format!(" (try {number})") } else { String::new() };
            let detail = format!("{} to {}: {detail}{which}", delivery.kind, job.destination);
            Event::new(event, detail).report(job.report_id).record(&mut *transaction).await?;
        }
        let pending = attempts.iter().filter(|(_, attempt)| attempt.state() == "pending");
        if let Some(tries) = pending.map(|(delivery, _)| delivery.attempts).max() {
            queue(&mut transaction, job.clone(), backoff(tries)).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Has a report sent to a destination again, whatever became of it there. Returns how many
    /// objects that is: none if the report was never meant for that destination.
    pub async fn resend(&self, report_id: Uuid, destination: &str, by: &str) -> Result<u64> {
        let job = Deliver { report_id, destination: text(destination) };
        let mut transaction = self.pool.begin().await?;
        lock(&mut transaction, &job).await?;
        let sql = "
            update ctscribe.deliveries
            set state = 'pending', refusals = 0, commitment = null, committed_at = null
            where report_id = $1 and destination = $2";
        let query = sqlx::query(sql).bind(report_id).bind(&job.destination);
        let objects = query.execute(&mut *transaction).await?.rows_affected();
        if objects > 0 {
            let event =
                Event::new("delivery-resent", format!("{objects} objects to {destination}"));
            event.report(report_id).by(by).record(&mut *transaction).await?;
            queue(&mut transaction, job, Duration::ZERO).await?;
        }
        transaction.commit().await?;
        Ok(objects)
    }

    /// Gives up each object that a destination has not confirmed. Returns how many that is.
    pub async fn abandon(&self, destination: &str, by: &str) -> Result<usize> {
        let mut transaction = self.pool.begin().await?;
        let sql = "
            update ctscribe.deliveries set state = 'abandoned', commitment = null
            where destination = $1 and (state in ('pending', 'failed') or commitment = 'awaited')
            returning report_id";
        let query = sqlx::query_scalar(sql).bind(text(destination));
        let reports: Vec<Uuid> = query.fetch_all(&mut *transaction).await?;
        for (report_id, objects) in reports.iter().counts() {
            let detail = format!("{objects} objects to {destination}");
            let event = Event::new("delivery-abandoned", detail).report(*report_id).by(by);
            event.record(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(reports.len())
    }
}

/// Whatever changes a job's deliveries, or when it runs next, takes this first.
pub(super) async fn lock(connection: &mut PgConnection, job: &Deliver) -> Result<()> {
    let sql = "
        select from ctscribe.deliveries where report_id = $1 and destination = $2
        order by id for no key update";
    sqlx::query(sql).bind(job.report_id).bind(&job.destination).execute(connection).await?;
    Ok(())
}

pub(super) fn backoff(earlier_tries: i32) -> Duration {
    Duration::from_secs(2u64.saturating_pow(earlier_tries.unsigned_abs())).min(MAX_BACKOFF)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wait_doubles_up_to_a_minute() {
        let waits = [0, 1, 5, 6, 64, i32::MAX].map(|tries| super::backoff(tries).as_secs());
        assert_eq!(waits, [1, 2, 32, 60, 60, 60]);
    }
}
