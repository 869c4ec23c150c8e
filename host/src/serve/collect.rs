//! Stores a batch of a machine's journal: each record once, in order, with its chain verified.

use std::collections::{BTreeMap, BTreeSet};

use fusebox_core::ledger::{Counter, Updates, spend_of};
use fusebox_core::text::one_line;
use jiff::Timestamp;

use super::caller::Caller;
use super::otlp::ExportedDecision;
use super::outgoing::Outgoing;
use crate::journal::{
    ChainHead, Destination, Journal, Link, LinkHeader, SessionKey, SessionLifecycle, SessionLock,
    SourceSummary, TeamSpend, Transaction, Uploader,
};
use crate::remote::upload::{Upload, UploadReply, UploadedChain};
use crate::store::{CollectedSession, Flag, FlagKind, MachineState, Question, Record, Suspension};

const MAX_FLAGS: usize = 20;
const MAX_DETAIL_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
#[error("a record is not one line of JSON with `n` and `previous`")]
pub(super) struct InvalidRecord;

#[derive(Debug, thiserror::Error)]
#[error(
    "the machine `{0}` uploads this journal; if this machine replaces it, an administrator must run `fusebox fleet revoke {0}`"
)]
pub(super) struct JournalInUse(String);

/// One upload, from the checks of its records to their commit.
pub(super) struct Batch<'a> {
    journal: &'a Journal,
    caller: &'a Caller,
    upload: &'a Upload,
    machine: &'a str,
    /// Names the uploaded journal among those of all machines.
    source: String,
    state: MachineState,
    /// The credential of this journal's previous upload.
    previous: Option<String>,
    now: Timestamp,
    /// The chains that have changed, each with its key on the machine.
    chains: Vec<(Option<SessionKey>, CollectedSession)>,
    flags: Vec<Flag>,
    ledger: Updates,
    /// The number of decisions that had not arrived before.
    decisions: u64,
}

impl<'a> Batch<'a> {
    /// Stores an upload, and returns the reply, the number of new decisions and the new flags.
    pub(super) fn collect(
        journal: &'a Journal,
        caller: &'a Caller,
        upload: &'a Upload,
        outgoing: Outgoing,
    ) -> anyhow::Result<(UploadReply, u64, Vec<Flag>)> {
        let machine = caller.name.as_deref().unwrap_or(&upload.status.hostname);
        // Records are stored only after what they refer to, so that an audit can run at any time.
        let missing_blobs = find_missing_blobs(journal, upload)?;
        if !missing_blobs.is_empty() {
            let reply =
                UploadReply { position: upload.after, missing_blobs, ..UploadReply::default() };
            return Ok((reply, 0, Vec::new()));
        }
        // Only this journal's uploads change its chains, so one lock covers them all.
        let lock = journal.lock_session(&SessionKey::collected(&upload.journal, None))?;
        let known = find_uploader(journal, machine, upload)?;
        let (previous, state) = known.map(|known| (known.machine, known.state)).unzip();
        let mut state = state.unwrap_or_default();
        let first = state.first_credential.get_or_insert_with(|| machine.to_owned());
        let source = format!("{first}/{}", upload.journal);
        let mut batch = Self {
            journal,
            caller,
            upload,
            machine,
            source,
            previous,
            state,
            now: Timestamp::now(),
            chains: Vec::new(),
            flags: Vec::new(),
            ledger: Updates::default(),
            decisions: 0,
        };
        batch.read()?;
        journal.write(|commit| batch.save(commit, &lock, outgoing))?;
        drop(lock);
        Ok((batch.reply()?, batch.decisions, batch.flags))
    }

