//! Sends requests to a Fusebox server.

use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use fusebox_core::settings::Server;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::transport::{Body, Transport};

/// Two attempts must fit into a hook's deadline.
const HOOK_TIMEOUT: Duration = Duration::from_secs(8);
/// This is longer than the time that a server allows itself.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct ServerClient(Transport);

impl ServerClient {
    pub(crate) fn for_hook(server: &Server) -> anyhow::Result<Self> {
        Self::with_agent_token(server, HOOK_TIMEOUT)
    }

    pub(crate) fn for_upload(server: &Server) -> anyhow::Result<Self> {
        Self::with_agent_token(server, COMMAND_TIMEOUT)
    }

    pub(crate) fn for_operator(url: &str) -> anyhow::Result<Self> {
        let token = env::var("FUSEBOX_OPERATOR_TOKEN").ok();
        let hint = "it needs your own token in FUSEBOX_OPERATOR_TOKEN";
        Transport::new(url, token.as_deref(), hint, COMMAND_TIMEOUT).map(Self)
    }

    fn with_agent_token(server: &Server, timeout: Duration) -> anyhow::Result<Self> {
        let token = match &server.token_file {
            Some(path) => Some(
                fs::read_to_string(path)
                    .with_context(|| format!("cannot read the token in {}", path.display()))?,
            ),
            None => env::var("FUSEBOX_TOKEN").ok(),
        };
        let hint = "it needs an agent's token, in `token_file` or FUSEBOX_TOKEN";
        Transport::new(&server.url, token.as_deref(), hint, timeout).map(Self)
    }

    pub(crate) fn url(&self) -> &str {
        &self.0.url
    }

    /// `route` has the segments after `/v1`, as in the other methods.
    pub(crate) fn get<T: DeserializeOwned>(
        &self,
        route: &[&str],
        query: &[(&str, String)],
    ) -> anyhow::Result<T> {
        parse(&self.0.send(route, Body::Query(query))?)
    }

    pub(crate) fn post<T: DeserializeOwned>(
        &self,
        route: &[&str],
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        parse(&self.0.send(route, Body::Json(&serde_json::to_vec(body)?))?)
    }

    pub(crate) fn get_bytes(&self, route: &[&str]) -> anyhow::Result<Vec<u8>> {
        self.0.send(route, Body::Query(&[]))
    }

    pub(crate) fn put_bytes(&self, route: &[&str], content: &[u8]) -> anyhow::Result<()> {
        self.0.send(route, Body::Bytes(content)).map(drop)
    }

    /// Repeats an operator's request, such as an approval, on the server that decides a session.
    pub(crate) fn send_admin(&self, route: &[&str]) -> anyhow::Result<()> {
        let sent = self.post::<IgnoredAny>(route, &());
        sent.map(drop).with_context(|| format!("the server {} decides this session", self.url()))
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(json).context("the response is not from a Fusebox server; check the URL")
}
