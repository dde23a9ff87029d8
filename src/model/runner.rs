//! The thread that owns a warm model, and the handle to it.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokenizers::{DecodeOptions, Tokenizer};

use super::bundle::Bundle;
use super::manifest::{Manifest, Network, Threshold};
use super::{Device, Error, ModelId, Options, Prediction};
use crate::label::Label;
use crate::nn::{CtAgrg, Engine, RevCt};

/// A handle to a loaded model. Scans from all its clones take turns, and the model is freed with
/// the last of them.
#[derive(Debug, Clone)]
pub struct Model {
    bundle: Arc<Bundle>,
    requests: mpsc::Sender<Request>,
}

/// What the model made of one scan, and how long it worked. Waiting for a turn is not counted.
#[derive(Debug)]
pub struct Predicted {
    /// All 18, in label order.
    pub predictions: Vec<Prediction>,
    /// The time from the volume to the scores.
    pub classify: Duration,
    /// The time from the scores to the sentences.
    pub describe: Duration,
}

struct Request {
    volume: Vec<f32>,
    reply: mpsc::Sender<Result<Predicted, Error>>,
}

impl Model {
    /// Checks the bundle's hashes, loads it on the device that `options` choose, and says which.
    pub fn load(folder: &Path, options: Options) -> Result<Self, Error> {
        let engine = Engine::choose(options)?;
        if cfg!(feature = "cuda") && options.device == Device::Auto && engine.is_cpu() {
            tracing::warn!("no CUDA GPU was found, so the model falls back to the CPU");
        }
        let bundle = Arc::new(Bundle::open(folder)?);
        let (verified, runner) = thread::scope(|scope| {
            let loading = scope.spawn(|| Runner::load(&bundle, &engine));
            (bundle.verify(), loading.join())
        });
        // A changed file explains whatever else went wrong.
        let runner = verified.and(runner.unwrap_or(Err(Error::Panicked)))?;

        let (requests, queue) = mpsc::channel();
        let serve = move || {
            for Request { volume, reply } in queue {
                let result = panic::catch_unwind(AssertUnwindSafe(|| runner.predict(volume)));
                // Nobody waits for a scan whose job was given up.
                reply.send(result.unwrap_or(Err(Error::Panicked))).ok();
            }
        };
        thread::Builder::new()
            .name("model".into())
            .spawn(serve)
            .map_err(|error| Error::Start(error.into()))?;
        tracing::info!("the model {} {} runs on the {engine}", bundle.id.name, bundle.id.version);
        Ok(Self { bundle, requests })
    }

    /// What reports call the model.
    pub fn id(&self) -> &ModelId {
        &self.bundle.id
    }

    /// As [`Bundle::digest`].
    pub fn digest(&self) -> &str {
        &self.bundle.digest
    }

    /// Its scope and its grid, among the rest.
    pub fn manifest(&self) -> &Manifest {
        &self.bundle.manifest
    }

    /// Reads a volume on the manifest's grid. Blocks until the model has had its turn.
    pub fn predict(&self, volume: Vec<f32>) -> Result<Predicted, Error> {
        let (reply, result) = mpsc::channel();
        self.requests.send(Request { volume, reply }).map_err(|_| Error::Panicked)?;
        result.recv().map_err(|_| Error::Panicked)?
    }
}

struct Runner {
    /// The model's own, so that a step of the search never queues behind the next scan's decoding.
    pool: ThreadPool,
    network: Loaded,
    thresholds: Vec<Threshold>,
}

#[expect(clippy::large_enum_variant, reason = "a model has one")]
enum Loaded {
    CtAgrg(CtAgrg, Tokenizer),
    RevCt(RevCt),
}

impl Loaded {
    fn new(bundle: &Bundle, engine: &Engine) -> Result<Self, Error> {
        let (weights, grid) = (bundle.weights()?, &bundle.manifest.preprocessing);
        Ok(match &bundle.manifest.network {
            Network::CtAgrg(sizes) => Self::CtAgrg(
                CtAgrg::load(&weights, sizes, grid, engine.clone())?,
                bundle.tokenizer()?,
            ),
            Network::RevCt(sizes) => Self::RevCt(RevCt::load(&weights, sizes, grid, engine)?),
        })
    }

    /// A GPU compiles and tunes a kernel on first use, for each power of two of rows.
    fn warm_up(&self, volume: Vec<f32>) -> Result<(), Error> {
        match self {
            Self::CtAgrg(network, _) => {
                let scan = network.classify(volume)?;
                for labels in [1, 2, 4, 8, 16, Label::ALL.len()] {
                    network.describe(&scan, &Label::ALL[..labels])?;
                }
            }
            Self::RevCt(network) => _ = network.classify(volume)?,
        }
        Ok(())
    }
}

impl Runner {
    fn load(bundle: &Bundle, engine: &Engine) -> Result<Self, Error> {
        let Manifest { preprocessing: grid, labels, .. } = &bundle.manifest;
        // burn gives each thread its own GPU stream, so one thread feeds a GPU. Zero is all cores.
        let pool = ThreadPoolBuilder::new()
            .num_threads(usize::from(!engine.is_cpu()))
            .thread_name(|index| format!("model-{index}"));
        let pool = pool.build().map_err(|error| Error::Start(error.into()))?;
        let network = pool.install(|| Loaded::new(bundle, engine))?;
        if !engine.is_cpu() {
            pool.install(|| network.warm_up(vec![grid.range[1]; grid.shape.iter().product()]))?;
        }
        Ok(Self { pool, network, thresholds: labels.clone() })
    }

    fn predict(&self, volume: Vec<f32>) -> Result<Predicted, Error> {
        let start = Instant::now();
        match &self.network {
            Loaded::CtAgrg(network, tokenizer) => {
                let scan = self.pool.install(|| network.classify(volume))?;
                let mut predictions = self.decide(scan.scores.iter().map(|&score| (score, false)));
                let classify = start.elapsed();

                let present: Vec<_> =
                    predictions.iter().filter(|it| it.present).map(|it| it.label).collect();
                let described = self.pool.install(|| network.describe(&scan, &present))?;
                for (label, beams) in present.into_iter().zip(described) {
                    let options = DecodeOptions::keep_specials();
                    let texts = beams.iter().map(|tokens| tokenizer.decode(tokens, &options));
                    predictions[label as usize].beams =
                        texts.collect::<Result<_, _>>().map_err(Error::Detokenize)?;
                }
                Ok(Predicted { predictions, classify, describe: start.elapsed() - classify })
            }
            Loaded::RevCt(network) => {
                // Where a calibration is level at the threshold, only the logit tells the sides apart.
                let verdicts = self.pool.install(|| network.classify(volume))?.into_iter();
                let predictions =
                    self.decide(verdicts.map(|it| (it.probability, it.reaches_threshold)));
                Ok(Predicted { predictions, classify: start.elapsed(), describe: Duration::ZERO })
            }
        }
    }

    /// Each score comes with whether its label is present if it equals the threshold.
    fn decide(&self, scores: impl Iterator<Item = (f32, bool)>) -> Vec<Prediction> {
        let decide =
            |(&Threshold { label, threshold }, (score, wins_tie)): (&Threshold, (f32, _))| {
                let present = if score == threshold { wins_tie } else { score > threshold };
                Prediction { label, score, present, beams: Vec::new() }
            };
        self.thresholds.iter().zip(scores).map(decide).collect()
    }
}
