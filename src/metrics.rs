//! What only a running process can count. What the database knows is read from it at each scrape.
//!
//! A label's value comes from the code or from the configuration, and never from a peer.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// This process's counts, from its start.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Counters and histograms. `docs/admin.md` lists them.
#[derive(Debug)]
pub struct Metrics {
    associations: Family<Labels<1>, Counter>,
    instances: Family<Labels<1>, Counter>,
    stage_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    delivery_attempts: Family<[(&'static str, String); 2], Counter>,
    logins: Family<Labels<1>, Counter>,
}

impl Metrics {
    fn new() -> Self {
        Self {
            associations: Family::default(),
            instances: Family::default(),
            stage_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1.0 / 32.0, 2.0, 14))
            }),
            delivery_attempts: Family::default(),
            logins: Family::default(),
        }
    }

    /// A peer asked for an association.
    pub fn association(&self, accepted: bool) {
        count(&self.associations, accepted);
    }

    /// A sender was told whether its instance is stored.
    pub fn instance(&self, accepted: bool) {
        count(&self.instances, accepted);
    }

    /// A stage of an analysis has run.
    pub fn stage(&self, stage: &'static str, seconds: f64) {
        self.stage_seconds.get_or_create(&[("stage", stage)]).observe(seconds);
    }

    /// One object was offered to a destination, which left its delivery in this state.
    pub fn delivery_attempt(&self, destination: &str, state: &'static str) {
        let labels = [("destination", destination.into()), ("state", state.into())];
        self.delivery_attempts.get_or_create(&labels).inc();
    }

    /// Someone gave the admin page a password.
    pub fn login(&self, accepted: bool) {
        count(&self.logins, accepted);
    }

    /// Adds them all to a scrape.
    pub fn register(&self, registry: &mut Registry) {
        registry.register("associations", "Associations asked for", self.associations.clone());
        registry.register("instances", "Instances received", self.instances.clone());
        registry.register("stage_seconds", "Stages of analyses", self.stage_seconds.clone());
        registry.register("delivery_attempts", "Objects offered", self.delivery_attempts.clone());
        registry.register("logins", "Passwords given to the admin page", self.logins.clone());
    }
}

fn count(family: &Family<Labels<1>, Counter>, accepted: bool) {
    family.get_or_create(&[("result", if accepted { "accepted" } else { "refused" })]).inc();
}
