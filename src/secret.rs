//! Passwords and keys.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, ensure};
use serde::Deserialize;

/// Text that must stay out of logs.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl Secret {
    /// What a file holds, without the end of its line.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path)
            .with_context(|| format!("cannot read the secret in {}", path.display()))?;
        let text = text.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']);
        ensure!(!text.is_empty(), "{} holds no secret", path.display());
        Ok(Self(text.into()))
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}
