//! Tests that use the crate `fusebox-core` as an embedder would.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};

use fusebox_core::event::{Access, Effects, Kind, Outcome, Runner, SessionStart, ToolCall};
use fusebox_core::{
    Action, ConfigErrorKind, Event, HaltCause, Pipeline, PolicySpec, RestoreError, Session,
    Settings, Wasm,
};
use jiff::Timestamp;
use serde_json::json;

use crate::guests::{DENY, component};
use crate::test_env::{TestEnv, read_fixture};

/// An environment whose cache holds the compiled standard policies.
static CACHE: LazyLock<TestEnv> = LazyLock::new(TestEnv::new);

fn pipeline(settings: &str) -> Arc<Pipeline> {
    let settings = Settings::parse(settings, "fusebox.toml").unwrap();
    Arc::new(Pipeline::builder(settings).cache(CACHE.home.join(".cache/fusebox")).build().unwrap())
}

fn guest_pipeline(evaluate: &str) -> Pipeline {
    let policy = PolicySpec::new("guest", Wasm::new(component("", evaluate)));
    Pipeline::builder(Settings::only(Vec::new())).policy(policy).build().unwrap()
}

fn action(session: &mut Session, event: Event) -> Option<Action> {
    session.observe(event).unwrap().action()
}

fn run_failing_command(session: &mut Session) {
    session.observe(Event::shell("1", "make")).unwrap();
    session.observe(Event::tool_result("1", Outcome::Failed, "no rule")).unwrap();
}

#[test]
fn question_is_pending_until_it_is_approved() {
    let mut session = Session::new(pipeline(""));
    let push = || Event::shell("1", "git push --force");
    let decision = session.observe(push()).unwrap();
    assert!(decision.feedback().unwrap().starts_with("- [irreversible/push] "));

    let pending: Vec<_> = session.pending_approvals().cloned().collect();
    assert_eq!((pending.len(), pending[0].findings.as_slice()), (1, decision.findings()));
    session.approve(&pending[0].findings);
    assert_eq!((action(&mut session, push()), session.pending_approvals().count()), (None, 0));
}

#[test]
fn stopped_session_is_halted_until_it_is_resumed() {
    let mut session = Session::new(pipeline(""));
    session.stop();
    assert_eq!(session.halt().unwrap().cause, HaltCause::Stopped);
    assert_eq!(action(&mut session, Event::prompt("Go on.")), Some(Action::Halt));
    session.resume();
    assert_eq!(action(&mut session, Event::shell("1", "ls")), None);
}

#[test]
fn restored_session_continues_on_another_thread() {
    let pipeline = pipeline("preset = 'strict'");
    let mut session = Session::new(Arc::clone(&pipeline));
    session.observe(Kind::SessionStart(SessionStart::new("a", Some("/p".into()))).into()).unwrap();
    run_failing_command(&mut session);
    run_failing_command(&mut session);

    let saved = session.save().unwrap();
    let mut session = Session::builder(pipeline).restore(&saved).unwrap().build();
    assert_eq!(session.file_effect(Access::Read, "/p/a").path.short(), "a");
    let session = std::thread::spawn(move || {
        run_failing_command(&mut session);
        session
    });
    let session = session.join().unwrap();
    assert_eq!(
        (session.halt().unwrap().cause, session.usage().tool_calls()),
        (HaltCause::Policy, 3)
    );
}

#[test]
fn session_saved_in_the_first_format_is_restored() {
    for fixture in ["released/session-1/session.json", "released/0.2.0/session.json"] {
        let saved = read_fixture(fixture);
        let mut session =
            Session::builder(pipeline("preset = 'strict'")).restore(&saved).unwrap().build();
        assert!(session.halt().is_none());
        run_failing_command(&mut session);
        assert_eq!((session.halt().is_some(), session.usage().tool_calls()), (true, 3));
    }
}

