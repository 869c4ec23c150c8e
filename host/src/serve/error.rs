//! The error response of the API: an HTTP status, and a JSON body with a message.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::collect::{InvalidRecord, JournalInUse};
use super::decide::Rejection;
use super::inbox::AnswerError;
use super::log::log;
use crate::admin::{DecidedOnMachine, UnknownCode};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn is_server_error(&self) -> bool {
        self.status.is_server_error()
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let status = match (error.downcast_ref(), error.downcast_ref::<Self>()) {
            (Some(Rejection::WrongOwner | Rejection::ResumeByAgent), _) => StatusCode::FORBIDDEN,
            (Some(Rejection::IdReused), _) => StatusCode::CONFLICT,
            (_, Some(inner)) => inner.status,
            _ if error.is::<UnknownCode>() => StatusCode::NOT_FOUND,
            _ if error.is::<InvalidRecord>() => StatusCode::BAD_REQUEST,
            _ if error.is::<DecidedOnMachine>() || error.is::<JournalInUse>() => {
                StatusCode::CONFLICT
            }
            _ => match error.downcast_ref() {
                Some(AnswerError::OwnRequest(_)) => StatusCode::FORBIDDEN,
                Some(AnswerError::Ambiguous) => StatusCode::CONFLICT,
                None => StatusCode::SERVICE_UNAVAILABLE,
            },
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        if self.is_server_error() {
            log(&self.message);
        }
        let mut response = (self.status, Json(json!({ "error": self.message }))).into_response();
        let extra_header = match self.status {
            // This makes a browser prompt for a password, where the user can enter the token.
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Basic realm=\"fusebox\"")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(extra_header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
