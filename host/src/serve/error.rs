//! Every answer that is not a success: a status, and JSON that names the cause.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::decide::Rejection;
use crate::admin::UnknownCode;

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct Failure {
    status: StatusCode,
    cause: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, cause: impl Into<String>) -> Self {
        Self { status, cause: cause.into() }
    }

    pub(super) fn is_ours(&self) -> bool {
        self.status.is_server_error()
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let status = match (error.downcast_ref(), error.downcast_ref::<Self>()) {
            (Some(Rejection::WrongOwner | Rejection::ResumeByAgent), _) => StatusCode::FORBIDDEN,
            (Some(Rejection::IdReused), _) => StatusCode::CONFLICT,
            (_, Some(failure)) => failure.status,
            _ if error.is::<UnknownCode>() => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if self.is_ours() {
            super::log(&self.cause);
        }
        let mut response =
            (self.status, Json(serde_json::json!({ "error": self.cause }))).into_response();
        let advice = match self.status {
            // A browser then asks for the token, as a password.
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Basic realm=\"fusebox\"")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
