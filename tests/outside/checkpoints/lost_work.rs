//! The user is told when a turn has removed work that git does not have.

use std::fs;

use super::{
    NOTES, notice, project, remove, script, start, suggested_checkpoint, text, undo, write_file,
};
use crate::live::{AGENTS, Client};
use crate::test_env::TestEnv;

#[test]
fn one_notice_names_the_files_and_the_model_does_not_get_it() {
    for agent in AGENTS {
        let env = project();
        let client = Client::new(&env, agent);
        client.prompt("Tidy up.");
        assert!(client.run("rm notes.md", || remove(&env, "notes.md")).is_null());
        assert!(client.run("echo MODE= > .env", || env.write(".env", "MODE=\n")).is_null());
        let reply = client.finish();
        assert!(notice(&reply).contains("deleted notes.md, and replaced .env"), "{reply}");
        assert!(
            notice(&reply).contains("`fusebox undo --to") && reply.as_object().unwrap().len() == 1
        );
        assert!(client.finish().is_null() && client.prompt("Go on.").is_null());
        assert!(env.run_ok(&["report"]).contains("deleted notes.md"));
        env.run_ok(&["audit"]);
    }
}

#[test]
fn turn_that_was_interrupted_is_reported_at_the_next_prompt() {
    let env = project();
    let client = start(&env);
    script(&client, || remove(&env, "notes.md"));
    let reply = client.prompt("Stop. What did you do?");
    assert!(notice(&reply).contains("The previous turn deleted notes.md"), "{reply}");
    undo(&env, &["--to", suggested_checkpoint(notice(&reply))]);
    assert_eq!(text(&env, "notes.md").unwrap(), NOTES);
}

#[test]
fn only_a_real_loss_brings_a_notice() {
    type Work<'a> = &'a dyn Fn(&TestEnv);
    let rename = |env: &TestEnv| fs::rename(env.project.join("notes.md"), env.project.join("n.md"));
    let cases: [(&str, bool, Work); 11] = [
        ("a reset", true, &|env| env.git("reset -q --hard")),
        ("a rewrite", true, &|env| env.write("notes.md", "# Summary\n")),
        ("an ignored file", true, &|env| remove(env, ".env")),
        ("an addition", false, &|env| env.append("notes.md", "More.\n")),
        ("a small edit", false, &|env| env.write("notes.md", NOTES.replace("only", "one"))),
        ("a new format", false, &|env| env.write("notes.md", NOTES.replace(' ', "\n"))),
        ("a move", false, &|env| rename(env).unwrap()),
        ("a committed file", false, &|env| remove(env, "README.md")),
        ("a log", false, &|env| remove(env, "server.log")),
        ("a stash", false, &|env| env.git("stash -qu")),
        ("a file that was committed first", false, &|env| {
            for arguments in ["add -A", "commit -qm notes", "rm -q notes.md"] {
                env.git(arguments);
            }
        }),
    ];
    for (name, is_loss, work) in cases {
        let env = project();
        env.write("server.log", "started\n");
        let client = start(&env);
        script(&client, || work(&env));
        let reply = client.finish();
        assert_eq!(notice(&reply).contains("fusebox undo"), is_loss, "{name}: {reply}");
    }
}

#[test]
fn agents_own_file_counts_only_from_the_next_turn() {
    let env = project();
    let client = start(&env);
    for name in ["try.py", "feature.py"] {
        write_file(&client, name, &format!("print('{name}')\n"));
    }
    script(&client, || remove(&env, "try.py"));
    assert!(client.finish().is_null());
    client.prompt("Now the docs.");
    script(&client, || remove(&env, "feature.py"));
    assert!(notice(&client.finish()).contains("deleted feature.py"));
}
