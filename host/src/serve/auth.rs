//! Extractors that authenticate a request and check the role of its token.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fusebox_core::event::Connection;

use super::error::ApiError;
use super::service::Service;
use super::tokens::Role;

/// A caller that may post events.
///
/// It contains the name of the token, or `None` if the server has no tokens.
pub(super) struct AgentAuth(pub(super) Option<String>);

/// A caller that may read, stop and resume sessions, and approve requests.
///
/// It contains the name of the token, or `None` if the server has no tokens.
pub(super) struct OperatorAuth(pub(super) Option<String>);

impl FromRequestParts<Arc<Service>> for AgentAuth {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        authorize(parts, service, Role::Agent).map(Self)
    }
}

impl FromRequestParts<Arc<Service>> for OperatorAuth {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ApiError> {
        authorize(parts, service, Role::Operator).map(Self)
    }
}

/// Checks that a request has the required role, and returns the name of its token.
fn authorize(parts: &Parts, service: &Service, required: Role) -> Result<Option<String>, ApiError> {
    let forbid = |message| Err(ApiError::new(StatusCode::FORBIDDEN, message));
    let header =
        |name: &str| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());

    // Browsers add these headers to the requests that a page makes. Only navigation is allowed.
    let is_navigation = parts.method.is_safe() && header("sec-fetch-dest") == Some("document");
    if header("origin").is_some() || (header("sec-fetch-site").is_some() && !is_navigation) {
        return forbid(
            "web pages may not use this server; send the request from outside a browser",
        );
    }

    let config = service.config();
    let Some(tokens) = &config.tokens else {
        // This prevents DNS rebinding, where a page makes its own name resolve to this machine.
        if header("host").is_some_and(|host| Connection::to(Some(host), false).loopback) {
            return Ok(None);
        }
        return forbid(
            "this server has no tokens, so it accepts requests only for a loopback name; \
             connect to `localhost`, or start the server with `--tokens`",
        );
    };
    match (parse_token(&parts.headers).and_then(|token| tokens.owner(&token)), required) {
        (None, _) => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "this route needs a valid token; send it as `Authorization: Bearer TOKEN`",
        )),
        (Some(owner), _) if owner.role == required => Ok(Some(owner.name.clone())),
        (_, Role::Operator) => {
            forbid("an agent's token cannot use this route; send an operator's token")
        }
        (_, Role::Agent) => forbid("an operator's token cannot post events; send an agent's token"),
    }
}

/// Returns a bearer token, or the password of basic authentication.
fn parse_token(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().to_owned()),
        "basic" => {
            let credentials = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
            credentials.split_once(':').map(|(_, password)| password.to_owned())
        }
        _ => None,
    }
}
