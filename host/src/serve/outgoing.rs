//! Adds questions to the inbox, and queues messages about them and about decisions.

use super::otlp::{self, ExportedDecision};
use super::webhook;
use crate::journal::{Destination, Transaction};
use crate::store::{Question, SessionRecord};

/// The destinations that are configured.
#[derive(Clone, Copy)]
pub(super) struct Outgoing {
    pub(super) has_webhook: bool,
    pub(super) has_collector: bool,
}

impl Outgoing {
    /// `source` is the uploaded journal that the question comes from, or empty.
    pub(super) fn ask(
        self,
        commit: &Transaction,
        session: i64,
        source: &str,
        question: &Question,
    ) -> anyhow::Result<()> {
        if commit.add_question((session, &question.code), source, question)? && self.has_webhook {
            commit.queue_delivery(Destination::Webhook, &webhook::message(question))?;
        }
        Ok(())
    }

    /// Returns the message for the collector, if there is anything to send to one.
    pub(super) fn export<'a>(
        self,
        session: &SessionRecord,
        decisions: impl Iterator<Item = ExportedDecision<'a>>,
    ) -> Option<String> {
        let decisions: Vec<_> = self.has_collector.then(|| decisions.collect())?;
        (!decisions.is_empty()).then(|| otlp::message(session, &decisions))
    }
}
