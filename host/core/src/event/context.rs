//! Who is working, and where.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;

/// Who is working, and where. Policies can read it on every event. An unknown fact is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionContext {
    /// A fact: the agent that the session's start named.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// A fact: the workspace that the session's start named.
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    /// The name of the account that runs the agent.
    #[serde(skip_serializing_if = "is_default")]
    pub user: Option<String>,
    /// The host name of the machine.
    #[serde(skip_serializing_if = "is_default")]
    pub machine: Option<String>,
    /// The repository's remote, as in `github.com/acme/shop`. With a workspace on disk, it is a
    /// fact.
    #[serde(skip_serializing_if = "is_default")]
    pub remote: Option<String>,
    /// The current branch. With a workspace on disk, it is a fact.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// Whether it is known that no person is attending the session.
    #[serde(skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// The id of the session whose agent started this one.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<String>,
    /// The number of sessions in the chain of parents.
    #[serde(skip_serializing_if = "is_default")]
    pub depth: u32,
    /// The labels from the machine's configuration.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
}

impl SessionContext {
    /// Sets the remote from its URL, so that every way to write that URL gives the same value.
    /// Credentials in the URL are left out.
    pub fn set_remote_url(&mut self, url: &str) {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
            None => {
                url.split_once(':').filter(|(host, _)| !host.contains('/')).unwrap_or(("", url))
            }
        };
        let server = authority.rsplit('@').next().unwrap_or_default();
        let host = server.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let path = path.split(['?', '#']).next().unwrap_or_default().trim_matches('/');
        self.remote = Some(format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_url_gives_the_same_remote() {
        for url in [
            "https://example.com/acme/shop",
            "https://dev:made-up@Example.com:8443/acme/shop.git/",
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop.git",
        ] {
            let mut context = SessionContext::default();
            context.set_remote_url(url);
            assert_eq!(context.remote.as_deref(), Some("example.com/acme/shop"), "{url}");
        }
    }
}
