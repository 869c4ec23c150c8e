//! Checks that a journal is as it was written, and that its decisions follow from what it records.

mod chain;
pub(crate) mod export;
pub(crate) mod log;
mod verify;

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde::de::IgnoredAny;
use verify::Verifier;

use crate::config::Home;
use crate::journal::{Chain, Journal, SessionKey, SessionLifecycle};

/// Where the chains, and the configurations and components that they name, are kept.
pub(crate) trait AuditSource {
    /// The journal's own chain, if all of the journal is audited, and the sessions.
    fn overview(&self) -> anyhow::Result<(Option<Chain>, Vec<SessionKey>)>;

    /// `None` if it has been pruned since the overview.
    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>>;

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>>;
}

/// A live journal, or one session of it.
pub(crate) struct Live<'a> {
    journal: &'a Journal,
    only: Option<SessionKey>,
}

impl<'a> Live<'a> {
    /// A session that should be there and isn't takes the whole journal to show.
    pub(crate) fn of(journal: &'a Journal, name: Option<&str>) -> anyhow::Result<Self> {
        let Some(name) = name else { return Ok(Self { journal, only: None }) };
        match journal.session_named::<IgnoredAny>(name) {
            Ok(session) => Ok(Self { journal, only: Some(session.key) }),
            Err(error) => {
                let ((own, sessions), mut outcome) = (journal.own_chain()?, Outcome::default());
                account_for(&sessions, &own, &mut outcome);
                let is_gone = outcome
                    .breaches
                    .iter()
                    .flat_map(|violation| &violation.session)
                    .any(|key| key.name.starts_with(name));
                is_gone.then_some(Self { journal, only: None }).ok_or(error)
            }
        }
    }
}

impl AuditSource for Live<'_> {
    fn overview(&self) -> anyhow::Result<(Option<Chain>, Vec<SessionKey>)> {
        match &self.only {
            Some(session) => Ok((None, vec![session.clone()])),
            None => self.journal.own_chain().map(|(chain, sessions)| (Some(chain), sessions)),
        }
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        self.journal.chain(session)
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.journal.blob(digest)
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Outcome {
    pub(crate) sessions: usize,
    pub(crate) records: usize,
    /// How many were made again, with the same result.
    pub(crate) decisions: usize,
    /// How many a server made. Its own journal has what it takes to confirm them.
    pub(crate) decided_by_server: usize,
    pub(crate) pruned_sessions: usize,
    /// The first in each chain.
    pub(crate) breaches: Vec<Violation>,
    #[serde(skip)]
    blobs: BTreeSet<String>,
}

#[derive(Serialize)]
pub(crate) struct Violation {
    /// `None` for the journal's own chain.
    session: Option<SessionKey>,
    record: i64,
    problem: Problem,
    detail: String,
}

fusebox_core::vocabulary! {
    enum Problem { Edited = "edited", Removed = "removed", Reordered = "reordered", Added = "added", DecidedOtherwise = "decided otherwise", }
}

impl Violation {
    fn at(chain: &Chain, record: i64, problem: Problem, detail: impl Into<String>) -> Self {
        Self { session: chain.session.clone(), record, problem, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chain =
            self.session.as_ref().map_or("journal's own chain".to_owned(), ToString::to_string);
        write!(
            formatter,
            "record {} of the {chain} was {}: {}",
            self.record, self.problem, self.detail
        )
    }
}

/// `on_chain` is given each chain as it was examined.
pub(crate) fn audit(
    evidence: &dyn AuditSource,
    home: &Home,
    on_chain: &mut dyn FnMut(Chain),
) -> anyhow::Result<Outcome> {
    let (mut outcome, mut verifier) = (Outcome::default(), Verifier::new(evidence, home)?);
    let (own, sessions) = evidence.overview()?;
    if let Some(own) = own {
        outcome.records += own.records.len();
        match chain::first_violation(&own) {
            Some(violation) => outcome.breaches.push(violation),
            None => account_for(&sessions, &own, &mut outcome),
        }
        on_chain(own);
    }
    for session in &sessions {
        let Some(chain) = evidence.chain(session)? else { continue };
        outcome.sessions += 1;
        outcome.records += chain.records.len();
        let violation = match chain::first_violation(&chain) {
            None => verifier.verify(&chain, &mut outcome)?,
            violation => violation,
        };
        outcome.breaches.extend(violation);
        on_chain(chain);
    }
    Ok(outcome)
}

/// Every session that was opened has to be there or pruned, and no other.
fn account_for(sessions: &[SessionKey], own: &Chain, outcome: &mut Outcome) {
    let mut open = std::collections::BTreeMap::new();
    for (number, body) in (1..).zip(&own.records) {
        match serde_json::from_slice(body) {
            Ok(SessionLifecycle::Open { session }) => {
                if open.insert(session.clone(), number).is_some() {
                    outcome.breaches.push(gone(session, number));
                }
            }
            Ok(SessionLifecycle::Prune { session, .. }) => {
                outcome.pruned_sessions += usize::from(open.remove(&session).is_some())
            }
            Err(_) => {}
        }
    }
    for session in sessions.iter().filter(|session| open.remove(session).is_none()) {
        let detail = "the journal's own chain doesn't know of this session".to_owned();
        outcome.breaches.push(Violation {
            session: Some(session.clone()),
            record: 1,
            problem: Problem::Added,
            detail,
        });
    }
    outcome.breaches.extend(open.into_iter().map(|(session, number)| gone(session, number)));
}

fn gone(session: SessionKey, opened_at: i64) -> Violation {
    let detail = format!(
        "the whole session is gone, and was never pruned (see record {opened_at} of the journal's own chain)"
    );
    Violation { session: Some(session), record: 1, problem: Problem::Removed, detail }
}
