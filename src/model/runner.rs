//! The thread that owns a warm model, and the handle to it.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokenizers::{DecodeOptions, Tokenizer};

use super::bundle::Bundle;
use super::manifest::{Manifest, Threshold};
use super::{Device, Error, ModelId, Options, Prediction};
use crate::label::Label;
use crate::nn::{CtAgrg, Engine};

/// A handle to a loaded model. Scans from all its clones take turns, and the model is freed with
/// the last of them.
#[derive(Debug, Clone)]
pub struct Model {
    bundle: Arc<Bundle>,
    requests: mpsc::Sender<Request>,
    first_input: Arc<Mutex<Vec<f32>>>,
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
        let first_input = Arc::new(Mutex::new(warm_memory(bundle.manifest.preprocessing.shape)));
        Ok(Self { bundle, requests, first_input })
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

    /// Memory for the first volume on the manifest's grid, and nothing after that.
    pub fn spare_input(&self) -> Vec<f32> {
        mem::take(&mut self.first_input.lock().expect("no holder panics"))
    }

    /// Reads a volume on the manifest's grid. Blocks until the model has had its turn.
    pub fn predict(&self, volume: Vec<f32>) -> Result<Predicted, Error> {
        let (reply, result) = mpsc::channel();
        self.requests.send(Request { volume, reply }).map_err(|_| Error::Panicked)?;
        result.recv().map_err(|_| Error::Panicked)?
    }
}

/// A scan gets the pages that the one before it freed, but the first would get fresh ones, and
/// touching those takes ten times as long as reading and resampling into them. So its grid is
/// touched here, and as much again is left with the allocator for its volume.
fn warm_memory(shape: [usize; 3]) -> Vec<f32> {
    let touched = || rayon::iter::repeat_n(1.0, shape.iter().product()).collect::<Vec<f32>>();
    let input = touched();
    drop(hint::black_box(touched()));
    input
}

struct Runner {
    /// The model's own, so that a step of the search never queues behind the next scan's decoding.
    pool: ThreadPool,
    network: CtAgrg,
    tokenizer: Tokenizer,
    thresholds: Vec<Threshold>,
}

impl Runner {
    fn load(bundle: &Bundle, engine: &Engine) -> Result<Self, Error> {
        let Manifest { network, preprocessing: grid, labels, .. } = &bundle.manifest;
        // burn gives each thread its own GPU stream, so one thread feeds a GPU. Zero is all cores.
        let pool = ThreadPoolBuilder::new()
            .num_threads(usize::from(!engine.is_cpu()))
            .thread_name(|index| format!("model-{index}"));
        let pool = pool.build().map_err(|error| Error::Start(error.into()))?;
        let network = pool.install(|| {
            let network = CtAgrg::load(&bundle.weights()?, network, grid, engine.clone())?;
            if !engine.is_cpu() {
                // A GPU compiles and tunes a kernel on first use, for each power of two of rows.
                let scan = network.classify(vec![grid.range[1]; grid.shape.iter().product()])?;
                for labels in [1, 2, 4, 8, 16, Label::ALL.len()] {
                    network.describe(&scan, &Label::ALL[..labels])?;
                }
            }
            Ok::<_, Error>(network)
        })?;
        Ok(Self { pool, network, tokenizer: bundle.tokenizer()?, thresholds: labels.clone() })
    }

    fn predict(&self, volume: Vec<f32>) -> Result<Predicted, Error> {
        let start = Instant::now();
        let scan = self.pool.install(|| self.network.classify(volume))?;
        let mut predictions: Vec<_> = (self.thresholds.iter().zip(&scan.scores))
            .map(|(&Threshold { label, threshold }, &score)| Prediction {
                label,
                score,
                present: score > threshold,
                beams: Vec::new(),
            })
            .collect();
        let classify = start.elapsed();

        let present: Vec<_> =
            predictions.iter().filter(|it| it.present).map(|it| it.label).collect();
        let described = self.pool.install(|| self.network.describe(&scan, &present))?;
        for (label, beams) in present.into_iter().zip(described) {
            let texts = beams
                .iter()
                .map(|tokens| self.tokenizer.decode(tokens, &DecodeOptions::keep_specials()));
            predictions[label as usize].beams =
                texts.collect::<Result<_, _>>().map_err(Error::Detokenize)?;
        }
        Ok(Predicted { predictions, classify, describe: start.elapsed() - classify })
    }
}
