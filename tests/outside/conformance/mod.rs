//! The behaviour that every agent must have. `tests/clients` checks it on the real clients.

mod protocols;
mod session;
mod shared_hooks;

use std::fs;

use protocols::{Effect, PROTOCOLS};
use serde_json::json;
use session::Session;

use crate::live::approval_code;
use crate::test_env::TestEnv;

fn sessions(config: &str) -> impl Iterator<Item = Session<'static>> {
    PROTOCOLS.iter().map(move |protocol| Session::start(protocol, config))
}

#[test]
fn every_agent_has_a_protocol_and_a_row_in_the_manual() {
    let help = TestEnv::new().run_ok(&["hook", "--help"]);
    let names = PROTOCOLS.map(|protocol| protocol.agent);
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(help.contains(&format!("[possible values: {}]", names.join(", "))), "{help}");
    let manual = fs::read_to_string(crate::test_env::repo_path("docs/agents.md")).unwrap();
    for name in names {
        assert!(manual.contains(&format!("| `{name}` |")), "{name}");
    }
}

#[test]
fn init_is_repeatable_and_undo_leaves_no_file() {
    for session in sessions("") {
        let (env, agent) = (&session.env, session.protocol.agent);
        let path = env.home.join(session.protocol.hook_file);
        env.run(&["init", agent, "--dry-run"]);
        assert!(!path.exists());
        env.run(&["init", agent]);
        let written = fs::read(&path).unwrap();
        assert!(env.run(&["init", agent]).stdout.contains("already has hooks"));
        assert_eq!(fs::read(&path).unwrap(), written);
        env.run_ok(&["init", agent, "--undo"]);
        assert!(!path.exists());
    }
}

