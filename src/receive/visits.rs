//! Who was let in and who was not, for the log, the audit and the metrics.
//!
//! Anyone who can reach a port can be refused at will. So past a budget, refusals are only counted,
//! and the counts make one row.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::ErrorKind;
use std::mem;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use itertools::Itertools;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use super::Peer;
use crate::causes::Causes;
use crate::db::{Db, Event};
use crate::dimse::{self, Status};
use crate::metrics::METRICS;
use crate::tls;

const PERIOD: Duration = Duration::from_secs(600);
/// The refusals of one period that are recorded one by one.
const BUDGET: usize = 100;
const BUDGET_PER_ADDRESS: usize = 20;
/// The addresses that a summary names.
const NAMED: usize = 10;

#[derive(Debug)]
pub struct Visits {
    db: Option<Db>,
    tally: Mutex<Tally>,
}

#[derive(Debug, Default)]
struct Tally {
    recorded: Vec<IpAddr>,
    counted: usize,
    counted_by_address: BTreeMap<IpAddr, usize>,
}

impl Tally {
    /// Returns whether the refusal is within the budget.
    fn add(&mut self, address: IpAddr) -> bool {
        let own = self.recorded.iter().filter(|it| **it == address).count();
        if self.recorded.len() < BUDGET && own < BUDGET_PER_ADDRESS {
            self.recorded.push(address);
            return true;
        }
        self.counted += 1;
        if self.counted_by_address.len() < NAMED || self.counted_by_address.contains_key(&address) {
            *self.counted_by_address.entry(address).or_default() += 1;
        }
        false
    }
}

impl Visits {
    pub fn new(db: Option<Db>) -> Self {
        Self { db, tally: Mutex::default() }
    }

    pub fn accepted(
        &self,
        peer: &Peer,
        protocol: &str,
        tls: bool,
    ) -> impl Future<Output = ()> + use<> {
        METRICS.association(true);
        let detail = format!("{peer}, by {protocol} {} TLS", if tls { "with" } else { "without" });
        note(self.db.clone(), Event::new("association-accepted", detail).by(peer.to_string()))
    }

    pub async fn refused(&self, address: IpAddr, who: &str, why: impl Display) {
        METRICS.association(false);
        self.refusal("association-refused", address, format!("rejected {who}: {why}")).await
    }

    /// A connection that never came as far as a request.
    pub async fn failed(&self, address: IpAddr, error: &dimse::Error) {
        use ErrorKind::{ConnectionReset, UnexpectedEof};
        // Monitors check a port by connecting and hanging up.
        let hung_up = matches!(error, dimse::Error::Closed)
            || matches!(error, dimse::Error::Transport(it) if matches!(it.kind(), ConnectionReset | UnexpectedEof));
        if hung_up {
            return debug!("{address} hung up");
        }
        self.refused(address, &format!("a connection from {address}"), tls::explain(error)).await
    }

    /// An instance that never came as far as a sink.
    pub async fn instance_refused(&self, peer: &Peer, status: Status, why: &str) {
        let detail = format!("status {status} to {peer}: {why}");
        self.refusal("instance-refused", peer.address, detail).await
    }

    async fn refusal(&self, kind: &str, address: IpAddr, detail: String) {
        if !self.tally.lock().expect("no holder panics").add(address) {
            return debug!("{detail}");
        }
        warn!("{detail}");
        note(self.db.clone(), Event::new(kind, detail).by(address.to_string())).await
    }

    /// Records the counts at the end of each period, and at `stop`.
    pub async fn sum_up_until(&self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            stop.run_until_cancelled(tokio::time::sleep(PERIOD)).await;
            let tally = mem::take(&mut *self.tally.lock().expect("no holder panics"));
            if tally.counted > 0 {
                let counts = tally.counted_by_address.iter();
                let named =
                    counts.map(|(address, count)| format!("{count} of {address}")).join(", ");
                let detail = format!("{} more refusals, among them {named}", tally.counted);
                warn!("{detail}");
                note(self.db.clone(), Event::new("refusals-counted", detail)).await;
            }
        }
    }
}

async fn note(db: Option<Db>, event: Event) {
    if let Some(db) = db
        && let Err(error) = db.note(event.clone()).await
    {
        warn!("the audit lacks {event:?}: {}", Causes(&error));
    }
}
