//! A bucket of an S3 server, for machines that share a spool.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use serde::Deserialize;
use url::Url;

use crate::secret::Secret;
use crate::tls;

/// A sender waits on a write, and is better told to try again than kept waiting.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const RETRIES: usize = 3;

/// Where the bucket is. `config/ctscribe.toml` explains each setting.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct S3 {
    pub endpoint: String,
    pub bucket: String,
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_http: bool,
}

impl S3 {
    /// The keys are required, so the client never asks a cloud's metadata service for any.
    pub(super) fn client(&self) -> anyhow::Result<AmazonS3> {
        let endpoint = Url::parse(&self.endpoint).ok();
        let endpoint = endpoint.filter(|it| ["http", "https"].contains(&it.scheme()));
        let endpoint = endpoint.context("s3.endpoint is no URL such as https://s3.example")?;
        ensure!(
            endpoint.scheme() == "https" || self.allow_http,
            "s3.endpoint would send images unencrypted. Use https, or set s3.allow_http"
        );
        let id = env::var("AWS_ACCESS_KEY_ID").ok();
        let id = self.access_key_id.clone().or(id);
        let id = id.context("S3 needs a key: set s3.access_key_id or AWS_ACCESS_KEY_ID")?;
        let Secret(secret) = match &self.secret_access_key_file {
            Some(file) => Secret::read(file)?,
            None => env::var("AWS_SECRET_ACCESS_KEY").ok().map(Secret).context(
                "S3 needs a secret: set s3.secret_access_key_file or AWS_SECRET_ACCESS_KEY",
            )?,
        };

        let mut options =
            ClientOptions::new().with_allow_http(self.allow_http).with_timeout(REQUEST_TIMEOUT);
        if let Some(file) = &self.ca_file {
            let read = || anyhow::Ok(Certificate::from_pem_bundle(&fs::read(file)?)?);
            let roots = read().with_context(|| format!("cannot read {}", file.display()))?;
            options = roots.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        // The client takes the process's provider, which another part may have set already.
        (*tls::provider()).clone().install_default().ok();
        let retries =
            RetryConfig { max_retries: RETRIES, retry_timeout: REQUEST_TIMEOUT, ..<_>::default() };
        let builder = AmazonS3Builder::new()
            .with_client_options(options)
            .with_retry(retries)
            .with_endpoint(&self.endpoint)
            .with_bucket_name(&self.bucket)
            .with_region(self.region.as_deref().unwrap_or("us-east-1"))
            .with_access_key_id(id)
            .with_secret_access_key(secret);
        Ok(builder.build()?)
    }
}
