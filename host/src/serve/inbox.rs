//! Answers a question, whether the server or a machine has asked it.

use anyhow::{Context, ensure};
use fusebox_core::event::Finding;

use super::caller::Caller;
use super::tokens::ApprovalRules;
use crate::admin::{Admin, Span, UnknownCode};
use crate::journal::SessionKey;
use crate::remote::upload::{Answer, Choice};
use crate::store::{Question, Record};

#[derive(Debug, thiserror::Error)]
pub(super) enum AnswerError {
    #[error("nobody may approve `{0}` for themselves; ask another approver")]
    OwnRequest(String),
    #[error("several sessions have a question with this code; answer it in the dashboard")]
    Ambiguous,
}

pub(super) struct Approver<'a> {
    pub(super) admin: &'a Admin,
    pub(super) caller: &'a Caller,
    pub(super) rules: &'a ApprovalRules,
}

impl Approver<'_> {
    /// Answers the question with this code, in `session` or else in any of the server's sessions.
    pub(super) fn answer(
        &self,
        code: &str,
        choice: Choice,
        session: Option<&SessionKey>,
    ) -> anyhow::Result<Question> {
        let code = code.trim().to_ascii_lowercase();
        let mut open = self.admin.journal.open_questions_with_code::<Question>(&code)?;
        open.retain(|(_, question)| session.is_none_or(|key| *key == question.session));
        ensure!(open.len() <= 1, AnswerError::Ambiguous);
        let span = if choice == Choice::ApproveForSession { Span::Session } else { Span::AsAsked };
        let (id, question) = match open.pop() {
            Some(found) => found,
            None => self.find_in_sessions(&code, span, session)?,
        };
        if choice != Choice::Refuse {
            let people = [&question.owner, &question.machine, &question.account];
            self.ensure_not_own(
                people.into_iter().flatten(),
                question.findings.iter().map(Finding::name),
            )?;
        }
        let by = self.caller.name.as_deref();
        match (question.origin.clone(), choice) {
            (Some(session), _) => {
                let answer = Answer { session, code, choice, by: by.map(str::to_owned) };
                self.answer_machine(id, question.clone(), answer)?
            }
            (None, Choice::Refuse) => self.admin.refuse_in(&question.session, &code, by)?,
            (None, _) => drop(self.admin.approve_in(&question.session, &code, span, by)?),
        }
        Ok(question)
    }

    /// Fails if the caller is one of `people`, and one of the rules needs another person.
    pub(super) fn ensure_not_own<'n>(
        &self,
        people: impl IntoIterator<Item = &'n String>,
        rules: impl IntoIterator<Item = String>,
    ) -> Result<(), AnswerError> {
        let is_own = people.into_iter().any(|person| self.caller.is(person));
        let rule = rules.into_iter().find(|rule| is_own && self.rules.needs_another_person(rule));
        rule.map_or(Ok(()), |rule| Err(AnswerError::OwnRequest(rule)))
    }

    /// The inbox lacks a question that was asked before an upgrade, or that has had an answer.
    fn find_in_sessions(
        &self,
        code: &str,
        span: Span,
        key: Option<&SessionKey>,
    ) -> anyhow::Result<(i64, Question)> {
        let is_wanted =
            |other: &SessionKey| key.map_or(other.is_server_session(), |key| key == other);
        let (session, request) = self.admin.find_request(code, span, is_wanted)?;
        let question = Question::new(&session, request.code, request.findings, None);
        Ok((session.id.context("the session is not stored")?, question))
    }

    /// The answer waits in the inbox until the machine has uploaded the record of applying it.
    fn answer_machine(
        &self,
        id: i64,
        mut question: Question,
        answer: Answer,
    ) -> anyhow::Result<()> {
        let Answer { code, choice, by, .. } = answer.clone();
        question.answer = Some(answer);
        // An upload takes the same row and the shared lock, in either order.
        let _lock = self.admin.journal.lock_session(&question.session)?;
        self.admin.journal.write(|commit| {
            ensure!(commit.answer_question((id, &code), &question)?, UnknownCode(code));
            commit.append(&Record::Answer { session: question.session, code, choice, by })
        })
    }
}
