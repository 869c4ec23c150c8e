//! Lets a policy read and update its counters in the ledger.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fault::Fault;
use crate::event::{FaultKind, SessionContext, is_default};
use crate::ledger::{Counter, Ledger, Scope, Slot, Updates};

/// Every call can become a row in the journal.
const MAX_CALLS: u32 = 64;
const MAX_NAME_BYTES: usize = 200;

/// The source of the values that policies read from the ledger during one event.
#[derive(Clone, Copy)]
pub enum LedgerSource<'a> {
    /// A ledger, and the time of the event.
    Live(&'a Arc<Ledger>, Slot),
    /// What each policy read when the event was first evaluated, by policy name.
    Recorded(&'a BTreeMap<String, Vec<LedgerRead>>),
}

/// One value that a policy read, as it is stored in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerRead {
    #[serde(flatten)]
    query: Query,
    total: i64,
}

impl LedgerRead {
    /// Returns `true` for one of the host's totals, whose name no policy has chosen.
    pub fn is_spend(&self) -> bool {
        self.query.host
    }

    /// Returns the counter and the start of the window, if this is a team's spend.
    pub fn team_window(&self, context: &SessionContext) -> Option<(Counter, Slot)> {
        let counter = Scope::parse(&self.query.scope)?.counter(context, None, &self.query.name);
        (self.query.host && counter.is_team_spend())
            .then(|| (counter, Slot::from_millisecond(self.query.since)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Query {
    pub(super) scope: String,
    pub(super) name: String,
    pub(super) since: u64,
    /// Whether the counter is one of the host's totals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) host: bool,
}

enum Values {
    Live(Arc<Ledger>, Slot),
    Recorded(VecDeque<LedgerRead>),
}

/// One policy's use of the ledger during one event.
pub(super) struct Counters {
    policy: String,
    context: Arc<SessionContext>,
    values: Values,
    calls: u32,
    pub(super) reads: Vec<LedgerRead>,
    pub(super) updates: Updates,
    /// A failure of the store. It is not the policy's fault, and an audit could not repeat it.
    pub(super) failure: Option<anyhow::Error>,
}

impl Counters {
    pub(super) fn new(policy: &str, context: &Arc<SessionContext>, source: LedgerSource) -> Self {
        let values = match source {
            LedgerSource::Live(ledger, now) => Values::Live(Arc::clone(ledger), now),
            LedgerSource::Recorded(all) => {
                Values::Recorded(all.get(policy).cloned().unwrap_or_default().into())
            }
        };
        Self {
            policy: policy.to_owned(),
            context: Arc::clone(context),
            values,
            calls: 0,
            reads: Vec::new(),
            updates: Updates::default(),
            failure: None,
        }
    }

    pub(super) fn count_call(&mut self) -> Result<(), Fault> {
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return Err(misuse(format!("it used the ledger more than {MAX_CALLS} times")));
        }
        Ok(())
    }

    pub(super) fn add(&mut self, scope: &str, name: &str, amount: i32) -> Result<(), Fault> {
        let counter = self.counter(scope, name, false)?;
        if let Values::Live(_, now) = self.values {
            self.updates.add(counter, now, amount.into());
        }
        Ok(())
    }

    pub(super) fn reset(&mut self, scope: &str, name: &str) -> Result<(), Fault> {
        self.updates.reset(self.counter(scope, name, false)?);
        Ok(())
    }

    pub(super) fn total(&mut self, query: Query) -> Result<i64, Fault> {
        let counter = self.counter(&query.scope, &query.name, query.host)?;
        let total = match &mut self.values {
            Values::Live(ledger, now) => {
                let since = Slot::from_millisecond(query.since).max(now.oldest_kept());
                let total = self.updates.total(&counter, since, || ledger.total(&counter, since));
                total.map_err(|error| self.failure = Some(error)).ok()
            }
            Values::Recorded(reads) => {
                reads.pop_front().filter(|read| read.query == query).map(|read| read.total)
            }
        };
        let total = total.ok_or_else(|| misuse("it read a counter that is not available"))?;
        self.reads.push(LedgerRead { query, total });
        Ok(total)
    }

    fn counter(&self, scope: &str, name: &str, is_hosts: bool) -> Result<Counter, Fault> {
        if scope.len().max(name.len()) > MAX_NAME_BYTES {
            return Err(misuse(format!(
                "it used a name of more than {MAX_NAME_BYTES} bytes in the ledger"
            )));
        }
        let scope = Scope::parse(scope).ok_or_else(|| {
            misuse(format!(
                "it used the scope `{scope}`, which is not `project`, `user` or `label:NAME`"
            ))
        })?;
        Ok(scope.counter(&self.context, (!is_hosts).then_some(&self.policy), name))
    }
}

pub(super) fn misuse(detail: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Trap, detail)
}
