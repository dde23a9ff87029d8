//! Why a request is not answered as it asked.

use axum::body::to_bytes;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use tracing::warn;

use crate::causes::Causes;
use crate::db;

/// A status, and a sentence for the user. It is plain text, as axum's own refusals are.
#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("There is no such {what}."))
    }

    /// Logs a fault of the node's own, of which the user learns no more.
    pub fn internal(error: &(dyn std::error::Error + 'static)) -> Self {
        warn!("the admin page cannot answer: {}", Causes(error));
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The node failed. Its log has the cause.")
    }
}

impl From<db::Error> for Failure {
    fn from(error: db::Error) -> Self {
        Self::internal(&error);
        let message = "The database did not answer. The node's log has the cause.";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

/// Gives a failure in plain text the form of the answers around it.
pub async fn dress<R: IntoResponse>(
    response: Response,
    form: impl FnOnce(Failure) -> R,
) -> Response {
    let kind = response.headers().get(CONTENT_TYPE);
    let is_plain = kind.is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400 || !is_plain {
        return response;
    }
    let (mut head, body) = response.into_parts();
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    let message = match to_bytes(body, usize::MAX).await {
        Ok(text) if !text.is_empty() => String::from_utf8_lossy(&text).into_owned(),
        _ => head.status.to_string(),
    };
    (head.status, head.headers, form(Failure::new(head.status, message))).into_response()
}
