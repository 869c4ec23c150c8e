//! Sends the journal's records to the organization's server, and applies what it replies.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::settings::Collection;
use fusebox_core::text::one_line;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::withhold::withhold;
use crate::admin::Admin;
use crate::config::{ChannelState, FollowedChannel, Home};
use crate::journal::{Journal, SessionKey, SessionLifecycle, StoredRecord};
use crate::remote::ServerClient;
use crate::remote::upload::{MAX_UPLOAD_BYTES, MachineStatus, Upload, UploadReply, UploadedChain};
use crate::store::{HOST_VERSION, Record, UploadState};

const BATCH_RECORDS: i64 = 1000;
const BATCH_BYTES: i64 = 2 << 20;
/// A larger record is sent without its content, so that it cannot hold up the others.
const MAX_RECORD_BYTES: usize = MAX_UPLOAD_BYTES / 4 * 3;
const MAX_PROBLEM_CHARS: usize = 500;

#[derive(Default)]
pub(crate) struct Uploaded {
    pub(crate) records: usize,
    pub(super) waiting_since: Option<Timestamp>,
}

struct Uploader<'a> {
    admin: &'a Admin,
    collection: &'a Collection,
    position: i64,
    state: UploadState,
}

/// Uploads every record that the server has not confirmed. A failure is stored for `status`.
pub(super) fn upload(admin: &Admin, collection: &Collection) -> anyhow::Result<Uploaded> {
    let (position, state) = admin.journal.upload_state(&collection.url)?;
    let mut uploader = Uploader { admin, collection, position, state };
    let outcome = uploader.run();
    if let Err(error) = &outcome {
        uploader.state.problem = Some(one_line(&format!("{error:#}"), MAX_PROBLEM_CHARS));
        let Uploader { position, state, .. } = &uploader;
        admin
            .journal
            .write(|commit| commit.save_upload_state(&collection.url, *position, state))?;
    }
    outcome.with_context(|| format!("cannot upload to {}", collection.url))
}

pub(crate) fn machine_status(home: &Home) -> MachineStatus {
    let mut status = MachineStatus {
        hostname: whoami::hostname().unwrap_or_default(),
        account: crate::workspace::account(),
        fusebox: HOST_VERSION.to_owned(),
        ..MachineStatus::default()
    };
    match FollowedChannel::find(home) {
        Ok(None) => {}
        Ok(Some(channel)) => {
            let failure = channel.in_force().err().map(|error| format!("{error:#}"));
            let ChannelState { bundle, shadow, refreshed, problem, .. } = channel.state;
            let [bundle, shadow] = [bundle, shadow].map(|own| own.filter(|_| failure.is_none()));
            status.channel = Some(channel.settings.reference);
            (status.version, status.digest) =
                bundle.map(|bundle| (bundle.version.to_string(), bundle.digest)).unzip();
            status.shadow = shadow.map(|shadow| shadow.version.to_string());
            (status.refreshed, status.problem) = (refreshed, failure.or(problem));
        }
        Err(error) => status.problem = Some(format!("{error:#}")),
    }
    status
}

