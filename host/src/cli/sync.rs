//! The `sync` command.

use std::io::Write;

use clap::Args;
use fusebox_core::text::Escaped;
use serde_json::json;

use super::exit::Exit;
use super::output::{self, print_error, print_json};
use crate::admin::Admin;
use crate::config::{FollowedChannel, MachineFile};
use crate::setup::{describe_channel, describe_collection};
use crate::sync::{self, Synchronizer};
use crate::term::count;

#[derive(Args)]
pub(super) struct SyncArgs {
    /// Print the machine's state as JSON
    #[arg(long)]
    json: bool,
    /// Take only the steps that are due, and print nothing. Hooks start this
    #[arg(long = sync::BACKGROUND_FLAG, hide = true)]
    pub(super) is_background: bool,
}

impl SyncArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let organization = MachineFile::of_organization()?.map(|file| file.organization);
        let (admin, organization) = (Admin::open()?, organization.unwrap_or_default());
        let synchronizer = Synchronizer { admin: &admin, organization: &organization };
        if self.is_background {
            return synchronizer.run_in_background().map(|()| Exit::Success);
        }
        let (outcome, late) = (synchronizer.run(true)?, sync::send_unsent_events(&admin.journal));
        let errors: Vec<_> = outcome.errors().chain(late.as_ref().err()).collect();
        let uploaded = outcome.upload.iter().flatten().map(|own| own.records).sum::<usize>();
        if self.json {
            let errors: Vec<_> = errors.iter().map(|error| format!("{error:#}")).collect();
            let status = sync::machine_status(&admin.home);
            print_json(
                &json!({ "machine": status, "uploaded_records": uploaded, "errors": errors }),
            )?;
            return Ok(if errors.is_empty() { Exit::Success } else { Exit::Error });
        }

        let mut lines = Vec::new();
        if let Ok(Some(channel)) = FollowedChannel::find(&admin.home) {
            let stays = channel
                .in_force()
                .ok()
                .map(|(own, _)| format!("{} {} stays in force", own.name, own.version));
            lines.extend(
                describe_channel(&channel).ok().or(stays).map(|text| format!("Channel: {text}.")),
            );
        }
        if let Some(Ok(text)) =
            organization.collection.as_ref().map(|own| describe_collection(own, &admin.journal))
        {
            lines.push(format!("Collection: sent {}; {text}.", count(uploaded, "record")));
        }
        if let &Ok(sent @ 1..) = &late {
            lines.push(format!("Sent {} that the server had missed.", count(sent, "event")));
        }
        if lines.is_empty() && errors.is_empty() {
            lines.push(
                "This machine has no channel and no collection, so there is nothing to do."
                    .to_owned(),
            );
        }
        lines.iter().try_for_each(|line| writeln!(output::stdout(), "{}", Escaped(line)))?;
        for error in &errors {
            print_error(format_args!("{error:#}"));
        }
        Ok(if errors.is_empty() { Exit::Success } else { Exit::Error })
    }
}
