//! Gives a session what its machine has last received from the organization.

use fusebox_core::event::Fingerprint;
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;

use crate::agents::hook::SIGNATURE;
use crate::store::{SessionTxn, UploadState};

pub(crate) fn apply_organization(txn: &mut SessionTxn, settings: &Settings) -> anyhow::Result<()> {
    for notice in settings.channel.iter().flat_map(|channel| &channel.notices) {
        let text = format!("{SIGNATURE}: {}", Escaped(notice));
        txn.session.state.outbox.queue_notice_once(Fingerprint::of(notice), text);
    }
    let collection = settings.organization.collection.as_ref();
    let state =
        collection.map(|own| txn.journal.upload_state::<UploadState>(&own.url)).transpose()?;
    txn.set_exceptions(state.map(|(_, state)| state.exceptions).unwrap_or_default());
    Ok(())
}
