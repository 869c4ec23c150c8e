//! Connects the pipeline to a server.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use fusebox_core::engine::sha256;
use fusebox_core::event::{Action, Decision};
use fusebox_core::pipeline::{
    Halt, RemoteEvaluator, RemoteRequest, RemoteVerdict, ServerUnavailable,
};
use fusebox_core::settings::Server;

use super::client::ServerClient;
use super::protocol::{EventRequest, EventResponse};
use super::transport::ErrorStatus;

/// After a failure, a hook's other events fail at once, so that it can keep them before its deadline.
const OUTAGE_MEMORY: Duration = Duration::from_secs(2);
/// These statuses are about the event itself, so sending it again would not help.
const REJECTIONS: [u16; 3] = [400, 409, 413];

/// Has a server evaluate the events of one session.
pub(crate) struct ServerEvaluator {
    client: ServerClient,
    session_name: String,
    outage: Mutex<Option<(Instant, ServerUnavailable)>>,
}

impl ServerEvaluator {
    pub(crate) fn new(server: &Server, session_name: &str) -> anyhow::Result<Self> {
        let (client, session_name) = (ServerClient::for_hook(server)?, session_name.to_owned());
        Ok(Self { client, session_name, outage: Mutex::default() })
    }

    fn send(&self, request: &EventRequest) -> anyhow::Result<EventResponse> {
        let mut outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, cause)) = outage.as_ref().filter(|(at, _)| at.elapsed() < OUTAGE_MEMORY) {
            return Err(cause.clone().into());
        }
        self.client.post(&["sessions", &self.session_name, "events"], request).map_err(|error| {
            let error = error.context(format!("the server {} gave no decision", self.client.url()));
            if error
                .downcast_ref()
                .is_some_and(|own: &ErrorStatus| REJECTIONS.contains(&own.status))
            {
                return error;
            }
            let cause = ServerUnavailable(format!("{error:#}"));
            *outage = Some((Instant::now(), cause.clone()));
            cause.into()
        })
    }
}

impl RemoteEvaluator for ServerEvaluator {
    fn evaluate(&self, request: &RemoteRequest<'_>) -> anyhow::Result<RemoteVerdict> {
        // If a hook fails halfway, the next one sends the same events, and they get the same ids.
        let id = format!("{}-{:.16}", request.sequence, sha256(serde_json::to_vec(request.event)?));
        let (event, watches_disk) = (request.event.clone(), request.reports_changes);
        let response = self.send(&EventRequest { id, event, watches_disk })?;

        let decision = Decision::enforcing(response.findings)
            .merge(Decision::shadowing(response.shadow_findings))
            .merge(Decision::notifying(response.notices));
        let halt = response.halt_ends.map(|ends| {
            let findings = decision.findings_with(Action::Halt).cloned().collect();
            Halt::from_parts(findings, ends, response.halt_cause)
        });
        let (wants_check, wants_verification) = (response.wants_check, response.wants_verification);
        Ok(RemoteVerdict { decision, halt, wants_check, wants_verification })
    }
}
