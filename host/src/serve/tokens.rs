//! Reads the file of access tokens, and looks up the owner of a token.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use serde::Deserialize;

const MIN_TOKEN_CHARS: usize = 16;

/// The valid tokens.
///
/// The keys are digests, so that the duration of a lookup reveals nothing about a token.
pub(super) struct Tokens(HashMap<String, TokenOwner>);

pub(super) struct TokenOwner {
    pub(super) role: Role,
    pub(super) name: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Agent,
    Operator,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TokenFile {
    agents: BTreeMap<String, String>,
    operators: BTreeMap<String, String>,
}

impl Tokens {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || Self::parse(&fs::read_to_string(path)?);
        read().with_context(|| format!("cannot read the tokens in {}", path.display()))
    }

    pub(super) fn owner(&self, token: &str) -> Option<&TokenOwner> {
        self.0.get(&sha256(token))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        // The parser's error is discarded, because it quotes a line that may contain a token.
        let file: TokenFile = toml::from_str(text).ok().context(
            "expected TOML with `NAME = \"TOKEN\"` lines under [agents] and [operators]",
        )?;
        let mut tokens = HashMap::new();
        for (role, table) in [(Role::Agent, file.agents), (Role::Operator, file.operators)] {
            for (name, token) in table {
                ensure!(
                    token.len() >= MIN_TOKEN_CHARS,
                    "the token of `{name}` is shorter than {MIN_TOKEN_CHARS} characters; \
                     generate a longer one, for example with `openssl rand -hex 24`"
                );
                ensure!(
                    tokens.insert(sha256(token), TokenOwner { role, name: name.clone() }).is_none(),
                    "`{name}` has the same token as another entry; give each entry its own token"
                );
            }
        }
        ensure!(
            !tokens.is_empty(),
            "the file has no tokens; add a `NAME = \"TOKEN\"` line under [agents] or [operators]"
        );
        Ok(Self(tokens))
    }
}
