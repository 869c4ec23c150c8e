//! A sitting on the machine that has the workspace, where events get the facts of its disk.

use super::watcher::Watcher;
use super::{Guard, Judged, Sitting, messages};
use crate::agents::hook::SIGNATURE;
use crate::event::{Action, Author, Event, Finding, Fingerprint, Kind, SessionStart};
use crate::facts::Scene;

pub(crate) struct Onsite<'a> {
    pub(crate) sitting: Sitting<'a>,
    pub(crate) guard: &'a Guard,
    pub(crate) scene: &'a Scene,
}

impl<'a> Onsite<'a> {
    /// Judges an event and whatever changed on disk before it. Returns what was made of the event.
    pub(crate) fn hear(&mut self, mut event: Event) -> anyhow::Result<Vec<Judged>> {
        self.observe(&mut event)?;
        self.judge(event)
    }

    /// The same, for an event that nothing waits on, so that its findings go to the model as advice.
    pub(crate) fn hear_and_advise(&mut self, event: Event) -> anyhow::Result<Vec<Judged>> {
        self.hear(event).inspect(|all| all.iter().for_each(|judged| self.post_remedies(judged)))
    }

    /// Gives an event its facts, and judges what changed on disk before it.
    pub(super) fn observe(&mut self, event: &mut Event) -> anyhow::Result<()> {
        let session = &mut self.sitting.session;
        // What is caught up from a transcript is over, and the disk has nothing to say of it.
        let is_current = event.time.is_none() || matches!(event.kind, Kind::SessionStart(_));
        event.time.get_or_insert(session.updated);
        if let Kind::SessionStart(start) = &mut event.kind {
            *start = SessionStart {
                agent: session.key.agent.clone(),
                workspace: Some(session.workspace.clone()),
            };
        }
        if event.starts_turn() || matches!(event.kind, Kind::Compaction(_)) {
            session.state.outbox.forget_given();
        }
        self.guard.analyst(self.scene).complete(event);
        if is_current {
            let changes = self.watcher().observe(&mut self.sitting.session, event)?;
            self.judge_changes(changes)?;
        }
        Ok(())
    }

    /// Looks at the disk now, and holds `author` to have made the changes that no call names.
    pub(crate) fn sweep(&mut self, author: Author) -> anyhow::Result<()> {
        let changes = self.watcher().sweep(&mut self.sitting.session, author)?;
        self.judge_changes(changes)
    }

    pub(super) fn judge(&mut self, event: Event) -> anyhow::Result<Vec<Judged>> {
        let state = &mut self.sitting.session.state;
        state.core.tracker.sees_disk = !state.watching.watch.is_too_large;
        for gap in state.watching.watch.take_gaps() {
            state.core.unverified.get_or_insert_with(|| gap.to_string());
            state.outbox.post_notice(format!(
                "{SIGNATURE}: {}. Review the agent's changes yourself.",
                crate::facts::text::Inert(&gap)
            ));
        }
        self.sitting.judge(self.guard, event)
    }

    /// Findings that refuse nothing, if only because it is too late, go to the model as advice.
    pub(super) fn post_remedies(&mut self, judged: &Judged) {
        let state = &mut self.sitting.session.state;
        for finding in
            judged.decision.findings().iter().filter(|finding| finding.action != Action::Halt)
        {
            state.outbox.post_remedy(finding, &judged.event, state.core.tally.tool_calls());
            if let Some(fault) = finding.fault {
                let subject = Fingerprint::of(format!("{} {fault}", finding.policy));
                state
                    .outbox
                    .post_notice_once(subject, messages::advice(std::slice::from_ref(finding)));
            }
        }
    }

    /// The remedies that wait for an agent with a fresh context, to which none is old news.
    pub(crate) fn take_remedies(&mut self) -> Vec<Finding> {
        let outbox = &mut self.sitting.session.state.outbox;
        outbox.forget_given();
        outbox.take_remedies(None)
    }

    pub(crate) fn take_notices(&mut self) -> Option<String> {
        self.sitting.session.state.outbox.take_notices()
    }

    fn judge_changes(&mut self, changes: Vec<Event>) -> anyhow::Result<()> {
        for event in changes {
            self.judge(event)?.iter().for_each(|judged| self.post_remedies(judged));
        }
        Ok(())
    }

    fn watcher(&self) -> Watcher<'a> {
        let journal = self.sitting.journal;
        Watcher { scene: self.scene, journal, store: journal.folder_of(&self.sitting.session.key) }
    }
}