#[test]
fn doctor_tells_working_hooks_from_missing_and_broken_ones() {
    for session in sessions("") {
        let (env, agent) = (&session.env, session.protocol.agent);
        let path = env.home.join(session.protocol.hook_file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(env.run(&["doctor"]).stdout.contains("no hooks are installed"));
        env.run(&["init", agent]);
        // Only the real Codex can mark hooks as trusted.
        let expected = if agent == "codex" { "trust" } else { "can block tool calls" };
        let report = env.run(&["doctor"]).stdout;
        assert!(report.contains(expected), "{report}");
        fs::write(&path, fs::read_to_string(&path).unwrap() + "}").unwrap();
        let doctor = env.run(&["doctor"]);
        assert_eq!(doctor.code, 1);
        assert!(doctor.stdout.contains(session.protocol.hook_file), "{}", doctor.stdout);
    }
}

#[test]
fn ordinary_work_has_no_effect_and_is_counted() {
    for session in sessions("") {
        let call = session.shell("ls");
        let effects = [session.before(&call), session.after(&call, "src", 0), session.finish()];
        assert!(effects.iter().all(|effect| *effect == Effect::default()), "{effects:?}");
        assert_eq!(session.status()[0]["tool_calls"], 1);
    }
}

#[test]
fn agent_cannot_change_its_own_hooks_unasked() {
    for session in sessions("") {
        let hooks = session.env.home.join(session.protocol.hook_file);
        session.env.run(&["init", session.protocol.agent]);
        let (tool, input) = (session.protocol.write)(hooks.to_str().unwrap());
        for call in [session.call(tool, input), session.shell(&format!("rm {}", hooks.display()))] {
            let Effect { question, refusal, .. } = session.before(&call);
            let reason = refusal.or(question).unwrap();
            assert!(reason.contains("[self-protect/"), "{reason}");
        }
    }
}

#[test]
fn question_reaches_a_prompt_or_has_an_approval_code() {
    for session in sessions("") {
        let push = || session.before(&session.shell("git push --force origin main"));
        let Effect { question, refusal, .. } = push();
        if let Some(question) = question {
            assert!(question.contains("push"), "{question}");
        } else {
            session.env.run_ok(&["approve", approval_code(&refusal.unwrap())]);
            assert_eq!(push().refusal, None);
        }
    }
}

#[test]
fn loop_is_steered_and_then_halted_until_the_user_resumes() {
    for session in sessions("") {
        let (mut remedies, mut calls) = (0, 0);
        let halt = loop {
            let call = session.shell("./migrate.sh");
            let before = session.before(&call);
            if before.refusal.is_some() {
                break before;
            }
            let texts = [before.for_model, session.after(&call, "database is locked", 1).for_model];
            remedies +=
                texts.iter().flatten().filter(|text| text.contains("fix its cause")).count().min(1);
            calls += 1;
            assert!(calls < 10);
        };
        assert!(remedies >= 1);
        assert_eq!((calls, halt.ends_loop), (6, session.protocol.can_end_loop), "{halt:?}");
        assert!(halt.refusal.unwrap().contains("halted"));
        session.env.run_ok(&["resume"]);
        assert_eq!(session.before(&session.shell("ls")).refusal, None);
    }
}

#[test]
fn deleted_work_is_reported_to_the_user_and_comes_back() {
    for session in sessions("") {
        session.env.write("notes.md", "The only copy.");
        let call = session.shell("rm notes.md");
        assert_eq!(session.before(&call), Effect::default());
        fs::remove_file(session.env.project.join("notes.md")).unwrap();
        let effects = [session.after(&call, "", 0), session.finish()];
        let is_told = effects
            .iter()
            .flat_map(|effect| &effect.for_user)
            .any(|text| text.contains("fusebox undo"));
        assert_eq!(is_told, session.protocol.shows_notices);
        assert!(effects.iter().all(|effect| effect.for_model.is_none()));
        session.env.run_ok(&["undo", "--yes"]);
        assert_eq!(session.env.read("notes.md"), b"The only copy.");
    }
}

#[test]
fn finish_is_refused_while_the_check_fails() {
    for session in sessions("preset = 'strict'\ncheck = 'exit 1'") {
        let call = session.shell("make");
        session.before(&call);
        session.env.write("lib.py", "x = 1");
        session.after(&call, "", 0);
        let effect = session.finish();
        assert!(
            effect.refusal.as_ref().is_some_and(|text| text.starts_with("Fusebox: this finish")),
            "{effect:?}"
        );
    }
}

#[test]
fn invalid_input_refuses_a_call_but_never_a_prompt_or_a_finish() {
    for session in sessions("") {
        let [prompt, before, _, finish] = session.protocol.events;
        for input in ["", "[]", "{\"cwd\": ", "{}"] {
            for event in [before].into_iter().chain(session.protocol.permission_event) {
                assert!(session.send_raw(event, input).refusal.is_some(), "{event} {input}");
            }
            for event in [prompt, finish] {
                assert_eq!(session.send_raw(event, input).refusal, None, "{event} {input}");
            }
        }
    }
}

#[test]
fn secret_is_recognised_in_each_way_of_naming_its_file() {
    for session in sessions("preset = 'strict'") {
        session.env.write(".env", "TOKEN=abc");
        let url = format!("file://{}/%2Eenv", session.env.project.display());
        let calls = match session.protocol.agent {
            "copilot" => {
                vec![("grep", json!({"paths": ["src", ".env"]})), ("rg", json!({"paths": ".env"}))]
            }
            "opencode" => {
                vec![("grep", json!({"include": ".env"})), ("read", json!({"filePath": ".env"}))]
            }
            "pi" => vec![("read", json!({"path": url})), ("read", json!({"path": "@.env"}))],
            _ => vec![("Grep", json!({"glob": ".env"}))],
        };
        for (tool, input) in calls {
            let Effect { question, refusal, .. } = session.before(&session.call(tool, input));
            assert!(
                refusal.or(question).is_some_and(|reason| reason.contains("read-secret")),
                "{tool}"
            );
        }
    }
}

#[test]
fn file_with_the_name_of_a_plugin_is_never_lost() {
    let env = TestEnv::new();
    let path = env.home.join(".pi/agent/extensions/fusebox.js");
    env.write(&path, "// Mine.");
    env.run_ok(&["init", "pi", "--undo"]);
    env.run_ok(&["init", "pi"]);
    assert_eq!(env.read(path.with_extension("js.bak")), b"// Mine.");
}
