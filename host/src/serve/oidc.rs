//! Verifies the ID tokens of OpenID Connect providers, and maps their claims to roles.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use axum::http::StatusCode;
use fusebox_core::event::Connection;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, dangerous};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::caller::{Caller, Role};
use super::log::log;
use crate::http;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: u64 = 1 << 20;
/// A key that the provider has withdrawn stops working after this long.
const KEYS_LIFE: Duration = Duration::from_mins(10);
/// Tokens with unknown keys cannot make the server contact the provider more often than this.
const FETCH_PAUSE: Duration = Duration::from_secs(5);
const MAX_NAME_BYTES: usize = 200;

type Claims = Map<String, Value>;

/// Gives a role to the tokens of one provider that have certain claims.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OidcRule {
    issuer: String,
    audience: String,
    role: Role,
    /// A value that ends in `*` is a prefix. A claim that is a list must contain the value.
    claims: BTreeMap<String, String>,
    name_claim: Option<String>,
    /// For an agent, the claim that names the person who started it.
    owner_claim: Option<String>,
}

pub(super) struct Oidc {
    rules: Vec<OidcRule>,
    /// By issuer.
    keys: BTreeMap<String, Mutex<ProviderKeys>>,
}

#[derive(Default)]
struct ProviderKeys {
    keys: Vec<Jwk>,
    attempted: Option<Instant>,
    has_failed: bool,
}

impl Oidc {
    pub(super) fn new(rules: Vec<OidcRule>) -> anyhow::Result<Self> {
        for OidcRule { issuer, claims, .. } in &rules {
            ensure_secure(issuer)?;
            ensure!(
                !claims.is_empty(),
                "the `claims` for {issuer} are empty, so anyone with an account there would get the role; name a group or a repository"
            );
        }
        let keys = rules.iter().map(|rule| (rule.issuer.clone(), Mutex::default())).collect();
        Ok(Self { rules, keys })
    }

    pub(super) fn may_accept(&self, token: &str) -> bool {
        !self.rules.is_empty() && token.split('.').count() == 3
    }

    /// This can contact the provider, so it blocks.
    pub(super) fn verify(&self, token: &str) -> Result<Caller, (StatusCode, String)> {
        let invalid = |cause: &dyn std::fmt::Display| {
            (StatusCode::UNAUTHORIZED, format!("the OIDC token is not valid: {cause}"))
        };
        let unverified =
            dangerous::insecure_decode::<Claims>(token).map_err(|error| invalid(&error))?;
        let (header, issuer) =
            (unverified.header, text(&unverified.claims, "iss").unwrap_or_default());
        let keys = self.keys.get(issuer).ok_or_else(|| invalid(&"its issuer is not configured"))?;
        // With a shared secret as the algorithm, a provider's public key could serve as that secret.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(invalid(&"it is not signed with a public key"));
        }
        let mut keys = keys.lock().unwrap_or_else(PoisonError::into_inner);
        let key = keys.find(issuer, header.kid.as_deref()).ok_or_else(|| {
            let outage =
                (StatusCode::SERVICE_UNAVAILABLE, format!("cannot get the keys of {issuer}"));
            if keys.has_failed { outage } else { invalid(&"its issuer has no such key") }
        })?;
        drop(keys);

        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.issuer == issuer).collect();
        let mut validation = Validation::new(header.alg);
        validation.set_audience(&rules.iter().map(|rule| &rule.audience).collect::<Vec<_>>());
        validation.set_required_spec_claims(&["exp", "aud"]);
        validation.validate_nbf = true;
        let claims = jsonwebtoken::decode::<Claims>(token, &key, &validation);
        let claims = claims.map_err(|error| invalid(&error))?.claims;

        let matching: Vec<_> = rules.into_iter().filter(|rule| rule.matches(&claims)).collect();
        let no_role = || (StatusCode::FORBIDDEN, "the token's claims give it no role".to_owned());
        let first = matching.first().ok_or_else(no_role)?;
        let granted = matching.iter().map(|rule| rule.role).collect();
        first.caller(&claims, granted).map_err(|error| invalid(&error))
    }
}