    fn read(&mut self) -> anyhow::Result<()> {
        let Upload { status, after, last, chains, .. } = self.upload;
        self.state.status = status.clone();
        self.state.last_contact = Some(self.now);
        self.state.first_contact.get_or_insert(self.now);
        // Each CI job has a journal of its own.
        if self.previous.is_none()
            && self.caller.is_enrolled
            && self.journal.has_source_for(self.machine, &status.account)?
        {
            self.flag(
                FlagKind::NewJournal,
                &format!("{} has started another journal", status.account),
            );
        }
        if *after > self.state.position {
            return Ok(());
        }
        self.state.position = *last;
        // The journal's own chain comes first, because a prune frees a session's name.
        let mut opened = Vec::new();
        for chain in chains.iter().filter(|chain| chain.session.is_none()) {
            opened.extend(self.read_chain(chain)?);
        }
        for chain in chains.iter().filter(|chain| chain.session.as_ref().is_some_and(is_collected))
        {
            self.read_chain(chain)?;
        }
        for key in opened {
            let was_pruned = self.chains.iter().any(|(origin, own)| {
                origin.as_ref() == Some(&key) && own.session.state.is_pruned_on_machine
            });
            if !was_pruned {
                self.expect_records(&key, ChainHead { length: 1, hash: String::new() }, false)?;
            }
        }
        Ok(())
    }

    /// Returns the sessions that these records open.
    fn read_chain(&mut self, uploaded: &UploadedChain) -> anyhow::Result<Vec<SessionKey>> {
        let (origin, mut opened) = (uploaded.session.as_ref(), Vec::new());
        let mut chain = self.take_chain(origin)?;
        for body in uploaded.records.iter().map(|body| body.get()) {
            let header = serde_json::from_str::<LinkHeader>(body).ok();
            let header = header.filter(|_| !body.contains('\n')).ok_or(InvalidRecord)?;
            if chain.has(self.journal, &header, body)? {
                continue;
            }
            if let Some((kind, detail)) = chain.append(&header, body) {
                let name = origin.map_or("journal's own chain".to_owned(), ToString::to_string);
                self.flag(kind, &format!("in the {name}, {detail}"));
            }
            if let Ok(link) = serde_json::from_str::<Link<Record>>(body) {
                chain.follow(link);
                self.follow_last(&chain);
            } else if let Ok(Link { record, time, .. }) = serde_json::from_str(body) {
                chain.session.updated = self.now;
                // Sessions could be pruned freely before the machine was managed.
                let is_managed = Some(time) >= self.state.first_contact;
                match record {
                    SessionLifecycle::Open { session } if is_managed && is_collected(&session) => {
                        opened.push(session)
                    }
                    SessionLifecycle::Prune { session, head } if is_collected(&session) => {
                        self.prune(&session, head, opened.contains(&session))?
                    }
                    _ => {}
                }
            }
        }
        if !chain.is_pruned() {
            self.chains.push((origin.cloned(), chain));
        }
        Ok(opened)
    }

    /// Applies a chain's latest record to the machine's state and to the ledger.
    fn follow_last(&mut self, chain: &CollectedSession) {
        let Some(&Link { ref record, time, .. }) = chain.records.last() else { return };
        match record {
            Record::Decision { event, ledger, .. } => {
                self.decisions += 1;
                let context = chain.session.state.pipeline.context();
                for window in ledger.values().flatten().filter_map(|read| read.team_window(context))
                {
                    self.state.add_window(window, time);
                }
                let slot = event.time.unwrap_or(time).into();
                let Some(usage) = event.usage() else { return };
                let Updates(spent) = spend_of(usage, context, slot);
                let teams = spent.iter().filter(|(counter, _)| counter.is_team_spend());
                let own: BTreeMap<_, _> = teams
                    .map(|(counter, update)| (self.own_share(counter), update.clone()))
                    .collect();
                self.ledger.merge(Updates(own));
                self.ledger.merge(Updates(spent));
            }
            &Record::Off { ref project, until, ref reason, partial } => {
                let (project, reason) = (project.clone(), reason.clone());
                self.state.switch_off(Suspension { project, from: time, until, reason, partial });
            }
            Record::On { project } => self.state.switch_on(project, time),
            _ => {}
        }
    }

