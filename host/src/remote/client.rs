//! Sends requests to a Fusebox server.

use std::{env, fs};

use anyhow::Context;
use fusebox_core::settings::Server;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::protocol::{EventRequest, EventResponse};

pub(crate) struct ServerClient {
    url: String,
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "no request can be sent"))]
    token: Option<String>,
    #[cfg(feature = "server")]
    http: reqwest::blocking::Client,
}

impl ServerClient {
    pub(crate) fn for_agent(server: &Server) -> anyhow::Result<Self> {
        let token = match &server.token_file {
            Some(path) => Some(
                fs::read_to_string(path)
                    .with_context(|| format!("cannot read the token in {}", path.display()))?,
            ),
            None => env::var("FUSEBOX_TOKEN").ok(),
        };
        Self::new(server, token.as_deref())
    }

    pub(crate) fn for_operator(server: &Server) -> anyhow::Result<Self> {
        Self::new(server, env::var("FUSEBOX_OPERATOR_TOKEN").ok().as_deref())
    }

    #[cfg_attr(
        not(feature = "server"),
        expect(clippy::unnecessary_wraps, reason = "there is no HTTP client to build")
    )]
    fn new(server: &Server, token: Option<&str>) -> anyhow::Result<Self> {
        Ok(Self {
            url: server.url.clone(),
            token: token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned()),
            #[cfg(feature = "server")]
            http: crate::http::client(&server.url, std::time::Duration::from_secs(8))?,
        })
    }

    pub(super) fn send_event(
        &self,
        session_name: &str,
        request: &EventRequest,
    ) -> anyhow::Result<EventResponse> {
        self.post(&["sessions", session_name, "events"], Some(request))
    }

    /// Sends an operator's request, such as an approval, to the route with these segments.
    pub(crate) fn send_admin(&self, route: &[&str]) -> anyhow::Result<()> {
        self.post::<IgnoredAny>(route, None).map(drop).context(
            "a server decides this session, and it needs an operator's token in FUSEBOX_OPERATOR_TOKEN",
        )
    }

    #[cfg(feature = "server")]
    fn post<T: DeserializeOwned>(
        &self,
        route: &[&str],
        event: Option<&EventRequest>,
    ) -> anyhow::Result<T> {
        use reqwest::blocking::RequestBuilder;

        const MAX_RESPONSE_BYTES: u64 = 16 << 20;
        let exchange = || {
            let mut url = reqwest::Url::parse(&self.url)?;
            let mut segments = url.path_segments_mut().ok().context("it is not an HTTP URL")?;
            segments.pop_if_empty().push("v1").extend(route);
            drop(segments);
            let send = || {
                let request = self.http.post(url.clone()).json(&event);
                self.token.iter().fold(request, RequestBuilder::bearer_auth).send()
            };
            // Requests are idempotent, and a second attempt may reach another replica.
            let first = send().ok().filter(|response| !response.status().is_server_error());
            let response = first.map_or_else(send, Ok)?;
            let (status, body) =
                (response.status(), crate::http::body(response, MAX_RESPONSE_BYTES)?);
            tracing::debug!(%status, "the server responded");
            anyhow::ensure!(
                status != reqwest::StatusCode::UNAUTHORIZED || event.is_none(),
                "{status}: it needs an agent's token, in `server.token_file` or FUSEBOX_TOKEN"
            );
            anyhow::ensure!(
                status.is_success(),
                "{status}: {}",
                fusebox_core::text::one_line(&String::from_utf8_lossy(&body), 300)
            );
            Ok(serde_json::from_slice(&body)?)
        };
        exchange().with_context(|| format!("the server {} gave no decision", self.url))
    }

    #[cfg(not(feature = "server"))]
    fn post<T: DeserializeOwned>(&self, _: &[&str], _: Option<&EventRequest>) -> anyhow::Result<T> {
        anyhow::bail!(
            "cannot contact the server {}, because this Fusebox was built without the feature `server`; reinstall it with the default features",
            self.url
        )
    }
}
