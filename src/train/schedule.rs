//! How long a stage learns, and how fast.

use std::f64::consts::PI;
use std::num::NonZero;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

/// The settings of one stage.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The most passes over the examples.
    pub epochs: NonZero<usize>,
    /// Examples in memory at a time.
    pub batch: NonZero<usize>,
    /// Batches in one step.
    #[serde(default = "one")]
    pub accumulation: NonZero<usize>,
    /// The peak.
    pub learning_rate: f64,
    /// AdamW's. Zero gives Adam.
    #[serde(default)]
    pub weight_decay: f64,
    /// The share of activations that are dropped.
    #[serde(default)]
    pub dropout: f64,
    /// Steps over which the rate rises to its peak.
    #[serde(default)]
    pub warmup_steps: usize,
    /// Whether the rate then falls, along half a cosine, to zero after the last epoch.
    #[serde(default)]
    pub cosine: bool,
    /// Stops after this many epochs without a better one.
    pub patience: Option<NonZero<usize>>,
    /// Never stops early before this many epochs.
    #[serde(default)]
    pub min_epochs: usize,
}

fn one() -> NonZero<usize> {
    NonZero::<usize>::MIN
}

impl Schedule {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let rate = self.learning_rate;
        ensure!(rate > 0.0 && rate <= 1.0, "learning_rate must be over 0 and at most 1");
        ensure!((0.0..=1.0).contains(&self.weight_decay), "weight_decay must be from 0 to 1");
        ensure!((0.0..1.0).contains(&self.dropout), "dropout must be from 0 to under 1");
        Ok(())
    }

    pub(super) fn examples_per_step(&self) -> usize {
        self.batch.saturating_mul(self.accumulation).get()
    }

    /// The learning rate of a step, counted from zero.
    pub(super) fn rate(&self, step: usize, steps_per_epoch: usize) -> f64 {
        let share = match step.checked_sub(self.warmup_steps) {
            None => (step + 1) as f64 / self.warmup_steps as f64,
            Some(after) if self.cosine => {
                let length = self.epochs.get() * steps_per_epoch - self.warmup_steps;
                (1.0 + (PI * after as f64 / length as f64).cos()) / 2.0
            }
            Some(_) => 1.0,
        };
        self.learning_rate * share
    }

    /// Whether to stop after `done` epochs, of which the last `stale` were no better.
    pub(super) fn is_over(&self, done: usize, stale: usize) -> bool {
        done >= self.epochs.get()
            || done >= self.min_epochs && self.patience.is_some_and(|it| stale >= it.get())
    }

    /// Without what only decides when to stop, and so may change while a stage is under way.
    pub(super) fn course(&self) -> Self {
        let epochs = if self.cosine { self.epochs } else { one() };
        Self { epochs, patience: None, min_epochs: 0, ..*self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(more: &str) -> Schedule {
        toml::from_str(&format!("epochs = 6\nbatch = 1\nlearning_rate = 0.5\n{more}")).unwrap()
    }

    #[test]
    fn the_rate_warms_up_and_follows_the_cosine() {
        let rates = |it: Schedule| [0, 1, 2, 4, 5].map(|step| (it.rate(step, 1) * 1e3).round());
        assert_eq!(rates(schedule("")), [500.0; 5]);
        assert_eq!(
            rates(schedule("warmup_steps = 2\ncosine = true")),
            [250., 500., 500., 250., 73.]
        );
    }

    #[test]
    fn patience_waits_for_the_least_epochs() {
        let it = schedule("patience = 2\nmin_epochs = 4");
        let cases = [(3, 2), (4, 1), (4, 2), (6, 0)];
        assert_eq!(cases.map(|(done, stale)| it.is_over(done, stale)), [false, false, true, true]);
    }
}
