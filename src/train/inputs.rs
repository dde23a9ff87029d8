//! What the layers that learn are given of each scan: its volume, or a frozen encoder's features.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use itertools::Either;

use super::config::Config;
use super::digest;
use crate::dataset::{Cache, Prepared};
use crate::model::{self, Bundle, Device, Options};
use crate::nn::{Colipri, EncoderConfig};
use crate::progress;

pub enum Inputs {
    Volumes(Cache),
    /// By the scans' ids.
    Features(HashMap<String, Vec<f32>>),
}

impl Inputs {
    /// The inputs of these scans, in order.
    pub fn of<'a>(
        &'a self,
        scans: impl IntoIterator<Item = &'a Prepared>,
    ) -> impl Iterator<Item = anyhow::Result<Vec<f32>>> {
        match self {
            Self::Volumes(cache) => Either::Left(cache.ahead(scans)),
            Self::Features(all) => {
                Either::Right(scans.into_iter().map(|scan| Ok(all[&scan.sample.id].clone())))
            }
        }
    }
}

/// An encoder that does not learn, and the bundle that it is from.
pub struct Frozen {
    pub bundle: Bundle,
    /// Tells its features from those of any other encoder.
    pub digest: String,
    encoder: Colipri,
}

impl Frozen {
    /// `None` for an encoder that learns.
    pub fn open(config: &Config, device: Device) -> anyhow::Result<Option<Self>> {
        let EncoderConfig::Colipri(sizes) = config.encoder else { return Ok(None) };
        let folder = config.colipri.clone().or_else(model::installed).context(
            "the encoder colipri needs weights: run `ctscribe model pull rev-ct`, \
             or name a bundle as `colipri` in the config",
        )?;
        let bundle = Bundle::open(&folder)?;
        let manifest = &bundle.manifest;
        let theirs = manifest.network.colipri();
        ensure!(
            theirs == Some(sizes) && manifest.preprocessing == config.preprocessing,
            "`encoder` and `preprocessing` must be those of the COLIPRI in {}",
            folder.join("manifest.json").display()
        );
        let encoder = bundle.colipri(sizes, Options { device, ..Options::default() })?;
        Ok(Some(Self { digest: digest(&(&manifest.sha256, sizes)), bundle, encoder }))
    }

    /// Encodes each scan whose features the cache lacks.
    pub fn features(&self, cache: &Cache, scans: &[&Prepared]) -> anyhow::Result<Inputs> {
        let (mut all, mut encoded) = (HashMap::new(), 0);
        for scan in progress::bar("Encoding scans", scans.len()).wrap_iter(scans.iter()) {
            let features = cache.derived(scan, &self.digest, |volume| {
                encoded += 1;
                Ok(self.encoder.features(volume)?)
            })?;
            all.insert(scan.sample.id.clone(), features);
        }
        tracing::info!("encoded {encoded} scans, and the cache had {}", scans.len() - encoded);
        Ok(Inputs::Features(all))
    }
}
