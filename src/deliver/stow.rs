//! The STOW-RS user agent (PS3.18 10.5).

use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::{Object, Sent};
use crate::dicomweb::{self, Credentials, multipart};
use crate::dimse::Status;
use crate::net::OPENING_TIMEOUT;
use crate::tls;

/// An answer about one object has some hundred bytes.
const MAX_ANSWER_BYTES: usize = 1 << 20;
const NOT_DICOMWEB: &str = "the server answered with a page and not as DICOMweb: check the URL";

/// A DICOMweb service.
#[derive(Debug)]
pub struct Web {
    client: Client,
    studies: Url,
}

struct Answer {
    status: StatusCode,
    body: Vec<u8>,
    /// A login page can come with any status.
    is_dicomweb: bool,
}

impl Web {
    /// `url` is the service's base, or its resource for studies.
    pub(super) fn new(
        url: &Url,
        tls: &tls::Client,
        credentials: Option<&Credentials>,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let mut studies = url.clone();
        let base = url.path().trim_end_matches('/');
        studies.set_path(&format!("{}/studies", base.strip_suffix("/studies").unwrap_or(base)));
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, dicomweb::JSON.try_into()?);
        if let Some(credentials) = credentials {
            headers.insert(AUTHORIZATION, credentials.header()?);
        }
        let tls = match url.scheme() {
            "https" => tls.config()?,
            // It goes unused, so the system need have no authorities.
            _ => ClientConfig::builder_with_provider(tls::provider())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth(),
        };
        // Reports and credentials go to the host that the configuration names, and to no other.
        let client = Client::builder().redirect(Policy::none()).no_proxy();
        let client = client.tls_backend_preconfigured(tls).default_headers(headers);
        let client = client.user_agent(concat!("ctscribe/", env!("CARGO_PKG_VERSION")));
        let client = client.connect_timeout(OPENING_TIMEOUT).timeout(timeout).build()?;
        Ok(Self { client, studies })
    }

    /// Sends a request that holds no object, to learn whether the service is there and lets us in.
    pub async fn probe(&self) -> Result<(), String> {
        let Answer { status, is_dicomweb, .. } = self.post(None).await?;
        if status.is_success() && !is_dicomweb { Err(NOT_DICOMWEB.into()) } else { Ok(()) }
    }

    /// Adds an answer for each object until something breaks. Each has a request to itself, so
    /// that HTTP's status says what became of it even if the body does not.
    pub(super) async fn send(
        &self,
        objects: &[Object],
        answers: &mut Vec<Sent>,
    ) -> Result<(), String> {
        for object in objects {
            let Answer { status, body, is_dicomweb } = self.post(Some(&object.file)).await?;
            answers.push(match dicomweb::status_in(&body) {
                Some(said) if status.is_success() || !said.is_done() => object.judge(said),
                None if status == StatusCode::OK && is_dicomweb => Sent::Stored(Status::SUCCESS),
                None if status.is_success() && !is_dicomweb => return Err(NOT_DICOMWEB.into()),
                _ => Sent::Refused(format!("the server answered {status}")),
            });
        }
        Ok(())
    }

    /// An answer that is not about what was sent is an error.
    async fn post(&self, file: Option<&[u8]>) -> Result<Answer, String> {
        let explain = |error: reqwest::Error| tls::explain(&error.without_url());
        let (content_type, body) = multipart::write(file);
        let request = self.client.post(self.studies.clone()).header(CONTENT_TYPE, content_type);
        let mut response = request.body(body).send().await.map_err(explain)?;
        let status = response.status();
        let advice = match status.as_u16() {
            200..300 | 400 | 409 | 413 | 415 | 422 => None,
            300..400 => Some(": redirects are not followed, so give the final URL"),
            401 | 403 => Some(": check `credentials`, and that the server admits this node"),
            404 | 405 => Some(": check the URL, which is the service's base, as in /dicom-web"),
            _ => Some(""),
        };
        if let Some(advice) = advice {
            return Err(format!("the server answered {status}{advice}"));
        }
        let media_type = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let says_dicom = media_type.is_some_and(|it| it.starts_with("application/dicom"));
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(explain)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { status, is_dicomweb: says_dicom || body.is_empty(), body })
    }
}
