//! Exchanges bytes with a server over HTTP, or explains that this build cannot.
#![cfg_attr(not(feature = "server"), expect(dead_code, reason = "no request can be sent"))]

use std::time::Duration;

pub(super) struct Transport {
    pub(super) url: String,
    token: Option<String>,
    /// Says where the token goes, if the server does not accept it.
    token_hint: &'static str,
    timeout: Duration,
    #[cfg(feature = "server")]
    http: reqwest::blocking::Client,
}

/// What a request carries, which also decides its method.
#[derive(Clone, Copy)]
pub(super) enum Body<'a> {
    Query(&'a [(&'a str, String)]),
    Json(&'a [u8]),
    Bytes(&'a [u8]),
}

/// The server has answered with a status that is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{message} (status {status})")]
pub(crate) struct ErrorStatus {
    pub(crate) status: u16,
    message: String,
}

impl Transport {
    #[cfg_attr(
        not(feature = "server"),
        expect(clippy::unnecessary_wraps, reason = "there is no HTTP client to build")
    )]
    pub(super) fn new(
        url: &str,
        token: Option<&str>,
        token_hint: &'static str,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            url: url.to_owned(),
            token: token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned()),
            token_hint,
            timeout,
            #[cfg(feature = "server")]
            http: crate::http::client(url, timeout)?,
        })
    }

    #[cfg(feature = "server")]
    pub(super) fn send(&self, route: &[&str], body: Body) -> anyhow::Result<Vec<u8>> {
        use anyhow::Context;
        use reqwest::blocking::RequestBuilder;
        use reqwest::header::CONTENT_TYPE;

        /// An audit downloads whole chains.
        const MAX_DOWNLOAD_BYTES: u64 = 2 << 30;
        const MAX_REPLY_BYTES: u64 = 16 << 20;
        const MIN_BYTES_PER_SECOND: usize = 128 << 10;

        let url = reqwest::Url::parse(&self.url).ok().filter(|url| !url.cannot_be_a_base());
        let mut url = url.with_context(|| format!("`{}` is not an HTTP URL", self.url))?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(route);
        }
        let with_content = |request: RequestBuilder, kind, content: &[u8]| {
            let transfer = Duration::from_secs((content.len() / MIN_BYTES_PER_SECOND) as u64);
            request
                .header(CONTENT_TYPE, kind)
                .body(content.to_vec())
                .timeout(self.timeout + transfer)
        };
        let send = || {
            let request = match body {
                Body::Query(query) => self.http.get(url.clone()).query(query),
                Body::Json(json) => {
                    with_content(self.http.post(url.clone()), "application/json", json)
                }
                Body::Bytes(bytes) => {
                    with_content(self.http.put(url.clone()), "application/octet-stream", bytes)
                }
            };
            self.token.iter().fold(request, RequestBuilder::bearer_auth).send()
        };
        // Requests are idempotent, and a second attempt may reach another replica.
        let first = send().ok().filter(|response| !response.status().is_server_error());
        let response = first.map_or_else(send, Ok)?;
        let (status, is_download) = (response.status(), matches!(body, Body::Query(_)));
        let limit = if is_download { MAX_DOWNLOAD_BYTES } else { MAX_REPLY_BYTES };
        let content = crate::http::body(response, limit)?;
        tracing::debug!(%status, "the server responded");
        if status.is_success() {
            return Ok(content);
        }
        let json = serde_json::from_slice::<serde_json::Value>(&content).unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        let mut message = fusebox_core::text::one_line(
            json.get("error").and_then(|own| own.as_str()).unwrap_or(&text),
            300,
        );
        if status == reqwest::StatusCode::UNAUTHORIZED {
            message = format!("{message}; {}", self.token_hint);
        }
        Err(ErrorStatus { status: status.as_u16(), message }.into())
    }

    #[cfg(not(feature = "server"))]
    pub(super) fn send(&self, _: &[&str], _: Body) -> anyhow::Result<Vec<u8>> {
        anyhow::bail!(
            "cannot contact the server {}, because this Fusebox was built without the feature `server`; reinstall it with the default features",
            self.url
        )
    }
}
