//! The job that sends one report to one destination, and asks it to commit to keeping that.

use anyhow::Context;
use itertools::Itertools;
use tracing::{info, warn};

use super::Pipeline;
use crate::causes::Causes;
use crate::db::{Attempt, Deliver, Delivery};
use crate::deliver::{Destination, Object, Route, Sent};
use crate::metrics::METRICS;
use crate::sr::Kind;
use crate::{commitment, spool, tls};

impl Pipeline {
    pub(super) async fn deliver(&self, job: &Deliver) -> anyhow::Result<()> {
        let Deliver { report_id, destination: name } = job;
        let Some(destination) = self.destinations.get(name) else {
            // Each start of the node queues it again, so it goes out if the name comes back.
            warn!("report {report_id} stays pending: no destination is named {name:?} any more");
            return Ok(());
        };
        self.send(job, destination).await?;
        match destination.commitment {
            true => self.ask_for_commitment(job, destination).await,
            false => Ok(self.db.waive_commitment(job).await?),
        }
    }

    async fn send(&self, job: &Deliver, destination: &Destination) -> anyhow::Result<()> {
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
            let sent = match destination.route(&self.ae_title, self.timeout) {
                Ok(route) => route.send(&objects).await,
                Err(error) => vec![Sent::Retry(Causes(error.as_ref()).to_string()); objects.len()],
            };
            attempts.extend(pending.into_iter().zip(sent).map(judge));
        } else if attempts.is_empty() {
            return Ok(());
        }

        let address = destination.address.to_string();
        self.db.record_attempts(job, &address, &attempts, destination.commitment).await?;
        for (Delivery { kind, .. }, attempt) in &attempts {
            let what = format!("the {kind} of report {}", job.report_id);
            match attempt {
                Attempt::Delivered(_) => info!("delivered {what} to {address}"),
                Attempt::Pending { error, .. } => {
                    warn!("cannot deliver {what} to {address} yet: {error}")
                }
                Attempt::Failed(error) => warn!("gave up delivering {what} to {address}: {error}"),
            }
            METRICS.delivery_attempt(&job.destination, attempt.state());
        }
        Ok(())
    }

    async fn ask_for_commitment(&self, job: &Deliver, to: &Destination) -> anyhow::Result<()> {
        let transaction_uid = commitment::new_transaction_uid();
        let awaited = self.db.begin_commitment(job, &transaction_uid).await?;
        if awaited.is_empty() {
            return Ok(());
        }
        let asking = async {
            let Route::Dimse(link) = to.route(&self.ae_title, self.timeout)? else {
                anyhow::bail!("it is a DICOMweb destination")
            };
            let references = awaited.iter().map(|it| {
                it.kind.parse::<Kind>().map(|kind| (kind.sop_class_uid(), &*it.sop_instance_uid))
            });
            let references: Vec<_> = references.try_collect()?;
            Ok(commitment::request(&link, &transaction_uid, &references, &self.db).await?)
        };
        let why = match asking.await.context("cannot ask for storage commitment") {
            Err(error) => tls::explain(error.as_ref()),
            Ok(()) if awaited.iter().all(|it| it.requests == 0) => return Ok(()),
            Ok(()) => {
                "storage commitment has no answer; check that the peer has this node's title \
                       and address, and is among `senders`"
                    .into()
            }
        };
        if self.db.postpone_commitment(job, &why).await? {
            warn!("{} has not committed to report {} yet: {why}", to.address, job.report_id);
        }
        Ok(())
    }
}

fn judge((delivery, sent): (Delivery, Sent)) -> (Delivery, Attempt) {
    let attempt = match sent {
        Sent::Stored(status) => Attempt::Delivered(format!("status {status}")),
        Sent::Retry(error) => Attempt::Pending { error, refused: false },
        Sent::Refused(error) if delivery.is_last_chance() => Attempt::Failed(error),
        Sent::Refused(error) => Attempt::Pending { error, refused: true },
    };
    (delivery, attempt)
}
