//! An agent's side of a session that a server decides. The facts are still worked out here.

use std::sync::Arc;
use std::{env, fs};

use anyhow::Context;
use serde::de::DeserializeOwned;

use super::wire::{Answer, Posting};
use super::{Guard, Judged, Row};
use crate::config::Server;
use crate::engine::{Verdict, sha256};
use crate::event::{Decision, Event, Kind};

pub(super) struct Remote {
    pub(super) server: Server,
    token: Option<String>,
    #[cfg(feature = "server")]
    client: reqwest::blocking::Client,
}

impl Remote {
    pub(super) fn for_agent(server: &Server) -> anyhow::Result<Self> {
        let read = |path: &std::path::PathBuf| {
            fs::read_to_string(path)
                .with_context(|| format!("cannot read the token in {}", path.display()))
        };
        Self::new(
            server,
            server
                .token_file
                .as_ref()
                .map(read)
                .transpose()?
                .or(env::var("FUSEBOX_TOKEN").ok())
                .as_deref(),
        )
    }

    pub(super) fn for_operator(server: &Server) -> anyhow::Result<Self> {
        Self::new(server, env::var("FUSEBOX_OPERATOR_TOKEN").ok().as_deref())
    }

    #[cfg_attr(
        not(feature = "server"),
        expect(clippy::unnecessary_wraps, reason = "it then has no client to build")
    )]
    fn new(server: &Server, token: Option<&str>) -> anyhow::Result<Self> {
        Ok(Self {
            server: server.clone(),
            token: token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned()),
            #[cfg(feature = "server")]
            client: crate::http::client(&server.url, std::time::Duration::from_secs(8))?,
        })
    }

    /// Has the server judge an event, and the events that it implies.
    pub(super) fn judge(
        &self,
        guard: &Guard,
        session: &mut Row,
        event: Event,
    ) -> anyhow::Result<Vec<Judged>> {
        let (state, mut all) = (&mut session.state, Vec::new());
        // The server tells its own policies of a resume.
        for event in
            state.core.tracker.follow(event).into_iter().filter(|event| event.kind != Kind::Resume)
        {
            let event = guard.admit(&mut state.core, event);
            // A hook that failed half way leaves the next to post the same events, which then get the same ids.
            let id = format!("{}-{:.16}", state.postings, sha256(serde_json::to_vec(&event)?));
            state.postings += 1;
            let posting = Posting {
                id,
                event: Event::clone(&event),
                watches_disk: state.core.tracker.sees_disk,
            };
            let answer: Answer =
                self.post(&["sessions", &session.key.name, "events"], Some(&posting))?;

            // A halt that was made on this machine is not the server's to lift or to shorten.
            let is_own = state.core.control.halt.is_some() && !state.is_halt_the_servers;
            state.server_has_halted = answer.halt_ends.is_some();
            state.is_halt_the_servers = state.server_has_halted && !is_own;
            state.core.control.halt.take_if(|_| !is_own && answer.halt_ends.is_none());
            state.server_wants_check = answer.wants_check;
            let decision = Decision::enforcing(answer.findings)
                .merge(Decision::shadowing(answer.shadow_findings));
            all.push(guard.conclude(
                &mut state.core,
                Arc::clone(&event),
                Verdict { decision, ..Verdict::default() },
            ));
            if let Some((halt, ends)) =
                state.core.control.halt.as_mut().zip(answer.halt_ends).filter(|_| !is_own)
            {
                *halt = super::Halt::from_parts(halt.findings.clone(), ends, answer.halt_cause);
            }
        }
        Ok(all)
    }

    /// Does on the server what a person has asked for here.
    pub(super) fn order(&self, path: &[&str]) -> anyhow::Result<()> {
        self.post::<serde::de::IgnoredAny>(path, None).map(drop).context("a server decides this session, and takes an operator's token from FUSEBOX_OPERATOR_TOKEN")
    }

    #[cfg(feature = "server")]
    fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        posting: Option<&Posting>,
    ) -> anyhow::Result<T> {
        const MAX_ANSWER_BYTES: u64 = 16 << 20;
        let ask = || {
            let mut url = reqwest::Url::parse(&self.server.url)?;
            url.path_segments_mut()
                .ok()
                .context("it is no HTTP address")?
                .pop_if_empty()
                .push("v1")
                .extend(path);
            let send = || {
                let request = self.client.post(url.clone()).json(&posting);
                self.token
                    .iter()
                    .fold(request, reqwest::blocking::RequestBuilder::bearer_auth)
                    .send()
            };
            // Posting is idempotent, and the second try may reach another replica.
            let response = send()
                .ok()
                .filter(|response| !response.status().is_server_error())
                .map_or_else(send, Ok)?;
            let (status, body) =
                (response.status(), crate::http::body(response, MAX_ANSWER_BYTES)?);
            let lacks_token = status == reqwest::StatusCode::UNAUTHORIZED && posting.is_some();
            anyhow::ensure!(
                !lacks_token,
                "{status}: it needs an agent's token, in `server.token_file` or FUSEBOX_TOKEN"
            );
            anyhow::ensure!(
                status.is_success(),
                "{status}: {}",
                crate::facts::text::one_line(&String::from_utf8_lossy(&body), 300)
            );
            Ok(serde_json::from_slice(&body)?)
        };
        ask().with_context(|| format!("the server {} gave no decision", self.server.url))
    }

    #[cfg(not(feature = "server"))]
    fn post<T: DeserializeOwned>(&self, _: &[&str], _: Option<&Posting>) -> anyhow::Result<T> {
        let kind = if self.token.is_some() { "a token and a server" } else { "a server" };
        anyhow::bail!(
            "there is {kind}, {}, but this Fusebox was built without the feature `server`",
            self.server.url
        )
    }
}
