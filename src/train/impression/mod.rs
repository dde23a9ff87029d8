//! Fine-tuning an encoder-decoder on a site's reports, so that it writes their Impressions.

mod reports;

use std::fs::{self, File};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use self::reports::{Example, Reports};
use super::{Fit, Schedule, Settings, Student, Task, Validation};
use crate::impression::{self, Tokens};
use crate::nn::{Family, Lora, Options};
use crate::seq2seq::Tuner;
use crate::{atomic, eval};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// The share of all steps over which the learning rate rises.
const WARMUP_SHARE: f64 = 0.06;

/// What to learn from, and how.
#[derive(Debug, clap::Args)]
pub struct Course {
    /// A table of reports, with their findings and Impressions
    #[arg(long, value_name = "REPORTS.csv")]
    data: PathBuf,
    /// The model to start from, such as facebook/bart-base
    #[arg(long, value_name = "DIR_OR_HUB_ID")]
    base: String,
    /// The folder for the run's files. A run that it holds is resumed
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// The folder to make for the model [default: RUN/model]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Train only low-rank adapters, which takes less time and memory
    #[arg(long, value_name = "RANK", num_args = 0..=1, default_missing_value = "8", value_parser = rank)]
    lora: Option<Lora>,
    /// Passes over the reports. The one with the best ROUGE-L is kept
    #[arg(long, value_name = "N", default_value = "5")]
    epochs: NonZero<u16>,
    /// Reports in memory at a time
    #[arg(long, value_name = "N", default_value = "4")]
    batch: NonZero<usize>,
    /// Batches in one step
    #[arg(long, value_name = "N", default_value = "1")]
    accumulation: NonZero<usize>,
    /// The peak [default: 1e-4 for BART, 2e-4 for PEGASUS, 4e-4 for T5, 1e-3 with --lora]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,
    /// The share of activations that are dropped
    #[arg(long, value_name = "SHARE", default_value_t = 0.1)]
    dropout: f64,
    /// A radiologist with this many training reports gets a token
    #[arg(long, value_name = "N", default_value_t = 100)]
    min_reports: usize,
    /// The most reports that each epoch is validated on
    #[arg(long, value_name = "N", default_value = "200")]
    max_validation: NonZero<usize>,
    /// Chooses which patients train, validate and are set aside
    #[arg(long, value_name = "N", default_value_t = 0)]
    split_seed: u64,
    /// Chooses the order of the reports, and the dropout
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: Options,
}

fn rank(text: &str) -> Result<Lora, &'static str> {
    let rank = text.parse().ok().filter(|rank: &NonZero<usize>| rank.get() <= 1024);
    rank.map(|rank| Lora { rank }).ok_or("give a rank from 1 to 1024")
}

/// What a finished run leaves.
#[derive(Debug)]
pub struct Tuned {
    /// The model's folder.
    pub model: PathBuf,
    /// The table of the reports that were set aside.
    pub test: PathBuf,
}

impl Course {
    /// Trains to the end, from the run's last checkpoint if it has one.
    pub fn train(&self) -> anyhow::Result<Tuned> {
        let model = self.out.clone().unwrap_or(self.run.join("model"));
        atomic::check_vacant(&model)?;
        let reports = Reports::read(&self.data, self.min_reports, self.split_seed)?;
        let mut tuner = Tuner::load(&self.base, self.lora, self.options, self.seed)?;
        let schedule = self.schedule(tuner.family(), reports.train.len())?;
        let valid = &reports.valid[..reports.valid.len().min(self.max_validation.get())];
        let lessons = Lessons {
            train: reports.examples(&reports.train, tuner.vocabulary())?,
            valid: reports.examples(valid, tuner.vocabulary())?,
            dropout: self.dropout,
        };
        let settings = Settings::from([
            ("base".into(), self.base.clone()),
            ("lora".into(), format!("{:?}", self.lora.map(|it| it.rank))),
            ("table or split".into(), super::digest(&[&lessons.train, &lessons.valid])),
        ]);
        let mut fit = Fit::open(&self.run, "impression", schedule, self.seed, settings)?;
        let test = self.run.join("test.csv");
        atomic::write(&test, |path| impression::write_table(&reports.test, File::create(path)?))?;
        let best = fit.run(&mut tuner, &lessons, CHECKPOINT_INTERVAL)?;
        tuner.restore(&best.state)?;
        atomic::write_folder(&model, |folder| {
            fs::write(folder.join(Tokens::FILE), serde_json::to_vec_pretty(&reports.tokens)?)?;
            tuner.export(folder)
        })?;
        Ok(Tuned { model, test })
    }

    fn schedule(&self, family: Family, reports: usize) -> anyhow::Result<Schedule> {
        let usual_rate = match family {
            _ if self.lora.is_some() => 1e-3,
            Family::Bart => 1e-4,
            Family::Pegasus => 2e-4,
            Family::T5 => 4e-4,
        };
        let schedule = Schedule {
            epochs: self.epochs.into(),
            batch: self.batch,
            accumulation: self.accumulation,
            learning_rate: self.learning_rate.unwrap_or(usual_rate),
            weight_decay: 0.01,
            dropout: self.dropout,
            warmup_steps: 0,
            cosine: true,
            patience: None,
            min_epochs: 0,
        };
        schedule.check()?;
        let steps = schedule.epochs.get() * reports.div_ceil(schedule.examples_per_step());
        Ok(Schedule { warmup_steps: (steps as f64 * WARMUP_SHARE) as usize, ..schedule })
    }
}

impl Student for Tuner {
    fn step(&mut self, learning_rate: f64, weight_decay: f64) {
        self.learner.step(learning_rate, weight_decay);
    }

    fn save(&self, path: &Path) -> anyhow::Result<()> {
        Ok(self.learner.save_state(path)?)
    }

    fn restore(&mut self, path: &Path) -> anyhow::Result<()> {
        Ok(self.learner.restore_state(path)?)
    }
}

struct Lessons {
    train: Vec<Example>,
    valid: Vec<Example>,
    dropout: f64,
}

impl Example {
    fn pair(&self) -> (&str, &str) {
        (&self.prompt, &self.impression)
    }
}

impl Task<Tuner> for Lessons {
    type Example = usize;

    fn examples(&self) -> usize {
        self.train.len()
    }

    fn load(&self, order: &[usize]) -> impl Iterator<Item = anyhow::Result<usize>> {
        order.iter().copied().map(Ok)
    }

    fn learn(&self, tuner: &mut Tuner, batch: Vec<usize>) -> anyhow::Result<f32> {
        tuner.learn(&batch.into_iter().map(|it| self.train[it].pair()).collect_vec(), self.dropout)
    }

    fn validate(&self, tuner: &mut Tuner) -> anyhow::Result<Validation> {
        let (model, count) = (tuner.model()?, self.valid.len() as f32);
        let likelihoods =
            model.log_likelihoods(&self.valid.iter().map(Example::pair).collect_vec())?;
        let written =
            model.generate(&self.valid.iter().map(|it| it.prompt.clone()).collect_vec())?;
        // The items' numbers would match by themselves.
        let words = |text| impression::items(text).join(" ");
        let each = written.iter().zip(&self.valid);
        let rouge: f64 =
            each.map(|(ours, it)| eval::rouge_l(&words(ours), &words(&it.impression))).sum();
        Ok(Validation {
            loss: -likelihoods.iter().sum::<f32>() / count,
            scores: vec![("ROUGE-L".into(), rouge as f32 / count)],
        })
    }
}
