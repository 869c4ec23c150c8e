//! Answers a registry's challenge with Docker's credentials.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use serde_json::Value;

use super::accepted;
use crate::http;

const MAX_TOKEN_BYTES: u64 = 256 << 10;

/// The value of the `Authorization` header.
pub(super) fn answer(
    refusal: &Response,
    registry: &str,
    client: &Client,
) -> anyhow::Result<HeaderValue> {
    let header = refusal
        .headers()
        .get(WWW_AUTHENTICATE)
        .context("the registry refuses access, and doesn't say how to log in")?;
    let challenges = http_auth::parse_challenges(header.to_str()?).ok().unwrap_or_default();
    let credentials = credentials(registry)?;
    let value = if let Some(bearer) =
        challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
    {
        let (realm, query): (Vec<_>, Vec<_>) = bearer
            .params
            .iter()
            .map(|(name, value)| (*name, value.to_unescaped()))
            .partition(|(name, _)| *name == "realm");
        let (_, realm) = realm.first().context("the registry names no place to log in")?;
        ensure!(
            realm.starts_with("https://") || refusal.url().scheme() == "http",
            "the registry wants a login without encryption, at {realm}"
        );
        let request =
            credentials.iter().fold(client.get(realm).query(&query), |request, (user, secret)| {
                request.basic_auth(user, Some(secret))
            });
        let grant: Value =
            serde_json::from_slice(&http::body(accepted(request.send()?)?, MAX_TOKEN_BYTES)?)
                .context("the registry's login gave no token")?;
        format!(
            "Bearer {}",
            grant
                .get("token")
                .or(grant.get("access_token"))
                .and_then(Value::as_str)
                .context("the registry's login gave no token")?
        )
    } else {
        let (user, secret) = credentials.with_context(|| {
            format!("the registry wants a password; use `docker login {registry}`")
        })?;
        format!("Basic {}", STANDARD.encode(format!("{user}:{secret}")))
    };
    let mut value = HeaderValue::try_from(value)?;
    value.set_sensitive(true);
    Ok(value)
}

fn credentials(registry: &str) -> anyhow::Result<Option<(String, String)>> {
    match docker_credential::get_credential(if registry == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        registry
    }) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some((user, password))),
        // Azure, which issues these, takes one as the password of this user.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(Some(("00000000-0000-0000-0000-000000000000".to_owned(), token)))
        }
        Err(error @ CredentialRetrievalError::CredentialDecodingError) => {
            Err(error).context("cannot read Docker's credentials")
        }
        // A helper fails when it has nothing for this registry, and a public one needs nothing.
        Err(_) => Ok(None),
    }
}
