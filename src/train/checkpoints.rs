//! A stage's folder: how far it has come, its latest state and its best one.
//!
//! A state is written first and `progress.json` second, each whole or not at all, so a kill at any
//! moment leaves a pair that fits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use crate::atomic;

const PROGRESS: &str = "progress.json";

/// All that a stage's result depends on, by the name that a user knows it by.
pub type Settings = BTreeMap<String, String>;

/// How a model did on the examples that it does not learn from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    /// The mean loss.
    pub loss: f32,
    /// Named scores. The best epoch has the highest first score, and then the least loss.
    pub scores: Vec<(String, f32)>,
}

/// A finished pass over the examples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Steps since the stage began.
    pub steps: usize,
    /// That of its last step.
    pub learning_rate: f32,
    /// The mean, as it was learning.
    pub loss: f32,
    /// At its end.
    pub validation: Validation,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub settings: Settings,
    pub steps: usize,
    /// Over the examples of the epoch that is under way.
    pub loss_sum: f32,
    pub epochs: Vec<Epoch>,
}

impl Progress {
    /// The index of the best epoch. Of equal ones, the first.
    pub fn best(&self) -> Option<usize> {
        let merit = |index: usize| {
            let Validation { loss, scores } = &self.epochs[index].validation;
            (scores.first().map(|it| it.1), -loss)
        };
        (0..self.epochs.len())
            .reduce(|best, next| if merit(next) > merit(best) { next } else { best })
    }
}

#[derive(Debug)]
pub struct Checkpoints {
    pub folder: PathBuf,
    pub progress: Progress,
}

impl Checkpoints {
    /// Takes up what the folder holds, unless other settings made it.
    pub fn open(folder: &Path, settings: Settings) -> anyhow::Result<Self> {
        let path = folder.join(PROGRESS);
        let progress: Progress = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Progress { settings: settings.clone(), ..Progress::default() }
            }
            json => json
                .and_then(|json| Ok(serde_json::from_slice(&json)?))
                .with_context(|| format!("cannot read {}", path.display()))?,
        };
        let differs = |name: &&String| progress.settings.get(*name) != settings.get(*name);
        if let Some(name) = settings.keys().chain(progress.settings.keys()).find(differs) {
            bail!(
                "{} was trained with a different {name}: \
                 undo the change, delete that folder, or choose another run",
                folder.display()
            );
        }
        Ok(Self { folder: folder.into(), progress })
    }

    pub fn state(&self, steps: usize) -> PathBuf {
        self.folder.join(format!("step-{steps}.state"))
    }

    /// Records the progress with the state that `write` gives, and removes what is then obsolete.
    pub fn save(&self, write: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let latest = self.state(self.progress.steps);
        atomic::write(&latest, write)?;
        atomic::write_bytes(
            &self.folder.join(PROGRESS),
            serde_json::to_vec_pretty(&self.progress)?,
        )?;

        let best = self.progress.best().map(|best| self.state(self.progress.epochs[best].steps));
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            // A hidden file is one that a kill cut short, under whatever name its writer chose.
            let is_ours = path.extension().is_some_and(|it| it == "state")
                || path.is_file()
                    && path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
            if is_ours && path != latest && Some(&path) != best.as_ref() {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