#[test]
fn damaged_or_newer_saved_session_is_an_error() {
    let restore = |saved| Session::builder(pipeline("")).restore(saved).unwrap_err();
    assert!(matches!(restore(r#"{"version": 1, "sta"#), RestoreError::Damaged(_)));
    assert!(matches!(restore(r#"{"version": 2}"#), RestoreError::NewerFormat(2)));
}

#[test]
fn session_with_a_workspace_detects_changes_made_by_a_script() {
    let env = crate::supervised::failing_project();
    let builder = Session::builder(pipeline(crate::test_env::OBJECT_TO_WEAKENING));
    let mut session = builder.workspace(&env.project, env.home.join("store")).unwrap().build();
    session.observe(Event::prompt("Fix it.")).unwrap();
    assert!(!session.needs_check().unwrap());
    assert_eq!(action(&mut session, Event::shell("1", "./tool")), None);
    env.write("tests/test_lib.py", "");

    let result = session.process(Event::tool_result("1", Outcome::Succeeded, "")).unwrap();
    assert!(result.evaluations[0].is_from_scan, "{result:#?}");
    assert_eq!(result.decision.action(), Some(Action::Steer));
    assert!(session.needs_check().unwrap());
    session.observe(Event::check_result(Runner::Host, "pytest", true, "")).unwrap();
    assert!(action(&mut session, Event::finish_attempt("Done.")) >= Some(Action::Ask));
}

#[test]
fn event_time_comes_from_the_session_clock() {
    static MINUTES: AtomicI64 = AtomicI64::new(1);
    let clock = || Timestamp::from_second(MINUTES.load(Ordering::Relaxed) * 60).unwrap();
    let mut session =
        Session::builder(pipeline("policy.budget.max_minutes = 5")).clock(clock).build();
    session.observe(Event::prompt("Fix it.")).unwrap();
    assert_eq!(action(&mut session, Event::shell("1", "ls")), None);
    MINUTES.store(7, Ordering::Relaxed);
    assert_eq!(action(&mut session, Event::shell("2", "pwd")), Some(Action::Halt));
}

#[test]
fn custom_tool_is_evaluated_by_its_declared_effects() {
    let mut session = Session::new(pipeline("policy.scope.deny = ['db/**']"));
    let mut effects = Effects::default();
    effects.files.push(session.file_effect(Access::Write, "db/schema.sql"));
    let call = ToolCall::new("1", "save_schema", json!({})).with_effects(effects);
    assert_eq!(action(&mut session, Kind::ToolCall(call).into()), Some(Action::Deny));
}

#[test]
fn policy_is_loaded_from_bytes_without_a_cache() {
    let pipeline = guest_pipeline(DENY);
    assert!(pipeline.policies().map(|policy| &policy.name).eq(["guest"]));
    let processed = Session::new(pipeline).process(Event::shell("1", "ls")).unwrap();
    assert_eq!(processed.decision.action(), Some(Action::Deny));
    assert!(processed.evaluations[0].verdict.costs["guest"].fuel > 0);
}

#[test]
fn policy_fault_marks_the_session_unverified() {
    let mut session = Session::new(guest_pipeline("unreachable"));
    session.observe(Event::prompt("Fix it.")).unwrap();
    assert!(session.unverified().unwrap().starts_with("guest/fault"));
}

#[test]
fn configuration_error_has_structured_details() {
    let build = |text| {
        let builder = Pipeline::builder(Settings::parse(text, "my.toml")?);
        builder.cache(CACHE.home.join(".cache/fusebox")).build()
    };
    for (text, kind, key, line) in [
        ("\n= 1", ConfigErrorKind::Syntax, None, Some(2)),
        ("\nchek = 'x'", ConfigErrorKind::Value, Some("chek"), Some(2)),
        ("bundles = ['oci://a/b']", ConfigErrorKind::Value, Some("bundles"), Some(1)),
        ("server.url = 'http://localhost'", ConfigErrorKind::Value, None, None),
        ("[policy.budget]\n\nmax = 1", ConfigErrorKind::Policy, Some("policy.budget.max"), Some(3)),
    ] {
        let error = build(text).unwrap_err();
        let found = (error.kind(), error.key(), error.position().map(|(_, line)| line));
        assert_eq!(found, (kind, key, line), "{error}");
    }
}
