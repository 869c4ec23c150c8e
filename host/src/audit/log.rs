//! Decisions, and what people did, as JSON Lines for a log pipeline.

use std::io::Write;

use anyhow::Context;
use fusebox_core::engine::sha256;
use serde_json::{Value, json};

use super::AuditSource;
use crate::journal::{Chain, Link};
use crate::store::Record;

pub(crate) fn write(evidence: &dyn AuditSource, out: &mut impl Write) -> anyhow::Result<()> {
    let (own, sessions) = evidence.overview()?;
    own.iter().try_for_each(|chain| write_chain(chain, out))?;
    sessions.iter().try_for_each(|session| {
        evidence.chain(session)?.iter().try_for_each(|chain| write_chain(chain, out))
    })
}

fn write_chain(chain: &Chain, out: &mut impl Write) -> anyhow::Result<()> {
    let mut configuration = None;
    for (number, body) in (1..).zip(&chain.records) {
        let Link { n, time, record, .. }: Link<Value> = serde_json::from_slice(body)
            .with_context(|| format!("record {number} is damaged; run `fusebox audit`"))?;
        // Prompts, outputs and the text of edits stay out of a log that many can read.
        let particulars = match serde_json::from_slice(body) {
            Ok(Record::Decision { event, decision, action, costs, .. }) => json!({
                "record": "decision",
                "kind": event.kind.name(),
                "subagent": event.subagent,
                "summary": event.call().map(|call| &call.summary),
                "action": action,
                "findings": decision.findings(),
                "shadow_findings": decision.shadow_findings(),
                "fuel": costs.values().map(|cost| cost.fuel).sum::<u64>(),
                "configuration": configuration,
            }),
            Ok(Record::Configuration { digest }) => {
                configuration = Some(digest);
                record
            }
            _ => record,
        };
        let (agent, session) = chain.session.as_ref().map(|key| (&key.agent, &key.name)).unzip();
        let mut line = json!({ "time": time, "agent": agent, "session": session, "n": n, "hash": sha256(body) });
        if let (Value::Object(line), Value::Object(mut particulars)) = (&mut line, particulars) {
            // The journal's own chain names the session that it opens or prunes.
            if let Some(Value::Object(mut key)) = particulars.shift_remove("session") {
                line.extend(
                    [("agent", "agent"), ("session", "name")]
                        .into_iter()
                        .filter_map(|(field, part)| Some((field.to_owned(), key.remove(part)?))),
                );
            }
            line.extend(particulars);
        }
        writeln!(out, "{line}")?;
    }
    Ok(())
}
