//! Reads the file of tokens, which says who may use the server, and how approvers are reached.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use fusebox_core::engine::sha256;
use serde::Deserialize;

use super::caller::{Caller, Role};
use super::oidc::{Oidc, OidcRule};
use super::webhook::Webhook;

const MIN_TOKEN_CHARS: usize = 16;

pub(super) struct Tokens {
    /// The keys are digests, so that the duration of a lookup reveals nothing about a token.
    callers: HashMap<String, Caller>,
    pub(super) oidc: Oidc,
    pub(super) approvals: ApprovalRules,
    pub(super) webhook: Option<Webhook>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ApprovalRules {
    /// Each is `*`, a policy, or `policy/rule`.
    no_self_approval: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TokenFile {
    agents: BTreeMap<String, String>,
    approvers: BTreeMap<String, String>,
    auditors: BTreeMap<String, String>,
    administrators: BTreeMap<String, String>,
    /// The name that version 0.1.0 had for administrators.
    operators: BTreeMap<String, String>,
    oidc: Vec<OidcRule>,
    approvals: ApprovalRules,
    webhook: Option<Webhook>,
}

impl ApprovalRules {
    /// `rule` is `policy/rule`.
    pub(super) fn needs_another_person(&self, rule: &str) -> bool {
        let policy = rule.split('/').next().unwrap_or_default();
        let mut entries = self.no_self_approval.iter().map(|entry| entry.trim_end_matches("/*"));
        entries.any(|entry| ["*", policy, rule].contains(&entry))
    }
}

impl Tokens {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || Self::parse(&fs::read_to_string(path)?);
        read().with_context(|| format!("cannot read the tokens in {}", path.display()))
    }

    pub(super) fn caller(&self, token: &str) -> Option<&Caller> {
        self.callers.get(&sha256(token))
    }

    pub(super) fn has_name(&self, name: &str) -> bool {
        self.callers.values().any(|caller| caller.is(name))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        // The parser's errors are discarded, because they can quote a token.
        let table: toml::Table = toml::from_str(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
            anyhow!("line {line}: expected TOML, with `NAME = \"TOKEN\"` lines under [agents] and the other roles")
        })?;
        let file: TokenFile = serde_path_to_error::deserialize(table).map_err(|error| {
            let cause = error.inner().message();
            let is_about_key =
                ["unknown field", "missing field"].iter().any(|own| cause.starts_with(own));
            anyhow!(
                "`{}`: {}",
                error.path(),
                if is_about_key { cause } else { "the value is not valid" }
            )
        })?;
        let mut callers = HashMap::new();
        for (role, table) in [
            (Role::Agent, file.agents),
            (Role::Approver, file.approvers),
            (Role::Auditor, file.auditors),
            (Role::Administrator, file.administrators),
            (Role::Administrator, file.operators),
        ] {
            for (name, token) in table {
                ensure!(
                    token.len() >= MIN_TOKEN_CHARS,
                    "the token of `{name}` is shorter than {MIN_TOKEN_CHARS} characters; \
                     generate a longer one, for example with `openssl rand -hex 24`"
                );
                ensure!(
                    callers
                        .insert(sha256(token), Caller::named(name.clone(), vec![role]))
                        .is_none(),
                    "`{name}` has the same token as another entry; give each entry its own token"
                );
            }
        }
        ensure!(
            !callers.is_empty() || !file.oidc.is_empty(),
            "the file has no tokens; add a `NAME = \"TOKEN\"` line under [agents] or [administrators]"
        );
        for entry in &file.approvals.no_self_approval {
            ensure!(
                entry == "*" || !entry.trim_end_matches("/*").contains('*'),
                "`{entry}` in `no_self_approval` matches nothing; name a policy or a rule, or use `*`"
            );
        }
        file.webhook.iter().try_for_each(Webhook::validate)?;
        let (approvals, webhook) = (file.approvals, file.webhook);
        Ok(Self { callers, oidc: Oidc::new(file.oidc)?, approvals, webhook })
    }
}
