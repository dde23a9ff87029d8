//! Health, readiness and metrics. They need no login, and hold only counts and destinations' names.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::Site;
use super::failure::{Failure, Result};
use crate::db::{Backlog, Status};
use crate::metrics::METRICS;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn router() -> Router<Arc<Site>> {
    Router::new().route("/ready", get(ready)).route("/metrics", get(metrics))
}

/// The process answers. It waits for nothing, so a database that is down has nobody restart it.
pub async fn health() -> &'static str {
    "ok\n"
}

async fn ready(State(site): State<Arc<Site>>) -> Result<&'static str> {
    let unready = |why| Failure::new(StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n"));
    site.db.ping().await.map_err(|_| unready("the database does not answer"))?;
    site.spool.check_room().map_err(|_| unready("the disk is nearly full"))?;
    Ok("ready\n")
}

/// With the database down, a scrape still succeeds, and says so.
async fn metrics(State(site): State<Arc<Site>>) -> Result<impl IntoResponse> {
    let mut registry = Registry::with_prefix("ctscribe");
    registry.register("build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    METRICS.register(&mut registry);
    let stored = tokio::try_join!(site.db.status(), site.db.outcome_counts());
    let is_up = ConstGauge::new(i64::from(stored.is_ok()));
    registry.register("database_up", "Whether the database answered", is_up);
    if let Ok((status, outcomes)) = stored {
        register_stored(&mut registry, &status, &outcomes);
    }
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|error| Failure::internal(&error))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

/// A gauge's value for some labels.
type Sample<'a> = (Vec<(&'static str, &'a str)>, f64);

fn register_stored(registry: &mut Registry, status: &Status, outcomes: &[(String, i64)]) {
    let Status { now, queue, processes, destinations } = status;
    let age =
        |at: Option<DateTime<Utc>>| at.map_or(0.0, |at| (*now - at).as_seconds_f64().max(0.0));
    let mut gauge = |name: &str, help: &str, samples: Vec<Sample>| {
        let family = Family::<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            let labels = labels.into_iter().map(|(name, value)| (name, value.to_owned()));
            family.get_or_create(&labels.collect()).set(value);
        }
        registry.register(name, help, family);
    };
    let one = |value: f64| vec![(vec![], value)];
    let each_destination = |value: &dyn Fn(&Backlog) -> f64| {
        destinations.iter().map(|it| (vec![("destination", it.name.as_str())], value(it))).collect()
    };

    gauge("problems", "What needs an admin", one(status.problems().len() as f64));
    let open = [
        ("receiving", queue.receiving),
        ("analysing", queue.analysing),
        ("waiting", queue.waiting),
    ];
    let open = open.map(|(state, count)| (vec![("state", state)], count as f64));
    gauge("open_series", "Series with no outcome yet", open.into());
    gauge("oldest_open_series_seconds", "The longest wait", one(age(queue.oldest_open_at)));
    let decided = outcomes.iter().map(|(key, count)| match key.as_str() {
        "reported" => (vec![("outcome", "reported")], *count as f64),
        reason => (vec![("outcome", "declined"), ("reason", reason)], *count as f64),
    });
    gauge("decided_series", "Series by their present outcome", decided.collect());
    gauge("failing_jobs", "Jobs whose last try failed", one(queue.failing_jobs as f64));
    gauge("pending_deliveries", "Objects that wait", each_destination(&|it| it.pending as f64));
    gauge("failed_deliveries", "Objects given up", each_destination(&|it| it.failed as f64));
    let uncommitted = each_destination(&|it| it.uncommitted as f64);
    gauge("uncommitted_deliveries", "Objects that await storage commitment", uncommitted);
    let oldest = each_destination(&|it| age(it.oldest_pending_at));
    gauge("oldest_pending_delivery_seconds", "The longest wait", oldest);
    let alive = processes.iter().filter(|it| it.is_alive);
    let roles = alive.clone().counts_by(|it| it.role.as_str()).into_iter();
    let roles = roles.map(|(role, count)| (vec![("role", role)], count as f64));
    gauge("processes", "Processes that are alive", roles.collect());
    let free = alive.filter_map(|it| it.free_bytes).min();
    gauge("disk_free_bytes", "On the fullest disk", free.map_or(vec![], |it| one(it as f64)));
}
