//! The job that sends one report to one destination.

use std::time::Duration;

use serde::Deserialize;
use tracing::{info, warn};

use super::Pipeline;
use crate::db::{Attempt, Deliver, Delivery};
use crate::deliver::{self, Object, Sent};
use crate::dimse::Endpoint;
use crate::spool;
use crate::sr::Kind;

/// The wait doubles from a second up to this, so reports follow soon when a PACS is back.
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A destination that cannot be reached is tried for ever. One that refuses an object is asked
/// this often, since some give a final status for a passing fault.
const MAX_REFUSALS: i32 = 20;

/// Where reports go.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// Its title, host and port.
    pub address: Endpoint,
    /// The objects that it gets.
    #[serde(default = "default_kinds")]
    pub kinds: Vec<Kind>,
}

fn default_kinds() -> Vec<Kind> {
    Kind::DEFAULT.into()
}

impl From<Endpoint> for Destination {
    fn from(address: Endpoint) -> Self {
        Self { address, kinds: default_kinds() }
    }
}

impl Pipeline {
    pub(super) async fn deliver(&self, job: &Deliver) -> anyhow::Result<()> {
        let Deliver { report_id, destination: name } = job;
        let Some(destination) = self.destinations.get(name) else {
            // Each start of the node queues it again, so it goes out if the name comes back.
            warn!("report {report_id} stays pending: no destination is named {name:?} any more");
            return Ok(());
        };
        let (mut attempts, mut pending, mut objects) = (Vec::new(), Vec::new(), Vec::new());
        for delivery in self.db.pending_deliveries(job).await? {
            match self.spool.get(&delivery.spool_key).await {
                Err(error @ spool::Error::Missing) => {
                    attempts.push((delivery, Attempt::Failed(error.to_string())))
                }
                file => {
                    objects.push(Object::new(&file?)?);
                    pending.push(delivery);
                }
            }
        }
        if !objects.is_empty() {
            let sent = deliver::send(&self.ae_title, &destination.address, &objects, self.timeout);
            attempts.extend(pending.into_iter().zip(sent.await).map(judge));
        }

        let tries = attempts.iter().map(|(delivery, _)| delivery.attempts).max().unwrap_or(0);
        let address = destination.address.to_string();
        self.db.record_attempts(job, &address, &attempts, backoff(tries)).await?;
        for (Delivery { kind, .. }, attempt) in &attempts {
            let what = format!("the {kind} of report {report_id}");
            match attempt {
                Attempt::Delivered(_) => info!("delivered {what} to {address}"),
                Attempt::Pending { error, .. } => {
                    warn!("cannot deliver {what} to {address} yet: {error}")
                }
                Attempt::Failed(error) => warn!("gave up delivering {what} to {address}: {error}"),
            }
        }
        Ok(())
    }
}

fn judge((delivery, sent): (Delivery, Sent)) -> (Delivery, Attempt) {
    let attempt = match sent {
        Sent::Stored(status) => Attempt::Delivered(format!("status {status}")),
        Sent::Retry(error) => Attempt::Pending { error, refused: false },
        Sent::Refused(error) if delivery.refusals + 1 >= MAX_REFUSALS => Attempt::Failed(error),
        Sent::Refused(error) => Attempt::Pending { error, refused: true },
    };
    (delivery, attempt)
}

fn backoff(earlier_tries: i32) -> Duration {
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