    fn prune(
        &mut self,
        key: &SessionKey,
        head: ChainHead,
        is_just_opened: bool,
    ) -> anyhow::Result<()> {
        // Otherwise the server has pruned its copy, or the session was gone before the first upload.
        if is_just_opened || self.open_chain(Some(key))?.session.id.is_some() {
            self.expect_records(key, head, true)?;
        }
        Ok(())
    }

    /// Flags a session that is shorter than `head`, and gives it that head so that an audit fails too.
    fn expect_records(
        &mut self,
        key: &SessionKey,
        head: ChainHead,
        is_pruned: bool,
    ) -> anyhow::Result<()> {
        let mut chain = self.take_chain(Some(key))?;
        let arrived = chain.session.head.length;
        if arrived < head.length {
            self.flag(FlagKind::Gap, &format!("the {key} lacks its records from {}", arrived + 1));
            chain.session.head = head;
        }
        chain.session.state.is_pruned_on_machine = is_pruned;
        self.chains.push((Some(key.clone()), chain));
        Ok(())
    }

    fn take_chain(&mut self, origin: Option<&SessionKey>) -> anyhow::Result<CollectedSession> {
        let changed = self.chains.iter().position(|(key, chain)| {
            key.as_ref() == origin && !chain.session.state.is_pruned_on_machine
        });
        match changed {
            Some(index) => Ok(self.chains.swap_remove(index).1),
            None => self.open_chain(origin),
        }
    }

    /// A session that continues after its machine has pruned it starts another chain.
    fn open_chain(&self, origin: Option<&SessionKey>) -> anyhow::Result<CollectedSession> {
        let mut source = self.source.clone();
        loop {
            let mut chain = CollectedSession::open(self.journal, &source, origin)?;
            source.push('+');
            let is_replaced = chain.is_pruned()
                && CollectedSession::open(self.journal, &source, origin)?.is_known();
            let is_changed =
                self.chains.iter().any(|(_, own)| own.session.key == chain.session.key);
            let stored = &mut chain.session.state;
            if !stored.is_pruned_on_machine && !is_changed && !is_replaced {
                (stored.owner, stored.person) =
                    (Some(self.machine.to_owned()), self.caller.owner.clone());
                return Ok(chain);
            }
        }
    }

    fn flag(&mut self, kind: FlagKind, detail: &str) {
        if self.flags.len() < MAX_FLAGS {
            let flag = Flag { noticed: self.now, kind, detail: one_line(detail, MAX_DETAIL_CHARS) };
            self.state.add_flag(flag.clone());
            self.flags.push(flag);
        }
    }

    fn save(
        &mut self,
        commit: &Transaction,
        lock: &SessionLock,
        outgoing: Outgoing,
    ) -> anyhow::Result<()> {
        let status = &self.upload.status;
        if self.previous.as_deref() != Some(self.machine) {
            let mut replaced = self.previous.iter();
            replaced.try_for_each(|machine| commit.remove_source(machine, &self.upload.journal))?;
            commit.replace_sources(self.machine, &status.account)?;
        }
        let version = status.version.as_deref().unwrap_or_default();
        let summary =
            SourceSummary { account: &status.account, version, attention: self.state.attention() };
        commit.save_source((self.machine, &self.upload.journal), &summary, &self.state)?;
        for (origin, chain) in &mut self.chains {
            let id = chain.save_records(self.journal, commit, lock)?;
            let uploaded = self.upload.chains.iter().filter(|uploaded| uploaded.session == *origin);
            uploaded
                .flat_map(|uploaded| &uploaded.blobs)
                .try_for_each(|blob| commit.use_blob(id, blob))?;
            pass_on(commit, (id, chain), (&self.source, origin.as_ref()), outgoing)?;
        }
        // These come last, because they take a lock that all machines share.
        self.chains.iter().try_for_each(|(_, chain)| chain.save_totals(commit))?;
        for flag in self.flags.clone() {
            commit.append(&Record::Flag { source: self.source.clone(), flag })?;
        }
        commit.update_ledger(&self.ledger, self.now)
    }