impl OidcRule {
    fn matches(&self, claims: &Claims) -> bool {
        let has = |name: &str, is_wanted: &dyn Fn(&str) -> bool| {
            let Some(claim) = claims.get(name) else { return false };
            let values = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
            values.iter().any(|value| {
                value.as_str().map_or_else(|| is_wanted(&value.to_string()), is_wanted)
            })
        };
        has("aud", &|audience| audience == self.audience)
            && self.claims.iter().all(|(name, wanted)| {
                has(name, &|value| {
                    wanted
                        .strip_suffix('*')
                        .map_or(value == wanted, |start| value.starts_with(start))
                })
            })
    }

    fn caller(&self, claims: &Claims, roles: Vec<Role>) -> anyhow::Result<Caller> {
        let name_in = |claim: &str| {
            let is_usable =
                |name: &&str| name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
            let name = text(claims, claim).filter(is_usable).map(str::to_owned);
            name.with_context(|| format!("its claim `{claim}` is not a name"))
        };
        let claim = self.name_claim.as_deref().unwrap_or("sub");
        ensure!(
            claim != "email"
                || claims.get("email_verified").is_none_or(|verified| verified == true),
            "its email address is not verified"
        );
        let name = name_in(claim)?;
        let owner = self.owner_claim.as_deref().map(name_in).transpose()?.unwrap_or(name.clone());
        // No machine has such a name, so a job cannot write into a machine's history.
        let name = if roles.iter().all(|&role| role == Role::Agent) {
            format!("oidc:{name}")
        } else {
            name
        };
        Ok(Caller { owner: Some(owner), ..Caller::named(name, roles) })
    }
}

impl ProviderKeys {
    /// Keeps the keys that it has while the provider is down.
    fn find(&mut self, issuer: &str, id: Option<&str>) -> Option<DecodingKey> {
        let has_id = |key: &&Jwk| id.is_none() || key.common.key_id.as_deref() == id;
        let pause = if self.keys.iter().any(|key| has_id(&key)) { KEYS_LIFE } else { FETCH_PAUSE };
        if self.attempted.is_none_or(|time| time.elapsed() >= pause) {
            let fetched = fetch_keys(issuer).map(|keys| self.keys = keys);
            let fetched = fetched
                .inspect_err(|error| log(&format!("Cannot get the keys of {issuer}: {error:#}")));
            (self.attempted, self.has_failed) = (Some(Instant::now()), fetched.is_err());
        }
        self.keys.iter().filter(has_id).find_map(|key| DecodingKey::from_jwk(key).ok())
    }
}

fn fetch_keys(issuer: &str) -> anyhow::Result<Vec<Jwk>> {
    let get = |url: &str| -> anyhow::Result<Claims> {
        ensure_secure(url)?;
        let response = http::client(url, TIMEOUT)?.get(url).send()?.error_for_status()?;
        Ok(serde_json::from_slice(&http::body(response, MAX_DOCUMENT_BYTES)?)?)
    };
    let discovery =
        get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')))?;
    let set = get(text(&discovery, "jwks_uri").context("its configuration has no `jwks_uri`")?)?;
    let keys =
        set.get("keys").and_then(Value::as_array).ok_or_else(|| anyhow!("it lists no keys"))?;
    // A provider can also list keys of a kind that is not used here.
    Ok(keys.iter().filter_map(|key| Jwk::deserialize(key).ok()).collect())
}

fn ensure_secure(url: &str) -> anyhow::Result<()> {
    ensure!(
        url.starts_with("https://")
            || (url.starts_with("http://") && Connection::to(Some(url), false).loopback),
        "{url} is not an HTTPS URL, so the keys from it could be forged"
    );
    Ok(())
}

fn text<'a>(claims: &'a Claims, name: &str) -> Option<&'a str> {
    claims.get(name)?.as_str()
}
