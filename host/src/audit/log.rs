//! Writes decisions and interventions as JSON Lines, for a log pipeline.

use std::io::Write;

use anyhow::Context;
use fusebox_core::engine::sha256;
use serde_json::{Map, Value, json};

use super::source::{AuditSource, Overview};
use crate::journal::{Chain, Link};
use crate::store::Record;

/// Writes one line for each record in `source`. This does not verify the records.
pub(crate) fn write(source: &dyn AuditSource, out: &mut impl Write) -> anyhow::Result<()> {
    let Overview { own_chain, sessions, is_whole } = source.overview()?;
    if let Some(chain) = own_chain.filter(|_| is_whole) {
        write_chain(&chain, out)?;
    }
    for session in &sessions {
        if let Some(chain) = source.chain(session)? {
            write_chain(&chain, out)?;
        }
    }
    Ok(())
}

fn write_chain(chain: &Chain, out: &mut impl Write) -> anyhow::Result<()> {
    let (agent, session) = chain.session.as_ref().map(|key| (&key.agent, &key.name)).unzip();
    let mut configuration = None;
    for (position, body) in (1..).zip(&chain.records) {
        let Link { number, time, record, .. }: Link<Value> = serde_json::from_slice(body)
            .with_context(|| {
                format!("record {position} is damaged; run `fusebox audit` for details")
            })?;
        let details = match serde_json::from_slice(body) {
            // Prompts, outputs and the text of edits are omitted, because a log has many readers.
            Ok(Record::Decision { event, decision, action, costs, .. }) => json!({
                "record": "decision",
                "kind": event.kind.name(),
                "subagent": event.subagent,
                "summary": event.call().map(|call| &call.summary),
                "action": action,
                "findings": decision.findings(),
                "shadow_findings": decision.shadow_findings(),
                "notices": decision.notices(),
                "fuel": costs.values().map(|cost| cost.fuel).sum::<u64>(),
                "configuration": configuration,
            }),
            Ok(Record::Configuration { digest }) => {
                configuration = Some(digest);
                record
            }
            _ => record,
        };
        let mut line = json!({
            "time": time,
            "agent": agent,
            "session": session,
            "n": number,
            "hash": sha256(body),
        });
        if let (Value::Object(line), Value::Object(details)) = (&mut line, details) {
            add_details(line, details);
        }
        writeln!(out, "{line}")?;
    }
    Ok(())
}

fn add_details(line: &mut Map<String, Value>, mut details: Map<String, Value>) {
    // An `open` or `prune` record contains a session key, which is flattened to match other lines.
    if let Some(Value::Object(mut key)) = details.shift_remove("session") {
        for (line_field, key_field) in [("agent", "agent"), ("session", "name")] {
            if let Some(value) = key.remove(key_field) {
                line.insert(line_field.to_owned(), value);
            }
        }
    }
    line.extend(details);
}
