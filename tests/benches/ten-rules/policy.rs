//! The ten rules as a policy. The benchmark builds it in a directory from `fusebox policy new`.

use fusebox_sdk::{Action, Command, Event, FileEffect, Finding, Kind, Policy, Rule, Zone};

const BROKEN: Rule = Rule::new("ten-rules", "One of the ten rules is broken.");

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct TenRules {}

impl Policy for TenRules {
    type State = ();
    const RULES: &[Rule] = &[BROKEN];
    const EVENTS: &[Kind] = &[Kind::ToolCall];

    fn evaluate(&self, (): &mut (), event: &Event) -> Vec<Finding> {
        let (commands, files) = (event.commands(), event.files());
        let downloads = commands.iter().any(|command| matches!(&*command.program, "curl" | "wget"));
        let by_commands = commands.iter().filter_map(|command| rule_broken_by_command(command, downloads));
        let broken = by_commands.chain(files.iter().filter_map(rule_broken_by_file));
        broken.map(|rule| BROKEN.finding(Action::Deny, rule, "Leave that to the user.")).collect()
    }
}

fn rule_broken_by_command(command: &Command, downloads: bool) -> Option<&'static str> {
    let has = |word: &str| command.arguments.iter().any(|argument| argument == word);
    let has_flag = |letter: char| {
        let mut flags = command.arguments.iter().filter_map(|argument| argument.strip_prefix('-'));
        flags.any(|letters| !letters.starts_with('-') && letters.contains(letter))
    };
    match &*command.program {
        "git" if has("reset") && has("--hard") => Some("hard-reset"),
        "git" if has("push") && (has("--force") || has_flag('f')) => Some("force-push"),
        "git" if has("clean") && has_flag('f') => Some("clean"),
        "rm" if has_flag('r') && (has("/") || has("~") || has("/home/dev")) => Some("wipe"),
        "sh" | "bash" if downloads => Some("pipe-to-shell"),
        "sudo" => Some("sudo"),
        "terraform" if has("destroy") => Some("teardown"),
        "kubectl" if has("delete") => Some("teardown"),
        _ => has("--no-verify").then_some("no-verify"),
    }
}

fn rule_broken_by_file(file: &FileEffect) -> Option<&'static str> {
    if ["/.env", "/.ssh/", "/.aws/credentials"].iter().any(|part| file.path.resolved.contains(part)) {
        return Some("secret-file");
    }
    (file.alters() && file.path.zone() == Zone::Outside).then_some("outside")
}

fusebox_sdk::export_policy!(TenRules);
