//! Finds the tests among changed files by asking `protect-tests`, which defines what a test is.

use anyhow::Context;
use fusebox_core::engine::PolicySpec;
use fusebox_core::event::{Author, Change, ChangeKind, Event};
use fusebox_core::pipeline::{Input, RecordedWorkspace, SessionState};
use fusebox_core::settings::{Settings, builtin};

use crate::config::Home;
use crate::loader::{self, Workload};
use crate::store::ConfigSnapshot;

const POLICY: &str = "protect-tests";
/// The settings with which a project defines its tests.
const SCOPE_SETTINGS: [&str; 2] = ["protect", "exempt"];

/// Returns the paths of the existing tests that these changes modify or delete.
pub(crate) fn changed_tests<'a>(
    changes: impl Iterator<Item = &'a Change>,
    snapshot: Option<&ConfigSnapshot>,
    home: &Home,
) -> anyhow::Result<Vec<String>> {
    let mut changes = changes.filter(|change| change.kind != ChangeKind::Added).peekable();
    if changes.peek().is_none() {
        return Ok(Vec::new());
    }
    let pipeline =
        loader::local(Settings::only(vec![policy_spec(snapshot)?]), home, Workload::Light)?;
    let mut tests = Vec::new();
    for change in changes {
        let by_agent = Change::new(change.path.clone(), change.kind, Author::Agent);
        let input = Input::Past(Event::files_changed(vec![by_agent]));
        let (mut state, mut workspace) = (SessionState::default(), RecordedWorkspace::default());
        if pipeline.process(&mut state, &mut workspace, input)?.decision.action().is_some() {
            tests.push(change.path.short().to_owned());
        }
    }
    Ok(tests)
}

/// Configures the policy to object to any change to a test.
fn policy_spec(snapshot: Option<&ConfigSnapshot>) -> anyhow::Result<PolicySpec> {
    let configured = snapshot.and_then(|snapshot| snapshot.policies.get(POLICY));
    let mut settings = configured.map(|policy| policy.settings.clone()).unwrap_or_default();
    settings.retain(|key, _| SCOPE_SETTINGS.contains(&key.as_str()));
    settings.insert("object_to".to_owned(), "any-change".into());
    let wasm = builtin::component(POLICY)
        .context("this build of Fusebox does not include `protect-tests`; reinstall Fusebox")?;
    let mut spec = PolicySpec::new(POLICY, wasm);
    spec.settings = serde_json::to_string(&settings)?;
    Ok(spec)
}
