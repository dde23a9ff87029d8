//! Which patient goes where. It rests on a hash, so no order of rows and no release changes it.

use std::collections::HashSet;

use itertools::Itertools;
use sha2::{Digest, Sha256};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Train,
    Valid,
    Test,
}

impl Split {
    /// Eight in ten patients train, one validates and one tests. New patients move no other.
    pub fn of(patient: &str, seed: u64) -> Self {
        match draw(patient, seed) % 10 {
            0 => Self::Valid,
            1 => Self::Test,
            _ => Self::Train,
        }
    }

    pub fn parse(cell: &str) -> Option<Self> {
        match cell.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "valid" | "validation" | "val" => Some(Self::Valid),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

/// Half of the distinct patients, rounded down.
pub fn half<'a>(patients: impl Iterator<Item = &'a str>, seed: u64) -> HashSet<&'a str> {
    let patients = patients.unique().sorted_by_cached_key(|patient| draw(patient, seed));
    let count = patients.len() / 2;
    patients.take(count).collect()
}

fn draw(patient: &str, seed: u64) -> u64 {
    let hash = Sha256::new().chain_update(seed.to_le_bytes()).chain_update(patient).finalize();
    u64::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
}
