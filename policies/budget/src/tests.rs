use fusebox_sdk::Action::{Ask, Halt, Steer};
use fusebox_sdk::Kind;
use fusebox_sdk::testing::{Harness, TestEvent};

use super::Budget;

fn budget(settings: &str) -> Harness<Budget> {
    Harness::with_settings(settings).unwrap()
}

fn dollar() -> TestEvent {
    TestEvent::reply("").with_usage(1000, Some(1.0))
}

fn failed_check() -> TestEvent {
    TestEvent::check(&["test_a"])
}

#[test]
fn rising_cost_warns_once_and_halts_once() {
    let verdicts = budget(r#"{"max_usd": 10}"#).send_all(vec![dollar(); 12]);
    assert_eq!(verdicts, [(8, "max-usd", Steer), (10, "max-usd", Halt)]);
}

#[test]
fn subagents_share_the_budget() {
    let verdicts = budget(r#"{"max_usd": 2}"#).send_all([dollar(), dollar().in_subagent("a")]);
    assert_eq!(verdicts, [(2, "max-usd", Halt)]);
}

#[test]
fn prompt_resets_only_a_per_turn_budget() {
    let events = [dollar(), TestEvent::prompt("go on"), dollar()];
    assert_eq!(budget(r#"{"max_usd": 2}"#).send_all(events.clone()), []);
    assert_eq!(
        budget(r#"{"max_usd": 2, "per": "session"}"#).send_all(events),
        [(3, "max-usd", Halt)]
    );
}

#[test]
fn synthetic_prompt_resets_nothing() {
    let mut synthetic = TestEvent::prompt("<task-notification>");
    synthetic.prompt.as_mut().unwrap().from_person = false;
    assert_eq!(
        budget(r#"{"max_usd": 2}"#).send_all([dollar(), synthetic, dollar()]),
        [(3, "max-usd", Halt)]
    );
}

#[test]
fn resume_resets_rounds_but_not_spending() {
    let resume = TestEvent::new(Kind::Resume);
    let call = TestEvent::shell("ls");
    let spend = budget(r#"{"max_usd": 1}"#).send_all([dollar(), resume.clone(), call.clone()]);
    assert_eq!(spend, [(1, "max-usd", Halt), (3, "max-usd", Halt)]);
    let rounds = budget(r#"{"max_iterations": 1}"#).send_all([failed_check(), resume, call]);
    assert_eq!(rounds, [(1, "max-iterations", Halt)]);
}

#[test]
fn unpriced_model_is_charged_by_tokens() {
    let verdicts =
        budget(r#"{"max_usd": 1}"#)
            .send_all(vec![TestEvent::reply("").with_usage(70_000, None); 3]);
    assert_eq!(verdicts, [(1, "unpriced-model", Steer), (3, "max-usd", Halt)]);
}

#[test]
fn rounds_count_changes_since_the_last_pass() {
    let rerun = failed_check().unchanged();
    let events = [
        failed_check(),
        failed_check(),
        TestEvent::check(&[]),
        failed_check(),
        rerun,
        failed_check(),
        failed_check(),
    ];
    assert_eq!(budget(r#"{"max_iterations": 3}"#).send_all(events), [(7, "max-iterations", Halt)]);
}

#[test]
fn only_supervisor_rounds_count_in_a_supervised_run() {
    let supervised = failed_check().run_by(fusebox_sdk::Runner::Supervisor);
    let prompt = TestEvent::prompt("round two");
    let events = [
        supervised.clone().unchanged(),
        failed_check(),
        failed_check(),
        supervised.clone(),
        prompt,
        TestEvent::check(&[]),
        supervised,
    ];
    assert_eq!(budget(r#"{"max_iterations": 2}"#).send_all(events), [(7, "max-iterations", Halt)]);
}

#[test]
fn call_limit_applies_to_each_round() {
    let call = || TestEvent::shell("ls");
    let events = [call(), call(), failed_check(), call(), call(), call()];
    let verdicts = budget(r#"{"max_tool_calls_per_round": 2}"#).send_all(events);
    assert_eq!(verdicts, [(6, "max-tool-calls-per-round", Halt)]);
}

#[test]
fn tokens_and_steps_have_separate_limits() {
    let settings =
        r#"{"max_total_tokens": 3000, "max_tokens_per_round": 2000, "max_steps": 4, "warn_at": 1}"#;
    let expected =
        [(2, "max-tokens-per-round", Halt), (3, "max-total-tokens", Halt), (4, "max-steps", Halt)];
    assert_eq!(budget(settings).send_all(vec![dollar(); 4]), expected);
}

#[test]
fn waiting_for_the_user_is_not_working_time() {
    let call = |minute: u64| TestEvent::shell("ls").at(minute * 60);
    let events =
        [call(0), call(5), TestEvent::prompt("back from lunch").at(6000), call(102), call(105)];
    assert_eq!(
        budget(r#"{"max_minutes": 10, "per": "session"}"#).send_all(events),
        [(5, "max-minutes", Halt)]
    );
}

#[test]
fn error_names_the_invalid_setting() {
    for (settings, error) in [
        (r#"{"max_dollars": 5}"#, "max_dollars: unknown setting `max_dollars`"),
        (
            r#"{"max_usd": 0}"#,
            "max_usd: invalid value: 0, expected a number above zero, or \"off\"",
        ),
        (r#"{"warn_at": 80}"#, "warn_at: expected a fraction above 0 and at most 1, such as 0.8"),
    ] {
        assert_eq!(Harness::<Budget>::with_settings(settings).err().unwrap().to_string(), error);
    }
}

#[test]
fn default_limit_asks_while_the_turn_makes_progress() {
    let spend = |usd| TestEvent::reply("").with_usage(1000, Some(usd));
    let edit = || TestEvent::edit("a.py", "a", "b");
    let events = || [spend(20.0), edit(), spend(6.0), edit(), spend(25.0)];
    let run = |settings| Harness::<Budget>::with_settings(settings).unwrap().send_all(events());
    let by_default = [(1, "max-usd", Steer), (4, "max-usd", Ask), (5, "max-usd", Halt)];
    assert_eq!(run("{}"), by_default);
    assert_eq!(run(r#"{"max_usd": 25}"#)[1], (3, "max-usd", Halt));
}

/// Monday, 2 February 2026, at midnight UTC.
const MONDAY: u64 = 1_769_990_400;
const HOUR: u64 = 3600;

fn is_halted_at(budget: &mut Harness<Budget>, time: u64) -> bool {
    budget.next_session();
    budget.verdicts(&TestEvent::prompt("go on").at(time)).iter().any(|&(_, action)| action == Halt)
}

#[test]
fn calendar_limit_holds_until_the_next_period_starts_in_its_zone() {
    for (settings, end) in [
        (r#"{"max_usd_per_day": 1}"#, MONDAY + 24 * HOUR),
        (r#"{"max_usd_per_day": 1, "utc_offset_hours": 5.5}"#, MONDAY + 18 * HOUR + HOUR / 2),
        (r#"{"max_usd_per_day": 1, "utc_offset_hours": -8}"#, MONDAY + 8 * HOUR),
        (r#"{"max_usd_per_week": 1}"#, MONDAY + 7 * 24 * HOUR),
        (r#"{"max_usd_per_month": 1}"#, MONDAY + 27 * 24 * HOUR),
    ] {
        let mut budget = budget(settings);
        budget.send(&dollar().at(MONDAY + HOUR));
        assert!(is_halted_at(&mut budget, end - 1), "{settings}");
        assert!(!is_halted_at(&mut budget, end), "{settings}");
    }
}

#[test]
fn user_is_warned_once_at_four_fifths_of_a_daily_limit() {
    let (mut budget, call) = (budget(r#"{"max_usd_per_day": 5}"#), TestEvent::shell("ls"));
    assert_eq!(budget.send_all([dollar(), dollar(), dollar(), call.clone()]), []);
    assert_eq!(budget.take_notices(), []);
    assert_eq!(budget.send_all([dollar(), call.clone(), call]), []);
    let notices = budget.take_notices();
    assert!(
        matches!(&notices[..], [(_, text)] if text.contains("4 of 5 dollars today (UTC)")),
        "{notices:?}"
    );
}

#[test]
fn unpriced_tokens_and_other_users_count_as_configured() {
    let other = TestEvent::reply("")
        .with_usage(200_000, None)
        .in_context(|context| context.user = Some("other".into()));
    for (scope, expected) in [("user", false), ("project", true), ("label:team", false)] {
        let mut budget = budget(&format!(r#"{{"max_usd_per_day": 1, "shared_by": "{scope}"}}"#));
        budget.send(&other);
        assert_eq!(is_halted_at(&mut budget, 0), expected, "{scope}");
    }
}
