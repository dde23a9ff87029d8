//! A bundle on disk: a folder with a manifest, weights and, for a decoder, a tokenizer.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::Tokenizer;

use super::manifest::{Manifest, Network};
use super::{Error, Evaluation, ModelId};
use crate::atomic;
use crate::nn::SafetensorsFile;

const MANIFEST: &str = "manifest.json";
const EVALUATION: &str = "evaluation";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const TOKENIZER: &str = "tokenizer.json";

/// A bundle whose manifest has been read.
#[derive(Debug)]
pub struct Bundle {
    folder: PathBuf,
    /// What the bundle says of itself.
    pub manifest: Manifest,
    /// What reports call it.
    pub id: ModelId,
    /// Twelve hex digits of a hash of all the manifest but its evaluation. That covers the weights
    /// and the thresholds.
    pub digest: String,
}

impl Bundle {
    /// Reads the manifest, and no other file.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(MANIFEST);
        let json = fs::read(&path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                Error::NotABundle(folder.into())
            }
            _ => Error::reading(&path)(error),
        })?;
        let mut manifest = Manifest::parse(&json).map_err(Error::reading(&path))?;
        let digest = digest(&json).map_err(Error::reading(&path))?;
        if manifest.evaluation.take_if(|it| it.trial.digest != digest).is_some() {
            tracing::warn!(
                "the evaluation in {} is of another model, and is ignored",
                path.display()
            );
        }
        let sides = if manifest.sides_trusted() { "+sides" } else { "" };
        let id = ModelId {
            name: manifest.name.clone(),
            version: format!("{digest}{sides}"),
            calibrated: matches!(manifest.network, Network::RevCt(_)),
        };
        Ok(Self { folder: folder.into(), manifest, id, digest })
    }

    /// Puts an evaluation into the manifest of the model that it is of, in one step.
    pub fn record(folder: &Path, evaluation: Evaluation) -> Result<Self, Error> {
        if evaluation.trial.digest != Self::open(folder)?.digest {
            return Err(Error::NotEvaluated(folder.into()));
        }
        let path = folder.join(MANIFEST);
        let write = || -> anyhow::Result<()> {
            // Only this field is touched, so the digest stays whatever wrote the others.
            let mut json: Value = serde_json::from_slice(&fs::read(&path)?)?;
            json[EVALUATION] = serde_json::to_value(evaluation)?;
            let permissions = path.metadata()?.permissions();
            atomic::write(&path, |partial| {
                fs::write(partial, format!("{json:#}\n"))?;
                // The service's user must still read it, whatever the admin's umask.
                Ok(fs::set_permissions(partial, permissions)?)
            })
        };
        write().map_err(Error::writing(folder))?;
        Self::open(folder)
    }

    /// Makes a bundle that appears whole or not at all. `fill` writes its other files into the
    /// folder that it is given.
    pub(super) fn create(
        folder: &Path,
        mut manifest: Manifest,
        fill: impl FnOnce(&Path) -> anyhow::Result<()>,
    ) -> Result<Self, Error> {
        let fill = |partial: &Path| {
            fill(partial)?;
            for &name in manifest.network.files() {
                manifest.sha256.insert(name.into(), sha256(&partial.join(name))?);
            }
            Ok(fs::write(partial.join(MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")?)
        };
        atomic::write_folder(folder, fill).map_err(Error::Create)?;
        Self::open(folder)
    }

    /// Checks each file against its hash in the manifest.
    pub fn verify(&self) -> Result<(), Error> {
        self.manifest.network.files().iter().try_for_each(|&name| {
            let path = self.folder.join(name);
            if self.manifest.sha256.get(name) == Some(&sha256(&path)?) {
                Ok(())
            } else {
                Err(Error::Changed(path))
            }
        })
    }

    pub(super) fn weights(&self) -> Result<SafetensorsFile, Error> {
        let path = self.folder.join(WEIGHTS);
        SafetensorsFile::open(&path).map_err(Error::reading(path))
    }

    pub(super) fn tokenizer(&self) -> Result<Tokenizer, Error> {
        read_tokenizer(&self.folder.join(TOKENIZER))
    }
}

/// Of the JSON and not of `Manifest`, so that a field which a later release adds changes nothing.
fn digest(manifest: &[u8]) -> serde_json::Result<String> {
    let mut json = Value::Object(serde_json::from_slice(manifest)?);
    json[EVALUATION] = Value::Null;
    json.sort_all_objects();
    Ok(hex::encode(&Sha256::digest(json.to_string())[..6]))
}

pub(super) fn read_tokenizer(path: &Path) -> Result<Tokenizer, Error> {
    tokenizers::from_file(path).map_err(Error::reading(path))
}

pub(super) fn sha256(path: &Path) -> Result<String, Error> {
    let hash = || -> io::Result<String> {
        let mut reader = BufReader::with_capacity(1 << 18, File::open(path)?);
        let mut hasher = Sha256::new();
        while !reader.fill_buf()?.is_empty() {
            hasher.update(reader.buffer());
            reader.consume(reader.buffer().len());
        }
        Ok(hex::encode(hasher.finalize()))
    };
    hash().map_err(Error::reading(path))
}