impl Uploader<'_> {
    fn run(&mut self) -> anyhow::Result<Uploaded> {
        let (journal, url) = (&self.admin.journal, &self.collection.url);
        let client = ServerClient::for_upload(&self.collection.server())?;
        if journal.identity()?.is_none() {
            journal.write(|commit| commit.append(&Record::Collection { server: url.clone() }))?;
        }
        let identity = journal.identity()?.context("the journal has no first record")?;
        let (status, mut uploaded) = (machine_status(&self.admin.home), Uploaded::default());
        let mut has_gone_back = false;
        loop {
            let records = next_batch(journal, self.position)?;
            let (after, count) = (self.position, records.len());
            let last = records.last().map_or(after, |record| record.id);
            let chains = self.group(records)?;
            let upload =
                Upload { journal: identity.clone(), status: status.clone(), after, last, chains };
            let reply = send(&client, journal, upload)?;
            // The server asks for earlier records if it has been restored from a backup.
            if reply.position != last {
                ensure!(
                    reply.position < after && !std::mem::replace(&mut has_gone_back, true),
                    "the server did not confirm the records"
                );
                self.position = reply.position;
                continue;
            }
            uploaded.records += count;
            self.confirm(&reply)?;
            // An earlier batch could bring an answer that a record in a later one has already used.
            if journal.count_not_uploaded(url, None)? == 0 || count == 0 {
                reply.answers.iter().try_for_each(|answer| self.admin.apply_answer(answer))?;
                return Ok(Uploaded { waiting_since: reply.waiting_since, ..uploaded });
            }
        }
    }

    fn confirm(&mut self, reply: &UploadReply) -> anyhow::Result<()> {
        let (url, contact) = (&self.collection.url, Some(Timestamp::now()));
        self.position = reply.position;
        self.state = UploadState { contact, problem: None, exceptions: reply.exceptions.clone() };
        self.admin.journal.write(|commit| {
            commit.save_upload_state(url, self.position, &self.state)?;
            commit.save_team_spend(url, &reply.team_spend)
        })
    }

    fn group(&self, records: Vec<StoredRecord>) -> anyhow::Result<Vec<UploadedChain>> {
        let mut by_session = BTreeMap::<_, Vec<_>>::new();
        for StoredRecord { id, session, body } in records {
            match self.encode(body) {
                Ok(body) => by_session.entry(session).or_default().push(body),
                // The server flags the gap, and the records after it still arrive.
                Err(error) => {
                    tracing::error!("record {id} is damaged and is not uploaded: {error:#}")
                }
            }
        }
        // A server can share this journal, and must not get its own copies back.
        by_session.retain(|session, _| {
            !session.iter().any(|(_, key)| SessionKey::is_server_session(key))
        });
        let chain = |(session, records): (Option<(i64, SessionKey)>, Vec<_>)| {
            let (id, session) = session.unzip();
            let is_configuration =
                |body: &RawValue| body.get().contains(r#""record":"configuration""#);
            let id = id.filter(|_| records.iter().map(Box::as_ref).any(is_configuration));
            let blobs = id.map(|id| self.admin.journal.blobs_used_by(id)).transpose()?;
            Ok(UploadedChain { session, records, blobs: blobs.unwrap_or_default() })
        };
        by_session.into_iter().map(chain).collect()
    }

    fn encode(&self, body: Vec<u8>) -> anyhow::Result<Box<RawValue>> {
        let is_whole = self.collection.send_content && body.len() <= MAX_RECORD_BYTES;
        let text = if is_whole { String::from_utf8(body)? } else { withhold(&body)? };
        ensure!(!text.contains('\n'), "it has more than one line");
        Ok(RawValue::from_string(text)?)
    }
}

/// Sends an upload, after the configurations and components that the server asks for.
fn send(
    client: &ServerClient,
    journal: &Journal,
    mut upload: Upload,
) -> anyhow::Result<UploadReply> {
    let reply: UploadReply = client.post(&["uploads"], &upload)?;
    if reply.missing_blobs.is_empty() {
        return Ok(reply);
    }
    for digest in &reply.missing_blobs {
        // The server cannot ask for other content, which may belong to a session that is not uploaded.
        let is_listed = upload.chains.iter().any(|chain| chain.blobs.contains(digest));
        match journal.blob(digest)?.filter(|content| is_listed && sha256(content) == *digest) {
            Some(content) => client.put_bytes(&["blobs", digest], &content)?,
            // An audit reports the damage, and the records still arrive.
            None => {
                for chain in &mut upload.chains {
                    chain.blobs.retain(|own| own != digest);
                }
            }
        }
    }
    client.post(&["uploads"], &upload)
}

/// Keeps a session's first record with the one that opens it, so that the server can tell if it is missing.
fn next_batch(journal: &Journal, position: i64) -> anyhow::Result<Vec<StoredRecord>> {
    let mut records = journal.records_after(position, BATCH_RECORDS, BATCH_BYTES)?;
    while let Some(StoredRecord { id, session: None, body }) = records.last()
        && matches!(serde_json::from_slice(body), Ok(SessionLifecycle::Open { .. }))
        && let Some(next) = journal.records_after(*id, 1, 1)?.pop()
    {
        records.push(next);
    }
    Ok(records)
}
