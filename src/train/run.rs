//! One run: CT-AGRG's stages in order, and then its bundle.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

use super::checkpoints::Settings;
use super::config::{Config, Decoder};
use super::fit::{Best, Fit, Student};
use super::inputs::{Frozen, Inputs};
use super::labels::Labels;
use super::language::Language;
use super::scans::{self, Places};
use super::sentences::{Examples, Sentences};
use super::thresholds::Scored;
use super::{COMMAND, Stage, digest, readings};
use crate::atomic;
use crate::dataset::{Dataset, Prepared};
use crate::hub::Hub;
use crate::label::Label;
use crate::model::{Bundle, Device, Manifest, ModelId, Scope, Subjects, Threshold};
use crate::nn::{self, Architecture, Learner, Pretrained};

impl Student for Learner {
    fn step(&mut self, learning_rate: f64, weight_decay: f64) {
        Learner::step(self, learning_rate, weight_decay);
    }

    fn save(&self, path: &Path) -> anyhow::Result<()> {
        Ok(self.save_state(path)?)
    }

    fn restore(&mut self, path: &Path) -> anyhow::Result<()> {
        self.restore_state(path).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// Runs each stage that is not over yet, or `only` one. The last stage ends in a bundle.
pub fn train(
    config: &Config,
    places: &Places,
    only: Option<Stage>,
    bundle: &Path,
    device: Device,
) -> anyhow::Result<Option<Bundle>> {
    // Whatever can be refused is refused before the hours of work.
    let last = only.unwrap_or(Stage::Decoder);
    ensure!(config.schedule(last).is_some(), "this encoder has no stage {}", last.name());
    if last == Stage::Decoder {
        atomic::check_vacant(bundle)?;
    }
    let Dataset { train, valid, unusable, .. } = places.dataset()?;
    let _lock = lock(&places.run)?;
    let hub = Hub::from_env();
    let language = Language::new(&config.decoder, &train, &hub)?;
    let frozen = Frozen::open(config, device)?;
    let resnet = config.resnet.as_ref().map(|it| hub.file(it, "model.safetensors")).transpose()?;
    let Config { name, scope, preprocessing, encoder, heads, .. } = config.clone();
    let network =
        Architecture { encoder, heads, decoder: language.network, search: language.search };
    let mut manifest = Manifest::untrained(&name, scope, preprocessing, network.clone())?;
    let new_learner = || Learner::new(&network, &config.preprocessing, device, config.seed);
    if let Some(file) = &language.weights {
        // Only a trial. Adopted for good, they would be in each checkpoint of the first stages.
        adopt(&mut new_learner()?, Pretrained::Gpt2, file)?;
    }
    let mut learner = new_learner()?;
    if let Some(file) = resnet {
        adopt(&mut learner, Pretrained::ResNet, &file)?;
    }

    let cache = places.cache(&config.preprocessing);
    let admitted = Scope { subjects: Subjects::Patients, ..config.scope };
    let splits = [("train", train), ("valid", valid)];
    let [train, valid] = scans::admit(splits, unusable, &cache, admitted, &places.run)?;
    scans::warn_of_absent_labels(&train);
    manifest.scope = scans::supported(config.scope, &train, &valid);
    if frozen.as_ref().is_some_and(|it| it.bundle.manifest.scope.subjects == Subjects::Phantoms) {
        manifest.scope.subjects = Subjects::Phantoms;
    }
    tracing::info!("the bundle's scope will be: {}", manifest.scope);
    let inputs = match &frozen {
        Some(frozen) => frozen.features(&cache, &train.iter().chain(&valid).collect_vec())?,
        None => Inputs::Volumes(cache),
    };

    let mut run = Run { config, places, only, language, frozen, inputs, train, valid, learner };
    let classifier = match config.stages.pretrain.map(|it| run.pretrain(it.dropout)).transpose()? {
        Some(pretrained) if last == Stage::Pretrain => pretrained,
        Some(pretrained) if !config.heads.multi_task => {
            tracing::info!("heads: skipped, since multi_task is false");
            pretrained
        }
        pretrained => run.heads(pretrained.as_ref())?,
    };
    if last != Stage::Decoder {
        return Ok(None);
    }
    manifest.labels = run.thresholds(&classifier, &manifest.labels)?;
    let decoder = run.decoder(&classifier, &manifest.labels)?;
    run.bundle(&decoder, manifest, bundle).map(Some)
}

/// Two processes in one folder would remove each other's checkpoints.
fn lock(run: &Path) -> anyhow::Result<File> {
    let file = fs::create_dir_all(run).and_then(|()| File::create(run.join("lock")));
    let file = file.with_context(|| format!("cannot write in {}", run.display()))?;
    file.try_lock().with_context(|| format!("another process trains in {}", run.display()))?;
    Ok(file)
}

fn adopt(learner: &mut Learner, part: Pretrained, file: &Path) -> anyhow::Result<()> {
    learner.adopt(part, file).with_context(|| format!("cannot use {}", file.display()))
}

struct Run<'a> {
    config: &'a Config,
    places: &'a Places,
    only: Option<Stage>,
    language: Language,
    frozen: Option<Frozen>,
    inputs: Inputs,
    train: Vec<Prepared>,
    valid: Vec<Prepared>,
    learner: Learner,
}

impl Run<'_> {
    /// What the first stage of a run depends on.
    fn first_settings(&self) -> Vec<(&'static str, String)> {
        let config = self.config;
        let scans = [&self.train, &self.valid].map(|scans| {
            scans.iter().map(|it| (&it.sample.id, it.sample.labels, it.facts.phantom)).collect_vec()
        });
        let start = match &self.frozen {
            Some(frozen) => ("colipri", frozen.digest.clone()),
            None => ("resnet", digest(&config.resnet)),
        };
        vec![
            ("set of scans and labels", digest(&scans)),
            ("preprocessing", digest(&config.preprocessing)),
            ("encoder", digest(&config.encoder)),
            ("heads.hidden", digest(&config.heads.hidden)),
            start,
        ]
    }

