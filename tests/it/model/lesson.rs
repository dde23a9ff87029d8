//! A few training steps on one batch, which ctscribe and `tests/python/learn.py` both take.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use ctscribe::label::Label;
use ctscribe::nn::{Architecture, Device, Learner, Sentence, Stage};
use ctscribe::volume::Grid;
use serde_json::json;

const RATE: f64 = 1e-4;
const DECAY: f64 = 0.5;

pub struct Lesson {
    pub architecture: Architecture,
    pub grid: Grid,
    pub stage: Stage,
    pub volumes: Vec<Vec<f32>>,
    /// The number of tokens in each sentence.
    pub sentences: Vec<usize>,
}

impl Lesson {
    fn labels(&self) -> Vec<[bool; 18]> {
        (0..self.volumes.len())
            .map(|scan| std::array::from_fn(|label| (scan + label) % 3 == 0))
            .collect()
    }

    fn examples(&self) -> Vec<Sentence> {
        let mut rng = fastrand::Rng::with_seed(1);
        let vocabulary = self.architecture.decoder.vocabulary as u32;
        let sentence = |&tokens: &usize| Sentence {
            label: Label::ALL[rng.usize(..18)],
            embedding: (0..self.architecture.heads.embedding).map(|_| rng.f32()).collect(),
            tokens: (0..tokens).map(|_| rng.u32(..vocabulary)).collect(),
        };
        self.sentences.iter().map(sentence).collect()
    }

    /// A learner at the stage's start, whose weights are also written to the folder.
    pub fn learner(&self, folder: &Path) -> Learner {
        let mut learner = Learner::new(&self.architecture, &self.grid, Device::Cpu, 1).unwrap();
        learner.begin(self.stage, 0.0);
        match self.stage {
            Stage::Decoder { .. } => _ = learner.sentence_loss(&self.examples()[..1]).unwrap(),
            _ => _ = learner.classifier().unwrap(),
        }
        learner.save_state(&folder.join("start.safetensors")).unwrap();
        learner
    }

    /// The loss and the seconds of one step.
    pub fn step(&self, learner: &mut Learner) -> [f64; 2] {
        let (volumes, examples, start) = (self.volumes.clone(), self.examples(), Instant::now());
        let loss = match self.stage {
            Stage::Decoder { .. } => learner.learn_sentences(&examples),
            _ => learner.learn_labels(volumes, &self.labels()),
        };
        learner.step(RATE, DECAY);
        [loss.unwrap().into(), start.elapsed().as_secs_f64()]
    }

    /// The same of each of PyTorch's steps. To `compare`, it also writes `pytorch.safetensors`.
    pub fn in_pytorch(&self, folder: &Path, steps: usize, compare: bool) -> Vec<[f64; 2]> {
        let stage = match self.stage {
            Stage::Pretrain => "pretrain",
            Stage::Heads => "heads",
            Stage::Decoder { frozen: true } => "frozen",
            Stage::Decoder { frozen: false } => "decoder",
        };
        let sentence = |it: Sentence| json!({"label": it.label as usize, "embedding": it.embedding, "tokens": it.tokens});
        let Architecture { encoder, heads, decoder, search } = &self.architecture;
        let lesson = json!({
            "encoder": encoder, "heads": heads, "decoder": decoder, "search": search,
            "preprocessing": self.grid, "stage": stage, "labels": self.labels(),
            "sentences": self.examples().into_iter().map(sentence).collect::<Vec<_>>(),
            "steps": steps, "rate": RATE, "decay": DECAY, "compare": compare,
        });
        fs::write(folder.join("lesson.json"), lesson.to_string()).unwrap();
        fs::write(folder.join("volumes.f32"), bytemuck::cast_slice(&self.volumes.concat()))
            .unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/python/learn.py");
        let python = env::var_os("PYTHON").unwrap_or("python3".into());
        let output = Command::new(python).arg(script).arg(folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}
