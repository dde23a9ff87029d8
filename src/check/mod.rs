//! Tries each part of an installation, and says what to fix. It changes nothing, and it does not
//! matter to it whether the node runs.

mod destination;
mod ports;
mod storage;

use std::fmt;
use std::path::Path;

use chrono::{TimeDelta, Utc};
use futures::future::join_all;

use crate::analysis::Models;
use crate::causes::Causes;
use crate::config::Config;
use crate::model::Subjects;
use crate::{node, tls};

/// A certificate is pointed out this long before it expires.
const NOTICE: TimeDelta = TimeDelta::days(30);

/// How a part stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    /// It works.
    Ok,
    /// It may be meant so, or it cannot be tried now.
    Warning,
    /// It needs mending.
    Failure,
}

/// What was found of one part.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// How it stands.
    pub grade: Grade,
    /// What was seen, and what to do.
    pub text: String,
}

impl Verdict {
    fn ok(text: impl Into<String>) -> Self {
        Self { grade: Grade::Ok, text: text.into() }
    }

    fn warning(text: impl Into<String>) -> Self {
        Self { grade: Grade::Warning, text: text.into() }
    }

    fn failure(text: impl Into<String>) -> Self {
        Self { grade: Grade::Failure, text: text.into() }
    }

    fn of(tried: anyhow::Result<Self>) -> Self {
        tried.unwrap_or_else(|error| Self::failure(tls::explain(error.as_ref())))
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failure => "FAILED",
        })
    }
}

/// Tells of each part by name. One that fails does not keep the others from being tried.
pub async fn run(config: &Config, mut tell: impl FnMut(&str, Verdict)) {
    let configuration = config.check().map(|()| Verdict::ok("the settings are valid"));
    tell("configuration", Verdict::of(configuration));
    for (name, verdict) in ports::check(config).await {
        tell(name, verdict);
    }
    tell("data folder", Verdict::of(storage::data_folder(config)));
    tell("database", Verdict::of(storage::database(config).await));
    tell("spool", Verdict::of(storage::spool(config).await));
    if !config.role.works() {
        return;
    }
    for (name, verdict) in models(config).await {
        tell(name, verdict);
    }
    if config.destinations.is_empty() {
        tell("destinations", Verdict::warning("none is set, so reports stay in the spool"));
    }
    // One that is unsafe as it is set is not called.
    let sound = || config.destinations.iter().filter(|(_, it)| it.check().is_ok());
    let verdicts = join_all(sound().map(|(_, it)| destination::check(config, it))).await;
    for ((name, _), verdicts) in sound().zip(verdicts) {
        verdicts.into_iter().for_each(|verdict| tell(&format!("destination {name}"), verdict));
    }
}

async fn models(config: &Config) -> Vec<(&'static str, Verdict)> {
    let Models { findings, impression } = match node::load_models(config).await {
        Ok(models) => models,
        Err(error) => {
            let advice = "Check `model`, `[impression]` and `device`";
            return vec![(
                "model",
                Verdict::failure(format!("{}. {advice}", Causes(error.as_ref()))),
            )];
        }
    };
    let findings = match findings {
        None => Verdict::warning("none is set, so reports have the lung measurements alone"),
        Some(model) => {
            let name = format!("{} {}", model.id().name, model.id().version);
            match model.manifest().scope.subjects {
                Subjects::Patients => Verdict::ok(format!("{name} loads")),
                Subjects::Phantoms => {
                    Verdict::warning(format!("{name} loads, and reads no patients"))
                }
            }
        }
    };
    let impression = impression.map(|_| ("Impression's model", Verdict::ok("it loads")));
    [("model", findings)].into_iter().chain(impression).collect()
}

/// One of our own certificates.
fn certificate(path: &Path) -> Verdict {
    Verdict::of(tls::valid_until(path).map_err(Into::into).map(|end| {
        let text = format!("{} is valid until {}", path.display(), end.date_naive());
        if end - Utc::now() < NOTICE {
            Verdict::warning(text + ": renew it")
        } else {
            Verdict::ok(text)
        }
    }))
}
