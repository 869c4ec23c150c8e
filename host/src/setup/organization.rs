//! Describes a managed machine's channel and uploads. An error means that something needs attention.

use anyhow::ensure;
use fusebox_core::settings::Collection;
use jiff::Timestamp;

use crate::config::FollowedChannel;
use crate::journal::Journal;
use crate::store::UploadState;
use crate::term;

pub(crate) fn describe_channel(channel: &FollowedChannel) -> anyhow::Result<String> {
    let ((bundle, _), state) = (channel.in_force()?, &channel.state);
    let shadow = state.shadow.as_ref().map(|own| format!(", and {} in shadow mode", own.version));
    let summary = format!(
        "{} {} is in force{}, as of {}",
        bundle.name,
        bundle.version,
        shadow.unwrap_or_default(),
        ago(state.refreshed)
    );
    let problem = state.problem.as_deref().unwrap_or_default();
    ensure!(problem.is_empty(), "{summary}, because the last refresh failed: {problem}");
    Ok(summary)
}

pub(crate) fn describe_collection(
    collection: &Collection,
    journal: &Journal,
) -> anyhow::Result<String> {
    let (_, UploadState { contact, problem, .. }) = journal.upload_state(&collection.url)?;
    let summary = format!(
        "the journal goes to {}, {} prompts, commands and outputs; last upload: {}; waiting: {}",
        collection.url,
        if collection.send_content { "with" } else { "without" },
        ago(contact),
        term::count(journal.count_not_uploaded(&collection.url, None)?, "record")
    );
    ensure!(
        problem.is_none(),
        "{summary}; the last attempt failed: {}",
        problem.unwrap_or_default()
    );
    Ok(summary)
}

fn ago(time: Option<Timestamp>) -> String {
    let elapsed = |time| format!("{} ago", term::duration(Timestamp::now().duration_since(time)));
    time.map_or("never".to_owned(), elapsed)
}
