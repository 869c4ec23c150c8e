//! Assembles the HTML page, with its styles, scripts and data inside it.
//!
//! The data is embedded as JSON. The scripts put it only in text nodes, never in markup.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::data::SessionPage;

macro_rules! join_files {
    ($($path:literal),*) => { concat!($(include_str!($path), "\n"),*) };
}

const STYLE: &str = join_files!("vendor/uPlot.min.css", "page.css");
const LIBRARIES: &str = concat!(
    "/*\n",
    join_files!("vendor/preact.LICENSE", "vendor/uPlot.LICENSE"),
    "*/\n",
    join_files!("vendor/preact.umd.js", "vendor/hooks.umd.js", "vendor/uPlot.iife.min.js")
);
const SCRIPT: &str = join_files!(
    "scripts/format.js",
    "scripts/location.js",
    "scripts/components.js",
    "scripts/table.js",
    "scripts/chart.js",
    "scripts/timeline.js",
    "scripts/session.js",
    "scripts/replay.js",
    "scripts/api.js",
    "scripts/actions.js",
    "scripts/undo.js",
    "scripts/machines.js",
    "scripts/overview.js",
    "scripts/dashboard.js",
    "scripts/main.js"
);

/// Returns a report, which makes no requests.
pub(crate) fn render(sessions: &[SessionPage]) -> anyhow::Result<String> {
    Ok(page(&serde_json::to_string(sessions)?, "'none'"))
}

/// Returns the dashboard, which requests its data from the server that it came from.
#[cfg(feature = "server")]
pub(crate) fn render_dashboard(is_local: bool) -> String {
    page(&serde_json::json!({ "is_local": is_local }).to_string(), "'self'")
}

fn page(json: &str, allowed_servers: &str) -> String {
    // Escaping `<` prevents the data from closing its `<script>` element.
    let data = json.replace('<', "\\u003c");
    let [style, libraries, script] = [STYLE, LIBRARIES, SCRIPT]
        .map(|text| format!("'sha256-{}'", STANDARD.encode(Sha256::digest(text))));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; connect-src {allowed_servers}; form-action 'none'; base-uri 'none'; style-src {style}; script-src {libraries} {script}">
<link rel="icon" href="data:,">
<title>Fusebox</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript. <code>fusebox report --markdown</code> does not.</noscript>
<main></main>
<script id="data" type="application/json">{data}</script>
<script>{LIBRARIES}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}
