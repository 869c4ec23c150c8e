//! Who is asking, and whether they may.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fusebox_core::engine::sha256;
use fusebox_core::event::Connection;
use serde::Deserialize;

use super::Service;
use super::failure::Failure;

const MIN_TOKEN_CHARS: usize = 16;

/// By the digest of the token, so that the time of a lookup tells nothing of it.
pub(super) struct Tokens(HashMap<String, (Role, String)>);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Agent,
    Operator,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TokenFile {
    agents: BTreeMap<String, String>,
    operators: BTreeMap<String, String>,
}

/// May post events. It holds the token's name, unless the server has no tokens.
pub(super) struct AsAgent(pub(super) Option<String>);

/// May read, stop, resume and approve. It holds the same.
pub(super) struct AsOperator(pub(super) Option<String>);

impl Tokens {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            // The whole error would quote the line, and so a token.
            let file: TokenFile = toml::from_str(&fs::read_to_string(path)?).ok().context(
                "expected TOML with `NAME = \"TOKEN\"` lines under [agents] and [operators]",
            )?;
            let mut tokens = HashMap::new();
            for (role, table) in [(Role::Agent, file.agents), (Role::Operator, file.operators)] {
                for (name, token) in table {
                    ensure!(
                        token.len() >= MIN_TOKEN_CHARS,
                        "the token of `{name}` is shorter than {MIN_TOKEN_CHARS} characters"
                    );
                    ensure!(
                        tokens.insert(sha256(token), (role, name.clone())).is_none(),
                        "`{name}` has the same token as another"
                    );
                }
            }
            ensure!(!tokens.is_empty(), "it has no tokens");
            Ok(Self(tokens))
        };
        read().with_context(|| format!("cannot read the tokens in {}", path.display()))
    }
}

impl FromRequestParts<Arc<Service>> for AsAgent {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        admit(parts, service, Role::Agent).map(Self)
    }
}

impl FromRequestParts<Arc<Service>> for AsOperator {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Failure> {
        admit(parts, service, Role::Operator).map(Self)
    }
}

fn admit(parts: &Parts, service: &Service, needed: Role) -> Result<Option<String>, Failure> {
    let forbid = |cause| Err(Failure::new(StatusCode::FORBIDDEN, cause));
    let text = |name: &str| parts.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // A browser marks what a page asks for. Following a link is the one thing that it may do.
    let is_link = parts.method.is_safe() && text("sec-fetch-dest") == Some("document");
    if text("origin").is_some() || (text("sec-fetch-site").is_some() && !is_link) {
        return forbid("web pages may not use this server");
    }

    let in_force = service.in_force();
    let Some(tokens) = &in_force.tokens else {
        // A page can have its own name resolve to this machine.
        let is_local = text("host").is_some_and(|host| Connection::to(Some(host), false).loopback);
        return if is_local {
            Ok(None)
        } else {
            forbid("without tokens, the server answers only to a loopback name")
        };
    };
    match (token_in(&parts.headers).and_then(|token| tokens.0.get(&sha256(token))), needed) {
        (None, _) => Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            "this needs a valid token, as `Authorization: Bearer TOKEN`",
        )),
        (Some((role, name)), _) if *role == needed => Ok(Some(name.clone())),
        (_, Role::Operator) => forbid("this needs an operator's token"),
        (_, Role::Agent) => forbid("events are posted with an agent's token"),
    }
}

fn token_in(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().to_owned()),
        "basic" => Some(
            String::from_utf8(STANDARD.decode(value).ok()?).ok()?.split_once(':')?.1.to_owned(),
        ),
        _ => None,
    }
}
