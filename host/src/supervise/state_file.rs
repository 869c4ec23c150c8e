//! The JSON file through which users and scripts follow and control a run.
//!
//! The counters are always read from the journal, so editing this file cannot restore any budget.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::files::replace_file;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::store::SessionRecord;
use crate::store::run::{Phase, Run};

const MAX_BYTES: u64 = 4 << 20;

/// The fields that the supervisor reads from the file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StateFileInput {
    pub(super) current_goal: Option<String>,
    pub(super) terminate: bool,
    pub(super) terminate_reason: Option<String>,
}

/// Reads the state file. A missing file is treated as one that requests nothing.
pub(super) fn read(path: &Path) -> anyhow::Result<StateFileInput> {
    let input = || {
        Ok::<_, anyhow::Error>(
            parse(path)?.map(serde_path_to_error::deserialize).transpose()?.unwrap_or_default(),
        )
    };
    input().with_context(|| {
        format!(
            "cannot read the state file {}; fix or remove it, then run `fusebox run --resume`",
            path.display()
        )
    })
}

/// Returns `true` if the file is a state file or is empty, so that it is safe to overwrite.
pub(super) fn is_state_file(path: &Path) -> bool {
    parse(path).is_ok_and(|state| state.is_some_and(|state| state.get("goal_hash").is_some()))
        || path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0)
}

fn parse(path: &Path) -> anyhow::Result<Option<Value>> {
    let file = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    ensure!(
        file.is_file() && file.len() <= MAX_BYTES,
        "it is not a file of at most {} MiB",
        MAX_BYTES >> 20
    );
    Ok(Some(serde_json::from_str(fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?))
}

pub(super) fn write(run: &Run, session: &SessionRecord) -> anyhow::Result<()> {
    let (progress, state) = (&run.progress, &session.state.pipeline);
    let reason = match state.halt().and_then(|halt| halt.findings.first()) {
        Some(finding) => Some(format!("{}: {}", finding.name(), finding.message)),
        None => (progress.phase == Phase::Passed).then(|| "the check passed".to_owned()),
    };
    let state = json!({
        "run": session.key.name,
        "iteration": progress.round,
        "last_verifier_result": progress.last_passed.map(|passed| if passed { "pass" } else { "fail" }),
        "last_error": state.rounds().last_error,
        "consecutive_failures": progress.consecutive_failures,
        "current_goal": run.goal,
        "goal_hash": sha256(run.task_id.as_ref().unwrap_or(&run.goal)),
        "task_id": run.task_id,
        "tokens": state.usage().tokens().total(),
        "cost_usd": state.usage().cost_usd(),
        "terminate": reason.is_some(),
        "terminate_reason": reason,
    });
    replace_file(&run.state_file, format!("{state:#}\n"))
}
