use fusebox_sdk::{Action, Event, Finding, Globs, Kind, Path, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const NOT_OURS: Rule = Rule::new("not-ours", "A call changes a file that belongs only to other teams.").governed_by(&["teams"]);

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct CodeOwners {
    /// The teams that the agent works for, such as `@acme/web`.
    teams: Vec<String>,
}

impl Policy for CodeOwners {
    type State = ();
    const RULES: &[Rule] = &[NOT_OURS];
    const EVENTS: &[Kind] = &[Kind::ToolCall];
    const READS: &[&str] = &[".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

    fn evaluate(&self, (): &mut (), event: &Event) -> Vec<Finding> {
        let mut files = event.files();
        files.retain(|file| file.alters() && file.path.relative.is_some());
        // Every read is recorded in the journal, so skip it when the call changes no files.
        let listing = files.first().and_then(|_| Self::READS.iter().find_map(|path| event.read_file(path).ok()));
        let listing = String::from_utf8_lossy(listing.as_deref().unwrap_or_default());
        files.iter().filter_map(|file| self.check(&file.path, &listing)).collect()
    }
}

impl CodeOwners {
    fn check(&self, path: &Path, listing: &str) -> Option<Finding> {
        let owners = owners_of(path, listing).filter(|owners| !owners.is_empty())?;
        let is_ours = self.teams.iter().any(|team| owners.contains(&team.as_str()));
        let (name, owners) = (path.short(), owners.join(" "));
        let remedy = "Describe the change that you need, and ask the owners to make it.";
        // The target is the owners, so one approval covers all of their files. The message says so.
        (!is_ours).then(|| NOT_OURS.finding(Action::Ask, format!("this call changes files of {owners}, such as {name}"), remedy).about(owners))
    }
}

/// Returns the owners from the last line that matches the path.
fn owners_of<'a>(path: &Path, listing: &'a str) -> Option<Vec<&'a str>> {
    listing.lines().rev().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        Globs::from_iter([words.next()?]).matches(path).then(|| words.collect())
    })
}

fusebox_sdk::export_policy!(CodeOwners);
