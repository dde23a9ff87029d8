//! The training loop. It knows nothing of scans, sentences or tensors.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use fastrand::Rng;
use itertools::Itertools;

use super::checkpoints::{Checkpoints, Epoch, Settings, Validation};
use super::curves;
use super::schedule::Schedule;
use crate::progress;

/// A model with its optimiser.
pub trait Student {
    /// Moves the weights by the mean of the gradients since the last step.
    fn step(&mut self, learning_rate: f64, weight_decay: f64);
    /// Writes all that the next steps depend on.
    fn save(&self, path: &Path) -> anyhow::Result<()>;
    /// Reads that again.
    fn restore(&mut self, path: &Path) -> anyhow::Result<()>;
}

/// What a student learns from.
pub trait Task<S> {
    /// One example, loaded.
    type Example;
    /// How many there are to learn from.
    fn examples(&self) -> usize;
    /// The examples with these indices, in order.
    fn load(&self, order: &[usize]) -> impl Iterator<Item = anyhow::Result<Self::Example>>;
    /// Adds to the student's gradients, and returns the mean loss.
    fn learn(&self, student: &mut S, batch: Vec<Self::Example>) -> anyhow::Result<f32>;
    /// Tries the student on other examples.
    fn validate(&self, student: &mut S) -> anyhow::Result<Validation>;
}

/// One stage of training, with what its folder holds so far.
#[derive(Debug)]
pub struct Fit {
    name: String,
    schedule: Schedule,
    seed: u64,
    checkpoints: Checkpoints,
}

/// The best epoch of a stage that is over.
#[derive(Debug, Clone, PartialEq)]
pub struct Best {
    /// Counted from 1.
    pub epoch: usize,
    /// The student's state after it.
    pub state: PathBuf,
    /// What tells this result from any other.
    pub origin: String,
}

impl Fit {
    /// The stage `name` of a run. `settings` are what else its result depends on.
    pub fn open(
        run: &Path,
        name: &str,
        schedule: Schedule,
        seed: u64,
        mut settings: Settings,
    ) -> anyhow::Result<Self> {
        settings.insert("seed".into(), seed.to_string());
        settings.insert("schedule".into(), serde_json::to_string(&schedule.course())?);
        let checkpoints = Checkpoints::open(&run.join(name), settings)?;
        Ok(Self { name: name.into(), schedule, seed, checkpoints })
    }

    /// `None` until the stage is over.
    pub fn best(&self) -> Option<Best> {
        let progress = &self.checkpoints.progress;
        let (best, done) = (progress.best()?, progress.epochs.len());
        let steps = progress.epochs[best].steps;
        self.schedule.is_over(done, done - 1 - best).then(|| Best {
            epoch: best + 1,
            state: self.checkpoints.state(steps),
            origin: super::digest(&(&progress.settings, steps)),
        })
    }

    /// Trains to the end, from the last checkpoint if there is one. A checkpoint follows each
    /// epoch, and any step that ends `interval` after the last.
    pub fn run<S: Student>(
        &mut self,
        student: &mut S,
        task: &impl Task<S>,
        interval: Duration,
    ) -> anyhow::Result<Best> {
        ensure!(task.examples() > 0, "{} has no example to learn from", self.name);
        if let steps @ 1.. = self.checkpoints.progress.steps {
            tracing::info!("{}: resuming after step {steps}", self.name);
            student.restore(&self.checkpoints.state(steps))?;
        }
        loop {
            if let Some(best) = self.best() {
                tracing::info!("{}: keeping epoch {}", self.name, best.epoch);
                return Ok(best);
            }
            self.epoch(student, task, interval)?;
        }
    }

    fn epoch<S: Student>(
        &mut self,
        student: &mut S,
        task: &impl Task<S>,
        interval: Duration,
    ) -> anyhow::Result<()> {
        let Self { name, schedule, seed, checkpoints } = self;
        let (count, per_step) = (task.examples(), schedule.examples_per_step());
        let (index, steps_per_epoch) =
            (checkpoints.progress.epochs.len(), count.div_ceil(per_step));
        let order = shuffled(count, *seed, index);
        let mut done = count.min((checkpoints.progress.steps - index * steps_per_epoch) * per_step);

        let title = format!("{name} {}/{}", index + 1, schedule.epochs);
        let bar = progress::bar(&title, count).with_position(done as u64);
        let (start, mut saved) = (Instant::now(), Instant::now());
        let mut examples = task.load(&order[done..]);
        while done < count {
            let (progress, end) = (&mut checkpoints.progress, count.min(done + per_step));
            while done < end {
                let size = schedule.batch.get().min(end - done);
                let loss = task.learn(student, examples.by_ref().take(size).try_collect()?)?;
                check_loss(loss).with_context(|| format!("{name}, step {}", progress.steps + 1))?;
                progress.loss_sum += loss * size as f32;
                done += size;
                bar.inc(size as u64);
                bar.set_message(format!("loss {:.4}", progress.loss_sum / done as f32));
            }
            student.step(schedule.rate(progress.steps, steps_per_epoch), schedule.weight_decay);
            progress.steps += 1;
            if saved.elapsed() >= interval {
                checkpoints.save(|path| student.save(path))?;
                saved = Instant::now();
            }
        }
        drop(bar);

        let validation = task.validate(student)?;
        check_loss(validation.loss).with_context(|| format!("{name}, validation"))?;
        let progress = &mut checkpoints.progress;
        let loss = std::mem::take(&mut progress.loss_sum) / count as f32;
        let scores = validation.scores.iter().map(|(name, score)| format!(", {name} {score:.3}"));
        tracing::info!(
            "{title}: loss {loss:.4}; validation loss {:.4}{}; {:.0} s",
            validation.loss,
            String::from_iter(scores),
            start.elapsed().as_secs_f64()
        );
        let learning_rate = schedule.rate(progress.steps - 1, steps_per_epoch) as f32;
        progress.epochs.push(Epoch { steps: progress.steps, learning_rate, loss, validation });
        curves::write(&checkpoints.folder, name, progress)?;
        checkpoints.save(|path| student.save(path))
    }
}

fn check_loss(loss: f32) -> anyhow::Result<()> {
    ensure!(loss.is_finite(), "the loss is not finite: lower learning_rate, or add warmup_steps");
    Ok(())
}

/// An epoch's order rests on its number and the seed alone, so resuming needs no random state.
fn shuffled(count: usize, seed: u64, epoch: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    Rng::with_seed(Rng::with_seed(seed).u64(..).wrapping_add(epoch as u64)).shuffle(&mut order);
    order
}
