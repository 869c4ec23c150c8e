//! Responds to a registry's authentication challenge with the credentials from `docker login`.

use anyhow::{Context, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http_auth::ChallengeRef;
use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use serde_json::Value;

use super::status::ensure_success;
use crate::http;

const MAX_TOKEN_BYTES: u64 = 256 << 10;
/// Azure issues identity tokens, and accepts one as the password of this user.
const IDENTITY_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// How Fusebox identifies itself to one registry.
pub(super) enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// A public registry needs no credentials, so a failed lookup is not an error by itself. Its
    /// reason is reported if the registry then denies access.
    Anonymous {
        reason: &'static str,
    },
}

impl Credentials {
    pub(super) fn find(registry: &str) -> anyhow::Result<Self> {
        use CredentialRetrievalError as Error;

        let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
        let anonymous = |reason| Ok(Self::Anonymous { reason });
        match docker_credential::get_credential(server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => {
                Ok(Self::Password { user, password })
            }
            Ok(DockerCredential::IdentityToken(token)) => {
                Ok(Self::Password { user: IDENTITY_TOKEN_USER.to_owned(), password: token })
            }
            Err(Error::CredentialDecodingError | Error::CredentialMismatchError) => bail!(
                "Docker's credentials for {registry} are invalid; run `docker login {registry}`"
            ),
            Err(Error::NoCredentialConfigured) => anonymous("Docker has no credentials for it"),
            Err(Error::ConfigNotFound | Error::ConfigReadError) => {
                anonymous("Docker's config.json is missing or cannot be read")
            }
            // A helper's output is not shown, because it may contain a secret.
            Err(_) => anonymous("Docker's credential helper failed or has no credentials for it"),
        }
    }

    /// Returns the error for a registry that did not accept these credentials.
    pub(super) fn denied(&self, registry: &str) -> anyhow::Error {
        match self {
            Self::Password { .. } => anyhow!(
                "the registry denied access with your credentials; \
                 check your permissions, or run `docker login {registry}` again"
            ),
            Self::Anonymous { reason } => anyhow!(
                "the registry requires a login, but {reason}; run `docker login {registry}`"
            ),
        }
    }

    /// Returns the `Authorization` header that satisfies a 401 response.
    pub(super) fn authorize(
        &self,
        response: &Response,
        registry: &str,
        client: &Client,
    ) -> anyhow::Result<HeaderValue> {
        let challenges = response
            .headers()
            .get(WWW_AUTHENTICATE)
            .and_then(|header| http_auth::parse_challenges(header.to_str().ok()?).ok())
            .context(
                "the registry requires a login, but sent no valid `WWW-Authenticate` header; \
                 check that the reference names an OCI registry",
            )?;
        let bearer =
            challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let value = match (bearer, self) {
            (Some(challenge), _) => {
                let allows_http = response.url().scheme() == "http";
                let token =
                    self.request_token(challenge, allows_http, client).with_context(|| {
                        format!("cannot get an access token for the registry {registry}")
                    })?;
                format!("Bearer {token}")
            }
            (None, Self::Password { user, password }) => {
                format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))
            }
            (None, Self::Anonymous { .. }) => return Err(self.denied(registry)),
        };
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        Ok(value)
    }

    fn request_token(
        &self,
        challenge: &ChallengeRef,
        allows_http: bool,
        client: &Client,
    ) -> anyhow::Result<String> {
        let (realm, query): (Vec<_>, Vec<_>) = challenge
            .params
            .iter()
            .map(|(name, value)| (*name, value.to_unescaped()))
            .partition(|(name, _)| *name == "realm");
        let (_, realm) = realm.first().context("the registry did not name its token service")?;
        ensure!(
            allows_http || realm.starts_with("https://"),
            "the token service {realm} does not use HTTPS, so credentials were not sent; \
             ask the registry's administrator to enable HTTPS for it"
        );
        let mut request = client.get(realm).query(&query);
        if let Self::Password { user, password } = self {
            request = request.basic_auth(user, Some(password));
        }
        let body = http::body(ensure_success(request.send()?)?, MAX_TOKEN_BYTES)?;
        let grant: Value =
            serde_json::from_slice(&body).context("the token service sent invalid JSON")?;
        let token = grant.get("token").or(grant.get("access_token")).and_then(Value::as_str);
        token.map(str::to_owned).context("the token service sent no token")
    }
}
