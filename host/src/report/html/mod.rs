//! One self-contained page. Its data is JSON, which its script only ever puts in text nodes.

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
    include_str!("parts.js"),
    include_str!("chart.js"),
    include_str!("timeline.js"),
    include_str!("page.js")
);

/// One session of a page. `data.d.ts` has its shape for the script.
#[derive(Serialize)]
pub(crate) struct SessionPage {
    name: String,
    agent: String,
    tool_calls: u64,
    tokens: u64,
    cost_usd: Option<f64>,
    /// Of a replay.
    after_halt: Option<AfterHalt>,
    /// Of a session that really ran under the guard.
    story: Option<SessionReport>,
    timeline: Timeline,
}

impl SessionPage {
    pub(crate) fn of_session(admin: &Admin, row: &SessionRecord) -> anyhow::Result<Self> {
        let mut timeline = Timeline::default();
        let story = SessionReport::whole(admin, row, &mut |evaluation| timeline.note(evaluation))?;
        Ok(Self {
            name: story.session.clone(),
            agent: story.agent.clone(),
            tool_calls: story.tool_calls,
            tokens: story.tokens.total(),
            cost_usd: story.cost_usd,
            after_halt: None,
            story: Some(story),
            timeline,
        })
    }

    pub(crate) fn of_replay(account: ReplaySummary, timeline: Timeline) -> Self {
        Self {
            name: account.source,
            agent: account.agent,
            tool_calls: account.tool_calls,
            tokens: account.tokens.total(),
            cost_usd: account.cost_usd,
            after_halt: account.after_halt,
            story: None,
            timeline,
        }
    }
}

pub(crate) fn page(sheets: &[SessionPage]) -> anyhow::Result<String> {
    // Without `<`, nothing in the data can end its element.
    let data = serde_json::to_string(sheets)?.replace('<', "\\u003c");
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
