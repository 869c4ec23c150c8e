//! Finds out who has sent a request, and checks that their role permits its route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fusebox_core::engine::sha256;
use fusebox_core::event::Connection;
use tokio::task::spawn_blocking;

use super::caller::{Caller, Permission, Role};
use super::error::ApiError;
use super::service::Service;
use crate::journal::Credential;

/// Only a token that starts with this is looked up in the database.
pub(super) const MACHINE_TOKEN_PREFIX: &str = "fbm_";

/// The middleware of a group of routes. It adds the [`Caller`] to the request.
pub(super) async fn require(
    State((service, permission)): State<(Arc<Service>, Permission)>,
    mut request: Request,
) -> Result<Request, ApiError> {
    let caller = identify(&service, request.method(), request.headers()).await?;
    caller.check(permission).map_err(|message| ApiError::new(StatusCode::FORBIDDEN, message))?;
    request.extensions_mut().insert(caller);
    Ok(request)
}

async fn identify(
    service: &Service,
    method: &Method,
    headers: &HeaderMap,
) -> Result<Caller, ApiError> {
    let forbid = |message| Err(ApiError::new(StatusCode::FORBIDDEN, message));
    let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());

    // Browsers add these headers to the requests that a page makes. Only navigation is allowed.
    let is_navigation = method.is_safe() && header("sec-fetch-dest") == Some("document");
    if header("origin").is_some() || (header("sec-fetch-site").is_some() && !is_navigation) {
        return forbid(
            "web pages may not use this server; send the request from outside a browser",
        );
    }
    if service.config().tokens.is_some() {
        return authenticate(service, parse_token(headers).unwrap_or_default()).await;
    }
    // This prevents DNS rebinding, where a page makes its own name resolve to this machine.
    if header("host").is_some_and(|host| Connection::to(Some(host), false).loopback) {
        return Ok(Caller::local());
    }
    forbid(
        "this server has no tokens, so it accepts requests only for a loopback name; \
         connect to `localhost`, or start the server with `--tokens`",
    )
}

/// Returns the holder of a token from the file, a machine's token, or an OIDC token.
pub(super) async fn authenticate(service: &Service, token: String) -> Result<Caller, ApiError> {
    let unknown = |message| ApiError::new(StatusCode::UNAUTHORIZED, message);
    let invalid = || unknown("this route needs a valid token, as `Authorization: Bearer TOKEN`");
    let tokens = service.config().tokens.clone().ok_or_else(invalid)?;
    if let Some(caller) = tokens.caller(&token) {
        return Ok(caller.clone());
    }
    if token.starts_with(MACHINE_TOKEN_PREFIX) {
        let digest = sha256(token);
        let found = service.workers.run(move |admin| admin.journal.credential(&digest)).await?;
        let Credential { machine, owner } =
            found.ok_or_else(|| unknown("this machine's token has been revoked or replaced"))?;
        return Ok(Caller {
            owner,
            is_enrolled: true,
            ..Caller::named(machine, vec![Role::Agent])
        });
    }
    if !tokens.oidc.may_accept(&token) {
        return Err(invalid());
    }
    let verified = spawn_blocking(move || tokens.oidc.verify(&token)).await;
    verified.map_err(anyhow::Error::from)?.map_err(|(status, cause)| ApiError::new(status, cause))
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
