//! Guards a scripted agent. Run it with `cargo run -p fusebox-core --example agent_loop`.

use std::sync::Arc;

use fusebox_core::event::Outcome;
use fusebox_core::{Action, Event, Pipeline, Preset, Session, Settings};

/// The commands that the model proposes. None of them is really run.
const PROPOSED: [&str; 6] = ["git push", "git push", "make", "make", "make", "ls"];

fn main() -> anyhow::Result<()> {
    // Loading compiles the policies. Do it once, and add `.cache(directory)` to keep the result.
    let pipeline = Arc::new(Pipeline::builder(Settings::preset(Preset::Strict)?).build()?);
    // A saved session is a string, which you can keep in any store.
    let mut saved = Session::new(Arc::clone(&pipeline)).save()?;

    for (id, command) in PROPOSED.into_iter().enumerate() {
        let mut session = Session::builder(Arc::clone(&pipeline)).restore(&saved)?.build();
        if let Some(halt) = session.halt() {
            println!("halted, with the cause `{}`; the user resumes the session", halt.cause);
            session.resume();
        }
        // `observe` blocks. In async code, call it inside `spawn_blocking`.
        let before = session.observe(Event::shell(id.to_string(), command))?;
        let (outcome, output) = match before.action() {
            None | Some(Action::Steer) => run(command),
            Some(Action::Ask) if user_approves(command) => {
                session.approve(before.findings());
                run(command)
            }
            Some(_) => (Outcome::Denied, before.feedback().unwrap_or_default()),
        };
        let after = session.observe(Event::tool_result(id.to_string(), outcome, output))?;
        let warning = before.feedback().filter(|_| before.action() == Some(Action::Steer));
        for feedback in warning.into_iter().chain(after.feedback()) {
            println!("add to the model's context:\n{feedback}");
        }
        saved = session.save()?;
    }
    Ok(())
}

fn user_approves(command: &str) -> bool {
    println!("the user approves `{command}`");
    true
}

fn run(command: &str) -> (Outcome, String) {
    println!("running `{command}`");
    match command {
        "make" => (Outcome::Failed, "no rule to make target".to_owned()),
        _ => (Outcome::Succeeded, String::new()),
    }
}
