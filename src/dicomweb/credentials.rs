//! A password or a token, which the configuration names and never holds.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Context;
use axum::http::HeaderValue;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use crate::secret::Secret;

/// Basic or bearer authorization. Being untagged, it is refused without its value being quoted.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "`credentials` has `username` with `password_file` or `password_env`, or else \
                 `token_file` or `token_env`"
)]
#[allow(missing_docs)]
pub enum Credentials {
    PasswordFile { username: String, password_file: PathBuf },
    PasswordVariable { username: String, password_env: String },
    TokenFile { token_file: PathBuf },
    TokenVariable { token_env: String },
}

impl Credentials {
    /// Makes a relative path start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        if let Self::PasswordFile { password_file: path, .. }
        | Self::TokenFile { token_file: path } = self
        {
            *path = folder.join(&path);
        }
    }

    /// Reads the secret, and gives the value of an `Authorization` header.
    pub fn header(&self) -> anyhow::Result<HeaderValue> {
        let secret = match self {
            Self::PasswordFile { password_file: path, .. }
            | Self::TokenFile { token_file: path } => Secret::read(path)?.0,
            Self::PasswordVariable { password_env: name, .. }
            | Self::TokenVariable { token_env: name } => {
                let value = env::var(name).ok().filter(|value| !value.is_empty());
                value.with_context(|| format!("the environment has no value for {name}"))?
            }
        };
        let value = match self {
            Self::PasswordFile { username, .. } | Self::PasswordVariable { username, .. } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{secret}")))
            }
            Self::TokenFile { .. } | Self::TokenVariable { .. } => format!("Bearer {secret}"),
        };
        let mut value = HeaderValue::try_from(value).context("a token must be one line of text")?;
        value.set_sensitive(true);
        Ok(value)
    }
}
