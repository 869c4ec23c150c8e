//! Renders sessions as one self-contained HTML page.
//!
//! The data is embedded as JSON. The script puts it only in text nodes, never in markup.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::session::SessionReport;
use super::timeline::Timeline;
use crate::admin::Admin;
use crate::replay::{AfterHalt, ReplaySummary};
use crate::store::SessionRecord;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("elements.js"),
    include_str!("chart.js"),
    include_str!("timeline.js"),
    include_str!("page.js")
);

/// The data for one session on the page. `data.d.ts` declares the same shape for the script.
#[derive(Serialize)]
pub(crate) struct SessionPage {
    name: String,
    agent: String,
    tool_calls: u64,
    tokens: u64,
    cost_usd: Option<f64>,
    cost_is_estimate: bool,
    /// Set only for a replay that halted.
    after_halt: Option<AfterHalt>,
    /// Set only for a session that ran under Fusebox.
    report: Option<SessionReport>,
    /// The reason why some of that session's work was not evaluated.
    unverified: Option<String>,
    timeline: Timeline,
}

impl SessionPage {
    pub(crate) fn from_session(admin: &Admin, session: &SessionRecord) -> anyhow::Result<Self> {
        let mut timeline = Timeline::default();
        let report =
            SessionReport::load(admin, session, &mut |evaluation| timeline.record(evaluation))?;
        Ok(Self {
            name: report.session.clone(),
            agent: report.agent.clone(),
            tool_calls: report.tool_calls,
            tokens: report.tokens.total(),
            cost_usd: report.cost_usd,
            cost_is_estimate: report.cost_is_estimate,
            after_halt: None,
            unverified: report.unverified_reason().map(str::to_owned),
            report: Some(report),
            timeline,
        })
    }

    pub(crate) fn from_replay(summary: ReplaySummary, timeline: Timeline) -> Self {
        Self {
            name: summary.source,
            agent: summary.agent,
            tool_calls: summary.tool_calls,
            tokens: summary.tokens.total(),
            cost_usd: summary.cost_usd,
            cost_is_estimate: summary.cost_is_estimate,
            after_halt: summary.after_halt,
            report: None,
            unverified: None,
            timeline,
        }
    }
}

pub(crate) fn render(sessions: &[SessionPage]) -> anyhow::Result<String> {
    // Escaping `<` prevents the data from closing its `<script>` element.
    let data = serde_json::to_string(sessions)?.replace('<', "\\u003c");
    let [style_hash, script_hash] =
        [STYLE, SCRIPT].map(|text| STANDARD.encode(Sha256::digest(text)));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'">
<title>Fusebox report</title>
<style>{STYLE}</style>
</head>
<body>
<main><noscript>This page needs JavaScript. <code>fusebox report --markdown</code> does not.</noscript></main>
<script id="data" type="application/json">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    ))
}
