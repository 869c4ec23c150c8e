//! A policy's test case, which is a list of Fusebox events with their expected findings.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use fusebox_core::event::{Event, Kind};
use fusebox_core::pipeline::Pipeline;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::replay::{Recording, replay};

const MAX_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Case {
    pub(super) setup: CaseSetup,
    pub(super) steps: Vec<Step>,
}

/// The line whose `kind` is `case`, which sets up the test. `fusebox replay` skips this line.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CaseSetup {
    pub(super) settings: Map<String, Value>,
    /// The contents of the workspace's files, by path.
    pub(super) files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(skip)]
    pub(super) line: usize,
    /// Any name for the session that the event belongs to. The sessions of a case share a ledger.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) session: String,
    #[serde(flatten)]
    pub(super) event: Event,
    /// The action and rule of each expected finding, such as `deny no-deploys`. A notice is
    /// written as `notice RULE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) expect: Vec<String>,
}

impl Case {
    /// Returns the case files in the `tests` directory of a policy's project.
    pub(crate) fn find_files(directory: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let entries = fs::read_dir(directory.join("tests")).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        files.sort();
        ensure!(
            !files.is_empty(),
            "there are no cases in tests/; run `fusebox policy cut` to create one from a session"
        );
        Ok(files)
    }

    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            ensure!(
                path.is_file() && path.metadata()?.len() <= MAX_BYTES,
                "it is not a file of at most {} MiB",
                MAX_BYTES >> 20
            );
            Ok(fs::read_to_string(path)?)
        };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        let mut case = Self::default();
        for (line, json) in (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .filter(|(_, json)| !json.trim().is_empty())
        {
            case.parse_line(line, json).with_context(|| format!("{}:{line}", path.display()))?;
        }
        ensure!(!case.steps.is_empty(), "{} has no events", path.display());
        Ok(case)
    }

    fn parse_line(&mut self, line: usize, json: &str) -> anyhow::Result<()> {
        let mut fields: Map<String, Value> = serde_json::from_str(json)?;
        if fields.get("kind").is_some_and(|kind| kind == "case") {
            fields.remove("kind");
            self.setup = serde_json::from_value(fields.into())?;
            let is_inside = |path: &String| {
                Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
            };
            ensure!(
                self.setup.files.keys().all(is_inside),
                "the paths under `files` must be relative, and must not contain `..`"
            );
        } else {
            self.steps.push(Step { line, ..serde_json::from_value(fields.into())? });
        }
        Ok(())
    }

    /// Creates a case from the events of a range of tool calls, including their facts.
    pub(crate) fn from_recording(
        pipeline: &Pipeline,
        recording: &Recording,
        calls: &RangeInclusive<u64>,
    ) -> anyhow::Result<Self> {
        let (mut case, mut call) = (Self::default(), 0);
        // The context can change at an event that the case leaves out.
        let mut context = None;
        replay(pipeline, recording, &Arc::default(), &mut |evaluation| {
            let mut event = Event::clone(&evaluation.event);
            context = event.context.take().or(context.take());
            call += u64::from(matches!(evaluation.event.kind, Kind::ToolCall(_)));
            if calls.contains(&call.max(1))
                || (case.steps.is_empty() && matches!(evaluation.event.kind, Kind::SessionStart(_)))
            {
                event.context = context.take();
                case.steps.push(Step {
                    line: case.steps.len() + 1,
                    session: String::new(),
                    event,
                    expect: Vec::new(),
                });
            }
        })?;
        ensure!(
            *calls.start() <= call.max(1),
            "the session has only {call} calls; choose a lower range with `--calls`"
        );
        Ok(case)
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> anyhow::Result<()> {
        self.steps
            .iter()
            .try_for_each(|step| Ok(writeln!(out, "{}", serde_json::to_string(step)?)?))
    }
}
