//! Connects the pipeline to a server.

use fusebox_core::engine::sha256;
use fusebox_core::event::{Action, Decision};
use fusebox_core::pipeline::{Halt, RemoteEvaluator, RemoteRequest, RemoteVerdict};

use super::client::ServerClient;
use super::protocol::EventRequest;

/// Has a server evaluate the events of one session.
pub(crate) struct ServerEvaluator {
    client: ServerClient,
    session_name: String,
}

impl ServerEvaluator {
    pub(crate) fn new(client: ServerClient, session_name: &str) -> Self {
        Self { client, session_name: session_name.to_owned() }
    }
}

impl RemoteEvaluator for ServerEvaluator {
    fn evaluate(&self, request: &RemoteRequest<'_>) -> anyhow::Result<RemoteVerdict> {
        // If a hook fails halfway, the next one sends the same events, and they get the same ids.
        let id = format!("{}-{:.16}", request.sequence, sha256(serde_json::to_vec(request.event)?));
        let (event, watches_disk) = (request.event.clone(), request.reports_changes);
        let response = self
            .client
            .send_event(&self.session_name, &EventRequest { id, event, watches_disk })?;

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
