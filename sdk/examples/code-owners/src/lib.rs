use fusebox_sdk::{Action, Event, Finding, Globs, Kind, Path, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const NOT_OURS: Rule = Rule::new("not-ours", "A call changes a file that only others own.").governed_by(&["teams"]);
const MAX_FINDINGS: usize = 5;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct CodeOwners {
    /// The owners that the agent works for, such as `@acme/web`.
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
        // Every read goes into the journal, so there is none for a call that changes nothing.
        let listing = files.first().and_then(|_| Self::READS.iter().find_map(|path| event.read_file(path).ok()));
        let listing = String::from_utf8_lossy(listing.as_deref().unwrap_or_default());
        files.iter().filter_map(|file| self.check(&file.path, &listing)).take(MAX_FINDINGS).collect()
    }
}

impl CodeOwners {
    fn check(&self, path: &Path, listing: &str) -> Option<Finding> {
        let owners = owners_of(path, listing).filter(|owners| !owners.is_empty())?;
        let is_ours = self.teams.iter().any(|team| owners.contains(&team.as_str()));
        let (name, owners) = (path.short(), owners.join(" "));
        let remedy = "Describe the change that you need there, and leave it to its owners.";
        // One approval then covers all that these owners have.
        (!is_ours).then(|| NOT_OURS.finding(Action::Ask, format!("{name} belongs to {owners}"), remedy).about(owners))
    }
}

/// The last line that matches wins.
fn owners_of<'a>(path: &Path, listing: &'a str) -> Option<Vec<&'a str>> {
    listing.lines().rev().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        Globs::from_iter([words.next()?]).matches(path).then(|| words.collect())
    })
}

fusebox_sdk::export_policy!(CodeOwners);
