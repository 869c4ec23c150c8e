//! Encodes decisions as OpenTelemetry log records, for OTLP over HTTP with JSON.

use std::env;

use anyhow::{Context, ensure};
use fusebox_core::event::{Action, Decision, Event, Finding};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use crate::journal::Delivery;
use crate::store::{HOST_VERSION, SessionRecord};

const HEADERS_VARIABLE: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const LOGS_PATH: &str = "/v1/logs";
const SEVERITY_INFO: u8 = 9;
const SEVERITY_WARN: u8 = 13;

#[derive(Clone)]
pub(super) struct Collector {
    pub(super) url: String,
    headers: HeaderMap,
}

pub(super) struct ExportedDecision<'a> {
    /// This is unique within the session.
    pub(super) id: String,
    pub(super) time: Timestamp,
    pub(super) event: &'a Event,
    pub(super) decision: &'a Decision,
    pub(super) action: Option<Action>,
}

impl Collector {
    pub(super) fn new(endpoint: &str) -> anyhow::Result<Self> {
        let is_http =
            reqwest::Url::parse(endpoint).is_ok_and(|url| url.scheme().starts_with("http"));
        ensure!(is_http, "`--otlp` needs an HTTP URL, such as http://localhost:4318");
        let header = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let value = percent_decode_str(value.trim()).collect::<Vec<_>>();
            Some((HeaderName::try_from(name.trim()).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let pairs = env::var(HEADERS_VARIABLE).unwrap_or_default();
        let headers = pairs.split_terminator(',').map(header).collect::<Option<_>>();
        Ok(Self {
            url: endpoint.trim_end_matches('/').trim_end_matches(LOGS_PATH).to_owned() + LOGS_PATH,
            headers: headers.with_context(|| {
                format!("{HEADERS_VARIABLE} must have the form NAME=VALUE,NAME=VALUE")
            })?,
        })
    }

    pub(super) fn request(&self, client: &Client, deliveries: &[Delivery]) -> RequestBuilder {
        let entries: Vec<_> = deliveries.iter().map(|delivery| delivery.body.as_str()).collect();
        let body = format!(r#"{{"resourceLogs":[{}]}}"#, entries.join(","));
        client.post(&self.url).headers(self.headers.clone()).body(body)
    }
}

/// Returns one entry of `resourceLogs`. It has no prompt, output or edit, because logs have many readers.
pub(super) fn message(session: &SessionRecord, decisions: &[ExportedDecision]) -> String {
    let (stored, context) = (&session.state, session.state.pipeline.context());
    let resource = attributes(&[
        ("service.name", Some("fusebox")),
        ("service.version", Some(HOST_VERSION)),
        ("host.name", context.machine.as_deref()),
        ("user.name", stored.person.as_deref().or(context.user.as_deref())),
        ("session.id", Some(&session.key.name)),
        ("fusebox.credential", stored.owner.as_deref()),
        ("fusebox.agent", context.agent.as_deref()),
        ("fusebox.repository", context.remote.as_deref()),
    ]);
    let records: Vec<_> = decisions.iter().map(|decision| log_record(session, decision)).collect();
    let scope = json!({ "scope": { "name": "fusebox" }, "logRecords": records });
    json!({ "resource": { "attributes": resource }, "scopeLogs": [scope] }).to_string()
}

fn log_record(session: &SessionRecord, exported: &ExportedDecision) -> Value {
    let ExportedDecision { id, time, event, decision, action } = exported;
    let names = |findings: &[Finding]| {
        (!findings.is_empty())
            .then(|| findings.iter().map(Finding::name).collect::<Vec<_>>().join(","))
    };
    let (kind, outcome) = (event.kind.name(), action.map_or("none", Action::as_str));
    let mut body = vec![format!("{kind}: {outcome}")];
    body.extend(decision.findings().iter().map(|own| format!("{}: {}", own.name(), own.message)));
    json!({
        "timeUnixNano": time.as_nanosecond().max(0).to_string(),
        "severityNumber": if *action >= Some(Action::Ask) { SEVERITY_WARN } else { SEVERITY_INFO },
        "body": { "stringValue": body.join("\n") },
        "attributes": attributes(&[
            ("log.record.uid", Some(&format!("{}#{id}", session.key.name))),
            ("fusebox.event", Some(kind)),
            ("fusebox.action", Some(outcome)),
            ("fusebox.rules", names(decision.findings()).as_deref()),
            ("fusebox.shadow_rules", names(decision.shadow_findings()).as_deref()),
            ("fusebox.call", event.call().map(|call| call.summary.as_str())),
        ]),
    })
}

fn attributes(pairs: &[(&str, Option<&str>)]) -> Vec<Value> {
    let attribute = |&(key, value): &(&str, Option<&str>)| {
        Some(json!({ "key": key, "value": { "stringValue": value? } }))
    };
    pairs.iter().filter_map(attribute).collect()
}