    fn pretrain(&mut self, dropout: f64) -> anyhow::Result<Best> {
        let mut fit = self.open(Stage::Pretrain, self.first_settings())?;
        if let Some(best) = fit.best() {
            return Ok(best);
        }
        self.learner.begin(nn::Stage::Pretrain, dropout);
        self.learn_labels(&mut fit, 1)
    }

    fn heads(&mut self, pretrained: Option<&Best>) -> anyhow::Result<Best> {
        let mut settings = match pretrained {
            Some(pretrained) => vec![("stage before it", pretrained.origin.clone())],
            None => self.first_settings(),
        };
        settings.push(("heads.embedding", digest(&self.config.heads.embedding)));
        let mut fit = self.open(Stage::Heads, settings)?;
        if let Some(best) = fit.best() {
            return Ok(best);
        }
        if let Some(pretrained) = pretrained {
            self.learner.restore(&pretrained.state)?;
        }
        self.learner.begin(nn::Stage::Heads, self.config.stages.heads.dropout);
        self.learn_labels(&mut fit, Label::ALL.len())
    }

    fn learn_labels(&mut self, fit: &mut Fit, heads: usize) -> anyhow::Result<Best> {
        let task = Labels { inputs: &self.inputs, train: &self.train, valid: &self.valid, heads };
        fit.run(&mut self.learner, &task, Duration::from_secs(self.config.checkpoint_seconds))
    }

    /// Leaves the learner at the start of the last stage, with the classifier that is served.
    fn thresholds(&mut self, best: &Best, plain: &[Threshold]) -> anyhow::Result<Vec<Threshold>> {
        self.learner.restore(&best.state)?;
        if let Some(file) = &self.language.weights {
            adopt(&mut self.learner, Pretrained::Gpt2, file)?;
        }
        let frozen = matches!(self.config.decoder, Decoder::Pretrained { frozen: true, .. });
        self.learner.begin(nn::Stage::Decoder { frozen }, self.config.stages.decoder.dropout);

        let mut scores = Vec::new();
        self.read(best, "valid", &self.valid, |_, reading| {
            scores.push(reading.scores);
            Ok(())
        })?;
        Ok(Scored::new(&self.valid, &scores).thresholds(plain))
    }

