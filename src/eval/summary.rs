//! Each metric's mean, and how well it follows the readers.

use std::fmt;
use std::time::Instant;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::bootstrap::{Bootstrap, ratio};
use super::metrics::{Metric, log_time};
use super::readers::Reader;
use super::spearman::Spearman;
use crate::model::Estimate;

/// Each metric's mean, and how well it follows the readers.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// By key.
    #[serde(serialize_with = "as_map")]
    pub metrics: Vec<(String, Figure)>,
    /// How many texts each reader scored.
    #[serde(serialize_with = "as_map")]
    pub readers: Vec<(String, usize)>,
}

/// What is known of one metric.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Figure {
    /// For people.
    pub name: String,
    /// Over the texts that define it.
    #[serde(flatten)]
    pub mean: Estimate,
    /// Its rank correlation with each reader's scores.
    #[serde(serialize_with = "as_map")]
    pub spearman: Vec<(String, Estimate)>,
}

impl Summary {
    pub(super) fn new(metrics: &[Metric], readers: &[Reader], bootstrap: &Bootstrap) -> Self {
        let started = Instant::now();
        let figure = |Metric { key, name, values }: &Metric| {
            let counted = values.iter().map(|it| it.map_or([0.0; 2], |it| [it, 1.0])).collect_vec();
            let mean = bootstrap.totals(&counted).map(|&[sum, count]| ratio(sum, count)).estimate();
            let spearman = readers.iter().map(|reader| {
                let ranks = Spearman::new(values, &reader.scores);
                (reader.name.clone(), bootstrap.draws(|it| ranks.correlation(it)).estimate())
            });
            (key.clone(), Figure { name: name.clone(), mean, spearman: spearman.collect() })
        };
        let metrics = metrics.iter().map(figure).collect();
        log_time("intervals", started);
        let scored = |it: &Reader| (it.name.clone(), it.scores.iter().flatten().count());
        Self { metrics, readers: readers.iter().map(scored).collect() }
    }
}

/// Keeps their order, which a map would not.
pub(super) fn as_map<K: Serialize, V: Serialize, S: Serializer>(
    pairs: &[(K, V)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

/// The tables for a terminal.
impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "  {:36}Mean (95% interval)", "")?;
        for (_, Figure { name, mean, .. }) in &self.metrics {
            writeln!(out, "  {name:35} {mean:#}")?;
        }
        for (at, (reader, scored)) in self.readers.iter().enumerate() {
            writeln!(out, "\n  {:36}Spearman's correlation with {reader}, of {scored}", "")?;
            for (_, Figure { name, spearman, .. }) in &self.metrics {
                writeln!(out, "  {name:35} {:#}", spearman[at].1)?;
            }
        }
        Ok(())
    }
}
