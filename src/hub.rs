//! Published weights, from a folder or from a Hugging Face hub.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, bail};
use reqwest::{Client, StatusCode};

use crate::{atomic, progress};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// How long the hub may be silent.
const PATIENCE: Duration = Duration::from_secs(60);

/// A hub, and the folder that keeps what was downloaded from it.
pub struct Hub {
    /// The address that model names follow.
    pub endpoint: String,
    /// For private and gated models. A redirect to another host does not get it.
    pub token: Option<String>,
    /// A file that is here is never asked for again.
    pub cache: PathBuf,
}

impl fmt::Debug for Hub {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Hub").field("cache", &self.cache).finish_non_exhaustive()
    }
}

impl Hub {
    /// As `HF_ENDPOINT` and `HF_TOKEN` say, with a cache in the user's cache folder.
    pub fn from_env() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let caches = variable("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from);
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into()),
            token: variable("HF_TOKEN"),
            cache: caches.join("ctscribe/hub"),
        }
    }

    /// One file of a model, which is a folder, `owner/name` or `owner/name@revision`.
    /// It blocks, so async code must not call it.
    pub fn file(&self, model: &str, file: &str) -> anyhow::Result<PathBuf> {
        if Path::new(model).is_dir() {
            let path = Path::new(model).join(file);
            return if path.is_file() { Ok(path) } else { bail!("{model} has no {file}") };
        }
        let (name, revision) = model.split_once('@').unwrap_or((model, "main"));
        if !name.split_once('/').is_some_and(|(a, b)| [a, b, revision].into_iter().all(is_plain)) {
            bail!("{model} is neither a folder nor a hub's owner/name");
        }
        let path = self.cache.join(name).join(revision).join(file);
        if !path.exists() {
            let url =
                format!("{}/{name}/resolve/{revision}/{file}", self.endpoint.trim_end_matches('/'));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            tracing::info!("downloading {file} of {model}");
            atomic::write(&path, |partial| runtime.block_on(self.download(&url, partial)))
                .with_context(|| format!("cannot download {file} of {model}"))?;
        }
        Ok(path)
    }

    async fn download(&self, url: &str, to: &Path) -> anyhow::Result<()> {
        #[expect(deprecated, reason = "ring is the provider that the database's client brings")]
        let provider = rustls::crypto::ring::default_provider();
        // It fails only if the process has a provider already.
        provider.install_default().ok();
        let client = Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?;
        let request = self.token.iter().fold(client.get(url), |it, token| it.bearer_auth(token));
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status() {
            StatusCode::OK => {}
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                bail!(
                    "the hub answered {status}: check the name, and set HF_TOKEN for a gated model"
                )
            }
            status => bail!("the hub answered {status}"),
        }
        let bar = progress::bar("Downloading", response.content_length().unwrap_or(0) as usize);
        let mut file = File::create(to)?;
        // A body that is shorter than its stated length is an error here.
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            file.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        Ok(())
    }
}

/// Whether a part of a name is safe in a path and in an address.
fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
