//! Property tests of the engine, which run the standard policies.

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::event::{Event, Outcome, Tokens, Usage};
use crate::facts::{Analyzer, PathResolver, Prices, Tracker};
use crate::settings::{Preset, Settings};
use crate::testing::cache_dir;

static SPECS: LazyLock<Vec<PolicySpec>> =
    LazyLock::new(|| Settings::preset(Preset::Strict).unwrap().policies);
static UNPOOLED: LazyLock<Arc<Sandbox>> =
    LazyLock::new(|| Sandbox::new(Some(&cache_dir()), Pooling::Off, Compiler::InProcess).unwrap());

fn step() -> impl Strategy<Value = Vec<Event>> {
    let command = prop::sample::select(&["pytest", "rm -r tests", "git push", "cat .env"][..]);
    let call = prop_oneof![
        command.prop_map(|command| Event::shell("id", command)),
        ("(src|tests)/a\\.py", "assert [12]", "assert [12]").prop_map(|(path, old, new)| {
            Event::tool_call(
                "id",
                "Edit",
                json!({"file_path": path, "old_string": old, "new_string": new}),
            )
        }),
    ];
    let outcome = prop::sample::select(&[Outcome::Succeeded, Outcome::Failed][..]);
    let usage =
        |input| Usage::new(Some("gpt-5.5".to_owned()), Tokens { input, ..Tokens::default() });
    prop_oneof![
        6 => (call, outcome, "[ab]").prop_map(|(call, outcome, output)| vec![call, Event::tool_result("id", outcome, output)]),
        2 => (0..400_000u64).prop_map(move |input| vec![Event::model_reply("", 1, usage(input))]),
        1 => Just(vec![Event::finish_attempt("done"), Event::prompt("go on")]),
    ]
}

/// Generates the events of a session, with their facts.
fn session() -> impl Strategy<Value = Vec<Arc<Event>>> {
    prop::collection::vec(step(), 1..16).prop_map(|steps| {
        let (paths, prices, mut tracker) =
            (PathResolver::recorded(Some("/p")), Prices::default(), Tracker::default());
        let analyze = |mut event| {
            Analyzer { paths: &paths, prices: &prices, check: None }.analyze(&mut event);
            tracker.record(event)
        };
        steps.into_iter().flatten().flat_map(analyze).map(Arc::new).collect()
    })
}

fn evaluate_all(
    sandbox: &Arc<Sandbox>,
    specs: &[PolicySpec],
    events: &[Arc<Event>],
) -> (Vec<Verdict>, PolicyStates) {
    let engine = Engine::load(sandbox, specs).unwrap();
    let (mut states, ledger) = (PolicyStates::new(), Arc::default());
    let sources = Sources {
        context: &Arc::default(),
        files: FileSource::Absent,
        ledger: LedgerSource::Live(&ledger, crate::ledger::Slot::default()),
    };
    (
        events
            .iter()
            .map(|event| engine.evaluate(&mut states, event, sources, &[]).unwrap())
            .collect(),
        states,
    )
}

proptest! {
    #![proptest_config(crate::testing::seeded(16))]

    #[test]
    fn same_events_give_same_findings_state_and_fuel(events in session()) {
        let pooled = Sandbox::new(Some(&cache_dir()), Pooling::Private { threads: 1 }, Compiler::InProcess).unwrap();
        let first = evaluate_all(&UNPOOLED, &SPECS, &events);
        prop_assert!(first.0.iter().flat_map(|verdict| verdict.costs.values()).all(|cost| cost.fuel > 0));
        prop_assert_eq!(&evaluate_all(&UNPOOLED, &SPECS, &events), &first);
        prop_assert_eq!(&evaluate_all(&pooled, &SPECS, &events), &first);
    }

    #[test]
    fn policy_order_does_not_affect_verdicts(events in session(), shuffled in Just(SPECS.clone()).prop_shuffle()) {
        prop_assert_eq!(evaluate_all(&UNPOOLED, &shuffled, &events), evaluate_all(&UNPOOLED, &SPECS, &events));
    }

    #[test]
    fn adding_a_policy_never_weakens_a_decision(events in session(), subset in prop::sample::subsequence(SPECS.clone(), 0..SPECS.len())) {
        for (fewer, all) in evaluate_all(&UNPOOLED, &subset, &events).0.iter().zip(evaluate_all(&UNPOOLED, &SPECS, &events).0) {
            prop_assert!(fewer.decision.action() <= all.decision.action());
            prop_assert!(fewer.decision.findings().iter().all(|finding| all.decision.findings().contains(finding)));
        }
    }
}
