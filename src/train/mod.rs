//! Training: from a data set to a bundle, in the paper's three stages.
//!
//! [`Fit`] is the loop, with its schedule, checkpoints and curves, for any [`Student`] and
//! [`Task`]. The rest is CT-AGRG's.

mod bpe;
mod checkpoints;
mod config;
mod curves;
mod fit;
pub mod impression;
mod inputs;
mod labels;
mod language;
mod readings;
mod refit;
mod run;
mod scans;
mod schedule;
mod sentences;
mod thresholds;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use self::checkpoints::{Settings, Validation};
pub use self::config::{Config, Decoder, Stages};
pub use self::fit::{Best, Fit, Student, Task};
pub use self::refit::refit_thresholds;
pub use self::run::train;
pub use self::scans::Places;
pub use self::schedule::Schedule;

/// Starts a bundle's account of how it was made.
const COMMAND: &str = concat!("ctscribe ", env!("CARGO_PKG_VERSION"), " train");

/// The stages, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    /// The encoder, under one head for all labels
    Pretrain,
    /// A head for each label, and the encoder unless it is frozen
    Heads,
    /// The thresholds, the decoder and then the bundle
    Decoder,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Pretrain, Self::Heads, Self::Decoder];

    fn name(self) -> &'static str {
        match self {
            Self::Pretrain => "pretrain",
            Self::Heads => "heads",
            Self::Decoder => "decoder",
        }
    }
}

/// A short hash that tells one value from another.
fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("settings have names for keys");
    hex::encode(&Sha256::digest(json)[..8])
}
