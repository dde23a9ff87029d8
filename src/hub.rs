//! Published weights, from a folder or from a Hugging Face hub.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, bail, ensure};
use reqwest::header::{CONTENT_RANGE, ETAG, IF_RANGE, RANGE};
use reqwest::{Client, Response, StatusCode};

use crate::{progress, tls, xdg};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// How long the hub may be silent.
const PATIENCE: Duration = Duration::from_secs(60);

/// A hub, and the folder that keeps what was downloaded from it.
pub struct Hub {
    /// The address that model names follow.
    pub endpoint: String,
    /// For private and gated models. A redirect to another host does not get it.
    pub token: Option<String>,
    /// A file that is here, or that its model was found to lack, is never asked for again.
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
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into()),
            token: variable("HF_TOKEN"),
            cache: xdg::cache().join("hub"),
        }
    }

    /// One file of a model, which is a folder, or a hub's `name` or `owner/name` with an optional
    /// `@revision`. It blocks, so async code must not call it.
    pub fn file(&self, model: &str, file: &str) -> anyhow::Result<PathBuf> {
        self.optional_file(model, file)?.with_context(|| match Path::new(model).is_dir() {
            true => format!("{model} has no {file}"),
            false => format!("{model} is no folder here, and on the hub it has no {file}"),
        })
    }

    /// The same, for a file that the model may lack.
    pub fn optional_file(&self, model: &str, file: &str) -> anyhow::Result<Option<PathBuf>> {
        ensure!(is_plain(file), "{file:?} cannot be a file of {model}");
        if Path::new(model).is_dir() {
            return Ok(Some(Path::new(model).join(file)).filter(|path| path.is_file()));
        }
        let (name, revision) = model.split_once('@').unwrap_or((model, "main"));
        ensure!(
            name.splitn(2, '/').chain([revision]).all(is_plain),
            "{model} is neither a folder nor a name on a hub"
        );
        // No name starts with `_`, so this is no owner's folder.
        let owner = if name.contains('/') { "" } else { "_" };
        let folder = self.cache.join(owner).join(name).join(revision);
        let (path, absent) = (folder.join(file), folder.join(format!(".{file}.absent")));
        if !path.exists() && !absent.exists() {
            // A mistyped path must not fetch a stranger's model of that name.
            let parent = Path::new(name).parent().filter(|parent| parent.is_dir());
            ensure!(parent.is_none() || folder.exists(), "there is no folder {model}");
            let url =
                format!("{}/{name}/resolve/{revision}/{file}", self.endpoint.trim_end_matches('/'));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let mut download = Download::open(&folder, file)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
            // Another process may have fetched it while this one waited for the lock.
            if !path.exists() {
                let fetched = runtime.block_on(self.fetch(&url, &mut download));
                if fetched.with_context(|| format!("cannot download {file} of {model}"))? {
                    download.finish(&path)?;
                } else if has_files(&folder)? {
                    // So the name is right, and the model loads again without a network.
                    File::create(absent)?;
                }
            }
        }
        Ok(path.exists().then_some(path))
    }

    /// Removes a file from the cache. One that is in a user's own folder stays.
    pub fn forget(&self, file: &Path) -> anyhow::Result<()> {
        if file.starts_with(&self.cache) {
            fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(())
    }

    /// Whether the hub has the file. A transfer that breaks is taken up for as long as that helps.
    async fn fetch(&self, url: &str, download: &mut Download) -> anyhow::Result<bool> {
        // It fails only if the process has a provider already.
        (*tls::provider()).clone().install_default().ok();
        let client = Client::builder().connect_timeout(PATIENCE).read_timeout(PATIENCE).build()?;
        let mut furthest = download.bytes()?;
        loop {
            let held = download.bytes()?;
            let mut request = self.token.iter().fold(client.get(url), |it, t| it.bearer_auth(t));
            if held > 0 {
                request = request.header(RANGE, format!("bytes={held}-"));
                request = fs::read(&download.etag).into_iter().fold(request, |request, etag| {
                    // A file that has changed since then comes whole.
                    request.header(IF_RANGE, etag)
                });
            }
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            match response.status() {
                StatusCode::OK => download.restart(&response)?,
                StatusCode::PARTIAL_CONTENT if starts_at(&response, held) => {}
                StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if held > 0 => {
                    download.restart(&response)?;
                    continue;
                }
                StatusCode::NOT_FOUND => return Ok(false),
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => bail!(
                    "the hub answered {status}: check the name, and set HF_TOKEN for a gated model"
                ),
                status => bail!("the hub answered {status}"),
            }
            match download.append(response).await {
                Ok(()) => return Ok(true),
                Err(error) if download.bytes()? > furthest => {
                    furthest = download.bytes()?;
                    tracing::warn!("the transfer broke, and is resumed: {error:#}");
                }
                Err(error) => return Err(error.context("the transfer broke: try again to resume")),
            }
        }
    }
}

/// The part of a file that has come so far. It outlasts the process, which holds its lock.
struct Download {
    name: String,
    file: File,
    partial: PathBuf,
    /// Holds the hub's name for the version that the part is of.
    etag: PathBuf,
}

impl Download {
    fn open(folder: &Path, name: &str) -> anyhow::Result<Self> {
        let [partial, etag] = ["partial", "etag"].map(|it| folder.join(format!(".{name}.{it}")));
        fs::create_dir_all(folder)?;
        let file = File::options().create(true).append(true).open(&partial)?;
        file.lock()?;
        Ok(Self { name: name.into(), file, partial, etag })
    }

    fn bytes(&self) -> anyhow::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn restart(&mut self, response: &Response) -> anyhow::Result<()> {
        self.file.set_len(0)?;
        match response.headers().get(ETAG) {
            Some(etag) => fs::write(&self.etag, etag)?,
            None => drop(fs::remove_file(&self.etag)),
        }
        Ok(())
    }

    async fn append(&mut self, mut response: Response) -> anyhow::Result<()> {
        let held = self.bytes()?;
        let total = held + response.content_length().unwrap_or(0);
        tracing::info!("downloading {}, from byte {held} of {total}", self.name);
        let bar = progress::bar(&self.name, total as usize).with_position(held);
        // A body that is shorter than its stated length is an error here.
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            self.file.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        Ok(())
    }

    fn finish(self, path: &Path) -> anyhow::Result<()> {
        self.file.sync_all()?;
        fs::remove_file(&self.etag).ok();
        Ok(fs::rename(&self.partial, path)?)
    }
}

fn starts_at(response: &Response, offset: u64) -> bool {
    let range = response.headers().get(CONTENT_RANGE);
    range.is_some_and(|it| it.as_bytes().starts_with(format!("bytes {offset}-").as_bytes()))
}

/// Whether any download into the folder has ended.
fn has_files(folder: &Path) -> anyhow::Result<bool> {
    Ok(fs::read_dir(folder)?.flatten().any(|it| it.file_name().to_str().is_some_and(is_plain)))
}

/// Whether a part of a name is safe in a path and in an address.
fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}