    fn reply(&self) -> anyhow::Result<UploadReply> {
        let journal = self.journal;
        let team_spend = self.state.windows.iter().map(|window| {
            let own = journal.stored_total(&self.own_share(&window.counter), window.since)?;
            let amount = journal.stored_total(&window.counter, window.since)? - own;
            Ok(TeamSpend { counter: window.counter.clone(), since: window.since, amount })
        });
        let questions = journal.questions_from::<Question>(&self.source)?;
        let open = questions.iter().filter(|(_, question)| question.answer.is_none());
        let account = Some(self.upload.status.account.as_str());
        Ok(UploadReply {
            position: self.state.position,
            missing_blobs: Vec::new(),
            team_spend: team_spend.collect::<anyhow::Result<_>>()?,
            exceptions: self.caller.own_exceptions(journal.exceptions(self.now)?, account),
            waiting_since: open.map(|(_, question)| question.asked).max(),
            answers: questions.into_iter().filter_map(|(_, question)| question.answer).collect(),
        })
    }

    /// Returns the counter of what this journal has added to a team's counter.
    fn own_share(&self, team: &Counter) -> Counter {
        Counter { group: format!("share:{}:{}", self.source, team.group), ..team.clone() }
    }
}

fn find_missing_blobs(journal: &Journal, upload: &Upload) -> anyhow::Result<Vec<String>> {
    let mut missing = Vec::new();
    for digest in upload.chains.iter().flat_map(|chain| &chain.blobs).collect::<BTreeSet<_>>() {
        if !journal.has_blob(digest)? {
            missing.push(digest.clone());
        }
    }
    Ok(missing)
}

/// A journal that gets another credential continues where it was, so that nothing is stored twice.
fn find_uploader(
    journal: &Journal,
    machine: &str,
    upload: &Upload,
) -> anyhow::Result<Option<Uploader<MachineState>>> {
    let mut uploaders = journal.sources_of(&upload.journal)?;
    if let Some(own) = uploaders.iter().position(|uploader| uploader.machine == machine) {
        return Ok(Some(uploaders.swap_remove(own)));
    }
    // Machines that are made from one image can each start with a copy of the same journal.
    let previous = uploaders.pop().filter(|_| upload.after > 0 && uploaders.is_empty());
    match previous {
        Some(Uploader { machine, is_enrolled: true, .. }) => Err(JournalInUse(machine).into()),
        previous => Ok(previous),
    }
}

/// Puts a chain's new questions in the inbox, and queues its new decisions for export.
fn pass_on(
    commit: &Transaction,
    (id, chain): (i64, &CollectedSession),
    (source, origin): (&str, Option<&SessionKey>),
    outgoing: Outgoing,
) -> anyhow::Result<()> {
    for Link { record, time, .. } in &chain.records {
        if let Record::Request { code, findings, call } = record {
            let question =
                Question::new(&chain.session, code.clone(), findings.clone(), call.clone());
            outgoing.ask(
                commit,
                id,
                source,
                &Question { origin: origin.cloned(), asked: *time, ..question },
            )?;
        }
        record
            .answered_code()
            .into_iter()
            .try_for_each(|code| commit.remove_question((id, code)))?;
    }
    let decisions = chain.records.iter().filter_map(|link| {
        let Record::Decision { event, decision, action, .. } = &link.record else { return None };
        Some(ExportedDecision {
            id: link.number.to_string(),
            time: link.time,
            event,
            decision,
            action: *action,
        })
    });
    let mut message = outgoing.export(&chain.session, decisions).into_iter();
    message.try_for_each(|message| commit.queue_delivery(Destination::Collector, &message))
}

/// `doctor` removes its sessions at once, and a server can share a machine's journal.
fn is_collected(session: &SessionKey) -> bool {
    !session.name.starts_with(SessionKey::PROBE_PREFIX) && !session.is_server_session()
}