    fn decoder(&mut self, classifier: &Best, thresholds: &[Threshold]) -> anyhow::Result<Best> {
        let [train, valid] =
            [("train", &self.train), ("valid", &self.valid)].map(|(name, scans)| {
                // The end token is one of the search's new tokens.
                let max_tokens = self.language.search.max_new_tokens - 1;
                let mut examples = Examples::new(&self.language.tokenizer, thresholds, max_tokens);
                self.read(classifier, name, scans, |scan, reading| {
                    examples.add(&scan.sample, reading)
                })?;
                examples.finish(name)
            });
        let batch = self.config.stages.decoder.batch.get();
        let task = Sentences { train: train?, valid: valid?, batch };
        let tokens = task.train.iter().chain(&task.valid).map(|it| &it.tokens).collect_vec();
        let settings = vec![
            ("stage before it", classifier.origin.clone()),
            ("heads", digest(&self.config.heads)),
            ("decoder", digest(&(&self.config.decoder, self.language.network))),
            ("set of sentences", digest(&tokens)),
        ];
        let interval = Duration::from_secs(self.config.checkpoint_seconds);
        self.open(Stage::Decoder, settings)?.run(&mut self.learner, &task, interval)
    }

    fn bundle(mut self, best: &Best, mut manifest: Manifest, to: &Path) -> anyhow::Result<Bundle> {
        self.learner.restore(&best.state)?;
        manifest.provenance.made_by = self.account();
        manifest.provenance.split_seed = Some(self.places.seed());
        let save = |path: &Path| self.learner.save_weights(path);
        let (frozen, tokenizer) =
            (self.frozen.as_ref().map(|it| &it.bundle), &self.language.tokenizer_json);
        Ok(Bundle::of_trained(to, manifest, &best.state, frozen, tokenizer, save)?)
    }

    /// What was learned from, and from what start.
    fn account(&self) -> String {
        let Config { seed, resnet, decoder, .. } = self.config;
        let encoder = match self.frozen.as_ref().map(|it| &it.bundle.id) {
            Some(ModelId { name, version, .. }) => format!("{name} {version}, frozen"),
            None => resnet.as_deref().unwrap_or("scratch").into(),
        };
        let decoder = match decoder {
            Decoder::Pretrained { gpt2, frozen: true } => format!("{gpt2}, frozen"),
            Decoder::Pretrained { gpt2, frozen: false } => format!("{gpt2}, fine-tuned"),
            Decoder::Scratch { .. } => "scratch".into(),
        };
        format!(
            "{COMMAND} on {}, with thresholds from {}; seed {seed}, split seed {}; \
             encoder from {encoder}; decoder from {decoder}",
            scans::census(&self.train),
            scans::census(&self.valid),
            self.places.seed(),
        )
    }

    /// A stage that is over, or that this command may train.
    fn open(&self, stage: Stage, settings: Vec<(&str, String)>) -> anyhow::Result<Fit> {
        let settings: Settings = settings.into_iter().map(|(name, it)| (name.into(), it)).collect();
        let (name, schedule) = (stage.name(), self.config.schedule(stage));
        let schedule = schedule.expect("only a stage with a schedule is run");
        let fit = Fit::open(&self.places.run, name, schedule, self.config.seed, settings)?;
        match fit.best() {
            Some(best) => tracing::info!("{name}: over already, with epoch {} kept", best.epoch),
            None if self.only.is_some_and(|only| only != stage) => {
                bail!("the stage {name} is not over: run it first, or leave --stage out")
            }
            None => {}
        }
        Ok(fit)
    }

    fn read(
        &self,
        classifier: &Best,
        split: &str,
        scans: &[Prepared],
        visit: impl FnMut(&Prepared, nn::Reading) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // Beside the state, so that they go when its stage's folder is deleted.
        let folder = classifier.state.with_extension("readings").join(split);
        readings::for_each(&self.learner.classifier()?, &self.inputs, scans, &folder, visit)
    }
}
