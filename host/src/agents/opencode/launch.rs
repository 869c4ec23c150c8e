//! Adds the plugin to one launch of OpenCode.

use std::env;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Map, Value, json};

use crate::agents::environment::is_enabled;
use crate::agents::launch::Launch;

const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) fn pure_mode_problem() -> Option<String> {
    is_enabled("OPENCODE_PURE").then(|| {
        "OPENCODE_PURE is set, so the client skips plugins; unset that variable".to_owned()
    })
}

/// Adds the plugin to the configuration in the environment, which the client merges with its files.
pub(super) fn add_plugin(launch: &mut Launch, plugin: &Path) -> anyhow::Result<()> {
    ensure!(
        launch.find_option(&["--pure"]).is_none(),
        "`--pure` is given, so the client skips plugins; remove that option"
    );
    ensure!(
        launch.find_option(&["--attach"]).is_none(),
        "`--attach` is given, so another process runs the session; remove that option"
    );
    pure_mode_problem().map_or(Ok(()), |problem| Err(anyhow::Error::msg(problem)))?;
    let mut config: Map<String, Value> = match env::var(CONFIG_VARIABLE) {
        Ok(text) if !text.trim().is_empty() => serde_json::from_str(&text)
            .with_context(|| format!("{CONFIG_VARIABLE} is not a JSON object"))?,
        _ => Map::new(),
    };
    let plugins = config.entry("plugin").or_insert(json!([])).as_array_mut();
    plugins
        .with_context(|| format!("`plugin` in {CONFIG_VARIABLE} is not a list"))?
        .push(plugin.to_string_lossy().into());
    launch.environment.push((CONFIG_VARIABLE, Value::Object(config).to_string().into()));
    Ok(())
}
